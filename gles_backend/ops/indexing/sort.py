"""Sorting along an axis, and the first elements of that order: the public operators."""

from __future__ import annotations

from typing import Any

from ...errors import ArgumentError, require_choice
from ...runtime.plan import planned
from ...tensor import views
from ...tensor.tensor import Tensor
from ..axes import one_axis, resolve_axis
from ..operands import Operand, as_integer, as_tensor, require_plain
from .order import Order, first_in_order

__all__ = ["argsort", "sort", "topk"]

_KINDS = ("quicksort", "mergesort", "heapsort", "stable")


def sort(
    x: Operand,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool | None = True,
    kind: str | None = None,
) -> Tensor:
    """A sorted copy; flat if `axis` is None. NaN is the largest. Every `kind` is stable.

    >>> gb.sort([3.0, np.nan, -1.0]).tolist()
    [-1.0, 3.0, nan]
    """
    return _whole(x, axis, kind, Order(bool(descending), positions=False))


def argsort(
    x: Operand,
    axis: int | None = -1,
    *,
    descending: bool = False,
    stable: bool | None = True,
    kind: str | None = None,
) -> Tensor:
    """The int32 positions of the elements that `sort` gives. Equal ones keep their order.

    >>> gb.argsort([3, 1, 3, 2], descending=True).tolist()
    [0, 2, 3, 1]
    """
    return _whole(x, axis, kind, Order(bool(descending), values=False))


def topk(x: Operand, k: int, axis: int = -1, *, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest elements along an axis in order, and their int32 positions.

    >>> [found.tolist() for found in gb.topk([3, 9, 1, 7], 2)]
    [[9, 7], [1, 3]]
    """
    order = Order(bool(largest))
    values, positions = _first(
        x, count=as_integer("k", k), axis=one_axis("axis", axis), order=order
    )
    return values, positions


def _whole(x: Operand, axis: Any, kind: str | None, order: Order) -> Tensor:
    require_choice("kind", "stable" if kind is None else kind, _KINDS)
    if axis is None:
        x, axis = as_tensor(x).reshape(-1), 0
    return _first(x, count=None, axis=one_axis("axis", axis), order=order)[0]


@planned
def _first(x: Operand, *, count: int | None, axis: int, order: Order) -> tuple[Tensor, ...]:
    x = as_tensor(x)
    require_plain("sort", x)
    axis = resolve_axis(axis, x.ndim)
    outer, width, inner = views.around(x.shape, axis)
    count = width if count is None else count
    if not 0 <= count <= width:
        raise ArgumentError(f"k is {count}, but axis {axis} has {width} elements")
    rows = x.reshape(outer, width, inner).transpose(0, 2, 1).reshape(outer * inner, width)
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    return tuple(
        found.reshape(outer, inner, count).transpose(0, 2, 1).reshape(shape)
        for found in first_in_order(rows, count, order).values()
    )
