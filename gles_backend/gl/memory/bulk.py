"""What uploads and downloads of many megabytes share. One core cannot keep up with the bus."""

from __future__ import annotations

import contextlib
import ctypes
import os
import threading
from collections.abc import Callable
from typing import TypeVar

from ...errors import OutOfMemoryError

Stage = TypeVar("Stage")

BULK_BYTES = 32 << 20
_BYTES_PER_THREAD = 4 << 20


def bulk_stages(total: int, kept: list[Stage], make: Callable[[], Stage]) -> list[Stage]:
    """Two staging buffers of BULK_BYTES, made at first use; none if they would not pay or fit."""
    if total >= 2 * BULK_BYTES:
        with contextlib.suppress(OutOfMemoryError):
            while len(kept) < 2:
                kept.append(make())
            return kept
    return []


def copy_memory(destination: int, source: int, size: int) -> None:
    """memmove, on several cores if it is large."""
    shares = size // _BYTES_PER_THREAD
    count = min(shares, len(os.sched_getaffinity(0))) if shares > 1 else 1
    step = -(-size // count)
    helpers = []
    for start in range(step, size, step):
        part = (destination + start, source + start, min(step, size - start))
        helper = threading.Thread(target=ctypes.memmove, args=part)
        try:
            helper.start()
            helpers.append(helper)
        except RuntimeError:  # at exit, or at the process's limit
            ctypes.memmove(*part)
    ctypes.memmove(destination, source, step)
    for helper in helpers:
        helper.join()
