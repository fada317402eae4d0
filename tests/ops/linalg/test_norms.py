import numpy as np
import pytest

import gles_backend as gb
from tests.matrices import DTYPES, double, normal
from tests.support import assert_close


@pytest.mark.parametrize("order", [2, 1, 0, np.inf, -np.inf, 3.5, -2])
def test_vector_norms_over_the_whole_range(order):
    x = normal((8, 5)) * np.array([1, 1e30, 1e-30, 3e37, 0, 1, 1, 1])[:, None]
    x[5:, 1] = 0, np.inf, np.nan
    x = x.astype("float32")
    with np.errstate(all="ignore"):
        expected = np.linalg.vector_norm(double(x), axis=1, ord=order)
    assert_close(gb.linalg.vector_norm(x, axis=1, ord=order), expected, "float32")


@pytest.mark.parametrize("dtype", [DTYPES[0], pytest.param(DTYPES[1], marks=pytest.mark.slow)])
@pytest.mark.parametrize("order", [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf])
def test_matrix_norms(order, dtype):
    x = normal((7, 2, 11), dtype).astype(dtype)
    expected = np.linalg.norm(double(x), order, (2, 0), keepdims=True)
    assert_close(gb.linalg.norm(x, order, (2, 0), keepdims=True), expected, "float32")
    assert_close(gb.linalg.matrix_norm(x.transpose(1, 2, 0), ord=order), expected.ravel())


@pytest.mark.parametrize("order", [0.02, 0.1, -0.1, 0.5])
def test_orders_below_one(order):
    x = np.float32([[1e-29] * 7, [1e-25] * 6 + [1e20], [0, 1, -2, 3, 0.5, 0, 0]])
    with np.errstate(all="ignore"):
        expected = np.linalg.vector_norm(double(x), axis=1, ord=order)
    np.testing.assert_allclose(gb.linalg.vector_norm(x, axis=1, ord=order), expected, rtol=2e-5)


def test_other_dtypes_and_no_elements():
    assert_close(gb.linalg.norm(np.full((2, 2, 4), 300, "float16")), 1200, "float16")
    assert_close(gb.linalg.norm(np.int32([3, -4]) << 20), 5 << 20, "float32")
    for order in (2, np.inf):
        assert gb.linalg.norm(gb.zeros((2, 0)), order, 1).tolist() == [0, 0]
