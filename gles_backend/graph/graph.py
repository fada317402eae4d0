"""Recording operators as a graph, and lowering it to dispatches once it is fused."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ..gl.commands.dispatch import Dispatch
from ..gl.limits import MAX_TENSOR_BYTES
from ..gl.memory.pool import Storage
from ..gl.textures.texture import TextureUse
from ..ops.elementwise.loop import COPY, Body, Input
from ..ops.matmul.codes import is_packed
from ..ops.matmul.product import Product
from ..ops.window.pad import pad_into
from ..runtime.deferred import Deferred
from ..runtime.progress import tracked
from ..runtime.recording import guard, recording
from ..symbolic.tape import is_traced
from ..tensor.access import layout_of, storage_of
from ..tensor.dtypes import UINT8
from ..tensor.layout import dense
from ..tensor.signature import mixed_devices
from ..tensor.tensor import Tensor
from .inlining import inline
from .kernels import FusedKernel
from .memory import without_dead
from .merging import Spliced, merge
from .nodes import Check, DeferredCall, Instruction, Map, MatMul, Opaque, Pad, Reduce
from .rewrites import nest_concatenations, share_common, split_over_parts
from .shaders import launch_kernel
from .unrolling import unroll_reductions
from .views import View

_EVERYTHING = dense((MAX_TENSOR_BYTES,), UINT8)
_FORMULAS = ("elementwise.cs", "elementwise_special.cs")


class Fuser:
    """Takes the deferrable calls of the current recording, until it is lowered."""

    def __init__(self) -> None:
        self._recording = recording()
        self._recording.graph = self
        # Each deferred call, with the number of dispatches that were recorded before it.
        self._deferred: list[tuple[int, Instruction]] = []

    def add(self, function: Callable[..., None], *arguments: Any) -> None:
        if function.__name__ == guard.__name__:
            return self.append(Check(*arguments))
        node = (_as_pad if function.__name__ == pad_into.__name__ else _as_node)(*arguments)
        tensors = [*node.sources(), *node.targets()] if node else []
        for tensor in tensors:
            if tensor.device is not self._recording.device:
                raise mixed_devices(self._recording.device, tensor.device)
        if isinstance(node, MatMul):  # packed weights depend on nothing in the graph
            tensors = [x for x in tensors if not is_packed(x)]
        if node and node.writes and not any(isinstance(storage_of(x), Deferred) for x in tensors):
            self.append(node)
        else:
            with self._paused():
                function(*arguments)
        return None

    def append(self, node: Instruction) -> None:
        self._deferred.append((len(self._recording.dispatches), node.at(self.position)))

    @property
    def position(self) -> int:
        """How many calls and dispatches have been recorded."""
        return len(self._deferred) + len(self._recording.dispatches)

    def nodes(self) -> list[Instruction]:
        """All that has been recorded, in order. This ends the graph's part in the recording."""
        current, self._recording.graph = self._recording, None
        storages, nodes = list(current.storages), list[Instruction]()
        reports = {report.steps.start: report.steps for report in current.reports}
        reporting = {report.steps.start for report in current.reports if not report.is_quiet}
        done = 0
        for count, (stop, node) in enumerate((*self._deferred, (len(current.dispatches), None))):
            while done < stop:
                steps = reports.get(done, range(done, done + 1))
                opaque = _opaque(steps, current.dispatches[done], storages, done in reporting)
                nodes.append(opaque.at(count + done))
                done = steps.stop
            nodes += [node] if node else []
        return nodes

    def discard(self) -> None:
        """Drop the recorded work. Keep only what it writes, and whether the host has to wait."""
        current, nodes = self._recording, self.nodes()
        current.written = {view.storage for node in nodes for view in node.writes}
        current.must_wait |= not all(report.is_quiet for report in current.reports)
        current.must_wait |= any(isinstance(n, Check) for n in nodes)
        current.dispatches, current.reports, current.storages = [], [], dict(current.inputs)

    def fuse(
        self, nodes: Sequence[Instruction], kept: Collection[Storage]
    ) -> Sequence[Instruction]:
        """`kept` are the storages whose contents matter afterwards."""
        nodes = without_dead(share_common(nodes, kept), kept)
        nodes = split_over_parts(nest_concatenations(nodes, kept), kept)
        device = self._recording.device
        return merge(device, inline(device, unroll_reductions(device, nodes), kept), kept)

    def finish(
        self, results: Sequence[Tensor], fuses: bool = True, kept: Collection[Storage] = ()
    ) -> list[tuple[Sequence[int], range]]:
        """Fuse the recording, and lower it to dispatches.

        For each fused node, returns the positions of its calls, and the range of its dispatches.
        """
        nodes: Sequence[Instruction] = self.nodes()
        written = {view.storage for node in nodes for view in node.writes}
        lasting = [s for s in written if s in self._recording.inputs or s.buffer]
        # A range check counts as reading all that outlives the plan, so no write moves past it.
        for check in (node for node in nodes if isinstance(node, Check)):
            check.reads = [*check.reads, *(View(s, _EVERYTHING) for s in lasting)]
        nodes = self.fuse(nodes, {*map(storage_of, results), *lasting, *kept}) if fuses else nodes
        starts = [*self._lower(nodes), len(self._recording.dispatches)]
        return [
            (n.positions, range(*ends)) for n, ends in zip(nodes, pairwise(starts), strict=True)
        ]

    def _lower(self, nodes: Sequence[Instruction]) -> list[int]:
        """Replace the recorded dispatches by those of `nodes`, and say where each starts."""
        current, starts = self._recording, []
        dispatches, current.dispatches = current.dispatches, []
        reports, current.reports = {report.steps.start: report for report in current.reports}, []

        def begin(node: Instruction) -> None:
            starts.append(start := len(current.dispatches))
            if isinstance(node, Check):
                guard(node.values, node.faults, node.start, node.stop)
            elif isinstance(node, Opaque):
                old = node.steps
                current.dispatches += dispatches[old.start : old.stop]
                if report := reports.get(old.start):
                    current.reports.append(replace(report, steps=range(start, start + len(old))))

        current.postponed = postponed = []
        for node in nodes:
            postponed.append(functools.partial(begin, node))
            if isinstance(node, FusedKernel) and node.origin:
                node.origin.lower()
            elif isinstance(node, FusedKernel):
                for piece in node.pieces(current.device) or ():
                    launch_kernel(current.device, piece)
            elif isinstance(node, Spliced | DeferredCall):
                (node.operator if isinstance(node, Spliced) else node).lower()
        current.postponed = None
        for step in tracked(postponed, "compiling"):
            step()
        return starts

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        self._recording.graph = None
        try:
            yield
        finally:
            self._recording.graph = self


def _as_node(first: Any, *others: Any) -> DeferredCall | None:
    """The node for the arguments of a deferrable call, if the fuser can do anything with it."""
    if isinstance(first, Product):
        return MatMul(first)
    return _as_map(first, *others) if isinstance(first, Body) else Reduce(first, *others)


def _as_map(body: Body, inputs: Sequence[Input], out: Tensor) -> Map | None:
    if body is not COPY and (body.shader not in _FORMULAS or body.defines.get("OVERLOADS")):
        return None
    return Map(body, inputs, out).in_memory_order()


def _as_pad(*arguments: Any) -> Pad | None:
    node = Pad(*arguments)
    sizes = [border.before for border in node.borders.values()]
    for layout in map(layout_of, (node.src, node.out)):
        sizes += *layout.shape, *layout.strides, layout.offset
    return None if node.src.itemsize == 8 or any(map(is_traced, sizes)) else node


def _opaque(steps: range, dispatch: Dispatch, storages: Sequence[Storage], reports: bool) -> Opaque:
    """The node for a launch that cannot fuse. One that reports or uses a texture is never dead."""
    reads, writes = [], []
    for binding, slot, start, size in dispatch.ranges:
        reads.append(view := View(storages[slot], dense((size,), UINT8).shifted(start)))
        writes += [view] * (binding in dispatch.writes)
    has_textures = dispatch.textures not in (None, TextureUse())
    return Opaque(steps, reads, writes, has_effect=reports or has_textures)
