"""Timing several ways to do the same work, and remembering the fastest."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import time
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

from ..cache import load_json, store_json
from ..errors import CompileError, LimitError, OutOfMemoryError
from ..gl.device import Device, driver_of
from ..gl.memory.pool import Storage
from ..glsl.includes import include_dir
from ..tensor.access import layout_of, storage_of
from ..tensor.binding import binding_range
from ..tensor.tensor import Tensor
from .family import family_of
from .recording import is_constant, record, recording
from .replay import Plan

Candidate = TypeVar("Candidate", bound=Hashable)

_BATCH_SECONDS = 0.002
_LONGEST_BATCH = 100
_FINALISTS, _FINAL_ROUNDS = 3, 3
_WORTHWHILE = 0.97  # of the first candidate's time; less of a gain is noise


def tuned(
    job: object,
    candidates: Sequence[Candidate],
    tensors: Sequence[Tensor],
    attempt: Callable[[Candidate, Sequence[Tensor]], object],
) -> Candidate:
    """The candidate that a built-in operator should record: the first, unless the device tunes.

    `attempt` records the work with one candidate, on zeroed stand-ins for `tensors`. `job` names
    the operator and the options that the layouts do not show. It and the candidates need a repr
    that is the same in every process.
    """
    device = recording().device
    if not device.tune or device.check or len(candidates) == 1:
        return candidates[0]
    names = {repr(candidate): candidate for candidate in candidates}
    operands = [(t.shape, t.strides, t.dtype.name, is_constant(t)) for t in tensors]
    driver = (device.renderer, device.version, device.limits, family_of(device))
    key = repr((driver, _shaders_digest(), job, operands, list(names)))
    # A file for each winner, so that processes need no lock and cannot lose each other's results.
    file = f"tuning/{hashlib.sha256(key.encode()).hexdigest()}.json"
    in_memory = driver_of(device).plans
    name = in_memory.get(file) or load_json(file)
    if not isinstance(name, str) or name not in names:
        try:
            stand_ins = [_stand_in(tensor) for tensor in tensors]
            pairs = zip(tensors, stand_ins, strict=True)
            inputs = [storage_of(scratch) for real, scratch in pairs if not is_constant(real)]
            name = repr(fastest(device, candidates, lambda c: attempt(c, stand_ins), inputs))
        except OutOfMemoryError:  # the work itself may still fit
            return candidates[0]
        store_json(file, in_memory.put(file, name))
    return names[name]


def fastest(
    device: Device,
    candidates: Sequence[Candidate],
    attempt: Callable[[Candidate], object],
    inputs: Sequence[Storage] = (),
) -> Candidate:
    """Time what `attempt` records for each candidate. The first wins unless it is clearly slower.

    `inputs` are the storages that must not be taken for constants.
    """
    slots = {storage: slot for slot, storage in enumerate(inputs)}

    def plan_for(candidate: Candidate) -> Plan:
        def body() -> None:
            recording().debug_tools = ()
            attempt(candidate)

        return record(device, slots, body, None)

    usual, *others = candidates
    plans = {usual: plan_for(usual)}
    for candidate in others:
        with contextlib.suppress(CompileError, LimitError):  # too many registers, for instance
            plans[candidate] = plan_for(candidate)
    return _race(device, plans, slots)


def _race(device: Device, plans: dict[Candidate, Plan], slots: dict[Storage, int]) -> Candidate:
    def seconds(candidate: Candidate, runs: int) -> float:
        driver_of(device).synchronize()
        start = time.perf_counter()
        for _ in range(runs):
            plans[candidate].run(device, slots, None)
        driver_of(device).synchronize()
        return (time.perf_counter() - start) / runs

    for candidate in plans:  # drivers finish compiling at the first run
        seconds(candidate, 1)
    usual = next(iter(plans))
    runs = min(int(_BATCH_SECONDS / seconds(usual, 1)) + 1, _LONGEST_BATCH)
    times = {candidate: seconds(candidate, runs) for candidate in plans}
    finalists = {usual, *sorted(times, key=times.__getitem__)[:_FINALISTS]}
    for _ in range(_FINAL_ROUNDS):
        times |= {each: min(times[each], seconds(each, runs)) for each in finalists}
    best = min(finalists, key=times.__getitem__)
    return best if times[best] < _WORTHWHILE * times[usual] else usual


def _stand_in(tensor: Tensor) -> Tensor:
    """Zeros with the same strides and alignment, in no more memory than the view spans."""
    layout = layout_of(tensor)
    span = binding_range(layout)
    storage = driver_of(tensor.device).upload(np.zeros(len(span), np.uint8))
    moved = layout.view(layout.shape, layout.strides, layout.offset - span.start)
    return Tensor(tensor.device, storage, moved)


@functools.cache
def _shaders_digest() -> str:
    paths = sorted(path for path in include_dir().rglob("*") if path.suffix in (".cs", ".h"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
