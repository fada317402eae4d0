"""What the layers above may ask of a context, from any thread."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..cache import Cache
from ..errors import CompileError, DeviceError
from .commands.dispatch import Dispatch, Dispatcher
from .commands.throttle import Throttle
from .commands.timer import time_each
from .contexts.spin import Baton, has_cores_to_spare
from .contexts.worker import Worker
from .discovery import open_context
from .memory.mapped import RING_HALF_BYTES, Mailbox, UploadRing
from .memory.nvidia import ImportedMemory, wants_imports
from .memory.overflow import OverflowFlag
from .memory.pool import Pool, Storage
from .memory.readback import Part, Reader
from .memory.upload import Writer
from .programs.group_counter import GroupCounter, with_counter
from .programs.program import LinkedProgram, start_compiler_threads

if TYPE_CHECKING:
    from ..chips.table import Chip

Result = TypeVar("Result")
Observer = Callable[[Dispatch, float], None]

# The worker runs only while it holds the GIL, so a caller that keeps submitting has to step aside
# now and then. Work is measured in bytes touched. The first batch after a wait is small, to start
# the GPU early; later ones double, since the GPU is busy meanwhile and each pause costs a flush.
DISPATCH_COST = 256 << 10
_FIRST_BATCH, _LARGEST_BATCH = 64 << 20, 1 << 30
# The throttle lets the GPU lag by this many calls, so it stays busy whichever thread has the GIL.
_LONGEST_QUEUE = 224
_SMALL_UPLOAD = 64 << 10
_STORAGE = "GL_EXT_buffer_storage"
MAX_PLANS, MAX_PLAN_BYTES = 4096, 128 << 20
ATOMIC_COUNTERS = 16384

drivers: weakref.WeakSet[Driver] = weakref.WeakSet()


class Driver:
    """A context behind its worker thread, with its programs and its memory pool.

    With a `chip`, shaders may use only the GLSL version and the extensions that it has too.
    """

    def __init__(self, api: str, index: int | None, chip: Chip | None = None) -> None:
        self.chip = chip
        self.worker = Worker()
        self._enqueue, self._backlog = self.worker.enqueue, self.worker.backlog
        try:
            self.context = self.worker.call(open_context, api, index)
            has_threads = self.worker.call(start_compiler_threads, self.context)
            throttle, is_idle = Throttle(self.context.gl), self.worker.is_idle
            if chip:
                self.context.release_gil_in_copies()
            counts = self.context.hides_lost_jobs or (chip and not chip.reports_resets)
            self._counter = self.worker.call(GroupCounter, self.context) if counts else None
            self._dispatcher = self.worker.call(
                Dispatcher, self.context, throttle, is_idle, self._counter
            )
            self._writer = self.worker.call(Writer, self.context, throttle, self._dispatcher.forget)
            reader = self.worker.call(Reader, self.context, self._counter)
            self._ring: UploadRing | None = None
            self._reader: Reader | Mailbox = reader
            if self.context.gl.has("BufferStorage") and (not chip or _STORAGE in chip.extensions):
                self._ring = self.worker.call(UploadRing, self.worker, self.context, self._writer)
                if self.context.stops_at_lost_job and not counts:
                    self._reader = self.worker.call(Mailbox, self.context, reader, self._ring)
            # A software renderer needs the cores itself, and a phone's GPU answers too late.
            if not (self.context.is_software or self.context.is_embedded) and has_cores_to_spare():
                self.worker.baton = Baton()
        except BaseException:
            self.worker.stop(self.context.release if hasattr(self, "context") else lambda: None)
            raise
        imports = wants_imports(self.context)
        memory = ImportedMemory(self.context, self.worker.post) if imports else self.context
        self._hidden: frozenset[str] = frozenset()
        self.pool = Pool(self.worker, self.call, memory.create_buffer, memory.delete_buffer)
        self.programs: Cache[LinkedProgram] = Cache(512)
        self._compiling: Cache[LinkedProgram] = Cache(256)  # the worker's own
        self._compiles_ahead = has_threads
        self.plans: Cache[Any] = Cache(MAX_PLANS, MAX_PLAN_BYTES)
        self.overflow = OverflowFlag(self)
        self.programs_made = self.plans_made = 0
        self._room = self._batch = _FIRST_BATCH
        self._run: Callable[[Sequence[Dispatch], list[Any]], object] = self._dispatcher.run
        self._observers: list[Observer] = []
        drivers.add(self)
        if chip:
            self.imitate(chip)

    def imitate(self, chip: Chip) -> None:
        """Take on a chip's family, GLSL version and extensions, before any shader is compiled."""
        self.chip, self._compiles_ahead = chip, False
        if self.context.api == "gles":
            self._hidden = self.context.extensions - chip.extensions
            self.context.extensions -= self._hidden

    def close(self) -> None:
        self.worker.stop(self.context.release)
        self.programs.clear()
        self.plans.clear()

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Run `function` with the context current. A driver fault ends the device."""
        try:
            return self.worker.call(function, *arguments)
        except DeviceError as error:
            raise self.worker.fail(error) from None

    def program(self, source: str) -> LinkedProgram:
        return self.programs.get(source) or self.programs.put(
            source, self.call(self._compile, source)
        )

    def expect_program(self, source: str) -> None:
        """Let the driver start on a program, if it can compile several at once."""
        if self._compiles_ahead and source not in self.programs:
            self.worker.post(self._start_compiling, source)

    def submit(
        self, dispatches: Sequence[Dispatch], buffers: list[Any], cost: int, owed: Any = None
    ) -> None:
        """Queue dispatches. Each sees the writes of all that were queued before it.

        The list `owed` is emptied as they are queued, so it tells after Ctrl-C whether they were.
        Python looks for signals after a call, and there is none in between.
        """
        if owed:
            del owed[:]
        self._enqueue((self._run, (dispatches, buffers), None))
        self._room -= cost or DISPATCH_COST
        if self._room <= 0 or self._backlog() >= _LONGEST_QUEUE:
            self._catch_up()

    def upload(self, data: NDArray[Any]) -> Storage:
        """New storage that holds a contiguous array."""
        self.worker.require_open()
        storage = self.pool.allocate(data.nbytes)
        self.write(storage, data)
        return storage

    def own_words(self, count: int) -> Storage:
        """A zeroed buffer for internal use. It is outside the pool, and not in `memory_in_use`."""
        storage = Storage(4 * count, self.call(self.context.create_buffer, 4 * count))
        self.write(storage, np.zeros(count, np.uint32))
        return storage

    @functools.cached_property
    def atomic_counters(self) -> Storage:
        return self.own_words(ATOMIC_COUNTERS)

    def write(self, storage: Storage, data: NDArray[Any]) -> None:
        """Put a contiguous array at the start. The caller may change the array afterwards."""
        if not data.nbytes:
            return
        if self._ring and data.nbytes <= RING_HALF_BYTES:
            self._ring.write(storage.buffer, data)
        elif data.nbytes <= _SMALL_UPLOAD:
            self.worker.post(self._writer.write_small, storage.buffer, data.copy())
        else:
            self.call(self._writer.write, storage.buffer, data)
        if self._backlog() >= _LONGEST_QUEUE:
            self._catch_up()

    def download(self, *parts: Part) -> None:
        """Fill these arrays, and those of `start_download`, with what their buffers hold."""
        self.call(self._reader.read, parts)
        self._note_wait()

    def start_download(self, *parts: Part) -> None:
        """Read the buffers after all work so far, and let the device go on with later work."""
        self.worker.post(self._reader.start_reading, parts)

    def synchronize(self) -> None:
        self.call(self._reader.finish)
        self._note_wait()

    def _note_wait(self) -> None:
        self._room = self._batch = _FIRST_BATCH
        self._dispatcher.note_wait()
        if self.overflow.may_be_set:
            self.overflow.report()

    def observe(self, observer: Observer, is_on: bool) -> None:
        """Start or stop telling `observer` of each dispatch and its time, after all queued work."""

        def switch() -> None:
            (self._observers.append if is_on else self._observers.remove)(observer)
            self._run = self._run_timed if self._observers else self._dispatcher.run

        self.call(switch)

    def _run_timed(self, dispatches: Sequence[Dispatch], buffers: list[Any]) -> None:
        skipped: list[int] = []

        def run(one: Dispatch) -> None:
            skipped.append(self._dispatcher.run([one], buffers, False))

        times = time_each(self.context, [functools.partial(run, one) for one in dispatches])
        for dispatch, seconds, is_skipped in zip(dispatches, times, skipped, strict=True):
            for observer in () if is_skipped else self._observers:
                observer(dispatch, seconds)

    def _catch_up(self) -> None:
        self._room = self._batch = min(
            2 * max(self._batch - self._room, _FIRST_BATCH), _LARGEST_BATCH
        )
        self.call(self._dispatcher.flush)

    def _start_compiling(self, source: str) -> None:
        if source not in self._compiling:
            self.context.require_alive()
            text = with_counter(source, 0) if self._counter else source
            self._compiling.put(source, LinkedProgram(self.worker, self.context.gl, text))

    def _compile(self, source: str) -> LinkedProgram:
        self.context.require_alive()
        self.programs_made += 1
        started = self._compiling.pop(source, None)
        if self._counter:
            program = self._link_with_counter(source, started, self._counter)
        else:
            program = started.linked() if started else self._link(source)
        program.source = source
        return program

    def _link_with_counter(
        self, source: str, started: LinkedProgram | None, counter: GroupCounter
    ) -> LinkedProgram:
        if "atomic_uint" not in source:
            with contextlib.suppress(CompileError):  # the text as it is gives the clearer message
                return started.linked() if started else self._link(with_counter(source, 0))
        plain = self._link(source)
        if (binding := counter.free_binding(plain.reflection)) is not None:
            with contextlib.suppress(CompileError):  # its own names may hide `barrier`
                return self._link(with_counter(source, binding))
        return plain

    def _link(self, source: str) -> LinkedProgram:
        if not self.chip or self.context.api != "gles":
            return LinkedProgram(self.worker, self.context.gl, source).linked()
        try:
            restricted = self.chip.restrict(source, self._hidden)
            return LinkedProgram(self.worker, self.context.gl, restricted).linked()
        except CompileError as error:
            log = self.chip.restore(error.log)
            raise CompileError(log, log=log) from None
