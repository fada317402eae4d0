"""The limits and extensions that a plan needs of a driver, beyond those of every ES 3.1 one."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..gl.commands.dispatch import COUNTERS, TEXELS, Dispatch
from ..gl.limits import Limits
from ..gl.programs.reflection import IMAGE, SAMPLER
from ..gl.textures.texture import GLTexture
from ..runtime.launch import shared_bytes
from .commands import Commands

# The name of a limit without its GL_MAX_, its index or -1, what is needed, and what ES guarantees.
Need = tuple[str, int, int, int]

_MINIMUM = Limits()
_BY_KIND = {"Buffer": "GL_EXT_texture_buffer", "CubeArray": "GL_EXT_texture_cube_map_array"}


def needed_limits(commands: Commands) -> dict[tuple[str, int], int]:
    limits = commands.planned.device.limits
    needs = [need for _, step in commands.dispatches for need in _of_dispatch(step, limits)]
    needs += (need for row in commands.textures.rows if row for need in _of_texture(row))
    if limits.shared_bytes > _MINIMUM.shared_bytes:
        texts = dict.fromkeys(step.program.source for _, step in commands.dispatches)
        sizes = (shared_bytes(text) for text in texts if "shared " in text)
        needs.append(
            ("COMPUTE_SHARED_MEMORY_SIZE", -1, max(sizes, default=0), _MINIMUM.shared_bytes)
        )
    return {
        (f"GL_MAX_{name}", index): needed
        for name, index, needed, guaranteed in sorted(needs)
        if needed > guaranteed
    }


def needed_extensions(commands: Commands) -> list[str]:
    names = {name for shader in commands.shaders for name in shader.extensions}
    uses = filter(None, (step.textures for _, step in commands.dispatches))
    sampled = (texture for use in uses for _, is_sampled, texture, _ in use.bound if is_sampled)
    if any(x.is_filtered and x.format.name.endswith("32f") and not x.is_depth for x in sampled):
        names.add("GL_OES_texture_float_linear")
    for texture in filter(None, commands.textures.rows):
        names.add(_BY_KIND.get(texture.kind, ""))
        if texture.format.is_normalized and "16" in texture.format.name:
            names.add("GL_EXT_texture_norm16")
    return sorted(names - {""})


def _of_dispatch(step: Dispatch, limits: Limits) -> Iterator[Need]:
    found = step.program.reflection
    invocations = math.prod(found.local_size)
    yield "COMPUTE_WORK_GROUP_INVOCATIONS", -1, invocations, _MINIMUM.group_invocations
    for axis in range(3):
        yield "COMPUTE_WORK_GROUP_SIZE", axis, found.local_size[axis], _MINIMUM.local_size[axis]
        # A shader checks the counts of an indirect dispatch against the recorded limit.
        groups = step.groups[axis] or limits.group_count[axis]
        yield "COMPUTE_WORK_GROUP_COUNT", axis, groups, _MINIMUM.group_count[axis]
    images, samplers = (
        sum(own.array_size for own in found.loose_uniforms if own.type == kind)
        for kind in (IMAGE, SAMPLER)
    )
    buffers = len(found.storage_blocks)
    yield "COMPUTE_SHADER_STORAGE_BLOCKS", -1, buffers, _MINIMUM.storage_blocks
    yield "COMBINED_SHADER_OUTPUT_RESOURCES", -1, buffers + images, _MINIMUM.buffers_and_images
    yield "COMPUTE_UNIFORM_BLOCKS", -1, len(found.uniform_blocks), _MINIMUM.uniform_blocks
    yield "COMPUTE_IMAGE_UNIFORMS", -1, images, _MINIMUM.image_units
    yield "COMPUTE_TEXTURE_IMAGE_UNITS", -1, samplers, 16
    for block in found.uniform_blocks:
        yield "UNIFORM_BLOCK_SIZE", -1, block.size, _MINIMUM.uniform_block_bytes
        yield "UNIFORM_BUFFER_BINDINGS", -1, block.binding + 1, 36
    for binding, _, _, size in step.ranges:
        if binding >= 0:
            yield "SHADER_STORAGE_BUFFER_BINDINGS", -1, binding + 1, _MINIMUM.storage_bindings
            yield "SHADER_STORAGE_BLOCK_SIZE", -1, size, _MINIMUM.storage_block_bytes
        elif binding == TEXELS:
            yield "TEXTURE_BUFFER_SIZE", -1, size // 16, 1 << 16
        elif binding <= COUNTERS:
            yield "ATOMIC_COUNTER_BUFFER_BINDINGS", -1, COUNTERS - binding + 1, 1
    for unit, is_sampled, _, _ in step.textures.bound if step.textures else ():
        if is_sampled:
            yield "COMBINED_TEXTURE_IMAGE_UNITS", -1, unit + 1, 48
        else:
            yield "IMAGE_UNITS", -1, unit + 1, _MINIMUM.image_units


def _of_texture(texture: GLTexture) -> Iterator[Need]:
    if texture.kind == "Buffer":
        yield "TEXTURE_BUFFER_SIZE", -1, texture.size[0], 1 << 16
    elif texture.kind == "3D":
        yield "3D_TEXTURE_SIZE", -1, max(texture.size), _MINIMUM.image_size_3d
    else:
        name = "CUBE_MAP_TEXTURE_SIZE" if "Cube" in texture.kind else "TEXTURE_SIZE"
        yield name, -1, max(texture.size[:2]), _MINIMUM.image_size
        yield "ARRAY_TEXTURE_LAYERS", -1, texture.size[2], _MINIMUM.image_layers
