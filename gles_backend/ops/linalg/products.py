"""Cross products, matrix powers, and the Array API's forms of `diagonal`, `trace` and `outer`."""

from __future__ import annotations

from numpy.typing import DTypeLike

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...tensor.dtypes import FLOAT16
from ...tensor.tensor import Tensor
from ..axes import one_axis
from ..elementwise.formula import as_dtype, widened
from ..layout import shapes
from ..layout.joining import stack
from ..matmul import contractions
from ..matmul.matmul import matmul
from ..operands import Operand, as_integer, as_tensor, require_plain
from ..reduce import reduce
from .lu import inv
from .operands import identities, require_matrices


def cross(a: Operand, b: Operand, *, axis: int = -1) -> Tensor:
    """The cross products of the 3-vectors along `axis` of `a` and `b`. The other axes broadcast.

    >>> gb.cross([1, 0, 0], [0, 1, 0]).tolist()
    [0, 0, 1]
    """
    return _cross(as_tensor(a, b), as_tensor(b, a), axis=one_axis("axis", axis))


@planned
@fused
def _cross(a: Tensor, b: Tensor, *, axis: int) -> Tensor:
    require_plain("cross", a, b)
    a, b = shapes.moveaxis(a, axis, -1), shapes.moveaxis(b, axis, -1)
    if (a.shape[-1], b.shape[-1]) != (3, 3):
        raise ArgumentError(f"the vectors have the lengths {a.shape[-1]} and {b.shape[-1]}, not 3")
    are_halves = a.dtype == b.dtype == FLOAT16
    a, b = (widened(a), widened(b)) if are_halves else (a, b)
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return stack([as_dtype(part, FLOAT16) if are_halves else part for part in parts], axis=axis)


def matrix_power(a: Operand, n: int) -> Tensor:
    """Each matrix to the integer power `n`, by repeated squaring. A negative `n` inverts first.

    >>> gb.linalg.matrix_power([[1, 1], [1, 0]], 10).tolist()
    [[89, 55], [55, 34]]
    """
    return _matrix_power(as_tensor(a), n=as_integer("n", n))


@planned
def _matrix_power(a: Tensor, *, n: int) -> Tensor:
    require_plain("matrix_power", a)
    require_matrices("matrix_power", a, is_square=True)
    if n in (0, 1):
        return a.copy() if n else identities(a, *a.shape[-2:])
    power = a = inv(a) if n < 0 else a
    for bit in f"{abs(n):b}"[1:]:
        power = matmul(power, power)
        power = matmul(power, a) if bit == "1" else power
    return power


def diagonal(x: Operand, *, offset: int = 0) -> Tensor:
    """A view of each matrix's diagonal, or the one `offset` above it, over the last two axes.

    >>> gb.linalg.diagonal([[[1, 2], [3, 4]]]).tolist()
    [[1, 4]]
    """
    return shapes.diagonal(x, offset, -2, -1)


def trace(x: Operand, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum of each matrix's `diagonal` at `offset`, in `dtype` as for `gb.sum`.

    >>> gb.linalg.trace([[[1, 2], [3, 4]]]).tolist()
    [5]
    """
    return reduce.sum(diagonal(x, offset=offset), -1, dtype=dtype)


def outer(a: Operand, b: Operand) -> Tensor:
    """As `gb.outer`, but only for two vectors.

    >>> gb.linalg.outer([1, 2], [3, 4]).tolist()
    [[3, 4], [6, 8]]
    """
    a, b = as_tensor(a, b), as_tensor(b, a)
    if (a.ndim, b.ndim) != (1, 1):
        raise ArgumentError(f"outer takes two vectors, but the shapes are {a.shape} and {b.shape}")
    return contractions.outer(a, b)
