"""Temporaries that are computed only if a shader turns out to read them."""

from __future__ import annotations

from typing import Any

from ..gl.memory.pool import Storage
from ..glsl.shader import Shader
from ..tensor.binding import BufferBinding


class Deferred(Storage):
    """Operators that know how it is defined can work from that, and it then takes no memory."""

    __slots__ = ("_filled_in",)

    def __init__(self, nbytes: int) -> None:
        super().__init__(nbytes)
        self._filled_in: object = None

    def require(self, dispatches: object) -> None:
        """`launch` calls this before it binds the storage. Lowering a graph starts a new list."""
        if self._filled_in is not dispatches:
            self._filled_in = dispatches
            self.fill()

    def fill(self) -> None:
        """Record the dispatches that compute it."""
        raise NotImplementedError


class Inlined(Storage):
    """It is never in memory: the one operator that reads or writes it runs fused code instead."""

    __slots__ = ()

    def splice(
        self, shader: Shader, work: int, bound: BufferBinding
    ) -> tuple[Shader, int, dict[str, Any]]:
        """What `launch` takes in place of a shader that would bind it, and more arguments."""
        raise NotImplementedError
