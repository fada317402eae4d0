"""A trace, made ready for the offsets and numbers of one call."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..gl.device import Device, driver_of
from ..gl.pool import Storage
from ..runtime.replay import Plan
from ..tensor.access import layout_of, storage_of
from ..tensor.tensor import Tensor
from .structures import rebuild
from .trace import Trace


@dataclass(frozen=True, slots=True)
class Replay:
    """`numbers` are those of the trace's arithmetic, and `written` the slots that may change."""

    trace: Trace
    plan: Plan
    numbers: Sequence[Any]
    written: Collection[int]

    def with_numbers(self, numbers: Sequence[Any]) -> Replay:
        plan, arithmetic = self.plan, self.trace.arithmetic
        if arithmetic.slots:
            plan = plan.with_dispatches(arithmetic.fill(plan.dispatches, numbers))
        return Replay(self.trace, plan, numbers, self.written)

    def run(self, device: Device, slots: dict[Storage, int], leaves: Sequence[Any]) -> Any:
        trace = self.trace
        tensors = (
            self._run_checked(device, slots) if trace.checks else self.plan.run(device, slots, None)
        )
        values = []
        for kind, place in trace.results:
            if kind is Tensor:
                values.append(tensors[place])
            elif kind == "constant":
                values.append(place)
            elif kind in ("number", "argument"):
                values.append((self.numbers if kind == "number" else leaves)[place])
            else:
                values.append(kind(device, storage_of(tensors[place]), layout_of(tensors[place])))
        return rebuild(trace.outline, iter(values)) if trace.outline else values[0]

    def _run_checked(self, device: Device, slots: dict[Storage, int]) -> Sequence[Tensor]:
        """Run the plan in parts, with a wait for a flag between them."""
        plan, driver = self.plan, driver_of(device)
        driver.worker.require_open()
        new = map(driver.pool.allocate, plan.allocations)
        storages: Any = [*slots, *plan.constants, *new]
        results = [
            Tensor(device, storages[slot], layout) for slot, layout in plan.results if layout
        ]
        bare, done = replace(plan, constants=(), allocations=(), results=()), 0
        for check in self.trace.checks:
            bare.part(range(done, check.step)).run(device, storages, None)
            done = check.step
            if results[check.flag].item():
                raise check.kind(check.message)
        bare.part(range(done, len(plan.dispatches))).run(device, storages, None)
        return results
