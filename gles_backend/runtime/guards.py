"""Errors that only the device can find, such as an index that is out of range."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..errors import Error
from ..tensor.layout import Layout

MAX_GUARDED_BYTES = 32 << 10  # reading so many takes no longer than reading one flag


class Fault(NamedTuple):
    """With a `subject`, the error says that, then the wrong value, and then the `message`."""

    kind: type[Error]
    message: str
    subject: str = ""


class Guard(NamedTuple):
    """Integers in a plan's slot, which have to lie from `start` up to `stop`.

    They are copied before dispatch `step`. The host waits for them only before dispatch `due`, the
    first that the caller could notice, so the device stays busy meanwhile.
    """

    step: int
    slot: int
    layout: Layout
    faults: tuple[Fault, ...]
    start: int
    stop: int
    due: int = 0

    @property
    def test(self) -> tuple[Layout, int, int]:
        return self.layout, self.start, self.stop


def require_between(values: NDArray[Any], faults: tuple[Fault, ...], start: int, stop: int) -> None:
    """Raise for the first value that is out of range. There is a fault for each, or one for all."""
    if not values.size:
        return
    # NumPy's argmin starts several times as quickly as its min.
    if values.item(values.argmin()) < start or values.item(values.argmax()) >= stop:
        at = int(((values < start) | (values >= stop)).argmax())
        kind, message, subject = faults[min(at, len(faults) - 1)]
        raise kind(f"{subject} {values.flat[at]} {message}" if subject else message)
