"""qr, svd and eigh."""

import numpy as np
import pytest

import gles_backend as gb
from tests.matrices import (
    adjoint,
    assert_orthonormal,
    assert_small,
    double,
    hard,
    normal,
    size,
    sizes,
)

SHAPES = sizes(
    [(4, 4, "float32"), (11, 7, "float32")],
    [(1, 1), (3, 4), (33, 40), (3, 200), (257, 20)],
)


@pytest.mark.parametrize(("rows", "columns", "dtype"), SHAPES)
def test_qr(rows, columns, dtype):
    a = hard(rows, columns, dtype)
    for mode in ("reduced", "complete"):
        q, r = gb.linalg.qr(a, mode=mode)
        assert [x.shape for x in np.linalg.qr(a, mode)] == [q.shape, r.shape]
        assert_orthonormal(q)
        assert not np.tril(r, -1).any()
        # Each column is accurate beside its own length.
        lengths = np.maximum(np.linalg.norm(double(a), axis=1, keepdims=True), 1e-300)
        assert_small((double(q) @ double(r) - a) / lengths, size(a / lengths), min(rows, 128))
    if rows <= 128:
        np.testing.assert_allclose(gb.linalg.qr(a, "r")[0], np.linalg.qr(a[0], "r"), atol=1e-4)


def check_svd(a, full_matrices):
    u, s, vh = gb.linalg.svd(a, full_matrices=full_matrices)
    expected, n = np.linalg.svd(double(a), full_matrices), min(a.shape[1:])
    assert [x.shape for x in expected] == [u.shape, s.shape, vh.shape] and s.dtype == "float32"
    assert_orthonormal(u)
    assert_orthonormal(vh.mT)
    side, s = min(max(a.shape[1:]), 128), double(s)
    assert (np.diff(s) <= 0).all() and (s >= 0).all()
    assert_small(double(u)[..., :n] * s[:, None] @ double(vh)[:, :n] - a, size(a), side)
    assert_small((double(gb.linalg.svdvals(a)) - expected.S)[:, None], size(a), side)


@pytest.mark.parametrize(("rows", "columns", "dtype"), SHAPES)
def test_svd(rows, columns, dtype):
    for full_matrices in {False, rows != columns}:
        check_svd(hard(rows, columns, dtype), full_matrices)


def check_eigh(a):
    n = a.shape[-1]
    a = (a + adjoint(a)) / 2
    unread = np.triu(np.full((n, n), np.nan, "float32"), 1)
    values, vectors = gb.linalg.eigh(a + unread.T, "U")
    assert values.dtype == "float32" and (np.diff(values) >= 0).all()
    assert_orthonormal(vectors)
    assert_small(
        double(a) @ double(vectors) - double(vectors) * double(values)[:, None], size(a), n
    )
    errors = double(gb.linalg.eigvalsh(a + unread)) - np.linalg.eigvalsh(double(a))
    assert_small(errors[:, None], size(a), n)


@pytest.mark.parametrize(("n", "dtype"), sizes([(4, "float32"), (9, "float32")], [1, 3, 34]))
def test_eigh(n, dtype):
    a = hard(n, n, dtype)
    check_eigh(np.concatenate([a, a[1:2] @ adjoint(a[1:2])]))


@pytest.mark.slow
def test_the_widest_matrix():
    a = hard(128, 128, "float32")[[1]]
    check_svd(a, False)
    check_eigh(a)


@pytest.mark.slow
def test_eigh_has_no_race_when_a_round_takes_two_batches_of_pairs():
    a = np.diag(np.arange(66.0))
    with gb.Device(check=True):
        assert gb.linalg.eigvalsh(a[::-1, ::-1]).tolist() == list(range(66))


@pytest.mark.parametrize("shape", [(4, 4), pytest.param((257, 20), marks=pytest.mark.slow)])
def test_a_nan_spoils_its_own_matrix_and_no_other(shape):
    a = normal((3, *shape)).astype("float32")
    a[0, 1, 0], a[2, -1, -1] = np.nan, np.inf
    square = a[:, : shape[1]].copy()
    square[2, -1, 0] = np.inf
    for part in (*gb.linalg.svd(a, False), *gb.linalg.qr(a), *gb.linalg.eigh(square)):
        assert np.isnan(part.numpy()[::2]).all() and np.isfinite(part.numpy()[1]).all()
