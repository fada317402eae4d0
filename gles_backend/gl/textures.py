"""2D textures. They hold an image only while a plan runs; shaders fill and empty them."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from typing import NamedTuple

from .context import Context

_TEXTURE_2D, _TEXTURE0, _READ_WRITE = 0x0DE1, 0x84C0, 0x88BA
_TEXTURE_BUFFER = 0x8C2A
_FILTERS, _NEAREST, _LINEAR = (0x2800, 0x2801), 0x2600, 0x2601
_WRAPS, _CLAMP_TO_EDGE = (0x2802, 0x2803), 0x812F
_TEXTURE_FETCH_AND_IMAGE_ACCESS_BARRIER_BITS = 0x8 | 0x20
_IDLE_BYTES, _IDLE_TEXTURES = 256 << 20, 16


class Format(NamedTuple):
    """`dtype` stores one channel. A normalized one stands for 0 to 1, or -1 to 1 if signed."""

    name: str
    code: int
    channels: int
    dtype: str
    is_normalized: bool = False

    @property
    def prefix(self) -> str:
        """That of its image and vector types in GLSL."""
        return "" if self.is_normalized or self.dtype[0] == "f" else self.dtype[0]

    @property
    def is_in_es(self) -> bool:
        """Whether ES 3.1 has images of it without an extension."""
        if self.channels == 4:
            return not (self.is_normalized and "16" in self.name)
        return self.name.startswith("r32")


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


@dataclass(frozen=True, eq=False)
class Texture:
    """It gets its memory when a dispatch first uses it."""

    format: Format
    width: int
    height: int
    is_filtered: bool = False


@dataclass(frozen=True)
class TextureUse:
    """`bound` holds (unit, whether a sampler reads it, texture). `released` go afterwards."""

    bound: tuple[tuple[int, bool, Texture], ...] = ()
    released: tuple[Texture, ...] = ()


class Textures:
    """Runs on the worker's thread. A few released textures stay, for the next run."""

    def __init__(self, context: Context) -> None:
        self._context, self._gl = context, context.gl
        self._live: dict[Texture, int] = {}
        self._idle: dict[int, Texture] = {}
        self._buffer_texture = 0

    def show_buffer(self, buffer: int, offset: int, size: int) -> None:
        """Let a samplerBuffer on unit 0 read a range of a buffer, during the next dispatch."""
        gl = self._gl
        gl.MemoryBarrier(_TEXTURE_FETCH_AND_IMAGE_ACCESS_BARRIER_BITS)
        self._buffer_texture = gl.query("GenTextures", 1)
        gl.ActiveTexture(_TEXTURE0)
        gl.BindTexture(_TEXTURE_BUFFER, self._buffer_texture)
        gl.TexBufferRange(_TEXTURE_BUFFER, FORMATS["rgba32f"].code, buffer, offset, size)

    def dispatch(self, use: TextureUse, groups: tuple[int, int, int]) -> None:
        gl = self._gl
        for *_, texture in use.bound:  # first, since making one takes a sampler's unit
            if texture not in self._live:
                self._live[texture] = self._acquire(texture)
        for unit, is_sampled, texture in use.bound:
            name = self._live[texture]
            if is_sampled:
                gl.ActiveTexture(_TEXTURE0 + unit)
                gl.BindTexture(_TEXTURE_2D, name)
            else:
                gl.BindImageTexture(unit, name, 0, 0, 0, _READ_WRITE, texture.format.code)
        gl.DispatchCompute(*groups)
        gl.MemoryBarrier(_TEXTURE_FETCH_AND_IMAGE_ACCESS_BARRIER_BITS)
        if self._buffer_texture:  # it would keep its buffer's memory from being freed
            gl.DeleteTextures(1, ctypes.byref(ctypes.c_uint(self._buffer_texture)))
            self._buffer_texture = 0
        for texture in use.released:
            self._idle[self._live.pop(texture)] = texture
        while len(self._idle) > _IDLE_TEXTURES or self._idle_bytes() > _IDLE_BYTES:
            del self._idle[oldest := next(iter(self._idle))]
            gl.DeleteTextures(1, ctypes.byref(ctypes.c_uint(oldest)))

    def _idle_bytes(self) -> int:
        return sum(4 * t.format.channels * t.width * t.height for t in self._idle.values())

    def _acquire(self, texture: Texture) -> int:
        for name, idle in self._idle.items():
            if vars(idle) == vars(texture):
                del self._idle[name]
                return name
        gl = self._gl
        name = gl.query("GenTextures", 1)
        gl.BindTexture(_TEXTURE_2D, name)
        gl.TexStorage2D(_TEXTURE_2D, 1, texture.format.code, texture.width, texture.height)
        for parameter in _FILTERS:
            gl.TexParameteri(_TEXTURE_2D, parameter, _LINEAR if texture.is_filtered else _NEAREST)
        for parameter in _WRAPS:
            gl.TexParameteri(_TEXTURE_2D, parameter, _CLAMP_TO_EDGE)
        self._context.check_errors()
        return name
