"""Surviving a crash of the driver, to say which shader caused it.

A driver's compiler runs inside the process, and no Python runs after it faults. So the command
runs in a child, which keeps its latest shader and driver in memory that the parent can read.
"""

from __future__ import annotations

import contextlib
import ctypes
import logging
import math
import mmap
import os
import signal
import sys
import threading
import time
from collections.abc import Callable

from ..glsl.includes import include_dir
from ..glsl.shader import COMPILE_LOG
from .console import WRONG_CALL

_CRASHES = {"SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP"}
_PR_SET_PDEATHSIG = 1
_SAME_INTERRUPT_SECONDS = 0.2


def supervised(command: Callable[[], int]) -> int:
    """The exit status of `command`, which runs in a child unless threads make a fork unsafe."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return command()
    note = mmap.mmap(-1, 1 << 14)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # an ignored child leaves no status
    sys.stdout.flush()
    forwarded = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, forwarded)  # until each side has its handlers
    if not (child := os.fork()):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        _take_each_interrupt_once()
        COMPILE_LOG.setLevel(logging.DEBUG)
        COMPILE_LOG.addHandler(_Notes(note))
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        sys.exit(command())

    def forward(number: int, _: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, number)

    for number in forwarded:
        signal.signal(number, forward)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for number in forwarded:
        signal.signal(number, signal.SIG_DFL)
    if status >= 0:
        return status
    name = next((known.name for known in signal.Signals if known == -status), "")
    if name not in _CRASHES:
        signal.raise_signal(-status)
        return 128 - status
    where = os.fsdecode(note.read().partition(b"\0")[0]) or "before any shader was compiled"
    print(f"error: crashed with {name} {where}", file=sys.stderr)
    return WRONG_CALL


def _take_each_interrupt_once() -> None:
    """Ignore a repeated SIGINT: a terminal sends Ctrl-C to both processes, and one forwards it."""
    latest = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal latest
        if time.monotonic() - latest > _SAME_INTERRUPT_SECONDS:
            latest = time.monotonic()
            raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)


class _Notes(logging.Handler):
    """Writes the crash message for the latest shader into the shared memory.

    Some drivers finish compiling only at the first dispatch, by when built-in shaders may have
    followed the user's. So the message names the user's latest shader too.
    """

    def __init__(self, note: mmap.mmap) -> None:
        super().__init__()
        self._note, self._users = note, ""

    def emit(self, record: logging.LogRecord) -> None:
        assert isinstance(record.args, tuple)
        name, renderer, version = map(str, record.args)
        shipped = os.path.join(include_dir(), "")
        own = name.removeprefix(shipped)
        if own == name or own.startswith("examples"):
            self._users = own
        shaders = " and ".join(dict.fromkeys(filter(None, [self._users, own])))
        text = (
            f"after {shaders} went to {renderer}, {version}. That is most likely a bug in the "
            "driver's compiler; try the other --api, a newer driver, or a simpler shader"
        )
        self._note.seek(0)
        self._note.write(os.fsencode(text)[: len(self._note) - 1] + b"\0")
