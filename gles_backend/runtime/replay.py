"""A recorded plan, and running it."""

from __future__ import annotations

import functools
import threading
from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..check import tools
from ..check.layout import ReportLayout
from ..check.report import CheckReport
from ..gl.commands.dispatch import Dispatch
from ..gl.device import Device, driver_of
from ..gl.driver import Driver
from ..gl.memory.pool import Storage
from ..tensor.layout import Layout, round_up
from ..tensor.tensor import Tensor
from .guards import Guard, require_between

_BYTES_PER_DISPATCH = 2048  # of the host's memory, roughly
_MOST_PASSED = 64  # guards that a storage remembers


@dataclass(frozen=True)
class Waits:
    """What the host has to read while a plan runs: launches that report back, and guards."""

    reports: tuple[ReportLayout, ...]
    guards: tuple[Guard, ...]
    # The plan reaches the worker in parts, and its textures must not be shared between them.
    turn: threading.Lock = field(default_factory=threading.Lock)

    @functools.cached_property
    def stops(self) -> tuple[int, ...]:
        """The dispatches before which the host has something to do."""
        ends = (end for own in self.reports for end in (own.steps.start, own.steps.stop))
        return tuple(sorted({*ends, *(end for x in self.guards for end in (x.step, x.due))}))


@dataclass(slots=True, eq=False)  # as a Dispatch, it never changes
class Plan:
    """Slots count the call's own storages, then `constants`, then new ones of `allocations` bytes.

    Each result is a slot and a layout, or a slot and None for the call's own `out`. With `extras`,
    the results come as a tuple, followed by those. `writes` are slots of the call's own.
    """

    dispatches: tuple[Dispatch, ...]
    constants: tuple[Storage, ...]
    allocations: tuple[int, ...]
    results: tuple[tuple[int, Layout | None], ...]
    extras: tuple[Any, ...] | None
    writes: tuple[int, ...]
    cost: int
    may_overflow: bool
    waits: Waits | None
    was_used: bool = False  # since the cache last looked

    @property
    def nbytes(self) -> int:
        """The memory that keeping it takes, on the host and on the device."""
        own = sum(storage.nbytes for storage in self.constants if not storage.is_shared)
        return own + _BYTES_PER_DISPATCH * len(self.dispatches)

    def run(self, device: Device, inputs: Iterable[Storage], out: Tensor | None) -> Any:
        driver = driver_of(device)
        if driver.worker.refusal:
            driver.worker.require_open()
        storages = [*inputs, *self.constants] if self.constants else [*inputs]
        for nbytes in self.allocations:
            storages.append(driver.pool.allocate(nbytes))
        self.issue(driver, storages)
        if self.extras is not None:
            return self.returned(device, storages, out)
        for slot, layout in self.results:  # the usual cases, without a call
            return Tensor(device, storages[slot], layout) if layout else out
        return None

    def returned(self, device: Device, storages: Sequence[Storage], out: Tensor | None) -> Any:
        tensors = [Tensor(device, storages[s], at) if at else out for s, at in self.results]
        if self.extras is not None:
            return (*tensors, *self.extras)
        return tensors[0] if tensors else None

    def issue(self, driver: Driver, storages: Sequence[Storage], owed: Any = None) -> None:
        """Run it on a storage for each slot. `owed` is emptied once it may not run again."""
        buffers, self.was_used = [], True
        for storage in storages:  # a comprehension is a call, before Python 3.12
            buffers.append(storage.buffer)
        try:
            if self.waits and not self._has_passed(storages, self.waits):
                if owed and self.writes:
                    del owed[:]
                self._issue_in_parts(driver, storages, buffers, self.waits)
            elif self.dispatches:
                driver.submit(self.dispatches, buffers, self.cost, owed)
        finally:
            for slot in self.writes:
                if storages[slot].passed is not None:
                    storages[slot].passed = None
        if self.may_overflow:
            driver.overflow.may_be_set = True

    def part(self, kept: range) -> Plan:
        """A plan of some of the dispatches, with the guards that follow them."""
        waits = self.waits and Waits(
            tuple(
                replace(own, steps=range(own.steps.start - kept.start, own.steps.stop - kept.start))
                for own in self.waits.reports
                if own.steps.start in kept
            ),
            tuple(
                own._replace(step=len(kept), due=len(kept))
                for own in self.waits.guards
                if kept.start <= own.step <= kept.stop
            ),
        )
        return replace(self, dispatches=self.dispatches[kept.start : kept.stop], waits=waits)

    def _has_passed(self, storages: Sequence[Storage], waits: Waits) -> bool:
        """Whether there is nothing to wait for, as with a table of indices that is used again."""
        for own in waits.guards:
            if own.slot in self.writes or own.test not in (storages[own.slot].passed or ()):
                return False
        return not waits.reports

    def _report(self, driver: Driver, storages: Sequence[Storage], waits: Waits) -> CheckReport:
        """A report with the listeners of the debugging tools, after any dry runs that they need."""
        listeners = list(tools.listeners)
        if any(tool not in tools.active for own in waits.reports for tool in own.tools):
            driver.plans.clear()  # it was recorded while another thread's block ended
        for at, listener in enumerate(listeners):
            if launches := [own for own in waits.reports if listener.tool in own.tools]:
                part = self.part(range(launches[-1].steps.stop))
                rehearse = functools.partial(
                    Plan._rehearse, part, driver, storages, listeners, waits
                )
                listeners[at] = listener.before_plan(launches, rehearse)
        return CheckReport(listeners)

    def _rehearse(
        self,
        driver: Driver,
        storages: Sequence[Storage],
        others: Sequence[tools.Listener],
        waits: Waits,
        listener: tools.Listener,
    ) -> None:
        """Run it for one listener, and undo its writes. Errors are left to the real run."""
        saved = {
            slot: np.empty(round_up(storages[slot].nbytes, 4), np.uint8) for slot in self.writes
        }
        for slot, data in saved.items():
            driver.download((storages[slot].buffer, 0, data))
        own = Waits(self.waits.reports if self.waits else (), (), waits.turn)
        buffers, report = [s.buffer for s in storages], CheckReport([*others, listener], listener)
        try:
            self._issue_in_parts(driver, storages, buffers, own, report)
        finally:
            for slot, data in saved.items():
                driver.write(storages[slot], data)

    def _issue_in_parts(
        self,
        driver: Driver,
        storages: Sequence[Storage],
        buffers: list[Any],
        waits: Waits,
        report: CheckReport | None = None,
    ) -> None:
        launches: dict[int, ReportLayout] = {}
        if waits.reports:
            report = report or self._report(driver, storages, waits)
            launches = {own.steps.start: own for own in waits.reports}
        awaited: deque[tuple[Guard, Any, set[Hashable]]] = deque()
        guards, done = list(waits.guards[::-1]), 0
        given = len(storages) - len(self.allocations)  # `writes` says nothing of the others
        try:
            with waits.turn:
                for stop in (*waits.stops, len(self.dispatches)):
                    if report and done < stop and done in launches:
                        report.run(driver, launches[done], self.dispatches[done:stop], storages)
                    elif done < stop:
                        driver.submit(self.dispatches[done:stop], buffers, 0)
                    done = stop
                    while guards and guards[-1].step == stop:
                        own = guards.pop()
                        values = np.empty(own.layout.size, own.layout.dtype)
                        driver.start_download((buffers[own.slot], own.layout.offset, values))
                        passed = _few(storages[own.slot].passed)
                        if own.slot < given:  # a write from now on takes the set away again
                            storages[own.slot].passed = passed
                        awaited.append((own, values, passed))
                    if awaited and awaited[0][0].due == stop:
                        driver.download()
                    while awaited and awaited[0][0].due == stop:
                        own, values, passed = awaited.popleft()
                        require_between(values, own.faults, own.start, own.stop)
                        passed.add(own.test)
        finally:
            if report:
                report.print()
        if report:
            report.raise_findings()


def _few(passed: set[Hashable] | None) -> set[Hashable]:
    return passed if passed and len(passed) < _MOST_PASSED else set()
