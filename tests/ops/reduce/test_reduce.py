import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from tests.support import DTYPES, assert_close, assert_same, narrowed, sample
from tests.views import draw_operand, shapes

NAMES = ["sum", "prod", "max", "min", "mean", "argmax", "argmin"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def check(name, x, tensor=None, **options):
    found = getattr(gb, name)(x if tensor is None else tensor, **options)
    expected = narrowed(getattr(np, name)(x, **options))
    if name.startswith("arg"):
        return assert_same(found, expected.astype("int32"))
    if name not in ("sum", "prod", "mean") or expected.dtype.kind != "f":
        return assert_same(found, expected)
    reduce = getattr(np, name)
    atol = 0 if name == "prod" else 1e-5 * np.nan_to_num(reduce(np.abs(x.astype(float)), **options))
    assert_close(found, reduce(x.astype(float), **options), expected.dtype, atol)


def check_view(data, name, shape, dtype):
    x, tensor, base, whole = draw_operand(data, shape, dtype)
    if name == "prod" and x.dtype.kind == "f":
        if x.size > 150:
            return
        whole[...] = base[...] = 1 + base / 16
    axes = st.integers(-len(shape), len(shape) - 1) if shape else st.none()
    if shape and not name.startswith("arg"):
        axes |= st.sets(st.integers(0, len(shape) - 1)).map(tuple)
    check(name, x, tensor, axis=data.draw(axes | st.none()), keepdims=data.draw(st.booleans()))


@settings(max_examples=25)
@given(st.data(), st.sampled_from(NAMES), shapes(), st.sampled_from(["float32", "float16", "int8"]))
def test_any_view(data, name, shape, dtype):
    check_view(data, name, shape, dtype)


@pytest.mark.exhaustive
@settings(max_examples=300)
@given(st.data(), st.sampled_from(NAMES), shapes(6), st.sampled_from(DTYPES))
def test_any_view_at_length(data, name, shape, dtype):
    check_view(data, name, shape, dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes(dtype):
    for name in ("sum", "max", "argmin"):
        check(name, sample((9, 12), dtype), axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(1, 300_001), (3, 70_000), (70_000, 8), (1001, 130), (1, 2000)])
def test_long_axes(shape, each_kind):
    x = sample(shape, "int32")
    for axis in (0, 1):
        check("sum", x, axis=axis)
        check("argmax", x // 3, axis=axis)


@pytest.mark.parametrize(
    ("name", "dtype", "axis"),
    [
        ("mean", "float16", (0, 2)),
        ("sum", "int32", 2),
        ("min", "uint8", 2),
        ("argmax", "float32", 2),
        ("argmin", "int8", 2),
    ],
)
def test_runs_that_start_anywhere(name, dtype, axis, full_gpu):
    """The elements around each run would change its result, and some runs hold only the neutral."""
    x = sample((7, 35, 141), dtype)
    info = np.iinfo(dtype) if x.dtype.kind != "f" else np.finfo(dtype)
    best, worst = (info.min, info.max) if "min" in name else (info.max, info.min)
    x[x == best] = 5
    x[..., :3] = x[..., -1] = best
    x[0, :17, 3:-1] = -np.inf if name == "argmax" else worst
    x[1, :17, 3], x[2, :17, -2] = best, best
    check(name, x[..., 3:-1], gb.asarray(x)[..., 3:-1], axis=axis)


@pytest.mark.parametrize(("name", "dtype"), [("mean", "float16"), ("argmax", "uint8")])
def test_the_last_pass_stores_the_result(name, dtype):
    x = sample((5, 30), dtype)
    tensor = gb.asarray(x)
    check(name, x, tensor, axis=1)
    with gb.profile() as profile:
        getattr(gb, name)(tensor, axis=1)
    assert len(profile.dispatches) == 1


@pytest.mark.parametrize(("name", "dtype"), [("mean", "float16"), ("max", "int8"), ("min", "bool")])
def test_many_narrow_results_are_stored_as_words(name, dtype, full_gpu):
    x = sample((3, 2, 50, 62), dtype)
    tensor = gb.asarray(x)
    check(name, x, tensor, axis=1)
    with gb.profile() as profile:
        getattr(gb, name)(tensor, axis=1)
    assert len(profile.dispatches) == 1


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "axis"),
    [
        ("mean", "float16", (3, 200_001), 1),
        ("argmin", "int8", (2, 300_000), 1),
        ("sum", "int32", (30_000, 36), 0),
        ("argmax", "float32", (20_000, 11), 0),
    ],
)
def test_last_block_reduction(name, dtype, shape, axis, pretending):
    """The second call finds the atomic counters as the first did."""
    with pretending("gpu"):
        for seed in range(2):
            with gb.profile() as p:
                check(name, sample(shape, dtype, seed), axis=axis)
            (reduction,) = (d for d in p.dispatches if d.shader == "reduce.cs")
            assert reduction.groups[0] > 3  # so each output is shared among groups


def test_sums_do_not_stall_or_overflow():
    assert gb.sum(gb.full(100_000, 1.0)).item() == 100_000
    assert gb.sum(gb.broadcast_to(gb.full((), 1.0), 20_000_000)).item() == 20_000_000
    assert gb.mean(gb.full((256, 256), 2, "float16")).item() == 2
    assert gb.sum(gb.full(1000, 255, "uint8")).item() == 255_000


@pytest.mark.parametrize("name", NAMES)
def test_nan_and_infinity(name):
    x = np.ones((5, 300), np.float32)
    x[0, [170, 290]], x[1, 7], x[2], x[3, -1] = np.nan, np.inf, -np.inf, -0.5
    check(name, x, axis=1)


def test_extremes_of_bool():
    for position in range(17):
        x = np.arange(17) != position
        check("min", x)
        check("max", ~x)


def test_empty():
    for name in ("sum", "prod", "mean"):
        check(name, np.zeros((0, 3), np.float32), axis=0)
    check("max", np.zeros((0, 3), np.float32), axis=1)
    with pytest.raises(gb.ArgumentError, match="no elements"):
        gb.max(gb.zeros((0, 3)), axis=0)


def test_out_may_be_part_of_the_input():
    x = sample((6, 5), "int32")
    tensor = gb.asarray(x)
    gb.sum(tensor, 1, out=tensor[::-1, 2])
    x[::-1, 2] = x.sum(1)
    assert_same(tensor, x)


def test_rank_eight():
    check("sum", sample((2, 3) * 4, "int16"), axis=3)
    check("sum", sample((2, 3) * 4, "int16"), axis=(0, 2, 5, 7))
    check("argmax", sample((2, 3) * 4, "int16").T)


@pytest.mark.parametrize(
    ("name", "axis", "cause"),
    [
        ("sum", 2, "out of range"),
        ("sum", (0, -2), "twice"),
        ("sum", 0.5, "integer"),
        ("argmax", (0, 1), "one axis"),
    ],
)
def test_bad_axes(name, axis, cause):
    with pytest.raises(gb.ArgumentError, match=cause):
        getattr(gb, name)(gb.zeros((2, 2)), axis)


def test_an_earlier_call_makes_no_axis_acceptable():
    x = gb.zeros((2, 0))
    gb.sum(x, 1)
    with pytest.raises(gb.ArgumentError, match="integer"):
        gb.sum(x, 1.0)


@pytest.mark.parametrize(
    ("name", "x", "axis"),
    [
        ("sum", np.full(70_000, 65535, "uint16"), None),
        ("sum", np.full((3, 4096 * 700 + 1), 255, "uint8")[:, 1:], None),
        ("sum", np.full(70_003, -32768, "int16")[1:], None),
        ("sum", np.full((70_000, 4), -32768, "int16"), 0),
        ("sum", np.int32([[1, 2], [2**31 - 1, 1]]), 1),
        ("sum", np.int32([[1, 2], [2**31 - 1, 0], [-(2**31), 0]]), 1),
        ("sum", np.repeat(np.int32([2**31 - 1, 1 - 2**31]), 40_000), None),
        ("sum", np.uint32([2**32 - 2, 1]), None),
        ("sum", np.uint32([2**32 - 1, 1]), None),
        ("prod", np.full(32, 2, "uint8"), None),
        ("prod", np.full(31, -2, "int8"), None),
        ("prod", np.int32([65536, 65536, 3]), None),
        ("prod", np.int32([65536, 65536, 0]), None),
    ],
)
def test_integers_accumulate_in_64_bits(name, x, axis):
    check(name, x, axis=axis)


def test_dtype():
    x = np.full(70_000, 65535, "uint16")
    assert_close(gb.sum(x, dtype="float32"), 70_000 * 65535, "float32")
    for values, dtype in [
        (x, "uint32"),
        (x, "int64"),
        (np.int64([2**40 + 3, -5]), "int32"),
        (np.int8([-1, -2]), "uint64"),
        (x[:3], "uint8"),
        (np.float32([1.5, 2.75]), "int32"),
        (x[:2], "bool"),
    ]:
        assert_same(gb.sum(values, dtype=dtype), values.sum(dtype=dtype))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_positions_take_the_first_of_equal_floats(name, dtype):
    """The zeros are equal, and so are NaNs of any sign and payload."""
    bits, tiny = np.dtype(dtype).str.replace("f", "u"), np.finfo(dtype).smallest_subnormal
    values = np.array([0.0, -0.0, tiny, -tiny, 1, -1, np.inf, -np.inf, np.nan, -np.nan, 0], dtype)
    values.view(bits)[-1] = np.iinfo(bits).max
    x = values[np.indices((len(values),) * 3).reshape(3, -1).T]
    assert_same(getattr(gb, name)(x, 1), getattr(np, name)(x, 1).astype("int32"))


@pytest.mark.parametrize(
    ("shape", "axis"), [((40, 9001), 1), ((3, 40_001), 1), ((30_000, 12), 0), ((9000, 119), 0)]
)
def test_the_ways_to_fill_a_large_gpu(shape, axis, pretending):
    x = sample(shape, "int8").astype("float32")
    with pretending("gpu"), gb.profile() as profile:
        assert_same(gb.sum(x, axis), x.sum(axis))
        assert_same(gb.argmax(x, axis), x.argmax(axis).astype("int32"))
    assert len(profile.dispatches) == 2
