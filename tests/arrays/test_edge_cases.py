"""Inputs on which a function that is composed from operators can drift from NumPy's."""

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same, narrowed, sample

OPERANDS = {
    "v": sample(4),
    "tenths": np.float32([0.1, 0.3, 0.7, 0.9]),
    "ramp": np.arange(11, dtype="float32"),
    "odd": np.float32([np.nan, np.inf, 2, -np.inf]),
    "halves": np.float16([6e4, 5e4, 0.1, -3]),
    "small": np.int8([-128, 3, 127, 0]),
    "long": np.int64([2**62 + 1, -(2**62), 2**53 + 1, 5]),
    "huge": np.uint64([2**64 - 1, 2**63, 1, 2**53 + 1]),
    "mask": np.array([True, False, True, True]),
    "times": np.int64([1_700_000_001, 1_700_000_002, 1_700_002_799, 1_700_002_800]),
    "words": np.int32([2**24 + 1, -(2**31), 2**31 - 1, -(2**25) - 1]),
    "near": np.float32([2**24, -(2**31), 2**31, -(2**25)]),
}
QUICK = """
    xp.arange(0, 1, np.float32(0.01)), xp.arange(0, tenths[1], 0.1)
    xp.corrcoef(v * 1e20, tenths * 1e-25), xp.corrcoef(v)
    [xp.quantile(ramp, tenths, method=k) for k in ("lower", "higher", "midpoint")]
    xp.select([mask, ~mask], [v, 0.1], halves), xp.select([mask, ~mask], [long, 1000], small)
    times - 1_700_000_000.5, times - np.float64(1.7e9 + 1), words - near, times % 60.0
    xp.diff(small, prepend=0), xp.dot(small, 2), xp.mean(times, dtype="int64")
"""
OTHERS = """
    xp.cov(huge), xp.corrcoef(huge, long), xp.cov(v * 1e18, tenths * 1e-18)
    xp.cov(v[:0]), xp.corrcoef(v * 0, v), xp.cov(odd, v)
    xp.average(huge, weights=huge), xp.average(small, weights=long[::2].repeat(2))
    xp.quantile(long, [0, 1]), xp.nanquantile(long, 1), xp.quantile(long, [], method="lower")
    xp.quantile(halves, [0.5]), xp.nanquantile(halves[:2], tenths), xp.quantile(halves, 0.9)
    xp.nanmax(xp.asarray([np.nan, complex(-np.inf, -5)])).imag
    xp.nan_to_num(odd, nan=np.inf, posinf=10**20, neginf=0)
    xp.select([mask, ~mask], [halves, small.view("uint8")], small)
    xp.r_[np.uint8(3), 4], xp.r_[np.float16(3), 4.1], xp.mgrid[0 : 1 : np.complex64(3j)]
    xp.linspace(v[0], (v * 1j)[1], 3)
    1 / xp.pad(v, 1, constant_values=(0.0, -0.0))
    words + -near, near - words, words.view("uint32") - near, times.view("uint64") - times[::-1]
    words - odd, words * 0 - near * 0, near * 0 - words * 0, huge[:2] - 2.0**63, times + np.inf
    times // 3600.0 - 472222, -times // 3600.0 + 472222, words % -7.0, xp.fmod(words, 7.5)
    words // odd, words % odd, xp.fmod(words, odd), words // 0.0
    (-1.0) ** times, odd**words, (near * 0) ** words, v ** (words % 5)
    words % 0.0, 1 / (words * 0 // -2.0), xp.diff(huge, append=1)
    words - (near + 1j), (near + 1j) + -words[::2].repeat(2), words == near + 0j, near - 1j < words
    xp.isclose(words, near, 0, 0.5), xp.isclose(times, 1.7e9 + 1, 0), xp.isclose(words, odd)
    xp.isclose(near + 0j, words, 0, 0.5), xp.isclose(words, near + 0j), xp.isclose(halves, 0.1)
    xp.diff(times, prepend=np.nan), xp.diff(times, 2, prepend=1.7e9 + 0.5, append=0)
    xp.diff(times.reshape(2, 2), 1, 0, near[None, :2], np.float64(1.7e9 + 1))
    xp.diff(times * 10**9 + 7, append=near[:0]), xp.diff(halves, append=0.1), xp.dot(2.5, halves)
    xp.mean(words.reshape(2, 2)[::-1, :1], 1, dtype="int32", keepdims=True)
    xp.mean(-times, dtype="int64"), xp.angle(small), xp.clip(300, 0, small)
    xp.sum(np.array([123456789.5]), dtype="int64"), xp.cumsum([123456789.5], dtype="int64")
"""


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "expression", [*lines(QUICK), *(pytest.param(e, marks=pytest.mark.slow) for e in lines(OTHERS))]
)
def test_as_in_numpy(expression):
    tensors = {name: gb.asarray(x) for name, x in OPERANDS.items()}
    found = eval(f"[{expression}]", {"xp": gb, "np": np, **tensors})
    expected = eval(f"[{expression}]", {"xp": np, "np": np, **OPERANDS})
    for ours, theirs in zip(found, expected, strict=True):
        ours, theirs = np.asarray(ours), narrowed(theirs)
        if theirs.dtype.kind in "fc":
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)
        else:
            assert_same(ours, theirs)


@pytest.mark.parametrize("name", ["quantile", pytest.param("nanquantile", marks=pytest.mark.slow)])
def test_quantiles_of_close_values_rise_and_stay_between_them(name):
    low = 1e6 + abs(sample(200)) * 1e5
    high = np.nextafter(low, np.inf)
    found = getattr(gb, name)(np.c_[low, high], np.linspace(0, 1, 50), 1).numpy()
    assert (np.diff(found, axis=0) >= 0).all()
    assert_same(found[[0, -1]], np.stack([low, high]))


def test_pad_keeps_every_digit_of_its_values():
    ends = 2**64 - 1, 1
    assert gb.pad(np.uint64([5]), 1, constant_values=ends).tolist() == [ends[0], 5, 1]


@pytest.mark.parametrize("key", [..., [0, 1], [True, True]])
@pytest.mark.parametrize("kind", [np.array, tuple, lambda values: np.float64(values[0])])
def test_assignment_does_not_narrow_doubles_on_their_way_to_integers(key, kind):
    x = gb.zeros(2, "int32")
    x[key] = kind([123456789.5, 123456789.5])
    assert x.tolist() == [123456789] * 2


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", "uint64", "bool"])
def test_doubles_convert_by_the_rules_for_float32(dtype):
    floats = np.float32([np.nan, np.inf, -np.inf, -2.5, 2.5, 0.5, -0.0, 127.5, 2**32, 2**63, 2**64])
    floats = np.r_[floats, -floats, np.float32([0.49999997, 3e9, 1.5e19, 1e30])]
    for overflow, rounding in [(None, "nearest_away"), ("wrap", "floor")]:
        options = {"overflow": overflow, "rounding": rounding}
        expected = gb.astype(floats, dtype, **options).numpy()
        assert_same(gb.astype(floats.astype(float), dtype, **options).numpy(), expected)


def test_astype_keeps_the_digits_of_doubles():
    assert gb.astype([123456789.0, 2.9999999999], "int32").tolist() == [123456789, 2]
    assert gb.astype([1e-60], bool).item()


def test_a_list_of_hashes_is_searched_exactly():
    assert gb.isin(gb.asarray(OPERANDS["huge"]), [2**64 - 1, 1]).tolist() == [1, 0, 1, 0]


def test_einsum_gives_a_view_of_float16_too():
    x = gb.zeros((2, 2), "float16")
    gb.einsum("ii->i", x)[...] = 1
    assert x.tolist() == [[1, 0], [0, 1]]


def test_differences_of_integers_and_floats_are_exact_when_fused():
    times = gb.asarray(OPERANDS["times"])
    program = gb.record(lambda t, start: gb.absdiff(t, start) * 2 + t % 60.0, times, 1.7e9)
    for start in (1.7e9, 1.7e9 + 1000.5, 3.0):
        expected = abs(OPERANDS["times"] - start) * 2 + OPERANDS["times"] % 60
        np.testing.assert_allclose(program(times, start).numpy(), expected, rtol=1e-6)


def test_joining_follows_the_device_of_the_tensors(open_device):
    x = gb.ones(2, device=open_device(limits="minimum"))
    assert gb.r_[0:2, x].device is gb.select([[True, False]], [x], [1, 2]).device is x.device


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("gb.linspace(v[:1], 1)", "one finite number"),
        ("gb.linspace(v, 1j)", "one finite number"),
        ("gb.arange(v)", "one finite number"),
        ("gb.split(v, iter([1, 2]))", "give an integer"),
        ("gb.column_stack(3)", "a sequence"),
        ("gb.diff(long, prepend=v[None])", "more than axis 0"),
        ("gb.searchsorted(v, 2, sorter=mask)", "give integers"),
        ("gb.imag(v).fill(1)", "broadcast view"),
        ("gb.asarray(small).fill((1, 2, 3, 300))", "does not fit int8"),
        ("gb.asarray(small).fill(range(126, 130))", "does not fit int8"),
        ("gb.asarray(v).__setitem__([0, 1], [[1], [2, 3]])", "cannot read"),
        ("gb.select(True, 3)", "a list of conditions"),
        ("gb.pad(v, 1, constant_values=(1, None))", "give numbers"),
        ("gb.quantile(v * 1j, 0.5, method='lower')", "no quantiles"),
    ],
)
def test_bad_arguments(expression, message):
    with pytest.raises(gb.ArgumentError, match=message):
        eval(expression, {"gb": gb, **OPERANDS})
