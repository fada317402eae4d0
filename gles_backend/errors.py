"""The exceptions that the library raises."""

from __future__ import annotations

import inspect
import traceback
import warnings
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

Check = bool | Literal["strict"]


class Error(Exception):
    """The base of every exception that this library raises.

    >>> try:
    ...     gb.zeros(3, "datetime64")
    ... except gb.Error as error:
    ...     print(type(error).__name__)
    ArgumentError
    """


class DeviceError(Error):
    """There is no usable driver, or the device is closed, lost or inherited through a fork.

    >>> device = gb.Device()
    >>> device.close()
    >>> gb.zeros(3, device=device)
    Traceback (most recent call last):
    gles_backend.errors.DeviceError: the device is closed
    """


class CompileError(Error):
    """A shader cannot be read or compiled.

    `file` and `line` locate the first fault where it has a place; `log` is the driver's own text.

    >>> try:
    ...     gb.Kernel.from_source("void main() {\\n oops = 1; }", name="my.cs").run(global_size=1)
    ... except gb.CompileError as error:
    ...     print(error.file, error.line)
    my.cs 2
    """

    def __init__(
        self, message: str, file: str | None = None, line: int | None = None, log: str = ""
    ) -> None:
        super().__init__(message)
        self.file = file
        self.line = line
        self.log = log


class ArgumentError(Error, ValueError):
    """An argument is not acceptable. No tensor has changed.

    >>> gb.zeros(3) + gb.zeros(4)
    Traceback (most recent call last):
    gles_backend.errors.ArgumentError: the shapes (3,) and (4,) do not broadcast together
    """


class LimitError(Error):
    """The work exceeds a limit of the device or of the library.

    >>> try:
    ...     gb.zeros((2**16, 2**16))
    ... except gb.LimitError as error:
    ...     print(error)
    the tensor's size in bytes is 17179869184, but the limit for one tensor is 2147418112
    """


class OutOfMemoryError(Error, MemoryError):
    """The device or the host has no room for a result. Existing tensors are intact.

    >>> issubclass(gb.OutOfMemoryError, MemoryError)
    True
    """


@dataclass(frozen=True)
class Finding:
    """One kind of fault on one line and tensor, with its first case and the number of cases.

    `tensor` names the argument, variable or operation. `index` counts buffer elements from the
    tensor's first. `invocation` is (x, y, z), or None for what no invocation did. `source` is the
    line's text, and `detail` says more in words.
    """

    kind: str
    tensor: str
    file: str
    line: int
    source: str
    index: int
    invocation: tuple[int, int, int] | None
    count: int
    detail: str = ""

    def __str__(self) -> str:
        if self.invocation is None:
            elements = f", {self.count} element{'s' * (self.count != 1)}"
            cases = elements * (self.kind == "unwritten")
        else:
            times = "once" if self.count == 1 else f"{self.count} times, first"
            has_index = self.index or self.kind.startswith(("out-of-bounds", "race"))
            at = f" at index {self.index}" if has_index else ""
            cases = f", {times}{at} in invocation {self.invocation}"
        return (
            f"{self.file}:{self.line}: {self.kind}: {self.tensor}{cases}; {self.detail}\n"
            f"    {self.source[:200]}"
        )


class CheckError(Error):
    """Checked mode found faults in a shader. It has run, so its outputs may hold anything.

    Each of `findings` has a `kind`, `tensor`, `file`, `line`, `source`, `index`, `invocation` and
    `count`.

    >>> source = "buffer B { float x[]; }; void main() { x[gl_GlobalInvocationID.x + 1u] = 1.0; }"
    >>> try:
    ...     gb.Kernel.from_source(source, check=True).run(x=gb.zeros(4))
    ... except gb.CheckError as error:
    ...     print([(found.kind, found.index, found.invocation) for found in error.findings])
    [('out-of-bounds-write', 4, (3, 0, 0))]
    """

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__(self.findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


class PrecisionError(Error, AssertionError):
    """16-bit arithmetic moves a result further than `gb.debug.precision` was to allow."""


class BadIndexError(ArgumentError, IndexError):
    """An index or axis is out of range; NumPy programs catch this as `IndexError`."""


class RangeError(ArgumentError, OverflowError):
    """An integer does not fit its dtype; NumPy programs catch this as `OverflowError`."""


class TraceError(ArgumentError):
    """A function does something within `record` that a Program could not repeat."""


class ExpressionError(CompileError, ArgumentError):
    """An expression given to `elementwise` is broken: it is an argument, and it is code."""


class ExtensionError(CompileError):
    """A shader asks for an extension that the driver lacks, which no option can fix."""


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}")


def require_switch(name: str, value: bool | None) -> bool | None:
    """Raise unless `value` is True, False or None."""
    if not isinstance(value, Hashable) or value not in (None, False, True):
        raise ArgumentError(f"{name} is {value!r}; give True or False")
    return None if value is None else bool(value)


def require_check(value: Check | None) -> Check | None:
    """Raise unless `value` is True, False, "strict" or None."""
    if not isinstance(value, Hashable) or value not in (None, False, True, "strict"):
        raise ArgumentError(f'check is {value!r}; give True or False, or "strict"')
    return value if value is None or isinstance(value, str) else bool(value)


def require_within(what: str, needed: int, limit: int, name: str) -> None:
    """Raise a `LimitError` if `needed` exceeds the limit called `name`."""
    if needed > limit:
        raise LimitError(f"{what} is {needed}, but the limit {name} is {limit}")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points to the line which called into the library."""
    modules = [
        frame.f_globals.get("__name__", "")
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    ]
    outermost = max(at for at, name in enumerate(modules) if name.startswith("gles_backend."))
    warnings.warn(message, category, stacklevel=outermost + 2)
