"""The program for a shader that needs more than its own text: checks, printf or the loop test."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, replace

from ..errors import CompileError, LimitError
from ..gl.device import Device, driver_of
from ..gl.program import Program
from ..glsl import assemble
from ..glsl.declarations import Declaration
from ..glsl.edits import Edits
from ..glsl.probes import caps_loops
from ..glsl.resources import complete_resources, separate_members
from ..glsl.scan import Scan, scan
from ..glsl.shader import REPORT_BLOCK, Shader, compile_source, full_source
from ..glsl.source import Line, Source
from .checks import Checks, Guard, add_checks, add_image_checks
from .memory import Node, buffer_variables
from .printing import Prints, add_prints
from .wrapper import with_report

_LOOP = re.compile(r"\b(?:for|while)\b")


@dataclass(frozen=True, eq=False)
class Analysis:
    """A shader without checks. Its program reports the author's errors, and the layouts."""

    shader: Shader
    source: Source
    scan: Scan
    program: Program

    @functools.cached_property
    def layouts(self) -> dict[str, Node]:
        return buffer_variables(self.program.reflection)

    def declaration(self, variable: str) -> tuple[Declaration, Line]:
        declaration = self.scan.variables[variable].declaration
        return declaration, self.source.line(declaration.line)


@dataclass(frozen=True, eq=False)
class Instrumented:
    program: Program
    binding: int
    checks: Checks
    prints: Prints


def scan_shader(device: Device, shader: Shader) -> tuple[Source, Scan]:
    """The shader's text and its scan, once every variable has a name of its own."""
    written = full_source(replace(shader, rebased=False), device.api)
    extensions = driver_of(device).context.extensions
    found = scan(written, extensions)
    code = Edits(written, found.preprocessed, found.top)
    separate_members(code)
    source = code.apply()
    if source is written:
        return source, found
    # What the macros did is known only from before they were expanded.
    again = scan(source, extensions)
    return source, replace(
        again, group_use=found.group_use, takes_local_size=found.takes_local_size
    )


def is_verbatim(device: Device, shader: Shader, source: Source, found: Scan) -> bool:
    """Whether the driver can have the text as it is, unless it is checked."""
    # By the text, since another local size may take another branch of an #if.
    if "printf" in source.text or (_LOOP.search(source.text) and caps_loops(device)):
        return False
    return _edit(shader, source, found)[0].apply().text == full_source(shader, device.api).text


def analyze(device: Device, shader: Shader) -> Analysis:
    source, found = scan_shader(device, shader)
    code, prints = _edit(shader, source, found)
    text = code.apply()
    if prints.formats:
        used = (v for v in found.variables.values() if v.is_used)
        blocks = {v.declaration.block for v in used if "buffer" in v.declaration.qualifiers}
        if len(blocks) >= driver_of(device).context.limits.storage_blocks:
            raise no_room(device, shader)
        text = with_report(text, 0, Checks(), prints, False)
    written = full_source(replace(shader, rebased=False), device.api)
    if text.text != written.text:
        text = assemble.with_directives_of(text, written)
    try:
        return Analysis(shader, source, found, compile_source(device, _rebased(shader, text)))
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
    code, prints = _edit(plain.shader, plain.source, plain.scan)
    checks = add_checks(code, plain.layouts, guards)
    add_image_checks(code, checks, images)
    text = with_report(code.apply(), binding, checks, prints, tests_loops)
    return Instrumented(
        compile_source(device, _rebased(plain.shader, text)), binding, checks, prints
    )


def _edit(shader: Shader, source: Source, found: Scan) -> tuple[Edits, Prints]:
    code = Edits(source, found.preprocessed, found.top)
    if shader.is_users:
        complete_resources(code, found.variables)
        for at, token in enumerate(found.top.tokens):
            if token.text == "__LINE__":  # the driver would count the included lines too
                code.replace(at, str(source.line(token.line).number))
    return code, add_prints(code, shader.texts) if found.prints else Prints()


def _rebased(shader: Shader, source: Source) -> Source:
    return assemble.with_rebased_groups(source) if shader.rebased else source
