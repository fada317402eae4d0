"""A bound on how far the host runs ahead of the GPU. Everything here runs on the worker's thread.

A driver holds memory for each command until it has run, and need not limit their number. NVIDIA's
takes 6 KB a dispatch, and lets hundreds of megabytes pile up.
"""

from __future__ import annotations

from collections import deque
from ctypes import byref, c_int

from ..contexts.functions import Functions

_FENCE_EVERY = 128  # dispatches and uploads
_FENCES_AHEAD = 2  # with one, an H100 idles for a twentieth of the time; more gain nothing
_LONGEST_WAIT = 60 * 10**9  # nanoseconds
_SYNC_GPU_COMMANDS_COMPLETE, _SYNC_STATUS, _UNSIGNALED = 0x9117, 0x9114, 0x9118
_SATISFIED = 0x911A, 0x911C  # already, or while waiting


class Throttle:
    def __init__(self, gl: Functions) -> None:
        self._gl = gl
        self._fences: deque[int] = deque()
        self._unfenced = 0

    def count(self, commands: int) -> None:
        """Take note of commands that were issued, and wait if too many have yet to run."""
        self._unfenced += commands
        if self._unfenced < _FENCE_EVERY:
            return
        self._unfenced = 0
        self._fences.append(fence(self._gl))
        if len(self._fences) > _FENCES_AHEAD:
            wait_for(self._gl, self._fences.popleft())


def fence(gl: Functions) -> int:
    """Insert a fence after all commands so far, and flush them."""
    made: int = gl.FenceSync(_SYNC_GPU_COMMANDS_COMPLETE, 0)
    gl.Flush()
    return made


def wait_for(gl: Functions, made: int) -> bool:
    """Wait for a fence and delete it. Returns whether it was signalled.

    It waits only once, since Mesa calls a failed wait a timeout. The next read reports a failure.
    """
    status = c_int()
    gl.GetSynciv(made, _SYNC_STATUS, 1, None, byref(status))  # which keeps the GIL
    has_come = (
        status.value != _UNSIGNALED or gl.ClientWaitSync(made, 0, _LONGEST_WAIT) in _SATISFIED
    )
    gl.DeleteSync(made)
    return has_come
