"""Issuing prepared dispatches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from moderngl import Buffer

from ..contexts.context import ATOMIC_COUNTER_BUFFER, Context
from ..programs.group_counter import GroupCounter
from ..programs.program import LinkedProgram, LooseValues
from ..textures.texture import TextureUse
from ..textures.units import TextureUnits
from .throttle import Throttle
from .unrolled import can_unroll, unrolled

_SHADER_STORAGE_BARRIER_BIT = 0x2000
_ARENA_BYTES = 1 << 20
# Until a flush, the GPU may not start on any dispatch, but one costs as much as two of them. So
# the first after a wait comes early, and the later ones at twice the distance each.
_FIRST_FLUSH, _RAREST_FLUSH = 4, 32
# A plan of so many dispatches is unrolled once it has run so often.
_LEAST_UNROLLED, _RUNS_TO_UNROLL, _MOST_UNROLLED_PLANS = 3, 8, 256
_COMMAND_BARRIER_BIT, _ATOMIC_COUNTER_BARRIER_BIT = 0x40, 0x1000
_DISPATCH_INDIRECT_BUFFER = 0x90EE

# Ranges that are not bound as storage buffers have these in place of a binding.
TEXELS = -1  # read through a samplerBuffer of vec4 on unit 0
DEPTHS = -2  # loaded into the depth texture that the dispatch fills
GROUP_COUNTS = -3  # of an indirect dispatch
COUNTERS = -4  # atomic counters at binding N have COUNTERS - N


@dataclass(slots=True)  # it never changes, but a frozen one takes four times as long to make
class Dispatch:
    """All that one glDispatchCompute needs, checked against the limits, except the buffers.

    `ranges` holds (binding, slot, offset, size), where the slot picks one of the buffers that
    come with each run. `blocks` holds (binding, contents) of the uniform blocks. `groups` are
    all 0 for a dispatch that is indirect, or only loads a texture.
    """

    program: LinkedProgram
    groups: tuple[int, int, int]
    ranges: tuple[tuple[int, int, int, int], ...]
    blocks: tuple[tuple[int, bytes], ...]
    loose_values: LooseValues
    textures: TextureUse | None = None
    name: str = ""  # the shader's, for the profiler
    load: float = 0.0  # its share of the work that the kernel's watchdog allows one job
    writes: tuple[int, ...] = ()  # the bindings of the ranges that it may write; it reads them all
    barrier: bool = True  # whether a later dispatch needs one after it

    @property
    def written_slots(self) -> list[int]:
        return [slot for binding, slot, _, _ in self.ranges if binding in self.writes]


@dataclass(slots=True)
class _Repeated:
    """A sequence of dispatches that has come `runs` times since the arena was last emptied."""

    dispatches: Sequence[Dispatch]
    runs: int = 0
    function: Callable[[Sequence[Buffer], int], int] | None = None
    programs: Sequence[LinkedProgram] = ()  # in the order of their last use


class Dispatcher:
    """Runs on the worker's thread.

    Uniform blocks are cached by their contents in one uniform buffer, the arena, so repeating a
    call uploads nothing. Redundant bindings are skipped.

    radeonsi and freedreno submit all that precedes a flush as one job, so the loads between two
    flushes add up to at most 1.
    """

    def __init__(
        self,
        context: Context,
        throttle: Throttle,
        is_idle: Callable[[], bool],
        counter: GroupCounter | None,
    ) -> None:
        self._context, self._counter = context, counter
        self._gl, self._throttle, self._is_idle = context.gl, throttle, is_idle
        self._barrier = context.barrier
        self._alignment = context.limits.uniform_alignment
        self._arena = context.create_buffer(_ARENA_BYTES)
        self._offsets: dict[bytes, int] = {}
        self._bound_blocks: dict[int, bytes] = {}
        self._bound_ranges: dict[int, tuple[Buffer, int, int]] = {}
        self._used = self._switches = 0
        self._interval = self._left = _FIRST_FLUSH  # dispatches between flushes, and until the next
        self._repeated: dict[int, _Repeated] = {}  # by the identity of their dispatches
        self._load = 0.0
        self.program: LinkedProgram | None = None
        self._textures = TextureUnits(context)
        self.forget = self._textures.pool.forget

    def run(
        self, dispatches: Sequence[Dispatch], buffers: Sequence[Buffer], flushes: bool = True
    ) -> int:
        """Returns how many were skipped, since a texture still held their result."""
        if len(dispatches) >= _LEAST_UNROLLED and self._run_unrolled(dispatches, buffers):
            return 0
        gl, blocks, ranges = self._gl, self._bound_blocks, self._bound_ranges
        sources, counter, skipped = self._textures.pool.sources, self._counter, 0
        for dispatch in dispatches:
            program, use, counts = dispatch.program, dispatch.textures, None
            if (use or sources) and not self._is_needed(dispatch, buffers):
                skipped += 1
                continue
            if dispatch.load:
                self._add_load(dispatch.load)
            if program is not self.program:
                gl.UseProgram(program.name)
                self.program = program
                program.last_use = self._switches = self._switches + 1
            if dispatch.loose_values is not program.loose_values:
                program.set_loose_values(dispatch.loose_values)
            for binding, contents in dispatch.blocks:
                if blocks.get(binding) is not contents:
                    offset = self._offsets.get(contents)
                    if offset is None:
                        self._upload(dispatch.blocks)
                        break
                    self._arena.mglo.bind_to_uniform_block(binding, offset, len(contents))
                    blocks[binding] = contents
            for binding, slot, offset, size in dispatch.ranges:
                if ranges.get(binding) == (wanted := (buffers[slot], offset, size)):
                    continue
                if binding < 0:
                    self._bind_other(dispatch, binding, *wanted)
                    counts = wanted if binding == GROUP_COUNTS else counts
                else:
                    buffers[slot].mglo.bind_to_storage_buffer(binding, offset, size)
                    ranges[binding] = wanted
            if use:
                self._textures.bind(use)
            if counter and program.counter_binding is not None:
                groups = counter.read_groups(*counts[:2]) if counts else dispatch.groups
                counter.expect(program.counter_binding, groups)
            if counts:
                gl.DispatchComputeIndirect(counts[1])
            elif dispatch.groups[0]:
                gl.DispatchCompute(*dispatch.groups)
            if use:
                self._textures.finish(use)
            if dispatch.barrier:
                self._barrier(_SHADER_STORAGE_BARRIER_BIT, False)
            self._left -= flushes
            if self._left <= 0:
                self.flush()
        if flushes and self._is_idle():
            self.flush()
        return skipped

    def flush(self) -> None:
        self._throttle.count(self._interval - self._left)
        self._interval = self._left = min(2 * self._interval, _RAREST_FLUSH)
        self._load = 0.0
        self._gl.Flush()

    def note_wait(self) -> None:
        """The host waits for all work so far, so the GPU will be idle."""
        self._interval = self._left = _FIRST_FLUSH

    def _add_load(self, load: float) -> None:
        if self._load and self._load + load > 1:
            self.flush()
        self._load += load

    def _flush_when_due(self) -> int:
        self._left = 0
        self.flush()
        return self._left

    def _run_unrolled(self, dispatches: Sequence[Dispatch], buffers: Sequence[Buffer]) -> bool:
        """Whether these have come often enough to have a function, which has then issued them."""
        if not (known := self._repeated.get(id(dispatches))):
            if len(self._repeated) >= _MOST_UNROLLED_PLANS:  # those that came once go first
                unrolled_ones = [item for item in self._repeated.items() if item[1].function]
                self._repeated = dict(unrolled_ones[-_MOST_UNROLLED_PLANS // 2 :])
            known = self._repeated[id(dispatches)] = _Repeated(dispatches)
        known.runs += 1
        if known.runs == _RUNS_TO_UNROLL and all(map(can_unroll, dispatches)):
            self._unroll(known)
        if not known.function:
            return False
        for dispatch in dispatches if self._textures.pool.sources else ():
            self._is_needed(dispatch, buffers)
        self._left = known.function(buffers, self._left)
        self._bound_blocks.clear()
        self._bound_ranges.clear()
        for self.program in known.programs:
            self.program.last_use = self._switches = self._switches + 1
        if self._is_idle():
            self.flush()
        return True

    def _unroll(self, known: _Repeated) -> None:
        calls = {
            "use_program": self._gl.UseProgram,
            "bind_block": self._arena.mglo.bind_to_uniform_block,
            "dispatch": self._gl.DispatchCompute,
            "barrier": self._barrier,
            "STORAGE": _SHADER_STORAGE_BARRIER_BIT,
            "add_load": self._add_load,
            "expect": self._counter and self._counter.expect,
            "flush_when_due": self._flush_when_due,
        }
        known.function = unrolled(known.dispatches, self._offsets, calls)
        known.programs = [*dict.fromkeys(own.program for own in known.dispatches[::-1])][::-1]

    def _is_needed(self, dispatch: Dispatch, buffers: Sequence[Buffer]) -> bool:
        """A texture that was filled from a buffer is stale once that is written."""
        if dispatch.textures and (fill := dispatch.textures.fill):
            _, slot, *extent = dispatch.ranges[0] if fill.reads_buffer else (0, None)
            source = None if slot is None else buffers[slot]
            return self._textures.needs(fill, (source, extent, dispatch.program, dispatch.blocks))
        for slot in dispatch.written_slots:
            self.forget(buffers[slot])
        return True

    def _bind_other(
        self, dispatch: Dispatch, binding: int, buffer: Buffer, offset: int, size: int
    ) -> None:
        gl = self._gl
        if binding == TEXELS:
            self._textures.show_buffer(buffer.glo, offset, size)
        elif binding == DEPTHS:
            assert dispatch.textures and dispatch.textures.fill
            self._textures.load_depths(dispatch.textures.fill, buffer, offset)
        elif binding == GROUP_COUNTS:
            gl.MemoryBarrier(_COMMAND_BARRIER_BIT)
            gl.BindBuffer(_DISPATCH_INDIRECT_BUFFER, buffer.glo)
        else:
            gl.MemoryBarrier(_ATOMIC_COUNTER_BARRIER_BIT)
            gl.BindBufferRange(ATOMIC_COUNTER_BUFFER, COUNTERS - binding, buffer.glo, offset, size)

    def _upload(self, blocks: Sequence[tuple[int, bytes]]) -> None:
        """Upload and bind all blocks of a dispatch together, so that none evicts another."""
        sizes = [len(contents) + -len(contents) % self._alignment for _, contents in blocks]
        if self._used + sum(sizes) > self._arena.size:
            self._arena.orphan(max(_ARENA_BYTES, sum(sizes)))
            self._offsets.clear()
            self._repeated.clear()
            self._bound_blocks.clear()
            self._used = 0
        for (binding, contents), size in zip(blocks, sizes, strict=True):
            self._context.write_buffer(self._arena, contents, self._used)
            self._arena.bind_to_uniform_block(binding, self._used, len(contents))
            self._offsets[contents] = self._used
            self._bound_blocks[binding] = contents
            self._used += size
