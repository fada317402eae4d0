"""Reductions over the same axes share a kernel with each other, and with what follows them."""

import numpy as np
import pytest

from tests.graph.support import beside_numpy, whole_numbers


def cosine(xp, a, b, axis):
    return (a * b).sum(axis) / xp.sqrt(1 + (a * a).sum(axis) * (b * b).sum(axis))


def log_sum_exp(xp, a, b, axis):
    top = a.max(axis, keepdims=True)
    return top + xp.log(xp.exp(a - top).sum(axis, keepdims=True))


def summary(xp, a, b, axis):
    """With a mean, a count, and an operand that has one value for each row."""
    first = b[0] if axis == 0 else b[:, 0]
    return (a * b).mean(axis) * first + (a - b).max(axis), (a > b).sum(axis)


def accumulate(xp, a, b, axis):
    b[0] += (a * 2).sum(0)


def beside_its_rows(xp, a, b, axis):
    return (total := a + b), total.min(axis) * 2


@pytest.mark.parametrize(
    ("function", "axis", "count"),
    [
        (cosine, 1, 1),
        (log_sum_exp, 0, 1),
        (summary, 1, 1),
        (beside_its_rows, 1, 1),
        (accumulate, 0, 2),
    ],
)
def test_dispatches(function, axis, count):
    a, b = (whole_numbers((9, 21), seed=seed) for seed in range(2))
    assert beside_numpy(lambda xp, a, b: function(xp, a, b, axis), a, b) == count


@pytest.mark.slow
@pytest.mark.parametrize("function", [cosine, summary])
@pytest.mark.parametrize(
    ("shape", "axis", "count"), [((6000, 10), 0, 2), ((6007, 9), 0, 3), ((2, 300_007), 1, 3)]
)
def test_few_long_rows_go_in_parts(function, shape, axis, count, each_family):
    """A length that no number of parts divides takes a dispatch for what is left over."""
    a, b = (whole_numbers(shape, seed=seed) for seed in range(2))
    assert beside_numpy(lambda xp, a, b: function(xp, a, b, axis), a, b) == count


@pytest.mark.slow
@pytest.mark.parametrize("function", [log_sum_exp, beside_its_rows, accumulate])
def test_long_columns_that_take_several_passes(function, each_family):
    a, b = (whole_numbers((5003, 7), seed=seed) for seed in range(2))
    beside_numpy(lambda xp, a, b: function(xp, a, b, 0), a, b)


def long_divisions(xp, x):
    return (x % 3 + x % 5 + x % 7 + x % 11).sum()


def powers(xp, x):
    return ((x | 1) ** x + (x | 3) ** x + (x | 5) ** x).max()


def remainders(xp, x):
    x = x.astype("float32") * 2.0**96
    return (x % 3e-30 + x % 5e-30 + x % 7e-30).reshape(4096, -1).max(0)


@pytest.mark.parametrize(
    ("function", "dtype", "count"),
    [
        (long_divisions, "int64", 1 << 19),
        pytest.param(powers, "int32", 1 << 20, marks=pytest.mark.slow),
        pytest.param(remainders, "int32", 1 << 22, marks=pytest.mark.slow),
    ],
)
def test_formulas_that_loop_stay_within_the_loop_cap_of_llvmpipe(function, dtype, count):
    top = np.iinfo(dtype).max
    beside_numpy(function, np.random.default_rng(0).integers(top // 2, top, count, dtype))
