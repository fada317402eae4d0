"""From NumPy to a device. Everything here runs on the worker's thread.

Tensors are never written with glBufferSubData: on a busy GPU, NVIDIA's driver does not keep that
in order with dispatches on the same buffer. It does for a copy, so data goes to a part of a
staging buffer that nothing has used yet, and is copied from there.
"""

from __future__ import annotations

from typing import Any

from moderngl import Buffer
from numpy.typing import NDArray

from .context import BUFFER_UPDATE_BARRIER_BIT, COPY_WRITE_BUFFER, Context

_STREAM_DRAW = 0x88E0
_STAGING_BYTES = 1 << 20
_ALIGNMENT = 256
_QUICK = 64 << 10  # up to here, releasing the GIL would cost more than the write


class Writer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._staging = context.create_buffer(_STAGING_BYTES, _STREAM_DRAW)
        self._used = 0

    def write(self, buffer: Buffer, data: NDArray[Any]) -> None:
        """Copy a contiguous array to the start of a buffer, after all earlier work."""
        gl = self._context.gl
        gl.MemoryBarrier(BUFFER_UPDATE_BARRIER_BIT)
        for done in range(0, data.nbytes, _STAGING_BYTES):
            size = min(data.nbytes - done, _STAGING_BYTES)
            gl.BindBuffer(COPY_WRITE_BUFFER, self._staging.glo)
            if self._used + size > _STAGING_BYTES:  # new memory; pending copies keep the old
                gl.BufferData(COPY_WRITE_BUFFER, _STAGING_BYTES, None, _STREAM_DRAW)
                self._used = 0
            if data.nbytes <= _QUICK:
                self._staging.write(data, self._used)
            else:
                gl.BufferSubData(COPY_WRITE_BUFFER, self._used, size, data.ctypes.data + done)
            self._context.moderngl.copy_buffer(buffer, self._staging, size, self._used, done)
            self._used += size + -size % _ALIGNMENT
