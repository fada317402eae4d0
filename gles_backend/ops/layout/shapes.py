"""Views that add, drop, move or cut axes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...tensor import views
from ...tensor.access import as_strided, layout_of, with_layout
from ...tensor.layout import Layout, Shape, as_integers, as_shape
from ...tensor.tensor import Tensor
from ..axes import broadcast, contiguous, one_axis, resolve_axis, take
from ..operands import Operand, as_integer, as_tensor

__all__ = [
    "array_split", "broadcast_arrays", "broadcast_shapes", "diagonal", "expand_dims",
    "matrix_transpose", "moveaxis", "permute_dims", "ravel", "split", "squeeze", "swapaxes",
    "unstack",
]  # fmt: skip

_Axes = int | tuple[int, ...]


def with_rank(x: Tensor, rank: int) -> Tensor:
    """A view with leading axes of length 1 added, until it has at least `rank` axes."""
    return x[(None,) * (rank - x.ndim)]


def expand_dims(x: Operand, axis: _Axes = 0) -> Tensor:
    """A view with new axes of length 1, at these places of the result.

    >>> gb.expand_dims([1, 2], (0, -1)).shape
    (1, 2, 1)
    """
    x, given = as_tensor(x), as_integers("axis", axis)
    return with_layout(x, views.remembered(_expanded, layout_of(x), *given))


def _expanded(layout: Layout, *axes: int) -> Layout:
    rank = len(layout.shape) + len(axes)
    new = views.resolve_axes(axes, rank)
    return views.index(layout, tuple(None if at in new else slice(None) for at in range(rank)))


def squeeze(x: Operand, axis: _Axes | None = None) -> Tensor:
    """A view without these axes of length 1, or without all such.

    >>> gb.squeeze([[[1], [2]]]).shape
    (2,)
    """
    x = as_tensor(x)
    units = {place for place, length in enumerate(x.shape) if length == 1}
    dropped = units if axis is None else set(views.resolve_axes(axis, x.ndim))
    if dropped - units:
        raise ArgumentError(f"axis is {axis}, but only lengths of 1 can leave the shape {x.shape}")
    return x[tuple(0 if place in dropped else slice(None) for place in range(x.ndim))]


def permute_dims(x: Operand, axes: tuple[int, ...]) -> Tensor:
    """A view with the axes in the given order.

    >>> gb.permute_dims(gb.zeros((1, 2, 3)), (2, 0, 1)).shape
    (3, 1, 2)
    """
    return as_tensor(x).transpose(axes)


def moveaxis(x: Operand, source: _Axes, destination: _Axes) -> Tensor:
    """A view with some axes in new places, and the others in their old order.

    >>> gb.moveaxis(gb.zeros((1, 2, 3)), 0, -1).shape
    (2, 3, 1)
    """
    x = as_tensor(x)
    old, new = (views.resolve_axes(as_integers("axis", a), x.ndim) for a in (source, destination))
    if len(old) != len(new):
        raise ArgumentError(f"source is {source} and destination {destination}; give as many")
    moved, others = dict(zip(new, old, strict=True)), (a for a in range(x.ndim) if a not in old)
    return x.transpose([moved[a] if a in moved else next(others) for a in range(x.ndim)])


def swapaxes(x: Operand, axis1: int, axis2: int) -> Tensor:
    """A view with two axes exchanged.

    >>> gb.swapaxes(gb.zeros((1, 2, 3)), 0, 1).shape
    (2, 1, 3)
    """
    x = as_tensor(x)
    return x.transpose(_exchanged(one_axis("axis", axis1), one_axis("axis", axis2), x.ndim))


@functools.cache
def _exchanged(axis1: int, axis2: int, rank: int) -> tuple[int, ...]:
    first, second = resolve_axis(axis1, rank), resolve_axis(axis2, rank)
    return tuple({first: second, second: first}.get(a, a) for a in range(rank))


def matrix_transpose(x: Operand) -> Tensor:
    """A view with the last two axes exchanged, which is also `x.mT`.

    >>> gb.matrix_transpose(gb.zeros((1, 2, 3))).shape
    (1, 3, 2)
    """
    return swapaxes(x, -2, -1)


def ravel(x: Operand) -> Tensor:
    """The elements in row order, on one axis: a view if `x` is contiguous, else a copy.

    >>> gb.ravel([[1, 2], [3, 4]]).tolist()
    [1, 2, 3, 4]
    """
    return contiguous(as_tensor(x)).reshape(-1)


def diagonal(x: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A view without two axes, whose diagonal becomes the last. `offset` counts up from the main.

    >>> gb.diagonal([[1, 2, 3], [4, 5, 6]], 1).tolist()
    [2, 6]
    """
    offset = as_integer("offset", offset)
    x = moveaxis(x, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    shape, strides = (*x.shape[:-2], min(x.shape[-2:])), (*x.strides[:-2], sum(x.strides[-2:]))
    return as_strided(x, shape, strides)


def broadcast_shapes(*shapes: _Axes) -> Shape:
    """The shape that all of these broadcast to.

    >>> gb.broadcast_shapes((2, 1), (3,))
    (2, 3)
    """
    return views.broadcast_shapes(*map(as_shape, shapes))


def broadcast_arrays(*arrays: Operand) -> tuple[Tensor, ...]:
    """Views in the shape that all of these broadcast to.

    >>> [x.tolist() for x in gb.broadcast_arrays([1, 2], 3)]
    [[1, 2], [3, 3]]
    """
    tensors = [as_tensor(x, *arrays) for x in arrays]
    shape = views.broadcast_shapes(*(x.shape for x in tensors))
    return tuple(broadcast(x, shape) for x in tensors)


def unstack(x: Operand, *, axis: int = 0) -> tuple[Tensor, ...]:
    """A view for each index along an axis.

    >>> [column.tolist() for column in gb.unstack([[1, 2], [3, 4]], axis=1)]
    [[1, 3], [2, 4]]
    """
    return tuple(moveaxis(x, one_axis("axis", axis), 0))


def array_split(
    x: Operand, indices_or_sections: int | Sequence[int], axis: int = 0
) -> list[Tensor]:
    """Views between these indices along an axis, or so many of nearly equal length.

    >>> [part.tolist() for part in gb.array_split([1, 2, 3], 2)]
    [[1, 2], [3]]
    """
    x = as_tensor(x)
    axis = resolve_axis(axis, x.ndim)
    given = indices_or_sections
    cuts: Sequence[Any] = as_integers(
        "indices_or_sections", given.numpy() if isinstance(given, Tensor) else given
    )
    if not np.ndim(given):
        count = as_integer("the number of sections", given)
        if count < 1:
            raise ArgumentError(f"the number of sections is {count}; give 1 or more")
        each, extra = divmod(x.shape[axis], count)
        cuts = [n * each + min(n, extra) for n in range(1, count)]
    return [take(x, axis, *ends) for ends in itertools.pairwise([None, *cuts, None])]


def split(x: Operand, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    """`array_split`, but a number of sections has to divide the axis.

    >>> [part.tolist() for part in gb.split([1, 2, 3, 4], [1, 3])]
    [[1], [2, 3], [4]]
    """
    parts = array_split(x, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ArgumentError(f"{len(parts)} sections do not divide axis {axis}; see array_split")
    return parts
