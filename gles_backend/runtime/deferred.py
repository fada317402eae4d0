"""Temporaries that are computed only if a shader turns out to read them."""

from __future__ import annotations

from ..gl.pool import Storage


class Deferred(Storage):
    """Operators that know how it is defined can work from that, and it then takes no memory."""

    __slots__ = ("_is_filled",)

    def __init__(self, nbytes: int) -> None:
        super().__init__(nbytes)
        self._is_filled = False

    def require(self) -> None:
        """`launch` calls this before it binds the storage."""
        if not self._is_filled:
            self._is_filled = True
            self.fill()

    def fill(self) -> None:
        """Record the dispatches that compute it."""
        raise NotImplementedError
