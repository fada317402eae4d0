"""Turning a linked program into one GLSL text that suits any driver.

The C runtime prepends macros that describe the driver it finds (c/driver.c). So the text holds
nothing that is right only for the machine that exported it.
"""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..errors import ArgumentError
from ..gl.device import Device
from ..gl.programs.program import LinkedProgram
from ..gl.programs.reflection import Reflection
from ..glsl import assemble
from ..glsl.accesses import closure
from ..glsl.preprocess import extension_of
from ..glsl.reading import linked
from ..glsl.resources import set_packing
from ..glsl.shader import built_in, full_source, source_of
from ..glsl.source import Source
from ..glsl.syntax import nodes as n
from ..glsl.workarounds import Pass, after_passes, passes_for_driver

# For each kind of driver, the vendor, renderer and version of one that has all its known bugs.
_DRIVERS = {
    "GB_FOR_NVIDIA": ("NVIDIA", "", ""),
    "GB_FOR_LLVMPIPE": ("", "llvmpipe (LLVM 15", "Mesa 22.3"),
    "GB_FOR_MESA": ("", "", "Mesa 22.3"),
}
_HALVES = re.compile(r"^#define GB_(?:NATIVE_HALF|HAS_HALVES) 1$", re.M)
_IF_EXACT = "#ifdef GB_EXACT_HALVES\n#define GB_NATIVE_HALF 1\n#endif"
_LOOP = re.compile(r"\b(?:for|while)\b")
_EXTERNAL = """#ifdef GB_EXTERNAL_TEXTURES
#extension GL_OES_EGL_image_external_essl3 : require
#define GB_EXTERNAL_SAMPLER samplerExternalOES
#else
#define GB_EXTERNAL_SAMPLER sampler2D
#endif
"""
# As in gl/programs/group_counter.py and private/report.h. No compiler can fold this loop's bound.
_MAIN = """
#if defined(GB_COUNTS_GROUPS) || defined(GB_TESTS_LOOPS)
layout(binding = {0}, offset = 0) uniform highp atomic_uint gb_groups_done;
layout(binding = {0}, offset = 4) uniform highp atomic_uint gb_loops_cut;
#endif
void main() {{
    gb_exported_main();
#ifdef GB_TESTS_LOOPS
    highp uint gb_count = 0u, gb_wanted = 2u + (gl_NumWorkGroups.x >> 31u);
    while (gb_count < gb_wanted) ++gb_count;
    if (gb_count < gb_wanted) atomicCounterIncrement(gb_loops_cut);
#endif
#ifdef GB_COUNTS_GROUPS
    barrier();
    if (gl_LocalInvocationIndex == 0u) atomicCounterIncrement(gb_groups_done);
#endif
}}
"""


@dataclass(frozen=True, eq=False)
class PortableShader:
    """`text` lacks its #version. `reflection` has the offsets of its blocks on every driver."""

    name: str
    version: int
    text: str
    reflection: Reflection
    extensions: Sequence[str] = ()
    counter: int = -1
    may_loop_long: bool = False

    @property
    def has_halves(self) -> bool:
        return _IF_EXACT in self.text


def half_probe_shader(device: Device) -> PortableShader:
    source = full_source(built_in("private/probe_half.cs", (1, 1, 1)), device.api)
    return PortableShader("probe_half.cs", 310, _body(source), Reflection((1, 1, 1), [], [], []))


def portable(device: Device, program: LinkedProgram, external: Collection[str]) -> PortableShader:
    """`external` names the samplers that an app may give external textures."""
    source = source_of(program)
    version, reflection = source.lines[0].code, program.reflection
    general, special = source, dict[str, Source]()
    if program.is_users:
        packing, reflection = _find_packing(device, source, reflection)
        last: list[Pass] = [packing, functools.partial(_make_external, external)]
        general = after_passes(last, device, source)
        for macro, driver in _DRIVERS.items():
            own = after_passes([*passes_for_driver(*driver, source), *last], device, source)
            special |= {macro: own} if own.text != general.text else {}
    branches = [
        f"#{'elif' if at else 'if'} defined({macro})\n{_renamed(own)}"
        for at, (macro, own) in enumerate(special.items())
    ]
    text = (
        f"{''.join(branches)}#else\n{_renamed(general)}#endif\n" if branches else _renamed(general)
    )
    taken = {block.binding for block in reflection.counter_blocks}
    counter = next(binding for binding in itertools.count() if binding not in taken)
    text = _EXTERNAL * bool(external) + _HALVES.sub(_IF_EXACT, text) + _MAIN.format(counter)
    may_loop_long = program.is_users and bool(_LOOP.search(general.text))
    # A user's own names may hide `barrier`, and its counters may take every binding.
    if program.is_users and not linked(device, f"{version}\n#define GB_COUNTS_GROUPS\n{text}"):
        counter = -1
    return PortableShader(
        os.path.basename(source.name),
        int(re.findall(r"\d+", version)[0]),
        text,
        reflection,
        _needed_extensions(device, f"{version}\n{text}"),
        counter,
        may_loop_long,
    )


def _body(source: Source) -> str:
    return "".join(f"{line.code}\n" for line in source.lines[1:] if line.code.strip())


def _renamed(source: Source) -> str:
    return _body(assemble.rename_main(source, "gb_exported_main"))


def _find_packing(device: Device, source: Source, recorded: Reflection) -> tuple[Pass, Reflection]:
    """Find the standard layout that gives buffers the offsets they have on this driver.

    Each driver lays out a block without one in its own way. Uniform blocks can be packed again, but
    tensors already have this driver's offsets.
    """
    members = {member for block in recorded.storage_blocks for member in block.members}
    for standard in ("std430", "std140"):
        packing = functools.partial(set_packing, of_buffers=standard)
        text = after_passes([packing], device, source).text
        if text == source.text:
            return packing, recorded
        if program := linked(device, text):
            found = program.reflection
            if members <= {member for block in found.storage_blocks for member in block.members}:
                return packing, found
    raise ArgumentError(
        f"{source.name} leaves the layout of a buffer to the driver, and another driver may choose "
        "other offsets; declare it with layout(std430)"
    )


def _make_external(names: Collection[str], unit: n.Unit) -> None:
    """Let these samplers, and the parameters they are passed to, be external ones again."""
    passed_to: dict[object, list[n.Variable]] = defaultdict(list)
    for call in n.find(n.Call, unit) if names else ():
        for function in unit.every(n.Function) if call.function else ():
            if call.function and function.signature == call.function.signature:  # prototypes too
                for argument, parameter in zip(call.arguments, function.parameters, strict=True):
                    if isinstance(argument, n.Name):
                        passed_to[argument.variable].append(parameter)
    samplers = (variable for variable in unit.every(n.Variable) if variable.name in names)
    for variable in closure(samplers, passed_to.__getitem__):
        assert isinstance(variable, n.Variable)
        variable.specifier = "GB_EXTERNAL_SAMPLER"
        if not variable.has(*n.PRECISIONS):
            variable.qualifiers.words.append("highp")


def _needed_extensions(device: Device, text: str) -> list[str]:
    """The extensions that it does not compile without. One that it tests for is optional."""
    lines = dict.fromkeys(re.findall(r"^[ \t]*#[ \t]*extension\b.*", text, re.M))
    return [
        name
        for line in lines
        if (name := extension_of(line)) != "all"
        and not re.search(rf"^[ \t]*#[ \t]*(?:el)?if.*\b{re.escape(name)}\b", text, re.M)
        and not linked(device, text.replace(line, "#error" if "require" in line else ""))
    ]
