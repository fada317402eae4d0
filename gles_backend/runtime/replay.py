"""A recorded plan, and running it."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field, replace
from typing import Any

from ..check.layout import ReportLayout
from ..check.report import Report
from ..gl.device import Device, driver_of
from ..gl.dispatch import Dispatch
from ..gl.pool import Storage
from ..tensor.layout import Layout
from ..tensor.tensor import Tensor


@dataclass(slots=True)  # as a Dispatch, it never changes
class Plan:
    """Slots count the call's own storages, then `constants`, then new ones of `allocations` bytes.

    Each result is a slot and a layout, or a slot and None for the call's own `out`.
    """

    dispatches: tuple[Dispatch, ...]
    constants: tuple[Storage, ...]
    allocations: tuple[int, ...]
    results: tuple[tuple[int, Layout | None], ...]
    returns_tuple: bool
    cost: int
    may_overflow: bool

    @property
    def weight(self) -> int:
        """In a cache, a long plan takes the room of several."""
        return 1 + len(self.dispatches) // 32

    def with_dispatches(self, dispatches: tuple[Dispatch, ...]) -> Plan:
        """As `dataclasses.replace`, which takes as long as a whole small call."""
        return Plan(
            dispatches,
            self.constants,
            self.allocations,
            self.results,
            self.returns_tuple,
            self.cost,
            self.may_overflow,
        )

    def part(self, kept: range) -> Plan:
        """A plan of some of the dispatches."""
        return self.with_dispatches(self.dispatches[kept.start : kept.stop])

    def run(self, device: Device, inputs: dict[Storage, int], out: Tensor | None) -> Any:
        driver = driver_of(device)
        if driver.worker.refusal:
            driver.worker.require_open()
        storages, buffers = [*inputs, *self.constants], []
        for nbytes in self.allocations:
            storages.append(driver.pool.allocate(nbytes))
        for storage in storages:  # a comprehension is a call, before Python 3.12
            buffers.append(storage.buffer)
        if self.dispatches:
            driver.submit(self.dispatches, buffers, self.cost)
        if self.may_overflow:
            driver.overflow.may_be_set = True
        if self.returns_tuple:
            return tuple(Tensor(device, storages[s], at) if at else out for s, at in self.results)
        for slot, layout in self.results:
            return Tensor(device, storages[slot], layout) if layout else out
        return None


@dataclass(slots=True)
class InstrumentedPlan(Plan):
    """A plan with launches that report back, and so have to be waited for."""

    reports: tuple[ReportLayout, ...]
    # It reaches the worker in several parts, and its textures must not be shared between them.
    turn: threading.Lock = field(default_factory=threading.Lock)

    def with_dispatches(self, dispatches: tuple[Dispatch, ...]) -> Plan:
        return replace(self, dispatches=dispatches)

    def part(self, kept: range) -> Plan:
        reports = (
            replace(own, steps=range(own.steps.start - kept.start, own.steps.stop - kept.start))
            for own in self.reports
            if own.steps.start in kept
        )
        return replace(
            self, dispatches=self.dispatches[kept.start : kept.stop], reports=tuple(reports)
        )

    def run(self, device: Device, inputs: dict[Storage, int], out: Tensor | None) -> Any:
        driver_of(device).worker.require_open()
        report = Report()
        with self.turn:
            returned = self._run(device, inputs, out, report)
        report.deliver()
        return returned

    def _run(
        self, device: Device, inputs: dict[Storage, int], out: Tensor | None, report: Report
    ) -> Any:
        driver = driver_of(device)
        new = tuple(map(driver.pool.allocate, self.allocations))
        storages = [*inputs, *self.constants, *new]
        buffers = [storage.buffer for storage in storages]
        done = 0
        for launch in self.reports:
            driver.submit(self.dispatches[done : launch.steps.start], buffers, 0)
            done = launch.steps.stop
            report.run(driver, launch, self.dispatches[launch.steps.start : done], storages)
        rest = (self.dispatches[done:], (*self.constants, *new), ())
        return Plan(*rest, self.results, self.returns_tuple, 0, self.may_overflow).run(
            device, inputs, out
        )
