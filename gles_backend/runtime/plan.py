"""Record an operator once, then replay it.

A function marked `@planned` is written as if it ran on every call: it validates, makes tensors
with `allocate` and calls `launch`. But nothing runs while it does; it is recorded as a plan, and
later calls with the same layouts and options replay that plan without entering it. So a call that
raises has changed no tensor, and planned functions that call each other make one plan.

Operators, kernels, `jit`, `Program` and models all find their plans here, in one cache.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ..cache import Cache
from ..check import tools
from ..errors import ArgumentError
from ..gl.device import Device, default_device, driver_of
from ..gl.memory.pool import Storage
from ..symbolic.numbers import value_of
from ..symbolic.tape import Traced
from ..tensor.access import layout_of, with_layout
from ..tensor.signature import NUMBERS, numbers_in, signature
from ..tensor.tensor import Tensor
from ..tensor.transfer import upload_operand
from ..tracing import RUN_NOW, open_traces, settle, snapshot, tracing
from .recording import Function, current_recording, device_of, record
from .recordings import Recordings, resized, sizes_of
from .relocation import at_origin, relocated
from .replay import Plan

# A function, the name and value of each of its options, and then their types, as 1.0 equals 1.
Job = tuple[Any, ...]
Result = TypeVar("Result")
_Key = tuple[Any, ...]
_Slots = dict[Storage, int]


def planned(function: Function) -> Function:
    """Record `function` once per kind of call; see the top of this module.

    Positional arguments are operands: tensors, Python numbers, None, arrays (which are uploaded)
    or the Device to work on. The function gets a `Symbol` for each number, so that other values
    need no new recording. `out` is a tensor. Other keywords are options, compared by type and
    equality. As 1.0 equals 1, a caller turns any sequence from a user into integers first.
    """

    @functools.wraps(function)
    def call(*operands: Any, out: Any = None, **options: Any) -> Any:
        return run((function, *options.items(), *map(type, options.values())), operands, out)

    return cast(Function, call)


def takes_doubles(function: Function) -> Function:
    """Mark a function below `@planned` that uses all the digits of a float beside integers. It
    gets NumPy's float64 as a number there, and not as an upload in float32.
    """
    vars(function)["takes_doubles"] = True
    return function


def with_options(function: Callable[..., Result], **options: Any) -> Callable[..., Result]:
    """A planned function whose options are looked at once. It takes a tuple of operands."""
    return functools.partial(run, job_of(function.__wrapped__, **options))  # type: ignore[attr-defined]


def job_of(function: Callable[..., Any], /, **options: Any) -> Job:
    return function, *options.items(), *map(type, options.values())


def options_of(job: Job) -> dict[str, Any]:
    return dict(job[1 : 1 + len(job) // 2])


def enter(job: Job, operands: Sequence[Any], out: Any) -> Any:
    """Call the function itself, within a recording."""
    return job[0](*operands, **options_of(job), **({} if out is None else {"out": out}))


def run(job: Job, operands: Sequence[Any], out: Any = None, is_fused: bool = False) -> Any:
    """Run a job, or note it in this thread's trace. `jit` leaves one that `is_fused` alone."""
    slots: _Slots = {}
    device, key, numbers = signature(job, slots, operands, out)
    if not device:
        return _run_converted(job, operands, out, is_fused)
    if open_traces and (trace := tracing.get()) and (not is_fused or trace.is_snapshot):
        device = default_device() if device is True else device
        result = trace.note(key, numbers, slots, device, operands, out)
        if result is not RUN_NOW:
            return result
    elif current_recording.get():  # which has no trace
        return enter(job, operands, out)
    if device is True:
        device = default_device()
    if open_traces:
        settle(slots)
    try:
        plan = driver_of(device).plans.get(key := (key, numbers))
    except TypeError:
        return run(hashable(job), operands, out)
    if not plan:
        plan = _find(device, key, slots, operands, out)
    if open_traces:
        if plan.writes:
            settle((), [storage for storage, slot in slots.items() if slot in plan.writes])
        if trace := tracing.get():
            trace.note_memory(sum(plan.allocations))
    return plan.run(device, slots, out)


def hashable(job: Job) -> Job:
    """A job in place of one with an option such as a list. It equals no other."""
    return (functools.partial(job[0], **options_of(job)),)


def _run_converted(job: Job, operands: Sequence[Any], out: Any, is_fused: bool) -> Any:
    """Run a job that has arrays or symbols among its operands. Arrays are uploaded first."""
    if out is not None and type(out) is not Tensor:
        raise ArgumentError(f"out is a {type(out).__name__}; it must be a Tensor")
    if getattr(job[0], "takes_doubles", False):
        operands = _with_python_floats(operands)
    device, ready = device_of([*operands, out]), (Tensor, Device, type(None), *NUMBERS)
    operands = [
        value
        if type(value) in ready or isinstance(value, Traced)
        else upload_operand(value, device)
        for value in operands
    ]
    if current_recording.get():
        return enter(job, operands, out)
    if not (trace := snapshot()):
        return run(job, [*map(value_of, operands)], out, is_fused)
    result = run(job, [x.value if isinstance(x, Traced) else x for x in operands], out)
    trace.link(operands)
    return result


def _with_python_floats(operands: Sequence[Any]) -> Sequence[Any]:
    """Beside an integer tensor, a float64 of NumPy's promotes as Python's float does."""
    if not any(type(x) is Tensor and x.dtype.kind in "iu" for x in operands):
        return operands
    on_host = np.float64, np.ndarray
    return [
        float(x) if isinstance(x, on_host) and not x.ndim and x.dtype == float else x
        for x in operands
    ]


def plan_for(
    device: Device, job: Job, operands: Sequence[Any], out: Any = None
) -> tuple[Plan, _Slots]:
    """The plan that `run` would run, and its inputs. All operands are ready to use."""
    slots: _Slots = {}
    _, key, numbers = signature(job, slots, operands, out)
    plan = driver_of(device).plans.get((key, numbers))
    return plan or _find(device, (key, numbers), slots, operands, out), slots


def _find(device: Device, key: _Key, slots: _Slots, operands: Sequence[Any], out: Any) -> Plan:
    """Adapt a plan that differs only in numbers, offsets or open sizes, or else record one.

    A function with the attribute `has_open_sizes` takes symbols for the sizes of its tensors too,
    and all its numbers are sizes.
    """
    plans, job, values = driver_of(device).plans, key[0][0], numbers_in(key[1])
    general = key[0], Recordings
    if (known := plans.get(general)) and (plan := known.evaluate(values)):
        return plans.put_if_repeated(key, plan)  # type: ignore[no-any-return]
    if moved := at_origin(device, [*operands, out]):
        plan, regions = plan_for(device, job, moved[:-1], moved[-1])
        return cast(Plan, plans.put_if_repeated(key, relocated(plan, regions, slots)))
    # Reports and timings belong to one size.
    has_sizes = getattr(job[0], "has_open_sizes", False)
    if has_sizes and not (
        device.check or device.tune or any(t.sees_built_ins for t in tools.active)
    ):
        general, values = _with_open_sizes(key[0], operands)
        if (known := plans.get(general)) and (plan := known.evaluate(values)):
            return cast(Plan, plans.put_if_repeated(key, plan))
    elif has_sizes or not values:
        plan = record(device, slots, lambda: enter(job, operands, out), out)
        return cast(Plan, plans.put(key, plan))

    def record_with(symbols: Sequence[Any]) -> Plan:
        given = _substituted(operands, symbols, has_sizes)
        return record(device, slots, lambda: enter(job, given, out), out)

    known = known or Recordings(values if has_sizes else None)
    plan = known.record(values, record_with)
    plans.put(general, known)
    return cast(Plan, plans.put(key, plan))


def _with_open_sizes(key: _Key, operands: Sequence[Any]) -> tuple[_Key, list[int]]:
    """A key that leaves all sizes out, and those sizes."""
    kinds: list[Any] = [key[0], *(part for part in key if type(part) is int)]
    sizes: list[int] = []
    for operand in operands:
        if type(operand) is Tensor:
            own = sizes_of(layout := layout_of(operand))
            kinds.append((operand.ndim, len(own), layout.dtype, layout.quant, layout.padding))
            sizes += own
        elif type(operand) is int:
            sizes.append(operand)
    return (tuple(kinds), Recordings), sizes


def _substituted(operands: Sequence[Any], symbols: Sequence[Any], has_sizes: bool) -> list[Any]:
    rest, given = iter(symbols), []
    for operand in operands:
        if type(operand) in NUMBERS:
            operand = next(rest)
        elif has_sizes and type(operand) is Tensor:
            sizes = [next(rest) for _ in sizes_of(layout_of(operand))]
            operand = with_layout(operand, resized(layout_of(operand), sizes))
        given.append(operand)
    return given


def forget_with(owner: object, device: Device, function: object) -> None:
    """Once `owner` is dropped, let go of a function's plans, and of the weights that they hold."""
    driver = driver_of(device)
    driver.worker.when_dropped(owner, _forget, driver.plans, weakref.ref(function))


def _forget(plans: Cache[Any], function: Callable[[], object]) -> None:
    plans.drop(functools.partial(is_of, function()))


def is_of(function: object, key: Any) -> bool:
    """Whether an entry of the cache belongs to a function."""
    return type(key[0]) is tuple and type(job := key[0][0]) is tuple and job[0] is function
