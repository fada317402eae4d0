"""Memory for large buffers on NVIDIA's driver. Everything here runs on the worker's thread.

Shaders lose a third of their bandwidth once they cycle through more than about 500 MB of the memory
that GL allocates there, and none in memory that GL imports. The driver's own libcuda can export
memory without a CUDA context or toolkit. Where it is missing or refuses, buffers stay ordinary.
"""

from __future__ import annotations

import ctypes
import functools
from ctypes import byref, c_int, c_size_t, c_uint64

from .functions import Functions

SMALLEST_IMPORT = 16 << 20
_PAGE = 2 << 20
_DEVICE_UUID, _HANDLE_TYPE_OPAQUE_FD = 0x9597, 0x9586
_PINNED = _FILE_DESCRIPTOR = _ON_DEVICE = 1


class Importer:
    """Gives buffers memory from the GPU that the current context runs on."""

    def __init__(self, gl: Functions) -> None:
        self._gl = gl

    @functools.cached_property
    def _cuda(self) -> tuple[ctypes.CDLL, int] | None:
        """The library, and its number for our GPU. Starting it is slow, so this waits for a use."""
        try:
            cuda = ctypes.CDLL("libcuda.so.1")
            cuda.cuMemCreate  # noqa: B018 (drivers before 440 lack it)
        except (OSError, AttributeError):
            return None
        ours, theirs, count = (ctypes.c_char * 16)(), (ctypes.c_char * 16)(), c_int()
        self._gl.GetUnsignedBytei_vEXT(_DEVICE_UUID, 0, ours)
        if cuda.cuInit(0) or cuda.cuDeviceGetCount(byref(count)):
            return None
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

    def give_memory(self, target: int, size: int) -> bool:
        """Back the buffer that is bound to `target`, if there is memory to be had."""
        whole = size + -size % _PAGE
        descriptor = self._export(whole)
        if descriptor is None:
            return False
        gl = self._gl
        memory = gl.query("CreateMemoryObjectsEXT", 1)
        gl.ImportMemoryFdEXT(memory, whole, _HANDLE_TYPE_OPAQUE_FD, descriptor)  # GL closes it
        gl.BufferStorageMemEXT(target, size, memory, 0)
        gl.DeleteMemoryObjectsEXT(1, byref(c_int(memory)))  # the buffer keeps it
        return True
