"""What the subcommands share: exit statuses, error reports, device options and units."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterator

from ..errors import CheckError, CompileError
from ..gl.device import Device
from ..gl.discovery import APIS

SUCCESS, FAILED, WRONG_CALL = 0, 1, 2


def report(error: Exception) -> int:
    """Print an error, and return the exit status that goes with it."""
    sys.stdout.flush()
    if isinstance(error, CheckError):
        print(f"check failed:\n{error}", file=sys.stderr)
        return FAILED
    # Editors jump to a line that starts with FILE:LINE.
    prefix = "" if isinstance(error, CompileError) and error.line else "error: "
    print(f"{prefix}{str(error) or 'out of memory'}", file=sys.stderr)
    return WRONG_CALL


def add_device_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("device")
    group.add_argument("--api", choices=["auto", *APIS], help="desktop OpenGL, or OpenGL ES")
    group.add_argument("--device", type=int, metavar="INDEX", help="from gles-backend info")
    group.add_argument(
        "--limits",
        choices=["native", "minimum"],
        help="minimum refuses what exceeds the limits that every ES 3.1 device has",
    )


@contextlib.contextmanager
def open_device(options: argparse.Namespace) -> Iterator[Device]:
    """The device that the options choose, as the default one, and closed afterwards."""
    with contextlib.closing(Device(options.api, options.device, options.limits)) as device, device:
        yield device


def describe_device(device: Device) -> str:
    return f"{device.renderer}, {device.version}"
