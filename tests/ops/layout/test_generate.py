import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.layout.generate import arange, one_hot, repeat, triangle
from tests.support import assert_same, sample


def test_a_range_has_to_fit_its_dtype():
    assert_same(arange(9, -4, count=5, dtype=np.dtype("int8")), np.int8([9, 5, 1, -3, -7]))
    with pytest.raises(OverflowError):
        arange(9, -4, count=50, dtype=np.dtype("int8"))


def test_repeats():
    x = sample((2, 3))
    assert_same(repeat(gb.asarray(x), 1, 2), x.repeat(2, 1))
    assert_same(repeat(gb.asarray(x), 1, 2, is_whole=True), np.tile(x, 2))


def test_one_hot_columns():
    hot = one_hot([1, -1, 3], np.float32(2), np.float32(5), count=3, axis=0)
    assert_same(hot, np.float32([[2, 2, 2], [5, 2, 2], [2, 5, 2]]))


def test_triangles():
    x = sample((2, 3, 5))
    assert_same(triangle(x, 1, upper=True), np.triu(x, 1))
    assert_same(triangle(x, -1, upper=False), np.tril(x, -1))
