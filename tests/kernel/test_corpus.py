"""Shaders in the manner of real projects, which between them use what ES 3.1 has for compute."""

import numpy as np
import pytest

import gles_backend as gb
from tests.kernel.test_export import require_valid
from tests.support import ROOT, assert_close, assert_same, sample

DEFINES = {
    "convolution": {"FORMAT": "rgba16f", "PRECISION": "mediump", "RELU": True}
    | {"XLOCAL": 4, "YLOCAL": 4, "ZLOCAL": 2},
    "cull": {"MAX_LOD_LEVEL": 2},
}
CORPUS = ROOT / "tests/kernel/corpus"


@pytest.fixture(
    params=[pytest.param(check, marks=pytest.mark.slow) for check in (False, True)],
    ids=["plain", "checked"],
)
def load(request, each_api):
    return lambda name: gb.Kernel(
        CORPUS / f"{name}.comp", defines=DEFINES.get(name), check=request.param
    )


@pytest.mark.glslang
@pytest.mark.parametrize("name", sorted(path.stem for path in CORPUS.iterdir()))
def test_its_export_is_valid(name, tmp_path):
    require_valid(gb.Kernel(CORPUS / f"{name}.comp", defines=DEFINES.get(name)), tmp_path)


def test_convolution(load, rng):
    x, weights = rng.integers(-2, 3, (2, 5, 7, 4)), rng.integers(-2, 3, (9, 3, 8, 4))
    bias, y = rng.integers(-9, 9, (3, 4)), gb.empty((3, 5, 7, 4), "float16")
    load("convolution").run(
        uOutput=y, uInput=np.float16(x), uKernel=np.float16(weights), data=np.float32(bias),
        uPad=(1, 1), uOutputSize=(7, 5, 3),
    )  # fmt: skip
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    sums = np.einsum("zhwkyx,yxozkc->ohwc", windows, weights.reshape(3, 3, 3, 2, 4, 4))
    assert_same(y, np.float16(np.maximum(sums + bias[:, None, None], 0)))


def test_stockham(load):
    kernel, signal = load("stockham"), sample((3, 16, 2))
    a, b = gb.asarray(signal), gb.empty(signal.shape)
    for p in (1, 2, 4, 8):
        kernel.run(fft_in=a, fft_out=b, p_stride_padding=(p, 0, 0, 0), global_size=gb.Groups(2, 3))
        a, b = b, a
    expected = np.fft.fft(signal @ [1, 1j])
    # GLSL promises sin and cos to 2^-11, in each of four passes over sums of up to 64.
    assert_close(a, np.stack([expected.real, expected.imag], -1), atol=4 * 64 * 2**-11)


def test_cull(load):
    kernel, instances = load("cull"), np.zeros(32, [("pos", float, 3), ("scale", float)])
    instances["pos"], instances["scale"] = sample((32, 3)), 0.5
    view, draws = np.eye(4), gb.empty(32, kernel.dtype("draws"))
    view[0, 3] = 1
    count, levels = np.zeros((), int), np.zeros(3, int)
    planes = [(1, 0, 0, 0), (0, 1, 0, 0)]
    kernel.run(
        instances=instances, draws=draws, view=view, planes=planes, drawCount=count, lodCount=levels
    )
    x, y, z = instances["pos"].T
    seen, level = (x > -1.5) & (y > -0.5), np.minimum(np.abs(z).astype(int), 2)
    assert (count, levels.tolist()) == (seen.sum(), np.bincount(level[seen], minlength=3).tolist())
    assert_same(draws["indexCount"], np.uint32(seen * (96 >> level)))
    assert_same(draws["vertexOffset"], np.int32(np.where(seen, np.arange(32), -1)))


def test_pyramid(load):
    fine = np.float32([[0.1, 0.3], [0.5, 0.7]])
    depth = gb.Texture(fine, filter="nearest", mipmaps=[fine[1:, 1:]])
    boxes = np.float32([(0.2, 0.2, 0.2, 0), (0.2, 0.2, 0.2, 1), (0.2, 0.7, 0.4, 0), (0, 0, 0.8, 1)])
    near, far, counts = gb.zeros((4, 4)), gb.zeros((4, 4)), gb.zeros(2, "uint32")
    load("pyramid").run(
        boxes=boxes, near=near, far=far, uNear=counts[0], uFar=counts[1], uDepth=depth, uCount=4,
        global_size=gb.Groups(1),
    )  # fmt: skip
    assert counts.numpy().tolist() == [1, 1]
    assert_same(np.stack([near[0], far[0]]), boxes[1:3])


def test_histogram(load):
    photos, bins = sample((2, 8, 12, 3), "uint8"), np.zeros((2, 16), int)
    load("histogram").run(photos=photos, bins=bins, global_size="photos")
    assert_same(bins, np.stack([np.bincount(p[..., 1].ravel() >> 4, minlength=16) for p in photos]))


def test_lookups(load):
    ramp, found = np.arange(16, dtype="float16").reshape(4, 4), gb.empty((5, 4))
    load("lookups").run(
        ramps=[[-ramp, -ramp], [ramp, gb.Texture(ramp, mipmaps=True)]],
        faces=np.arange(6).reshape(6, 1, 1),
        shades=np.float32([np.zeros((2, 2)), [[0.1, 0.3], [0.5, 0.7]]]),
        found=found,
        global_size=1,
    )
    expected = [[9, 10, 6, 5], [10, 11, 7, 6], [14, 9, 7.5, 4.5], [9, 2, 3, 7.5], [1, 1, 0, 0]]
    assert_close(found, expected, atol=0.05)


def test_layouts(load):
    m, rows = np.arange(6.0).reshape(3, 2), np.zeros((2, 3))
    single, words = {"on": np.zeros(2, bool), "m": m.copy()}, gb.asarray([2**32 - 1, 1], "uint32")
    load("layouts").run(
        pairs=[{"on": (0, 0), "m": 0 * m}, {"on": (True, False), "m": m}],
        grid=m.T,
        squeeze=10 * m.T,
        cube=np.arange(8).reshape(2, 2, 2),
        flat_list=(0, 4),
        nameless={"main": 10, "lambda": (0, 7)},
        rows=rows,
        single=single,
        words=words,
        vectors=words,
        global_size=(1, 2),
    )
    assert rows.tolist() == [[5, 5, 50], [4, 8, 12]]
    assert (single["on"].tolist(), single["m"].tolist()) == ([False, True], (m * [1, 2]).tolist())
