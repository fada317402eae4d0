"""Views as the fuser sees them: where two meet, and how one reads through another.

In a model, sizes may be symbols (symbolic/sizes.py). So the fuser hashes none, and where a size
only decides whether fusing pays, it goes by the `example`.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..gl.memory.pool import Storage
from ..ops.operands import coincide
from ..symbolic.sizes import example, extent
from ..tensor import views
from ..tensor.access import layout_of, storage_of
from ..tensor.layout import MAX_RANK, VECTOR_BYTES, Layout, Shape, round_up
from ..tensor.tensor import Tensor


class View(NamedTuple):
    """A sequence of elements, on the fewest axes, so that equal sequences are equal views."""

    storage: Storage
    layout: Layout

    @classmethod
    def of(cls, tensor: Tensor) -> View:
        return cls(storage_of(tensor), views.merged(layout_of(tensor).labelled(None)))

    def __hash__(self) -> int:
        return hash((self.storage, example(self.layout.offset), *map(example, self.layout.shape)))

    def __eq__(self, other: Any) -> bool:
        a, b = self.layout, other.layout
        return self.storage is other.storage and (a is b or _fields(a) == _fields(b))

    def __ne__(self, other: Any) -> bool:
        return not self == other

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its storage, in order."""
        return self.layout.is_contiguous and self.layout.nbytes == self.storage.nbytes


_fields = operator.attrgetter("dtype", "quant", "offset", "shape", "strides")


def overlap(a: View, b: View) -> bool:
    """False only if they surely share no byte."""
    if a.storage is not b.storage or a == b:
        return a.storage is b.storage
    first, second = a.layout.span, b.layout.span
    if max(first.start, second.start) >= min(first.stop, second.stop):
        return False
    if a.layout.is_contiguous or b.layout.is_contiguous:
        return True
    for period in (abs(stride) for stride in a.layout.strides if stride):
        first, second = _within(a.layout, period), _within(b.layout, period)
        if extent(first) <= (second.start - first.start) % period <= period - extent(second):
            return False
    return True


def _within(layout: Layout, period: int) -> range:
    """The bytes that a view spans, ignoring the axes whose stride is a multiple of `period`."""
    strides = [stride if stride % period else 0 for stride in layout.strides]
    return layout.view(layout.shape, strides).span


def race(load: View, store: View) -> bool:
    """Whether an invocation might load a vector that another one stores into."""
    first, second = load.layout.span, store.layout.span
    stop = round_up(min(first.stop, second.stop), VECTOR_BYTES)
    is_near = load.storage is store.storage and max(first.start, second.start) < stop
    return is_near and not coincide(load.layout, store.layout)


def covers(outer: Layout, inner: Layout) -> bool:
    """True only if all bytes of `inner` surely belong to `outer`."""
    span = outer.span
    if extent(span) == outer.nbytes:
        return span.start <= inner.span.start and inner.span.stop <= span.stop
    return coincide(outer, inner)


def through(view: Layout, out: Layout, source: Layout) -> Layout | None:
    """Compose two views: for a view of an operator's `out`, the same elements of its `source`.

    Returns None if strides cannot express them.
    `out` and `source` have one shape, and `view` has to lie within `out`, which repeats no element.
    """
    if out.dtype.itemsize != view.dtype.itemsize:
        return None
    axes: list[tuple[int, int, int]] = []  # the length, and the strides of `out` and `source`
    rest, offset = view.offset - out.offset, source.offset
    given = zip(out.shape, out.strides, source.strides, strict=True)
    for length, own, other in sorted(given, key=lambda axis: -abs(axis[1])):
        if own < 0:
            rest, offset = rest - (length - 1) * own, offset + (length - 1) * other
            own, other = -own, -other
        if length > 1 and axes and axes[-1][1:] == (length * own, length * other):
            axes[-1] = (axes[-1][0] * length, own, other)
        elif length > 1:
            axes.append((length, own, other))
    lowest = []
    for _, own, other in axes:
        index, rest = (rest // own, rest % own) if rest else (0, 0)
        lowest.append(index)
        offset += index * other
    highest, pending, found = list(lowest), list(view.axes), list[tuple[int, int]]()
    while pending:
        count, step = pending.pop()
        if count == 1 or not step:
            found.insert(0, (count, 0))
            continue
        at = next((at for at, axis in enumerate(axes) if axis[1] <= abs(step)), None)
        if at is None or step % axes[at][1]:
            return None
        length, own, other = axes[at]
        by = step // own
        if (count - 1) * abs(by) >= length:  # it runs on into the axis before
            inner = length // abs(by)
            if length % by or inner < 2 or count % inner:
                return None
            pending.append((count // inner, step * inner))
            count = inner
        (highest if by > 0 else lowest)[at] += (count - 1) * by
        found.insert(0, (count, by * other))
    is_inside = min(lowest, default=0) >= 0 and all(map(operator.lt, highest, (a[0] for a in axes)))
    return None if rest or not is_inside else with_axes(source, found, offset)


def with_axes(like: Layout, axes: Sequence[tuple[int, int]], offset: int) -> Layout | None:
    """A view's layout from (length, stride) pairs, unless there are too many."""
    if len(axes) > MAX_RANK:
        return None
    shape, strides = [length for length, _ in axes], [stride for _, stride in axes]
    return views.merged(like.labelled(None).view(shape, strides, offset))


def indexed(shape: Shape, key: Any, layout: Layout) -> Layout:
    """Some of a sequence's elements, by their index in a shape that it can take."""
    shaped = views.reshape(layout, shape)
    assert shaped
    return views.merged(views.index(shaped, key))


def common_shape(layouts: Iterable[Layout], *runs: int) -> Shape | None:
    """The shape with the fewest axes that all these sequences of one length can take as views.

    For each of the `runs` but 0, some of its last axes hold so many elements.
    """
    sizes = [1, *filter(None, runs)]
    for layout in layouts:
        sizes += itertools.accumulate(reversed(layout.shape), operator.mul)
    pairs = [pair for pair in itertools.pairwise(sorted(sizes, key=example)) if pair[0] != pair[1]]
    if len(pairs) > MAX_RANK or any(outer % inner for inner, outer in pairs):
        return None
    return tuple(outer // inner for inner, outer in reversed(pairs)) or (1,)
