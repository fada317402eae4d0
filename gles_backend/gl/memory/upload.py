"""From NumPy to a device. Everything here runs on the worker's thread.

Tensors are never written with glBufferSubData: on a busy GPU, NVIDIA's driver does not keep that
in order with dispatches on the same buffer. It does for a copy, so data goes to a staging
buffer first: small arrays to a part that nothing has used yet, and large ones through a mapping.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from moderngl import Buffer
from numpy.typing import NDArray

from ...errors import DeviceError
from ..commands.throttle import Throttle
from ..contexts.context import BUFFER_UPDATE_BARRIER_BIT, COPY_WRITE_BUFFER, Context
from .bulk import BULK_BYTES, bulk_stages, copy_memory

_STREAM_DRAW = 0x88E0
MAP_WRITE_BIT = 0x2
_STAGING_BYTES = 1 << 20
_ALIGNMENT = 256


class Writer:
    """Each method copies a contiguous array to the start of a buffer, after all earlier work."""

    def __init__(
        self, context: Context, throttle: Throttle, before_write: Callable[[Buffer], None]
    ) -> None:
        self._context, self._throttle, self._before_write = context, throttle, before_write
        self._shared, *mapped = (
            context.create_buffer(_STAGING_BYTES, _STREAM_DRAW) for _ in range(4)
        )
        self._mapped = itertools.cycle(mapped)  # the device empties two while we fill the third
        self._bulk: list[Buffer] = []
        self._used = 0

    def write_small(self, buffer: Buffer, data: NDArray[Any]) -> None:
        """This waits for the device only if that is far behind."""
        gl = self._context.gl
        if self._used + data.nbytes > _STAGING_BYTES:  # new memory; pending copies keep the old
            gl.BindBuffer(COPY_WRITE_BUFFER, self._shared.glo)
            gl.BufferData(COPY_WRITE_BUFFER, _STAGING_BYTES, None, _STREAM_DRAW)
            self._used = 0
        self._shared.write(data, self._used)
        self.copy(buffer, self._shared, data.nbytes, self._used)
        self._used += data.nbytes + -data.nbytes % _ALIGNMENT

    def copy(self, buffer: Buffer, staging: Buffer, size: int, start: int) -> None:
        self._before_write(buffer)
        self._context.barrier(BUFFER_UPDATE_BARRIER_BIT, False)
        self._context.copy_buffer(buffer, staging, size, start, 0)
        self._throttle.count(1)

    def write(self, buffer: Buffer, data: NDArray[Any]) -> None:
        gl, source = self._context.gl, data.ctypes.data
        self._before_write(buffer)
        gl.MemoryBarrier(BUFFER_UPDATE_BARRIER_BIT)
        stages, chunk = self._stages_for(data.nbytes)
        for done in range(0, data.nbytes, chunk):
            size, staging = min(data.nbytes - done, chunk), next(stages)
            gl.BindBuffer(COPY_WRITE_BUFFER, staging.glo)
            address = gl.MapBufferRange(COPY_WRITE_BUFFER, 0, size, MAP_WRITE_BIT)
            if address:
                copy_memory(address, source + done, size)
            if not address or not gl.UnmapBuffer(COPY_WRITE_BUFFER):
                self._context.check_errors()
                raise DeviceError("the context was lost")
            self._context.copy_buffer(buffer, staging, size, 0, done)
            gl.Flush()

    def _stages_for(self, total: int) -> tuple[Iterator[Buffer], int]:
        make = functools.partial(self._context.create_buffer, BULK_BYTES, _STREAM_DRAW)
        bulk = bulk_stages(total, self._bulk, make)
        return (itertools.cycle(bulk), BULK_BYTES) if bulk else (self._mapped, _STAGING_BYTES)
