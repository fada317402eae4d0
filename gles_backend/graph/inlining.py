"""The first half of fusing: an operator computes its inputs where it would load them.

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
from ..ops.axes import most_buffers
from ..tensor import views as view_ops
from ..tensor.access import layout_of, storage_of, with_layout
from ..tensor.layout import Layout
from ..tensor.tensor import Tensor
from .dataflow import Dataflow
from .gathers import gather, with_earlier_pads
from .kernels import MOST_STEPS, FusedKernel, KernelBuilder
from .long_rows import in_parts
from .nodes import Instruction, Map, Pad, Reduce
from .rows import is_row_reduction, row_stores, suits_rows
from .terms import Gather, Term
from .views import View, common_shape, race, through, with_axes


def inline(
    device: Device, nodes: Sequence[Instruction], kept: Collection[Storage]
) -> list[Instruction]:
    """The nodes that are needed, with a kernel in place of each that can be one."""
    graph, result = Dataflow(device, nodes, kept), list[Instruction]()
    for time in reversed(range(len(nodes))):
        node = nodes[time]
        if graph.live.needs(node):
            if isinstance(node, Reduce):
                node = _row_kernel(graph, time, node) or node
            result.append(_kernel(graph, time, node) if isinstance(node, Map) else node)
            graph.live.visit(result[-1])
    return result[::-1]


def _kernel(graph: Dataflow, time: int, root: Map) -> FusedKernel:
    """The kernel that stores an elementwise result.

    It visits the elements in memory order, unless a transposed order lets it inline a reduction.
    """
    region = _Region(graph, time, root)
    kernel = region.kernel()
    if (
        not kernel.row
        and region.columns
        and (transposed := _with_repeats_last(root, region.columns))
    ):
        other = _Region(graph, time, transposed).kernel()
        return other if other.row else kernel
    return kernel


def _row_kernel(graph: Dataflow, time: int, root: Reduce) -> FusedKernel | None:
    """A reduction as a kernel, which others can join. None leaves the reduction to reduce.cs."""
    if not is_row_reduction(root):
        return None
    if root.reduction.positions and graph.live.reads(root.writes[0]):  # it stores only positions
        return None
    kernel = _Region(graph, time, root.in_memory_order()).kernel()
    if not kernel.fits(graph.device) or not (parts := in_parts(graph.device, kernel)):
        return None
    # On the rows of a pooling, one kernel is quicker than reduce.cs, but several are not.
    if root.reduction.count and suits_rows(root) and len(parts) == 1:
        kernel.origin = None
    return kernel


def _with_repeats_last(node: Map, repeating: Layout) -> Map | None:
    """The same operator, transposed so that the axes on which `repeating` broadcasts come last."""
    if not (shape := common_shape([repeating, *(v.layout for v in (*node.reads, *node.writes))])):
        return None

    def shaped(layout: Layout) -> Layout:
        reshaped = view_ops.reshape(layout, shape)
        assert reshaped
        return reshaped

    strides = shaped(repeating).strides
    order = sorted(range(len(shape)), key=lambda axis: not strides[axis])

    def transposed(x: Tensor) -> Tensor:
        return with_layout(x, view_ops.transpose(shaped(layout_of(x).unpadded), order))

    return replace(node.reading(transposed), out=transposed(node.out))


class _Region:
    """The operators that one kernel takes in. All views list their elements in its order."""

    def __init__(self, graph: Dataflow, time: int, root: Map | Reduce) -> None:
        self._graph, self._time, self._root = graph, time, root
        self._row = root.row if isinstance(root, Reduce) else 0
        self._size = root.src.size if isinstance(root, Reduce) else root.out.size
        self.columns: Layout | None = None  # of the results of a reduction over leading axes
        self._inputs: dict[int, dict[View, list[View]]] = {time: {root.writes[0]: [*root.reads]}}
        self._gathers: dict[tuple[int, View], Gather] = {}
        self._pending: dict[int, dict[View, None]] = defaultdict(dict)
        self._loaded = {root.writes[0].storage}

    def kernel(self) -> FusedKernel:
        graph, limit = self._graph, most_buffers(self._graph.device.limits)
        self._reach(self._time)
        # The places where inlining could stop: the operators so far, the buffers that they bind,
        # and whether a value larger than the kernel's result would then have to be stored.
        cuts = []
        while self._pending and len(self._loaded) <= limit and len(self._inputs) < MOST_STEPS:
            time = max(self._pending)
            views = list(self._pending.pop(time))
            if inputs := self._open(time, views):
                self._inputs[time] = inputs
                self._reach(time)
                waiting = {view.storage for own in self._pending.values() for view in own}
                is_large = any(graph.is_larger(own, self._size) for own in self._pending)
                cuts.append((len(self._inputs), len(self._loaded | waiting), is_large))
            else:
                self._loaded.update(view.storage for view in views)
        if len(self._inputs) == MOST_STEPS:  # a long program is cut where few values cross
            cuts.sort(key=lambda cut: (2 * cut[0] > MOST_STEPS, -cut[1], cut[0]))
        cuts.sort(key=lambda cut: not cut[2])
        alone = self._build(1)
        alone.origin, splitting = self._root, None
        for count, buffers, _ in reversed(cuts):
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
        return isinstance(self._root, Map) and any(
            view in kernel.reads and graph.writer(own, time) in graph.reduced
            for time in list(self._inputs)[:count]
            for inputs in self._inputs[time].values()
            for own, view in zip(graph.nodes[time].reads, inputs, strict=False)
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
        if graph.live.needs(node):
            return None
        if isinstance(node, Pad):
            return self._open_pad(time, node, views)
        if time in graph.stored:
            return None
        is_shared = not graph.readers[time] <= self._inputs.keys()
        if isinstance(node, Map) and graph.pays(time, views, is_shared):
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
            self._row = node.row
        return inputs

    def _open_pad(
        self, time: int, node: Pad, views: Sequence[View]
    ) -> dict[View, list[View]] | None:
        """Inline a pad as a gather. Its source has to be stored, so inlining ends there."""
        first, pad = with_earlier_pads(self._graph, time, node)
        (source,), gathers = pad.reads, [gather(pad, view) for view in views]
        is_written = source.storage is self._root.writes[0].storage
        if is_written or self._graph.changes(source, first, self._time) or not all(gathers):
            return None
        self._gathers.update({(time, v): own for v, own in zip(views, gathers, strict=True) if own})
        self._loaded.add(source.storage)
        return {view: [] for view in views}

    def _stays(self, view: View, time: int) -> bool:
        """Whether a view that the node at `time` reads is unchanged when the kernel loads it."""
        is_changed = self._graph.changes(view, time, self._time)
        return not is_changed and not race(view, self._root.writes[0])

    def _can_reduce(self, time: int, node: Reduce) -> bool:
        is_whole = time in self._graph.reduced and node.src.size == self._size
        return is_whole and self._row in (0, node.row)

    def _rows(self, node: Reduce, view: View) -> Layout | None:
        """The reduction's inputs in the kernel's order, if `view` broadcasts results along rows."""
        src, rank = layout_of(node.src), node.dst.ndim
        *outer, last = view.layout.axes
        rows = with_axes(view.layout, outer, view.layout.offset)
        if last != (node.row, 0) or not rows:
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
                    terms[time, view] = builder.reduce(node, given[0])
                else:
                    terms[time, view] = builder.add(Term("gather", self._gathers[time, view]))
        out = self._root.writes[0]
        stores = {out: terms[self._time, out]}
        if isinstance(self._root, Reduce):
            stores = row_stores(builder, self._root, stores[out])
        return builder.finish(stores, self._size, self._row).at(*positions)
