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
}
QUICK = """
    xp.arange(0, 1, np.float32(0.01)), xp.arange(0, tenths[1], 0.1)
    xp.corrcoef(v * 1e20, tenths * 1e-25), xp.corrcoef(v)
    [xp.quantile(ramp, tenths, method=k) for k in ("lower", "higher", "midpoint")]
    xp.select([mask, ~mask], [v, 0.1], halves), xp.select([mask, ~mask], [long, 1000], small)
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
        ("gb.select(True, 3)", "a list of conditions"),
        ("gb.pad(v, 1, constant_values=(1, None))", "give numbers"),
        ("gb.quantile(v * 1j, 0.5, method='lower')", "no quantiles"),
    ],
)
def test_bad_arguments(expression, message):
    with pytest.raises(gb.ArgumentError, match=message):
        eval(expression, {"gb": gb, **OPERANDS})
