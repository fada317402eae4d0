"""The interface of `jit`'s pending work, for the layers below `graph`.

Within `jit` and `record`, an operator is only noted in a trace (graph/trace.py). Code that needs a
tensor's values, in any thread, first has the traces submit the work that touches it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextvars import ContextVar
from typing import Any, Protocol

RUN_NOW: Any = object()


class Tracer(Protocol):
    is_open: bool
    is_snapshot: bool  # whether it is that of `record`, which runs nothing before its end

    def note(self, key: Any, numbers: Any, slots: Any, device: Any, operands: Any, out: Any) -> Any:
        """The result of an operator, which has no values yet, or else `RUN_NOW`."""

    def link(self, operands: Sequence[Any]) -> None:
        """Some numbers of the latest operator were given as these symbols."""

    def note_upload(self, storage: Any) -> None:
        """An array has gone to the device."""

    def note_memory(self, nbytes: int) -> None:
        """A call that runs at once is about to take so much."""

    def keep(self, storage: Any) -> None:
        """Let this upload carry its contents from one call of a Program to the next."""

    def before_read(self) -> None:
        """The host is about to read a tensor."""

    def settle(self, read: Collection[Any], written: Collection[Any]) -> None:
        """Submit the work if it has to come before these accesses to storages."""

    def flush(self) -> None:
        """Submit the work."""


tracing: ContextVar[Tracer | None] = ContextVar("tracing", default=None)
open_traces: set[Tracer] = set()  # of all threads


def settle(read: Collection[Any], written: Collection[Any] = (), but: object = None) -> None:
    """Submit all noted work that has to come before these accesses to storages."""
    for trace in list(open_traces):
        if trace is not but:
            trace.settle(read, written)


def flush() -> None:
    """Submit the work that this thread has noted, and any that Ctrl-C has left behind."""
    if trace := tracing.get():
        trace.flush()
    settle(())


def snapshot() -> Tracer | None:
    """The trace of `record`, if this thread is within it."""
    trace = tracing.get()
    return trace if trace and trace.is_open and trace.is_snapshot else None
