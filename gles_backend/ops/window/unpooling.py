"""Where the maxima of pooling lie, and putting values back there."""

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

# The padding holds the lowest value, so it wins only a tie, and then the first tap inside wins.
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
    """For pooling to `shape`, the place of each window's first maximum among all elements of `x`.

    With `is_column_major`, places within a plane count along its first axis first.
    """
    if not x.size:
        return allocate(shape, INT32)
    outer = x.ndim - len(kernel)
    plane = x.shape[outer:]
    units = dense_strides(plane[::-1], 1)[::-1] if is_column_major else dense_strides(plane, 1)
    lowest = -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    planes = math.prod(shape[:outer])
    places = positions((planes,), 0).reshape(*shape[:outer], *[1] * len(plane)) * math.prod(plane)
    # An axis at a time, from the last, which leaves ties to the first in row order.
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
    """Zeros with `x` at `places`. The last value for a place stays. One outside is skipped."""
    zeros = broadcast(constant(0, x.dtype), shape)
    if x.size and zeros.size:
        places = formula("bool(b) ? a : -1", places, is_last(places, zeros.size))
    return scatter(zeros, places, x)
