"""Compiling shaders for a chip, with each answer kept in the user's cache."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from ..cache import load_json, store_json
from ..errors import ArgumentError, CompileError, DeviceError, Error, LimitError, require_choice
from ..gl.device import Device, driver_of
from ..glsl.assemble import VERSIONS
from ..glsl.shader import source_of
from ..glsl.source import Line, Source
from ..kernel.kernel import Kernel, definition_of
from .process import Compiler
from .report import Report, read_report
from .table import CHIPS, Chip
from .toolchain import find_toolchain


def compile_for(chip: str, shader: object, *, disassemble: bool = False) -> Report:
    """Compile a shader with the real compiler of a phone or board, and report on the code.

    `chip` is one of `chips()`. `shader` is a `Kernel`, or one of the dispatches of a `profile`.
    With `disassemble`, the report has the machine code as `disassembly`.

    The report has `instructions`, `registers`, `occupancy` (0 to 1), `spills`, `fills`, `bound`
    (the busiest unit), `loops` (whose bodies count once), `statistics` and `log`. `registers` and
    `bound` are None if that compiler does not report them. A rejected shader raises `CompileError`.
    A compiler that is missing, crashes or hangs raises `DeviceError`.

    >>> try:
    ...     assert gb.compile_for("mali-g610", gb.Kernel("first.cs")).spills == 0
    ... except gb.DeviceError as error:
    ...     assert "gles-backend chips --install" in str(error)
    """
    [outcome] = compile_each(chip, [shader], disassemble)
    if isinstance(outcome, Error):
        raise outcome
    return outcome


def compile_each(
    name: str, shaders: Iterable[object], disassemble: bool = False
) -> Iterator[Report | Error]:
    """Yield each shader's report or error. One process compiles all that are not in the cache."""
    require_choice("chip", name, CHIPS)
    shaders = list(shaders)
    for shader in shaders:
        if not isinstance(shader, Kernel) and not isinstance(getattr(shader, "source", None), str):
            raise ArgumentError(
                f"shader is {shader!r:.80}; give a Kernel, or one of a profile's dispatches"
            )
    chip, toolchain = CHIPS[name], find_toolchain()
    fingerprint = f"{toolchain.fingerprint()}{disassemble}"
    compiler = None
    with contextlib.ExitStack() as processes:
        for shader in shaders:
            try:
                source = _source_of(chip, shader)
            except CompileError as error:
                yield error
                continue
            digest = hashlib.sha256(f"{name}{fingerprint}{source.text}".encode()).hexdigest()
            entry = f"reports/{digest}.json"
            outcome: Report | Error | None = _interpret(chip, source, load_json(entry))
            if outcome is None:
                compiler = compiler or processes.enter_context(
                    Compiler(toolchain, chip, disassemble)
                )
                try:
                    reply = compiler.compile(source.text)
                except DeviceError as error:
                    processes.close()
                    compiler, outcome = None, DeviceError(f"{source.name}: {error}")
                else:
                    store_json(entry, reply)
                    outcome = _interpret(chip, source, reply) or DeviceError(
                        f"{source.name}: the compiler of {name} took the GLSL, but reported no "
                        f"machine code that this library can read: {reply['messages']}"
                    )
            yield outcome


def _interpret(chip: Chip, source: Source, reply: Any) -> Report | CompileError | None:
    """The report or error in a reply, or None if it is missing, damaged or has no statistics."""
    try:
        if reply["accepted"] is False:
            return source.explain(reply["log"])
        log = "\n".join([reply["log"], *reply["messages"]]).strip()
        return read_report(chip, log, reply["group"], reply["printed"])
    except (KeyError, TypeError, ValueError):
        return None


def _kernel_source(chip: Chip, kernel: Kernel) -> Source:
    """The text that the chip's driver would get. This machine's driver describes its interface."""
    definition = definition_of(kernel)
    with contextlib.closing(Device(limits=chip.name, check=False)) as device:
        # The chip's compiler is left to judge its own limits, since it tells the line.
        device.limits = driver_of(device).context.limits
        try:
            return source_of(definition.compile(device).program)
        except LimitError as error:
            raise CompileError(str(error), definition.file.name) from None


def _source_of(chip: Chip, shader: Any) -> Source:
    if isinstance(shader, Kernel):
        return _kernel_source(chip, shader)
    text = shader.source
    name = str(getattr(shader, "shader", "<shader>"))
    # The library's text is the same for both APIs, apart from its version.
    if text.startswith(f"{VERSIONS['gl']}\n"):
        text = text.replace(VERSIONS["gl"], VERSIONS["gles"], 1)
    lines = text.removesuffix("\n").split("\n")
    return Source(name, tuple(Line(code, name, at) for at, code in enumerate(lines, 1)))
