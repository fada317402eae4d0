"""Reductions over the same axes share a kernel with each other, and with what follows them."""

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
