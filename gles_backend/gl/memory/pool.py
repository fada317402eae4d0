"""Device memory: buffers that return to a bounded pool when their last tensor goes."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, cast

from moderngl import Buffer

from ...errors import OutOfMemoryError

IDLE_BYTES = 256 << 20
IDLE_BUFFERS = 1024
_HUGE_BYTES = 32 << 20


class Lease:
    """A buffer returns to its pool when this is dropped.

    The pool watches it through weak references whose callbacks are written in C. Python would
    swallow a Ctrl-C that arrived in a `__del__`, or in any callback of its own.
    """

    __slots__ = ("__weakref__",)


class Storage:
    """The bytes behind a tensor and its views. While a plan is recorded, it has no buffer yet."""

    __slots__ = ("__weakref__", "_lease", "buffer", "nbytes")

    def __init__(
        self, nbytes: int, buffer: Buffer | None = None, lease: Lease | None = None
    ) -> None:
        self._lease = lease
        self.nbytes = nbytes
        self.buffer = buffer

    def take_over(self, other: Storage) -> None:
        """Become the owner of another storage's buffer."""
        self._lease, self.buffer = other._lease, other.buffer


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
        when_dropped: Callable[[Lease, Callable[[], object]], object],
    ) -> None:
        """`create` has to run through `call`. `when_dropped` is the worker's."""
        self._call, self._create, self._delete = call, create, delete
        self._when_dropped = when_dropped
        self._lock = threading.Lock()
        self._lent: dict[weakref.ref[Lease], tuple[Buffer, int, object]] = {}
        self._returned: deque[weakref.ref[Lease]] = deque()
        self._give_back = self._returned.append
        self._by_capacity: dict[int, list[Buffer]] = {}
        self._by_age: dict[Buffer, int] = {}
        self._live_bytes = 0
        self.idle_bytes = 0

    @property
    def live_bytes(self) -> int:
        self._tidy()
        return self._live_bytes

    def allocate(self, nbytes: int) -> Storage:
        with self._lock:
            if self._returned:
                latest = self._returned.pop()
                if self._lent[latest][1] == nbytes:  # a loop's own temporary
                    return self._lend(self._lent.pop(latest)[0], nbytes)
                self._returned.append(latest)
            self._collect()
            capacity = capacity_for(nbytes)
            if idle := self._by_capacity.get(capacity):
                buffer = idle.pop()
                self.idle_bytes -= self._by_age.pop(buffer, 0)
                self._live_bytes += nbytes
                return self._lend(buffer, nbytes)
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
            return self._lend(buffer, nbytes, is_new=True)

    def _lend(self, buffer: Buffer, nbytes: int, is_new: bool = False) -> Storage:
        """Returned buffers wait for the next allocation, but there may be none.

        So the worker also trims the pool after a buffer that grew it, or a huge one, returns.
        """
        lease = Lease()
        # Python calls the newest weak reference's callback first, so this one has to be the older.
        watch = self._when_dropped(lease, self._tidy) if is_new or nbytes >= _HUGE_BYTES else None
        self._lent[weakref.ref(lease, self._give_back)] = buffer, nbytes, watch
        return Storage(nbytes, buffer, lease)

    def _tidy(self) -> None:
        with self._lock:
            self._collect()

    def _collect(self) -> None:
        while self._returned:
            buffer, nbytes, _ = self._lent.pop(self._returned.popleft())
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
