"""`gles-backend info`."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses

from .. import __version__
from ..gl.device import Device
from ..gl.discovery import DeviceInfo, devices
from ..gl.limits import Limits
from ..text import format_table
from .console import SUCCESS

SUMMARY = "list the devices and their limits"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(options: argparse.Namespace) -> int:
    print(f"gles-backend {__version__}")
    for info in devices():
        print(f"\ndevice {info.index}: {info.renderer}{' (software)' if info.is_software else ''}")
        print(_describe(info) if info.apis else "  offers neither OpenGL 4.3 nor OpenGL ES 3.1")
    with contextlib.closing(Device()) as default:
        print(f"\ndefault: device {default.index}, {default.api}")
    return SUCCESS


def _describe(info: DeviceInfo) -> str:
    versions, limits = [], {}
    for api in info.apis:
        with contextlib.closing(Device(api, info.index, "native")) as device:
            versions.append([api, device.version])
            limits[api] = device.limits
    limits["ES 3.1 minimum"] = Limits()
    rows = [
        [field.name, *(str(getattr(column, field.name)) for column in limits.values())]
        for field in dataclasses.fields(Limits)
    ]
    return f"{format_table(versions)}\n\n{format_table([['limit', *limits], *rows])}"
