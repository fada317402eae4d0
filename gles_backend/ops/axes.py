"""Small helpers for axes, views and device limits, and the host side of shaders/ops/axes.h."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..errors import ArgumentError
from ..gl.limits import Limits
from ..runtime.family import family_of
from ..tensor import views
from ..tensor.access import layout_of, with_layout
from ..tensor.binding import BINDING_ALIGNMENT
from ..tensor.layout import MAX_RANK, Shape, as_integers
from ..tensor.tensor import Tensor

_INNER_AXES = 3


def group_size(tensor: Tensor, best: int = 256) -> int:
    """The invocations in a group of a one-dimensional shader that streams through memory."""
    return min(best, tensor.device.limits.group_invocations, family_of(tensor.device).largest_group)


def binding_room(limits: Limits) -> int:
    """The bytes that are sure to fit one binding, whatever their alignment."""
    return limits.storage_block_bytes - 2 * BINDING_ALIGNMENT


def most_buffers(limits: Limits) -> int:
    """The storage buffers that one shader can use, with bindings that count up from 0."""
    return min(limits.storage_blocks, limits.storage_bindings)


def contiguous(tensor: Tensor) -> Tensor:
    """The tensor itself, or a copy if it does not lie in row order without gaps."""
    return tensor if layout_of(tensor).is_contiguous else tensor.copy()


def has_vectors(tensor: Tensor, axis: int = -1, width: int = 4) -> bool:
    """Whether `axis` runs through memory in whole, aligned groups of `width` elements."""
    itemsize = tensor.dtype.itemsize
    others = list(zip(tensor.shape, tensor.strides, strict=True))
    length, stride = others.pop(axis)
    starts = (layout_of(tensor).offset, length * itemsize, *(step for n, step in others if n > 1))
    return stride == itemsize and not any(start % (width * itemsize) for start in starts)


def one_axis(name: str, value: Any) -> int:
    if type(value) is int:  # a fast path, for every call
        return value
    if value is None or len(given := as_integers(name, value)) != 1:
        raise ArgumentError(f"{name} is {value!r}; give one axis, such as -1 for the last")
    return given[0]


def broadcast(tensor: Tensor, shape: Shape) -> Tensor:
    return with_layout(tensor, views.broadcast(layout_of(tensor), shape))


def merged(tensor: Tensor) -> Tensor:
    return with_layout(tensor, views.merged(layout_of(tensor)))


def divisor(value: int, stride: int = 0) -> tuple[int, int, int, int]:
    """The magic numbers with which `gb_take` divides by `value` in one multiplication.

    They are (value, multiplier, shift), and hold for any dividend below 2^31. The fourth component
    is free, and usually carries the stride of the axis.
    """
    shift = (value - 1).bit_length()
    return value, -(-(1 << 31 + shift) // value), shift, stride % 2**32


def describe_axes(tensor: Tensor) -> dict[str, Any]:
    """The shader's `Axes` for a tensor, which goes with its `Tensor3DAttributes`."""
    shape = (1, 1, *tensor.shape)
    outer = [
        divisor(math.prod(tensor.shape[axis + 1 :]), stride)
        for axis, stride in enumerate(tensor.strides[:-_INNER_AXES])
    ]
    return {
        "row": divisor(shape[-1]),
        "plane": divisor(shape[-1] * shape[-2]),
        "outer": outer + [(0, 0, 0, 0)] * (MAX_RANK - _INNER_AXES - len(outer)),
        "outer_count": len(outer),
    }


def have_few_axes(*tensors: Tensor) -> bool:
    """The shader's FEW_AXES, for all the tensors that `describe_axes` was given."""
    return all(tensor.ndim <= _INNER_AXES for tensor in tensors)


def take(tensor: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    return tensor[(*[slice(None)] * axis, slice(start, stop))]


def in_memory_order(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Flip and transpose views of one shape alike, so that the first walks forwards in memory."""
    strides = tensors[0].strides
    backwards = [axis for axis, stride in enumerate(strides) if stride < 0]
    order = sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))
    if not backwards and order == sorted(order):
        return list(tensors)
    return [
        with_layout(t, views.transpose(views.flip(layout_of(t), backwards), order)) for t in tensors
    ]


def per_axis(name: str, value: Any, count: int, least: int) -> Shape:
    """An integer for each of `count` axes, from as many or from one."""
    if type(value) is int and value >= least:  # a fast path, for every call
        return (value,) * count
    given = as_integers(name, value)
    if len(given) not in (1, count) or min(given) < least:
        wanted = "one integer" if count == 1 else f"one integer or {count}"
        raise ArgumentError(f"{name} is {value!r}; give {wanted}, from {least} up")
    return given * (count // len(given))


def one_integer(name: str, value: Any, least: int) -> int:
    return per_axis(name, value, 1, least)[0]


def resolve_axis(axis: int, rank: int) -> int:
    return views.resolve_axes(one_axis("axis", axis), rank)[0]


def along(length: int, axis: int, rank: int) -> Shape:
    """The shape in which a vector broadcasts along one axis."""
    return (length, *[1] * (rank - 1 - axis))
