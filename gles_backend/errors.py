"""The exceptions that the library raises."""

from __future__ import annotations

from collections.abc import Collection


class Error(Exception):
    """The base of every exception that this library raises."""


class DeviceError(Error):
    """There is no usable driver, or the device is closed, lost or inherited through a fork."""


class CompileError(Error):
    """A shader cannot be read or compiled.

    `file` and `line` locate the first fault where it has a place; `log` is the driver's own text.
    """

    def __init__(
        self, message: str, file: str | None = None, line: int | None = None, log: str = ""
    ) -> None:
        super().__init__(message)
        self.file = file
        self.line = line
        self.log = log


class ArgumentError(Error, ValueError):
    """An argument is not acceptable. No tensor has changed."""


class LimitError(Error):
    """The work exceeds a limit of the device or of the library."""


class OutOfMemoryError(Error, MemoryError):
    """The device has no room for a new tensor. Existing tensors are intact."""


class BadIndexError(ArgumentError, IndexError):
    """An index or axis is out of range; NumPy programs catch this as `IndexError`."""


class RangeError(ArgumentError, OverflowError):
    """An integer does not fit its dtype; NumPy programs catch this as `OverflowError`."""


class ExpressionError(CompileError, ArgumentError):
    """An expression given to `elementwise` is broken: it is an argument, and it is code."""


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}")


def require_within(what: str, needed: int, limit: int, name: str) -> None:
    """Raise if `needed` exceeds the limit called `name`."""
    if needed > limit:
        raise LimitError(f"{what} is {needed}, but the limit {name} is {limit}")
