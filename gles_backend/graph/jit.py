"""`jit`: a function whose operators are fused."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..errors import ArgumentError
from ..tracing import open_traces, tracing
from .shortcut import Shortcut
from .trace import Trace

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """A function that gives what `function` gives, with its operators fused into few dispatches.

    Operators only note themselves, and run as one plan when the function returns or a value is
    read. That plan is made once, whatever the Python numbers. The Python code runs in every call,
    unless it provably does nothing but call operators, and this call repeats an earlier one.

    >>> @gb.jit
    ... def step(u, rate):
    ...     u[1:-1] += rate * (u[:-2] - 2 * u[1:-1] + u[2:])
    >>> u = gb.asarray([0.0, 0.0, 8.0, 0.0, 0.0])
    >>> step(u, 0.25)
    >>> u.tolist()
    [0.0, 2.0, 4.0, 2.0, 0.0]
    """
    if not callable(function):
        raise ArgumentError(f"jit takes a function, not a {type(function).__name__}")

    # A real function, so that it binds as a method and pickles by its name.
    @functools.wraps(function, updated=("__dict__",) * isinstance(function, types.FunctionType))
    def call(*arguments: Any, **keywords: Any) -> Any:
        if (outer := tracing.get()) and outer.is_open:
            return function(*arguments, **keywords)
        known = shortcut.is_possible and not open_traces and shortcut.describe(arguments, keywords)
        if known and (found := shortcut.run(known)):
            return found[0]
        trace = Trace()
        try:
            open_traces.add(trace)
            tracing.set(trace)
            result = function(*arguments, **keywords)
            keeps = known and trace.is_whole and shortcut.should_keep(known, arguments, keywords)
        finally:
            trace.is_open = False  # if Ctrl-C ends it here, the next use of a device flushes it
            tracing.set(None)
            trace.flush()
        if known and keeps:
            shortcut.remember(known, trace, result)
        return result

    shortcut = Shortcut(function, cast(Any, call).__code__)
    return cast(Function, call)
