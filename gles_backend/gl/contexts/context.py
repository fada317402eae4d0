"""One GL or ES context. Everything here runs on the thread that made it."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from typing import Any

import moderngl

from ...errors import DeviceError, OutOfMemoryError
from ..limits import read_limits
from . import egl
from .functions import COPIES, Functions
from .platforms import displays

_VENDOR, _RENDERER, _VERSION = 0x1F00, 0x1F01, 0x1F02
_COPY_READ_BUFFER, COPY_WRITE_BUFFER, ATOMIC_COUNTER_BUFFER = 0x8F36, 0x8F37, 0x92C0
MAP_READ_BIT = 0x1
BUFFER_UPDATE_BARRIER_BIT = 0x200
_OUT_OF_MEMORY = 0x505
_ERRORS = {
    0x500: "GL_INVALID_ENUM",
    0x501: "GL_INVALID_VALUE",
    0x502: "GL_INVALID_OPERATION",
    0x505: "GL_OUT_OF_MEMORY",
    0x507: "GL_CONTEXT_LOST",
}
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swiftshader", "basic render driver")
# The GPUs of phones and boards. Freedreno says "FD630". NVIDIA's boards have its desktop driver.
_EMBEDDED_RENDERERS = re.compile(r"\b(v3d|mali|immortalis|adreno|fda?\d+|powervr|vivante)\b", re.I)

_creating = threading.Lock()


def _adopt(native: Any, require: int) -> moderngl.Context:
    """Wrap a context in moderngl without making it the default that users' code gets."""
    store = moderngl._store  # type: ignore[attr-defined]
    with _creating:
        default = store.default_context
        try:
            return moderngl.create_context(standalone=True, require=require, context=native)
        finally:
            store.default_context = default


class Context:
    """Makes a context current on this thread, and owns its buffers."""

    def __init__(self, api: str, index: int) -> None:
        native = egl.NativeContext(displays()[index], api)
        try:
            self.moderngl = _adopt(native, 430 if api == "gl" else 310)
        except Exception as error:  # moderngl raises plain Exception
            raise DeviceError(str(error)) from None
        self.gl = Functions(native.load_opengl_function)
        self.take_error()  # moderngl sets up desktop-only state, which ES rejects
        self.api = api
        self.index = index
        self.renderer: str = self.gl.GetString(_RENDERER).decode()
        self.vendor: str = self.gl.GetString(_VENDOR).decode()
        self.version: str = self.gl.GetString(_VERSION).decode()
        self.is_software = any(name in self.renderer.lower() for name in _SOFTWARE_RENDERERS)
        if self.is_software or "V3D" in self.renderer:  # these compile at the first dispatch
            self.gl.slow.add("DispatchCompute")
        # llvmpipe compiles a shader again if its buffer texture's buffer has a power of two of
        # bytes, or if bits 8 to 15 of the range's size are zero, and the next process misses that
        # program in the disk cache. So we pad both.
        self.keys_shaders_by_size = self.renderer.startswith("llvmpipe")
        self.is_embedded = bool(_EMBEDDED_RENDERERS.search(self.renderer))
        self.barrier = self.moderngl.mglo.memory_barrier  # quicker to call than through ctypes
        self.copy_buffer: Callable[..., None] = self.moderngl.copy_buffer
        self.write_buffer: Callable[..., None] = moderngl.Buffer.write
        if self.is_embedded:
            self.release_gil_in_copies()
        self.extensions = frozenset(self.moderngl.extensions)
        has_buffer_textures = api == "gl" or "GL_EXT_texture_buffer" in self.extensions
        self.limits = read_limits(self.gl, has_buffer_textures)
        self.gl.use_extensions(api, self.moderngl.version_code, self.extensions)
        self._reports_resets = native.reports_resets and self.gl.has("GetGraphicsResetStatus")
        self._buffers: set[moderngl.Buffer] = set()

    @property
    def stops_at_lost_job(self) -> bool:
        """Whether no command runs after a job that the kernel has ended."""
        # Mesa's software renderers have no jobs: a shader has run when its dispatch returns.
        return self.renderer.startswith(("llvmpipe", "softpipe")) or self.vendor.startswith(
            "NVIDIA"
        )

    @property
    def hides_lost_jobs(self) -> bool:
        """Whether the kernel can end a job without the driver telling."""
        if self.stops_at_lost_job:
            return False
        # These two are named, since a context may accept the request for reports and give none.
        return not self._reports_resets or bool(re.search("V3D|Panfrost", self.renderer))

    def release(self) -> None:
        for buffer in self._buffers:  # moderngl objects keep themselves alive until released
            buffer.release()
        self._buffers.clear()
        self.moderngl.release()
        egl.release_thread()

    def create_buffer(self, size: int, usage: int | None = None) -> moderngl.Buffer:
        self.check_errors()
        is_padded = self.keys_shaders_by_size
        buffer = self.moderngl.buffer(reserve=size + 256 | 16 if is_padded else size)
        if usage:  # moderngl knows only the hints for drawing
            self.gl.BindBuffer(COPY_WRITE_BUFFER, buffer.glo)
            self.gl.BufferData(COPY_WRITE_BUFFER, size, None, usage)
        error = self.take_error()
        if error:
            buffer.release()
            if error == _OUT_OF_MEMORY:
                raise OutOfMemoryError(f"{self.renderer} has no room for {size} more bytes")
            raise DeviceError(_describe(error))
        self._buffers.add(buffer)
        return buffer

    def delete_buffer(self, buffer: moderngl.Buffer) -> None:
        self._buffers.remove(buffer)
        buffer.release()

    def release_gil_in_copies(self) -> None:
        """For drivers that wait for the GPU in them. moderngl's are quicker, but keep the GIL."""
        self.gl.slow |= COPIES
        self.copy_buffer, self.write_buffer = self._copy_buffer, self._write_buffer

    def _copy_buffer(
        self, target: moderngl.Buffer, source: moderngl.Buffer, size: int, start: int, offset: int
    ) -> None:
        gl = self.gl
        gl.BindBuffer(_COPY_READ_BUFFER, source.glo)
        gl.BindBuffer(COPY_WRITE_BUFFER, target.glo)
        gl.CopyBufferSubData(_COPY_READ_BUFFER, COPY_WRITE_BUFFER, start, offset, size)

    def _write_buffer(self, target: moderngl.Buffer, data: bytes, offset: int) -> None:
        self.gl.BindBuffer(COPY_WRITE_BUFFER, target.glo)
        self.gl.BufferSubData(COPY_WRITE_BUFFER, offset, len(data), data)

    def require_alive(self) -> None:
        self.check_errors()
        if self.gl.GetString(_VERSION) is None:
            raise DeviceError("the context was lost")

    def require_no_reset(self) -> None:
        """Some drivers go on after a reset as if nothing were lost, unless they are asked."""
        if self._reports_resets and self.gl.GetGraphicsResetStatus():
            raise DeviceError("the GPU was reset, and its work was lost")

    def check_errors(self) -> None:
        if error := self.take_error():
            raise DeviceError(_describe(error))

    def take_error(self) -> int:
        """The first error since the last call. GL may hold one flag of each kind."""
        first: int = self.gl.GetError()
        for _ in _ERRORS if first else ():
            self.gl.GetError()
        return first


def _describe(error: int) -> str:
    return f"the driver reported {_ERRORS.get(error, hex(error))}"
