"""The values and dtypes of the operator table. test_loop.py has the shapes and views."""

import itertools
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from tests import references
from tests.references import ELEMENTWISE
from tests.support import DTYPES, FLOATS, INTEGERS, assert_close, assert_same, narrowed, sample

UNARY = ["negative", "abs", "exp", "log", "sqrt", "logical_not"]
BINARY = [name for name in ELEMENTWISE if name not in UNARY]
QUANTIZED = [
    name for name in BINARY if not name.startswith(("log", "less", "greater", "eq", "not"))
]
SPECIAL = [
    0.0,
    -0.0,
    1,
    -1,
    2,
    -2,
    3,
    0.5,
    -0.5,
    0.1,
    7,
    -14,
    100,
    1e-4,
    6e4,
    np.inf,
    -np.inf,
    np.nan,
]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def check(name, *operands, function=None, reference=None):
    """Against NumPy's dtype and values; float values against float64."""
    function, reference = function or getattr(gb, name), reference or ELEMENTWISE[name]
    tensors = [gb.asarray(x) if isinstance(x, np.ndarray) else x for x in operands]
    try:
        expected = narrowed(reference(*operands))
    except (TypeError, OverflowError):
        with pytest.raises(gb.ArgumentError):
            function(*tensors)
        return
    found = function(*tensors)
    if expected.dtype.kind != "f":
        return assert_same(found, expected)
    stored = [np.asarray(np.asarray(x, expected.dtype), np.float64) for x in operands]
    if name == "power" and isinstance(operands[1], np.ndarray):
        stored[1] = operands[1].astype(np.float64)  # float32 would make a large exponent even
    assert_close(found, reference(*stored), expected.dtype)


def operands_for(name, dtypes):
    operands = [sample(256, dtype, seed) for seed, dtype in enumerate(dtypes)]
    if name == "power" and operands[1].dtype.kind == "i":
        operands[1] = np.maximum(operands[1], 0)  # NumPy refuses negative integer powers
    return operands


@pytest.mark.parametrize("name", ELEMENTWISE)
@pytest.mark.parametrize("dtype", FLOATS)
def test_floats(name, dtype):
    values = np.concatenate([SPECIAL, sample(30), sample(16) * 20]).astype(dtype)
    check(name, *([values] if name in UNARY else np.meshgrid(values, values)))


@pytest.mark.parametrize("name", ["add", "subtract", "multiply"])
def test_one_float32_operation_is_exact(name):
    a, b = sample(999), sample(999, seed=1) * 1e3
    assert_same(getattr(gb, name)(a, b), ELEMENTWISE[name](a, b))


@pytest.mark.parametrize("name", ["divide", "power", "exp", "log", "sqrt", "floor_divide"])
def test_the_whole_float32_range(name, rng):
    a = rng.integers(0x00800000, 0x7F800000, 20000, np.uint32).view(np.float32)
    b = rng.permutation(a)
    if name == "power":
        b = (rng.uniform(-87, 88, a.size) / np.log(a)).astype(np.float32)
    if name == "exp":
        a = rng.uniform(-100, 100, a.size).astype(np.float32)
    if name == "log":
        a[:2000] = 1 + np.arange(-1000, 1000) * 2.0**-23
    check(name, *([a] if name in UNARY else [a, b]))


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_all_pairs_of_bytes(name, dtype):
    a, b = np.indices((256, 256)).astype(dtype)
    check(name, a, np.maximum(b, 0) if name == "power" else b)


@pytest.mark.slow
@pytest.mark.parametrize("name", BINARY)
def test_int32_meets_uint32(name):
    for dtypes in [("int32", "uint32"), ("int32", "int32")]:
        check(name, *operands_for(name, dtypes))


@pytest.mark.parametrize("examples", [20, pytest.param(60, marks=pytest.mark.slow)])
def test_mixed_dtypes(examples):
    @settings(max_examples=examples)
    @given(st.sampled_from(list(ELEMENTWISE)), st.sampled_from(DTYPES), st.sampled_from(DTYPES))
    def check_drawn(name, first, second):
        check(name, *operands_for(name, [first] if name in UNARY else [first, second]))

    check_drawn()


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_every_dtype(name):
    pairs = [*zip(DTYPES, DTYPES, strict=True), ("uint32", "int8"), ("float16", "int32")]
    for dtypes in pairs:
        check(name, *operands_for(name, dtypes[:1] if name in UNARY else dtypes))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["uint8", "int32", "uint32", "float16", "bool"])
@pytest.mark.parametrize("name", ["add", "divide", "less", "equal"])
def test_python_scalars_are_weak(name, dtype):
    x = np.concatenate([sample(60, dtype), np.array([0, 1, 3, 2**24 + 1]).astype(dtype)])
    for value in (3, -1, 300, True, 0.1, 3.0000001, 2.0**24 + 1, -np.inf, np.nan):
        check(name, x, value)
    check(name, 3, x)


def test_comparisons_of_integers_and_floats_are_exact():
    a = np.int32([2**24 + 1, -(2**24) - 1, 2**31 - 1, -1, 0, 5, 5, 5])
    b = np.float32([2**24, -(2**24), 2**31, -1.0000001, -1e-30, 5, np.nan, np.inf])
    for name in ("equal", "not_equal", "less", "greater_equal"):
        check(name, a, b)
    check("less", a, 2**40)


@pytest.mark.parametrize(
    "dtypes", [*zip(INTEGERS, INTEGERS, strict=True), ("uint32", "int32"), ("int8", "uint8")]
)
def test_saturation(dtypes):
    a, b = (sample(4000, dtype, seed) for seed, dtype in enumerate(dtypes))
    if a.itemsize == 1:
        a, b = (grid.astype(t) for grid, t in zip(np.indices((256, 256)), dtypes, strict=True))
    dtype = narrowed(a + b).dtype
    for name in ("add", "subtract"):
        exact = ELEMENTWISE[name](a.astype(np.int64), b)
        expected = references.into_integers(exact, dtype, "saturate")
        assert_same(getattr(gb, name)(a, b, overflow="saturate"), expected)


def test_integer_edge_cases():
    assert gb.floor_divide(np.int32([-(2**31), 5, 2**31 - 1]), np.int32([-1, 0, -3])).tolist() == [
        -(2**31), 0, (2**31 - 1) // -3,
    ]  # fmt: skip
    assert gb.power([2, -1, 1, -1], [-1, -3, -2, -2]).numpy().tolist() == [0, -1, 1, 1]
    assert gb.power([-2.0, 0.0], [3.0, 0.0]).numpy().tolist() == [-8, 1]
    with pytest.raises(gb.ArgumentError, match="negative power"):
        gb.power([2], -1)


@pytest.mark.parametrize("name", QUANTIZED)
@pytest.mark.parametrize(("dtype", "zero"), [("uint8", 120), ("int8", -7)])
def test_all_pairs_of_quantized_bytes(name, dtype, zero):
    a, b = np.indices((256, 256)).astype(dtype)
    first, second, result = (
        gb.Quant(1 / 32, zero),
        gb.Quant(1 / 16, zero + 5),
        gb.Quant(0.09375, zero),
    )
    found = getattr(gb, name)(gb.asarray(a, quant=first), gb.asarray(b, quant=second), quant=result)
    real = ELEMENTWISE[name](references.dequantize(a, first), references.dequantize(b, second))
    error = np.abs(found.numpy().astype(int) - references.quantize(real, result, dtype))
    assert found.quant == result
    # These scales make the real results exact in float32, ties included, except for two operators.
    assert error.max() <= (1 if name in ("divide", "power") else 0)


def test_large_quantized_tensors_take_two_vectors_at_a_time():
    a, quant = sample((1 << 20) + 4099, "uint8"), gb.Quant(0.5, 100)
    x = gb.asarray(a, quant=quant)
    gb.add(x[3:-1], x[3:-1], out=x[3:-1])
    a[3:-1] = references.quantize(2 * references.dequantize(a[3:-1], quant), quant, "uint8")
    assert_same(x, a)


def test_quantized_with_plain_operands():
    x = gb.asarray([-300, 0, 300], "int16", quant=gb.Quant(0.01))
    out = gb.empty(3, "uint8", quant=gb.Quant(0.5, 10))
    assert gb.add(x, 1.0, out=out).numpy().tolist() == [6, 12, 18]
    assert gb.multiply([1.0, 1.0, 2.0], x, out=out, activation="relu").numpy().tolist() == [
        10,
        10,
        22,
    ]
    out += out
    assert out.numpy().tolist() == [10, 10, 34]


@pytest.mark.parametrize(
    "call",
    [
        lambda q: q + q, lambda q: -q, gb.exp, gb.sum, gb.normalization_layer, float,
        lambda q: q < q, lambda q: gb.where(True, q, q), lambda q: gb.clip(q, 0, 1),
        lambda q: q.astype("float32"), lambda q: gb.activation(q, "relu"),
        lambda q: gb.elementwise("a", a=q), lambda q: q.__setitem__(0, 1.5),
        lambda q: gb.concatenate([q, np.uint8([1])]), lambda q: gb.abs(np.uint8([1]), out=q),
    ],
)  # fmt: skip
def test_other_operators_name_dequantize(call):
    with pytest.raises(gb.ArgumentError, match="dequantize"):
        call(gb.zeros(1, "uint8", quant=gb.Quant(0.5)))


@pytest.mark.parametrize(
    "scale", [0, -1, np.inf, np.nan, 1e-45, 10**400, "1"], ids=lambda scale: str(scale)[:9]
)
def test_bad_scale(scale):
    with pytest.raises(gb.ArgumentError, match="positive and finite"):
        gb.Quant(scale)


@pytest.mark.parametrize(
    "dtypes", [("float16", "float16"), ("uint8", "int32"), ("bool", "bool"), ("uint32", "int8")]
)
def test_where_and_clip(dtypes):
    a, b, c = (sample(64, dtype, seed) for seed, dtype in enumerate([*dtypes, dtypes[1]]))
    flags = np.resize([0, -0.0, np.nan, 2, 1e-40], 64).astype(np.float32)
    assert_same(gb.where(flags, a, b), narrowed(np.where(flags, a, b)))
    assert_same(gb.clip(a, b, c), narrowed(np.clip(a, b, c)))


def test_clip_with_scalars():
    assert_same(gb.clip(np.uint8([0, 9, 255]), -5, 300), np.uint8([0, 9, 255]))
    assert_same(gb.clip(np.uint8([0, 9]), None, 2.5), np.float32([0, 2.5]))
    assert_same(gb.clip([np.nan, -3.0], min=-1), np.float32([np.nan, -1]))


@pytest.mark.parametrize(
    "name", "add sub mul truediv floordiv mod pow and_ or_ xor lt le gt ge eq ne".split()
)
def test_python_operators(name):
    function = getattr(operator, name)
    a, b = sample(64, "int16"), np.abs(sample(64, "int16", seed=1) // 2)
    check(name, a, b, function=function, reference=function)
    result = function(a, gb.asarray(b))
    assert isinstance(result, gb.Tensor)
    assert_same(result, function(gb.asarray(a), b).numpy())


def test_float_remainder_and_unary_operators():
    values = np.float32([*SPECIAL, 1e30, 3e-30, *sample(20)])
    check("mod", *np.meshgrid(values, values), function=operator.mod, reference=operator.mod)
    for function, dtype in itertools.product(
        [operator.neg, abs, operator.invert], ["int8", "bool"]
    ):
        check("unary", sample(16, dtype), function=function, reference=function)


def test_in_place_operators():
    x = gb.zeros(5, "float16")
    alias = x
    for _ in range(100):
        x += 1
    x[1:3] *= np.float32([0.5, 2])
    assert x is alias and x.numpy().tolist() == [100, 50, 200, 100, 100]
    with pytest.raises(gb.ArgumentError, match="out is int64, but the result is float32"):
        operator.itruediv(gb.asarray([1]), 2)


@pytest.mark.parametrize("name", ["less", "equal", "greater_equal"])
def test_comparing_two_python_scalars(name):
    for a, b in [
        (0.2, 0.3),
        (0.3, 0.2),
        (1, 1.5),
        (1e20, 2e20),
        (-3, 2),
        (True, 1),
        (2**40, 2**41),
    ]:
        assert getattr(gb, name)(a, b).item() == getattr(np, name)(a, b)
    with pytest.raises(OverflowError):
        getattr(gb, name)(2**70, 2**71)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_the_floats_nearest_to_right_angles(name):
    """There the result is what is left of the angle, so any error in pi shows."""
    nearest = (np.arange(-400, 400) * np.pi / 2).astype("float32")
    x = np.stack([nearest, np.nextafter(nearest, np.inf), nearest + np.float32(np.pi / 4)])
    assert_close(getattr(gb, name)(x), getattr(np, name)(x.astype(float)))


def test_tanh_from_the_smallest_to_saturation():
    x = np.concatenate([np.geomspace(1e-30, 20, 2000), -np.linspace(0, 2, 2000)]).astype("float32")
    np.testing.assert_allclose(gb.tanh(x), np.tanh(x.astype(float)), 1e-6)


@pytest.mark.parametrize("decimals", [-60, -39, -38, -2, 3, 38, 39, 41, 60])
def test_rounding_to_any_number_of_places(decimals):
    x = np.float32([3.2e38, -6e37, -1234.5678, 0, 1.23456e-37, -5.4321e-36, np.inf, np.nan])
    assert_close(gb.round(x, decimals), [round(value, decimals) for value in x.tolist()])


def test_the_sign_of_a_power_with_a_long_exponent():
    n = np.int64([2**24 + 1, 2**53 - 1, 1 - 2**53, 2**53 + 1, -(2**53) - 1, 2**40])
    assert_close(gb.power(np.float32([-1]), n), np.power(-1.0, n))
