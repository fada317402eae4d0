"""Weighted means, ranges and covariances."""

from __future__ import annotations

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...tensor import views
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..doubles import offsets
from ..dtypes import result_type
from ..elementwise.formula import as_dtype, formula
from ..elementwise.functions import clip, maximum, minimum, sqrt
from ..layout.joining import vstack
from ..layout.shapes import moveaxis, squeeze
from ..operands import Operand, as_float, as_tensor, require_plain
from . import reduce
from .norms import extreme
from .statistics import Axes, over

__all__ = ["average", "corrcoef", "cov", "ptp"]

# The power of two at or below |a|, within the range where it and its reciprocal are normal floats.
_POWER_OF_TWO = "intBitsToFloat(clamp(floatBitsToInt(a) & 0x7f800000, 0x01000000, 0x7e000000))"


def ptp(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The largest element less the smallest, in their dtype.

    >>> gb.ptp([4, 1, 9]).item()
    8
    """
    return over(_ptp, x, axis, keepdims)


@fused
def _ptp(x: Tensor, axes: Shape) -> Tensor:
    return reduce.max(x, axes) - reduce.min(x, axes)


def average(
    x: Operand, axis: Axes = None, weights: Operand | None = None, *, keepdims: bool = False
) -> Tensor:
    """The mean with `weights`, which have the shape of `x` or of the axes. If they sum to 0, the
    result is infinite or NaN.

    >>> gb.average([[1, 5]], axis=1, weights=[3, 1]).tolist()
    [2.0]
    """
    if weights is None:
        return reduce.mean(x, axis, keepdims=keepdims)
    x, weights = as_tensor(x, weights), as_tensor(weights, x)
    axes = tuple(views.resolve_axes(axis, x.ndim))
    if weights.shape != x.shape:
        if axis is None or weights.shape != tuple(x.shape[each] for each in axes):
            raise ArgumentError(
                f"weights has shape {weights.shape}; give that of x, {x.shape}, or of its axis"
            )
        padded = weights[(..., *[None] * (x.ndim - len(axes)))]
        weights = moveaxis(padded, tuple(range(len(axes))), axes)
    return _average(x, weights, axes=axes, keepdims=bool(keepdims))


@planned
@fused
def _average(x: Tensor, weights: Tensor, *, axes: Shape, keepdims: bool) -> Tensor:
    require_plain("average", x, weights)
    dtype, are_integers = result_type(x, weights), {x.dtype.kind, weights.dtype.kind} <= {"i", "u"}
    weights = weights if weights.dtype.kind == "c" else as_dtype(weights, FLOAT32)
    if are_integers:  # the scale cancels, and keeps products of two int64 from overflowing
        weights = weights * 2.0**-64
    total, weight = (reduce.sum(v, axes, keepdims=keepdims) for v in (x * weights, weights))
    return as_dtype(total / weight, dtype if dtype.kind in "fc" else FLOAT32)


def cov(
    m: Operand,
    y: Operand | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: float | None = None,
) -> Tensor:
    """The covariances of the rows of `m` and `y`, or without `rowvar` of their columns.

    Sums are divided by the number of observations less `ddof`, which is 1, or 0 with `bias`.

    >>> gb.cov([0, 1, 2], [4, 2, 0]).tolist()
    [[1.0, -2.0], [-2.0, 4.0]]
    """
    ddof = float(not bias) if ddof is None else as_float("ddof", ddof)
    return _cov(*_variables(m, y, rowvar), ddof=ddof)


def _variables(m: Operand, y: Operand | None, rowvar: bool) -> list[Tensor]:
    """Vectors or matrices with a row for each variable, less its first observation."""
    parts = [offsets(v, -1 if rowvar else 0, m, y) for v in (m, y) if v is not None]
    shapes = [part.shape for part in parts]
    parts = [part if rowvar else part.T for part in parts]
    if any(part.ndim not in (1, 2) or part.shape[-1:] != parts[0].shape[-1:] for part in parts):
        raise ArgumentError(f"the shapes are {shapes}; give matrices of as many observations")
    return parts


@fused
def _deviations(*parts: Tensor) -> tuple[Tensor, Tensor]:
    """Each row less its mean, divided by a power of two; and the column of those powers.

    NumPy sums the products in float64. Without the scaling they could leave float32's range.
    """
    rows = vstack(parts)
    scales = formula(_POWER_OF_TWO, extreme(abs(rows), (1,), True))
    rows = rows / scales
    return rows - reduce.mean(rows, 1, keepdims=True), scales


def _products(rows: Tensor) -> Tensor:
    return rows @ (rows.conj() if rows.dtype.kind == "c" else rows).T


@planned
def _cov(*parts: Tensor, ddof: float) -> Tensor:
    rows, scales = _deviations(*parts)
    return squeeze(_unscaled(_products(rows), scales, max(rows.shape[1] - ddof, 0)))


@fused
def _unscaled(products: Tensor, scales: Tensor, freedom: float) -> Tensor:
    return products / freedom * minimum(scales, scales.T) * maximum(scales, scales.T)


def corrcoef(x: Operand, y: Operand | None = None, rowvar: bool = True) -> Tensor:
    """Pearson's correlations of the rows of `x` and `y`, or without `rowvar` of their columns.

    >>> gb.corrcoef([0, 1, 2], [4, 2, 0]).round(5).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    return _corrcoef(*_variables(x, y, rowvar))


@planned
def _corrcoef(*parts: Tensor) -> Tensor:
    return squeeze(_normalized(_products(_deviations(*parts)[0])))


@fused
def _normalized(products: Tensor) -> Tensor:
    if len(products) == 1:  # exactly 1, or NaN for a constant
        return products / products
    lengths = sqrt(products.diagonal().real)
    found = products / lengths[:, None] / lengths
    return found if found.dtype.kind == "c" else clip(found, -1, 1)
