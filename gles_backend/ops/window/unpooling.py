"""The indices of max pooling's maxima, and max unpooling."""

from __future__ import annotations

import math

import numpy as np

from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor.access import as_strided
from ...tensor.dtypes import INT32
from ...tensor.layout import Shape, dense_strides
from ...tensor.tensor import Tensor
from .. import reduce
from ..axes import broadcast
from ..elementwise.formula import constant, formula, positions
from ..indexing.gather import gather_elements
from ..indexing.scatter import is_last, scatter
from .pad import pad_axes

# The index of the winning tap, moved to the window's first tap inside the input. The padding holds
# the lowest value, so it can win only a tie, in which that tap is a maximum too.
_PLACE = "min(max(start + tap * step, start + (max(-start, 0) + step - 1) / step * step), last)"


@planned
def max_places(
    x: Tensor,
    *,
    shape: Shape,
    kernel: Shape,
    strides: Shape,
    dilations: Shape,
    pads: tuple[tuple[int, int], ...],
    is_column_major: bool = False,
) -> Tensor:
    """For max pooling to `shape`, the flat index in `x` of each window's first maximum.

    With `is_column_major`, indices within a plane are in column-major order.
    """
    if not x.size:
        return allocate(shape, INT32)
    outer = x.ndim - len(kernel)
    plane = x.shape[outer:]
    units = dense_strides(plane[::-1], 1)[::-1] if is_column_major else dense_strides(plane, 1)
    lowest = -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    planes = math.prod(shape[:outer])
    places = positions((planes,), 0).reshape(*shape[:outer], *[1] * len(plane)) * math.prod(plane)
    # Reducing the last axis first resolves ties to the first maximum in row-major order.
    for at, axis in reversed(list(enumerate(range(outer, x.ndim)))):
        stride, step, before = strides[at], dilations[at], pads[at][0]
        after = (shape[axis] - 1) * stride + (kernel[at] - 1) * step + 1 - before - plane[at]
        sides = tuple((before, max(after, 0)) if a == axis else (0, 0) for a in range(x.ndim))
        padded = pad_axes(x, lowest, pads=sides) if any(sides[axis]) else x
        steps = [n * stride if a == axis else n for a, n in enumerate(padded.strides)]
        pooled = (*x.shape[:axis], *shape[axis:])
        taps = as_strided(padded, (*pooled, kernel[at]), (*steps, padded.strides[axis] * step))
        start = positions(pooled, axis) * stride - before
        tap = reduce.argmax(taps, -1)
        own = formula(_PLACE, tap=tap, start=start, step=step, last=plane[at] - 1)
        if axis < x.ndim - 1:
            places = gather_elements(places, own, axis=axis)
        places = places + own * units[at]
        x = reduce.max(taps, -1) if at else x
    return places


@planned
def unpool(x: Tensor, places: Tensor, *, shape: Shape) -> Tensor:
    """Zeros, with `x` at the flat indices `places`, skipping any that are out of range.

    Of several values for one index, the last wins.
    """
    zeros = broadcast(constant(0, x.dtype), shape)
    if x.size and zeros.size:
        places = formula("bool(b) ? a : -1", places, is_last(places, zeros.size))
    return scatter(zeros, places, x)
