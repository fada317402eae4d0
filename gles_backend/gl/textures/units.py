"""Binding a dispatch's textures. Everything here runs on the worker's thread."""

from __future__ import annotations

import ctypes
from typing import Any

from moderngl import Buffer

from ..contexts.context import Context
from .pool import TexturePool
from .texture import FORMATS, TARGETS, Fill, TextureUse

_TEXTURE0, _READ_WRITE = 0x84C0, 0x88BA
_PIXEL_UNPACK_BUFFER, _DEPTH_COMPONENT, _FLOAT, _FIRST_FACE = 0x88EC, 0x1902, 0x1406, 0x8515
_TEXTURE_FETCH_AND_IMAGE_ACCESS_BARRIER_BITS = 0x8 | 0x20
_PIXEL_BUFFER_BARRIER_BIT = 0x80


class TextureUnits:
    def __init__(self, context: Context) -> None:
        self._gl = context.gl
        self.pool = TexturePool(context)
        self._buffer_texture = 0
        self._size_bit = 256 * context.keys_shaders_by_size

    def show_buffer(self, buffer: int, offset: int, size: int) -> None:
        """Let a samplerBuffer on unit 0 read a range of a buffer, during the next dispatch."""
        gl, target = self._gl, TARGETS["Buffer"]
        gl.MemoryBarrier(_TEXTURE_FETCH_AND_IMAGE_ACCESS_BARRIER_BITS)
        self._buffer_texture = gl.query("GenTextures", 1)
        gl.ActiveTexture(_TEXTURE0)
        gl.BindTexture(target, self._buffer_texture)
        gl.TexBufferRange(target, FORMATS["rgba32f"].code, buffer, offset, size | self._size_bit)

    def needs(self, fill: Fill, identity: tuple[Any, ...]) -> bool:
        """Whether a fill has to run. `identity` is its buffer, then all else that decides it."""
        fills = self.pool.acquire(fill.texture, identity if fill.is_kept else None).fills
        if fill.is_kept and fills[fill.number : fill.number + 1] == [identity]:
            return False
        del fills[fill.number :]
        if fill.is_kept and len(fills) == fill.number:
            fills.append(identity)
            self.pool.sources.update(filter(None, identity[:1]))
        return True

    def load_depths(self, fill: Fill, buffer: Buffer, offset: int) -> None:
        """No shader can write a depth texture, so GL unpacks contiguous float32 into it."""
        gl, texture, level = self._gl, fill.texture, fill.level
        name, size = self.pool.acquire(texture).name, texture.size_at(level)
        gl.MemoryBarrier(_PIXEL_BUFFER_BARRIER_BIT)
        gl.BindTexture(texture.target, name)
        gl.BindBuffer(_PIXEL_UNPACK_BUFFER, buffer.glo)
        is_cube = texture.kind == "Cube"
        axes = 2 if is_cube else texture.axes
        targets = range(_FIRST_FACE, _FIRST_FACE + 6) if is_cube else [texture.target]
        for face, target in enumerate(targets):
            box, start = (*[0] * axes, *size[:axes]), offset + 4 * face * size[0] * size[1]
            getattr(gl, f"TexSubImage{axes}D")(target, level, *box, _DEPTH_COMPONENT, _FLOAT, start)
        gl.BindBuffer(_PIXEL_UNPACK_BUFFER, 0)

    def bind(self, use: TextureUse) -> None:
        gl = self._gl
        # All of them first, since making one takes a sampler's unit.
        names = [self.pool.acquire(texture).name for _, _, texture, _ in use.bound]
        for (unit, is_sampled, texture, level), name in zip(use.bound, names, strict=True):
            if is_sampled:
                gl.ActiveTexture(_TEXTURE0 + unit)
                gl.BindTexture(texture.target, name)
            else:
                is_layered = texture.axes == 3 or texture.kind == "1DArray"
                code = texture.format.code
                gl.BindImageTexture(unit, name, level, is_layered, 0, _READ_WRITE, code)

    def finish(self, use: TextureUse) -> None:
        self._gl.MemoryBarrier(_TEXTURE_FETCH_AND_IMAGE_ACCESS_BARRIER_BITS)
        if self._buffer_texture:  # it would keep its buffer's memory from being freed
            self._gl.DeleteTextures(1, ctypes.byref(ctypes.c_uint(self._buffer_texture)))
            self._buffer_texture = 0
        for texture in use.released:
            self.pool.release(texture)
