"""The trace of `record`: it keeps all that a function calls, and runs none of it."""

from __future__ import annotations

import os
import traceback
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from .. import errors
from ..errors import TraceError
from ..gl.device import Device
from ..gl.memory.pool import Storage
from ..runtime.plan import job_of, options_of
from ..runtime.recording import record
from ..symbolic.numbers import value_of
from ..symbolic.tape import Tape, Traced
from ..tensor.signature import NUMBERS, mixed_devices, numbers_in
from ..tracing import RUN_NOW
from .script import OperatorCall
from .structures import flatten, rebuild
from .trace import Note, Pending, describe

_LIBRARIES = tuple(os.path.join(os.path.dirname(own.__file__ or ""), "") for own in (errors, np))


class Snapshot:
    """`tape` has the function's numbers. `uploads` start afresh in each call of the Program."""

    is_open = is_snapshot = True

    def __init__(self, tape: Tape, device: Device | None) -> None:
        self.tape, self.device = tape, device
        self.notes: list[Note] = []
        self.uploads: set[Storage] = set()

    def note(
        self,
        key: Any,
        numbers: Any,
        slots: dict[Storage, int],
        device: Device,
        operands: Sequence[Any],
        out: Any,
    ) -> Any:
        if not self.is_open:
            return RUN_NOW
        if self.device and device is not self.device:
            raise mixed_devices(self.device, device)
        self.device, options = device, list[Any]()
        outline = flatten(options_of(key[0]), options)
        job = job_of(key[0][0], **rebuild(outline, map(value_of, options)))
        plan = record(device, slots, lambda: describe(*operands, job=job, out=out), out)
        made, numbers = [*map(Pending, plan.allocations)], numbers_in(numbers)
        self.notes.append(
            Note(OperatorCall.of(job, [*operands, out], slots, plan), numbers, slots, made)
        )
        return plan.returned(device, [*slots, *plan.constants, *made], out)

    def link(self, operands: Sequence[Any]) -> None:
        numbers = [x for x in operands if isinstance(x, Traced) or type(x) in NUMBERS]
        own = [x if getattr(x, "tape", None) is self.tape else value_of(x) for x in numbers]
        self.notes[-1] = self.notes[-1]._replace(numbers=own)

    def note_upload(self, storage: Storage) -> None:
        self.uploads.add(storage)

    def note_memory(self, nbytes: int) -> None:
        pass

    def keep(self, storage: Storage) -> None:
        self.uploads.remove(storage)

    def before_read(self) -> None:
        if not self.is_open:
            return
        callers = traceback.extract_stack()[::-1]
        line = next(own for own in callers if not own.filename.startswith(_LIBRARIES))
        raise TraceError(
            f"{line.filename}:{line.lineno} reads a tensor's values while a Program "
            "is recorded, and a Program runs no Python. That rules out numpy(), item(), "
            "`if tensor`, NumPy's functions, NumPy arrays that a kernel writes, and results whose "
            "shape depends on values, such as x[mask]. Use gb.where, or return the tensor and "
            "read it outside, or use gb.jit. Run a model with run_on_device"
        )

    def settle(self, read: Collection[Storage], written: Collection[Storage]) -> None:
        pass

    def flush(self) -> None:
        pass
