"""Issuing prepared dispatches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from moderngl import Buffer

from .context import Context
from .program import LooseValues, Program
from .textures import Textures, TextureUse

_SHADER_STORAGE_BARRIER_BIT = 0x2000
_ARENA_BYTES = 1 << 20
TEXELS = -1


@dataclass(frozen=True, slots=True)
class Dispatch:
    """All that one glDispatchCompute needs, checked against the limits, except the buffers.

    `ranges` holds (binding, slot, offset, size), where the slot picks one of the buffers that
    come with each run. `blocks` holds (binding, contents) of the uniform blocks. The range at
    the binding TEXELS is read through a samplerBuffer of vec4 on unit 0.
    """

    program: Program
    groups: tuple[int, int, int]
    ranges: tuple[tuple[int, int, int, int], ...]
    blocks: tuple[tuple[int, bytes], ...]
    loose_values: LooseValues
    textures: TextureUse | None = None
    name: str = ""  # the shader's, for the profiler


class Dispatcher:
    """Runs on the worker's thread.

    Uniform blocks live in one arena, found by their contents, so repeating a call uploads nothing.
    What is bound already is not bound again.
    """

    def __init__(self, context: Context, is_idle: Callable[[], bool]) -> None:
        self._gl, self._is_idle = context.gl, is_idle
        self._barrier = context.moderngl.mglo.memory_barrier  # quicker to call than through ctypes
        self._alignment = context.limits.uniform_alignment
        self._arena = context.create_buffer(_ARENA_BYTES)
        self._offsets: dict[bytes, int] = {}
        self._bound_blocks: dict[int, bytes] = {}
        self._bound_ranges: dict[int, tuple[Buffer, int, int]] = {}
        self._used = self._switches = 0
        self.program: Program | None = None
        self._textures = Textures(context)

    def run(
        self, dispatches: Sequence[Dispatch], buffers: Sequence[Buffer], flushes: bool = True
    ) -> None:
        gl, blocks, ranges = self._gl, self._bound_blocks, self._bound_ranges
        for dispatch in dispatches:
            program = dispatch.program
            if program is not self.program:
                gl.UseProgram(program.name)
                self.program = program
                program.last_use = self._switches = self._switches + 1
            if dispatch.loose_values is not program.loose_values:
                program.set_loose_values(dispatch.loose_values)
            for binding, contents in dispatch.blocks:
                offset = self._offsets.get(contents)
                if offset is None:
                    self._upload(dispatch.blocks)
                    break
                if blocks.get(binding) is not contents:
                    self._arena.mglo.bind_to_uniform_block(binding, offset, len(contents))
                    blocks[binding] = contents
            for binding, slot, offset, size in dispatch.ranges:
                wanted = buffers[slot], offset, size
                if binding == TEXELS:
                    self._textures.show_buffer(buffers[slot].glo, offset, size)
                elif ranges.get(binding) != wanted:
                    buffers[slot].mglo.bind_to_storage_buffer(binding, offset, size)
                    ranges[binding] = wanted
            if dispatch.textures:
                self._textures.dispatch(dispatch.textures, dispatch.groups)
            else:
                gl.DispatchCompute(*dispatch.groups)
            self._barrier(_SHADER_STORAGE_BARRIER_BIT, False)
        if flushes and self._is_idle():
            gl.Flush()

    def _upload(self, blocks: Sequence[tuple[int, bytes]]) -> None:
        """Epilogue and bind all blocks of a dispatch together, so that none evicts another."""
        sizes = [len(contents) + -len(contents) % self._alignment for _, contents in blocks]
        if self._used + sum(sizes) > self._arena.size:
            self._arena.orphan(max(_ARENA_BYTES, sum(sizes)))
            self._offsets.clear()
            self._bound_blocks.clear()
            self._used = 0
        for (binding, contents), size in zip(blocks, sizes, strict=True):
            self._arena.write(contents, self._used)
            self._arena.bind_to_uniform_block(binding, self._used, len(contents))
            self._offsets[contents] = self._used
            self._bound_blocks[binding] = contents
            self._used += size
