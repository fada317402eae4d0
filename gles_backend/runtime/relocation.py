"""One plan for views that differ only in where they start, such as the frames of a video.

The plan is recorded for views that were moved to the start of their storage. It then serves any
other place by binding its buffers that much further on. Only what is left of an offset below the
driver's alignment remains part of a plan, since it also decides which vector loads are possible.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..gl.commands.dispatch import Dispatch
from ..gl.device import Device, driver_of
from ..gl.memory.pool import Storage
from ..tensor.access import layout_of, parts_of
from ..tensor.binding import BINDING_ALIGNMENT
from ..tensor.layout import VECTOR_BYTES, round_up
from ..tensor.tensor import Tensor
from .guards import Guard
from .replay import Plan


class Region(Storage):
    """The bytes of `parent` from `start` on. It stands for them only while a plan is recorded."""

    __slots__ = ("parent", "start")

    def __init__(self, parent: Storage, start: int) -> None:
        super().__init__(parent.nbytes - start)
        self.parent, self.start = parent, start


def binding_alignment(device: Device) -> int:
    return max(VECTOR_BYTES, driver_of(device).context.limits.storage_alignment)


def at_origin(device: Device, values: Sequence[Any]) -> list[Any] | None:
    """The values with their tensors in regions, or None if all are at the origin already.

    Views that may share a vector stay in one region, so that operators still see the overlap. One
    that starts near the start of its storage keeps the offset that `Tensor3DAttributes.of` reports.
    """
    alignment = binding_alignment(device)
    spans = {at: layout_of(x).padded.span for at, x in enumerate(values) if type(x) is Tensor}
    moved, latest = list(values), dict[Storage, tuple[Storage, int, int]]()
    for at in sorted(filter(spans.get, spans), key=lambda at: spans[at].start):
        layout, storage, _ = parts_of(values[at])
        region, start, stop = latest.get(storage, (storage, 0, 0))
        if spans[at].start >= stop and spans[at].start >= BINDING_ALIGNMENT:
            start = spans[at].start - spans[at].start % alignment
            region = Region(storage, start)
        latest[storage] = region, start, max(stop, round_up(spans[at].stop, alignment))
        if start:
            moved[at] = Tensor(device, region, layout.shifted(-start))
    return None if all(map(operator.is_, moved, values)) else moved


def in_place(tensor: Tensor) -> Tensor:
    """The view of real memory that a tensor in a region stands for."""
    layout, storage, device = parts_of(tensor)
    if not isinstance(storage, Region):
        return tensor
    return Tensor(device, storage.parent, layout.shifted(storage.start))


def relocated(plan: Plan, regions: dict[Storage, int], inputs: dict[Storage, int]) -> Plan:
    """A plan that was recorded for `regions`, made to run on the storages behind them."""
    places = [
        (inputs[r.parent], r.start) if isinstance(r, Region) else (inputs[r], 0) for r in regions
    ]
    places += [(len(inputs) + n, 0) for n in range(len(plan.constants) + len(plan.allocations))]

    def move(step: Dispatch) -> Dispatch:
        if all(places[slot] == (slot, 0) for _, slot, _, _ in step.ranges):
            return step
        ranges = (
            (at, places[slot][0], start + places[slot][1], n) for at, slot, start, n in step.ranges
        )
        return replace(step, ranges=tuple(ranges))

    def move_guard(guard: Guard) -> Guard:
        slot, start = places[guard.slot]
        return guard._replace(slot=slot, layout=guard.layout.shifted(start))

    results = ((places[slot][0], at and at.shifted(places[slot][1])) for slot, at in plan.results)
    waits = plan.waits and replace(plan.waits, guards=tuple(map(move_guard, plan.waits.guards)))
    return replace(
        plan,
        dispatches=tuple(map(move, plan.dispatches)),
        results=tuple(results),
        writes=tuple({places[slot][0] for slot in plan.writes}),
        waits=waits,
    )
