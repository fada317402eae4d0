"""What a texture is. It holds an image only while a plan runs; shaders fill and empty it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# The texture targets, by the suffix of their sampler and image types in GLSL.
TARGETS = {
    "1D": 0x0DE0, "2D": 0x0DE1, "3D": 0x806F, "1DArray": 0x8C18, "2DArray": 0x8C1A,
    "2DRect": 0x84F5, "Cube": 0x8513, "CubeArray": 0x9009, "Buffer": 0x8C2A,
}  # fmt: skip
WRAPS = {"clamp": 0x812F, "repeat": 0x2901, "mirror": 0x8370}


class Format(NamedTuple):
    """`dtype` stores one channel. A normalized one stands for 0 to 1, or -1 to 1 if signed."""

    name: str
    code: int
    channels: int
    dtype: str
    is_normalized: bool = False

    @property
    def nbytes(self) -> int:
        return self.channels * np.dtype(self.dtype).itemsize

    @property
    def prefix(self) -> str:
        """The prefix of its image and vector types in GLSL."""
        return "" if self.is_normalized or self.dtype[0] == "f" else self.dtype[0]

    @property
    def is_in_es(self) -> bool:
        """Whether ES 3.1 has images of it without an extension."""
        if self.channels == 4:
            return not (self.is_normalized and "16" in self.name)
        return self.name.startswith("r32")

    @property
    def widened(self) -> Format:
        """With 32 bits to a channel. If it was normalized, a tensor's codes are still scaled."""
        wide = FORMATS["rgba"[: self.channels] + "32" + {"": "f", "u": "ui", "i": "i"}[self.prefix]]
        return wide._replace(is_normalized=self.is_normalized)


FORMATS = {
    f"{letters}{suffix}": Format(f"{letters}{suffix}", code, len(letters), dtype, is_normalized)
    for suffix, dtype, is_normalized, codes in [
        ("32f", "float32", False, (0x822E, 0x8230, 0x8814)),
        ("16f", "float16", False, (0x822D, 0x822F, 0x881A)),
        ("8", "uint8", True, (0x8229, 0x822B, 0x8058)),
        ("16", "uint16", True, (0x822A, 0x822C, 0x805B)),
        ("8_snorm", "int8", True, (0x8F94, 0x8F95, 0x8F97)),
        ("16_snorm", "int16", True, (0x8F98, 0x8F99, 0x8F9B)),
        ("8ui", "uint8", False, (0x8232, 0x8238, 0x8D7C)),
        ("16ui", "uint16", False, (0x8234, 0x823A, 0x8D76)),
        ("32ui", "uint32", False, (0x8236, 0x823C, 0x8D70)),
        ("8i", "int8", False, (0x8231, 0x8237, 0x8D8E)),
        ("16i", "int16", False, (0x8233, 0x8239, 0x8D88)),
        ("32i", "int32", False, (0x8235, 0x823B, 0x8D82)),
    ]
    for letters, code in zip(("r", "rg", "rgba"), codes, strict=True)
}


DEPTH = Format("depth32f", 0x8CAC, 1, "float32")


def axes_in(kind: str) -> int:
    """The lanes of a texel's coordinate. Layers, and the faces of cubes, count in the last."""
    return {"1D": 1, "Buffer": 1, "1DArray": 2, "2D": 2, "2DRect": 2}.get(kind, 3)


@dataclass(frozen=True, eq=False)
class GLTexture:
    """It gets its memory when a dispatch first uses it. `size` is in the order of a coordinate."""

    format: Format
    kind: str
    size: tuple[int, int, int]
    levels: int = 1
    is_filtered: bool = False
    wrap: str = "clamp"

    @property
    def target(self) -> int:
        return TARGETS[self.kind]

    @property
    def axes(self) -> int:
        return axes_in(self.kind)

    @property
    def is_depth(self) -> bool:
        return self.format is DEPTH

    @property
    def nbytes(self) -> int:
        return sum(map(self.nbytes_at, range(self.levels)))

    @property
    def most_levels(self) -> int:
        is_flat = self.kind in ("Buffer", "2DRect")
        return 1 if is_flat else max(self.size[: self._shrinking_axes]).bit_length()

    @property
    def _shrinking_axes(self) -> int:
        return {"3D": 3, "1DArray": 1}.get(self.kind, 2)

    def nbytes_at(self, level: int) -> int:
        return math.prod(self.size_at(level)) * self.format.nbytes

    def size_at(self, level: int) -> tuple[int, int, int]:
        x, y, z = (
            max(length >> level, min(length, 1)) if axis < self._shrinking_axes else length
            for axis, length in enumerate(self.size)
        )
        return x, y, z


class Fill(NamedTuple):
    """One of the dispatches that give a texture its contents, which `number` counts from 0.

    If it `reads_buffer`, that is its first range. If its result `is_kept`, nothing else writes the
    texture, and the dispatch is skipped while the texture still holds that result.

    An export lets an app's own texture stand in for a tensor that starts its buffer and is
    contiguous; `dense_bytes` is the size of such a one. It `is_external` for samplerExternalOES.
    """

    texture: GLTexture
    number: int
    level: int
    reads_buffer: bool
    is_kept: bool
    dense_bytes: int
    is_external: bool


@dataclass(frozen=True)
class TextureUse:
    """`bound` holds (unit, whether it is sampled, texture, level). `released` go afterwards."""

    bound: tuple[tuple[int, bool, GLTexture, int], ...] = ()
    released: tuple[GLTexture, ...] = ()
    fill: Fill | None = None

    @property
    def nbytes(self) -> int:
        """The size of all bound textures: one level of an image, and every level of a sampler."""
        levels = {
            (texture, level)
            for _, is_sampled, texture, own in self.bound
            for level in (range(texture.levels) if is_sampled else [own])
        }
        return sum(texture.nbytes_at(level) for texture, level in levels)
