"""Small transfers through staging buffers that stay mapped, where the driver has buffer storage.

The caller's own thread copies to and from that memory. So an upload need not wait for the worker,
and a download need not wait for the driver. Both classes are made on the worker's thread.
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
from ..contexts.worker import Worker
from .readback import Reader
from .upload import MAP_WRITE_BIT, Writer

_PERSISTENT_AND_COHERENT_BITS, _CLIENT_STORAGE_BIT = 0x40 | 0x80, 0x200
_ALIGNMENT = 256

RING_HALF_BYTES = 4 << 20
SLOT_BYTES, _SLOTS = 256 << 10, 8
_UNWRITTEN = 0x7FC5A3E1  # as a float, a NaN that no arithmetic gives
_SPIN_SECONDS = 60e-6  # about what it costs to have the worker wait instead

# A buffer, an offset in it, and the contiguous array that is to get its bytes from there on.
Part = tuple[Any, int, NDArray[Any]]


def _mapped(context: Context, size: int, access: int) -> tuple[Buffer, NDArray[np.uint8]]:
    gl, buffer = context.gl, context.create_buffer(size)
    gl.BindBuffer(COPY_WRITE_BUFFER, buffer.glo)
    flags = access | _PERSISTENT_AND_COHERENT_BITS
    gl.BufferStorage(COPY_WRITE_BUFFER, size, None, flags | _CLIENT_STORAGE_BIT)
    address = gl.MapBufferRange(COPY_WRITE_BUFFER, 0, size, flags)
    context.check_errors()
    if not address:
        raise DeviceError("the context was lost")
    return buffer, np.ctypeslib.as_array((ctypes.c_ubyte * size).from_address(address))


class UploadRing:
    """Uploads fill one half while the device empties the other."""

    def __init__(self, worker: Worker, context: Context, writer: Writer) -> None:
        self._worker, self._gl, self._writer = worker, context.gl, writer
        self._buffer, self._bytes = _mapped(context, 2 * RING_HALF_BYTES, MAP_WRITE_BIT)
        self._next, self._end = 0, RING_HALF_BYTES
        self._fence: int | None = None  # after the last copy from the other half

    def write(self, buffer: Any, data: NDArray[Any]) -> None:
        """Have a contiguous array copied to the start of a buffer, after all earlier work."""
        worker, size = self._worker, data.nbytes
        with worker.mapped_memory:
            worker.require_open()
            if self._next + size > self._end:
                worker.call(self._wait_for_other_half)
                start = self._end % len(self._bytes)
                self._next, self._end = start, start + RING_HALF_BYTES
            start = self._next
            self._next = start + size + -size % _ALIGNMENT
            self._bytes[start : start + size] = data.reshape(-1).view(np.uint8)
            worker.enqueue((self._writer.copy, (buffer, self._buffer, size, start), None))

    def _wait_for_other_half(self) -> None:
        earlier, self._fence = self._fence, fence(self._gl)
        if earlier and not wait_for(self._gl, earlier):
            self._gl.Finish()


class Mailbox:
    """Slots to which the device copies small results, while the caller watches them.

    A slot is first filled with a marker. Once no word holds that any more, the copy has arrived, in
    whatever order its words did. If that takes long, or the data has such a word, the worker waits.
    It is for drivers that run nothing after a lost job, where a copy thus vouches for earlier work.
    """

    def __init__(self, worker: Worker, context: Context, reader: Reader) -> None:
        self._worker, self._context, self._reader = worker, context, reader
        self._buffer, memory = _mapped(context, _SLOTS * SLOT_BYTES, MAP_READ_BIT)
        self._words = memory.view(np.uint32)
        self._view, self._peek = memory.data, self._words.data  # quicker than NumPy for a few bytes
        self._slots = range(0, len(self._words), SLOT_BYTES // 4)
        # For each slot that is taken, a list with the weak reference that watches its owner. Other
        # threads see that list, so emptying it is the only sure way to end the watch.
        self._owners: dict[int, list[object]] = {}

    def start(self, parts: Sequence[Part], owner: object) -> tuple[Any, ...] | None:
        """Queue the copies, if they fit a slot and one is free. The result is for `finish`.

        If `owner` is dropped before that, as after Ctrl-C or an error, the worker frees the slot.
        """
        for first in self._slots:
            claim = [self._worker.when_dropped(owner, self._abandon, first)]
            if self._owners.setdefault(first, claim) is claim:
                break
        else:
            return None
        copies, arrays, stop = [], [], first
        for buffer, offset, into in parts:
            count = (offset % 4 + into.nbytes + 3) // 4  # each word is the marker or the data's
            copies.append((buffer, 4 * count, offset - offset % 4, 4 * stop))
            arrays.append((into, 4 * stop + offset % 4))
            stop += count
        if 4 * (stop - first) > SLOT_BYTES:
            self._owners.pop(first).clear()
            return None
        with self._worker.mapped_memory:
            self._worker.require_open()
            if stop - first == 1:
                self._peek[first] = _UNWRITTEN
            else:
                self._words[first:stop] = _UNWRITTEN
        self._worker.enqueue((self._copy, (copies,), None))
        return first, stop, arrays

    def finish(self, first: int, stop: int, arrays: Sequence[tuple[NDArray[Any], int]]) -> None:
        """Wait for the copies, and fill the arrays."""
        worker = self._worker
        worker.call(self._flush)
        if not self._take(first, stop, arrays, _SPIN_SECONDS):
            worker.call(self._wait)
            if not self._take(first, stop, arrays, 0):
                worker.call(self._reader.finish)  # which tells lost work from such data
                self._take(first, stop, arrays, None)
        self._owners.pop(first).clear()

    def _abandon(self, first: int) -> None:
        """Free a slot once the device has stopped writing to it."""
        self._wait()
        del self._owners[first]

    def _take(
        self, first: int, stop: int, arrays: Sequence[tuple[NDArray[Any], int]], spin: float | None
    ) -> bool:
        """Fill the arrays, unless a marker is left after `spin` seconds."""
        with self._worker.mapped_memory:
            self._worker.require_open()
            peek, deadline = self._peek, time.perf_counter() + (spin or 0)
            while spin is not None and (
                peek[stop - 1] == _UNWRITTEN
                or (stop - first > 1 and (self._words[first:stop] == _UNWRITTEN).any())
            ):
                if time.perf_counter() > deadline:
                    return False
            for into, start in arrays:
                into.reshape(-1).view(np.uint8).data[:] = self._view[start : start + into.nbytes]
        return True

    def _copy(self, copies: Sequence[tuple[Buffer, int, int, int]]) -> None:
        self._context.barrier(BUFFER_UPDATE_BARRIER_BIT, False)
        for copy in copies:
            self._context.copy_buffer(self._buffer, *copy)

    def _flush(self) -> None:
        self._context.gl.Flush()
        self._context.require_no_reset()
        self._context.check_errors()

    def _wait(self) -> None:
        if not wait_for(self._context.gl, fence(self._context.gl)):
            self._context.gl.Finish()
        self._context.require_no_reset()
