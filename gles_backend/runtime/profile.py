"""The profiler: which shaders ran on a device, and for how long."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..gl.commands.dispatch import Dispatch
from ..gl.device import Device, driver_of, resolve_device
from ..glsl.includes import include_dir
from ..glsl.shader import Triple
from ..text import format_seconds, format_table
from ..tracing import flush
from . import launch


@dataclass(frozen=True)
class TimedDispatch:
    """`source` is the driver's text, and `nbytes` counts the buffers and textures it had bound."""

    shader: str
    source: str = field(repr=False)
    groups: Triple
    local_size: Triple
    nbytes: int
    seconds: float

    @property
    def shared_bytes(self) -> int:
        """The shared memory of one group."""
        return launch.shared_bytes(self.source)


@dataclass
class Profile:
    """`compiles` and `plans` count those that were made inside the block."""

    dispatches: list[TimedDispatch] = field(default_factory=list, repr=False)
    compiles: int = 0
    plans: int = 0

    @property
    def seconds(self) -> float:
        """The time of all dispatches together."""
        return sum(dispatch.seconds for dispatch in self.dispatches)

    def __str__(self) -> str:
        by_shader: dict[str, Profile] = {}
        for dispatch in self.dispatches:
            by_shader.setdefault(dispatch.shader, Profile()).dispatches.append(dispatch)
        rows, total = [["shader", "time", "share", "calls", "bandwidth"]], self.seconds
        for shader, own in sorted(by_shader.items(), key=lambda item: -item[1].seconds):
            seconds = max(own.seconds, 1e-9)  # a timer query may be too coarse to see a dispatch
            rate = sum(dispatch.nbytes for dispatch in own.dispatches) / seconds / 1e9
            share, calls = f"{seconds / max(total, seconds):.1%}", str(len(own.dispatches))
            rows.append([shader, format_seconds(seconds), share, calls, f"{rate:.4g} GB/s"])
        counts = (
            f"dispatches: {len(self.dispatches)}, compiles: {self.compiles}, plans: {self.plans}"
        )
        return f"{format_table(rows)}\n  {format_seconds(total)} in all; {counts}"


@contextlib.contextmanager
def profile(device: Device | None = None) -> Iterator[Profile]:
    """Time every dispatch on a device, from any thread, while the `with` block lasts.

    The result is whole once the block ends. It prints as a table of shaders, and has `compiles`,
    `plans`, `seconds` and `dispatches`. Each of those has its `shader`, `source`, `groups`,
    `local_size`, `shared_bytes` and `seconds`.

    >>> x = gb.zeros((4, 64))
    >>> with gb.profile() as p:
    ...     y = gb.nn.softmax(x * 2, -1)
    >>> [dispatch.shader for dispatch in p.dispatches]
    ['elementwise.cs', 'fused.cs']
    """
    driver, result = driver_of(resolve_device(device)), Profile()
    shipped = os.path.join(include_dir(), "")

    def note(dispatch: Dispatch, seconds: float) -> None:
        name, program = dispatch.name, dispatch.program
        name = os.path.basename(name) if name.startswith(shipped) else name
        nbytes = sum(size for *_, size in dispatch.ranges)
        nbytes += dispatch.textures.nbytes if dispatch.textures else 0
        shape = dispatch.groups, program.reflection.local_size
        result.dispatches.append(TimedDispatch(name, program.source, *shape, nbytes, seconds))

    flush()
    driver.observe(note, True)
    compiles, plans = driver.programs_made, driver.plans_made
    try:
        yield result
        flush()
    finally:
        result.compiles, result.plans = driver.programs_made - compiles, driver.plans_made - plans
        if not driver.worker.refusal:  # the block may have closed the device
            driver.observe(note, False)
