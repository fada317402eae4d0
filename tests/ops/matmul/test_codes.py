"""Quantized operands, through each family's shaders."""

import re

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.matmul.codes import pack_codes, packed_tensor, unpack_rows
from gles_backend.ops.matmul.matmul import fused_matmul
from gles_backend.runtime.plan import planned
from tests.support import assert_close, sample


@pytest.fixture(
    params=[
        "gpu",
        *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("software", "mali-g610")),
    ]
)
def each_family(request, pretending, open_device):
    is_chip = request.param == "mali-g610"
    with open_device(limits=request.param) if is_chip else pretending(request.param) as device:
        yield device


def weight(bits, block, rng, shape=(44, 200)):
    """Packed with a scale and zero point for each block or row, and its real values."""
    blocks = (shape[0], -(-shape[1] // block)) if block else shape[:1]
    codes, zeros = (rng.integers(0, 1 << bits, size, "uint8") for size in (shape, blocks))
    scales = rng.uniform(-1, 1, blocks).astype("float32") / (1 << bits)
    scale, zero = (
        a.reshape(shape[0], -1).repeat(block or shape[1], 1)[:, : shape[1]] for a in (scales, zeros)
    )
    return pack_codes(codes, scales, zeros, int(block > 0), block), (
        codes - zero.astype(float)
    ) * scale


@planned
def with_weight(x, words, *, packing, use):
    return use(x, packed_tensor(words, packing, np.dtype("float32")))


def times(x, w):
    return fused_matmul(x, w.T, None, None)


@pytest.mark.parametrize(
    ("bits", "block", "rows", "inner"),
    [
        (4, 32, 1, 200),
        pytest.param(8, 0, 40, 27, marks=pytest.mark.slow),
        (4, 16, 40, 200),
        (8, 8, 3, 1000),
        (4, 20, 1, 200),
        (4, 32, 1, 1120),
        (8, 16, 1, 208),
    ],
)
def test_products_read_the_codes(bits, block, rows, inner, each_family, rng):
    ((words, packing), real), x = weight(bits, block, rng, (44, inner)), sample((rows, inner))
    with gb.profile() as profile:
        y = with_weight(x, words, packing=packing, use=times)
    assert_close(y, x @ real.T, atol=1e-4)
    assert not any("unpack" in dispatch.shader for dispatch in profile.dispatches)


@pytest.mark.parametrize(
    ("bits", "block", "window"),
    [(8, 0, 3), *(pytest.param(*case, marks=pytest.mark.slow) for case in [(4, 16, 1), (4, 0, 3)])],
)
def test_a_board_reads_the_codes_of_filters_that_have_few_uses(
    bits, block, window, open_device, rng
):
    (words, packing), real = weight(bits, block, rng, (42, 64 * window**2))
    x, shape = sample((1, 64, 7, 8)), (42, 64, window, window)

    def convolve(x, w):
        return gb.nn.conv2d(x, w.reshape(shape), padding=window // 2, activation="relu")

    expected = convolve(x, real.astype("float32")).numpy()
    with open_device(limits="mali-g610"), gb.profile() as profile:
        assert_close(with_weight(x, words, packing=packing, use=convolve), expected, atol=2e-4)
    reading = [step.shader for step in profile.dispatches if re.search(r"_BITS \d", step.source)]
    assert len(reading) == 1 and "matmul_mobile" in reading[0]


@pytest.mark.parametrize("binding", [None, pytest.param(16384, marks=pytest.mark.slow)])
def test_other_operators_get_it_expanded(binding, pretending, rng):
    (words, packing), real = weight(4, 32, rng)
    x, rows = sample((44, 200)), rng.integers(-44, 44, (5, 9))
    with pretending("gpu", binding):
        assert_close(with_weight(x, words, packing=packing, use=gb.add), x + real, atol=1e-6)
        picked = with_weight(rows, words, packing=packing, use=lambda i, w: unpack_rows(w, i))
        assert_close(picked, real[rows])
        assert_close(with_weight(x, words, packing=packing, use=times), x @ real.T, atol=1e-4)


@pytest.mark.parametrize("groups", [1, pytest.param(8, marks=pytest.mark.slow)])
def test_conv2d_takes_quantized_tensors(groups, each_family):
    x = gb.asarray(sample((2, 8, 6, 8), "uint8"), quant=gb.Quant(0.02, 100))
    w = gb.asarray(sample((8, 8 // groups, 3, 3), "int8"), quant=gb.Quant(0.01, -3))
    options = {"bias": sample(8), "padding": 1, "groups": groups}
    expected = gb.nn.conv2d(gb.dequantize(x), gb.dequantize(w), **options).numpy()
    assert_close(gb.nn.conv2d(x, w, **options), expected, "float32", atol=1e-4)


@pytest.mark.parametrize(("dtype", "scale"), [("int8", 0.01), ("int16", 4e-5)])
def test_linear_requantizes_into_a_quantized_out(dtype, scale):
    x, codes = sample((3, 10)), sample((5, 10), dtype)
    w, out = (
        gb.asarray(codes, quant=gb.Quant(scale)),
        gb.empty((3, 5), "uint8", quant=gb.Quant(0.1, 90)),
    )
    expected = (x @ codes.T * scale / 0.1 + 90).clip(0, 255)
    assert abs(gb.nn.linear(x, w, out=out).numpy() - expected).max() < 0.501
