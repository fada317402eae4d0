"""`qr`, `svd` and `eigh`. A matrix too large for a workspace is first reduced to one that fits."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...errors import require_choice
from ...runtime.plan import planned
from ...tensor.dtypes import FLOAT32
from ...tensor.tensor import Tensor
from ..layout.copying import concatenate
from ..layout.shapes import diagonal
from ..matmul.matmul import matmul
from ..operands import Operand
from .jacobi import jacobi
from .operands import adjoint, conjugate, identities, matrices, result, stack_of
from .qr import householder, tall_qr
from .workspace import MAX_COLUMNS


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class EighResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


def _unstacked(a: Tensor, *stacks: Tensor) -> tuple[Tensor, ...]:
    """Give stacks of rank 3, or stacks of vectors, the batch axes of `a` again."""
    return tuple(x.reshape((*a.shape[:-2], *x.shape[1:])) for x in stacks)


def qr(a: Operand, mode: str = "reduced") -> Any:
    """Factorize `a` into `Q`, with orthonormal columns, and an upper triangular `R`.

    With the `mode` "complete", `Q` is square. With "r", only `R` is computed and returned.

    >>> gb.linalg.qr([[3.0, 1.0], [4.0, 2.0]]).R[0, 0].item()
    -5.0
    """
    require_choice("mode", mode, ("reduced", "complete", "r"))
    parts = _qr(a, mode=mode)
    return parts[0] if mode == "r" else QRResult(*parts)


@planned
def _qr(a: Operand, *, mode: str) -> tuple[Tensor, ...]:
    a = matrices("qr", a)
    x, (rows, columns) = stack_of(a), a.shape[-2:]
    if columns > MAX_COLUMNS:  # The left square decides Q, and the rest of R is a product.
        q, r = householder(x[..., :rows], rows)
        r = concatenate([r, matmul(adjoint(q), x[..., rows:])], 2)
    elif mode == "complete" and rows <= MAX_COLUMNS:
        q, r = householder(x, rows)
    else:
        q, r = tall_qr(x, mode != "r")
    if mode == "complete" and rows > columns:
        q, upper, r = _completed(q), r, result(x, rows, columns)
        r[:, :columns], r[:, columns:] = upper, 0
    return _unstacked(a, r) if mode == "r" else _unstacked(a, q, r)


def _completed(q: Tensor) -> Tensor:
    """Extend the orthonormal columns of `q` to square unitary matrices.

    The new columns are those of a block reflector that maps the first `n` unit vectors to the span
    of `q`. It is built from the SVD `u c vh` of the top square of `q`, and is stable because it
    divides only by `1 + c`.
    """
    rows, n = q.shape[1:]
    if n in (0, rows):
        return q if n else identities(q, rows, rows)
    u, cosines, vh = _svd_of_stack(q[:, :n], False)
    y = matmul(q, adjoint(vh))
    y[:, :n] += u
    out = result(q, rows, rows)
    out[..., :n] = q
    matmul(y / (-1 - cosines[:, None]), adjoint(y[:, n:]), out=out[..., n:])
    diagonal(out[:, n:, n:], 0, 1, 2)[...] += 1
    return out


def svd(
    a: Operand, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """Factorize `a` into `U`, the singular values `S` from the largest down, and `Vh`.

    With `full_matrices`, `U` and `Vh` are square. Without `compute_uv`, only `S` is returned.
    `hermitian` is accepted as in NumPy, and changes nothing.

    >>> gb.linalg.svd([[0.0, 2.0], [3.0, 0.0], [0.0, 0.0]], full_matrices=False).S.tolist()
    [3.0, 2.0]
    """
    return SVDResult(*_svd(a, is_full=bool(full_matrices))) if compute_uv else svdvals(a)


@planned
def _svd(a: Operand, *, is_full: bool) -> tuple[Tensor, ...]:
    a = matrices("svd", a)
    if a.shape[-2] >= a.shape[-1]:
        return _unstacked(a, *_svd_of_stack(stack_of(a), is_full))
    u, s, vh = _svd_of_stack(stack_of(a).mT, is_full)
    return _unstacked(a, vh.mT, s, u.mT)


def _svd_of_stack(x: Tensor, is_full: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The SVD of matrices that are not wide. Very tall ones are first reduced to their R factor."""
    rows, n = x.shape[1:]
    if rows > MAX_COLUMNS:
        q, r = tall_qr(x, True)
        u, s, vh = _svd_of_stack(r, False)
        u = matmul(q, u)
        return _completed(u) if is_full else u, s, vh
    s, both = jacobi(x, False, True)
    # The rotated columns are multiples of those of U. Dividing by their lengths would fail for a
    # singular value of 0, whereas QR always gives orthonormal columns.
    u, _ = householder(both[:, :rows], rows if is_full else n, with_r=False, is_positive=True)
    return u, s, both[:, rows:].copy()


def svdvals(a: Operand) -> Tensor:
    """The singular values of each matrix, from the largest down.

    >>> gb.linalg.svdvals([[0.0, 2.0], [3.0, 0.0]]).tolist()
    [3.0, 2.0]
    """
    return _svdvals(a)


@planned
def _svdvals(a: Operand) -> Tensor:
    a = matrices("svdvals", a)
    x = stack_of(a if a.shape[-2] >= a.shape[-1] else a.mT)
    if not x.size:
        return result(a, x.shape[2], dtype=FLOAT32)
    x = tall_qr(x, False)[1] if x.shape[1] > MAX_COLUMNS else x
    return _unstacked(a, jacobi(x, False, False)[0])[0]


def eigh(a: Operand, UPLO: str = "L") -> EighResult:
    """The `eigenvalues` of each Hermitian matrix, ascending, and its `eigenvectors` as columns.

    Only the lower triangle of `a` is read, or the upper one if `UPLO` is "U".

    >>> gb.linalg.eigh([[2.0, 1.0], [1.0, 2.0]]).eigenvalues.tolist()
    [1.0, 3.0]
    """
    return EighResult(*_eigh(a, name="eigh", triangle=UPLO))


def eigvalsh(a: Operand, UPLO: str = "L") -> Tensor:
    """The eigenvalues of `eigh` alone.

    >>> gb.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]]).tolist()
    [1.0, 3.0]
    """
    return _eigh(a, name="eigvalsh", triangle=UPLO)[0]


@planned
def _eigh(a: Operand, *, name: str, triangle: str) -> tuple[Tensor, ...]:
    require_choice("UPLO", triangle, ("L", "U", "l", "u"))
    a = matrices(name, a, is_square=True)
    x = stack_of(a if triangle in "Ll" else conjugate(a).mT)
    values, vectors = jacobi(x, True, name == "eigh")
    return _unstacked(a, values, vectors) if name == "eigh" else _unstacked(a, values)
