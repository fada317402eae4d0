"""The memory layout of a buffer variable, rebuilt as a tree from the driver's reflection."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..gl.programs.reflection import ActiveVariable, Reflection
from ..glsl.accesses import Access
from ..glsl.syntax import nodes as n
from ..glsl.syntax.types import Type, numeric


@dataclass(frozen=True)
class BlockValue:
    """A value in a block. Offsets and strides count 32-bit words, and take every index as 0.

    An array, matrix or vector has an `element`; a struct has `fields`. Arrays and structs have
    no `type`.
    """

    offset: int
    type: str = ""
    element: BlockValue | None = None
    length: int = 0
    stride: int = 0
    fields: dict[str, BlockValue] = field(default_factory=dict)

    @property
    def is_vector(self) -> bool:
        return "vec" in self.type

    @property
    def end(self) -> int:
        if self.element:
            return self.element.end + max(self.length - 1, 0) * self.stride
        return max((node.end for node in self.fields.values()), default=self.offset + 1)

    @property
    def words(self) -> range:
        """The words that it covers. An array or struct includes its padding, which nothing uses."""
        return range(self.offset, self.end, self.stride if self.is_vector else 1)


def buffer_variables(reflection: Reflection) -> dict[str, BlockValue]:
    leaves: dict[str, list[ActiveVariable]] = defaultdict(list)
    for block in reflection.storage_blocks:
        for leaf in block.members:
            leaves[str(leaf.path[0])].append(leaf)
    return {
        name: _tree(found, 1)
        for name, found in leaves.items()
        if all(leaf.type.scalar for leaf in found)
    }


def _tree(leaves: Sequence[ActiveVariable], depth: int) -> BlockValue:
    first = leaves[0]
    if len(first.path) == depth:
        value = _value(first)
        if not first.is_array:
            return value
        return BlockValue(value.offset, "", value, first.array_size, first.array_stride // 4)
    parts: dict[str | int, list[ActiveVariable]] = defaultdict(list)
    for leaf in leaves:
        parts[leaf.path[depth]].append(leaf)
    offset = first.offset // 4
    if isinstance(first.path[depth], str):
        return BlockValue(offset, fields={str(key): _tree(parts[key], depth + 1) for key in parts})
    element, *others = parts.values()
    if depth == 1:
        length, stride = first.outer_size, first.outer_stride
    else:
        length, stride = len(parts), others[0][0].offset - first.offset if others else 0
    return BlockValue(offset, "", _tree(element, depth + 1), length, stride // 4)


def _value(leaf: ActiveVariable) -> BlockValue:
    offset, kind = leaf.offset // 4, leaf.type
    node = BlockValue(offset, kind.scalar)
    if not kind.shape:
        return node
    apart = leaf.matrix_stride // 4
    is_matrix = len(kind.shape) == 2
    column, lane = (1, apart) if is_matrix and leaf.is_row_major else (apart, 1)
    vector = numeric(kind.scalar, kind.shape[-1:])
    node = BlockValue(offset, vector.name, node, vector.components, lane)
    return BlockValue(offset, kind.name, node, kind.shape[0], column) if is_matrix else node


def packed(kind: Type, offset: int = 0) -> BlockValue:
    """The layout of a shared variable in shadow memory, which has no padding."""
    fields, at = {}, offset
    for name, member in kind.members.items():
        fields[name], at = packed(member.type, at), at + member.type.components
    if not kind.count:
        return BlockValue(offset, kind.name * kind.is_scalar, fields=fields)
    name = "" if kind.element else kind.name
    return BlockValue(offset, name, packed(kind.part, offset), kind.count, kind.part.components)


def locate(
    node: BlockValue, steps: Sequence[n.Expression]
) -> tuple[list[tuple[n.Expression, int]], Sequence[int]]:
    """The (index, stride) pairs of an access, and the words that it touches if each index is 0."""
    moves: list[tuple[n.Expression, int]] = []
    for step in steps:
        if isinstance(step, n.Swizzle):
            return moves, [node.words[lane] for lane in step.lanes if lane < len(node.words)]
        if isinstance(step, n.Field):
            node = node.fields.get(step.member.name, node)
        elif isinstance(step, n.Index) and node.element:
            moves.append((step.index, node.stride))
            node = node.element
    return moves, node.words


def cell_width(node: BlockValue, accesses: Sequence[Access]) -> int:
    """The most words that can share one shadow cell, such that no access touches only some."""
    width = node.offset
    for access in accesses:
        if access.mode != "length":
            moves, words = locate(node, access.steps)
            is_run = isinstance(words, range) and words.step == 1
            width = math.gcd(width, words[0], len(words) if is_run else 1, *(m[1] for m in moves))
    return width
