"""What a `Kernel` is made of: its text and options, and what each device has compiled of them."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Literal

from ..errors import ArgumentError, Check, Finding, require_check, warn
from ..gl.device import Device
from ..glsl.assemble import LOCAL_SIZE_MACROS
from ..glsl.defines import format_defines
from ..glsl.includes import File, Finder, expand, find_shipped
from ..glsl.lowering import Options
from ..glsl.shader import Triple
from .compiled import Compiled, compile_kernel, portability_warnings
from .describe import wrong_shifts
from .geometry import as_triple

LocalSize = int | tuple[int, ...] | Literal["tune"] | None


class Definition:
    """`includes` holds the user's own headers, by the including file and the name that it gave."""

    def __init__(
        self,
        file: File,
        find: Finder,
        defines: Mapping[str, object] | None,
        local_size: LocalSize,
        check: Check | None,
    ) -> None:
        def find_and_keep(including: str, name: str) -> File | None:
            if found := find(including, name):
                self.includes[including, name] = found
            return found or find_shipped(including, name)

        self.defines = format_defines({} if defines is None else defines)
        for name, _ in self.defines:
            if name in LOCAL_SIZE_MACROS:
                raise ArgumentError(f"the host defines {name}; give local_size instead")
        self.local_size = _as_local_size(local_size)
        switched_off = {*(defines or ())} - dict(self.defines).keys()
        size = None if self.local_size == "tune" else self.local_size
        self.options = Options(size, tuple(sorted(switched_off)))
        self.check = require_check(check)
        self.file = file
        self.includes: dict[tuple[str, str], File] = {}
        self.source = expand(file, find_and_keep)
        self._compiled: weakref.WeakKeyDictionary[Device, Compiled] = weakref.WeakKeyDictionary()

    def compile(self, device: Device) -> Compiled:
        if device not in self._compiled:
            compiled = compile_kernel(device, self.source, self.defines, self.check, self.options)
            for message in wrong_shifts(compiled.interface, compiled.scan):
                warn(message)
            is_tuned = self.local_size == "tune"
            self._compiled[device] = compiled.tuned(device) if is_tuned else compiled
        return self._compiled[device]

    def portability_warnings(self, device: Device) -> tuple[Finding, ...]:
        """What strict mode says of the text alone. The kernel need not fit the device's limits."""
        return portability_warnings(device, self.source, self.defines, self.options.local_size)

    def driver_source(self, device: Device) -> str:
        """The text that the driver got for the latest run on `device`.

        Before any run it lacks the checks, which depend on the tensors.
        """
        compiled = self.compile(device)
        device.synchronize()
        return max(compiled.launched, key=lambda p: p.last_use, default=compiled.program).source


def _as_local_size(value: LocalSize) -> Triple | Literal["tune"] | None:
    if isinstance(value, str) and value != "tune":
        raise ArgumentError(f'local_size is {value!r}; give x, (x, y, z) or "tune"')
    return value if value is None or isinstance(value, str) else as_triple("local_size", value, 1)
