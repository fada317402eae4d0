"""Recording operators as a graph, and lowering it to dispatches once it is fused."""

from __future__ import annotations

import bisect
import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..gl.dispatch import Dispatch
from ..gl.pool import Storage
from ..glsl.includes import include_dir
from ..ops.axes import in_memory_order
from ..ops.elementwise.loop import COPY, Body, Input
from ..ops.matmul.codes import is_packed
from ..ops.matmul.product import Product
from ..runtime.deferred import Deferred
from ..runtime.launch import argument_name
from ..runtime.plan import recording
from ..runtime.scalars import Template
from ..tensor.access import storage_of
from ..tensor.dtypes import UINT8
from ..tensor.layout import dense
from ..tensor.signature import mixed_devices
from ..tensor.tensor import Tensor
from .inlining import inline
from .kernels import FusedKernel
from .memory import without_dead
from .merging import Spliced, merge
from .nodes import Instruction, Map, MatMul, Opaque, Operator, Reduce
from .rewrites import nest_concatenations, share_common, split_over_parts
from .shaders import launch_kernel
from .views import View

# GL does not say which buffers a shader writes. In the operators' shaders, only these are.
WRITTEN = frozenset("dst flag sums positions values digits kept partials arrivals".split())
_FORMULAS = ("elementwise.cs", "elementwise_special.cs")


class Graph:
    """Takes the deferrable calls of the current recording, until it is lowered."""

    def __init__(self) -> None:
        self._recording = recording()
        self._recording.graph = self
        # Each with the number of dispatches that come before it.
        self._deferred: list[tuple[int, Instruction]] = []

    def add(self, function: Callable[..., None], *arguments: Any) -> None:
        node = _as_node(*arguments)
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

    def append(self, node: Instruction) -> None:
        self._deferred.append((len(self._recording.dispatches), node.at(self.position)))

    @property
    def position(self) -> int:
        """How many calls and dispatches have been recorded."""
        return len(self._deferred) + len(self._recording.dispatches)

    def nodes(self, read_only: Collection[Storage] = ()) -> list[Instruction]:
        """All that has been recorded, in order. No user's kernel writes to `read_only`."""
        current, self._recording.graph = self._recording, None
        storages, nodes = list(current.storages), list[Instruction]()
        reports = {report.steps.start: report.steps for report in current.reports}
        done = 0
        for count, (stop, node) in enumerate((*self._deferred, (len(current.dispatches), None))):
            while done < stop:
                steps = reports.get(done, range(done, done + 1))
                nodes.append(
                    _opaque(steps, current.dispatches[done], storages, read_only).at(count + done)
                )
                done = steps.stop
            nodes += [node] if node else []
        return nodes

    def fuse(
        self, nodes: Sequence[Instruction], kept: Collection[Storage]
    ) -> Sequence[Instruction]:
        """`kept` are the storages whose contents matter afterwards."""
        nodes = without_dead(share_common(nodes, kept), kept)
        nodes = split_over_parts(nest_concatenations(nodes, kept), kept)
        return merge(self._recording.device, inline(self._recording.device, nodes, kept), kept)

    def finish(
        self, results: Sequence[Tensor], fuses: bool = True, kept: Collection[Storage] = ()
    ) -> list[tuple[Sequence[int], range]]:
        """Fuse and lower the recording. Gives the positions behind each run of dispatches."""
        nodes: Sequence[Instruction] = self.nodes()
        written = (view.storage for node in nodes for view in node.writes)
        lasting = (s for s in written if s.buffer or s in self._recording.inputs)
        nodes = self.fuse(nodes, {*map(storage_of, results), *lasting, *kept}) if fuses else nodes
        starts = [*self.lower(nodes, Template(())), len(self._recording.dispatches)]
        return [
            (n.positions, range(*ends)) for n, ends in zip(nodes, pairwise(starts), strict=True)
        ]

    def lower(self, nodes: Sequence[Instruction], template: Template) -> list[int]:
        """Replace the recorded dispatches by those of `nodes`, and say where each starts."""
        current, starts = self._recording, []
        dispatches, current.dispatches = current.dispatches, []
        reports, current.reports = {report.steps.start: report for report in current.reports}, []
        slots, template.slots = template.slots, []
        steps = [slot.step for slot in slots]

        def begin(node: Instruction) -> None:
            starts.append(start := len(current.dispatches))
            if isinstance(node, Opaque):
                old = node.steps
                current.dispatches += dispatches[old.start : old.stop]
                if report := reports.get(old.start):
                    current.reports.append(replace(report, steps=range(start, start + len(old))))
                own = slots[
                    bisect.bisect_left(steps, old.start) : bisect.bisect_left(steps, old.stop)
                ]
                template.slots += (replace(s, step=s.step - old.start + start) for s in own)

        current.postponed = postponed = []
        for node in nodes:
            postponed.append(functools.partial(begin, node))
            if isinstance(node, FusedKernel) and node.origin:
                node.origin.lower()
            elif isinstance(node, FusedKernel):
                for piece in node.pieces(current.device) or ():
                    launch_kernel(current.device, piece)
            elif isinstance(node, Spliced | Operator):
                (node.operator if isinstance(node, Spliced) else node).lower()
        current.postponed = None
        for step in postponed:
            step()
        return starts

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        self._recording.graph = None
        try:
            yield
        finally:
            self._recording.graph = self


def _as_node(first: Any, *others: Any) -> Operator | None:
    """The node for the arguments of a deferrable call, if the fuser can do anything with it."""
    if isinstance(first, Product):
        return MatMul(first)
    return _as_map(first, *others) if isinstance(first, Body) else Reduce(first, *others)


def _as_map(body: Body, inputs: Sequence[Input], out: Tensor) -> Map | None:
    if body is not COPY and (body.shader not in _FORMULAS or body.defines.get("OVERLOADS")):
        return None
    node = Map(body, inputs, out)
    out, *sources = in_memory_order([out, *node.sources()])
    return replace(node.reading(lambda _: sources.pop(0)), out=out)


def _opaque(
    steps: range, dispatch: Dispatch, storages: Sequence[Storage], read_only: Collection[Storage]
) -> Opaque:
    """A user's shader may also print, report or fill a texture, so it is never dropped."""
    is_known = Path(dispatch.name).is_relative_to(include_dir() / "ops")
    blocks = dispatch.program.reflection.storage_blocks
    written = {block.binding for block in blocks if argument_name(block) in WRITTEN}
    reads, writes = [], []
    for binding, slot, start, size in dispatch.ranges:
        reads.append(view := View(storages[slot], dense((size,), UINT8).shifted(start)))
        is_written = binding in written if is_known else view.storage not in read_only
        writes += [view] * is_written
    return Opaque(steps, reads, writes, has_effect=not is_known)
