"""`gles-backend model`."""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..errors import ArgumentError
from ..runtime.progress import tracking
from ..text import format_seconds, format_table
from . import chip_reports, files, values
from .console import FAILED, SUCCESS, add_device_options, describe_device, open_device, repeated
from .files import Array
from .model_files import ModelFile, add_model_options, by_name, format_shape, progress_bar

if TYPE_CHECKING:
    from ..onnx.diagnostics import Timed
    from ..onnx.graph import Port

SUMMARY = "run an ONNX or TFLite model; without inputs, list its inputs and outputs"
ALIASES = ["onnx"]

_PROFILED_RUNS = 3
_SHOWN_VALUES = 8
_SHOWN_CLASSES = 5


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
    repeated(parser, "--expect", metavar="[NAME=]FILE", help="compare an output with a .npy file")
    parser.add_argument("--rtol", type=float, metavar="X", help="relative tolerance for --expect")
    parser.add_argument("--atol", type=float, metavar="X", help="absolute tolerance for --expect")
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


@tracking(progress_bar)
def run(options: argparse.Namespace) -> int:
    needs_data = options.output or options.expect or options.find_nan
    for option, tolerance in ("--rtol", options.rtol), ("--atol", options.atol):
        if tolerance is not None and not (options.expect and tolerance >= 0):
            raise ArgumentError(f"{option} goes with --expect, and has to be 0 or more")
    if options.chip:
        if needs_data or options.profile:
            raise ArgumentError(
                "--chip only compiles and estimates; leave out -o, --expect, --profile and "
                "--find-nan"
            )
        return chip_reports.report_work(options, lambda: _prepare_run(options))
    with open_device(options) as device:
        model = ModelFile(options.model, options, finite=options.find_nan)
        if model.session.get_inputs() and not (options.inputs or options.profile or needs_data):
            print(_ports(model))
            return SUCCESS
        feeds = model.read_feeds() if needs_data else model.example_feeds()
        return _run(model, feeds, options, describe_device(device))


def _run(
    model: ModelFile, feeds: dict[str, Array], options: argparse.Namespace, heading: str
) -> int:
    from ..onnx.planner import NotFiniteError

    session, ports = model.session, model.session.get_outputs()
    targets, references = _by_output(options.output, ports), _by_output(options.expect, ports)
    files.require_destinations([*targets.values()])
    for path in targets.values():
        files.require_array_format(path)
    expected = {name: (path, files.read_npy(path)) for name, path in references.items()}
    try:
        arrays, _ = session.run_steps(feeds)
    except NotFiniteError as error:
        print(f"check failed: {error}", file=sys.stderr)
        return FAILED
    outputs = {port.name: array for port, array in zip(ports, arrays, strict=True)}
    print(heading)
    print(format_table([[n, *_summary(x), model.describe_codes(n)] for n, x in outputs.items()]))
    if options.find_nan:
        print("check passed: no node's output has a NaN or an infinity")
    are_met = [_compare(name, outputs[name], *own, options) for name, own in expected.items()]
    with contextlib.ExitStack() as drafts:  # all files or none
        for name, path in targets.items():
            array = outputs[name]
            if array.dtype == np.int8 and name in model.quantization and not files.is_npy(path):
                array = array.view(np.uint8) ^ 128  # the lowest code is black, as in an input
            files.save(drafts.enter_context(files.replacing(path)), path, array, False)
    if options.profile:  # after a first run, in which a driver may still compile
        print(_profile([session.run_steps(feeds)[1] for _ in range(_PROFILED_RUNS)]))
    return SUCCESS if all(are_met) else FAILED


def _prepare_run(options: argparse.Namespace) -> Callable[[], object]:
    model = ModelFile(options.model, options)
    feeds = model.example_feeds()
    return lambda: model.session.run(None, feeds)


def _ports(model: ModelFile) -> str:
    sides = {"input": model.session.get_inputs(), "output": model.session.get_outputs()}
    rows = [
        [port.name, role, port.type, format_shape(port), model.describe_codes(port.name)]
        for role, ports in sides.items()
        for port in ports
    ]
    return f"{format_table(rows)}\nto run it, give a value for each input; --help lists the kinds"


def _by_output(words: Sequence[str], ports: Sequence[Port]) -> dict[str, str]:
    paths, names = by_name(words, ports, "output"), [port.name for port in ports]
    for name in paths:
        if name not in names:
            listed = ", ".join(map(repr, names))
            raise ArgumentError(f"there is no output {name!r}; the model has {listed}")
    return paths


def _compare(
    name: str, actual: Array, path: str, expected: Array, options: argparse.Namespace
) -> bool:
    from .playground.expect import Expectation, compare

    if expected.dtype.names:
        raise ArgumentError(f"{path} holds structs, but {name} holds numbers")
    if expected.squeeze().shape != actual.squeeze().shape:
        raise ArgumentError(f"{path} has shape {expected.shape}, but {name} has {actual.shape}")
    expectation = Expectation(expected.reshape(actual.shape), path)
    is_met, text = compare(name, actual, expectation, options.rtol, options.atol)
    print(text)
    return is_met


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
