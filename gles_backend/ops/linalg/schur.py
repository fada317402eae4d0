"""Eigenvalues and eigenvectors of any square matrix, from its Schur form."""

from __future__ import annotations

from typing import NamedTuple

from ...runtime.plan import planned
from ...tensor.dtypes import COMPLEX64
from ...tensor.tensor import Tensor
from ..elementwise.formula import as_dtype
from ..elementwise.functions import where
from ..matmul.matmul import matmul
from ..operands import Operand
from .norms import matrix_norm
from .operands import EPSILON, matrices, result, stack_of
from .workspace import Factorization, factorize

_BALANCING_ROUNDS = 16


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


def eig(a: Operand) -> EigResult:
    """The `eigenvalues` of each matrix, and its `eigenvectors` as columns. Both are complex64.

    >>> gb.linalg.eig([[2.0, 1.0], [0.0, 3.0]]).eigenvalues.tolist()
    [(2+0j), (3+0j)]
    """
    return EigResult(*_eig(a))


@planned
def _eig(a: Operand) -> tuple[Tensor, Tensor]:
    """Solve each matrix with and without balancing, and choose by the residual.

    Balancing saves the eigenvalues of a badly scaled matrix, but can ruin the eigenvectors of a
    nearly triangular one.
    """
    a = matrices("eig", a, is_square=True)
    values, vectors = _schur(a, True, _BALANCING_ROUNDS)
    plain_values, plain_vectors = _schur(a, True, 0)
    residual = matmul(as_dtype(a, COMPLEX64), vectors) - vectors * values[..., None, :]
    is_good = matrix_norm(residual) <= matrix_norm(a) * (4 * a.shape[-1] * EPSILON)
    return (
        where(is_good[..., None], values, plain_values),
        where(is_good[..., None, None], vectors, plain_vectors),
    )


def eigvals(a: Operand) -> Tensor:
    """The eigenvalues of each matrix, as complex64 and in no particular order.

    >>> gb.linalg.eigvals([[2.0, 1.0], [0.0, 3.0]]).tolist()
    [(2+0j), (3+0j)]
    """
    return _eigvals(a)


@planned
def _eigvals(a: Operand) -> Tensor:
    return _schur(matrices("eigvals", a, is_square=True), False, _BALANCING_ROUNDS)[0]


def _schur(a: Tensor, with_vectors: bool, balancing_rounds: int) -> tuple[Tensor, Tensor]:
    n = a.shape[-1]
    sweeps = 60 + 8 * n  # an eigenvalue usually takes two or three QR steps
    defines = {"REAL_INPUT": a.dtype != COMPLEX64, "SWEEPS": sweeps}
    a, block = as_dtype(a, COMPLEX64), (n, n) if with_vectors else (0, 0)
    values, vectors = result(a, n), result(a, *block)
    steps = 6 + balancing_rounds + 4 * n + sweeps
    job = Factorization(
        "schur.cs",
        steps,
        v_columns=block[1],
        b_shape=block,
        defines=defines,
        passes_per_step=10,
        balancing_rounds=balancing_rounds,
    )
    dst = stack_of(vectors) if with_vectors else None
    factorize(job, stack_of(a), dst=dst, second=stack_of(values, 1))
    return values, vectors
