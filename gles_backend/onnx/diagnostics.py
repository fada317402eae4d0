"""Running a model node by node: for a progress bar, a profile, or to find a NaN."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..gl.device import Device, driver_of
from ..gl.memory.pool import capacity_for
from ..runtime.plan import Job, is_of, plan_for
from ..runtime.profile import profile
from ..runtime.progress import tracked
from ..runtime.replay import Plan
from ..tensor.dtypes import DType
from .graph import Array, Graph
from .loading import Model
from .planner import Outputs, PlannedNode
from .session import Session, require_support


@dataclass(frozen=True)
class Timed:
    """A step, and the time of its dispatches."""

    step: PlannedNode
    seconds: float


class SteppedSession(Session):
    """With `finite`, nothing is fused, and the first NaN or infinity raises `NotFiniteError`."""

    def __init__(
        self,
        model: Model | Graph,
        device: Device | None = None,
        finite: bool = False,
        **options: Any,
    ) -> None:
        self._fuses = not finite
        super().__init__(model, device, **options)
        require_support(self)

    def input_dtype(self, name: str) -> DType:
        return self._dtypes[self._inputs[name]]

    def run_steps(self, feeds: Mapping[str, Any]) -> tuple[list[Array], list[Timed]]:
        """All outputs, and the time of each step."""
        results, device, timings = self._select(None), self._planner.device, []

        def launch(job: Job, operands: Sequence[Any]) -> tuple[Any, ...]:
            (plan, inputs), driver, done = plan_for(device, job, operands), driver_of(device), 0
            storages = [*inputs, *plan.constants, *map(driver.pool.allocate, plan.allocations)]
            for step in tracked(outputs_of(plan).steps, "running"):
                plan.part(range(done, step.dispatches.start)).issue(driver, storages)
                with profile(device) as timed:
                    plan.part(step.dispatches).issue(driver, storages)
                timings.append(Timed(step, timed.seconds))
                done = step.dispatches.stop
            plan.part(range(done, len(plan.dispatches))).issue(driver, storages)
            return plan.returned(device, storages, None)  # type: ignore[no-any-return]

        return self._download(results, self._run(results, feeds, launch)), timings


def plans_of(session: Session) -> list[Plan]:
    """Those of its plans that the device's cache holds, the oldest first."""
    planner = session._planner  # noqa: SLF001
    entries = list(driver_of(planner.device).plans.items())
    return [plan for key, plan in entries if isinstance(plan, Plan) and is_of(planner, key)]


def outputs_of(plan: Plan) -> Outputs:
    assert plan.extras
    return plan.extras[0]  # type: ignore[no-any-return]


def memory_of(plan: Plan) -> int:
    """All device memory that a run takes besides its feeds: weights, temporaries and outputs."""
    sizes = (*(storage.nbytes for storage in plan.constants), *plan.allocations)
    return sum(map(capacity_for, sizes))
