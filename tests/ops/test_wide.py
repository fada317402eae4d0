"""Elements of eight bytes in every function, against NumPy."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from tests.arrays.cases import CASES, POSITIONS, Draw
from tests.arrays.test_functions import run
from tests.support import DTYPES, WIDE, assert_same, narrowed, sample

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LONG = WIDE[:2]
EACH_LONG = ["int64", pytest.param("uint64", marks=pytest.mark.slow)]
BINARY = """add subtract multiply floor_divide remainder fmod maximum minimum power bitwise_and
    bitwise_xor bitwise_left_shift bitwise_right_shift less less_equal equal""".split()
# NumPy takes complex numbers in these, though it has to drop a part or to invent an order.
REAL_ONLY = """astype cumulative_sum cumulative_prod histogram percentile quantile
    reciprocal""".split()


def edges(dtype):
    return np.unique(
        np.concatenate([sample(300, dtype)[:40], np.array([31, 32, 33, 63, 64], dtype)])
    )


class WideDraw(Draw):
    """Wherever a case may choose among several dtypes, it mostly gets this one."""

    def __init__(self, data, dtype):
        super().__init__(data)
        self.dtype, self.has_drawn = dtype, False

    def x(self, dtypes=DTYPES, *arguments, **options):
        like = "float32" if self.dtype == "complex64" else "int32"
        if like in dtypes and not self.has_drawn:
            dtypes, self.has_drawn = [self.dtype], True
        elif like in dtypes and len(dtypes) > 1:
            dtypes = [self.dtype, self.dtype, "uint8"]
        return super().x(dtypes, *arguments, **options)


def check(name, dtype, data, wrap=lambda function: function):
    draw = WideDraw(data, dtype)
    arguments, options = CASES[name](draw)
    if not draw.has_drawn or (dtype == "complex64" and name in REAL_ONLY):
        return

    def ours():
        function = wrap(getattr(gb, name))
        return run(function, arguments, options, lambda x: draw.tensors.get(id(x), x))

    try:
        expected = run(getattr(np, name), arguments, options, lambda x: x)
    except TypeError:
        if dtype == "uint64":  # which NumPy refuses as counts
            return
        with pytest.raises(gb.ArgumentError):
            ours()
        return
    for found, theirs in zip(ours(), map(narrowed, expected), strict=True):
        if name in POSITIONS and found.dtype == "int32":
            theirs = theirs.astype("int32")
        theirs = np.sort(theirs) if name == "unique_values" else theirs
        if theirs.dtype.kind in "fc":
            most = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(found, theirs, 1e-5, 1e-6 * most, strict=True)
        else:
            assert_same(found, theirs)


@settings(max_examples=20)
@given(st.sampled_from(sorted(CASES)), st.sampled_from(WIDE), st.data())
def test_some_functions(name, dtype, data):
    check(name, dtype, data)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("dtype", WIDE)
@settings(max_examples=4)
@given(data=st.data())
def test_every_function(name, dtype, data):
    check(name, dtype, data, data.draw(st.sampled_from([lambda function: function, gb.jit])))


@pytest.mark.parametrize("dtype", EACH_LONG)
@pytest.mark.parametrize("name", BINARY)
def test_every_pair_of_extremes(name, dtype):
    a, b = edges(dtype)[:, None], edges(dtype)
    b = b[b >= 0] if name == "power" else b
    assert_same(getattr(gb, name)(a, b), getattr(np, name)(a, b))


def test_the_default_integer():
    assert (gb.arange(100000) ** 2)[-1].item() == 9999800001
    assert (gb.asarray(np.int32([100000])).astype("int64") ** 2).item() == 10**10
    keys = (gb.asarray([3, 1, 2, 1], dtype=gb.int64) << 42) | 5
    assert gb.unique(keys).tolist() == [n << 42 | 5 for n in (1, 2, 3)]
    mixed = np.int32([-1]), np.uint32([4000000000])
    assert_same(gb.maximum(*mixed), np.maximum(*mixed))
    assert_same(gb.concatenate(mixed), np.concatenate(mixed))
    assert_same(
        gb.arange(2**63 - 9, -(2**63), -(2**62) - 1),
        np.int64([*range(2**63 - 9, -(2**63), -(2**62) - 1)]),
    )
    assert gb.var([2**62 + 1, 2**62 + 3]).item() == 1
    assert gb.round([2**62 + 46, -25], -1).tolist() == [round(2**62 + 46, -1), -20]


@pytest.mark.parametrize("dtype", EACH_LONG)
def test_conversions(dtype):
    x, info = edges(dtype), np.iinfo(dtype)
    for other in ("float32", "int8", "uint32", "bool", *WIDE):
        assert_same(gb.astype(x, other), x.astype(other))
    for other in ("int16", "uint32", *LONG):
        ends = np.iinfo(other)
        expected = [min(max(n, ends.min), ends.max) for n in x.tolist()]
        assert gb.astype(x, other, overflow="saturate").tolist() == expected
    floats = np.float32([0.9, -1.5, 2**31, 2**40, -(2**63), 2**63, 2**64, 1e30, -1e30])
    whole = [int(value) for value in floats.tolist()]
    assert gb.astype(floats, dtype).tolist() == [min(max(n, info.min), info.max) for n in whole]
    wrapped = gb.astype(floats, dtype, overflow="wrap").view("uint64")
    assert wrapped.tolist() == [n % 2**64 for n in whole]
    assert gb.astype([np.nan, np.inf], dtype).tolist() == [0, info.max]
    for name, exact in [("add", np.add), ("subtract", np.subtract)]:
        found = getattr(gb, name)(x[:, None], x, overflow="saturate")
        assert (
            found.tolist() == exact.outer(*[x.astype(object)] * 2).clip(info.min, info.max).tolist()
        )


def test_comparisons_across_dtypes_are_exact():
    signed, unsigned = edges("int64"), edges("uint64")
    floats = np.float32([*signed, 0.5, -0.5, 2**64, np.inf, np.nan])
    for a, b in [(signed, unsigned), (signed, floats), (floats, unsigned)]:
        expected = [[x < y for y in b.tolist()] for x in a.tolist()]
        assert gb.less(a[:, None], b).tolist() == expected
    for number in (2**53 + 1, 2**32 + 0.5, -1.5, 2**63, -(2**70), 2.0**63, float("nan")):
        x = gb.asarray(signed)
        for compare in (lambda a, b: a <= b, lambda a, b: b < a, lambda a, b: a != b):
            assert compare(x, number).tolist() == [compare(n, number) for n in signed.tolist()]


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("family", ["full gpu", "small gpu", "software"])
@pytest.mark.slow
def test_long_rows_past_a_binding(dtype, family, pretending, rng):
    x = sample((3, 2100), dtype)
    x = np.round(x * 4) if dtype == "complex64" else x  # whose sums are then exact
    with pretending(family, 16384):
        tensor = gb.asarray(x)
        for name, axis in [("sum", 0), ("sum", None), ("max", 1), ("cumsum", 1), ("sort", 1)]:
            assert_same(getattr(gb, name)(tensor, axis), getattr(np, name)(x, axis))
        assert tensor.argmin().item() == x.argmin()
        places = rng.integers(-2100, 2100, 5000)
        assert_same(tensor[:, gb.asarray(places)], x[:, places])
        tensor[1, gb.asarray(places)] = x[1, places] = sample(5000, dtype, seed=1)
        assert_same(tensor.T.copy(), x.T)


@pytest.mark.parametrize("wrong", [2**32, -(2**32), 2**63 - 1])
@pytest.mark.parametrize("count", [1, 9000])
def test_an_index_whose_low_word_is_in_range(wrong, count):
    with pytest.raises(IndexError, match=str(wrong)):
        gb.zeros(3)[gb.asarray([0] * count + [wrong])]


def test_chains_fuse_with_each_other_and_with_sums():
    def chain(a, b, gain):
        key = (a.astype("int64") * gain + b[::-1]) ^ (b >> 7)
        return key, key > 0, (b * a).sum(), (b % 5 == 1).sum()

    a, b = sample(1003, "int16"), sample(1003, "int64")
    program = gb.record(chain, gb.asarray(a), gb.asarray(b), 3)
    with gb.profile() as timed:
        results = program(gb.asarray(a), gb.asarray(b), 2**40 + 1)
    for found, expected in zip(results, chain(a, b, 2**40 + 1), strict=True):
        assert_same(found, expected)
    assert len(timed.dispatches) <= 5


def test_an_expression_of_64_bits():
    a, b = edges("int64")[:, None], edges("int64")
    found = gb.elementwise("a <= b ? (a * 0x100000001b3 ^ b >> 3) - 1 : bitCount(a)", a=a, b=b)
    ones = np.bitwise_count(a.view("uint64"))
    assert_same(found, np.where(a <= b, (a * 0x100000001B3 ^ b >> 3) - 1, ones))
    assert gb.elementwise("sqrt(a) / 2 + int(a)", a=[16], dtype="float32").item() == 18
    assert gb.elementwise("a * a / 2 + abs(a)", a=[3 + 4j]).item() == 1.5 + 12j


def test_more_inputs_than_bindings(minimum_device):
    operands = {name: sample(37, "int64", seed) for seed, name in enumerate("abcde")}
    found = gb.elementwise("a + b + c + d + e + f", **operands, f=np.int8([1] * 37))
    assert_same(found, sum(operands.values()) + 1)


def test_random_integers_of_64_bits():
    low, high = -(2**62), 2**63 - 1
    drawn = gb.random.Generator(0).integers(low, high, 6000).numpy()
    assert low <= drawn.min()
    counts = np.histogram(drawn, 6, (low, high))[0], np.bincount(drawn % 6)
    assert np.abs(np.array(counts) - 1000).max() < 150


@pytest.mark.parametrize("dtype", WIDE)
def test_pickles_and_dlpack(dtype):
    x = sample((2, 3), dtype)
    tensor = gb.asarray(x, padding=1)
    assert tensor.__reduce__()[1][0] == 3
    assert_same(pickle.loads(pickle.dumps(tensor)).padded, np.pad(x, 1))
    assert_same(gb.from_dlpack(np.from_dlpack(tensor, device="cpu")), x)
