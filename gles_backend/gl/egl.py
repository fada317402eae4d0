"""The few EGL calls that glcontext lacks: listing devices and making OpenGL ES contexts."""

from __future__ import annotations

import ctypes
import functools
from ctypes import POINTER, byref, c_char_p, c_int, c_uint, c_void_p
from typing import Any

from ..errors import DeviceError

# The versioned name, because the unversioned link comes only with development packages.
LIBRARY = "libEGL.so.1"
INSTALL_HINT = "On Debian or Ubuntu: sudo apt-get install libegl1 libgl1-mesa-dri"

_NONE = 0x3038
_SURFACE_TYPE, _PBUFFER_BIT = 0x3033, 0x1
_RENDERABLE_TYPE, _OPENGL_ES3_BIT = 0x3040, 0x40
_CONTEXT_MAJOR_VERSION, _CONTEXT_MINOR_VERSION = 0x3098, 0x30FB
_OPENGL_ES_API = 0x30A0
_PLATFORM_DEVICE, _PLATFORM_SURFACELESS = 0x313F, 0x31DD
_CONTEXT_DEBUG = 0x31B0

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "GetError": (c_int,),
    "QueryDevicesEXT": (c_uint, c_int, POINTER(c_void_p), POINTER(c_int)),
    "GetPlatformDisplayEXT": (c_void_p, c_uint, c_void_p, c_void_p),
    "Initialize": (c_uint, c_void_p, c_void_p, c_void_p),
    "BindAPI": (c_uint, c_uint),
    "ChooseConfig": (c_uint, c_void_p, c_void_p, POINTER(c_void_p), c_int, POINTER(c_int)),
    "CreateContext": (c_void_p, c_void_p, c_void_p, c_void_p, c_void_p),
    "MakeCurrent": (c_uint, c_void_p, c_void_p, c_void_p, c_void_p),
    "DestroyContext": (c_uint, c_void_p, c_void_p),
    "ReleaseThread": (c_uint,),
}


class _Library:
    """libEGL, with every function resolved up front: eglGetProcAddress clears the last error."""

    def __init__(self) -> None:
        try:
            library = ctypes.CDLL(LIBRARY)
        except OSError as error:
            raise DeviceError(f"no EGL library was found ({error}). {INSTALL_HINT}") from None
        self.address = library.eglGetProcAddress
        self.address.restype, self.address.argtypes = c_void_p, [c_char_p]
        self.functions: dict[str, Any] = {}
        for name, signature in _SIGNATURES.items():
            address = self.address(f"egl{name}".encode())
            if not address:
                raise DeviceError(f"no EGL driver offers egl{name}. {INSTALL_HINT}")
            self.functions[name] = ctypes.CFUNCTYPE(*signature)(address)

    def call(self, name: str, *arguments: object) -> Any:
        result = self.functions[name](*arguments)
        if not result:
            raise DeviceError(f"egl{name} failed ({self.functions['GetError']():#x})")
        return result


@functools.cache
def _library() -> _Library:
    return _Library()


def _attributes(*values: int) -> ctypes.Array[c_int]:
    return (c_int * (len(values) + 1))(*values, _NONE)


def device_handles() -> list[int | None]:
    """Every EGL device, in the order that glcontext's `device_index` counts them."""
    query, count = _library().functions["QueryDevicesEXT"], c_int()
    query(0, None, byref(count))
    if count.value == 0:
        raise DeviceError(f"EGL reports no device. {INSTALL_HINT}")
    handles = (c_void_p * count.value)()
    query(count, handles, byref(count))
    return list(handles[: count.value])


def release_thread() -> None:
    """Unbind this thread's context; EGL frees a destroyed context only once it is unbound."""
    _library().call("ReleaseThread")


class EsContext:
    """An OpenGL ES 3.1 context, current on this thread, in the form that moderngl adopts."""

    def __init__(self, index: int | None, *options: int) -> None:
        call = _library().call
        place = (
            (_PLATFORM_SURFACELESS, None)
            if index is None
            else (_PLATFORM_DEVICE, device_handles()[index])
        )
        self._display = call("GetPlatformDisplayEXT", *place, None)
        # The display is shared by the whole process, so it is never terminated.
        call("Initialize", self._display, None, None)
        call("BindAPI", _OPENGL_ES_API)
        config, count = c_void_p(), c_int()
        wanted = _attributes(_SURFACE_TYPE, _PBUFFER_BIT, _RENDERABLE_TYPE, _OPENGL_ES3_BIT)
        call("ChooseConfig", self._display, wanted, byref(config), 1, byref(count))
        version = _attributes(_CONTEXT_MAJOR_VERSION, 3, _CONTEXT_MINOR_VERSION, 1, *options)
        self._context = call("CreateContext", self._display, config, None, version)
        self.__enter__()

    def load_opengl_function(self, name: str) -> int:
        return _library().address(name.encode()) or 0

    def __enter__(self) -> None:
        _library().call("MakeCurrent", self._display, None, None, self._context)

    def __exit__(self, *_: object) -> None:
        _library().call("MakeCurrent", self._display, None, None, None)

    def release(self) -> None:
        _library().call("DestroyContext", self._display, self._context)


def open_debug_context() -> EsContext:
    return EsContext(None, _CONTEXT_DEBUG, 1)
