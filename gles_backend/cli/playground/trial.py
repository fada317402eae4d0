"""One run of the playground, from reading the shader to writing the results."""

from __future__ import annotations

import contextlib
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from ...errors import CheckError, Error, Finding
from ...gl.device import Device
from ...gl.limits import Limits
from ...glsl.assemble import with_preamble
from ...kernel.compiled import Compiled
from ...kernel.kernel import Kernel, definition_of
from ...text import format_seconds
from .. import console, files
from . import bench, hints, summary
from .checking import run_checked
from .expect import compare, load_expectations
from .inputs import gather, with_sample_launch
from .job import Job, load_kernel
from .outputs import find_destinations
from .request import Request
from .slots import find_slots


def run_trial(request: Request, device: Device) -> int:
    try:
        unchecked = load_kernel(request, check=False)
        try:
            with _each_warning_once():
                return _run(request, device, unchecked)
        finally:
            if request.show_source:
                print(_source(unchecked, device))
    except Error as error:
        hints.add_hints(error, request)
        raise


@contextlib.contextmanager
def _each_warning_once() -> Iterator[None]:
    """The checked kernel and the timed ones all have the same portability warnings."""
    with warnings.catch_warnings():
        show, seen = warnings.showwarning, set()

        def show_new(message: Warning | str, *details: Any, **more: Any) -> None:
            if str(message) not in seen:
                seen.add(str(message))
                show(message, *details, **more)

        warnings.showwarning = show_new
        yield


def _source(kernel: Kernel, device: Device) -> str:
    try:
        return (
            "\nfor text to ship, use gles-backend compile -o FILE\n"
            f"what the driver got, without checks:\n{definition_of(kernel).driver_source(device)}"
        )
    except Error:
        source = with_preamble(
            definition_of(kernel).source, device.api, definition_of(kernel).defines
        )
        return f"the source, with its defines and includes:\n{source.text}"


def _run(request: Request, device: Device, unchecked: Kernel) -> int:
    compiled = definition_of(unchecked).compile(device)
    slots = find_slots(compiled, device)
    values = gather(request, compiled, slots)
    is_guessed = _is_guessed(request, compiled)
    request = with_sample_launch(request, values)
    destinations = find_destinations(request, values)
    expectations = load_expectations(request, values)
    job = Job(request, values)
    print(f"{request.shader} on {console.describe_device(device)}")
    print(summary.describe_arguments(slots, values), flush=True)
    dispatch = job.dispatch(compiled, device)
    print(f"dispatch: {dispatch}", end="\n\n", flush=True)

    films = [destination for destination in destinations if destination.is_film]
    try:
        checked = run_checked(request, job, unchecked, device, films)
    except CheckError as error:
        status = console.report(error)
        _note_guess(is_guessed, dispatch, error.findings)
        return status
    _note_guess(is_guessed, dispatch, checked.warnings)
    results = checked.results
    for name, array in results.items():
        print(summary.describe_output(name, array))
    print(f"\n{checked.summary}")
    if device.limits == Limits():
        print(f"limits: {_fit(checked.warnings, device)}")
    print(f"time: {format_seconds(job.seconds(unchecked, runs=5))}", flush=True)
    if request.bench:
        print(bench.sweep(request, compiled, job, results))

    status = console.SUCCESS
    for name, expectation in expectations.items():
        is_met, text = compare(name, results[name], expectation, request)
        print(text)
        status = status if is_met else console.FAILED

    with contextlib.ExitStack() as drafts:  # all files appear, or none
        for destination in destinations:
            destination.save(drafts.enter_context(files.replacing(destination.path)), results)
        if request.plot:
            from .plot import draw

            file = drafts.enter_context(files.replacing(request.plot))
            draw(values, results, expectations).savefig(file, format=request.plot.split(".")[-1])
    for destination in destinations:
        print(f"wrote {destination.path}{destination.remark(results)}")
    if request.plot:
        print(f"wrote {request.plot}")
    return status


def _is_guessed(request: Request, compiled: Compiled) -> bool:
    """Iterators that step through tensors say how many invocations they need; groups do not."""
    is_stepped = any(parameter.stepped for parameter in compiled.interface.parameters.values())
    is_implied = is_stepped and compiled.scan.group_use != "other"
    return request.global_size is None and request.groups is None and not is_implied


def _note_guess(is_guessed: bool, dispatch: str, findings: Sequence[Finding]) -> None:
    if is_guessed and any(finding.kind != "not-portable" for finding in findings):
        print(
            f"hint: {dispatch}, is a guess from the sizes of the data; if the shader expects "
            "another dispatch, give --groups X,Y,Z or --global-size X,Y,Z",
            file=sys.stderr,
        )


def _fit(findings: Sequence[Finding], device: Device) -> str:
    places = [f"{f.file}:{f.line}" for f in findings if f.kind == "not-portable"]
    if any("only #version 310 es" in finding.detail for finding in findings):
        return "within the sizes of the ES 3.1 minimum, but its #version is not 310 es"
    if places:
        return f"may not run on every ES 3.1 device, because of {', '.join(dict.fromkeys(places))}"
    language = "and compiles as ES" if device.api == "gles" else "(--api gles checks the language)"
    return f"fits the ES 3.1 minimum {language}"
