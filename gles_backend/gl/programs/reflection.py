"""What the driver says about a linked program: names, types, offsets and bindings."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ..contexts.functions import Functions

_UNIFORM, _UNIFORM_BLOCK, _BUFFER_VARIABLE, _STORAGE_BLOCK = 0x92E1, 0x92E2, 0x92E5, 0x92E6
_ACTIVE_RESOURCES, _ATOMIC_COUNTER, _UINT = 0x92F5, 0x92DB, 0x1405
_COUNTER_BUFFER, _COUNTER_BUFFER_INDEX = 0x92C0, 0x9301
_WORK_GROUP_SIZE = 0x8267
_NAME_LENGTH, _TYPE, _ARRAY_SIZE, _OFFSET, _BLOCK_INDEX = 0x92F9, 0x92FA, 0x92FB, 0x92FC, 0x92FD
_ARRAY_STRIDE, _MATRIX_STRIDE, _IS_ROW_MAJOR = 0x92FE, 0x92FF, 0x9300
_BUFFER_BINDING, _BUFFER_DATA_SIZE = 0x9302, 0x9303
_TOP_LEVEL_ARRAY_SIZE, _TOP_LEVEL_ARRAY_STRIDE, _LOCATION = 0x930C, 0x930D, 0x930E
_VARIABLE = (
    _BLOCK_INDEX,
    _TYPE,
    _ARRAY_SIZE,
    _OFFSET,
    _ARRAY_STRIDE,
    _MATRIX_STRIDE,
    _IS_ROW_MAJOR,
)


@dataclass(frozen=True)
class GlslType:
    """`scalar` is float, int, uint or bool, or else empty. A matrix has shape (columns, rows)."""

    name: str
    scalar: str = ""
    shape: tuple[int, ...] = ()


# The syntax tree says of which kind.
SAMPLER, IMAGE = GlslType("sampler"), GlslType("image")


def _types() -> Iterator[tuple[int, GlslType]]:
    for scalar, prefix, code, vec2 in [
        ("float", "", 0x1406, 0x8B50),
        ("int", "i", 0x1404, 0x8B53),
        ("uint", "u", _UINT, 0x8DC6),
        ("bool", "b", 0x8B56, 0x8B57),
    ]:
        yield code, GlslType(scalar, scalar)
        for n in (2, 3, 4):
            yield vec2 + n - 2, GlslType(f"{prefix}vec{n}", scalar, (n,))
    for n in (2, 3, 4):
        yield 0x8B5A + n - 2, GlslType(f"mat{n}", "float", (n, n))
    for code, shape in enumerate([(2, 3), (2, 4), (3, 2), (3, 4), (4, 2), (4, 3)], 0x8B65):
        yield code, GlslType(f"mat{shape[0]}x{shape[1]}", "float", shape)

    matrices = [f"dmat{n}" for n in "2 3 4 2x3 2x4 3x2 3x4 4x2 4x3".split()]
    for first, names in [
        (0x140A, ["double"]),
        (0x8FFC, ["dvec2", "dvec3", "dvec4"]),
        (0x8F46, matrices),
        (0x140E, ["int64_t", "uint64_t"]),
        (0x8FF8, ["float16_t", "f16vec2", "f16vec3", "f16vec4"]),
    ]:
        yield from enumerate(map(GlslType, names), first)

    samplers = (0x8B5D, 8), (0x8D66, 1), (0x8DC0, 6), (0x8DC9, 16), (0x900C, 4), (0x9108, 6)
    for first, count in samplers:
        yield from enumerate([SAMPLER] * count, first)
    yield from enumerate([IMAGE] * 33, 0x904C)


_TYPES = dict(_types())


@dataclass(frozen=True)
class ActiveVariable:
    """A scalar, vector or matrix, or an array of them. GL lists a struct field by field.

    `array_size` is 0 where the length is set at run time. In a buffer block, the outermost
    array of structs or of arrays is listed once, with `outer_size` and `outer_stride`.
    """

    name: str
    type: GlslType
    array_size: int
    offset: int
    array_stride: int
    matrix_stride: int
    is_row_major: int
    location: int = -1
    outer_size: int = 1
    outer_stride: int = 0

    @cached_property
    def is_array(self) -> bool:
        return self.name.endswith("]")

    @property
    def has_outer_array(self) -> bool:
        """Whether it stands for all elements of the block member that it is in."""
        return self.path[1:2] == (0,) and bool(self.outer_stride)

    @property
    def is_field(self) -> bool:
        """Whether it is part of a struct."""
        return "." in self.name

    @property
    def element_names(self) -> list[str]:
        """Its own name, or that of each element in use if it is an array."""
        stem = self.name.removesuffix("[0]")
        return [f"{stem}[{at}]" for at in range(self.array_size)] if self.is_array else [stem]

    @cached_property
    def path(self) -> tuple[str | int, ...]:
        """`lights[2].gains[0]` gives ("lights", 2, "gains"): the way to the whole variable."""
        parts = re.findall(r"\w+", self.name)[: -1 if self.is_array else None]
        return tuple(int(part) if part.isdigit() else part for part in parts)


@dataclass(frozen=True)
class ActiveBlock:
    """A uniform block, buffer block or binding of atomic counters, with members by offset."""

    name: str
    binding: int
    size: int
    members: list[ActiveVariable] = field(default_factory=list)


@dataclass(frozen=True)
class Reflection:
    local_size: tuple[int, int, int]
    uniform_blocks: list[ActiveBlock]
    storage_blocks: list[ActiveBlock]
    loose_uniforms: list[ActiveVariable]
    counter_blocks: list[ActiveBlock] = field(default_factory=list)


def reflect(gl: Functions, program: int) -> Reflection:
    def resources(interface: int, *properties: int) -> Iterator[tuple[str, list[int]]]:
        has_names, count = interface != _COUNTER_BUFFER, len(properties) + 1
        asked = (ctypes.c_uint * count)(_NAME_LENGTH if has_names else properties[0], *properties)
        values = (ctypes.c_int * count)()
        for index in range(
            gl.query("GetProgramInterfaceiv", program, interface, _ACTIVE_RESOURCES)
        ):
            gl.GetProgramResourceiv(program, interface, index, count, asked, count, None, values)
            resource = "GetProgramResourceName", program, interface, index
            yield gl.text(*resource, size=values[0]) if has_names else "", values[1:]

    def blocks(interface: int) -> list[ActiveBlock]:
        found = resources(interface, _BUFFER_BINDING, _BUFFER_DATA_SIZE)
        return [ActiveBlock(name, binding, size) for name, (binding, size) in found]

    def add(owners: list[ActiveBlock], name: str, index: int, code: int, *layout: int) -> None:
        kind = _TYPES.get(code) or GlslType(f"GL type {code:#x}")
        if index < 0:
            loose.append(ActiveVariable(name, kind, *layout))
        else:  # members of a block with an instance name carry the block's name
            owner = owners[index]
            owner.members.append(ActiveVariable(name.removeprefix(f"{owner.name}."), kind, *layout))

    uniform_blocks, storage_blocks = blocks(_UNIFORM_BLOCK), blocks(_STORAGE_BLOCK)
    loose: list[ActiveVariable] = []
    counter_blocks = [
        ActiveBlock(f"counters {b.binding}", b.binding, b.size) for b in blocks(_COUNTER_BUFFER)
    ]
    for name, (counters, index, code, *layout) in resources(
        _UNIFORM, _COUNTER_BUFFER_INDEX, *_VARIABLE, _LOCATION
    ):
        if code == _ATOMIC_COUNTER:
            add(counter_blocks, name, counters, _UINT, *layout)
        else:
            add(uniform_blocks, name, index, code, *layout)
    for name, (*values, outer_size, outer_stride) in resources(
        _BUFFER_VARIABLE, *_VARIABLE, _TOP_LEVEL_ARRAY_SIZE, _TOP_LEVEL_ARRAY_STRIDE
    ):
        add(storage_blocks, name, *values, -1, outer_size, outer_stride)
    for block in uniform_blocks + storage_blocks + counter_blocks:
        block.members.sort(key=lambda member: member.offset)
    size = (ctypes.c_int * 3)()
    gl.GetProgramiv(program, _WORK_GROUP_SIZE, size)
    return Reflection(
        (size[0], size[1], size[2]),
        [block for block in uniform_blocks if block.members],
        [block for block in storage_blocks if block.members],
        loose,
        [block for block in counter_blocks if block.members],
    )
