"""Evaluating the initialisers of uniforms, which ES lacks, by running them in a small shader."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..gl.device import Device
from ..glsl.probes import run_on_buffer
from ..glsl.shader import compile_source
from ..glsl.syntax import nodes as n
from ..glsl.syntax.printer import print_unit
from ..runtime import uniforms


def initial_values(device: Device, unit: n.Unit) -> dict[str, bytes]:
    """The encoded initial value of each leaf, by its name."""
    initialised = [v for v in unit.every(n.Variable) if v.has("uniform") and v.initialiser]
    if not initialised:
        return {}
    items: list[n.SyntaxNode] = [
        replace(item, qualifiers=n.Qualifiers(["const"])) if item in initialised else item
        for item in unit.items
        if isinstance(item, n.Text | n.Precision | n.Struct)
        or (isinstance(item, n.Variable) and (item in initialised or item.has("const")))
        or (isinstance(item, n.Defaults) and "in" in item.qualifiers.words)
    ]
    if not any(isinstance(item, n.Defaults) for item in items):
        items.append(n.Text("layout(local_size_x = 1) in;"))
    # GL lists all elements of an array only if it is not itself a member of the block.
    fields = "".join(f"{v.type} {v.name}; " for v in initialised)
    stores = "".join(f"gb_values.{v.name} = {v.name}; " for v in initialised)
    items += [
        n.Text(f"struct gb_Values {{ {fields}}};"),
        n.Text("layout(std430, binding = 0) buffer gb_Block { gb_Values gb_values; };"),
        n.Text(f"void main() {{ if (gl_LocalInvocationIndex == 0u) {{ {stores}}} }}"),
    ]
    program = compile_source(device, print_unit(replace(unit, items=items)))
    [block] = program.reflection.storage_blocks
    raw = run_on_buffer(device, program, np.zeros((1, block.size), np.uint8))
    return {
        leaf.name.removeprefix("gb_values."): np.ndarray(
            uniforms.shape_of(leaf), np.uint32, raw, leaf.offset, uniforms.strides_of(leaf)
        ).tobytes()
        for leaf in block.members
    }
