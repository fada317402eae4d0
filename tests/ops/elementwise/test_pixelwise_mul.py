import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from tests import references
from tests.support import FLOATS, INTEGERS, assert_close, assert_same, sample
from tests.views import broadcastable, draw_operand, shapes

ROUNDINGS = ["toward_zero", "floor", "nearest_even", "nearest_away"]
OVERFLOWS = ["wrap", "saturate"]


@pytest.mark.parametrize(
    "pair", [((8, 1), (8, 16)), ((3, 1, 5), (4, 1)), ((), (3,)), ((0, 2), (1,))]
)
@pytest.mark.parametrize("dtype", FLOATS)
def test_broadcasting(pair, dtype):
    a, b = sample(pair[0], dtype), sample(pair[1], dtype, seed=1)
    assert_close(gb.pixelwise_mul(a, b, 0.3), a.astype(float) * b * 0.3, dtype)


@settings(max_examples=25)
@given(st.data(), shapes(), st.sampled_from(FLOATS))
def test_in_place_on_any_view(data, shape, dtype):
    a, out, base, whole = draw_operand(data, shape, dtype)
    b, other, _, _ = draw_operand(data, data.draw(broadcastable(shape)), dtype, seed=1)
    assert gb.pixelwise_mul(other, out, 0.5, out=out) is out
    a[...] = a.astype(np.float32) * b * np.float32(0.5)
    assert_same(whole, base)


def test_halves_are_multiplied_in_float32():
    assert gb.pixelwise_mul(np.float16([300]), np.float16([400]), 2.0**-21).item() == np.float16(
        120000 * 2.0**-21
    )


def test_a_new_scale_or_shape_compiles_nothing():
    programs = gb.default_device()._driver.programs
    gb.pixelwise_mul(sample(9), sample(9))
    before = set(programs)
    for n in range(2, 12):
        assert_same(gb.pixelwise_mul(np.ones((n, 3)), np.ones((n, 3)), n), np.full((n, 3), n, "f"))
    assert set(programs) == before


def test_rounding_modes():
    found = [gb.pixelwise_mul([-7], [1], 0.5, rounding=mode).item() for mode in ROUNDINGS]
    assert found == [-3, -4, -4, -4]


def check_integers(a, b, scales, rounding, overflow, dtype):
    for scale in scales:
        found = gb.pixelwise_mul(a, b, scale, rounding=rounding, overflow=overflow, dtype=dtype)
        assert_same(found, references.integer_product(a, b, scale, rounding, overflow, dtype))


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(
    ("dtypes", "overflow"),
    [(("uint8",) * 3, "saturate"), (("int8",) * 3, "wrap"), (("uint8", "int8", "int16"), "wrap")],
)
def test_all_pairs_of_bytes(rounding, dtypes, overflow):
    a, b = (grid.astype(t) for grid, t in zip(np.indices((256, 256)), dtypes, strict=False))
    check_integers(a, b, [1, 0.5, 2**-7, 2**-15, 1 / 255], rounding, overflow, dtypes[2])


@pytest.mark.parametrize(
    ("dtypes", "rounding", "overflow"),
    [
        (("int32", "int32", "int32"), "nearest_even", "saturate"),
        (("uint32", "uint32", "uint32"), "nearest_away", "wrap"),
        (("int32", "uint32", "int32"), "floor", "wrap"),
        (("uint32", "int32", "uint32"), "toward_zero", "saturate"),
        (("uint32", "int32", "int16"), "floor", "saturate"),
    ],
)
def test_exact_wide_products(dtypes, rounding, overflow):
    a, b = sample(400, dtypes[0]), sample(400, dtypes[1], seed=1)
    shifts = [2.0**-n for n in (0, 1, 31, 32, 33, 62, 63, 64, 65, 120)]
    check_integers(a, b, [*shifts, 1 / 255, 0.3, -2, 0], rounding, overflow, dtypes[2])


@pytest.mark.parametrize(
    ("dtypes", "rounding"),
    [(("int16", "int16", "int32"), "floor"), (("uint16", "int16", "int32"), "nearest_even")],
)
def test_products_that_just_fit_32_bits(dtypes, rounding):
    a, b = sample(2000, dtypes[0]), sample(2000, dtypes[1], seed=1)
    scales = [*(2.0**-n for n in (0, 1, 16, 30, 31, 32)), 1 / 255]
    check_integers(a, b, scales, rounding, "wrap", dtypes[2])


@pytest.mark.slow
@settings(max_examples=20)
@given(
    st.tuples(*[st.sampled_from([*INTEGERS, "int32", "uint32"])] * 3),
    st.sampled_from(ROUNDINGS),
    st.sampled_from(OVERFLOWS),
)
def test_exact_products_of_any_dtypes(dtypes, rounding, overflow):
    test_exact_wide_products(dtypes, rounding, overflow)


def test_result_dtypes():
    a = np.uint8([200, 3])
    assert_same(gb.pixelwise_mul(a, a), np.uint8([64, 9]))
    assert_same(gb.pixelwise_mul(a, np.int16([-2, 5])), np.int16([-400, 15]))
    assert_same(gb.pixelwise_mul(a, a, out=gb.empty(2, "uint16")), np.uint16([40000, 9]))
    assert_same(gb.pixelwise_mul(a, 1000, 2**-10), np.uint8([195, 2]))
    assert_same(gb.pixelwise_mul(a, 0.5), np.float32([100, 1.5]))
    assert_same(gb.pixelwise_mul(a, a, 0.5, dtype="float16"), np.float16([20000, 4.5]))


@pytest.mark.parametrize(("dtype", "zero"), [("uint8", 120), ("int8", -9), ("int16", 0)])
def test_quantized(dtype, zero):
    a, b = sample((50, 33), dtype), sample(33, dtype, seed=1)
    span = np.iinfo(dtype).max
    first, second, result = (gb.Quant(scale / span, zero) for scale in (3, 5, 2))
    found = gb.pixelwise_mul(
        gb.asarray(a, quant=first),
        gb.asarray(b, quant=second),
        0.3,
        quant=result,
        activation="relu",
    )
    real = references.dequantize(a, first) * references.dequantize(b, second) * 0.3
    expected = references.quantize(np.maximum(real, 0), result, dtype)
    assert (found.quant, found.dtype) == (result, dtype)
    assert np.abs(found.numpy().astype(int) - expected).max() <= 1
    assert (found.numpy() == expected).mean() > 0.99


def test_quantized_int16_into_plain_int32():
    a, b = sample(99, "int16"), sample(99, "int16", seed=1)
    x, y = gb.asarray(a, quant=gb.Quant(0.1)), gb.asarray(b, quant=gb.Quant(0.2))
    assert_same(gb.pixelwise_mul(x, y, dtype="int32"), a.astype(np.int32) * b)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"b": np.zeros(4)}, r"shapes \(3,\) and \(4,\) do not broadcast"),
        ({"b": np.zeros((2, 3))}, r"out has shape \(3,\), but the result has shape \(2, 3\)"),
        ({"b": np.zeros(3, complex)}, "complex"),
        ({"b": None}, "an operand must be"),
        ({"scale": np.inf}, "finite"),
        ({"scale": 10**400}, "finite"),
        ({"scale": "1"}, "finite"),
        ({"rounding": "up"}, "'toward_zero', 'floor', 'nearest_even', 'nearest_away'"),
        ({"overflow": "clip"}, "'wrap', 'saturate'"),
        ({"dtype": "float16"}, "out is float32, but the result is float16"),
        ({"activation": "swish"}, "'hard_swish'"),
    ],
)
def test_bad_arguments_change_nothing(options, cause):
    out = gb.full(3, 7.0)
    with pytest.raises(gb.ArgumentError, match=cause):
        gb.pixelwise_mul(**{"a": out, "b": out, "out": out, **options})
    assert gb.pixelwise_mul(out, 2).numpy().tolist() == [14] * 3
