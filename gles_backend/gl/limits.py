"""What a device allows."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from .contexts.functions import Functions

# Shaders hold byte offsets in 32-bit signed integers.
MAX_TENSOR_BYTES = 2**31 - 2**16


@dataclass(frozen=True)
class Limits:
    """The limits that a device enforces. The defaults are what OpenGL ES 3.1 guarantees."""

    group_invocations: int = 128
    local_size: tuple[int, int, int] = (128, 128, 64)
    group_count: tuple[int, int, int] = (65535, 65535, 65535)
    shared_bytes: int = 16 << 10
    storage_blocks: int = 4
    storage_bindings: int = 4
    storage_block_bytes: int = 128 << 20
    storage_alignment: int = 256
    uniform_blocks: int = 12
    uniform_block_bytes: int = 16 << 10
    uniform_alignment: int = 256
    image_size: int = 2048
    image_units: int = 4
    buffer_texels: int = 0
    image_size_3d: int = 256
    image_layers: int = 256
    buffers_and_images: int = 4

    def within(self, other: Limits) -> Limits:
        """The stricter of the two in each field."""
        both: dict[str, Any] = {}
        for field in fields(self):
            pair = getattr(self, field.name), getattr(other, field.name)
            stricter = max if field.name.endswith("alignment") else min
            is_triple = isinstance(pair[0], tuple)
            both[field.name] = tuple(map(stricter, *pair)) if is_triple else stricter(pair)
        return Limits(**both)


def read_limits(gl: Functions, has_buffer_textures: bool) -> Limits:
    """The driver's own limits."""
    return Limits(
        group_invocations=gl.integer(0x90EB),  # MAX_COMPUTE_WORK_GROUP_INVOCATIONS
        local_size=gl.triple(0x91BF),  # MAX_COMPUTE_WORK_GROUP_SIZE
        group_count=gl.triple(0x91BE),  # MAX_COMPUTE_WORK_GROUP_COUNT
        shared_bytes=gl.integer(0x8262),  # MAX_COMPUTE_SHARED_MEMORY_SIZE
        storage_blocks=gl.integer(0x90DB),  # MAX_COMPUTE_SHADER_STORAGE_BLOCKS
        storage_bindings=gl.integer(0x90DD),  # MAX_SHADER_STORAGE_BUFFER_BINDINGS
        storage_block_bytes=gl.integer(0x90DE),  # MAX_SHADER_STORAGE_BLOCK_SIZE
        storage_alignment=gl.integer(0x90DF),  # SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT
        uniform_blocks=gl.integer(0x91BB),  # MAX_COMPUTE_UNIFORM_BLOCKS
        uniform_block_bytes=gl.integer(0x8A30),  # MAX_UNIFORM_BLOCK_SIZE
        uniform_alignment=gl.integer(0x8A34),  # UNIFORM_BUFFER_OFFSET_ALIGNMENT
        image_size=gl.integer(0x0D33),  # MAX_TEXTURE_SIZE
        image_units=gl.integer(0x8F38),  # MAX_IMAGE_UNITS
        buffer_texels=gl.integer(0x8C2B) if has_buffer_textures else 0,  # MAX_TEXTURE_BUFFER_SIZE
        image_size_3d=gl.integer(0x8073),  # MAX_3D_TEXTURE_SIZE
        image_layers=gl.integer(0x88FF),  # MAX_ARRAY_TEXTURE_LAYERS
        buffers_and_images=gl.integer(0x8F39),  # MAX_COMBINED_SHADER_OUTPUT_RESOURCES
    )
