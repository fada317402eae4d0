"""Picking elements by flags or by indices."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import ArgumentError, BadIndexError, require_within
from ...gl.memory.pool import capacity_for
from ...runtime.plan import planned
from ...tensor.access import with_layout
from ...tensor.dtypes import BOOL, INT32
from ...tensor.layout import Shape, dense, dense_strides
from ...tensor.tensor import Tensor
from ..axes import along, one_axis, resolve_axis
from ..elementwise.formula import as_dtype, formula
from ..operands import Operand, as_tensor, require_plain
from ..reduce import reduce
from ..reduce.scan import compact
from .embedding import as_index

__all__ = ["flatnonzero", "nonzero", "take", "take_along_axis"]


def flatnonzero(x: Operand) -> Tensor:
    """The int32 positions, in row order, of the non-zero elements. It waits for their number.

    >>> gb.flatnonzero([[0, 3], [4, 0]]).tolist()
    [1, 2]
    """
    x = as_tensor(x)
    require_plain("nonzero", x)
    require_within("the number of elements", x.size, 2**31 - 1, "of an int32 position")
    return select(None, as_dtype(x, BOOL))


def select(x: Tensor | None, mask: Tensor) -> Tensor:
    """The 32-bit elements of `x` where `mask` is true, or if `x` is None, their flat indices.

    This waits for the count. The result's capacity is rounded up to a size class of the buffer
    pool, so that similar counts share a plan.
    """
    count = _count(mask).item()
    found = _select(x, mask, room=count and min(capacity_for(4 * count) // 4, mask.size))
    return with_layout(found, dense((count,), found.dtype))


@planned
def _count(mask: Tensor) -> Tensor:
    return reduce.sum(mask, dtype=INT32)


@planned
def _select(x: Tensor | None, mask: Tensor, *, room: int) -> Tensor:
    if x is None:
        return compact(mask.reshape(-1), count=room)
    return compact(mask.reshape(-1), x.reshape(-1), count=room).view(x.dtype)


def nonzero(x: Operand) -> tuple[Tensor, ...]:
    """For each axis, the int32 indices of the non-zero elements. It waits for their number.

    >>> [indices.tolist() for indices in gb.nonzero([[0, 3], [4, 0]])]
    [[0, 1], [1, 0]]
    """
    x = as_tensor(x)
    if not x.ndim:
        raise ArgumentError("nonzero needs an axis, but the tensor has rank 0")
    places = flatnonzero(x)
    return (places,) if x.ndim == 1 else unravel(places, shape=x.shape)


@planned
def unravel(places: Tensor, *, shape: Shape) -> tuple[Tensor, ...]:
    steps = zip(dense_strides(shape, 1), shape, strict=True)
    return tuple(formula("uint(a) / uint(b) % uint(c)", places, *step) for step in steps)


def _integer_indices(indices: Operand) -> Tensor | NDArray[Any]:
    given = as_index(indices)
    if given.dtype == BOOL:
        raise BadIndexError("the indices are bool; give integers, or select with x[mask]")
    return given


def take(x: Operand, indices: Operand, axis: int | None = None) -> Tensor:
    """The slices at these indices along an axis, or the elements at these places in row order.

    >>> gb.take([[1, 2, 3], [4, 5, 6]], [2, 0], axis=1).tolist()
    [[3, 1], [6, 4]]
    """
    x = as_tensor(x, indices)
    x, axis = (x.reshape(-1), 0) if axis is None else (x, one_axis("axis", axis))
    return x[(*[slice(None)] * resolve_axis(axis, x.ndim), _integer_indices(indices))]


def take_along_axis(x: Operand, indices: Operand, axis: int | None = -1) -> Tensor:
    """The elements at these indices along an axis, each from its own place on the other axes.

    >>> gb.take_along_axis([[1, 2, 3], [4, 5, 6]], [[2], [0]], axis=1).tolist()
    [[3], [4]]
    """
    x, given = as_tensor(x, indices), _integer_indices(indices)
    x, axis = (x.reshape(-1), 0) if axis is None else (x, one_axis("axis", axis))
    if given.ndim != x.ndim:
        raise ArgumentError(f"indices has shape {given.shape}; give as many axes as in {x.shape}")
    axis = resolve_axis(axis, x.ndim)
    key = (
        given if a == axis else np.arange(n).reshape(along(n, a, x.ndim))
        for a, n in enumerate(x.shape)
    )
    return x[tuple(key)]
