"""Who reads each value of a graph, and whether recomputing it beats storing it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from ..gl.device import Device
from ..gl.memory.pool import Storage
from ..runtime.family import family_of
from ..symbolic.sizes import example, extent
from .memory import History, Liveness
from .nodes import Instruction, Map, Reduce
from .rows import suits_norm
from .views import View

# The cost of each of these, as the number of multiply-adds that take as long.
_CHEAP_WORK = 80  # a store and a load
_LOAD_WORK = 8  # a load from the cache
_DISPATCH_WORK = 320  # a dispatch, for each of the invocations that fill the device
_CACHED_REPEATS = 8  # a value that is read so often comes from the cache
_MOST_REPEATED = 24  # steps that a kernel may spend on one value at several places, as in a stencil


class Dataflow(History):
    """A history with each node's readers, and the cost of recomputing its value."""

    def __init__(
        self, device: Device, nodes: Sequence[Instruction], kept: Collection[Storage]
    ) -> None:
        super().__init__(nodes)
        self.device, self.live = device, Liveness(kept)
        self.readers: dict[int, set[int]] = defaultdict(set)
        self.stored = {t for t, n in enumerate(nodes) if any(v.storage in kept for v in n.writes)}
        for time, node in enumerate(nodes):
            for writer in (w for view in node.reads for w in self.writers(view, time)):
                self.readers[writer].add(time)
                if not isinstance(node, Map | Reduce):
                    self.stored.add(writer)
        self.costs: dict[int, tuple[int, int, int]] = {}  # steps, work, and bytes loaded
        for time, node in enumerate(nodes):
            if isinstance(node, Map) and time not in self.stored:
                parts = [(0, 0, 0) if node.is_copy else (1, node.body.work - 8, 0)]
                for view in set(node.reads):
                    loaded = (
                        0,
                        0,
                        min(map(example, (view.layout.nbytes, extent(view.layout.span)))),
                    )
                    parts.append(self.costs.get(self.writer(view, time), loaded))
                steps, work, nbytes = (min(sum(cost), 2**40) for cost in zip(*parts, strict=True))
                self.costs[time] = steps, work, nbytes
        # The reductions that a kernel could inline, and the per-row values computed from them.
        self.reduced: set[int] = set()
        for time, node in enumerate(nodes):
            if time not in self.stored and (suits_norm(node) or self._follows_rows(time)):
                self.reduced.add(time)

    def _follows_rows(self, time: int) -> bool:
        node = self.nodes[time]
        return isinstance(node, Map) and any(
            self.writer(view, time) in self.reduced and not view.layout.repeats_elements
            for view in node.reads
        )

    def writer(self, view: View, time: int) -> int:
        return next(self.writers(view, time), -1)

    def is_larger(self, time: int, size: int) -> bool:
        """Whether a value that need not be stored has more elements than this."""
        return time in self.costs and example(self.nodes[time].targets()[0].size) > example(size)

    def pays(self, time: int, views: Sequence[View], is_shared: bool) -> bool:
        """Whether a kernel should compute these views of a value, though others may need it too."""
        (steps, work, nbytes), (out,) = self.costs[time], self.nodes[time].targets()
        size, own = example(views[0].layout.size), example(out.size)
        # A value that loads far less than its size, as with all pairs, may take more steps.
        most = _MOST_REPEATED if 4 * nbytes <= own * out.itemsize else 6
        if is_shared and (work > _CHEAP_WORK or steps > most or nbytes > 2 * own * out.itemsize):
            return False
        if len(views) * size <= own:
            return True
        if len(views) > 1:
            return len(views) * steps <= _MOST_REPEATED and work <= _CHEAP_WORK
        fill = family_of(self.device).invocations_to_fill
        if size <= fill or time in self.reduced:
            return work <= 4 * _CHEAP_WORK
        # An invocation's four lanes compute a value only once if it is broadcast along the row.
        lanes = 1 if views[0].layout.strides[-1] else 4
        if _CACHED_REPEATS * own <= size:
            return work <= _LOAD_WORK or work * size <= _DISPATCH_WORK * lanes * fill
        return work <= _CHEAP_WORK * lanes
