"""Recording dispatches, without running them, and making a plan of them."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar, cast

from ..check import tools
from ..check.layout import ReportLayout
from ..gl.commands.dispatch import Dispatch
from ..gl.device import Device, default_device, driver_of
from ..gl.driver import ATOMIC_COUNTERS, DISPATCH_COST
from ..gl.memory.pool import Storage
from ..symbolic.sizes import apply, example
from ..tensor.access import layout_of, storage_of, with_layout
from ..tensor.dtypes import UINT8, UINT32, DType
from ..tensor.layout import Layout, Shape, dense
from ..tensor.quant import Quant
from ..tensor.signature import mixed_devices
from ..tensor.tensor import Tensor
from ..tracing import tracing
from .barriers import with_barriers
from .guards import Fault, Guard
from .replay import Plan, Waits

Function = TypeVar("Function", bound=Callable[..., Any])


class TakesDeferredCalls(Protocol):
    def add(self, function: Callable[..., None], *arguments: Any) -> None: ...


@dataclass
class Recording:
    """Dispatches so far. Their slots index `storages`, which maps each one to its slot."""

    device: Device
    inputs: dict[Storage, int]
    storages: dict[Storage, int]
    dispatches: list[Dispatch] = field(default_factory=list)
    reports: list[ReportLayout] = field(default_factory=list)
    guards: list[Guard] = field(default_factory=list)
    may_overflow: bool = False
    is_for_export: bool = False  # whether C will run it, on some other driver
    must_wait: bool = False  # whether `jit` has to run it at once, with its inputs' values
    allows_half: bool = False  # whether the products that are made now may use 16-bit arithmetic
    written: set[Storage] = field(default_factory=set)  # by calls that were never lowered
    varying: set[Storage] = field(default_factory=set)  # uploads that differ with the sizes
    graph: TakesDeferredCalls | None = None  # takes the `deferrable` calls, to fuse them
    postponed: list[Callable[[], object]] | None = None  # takes launches, to compile them together
    debug_tools: tuple[tools.Tool, ...] = field(default_factory=lambda: tools.active)

    def slot(self, tensor: Tensor) -> int:
        if tensor.device is not self.device:
            raise mixed_devices(self.device, tensor.device)
        return self.storages.setdefault(storage_of(tensor), len(self.storages))


current_recording: ContextVar[Recording | None] = ContextVar("recording", default=None)


def recording() -> Recording:
    current = current_recording.get()
    assert current, "only planned functions may allocate and launch"
    return current


def device_of(values: Sequence[object]) -> Device:
    """The device of the first tensor, or else the one being recorded for, or the default."""
    for value in values:
        if isinstance(value, Tensor):
            return value.device
    current = current_recording.get()
    return current.device if current else default_device()


def is_constant(tensor: Tensor) -> bool:
    """Whether it has the same contents in every run of the plan, as a model's weights do.

    A caller's own tensors may change between calls, and come in as the plan's inputs.
    """
    storage, current = storage_of(tensor), recording()
    may_change = storage in current.inputs or storage in current.varying
    return not may_change and storage.buffer is not None


def allocate(shape: Shape, dtype: DType, quant: Quant | None = None) -> Tensor:
    """A new contiguous tensor, which gets its memory each time the plan runs."""
    layout = dense(shape, dtype, quant)
    return allocate_layout(layout, layout.nbytes)


def allocate_layout(layout: Layout, nbytes: int) -> Tensor:
    return Tensor(recording().device, Storage(nbytes), layout)


def zeroed(layout: Layout, nbytes: int) -> Tensor:
    """A new tensor whose whole storage is zero."""
    tensor = allocate_layout(layout, nbytes)
    with_layout(tensor, dense((nbytes,), UINT8))[...] = 0
    return tensor


def overflow_flag() -> Tensor:
    """The words that a shader sets to have the next read report a value that was too large."""
    current = recording()
    current.may_overflow = True
    storage = driver_of(current.device).overflow.storage
    return Tensor(current.device, storage, dense((storage.nbytes // 4,), UINT32))


def atomic_counters() -> Tensor:
    """Counters of finished work groups, for last-block reductions. A launch leaves them at zero."""
    device = recording().device
    storage = driver_of(device).atomic_counters
    storage.is_shared = True
    return Tensor(device, storage, dense((ATOMIC_COUNTERS,), UINT32))


def deferrable(function: Function) -> Function:
    """While a graph is recorded, a call becomes a node of it, and is lowered later if at all."""

    @functools.wraps(function)
    def call(*arguments: Any) -> None:
        if graph := recording().graph:
            graph.add(function, *arguments)
        else:
            function(*arguments)

    return cast(Function, call)


@deferrable
def guard(values: Tensor, faults: Sequence[Fault], start: int, stop: int) -> None:
    """Have each run raise unless these contiguous integers all lie from `start` up to `stop`.

    There is a fault for each, or one for all. The writes to the plan's inputs that come before
    this have then happened, and none that come after it.
    """
    current = recording()
    place = len(current.dispatches), current.slot(values), layout_of(values)
    current.guards.append(Guard(*place, tuple(faults), start, stop))


def forbid(flags: Tensor, *faults: Fault) -> None:
    """Have each run raise if one of these integers is not zero."""
    guard(flags, faults, 0, 1)


def record(
    device: Device,
    inputs: dict[Storage, int],
    body: Callable[[], Any],
    out: Tensor | None,
    is_for_export: bool = False,
) -> Plan:
    """`body` returns None, a tensor, or a tuple of tensors after which other values may follow."""
    driver_of(device).worker.require_open()
    driver_of(device).plans_made += 1
    current = Recording(device, inputs, dict(inputs), is_for_export=is_for_export)
    # A context of its own, so that not even Ctrl-C can leave this thread recording.
    context = copy_context()
    context.run(current_recording.set, current)
    context.run(tracing.set, None)
    return _as_plan(current, context.run(body), out)


def _as_plan(current: Recording, returned: Any, out: Tensor | None) -> Plan:
    values = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
    tensors = [value for value in values if isinstance(value, Tensor)]
    results = [current.slot(tensor) for tensor in tensors]
    storages, inputs = list(current.storages), len(current.inputs)
    constants = [slot for slot in range(inputs, len(storages)) if storages[slot].buffer]
    final = {slot: index for index, slot in enumerate([*range(inputs), *constants])}
    lasting = [*results, *(own.slot for own in current.guards)]
    allocations = _assign_memory(current.dispatches, storages, lasting, final)
    dispatches = [
        replace(step, ranges=tuple((at, final[slot], o, n) for at, slot, o, n in step.ranges))
        for step in current.dispatches
    ]
    writes = [[slot for slot in step.written_slots if slot < inputs] for step in dispatches]
    written = {slot for own in writes for slot in own}
    written.update(current.inputs[s] for s in current.written if s in current.inputs)
    waits = None
    if current.reports or current.guards or current.must_wait:
        visible = [step for step, own in enumerate(writes) if own] + [len(dispatches)]
        guards = (
            own._replace(slot=final[own.slot], due=visible[bisect.bisect_left(visible, own.step)])
            for own in current.guards
        )
        waits = Waits(tuple(current.reports), tuple(guards))
    return Plan(
        with_barriers(dispatches, waits.stops if waits else ()),
        tuple(storages[slot] for slot in constants),
        tuple(allocations),
        tuple(
            (final[slot], None if tensor is out else layout_of(tensor))
            for slot, tensor in zip(results, tensors, strict=True)
        ),
        tuple(values[len(tensors) :]) if isinstance(returned, tuple) else None,
        tuple(sorted(written)),
        sum(DISPATCH_COST + sum(size for *_, size in step.ranges) for step in dispatches),
        current.may_overflow,
        waits,
    )


def _assign_memory(
    dispatches: list[Dispatch],
    storages: list[Storage],
    lasting: Iterable[int],
    final: dict[int, int],
) -> list[int]:
    """Give each new storage a slot in `final`, and return the sizes of the slots.

    Temporaries share a slot when one's last dispatch comes before the other's first.
    """
    first_slot = len(final)
    sizes: list[int] = []
    for slot in lasting:
        if slot not in final:
            final[slot] = first_slot + len(sizes)
            sizes.append(storages[slot].nbytes)
    last_use = {
        slot: step for step in dispatches for _, slot, _, _ in step.ranges if slot not in final
    }
    free: list[tuple[int, int]] = []  # the size and number of each idle slot, in order
    for step in dispatches:
        slots = dict.fromkeys(slot for _, slot, _, _ in step.ranges)
        for slot in slots:
            if slot not in final:
                needed = storages[slot].nbytes
                if not free:
                    free.append((0, len(sizes)))
                    sizes.append(0)
                # The smallest that is large enough, or else the largest.
                _, best = free.pop(min(bisect.bisect(free, (example(needed),)), len(free) - 1))
                sizes[best] = apply(max, sizes[best], needed)
                final[slot] = first_slot + best
        for done in (final[slot] - first_slot for slot in slots if last_use.get(slot) is step):
            bisect.insort(free, (example(sizes[done]), done))
    return sizes
