import numpy as np
import pytest

import gles_backend as gb
from tests.matrices import adjoint, assert_small, double, normal, size, sizes

SIZES = sizes([(4, "float32"), (3, "complex64"), (9, "float32")], [1, 9, 128])


@pytest.mark.parametrize(("n", "dtype"), SIZES)
def test_residuals(n, dtype):
    q = np.linalg.qr(normal((n, n), dtype))[0]
    mild, ill = (q * np.geomspace(1, least, n) @ adjoint(q) for least in (0.1, 1e-5))
    scales = np.geomspace(1e-15, 1e15, n)
    a = np.array([mild, ill, mild * 1e37, mild * 1e-30, mild * scales * scales[:, None]], dtype)
    unread = np.triu(np.full((n, n), np.nan, "float32"), 1)
    lower, upper = gb.linalg.cholesky(a + unread), gb.linalg.cholesky(a + unread.T, upper=True)
    units = np.sqrt(double(a).diagonal(0, 1, 2).real)
    units = units[:, None] * units[..., None]
    for factor in (double(lower), adjoint(double(upper))):
        assert not np.triu(factor, 1).any() and (factor.diagonal(0, 1, 2).real > 0).all()
        assert_small((factor @ adjoint(factor) - a) / units, size(a / units), n)


@pytest.mark.parametrize("n", [4, 9])
def test_matrices_that_are_not_positive_definite(n):
    a = np.float32(
        [np.full((n, n), 0.3), np.diag([*[1] * (n - 1), -1]), np.zeros((n, n)), np.eye(n)]
    )
    found = gb.linalg.cholesky(a).numpy()
    assert np.isnan(found[:-1]).all() and (found[-1] == a[-1]).all()
    for one in a[:-1]:
        with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
            gb.linalg.cholesky(one)
