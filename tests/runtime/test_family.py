import pytest

from gles_backend.runtime.family import family_named

RENDERERS = {
    "raspberry-pi": ["V3D 4.2.14.0", "V3D 7.1", "zink Vulkan 1.3(V3D 7.1.7.0 (MESA_V3DV))"],
    "mali": ["Mali-G52 r1 (Panfrost)", "Mali-LODX", "Immortalis-G925", "virgl (Mali-G610)"],
    "adreno": [
        "FD630",
        "FD740v3",
        "FDA32",
        "Adreno (TM) 740",
        "D3D12 (Qualcomm(R) Adreno(TM) 690)",
    ],
    "tegra": ["NVIDIA Tegra X1 (nvgpu)/integrated", "tegra"],
    "nvidia": [
        "NVIDIA H100 80GB HBM3/PCIe/SSE2",
        "GRID A100-4C/PCIe/SSE2",
        "Tesla T4/PCIe/SSE2",
        "NV134",
        "D3D12 (NVIDIA GeForce RTX 3060)",
    ],
    "desktop": [
        "AMD Radeon RX 6800 (radeonsi, navi21, LLVM 15.0.6, DRM 3.49, 6.1.0-18-amd64)",
        "AMD Radeon Graphics (radeonsi, renoir, ACO, DRM 3.57, 6.8.0-1015-nvidia)",
        "Mesa Intel(R) UHD Graphics 620 (KBL GT2)",
        "ANGLE (Intel, Vulkan 1.3.230 (Intel(R) Xe Graphics (TGL GT2)), Mesa)",
    ],
    "mobile": ["PowerVR Rogue GE8320", "Apple M1 (G13G B1)", "Samsung Xclipse 920", "virgl", ""],
}


@pytest.mark.parametrize("family", RENDERERS)
def test_renderers_are_recognized(family):
    assert {name: family_named(name).name for name in RENDERERS[family]} == dict.fromkeys(
        RENDERERS[family], family
    )
