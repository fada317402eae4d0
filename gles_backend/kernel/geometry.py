"""How many invocations a user's shader gets, and how they are grouped."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import ArgumentError
from ..gl.limits import Limits
from ..glsl.shader import Triple
from ..tensor.attributes import AXES
from ..tensor.layout import Shape, as_integers, round_up

# All within the ES 3.1 minimum, so that a shader behaves alike everywhere.
GUARDED_SIZES: tuple[Triple, ...] = ((128, 1, 1), (32, 4, 1), (8, 16, 1), (1, 128, 1), (4, 4, 8))
_LARGEST_DIVIDING_GROUP = 256


@dataclass(frozen=True)
class Extent:
    """A tensor's lengths and steps on the five axes, x first.

    `stepped` names the axes on which the shader's iterators move through it. `broadcasts` says
    for each axis whether a length of 1 serves any number of invocations.
    """

    name: str
    lengths: Shape
    step: Shape
    stepped: str = ""
    is_write_only: bool = False
    broadcasts: tuple[bool, ...] = (True,) * 5

    def count(self, axis: int) -> int:
        return -(-self.lengths[axis] // self.step[axis]) if self.step[axis] else 1

    def is_broadcast(self, axis: int) -> bool:
        return self.lengths[axis] == 1 and self.broadcasts[axis]

    def sets_size(self, axis: int) -> bool:
        return bool(self.step[axis]) and not self.is_broadcast(axis)

    @property
    def figure(self) -> Triple:
        return _as_xyz([self.count(axis) for axis in range(len(AXES))])


def _as_xyz(counts: Sequence[int]) -> Triple:
    """Fold five axes into three. The 4D and 5D iterators get w and v from the invocation's z."""
    return counts[0], counts[1], math.prod(counts[2:])


def as_triple(name: str, value: Any, least: int) -> Triple:
    given = as_integers(name, value)
    if not 1 <= len(given) <= 3 or min(given) < least:
        raise ArgumentError(f"{name} is {value!r}; give x or (x, y, z), each at least {least}")
    x, y, z = (*given, 1, 1)[:3]
    return x, y, z


def resolve_global_size(given: Any, extents: Sequence[Extent]) -> Triple:
    if isinstance(given, str):
        for extent in extents:
            if extent.name == given:
                return extent.figure
        names = ", ".join(extent.name for extent in extents) or "none"
        raise ArgumentError(f"global_size is {given!r}, but the tensors are: {names}")
    if given is not None:
        return as_triple("global_size", given, 0)
    if not extents:
        raise ArgumentError("give global_size: there is no tensor to take it from")
    counts = []
    for axis, letter in enumerate(AXES):
        stepped = [extent for extent in extents if letter in extent.stepped]
        size_sources = stepped or [extent for extent in extents if extent.stepped] or extents
        sizes = {extent.count(axis) for extent in size_sources if extent.sets_size(axis)}
        if max(sizes, default=0) > 1:  # every invocation would write the same element
            sizes |= {1 for extent in stepped if extent.is_write_only and extent.is_broadcast(axis)}
        if len(sizes) > 1:
            figures = ", ".join(f"{extent.name} needs {extent.figure}" for extent in size_sources)
            raise ArgumentError(
                f"the tensors disagree on the number of invocations: {figures}. "
                "Give global_size as a tensor's name or as (x, y, z), or set steps with Arg"
            )
        counts.append(max(sizes, default=1))
    return _as_xyz(counts)


def guarded_local_size(global_size: Triple) -> Triple:
    """The widest of a few fixed sizes that leaves few more invocations idle than the best one."""
    totals = {size: math.prod(map(round_up, global_size, size)) for size in GUARDED_SIZES}
    allowed = max(1.4 * min(totals.values()), 4096)
    return next(size for size, total in totals.items() if total <= allowed)


def dividing_local_size(
    global_size: Triple, limits: Limits, most: int = _LARGEST_DIVIDING_GROUP
) -> Triple:
    """The largest group that divides the launch, and the widest among equals."""
    most = min(limits.group_invocations, most)
    xs, ys, zs = (
        [n for n in range(1, min(most, limit) + 1) if count % n == 0]
        for count, limit in zip(global_size, limits.local_size, strict=True)
    )
    fitting = (size for size in itertools.product(xs, ys, zs) if math.prod(size) <= most)
    return max(fitting, key=lambda size: (math.prod(size), size))


def other_local_sizes(global_size: Triple, limits: Limits, must_divide: bool) -> list[Triple]:
    """The candidates for tuning: groups of several sizes, as rows and as tiles."""
    volumes = [n for n in (32, 64, 128, 256, 512, 1024) if n <= limits.group_invocations]
    if must_divide:
        return [dividing_local_size(global_size, limits, volume) for volume in volumes]
    room_x, room_y, room_z = (
        min(1 << (count - 1).bit_length(), limit)
        for count, limit in zip(global_size, limits.local_size, strict=True)
    )
    sizes = []
    for volume, widest in itertools.product(volumes, (1024, 32, 8)):
        x = min(volume, room_x, widest if room_y * room_z > 1 else volume)
        y = min(volume // x, room_y)
        sizes.append((x, y, min(volume // (x * y), room_z)))
    return sizes
