"""eig and eigvals."""

import numpy as np
import pytest

import gles_backend as gb
from tests.matrices import assert_small, double, hard, normal, size, sizes


def check(a):
    values, vectors = gb.linalg.eig(a)
    assert values.dtype == vectors.dtype == "complex64"
    values, vectors, n = double(values), double(vectors), a.shape[-1]
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert_small(a @ vectors - vectors * values[:, None], size(a) * np.sqrt(n), n)
    # No eigenvalue is there twice in place of another.
    assert_small((values.sum(1) - double(a).trace(0, 1, 2))[:, None, None], size(a) * n**0.5, n)


@pytest.mark.parametrize(("n", "dtype"), sizes([(4, "float32")], [1, 3, 9]))
def test_residuals(n, dtype):
    cycle, jordan = np.roll(np.eye(n), 1, 0), np.eye(n) + np.eye(n, k=1)
    special = np.array([cycle, jordan, jordan.T, np.eye(n, k=1), np.eye(n, k=-1)], dtype)
    sparse = normal((500 if n < 5 else 0, n, n)).round().astype(dtype)
    check(np.concatenate([hard(n, n, dtype), special, sparse]))


@pytest.mark.parametrize(("n", "dtype"), sizes([(4, "float32")], [3, 9, 40]))
def test_a_permuted_triangle_has_its_diagonal_as_eigenvalues(n, dtype):
    order = np.random.default_rng(0).permutation(n)
    lower = np.tril([np.ones((n, n)), normal((n, n), dtype), np.eye(n) + np.eye(n, k=-1)])
    a = np.concatenate([lower, lower[:, order][..., order]]).astype(dtype)
    for found in (gb.linalg.eigvals(a), gb.linalg.eig(a).eigenvalues):
        np.testing.assert_array_equal(np.sort(found.numpy()), np.sort(a.diagonal(0, 1, 2)))
    check(a)


def test_a_jordan_block_that_is_coupled_to_a_full_one():
    a = np.float32([[1, 0, 0, 0], [1, 1, 0, 0], [3, 5, 4, 1], [7, 2, 1, 4]])
    found = gb.linalg.eig(np.array([a, a.T, a[::-1, ::-1], a.T[::-1, ::-1]])).eigenvalues
    np.testing.assert_allclose(np.sort(found.numpy()), [[1, 1, 3, 5]] * 4, rtol=1e-6)


def test_a_slow_oscillation_beside_a_fast_decay_stays_complex():
    a = np.float32([[-1e6, 1, 0, 0], [0, -0.1, 0.5, 0], [0, -0.5, -0.1, 0], [0, 0, 0, 2]])
    found = gb.linalg.eig(a[None]).eigenvalues.numpy()[0]
    np.testing.assert_allclose(np.sort(found.imag), [-0.5, 0, 0, 0.5], rtol=1e-5)


def test_elements_further_apart_than_the_range_of_float32():
    a = np.float32([np.diag([1, 1, 3, 4])] * 2)
    a[:, 0, 1], a[:, 1, 0] = [1e20, 1e-30], [1e-20, 1e30]
    for found in (gb.linalg.eigvals(a), gb.linalg.eig(a).eigenvalues):
        np.testing.assert_allclose(np.sort(found.numpy()), [[0, 2, 3, 4]] * 2, atol=1e-6)


@pytest.mark.slow
def test_the_widest_matrix():
    check(normal((1, 128, 128)).astype("float32"))


@pytest.mark.slow
def test_balancing_keeps_the_eigenvalues_of_a_badly_scaled_matrix():
    x, scales = normal((7, 7)), np.geomspace(1e-6, 1e6, 7)
    found = gb.linalg.eigvals(np.float32(x * scales / scales[:, None])).numpy()
    expected = np.linalg.eigvals(x)
    assert abs(found[:, None] - expected).min(0).max() < 2e-5
    assert (found.imag == 0).sum() == (expected.imag == 0).sum() > 0


@pytest.mark.slow
def test_the_roots_of_a_polynomial():
    roots = np.array([-300, -20, -1, 2, 10, 100, 1000])
    companion = np.eye(7, k=-1)
    companion[0] = -np.poly(roots)[1:]
    found = gb.linalg.eigvals(companion).numpy()
    np.testing.assert_allclose(np.sort(found), roots, rtol=1e-4)


def test_eig_compiles_one_shader_for_both_of_its_attempts():
    with gb.profile() as profile:
        gb.linalg.eig(normal((3, 3), "float32"))
    assert len({step.source for step in profile.dispatches if step.shader == "schur.cs"}) == 1
