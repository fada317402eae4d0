"""`gles-backend onnx`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import ArgumentError
from . import files, values
from .console import (
    FAILED,
    SUCCESS,
    add_device_options,
    describe_device,
    format_seconds,
    format_table,
    open_device,
)
from .files import Array

if TYPE_CHECKING:
    from ..onnx.diagnostics import SteppedSession, Timed
    from ..onnx.graph import Port

SUMMARY = "run an ONNX model"

_PROFILED_RUNS = 3
_SHOWN_VALUES = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an .onnx file")
    parser.add_argument(
        "inputs", nargs="*", metavar="NAME=FILE", help=f"an input of the model: {values.SYNTAX}"
    )
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="NAME=FILE",
        help="save an output as .npy or as an image",
    )
    parser.add_argument("--profile", action="store_true", help="print the time of each node")
    parser.add_argument(
        "--check",
        action="store_true",
        help="run without fusion, and name the first node whose output has a NaN or an infinity",
    )
    add_device_options(parser)


def run(options: argparse.Namespace) -> int:
    from ..onnx.diagnostics import SteppedSession
    from ..onnx.planner import NotFiniteError

    given = values.split_assignments(options.inputs, "NAME=FILE")
    targets = values.split_assignments(options.output, "NAME=FILE")
    with open_device(options) as device:
        session = SteppedSession(options.model, device, finite=options.check)
        names = [port.name for port in session.get_outputs()]
        _require_targets(targets, names)
        feeds = _read_inputs(session, given)
        try:
            arrays, _ = session.run_steps(feeds, _bar)
        except NotFiniteError as error:
            print(f"check failed: {error}", file=sys.stderr)
            return FAILED
        outputs = dict(zip(names, arrays, strict=True))
        print(describe_device(device))
        print(format_table([[name, *_summary(array)] for name, array in outputs.items()]))
        if options.check:
            print("check passed: no node's output has a NaN or an infinity")
        for name, path in targets.items():
            files.write_array(path, outputs[name])
        if options.profile:  # after a first run, in which a driver may still compile
            print(_profile([session.run_steps(feeds, _bar)[1] for _ in range(_PROFILED_RUNS)]))
    return SUCCESS


def _bar(items: Sequence[Any], stage: str) -> Iterable[Any]:
    from tqdm import tqdm

    return tqdm(items, stage, unit="node", leave=False, disable=None)


def _require_targets(targets: dict[str, str], names: list[str]) -> None:
    for name, path in targets.items():
        if name not in names:
            listed = ", ".join(map(repr, names))
            raise ArgumentError(f"there is no output {name!r}; the model has {listed}")
        files.require_writable(path)
        if not files.is_npy(path):
            files.image_format(path)


def _read_inputs(session: SteppedSession, given: dict[str, str]) -> dict[str, Array]:
    ports = {port.name: port for port in session.get_inputs()}
    if given.keys() != ports.keys():
        wanted = ", ".join(map(_describe, ports.values())) or "no inputs"
        raise ArgumentError(f"the model takes {wanted}, but got {', '.join(given) or 'none'}")
    feeds = {}
    for name, text in given.items():
        array = values.read_value(name, text, dtype=session.input_dtype(name))
        if not files.is_npy(values.split_dtype(text)[0]):  # an image or numbers: add batch axes
            array = array[(None,) * (len(ports[name].shape or ()) - array.ndim)]
        feeds[name] = array
    return feeds


def _describe(port: Port) -> str:
    lengths = ", ".join(str("?" if n is None else n) for n in port.shape or ())
    return f"{port.name} as {port.type}" + ("" if port.shape is None else f" ({lengths})")


def _summary(array: Array) -> list[str]:
    if array.size <= _SHOWN_VALUES:
        shown = " ".join(map(str, array.ravel()))
    else:
        largest = np.unravel_index(array.argmax(), array.shape)
        shown = f"from {array.min()!s} to {array.max()!s}, largest at {list(map(int, largest))}"
    return [str(array.dtype), str(array.shape), shown]


def _profile(runs: list[list[Timed]]) -> str:
    best = [min(timings, key=lambda timed: timed.seconds) for timings in zip(*runs, strict=True)]
    total = sum(timed.seconds for timed in best)
    rows = [["time", "share", "dispatches", "shape", "node"]]
    for timed in best:
        step, share = timed.step, f"{timed.seconds / total:.1%}"
        count = str(len(step.dispatches))
        rows.append([format_seconds(timed.seconds), share, count, str(step.shape), step.node.label])
    return (
        f"\n{format_table(rows)}\n{format_seconds(total)} in {len(best)} nodes; each time is the "
        f"best of {len(runs)} and includes a wait for the device"
    )
