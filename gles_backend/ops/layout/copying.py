"""Moving elements unchanged: copies, fills, reshapes, transposes and concatenation."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...runtime.recording import allocate, recording
from ...symbolic.numbers import Symbol, encoded
from ...tensor import views
from ...tensor.access import layout_of, storage_of, with_layout
from ...tensor.binding import fits_binding
from ...tensor.dtypes import DType, host_array, stored_dtype
from ...tensor.layout import Layout, as_integers, as_shape
from ...tensor.tensor import Tensor
from ..axes import one_axis, take
from ..elementwise.loop import COPY, Input, launch_loop, map_elements
from ..elementwise.result import convert_into, promote
from ..operands import Operand, Scalar, as_tensor, checked, may_overlap, output
from .concatenate import join_at_once
from .transpose import copy_in_tiles

__all__ = ["broadcast_to", "concatenate", "flip", "reshape", "transpose"]

# From this many elements on, a tiled transpose is quicker than one fused into its neighbours.
_LEAST_UNFUSED = 1 << 20


@planned
def copy(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    out = output(out, x.shape, x.dtype, x.quant)
    copy_into(x, out)
    return out


def copy_into(x: Tensor, out: Tensor) -> None:
    """Copy `x`, broadcast to the shape of `out`, which has the same size of element."""
    may_fuse = recording().graph and x.size < _LEAST_UNFUSED
    is_plain = x.shape == out.shape and x.size and not may_overlap(x, out)
    if is_plain and not may_fuse and copy_in_tiles(x, out):
        return
    is_same = storage_of(x) is storage_of(out) and layout_of(x).unpadded is layout_of(out).unpadded
    if not is_same:  # it is the same at the end of `x[1:] += 1`, for instance
        map_elements(COPY, [Input("src", x, "Bits")], out)


def fill(value: Scalar, out: Tensor) -> None:
    dtype, number = out.dtype, None
    if isinstance(value, Symbol):
        number, value = encoded(_element_bytes, dtype, value), 0
    map_elements(COPY, [Input("src", host_array(value, dtype), "Bits", number)], out)


def _element_bytes(dtype: DType, value: Scalar) -> bytes:
    return host_array(value, dtype).tobytes()


def _viewed(x: Tensor, layout: Layout, out: Tensor | None) -> Tensor:
    return with_layout(x, layout) if out is None else copy(with_layout(x, layout), out=out)


def reshape(
    x: Operand, shape: int | tuple[int, ...], *, out: Tensor | None = None, copy: bool | None = None
) -> Tensor:
    """The elements of `x`, in row order, in a new shape: a view where NumPy gives one.

    `copy` is True for a copy in any case, or False to raise where one is needed.

    >>> gb.reshape([[1, 2, 3], [4, 5, 6]], (3, -1)).numpy().tolist()
    [[1, 2], [3, 4], [5, 6]]
    """
    x = as_tensor(x, out)
    resolved, layout = views.remembered(views.reshaped, layout_of(x), *as_integers("shape", shape))
    layout = None if copy else layout
    if not layout and copy is not None and not copy:
        raise ArgumentError(f"copy is False, but no view of these strides has the shape {resolved}")
    return _viewed(x, layout, out) if layout else _reshape(x, shape=resolved, out=out)


@planned
def _reshape(x: Tensor, *, shape: tuple[int, ...], out: Tensor | None = None) -> Tensor:
    out = output(out, shape, x.dtype, x.quant)
    limits = out.device.limits
    if layout := views.reshape(layout_of(out), x.shape):
        copy_into(x, with_layout(out, layout))
    elif fits_binding(x, limits) and fits_binding(out, limits) and not may_overlap(x, out):
        launch_loop(COPY, [Input("src", x, "Bits")], out)
    else:
        copy_into(copy(x).reshape(shape), out)
    return out


def transpose(
    x: Operand, axes: tuple[int, ...] | None = None, *, out: Tensor | None = None
) -> Tensor:
    """A view with the axes in the given order, or reversed. With `out`, a tiled copy.

    >>> gb.transpose([[1, 2, 3], [4, 5, 6]]).numpy().tolist()
    [[1, 4], [2, 5], [3, 6]]
    """
    x = as_tensor(x, out)
    return _viewed(x, views.transpose(layout_of(x), axes), out)


def flip(
    x: Operand, axis: int | tuple[int, ...] | None = None, *, out: Tensor | None = None
) -> Tensor:
    """A view that runs backwards along `axis`, or along all axes.

    >>> gb.flip([1, 2, 3]).numpy().tolist()
    [3, 2, 1]
    """
    x = as_tensor(x, out)
    return _viewed(x, views.flip(layout_of(x), axis), out)


def broadcast_to(x: Operand, shape: int | tuple[int, ...], *, out: Tensor | None = None) -> Tensor:
    """A view that repeats `x` to fill `shape`. It cannot be written.

    >>> gb.broadcast_to([1, 2], (2, 2)).numpy().tolist()
    [[1, 2], [1, 2]]
    """
    x = as_tensor(x, out)
    return _viewed(x, views.remembered(_broadcast, layout_of(x), *as_shape(shape)), out)


def _broadcast(layout: Layout, *shape: int) -> Layout:
    return views.broadcast(layout, shape)


def concatenate(
    tensors: Iterable[Operand], axis: int | None = 0, *, out: Tensor | None = None
) -> Tensor:
    """Join any number of tensors along an axis, or flattened if it is None.

    >>> gb.concatenate([[1, 2], [3], [4, 5]]).numpy().tolist()
    [1, 2, 3, 4, 5]
    """
    if not np.iterable(tensors) or not (parts := list(tensors)):
        raise ArgumentError("concatenate takes a sequence of at least one tensor")
    return _concatenate(*parts, axis=None if axis is None else one_axis("axis", axis), out=out)


@planned
def _concatenate(*values: Any, axis: int | None, out: Tensor | None = None) -> Tensor:
    dtype = stored_dtype(promote(checked(values)))
    parts = [as_tensor(v if isinstance(v, Tensor) else host_array(v, dtype)) for v in values]
    if axis is None:
        parts, axis = [part.reshape(-1) for part in parts], 0
    first = parts[0]
    (axis,) = views.resolve_axes(axis, first.ndim)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for part in parts:
        if part.ndim != first.ndim or part.shape[:axis] + part.shape[axis + 1 :] != before + after:
            raise ArgumentError(
                f"the shapes {first.shape} and {part.shape} differ in more than axis {axis}"
            )
        if part.quant != first.quant or (part.quant and part.dtype != first.dtype):
            raise ArgumentError(
                "the tensors differ in their Quant or its dtype; dequantize them first"
            )
    shape = (*before, sum(part.shape[axis] for part in parts), *after)
    is_new, out = out is None, output(out, shape, dtype, first.quant)
    if is_new and join_at_once(parts, math.prod(before), out):
        return out
    is_aliased = any(may_overlap(part, out) for part in parts)
    joined = allocate(shape, dtype, first.quant) if is_aliased else out
    start = 0
    for part in parts:
        target = take(joined, axis, start, start + part.shape[axis])
        (copy_into if part.dtype == dtype else convert_into)(part, target)
        start += part.shape[axis]
    return copy(joined, out=out) if is_aliased else out
