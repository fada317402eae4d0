"""The GL entry points that moderngl does not expose, or exposes only with the GIL held."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable, Collection
from ctypes import byref, c_char_p, c_int, c_int64, c_ssize_t, c_ubyte, c_uint, c_void_p
from typing import Any

from ...errors import DeviceError

# ctypes passes a Python int as a C int by itself, in a third of the time that declaring it takes.
_ONLY_INTS = (None,)

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "ActiveTexture": (None, c_uint),
    "AttachShader": (None, c_uint, c_uint),
    "BeginQuery": (None, c_uint, c_uint),
    "BindBuffer": _ONLY_INTS,
    "BindBufferRange": (None, c_uint, c_uint, c_uint, c_ssize_t, c_ssize_t),
    "BindImageTexture": (None, c_uint, c_uint, c_int, c_ubyte, c_int, c_uint, c_uint),
    "BindTexture": (None, c_uint, c_uint),
    "BufferData": (None, c_uint, c_ssize_t, c_void_p, c_uint),
    "BufferStorage": (None, c_uint, c_ssize_t, c_void_p, c_uint),
    "BufferStorageMemEXT": (None, c_uint, c_ssize_t, c_uint, c_int64),
    "BufferSubData": (None, c_uint, c_ssize_t, c_ssize_t, c_void_p),
    "ClientWaitSync": (c_uint, c_void_p, c_uint, c_int64),
    "CompileShader": (None, c_uint),
    "CopyBufferSubData": (None, c_uint, c_uint, c_ssize_t, c_ssize_t, c_ssize_t),
    "CreateMemoryObjectsEXT": (None, c_int, c_void_p),
    "CreateProgram": (c_uint,),
    "CreateShader": (c_uint, c_uint),
    "CreateShaderProgramv": (c_uint, c_uint, c_int, c_void_p),
    "DebugMessageCallbackKHR": (None, c_void_p, c_void_p),
    "DeleteMemoryObjectsEXT": (None, c_int, c_void_p),
    "DeleteProgram": (None, c_uint),
    "DeleteQueries": (None, c_int, c_void_p),
    "DeleteShader": (None, c_uint),
    "DeleteSync": (None, c_void_p),
    "DeleteTextures": (None, c_int, c_void_p),
    "DispatchCompute": _ONLY_INTS,
    "EndQuery": (None, c_uint),
    "Enable": (None, c_uint),
    "DispatchComputeIndirect": (None, c_ssize_t),
    "FenceSync": (c_void_p, c_uint, c_uint),
    "Finish": (None,),
    "Flush": (None,),
    "GenQueries": (None, c_int, c_void_p),
    "GenTextures": (None, c_int, c_void_p),
    "GetError": (c_uint,),
    "GetGraphicsResetStatus": (c_uint,),
    "GetInteger64v": (None, c_uint, c_void_p),
    "GetIntegeri_v": (None, c_uint, c_uint, c_void_p),
    "GetProgramBinary": (None, c_uint, c_int, c_void_p, c_void_p, c_void_p),
    "GetProgramInfoLog": (None, c_uint, c_int, c_void_p, c_void_p),
    "GetProgramInterfaceiv": (None, c_uint, c_uint, c_uint, c_void_p),
    "GetProgramResourceName": (None, c_uint, c_uint, c_uint, c_int, c_void_p, c_void_p),
    "GetProgramResourceiv": (
        None, c_uint, c_uint, c_uint, c_int, c_void_p, c_int, c_void_p, c_void_p,
    ),
    "GetProgramiv": (None, c_uint, c_uint, c_void_p),
    "GetQueryObjectui64v": (None, c_uint, c_uint, c_void_p),
    "GetQueryObjectui64vEXT": (None, c_uint, c_uint, c_void_p),
    "GetShaderInfoLog": (None, c_uint, c_int, c_void_p, c_void_p),
    "GetShaderiv": (None, c_uint, c_uint, c_void_p),
    "GetString": (c_char_p, c_uint),
    "GetSynciv": (None, c_void_p, c_uint, c_int, c_void_p, c_void_p),
    "GetUnsignedBytei_vEXT": (None, c_uint, c_uint, c_void_p),
    "ImportMemoryFdEXT": (None, c_uint, c_int64, c_uint, c_int),
    "LinkProgram": (None, c_uint),
    "MapBufferRange": (c_void_p, c_uint, c_ssize_t, c_ssize_t, c_uint),
    "MaxShaderCompilerThreadsKHR": (None, c_uint),
    "MemoryBarrier": (None, c_uint),
    "ShaderSource": (None, c_uint, c_int, c_void_p, c_void_p),
    "TexBufferRange": (None, c_uint, c_uint, c_uint, c_ssize_t, c_ssize_t),
    "TexParameteri": (None, c_uint, c_uint, c_int),
    **{f"TexStorage{n}D": (None, c_uint, c_int, c_uint, *[c_int] * n) for n in (1, 2, 3)},
    **{
        f"TexSubImage{n}D": (None, c_uint, c_int, *[c_int] * 2 * n, c_uint, c_uint, c_ssize_t)
        for n in (1, 2, 3)
    },
    "UnmapBuffer": (c_ubyte, c_uint),
    "UseProgram": _ONLY_INTS,
    # Families whose names go on with a type, as in glProgramUniform3fv.
    "GetUniform": (None, c_uint, c_int, c_void_p),
    "ProgramUniformMatrix": (None, c_uint, c_int, c_int, c_ubyte, c_void_p),
    "ProgramUniform": _ONLY_INTS,  # and bytes, which it passes as a pointer
}  # fmt: skip

# A driver may compile in the background, and then waits when it is asked for the status.
_SLOW = {"CompileShader", "GetProgramiv", "GetShaderiv", "LinkProgram"}
_SLOW |= {"ClientWaitSync", "Finish", "MapBufferRange"}
_SLOW |= {"DispatchComputeIndirect"}  # some drivers wait for the counts
# v3d and Panfrost do these on the processor, once the GPU is done with the buffers.
COPIES = {"BufferSubData", "CopyBufferSubData", "TexSubImage1D", "TexSubImage2D", "TexSubImage3D"}

# For each API the version that took a function in, and the extensions that had it before.
_PROMOTED = {
    "BufferStorage": {
        "gl": (440, {"GL_ARB_buffer_storage": ""}),
        "gles": (1000, {"GL_EXT_buffer_storage": "EXT"}),  # no version of ES has it
    },
    "GetGraphicsResetStatus": {
        "gl": (450, {"GL_KHR_robustness": "", "GL_ARB_robustness": "ARB"}),
        "gles": (320, {"GL_KHR_robustness": "KHR", "GL_EXT_robustness": "EXT"}),
    },
    "TexBufferRange": {"gl": (430, {}), "gles": (320, {"GL_EXT_texture_buffer": "EXT"})},
}


class Functions:
    """`gl.Finish()` calls glFinish.

    Only calls that may take long release the GIL: winning it back from a busy thread costs a
    whole switch interval, a thousand times more than a quick call.
    """

    def __init__(self, load: Callable[[str], int]) -> None:
        self._load = load
        self.slow = set(_SLOW)
        self._suffixes: dict[str, str | None] = {}

    def use_extensions(self, api: str, version: int, extensions: Collection[str]) -> None:
        """Call what this version lacks by its extension's name.

        An address tells nothing: libglvnd hands out a stub for any name at all.
        """
        for name, origins in _PROMOTED.items():
            since, suffixes = origins[api]
            offered = (suffix for extension, suffix in suffixes.items() if extension in extensions)
            self._suffixes[name] = "" if version >= since else next(offered, None)

    def has(self, name: str) -> bool:
        return self._suffixes.get(name, "") is not None

    def __getattr__(self, name: str) -> Any:
        family = name if name in _SIGNATURES else re.sub(r"(\d(x\d)?)?(f|u?i)v$", "", name)
        if family not in _SIGNATURES:
            raise AttributeError(name)
        address = self.has(name) and self._load(f"gl{name}{self._suffixes.get(name, '')}")
        if not address:
            raise DeviceError(f"the driver has no gl{name}")
        prototype = ctypes.CFUNCTYPE if name in self.slow else ctypes.PYFUNCTYPE
        function = prototype(*_SIGNATURES[family])(address)
        setattr(self, name, function)
        return function

    def integer(self, name: int) -> int:
        value = c_int64()
        self.GetInteger64v(name, byref(value))
        return value.value

    def triple(self, name: int) -> tuple[int, int, int]:
        x, y, z = (self.query("GetIntegeri_v", name, axis) for axis in range(3))
        return x, y, z

    def query(self, function: str, *arguments: int) -> int:
        """Call a function whose last parameter receives one integer."""
        value = c_int()
        getattr(self, function)(*arguments, byref(value))
        return value.value

    def text(self, function: str, *arguments: int, size: int) -> str:
        """Call a function whose last three parameters receive a string."""
        text = ctypes.create_string_buffer(size + 1)
        getattr(self, function)(*arguments, len(text), None, text)
        return text.value.decode(errors="replace")
