"""What the subcommands share: exit statuses, error reports and common options."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
import traceback
from collections.abc import Iterator

from ..chips import chips
from ..errors import ArgumentError, CheckError, CompileError, Error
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


@contextlib.contextmanager
def script_errors(path: str) -> Iterator[None]:
    """Turn what a user's Python file raises into an `ArgumentError` with its file and line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
        has_place = path in str(error) or isinstance(error, CompileError)
        if isinstance(error, Error) and (has_place or not lines):
            raise
        place, reason = f"{path}:{lines[-1]}" if lines else path, " ".join(str(error).split())
        raise ArgumentError(f"{place}: {type(error).__name__}: {reason}") from None


def repeated(group: argparse._ActionsContainer, *flags: str, metavar: str, help: str) -> None:
    """Add an option that may be given any number of times."""
    group.add_argument(*flags, action="append", default=[], metavar=metavar, help=help)


def add_compile_options(group: argparse._ActionsContainer) -> None:
    repeated(group, "-D", "--define", metavar="NAME[=VALUE]", help="define a macro, as GLSL code")
    repeated(group, "-I", "--include", metavar="FOLDER", help="look for includes here too")
    group.add_argument("--local-size", metavar="X,Y,Z", help="invocations in a work group")


def read_defines(options: argparse.Namespace) -> dict[str, str]:
    parts = (word.partition("=") for word in options.define)
    return {name: code if equals else "1" for name, equals, code in parts}


def read_include_dirs(options: argparse.Namespace) -> list[str]:
    for folder in options.include:
        if not os.path.isdir(folder):
            raise ArgumentError(f"-I is {folder!r}, but there is no such folder")
    return list(options.include)


def read_local_size(options: argparse.Namespace) -> tuple[int, ...] | None:
    text = options.local_size
    return None if text is None else read_integers("--local-size", text)


def read_integers(option: str, text: str) -> tuple[int, ...]:
    words = text.strip("() ").split(",")
    if not all(re.fullmatch(r"\s*-?[0-9]{1,10}\s*", word) for word in words):
        raise ArgumentError(f"{option} is {text!r}; give whole numbers, as in 8,4,1")
    return tuple(map(int, words))


def add_device_options(parser: argparse.ArgumentParser, *aliases: str) -> None:
    """`aliases` are further names of --limits."""
    group = parser.add_argument_group("device")
    group.add_argument("--api", choices=["auto", *APIS], help="desktop OpenGL, or OpenGL ES")
    group.add_argument("--device", type=int, metavar="INDEX", help="from gles-backend info")
    group.add_argument(
        "--limits",
        *aliases,
        choices=["native", "minimum", *chips()],
        metavar="NAME",
        help="native; minimum, which every ES 3.1 device has; or one of gles-backend chips",
    )


@contextlib.contextmanager
def open_device(options: argparse.Namespace, check: bool | None = None) -> Iterator[Device]:
    """The device that the options choose, as the default one, and closed afterwards."""
    device = Device(options.api, options.device, options.limits, check)
    with contextlib.closing(device), device:
        yield device


def describe_device(device: Device) -> str:
    return f"{device.renderer}, {device.version}"
