"""shaders/examples, against NumPy."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.kernel.images import filters_float32
from tests.support import assert_close, assert_same, sample

pytestmark = pytest.mark.usefixtures("each_api")


def run(name, src, defines=None, **uniforms):
    dst = np.zeros_like(src)
    gb.Kernel(name, defines=defines, check=True).run(src=src, dst=dst, **uniforms)
    return dst


def test_first():
    src = sample((2, 3, 5, 7))
    assert_same(run("first.cs", src, gain=1.7), src * 1.7)


def test_edges(rng):
    src = rng.integers(0, 256, (2, 7, 13), np.uint8)
    padded = np.pad(src.astype(int), [(0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    sobel = np.outer([1, 2, 1], [-1, 0, 1])
    strength = sum(np.abs((windows * weights).sum((-2, -1))) for weights in (sobel, sobel.T))
    assert_same(run("edges.cs", src), np.minimum(strength // 2, 255).astype(np.uint8))


def test_halves():
    src = sample((2, 5, 27), "float16")
    x = src.astype(np.float64)
    assert_close(run("halves.cs", src), 3 * x**2 - 2 * x**3, "float16")


@pytest.mark.parametrize("count", [1, 128, 1000])
def test_shared_sum(rng, count):
    src, total = rng.integers(1, 2**20, count, np.uint32), np.array(5, np.uint32)
    gb.Kernel("shared_sum.cs", check=True).run(src=src, total=total)
    assert total == 5 + src.sum()


def test_swirl():
    """Blending is exact on a ramp, so a picture of coordinates shows where each texel came from."""
    y, x = np.mgrid[:19, :27]
    src = np.stack([x, y, x + y, x - y], -1).astype(np.float32)
    ray = (x - 13) + 1j * (y - 9)
    source = 13 + 9j + ray * np.exp(2.5j * np.maximum(1 - np.abs(ray) / 9.5, 0) ** 2)
    x, y = source.real, source.imag
    expected = np.stack([x, y, x + y, x - y], -1)
    # GLSL promises sin and cos to 2^-11, and the longest ray is 16 texels.
    assert_close(run("swirl.cs", src, angle=2.5), expected, atol=16 * 2**-11)


def test_buggy_blur(rng):
    src = rng.random((2, 5, 7), np.float32)
    with pytest.raises(gb.CheckError) as caught:
        run("buggy_blur.cs", src)
    (finding,) = caught.value.findings
    assert (finding.kind, finding.tensor) == ("out-of-bounds-read", "src")
    assert "down" in finding.source
    padded = np.pad(src.astype(np.float64), [(0, 0), (1, 1), (0, 0)], "edge")
    expected = (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) / 3
    assert_close(run("buggy_blur.cs", src, {"FIXED": True}), expected)


def test_particles():
    kernel = gb.Kernel("particles.cs", check=True)
    falling, hitting, leaving = [(0.1, 0.9, 0), (0.5, 0.555, 0), (0.9, 0.001, 0)]
    start = [(at, 0, (0, -0.98, 0)) for at in (falling, hitting, leaving)]
    kernel.run(particles=(particles := gb.asarray(start, kernel.dtype("particles"))))
    at = [(0.1, 0.89, 0), (0.5, 0.55, 0), (0.25 + 0.5 * 0.236068, 1, 0)]
    assert_close(particles["at"], at)
    assert_close(particles["speed"][:, 1], [-1, 0.5, 0])
    assert particles["bounces"].numpy().tolist() == [0, 1, 0]


@pytest.mark.parametrize("count", [1, 300, 128 * 130 + 5])
def test_compact(rng, count):
    src, kernel = rng.random(count, np.float32), gb.Kernel("compact.cs", check=count < 1000)
    dst, starts, kept = (
        gb.zeros(count),
        gb.zeros(-(-count // 128), "uint32"),
        gb.zeros((), "uint32"),
    )
    for phase in range(3):
        kernel.run(src=src, dst=dst, starts=starts, kept=kept, phase=phase, global_size="src")
    assert_same(dst[: kept.item()], src[src > 0.5])


@pytest.mark.parametrize(("wrap", "mode"), [("clamp", "edge"), ("repeat", "wrap")])
def test_volume(rng, wrap, mode):
    dtype = "float32" if filters_float32(gb.default_device()) else "float16"
    src, dst = rng.random((4, 8, 16)).astype(dtype), gb.empty((4, 8, 16))
    gb.Kernel("volume.cs", check=True).run(src=gb.Texture(src, wrap=wrap), dst=dst)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(src, 1, mode), (3, 3, 3))
    weights = np.array([1, 2, 1]) / 4
    assert_close(dst, windows @ weights @ weights @ weights, atol=2**-8)  # filters weigh in 8 bits
