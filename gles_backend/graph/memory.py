"""Which node wrote what another one reads, and which writes are read at all.

A search gives up after a few views, and its answer is then the cautious one. So a function that
writes a thousand slices of one tensor takes no quadratic time.
"""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..gl.memory.pool import Storage
from .nodes import Instruction
from .views import View, covers, overlap

_MOST_VIEWS = 24


class Liveness:
    """What the rest of a program reads, while its nodes are visited from the last to the first."""

    def __init__(self, kept: Iterable[Storage]) -> None:
        self._whole = set(kept)
        self._parts: dict[Storage, set[View]] = defaultdict(set)

    def needs(self, node: Instruction) -> bool:
        return node.has_effect or any(map(self.reads, node.writes))

    def reads(self, view: View) -> bool:
        parts = self._parts[view.storage]
        return view.storage in self._whole or any(overlap(view, part) for part in parts)

    def visit(self, node: Instruction) -> None:
        for view in node.writes:
            parts = self._parts[view.storage]
            parts -= {part for part in parts if covers(view.layout, part.layout)}
        for view in node.reads:
            parts = self._parts[view.storage]
            if len(parts) < _MOST_VIEWS:
                parts.add(view)
            else:
                self._whole.add(view.storage)


def without_dead(nodes: Sequence[Instruction], kept: Collection[Storage]) -> list[Instruction]:
    live, needed = Liveness(kept), []
    for node in reversed(nodes):
        if live.needs(node):
            live.visit(node)
            needed.append(node)
    return needed[::-1]


class History:
    """The writes to each storage. A time is a node's place in `nodes`."""

    def __init__(self, nodes: Sequence[Instruction]) -> None:
        self.nodes = nodes
        self._times: dict[Storage, list[int]] = defaultdict(list)
        for time, node in enumerate(nodes):
            for storage in {view.storage for view in node.writes}:
                self._times[storage].append(time)

    def writers(self, view: View, time: int) -> Iterator[int]:
        """Those whose values `view` may hold before this time, from the latest back."""
        times = self._times[view.storage]
        stop = bisect.bisect_left(times, time)
        for earlier in reversed(times[max(stop - _MOST_VIEWS, 0) : stop]):
            touched = [own for own in self.nodes[earlier].writes if overlap(own, view)]
            if touched:
                yield earlier
            if any(covers(own.layout, view.layout) for own in touched):
                return

    def changes(self, view: View, start: int, stop: int) -> bool:
        """Whether a node from `start` up to `stop` may write to it."""
        times = self._times[view.storage]
        first, last = bisect.bisect_left(times, start), bisect.bisect_left(times, stop)
        return last - first > _MOST_VIEWS or any(
            overlap(own, view) for time in times[first:last] for own in self.nodes[time].writes
        )


def depend(first: Instruction, second: Instruction) -> bool:
    """Whether the order of the two matters."""
    return not first.storages.isdisjoint(second.storages) and any(
        overlap(written, other)
        for one, two in ((first, second), (second, first))
        for written in one.writes
        for other in (*two.reads, *two.writes)
    )
