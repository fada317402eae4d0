"""Proof that every work group ran to its end. Everything here runs on the worker's thread.

The kernel ends a job that takes too long and starts the next, and v3d and Panfrost report no
reset for that. Each dispatch is a job of its own there, so no later dispatch can vouch for it.
On such drivers every group increments an atomic counter, which each read compares with the number
of groups that were dispatched. A counter takes none of the shader's storage buffers.
"""

from __future__ import annotations

import ctypes
import itertools
import math
import re

from moderngl import Buffer

from ...errors import DeviceError
from ..contexts.context import (
    ATOMIC_COUNTER_BUFFER,
    BUFFER_UPDATE_BARRIER_BIT,
    COPY_WRITE_BUFFER,
    MAP_READ_BIT,
    Context,
)
from .reflection import Reflection

COUNTER_NAME = "gb_finished_groups"
_MAIN = re.compile(r"\bmain(?=\s*(?:\(|$))", re.M)  # but not a variable of that name

_MAX_COMPUTE_ATOMIC_COUNTER_BUFFERS = 0x8264
# The barrier holds the count back until the group's slowest invocation is done.
_WRAPPER = f"""
layout(binding = %d, offset = 0) uniform highp atomic_uint {COUNTER_NAME};
void main() {{
    gb_counted_main();
    barrier();
    if (gl_LocalInvocationIndex == 0u) atomicCounterIncrement({COUNTER_NAME});
}}
"""


def with_counter(source: str, binding: int) -> str:
    """A shader that counts its groups. Its own lines keep their numbers."""
    return _MAIN.sub("gb_counted_main", source) + _WRAPPER % binding


class GroupCounter:
    """`buffer` holds the counter, and `expected` is its value once all work so far has run."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._most_bindings = context.gl.integer(_MAX_COMPUTE_ATOMIC_COUNTER_BUFFERS)
        self.buffer, self._indirect_counts = context.create_buffer(4), context.create_buffer(12)
        self.buffer.write(bytes(4))
        self.expected = 0

    def free_binding(self, reflection: Reflection) -> int | None:
        """The lowest free one, since Mesa uses a buffer for each binding up to the highest."""
        taken = {block.binding for block in reflection.counter_blocks}
        free = next(binding for binding in itertools.count() if binding not in taken)
        return free if free < self._most_bindings else None

    def expect(self, binding: int, groups: tuple[int, ...]) -> None:
        """Bind the counter for a dispatch of so many groups on each axis."""
        self._context.gl.BindBufferRange(ATOMIC_COUNTER_BUFFER, binding, self.buffer.glo, 0, 4)
        self.expected = (self.expected + math.prod(groups)) % 2**32

    def read_groups(self, buffer: Buffer, offset: int) -> tuple[int, ...]:
        """The counts of an indirect dispatch. This waits for them, as v3d itself does."""
        gl = self._context.gl
        gl.MemoryBarrier(BUFFER_UPDATE_BARRIER_BIT)
        self._context.copy_buffer(self._indirect_counts, buffer, 12, offset, 0)
        gl.BindBuffer(COPY_WRITE_BUFFER, self._indirect_counts.glo)
        address = gl.MapBufferRange(COPY_WRITE_BUFFER, 0, 12, MAP_READ_BIT)
        if not address:
            raise DeviceError("the context was lost")
        groups = tuple((ctypes.c_uint32 * 3).from_address(address))
        gl.UnmapBuffer(COPY_WRITE_BUFFER)
        return groups
