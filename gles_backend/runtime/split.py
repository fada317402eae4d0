"""Halving work until each piece fits the device's bindings.

Work is a box in some space of indices, and an operator says which views a box of it touches.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

from ..errors import require_within
from ..symbolic.sizes import extent, interval
from ..tensor.access import layout_of, unpadded
from ..tensor.binding import fits_binding
from ..tensor.layout import Shape
from ..tensor.tensor import Tensor
from .launch import MAX_DISPATCHES

Box = tuple[range, ...]
Views = Callable[[Box], Sequence[Tensor]]

MOST_INDICES = 1 << 31  # shaders count them in 32 bits


def split(
    shape: Shape, views: Views, most: int = MOST_INDICES, may_copy: bool = False
) -> Iterator[Box]:
    """The pieces of `shape`, in order; see `find_cut`."""
    pending = [whole(shape)]
    while pending:
        box = pending.pop()
        if cut := find_cut(box, views, most, may_copy):
            axis, at = cut
            pending += _with(box, axis, box[axis][at:]), _with(box, axis, box[axis][:at])
        else:
            yield box


def find_cut(
    box: Box, views: Views, most: int = MOST_INDICES, may_copy: bool = False
) -> tuple[int, int] | None:
    """The axis and place at which to halve a box, unless it fits and has at most `most` indices.

    With `may_copy`, a view whose few elements lie far apart passes too: the caller compacts it.
    """
    tensors, size = views(box), math.prod(map(extent, box))
    limits = tensors[0].device.limits
    room = limits.storage_block_bytes // 4 if may_copy else 0
    too_wide = [
        at
        for at, x in enumerate(tensors)
        if not fits_binding(x, limits) and layout_of(x).nbytes > room
    ]
    if size <= 1 or (not too_wide and size <= most):
        return None
    require_within("the number of dispatches", size // max(most, 1), MAX_DISPATCHES, "for one call")

    def span_without(axis: int) -> int:
        """What the view spans once the axis is down to one index."""
        places = box[axis]
        ones = (
            _with(box, axis, places[at : at + 1]) for at in (0, len(places) // 2, len(places) - 1)
        )
        return max(len(layout_of(views(one)[min(too_wide, default=0)]).span) for one in ones)

    axis = min((axis for axis, places in enumerate(box) if extent(places) > 1), key=span_without)
    return axis, middle(len(box[axis]))


def middle(length: int) -> int:
    """Near half, at a multiple that keeps vectors aligned if there is one."""
    return length // 2 if length < 128 else length // 128 * 64


def whole(shape: Shape) -> Box:
    return tuple(interval(0, length) for length in shape)


def part(x: Tensor, box: Box) -> Tensor:
    """The view of a box on the first axes of `x`."""
    return unpadded(x)[tuple(slice(places.start, places.stop) for places in box)]


def pieces(
    tensors: Sequence[Tensor], rank: int, most: int = MOST_INDICES
) -> Iterator[list[Tensor]]:
    """Cut views alike on their first `rank` axes."""

    def views(box: Box) -> list[Tensor]:
        return [part(x, box) for x in tensors]

    return map(views, split(tensors[0].shape[:rank], views, most))


def _with(box: Box, axis: int, places: range) -> Box:
    return (*box[:axis], places, *box[axis + 1 :])
