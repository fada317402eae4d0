import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_same, narrowed, sample


@pytest.mark.slow
@pytest.mark.parametrize(
    ("left", "right", "dtypes"),
    [
        ((2, 1, 5, 300), (3, 300, 7), ("int32", "int32")),
        ((70_000,), (70_000,), ("uint32", "int8")),
        ((3, 9), (9, 13), ("uint8", "int8")),
        ((4, 3), (3,), ("bool", "bool")),
        ((2, 0), (0, 3), ("int32", "int32")),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_against_numpy(left, right, dtypes):
    a, b = sample(left, dtypes[0]), sample(right, dtypes[1], seed=1)
    assert_same(gb.matmul(a, b), narrowed(a @ b))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_result_wraps_in_the_common_dtype(dtype):
    terms = np.array([2**30] * 201 + [-(2**30)] * 199, dtype)
    assert_same(gb.dot(terms, np.ones_like(terms)), np.dot(terms, np.ones_like(terms)))


@pytest.mark.slow
def test_in_place_and_past_a_binding(pretending, rng):
    a = rng.integers(-99, 99, (50, 50), "int32")
    with pretending("gpu", 4096):
        x = gb.asarray(a)
        x @= x.T
        assert_same(x, a @ a.T)
