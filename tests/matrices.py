"""Hard matrices, and residuals in double precision, for the tests of `gb.linalg`."""

import numpy as np
import pytest

EPS = float(np.finfo(np.float32).eps)
DTYPES = ["float32", "complex64"]


def sizes(quick, slow):
    """Parameters that end in a dtype. The `slow` shapes come with both."""
    wider = [(*np.atleast_1d(size).tolist(), dtype) for size in slow for dtype in DTYPES]
    return [*quick, *(pytest.param(*x, marks=pytest.mark.slow) for x in wider if x not in quick)]


def normal(shape, dtype="float32", seed=0):
    """In double precision, and complex if `dtype` is."""
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return parts[0] + 1j * parts[1] if dtype == "complex64" else parts[0]


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def double(x):
    x = np.asarray(x)
    return x.astype(np.result_type(x, np.float64))


def with_singular_values(values, rows, columns, dtype, seed=0):
    u = np.linalg.qr(normal((rows, len(values)), dtype, seed + 1))[0]
    v = np.linalg.qr(normal((columns, len(values)), dtype, seed + 2))[0]
    return u * values @ adjoint(v)


def regular(rows, columns, dtype):
    """A stack of full rank: random, ill-conditioned, badly scaled, huge, tiny and permuted."""
    x, rank = normal((rows, columns), dtype), min(rows, columns)
    stack = [
        x,
        with_singular_values(np.geomspace(1, 1e-5, rank), rows, columns, dtype),
        x * np.geomspace(1e-6, 1e6, columns),
        x * np.geomspace(1e-6, 1e6, rows)[:, None],
        x * 1e30,
        x * 1e-30,
        np.eye(rows, columns)[::-1],
    ]
    return np.array(stack).astype(dtype)


def deficient(rows, columns, dtype):
    """A stack whose ranks are exactly below the full one, if that is above 1."""
    rank = min(rows, columns)
    left, right = (3 * normal(s, dtype, n) for n, s in enumerate([(rows, rank), (rank, columns)]))
    products = [left[:, :k].round() @ right[:k].round() for k in (rank - 1, rank // 2, 0)]
    return np.array([*products, np.ones((rows, columns)) * (rank > 1)]).astype(dtype)


def hard(rows, columns, dtype):
    return np.concatenate([regular(rows, columns, dtype), deficient(rows, columns, dtype)])


def size(x):
    return np.linalg.norm(double(x), axis=(-2, -1))


def assert_small(residual, scale, n):
    """Each matrix is within the rounding errors of a backward stable method with sides of `n`."""
    errors = size(residual) / (EPS * np.maximum(scale, 1e-300))
    assert (errors <= 4 * np.sqrt(n) + 2).all(), errors.round(1)


def assert_orthonormal(q):
    q, n = double(q), q.shape[-1]
    assert_small(adjoint(q) @ q - np.eye(n), np.sqrt(n), min(q.shape[-2], 128))
