"""The public face of a context, and the choice of the default one."""

from __future__ import annotations

import contextlib
import operator
import os
import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, NoReturn

from ..errors import ArgumentError, Check, require_check, require_choice, require_switch
from ..tracing import flush
from .contexts.worker import Worker
from .discovery import APIS
from .driver import Driver
from .limits import Limits

if TYPE_CHECKING:
    from ..chips.table import Chip

_LIMITS = ("native", "minimum")
_SWITCH = {"0": False, "1": True, "false": False, "true": True}

_entered: ContextVar[tuple[Device, ...]] = ContextVar("devices", default=())
_default: Device | None = None
_opening_default = threading.Lock()


class Device:
    """A headless GL or ES context that any thread may use.

    `api` is "auto", "gl" or "gles". `index` picks one of `devices()`. `limits` is "native", or
    "minimum" to refuse what exceeds the limits that ES 3.1 guarantees, or one of `chips()` for an
    ES context with that chip's limits, extensions and shader variants. `check` runs shaders in
    checked mode, and "strict" adds what another driver may treat differently. With `tune`,
    built-in operators time their candidates at the first call of each kind, and the winners are
    kept in the user's cache folder.

    An argument that is left out comes from GLES_BACKEND_API, _DEVICE, _LIMITS, _CHECK or _TUNE, and
    failing that is "auto", the best device, "native" or False.

    `with device:` makes it the thread's default inside the block, and leaves it open.

    >>> device = gb.Device("gles", limits="minimum")
    >>> with device:
    ...     gb.zeros(3).device.limits.storage_blocks
    4
    >>> device.close()
    """

    def __init__(
        self,
        api: str | None = None,
        index: int | None = None,
        limits: str | None = None,
        check: Check | None = None,
        tune: bool | None = None,
    ) -> None:
        api, limits, chip = _choose_target(api, limits)
        self._check = _choose_check(check)
        self._tune = _choose_switch("tune", tune)
        self._driver = Driver(api, _choose_index(index), chip)
        self._close = weakref.finalize(self, self._driver.close)
        context = self._driver.context
        self.api = context.api
        self.index = context.index
        self.renderer = context.renderer
        self.version = context.version
        self.is_software = context.is_software
        self.limits = context.limits if limits == "native" else Limits()
        if chip:
            self.limits = chip.limits.within(context.limits)

    @property
    def check(self) -> Check:
        """Whether shaders run in checked mode. Plans are recorded with it, so it cannot change."""
        return self._check

    @property
    def tune(self) -> bool:
        """Whether built-in operators time their candidates. Checked mode leaves that out."""
        return self._tune

    @property
    def memory_in_use(self) -> int:
        """The bytes of all live tensors."""
        return self._driver.pool.live_bytes

    def synchronize(self) -> None:
        """Wait until all work is done, and raise if any of it failed."""
        flush()
        self._driver.synchronize()

    def close(self) -> None:
        """Free the context and all its memory. Its tensors can no longer be used."""
        try:
            flush()
        finally:
            self._close()

    def __enter__(self) -> Device:
        self._driver.worker.require_open()
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a Device cannot be pickled; open one in each process")

    def __repr__(self) -> str:
        return f"<Device {self.index}: {self.renderer}, {self.api}>"


driver_of: Callable[[Device], Driver] = operator.attrgetter("_driver")


def _choose(name: str, value: str | None, choices: tuple[str, ...]) -> str:
    if value is None:
        name = f"GLES_BACKEND_{name.upper()}"
        value = os.environ.get(name, "").lower() or choices[0]
    require_choice(name, value, choices)
    return value


def _choose_target(api: str | None, limits: str | None) -> tuple[str, str, Chip | None]:
    chosen_api = _choose("api", api, ("auto", *APIS))
    with contextlib.suppress(ArgumentError):
        return chosen_api, _choose("limits", limits, _LIMITS), None
    from ..chips.table import CHIPS  # most programs never need the table

    chip = CHIPS[_choose("limits", limits, (*_LIMITS, *CHIPS))]
    if api == "gl" and limits:
        raise ArgumentError(f'api is "gl", but {chip.name} runs OpenGL ES; give "gles", or no api')
    # An argument outranks a variable, so desktop GL can still be opened under the variable.
    return "gl" if api == "gl" else "gles", chip.name, chip


def _choose_check(value: Check | None) -> Check:
    if (value := require_check(value)) is not None:
        return value
    chosen = _choose("check", None, (*_SWITCH, "strict"))
    return "strict" if chosen == "strict" else _SWITCH[chosen]


def _choose_switch(name: str, value: bool | None) -> bool:
    value = require_switch(name, value)
    return _SWITCH[_choose(name, None, tuple(_SWITCH))] if value is None else value


def _choose_index(index: int | None) -> int | None:
    text = os.environ.get("GLES_BACKEND_DEVICE")
    try:
        return operator.index(index) if index is not None else int(text) if text else None
    except (TypeError, ValueError):
        name, value = ("GLES_BACKEND_DEVICE", text) if index is None else ("index", index)
        raise ArgumentError(f"{name} is {value!r}; give an index from devices()") from None


def default_device() -> Device:
    """The device of the innermost `with` block, or else one that opens on first use.

    >>> gb.zeros(3).device is gb.default_device()
    True
    """
    global _default
    if entered := _entered.get():
        return entered[-1]
    if _default and not _default._driver.worker.refusal:
        return _default
    Worker.require_unforked()
    with _opening_default:
        if _default is None or not _default._close.alive:
            _default = Device()
        return _default


def is_default(device: Device) -> bool:
    """Whether `default_device` would give it. This opens none."""
    return device is (entered[-1] if (entered := _entered.get()) else _default)


def synchronize() -> None:
    """Wait until the default device has done all its work.

    >>> gb.synchronize()
    """
    default_device().synchronize()


def resolve_device(device: Device | None) -> Device:
    """What a `device=` argument stands for."""
    if device is None:
        return default_device()
    if not isinstance(device, Device):
        raise ArgumentError(f"device is {device!r}; give a Device, or None for the default")
    return device
