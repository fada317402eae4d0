"""Derivatives by finite differences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor import views
from ...tensor.dtypes import FLOAT32, as_numpy
from ...tensor.tensor import Tensor
from ..axes import along
from ..doubles import difference
from ..elementwise.formula import as_dtype
from ..layout.shapes import moveaxis
from ..operands import Operand, as_tensor, require_plain

__all__ = ["gradient"]


def gradient(
    f: Operand, *spacings: Operand, axis: int | Sequence[int] | None = None, edge_order: int = 1
) -> Tensor | tuple[Tensor, ...]:
    """The derivative along each axis, by central differences: a tuple, unless there is one axis.

    Give one spacing for all axes, or for each a spacing or a vector of coordinates. The ends take
    one-sided differences of `edge_order`, which is 1 or 2.

    >>> gb.gradient([0, 1, 4, 9], 0.5).tolist()
    [2.0, 4.0, 8.0, 10.0]
    """
    f = as_tensor(f, *spacings)
    axes = views.resolve_axes(axis, f.ndim)
    if edge_order not in (1, 2):
        raise ArgumentError(f"edge_order is {edge_order!r}; give 1 or 2")
    spacings = tuple(map(_real, spacings))
    if not spacings or (len(spacings) == 1 and not np.shape(spacings[0])):
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes):
        raise ArgumentError(f"there are {len(spacings)} spacings for {len(axes)} axes")
    found = tuple(
        _gradient(f, _steps(spacing, f.shape[each], edge_order), axis=each, order=edge_order)
        for each, spacing in zip(axes, spacings, strict=True)
    )
    return found[0] if len(found) == 1 else found


def _real(spacing: Any) -> Any:
    """Check that a spacing is real. A sequence of coordinates on the host becomes an array."""
    if isinstance(spacing, int | float):
        return spacing
    values = spacing if isinstance(spacing, Tensor) else as_numpy(spacing)
    if values.dtype.kind not in "fiub":
        raise ArgumentError(f"a spacing is {values.dtype}; give real numbers")
    return values if values.ndim else spacing


def _steps(spacing: Any, length: int, order: int) -> Any:
    """One spacing, or the gaps between coordinates, subtracted before any rounding to float32."""
    if length <= order:
        raise ArgumentError(f"an axis has {length} elements; this gradient needs {order + 1}")
    if not (shape := np.shape(spacing)):
        return spacing
    if shape != (length,):
        raise ArgumentError(f"the coordinates have shape {shape}; give ({length},), or one number")
    if isinstance(spacing, Tensor):
        return difference(spacing[1:], spacing[:-1])
    steps = np.diff(spacing.astype(np.int64 if spacing.dtype.kind in "iu" else float)).astype(float)
    return steps[0].item() if (steps == steps[0]).all() else steps


@planned
@fused
def _gradient(f: Tensor, steps: Any, *, axis: int, order: int) -> Tensor:
    require_plain("gradient", f, steps)
    out = allocate(f.shape, f.dtype if f.dtype.kind in "fc" else FLOAT32)
    f, result = moveaxis(f, axis, 0), moveaxis(out, axis, 0)
    is_even = not isinstance(steps, Tensor) or not steps.ndim
    if not is_even:
        steps = as_dtype(steps, FLOAT32).reshape(along(steps.size, 0, f.ndim))

    def step(at: int) -> Any:
        return steps if is_even else steps[at]

    def slope(at: int) -> Any:
        return difference(f[at + 1], f[at]) / step(at)

    if is_even:
        result[1:-1] = difference(f[2:], f[:-2]) / steps * 0.5
    else:
        slopes, fraction = difference(f[1:], f[:-1]) / steps, steps[:-1] / (steps[:-1] + steps[1:])
        result[1:-1] = slopes[:-1] + fraction * (slopes[1:] - slopes[:-1])
    for end, outer, inner in ((0, 0, 1), (-1, len(f) - 2, len(f) - 3)):
        value = slope(outer)
        if order == 2:
            weight = 0.5 if is_even else step(outer) / (step(outer) + step(inner))
            value = value + (value - slope(inner)) * weight
        result[end] = value
    return out
