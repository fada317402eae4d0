"""A kernel as standalone GLSL, with a description of how to bind it."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import CompileError, require_choice
from ..gl.device import Device, default_device
from ..gl.reflection import IMAGE, SAMPLER, Block, Variable
from ..glsl.lowering import extension_of
from ..glsl.passes import completed
from ..glsl.shader import compile_source
from ..glsl.source import HOST, Source
from ..glsl.standalone import make_standalone
from ..glsl.syntax.printer import print_unit
from ..runtime import uniforms
from .compiled import Compiled, compile_kernel
from .definition import Definition
from .initialisers import initial_values
from .interface import Parameter
from .versions import NEWEST_FIRST

_ROW, _TILE = (128, 1, 1), (16, 8, 1)  # within the ES 3.1 minimum

Json = dict[str, Any]


@dataclass(frozen=True)
class Export:
    """`source` is the GLSL, and `interface` is ready for `json.dump`."""

    source: str
    interface: Json


def export(definition: Definition, api: str) -> Export:
    """On the default device if it has that API, or else on one that is opened for this."""
    require_choice("api", api, NEWEST_FIRST)
    if (device := default_device()).api == api:
        return _export(definition, device)
    with contextlib.closing(Device(api, limits="native", check=False)) as device:
        return _export(definition, device)


def _export(definition: Definition, device: Device) -> Export:
    options = replace(definition.options, is_for_export=True)
    compiled = compile_kernel(device, definition.source, definition.defines, False, options)
    scan, shader = compiled.scan, replace(compiled.shader, guarded=False)
    if compiled.shader.guarded and not compiled.fixed_size:
        shader = replace(shader, local_size=_ROW if scan.is_one_dimensional else _TILE)
    # A shader that has its own local size was written for whole groups.
    has_own_size = scan.declares_local_size and not scan.takes_local_size
    unit = completed(device, shader)
    guard = make_standalone(unit, compiled.shader.guarded and not has_own_size)
    source = _least_demanding(device, print_unit(unit))
    description = _describe(device, compiled, source, guard)
    name = os.path.basename(definition.file.name)
    return Export(source.text, {"name": name, "api": device.api, **description})


def _least_demanding(device: Device, source: Source) -> Source:
    """With the lowest version and the fewest extensions, as far as the host chose them."""

    def compiles(trial: Source) -> bool:
        try:
            return bool(compile_source(device, trial))
        except CompileError:
            return False

    first = source.lines[0]
    versions = [f"#version {version}" for version in NEWEST_FIRST[device.api][::-1]]
    if first.code in versions and first.text.split()[1:2] != first.code.split()[1:2]:
        trials = (
            replace(source, lines=(first._replace(code=version), *source.lines[1:]))
            for version in versions[: versions.index(first.code)]
        )
        source = next(filter(compiles, trials), source)
    for line in source.lines:
        if line.file == HOST and extension_of(line.code):
            trial = replace(source, lines=tuple(other for other in source.lines if other != line))
            source = trial if compiles(trial) else source
    return source


def _describe(device: Device, compiled: Compiled, source: Source, guard: str) -> Json:
    program = compile_source(device, source)
    reflection, parameters = program.reflection, compiled.interface.bindable
    defaults = initial_values(device, compiled.scan.unit)
    by_variable = {parameter.variable: parameter for parameter in parameters.values()}

    def block(found: Block) -> Json:
        members = [_variable(member) for member in found.members]
        return {
            "name": found.name,
            "binding": found.binding,
            "size": found.size,
            "members": members,
        }

    def buffer(found: Block) -> Json:
        members = [by_variable[str(member.path[0])] for member in found.members]
        return {**block(found), "access": _access(members)}

    def loose(found: Variable) -> Json:
        described = {**_variable(found), "location": found.location}
        if words := defaults.get(found.name):
            values = np.frombuffer(
                uniforms.as_loose(found, words), uniforms.DTYPES[found.type.scalar]
            )
            described["default"] = values.tolist()
        return described

    textures = [(parameters[name], program.units[name]) for name in sorted(program.units)]
    values = [u for u in reflection.loose_uniforms if u.type not in (SAMPLER, IMAGE)]
    return {
        "version": source.lines[0].code.removeprefix("#version").strip(),
        "local_size": list(reflection.local_size),
        "guard": next((loose(u) for u in values if u.name == guard), None),
        "buffers": [buffer(found) for found in _in_order(reflection.storage_blocks)],
        "uniform_blocks": [block(found) for found in _in_order(reflection.uniform_blocks)],
        "uniforms": [loose(u) for u in values if u.name != guard],
        "images": [
            {**_texture(p, unit), "format": p.format, "access": _access([p])}
            for p, unit in textures
            if not p.is_sampler
        ],
        "samplers": [_texture(p, unit) for p, unit in textures if p.is_sampler],
        "atomic_counters": [block(found) for found in _in_order(reflection.counter_blocks)],
    }


def _in_order(blocks: list[Block]) -> list[Block]:
    return sorted(blocks, key=lambda block: block.binding)


def _variable(variable: Variable) -> Json:
    """Only what applies to it. A length of 0 is set at run time."""
    described: Json = {"name": variable.name.removesuffix("[0]"), "type": variable.type.name}
    is_in_block = variable.location < 0
    if is_in_block:
        described["offset"] = variable.offset
    if variable.is_array:
        described["length"] = variable.array_size
        described |= {"stride": variable.array_stride} if is_in_block else {}
    if len(variable.type.shape) == 2 and is_in_block:
        described |= {
            "matrix_stride": variable.matrix_stride,
            "row_major": bool(variable.is_row_major),
        }
    if variable.has_outer_array:
        described |= {"outer_length": variable.outer_size, "outer_stride": variable.outer_stride}
    return described


def _texture(parameter: Parameter, unit: int) -> Json:
    return {"name": parameter.name, "type": parameter.type, "binding": unit}


def _access(parameters: list[Parameter]) -> str:
    if not any(parameter.is_written for parameter in parameters):
        return "read"
    return "read_write" if any(parameter.is_read for parameter in parameters) else "write"
