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
        self._fences.append(self._gl.FenceSync(_SYNC_GPU_COMMANDS_COMPLETE, 0))
        self._gl.Flush()
        if len(self._fences) > _FENCES_AHEAD:
            self._wait_for(self._fences.popleft())

    def _wait_for(self, fence: int) -> None:
        """Only once, since Mesa calls a failed wait a timeout. The next read reports a failure."""
        gl, status = self._gl, c_int()
        gl.GetSynciv(fence, _SYNC_STATUS, 1, None, byref(status))  # which keeps the GIL
        if status.value == _UNSIGNALED:
            gl.ClientWaitSync(fence, 0, _LONGEST_WAIT)
        gl.DeleteSync(fence)
