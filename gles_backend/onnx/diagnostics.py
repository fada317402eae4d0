"""Running a model node by node: for a progress bar, a profile, or to find a NaN."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..gl.device import Device, driver_of
from ..gl.pool import Storage
from ..runtime.profile import profile
from ..tensor.dtypes import DType
from ..tensor.tensor import Tensor
from .graph import Array, Graph
from .loading import Model
from .planner import Recorded, Step
from .program import Options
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

    def __init__(
        self, model: Model | Graph, device: Device | None = None, finite: bool = False
    ) -> None:
        self._fuses = not finite
        super().__init__(model, device)
        require_support(self)

    def input_dtype(self, name: str) -> DType:
        return self._dtypes[self._inputs[name]]

    def run_steps(
        self, feeds: Mapping[str, Any], track: Track = lambda items, _: items
    ) -> tuple[list[Array], list[Timed]]:
        """All outputs, and the time of each step."""
        results, device, timings = self._select(None), self._planner.device, []

        def launch(recorded: Recorded, slots: dict[Storage, int]) -> tuple[Tensor, ...]:
            plan, done = recorded.plan, 0
            held = (*plan.constants, *map(driver_of(device).pool.allocate, plan.allocations))
            plan = replace(plan, constants=held, allocations=(), cost=0)
            for step in track(recorded.steps, "running"):
                plan.part(range(done, step.dispatches.start)).run(device, slots, None)
                with profile(device) as timed:
                    plan.part(step.dispatches).run(device, slots, None)
                timings.append(Timed(step, timed.seconds))
                done = step.dispatches.stop
            return tuple(plan.part(range(done, len(plan.dispatches))).run(device, slots, None))

        options = Options(not self._fuses, lambda nodes: track(nodes, "planning"), launch)
        return self._download(results, self._run(results, feeds, options)), timings
