"""The ways to reach a GPU through EGL without a window. Each gives displays, one for a device."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import glob
import os
from collections.abc import Callable, Iterable
from ctypes import byref, c_int, c_void_p

from ...errors import DeviceError, require_choice
from . import egl

_DEVICE, _SURFACELESS, _GBM, _ANGLE = 0x313F, 0x31DD, 0x31D7, 0x3202
_ANGLE_TYPE, _VULKAN, _ANGLE_NATIVE_PLATFORM = 0x3203, 0x3450, 0x348F
_ANGLE_DEVICE_TYPE, _HARDWARE, _SWIFTSHADER = 0x3209, 0x320A, 0x3487


def _display(platform: int, native: int | None = None, *attributes: int) -> int:
    options = egl.attributes(*attributes)
    display: int = egl.library().call("GetPlatformDisplayEXT", platform, native, options)
    return display


def _initialized(get_display: Callable[[int], int], choices: Iterable[int]) -> list[int]:
    """The displays that have a driver behind them. If none has, this raises the last failure."""
    found, failure = [], DeviceError("there is no device to open")
    for choice in choices:
        try:
            display = get_display(choice)
            egl.library().call("Initialize", display, None, None)
            found.append(display)
        except DeviceError as error:
            failure = error
    if not found:
        raise failure
    return found


def _devices() -> list[int]:
    """These stay uninitialized until they are used, since that takes long for each GPU."""
    call, count = egl.library().call, c_int()
    call("QueryDevicesEXT", 0, None, byref(count))
    if not count.value:
        raise DeviceError("EGL lists no device")
    handles = (c_void_p * count.value)()
    call("QueryDevicesEXT", count, handles, byref(count))
    return [_display(_DEVICE, handle) for handle in handles[: count.value]]


def _gbm() -> list[int]:
    try:
        create = ctypes.CDLL("libgbm.so.1").gbm_create_device
    except OSError as error:
        raise DeviceError(str(error)) from None
    create.restype, create.argtypes = c_void_p, [c_int]
    devices = []
    # Arm's libmali renders through /dev/mali0, and takes the display controller's node for GBM.
    for node in sorted(glob.glob("/dev/dri/renderD*") or glob.glob("/dev/dri/card*")):
        with contextlib.suppress(OSError):
            descriptor = os.open(node, os.O_RDWR)  # it stays open, as its display does
            if device := create(descriptor):
                devices.append(device)
            else:
                os.close(descriptor)
    if "GetPlatformDisplayEXT" not in egl.library().functions:
        return _initialized(_native_display, devices)
    return _initialized(functools.partial(_display, _GBM), devices)


def _angle_display(kind: int) -> int:
    backend = _ANGLE_TYPE, _VULKAN, _ANGLE_NATIVE_PLATFORM, _SURFACELESS
    return _display(_ANGLE, None, *backend, _ANGLE_DEVICE_TYPE, kind)


def _native_display(native: int) -> int:
    display: int = egl.library().call("GetDisplay", native)
    return display


PLATFORMS: dict[str, Callable[[], list[int]]] = {
    "device": _devices,
    "angle": lambda: _initialized(_angle_display, [_HARDWARE]),
    "swiftshader": lambda: _initialized(_angle_display, [_SWIFTSHADER]),
    "surfaceless": lambda: _initialized(_display, [_SURFACELESS]),
    "gbm": _gbm,
    "default": lambda: _initialized(_native_display, [0]),
}


def displays() -> list[int]:
    """Those of the platform that GLES_BACKEND_PLATFORM names, or of the first that has any."""
    name = os.environ.get("GLES_BACKEND_PLATFORM", "").lower() or "auto"
    require_choice("GLES_BACKEND_PLATFORM", name, ("auto", *PLATFORMS))
    return _displays_of(name)


@functools.cache
def _displays_of(wanted: str) -> list[int]:
    egl.library()
    failures = []
    for name in PLATFORMS if wanted == "auto" else [wanted]:
        try:
            return PLATFORMS[name]()
        except DeviceError as error:
            failures.append(f"the {name} platform: {error}")
    raise DeviceError("\n  ".join(["EGL reaches no device.", *failures, egl.INSTALL_HINT]))
