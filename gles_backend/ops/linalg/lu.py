"""Square systems, inverses and determinants, by LU factorization with partial pivoting."""

from __future__ import annotations

from typing import NamedTuple

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor import views
from ...tensor.dtypes import FLOAT32
from ...tensor.tensor import Tensor
from ..axes import binding_room, broadcast
from ..elementwise.formula import as_dtype
from ..operands import Operand, operand, require_plain
from .operands import matrices, result, stack_of, working_dtype
from .workspace import MAX_COLUMNS, REGISTER_SIDE, Factorization, factorize, fits_registers

_SINGULAR = "Singular matrix, to the precision of float32; lstsq and pinv take such matrices"


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def _elimination(a: Tensor, kind: str, width: int = 0) -> Factorization:
    """The variant `kind` of lu.cs, in which each workspace solves for `width` right-hand sides."""
    n = a.shape[-1]
    error = _SINGULAR if a.ndim == 2 and kind != "DETERMINANT" else ""
    v_columns = 1 if fits_registers(a) else n + width
    defines = {kind: True, "CHUNK_COLUMNS": width}
    return Factorization(
        "lu.cs", 3 * n + 5, v_columns, defines=defines, chunk_columns=width, error=error
    )


def solve(a: Operand, b: Operand) -> Tensor:
    """The `x` for which `a @ x` is `b`, which is one vector or a stack of matrices.

    A singular matrix raises `LinAlgError`, or within a stack gives NaN.

    >>> gb.linalg.solve([[2.0, 1.0], [0.0, 4.0]], [4.0, 8.0]).tolist()
    [1.0, 2.0]
    """
    return _solve(a, b)


@planned
def _solve(a: Operand, b: Operand) -> Tensor:
    a, b = matrices("solve", a, is_square=True), operand("solve", "b", b)
    require_plain("solve", b)
    rhs = b[:, None] if b.ndim == 1 else b
    if not b.ndim or rhs.shape[-2] != a.shape[-1]:
        raise ArgumentError(
            f"a has shape {a.shape} and b has shape {b.shape}; b needs a row for each row of a. "
            "For a stack of vectors, give b[..., None]"
        )
    dtype, (n, count) = working_dtype(a, b), rhs.shape[-2:]
    a, rhs = as_dtype(a, dtype), as_dtype(rhs, dtype)
    batch = views.broadcast_shapes(a.shape[:-2], rhs.shape[:-2])
    x = allocate((*batch, n, count), dtype)
    if x.size:
        # Each workspace factorizes the matrix again, and solves for a chunk of `width` columns.
        width = min(count, REGISTER_SIDE if fits_registers(a) else MAX_COLUMNS)
        job = _elimination(a, "SOLVE", width)
        src, rhs = (stack_of(broadcast(m, (*batch, *m.shape[-2:]))) for m in (a, rhs))
        # The workspaces of one matrix must fit a binding together.
        max_columns = (
            max(binding_room(a.device.limits) // (8 * (n + 4) * (2 * n + width)), 1) * width
        )
        for start in range(0, count, max_columns):
            columns = (..., slice(start, start + max_columns))
            factorize(job, src, rhs=rhs[columns], dst=stack_of(x)[columns])
    return x[..., 0] if b.ndim == 1 else x


def inv(a: Operand) -> Tensor:
    """The inverse of each matrix. A singular one raises `LinAlgError`, or in a stack gives NaN.

    >>> gb.linalg.inv([[2.0, 1.0], [0.0, 4.0]]).tolist()
    [[0.5, -0.125], [0.0, 0.25]]
    """
    return _inv(a)


@planned
def _inv(a: Operand) -> Tensor:
    a = matrices("inv", a, is_square=True)
    out = result(a, *a.shape[-2:])
    factorize(_elimination(a, "INVERT"), stack_of(a), dst=stack_of(out))
    return out


def det(a: Operand) -> Tensor:
    """The determinant of each matrix. It is 0 for those that `inv` finds singular.

    >>> gb.linalg.det([[[2.0, 1.0], [0.0, 4.0]], [[0.1, 0.2], [0.3, 0.6]]]).tolist()
    [8.0, 0.0]
    """
    return _determinant(a, name="det")[0]


def slogdet(a: Operand) -> SlogdetResult:
    """The `sign` of each determinant, and the logarithm `logabsdet` of its magnitude.

    >>> [part.item() for part in gb.linalg.slogdet([[0.0, 1.0], [1.0, 0.0]])]
    [-1.0, 0.0]
    """
    return SlogdetResult(*_determinant(a, name="slogdet"))


@planned
def _determinant(a: Operand, *, name: str) -> tuple[Tensor, ...]:
    a = matrices(name, a, is_square=True)
    outs = (result(a),) if name == "det" else (result(a), result(a, dtype=FLOAT32))
    if not a.size:
        for out, value in zip(outs, (1, 0), strict=False):
            out[...] = value
    stacks = dict(zip(("dst", "second"), (stack_of(out, 0) for out in outs), strict=False))
    factorize(_elimination(a, "DETERMINANT"), stack_of(a), **stacks)
    return outs
