import numpy as np
import pytest

import gles_backend as gb
from tests.matrices import double, normal
from tests.support import assert_close, assert_same


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
def test_cross(dtype):
    a, b = (100 * normal((2, 3, 5))).round().astype(dtype), np.array([[1], [-2], [3]], dtype)
    assert_same(gb.cross(a, b, axis=-2), np.cross(double(a), b, axis=-2).astype(dtype))


@pytest.mark.parametrize("n", [0, 1, 2, 11, -3])
def test_matrix_power(n):
    a = gb.asarray(np.eye(4) + normal((2, 4, 4)) / 8, "float32")
    power, expected = gb.linalg.matrix_power(a, n), np.linalg.matrix_power(double(a), n)
    a[...] = 0
    assert_close(power, expected, "float32", atol=1e-5 * abs(expected).max())
