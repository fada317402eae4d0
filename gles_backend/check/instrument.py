"""Building the instrumented program: with checks, debugging tools, printf or the loop test."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import CompileError
from ..gl.device import Device
from ..gl.programs.program import LinkedProgram
from ..glsl.accesses import find_accesses
from ..glsl.shader import compile_source
from ..glsl.source import HOST, Line, Source
from ..glsl.syntax import nodes as n
from ..glsl.syntax.printer import print_unit
from .analysis import Analysis, edited, with_rebasing
from .layout import MAX_PLACE_BITS, bits_for
from .passes.accesses import AccessChecks
from .passes.arithmetic import ArithmeticChecks
from .passes.barriers import add_votes, structure_jumps
from .passes.checks import Checks
from .passes.dataflow import scattered_outputs
from .passes.masks import note_missing_returns
from .passes.poison import Poison
from .passes.ranges import Ranges
from .passes.shadows import Shadows
from .passes.simplify import move_initialisers, simplify_swizzles
from .passes.textures import Textures
from .poison import POISON
from .printing import Prints
from .sites import BufferCheck, Place, Site, TextureGuard
from .tools import Tool
from .wrapper import Wrapper, reporting

_IN_FULL = "#define GB_IN_FULL 1"


@dataclass(frozen=True)
class Variant:
    """Everything about a launch that changes the instrumented text.

    `spare_bits` are the bits that a shadow tag has left for the number of an access. `poisoned`
    names the variables whose reads are compared with the poison value. With `samples`, the shader
    is compiled twice, with and without the tools' costly code, and its dispatches may be cut up.
    """

    binding: int
    tests_loops: bool
    check: bool | str = False
    guards: tuple[BufferCheck, ...] = ()
    textures: tuple[TextureGuard, ...] = ()
    poisoned: frozenset[str] = frozenset()
    spare_bits: int = MAX_PLACE_BITS
    tools: tuple[Tool, ...] = ()
    samples: bool = False


@dataclass(frozen=True, eq=False)
class Instrumented:
    """What the host needs to read this program's report. `Checks` and `Shadows` explain most.

    Outputs that are `uncertain` are never reported as unwritten. `scattered` ones, whose indices
    depend on data, are reported only if they have to be filled.
    """

    prints: Prints
    sites: tuple[Site, ...] = ()
    places: tuple[Place, ...] = ()
    place_bits: int = 1
    scratch_words: int = 0
    hands_over: bool = False
    counts_fences: bool = False
    uncertain: frozenset[str] = frozenset()
    scattered: frozenset[str] = frozenset()
    blind_spots: tuple[str, ...] = ()
    tools: Mapping[Tool, Any] = field(default_factory=dict)
    light: LinkedProgram | None = None


def instrument(
    device: Device, plain: Analysis, variant: Variant
) -> tuple[LinkedProgram, Instrumented]:
    source, built = instrumented_source(device, plain, variant)
    source = with_rebasing(
        replace(plain.shader, rebased=True) if variant.samples else plain.shader, source
    )
    program = compile_source(device, source, plain.shader.is_users)
    if variant.samples:
        lines = (Line("#define GB_IN_FULL 0") if x.code == _IN_FULL else x for x in source.lines)
        light = compile_source(device, source.with_lines(lines), plain.shader.is_users)
        if light.units.items() <= program.units.items():
            built = replace(built, light=light)
    return program, built


def instrumented_source(
    device: Device, plain: Analysis, variant: Variant
) -> tuple[Source, Instrumented]:
    wrapper = reporting(variant.binding)
    unit, prints = edited(device, plain.shader, plain.scan, wrapper, bool(variant.check))
    wrapper.declarations += [_IN_FULL] if variant.tools else []
    wrapper.declarations += (f"uniform highp uint gb_{tool.name}_start;" for tool in variant.tools)
    built = Instrumented(prints, tools={t: t.rewrite(unit, plain, wrapper) for t in variant.tools})
    if variant.check:
        built = _add_checks(unit, plain, variant, wrapper, built)
    if variant.tests_loops:
        wrapper.closing.append("gb_test_loops();")
    return wrapper.around(print_unit(unit)), built


def blind_spots(device: Device, plain: Analysis) -> tuple[str, ...]:
    """A phrase for each thing that the checks cannot see in this shader."""
    usages = plain.scan.variables.items()
    textures = tuple(
        TextureGuard(name) for name, usage in usages if usage.variable.type.innermost.texture
    )
    return instrumented_source(device, plain, Variant(0, False, True, (), textures))[1].blind_spots


def require_parsed(unit: n.Unit, advice: str) -> None:
    if unit.unparsed:
        stop = unit.unparsed[0].error
        raise CompileError(f"{stop}\n{advice}", stop.file, stop.line)


def has_precisions(unit: n.Unit) -> bool:
    """Whether precision qualifiers apply. They mean nothing in a shader for desktop GL."""
    version = unit.source.lines[0]
    return version.file == HOST or "es" in version.text.partition("//")[0].split()


def _add_checks(
    unit: n.Unit, plain: Analysis, variant: Variant, wrapper: Wrapper, built: Instrumented
) -> Instrumented:
    require_parsed(
        unit, "Checked mode cannot read this, though the driver can; it runs with check=False"
    )
    move_initialisers(unit)
    checks, local_size = Checks(unit), plain.program.reflection.local_size
    simplify_swizzles(checks)
    note_missing_returns(checks)
    ranges = Ranges(checks.functions, local_size)
    structure_jumps(checks)
    add_votes(checks)
    accesses = list(find_accesses(*checks.functions))
    appended, scattered = scattered_outputs(checks.functions, accesses)
    shadows = Shadows(checks, accesses, plain.layouts, variant.guards, math.prod(local_size))
    textures = Textures(checks, shadows, variant.textures)
    poison = Poison(checks, variant.poisoned, plain.shader.is_users)
    AccessChecks(
        checks, accesses, ranges, shadows, textures, poison, plain.layouts, variant.guards
    ).add()
    if variant.check == "strict":
        # Built-in operators define what they give for infinities and NaNs, as NumPy does.
        is_users = plain.shader.is_users  # built-in ones use mediump only where it is float16
        ArithmeticChecks(checks, ranges, is_users, is_users and has_precisions(unit)).add()
    checks.finish()

    place_bits = max(min(bits_for(len(shadows.places) + 1), variant.spare_bits), 1)
    local_bits = bits_for(math.prod(local_size))
    scratch_words = shadows.scratch_words if plain.scan.cooperates else 0
    wrapper.include("faults.h", GB_POISON=f"{POISON:#x}u")
    wrapper.include(
        "shadow.h",
        GB_PLACE_BITS=place_bits,
        GB_LOCAL_BITS=local_bits,
        GB_SCOPE_BITS=local_bits if plain.scan.calls_barrier else 0,
        GB_SCRATCH_WORDS=f"{scratch_words}u",
        GB_HANDS_OVER=int(shadows.hands_over),
        GB_FENCES=shadows.fences,
        GB_STRICT=int(variant.check == "strict"),
    )
    wrapper.opening.append("gb_begin();")
    wrapper.closing.append("gb_flush();")
    if plain.scan.calls_barrier:
        wrapper.include("barriers.h")
        wrapper.closing.append("gb_end();")
    wrapper.declarations += checks.declarations
    return replace(
        built,
        sites=tuple(checks.sites),
        places=tuple(shadows.places),
        place_bits=place_bits,
        scratch_words=scratch_words,
        hands_over=shadows.hands_over,
        counts_fences=bool(shadows.fences),
        uncertain=appended | checks.uncertain,
        scattered=scattered,
        blind_spots=tuple(checks.blind_spots),
    )
