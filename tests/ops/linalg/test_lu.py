"""solve, inv, det and slogdet."""

import numpy as np
import pytest

import gles_backend as gb
from tests.matrices import EPS, assert_small, deficient, double, normal, regular, size, sizes

SIZES = sizes([(4, "float32"), (9, "float32")], [1, 3, 9, 128])


@pytest.mark.parametrize(("n", "dtype"), SIZES)
def test_residuals(n, dtype):
    a, b = regular(n, n, dtype), normal((n, 1), dtype, 7).astype(dtype)
    x, inverse = gb.linalg.solve(a, b), gb.linalg.inv(a)
    assert x.dtype == inverse.dtype == dtype
    assert_small(double(a) @ double(x) - b, size(a) * size(x), n)
    assert_small(double(a) @ double(inverse) - np.eye(n), size(a) * size(inverse), n)
    sign, log = gb.linalg.slogdet(a)
    expected = np.linalg.slogdet(double(a))
    # The second matrix has a condition number of 1e5.
    atol = np.where(np.arange(len(a)) == 1, 1e5, 100) * n * EPS
    assert (abs(sign.numpy() - expected.sign) <= atol).all()
    assert (abs(log.numpy() - expected.logabsdet) <= atol + 2 * EPS * abs(log.numpy())).all()


@pytest.mark.parametrize(("n", "dtype"), SIZES)
def test_singular_matrices_give_no_numbers(n, dtype):
    count = 2000 if n < 6 else 4
    left, right = (3 * normal((count, n, n), dtype, seed) for seed in (1, 2))
    a = np.concatenate([left[..., 1:].round() @ right[:, 1:].round(), deficient(n, n, dtype)])
    a = np.concatenate([a, [np.eye(n)]]).astype(dtype)
    for found in (gb.linalg.inv(a).numpy(), gb.linalg.solve(a, np.ones(n, dtype)).numpy()):
        assert np.isnan(found[:-1]).all() and np.isfinite(found[-1]).all()
    sign, log = gb.linalg.slogdet(a[:-1])
    assert not sign.numpy().any() and (log.numpy() == -np.inf).all()


@pytest.mark.parametrize("n", [4, pytest.param(9, marks=pytest.mark.slow)])
def test_one_singular_matrix_raises(n):
    a = gb.arange(n * n, dtype="float32").reshape(n, n)
    for call in (gb.linalg.inv, gb.jit(lambda a: gb.linalg.solve(a + 1, a[0]))):
        with pytest.raises(np.linalg.LinAlgError, match="Singular matrix"):
            call(a)
    program = gb.record(gb.linalg.inv, gb.eye(n))
    with pytest.raises(gb.linalg.LinAlgError):
        program(a)
    assert program(2 * gb.eye(n)).tolist() == (np.eye(n) / 2).tolist()
    assert np.isnan(gb.linalg.inv(a + np.inf).numpy()).all()


def test_scale_alone_makes_nothing_singular():
    turn = [[-4e-8, -1, 0], [1, -4e-8, 0], [0, 0, 1]]
    far = np.block([[np.array(turn), np.array([[1], [1e8], [1]])], [np.zeros(3), 1]])
    x, scales = normal((4, 4)), np.array([1e-18, 1e-3, 1, 1e18])
    a = np.float32([far, far.T, np.diag(scales**2), x * scales, x * scales[:, None]])
    found, expected = gb.linalg.inv(a).numpy(), np.linalg.inv(double(a))
    np.testing.assert_allclose(found[:2], expected[:2], rtol=1e-6, atol=EPS)
    np.testing.assert_allclose(found[2:], expected[2:], rtol=1e-4)


def test_determinants_overflow_only_at_the_end():
    diagonals = [[1e30, 1e30, 1e-30, -1e-30], [1e30, 1e30, 1, -1], [2, 3, 4, 5], [1, np.nan, 1, 1]]
    found = gb.linalg.det(np.float32([np.diag(d) for d in diagonals]))
    np.testing.assert_allclose(found, [-1, -np.inf, 120, np.nan], rtol=1e-6)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((2, 1, 4, 4), (3, 4, 1)),
        ((4, 4), (4, 1001)),
        pytest.param((2, 9, 9), (9, 300), marks=pytest.mark.slow),
    ],
)
def test_broadcasting_and_many_right_sides(a, b):
    a, b = normal(a).astype("float32"), normal(b, seed=1).astype("float32")
    flipped = gb.asarray(a[..., ::-1, :].mT.copy()).mT[..., ::-1, :]
    np.testing.assert_allclose(gb.linalg.solve(flipped, b), np.linalg.solve(a, b), 1e-3, 1e-3)
