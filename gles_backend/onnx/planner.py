"""Walking a stage of a graph to record it as one plan."""

from __future__ import annotations

import functools
import itertools
import math
import threading
from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
from onnx import helper

from ..errors import ArgumentError, Error
from ..gl.device import Device
from ..gl.memory.pool import Storage
from ..graph.graph import Fuser
from ..ops.axes import take
from ..ops.elementwise.convert import astype
from ..ops.elementwise.formula import as_dtype
from ..ops.layout.copying import concatenate, copy
from ..ops.matmul.codes import is_packed
from ..ops.reduce.reduce import any_true
from ..runtime.family import family_of
from ..runtime.guards import Fault
from ..runtime.progress import tracked
from ..runtime.recording import forbid, recording
from ..runtime.recordings import plan_constant
from ..tensor.access import layout_of, storage_of
from ..tensor.dtypes import INT32, DType
from ..tensor.tensor import Tensor
from ..tensor.transfer import upload
from .attention import Chain
from .graph import INT64, Array, Graph, Node, integers, present
from .operators import OPERATORS
from .operators.table import Counted, Operator
from .placement import place
from .shape_arithmetic import as_array, as_numbers, compute
from .stages import Stage
from .weights import output_axes, upload_for_products

Value = Tensor | Array


class NotFiniteError(Error):
    """A node's output has a NaN or an infinity, in a run that looks for them."""


@dataclass(frozen=True)
class PlannedNode:
    """A node that the device runs, and its part of the plan's dispatches."""

    node: Node
    shape: tuple[int, ...]
    dispatches: range


@dataclass(frozen=True)
class Outputs:
    """What a stage's plan returns after its tensors, which are the values in `tensors`.

    `arrays` holds those that the host made. If there are `counted` results, one more tensor has a
    length for each; `counted` gives the place of such a result, and its axis.
    """

    steps: tuple[PlannedNode, ...]
    tensors: tuple[int, ...]
    arrays: tuple[tuple[int, Array], ...]
    counted: tuple[tuple[int, int], ...]

    def named(self, results: Sequence[Tensor]) -> list[tuple[int, Value]]:
        """The stage's outputs. This waits for the device if there is a length to read."""
        tensors = list(results)
        lengths = tensors.pop().numpy().tolist() if self.counted else ()
        for (at, axis), length in zip(self.counted, lengths, strict=True):
            tensors[at] = take(tensors[at], axis, None, length)
        return [*zip(self.tensors, tensors, strict=True), *self.arrays]


class HostFeed(NamedTuple):
    """An array that decides shapes or branches. Without `contents`, operands hold its integers."""

    shape: tuple[int, ...]
    dtype: DType
    contents: bytes | None


class Planner:
    """The planned function for the stages of a graph.

    Each weight moves to the device once, when the first plan needs it.
    """

    has_open_sizes = True

    def __init__(self, graph: Graph, device: Device) -> None:
        self.graph, self.device = graph, device
        self.placement = place(graph)
        self.weights: dict[int, Tensor] = {}
        self._lock = threading.Lock()
        self._output_axes = output_axes(graph) if family_of(device).packs_operands else {}
        self._read_by_host = {
            value
            for node in graph.nodes
            for value in (*self.placement.host_reads(node), *_known_values(node))
        }

    def weight(self, value: int) -> Tensor:
        """Upload a weight and free the host's copy, unless it is a scalar or the host reads it."""
        if value not in self.weights:
            array, axis = self.graph.constants[value], self._output_axes.get(value)
            self.weights[value] = (
                upload(array, self.device)
                if axis is None
                else upload_for_products(array, axis, self.device)
            )
            storage_of(self.weights[value]).is_shared = True
            if value not in self._read_by_host and self.weights[value].size > 1:
                del self.graph.constants[value]
        return self.weights[value]

    def constant(self, value: int) -> Value:
        with self._lock:
            return self.weights[value] if value in self.weights else self.graph.constants[value]

    def __call__(
        self,
        _: Device,
        *operands: Any,
        stage: Stage,
        feeds: tuple[tuple[int, HostFeed | None], ...],
        finite: bool,
    ) -> tuple[Any, ...]:
        """With `finite`, a NaN or an infinity in any node's output is a fault."""
        rest, given = iter(operands), dict[int, Any]()
        for value, host in feeds:
            if not host:
                given[value] = next(rest)
            elif host.contents is None:
                sizes = list(itertools.islice(rest, math.prod(host.shape)))
                given[value] = integers(sizes).reshape(host.shape)
            else:
                given[value] = np.frombuffer(host.contents, host.dtype).reshape(host.shape)
        with self._lock:
            recording().allows_half = self.graph.allows_half
            try:
                return _Recorder(self, given, finite).run(stage)
            finally:
                recording().allows_half = False  # a Program's recording goes on


class _Recorder:
    def __init__(self, planner: Planner, feeds: Mapping[int, Value], finite: bool) -> None:
        self._planner, self._graph, self._finite = planner, planner.graph, finite
        known: list[Any] = [dict(feeds), planner.graph.constants, planner.weights]
        self._values: MutableMapping[int, Any] = ChainMap(*known)
        self._fed = {storage_of(given) for given in feeds.values() if isinstance(given, Tensor)}
        self._uploads: dict[int, Tensor] = {}
        self._flags: list[Tensor] = []
        self._counts: list[Tensor] = []
        self.steps: list[PlannedNode] = []
        self.tensors: list[int] = []
        self.arrays: list[tuple[int, Array]] = []
        self.counted: list[tuple[int, int]] = []
        self._faults: list[Fault] = []

    def run(self, stage: Stage) -> tuple[Any, ...]:
        """Within `record` the nodes join the Program's graph, and have no steps of their own."""
        outer, self._makers = recording().graph, {node.outputs[0]: node for node in stage.nodes}
        self._fuser = cast(Fuser, outer) if outer else Fuser()
        results = self._results(stage)
        lowered = [] if outer else self._fuser.finish(results, not self._finite)
        parts = _fused_steps(self.steps, lowered), self.tensors, self.arrays, self.counted
        return *results, Outputs(*map(tuple, parts))  # type: ignore[arg-type]

    def _results(self, stage: Stage) -> tuple[Tensor, ...]:
        for node in tracked(stage.nodes, "planning"):
            if not all(
                as_array(self._host(value)).any() == wanted for value, wanted in node.guards
            ):
                continue
            if node not in stage.chains:
                self._visit(node)
            elif node is stage.chains[node][-1]:
                self._visit_chain(stage.chains[node])
        results, taken = list[Tensor](), self._fed
        for value in filter(self._values.__contains__, stage.outputs):
            made = self._values[value]
            if not isinstance(made, Tensor | Counted) and not stage.is_final:
                self.arrays.append((value, as_array(made)))
                continue
            if isinstance(made, Counted):
                self.counted.append((len(results), made.axis))
                self._counts.append(as_dtype(made.count, INT32).reshape(1))
            tensor = (
                self._typed(value, made.tensor)
                if isinstance(made, Counted)
                else self._tensor(value)
            )
            tensor = copy(tensor) if is_packed(tensor) else tensor
            self.tensors.append(value)
            results.append(_owned(tensor, taken) if stage.is_final else tensor)
        if self._flags:  # one read serves them all
            forbid(concatenate(self._flags), *self._faults)
        return (*results, concatenate(self._counts)) if self._counts else tuple(results)

    def _visit_chain(self, chain: tuple[Node, ...]) -> None:
        """See attention.py. A search for NaN has to see every node's result."""
        attention = Chain(self._graph, self._makers, self._values, self._tensor)
        first, last = self._fuser.position, chain[-1]
        if self._finite or (result := attention.compute(chain)) is None:
            for node in chain:
                self._visit(node)
            return
        self._values[last.outputs[0] or 0] = result
        node = replace(last, op="Attention", label=f"Attention ending in {last.label}")
        self.steps.append(PlannedNode(node, result.shape, range(first, self._fuser.position)))

    def _visit(self, node: Node) -> None:
        first = self._fuser.position
        try:
            results = self._compute(node)
        except (Error, ValueError, TypeError, IndexError, ArithmeticError) as error:
            given = (self._values.get(value) for value in present(node.inputs))
            shapes = ", ".join(str(value.shape) for value in given if value is not None)
            message = f"{node.label} cannot run on inputs of shape {shapes}: {error}"
            raise (type(error) if isinstance(error, Error) else ArgumentError)(message) from None
        outputs = {v: result for v, result in zip(node.outputs, results, strict=False) if v}
        self._values.update(outputs)
        if self._fuser.position > first:
            shape = getattr(results[0], "tensor", results[0]).shape
            self.steps.append(PlannedNode(node, shape, range(first, self._fuser.position)))
        if self._finite:
            counts = isinstance(results[0], Counted)  # it only selects, and the rest is undefined
            for value in (v for v in outputs if self._graph.is_float(v) and not counts):
                flag = any_true("!gb_is_finite(a)", self._tensor(value))
                self._forbid(node, flag, NotFiniteError, "its output has a NaN or an infinity")

    def _compute(self, node: Node) -> Sequence[Any]:
        is_on_host = node in self._planner.placement.host_nodes
        if node.op == "If":
            condition, *branches = present(node.inputs)
            chosen = OPERATORS["If"].function(as_array(self._host(condition)).any(), *branches)
            return [self._values[chosen] if is_on_host else self._tensor(chosen)]
        if node.op in ("Shape", "Size"):
            return self._call(OPERATORS[node.op], node, [self._values[node.inputs[0] or 0]])
        if is_on_host:
            arrays = [self._host(value) if value else None for value in node.inputs]
            code = self._graph.element_types[present(node.outputs)[0]]
            return compute(node, arrays, helper.tensor_dtype_to_np_dtype(code))

        operator = OPERATORS[node.op]
        inputs = [
            value and self._input(operator, node, at, value) for at, value in enumerate(node.inputs)
        ]
        return self._call(operator, node, inputs)

    def _input(self, operator: Operator, node: Node, position: int, value: int) -> Any:
        if operator.takes_numbers and len(node.inputs) == 2:
            array, other = self._graph.constant(value), self._values[node.inputs[1 - position] or 0]
            is_number = array is not None and not array.ndim and array.dtype.kind == "f"
            if is_number and isinstance(other, Tensor) and other.dtype == self._graph.dtype(value):
                return self._values[value].item()
        if position in operator.host_positions:
            return as_numbers(self._host(value))
        if position in operator.known_positions:
            return as_array(self._values[value])
        return self._tensor(value)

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
        self._faults.append(Fault(kind, f"{node.label}: {message}"))

    def _host(self, value: int) -> Any:
        array = self._values[value]
        assert not isinstance(array, Tensor), "placement keeps such values on the host"
        return array

    def _typed(self, value: int, tensor: Tensor) -> Tensor:
        """Positions are int32 on the device, and int64 in a model."""
        is_narrow = tensor.dtype == INT32 and self._graph.dtype(value) == INT64
        return astype(tensor, INT64) if is_narrow else tensor

    def _tensor(self, value: int) -> Tensor:
        given, planner = self._values[value], self._planner
        if isinstance(given, Tensor):
            return self._typed(value, given)
        if value in self._graph.constants:
            return planner.weight(value)
        if value not in self._uploads:
            self._uploads[value] = plan_constant(upload, as_array(given))
        return self._uploads[value]


def _fused_steps(
    steps: Sequence[PlannedNode], lowered: Sequence[tuple[Sequence[int], range]]
) -> list[PlannedNode]:
    """`steps` count the fuser's positions. Nodes that share their dispatches become one step."""
    owners = {at: number for number, step in enumerate(steps) for at in step.dispatches}
    runs = [(sorted({owners[at] for at in own if at in owners}), run) for own, run in lowered]
    fused = []
    for numbers, group in itertools.groupby(runs, lambda pair: pair[0]):
        if numbers:
            own, last = [run for _, run in group], steps[numbers[-1]]
            node = replace(last.node, label=" + ".join(steps[n].node.label for n in numbers))
            fused.append(PlannedNode(node, last.shape, range(own[0].start, own[-1].stop)))
    return fused


def _known_values(node: Node) -> list[int]:
    known = OPERATORS[node.op].known_positions if node.op in OPERATORS else ()
    return present(value for at, value in enumerate(node.inputs) if at in known)


def _owned(tensor: Tensor, taken: set[Storage]) -> Tensor:
    """The user owns the outputs, so none may share memory with a weight, a feed or another."""
    storage, layout = storage_of(tensor), layout_of(tensor)
    is_shared = storage in taken or storage.buffer
    taken.add(storage)
    is_own = not is_shared and layout.is_contiguous and layout.nbytes == storage.nbytes
    return tensor if is_own else copy(tensor)
