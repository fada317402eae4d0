"""Norms of vectors and matrices. No intermediate overflows unless the result does."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...tensor import views
from ...tensor.dtypes import FLOAT16, FLOAT32
from ...tensor.layout import Shape, as_integers
from ...tensor.tensor import Tensor
from ..elementwise.formula import as_dtype, formula, widened
from ..layout.shapes import moveaxis
from ..operands import Operand, as_tensor, require_plain
from ..reduce import reduce
from ..reduce.norms import extreme, sum_of
from .decompositions import svdvals
from .operands import require_matrices

_Axes = int | Sequence[int] | None
_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
# The power of two at or below `a`, within the range where it has a reciprocal.
_POWER_OF_TWO = "uintBitsToFloat(clamp(gb_size_bits(a) & 0x7f800000u, 0x800000u, 0x7e000000u))"


def _norm_of(x: Tensor, axes: Shape, order: float) -> Tensor:
    """The vector norm over `axes`, in float32 and with those axes kept."""
    x = abs(x) if x.dtype.kind == "c" else widened(x)
    if order == 0:
        return sum_of("gb_size_bits(a) != 0u ? 1.0 : 0.0", x, axes)
    if order == 1 or (order > 0 and not x.size):
        return sum_of("gb_abs(a)", x, axes)
    if abs(order) < 1:  # Such powers stay in range, whereas scaled elements might not.
        total = reduce.sum(formula("gb_power(gb_abs(a), b)", x, order), axes, keepdims=True)
        return formula("gb_power(a, b)", total, 1 / order)
    bound = extreme(formula("gb_abs(a)", x), axes, order > 0)
    if math.isinf(order):
        return bound
    if order == 2:  # Scaling by a power of two adds no rounding error.
        scale = formula(_POWER_OF_TWO, bound)
        # The min() keeps a compiler from squaring before it divides.
        squares = sum_of(
            "gb_is_finite(a) ? gb_power(min(abs(a) / b, 16.0), 2.0) : a * a", x, axes, scale
        )
        return formula("gb_sqrt(a) * b", squares, scale)
    scale = formula("gb_is_finite(a) && !gb_is_zero(a) ? a : 1.0", bound)
    total = reduce.sum(
        formula("gb_power(gb_divide(abs(a), b), c)", x, scale, order), axes, keepdims=True
    )
    return formula("gb_power(a, b) * c", total, 1 / order, scale)


def _finished(norms: Tensor, x: Tensor, axes: Shape, keepdims: bool) -> Tensor:
    """Give the norms of `x` their final dtype and shape."""
    shape = [1 if at in axes else n for at, n in enumerate(x.shape) if keepdims or at not in axes]
    return as_dtype(norms, FLOAT16 if x.dtype == FLOAT16 else FLOAT32).reshape(shape)


def vector_norm(
    x: Operand, *, axis: _Axes = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """The norm of order `ord` over `axis`, or over all axes. Order 0 counts non-zero elements.

    With `keepdims`, the reduced axes stay with a length of 1.

    >>> gb.linalg.vector_norm([[3.0, 4.0], [0.0, 2.0]], axis=1).tolist()
    [5.0, 2.0]
    """
    if not isinstance(ord, numbers.Real) or math.isnan(ord):
        raise ArgumentError(f"ord is {ord!r}; the norm of a vector takes a number, or inf or -inf")
    axes = None if axis is None else as_integers("axis", axis)
    return _vector_norm(as_tensor(x), axes=axes, keepdims=bool(keepdims), order=float(ord))


@planned
@fused
def _vector_norm(x: Tensor, *, axes: Shape | None, keepdims: bool, order: float) -> Tensor:
    require_plain("a norm", x)
    axes = tuple(range(x.ndim)) if axes is None else views.resolve_axes(axes, x.ndim)
    return _finished(_norm_of(x, axes, order), x, axes, keepdims)


def matrix_norm(x: Operand, *, keepdims: bool = False, ord: float | str | None = "fro") -> Tensor:
    """The norm of each matrix. `ord` is "fro", "nuc", or 1, 2, inf or their negatives.

    With `keepdims`, the last two axes stay with a length of 1.

    >>> gb.linalg.matrix_norm([[1.0, -2.0], [3.0, 4.0]], ord=1).item()
    6.0
    """
    require_matrices("matrix_norm", x := as_tensor(x))
    return norm(x, ord, (-2, -1), keepdims)


@planned
def _matrix_norm(x: Tensor, *, axes: Shape, keepdims: bool, order: Any) -> Tensor:
    require_plain("a norm", x)
    rows, columns = axes = views.resolve_axes(axes, x.ndim)
    if order in ("nuc", 2, -2):
        s = svdvals(moveaxis(x, axes, (-2, -1)))
        norms = _norm_of(s, (s.ndim - 1,), 1 if order == "nuc" else order * math.inf)
    else:
        summed, other = (rows, columns) if abs(order) == 1 else (columns, rows)
        norms = _norm_of(_norm_of(x, (summed,), 1), (other,), order * math.inf)
    return _finished(norms, x, axes, keepdims)


def norm(
    x: Operand, ord: float | str | None = None, axis: _Axes = None, keepdims: bool = False
) -> Tensor:
    """As in NumPy: a `vector_norm` over one axis, or a `matrix_norm` over two.

    With neither `ord` nor `axis`, it is the length of all elements as one vector.

    >>> gb.linalg.norm([3.0, 4.0]).item()
    5.0
    """
    x = as_tensor(x)
    axes = tuple(range(x.ndim)) if axis is None else as_integers("axis", axis)
    if len(axes) not in (1, 2) and (ord is not None or axis is not None):
        raise ArgumentError(f"norm takes one axis or two, not {len(axes)}; see vector_norm")
    if ord is None or (len(axes) == 2 and ord in ("fro", "f")):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)  # type: ignore[arg-type]
    if ord not in _MATRIX_ORDERS:
        choices = ", ".join(map(repr, _MATRIX_ORDERS))
        raise ArgumentError(f"ord is {ord!r}; for a matrix, choose from {choices}")
    return _matrix_norm(x, axes=axes, keepdims=bool(keepdims), order=ord)
