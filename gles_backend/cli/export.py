"""`gles-backend export`."""

from __future__ import annotations

import argparse
import contextlib
import os
import runpy
import shlex
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import gles_backend as gb

from ..errors import ArgumentError
from ..gl.device import Device, driver_of
from ..gl.limits import Limits
from ..runtime.progress import tracking
from ..text import format_table
from . import frames, values
from .console import SUCCESS, script_errors
from .model_files import ModelFile, add_model_options, progress_bar

if TYPE_CHECKING:
    from ..graph.program import ProgramParts

SUMMARY = "export a model or a Python function as C for OpenGL ES 3.1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="MODEL|FILE.py:FUNCTION", help="an .onnx or .tflite file, or a function"
    )
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="NAME=VALUE",
        help=f"the example for an input, which fixes its shape and dtype: {values.SYNTAX}",
    )
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER", help="for the files")
    parser.add_argument("--name", default="program", help="of the files, and the prefix in the C")
    parser.add_argument(
        "--chip",
        choices=gb.chips(),
        metavar="NAME",
        help=f"suit this chip, and not every phone: {', '.join(gb.chips())}",
    )
    parser.add_argument("--device", type=int, metavar="INDEX", help="the one to record on")
    add_model_options(parser)


def run(options: argparse.Namespace) -> int:
    from ..export.files import export, require_target

    require_target(options.output, options.name)
    path, colon, function = options.source.rpartition(":")
    if options.source.endswith(".py"):
        raise ArgumentError(f"name the function to export, as in {options.source}:main")
    if options.source.endswith((".cs", ".comp", ".glsl")):
        raise ArgumentError(
            f"{options.source} is a shader. To export it as C, run it in a Python function and "
            "give FILE.py:FUNCTION; for standalone GLSL, use `gles-backend compile -o`"
        )
    is_function = colon and path.endswith(".py")
    with _imitation(options), contextlib.nullcontext() if is_function else tracking(progress_bar):
        parts, notes = _of_function(path, function, options) if is_function else _of_model(options)
        rows = export(parts, options.output, options.name, notes)
    print(f"exported for {options.chip or 'any OpenGL ES 3.1 device'}")
    print(format_table(rows), end="\n" * bool(rows))
    if options.fit or options.mean or options.std:
        print("--fit, --mean and --std changed only the example: the app has to do the same")
    folder = shlex.quote(options.output)
    print(f"to try it: cd {folder} && cc -std=c99 -O2 *.c -lEGL -lGLESv2 -lm -o run && ./run")
    return SUCCESS


@contextlib.contextmanager
def _imitation(options: argparse.Namespace) -> Iterator[None]:
    """Make an ES device the default, with the limits of the chip or else the ES 3.1 minimum."""
    from ..chips.table import Chip

    device = Device("gles", options.device, options.chip or "minimum", check=False, tune=False)
    with contextlib.closing(device), device:
        if not options.chip:
            driver_of(device).imitate(Chip("any phone", "", "", "", 310, Limits(), frozenset()))
        yield


def _recorded(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> ProgramParts:
    """Unlike `gb.record`, this runs nothing, so the example leaves no trace in the state."""
    from ..graph.program import Program, parts_of

    return parts_of(Program(function, args, kwargs))


def _of_model(options: argparse.Namespace) -> tuple[ProgramParts, dict[str, str]]:
    """The Program, and notes on its ports: the model's own names, and what codes stand for."""
    model = ModelFile(options.source, options)
    session, feeds = model.session, model.example_feeds()
    notes = {name: model.describe_codes(name) for name in feeds}
    for at, port in enumerate(session.get_outputs()):
        notes[f"output{at}"] = "; ".join(filter(None, [port.name, model.describe_codes(port.name)]))
    runner: Any = session
    if model.is_tflite:  # only an Interpreter keeps the state of a recurrent model
        runner = gb.tflite.Interpreter(options.source, precision=model.precision)

    def call(*given: Any) -> Any:
        return runner.run_on_device(None, dict(zip(feeds, given, strict=True)))

    parts = _recorded(call, *feeds.values())
    pairs = zip(parts.body.parameters, feeds, strict=True)
    parts.body.parameters = [replace(parameter, name=name) for parameter, name in pairs]
    return parts, notes


def _of_function(
    path: str, name: str, options: argparse.Namespace
) -> tuple[ProgramParts, dict[str, str]]:
    if any([options.precision, options.narrow_doubles, options.fit, options.mean, options.std]):
        raise ArgumentError("--precision, --narrow-doubles, --fit, --mean and --std are for models")
    if not os.path.isfile(path):
        raise ArgumentError(f"there is no file {path}")
    given = {
        key: _argument(key, text) for key, text in values.split_assignments(options.inputs).items()
    }
    sys.path.insert(0, folder := os.path.dirname(os.path.realpath(path)))  # for its own imports
    try:
        with script_errors(path):
            function = runpy.run_path(path, run_name="exported").get(name)
            if not callable(function):
                raise ArgumentError(f"{path} has no function {name}")
            return _recorded(function, **given), {}
    finally:
        sys.path.remove(folder)


def _argument(name: str, text: str) -> Any:
    """A single number without a dtype becomes a Python number, and anything else an array."""
    numbers = values.parse_numbers(text)
    if numbers and len(numbers) == 1 and text[0] not in "[(":
        return numbers[0]
    if frame := frames.parse(text):  # an app has the camera's bytes, and no floats
        return frames.read(frame)
    is_whole = numbers and all(type(number) is int for number in numbers)
    return values.read_value(name, text, dtype="int32" if is_whole else "float32")
