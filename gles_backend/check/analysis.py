"""Compiling a shader without checks, which is the starting point of every checked variant."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass

from ..errors import CompileError, LimitError
from ..gl.device import Device, driver_of
from ..gl.programs.program import LinkedProgram
from ..glsl import assemble
from ..glsl.accesses import Access, find_accesses, reachable
from ..glsl.passes import completed, scan_shader, written_source
from ..glsl.probes import caps_loops
from ..glsl.reading import read
from ..glsl.scan import Scan
from ..glsl.shader import REPORT_BLOCK, Shader, compile_source
from ..glsl.source import Line, Source
from ..glsl.syntax.nodes import Unit, Variable
from ..glsl.syntax.printer import print_unit
from .memory import BlockValue, buffer_variables, cell_width
from .printing import Prints, add_prints
from .wrapper import Wrapper, reporting

_LOOP = re.compile(r"\b(?:for|while)\b")


@dataclass(frozen=True, eq=False)
class Analysis:
    """The unchecked program reports the author's compile errors, and the layout of each buffer."""

    shader: Shader
    scan: Scan
    program: LinkedProgram

    @functools.cached_property
    def layouts(self) -> dict[str, BlockValue]:
        return buffer_variables(self.program.reflection)

    @functools.cached_property
    def widths(self) -> dict[str, int]:
        """The `cell_width` of each buffer variable."""
        own: dict[str, list[Access]] = {name: [] for name in self.layouts}
        for access in find_accesses(*reachable(self.scan.unit)):
            if access.variable and access.variable.has("buffer") and access.variable.name in own:
                own[access.variable.name].append(access)
        return {name: cell_width(node, own[name]) for name, node in self.layouts.items()}

    def declaration(self, name: str) -> tuple[Variable, Line]:
        variable = self.scan.variables[name].variable
        return variable, self.scan.unit.source.line(variable.line)


def is_verbatim(device: Device, shader: Shader) -> bool:
    """Whether an unchecked run can pass the text to the driver without any rewriting."""
    source = written_source(device, shader)
    # This searches the text, not the tree, since another local size may take another #if branch.
    if "printf" in source.text:
        return False
    if _LOOP.search(source.text) and caps_loops(device):
        return False
    return not _is_changed(device, completed(device, shader))


def _is_changed(device: Device, unit: Unit) -> bool:
    original = print_unit(read(device, unit.source))
    return "__LINE__" in unit.source.text or print_unit(unit).text != original.text


def edited(
    device: Device, shader: Shader, found: Scan, wrapper: Wrapper, is_for_checks: bool = False
) -> tuple[Unit, Prints]:
    """A new tree after the passes that are the same for every launch. `wrapper` gets their GLSL."""
    unit = completed(device, shader, is_for_checks)
    prints = add_prints(unit, shader.texts) if found.prints else Prints()
    if prints.formats:
        wrapper.include("prints.h")
        wrapper.declarations += prints.declarations
    return unit, prints


def analyze(device: Device, shader: Shader) -> Analysis:
    found = scan_shader(device, shader)
    text = found.unit.source
    if shader.is_users:
        wrapper = reporting(0) if found.prints else Wrapper()
        unit, prints = edited(device, shader, found, wrapper)
        if (
            prints.formats
            and found.storage_blocks >= driver_of(device).context.limits.storage_blocks
        ):
            raise no_room(device, shader)
        if _is_changed(device, unit):
            text = wrapper.around(print_unit(unit)) if wrapper.declarations else print_unit(unit)
            text = assemble.with_directives_of(text, unit.source)
    try:
        program = compile_source(device, with_rebasing(shader, text), shader.is_users)
        return Analysis(shader, found, program)
    except CompileError as error:
        if "gb_value" in error.log:
            error.args = (f"{error}\nprintf takes floats, ints, uints, bools and their vectors",)
        raise


def free_binding(device: Device, plain: Analysis) -> int | None:
    """An unused binding for the report buffer, within the real driver's limits, or None."""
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
        f"{most}: checked mode, gb.debug, printf and the test for loops cut short share one of "
        "their own"
    )


def with_rebasing(shader: Shader, source: Source) -> Source:
    return assemble.with_rebased_groups(source) if shader.rebased else source
