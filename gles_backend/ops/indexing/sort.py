"""Sorting along an axis, and the first elements of that order: the public operators."""

from __future__ import annotations

from typing import Any

from ...errors import ArgumentError, require_choice
from ...runtime.plan import planned
from ...tensor import views
from ...tensor.dtypes import INT32, UINT8, UINT32
from ...tensor.tensor import Tensor
from ..axes import one_axis, resolve_axis
from ..elementwise.formula import formula
from ..operands import Operand, as_integer, as_tensor, require_plain
from ..wide import words
from .gather import gather_elements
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
        for found in (_by_keys if x.itemsize == 8 else first_in_order)(rows, count, order).values()
    )


def _by_keys(rows: Tensor, count: int, order: Order) -> dict[str, Tensor]:
    """`first_in_order` for 8-byte elements: a stable sort by each word, least significant first."""
    if rows.dtype.kind == "c":  # as in NumPy, all with a NaN come last
        nans = formula("2 * int(gb_is_nan(a.re)) + int(gb_is_nan(a.im))", rows, dtype=UINT8)
        keys = [rows.imag, rows.real, nans]
    else:
        keys = [words(rows, UINT32)[0], words(rows, INT32 if rows.dtype.kind == "i" else UINT32)[1]]
    by_key, places = Order(order.descending, values=False), None
    for key in keys:
        wanted = count if key is keys[-1] else rows.shape[1]
        if places is None:
            places = first_in_order(key, wanted, by_key)["positions"]
        else:
            found = first_in_order(gather_elements(key, places, axis=1), wanted, by_key)
            places = gather_elements(places, found["positions"], axis=1)
    assert places is not None
    values = {"values": gather_elements(rows, places, axis=1)} if order.values else {}
    return values | ({"positions": places} if order.positions else {})
