"""Timing single dispatches. Everything here runs on the worker's thread."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable, Sequence

from ..contexts.context import Context

_TIME_ELAPSED, _QUERY_RESULT = 0x88BF, 0x8866


def time_each(context: Context, steps: Sequence[Callable[[], None]]) -> list[float]:
    """Run the steps in order, and return the seconds that the device took for each."""
    is_es = context.api == "gles"
    has_queries = not is_es or "GL_EXT_disjoint_timer_query" in context.extensions
    # A software renderer works inside glDispatchCompute, where its queries do not see it.
    if context.is_software or not has_queries:
        return [_by_waiting(context, step) for step in steps]
    gl = context.gl
    read = gl.GetQueryObjectui64vEXT if is_es else gl.GetQueryObjectui64v
    queries, nanoseconds, seconds = (ctypes.c_uint * len(steps))(), ctypes.c_uint64(), []
    gl.GenQueries(len(steps), queries)
    for query, step in zip(queries, steps, strict=True):
        gl.BeginQuery(_TIME_ELAPSED, query)
        step()
        gl.EndQuery(_TIME_ELAPSED)
    gl.Finish()  # which lets go of the GIL, as waiting for a result would not
    for query in queries:
        read(query, _QUERY_RESULT, ctypes.byref(nanoseconds))
        seconds.append(nanoseconds.value / 1e9)
    gl.DeleteQueries(len(steps), queries)
    return seconds


def _by_waiting(context: Context, step: Callable[[], None]) -> float:
    context.gl.Finish()
    start = time.perf_counter()
    step()
    context.gl.Finish()
    return time.perf_counter() - start
