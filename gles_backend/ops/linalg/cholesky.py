"""The Cholesky factor of a positive definite matrix."""

from __future__ import annotations

from ...runtime.plan import planned
from ...tensor.tensor import Tensor
from ..operands import Operand
from .operands import matrices, result, stack_of
from .workspace import Factorization, factorize


def cholesky(a: Operand, *, upper: bool = False) -> Tensor:
    """The lower triangular `L` with `L @ L.conj().mT == a`, or with `upper` its adjoint.

    Only that triangle of `a` is read. A matrix that is not positive definite raises `LinAlgError`,
    or within a stack gives NaN.

    >>> gb.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]]).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    return _cholesky(a, upper=bool(upper))


@planned
def _cholesky(a: Operand, *, upper: bool) -> Tensor:
    a = matrices("cholesky", a, is_square=True)
    out = result(a, *a.shape[-2:])
    error = "Matrix is not positive definite, to the precision of float32" * (a.ndim == 2)
    src, dst = (stack_of(x.mT if upper else x) for x in (a, out))
    factorize(Factorization("cholesky.cs", a.shape[-1] + 3, error=error), src, dst=dst)
    return out
