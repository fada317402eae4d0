"""The first half of fusing: an elementwise operator computes its inputs where it would load them.

The graph is visited from its end. Each operator whose result has to be stored takes in its
producers, the latest first, and reads through their views. What it still loads then has to be
stored in turn.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..gl.device import Device
from ..gl.memory.pool import Storage
from ..runtime.family import family_of
from ..symbolic.sizes import example, extent
from ..tensor import views as view_ops
from ..tensor.access import layout_of, storage_of, with_layout
from ..tensor.dtypes import FLOAT32
from ..tensor.layout import Layout
from ..tensor.tensor import Tensor
from .kernels import MOST_STEPS, FusedKernel, KernelBuilder, most_buffers
from .memory import History, Liveness
from .nodes import Instruction, Map, Reduce
from .rows import suits_rows
from .views import View, common_shape, race, through, with_axes

_CHEAP_WORK = 80  # multiply-adds that are quicker to repeat than a store and a load
_MOST_REPEATED = 24  # steps that a kernel may spend on one value at several places, as in a stencil


def inline(
    device: Device, nodes: Sequence[Instruction], kept: Collection[Storage]
) -> list[Instruction]:
    """The nodes that are needed, with a kernel in place of each elementwise one."""
    graph, result = _Graph(device, nodes, kept), list[Instruction]()
    for time in reversed(range(len(nodes))):
        node = nodes[time]
        if graph.live.needs(node):
            result.append(_kernel(graph, time, node) if isinstance(node, Map) else node)
            graph.live.visit(result[-1])
    return result[::-1]


def _kernel(graph: _Graph, time: int, root: Map) -> FusedKernel:
    """Its elements are in memory order, unless another order makes rows of a reduction's axes."""
    region = _Region(graph, time, root)
    kernel = region.kernel()
    if not kernel.row and region.columns and (turned := _with_repeats_last(root, region.columns)):
        other = _Region(graph, time, turned).kernel()
        return other if other.row else kernel
    return kernel


def _with_repeats_last(node: Map, repeating: Layout) -> Map | None:
    """The same operator, with the axes last along which a view of its size repeats elements."""
    if not (shape := common_shape([repeating, *(v.layout for v in (*node.reads, *node.writes))])):
        return None

    def shaped(layout: Layout) -> Layout:
        reshaped = view_ops.reshape(layout, shape)
        assert reshaped
        return reshaped

    strides = shaped(repeating).strides
    order = sorted(range(len(shape)), key=lambda axis: not strides[axis])

    def turned(x: Tensor) -> Tensor:
        return with_layout(x, view_ops.transpose(shaped(layout_of(x).unpadded), order))

    return replace(node.reading(turned), out=turned(node.out))


class _Graph(History):
    """With each node's readers, and what computing its value afresh would take."""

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
        # The reductions that a kernel could take in, and the values for each row that follow them.
        self.reduced: set[int] = set()
        for time, node in enumerate(nodes):
            if time not in self.stored and (_is_row_reduction(node) or self._follows_rows(time)):
                self.reduced.add(time)

    def _follows_rows(self, time: int) -> bool:
        node = self.nodes[time]
        return isinstance(node, Map) and any(
            self.writer(view, time) in self.reduced and not view.layout.repeats_elements
            for view in node.reads
        )

    def writer(self, view: View, time: int) -> int:
        return next(self.writers(view, time), -1)


def _is_row_reduction(node: Instruction) -> bool:
    if not isinstance(node, Reduce) or node.reduction.positions:
        return False
    is_float = node.reduction.accumulator == node.dst.dtype == FLOAT32
    return is_float and node.reduction.operation != "PRODUCT" and suits_rows(node.src, node.dst)


class _Region:
    """The operators that one kernel takes in. All views list their elements in its order."""

    def __init__(self, graph: _Graph, time: int, root: Map) -> None:
        self._graph, self._time, self._root = graph, time, root
        self._row = 0
        self.columns: Layout | None = None  # of the results of a reduction over leading axes
        self._inputs: dict[int, dict[View, list[View]]] = {time: {root.writes[0]: [*root.reads]}}
        self._pending: dict[int, dict[View, None]] = defaultdict(dict)
        self._loaded = {root.writes[0].storage}

    def kernel(self) -> FusedKernel:
        graph, limit = self._graph, most_buffers(self._graph.device)
        self._reach(self._time)
        cuts = []  # for each number of operators, the buffers that it needs
        while self._pending and len(self._loaded) <= limit and len(self._inputs) < MOST_STEPS:
            time = max(self._pending)
            views = list(self._pending.pop(time))
            if inputs := self._open(time, views):
                self._inputs[time] = inputs
                self._reach(time)
                waiting = {view.storage for own in self._pending.values() for view in own}
                cuts.append((len(self._inputs), len(self._loaded | waiting)))
            else:
                self._loaded.update(view.storage for view in views)
        if len(self._inputs) == MOST_STEPS:  # a long program is cut where few values cross
            cuts.sort(key=lambda cut: (2 * cut[0] > MOST_STEPS, -cut[1], cut[0]))
        alone = self._build(1)
        alone.origin, splitting = self._root, None
        for count, buffers in reversed(cuts):
            if buffers <= limit and (kernel := self._build(count)).fits(graph.device):
                if not self._splits_rows(kernel, count):
                    return kernel
                splitting = splitting or kernel
        return splitting if splitting and self._splits_rows(alone, 1) else alone

    def _splits_rows(self, kernel: FusedKernel, count: int) -> bool:
        """Whether it takes in the end of a norm or a softmax, but not the reductions before that.

        Those would then need dispatches of their own.
        """
        graph = self._graph
        return any(
            view in kernel.reads and graph.writer(own, time) in graph.reduced
            for time in list(self._inputs)[:count]
            for inputs in self._inputs[time].values()
            for own, view in zip(graph.nodes[time].reads, inputs, strict=True)
            if own.layout.repeats_elements or view.layout.repeats_elements
        )

    def _reach(self, time: int) -> None:
        for views in self._inputs[time].values():
            for view in views:
                if (writer := self._graph.writer(view, time)) < 0:
                    self._loaded.add(view.storage)
                else:
                    self._pending[writer][view] = None
                    if writer in self._graph.reduced and 0 in view.layout.strides[:-1]:
                        self.columns = self.columns or view.layout

    def _open(self, time: int, views: Sequence[View]) -> dict[View, list[View]] | None:
        """What a producer would read for each of these views of its result, if it may join."""
        graph, node = self._graph, self._graph.nodes[time]
        if time in graph.stored or graph.live.needs(node):
            return None
        is_shared = not graph.readers[time] <= self._inputs.keys()
        if isinstance(node, Map) and self._pays(time, node, views, is_shared):
            out, sources = layout_of(node.out), node.sources()
            # A fill has no source to show whether the view lies within its result.
            if not all(through(view.layout, out, out) for view in views):
                return None
            layouts = [[through(v.layout, out, layout_of(x)) for x in sources] for v in views]
        elif isinstance(node, Reduce) and not is_shared and self._can_reduce(time, node):
            sources, layouts = node.sources(), [[self._rows(node, view)] for view in views]
        else:
            return None
        inputs = {}
        for view, own in zip(views, layouts, strict=True):
            inputs[view] = [
                View(storage_of(x), at) for x, at in zip(sources, own, strict=True) if at
            ]
            if len(inputs[view]) < len(own) or not all(self._stays(v, time) for v in inputs[view]):
                return None
        if isinstance(node, Reduce):
            self._row = node.src.size // node.dst.size
        return inputs

    def _stays(self, view: View, time: int) -> bool:
        """Whether the kernel can still load what was there at this time."""
        is_changed = self._graph.changes(view, time, self._time)
        return not is_changed and not race(view, self._root.writes[0])

    def _pays(self, time: int, node: Map, views: Sequence[View], is_shared: bool) -> bool:
        """Whether computing a value, perhaps more than once, beats storing it."""
        steps, work, nbytes = self._graph.costs[time]
        size, own = example(self._root.out.size), example(node.out.size)
        if is_shared and (
            work > _CHEAP_WORK or steps > 6 or nbytes > 2 * own * node.out.dtype.itemsize
        ):
            return False
        if len(views) * size <= own:
            return True
        if len(views) > 1:
            return len(views) * steps <= _MOST_REPEATED and work <= _CHEAP_WORK
        # The lanes of an invocation share a value that is the same along a row.
        is_small = size <= family_of(self._graph.device).invocations_to_fill
        return work <= _CHEAP_WORK * (4 if is_small or not views[0].layout.strides[-1] else 1)

    def _can_reduce(self, time: int, node: Reduce) -> bool:
        is_whole = time in self._graph.reduced and node.src.size == self._root.out.size
        return is_whole and self._row in (0, node.src.size // node.dst.size)

    def _rows(self, node: Reduce, view: View) -> Layout | None:
        """The elements behind `view`, if it repeats each result once for each of them."""
        src, rank = layout_of(node.src), node.dst.ndim
        *outer, last = view.layout.axes
        rows = with_axes(view.layout, outer, view.layout.offset)
        if last != (src.size // node.dst.size, 0) or not rows:
            return None
        starts = through(rows, layout_of(node.dst), src.view(src.shape[:rank], src.strides[:rank]))
        inner = src.view(src.shape[rank:], src.strides[rank:]).axes
        return starts and with_axes(src, [*starts.axes, *inner], starts.offset)

    def _build(self, count: int) -> FusedKernel:
        """The kernel of the first `count` operators that joined."""
        builder, terms = KernelBuilder(), dict[tuple[int, View], int]()
        positions: list[int] = []
        for time in reversed(list(self._inputs)[:count]):
            node = self._graph.nodes[time]
            positions += node.positions
            for view, inputs in self._inputs[time].items():
                found = (terms.get((self._graph.writer(v, time), v)) for v in inputs)
                given = [
                    builder.load(v) if t is None else t for v, t in zip(inputs, found, strict=True)
                ]
                if isinstance(node, Map):
                    terms[time, view] = builder.apply(node, iter(given))
                elif isinstance(node, Reduce):
                    operation = "MEAN" if node.reduction.count else node.reduction.operation
                    terms[time, view] = builder.reduce(operation, given[0], node.src.dtype)
        (out,) = self._root.writes
        kernel = builder.finish({out: terms[self._time, out]}, out.layout.size, self._row)
        return kernel.at(*positions)
