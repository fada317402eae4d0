"""Record an operator once, then replay it.

A function marked `@planned` is written as if it ran on every call: it validates, makes tensors
with `allocate` and calls `launch`. But nothing runs while it does; it is recorded as a plan, and
later calls with the same layouts and options replay that plan without entering it. So a call that
raises has changed no tensor, and planned functions that call each other make one plan.
"""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar, cast

from ..cache import Cache
from ..check.layout import ReportLayout
from ..errors import ArgumentError
from ..gl.device import Device, default_device, driver_of
from ..gl.dispatch import Dispatch
from ..gl.driver import ARRIVAL_COUNTS, DISPATCH_COST
from ..gl.pool import Storage
from ..tensor.access import layout_of, storage_of, with_layout
from ..tensor.binding import BINDING_ALIGNMENT
from ..tensor.dtypes import UINT8, UINT32, DType
from ..tensor.layout import Layout, Shape, dense
from ..tensor.quant import Quant
from ..tensor.signature import SCALARS as SCALARS
from ..tensor.signature import add_operands, mixed_devices
from ..tensor.symbols import Symbol, apply, example
from ..tensor.tensor import Tensor
from ..tensor.tracing import tracing
from ..tensor.transfer import upload_operand
from .relocation import at_origin, relocated
from .replay import InstrumentedPlan, Plan
from .scalars import Placeholder, Template

Function = TypeVar("Function", bound=Callable[..., Any])

_Key = tuple[Any, ...]


class Graph(Protocol):
    def add(self, function: Callable[..., None], *arguments: Any) -> None: ...


@dataclass
class Recording:
    """Dispatches so far. Their slots index `storages`, which maps each one to its slot."""

    device: Device
    inputs: dict[Storage, int]
    storages: dict[Storage, int]
    dispatches: list[Dispatch] = field(default_factory=list)
    reports: list[ReportLayout] = field(default_factory=list)
    may_overflow: bool = False
    varying: set[Storage] = field(default_factory=set)  # uploads that differ with the sizes
    graph: Graph | None = None  # takes the `deferrable` calls, to fuse them
    postponed: list[Callable[[], object]] | None = None  # takes launches, to compile them together

    def slot(self, tensor: Tensor) -> int:
        if tensor.device is not self.device:
            raise mixed_devices(self.device, tensor.device)
        return self.storages.setdefault(storage_of(tensor), len(self.storages))


_recording: ContextVar[Recording | None] = ContextVar("recording", default=None)


def recording() -> Recording:
    current = _recording.get()
    assert current, "only planned functions may allocate and launch"
    return current


def allocate(shape: Shape, dtype: DType, quant: Quant | None = None) -> Tensor:
    """A new contiguous tensor, which gets its memory each time the plan runs."""
    layout = dense(shape, dtype, quant)
    return allocate_layout(layout, layout.nbytes)


def allocate_layout(layout: Layout, nbytes: int) -> Tensor:
    trace = tracing.get()
    return Tensor(recording().device, trace.allocate(nbytes) if trace else Storage(nbytes), layout)


def deferrable(function: Function) -> Function:
    """While a graph is recorded, a call becomes a node of it, and is lowered later if at all."""

    @functools.wraps(function)
    def call(*arguments: Any) -> None:
        if graph := recording().graph:
            graph.add(function, *arguments)
        else:
            function(*arguments)

    return cast(Function, call)


def planned(
    function: Function, hides_scalars: bool = False, shows_offsets: bool = False
) -> Function:
    """Record `function` once per kind of call; see the top of this module.

    Positional arguments are operands: tensors, Python scalars, None, arrays (which are uploaded)
    or the Device to work on. `out` is a tensor. Other keywords are options, compared by type and
    equality. As 1.0 equals 1, a caller turns any sequence from a user into integers first.
    With `shows_offsets`, as for a user's shader, a view near the start of its storage keeps the
    offset that `Tensor3DAttributes.of` reports.
    """

    # Only an option that is a number can equal one of another type, and looking costs time.
    takes_numbers = any(
        re.search(r"\b(int|float|Any)\b", str(kind)) for kind in function.__annotations__.values()
    )

    @functools.wraps(function)
    def call(*operands: Any, out: Any = None, **options: Any) -> Any:
        parts = [function, *options, *options.values()]
        if takes_numbers:
            parts += map(type, options.values())
        slots: dict[Storage, int] = {}
        device = add_operands(parts, slots, operands, out)
        if not device:
            if trace := tracing.get():
                given = [trace.operand(value, hides_scalars) for value in operands]
                return enter(_upload_arrays(given, out), out, options)
            return call(*_upload_arrays(operands, out), out=out, **options)
        if _recording.get():
            return enter(operands, out, options)
        if device is True:
            device = default_device()
        try:
            plan = driver_of(device).plans.get(key := tuple(parts))
        except TypeError:  # an option that cannot be hashed, such as a list of axes
            plan, key = None, ()
        if not plan:
            plan = find_plan(device, key, slots, operands, out, options)
        return plan.run(device, slots, out)

    def enter(operands: Sequence[Any], out: Any, options: dict[str, Any]) -> Any:
        return function(*operands, **options, **({} if out is None else {"out": out}))

    def find_plan(
        device: Device,
        key: _Key,
        slots: dict[Storage, int],
        operands: Sequence[Any],
        out: Any,
        options: dict[str, Any],
    ) -> Plan:
        """Adapt a plan that differs only in offsets or scalars, or else record one."""
        if not key:
            return record(device, slots, lambda: enter(operands, out, options), out)
        templates, template_key = driver_of(device).plans, (*key[:-1], Template)
        plans: Cache[Plan] = templates  # one cache holds both
        numbers = [operand if type(operand) in SCALARS else None for operand in operands]
        if general := templates.get(template_key):
            plan, template = general
            filled = plan.with_dispatches(template.fill(plan.dispatches, numbers))
            return plans.put_if_repeated(key, filled, plan.weight)
        if moved := at_origin(device, [*operands, out], BINDING_ALIGNMENT * shows_offsets):
            *operands, out = moved
            parts, regions = (
                list(key[: 1 + (2 + takes_numbers) * len(options)]),
                dict[Storage, int](),
            )
            add_operands(parts, regions, operands, out)
            own = tuple(parts)
            plan = plans.get(own) or find_plan(device, own, regions, operands, out, options)
            return plans.put_if_repeated(key, relocated(plan, regions, slots), plan.weight)
        template = Template(numbers)
        if hides_scalars:
            operands = [
                operand if template.numbers[place] is None else Placeholder(template, place)
                for place, operand in enumerate(operands)
            ]
        plan = record(device, slots, lambda: enter(operands, out, options), out)
        if template.slots and template.is_general:
            templates.put(template_key, (plan, template))
        return plans.put(key, plan, plan.weight)

    return cast(Function, call)


def planned_for_any_scalars(function: Function) -> Function:
    """As `planned`, but other values of the Python scalars need no new recording: scalars.py."""
    return planned(function, hides_scalars=True)


def device_of(values: Sequence[object]) -> Device:
    """The device of the first tensor, or else the one being recorded for, or the default."""
    for value in values:
        if isinstance(value, Tensor):
            return value.device
    current = _recording.get()
    return current.device if current else default_device()


def _upload_arrays(operands: Sequence[Any], out: Any) -> list[Any]:
    if out is not None and type(out) is not Tensor:
        raise ArgumentError(f"out is a {type(out).__name__}; it must be a Tensor")
    device = device_of([*operands, out])
    ready = (Tensor, Device, Placeholder, type(None), *SCALARS)
    operands = [int(value) if type(value) is Symbol else value for value in operands]
    return [value if type(value) in ready else upload_operand(value, device) for value in operands]


def record(
    device: Device, inputs: dict[Storage, int], body: Callable[[], Any], out: Tensor | None
) -> Plan:
    driver_of(device).worker.require_open()
    driver_of(device).plans_made += 1
    current = Recording(device, inputs, dict(inputs))
    # A context of its own, so that not even Ctrl-C can leave this thread recording.
    context = copy_context()
    context.run(_recording.set, current)
    returned = context.run(body)
    tensors = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
    results = [current.slot(tensor) for tensor in tensors]
    storages = list(current.storages)
    constants = [slot for slot in range(len(inputs), len(storages)) if storages[slot].buffer]
    final = {slot: index for index, slot in enumerate([*range(len(inputs)), *constants])}
    allocations = _assign_memory(current.dispatches, storages, results, final)
    dispatches = tuple(
        replace(step, ranges=tuple((at, final[slot], o, n) for at, slot, o, n in step.ranges))
        for step in current.dispatches
    )
    parts = (
        dispatches,
        tuple(storages[slot] for slot in constants),
        tuple(allocations),
        tuple(
            (final[slot], None if tensor is out else layout_of(tensor))
            for slot, tensor in zip(results, tensors, strict=True)
        ),
        isinstance(returned, tuple),
        sum(DISPATCH_COST + sum(size for *_, size in step.ranges) for step in dispatches),
        current.may_overflow,
    )
    return InstrumentedPlan(*parts, tuple(current.reports)) if current.reports else Plan(*parts)


def _assign_memory(
    dispatches: list[Dispatch], storages: list[Storage], results: list[int], final: dict[int, int]
) -> list[int]:
    """Give each new storage a slot in `final`, and return the sizes of the slots.

    Temporaries share a slot when one's last dispatch comes before the other's first.
    """
    first_slot = len(final)
    sizes: list[int] = []
    for slot in results:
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


def zeroed(layout: Layout, nbytes: int) -> Tensor:
    """A new tensor whose whole storage is zero."""
    tensor = allocate_layout(layout, nbytes)
    with_layout(tensor, dense((nbytes,), UINT8))[...] = 0
    return tensor


def overflow_flag() -> Tensor:
    """The word that a shader sets to have the next read warn of an integer that has wrapped."""
    current = recording()
    current.may_overflow = True
    return Tensor(current.device, driver_of(current.device).overflow.storage, dense((1,), UINT32))


def arrival_counts() -> Tensor:
    """Words in which groups count how many of them are done. A launch has to leave them at zero."""
    device = recording().device
    return Tensor(device, driver_of(device).arrivals, dense((ARRIVAL_COUNTS,), UINT32))
