"""`gles-backend model`."""

from __future__ import annotations

import argparse
import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import ArgumentError, require_within
from ..tensor.dtypes import DType
from ..text import format_seconds, format_table
from . import chip_reports, files, values
from .console import FAILED, SUCCESS, add_device_options, describe_device, open_device, repeated
from .files import Array

if TYPE_CHECKING:
    from ..onnx.diagnostics import SteppedSession, Timed
    from ..onnx.graph import Graph, Port

SUMMARY = "run an ONNX or TFLite model"
ALIASES = ["onnx"]

_PROFILED_RUNS = 3
_SHOWN_VALUES = 8
_SHOWN_CLASSES = 5
_CHANNEL_COUNTS = (1, 3, 4)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an .onnx or .tflite file")
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="[NAME=]VALUE",
        help=f"an input of the model, whose only one needs no name: {values.SYNTAX}",
    )
    repeated(
        parser,
        "-o",
        "--output",
        metavar="[NAME=]FILE",
        help="save an output as .npy or as an image; the only one needs no name",
    )
    parser.add_argument("--profile", action="store_true", help="print the time of each node")
    parser.add_argument(
        "--find-nan",
        action="store_true",
        help="run without fusion, and name the first node whose output has a NaN or an infinity",
    )
    add_model_options(parser)
    chip_reports.add_chip_option(
        parser, "compile the model's shaders for this chip, and estimate its time"
    )
    add_device_options(parser)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--narrow-doubles", action="store_true", help="compute an ONNX model's float64 in float32"
    )
    images = parser.add_argument_group("images, which are read in 0..1")
    images.add_argument(
        "--fit", action="store_true", help="scale and crop them to the size that the model takes"
    )
    images.add_argument("--mean", metavar="R,G,B", help="subtract this from each channel")
    images.add_argument("--std", metavar="R,G,B", help="then divide by this")


def run(options: argparse.Namespace) -> int:
    from ..onnx.diagnostics import SteppedSession
    from ..onnx.planner import NotFiniteError

    if options.chip:
        if options.output or options.profile or options.find_nan:
            raise ArgumentError(
                "--chip only compiles and estimates; leave out -o, --profile and --find-nan"
            )
        return chip_reports.report_work(options, lambda: _prepare_run(options))
    with open_device(options) as device:
        session = SteppedSession(
            load(options.model),
            device,
            finite=options.find_nan,
            narrow_doubles=options.narrow_doubles,
        )
        names = [port.name for port in session.get_outputs()]
        targets = _by_name(options.output, session.get_outputs())
        _require_targets(targets, names)
        feeds = _read_inputs(session, options)
        try:
            arrays, _ = session.run_steps(feeds, _bar)
        except NotFiniteError as error:
            print(f"check failed: {error}", file=sys.stderr)
            return FAILED
        outputs = dict(zip(names, arrays, strict=True))
        print(describe_device(device))
        print(format_table([[name, *_summary(array)] for name, array in outputs.items()]))
        if options.find_nan:
            print("check passed: no node's output has a NaN or an infinity")
        for name, path in targets.items():
            files.write_array(path, outputs[name])
        if options.profile:  # after a first run, in which a driver may still compile
            print(_profile([session.run_steps(feeds, _bar)[1] for _ in range(_PROFILED_RUNS)]))
    return SUCCESS


def load(path: str) -> str | Graph:
    """What a Session takes for a file of either format. Its contents count before its name."""
    from ..onnx.loading import is_tflite, looks_like_onnx

    head = b""
    if os.path.isfile(path):  # a pipe can be read only once
        with open(path, "rb") as file:
            head = file.read(8)
    if not is_tflite(head) and (looks_like_onnx(head) or not path.endswith(".tflite")):
        return path
    from ..tflite.reader import read
    from ..tflite.translation import translate

    return translate(read(path), keeps_state=False).graph


def _prepare_run(options: argparse.Namespace) -> Callable[[], object]:
    from ..onnx.diagnostics import SteppedSession

    session = SteppedSession(load(options.model), narrow_doubles=options.narrow_doubles)
    feeds = example_feeds(session, options)
    return lambda: session.run(None, feeds)


def example_feeds(session: SteppedSession, options: argparse.Namespace) -> dict[str, Array]:
    """Without inputs, each open length is 1. Floats and bytes are random, and indices are 0."""
    ports, feeds = session.get_inputs(), {}
    if options.inputs or any(port.shape is None for port in ports):
        return _read_inputs(session, options)
    for port in ports:
        shape = tuple(n if isinstance(n, int) else 1 for n in port.shape or ())
        dtype = session.input_dtype(port.name)
        generator = "random" if dtype.kind == "f" or dtype.itemsize == 1 else "zeros"
        feeds[port.name] = values.generate(port.name, generator, shape, dtype)
    return feeds


def _bar(items: Sequence[Any], stage: str) -> Iterable[Any]:
    from tqdm import tqdm

    return tqdm(items, stage, unit="node", leave=False, disable=None)


def _by_name(words: Sequence[str], ports: Sequence[Port]) -> dict[str, str]:
    """A model's names may hold any character, so those that it has are tried first."""
    if len(ports) == 1:
        own = f"{ports[0].name}="
        words = [w if w.startswith(own) or values.is_assignment(w) else own + w for w in words]
    return values.split_assignments(words, "NAME=FILE")


def _require_targets(targets: dict[str, str], names: list[str]) -> None:
    for name, path in targets.items():
        if name not in names:
            listed = ", ".join(map(repr, names))
            raise ArgumentError(f"there is no output {name!r}; the model has {listed}")
        files.require_writable(path)
        if not files.is_npy(path):
            files.image_format(path)


def _read_inputs(session: SteppedSession, options: argparse.Namespace) -> dict[str, Array]:
    given = _by_name(options.inputs, session.get_inputs())
    ports = {port.name: port for port in session.get_inputs()}
    if given.keys() != ports.keys():
        wanted = ", ".join(map(_describe, ports.values())) or "no inputs"
        raise ArgumentError(f"the model takes {wanted}, but got {', '.join(given) or 'none'}")
    is_adjusted = options.fit or options.mean or options.std
    if is_adjusted and not any(map(values.is_image, given.values())):
        raise ArgumentError("--fit, --mean and --std apply to images, but no input is one")
    feeds = {}
    for name, text in given.items():
        (body, suffix), shape = values.split_dtype(text), ports[name].shape or []
        dtype = session.input_dtype(name) if suffix is None else suffix
        if values.is_image(text):
            array = _read_image(body, shape, dtype, options)
        else:
            array = values.read_value(name, text, dtype=dtype)
            if array.itemsize == 8 and (array.dtype.kind == "f") == (dtype.kind == "f"):
                array = values.convert(name, array, dtype)  # NumPy's defaults are seldom meant
        # Only a .npy file has the batch axes itself.
        feeds[name] = array if files.is_npy(body) else array[(None,) * (len(shape) - array.ndim)]
    return feeds


def _read_image(
    path: str, shape: Sequence[int | str | None], dtype: DType, options: argparse.Namespace
) -> Array:
    """As (C, H, W), or as (H, W, C) if the model's shape says so."""
    channels, height, width = (None, None, None, *shape)[-3:]
    is_channels_last = width in _CHANNEL_COUNTS and channels not in _CHANNEL_COUNTS
    if is_channels_last:
        height, width, channels = channels, height, width
    planes = files.read_image(path)
    if (len(planes), channels) == (1, 3):
        planes = planes.repeat(3, axis=0)
    if isinstance(height, int) and isinstance(width, int):
        if options.fit:
            planes = _fitted(planes, width, height)
        elif planes.shape[1:] != (height, width):
            raise ArgumentError(
                f"{path} is {planes.shape[2]}x{planes.shape[1]}, but the model takes "
                f"{width}x{height}; --fit scales and crops it"
            )
    elif options.fit:
        raise ArgumentError("--fit needs a model that fixes the height and width of its image")
    if options.mean or options.std:
        if dtype.kind != "f":
            raise ArgumentError(f"--mean and --std give floats, but the model takes {dtype}")
        mean = _per_channel("--mean", options.mean or "0", len(planes))
        std = _per_channel("--std", options.std or "1", len(planes))
        if not std.all():
            raise ArgumentError(f"--std is {options.std}, but an image cannot be divided by 0")
        planes = (planes - mean) / std
    return values.from_fractions(np.moveaxis(planes, 0, -1) if is_channels_last else planes, dtype)


def _fitted(planes: Array, width: int, height: int) -> Array:
    from PIL import Image, ImageOps

    require_within("the model's image", width * height, files.MAX_PIXELS, "in pixels")
    if not width * height:
        return planes[:, :height, :width]
    images = (ImageOps.fit(Image.fromarray(plane), (width, height)) for plane in planes)
    fitted: Array = np.stack([np.asarray(image) for image in images])
    return fitted.clip(planes.min(), planes.max())  # the cubic filter overshoots at edges


def _per_channel(option: str, text: str, channels: int) -> Array:
    numbers = values.parse_numbers(text)
    if not numbers or len(numbers) not in (1, channels) or not all(map(math.isfinite, numbers)):
        raise ArgumentError(f"{option} is {text}; give one number, or {channels} between commas")
    return np.array(numbers, np.float32)[:, None, None]


def _describe(port: Port) -> str:
    lengths = ", ".join(str("?" if n is None else n) for n in port.shape or ())
    return f"{port.name} as {port.type}" + ("" if port.shape is None else f" ({lengths})")


def _summary(array: Array) -> list[str]:
    if array.size <= _SHOWN_VALUES:
        shown = " ".join(map(str, array.ravel()))
    else:
        if array.size == array.shape[-1]:  # one row, such as the scores of classes
            order = np.argsort(-array.ravel().astype(np.float64), kind="stable")
            largest = ", ".join(map(str, order[:_SHOWN_CLASSES]))
        else:
            largest = str(list(map(int, np.unravel_index(array.argmax(), array.shape))))
        shown = f"from {array.min()!s} to {array.max()!s}, largest at {largest}"
    return [str(array.dtype), str(array.shape), shown]


def _profile(runs: list[list[Timed]]) -> str:
    best = [min(timings, key=lambda timed: timed.seconds) for timings in zip(*runs, strict=True)]
    total = sum(timed.seconds for timed in best)
    rows = [["time", "share", "dispatches", "shape", "node"]]
    for timed in best:
        step, share = timed.step, f"{timed.seconds / (total or 1):.1%}"
        count = str(len(step.dispatches))
        rows.append([format_seconds(timed.seconds), share, count, str(step.shape), step.node.label])
    return (
        f"\n{format_table(rows)}\n{format_seconds(total)} in {len(best)} nodes; each time is the "
        f"best of {len(runs)}"
    )
