"""The GL objects behind textures. Everything here runs on the worker's thread."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, field
from typing import Any

from moderngl import Buffer

from ..contexts.context import Context
from .texture import WRAPS, GLTexture

_MAG_FILTER, _MIN_FILTER, _NEAREST, _LINEAR = 0x2800, 0x2801, 0x2600, 0x2601
_MIPMAPPED = {_NEAREST: 0x2700, _LINEAR: 0x2703}  # NEAREST_MIPMAP_NEAREST, LINEAR_MIPMAP_LINEAR
_WRAP_S_T_R = (0x2802, 0x2803, 0x8072)
_COMPARE_MODE, _COMPARE_REF_TO_TEXTURE = 0x884C, 0x884E
_CUBE_MAP_SEAMLESS = 0x884F
_IDLE_BYTES, _IDLE_TEXTURES = 256 << 20, 64


def sampler_state(texture: GLTexture) -> dict[int, int]:
    within = _LINEAR if texture.is_filtered else _NEAREST
    state = {
        _MAG_FILTER: within,
        _MIN_FILTER: _MIPMAPPED[within] if texture.levels > 1 else within,
        **dict.fromkeys(_WRAP_S_T_R, WRAPS[texture.wrap]),
    }
    return state | {_COMPARE_MODE: _COMPARE_REF_TO_TEXTURE} if texture.is_depth else state


@dataclass(eq=False)
class Resident:
    """`fills` are the dispatches whose results it still holds, each with the buffer that it read.

    `buffer` is the memory of a buffer texture.
    """

    name: int
    texture: GLTexture
    buffer: Buffer | None
    fills: list[tuple[Any, ...]] = field(default_factory=list)


class TexturePool:
    """Released textures stay for a while, for their memory and for what they hold.

    `sources` are the buffers that any of them is a copy of.
    """

    def __init__(self, context: Context) -> None:
        self._context, self._gl = context, context.gl
        self._live: dict[GLTexture, Resident] = {}
        self._idle: list[Resident] = []
        self.sources: set[Buffer] = set()

    def acquire(self, texture: GLTexture, first_fill: tuple[Any, ...] | None = None) -> Resident:
        if texture not in self._live:
            alike = [idle for idle in self._idle if vars(idle.texture) == vars(texture)]
            filled = (idle for idle in alike if idle.fills[:1] == [first_fill])
            found = next(filled, None) or next((idle for idle in alike if not idle.fills), None)
            if found:
                self._idle.remove(found)
            self._live[texture] = found or self._create(texture)
        return self._live[texture]

    def release(self, texture: GLTexture) -> None:
        self._idle.append(self._live.pop(texture))
        while (
            len(self._idle) > _IDLE_TEXTURES
            or sum(idle.texture.nbytes for idle in self._idle) > _IDLE_BYTES
        ):
            oldest = self._idle.pop(0)
            self._gl.DeleteTextures(1, ctypes.byref(ctypes.c_uint(oldest.name)))
            if oldest.buffer:
                self._context.delete_buffer(oldest.buffer)
            self._list_sources()

    def forget(self, buffer: Buffer) -> None:
        """The buffer may be about to change, so no texture counts as a copy of it any more."""
        if buffer in self.sources:
            for resident in (*self._live.values(), *self._idle):
                if any(source is buffer for source, *_ in resident.fills):
                    resident.fills.clear()
            self._list_sources()

    def _list_sources(self) -> None:
        residents = (*self._live.values(), *self._idle)
        self.sources.clear()
        self.sources.update(fill[0] for one in residents for fill in one.fills if fill[0])

    def _create(self, texture: GLTexture) -> Resident:
        gl, target, code = self._gl, texture.target, texture.format.code
        name, buffer = gl.query("GenTextures", 1), None
        gl.BindTexture(target, name)
        if texture.kind == "Buffer":
            buffer = self._context.create_buffer(texture.nbytes)
            gl.TexBufferRange(target, code, buffer.glo, 0, texture.nbytes)
        else:
            axes = 2 if texture.kind == "Cube" else texture.axes
            getattr(gl, f"TexStorage{axes}D")(target, texture.levels, code, *texture.size[:axes])
            self._set_state(texture)
        self._context.check_errors()
        return Resident(name, texture, buffer)

    def _set_state(self, texture: GLTexture) -> None:
        for parameter, value in sampler_state(texture).items():
            self._gl.TexParameteri(texture.target, parameter, value)
        if texture.kind.startswith("Cube") and self._context.api == "gl":
            self._gl.Enable(_CUBE_MAP_SEAMLESS)  # ES always filters across the faces' edges
