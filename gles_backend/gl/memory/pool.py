"""Device memory: buffers that return to a bounded pool when their last tensor goes.

Ctrl-C must not lose a buffer. Python looks for signals only around calls and at the end of a loop's
body, so the statements that move a buffer from one state to the next have no call between them.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, cast

from moderngl import Buffer

from ...errors import OutOfMemoryError
from ..contexts.worker import Worker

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
    """A buffer of the pool. While it is lent, it returns when its storage is dropped.

    The pool watches that through weak references whose callbacks are written in C. Python would
    swallow a Ctrl-C that arrived in a `__del__`, or in any callback of its own.
    """

    __slots__ = ("buffer", "capacity", "give_back", "nbytes", "reference")

    def __init__(self, buffer: Buffer, capacity: int, returned: _Returned) -> None:
        self.buffer, self.capacity, self.nbytes = buffer, capacity, 0
        self.give_back: Any = functools.partial(returned.__setitem__, self)
        self.reference: object = None


class _Returned(dict[_Loan, object]):
    """Loans whose storage has gone, but which the pool still counts as live."""

    taken: Any = property(dict.popitem)  # as an attribute it is no call, and is still atomic


@functools.lru_cache(maxsize=1024)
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
        worker: Worker,
        call: Callable[..., Any],
        create: Callable[[int], Buffer],
        delete: Callable[[Buffer], None],
    ) -> None:
        """`create` and `delete` need the worker's thread, where `call` runs a function."""
        self._worker, self._call, self._create, self._delete = worker, call, create, delete
        self._lock = threading.Lock()
        self._loans: dict[_Loan, None] = {}  # all of them
        self._returned = _Returned()
        self._by_capacity: defaultdict[int, dict[_Loan, None]] = defaultdict(dict)
        self._by_age: dict[_Loan, None] = {}
        self._live_bytes = 0
        self.idle_bytes = 0

    @property
    def live_bytes(self) -> int:
        self._call(self._tidy)  # behind the commands that let go of dropped models' weights
        return self._live_bytes

    def allocate(self, nbytes: int) -> Storage:
        """A loop usually asks for the size that it has just dropped, which takes no lock."""
        loan = None
        try:
            loan, _ = self._returned.taken
            if loan.nbytes == nbytes < _HUGE_BYTES:
                storage = Storage(nbytes, loan.buffer)
                loan.reference, loan = weakref.ref(storage, loan.give_back), None
                return storage
        except KeyError:
            pass
        finally:
            if loan:
                self._returned[loan] = None
        with self._lock:
            self._collect()
            if idle := self._by_capacity[capacity_for(nbytes)]:
                return self._lend(next(reversed(idle)), nbytes)
        # Without the lock, since this waits for the worker, where the garbage collector may run.
        try:
            return cast(Storage, self._call(self._new_storage, nbytes))
        except OutOfMemoryError:
            with self._lock:
                self._collect()
                self._trim(0)
            return cast(Storage, self._call(self._new_storage, nbytes))

    def _new_storage(self, nbytes: int) -> Storage:
        """On the worker's thread, so that the buffer has an owner even if Ctrl-C ends the wait."""
        capacity = capacity_for(nbytes)
        loan = _Loan(self._create(capacity), capacity, self._returned)
        with self._lock:
            self._loans[loan] = self._by_age[loan] = self._by_capacity[capacity][loan] = None
            self.idle_bytes += capacity
            return self._lend(loan, nbytes, is_new=True)

    def _lend(self, loan: _Loan, nbytes: int, is_new: bool = False) -> Storage:
        """Returned buffers wait for the next allocation, but there may be none.

        So the worker also trims the pool after a buffer that grew it, or a huge one, returns.
        """
        storage = Storage(nbytes, loan.buffer)
        # Python calls the newest weak reference's callback first, so this one has to be the older.
        if is_new or nbytes >= _HUGE_BYTES:
            self._worker.when_dropped(storage, self._tidy)
        loan.reference = weakref.ref(storage, loan.give_back)
        del self._by_age[loan], self._by_capacity[loan.capacity][loan]
        loan.nbytes = nbytes
        self._live_bytes += nbytes
        self.idle_bytes -= loan.capacity
        return storage

    def _tidy(self) -> None:
        with self._lock:
            self._collect()

    def _collect(self) -> None:
        for loan in [*self._returned]:
            try:
                del self._returned[loan]
            except KeyError:  # another thread has taken it
                continue
            self._by_age[loan] = self._by_capacity[loan.capacity][loan] = None
            self._live_bytes -= loan.nbytes
            self.idle_bytes += loan.capacity
        if self.idle_bytes > IDLE_BYTES or len(self._by_age) > IDLE_BUFFERS:
            self._trim(max(IDLE_BYTES, self._live_bytes))

    def _trim(self, allowed_bytes: int) -> None:
        while self._by_age and (
            self.idle_bytes > allowed_bytes or len(self._by_age) > IDLE_BUFFERS
        ):
            loan = next(iter(self._by_age))
            del self._loans[loan], self._by_age[loan], self._by_capacity[loan.capacity][loan]
            self.idle_bytes -= loan.capacity
            loan.give_back = loan.reference = None  # which refer to it
            if not self._worker.refusal:
                self._worker.enqueue((self._delete, (loan.buffer,), None))
