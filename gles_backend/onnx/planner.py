"""Walking a graph to record it as one plan."""

from __future__ import annotations

import functools
import threading
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper

from ..errors import ArgumentError, Error, RangeError
from ..gl.device import Device
from ..gl.pool import Storage, capacity_for
from ..ops.elementwise.convert import astype
from ..ops.layout.copying import concatenate, copy
from ..ops.reduce.reduce import any_true
from ..runtime.plan import record, recording
from ..runtime.replay import Plan
from ..tensor.access import layout_of, storage_of
from ..tensor.dtypes import FLOAT32
from ..tensor.tensor import Tensor
from ..tensor.transfer import upload
from .folding import fold
from .graph import INT64, Array, Graph, Node, UnsupportedError, needed_for, present
from .operators import OPERATORS
from .operators.table import OVERFLOW, Operator
from .placement import place

Value = Tensor | Array
Progress = Callable[[Sequence[Node]], Iterable[Node]]


class NotFiniteError(Error):
    """A node's output has a NaN or an infinity, in a run that looks for them."""


@dataclass(frozen=True)
class Step:
    """A node that the device runs, and its part of the plan's dispatches."""

    node: Node
    shape: tuple[int, ...]
    dispatches: range


@dataclass(frozen=True)
class Recorded:
    """If there are `faults`, the plan's last result has a flag for each."""

    plan: Plan
    steps: tuple[Step, ...]
    faults: tuple[tuple[type[Error], str], ...]

    @property
    def nbytes(self) -> int:
        """All device memory that a run takes besides its feeds: weights, temporaries, outputs."""
        sizes = (*(storage.nbytes for storage in self.plan.constants), *self.plan.allocations)
        return sum(map(capacity_for, sizes))

    def outputs(self, results: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """The outputs among a run's results. This waits for the device if a flag may be set."""
        if not self.faults:
            return results
        for at in np.flatnonzero(results[-1].numpy()):
            kind, message = self.faults[at]
            raise kind(message)
        return results[:-1]


class Planner:
    """A graph on a device. Each weight moves there once, when the first plan needs it."""

    def __init__(self, graph: Graph, device: Device) -> None:
        self.graph, self.device = graph, device
        self.placement = place(graph)
        self.weights: dict[int, Tensor] = {}
        self._lock = threading.Lock()
        self._read_by_host = {
            value
            for node in graph.nodes
            if node.op in OPERATORS or node in self.placement.host_nodes
            for at, value in enumerate(node.inputs)
            if node in self.placement.host_nodes or OPERATORS[node.op].reads_on_host(at)
        }.union(condition for node in graph.nodes for condition, _ in node.guards)

    def weight(self, value: int) -> Tensor:
        """The host's copy goes at once, so that a model is never held twice."""
        if value not in self.weights:
            self.weights[value] = _upload(self.graph.constants[value], self.device)
            if value not in self._read_by_host:
                del self.graph.constants[value]
        return self.weights[value]

    def record(
        self,
        feeds: Mapping[int, Value],
        slots: dict[Storage, int],
        results: Sequence[int],
        *,
        finite: bool = False,
        progress: Progress = iter,
    ) -> Recorded:
        """With `finite`, a NaN or an infinity in any node's output is a fault."""
        with self._lock:
            recorder = _Recorder(self, feeds, finite)
            self.placement.require_support(needed := needed_for(results, self.graph.nodes))
            nodes = progress(needed)
            plan = record(self.device, slots, lambda: recorder.run(nodes, results), None)
        return Recorded(plan, tuple(recorder.steps), tuple(recorder.faults))


class _Recorder:
    def __init__(self, planner: Planner, feeds: Mapping[int, Value], finite: bool) -> None:
        self._planner, self._graph, self._finite = planner, planner.graph, finite
        known: list[Any] = [dict(feeds), planner.graph.constants, planner.weights]
        self._values: MutableMapping[int, Value] = ChainMap(*known)
        self._uploads: dict[int, Tensor] = {}
        self._flags: list[Tensor] = []
        self.steps: list[Step] = []
        self.faults: list[tuple[type[Error], str]] = []

    def run(self, nodes: Iterable[Node], results: Sequence[int]) -> tuple[Tensor, ...]:
        for node in nodes:
            if all(self._host(value).any() == wanted for value, wanted in node.guards):
                self._visit(node)
        outputs: list[Tensor] = []
        taken = set(recording().inputs)
        for tensor in map(self._tensor, results):
            # The caller owns its outputs, so none may share memory with a weight, feed or other.
            storage = storage_of(tensor)
            is_shared = storage.buffer or storage in taken
            taken.add(storage)
            is_whole = (
                layout_of(tensor).is_contiguous and layout_of(tensor).nbytes == storage.nbytes
            )
            outputs.append(tensor if is_whole and not is_shared else copy(tensor))
        return (*outputs, concatenate(self._flags)) if self._flags else tuple(outputs)

    def _visit(self, node: Node) -> None:
        dispatches = recording().dispatches
        first = len(dispatches)
        try:
            results = self._compute(node)
        except (Error, ValueError, TypeError, IndexError, ArithmeticError) as error:
            given = (self._values.get(value) for value in present(node.inputs))
            shapes = ", ".join(str(value.shape) for value in given if value is not None)
            message = f"{node.label} cannot run on inputs of shape {shapes}: {error}"
            raise (type(error) if isinstance(error, Error) else ArgumentError)(message) from None
        outputs = {v: result for v, result in zip(node.outputs, results, strict=False) if v}
        self._values.update(outputs)
        if len(dispatches) > first:
            self.steps.append(Step(node, results[0].shape, range(first, len(dispatches))))
        if self._finite:
            for value in filter(self._graph.is_float, outputs):
                flag = any_true("!gb_is_finite(a)", self._tensor(value))
                self._forbid(node, flag, NotFiniteError, "its output has a NaN or an infinity")

    def _compute(self, node: Node) -> Sequence[Value]:
        is_on_host = node in self._planner.placement.host_nodes
        if node.op == "If":
            condition, *branches = present(node.inputs)
            chosen = OPERATORS["If"].function(bool(self._host(condition)), *branches)
            return [self._values[chosen] if is_on_host else self._tensor(chosen)]
        if node.op in ("Shape", "Size"):
            return self._call(OPERATORS[node.op], node, [self._values[node.inputs[0] or 0]])
        if is_on_host:
            arrays = [self._host(value) if value else None for value in node.inputs]
            code = self._graph.element_types[present(node.outputs)[0]]
            return fold(node, arrays, helper.tensor_dtype_to_np_dtype(code))

        operator = OPERATORS[node.op]
        inputs = [
            value and self._input(operator, at, value) for at, value in enumerate(node.inputs)
        ]
        results = self._call(operator, node, inputs)
        if operator.overflows and self._graph.dtype(node.outputs[0]) == INT64:
            floats = [astype(x, FLOAT32) if isinstance(x, Tensor) else x for x in inputs]
            (rough,) = self._call(operator, node, floats)
            flag = any_true("!gb_is_finite(a) || abs(a - float(b)) > 1e9", rough, results[0])
            self._forbid(node, flag, RangeError, OVERFLOW)
        return results

    def _input(self, operator: Operator, position: int, value: int) -> Any:
        if position in operator.host_positions:
            return self._host(value).tolist()
        return self._values[value] if operator.reads_on_host(position) else self._tensor(value)

    def _call(self, operator: Operator, node: Node, inputs: Sequence[Any]) -> Sequence[Any]:
        keywords = operator.keywords(
            node,
            version=node.version,
            outputs=len(node.outputs),
            result_dtype=self._graph.dtype(node.outputs[0]),
            forbid=functools.partial(self._forbid, node),
        )
        results = operator.function(*inputs, **keywords)
        return results if isinstance(results, list | tuple) else [results]

    def _forbid(self, node: Node, flag: Tensor, kind: type[Error], message: str) -> None:
        self._flags.append(flag.reshape(1))
        self.faults.append((kind, f"{node.label}: {message}"))

    def _host(self, value: int) -> Array:
        array = self._values[value]
        assert isinstance(array, np.ndarray), "placement keeps such values on the host"
        return array

    def _tensor(self, value: int) -> Tensor:
        given, planner = self._values[value], self._planner
        if isinstance(given, Tensor):
            return given
        if value in self._graph.constants:
            return planner.weight(value)
        if value not in self._uploads:
            self._uploads[value] = _upload(given, planner.device)
        return self._uploads[value]


def _upload(array: Array, device: Device) -> Tensor:
    try:
        return upload(array, device)
    except RangeError as error:
        raise UnsupportedError(f"int64 is held as int32, and {error}") from None
