"""Device memory: buffers that return to a bounded pool when their last tensor goes."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from typing import Any, cast

from moderngl import Buffer

from ..errors import OutOfMemoryError

IDLE_BYTES = 256 << 20
IDLE_BUFFERS = 1024
# Returned buffers are sorted by capacity once about this much waits, or there are 64 of them.
_UNSORTED_BYTES, _OVERHEAD = 64 << 20, 1 << 20


class Storage:
    """The bytes behind a tensor and its views. While a plan is recorded, it has no buffer yet."""

    __slots__ = ("__weakref__", "_pool", "buffer", "nbytes")

    def __init__(self, nbytes: int, buffer: Buffer | None = None, pool: Pool | None = None) -> None:
        self._pool = pool
        self.nbytes = nbytes
        self.buffer = buffer

    def surrender(self) -> Storage:
        """A new storage that takes the buffer over, which leaves this one without."""
        heir = Storage(self.nbytes, self.buffer, self._pool)
        self.buffer = self._pool = None
        return heir

    def __del__(self) -> None:
        if self._pool and self.buffer:
            self._pool.give_back(self.buffer, self.nbytes)


def capacity_for(nbytes: int) -> int:
    """Round up so that similar sizes share buffers, wasting at most an eighth or 2 MiB.

    Every capacity is a multiple of 256, so a vector access at a tensor's end stays in its buffer.
    """
    grain = 1 << min(max(nbytes.bit_length() - 4, 8), 21)
    return -(-nbytes // grain) * grain or grain


class Pool:
    """Keeps idle buffers up to 256 MiB, or up to the size of the live tensors if that is more.

    Commands run in order, so a buffer may be handed out again while work on it is still queued.
    """

    def __init__(
        self,
        call: Callable[..., Any],
        create: Callable[[int], Buffer],
        delete: Callable[[Buffer], None],
    ) -> None:
        """`create` has to run through `call`."""
        self._call, self._create, self._delete = call, create, delete
        self._lock = threading.Lock()
        self._returned: deque[tuple[Buffer, int]] = deque()
        self._by_capacity: dict[int, list[Buffer]] = {}
        self._by_age: dict[Buffer, int] = {}
        self._live_bytes = 0
        self.idle_bytes = 0

    @property
    def live_bytes(self) -> int:
        with self._lock:
            self._collect()
            return self._live_bytes

    def allocate(self, nbytes: int) -> Storage:
        with self._lock:
            if self._returned:
                buffer, size = latest = self._returned.pop()
                if size == nbytes:  # a loop's own temporary
                    return Storage(nbytes, buffer, self)
                self._returned.append(latest)
            self._collect()
            capacity = capacity_for(nbytes)
            if idle := self._by_capacity.get(capacity):
                buffer = idle.pop()
                self.idle_bytes -= self._by_age.pop(buffer, 0)
                self._live_bytes += nbytes
                return Storage(nbytes, buffer, self)
        # Without the lock, since this waits for the worker, where the garbage collector may run.
        try:
            return cast(Storage, self._call(self._new_storage, nbytes))
        except OutOfMemoryError:
            with self._lock:
                self._trim(0)
            return cast(Storage, self._call(self._new_storage, nbytes))

    def _new_storage(self, nbytes: int) -> Storage:
        """On the worker's thread, so that the buffer has an owner even if Ctrl-C ends the wait."""
        buffer = self._create(capacity_for(nbytes))
        with self._lock:
            self._live_bytes += nbytes
            return Storage(nbytes, buffer, self)

    def give_back(self, buffer: Buffer, nbytes: int) -> None:
        """The garbage collector may call this while the same thread holds the lock."""
        self._returned.append((buffer, nbytes))
        if len(self._returned) * (nbytes + _OVERHEAD) > _UNSORTED_BYTES and not self._lock.locked():
            with self._lock:
                self._collect()

    def _collect(self) -> None:
        while self._returned:
            buffer, nbytes = self._returned.popleft()
            capacity = capacity_for(nbytes)
            self._live_bytes -= nbytes
            self.idle_bytes += capacity
            self._by_capacity.setdefault(capacity, []).append(buffer)
            self._by_age[buffer] = capacity
        if self.idle_bytes > IDLE_BYTES or len(self._by_age) > IDLE_BUFFERS:
            self._trim(max(IDLE_BYTES, self._live_bytes))

    def _trim(self, allowed_bytes: int) -> None:
        while self._by_age and (
            self.idle_bytes > allowed_bytes or len(self._by_age) > IDLE_BUFFERS
        ):
            buffer = next(iter(self._by_age))
            capacity = self._by_age.pop(buffer)
            self.idle_bytes -= capacity
            if buffer in (idle := self._by_capacity[capacity]):  # Ctrl-C may have come between
                idle.remove(buffer)
                self._delete(buffer)
