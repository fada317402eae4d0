"""Spin-waiting for a short time, with the GIL released.

Waking a thread takes 10 µs or more, which is as long as a GPU takes to answer. So both threads of a
device spin before they sleep, as CUDA's synchronization does.

A loop in Python would hold the GIL that the other thread needs. So the loop is C's `lfind`: told
that its elements have the size 0, it compares one string with another again and again, up to a
given number of times. The strings are long, and differ only in their first byte, the flag. Once
that matches, comparing the rest takes about a microsecond, in which the thread that set the flag
lets go of the GIL. A thread that asked for the GIL any sooner would go to sleep after all.
"""

from __future__ import annotations

import ctypes
import functools
import os
import time
from collections.abc import Callable
from typing import Any

CALLER_SECONDS, WORKER_SECONDS = 2e-3, 0.3e-3
_LEAST_CORES = 4  # with fewer, a thread that spins keeps others from working
_CALLER, _WORKER, _REST = b"c", b"w", b"." * 256
_TRIAL_COUNT, _MOST_MISSES = 10_000, 10

_libc = ctypes.CDLL(None)
_libc.lfind.restype = ctypes.c_void_p
let_others_run: Callable[[], object] = _libc.sched_yield  # which releases the GIL too


def has_cores_to_spare() -> bool:
    return len(os.sched_getaffinity(0)) >= _LEAST_CORES


def _spin(flag: ctypes.Array[ctypes.c_char], value: bytes, count: float) -> Callable[[], object]:
    times, size = ctypes.byref(ctypes.c_size_t(int(count))), ctypes.c_void_p(0)
    compare = _libc.strverscmp  # it goes byte by byte, unlike strcmp
    return functools.partial(_libc.lfind, value + _REST, ctypes.byref(flag), times, size, compare)


@functools.cache
def _comparisons_per_second() -> float:
    trial, times = _spin(ctypes.create_string_buffer(_WORKER), _CALLER, _TRIAL_COUNT), []
    for _ in range(3):
        start = time.perf_counter()
        trial()
        times.append(time.perf_counter() - start)
    return _TRIAL_COUNT / min(times)


class _Spinner:
    """One thread's spin-wait. It backs off exponentially while its spins keep timing out.

    A timeout means that the work is long, or that the other thread is waiting for this same core.
    """

    def __init__(self, flag: ctypes.Array[ctypes.c_char], value: bytes, seconds: float) -> None:
        self._spin = _spin(flag, value, seconds * _comparisons_per_second())
        self._misses = self._skips = 0

    def wait(self) -> None:
        if self._skips > 0:
            self._skips -= 1
        elif not self._spin():
            self._misses = min(self._misses + 1, _MOST_MISSES)
            self._skips = 2**self._misses // 4
        elif self._misses:
            self._misses -= 1


class Baton:
    """A flag that says which thread should run. It is only a hint: all data goes through queues.

    A thread that passes the baton spins until it comes back, or until the spin times out.
    """

    def __init__(self) -> None:
        flag = ctypes.create_string_buffer(_CALLER + _REST)
        self._flag: Any = memoryview(flag).cast("B").cast("c")
        self._caller = _Spinner(flag, _CALLER, CALLER_SECONDS)
        self._worker = _Spinner(flag, _WORKER, WORKER_SECONDS)

    def pass_to_worker(self) -> None:
        self._flag[0] = _WORKER
        self._caller.wait()

    def pass_to_caller(self, spins: bool) -> None:
        self._flag[0] = _CALLER
        if spins:
            self._worker.wait()
