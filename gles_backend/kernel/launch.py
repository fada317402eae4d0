"""The one way to a dispatch, for built-in operators and users' shaders alike."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..errors import ArgumentError, require_within
from ..gl.dispatch import TEXELS, Dispatch
from ..gl.limits import Limits
from ..gl.program import Program
from ..gl.reflection import Block, Variable
from ..gl.textures import Texture, TextureUse
from ..tensor.attributes import attribute_values
from ..tensor.dtypes import FLOAT16, FLOAT32
from ..tensor.layout import VECTOR_BYTES, Layout, Shape, round_up
from ..tensor.tensor import Tensor
from . import uniforms
from .numbers import Blank, Number
from .plan import Recording, recording
from .shader import Shader, Triple, compile_shader
from .traits import converts_halves_exactly

# The coarsest alignment that a driver may ask for. Using it everywhere gives a shader the same
# offsets on every device.
BINDING_ALIGNMENT = 256
MAX_DISPATCHES = 1 << 20


@dataclass(frozen=True)
class Bound:
    """A tensor as a shader sees it: `name_attrs` describes it and `name_ptr` holds it.

    `step` and `origin` are in GLSL order. `room` gives larger lengths for the last axes, where
    the host left space for a whole last step. A tensor that has no buffer of its own, but lies in
    that of another argument, names that one as `within`. `outputs` holds each buffer variable
    that checked mode expects the shader to fill, with the elements concerned.
    """

    tensor: Tensor
    step: Shape = (1, 1, 1, 1, 1)
    origin: Shape = (0, 0, 0)
    room: Shape = ()
    element_bytes: int = VECTOR_BYTES
    within: Tensor | None = None
    outputs: tuple[tuple[str, Layout], ...] = ()

    @cached_property
    def reach(self) -> Layout:
        """All that the shader may touch: the tensor, the room for its last step, its padding."""
        layout = (self.tensor if self.within is None else self.within)._layout
        shape = (*layout.shape[: len(layout.shape) - len(self.room)], *self.room)
        return layout.view(shape, layout.strides, padding=layout.padding).padded

    @cached_property
    def bytes(self) -> range:
        return binding_range(self.reach, self.element_bytes)

    @cached_property
    def attributes(self) -> dict[str, int]:
        layout = self.tensor._layout
        shift = sum(
            n * stride for n, stride in zip(self.origin, layout.strides[::-1], strict=False)
        )
        return attribute_values(layout.strides, self.step, layout.offset + shift - self.bytes.start)


@dataclass(frozen=True)
class Picture:
    """A texture as a shader sees it. With `must_fill`, checked mode expects every texel written."""

    texture: Texture
    is_sampled: bool = False
    must_fill: bool = False


def binding_range(layout: Layout, element_bytes: int = VECTOR_BYTES) -> range:
    start = layout.span.start - layout.span.start % BINDING_ALIGNMENT
    return range(start, max(round_up(layout.span.stop, element_bytes), start + element_bytes))


def fits_binding(tensor: Tensor, limits: Limits) -> bool:
    return len(binding_range(tensor._layout.padded)) <= limits.storage_block_bytes


def prefers_texels(tensor: Tensor) -> bool:
    """Whether to read float32 vectors with texelFetch: three times quicker on Mesa 22's llvmpipe.

    Checked mode watches only storage buffers.
    """
    device = tensor.device
    fits = len(binding_range(tensor._layout.padded)) <= VECTOR_BYTES * device.limits.buffer_texels
    return device.is_software and not device.check and tensor.dtype == FLOAT32 and fits


def argument_name(block: Block) -> str:
    """The argument that a buffer block is bound to."""
    return str(block.members[0].path[0]).removesuffix("_ptr")


def launch(shader: Shader, global_size: Triple, /, **arguments: Any) -> Program | None:
    """Record a run of `global_size` invocations, rounded up to whole groups.

    An argument is a Tensor, a `Bound`, a `Picture` or a uniform's value. A uniform may also come
    encoded or as a `Number`, under the full name that the driver gives it. What is left out is
    zero, or its initialiser. `gb_texels` names a tensor that is read through a samplerBuffer.
    """
    if 0 in global_size:
        return None
    current = recording()
    device = current.device
    tensors = {
        name: value if isinstance(value, Bound) else Bound(value)
        for name, value in arguments.items()
        if isinstance(value, Tensor | Bound)
    }
    pictures = {name: value for name, value in arguments.items() if isinstance(value, Picture)}
    has_halves = any(bound.tensor.dtype == FLOAT16 for bound in tensors.values())
    if has_halves and converts_halves_exactly(device):
        shader = shader.with_macros({"GB_NATIVE_HALF": "1"})
    is_checked = shader.is_checked_on(device)
    may_report = is_checked or not shader.is_verbatim
    if may_report:
        from . import watch  # pcpp is slow to import, and unchecked operators do without it

    program = watch.study(device, shader).program if may_report else compile_shader(device, shader)
    local = program.reflection.local_size
    groups = tuple(-(-count // size) for count, size in zip(global_size, local, strict=True))
    for axis, count, size in zip("xyz", groups, local, strict=True):
        require_within(f"the global size in {axis}", count * size, 2**32 - 1, "of a uint")
    pieces = list(_pieces(groups, device.limits.group_count, len(current.dispatches)))
    if len(pieces) > 1:
        shader = replace(shader, rebased=True)
    values = {**arguments, "gb_global_size": global_size, "gb_group_count": groups}
    if may_report:
        x, y, z = map(int.__mul__, groups, local)
        program, report, own = watch.prepare(
            device, shader, tensors, pictures, (x, y, z), is_checked
        )
        values.update(own)
        if report:
            recorded = len(current.dispatches)
            current.watches.append(replace(report, steps=range(recorded, recorded + len(pieces))))
    elif shader.rebased:
        program = compile_shader(device, shader)
    values.update((f"{name}_attrs", bound) for name, bound in tensors.items())
    ranges = _bind_buffers(current, program, tensors)
    textures = _bind_textures(program, pictures, device.limits) if pictures else None
    if texels := tensors.get(arguments.get("gb_texels", "")):
        ranges += ((TEXELS, current.slot(texels.tensor), texels.bytes.start, len(texels.bytes)),)
        textures = TextureUse()
    blocks = _bind_uniform_blocks(program, values)
    for first, counts in pieces:
        values["gb_first_group"] = first
        values["gb_first_invocation"] = [n * size for n, size in zip(first, local, strict=True)]
        loose = tuple(
            (uniform, _loose_value(program, uniform, values))
            for uniform in program.reflection.loose_uniforms
            if uniform.type.scalar
        )
        _note_blanks(program, values, len(current.dispatches))
        current.dispatches.append(Dispatch(program, counts, ranges, blocks, loose, textures))
    return program


def _note_blanks(program: Program, values: Mapping[str, Any], step: int) -> None:
    reflection = program.reflection
    members = [(block.binding, m) for block in reflection.uniform_blocks for m in block.members]
    for binding, uniform in (*members, *((None, loose) for loose in reflection.loose_uniforms)):
        if isinstance(number := values.get(uniform.name), Number):
            number.form.blanks.append(Blank(step, binding, uniform, number))


def _pieces(groups: Shape, most: Triple, recorded: int) -> Iterator[tuple[Shape, Triple]]:
    """The first group and the group counts of each dispatch."""
    starts = [range(0, count, limit) for count, limit in zip(groups, most, strict=True)]
    total = recorded + math.prod(map(len, starts))
    require_within("the number of dispatches", total, MAX_DISPATCHES, "for one call")
    for first in itertools.product(*starts):
        x, y, z = (min(most[axis], groups[axis] - first[axis]) for axis in range(3))
        yield first, (x, y, z)


def _bind_buffers(
    current: Recording, program: Program, tensors: Mapping[str, Bound]
) -> tuple[tuple[int, int, int, int], ...]:
    ranges: dict[int, tuple[int, int, int, int]] = {}
    limit = current.device.limits.storage_block_bytes
    for block in program.reflection.storage_blocks:
        name = argument_name(block)
        if name not in tensors:  # declared but never used, which some drivers still list
            continue
        bound = tensors[name]
        size = len(bound.bytes)
        require_within(f"the number of bytes that {name} spans", size, limit, "storage_block_bytes")
        entry = (block.binding, current.slot(bound.tensor), bound.bytes.start, size)
        if ranges.setdefault(block.binding, entry) != entry:
            raise _shared_binding(name, block.binding, "buffer")
    return tuple(ranges.values())


def _bind_uniform_blocks(
    program: Program, values: Mapping[str, Any]
) -> tuple[tuple[int, bytes], ...]:
    blocks: dict[int, bytes] = {}
    for block in program.reflection.uniform_blocks:
        if block.binding in blocks:
            raise _shared_binding(block.name, block.binding, "uniform block")
        blocks[block.binding] = _pack(block, values)
    return tuple(blocks.items())


def _shared_binding(name: str, binding: int, kind: str) -> ArgumentError:
    return ArgumentError(
        f"{name} shares binding {binding} with another {kind}; "
        "give each its own with layout(binding = N)"
    )


def _bind_textures(program: Program, pictures: Mapping[str, Picture], limits: Limits) -> TextureUse:
    units: dict[tuple[int, bool], Texture] = {}
    for name, unit in program.units.items():
        if picture := pictures.get(name):
            if not picture.is_sampled:
                what = f"the number of units needed for {name} at binding {unit}"
                require_within(what, unit + 1, limits.image_units, "image_units")
            if units.setdefault((unit, picture.is_sampled), picture.texture) is not picture.texture:
                raise _shared_binding(name, unit, "image")
    return TextureUse(tuple((*place, texture) for place, texture in units.items()))


def _words(variable: Variable, values: Mapping[str, Any]) -> bytes | None:
    value = values.get(variable.name)
    if isinstance(value, bytes):
        return value
    if isinstance(value, Number):
        return value.words
    value = values.get(str(variable.path[0]))
    if isinstance(value, Bound):
        return value.attributes.get(str(variable.path[-1]), 0).to_bytes(4, "little")
    return None if value is None else uniforms.encode(variable, uniforms.select(variable, value))


def _pack(block: Block, values: Mapping[str, Any]) -> bytes:
    contents = bytearray(round_up(block.size, 16))
    for member in block.members:
        if words := _words(member, values):
            uniforms.place(contents, member, words)
    return bytes(contents)


def _loose_value(program: Program, uniform: Variable, values: Mapping[str, Any]) -> bytes:
    words = _words(uniform, values)
    return uniforms.as_loose(uniform, words) if words else program.initial_values[uniform.name]
