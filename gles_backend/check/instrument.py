"""The program for a shader that needs more than its own text: checks, printf or the loop test."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass

from ..errors import CompileError, LimitError
from ..gl.device import Device, driver_of
from ..gl.program import Program
from ..glsl import assemble
from ..glsl.declarations import parse
from ..glsl.edits import Edits
from ..glsl.passes import completed, scan_shader, written_source
from ..glsl.probes import caps_loops
from ..glsl.reading import read, tokens_of
from ..glsl.scan import Scan
from ..glsl.shader import REPORT_BLOCK, Shader, compile_source
from ..glsl.source import Line, Source
from ..glsl.syntax.nodes import Unit, Variable
from ..glsl.syntax.printer import print_unit
from .checks import Checks, Guard, add_checks, add_image_checks
from .memory import Node, buffer_variables
from .printing import Prints, add_prints
from .wrapper import with_report

_LOOP = re.compile(r"\b(?:for|while)\b")


@dataclass(frozen=True, eq=False)
class Analysis:
    """A shader without checks. Its program reports the author's errors, and the layouts."""

    shader: Shader
    scan: Scan
    program: Program

    @functools.cached_property
    def layouts(self) -> dict[str, Node]:
        return buffer_variables(self.program.reflection)

    def declaration(self, name: str) -> tuple[Variable, Line]:
        variable = self.scan.variables[name].variable
        return variable, self.scan.unit.source.line(variable.line)


@dataclass(frozen=True, eq=False)
class Instrumented:
    program: Program
    binding: int
    checks: Checks
    prints: Prints


def is_verbatim(device: Device, shader: Shader) -> bool:
    """Whether the driver can have the text as it is, unless it is checked."""
    source = written_source(device, shader)
    # By the text, since another local size may take another branch of an #if.
    if "printf" in source.text or (_LOOP.search(source.text) and caps_loops(device)):
        return False
    return not _is_changed(device, completed(device, shader))


def _is_changed(device: Device, unit: Unit) -> bool:
    original = print_unit(read(device, unit.source))
    return "__LINE__" in unit.source.text or print_unit(unit).text != original.text


def analyze(device: Device, shader: Shader) -> Analysis:
    found, unit = scan_shader(device, shader), completed(device, shader)
    prints = add_prints(unit, shader.texts) if found.prints else Prints()
    text = unit.source
    if shader.is_users and _is_changed(device, unit):
        text = print_unit(unit)
        if prints.formats:
            if found.storage_blocks >= driver_of(device).context.limits.storage_blocks:
                raise no_room(device, shader)
            text = with_report(text, 0, Checks(), prints, False)
        text = assemble.with_directives_of(text, unit.source)
    try:
        return Analysis(shader, found, compile_source(device, _rebased(shader, text)))
    except CompileError as error:
        if "gb_value" in error.log:
            error.args = (f"{error}\nprintf takes floats, ints, uints, bools and their vectors",)
        raise


def free_binding(device: Device, plain: Analysis) -> int | None:
    """A binding for the report buffer, by the driver's own limits."""
    limits = driver_of(device).context.limits
    blocks = plain.program.reflection.storage_blocks
    taken = [block.binding for block in blocks if block.name != REPORT_BLOCK]
    if len(taken) >= limits.storage_blocks:
        return None
    return next((n for n in range(limits.storage_bindings) if n not in taken), None)


def no_room(device: Device, shader: Shader) -> LimitError:
    most = driver_of(device).context.limits.storage_blocks
    return LimitError(
        f"{shader.source.name} needs {most + 1} buffers, but the driver's limit storage_blocks is "
        f"{most}: checked mode, printf and the test for loops cut short share one of their own"
    )


def instrument(
    device: Device,
    plain: Analysis,
    binding: int,
    guards: tuple[Guard, ...],
    images: tuple[str, ...],
    tests_loops: bool,
) -> Instrumented:
    unit = completed(device, plain.shader)
    prints = add_prints(unit, plain.shader.texts) if plain.scan.prints else Prints()
    source = print_unit(unit)
    preprocessed = tokens_of(device, source)
    code = Edits(source, preprocessed, parse(preprocessed.tokens))
    checks = add_checks(code, plain.layouts, guards)
    add_image_checks(code, checks, images)
    text = with_report(code.apply(), binding, checks, prints, tests_loops)
    return Instrumented(
        compile_source(device, _rebased(plain.shader, text)), binding, checks, prints
    )


def _rebased(shader: Shader, source: Source) -> Source:
    return assemble.with_rebased_groups(source) if shader.rebased else source
