"""Running a graph: the plan of each stage in turn, and the loops between them."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..cache import Cache
from ..errors import ArgumentError, LimitError, TraceError
from ..gl.device import Device
from ..ops.layout.copying import concatenate
from ..runtime.plan import Job, forget_with, job_of, run
from ..tensor.tensor import Tensor
from ..tensor.transfer import upload
from .graph import INT64, Array, Graph, Node, UnsupportedError, needed_for
from .operators import OPERATORS
from .placement import MAX_SHAPE_VALUES
from .planner import HostFeed, Planner, Value
from .stages import Stage, schedule

MAX_TRIP_COUNT = 1 << 20
MAX_ITERATIONS = 10_000  # of a loop with no trip count, or with a larger one
_MAX_SCHEDULES = 64  # one for each choice of outputs

Launch = Callable[[Job, Sequence[Any]], tuple[Any, ...]]


def _launch(job: Job, operands: Sequence[Any]) -> tuple[Any, ...]:
    return run(job, operands, is_fused=True)  # type: ignore[no-any-return]


class Runner:
    """A graph on a device. With `is_for_user`, its results share memory with nothing.

    With `finite`, a NaN or an infinity in any node's output is a fault.
    """

    def __init__(
        self, graph: Graph, device: Device, finite: bool = False, is_for_user: bool = True
    ) -> None:
        self.planner, self._finite, self._is_for_user = Planner(graph, device), finite, is_for_user
        self._constants = frozenset(graph.constants)
        self._schedules: Cache[list[Stage]] = Cache(_MAX_SCHEDULES)
        self._bodies = {
            node: Runner(node.attributes["body"], device, finite, False)
            for node in graph.nodes
            if node.op == "Loop" and node not in self.planner.placement.blocked
        }
        forget_with(self, device, self.planner)

    def run(
        self, results: tuple[int, ...], feeds: Mapping[int, Value], launch: Launch = _launch
    ) -> list[Value]:
        stages = self._schedules.get(results)
        if not stages:
            nodes = needed_for(results, self.planner.graph.nodes)
            self.planner.placement.require_support(nodes)
            stages = self._schedules.put(results, self._schedule(nodes, results))
        values = dict(feeds)
        for stage in stages:
            made = self._run_stage(stage, values, launch) if stage.outputs else []
            if stage.is_final:
                return [value for _, value in made]
            values.update(made)
            for loop in stage.loops:
                with _reading_for(loop, "decides by values on the device how often it runs"):
                    self._run_loop(loop, values, launch)
        return [self._find(value, values) for value in results]

    def _run_loop(self, loop: Node, values: dict[int, Value], launch: Launch) -> None:
        if all(_is_true(self._find(v, values)) == wanted for v, wanted in loop.guards):
            given = [self._find(value, values) if value else None for value in loop.inputs]
            outputs = self._bodies[loop].repeat(loop, given, launch)
            values.update(zip(loop.outputs, outputs, strict=True))  # type: ignore[arg-type]

    def _schedule(self, nodes: Sequence[Node], results: Sequence[int]) -> list[Stage]:
        return schedule(nodes, results, self.planner.placement, self._constants, self._is_for_user)

    def _find(self, value: int, values: Mapping[int, Value]) -> Value:
        return values[value] if value in values else self.planner.constant(value)

    def _run_stage(
        self, stage: Stage, values: Mapping[int, Value], launch: Launch
    ) -> list[tuple[int, Value]]:
        operands: list[Any] = [self.planner.device]
        feeds: list[tuple[int, HostFeed | None]] = []
        for value in filter(values.__contains__, stage.inputs):  # not from an idle branch
            if value not in stage.arrays:
                operands.append(self._as_tensor(values[value]))
                feeds.append((value, None))
                continue
            array = self._as_array(value, values[value], stage)
            is_shape = array.dtype == INT64 and array.size <= MAX_SHAPE_VALUES
            operands += array.ravel().tolist() if is_shape else ()
            contents = None if is_shape else array.tobytes()
            feeds.append((value, HostFeed(array.shape, array.dtype, contents)))
        job = job_of(self.planner, stage=stage, feeds=tuple(feeds), finite=self._finite)
        *tensors, outputs = launch(job, operands)
        if not outputs.counted:
            return outputs.named(tensors)  # type: ignore[no-any-return]
        counting = next(n for n in stage.nodes if n.op in OPERATORS and OPERATORS[n.op].counts)
        with _reading_for(counting, "has a result whose shape depends on values"):
            return outputs.named(tensors)  # type: ignore[no-any-return]

    def _as_array(self, value: int, given: Value, stage: Stage) -> Array:
        if isinstance(given, np.ndarray) and value not in self.planner.graph.inputs:
            return given
        host_reads = self.planner.placement.host_reads
        readers = (node for node in stage.nodes if value in host_reads(node))
        reader = next(readers, None) or next((x for x in stage.nodes if value in x.reads), None)
        if reader and given.size > MAX_SHAPE_VALUES:
            raise UnsupportedError(
                f"{reader.label} makes a shape or branch depend on {given.size} values; the limit "
                f"is {MAX_SHAPE_VALUES}, since data is never computed on the host"
            )
        with _reading_for(reader, "makes a shape or branch depend on values on the device"):
            return np.array(np.asarray(given), self.planner.graph.dtype(value))

    def _as_tensor(self, given: Value) -> Tensor:
        return given if isinstance(given, Tensor) else upload(given, self.planner.device)

    def repeat(self, loop: Node, given: Sequence[Value | None], launch: Launch) -> list[Value]:
        """Run this graph as the body of a loop. The host waits only for the condition."""
        graph, shapes = self.planner.graph, loop.attributes["empty_shapes"]
        results = tuple(value for value, _ in graph.outputs)
        count = len(results) - len(shapes)  # the condition, and the carried values
        trips, is_conditional = None if given[0] is None else given[0].item(), given[1] is not None
        state = [np.array(True) if x is None else x for x in given[1 : 1 + count]]
        outside = [value for value in given[1 + count :] if value is not None]
        is_bounded = trips is not None and trips <= MAX_TRIP_COUNT
        rows = []
        for step in itertools.count():
            if (trips is not None and step >= trips) or (is_conditional and not _is_true(state[0])):
                break
            if step == MAX_ITERATIONS and not is_bounded:
                raise LimitError(
                    f"{loop.label} has not ended after {MAX_ITERATIONS} iterations; if it is not "
                    f"endless, give it a trip count of at most {MAX_TRIP_COUNT}"
                )
            feeds = zip(graph.inputs, [np.array(step, INT64), *state, *outside], strict=True)
            made = self.run(results, dict(feeds), launch)
            state = made[:count]
            if shapes:
                rows.append([self._as_tensor(value)[None] for value in made[count:]])
        if not rows:
            return [*state[1:], *map(np.empty, shapes, map(graph.dtype, results[count:]))]
        if len({tuple(part.shape for part in row) for row in rows}) > 1:
            raise ArgumentError(f"{loop.label} cannot stack results that differ in shape")
        return [*state[1:], *map(concatenate, zip(*rows, strict=True))]


@contextlib.contextmanager
def _reading_for(node: Node | None, reason: str) -> Iterator[None]:
    """While a Program is recorded there is nothing to read. The error then names the node."""
    try:
        yield
    except TraceError as error:
        if not node or error.__suppress_context__:  # a node within this loop has been named
            raise
        raise TraceError(
            f"{node.label} {reason}. The host would have to read those in the middle of a run, "
            "which a Program and its export cannot; cut the model before this node"
        ) from None


def _is_true(condition: Value) -> bool:
    return bool(np.asarray(condition).any())
