"""Walking a stage of a graph to record it as one plan."""

from __future__ import annotations

import functools
import itertools
import threading
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from onnx import helper

from ..errors import ArgumentError, Error, RangeError
from ..gl.device import Device
from ..gl.pool import Storage, capacity_for
from ..graph.graph import Graph as Fuser
from ..ops.axes import take
from ..ops.elementwise.convert import astype
from ..ops.elementwise.formula import as_dtype
from ..ops.layout.copying import concatenate, copy
from ..ops.matmul.codes import is_packed
from ..ops.reduce.reduce import any_true
from ..runtime.plan import record, recording
from ..runtime.replay import Plan
from ..runtime.sizes import plan_constant
from ..tensor.access import layout_of, storage_of
from ..tensor.dtypes import FLOAT32, INT32
from ..tensor.tensor import Tensor
from ..tensor.transfer import upload
from .attention import Chain
from .graph import INT64, Array, Graph, Node, UnsupportedError, present
from .operators import OPERATORS
from .operators.table import OVERFLOW, Counted, Operator
from .placement import place
from .shape_arithmetic import as_array, as_numbers, compute
from .stages import Stage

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
    """The plan's results are the values in `tensors`, and `arrays` holds those that the host made.

    If there are `faults` or `counted` results, one more has a flag or a length for each.
    `counted` gives the place of such a result, and its axis.
    """

    plan: Plan
    steps: tuple[Step, ...]
    tensors: tuple[int, ...]
    arrays: tuple[tuple[int, Array], ...]
    faults: tuple[tuple[type[Error], str], ...]
    counted: tuple[tuple[int, int], ...]

    @property
    def nbytes(self) -> int:
        """All device memory that a run takes besides its feeds: weights, temporaries, outputs."""
        sizes = (*(storage.nbytes for storage in self.plan.constants), *self.plan.allocations)
        return sum(map(capacity_for, sizes))

    def finish(self, results: tuple[Tensor, ...]) -> list[tuple[int, Value]]:
        """The stage's outputs. This waits for the device if there is a flag or a length to read."""
        tensors = list(results)
        if self.faults or self.counted:
            numbers = tensors.pop().numpy().tolist()
            for (kind, message), is_set in zip(self.faults, numbers, strict=False):
                if is_set:
                    raise kind(message)
            for (at, axis), length in zip(self.counted, numbers[len(self.faults) :], strict=True):
                tensors[at] = take(tensors[at], axis, None, length)
        return [*zip(self.tensors, tensors, strict=True), *self.arrays]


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
            for value in (*self.placement.host_reads(node), *_known_values(node))
        }

    def weight(self, value: int) -> Tensor:
        """The host's copy goes at once, so that a model is never held twice. Scalars stay."""
        if value not in self.weights:
            self.weights[value] = to_device(self.graph.constants[value], self.device)
            if value not in self._read_by_host and self.weights[value].size > 1:
                del self.graph.constants[value]
        return self.weights[value]

    def constant(self, value: int) -> Value:
        with self._lock:
            return self.weights[value] if value in self.weights else self.graph.constants[value]

    def record(
        self,
        stage: Stage,
        feeds: Mapping[int, Value],
        slots: dict[Storage, int],
        finite: bool,
        progress: Progress,
    ) -> Recorded:
        with self._lock:
            recorder = _Recorder(self, feeds, finite)
            plan = record(self.device, slots, lambda: recorder.run(stage, progress), None)
        parts = recorder.steps, recorder.tensors, recorder.arrays, recorder.faults, recorder.counted
        return Recorded(plan, *map(tuple, parts))  # type: ignore[arg-type]


class _Recorder:
    def __init__(self, planner: Planner, feeds: Mapping[int, Value], finite: bool) -> None:
        self._planner, self._graph, self._finite = planner, planner.graph, finite
        known: list[Any] = [dict(feeds), planner.graph.constants, planner.weights]
        self._values: MutableMapping[int, Any] = ChainMap(*known)
        self._uploads: dict[int, Tensor] = {}
        self._flags: list[Tensor] = []
        self._counts: list[Tensor] = []
        self.steps: list[Step] = []
        self.tensors: list[int] = []
        self.arrays: list[tuple[int, Array]] = []
        self.counted: list[tuple[int, int]] = []
        self.faults: list[tuple[type[Error], str]] = []

    def run(self, stage: Stage, progress: Progress) -> tuple[Tensor, ...]:
        self._fuser, self._makers = Fuser(), {node.outputs[0]: node for node in stage.nodes}
        results = self._results(stage, progress)
        self.steps = _fused_steps(self.steps, self._fuser.finish(results, not self._finite))
        return results

    def _results(self, stage: Stage, progress: Progress) -> tuple[Tensor, ...]:
        for node in progress(stage.nodes):
            if not all(
                as_array(self._host(value)).any() == wanted for value, wanted in node.guards
            ):
                continue
            if node not in stage.chains:
                self._visit(node)
            elif node is stage.chains[node][-1]:
                self._visit_chain(stage.chains[node])
        results, taken = list[Tensor](), set(recording().inputs)
        for value in filter(self._values.__contains__, stage.outputs):
            made = self._values[value]
            if not isinstance(made, Tensor | Counted) and not stage.is_final:
                self.arrays.append((value, as_array(made)))
                continue
            if isinstance(made, Counted):
                self.counted.append((len(results), made.axis))
                self._counts.append(as_dtype(made.count, INT32).reshape(1))
            tensor = made.tensor if isinstance(made, Counted) else self._tensor(value)
            tensor = copy(tensor) if is_packed(tensor) else tensor
            self.tensors.append(value)
            results.append(_owned(tensor, taken) if stage.is_final else tensor)
        numbers = self._flags + self._counts
        return (*results, concatenate(numbers)) if numbers else tuple(results)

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
        self.steps.append(Step(node, result.shape, range(first, self._fuser.position)))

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
            self.steps.append(Step(node, shape, range(first, self._fuser.position)))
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
        results = self._call(operator, node, inputs)
        if operator.overflows and self._graph.dtype(node.outputs[0]) == INT64:
            floats = [astype(x, FLOAT32) if isinstance(x, Tensor) else x for x in inputs]
            (rough,) = self._call(operator, node, floats)
            flag = any_true("!gb_is_finite(a) || abs(a - float(b)) > 1e9", rough, results[0])
            self._forbid(node, flag, RangeError, OVERFLOW)
        return results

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
        self.faults.append((kind, f"{node.label}: {message}"))

    def _host(self, value: int) -> Any:
        array = self._values[value]
        assert not isinstance(array, Tensor), "placement keeps such values on the host"
        return array

    def _tensor(self, value: int) -> Tensor:
        given, planner = self._values[value], self._planner
        if isinstance(given, Tensor):
            return given
        if value in self._graph.constants:
            return planner.weight(value)
        if value not in self._uploads:
            self._uploads[value] = plan_constant(to_device, as_array(given))
        return self._uploads[value]


def _fused_steps(
    steps: Sequence[Step], lowered: Sequence[tuple[Sequence[int], range]]
) -> list[Step]:
    """`steps` count the fuser's positions. Nodes that share their dispatches become one step."""
    owners = {at: number for number, step in enumerate(steps) for at in step.dispatches}
    runs = [(sorted({owners[at] for at in own if at in owners}), run) for own, run in lowered]
    fused = []
    for numbers, group in itertools.groupby(runs, lambda pair: pair[0]):
        if numbers:
            own, last = [run for _, run in group], steps[numbers[-1]]
            node = replace(last.node, label=" + ".join(steps[n].node.label for n in numbers))
            fused.append(Step(node, last.shape, range(own[0].start, own[-1].stop)))
    return fused


def _known_values(node: Node) -> list[int]:
    known = OPERATORS[node.op].known_positions if node.op in OPERATORS else ()
    return present(value for at, value in enumerate(node.inputs) if at in known)


def _owned(tensor: Tensor, taken: set[Storage]) -> Tensor:
    """The user owns the outputs, so none may share memory with a weight, a feed or another."""
    storage, layout = storage_of(tensor), layout_of(tensor)
    is_shared = storage.buffer or storage in taken
    taken.add(storage)
    is_own = not is_shared and layout.is_contiguous and layout.nbytes == storage.nbytes
    return tensor if is_own else copy(tensor)


def to_device(array: Array, device: Device) -> Tensor:
    try:
        return upload(array, device)
    except RangeError as error:
        raise UnsupportedError(f"int64 is held as int32, and {error}") from None
