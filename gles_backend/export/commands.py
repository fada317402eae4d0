"""A plan as the runtime's commands, which c/tables.c lists, and the tables that they index."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from ..errors import LimitError
from ..gl.commands.dispatch import COUNTERS, DEPTHS, GROUP_COUNTS, TEXELS, Dispatch
from ..gl.memory.overflow import WORDS
from ..gl.programs.program import LinkedProgram
from ..gl.programs.reflection import SAMPLER, ActiveVariable, GlslType
from ..gl.textures.pool import sampler_state
from ..gl.textures.texture import FORMATS, GLTexture
from ..runtime.guards import Fault, Guard
from ..tensor.dtypes import UINT32
from ..tensor.layout import VECTOR_BYTES, dense, round_up
from .numbers import Numbers
from .planning import Planned
from .shaders import PortableShader, portable
from .stream import Command, Stream
from .textures import assign_textures
from .values import Arena, Contents, block_arena, block_contents, loose_contents

Key = TypeVar("Key", bound=Hashable)

HEADER_BYTES = 32  # of the control buffer and of the status buffer
_FIRST_FACE = 0x8515
_STORAGE, _COPIES = "GL_SHADER_STORAGE_BARRIER_BIT", "GL_BUFFER_UPDATE_BARRIER_BIT"
_TEXTURES = "GL_TEXTURE_FETCH_BARRIER_BIT", "GL_SHADER_IMAGE_ACCESS_BARRIER_BIT"
_BEFORE = {
    TEXELS: _TEXTURES[0],
    DEPTHS: "GL_PIXEL_BUFFER_BARRIER_BIT",
    GROUP_COUNTS: "GL_COMMAND_BARRIER_BIT",
}


class Uniform(NamedTuple):
    shader: int
    name: str
    type: GlslType


def index_of(table: dict[Key, int], key: Key, first: int = 0) -> int:
    return table.setdefault(key, first + len(table))


class Commands:
    """`setup` runs when the C object is created, and `run` in each run.

    `buffers` gives each slot of the plan a buffer number, after those of the ports. `ends` has the
    size in bytes that each slot needs.
    """

    def __init__(self, planned: Planned) -> None:
        self.planned, plan = planned, planned.plan
        self.textures = assign_textures(planned)
        self.numbers = Numbers(
            planned.tape, [p.place for p in planned.ports if p.place is not None]
        )
        self.numbers.fix(
            [[replace(x, blocks=(), loose_values=()) for x in plan.dispatches], planned.sizes]
        )
        self.shaders: list[PortableShader] = []
        self.uniforms: dict[Uniform, int] = {}
        self.samplers: dict[tuple[tuple[int, int], ...], int] = {}
        self.buffers: dict[int, int] = {}
        self.ends: dict[int, int] = defaultdict(int)
        self.backing: dict[int, int] = {}  # the slot that holds the texels of each buffer texture
        self.dispatches: list[tuple[int, Dispatch]] = []
        self.guards: list[tuple[int, Guard]] = []  # this and the next start with a status offset
        self.indirects: list[tuple[int, int, int]] = []
        self.status_bytes = HEADER_BYTES
        self.number_blocks, self.fixed_blocks, self.loose = block_arena(), block_arena(), Arena(4)
        self.setup, self.run = Stream(), Stream()
        self._ports = {p.slot: at for at, p in enumerate(planned.ports) if p.slot is not None}
        self._shader_numbers: dict[tuple[LinkedProgram, frozenset[str]], int] = {}
        self._texels: int | None = None
        self._settle_uniforms()
        self._add_all()

    def buffer(self, slot: int, end: int = 0) -> int:
        sizes = self.planned.sizes
        size = max(self.ends[slot], end, sizes[slot] if slot < len(sizes) else 0, 1)
        self.ends[slot] = round_up(size, VECTOR_BYTES)
        if slot in self._ports:
            return self._ports[slot]
        return index_of(self.buffers, slot, len(self.planned.ports))

    def _steps(self) -> Iterator[tuple[int, Dispatch]]:
        steps = enumerate(self.planned.plan.dispatches)
        return ((at, step) for at, step in steps if at not in self.textures.repeated)

    def _settle_uniforms(self) -> None:
        """A uniform with one value in all dispatches of its shader is set only once."""
        values: dict[Uniform, dict[tuple[int, Contents], None]] = defaultdict(dict)
        for _, step in self._steps():
            for uniform, count, contents in self._loose_values(step):
                values[uniform][count, contents] = None
        for uniform, ((count, contents), *others) in values.items():
            if not others and not contents[1]:
                self._set_uniform(self.setup, uniform, count, contents)
                self.run.state[uniform] = self.setup.state[uniform]

    def _loose_values(self, step: Dispatch) -> Iterator[tuple[Uniform, int, Contents]]:
        if _only_loads(step):
            return
        shader, program = self._shader(step), step.program
        for variable, words in step.loose_values:
            uniform = Uniform(shader, variable.name, variable.type)
            yield uniform, variable.array_size, loose_contents(words, self.numbers)
        for name in _samplers(program):
            if "." in name or "][" in name:  # the text gives these no unit, or NVIDIA ignores it
                unit = program.units[name].to_bytes(4, "little")
                yield Uniform(shader, name, GlslType("int", "int")), 1, (unit, ())

    def _set_uniform(self, stream: Stream, uniform: Uniform, count: int, value: Contents) -> None:
        offset = f"GB_LOOSE + {self.loose.add(*value)}"
        stream.change("program", "GB_USE", uniform.shader)
        stream.change(uniform, "GB_UNIFORM", index_of(self.uniforms, uniform), count, offset)

    def _shader(self, step: Dispatch) -> int:
        bound = step.textures.bound if step.textures else ()
        units = {
            unit for unit, is_sampled, x, _ in bound if is_sampled and self.textures.is_external(x)
        }
        program = step.program
        external = frozenset(
            name.partition("[")[0] for name in _samplers(program) if program.units[name] in units
        )
        if (program, external) not in self._shader_numbers:
            self.shaders.append(portable(self.planned.device, program, external))
        return index_of(self._shader_numbers, (program, external))

    def _add_all(self) -> None:
        plan, run, flag = self.planned.plan, self.run, self.planned.overflow_slot
        guards, steps = list(plan.waits.guards if plan.waits else ()), dict(self._steps())
        end = len(plan.dispatches)
        if flag is not None:
            run.memory_barrier(_COPIES)
            run.add("GB_COPY", "GB_CONTROL", "4 * GB_ZEROS_AT", self.buffer(flag), 0, 4 * WORDS)
            guards.append(_overflow_guard(flag, end))
        for at in range(end + 1):
            while len(self.guards) < len(guards) and (own := guards[len(self.guards)]).step == at:
                self.guards.append(
                    (self._copy_to_status(own.slot, own.layout.offset, own.layout.nbytes), own)
                )
            if at < end and any(own.due == at for _, own in self.guards):
                run.memory_barrier(_COPIES)
                run.add("GB_CHECK", len(self.guards))
            if at not in steps:
                continue
            stream = self.setup if at in self.textures.once else run
            stream.flush_if_due(steps[at].load)
            if at in self.textures.transfers:
                self._add_transfer(self.textures.transfers[at], steps[at])
            else:
                self._add(stream, steps[at])
        for stream in (self.setup, run):
            stream.memory_barrier()
            stream.add("GB_FLUSH")

    def _copy_to_status(self, slot: int, offset: int, size: int) -> int:
        start, self.status_bytes = self.status_bytes, self.status_bytes + round_up(size, 8)
        self.run.memory_barrier(_COPIES)
        self.run.add("GB_COPY", self.buffer(slot), offset, "GB_STATUS", start, size)
        return start

    def _add_transfer(self, port: int, step: Dispatch) -> None:
        """Add a copy that the runtime may skip, so later commands cannot rely on its bindings."""
        run, state = self.run, self.run.state.copy()
        run.memory_barrier()
        start = len(run.commands)
        self._add(run, step)
        run.memory_barrier()
        run.commands.insert(start, ("GB_UNLESS_TEXTURE", port, sum(map(len, run.commands[start:]))))
        run.state = {what: own for what, own in run.state.items() if state.get(what) == own}

    def _add(self, stream: Stream, step: Dispatch) -> None:
        others = [binding for binding, *_ in step.ranges if binding < 0]
        stream.memory_barrier(
            *(_BEFORE.get(own, "GL_ATOMIC_COUNTER_BARRIER_BIT") for own in others)
        )
        if _only_loads(step):
            self._load_depths(stream, step)
        else:
            self._dispatch(stream, step)
        stream.barrier.update([_STORAGE] * step.barrier, _TEXTURES if step.textures else ())

    def _dispatch(self, stream: Stream, step: Dispatch) -> None:
        shader = self._shader(step)
        stream.change("program", "GB_USE", shader)
        for uniform, count, contents in self._loose_values(step):
            self._set_uniform(stream, uniform, count, contents)
        self._bind_blocks(stream, step, self.shaders[shader])
        self._bind_textures(stream, step)
        command: Command = "GB_DISPATCH", len(self.dispatches)
        for binding, slot, offset, size in step.ranges:
            where = self.buffer(slot, offset + size), offset, size
            if binding >= 0:
                stream.change(
                    ("buffer", binding), "GB_BIND", "GL_SHADER_STORAGE_BUFFER", binding, *where
                )
            elif binding == TEXELS:
                if self._texels is None:
                    self._texels = len(self.textures.rows)
                    self.textures.rows.append(GLTexture(FORMATS["rgba32f"], "Buffer", (0, 1, 1)))
                self._sample(stream, 0, self._texels)
                stream.add("GB_TEXELS", self._texels, *where)
            elif binding == GROUP_COUNTS:
                self.indirects.append(
                    (self._copy_to_status(slot, offset, 12), shader, len(self.dispatches))
                )
                command = "GB_INDIRECT", len(self.dispatches), *where[:2]
            else:  # the runtime's own counter may have taken the binding meanwhile
                stream.add("GB_BIND", "GL_ATOMIC_COUNTER_BUFFER", COUNTERS - binding, *where)
        stream.add(*command)
        self.dispatches.append((shader, step))

    def _bind_blocks(self, stream: Stream, step: Dispatch, shader: PortableShader) -> None:
        recorded = {block.binding: block for block in step.program.reflection.uniform_blocks}
        given = dict(step.blocks)
        for block in shader.reflection.uniform_blocks:
            data, patches = bytes(round_up(block.size, 16)), tuple[Any, ...]()
            if (at := block.binding) in given:
                data, patches = block_contents(given[at], recorded[at], block, self.numbers)
            offset = (
                self.number_blocks.add(data, patches)
                if patches
                else f"GB_NUMBER_BLOCK_BYTES + {self.fixed_blocks.add(data)}"
            )
            where = "GB_UNIFORM_BLOCKS", offset, len(data)
            stream.change(("block", at), "GB_BIND", "GL_UNIFORM_BUFFER", at, *where)

    def _bind_textures(self, stream: Stream, step: Dispatch) -> None:
        for unit, is_sampled, texture, level in step.textures.bound if step.textures else ():
            number = self.textures.numbers[texture]
            if texture.kind == "Buffer" and number not in self.backing:
                slot = self.backing[number] = len(self.planned.sizes) + len(self.backing)
                self.setup.add(
                    "GB_TEXELS", number, self.buffer(slot, texture.nbytes), 0, texture.nbytes
                )
            if is_sampled:
                self._sample(stream, unit, number, texture)
            else:
                stream.change(
                    ("image", unit), "GB_IMAGE", unit, number, level, int(texture.axes == 3)
                )

    def _sample(
        self, stream: Stream, unit: int, number: int, like: GLTexture | None = None
    ) -> None:
        state = tuple(sampler_state(like).items()) if like else ()
        if state not in self.samplers:
            for parameter, value in state:
                self.setup.add("GB_SAMPLER_STATE", len(self.samplers), hex(parameter), hex(value))
        stream.add("GB_SAMPLE", unit, number, index_of(self.samplers, state))

    def _load_depths(self, stream: Stream, step: Dispatch) -> None:
        fill = step.textures and step.textures.fill
        assert fill
        texture, ((_, slot, offset, size),) = fill.texture, step.ranges
        width, height, depth = texture.size_at(fill.level)
        faces = range(_FIRST_FACE, _FIRST_FACE + 6) if texture.kind == "Cube" else [texture.target]
        box = width, height, depth if texture.axes == 3 and texture.kind != "Cube" else 0
        for face, target in enumerate(faces):
            source = self.buffer(slot, offset + size), offset + 4 * face * width * height
            stream.add(
                "GB_DEPTHS", self.textures.numbers[texture], hex(target), fill.level, *box, *source
            )


def _overflow_guard(slot: int, end: int) -> Guard:
    """The guard that reports an indirect dispatch above the limits; see gl/memory/overflow.py."""
    subject = "an indirect dispatch did not run: its count of"
    faults = (Fault(LimitError, f"groups in {axis} is above the limit", subject) for axis in "xyz")
    return Guard(end, slot, dense((WORDS,), UINT32), tuple(faults), 0, 1, end)


def _only_loads(step: Dispatch) -> bool:
    return any(binding == DEPTHS for binding, *_ in step.ranges)


def _samplers(program: LinkedProgram) -> Sequence[str]:
    uniforms: list[ActiveVariable] = program.reflection.loose_uniforms
    return [name for own in uniforms if own.type == SAMPLER for name in own.element_names]
