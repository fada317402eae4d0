"""The --chip option of `compile` and `onnx`: compiling for the chips, and showing the outcomes."""

from __future__ import annotations

import argparse
import dataclasses
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import gles_backend as gb

from ..text import format_table
from .console import SUCCESS, WRONG_CALL, open_device

if TYPE_CHECKING:
    from ..chips.report import Report
    from ..runtime.profile import TimedDispatch

_PLACE = re.compile(r"^(\S.*?:\d+): (?:(?:preprocessor )?error:? )?", re.M)
_LOOP_NOTE = "* Each loop counts once, however often it runs, so this is no measure of time."


class Outcome(NamedTuple):
    chip: str
    shader: str
    result: Report | gb.Error


def add_chip_option(parser: argparse.ArgumentParser, help: str) -> None:
    names = [*gb.chips(), "all"]
    parser.add_argument(
        "--chip", action="append", choices=names, metavar="NAME", help=f"{help}: {', '.join(names)}"
    )


def chosen_chips(options: argparse.Namespace) -> list[str]:
    if options.limits or options.api == "gl":
        raise gb.ArgumentError("--chip sets the limits and the API; leave out --limits and --api")
    return gb.chips() if "all" in options.chip else list(dict.fromkeys(options.chip))


def compile_all(
    shaders: Mapping[str, Mapping[str, object]], disassemble: bool = False
) -> list[Outcome]:
    """`shaders` has each chip's shaders by name. The chips' compilers run in parallel."""
    from multiprocessing.pool import ThreadPool  # unlike an executor, it ends at Ctrl-C

    from ..chips.compiling import compile_each

    def for_chip(chip: str) -> list[Outcome]:
        results = compile_each(chip, shaders[chip].values(), disassemble)
        return [Outcome(chip, *pair) for pair in zip(shaders[chip], results, strict=True)]

    with ThreadPool(len(shaders)) as pool:
        return [outcome for outcomes in pool.map(for_chip, shaders) for outcome in outcomes]


def report_work(options: argparse.Namespace, prepare: Callable[[], Callable[[], object]]) -> int:
    """Do some work on an imitation of each chip. Show how its shaders compile, and what it costs.

    The second run is counted, since the first also packs weights.
    """
    from ..chips.toolchain import find_toolchain

    shaders, costs = {}, {}
    for chip in chosen_chips(options):
        find_toolchain()  # fail before the work if the compilers are missing
        imitation = argparse.Namespace(api="gles", device=options.device, limits=chip)
        with open_device(imitation, check=False):
            with gb.profile() as profile:
                (work := prepare())()
            with gb.debug.cost() as costs[chip]:
                work()
        shaders[chip] = _variants(profile.dispatches)
    outcomes = compile_all(shaders)
    print(format_outcomes(outcomes))
    for chip, cost in costs.items():
        print(f"\n== {chip}\n{cost}\n\n{cost.estimate(chip)}")
    return report_errors(outcomes)


def _variants(dispatches: Sequence[TimedDispatch]) -> dict[str, object]:
    """One dispatch for each distinct shader text, named after its first use."""
    first: dict[str, tuple[str, object]] = {}
    for number, dispatch in enumerate(dispatches, 1):
        first.setdefault(dispatch.source, (f"{dispatch.shader} #{number}", dispatch))
    return dict(first.values())


def format_outcomes(outcomes: Sequence[Outcome]) -> str:
    figures = ["instructions", "loops", "registers", "occupancy", "spills", "bound by"]
    rows = [["chip", "shader", "accepted", *figures]]
    for chip, shader, result in outcomes:
        if isinstance(result, gb.Error):
            verdict = "no" if isinstance(result, gb.CompileError) else "no answer"
            cells: list[object] = [verdict, *[None] * len(figures)]
        else:
            occupancy = f"{result.occupancy:.0%}"
            cells = ["yes", f"{result.instructions}{'*' * bool(result.loops)}", result.loops]
            cells += [result.registers, occupancy, result.spills, result.bound]
        rows.append([chip, shader, *("-" if cell is None else str(cell) for cell in cells)])
    reports = [(c, s, result) for c, s, result in outcomes if not isinstance(result, gb.Error)]
    parts = [format_table(rows, "")]
    if any(report.loops for _, _, report in reports):
        parts.append(_LOOP_NOTE)
    parts += [f"== {c}: {s}\n{r.disassembly}" for c, s, r in reports if r.disassembly]
    return "\n\n".join(parts)


def as_json(outcome: Outcome) -> dict[str, Any]:
    chip, shader, result = outcome
    if isinstance(result, gb.Error):
        return {"chip": chip, "shader": shader, **error_as_json(result)}
    return {"chip": chip, "shader": shader, "accepted": True, **dataclasses.asdict(result)}


def error_as_json(error: gb.Error) -> dict[str, Any]:
    place = {name: getattr(error, name, None) for name in ("file", "line")}
    return {"accepted": False, "error": str(error), **place}


def report_errors(outcomes: Sequence[Outcome]) -> int:
    """Print each error once, with the chips that gave it, and return the exit status."""
    chips: dict[str, list[str]] = {}
    for chip, _, result in outcomes:
        if isinstance(result, gb.Error):
            chips.setdefault(for_editors(result), []).append(chip)
    sys.stdout.flush()
    for message, names in chips.items():
        print(f"{message}\n    on {', '.join(dict.fromkeys(names))}", file=sys.stderr)
    return WRONG_CALL if chips else SUCCESS


def for_editors(error: gb.Error) -> str:
    """The error as a C compiler would put it."""
    if isinstance(error, gb.CompileError) and error.line:
        return _PLACE.sub(r"\1: error: ", str(error))
    if isinstance(error, gb.CompileError) and error.file:
        cause = str(error).removeprefix(f"{error.file}: ").removeprefix("error: ")
        return f"{error.file}: error: {cause}"
    return f"error: {error}"
