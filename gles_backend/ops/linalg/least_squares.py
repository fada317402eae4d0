"""Least squares, the pseudo-inverse and the rank, all from the SVD."""

from __future__ import annotations

import math
from typing import Any

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor.dtypes import FLOAT32, INT32
from ...tensor.tensor import Tensor
from ..elementwise.formula import as_dtype, formula, widened
from ..elementwise.functions import where
from ..elementwise.maths import isfinite
from ..layout.copying import concatenate
from ..matmul.matmul import matmul
from ..operands import Operand, as_float, operand, require_plain
from ..reduce import reduce, statistics
from .decompositions import qr, svd, svdvals
from .errors import LinAlgError
from .norms import vector_norm
from .operands import EPSILON, adjoint, matrices, working_dtype
from .workspace import MAX_COLUMNS

# jacobi.cs does not rotate columns that are much shorter than the longest, so singular values below
# this fraction of the largest are not accurate.
_RESOLUTION = 1e-14


def _per_matrix(tolerance: Any) -> Any:
    """A tolerance in a form that broadcasts over the singular values of each matrix."""
    return widened(tolerance)[..., None] if isinstance(tolerance, Tensor) else tolerance * 1.0


def _cutoff(a: Tensor, s: Tensor, rtol: Any) -> Tensor:
    """For each matrix, the threshold up to which a singular value counts as 0."""
    rtol = max(a.shape[-2:]) * EPSILON if rtol is None else rtol
    return formula("a * b", s[..., :1], _per_matrix(rtol))


def _divisors(s: Tensor, cutoff: Tensor) -> Tensor:
    """The singular values, with infinity for those that count as 0 and NaN for an overflow.

    Callers divide by these, because the reciprocal of a large one would flush to zero.
    """
    return formula("!gb_is_finite(a) ? GB_NAN : a > b ? a : GB_INF", s, cutoff)


def _count_above(s: Tensor, cutoff: Tensor) -> Tensor:
    """The rank of each matrix, or -1 if one of its singular values is not finite."""
    flags = formula(f"!gb_is_finite(a) ? -{MAX_COLUMNS} : a > b ? 1 : 0", s, cutoff, dtype=INT32)
    return formula("max(a, -1)", reduce.sum(flags, -1, dtype=INT32))


def _one_of(**tolerances: Any) -> None:
    if sum(value is not None for value in tolerances.values()) > 1:
        raise ArgumentError(f"give only one of {' and '.join(tolerances)}")


def pinv(
    a: Operand,
    rcond: Operand | None = None,
    hermitian: bool = False,
    *,
    rtol: Operand | None = None,
) -> Tensor:
    """The pseudo-inverse. Singular values up to `rtol`, or `rcond`, times the largest count as 0.

    By default that is the longer side times float32's epsilon.

    >>> gb.linalg.pinv([[2.0, 0.0], [0.0, 0.0]]).tolist()
    [[0.5, 0.0], [0.0, 0.0]]
    """
    _one_of(rcond=rcond, rtol=rtol)
    return _pinv(a, rcond if rtol is None else rtol)


@planned
def _pinv(a: Operand, rtol: Any) -> Tensor:
    a = matrices("pinv", a)
    u, s, vh = svd(a, full_matrices=False)
    return matmul(adjoint(vh) / _divisors(s, _cutoff(a, s, rtol))[..., None, :], adjoint(u))


def matrix_rank(
    a: Operand, tol: Operand | None = None, hermitian: bool = False, *, rtol: Operand | None = None
) -> Tensor:
    """How many singular values are above `tol`, or above `rtol` times the largest, as in `pinv`.

    It is -1 for a matrix with an infinity or a NaN, or whose largest singular value overflows.

    >>> gb.linalg.matrix_rank([[1.0, 2.0], [2.0, 4.0]]).item()
    1
    """
    _one_of(tol=tol, rtol=rtol)
    return _matrix_rank(a, tol, rtol)


@planned
def _matrix_rank(a: Operand, tol: Any, rtol: Any) -> Tensor:
    a = operand("matrix_rank", "the matrix", a)
    a = matrices("matrix_rank", a[None] if a.ndim == 1 else a)
    s = svdvals(a)
    return _count_above(s, _cutoff(a, s, rtol) if tol is None else _per_matrix(tol))


def lstsq(
    a: Operand, b: Operand, rcond: float | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The shortest `x` that minimizes `|a @ x - b|`, the squared residuals, the rank, and `S`.

    Singular values up to `rcond` times the largest count as 0. By default, a singular value counts
    as 0 only if the rounding errors of the columns that it comes from could explain it, so columns
    may differ widely in scale. The residuals are empty unless `a` is taller than wide.

    >>> x, residuals, rank, s = gb.linalg.lstsq([[1, 0], [1, 1], [1, 2]], [1, 3, 5])
    >>> x.round(3).tolist(), rank.item()
    ([1.0, 2.0], 2)
    """
    return _lstsq(a, b, None if rcond is None or as_float("rcond", rcond) < 0 else rcond)


@planned
def _lstsq(a: Operand, b: Operand, rcond: Any) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    a, b = matrices("lstsq", a), operand("lstsq", "b", b)
    require_plain("lstsq", b)
    is_vector = b.ndim == 1
    rhs = b[:, None] if is_vector else b
    if rhs.shape[:-1] != a.shape[:-1]:
        raise LinAlgError(
            f"a has shape {a.shape} and b has shape {b.shape}; b needs a row for each row of a"
        )
    dtype, (rows, n) = working_dtype(a, b), a.shape[-2:]
    a, b = as_dtype(a, dtype), as_dtype(rhs, dtype)
    if rows > MAX_COLUMNS >= n + b.shape[-1]:
        a, b = _compressed(a, b)
    u, s, vh = svd(a, full_matrices=False)
    cutoff = _rounding_errors(a, u, s, vh) if rcond is None else _cutoff(a, s, rcond)
    x = matmul(adjoint(vh), matmul(adjoint(u), b) / _divisors(s, cutoff)[..., None])
    if rows > n:
        residuals = vector_norm(matmul(a, x) - b, axis=-2) ** 2
    else:
        residuals = allocate((*a.shape[:-2], 0), FLOAT32)
    return x[..., 0] if is_vector else x, residuals, _count_above(s, cutoff), s


def _compressed(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The same problem in few rows: the R factor of `[a | b]`. Q is never formed.

    One infinity or NaN would fail the whole factorization. So a column of `b` that has one goes in
    as zeros and comes out as NaN, which leaves the other columns their solutions.
    """
    n, is_finite = a.shape[-1], statistics.all(isfinite(b), -2, keepdims=True)
    r = qr(concatenate([a, where(is_finite, b, 0)], -1), "r")
    return r[..., :n], where(is_finite, r[..., n:], math.nan)


def _rounding_errors(a: Tensor, u: Tensor, s: Tensor, vh: Tensor) -> Tensor:
    """For each singular value, the size up to which it may be only rounding error.

    A singular value is `|a @ v|`, and the error in each column of `a` is proportional to that
    column's own length. In a wide matrix, the same holds for the rows.
    """
    if a.shape[-2] < a.shape[-1]:
        a, vh = a.mT, u.mT
    sizes = vector_norm(vh * vector_norm(a, axis=-2, keepdims=True), axis=-1)
    margin = (8 + math.sqrt(a.shape[-1])) * EPSILON
    return formula("max(a * b, c * d)", sizes, margin, s[..., :1], _RESOLUTION)
