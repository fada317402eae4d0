"""Small transfers through staging buffers that stay mapped, where the driver has buffer storage.

An upload then need not wait for the worker, and a download need not ask the driver whether it has
arrived. Both classes are made on the worker's thread.
"""

from __future__ import annotations

import ctypes
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from moderngl import Buffer
from numpy.typing import NDArray

from ...errors import DeviceError
from ..commands.throttle import fence, wait_for
from ..contexts.context import BUFFER_UPDATE_BARRIER_BIT, COPY_WRITE_BUFFER, MAP_READ_BIT, Context
from ..contexts.spin import CALLER_SECONDS, let_others_run
from ..contexts.worker import Worker
from .readback import Part, Reader
from .upload import MAP_WRITE_BIT, Writer

_PERSISTENT_AND_COHERENT_BITS, _CLIENT_STORAGE_BIT = 0x40 | 0x80, 0x200
_ALIGNMENT = 256

RING_HALF_BYTES = 4 << 20
MAILBOX_BYTES = 4 << 20
_WATCHED_BYTES = 16 << 10  # above this, a fence is quicker than polling every word
_UNWRITTEN = 0x7FC5A3E1  # as a float, a NaN that no arithmetic gives
_GIL_SECONDS = 50e-6  # the worker polls for this long before it releases the GIL


def _mapped(context: Context, size: int, access: int) -> tuple[Buffer, memoryview]:
    gl, buffer = context.gl, context.create_buffer(size)
    gl.BindBuffer(COPY_WRITE_BUFFER, buffer.glo)
    flags = access | _PERSISTENT_AND_COHERENT_BITS
    gl.BufferStorage(COPY_WRITE_BUFFER, size, None, flags | _CLIENT_STORAGE_BIT)
    address = gl.MapBufferRange(COPY_WRITE_BUFFER, 0, size, flags)
    context.check_errors()
    if not address:
        raise DeviceError("the context was lost")
    return buffer, memoryview((ctypes.c_ubyte * size).from_address(address)).cast("B")


class UploadRing:
    """A persistently mapped ring buffer. Uploads fill one half while the device reads the other.

    Whenever the device has read all uploads, the next one goes to the start of the current half,
    which may still be in the CPU's cache.
    """

    def __init__(self, worker: Worker, context: Context, writer: Writer) -> None:
        self._worker, self._gl, self._writer = worker, context.gl, writer
        self._buffer, self._bytes = _mapped(context, 2 * RING_HALF_BYTES, MAP_WRITE_BIT)
        self._next, self._end = 0, RING_HALF_BYTES
        self._fence: int | None = None  # after the last copy from the other half
        self._queued = self._issued = self._arrived = 0  # counts of uploads

    def write(self, buffer: Any, data: NDArray[Any]) -> None:
        """Have a contiguous array copied to the start of a buffer, after all earlier work."""
        worker, size, source = self._worker, data.nbytes, np.frombuffer(data, np.uint8).data
        with worker.mapped_memory:
            worker.require_open()
            if self._arrived == self._queued:
                self._next = self._end - RING_HALF_BYTES
            if self._next + size > self._end:
                worker.call(self._wait_for_other_half)
                start = self._end % len(self._bytes)
                self._next, self._end = start, start + RING_HALF_BYTES
            # No call comes before `enqueue`, so no signal handler can start an upload in between.
            start = self._next
            self._next = start + size + -size % _ALIGNMENT
            self._bytes[start : start + size] = source
            self._queued += 1
            worker.enqueue((self._copy, (buffer, size, start, self._queued), None))

    def note_idle(self) -> None:
        """The worker has waited for all that it has issued."""
        self._arrived = self._issued

    def _copy(self, buffer: Buffer, size: int, start: int, number: int) -> None:
        self._writer.copy(buffer, self._buffer, size, start)
        self._issued = number

    def _wait_for_other_half(self) -> None:
        earlier, self._fence = self._fence, fence(self._gl)
        if earlier and not wait_for(self._gl, earlier):
            self._gl.Finish()


class Mailbox:
    """A persistently mapped buffer to which the device copies results, while the worker polls it.

    The place of a result is first filled with a marker. Once no word holds that any more, the copy
    has arrived, in whatever order its words did. GL promises that coherent memory shows a write
    only after a fence, so the worker falls back to one if polling takes too long.

    This is for drivers that run nothing after a lost job, where a finished copy proves that all
    earlier work has run. The methods are those of `Reader`.
    """

    def __init__(self, context: Context, reader: Reader, ring: UploadRing) -> None:
        self._context, self._gl, self._reader, self._ring = context, context.gl, reader, ring
        # The host writes the markers, and GL leaves a write to a read-only mapping undefined.
        self._buffer, self._bytes = _mapped(context, MAILBOX_BYTES, MAP_READ_BIT | MAP_WRITE_BIT)
        self._words, self._array = self._bytes.cast("I"), np.frombuffer(self._bytes, np.uint32)
        self._awaited: list[tuple[NDArray[Any], int]] = []  # each with the start of its bytes
        self._used = 0  # words

    def start_reading(self, parts: Sequence[Part]) -> None:
        context = self._context
        context.barrier(BUFFER_UPDATE_BARRIER_BIT, False)
        for buffer, offset, into in parts:
            if not into.nbytes:  # it has no word of its own for a marker
                continue
            before = offset % 4
            count = (before + into.nbytes + 3) // 4  # so that each word is the marker or the data's
            if 4 * (self._used + count) > MAILBOX_BYTES:
                self._reader.start_reading([(buffer, offset, into)])
                continue
            first, stop = self._used, self._used + count
            if count == 1 or 4 * stop > _WATCHED_BYTES:
                self._words[stop - 1] = _UNWRITTEN
            else:
                self._array[first:stop] = _UNWRITTEN
            context.copy_buffer(self._buffer, buffer, 4 * count, offset - before, 4 * first)
            self._awaited.append((into, 4 * first + before))
            self._used = stop

    def read(self, parts: Sequence[Part]) -> None:
        if parts:
            self.start_reading(parts)
        awaited, used = self._awaited, self._used
        if not awaited:
            return
        self._awaited, self._used = [], 0
        if 4 * used > _WATCHED_BYTES:
            made = fence(self._gl)
            self._watch(used, used)
            self._wait_for(made, used)
        else:
            self._gl.Flush()
            if not self._watch(1, used):
                self._wait_for(fence(self._gl), used)
        self._context.require_no_reset()
        for into, start in awaited:
            np.frombuffer(into, np.uint8).data[:] = self._bytes[start : start + into.nbytes]

    def finish(self) -> None:
        self._reader.finish()
        self._ring.note_idle()

    def _wait_for(self, made: int, used: int) -> None:
        if not wait_for(self._gl, made) or self._words[used - 1] == _UNWRITTEN:
            self._reader.finish()  # which tells lost work from data that equals the marker
        self._ring.note_idle()

    def _watch(self, first: int, last: int) -> bool:
        """Poll these words, counted from 1, and return whether they arrived before the timeout.

        The driver's own wait wakes up late.
        """
        self._context.check_errors()  # while the device is busy
        words, others, start = self._words, self._array[first - 1 : last - 1], time.perf_counter()
        while words[last - 1] == _UNWRITTEN or (first < last and _UNWRITTEN in others):
            if (waited := time.perf_counter() - start) > CALLER_SECONDS:
                return False
            if waited > _GIL_SECONDS:
                let_others_run()
        return True
