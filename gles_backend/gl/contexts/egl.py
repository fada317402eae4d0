"""The EGL library, and a context on one of its displays."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_uint, c_void_p
from typing import Any

from ...errors import DeviceError

# Linux has the unversioned name only with development packages, and Android has no other.
LIBRARY = "libEGL.so.1"
INSTALL_HINT = "On Debian or Ubuntu: sudo apt-get install libegl1 libgl1-mesa-dri"

_NONE = 0x3038
_SURFACE_TYPE, _PBUFFER_BIT, _WIDTH, _HEIGHT = 0x3033, 0x1, 0x3057, 0x3056
_RENDERABLE_TYPE = 0x3040
_MAJOR_VERSION, _MINOR_VERSION, _PROFILE_MASK, _CORE_PROFILE_BIT = 0x3098, 0x30FB, 0x30FD, 0x1
_RESET_STRATEGY, _RESET_STRATEGY_EXT, _LOSE_CONTEXT_ON_RESET = 0x31BD, 0x3138, 0x31BF
_DEBUG = 0x31B0

# For each API: its EGL name, its bit in a config, and the attributes of the context.
_APIS = {
    "gl": (0x30A2, 0x8, (_MAJOR_VERSION, 4, _MINOR_VERSION, 3, _PROFILE_MASK, _CORE_PROFILE_BIT)),
    "gles": (0x30A0, 0x40, (_MAJOR_VERSION, 3, _MINOR_VERSION, 1)),
}

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "BindAPI": (c_uint, c_uint),
    "ChooseConfig": (c_uint, c_void_p, c_void_p, POINTER(c_void_p), c_int, POINTER(c_int)),
    "CreateContext": (c_void_p, c_void_p, c_void_p, c_void_p, c_void_p),
    "CreatePbufferSurface": (c_void_p, c_void_p, c_void_p, c_void_p),
    "DestroyContext": (c_uint, c_void_p, c_void_p),
    "DestroySurface": (c_uint, c_void_p, c_void_p),
    "GetDisplay": (c_void_p, c_void_p),
    "GetError": (c_int,),
    "GetPlatformDisplayEXT": (c_void_p, c_uint, c_void_p, c_void_p),
    "Initialize": (c_uint, c_void_p, c_void_p, c_void_p),
    "MakeCurrent": (c_uint, c_void_p, c_void_p, c_void_p, c_void_p),
    "QueryDevicesEXT": (c_uint, c_int, POINTER(c_void_p), POINTER(c_int)),
    "ReleaseThread": (c_uint,),
}


class Library:
    """libEGL, with every function resolved up front: eglGetProcAddress clears the last error."""

    def __init__(self, path: str) -> None:
        loaded = ctypes.CDLL(path)
        self.address = loaded.eglGetProcAddress
        self.address.restype, self.address.argtypes = c_void_p, [c_char_p]
        self.functions: dict[str, Any] = {}
        for name, signature in _SIGNATURES.items():
            prototype = ctypes.CFUNCTYPE(*signature)
            if not name.endswith("EXT"):  # before EGL 1.5, only the linker knows core functions
                self.functions[name] = prototype((f"egl{name}", loaded))
            elif address := self.address(f"egl{name}".encode()):
                self.functions[name] = prototype(address)

    def call(self, name: str, *arguments: object) -> Any:
        if name not in self.functions:
            raise DeviceError(f"no EGL driver offers egl{name}")
        result = self.functions[name](*arguments)
        if not result:
            raise DeviceError(f"egl{name} failed ({self.functions['GetError']():#x})")
        return result


@functools.cache
def library() -> Library:
    """The one that GLES_BACKEND_EGL names, or else the system's. A process keeps its first."""
    named, failures = os.environ.get("GLES_BACKEND_EGL"), []
    for path in [named] if named else [LIBRARY, LIBRARY.removesuffix(".1")]:
        try:
            return Library(path)
        except (OSError, AttributeError) as error:
            failures.append(error)
    if named:
        raise DeviceError(f"GLES_BACKEND_EGL names no EGL library that loads: {failures[0]}")
    raise DeviceError(f"no EGL library was found ({failures[0]}). {INSTALL_HINT}")


def attributes(*values: int) -> ctypes.Array[c_int]:
    return (c_int * (len(values) + 1))(*values, _NONE)


def release_thread() -> None:
    """Unbind this thread's context; EGL frees a destroyed context only once it is unbound."""
    library().call("ReleaseThread")


class NativeContext:
    """An OpenGL 4.3 or ES 3.1 context, current on this thread, in the form that moderngl adopts."""

    def __init__(self, display: int, api: str, debug: bool = False) -> None:
        call, (name, bit, version) = library().call, _APIS[api]
        self._display, self._surface = display, None
        # The display is shared by the whole process, so it is never terminated.
        call("Initialize", display, None, None)
        call("BindAPI", name)
        config = self._choose_config(bit)
        self._context, self.reports_resets = self._create(config, version + (_DEBUG, 1) * debug)
        try:
            try:
                self.__enter__()
            except DeviceError:  # without EGL_KHR_surfaceless_context
                size = attributes(_WIDTH, 1, _HEIGHT, 1)
                self._surface = call("CreatePbufferSurface", display, config, size)
                self.__enter__()
        except DeviceError:
            self.release()
            raise

    def load_opengl_function(self, name: str) -> int:
        return library().address(name.encode()) or 0

    def __enter__(self) -> None:
        library().call("MakeCurrent", self._display, self._surface, self._surface, self._context)

    def __exit__(self, *_: object) -> None:
        library().call("MakeCurrent", self._display, None, None, None)

    def release(self) -> None:
        library().call("DestroyContext", self._display, self._context)
        if self._surface:
            library().call("DestroySurface", self._display, self._surface)

    def _choose_config(self, bit: int) -> c_void_p:
        config, count = c_void_p(), c_int()
        for surfaces in (_PBUFFER_BIT, 0):  # GBM has no pbuffers
            wanted = attributes(_SURFACE_TYPE, surfaces, _RENDERABLE_TYPE, bit)
            library().call("ChooseConfig", self._display, wanted, byref(config), 1, byref(count))
            if count.value:
                break
        return config

    def _create(self, config: c_void_p, wanted: tuple[int, ...]) -> tuple[int, bool]:
        """The context, and whether it is told of resets.

        Without that, amdgpu aborts the process at a reset, and iris drops the work and goes on.
        Robust buffer access is not asked for, since it slows shaders down.
        """
        create = functools.partial(library().call, "CreateContext", self._display, config, None)
        for strategy in (_RESET_STRATEGY, _RESET_STRATEGY_EXT):
            with contextlib.suppress(DeviceError):
                return create(attributes(*wanted, strategy, _LOSE_CONTEXT_ON_RESET)), True
        return create(attributes(*wanted)), False
