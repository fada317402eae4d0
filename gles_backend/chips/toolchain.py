"""Where the chips' drivers are on this machine, and the command that starts one."""

from __future__ import annotations

import hashlib
import os
import platform
import struct
import sys
from dataclasses import dataclass
from pathlib import Path

from ..cache import cache_folder, store_bytes
from ..errors import DeviceError
from .table import Chip

VARIABLE = "GLES_BACKEND_MESA"

# The package's own __init__ would import NumPy, which is slow, and absent from the arm64 root.
_BOOTSTRAP = (
    "import sys, types; package = sys.modules['gles_backend'] = types.ModuleType('gles_backend'); "
    "package.__path__ = sys.argv[1:]; from gles_backend.gl.contexts.offline import serve; serve()"
)
# These would make Mesa load another driver than the chip's, or change what that one reports.
_FOREIGN_VARIABLES = ("MESA_", "GALLIUM_", "LIBGL_", "EGL_", "__EGL_", "GLES_BACKEND_", "DRI_")
# The identity registers of the Pi 4, which are all that Mesa 25.0's shim offers, and of the Pi 5.
_V3D_42 = struct.pack("<7I", 0x45, 0xE1124, 0x100, 0xE00, 0x04443356, 0x81001422, 0x40078121)
_V3D_71 = struct.pack("<7I", 0x45, 0x81117, 0x1900, 0x700, 0x07443356, 0x81001441, 0xC0078101)


@dataclass(frozen=True)
class Toolchain:
    """A Mesa with drm-shims in `libraries`, and the command for a Python that can load it."""

    prefix: Path
    libraries: Path
    python: tuple[str, ...]

    @property
    def vendors(self) -> Path:
        """Where libglvnd, if this Mesa was built for it, finds the driver."""
        return self.prefix / "share/glvnd/egl_vendor.d"

    def command(self) -> list[str]:
        return [*self.python, "-I", "-S", "-c", _BOOTSTRAP, str(Path(__file__).parents[1])]

    def shim(self, chip: Chip) -> Path:
        """The drm-shim library. If it lacks the Pi 5, this is a copy with patched ID registers."""
        path = self.libraries / f"lib{chip.driver}_noop_drm_shim.so"
        if not path.exists():
            raise DeviceError(f"{path} is missing; build Mesa with -Dgallium-drivers={chip.driver}")
        if chip.gpu_id != "71" or b"V3D_GPU_ID" in (code := path.read_bytes()):
            return path
        code = code.replace(_V3D_42, _V3D_71)
        name = f"shims/v3d-71-{hashlib.sha256(code).hexdigest()[:16]}.so"
        store_bytes(name, code)
        if not (copy := cache_folder() / name).exists():
            raise DeviceError(
                f"{chip.name} needs to write {copy}; XDG_CACHE_HOME moves that folder"
            )
        return copy

    def environment(self, chip: Chip) -> dict[str, str]:
        shim = self.shim(chip)
        kept = {k: v for k, v in os.environ.items() if not k.startswith(_FOREIGN_VARIABLES)}
        folders = str(self.libraries), str(shim.parent), os.environ.get("LD_LIBRARY_PATH")
        selection = {
            "v3d": {"V3D_GPU_ID": chip.gpu_id, "V3D_DEBUG": "precompile"},
            "panfrost": {"PAN_GPU_ID": chip.gpu_id},
            "freedreno": {"FD_GPU_ID": chip.gpu_id, "FD_MESA_DEBUG": "shaderdb"},
        }
        return {
            **kept,
            **selection[chip.driver],
            "LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders)),
            "LD_PRELOAD": shim.name,  # a path could not hold a space
            "__EGL_VENDOR_LIBRARY_DIRS": str(self.vendors),
            "GALLIUM_THREAD": "0",
            "MESA_SHADER_CACHE_DISABLE": "true",  # a cached shader reports no statistics
        }

    def fingerprint(self) -> str:
        """Text that changes whenever the compilers do."""
        files = sorted([*self.libraries.glob("libgallium*"), *self.libraries.glob("libEGL*")])
        return repr([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def installed_root() -> Path:
    return cache_folder() / "compilers"


def needs_emulator() -> bool:
    """Only Debian's arm64 build of Mesa has the drivers of these chips."""
    return platform.machine() != "aarch64"


def packaged(root: Path) -> Toolchain:
    """Debian's arm64 packages, unpacked under `root`."""
    libraries = root / "usr/lib/aarch64-linux-gnu"
    emulator = [root / "qemu-aarch64", "-L", root] if needs_emulator() else []
    python = [*emulator, libraries / "ld-linux-aarch64.so.1", root / "usr/bin/python3"]
    return Toolchain(root / "usr", libraries, tuple(map(str, python)))


def find_toolchain() -> Toolchain:
    """The build that the variable names, or else the installed packages."""
    if named := os.environ.get(VARIABLE):
        prefix = Path(named).absolute()
        for folder in (".", "lib*", "lib/*"):
            for shim in prefix.glob(f"{folder}/lib*_noop_drm_shim.so"):
                return Toolchain(prefix, shim.parent, (sys.executable,))
        raise DeviceError(
            f"{VARIABLE} is {named!r}, which holds no drm-shim library; give the prefix where a "
            "Mesa built with -Dtools=drm-shim is installed"
        )
    if not installed_root().is_dir():
        raise DeviceError(
            "the chips' compilers are not installed; run `gles-backend chips --install`, "
            f"or set {VARIABLE} to the prefix of a Mesa build"
        )
    return packaged(installed_root())
