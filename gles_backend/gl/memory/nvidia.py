"""Memory for large buffers on NVIDIA's driver. Everything here runs on the worker's thread.

Shaders can lose bandwidth once they cycle through more than about 500 MB of the memory that GL
allocates there, but not in memory that GL imports. The driver's own libcuda can export memory
without a CUDA context or toolkit. Where it is missing or fails, GL allocates as usual.
"""

from __future__ import annotations

import ctypes
import functools
import os
import threading
import time
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_uint64

from moderngl import Buffer

from ...errors import OutOfMemoryError
from ..contexts.context import COPY_WRITE_BUFFER, Context

_SMALLEST_IMPORT = 16 << 20
_SPARE_SECONDS = 1.0
_SPARE_BYTES = 1 << 30  # that stay when none of them has the size that is asked for
_PAGE = 2 << 20
_DEVICE_UUID, _HANDLE_TYPE_OPAQUE_FD = 0x9597, 0x9586
_PINNED = _FILE_DESCRIPTOR = _ON_DEVICE = 1


def wants_imports(context: Context) -> bool:
    return context.vendor.startswith("NVIDIA") and "GL_EXT_memory_object_fd" in context.extensions


class ImportedMemory:
    """Stands in for the context's `create_buffer` and `delete_buffer`.

    An import takes about 30 ms a gigabyte, a hundred times as long as a pass over it. So, as the
    driver does with its own memory, this holds on to a deleted buffer for a moment.
    """

    def __init__(self, context: Context, post: Callable[[Callable[[], None]], None]) -> None:
        self._context, self._gl, self._post = context, context.gl, post
        self._spare: dict[Buffer, float] = {}  # with the time of its deletion, oldest first
        self._is_timer_set = False

    def create_buffer(self, size: int) -> Buffer:
        for buffer in reversed(self._spare):
            if buffer.size == size:
                del self._spare[buffer]
                return buffer
        self._drop_while(lambda _: sum(buffer.size for buffer in self._spare) > _SPARE_BYTES)
        try:
            return self._create(size)
        except OutOfMemoryError:
            self._drop_while(lambda _: True)
            return self._create(size)

    def delete_buffer(self, buffer: Buffer) -> None:
        if buffer.size < _SMALLEST_IMPORT:
            return self._context.delete_buffer(buffer)
        self._spare[buffer] = time.monotonic()
        return None if self._is_timer_set else self._expire()

    def _expire(self) -> None:
        self._drop_while(lambda deleted: deleted < time.monotonic() - _SPARE_SECONDS)
        self._is_timer_set = bool(self._spare)
        if self._spare:
            timer = threading.Timer(_SPARE_SECONDS, self._post, [self._expire])
            timer.daemon = True
            try:
                timer.start()
            except RuntimeError:  # at exit, or at the process's limit
                self._is_timer_set = False
                self._drop_while(lambda _: True)

    def _drop_while(self, should_go: Callable[[float], bool]) -> None:
        for buffer, deleted in list(self._spare.items()):
            if not should_go(deleted):
                break
            del self._spare[buffer]
            self._context.delete_buffer(buffer)

    def _create(self, size: int) -> Buffer:
        buffer = self._context.create_buffer(size)
        whole = size + -size % _PAGE
        if size < _SMALLEST_IMPORT or (descriptor := self._export(whole)) is None:
            return buffer
        gl = self._gl
        memory = gl.query("CreateMemoryObjectsEXT", 1)
        gl.ImportMemoryFdEXT(memory, whole, _HANDLE_TYPE_OPAQUE_FD, descriptor)
        if refusal := self._context.take_error():
            os.close(descriptor)  # it becomes GL's only on success
        else:
            gl.BindBuffer(COPY_WRITE_BUFFER, buffer.glo)
            gl.BufferStorageMemEXT(COPY_WRITE_BUFFER, size, memory, 0)
        gl.DeleteMemoryObjectsEXT(1, byref(c_int(memory)))  # the buffer keeps it
        if self._context.take_error() or refusal:
            self._cuda = None
            self._context.delete_buffer(buffer)
            return self._context.create_buffer(size)
        return buffer

    @functools.cached_property
    def _cuda(self) -> tuple[ctypes.CDLL, int] | None:
        """The library, and its number for our GPU. Starting it is slow, so this waits for a use."""
        try:
            cuda = ctypes.CDLL("libcuda.so.1")
            cuda.cuMemCreate  # noqa: B018 (drivers before 440 lack it)
        except (OSError, AttributeError):
            return None
        ours, theirs, count = (ctypes.c_char * 16)(), (ctypes.c_char * 16)(), c_int()
        if cuda.cuInit(0) or cuda.cuDeviceGetCount(byref(count)):
            return None
        self._gl.GetUnsignedBytei_vEXT(_DEVICE_UUID, 0, ours)
        for device in range(count.value):
            if not cuda.cuDeviceGetUuid(theirs, device) and theirs.raw == ours.raw:
                return cuda, device
        return None

    def _export(self, size: int) -> int | None:
        """A file descriptor that alone keeps new memory alive."""
        if not self._cuda:
            return None
        cuda, device = self._cuda
        properties = (c_int * 8)(_PINNED, _FILE_DESCRIPTOR, _ON_DEVICE, device)
        handle, descriptor, no_flags = c_uint64(), c_int(), c_uint64()
        if cuda.cuMemCreate(byref(handle), c_size_t(size), properties, no_flags):
            return None
        failed = cuda.cuMemExportToShareableHandle(
            byref(descriptor), handle, _FILE_DESCRIPTOR, no_flags
        )
        cuda.cuMemRelease(handle)
        return None if failed else descriptor.value
