"""Running a graph: the plan of each stage in turn, and the loops between them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..cache import Cache
from ..errors import ArgumentError, LimitError
from ..gl.device import Device
from ..gl.pool import Storage
from ..ops.layout.copying import concatenate
from ..runtime.relocation import at_origin, relocated
from ..runtime.sizes import SizedRecordings, resized, sizes_of
from ..tensor.access import layout_of, storage_of, with_layout
from ..tensor.tensor import Tensor
from .graph import INT64, Array, Graph, Node, UnsupportedError, integers, needed_for
from .placement import MAX_SHAPE_VALUES
from .planner import Planner, Progress, Recorded, Value, to_device
from .stages import Stage, schedule

MAX_PLANS = 64  # for each stage
MAX_TRIP_COUNT = 1 << 20
MAX_ITERATIONS = 10_000  # of a loop with no trip count, or with a larger one


@dataclass(frozen=True)
class Options:
    """With `finite`, a NaN or an infinity in any node's output is a fault.

    `progress` sees the nodes as they are planned, and `launch` takes the place of running a plan.
    """

    finite: bool = False
    progress: Progress = iter
    launch: Callable[[Recorded, dict[Storage, int]], tuple[Tensor, ...]] | None = None


class Program:
    """A graph on a device. With `is_for_user`, its results share memory with nothing."""

    def __init__(self, graph: Graph, device: Device, is_for_user: bool = True) -> None:
        self.planner, self._is_for_user = Planner(graph, device), is_for_user
        self._constants = frozenset(graph.constants)
        self._schedules: Cache[list[Stage]] = Cache(MAX_PLANS)
        usable = [node for node in graph.nodes if node not in self.planner.placement.blocked]
        room = MAX_PLANS * len(self._schedule(usable, ()))
        self.plans: Cache[Recorded] = Cache(room)
        self._recordings: Cache[SizedRecordings[Recorded]] = Cache(room)
        self._bodies = {
            node: Program(node.attributes["body"], device, False)
            for node in usable
            if node.op == "Loop"
        }

    def run(
        self, results: tuple[int, ...], feeds: Mapping[int, Value], options: Options
    ) -> list[Value]:
        stages = self._schedules.get(results)
        if not stages:
            nodes = needed_for(results, self.planner.graph.nodes)
            self.planner.placement.require_support(nodes)
            stages = self._schedules.put(results, self._schedule(nodes, results))
        values = dict(feeds)
        for stage in stages:
            made = self._run_stage(stage, values, options) if stage.outputs else []
            if stage.is_final:
                return [value for _, value in made]
            values.update(made)
            for loop in stage.loops:
                if all(_is_true(self._find(v, values)) == wanted for v, wanted in loop.guards):
                    given = [self._find(value, values) if value else None for value in loop.inputs]
                    outputs = self._bodies[loop].repeat(loop, given, options)
                    values.update(zip(loop.outputs, outputs, strict=True))  # type: ignore[arg-type]
        return [self._find(value, values) for value in results]

    def _schedule(self, nodes: Sequence[Node], results: Sequence[int]) -> list[Stage]:
        return schedule(nodes, results, self.planner.placement, self._constants, self._is_for_user)

    def _find(self, value: int, values: Mapping[int, Value]) -> Value:
        return values[value] if value in values else self.planner.constant(value)

    def _run_stage(
        self, stage: Stage, values: Mapping[int, Value], options: Options
    ) -> list[tuple[int, Value]]:
        device = self.planner.device
        inputs = [value for value in stage.inputs if value in values]  # not from an idle branch
        given = [
            self._as_array(value, values[value], stage)
            if value in stage.arrays
            else self._as_tensor(values[value])
            for value in inputs
        ]
        moved = at_origin(device, given) or given
        layouts, slots = _describe(moved)
        recorded = self.plans.get(key := (stage, options.finite, *inputs, *layouts))
        if not recorded:
            feeds = dict(zip(inputs, moved, strict=True))
            recorded = self.plans.put(key, self._plan(stage, feeds, slots, options))
        if moved is not given:
            regions, (_, slots) = slots, _describe(given)
            recorded = replace(recorded, plan=relocated(recorded.plan, regions, slots))
        if options.launch:
            return recorded.finish(options.launch(recorded, slots))
        return recorded.finish(recorded.plan.run(device, slots, None))

    def _plan(
        self, stage: Stage, feeds: dict[int, Value], slots: dict[Storage, int], options: Options
    ) -> Recorded:
        """From a recording for other sizes if one serves these too, or else from a new one."""
        device, sizes = self.planner.device, [_sizes(given) for given in feeds.values()]

        def record(numbers: Sequence[int]) -> Recorded:
            rest = iter(numbers)
            given = {
                value: _resized(feed, [next(rest) for _ in own])
                for (value, feed), own in zip(feeds.items(), sizes, strict=True)
            }
            return self.planner.record(stage, given, slots, options.finite, options.progress)

        flat = list(itertools.chain(*sizes))
        if device.check or device.tune:  # reports and timings belong to one size
            return record(flat)
        kinds = (_kind(given, slots) for given in feeds.values())
        key = (stage, options.finite, *feeds, *kinds, *map(len, sizes))
        known = self._recordings.get(key) or self._recordings.put(key, SizedRecordings(flat))
        return known.get(flat, record)

    def _as_array(self, value: int, given: Value, stage: Stage) -> Array:
        if isinstance(given, np.ndarray) and value not in self.planner.graph.inputs:
            return given
        if given.size > MAX_SHAPE_VALUES:
            reader = next(node for node in stage.nodes if value in node.reads)
            raise UnsupportedError(
                f"{reader.label} makes a shape or branch depend on {given.size} values; the limit "
                f"is {MAX_SHAPE_VALUES}, since data is never computed on the host"
            )
        return np.array(np.asarray(given), self.planner.graph.dtype(value))

    def _as_tensor(self, given: Value) -> Tensor:
        return given if isinstance(given, Tensor) else to_device(given, self.planner.device)

    def repeat(self, loop: Node, given: Sequence[Value | None], options: Options) -> list[Value]:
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
            made = self.run(results, dict(feeds), options)
            state = made[:count]
            if shapes:
                rows.append([self._as_tensor(value)[None] for value in made[count:]])
        if not rows:
            return [*state[1:], *map(np.empty, shapes, map(graph.dtype, results[count:]))]
        if len({tuple(part.shape for part in row) for row in rows}) > 1:
            raise ArgumentError(f"{loop.label} cannot stack results that differ in shape")
        return [*state[1:], *map(concatenate, zip(*rows, strict=True))]


def _is_true(condition: Value) -> bool:
    return bool(np.asarray(condition).any())


def _sizes(given: Value) -> Sequence[int]:
    """The numbers in a feed that may change without a new recording."""
    if isinstance(given, Tensor):
        return sizes_of(layout_of(given))
    return given.ravel().tolist() if _is_shape(given) else ()


def _kind(given: Value, slots: dict[Storage, int]) -> Hashable:
    """All else that a recording depends on."""
    if isinstance(given, Tensor):
        layout = layout_of(given)
        return given.ndim, layout.dtype, layout.quant, layout.padding, slots[storage_of(given)]
    return given.shape, given.dtype, _is_shape(given) or given.tobytes()


def _resized(given: Value, sizes: Sequence[int]) -> Value:
    if isinstance(given, Tensor):
        return with_layout(given, resized(layout_of(given), sizes))
    return integers(sizes).reshape(given.shape) if _is_shape(given) else given


def _is_shape(array: Array) -> bool:
    return array.dtype == INT64 and array.size <= MAX_SHAPE_VALUES


def _describe(feeds: Sequence[Value]) -> tuple[list[Hashable], dict[Storage, int]]:
    """What a plan depends on, and the slot of each storage."""
    key: list[Hashable] = []
    slots: dict[Storage, int] = {}
    for given in feeds:
        if isinstance(given, Tensor):
            key += layout_of(given), slots.setdefault(storage_of(given), len(slots))
        else:
            key += given.shape, given.tobytes()
    return key, slots
