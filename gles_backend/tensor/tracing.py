"""What the lower layers have to tell `jit` while it traces a function."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any, Protocol

from numpy.typing import NDArray

from ..errors import Error, TraceError
from ..gl.pool import Storage


class Tracer(Protocol):
    def allocate(self, nbytes: int) -> Storage:
        """Storage for a value of the trace."""

    def note_upload(self, storage: Storage, given: NDArray[Any]) -> None:
        """An array went to the device, which happens once and not in each replay."""

    def note_binding(self, storage: Storage, is_written: bool) -> None:
        """A user's kernel takes this storage as an argument."""

    def keep(self, storage: Storage) -> None:
        """Let this upload carry its contents from one replay to the next."""

    def operand(self, value: Any, hides_scalars: bool) -> Any:
        """An operator's operand, with a traced number as a `Placeholder` or else as its value."""

    def forbid(self, flag: Any, kind: type[Error], message: str) -> None:
        """Have each replay raise if this tensor of rank 0 is not zero."""


tracing: ContextVar[Tracer | None] = ContextVar("tracing", default=None)


def unreadable() -> TraceError:
    return TraceError(
        "a tensor's values cannot be read inside a jitted function: its Python code runs once, "
        "before anything is computed, and later calls only replay the operators. That rules out "
        "numpy(), item(), `if tensor`, NumPy's functions, and results whose shape depends on "
        "values, such as x[mask]. Use gb.where, or return the tensor and read it outside"
    )
