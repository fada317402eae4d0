"""Weighted means, ranges and covariances."""

from __future__ import annotations

from typing import Any

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...tensor import views
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..doubles import offsets
from ..dtypes import result_type
from ..elementwise.formula import as_dtype
from ..elementwise.functions import clip, sqrt
from ..layout.joining import vstack
from ..layout.shapes import moveaxis
from ..operands import Operand, as_float, as_tensor
from . import reduce
from .statistics import Axes, over

__all__ = ["average", "corrcoef", "cov", "ptp"]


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
    dtype = result_type(x, weights)
    weights = weights if weights.dtype.kind == "c" else as_dtype(weights, FLOAT32)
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
    parts = [offsets(v, -1 if rowvar else 0, m, y) for v in (m, y) if v is not None]
    shapes = [part.shape for part in parts]
    parts = [part if rowvar else part.T for part in parts]
    if any(part.ndim not in (1, 2) or part.shape[-1:] != parts[0].shape[-1:] for part in parts):
        raise ArgumentError(f"the shapes are {shapes}; give matrices of as many observations")
    return _cov(*parts, ddof=float(not bias) if ddof is None else as_float("ddof", ddof))


@planned
def _cov(*parts: Any, ddof: float) -> Tensor:
    rows = vstack(parts)
    rows = rows - reduce.mean(rows, 1, keepdims=True)
    found = (
        rows @ (rows.conj() if rows.dtype.kind == "c" else rows).T / max(rows.shape[1] - ddof, 0)
    )
    return found.reshape(()) if len(found) == 1 else found


def corrcoef(x: Operand, y: Operand | None = None, rowvar: bool = True) -> Tensor:
    """Pearson's correlations of the rows of `x` and `y`, or without `rowvar` of their columns.

    >>> gb.corrcoef([0, 1, 2], [4, 2, 0]).round(5).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    found = cov(x, y, rowvar)
    if not found.ndim:
        return found / found
    deviations = sqrt(found.diagonal().real)
    found = found / deviations[:, None] / deviations
    return found if found.dtype.kind == "c" else clip(found, -1, 1)
