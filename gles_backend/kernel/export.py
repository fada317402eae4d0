"""`Kernel.export`: a kernel as standalone GLSL, with a description of how to bind it."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import require_choice
from ..gl.device import Device, default_device
from ..gl.programs.reflection import IMAGE, SAMPLER, ActiveBlock, ActiveVariable
from ..glsl.shader import compile_source
from ..glsl.source import Source
from ..runtime import uniforms
from .compiled import Compiled, compile_kernel
from .definition import Definition
from .export_texts import Texts, standalone_texts
from .initialisers import initial_values
from .interface import Parameter
from .versions import NEWEST_FIRST

Json = dict[str, Any]


@dataclass(frozen=True)
class Export:
    """`source` is the GLSL, and `interface` is ready for `json.dump`."""

    source: str
    interface: Json


def export(definition: Definition, api: str) -> Export:
    """Compile on the default device if it has that API, and otherwise on a temporary one."""
    require_choice("api", api, NEWEST_FIRST)
    if (device := default_device()).api == api:
        return _export(definition, device)
    with contextlib.closing(Device(api, limits="native", check=False)) as device:
        return _export(definition, device)


def _export(definition: Definition, device: Device) -> Export:
    options = replace(definition.options, is_for_export=True)
    compiled = compile_kernel(device, definition.source, definition.defines, False, options)
    texts = standalone_texts(device, compiled, definition.source, definition.defines, options)
    description, *others = (_describe(device, compiled, texts, text) for text in texts.accepted)
    for other in others:  # a driver lists only what is used, and that may differ between branches
        for key, entries in other.items():
            if isinstance(entries, list) and key != "local_size":
                names = {entry["name"] for entry in description[key]}
                description[key] += [entry for entry in entries if entry["name"] not in names]
    name = os.path.basename(definition.file.name)
    return Export(texts.whole, {"name": name, "api": device.api, **description})


def _describe(device: Device, compiled: Compiled, texts: Texts, source: Source) -> Json:
    program, guard = compile_source(device, source), texts.guard
    reflection, parameters = program.reflection, compiled.interface.bindable
    defaults = initial_values(device, compiled.scan.unit)

    def access(*variables: str) -> str:
        usages = [scan.variables[name] for scan in texts.scans for name in variables]
        if not any(usage.is_written for usage in usages):
            return "read"
        return "read_write" if any(usage.is_read for usage in usages) else "write"

    def block(found: ActiveBlock) -> Json:
        members = [_variable(member) for member in found.members]
        return {
            "name": found.name,
            "binding": found.binding,
            "size": found.size,
            "members": members,
        }

    def buffer(found: ActiveBlock) -> Json:
        return {**block(found), "access": access(*(str(m.path[0]) for m in found.members))}

    def loose(found: ActiveVariable) -> Json:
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
            {**_texture(p, unit), "format": p.format, "access": access(p.variable)}
            for p, unit in textures
            if not p.is_sampler
        ],
        "samplers": [_texture(p, unit) for p, unit in textures if p.is_sampler],
        "atomic_counters": [block(found) for found in _in_order(reflection.counter_blocks)],
    }


def _in_order(blocks: list[ActiveBlock]) -> list[ActiveBlock]:
    return sorted(blocks, key=lambda block: block.binding)


def _variable(variable: ActiveVariable) -> Json:
    """Describe a variable with only the keys that apply. A length of 0 is set at run time."""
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
