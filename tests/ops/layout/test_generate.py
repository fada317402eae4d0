from fractions import Fraction

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.layout.generate import one_hot, repeat_axis, triangle
from tests.support import assert_same, sample


def test_a_range_has_to_fit_its_dtype():
    assert_same(gb.arange(9, -8, -4, "int8"), np.int8([9, 5, 1, -3, -7]))
    with pytest.raises(OverflowError):
        gb.arange(9, -200, -4, "int8")


@pytest.mark.parametrize(
    "ends", [(-1, 1), (1e-30, 3e38), (-3e38, 3e38), (7e-36, -2e-36), (1e6, 1e6 + 1), (0, 0)]
)
def test_each_element_of_a_range_is_rounded_once(ends, pretending):
    """In float32, those near zero would have no right digit. The range is past a binding."""
    first, last = map(Fraction, ends)
    exact = np.array([float(first + (last - first) * n / 3000) for n in range(3001)])
    with pretending("gpu", 4096):
        np.testing.assert_allclose(gb.linspace(*ends, 3001), exact, rtol=6e-8, atol=2e-38)


def test_a_long_range_of_integers_is_rounded_down_exactly():
    expected = np.arange(300_001) * 999_983 // 300_000 - 500_000
    assert_same(gb.linspace(-500_000, 499_983, 300_001, dtype="int64"), expected)


def test_repeats():
    x = sample((2, 3))
    assert_same(repeat_axis(gb.asarray(x), 1, 2), x.repeat(2, 1))
    assert_same(repeat_axis(gb.asarray(x), 1, 2, is_whole=True), np.tile(x, 2))


def test_one_hot_columns():
    hot = one_hot([1, -1, 3], np.float32(2), np.float32(5), count=3, axis=0)
    assert_same(hot, np.float32([[2, 2, 2], [5, 2, 2], [2, 5, 2]]))


def test_triangles():
    x = sample((2, 3, 5))
    assert_same(triangle(x, 1, upper=True), np.triu(x, 1))
    assert_same(triangle(x, -1, upper=False), np.tril(x, -1))
