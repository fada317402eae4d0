"""From a device to NumPy. Everything here runs on the worker's thread.

Tensors are never mapped: NVIDIA's driver answers that by moving the buffer to host memory for
good, where shaders reach it thirty times more slowly. They are copied to staging buffers instead.

Many drivers do not report a lost context. So a staging buffer starts with two words that are
copied after the data: a stamp that changes with each use, and the count of group_counter.py.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from moderngl import Buffer
from numpy.typing import NDArray

from ...errors import DeviceError
from ..contexts.context import BUFFER_UPDATE_BARRIER_BIT, COPY_WRITE_BUFFER, MAP_READ_BIT, Context
from ..programs.group_counter import GroupCounter
from .bulk import BULK_BYTES, bulk_stages, copy_memory

_STREAM_READ = 0x88E1
_SMALL, _CHUNK = 64 << 10, 4 << 20
_HEADER = 64
_Header = ctypes.c_uint32 * 2
_FIRST_STAMP = 0x5EA1_0000
_STAMPS = np.arange(64, dtype=np.uint32) + _FIRST_STAMP

# A buffer, an offset in it, and the contiguous array that is to get its bytes from there on.
Part = tuple[Any, int, NDArray[Any]]


class _Staging:
    def __init__(self, context: Context, stamps: Buffer, capacity: int) -> None:
        self._context, self._stamps = context, stamps
        self._buffer = context.create_buffer(_HEADER + capacity, _STREAM_READ)
        self._buffer.write(bytes(_HEADER))
        self.capacity = capacity
        self._turn = self._size = self._counted = 0

    def copy_count(self, counter: GroupCounter | None) -> None:
        if counter:
            self._context.copy_buffer(self._buffer, counter.buffer, 4, 0, 4)
            self._counted = counter.expected

    def start(self, source: Buffer, offset: int, size: int) -> None:
        self._turn, self._size = (self._turn + 1) % len(_STAMPS), size
        self._context.copy_buffer(self._buffer, source, size, offset, _HEADER)
        self._context.copy_buffer(self._buffer, self._stamps, 4, 4 * self._turn, 0)

    def finish(self, destination: int) -> None:
        gl = self._context.gl
        gl.BindBuffer(COPY_WRITE_BUFFER, self._buffer.glo)
        address = gl.MapBufferRange(COPY_WRITE_BUFFER, 0, _HEADER + self._size, MAP_READ_BIT)
        is_sound = has_run = bool(address)
        if address:
            copied, counted = _Header.from_address(address)[:]
            is_sound, has_run = copied == _FIRST_STAMP + self._turn, counted == self._counted
            copy_memory(destination, address + _HEADER, self._size)
            is_sound &= bool(gl.UnmapBuffer(COPY_WRITE_BUFFER))
        self._context.require_no_reset()
        self._context.check_errors()
        if not is_sound:
            raise DeviceError("the context was lost")
        if not has_run:
            raise DeviceError(
                "the GPU did not run the shaders that it was given to their end; "
                "the kernel ends a dispatch that takes too long, and dmesg then shows a timeout"
            )


class Reader:
    def __init__(self, context: Context, counter: GroupCounter | None) -> None:
        self._context, self._counter = context, counter
        self._stamps = context.create_buffer(_STAMPS.nbytes)
        self._stamps.write(_STAMPS)
        self._small = _Staging(context, self._stamps, _SMALL)
        # Made now, so that tensors can still be read once memory has run out.
        self._large = [_Staging(context, self._stamps, _CHUNK) for _ in range(2)]
        self._bulk: list[_Staging] = []

    def read(self, parts: Sequence[Part]) -> None:
        """Fill these arrays, and those of `start_reading`, once all earlier work is done."""
        for part in parts:
            self._read(*part)

    start_reading = read

    def _read(self, buffer: Buffer, offset: int, into: NDArray[Any]) -> None:
        self._context.gl.MemoryBarrier(BUFFER_UPDATE_BARRIER_BIT)
        address, total = into.ctypes.data, into.nbytes
        stages = self._stages_for(total)
        chunk = stages[0].capacity
        stages[0].copy_count(self._counter)
        stages[0].start(buffer, offset, min(total, chunk))
        for index, done in enumerate(range(0, total, chunk)):
            if (ahead := done + chunk) < total:  # the device fills one while we empty the other
                stages[1 - index % 2].start(buffer, offset + ahead, min(total - ahead, chunk))
                self._context.gl.Flush()
            stages[index % 2].finish(address + done)

    def _stages_for(self, total: int) -> list[_Staging]:
        make = functools.partial(_Staging, self._context, self._stamps, BULK_BYTES)
        usual = self._large if total > _SMALL else [self._small]
        return bulk_stages(total, self._bulk, make) or usual

    def finish(self) -> None:
        """Wait until all work is done, and raise if any of it failed."""
        self._context.gl.MemoryBarrier(BUFFER_UPDATE_BARRIER_BIT)
        self._small.copy_count(self._counter)
        self._small.start(self._stamps, 0, 4)
        self._context.gl.Finish()
        scratch = ctypes.c_uint32()
        self._small.finish(ctypes.addressof(scratch))
