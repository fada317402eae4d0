"""Finding a shader's arguments, from the scan and the driver's reflection."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ..errors import ArgumentError
from ..gl.programs.reflection import (
    IMAGE,
    SAMPLER,
    ActiveBlock,
    ActiveVariable,
    GlslType,
    Reflection,
)
from ..glsl.lowering import Lowered
from ..glsl.resources import image_format
from ..glsl.scan import Scan, Usage
from ..glsl.strides import strided_axes
from ..glsl.syntax.types import Type
from ..runtime.uniforms import DTYPES, element_bytes
from ..tensor.attributes import AXES
from .interface import Interface, Parameter, Path

_UNFILTERED = {
    "texelFetch", "texelFetchOffset", "textureGather", "textureGatherOffset", "textureSize",
    "textureGatherOffsets", "textureQueryLevels", "textureSamples",
}  # fmt: skip


def describe(
    name: str,
    scan: Scan,
    reflection: Reflection,
    lowered: Lowered,
    defaults: Mapping[str, bytes],
    is_checked: bool,
) -> Interface:
    leaves: dict[str, list[ActiveVariable]] = {}
    owners: dict[str, ActiveBlock] = {}
    for block in reflection.uniform_blocks + reflection.storage_blocks + reflection.counter_blocks:
        for member in block.members:
            leaves.setdefault(str(member.path[0]), []).append(member)
            owners[str(member.path[0])] = block
    for uniform in reflection.loose_uniforms:
        leaves.setdefault(str(uniform.path[0]), []).append(uniform)

    parameters: dict[str, Parameter] = {}
    attributes: dict[str, tuple[Usage, int]] = {}
    for variable, usage in scan.variables.items():
        declaration = usage.variable
        fields = declaration.type.members
        rank = sum(f"step_{axis}" in fields for axis in AXES)
        if rank and variable.endswith("_attrs"):
            attributes[variable.removesuffix("_attrs")] = usage, rank
            continue
        listed = leaves.get(variable, ())
        found = tuple(leaf for leaf in listed if leaf.type not in (SAMPLER, IMAGE))
        if is_checked and usage.is_used and declaration.has("uniform") and not declaration.block:
            # The driver may have optimized out what only a check needs, such as an index.
            declared = _declared_leaves(variable, declaration.type)
            found = tuple({leaf.name: leaf for leaf in (*found, *declared)}.values())
        type_name = lowered.types.get(variable, str(declaration.type))
        is_required = usage.is_used and bool(listed) and not declaration.initialiser
        parameter = Parameter(
            variable, "uniform", type_name, is_required, found, full_type=declaration.type
        )
        if declaration.initialiser and defaults:
            own = tuple((leaf.name, defaults[leaf.name]) for leaf in found)
            parameter = replace(parameter, defaults=own)
        if declaration.has("buffer"):
            siblings = [u for u in scan.variables.values() if u.variable.block is declaration.block]
            is_direct = len(siblings) == 1 and (not found or _is_one_dense_array(found))
            parameter = replace(
                parameter,
                name=variable.removesuffix("_ptr"),
                kind="tensor" if is_direct else "member",
                variable=variable,
                block=owners.get(variable),
                is_written=usage.is_written,
                is_write_only=declaration.has("writeonly"),
                is_read=usage.is_read,
                is_measured=usage.is_measured,
            )
        elif declaration.type.name == "atomic_uint":
            counters, is_written = owners.get(variable), usage.is_written
            parameter = replace(
                parameter, kind="member", variable=variable, block=counters, is_written=is_written
            )
        elif any(kind.texture for kind in declaration.type.leaves()):
            parameter = _with_textures(parameter, usage, listed)
        if parameter.name in parameters:
            raise ArgumentError(f"{name} has two variables for the argument {parameter.name}")
        parameters[parameter.name] = parameter

    for tensor, (usage, rank) in attributes.items():
        buffer = parameters.get(tensor) or Parameter(tensor, "tensor", "attributes", False)
        if buffer.kind != "tensor":
            raise ArgumentError(f"in {name}, {tensor}_attrs needs a buffer that is one plain array")
        reads = usage.fields
        parameters[tensor] = replace(
            buffer,
            is_required=buffer.is_required or usage.is_used,
            rank=rank,
            stepped="".join(a for a in AXES[:rank] if reads is None or f"step_{a}" in reads),
            strided=strided_axes(scan.unit, usage.variable),
            takes_stride_w=parameters.pop(f"{tensor}_stride_w", None) is not None,
        )
    return Interface(name, _with_arrays_of_blocks(parameters, lowered))


def _declared_leaves(name: str, kind: Type) -> Iterator[ActiveVariable]:
    """The leaves of a uniform outside a block, as a driver would list them if all were active."""
    inner = kind.element or kind
    if inner.scalar in DTYPES and kind.components:
        own = GlslType(inner.name, inner.scalar, inner.shape)
        yield ActiveVariable(
            name + "[0]" * bool(kind.element), own, kind.length or 1, -1, -1, -1, 0, 0
        )
    elif kind.element:
        for index in range(kind.length or 0):
            yield from _declared_leaves(f"{name}[{index}]", kind.element)
    for member, variable in kind.members.items():
        yield from _declared_leaves(f"{name}.{member}", variable.type)


def wrong_shifts(interface: Interface, scan: Scan) -> Iterator[str]:
    """Warnings for a wrong `NAME_shift`, which compiles and then fails on unrelated lines."""
    constants = {v.name: v.initialiser.value for v in scan.unit.variables if v.initialiser}
    for name, parameter in interface.parameters.items():
        shift = constants.get(f"{name}_shift")
        if parameter.rank and parameter.leaves and shift is not None:
            right = parameter.element_bytes.bit_length() - 1
            if shift != right:
                yield f"{name}_shift is {shift}, but a buffer of {parameter.type} needs {right}"


def _with_textures(whole: Parameter, usage: Usage, listed: Collection[ActiveVariable]) -> Parameter:
    active = {name for leaf in listed for name in leaf.element_names}
    parts = []
    for path, kind in _textures_in(usage.variable.type, ()):
        assert kind.texture
        name = whole.name + "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path)
        part = Parameter(
            name,
            "image",
            kind.name if usage.variable.type.innermost.members else whole.type.partition("[")[0],
            whole.is_required and name in active,
            is_written=usage.is_written,
            is_write_only=usage.variable.has("writeonly")
            or (usage.is_written and not usage.is_read),
            is_read=usage.is_read,
            variable=whole.name,
            format=image_format(usage.variable) if kind.texture.is_image else "",
            is_filtered=not kind.texture.is_image and bool(usage.callees - _UNFILTERED),
            texture=kind.texture,
        )
        if not path:
            return part
        parts.append((path, part))
    kind_name = "uniform" if whole.leaves else "array"
    return replace(whole, kind=kind_name, is_written=usage.is_written, parts=tuple(parts))


def _textures_in(kind: Type, path: Path) -> Iterator[tuple[Path, Type]]:
    if kind.texture:
        yield path, kind
    elif kind.element and any(leaf.texture for leaf in kind.leaves()):
        for index in range(kind.length or 0):
            yield from _textures_in(kind.element, (*path, index))
    for name, member in kind.members.items():
        yield from _textures_in(member.type, (*path, name))


def _with_arrays_of_blocks(
    parameters: dict[str, Parameter], lowered: Lowered
) -> dict[str, Parameter]:
    """Each member of an array of blocks takes a list, with an item for each block."""
    gathered: dict[str, Parameter] = {}
    for name, parameter in parameters.items():
        if name not in lowered.elements:
            gathered[name] = parameter
            continue
        own, path = lowered.elements[name]
        whole = gathered.get(own) or Parameter(own, "array", f"list of {parameter.type}", False)
        gathered[own] = replace(
            whole,
            is_required=whole.is_required or parameter.is_required,
            is_written=whole.is_written or parameter.is_written,
            parts=(*whole.parts, (path, parameter)),
        )
    return gathered


def _is_one_dense_array(leaves: tuple[ActiveVariable, ...]) -> bool:
    """Whether the elements have no gaps, and a size that a binding's start is a multiple of."""
    leaf = leaves[0]
    if len(leaves) > 1 or not leaf.is_array or leaf.is_field:
        return False
    stride = leaf.outer_stride if len(leaf.path) > 1 else leaf.array_stride
    is_tight = leaf.array_stride == element_bytes(leaf) and len(leaf.type.shape) < 2
    return is_tight and leaf.type.scalar != "bool" and math.gcd(stride, 256) == stride
