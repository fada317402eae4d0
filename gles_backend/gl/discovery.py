"""Finding the devices of this machine, and choosing one."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import ArgumentError, DeviceError
from .contexts import egl
from .contexts.context import Context
from .contexts.platforms import displays
from .contexts.worker import Worker

APIS = ("gl", "gles")
_API_NAMES = {"gl": "OpenGL 4.3", "gles": "OpenGL ES 3.1"}


@dataclass(frozen=True)
class DeviceInfo:
    """One EGL device. `apis` is empty if it can run no compute shader."""

    index: int
    renderer: str
    apis: tuple[str, ...]
    is_software: bool


def devices() -> list[DeviceInfo]:
    """Every EGL device of this machine.

    >>> any(device.apis for device in gb.devices())
    True
    """
    worker = Worker()
    try:
        return worker.call(_survey)
    finally:
        worker.stop(lambda: None)


def _survey() -> list[DeviceInfo]:
    found = []
    for index in range(len(displays())):
        info = DeviceInfo(index, "unusable", (), False)
        for api in APIS:
            try:
                context = Context(api, index)
            except DeviceError:
                continue
            info = DeviceInfo(index, context.renderer, (*info.apis, api), context.is_software)
            context.release()
        found.append(info)
    return found


def open_context(api: str, index: int | None) -> Context:
    """The best context that fits: hardware before software, then GL before ES.

    Phones and boards get ES even if their driver offers GL: their variants were judged on ES.
    """
    count = len(displays())
    if index is not None and not 0 <= index < count:
        choices = ", ".join(f"{info.index} ({info.renderer})" for info in _survey())
        raise ArgumentError(f"there is no device {index}; choose from {choices}")
    indices = range(count) if index is None else [index]
    failures, software = [], None
    for candidate in indices:
        for name in APIS if api == "auto" else [api]:
            try:
                context = Context(name, candidate)
            except DeviceError as error:
                failures.append(f"device {candidate} gave no {_API_NAMES[name]} context: {error}")
                continue
            if api == "auto" and name == "gl" and context.is_embedded:
                context.release()
                continue
            if not context.is_software or (candidate == indices[-1] and not software):
                return context
            software = software or (name, candidate)
            context.release()
            break
    if software:
        return Context(*software)
    raise DeviceError("\n  ".join(["no usable driver was found.", *failures, egl.INSTALL_HINT]))
