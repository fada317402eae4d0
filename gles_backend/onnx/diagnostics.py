"""Running a model node by node: for a progress bar, a profile, or to find a NaN."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..gl.device import Device, driver_of
from ..runtime.profile import profile
from ..runtime.replay import InstrumentedPlan, Plan
from ..tensor.dtypes import DType
from .graph import Array, Graph, Node
from .loading import Model
from .planner import Step
from .precision import widen_chains
from .session import Session, require_support

# Given the items of a stage and its name, yields the items as the work on each begins.
Track = Callable[[Sequence[Any], str], Iterable[Any]]


@dataclass(frozen=True)
class Timed:
    """A step, and the time of its dispatches."""

    step: Step
    seconds: float


class SteppedSession(Session):
    """With `finite`, nothing is fused, and the first NaN or infinity raises `NotFiniteError`."""

    def __init__(self, model: Model, device: Device | None = None, finite: bool = False) -> None:
        self._finite = finite
        super().__init__(model, device)
        require_support(self)

    def _optimize(self, graph: Graph, kept: Collection[Node]) -> None:
        if self._finite:
            widen_chains(graph, kept)
        else:
            super()._optimize(graph, kept)

    def input_dtype(self, name: str) -> DType:
        return self._dtypes[self._inputs[name]]

    def run_steps(
        self, feeds: Mapping[str, Any], track: Track = lambda items, _: items
    ) -> tuple[list[Array], list[Timed]]:
        """All outputs, and the time of each step."""
        results, device = self._select(None), self._planner.device
        recorded, slots = self._prepare(
            results, feeds, self._finite, lambda nodes: track(nodes, "planning")
        )
        plan = recorded.plan
        held = (*plan.constants, *map(driver_of(device).pool.allocate, plan.allocations))
        plan = replace(plan, constants=held, allocations=(), cost=0)
        timings, done = [], 0
        for step in track(recorded.steps, "running"):
            _part(plan, range(done, step.dispatches.start)).run(device, slots, None)
            with profile(device) as timed:
                _part(plan, step.dispatches).run(device, slots, None)
            timings.append(Timed(step, timed.seconds))
            done = step.dispatches.stop
        tensors = _part(plan, range(done, len(plan.dispatches))).run(device, slots, None)
        return self._download(results, recorded.outputs(tensors)), timings


def _part(plan: Plan, kept: range) -> Plan:
    """A plan of some of the dispatches."""
    part = replace(plan, dispatches=plan.dispatches[kept.start : kept.stop])
    if not isinstance(part, InstrumentedPlan):
        return part
    reports = (
        replace(
            launch, steps=range(launch.steps.start - kept.start, launch.steps.stop - kept.start)
        )
        for launch in part.reports
        if launch.steps.start in kept
    )
    return replace(part, reports=tuple(reports))
