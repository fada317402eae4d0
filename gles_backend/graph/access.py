"""How an invocation of a fused kernel reaches its elements of each view."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..symbolic.sizes import example
from ..tensor.layout import Layout
from .kernels import FusedKernel
from .terms import Term
from .views import View

_MOST_INTERLEAVED = 4
_MOST_CACHED = 32  # channels of a view that all rows load


@dataclass(frozen=True)
class ViewAccess:
    """`kind` names a macro of shaders/ops/fused/values.h.

    An interleaved store has several `views`, whose elements alternate in memory.
    """

    views: tuple[View, ...]
    kind: str  # "VECTOR", "INTERLEAVED", "ONE", "LANES", "GATHER" or "WIDE"

    @property
    def layout(self) -> Layout:
        return self.views[0].layout

    @property
    def is_vector(self) -> bool:
        return self.kind in ("VECTOR", "INTERLEAVED")

    @property
    def is_whole(self) -> bool:
        """Whether it is full-size, and not a broadcast of fewer elements."""
        return self.kind == "GATHER" or not self.layout.repeats_elements

    @property
    def element_bytes(self) -> int:
        itemsize = self.layout.dtype.itemsize
        return 4 * itemsize if self.is_vector else max(itemsize, 4)

    @property
    def channels(self) -> int:
        return self.layout.strides[-1] // self.layout.dtype.itemsize


def accesses(
    kernel: FusedKernel, has_quads: bool, with_stores: bool = True, from_start: bool = False
) -> tuple[list[ViewAccess], list[ViewAccess]]:
    """The accesses of the terms that load, and those of the stores.

    With `has_quads`, an invocation's lanes are four consecutive elements. A buffer has one type, so
    its views are reached as vectors only if all of them can be. With `from_start`, quads count from
    the start of a row, whatever its length.
    """
    reads = [
        _load(term, has_quads, kernel.row * from_start) for term in kernel.terms if term.is_load
    ]
    stores = kernel.writes if with_stores else ()
    writes = [ViewAccess((view,), "ONE") for view in stores if view.layout.repeats_elements]
    stores = [view for view in stores if not view.layout.repeats_elements]
    writes += _grouped(stores) if has_quads else [ViewAccess((view,), "LANES") for view in stores]
    kinds = defaultdict(set)
    for access in (*reads, *writes):
        kinds[access.views[0].storage].add((access.is_vector, access.element_bytes))

    def with_one_type(given: list[ViewAccess]) -> Iterator[ViewAccess]:
        for access in given:
            if access.layout.dtype.itemsize == 8:
                yield ViewAccess(access.views, "WIDE")
            elif len(kinds[access.views[0].storage]) == 1 or not access.is_vector:
                yield access
            else:
                yield from (ViewAccess((view,), "LANES") for view in access.views)

    return list(with_one_type(reads)), list(with_one_type(writes))


def channel_of(layout: Layout) -> int:
    """The place of a view's first element in its vector."""
    return int(layout.offset // layout.dtype.itemsize % 4)


def _load(term: Term, has_quads: bool, row: int) -> ViewAccess:
    own = ViewAccess((term.views[0],), "GATHER" if term.kind == "gather" else "LANES")
    if own.kind == "GATHER" or not has_quads:
        return own
    most = _MOST_CACHED if row else _MOST_INTERLEAVED
    if 1 < own.channels <= most and channel_of(own.layout) < own.channels:
        first = own.layout.shifted(-channel_of(own.layout) * own.layout.dtype.itemsize)
        is_aligned = _kind(first, own.channels, row) == "VECTOR"
        return ViewAccess(own.views, "INTERLEAVED") if is_aligned else own
    return ViewAccess(own.views, _kind(own.layout, 1, row))


def _kind(layout: Layout, apart: int = 1, row: int = 0) -> str:
    *outer, (width, stride) = layout.axes
    itemsize = layout.dtype.itemsize
    if itemsize == 8 or (outer and width % (row or 4)):
        return "LANES"
    is_aligned = not any(start % (4 * itemsize) for start in (layout.offset, *layout.strides[:-1]))
    return (
        "ONE" if not stride else "VECTOR" if is_aligned and stride == apart * itemsize else "LANES"
    )


def _grouped(stores: Sequence[View]) -> Iterator[ViewAccess]:
    pending = sorted(stores, key=lambda view: example(view.layout.offset))
    while pending:
        storage, layout = pending[0]
        itemsize = layout.dtype.itemsize
        count = layout.strides[-1] // itemsize
        group: tuple[View, ...] = ()
        if 1 < count <= _MOST_INTERLEAVED and _kind(layout, count) == "VECTOR":
            group = tuple(View(storage, layout.shifted(n * itemsize)) for n in range(count))
        if group and set(group) <= set(pending):
            access = ViewAccess(group, "INTERLEAVED")
        else:
            access = ViewAccess((pending[0],), _kind(layout))
        pending = [view for view in pending if view not in access.views]
        yield access
