"""Device memory: buffers that return to a bounded pool when their last tensor goes."""

from __future__ import annotations

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, cast

from moderngl import Buffer

from ...errors import OutOfMemoryError

IDLE_BYTES = 256 << 20
IDLE_BUFFERS = 1024
_HUGE_BYTES = 32 << 20


class Storage:
    """The bytes behind a tensor and its views. While a plan is recorded, it has no buffer yet.

    What other layers know of a storage is in attributes, and not in weak sets, whose callbacks are
    Python code. Few storages set them, so they are no slots, and cost an allocation nothing.
    """

    __slots__ = ("__dict__", "__weakref__", "_owner", "buffer", "nbytes")

    is_shared = False  # a constant that something other than plans keeps alive, such as a weight
    is_poisoned = False  # it may hold the marker of check/poison.py
    passed: set[Hashable] | None = None  # the guards that it has passed since it was last written

    def __init__(self, nbytes: int, buffer: Buffer | None = None) -> None:
        self.nbytes = nbytes
        self.buffer = buffer

    def take_over(self, other: Storage) -> None:
        """Use another storage's buffer from now on."""
        self._owner, self.buffer = other, other.buffer


class _Loan:
    """A buffer that is out of the pool, and returns when its storage is dropped.

    The pool watches that through weak references whose callbacks are written in C. Python would
    swallow a Ctrl-C that arrived in a `__del__`, or in any callback of its own.
    """

    __slots__ = ("buffer", "give_back", "nbytes", "reference", "watch")

    def __init__(self, buffer: Buffer, nbytes: int, returned: dict[_Loan, object]) -> None:
        self.buffer, self.nbytes = buffer, nbytes
        self.give_back: Any = functools.partial(returned.__setitem__, self)
        self.reference: object = None
        self.watch: object = None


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
        when_dropped: Callable[[Storage, Callable[[], object]], object],
    ) -> None:
        """`create` has to run through `call`. `when_dropped` is the worker's."""
        self._call, self._create, self._delete = call, create, delete
        self._when_dropped = when_dropped
        self._lock = threading.Lock()
        self._lent: set[_Loan] = set()
        self._returned: dict[_Loan, object] = {}
        self._by_capacity: dict[int, list[Buffer]] = {}
        self._by_age: dict[Buffer, int] = {}
        self._live_bytes = 0
        self.idle_bytes = 0

    @property
    def live_bytes(self) -> int:
        self._tidy()
        return self._live_bytes

    def allocate(self, nbytes: int) -> Storage:
        try:  # each step is atomic, so a loop's own temporary needs no lock
            loan, _ = self._returned.popitem()
            if loan.nbytes == nbytes < _HUGE_BYTES:
                storage = Storage(nbytes, loan.buffer)
                loan.reference = weakref.ref(storage, loan.give_back)
                return storage
            loan.give_back(None)
        except KeyError:
            pass
        with self._lock:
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
        storage, loan = Storage(nbytes, buffer), _Loan(buffer, nbytes, self._returned)
        self._lent.add(loan)
        # Python calls the newest weak reference's callback first, so this one has to be the older.
        if is_new or nbytes >= _HUGE_BYTES:
            loan.watch = self._when_dropped(storage, self._tidy)
        loan.reference = weakref.ref(storage, loan.give_back)
        return storage

    def _tidy(self) -> None:
        with self._lock:
            self._collect()

    def _collect(self) -> None:
        returned = []
        with contextlib.suppress(KeyError):
            while self._returned:
                returned.append(self._returned.popitem()[0])
        for loan in reversed(returned):
            self._lent.remove(loan)
            buffer, nbytes, loan.give_back = loan.buffer, loan.nbytes, None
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
