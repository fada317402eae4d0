"""The values of a plan's uniforms, with the patches where scalar inputs go."""

from __future__ import annotations

from ..gl.programs.reflection import ActiveBlock
from ..runtime import uniforms
from ..symbolic.tape import Traced
from ..tensor.binding import BINDING_ALIGNMENT
from ..tensor.layout import round_up
from .numbers import Numbers, Patch

# Bytes, and the patches within them.
Contents = tuple[bytes, tuple[Patch, ...]]


class Arena:
    """An aligned byte array in which equal contents are stored once."""

    def __init__(self, alignment: int) -> None:
        self._alignment, self._offsets = alignment, dict[Contents, int]()
        self.bytes, self.patches = bytearray(), list[Patch]()

    def add(self, data: bytes, patches: tuple[Patch, ...] = ()) -> int:
        if (offset := self._offsets.get((data, patches))) is None:
            offset = self._offsets[data, patches] = len(self.bytes)
            self.bytes += data + bytes(-len(data) % self._alignment)
            self.patches += (own._replace(offset=offset + own.offset) for own in patches)
        return offset


def block_arena() -> Arena:
    return Arena(BINDING_ALIGNMENT)


def loose_contents(words: bytes | Traced, numbers: Numbers) -> Contents:
    if isinstance(words, Traced):
        return words.value, tuple(numbers.patches(words))
    return words, ()


def block_contents(
    contents: bytes | Traced, recorded: ActiveBlock, block: ActiveBlock, numbers: Numbers
) -> Contents:
    """Repack the contents of the `recorded` block at the offsets of `block`."""
    old = contents.value if isinstance(contents, Traced) else contents
    members = {member.name: member for member in block.members}
    new = bytearray(round_up(block.size, 16))
    for member in recorded.members:
        offsets = uniforms.offsets_of(member), uniforms.offsets_of(members[member.name])
        for start, offset in zip(*offsets, strict=True):
            new[offset : offset + 4] = old[start : start + 4]
    patches = []
    for member, words in uniforms.traced_members(contents) if isinstance(contents, Traced) else ():
        places = uniforms.offsets_of(members[member.name])
        for own in numbers.patches(words):
            patches.append(own._replace(offset=places[own.offset // 4] + own.offset % 4))
    return bytes(new), tuple(patches)
