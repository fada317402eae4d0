"""A launch that is counted in work groups."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import ArgumentError, require_within
from ..glsl.shader import Triple, built_in
from ..runtime.launch import launch
from ..runtime.recording import allocate, overflow_flag
from ..tensor.dtypes import UINT32, UINT64
from ..tensor.layout import as_integers
from ..tensor.tensor import Tensor
from .geometry import as_triple


@dataclass(frozen=True)
class Groups:
    """A `global_size` in whole work groups, as `glDispatchCompute` takes it, with no bounds guard.

    `x`, `y` and `z` are the numbers of groups. With a tensor of three uint32 for `x`, the dispatch
    is indirect: the device reads the counts once all earlier work is done, and the host does not
    wait for them. If one exceeds `limits.group_count`, nothing runs, and the next read raises
    `LimitError`.

    >>> count = gb.Kernel.from_source('''
    ...     layout(local_size_x = 8) in;
    ...     layout(binding = 0) uniform atomic_uint calls;
    ...     void main() { atomicCounterIncrement(calls); }''')
    >>> calls = gb.zeros((), "uint32")
    >>> count.run(calls=calls, global_size=gb.Groups(2, 3))
    >>> count.run(calls=calls, global_size=gb.Groups(gb.asarray([5, 1, 1], "uint32")))
    >>> calls.item()
    88
    """

    x: Any
    y: int = 1
    z: int = 1

    def __post_init__(self) -> None:
        x, rest = self.x, as_integers("(y, z) of Groups", (self.y, self.z))
        if isinstance(x, Tensor):
            if x.size != 3 or x.dtype.kind not in "iu" or x.itemsize < 4 or rest != (1, 1):
                raise ArgumentError(
                    f"Groups got {x.dtype} of shape {x.shape}; an indirect dispatch takes three "
                    "uint32 and nothing else"
                )
            return
        first = as_integers("x of Groups", x)
        counts = as_triple("Groups", first if rest == (1, 1) else first + rest, 0)
        for axis, count in zip("xyz", counts, strict=True):
            object.__setattr__(self, axis, count)


def invocations(groups: Groups, local_size: Triple | None, name: str) -> Triple:
    if not local_size:
        raise ArgumentError(f"Groups need a size, but {name} has none; give it a local_size")
    return groups.x * local_size[0], groups.y * local_size[1], groups.z * local_size[2]


def within_limits(counts: Tensor) -> Tensor:
    """Record a copy of an indirect dispatch's counts that is safe to dispatch with."""
    safe = allocate((3,), UINT32)
    if counts.itemsize == 8:  # by value, so one that is negative or too large stays above the limit
        counts = counts.view(UINT64).astype(UINT32, overflow="saturate")
    launch(
        built_in("private/group_counts.cs", (3, 1, 1)),
        (3, 1, 1),
        1,
        src=counts.reshape(3),
        dst=safe,
        flag=overflow_flag(),
        limits=counts.device.limits.group_count,
        gb_writes=("dst", "flag"),
    )
    return safe


def read_back(counts: Tensor) -> Groups:
    """Download the counts of an indirect dispatch, for a launch that the host has to size."""
    x, y, z = map(int, counts.numpy().ravel().view(f"u{counts.itemsize}"))
    for axis, count, most in zip("xyz", (x, y, z), counts.device.limits.group_count, strict=True):
        require_within(f"the indirect number of groups in {axis}", count, most, "group_count")
    return Groups(x, y, z)
