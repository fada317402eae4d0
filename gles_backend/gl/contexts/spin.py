"""Waiting for a few microseconds without going to sleep, and without the GIL.

Waking a thread takes about 8 µs, which is as long as a GPU takes to answer. So both threads of a
device spin for a moment before they sleep, as CUDA's synchronization does.

A loop in Python would hold the GIL that the other thread needs. C's `lfind`, told that its elements
have the size 0, compares one element with a key again and again, up to a given number of times.
"""

from __future__ import annotations

import ctypes
import functools
import os
import time
from collections.abc import Callable

SPIN_SECONDS = 250e-6
_LEAST_CORES = 4  # with fewer, a thread that spins keeps others from working
_TRIAL_COUNT = 20_000


def has_cores_to_spare() -> bool:
    return len(os.sched_getaffinity(0)) >= _LEAST_CORES


def _spin(flag: ctypes.Array[ctypes.c_char], value: bytes, count: int) -> Callable[[], object]:
    libc = ctypes.CDLL(None)
    times, size = ctypes.byref(ctypes.c_size_t(count)), ctypes.c_void_p(0)
    return functools.partial(libc.lfind, value, ctypes.byref(flag), times, size, libc.strcmp)


@functools.cache
def _count() -> int:
    """The comparisons that take SPIN_SECONDS."""
    trial, times = _spin(ctypes.create_string_buffer(2), b"x", _TRIAL_COUNT), []
    for _ in range(3):
        start = time.perf_counter()
        trial()
        times.append(time.perf_counter() - start)
    return int(_TRIAL_COUNT * SPIN_SECONDS / min(times))


class Baton:
    """Whose turn it is. That is only a hint: what the threads tell each other goes through queues.

    Each method gives the turn away, and returns when it comes back, or after SPIN_SECONDS.
    """

    def __init__(self) -> None:
        flag = ctypes.create_string_buffer(256)  # a cache line that nothing else writes
        self._flag = memoryview(flag).cast("B")
        self._spin_for_caller = _spin(flag, b"\1", _count())
        self._spin_for_worker = _spin(flag, b"\2", _count())

    def pass_to_worker(self) -> None:
        self._flag[0] = 2
        self._spin_for_caller()

    def pass_to_caller(self) -> None:
        self._flag[0] = 1
        self._spin_for_worker()

    def tell_caller(self) -> None:
        self._flag[0] = 1
