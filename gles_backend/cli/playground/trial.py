"""One run of the playground, from reading the shader to writing the results."""

from __future__ import annotations

import contextlib
import io
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from ...errors import CheckError, Error, Finding, warn
from ...gl.device import Device
from ...gl.limits import Limits
from ...glsl.assemble import with_preamble
from ...kernel.compiled import Compiled
from ...kernel.kernel import Kernel, definition_of
from ...text import format_seconds
from .. import console, files
from . import bench, hints, summary
from .checking import run_checked
from .debugging import run_tools
from .expect import compare, load_expectations
from .formats import describe_formats, in_app_formats
from .inputs import gather, with_sample_launch
from .job import Job, load_kernel, silenced
from .outcome import Outcome
from .outputs import Destination, find_destinations
from .request import Request
from .slots import find_slots


def run_trial(request: Request, device: Device) -> int:
    outcome = Outcome(request.shader, device=console.describe_device(device))
    try:
        with silenced() if request.json else contextlib.nullcontext(), _each_warning_once():
            unchecked = load_kernel(request, check=False)
            try:
                _run(request, device, unchecked, outcome)
            finally:
                if request.show_source:
                    _say(outcome, _source(unchecked, device))
    except Error as error:
        hints.add_hints(error, request)
        outcome.error = error
    if request.json:
        print(outcome.as_json(), flush=True)
    if outcome.error:
        raise outcome.error
    return outcome.status


def _say(outcome: Outcome, text: str) -> None:
    outcome.remarks.append(text.strip())
    print(text, flush=True)


@contextlib.contextmanager
def _each_warning_once() -> Iterator[None]:
    """Show each warning once, since the checked kernel and the timed ones give the same ones."""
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


def _run(request: Request, device: Device, unchecked: Kernel, outcome: Outcome) -> None:
    compiled = definition_of(unchecked).compile(device)
    _warn_of_unused_defines(request, unchecked)
    slots = find_slots(compiled, device)
    values = outcome.values = gather(request, compiled, slots)
    is_guessed = _is_guessed(request, compiled)
    request = with_sample_launch(request, values)
    destinations = find_destinations(request, values)
    outcome.expectations = load_expectations(request, values)
    outcome.files = dict(compiled.shader.files)
    job = Job(request, values)
    print(f"{request.shader} on {outcome.device}")
    print(summary.describe_arguments(slots, values), flush=True)
    outcome.dispatch = job.dispatch(compiled, device)
    print(f"dispatch: {outcome.dispatch}", end="\n\n", flush=True)

    narrowed = in_app_formats(request, values)
    measured = Job(request, values | narrowed) if narrowed else job
    animations = [destination for destination in destinations if destination.is_animated]
    try:
        with _printing_into(outcome):
            checked = run_checked(request, job, unchecked, device, animations)
    except CheckError as error:
        outcome.status, outcome.faults = console.report(error), error.findings
        outcome.results, destinations = job.outputs(), []
        _note_guess(compiled, outcome.dispatch, error.findings if is_guessed else ())
    else:
        outcome.results, outcome.warnings = checked.results, checked.warnings
        _note_guess(compiled, outcome.dispatch, checked.warnings if is_guessed else ())
        for name, array in outcome.results.items():
            print(summary.describe_output(name, array))
        _say(outcome, f"\n{checked.summary}")
        if device.limits == Limits():
            _say(outcome, f"limits: {_fit(checked.warnings, device)}")
        outcome.seconds = measured.seconds(unchecked, runs=5)
        _say(outcome, f"time: {format_seconds(outcome.seconds)}")
        if formats := describe_formats(values | narrowed):
            _say(outcome, f"time and cost leave out copies to and from the textures: {formats}")
        if request.bench:
            _say(outcome, bench.sweep(request, compiled, measured, unchecked))
        _compare(request, outcome)

    kernel = load_kernel(request, check=True) if outcome.faults else unchecked
    outcome.reports = run_tools(request, job, measured, kernel, bool(outcome.faults))
    for report in outcome.reports.values():
        print(f"\n{report}")
        outcome.status = console.FAILED if report.has_failed else outcome.status
    if request.precision and outcome.faults:
        _say(outcome, "precision: not measured, since the check failed")
    _write(request, outcome, destinations)


def _warn_of_unused_defines(request: Request, kernel: Kernel) -> None:
    """A misspelt name would silently leave the shader's default in place."""
    text = " ".join([definition_of(kernel).source.text, *request.defines.values()])
    words = set(re.findall(r"\w+", text))
    for name in () if "##" in text else request.defines:
        if name not in words:
            warn(f"-D {name} has no effect, since {request.shader} never mentions it")


@contextlib.contextmanager
def _printing_into(outcome: Outcome) -> Iterator[None]:
    """Keep a copy of what `printf` prints, which still appears at once."""
    terminal = sys.stdout

    class Copier(io.StringIO):
        def write(self, text: str) -> int:
            terminal.write(text)
            return super().write(text)

        def flush(self) -> None:
            terminal.flush()

    with contextlib.redirect_stdout(Copier()) as copy:
        try:
            yield
        finally:
            outcome.printed = copy.getvalue()


def _compare(request: Request, outcome: Outcome) -> None:
    for name, expectation in outcome.expectations.items():
        is_met, text = compare(name, outcome.results[name], expectation, request.rtol, request.atol)
        print(text)
        outcome.comparisons[name] = is_met, text
        outcome.status = outcome.status if is_met else console.FAILED


def _write(request: Request, outcome: Outcome, destinations: Sequence[Destination]) -> None:
    """Write all files or none. After a fault, only the report is written."""
    results, plot = outcome.results, None if outcome.faults else request.plot
    with contextlib.ExitStack() as drafts:
        for destination in destinations:
            destination.save(drafts.enter_context(files.replacing(destination.path)), results)
        if plot:
            from .plot import draw

            file = drafts.enter_context(files.replacing(plot))
            draw(outcome.values, results, outcome.expectations).savefig(
                file, format=plot.split(".")[-1]
            )
        if request.report:
            page = outcome.as_html()
            drafts.enter_context(files.replacing(request.report)).write(page)
    remarks = {destination.path: destination.remark(results) for destination in destinations}
    outcome.written = [*remarks, *filter(None, [plot, request.report])]
    for path in outcome.written:
        print(f"wrote {path}{remarks.get(path, '')}")


def _is_guessed(request: Request, compiled: Compiled) -> bool:
    """Whether the global size is a guess. It is not if the shader steps through its tensors."""
    is_stepped = any(parameter.stepped for parameter in compiled.interface.parameters.values())
    is_implied = is_stepped and compiled.scan.group_use != "other"
    return request.global_size is None and request.groups is None and not is_implied


def _note_guess(compiled: Compiled, dispatch: str, findings: Sequence[Finding]) -> None:
    """Another number of groups can cure only stray indices, gaps and races outside a group."""
    shared = {own.name for own in compiled.scan.unit.variables if own.has("shared")}
    kinds = ("out-of-bounds", "unwritten", "race")
    if any(own.kind.startswith(kinds) and own.tensor not in shared for own in findings):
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
