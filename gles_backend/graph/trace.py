"""Noting operator calls, and later running them as one fused plan.

An operator validates its operands as always, and gives tensors that have no values yet. A flush
finds the plan by what was noted and by which of those tensors are still in use. Nothing else of
the calling code matters, so no plan can go stale.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
import weakref
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, NoReturn, cast

from ..errors import TraceError
from ..gl.device import Device, driver_of
from ..gl.memory.pool import Storage
from ..runtime.fusing import fused
from ..runtime.plan import Job, enter, job_of, plan_for
from ..runtime.recordings import Recordings
from ..runtime.replay import Plan
from ..tensor.signature import numbers_in
from ..tensor.tensor import Tensor
from ..tracing import RUN_NOW, open_traces, settle
from .graph import Fuser
from .script import OperatorCall, Script, link

# Noted calls keep their inputs alive. So a longer function, or one that takes more memory for
# uploads and calls that run at once, runs in several plans.
MAX_CALLS, MAX_NEW_BYTES = 4096, 128 << 20
_MAX_ACCEPTED = 256

_flushing = threading.RLock()  # one for all traces, since any thread may flush any of them
_flatten = itertools.chain.from_iterable
_new: Any = object.__new__


class Pending(Storage):
    """The result of a noted call. It gets a buffer at the flush, if it is still in use then."""

    __slots__ = ()

    def __init__(self, nbytes: int) -> None:
        self.nbytes = nbytes

    def lose_values(self) -> None:
        with contextlib.suppress(AttributeError):
            del self.buffer, self._owner

    def __getattr__(self, name: str) -> NoReturn:
        if name != "buffer":
            raise AttributeError(name)
        raise TraceError(
            "this tensor has no values: it was made within `record`, or the work that computes it "
            "has failed. To keep a value from `record`, return it, or assign it to an existing "
            "tensor with `kept[...] = value`"
        )


class Note(NamedTuple):
    """What a trace holds of a call. It is stored as a plain tuple, which is quicker to make."""

    call: OperatorCall
    numbers: Sequence[Any]
    inputs: Collection[Storage]
    made: Sequence[Storage]


# The calls, their wiring, which of their results are still in use, and the key of their numbers.
_BatchKey = tuple[tuple[OperatorCall, ...], tuple[int, ...], tuple[bool, ...], tuple[Any, ...]]


def wired(notes: Sequence[Note]) -> tuple[Any, tuple[int, ...], list[Any], list[Any], list[Any]]:
    """The calls, the `wiring` for `link`, the numbers, the storages they made, and their inputs."""
    calls, numbers, inputs, results = zip(*notes) if notes else [()] * 4  # noqa: B905
    made, used = [*_flatten(results)], [*_flatten(inputs)]
    # Number each storage by its first occurrence. `setdefault` does so without a loop in Python.
    places = dict(zip(made, itertools.count()))
    wiring = tuple(map(places.setdefault, used, itertools.count(len(made))))
    return calls, wiring, [*_flatten(numbers)], made, [*places][len(made) :]


def describe(*operands: Any, job: Job, out: Tensor | None = None) -> Any:
    """Record a call only as far as its results and writes, and compile nothing that may fuse."""
    graph = Fuser()
    returned = enter(job, operands, out)
    graph.discard()
    return returned


@fused
def _fused(*operands: Any, script: Script, numbers: int, kept: tuple[bool, ...]) -> Any:
    return tuple(itertools.compress(script.enter(operands[:numbers], operands[numbers:]), kept))


class Trace:
    """The calls that one `jit` call has noted and not yet submitted, all on one device."""

    is_open, is_snapshot = True, False
    _device: Any = None
    _plans: Any = None
    _batch: Any = ()  # the sealed calls, until the driver has them
    _is_flushing, _new_bytes = False, 0
    is_whole = True  # whether nothing has run, been read or been uploaded before the end
    # After the flush of a whole trace, this has the device, the plan, its inputs and its results.
    only_plan: tuple[Device, Plan, Sequence[Storage], Sequence[Storage]] | None = None
    _touched: tuple[int, set[Storage], set[Storage]] | None = None  # notes seen, reads, writes

    def __init__(self) -> None:
        self._notes: list[Any] = []

    def note(
        self,
        key: Any,
        numbers: Any,
        slots: dict[Storage, int],
        device: Device,
        operands: Sequence[Any],
        out: Any,
    ) -> Any:
        """Every operator within `jit` comes through here, so the usual case is written inline."""
        notes = self._notes
        if not self.is_open:
            return RUN_NOW
        if device is not self._device or len(notes) >= MAX_CALLS:
            if self._device:
                self.flush()
            if (driver := driver_of(device)).worker.refusal:
                driver.worker.require_open()
            self._device, self._plans = device, driver.plans
        try:
            call = self._plans.get(key)
        except TypeError:  # an option that cannot be hashed
            return RUN_NOW
        if not call or numbers not in call.accepted:
            call = _checked(key, call, numbers, device, slots, operands, out)
        call.was_used = True
        if len(open_traces) > 1:
            settle(slots, [s for s, slot in slots.items() if slot in call.plan.writes], but=self)
        if call.only_result:
            storage, tensor = _new(Pending), _new(Tensor)
            storage.nbytes, tensor._layout = call.only_result  # noqa: SLF001
            tensor._device, tensor._storage = device, storage  # noqa: SLF001
            notes.append((call, numbers, slots, (storage,)))
            return tensor
        if (plan := call.plan).waits:  # the caller has to see its errors and its output now
            return RUN_NOW
        made = [*map(Pending, plan.allocations)]
        self._notes.append((call, numbers, slots, made))
        return (
            out if call.gives_out else plan.returned(device, [*slots, *plan.constants, *made], out)
        )

    def link(self, operands: Sequence[Any]) -> None:
        pass

    def keep(self, storage: Storage) -> None:
        pass

    def before_read(self) -> None:
        self.is_whole = False

    def note_upload(self, storage: Storage) -> None:
        self.note_memory(storage.nbytes)

    def note_memory(self, nbytes: int) -> None:
        self.is_whole = False
        self._new_bytes += nbytes
        if self._new_bytes > MAX_NEW_BYTES:
            self.flush()

    def settle(self, read: Collection[Storage], written: Collection[Storage]) -> None:
        with _flushing:
            if self._batch or not self.is_open or self._conflicts(read, written):
                self.flush()

    def flush(self) -> None:
        with _flushing:
            if self._is_flushing:
                return
            try:
                self._is_flushing, self._new_bytes = True, 0
                self.is_whole &= not self.is_open
                if self._batch:
                    self._submit()
                if self._notes:
                    self._seal()
                    self._submit()
            finally:
                self._is_flushing = False
                if not (self.is_open or self._batch or self._notes):
                    open_traces.discard(self)

    def _conflicts(self, read: Collection[Storage], written: Collection[Storage]) -> bool:
        seen, reads, writes = self._touched or (0, set(), set())
        for call, _, slots, made in (new := self._notes[seen:]):
            reads.update(slots)
            writes.update(made, (s for s, slot in slots.items() if slot in call.plan.writes))
        self._touched = seen + len(new), reads, writes
        return not (writes.isdisjoint(read) and reads.isdisjoint(written))

    def _seal(self) -> None:
        """Turn the notes into a batch, which refers to their results only weakly.

        A result that is still alive then is held by the caller, and so has to be stored.
        """
        notes = self._notes[:]  # another thread may be adding to them
        calls, wiring, numbers, made, inputs = wired(notes)
        count, self._touched = len(notes), None
        self._batch = [calls, wiring, tuple(numbers), inputs, [*map(weakref.ref, made)]]
        del self._notes[:count]

    def _submit(self) -> None:
        """After Ctrl-C this starts again, unless the driver has taken the batch and emptied it."""
        calls, wiring, numbers, inputs, watched = batch = self._batch
        driver, results = driver_of(self._device), [*map(weakref.ref.__call__, watched)]
        key, kept = (calls, wiring, tuple(map(bool, results)), numbers), [*filter(None, results)]
        plan = None
        try:
            if driver.worker.refusal:
                driver.worker.require_open()
            plan = driver.plans.get(key) or _find(self._device, key, inputs)
            storages = [*inputs, *plan.constants, *map(driver.pool.allocate, plan.allocations)]
            for (slot, _), pending in zip(plan.results, kept):  # noqa: B905
                pending.take_over(storages[slot])
                storages[slot] = pending
            plan.issue(driver, storages, batch)
        except BaseException as error:
            # A checked plan is queued in parts, so its results may be half made.
            if isinstance(error, Exception) if batch else plan and plan.waits:
                del batch[:]
                for pending in kept:
                    pending.lose_values()
            raise
        del batch[:]
        if self.is_whole:
            self.only_plan = self._device, plan, inputs, kept


def _find(device: Device, key: _BatchKey, inputs: Sequence[Storage]) -> Plan:
    """Calls that differ only in numbers or offsets share one script, and so its recordings."""
    (calls, wiring, kept, numbers), plans = key, driver_of(device).plans
    if not (linked := plans.get(key[:2])):
        steps, views = link(calls, wiring)
        script = plans.get((Script, steps)) or plans.put((Script, steps), Script(steps))
        linked = plans.put_if_repeated(key[:2], (script, views), script.nbytes)
    script, views = linked
    script.was_used = True
    job = job_of(_fused, script=script, numbers=len(numbers), kept=kept)
    tensors = [Tensor(device, inputs[at], layout) for at, layout in views]
    plan, _ = plan_for(device, job, [*numbers_in(numbers), *tensors])
    return cast(Plan, plans.put_if_repeated(key, plan))


def _checked(
    key: tuple[Any, ...],
    known: OperatorCall | None,
    numbers: tuple[Any, ...],
    device: Device,
    slots: dict[Storage, int],
    operands: Sequence[Any],
    out: Tensor | None,
) -> OperatorCall:
    """Have the operator validate these operands, so that it raises as an eager call would."""
    if not (known and known.others and known.others.evaluate(numbers_in(numbers)) is known.plan):
        plans, job = driver_of(device).plans, job_of(describe, job=key[0])
        plan, _ = plan_for(device, job, operands, out)
        if not known or _outcome(known.plan) != _outcome(plan):
            known = cast(
                OperatorCall, plans.put(key, OperatorCall.of(key[0], [*operands, out], slots, plan))
            )
        known.others = plans.get(((job, *key[1:]), Recordings))
    if len(known.accepted) >= _MAX_ACCEPTED:
        known.accepted.clear()
    known.accepted.add(numbers)
    return known


def _outcome(plan: Plan) -> tuple[Any, ...]:
    return plan.results, plan.allocations, plan.writes, bool(plan.waits)
