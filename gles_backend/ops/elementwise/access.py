"""How the elementwise loop shares out its elements, and how an invocation reaches its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...runtime.family import Family
from ...tensor.layout import VECTOR_BYTES, Layout

_FEWEST_VECTORS = 4  # in a line; with fewer, too many are partial
_SECTOR_BYTES = 32
_LARGE = 4  # elements for each invocation that fills the device
_MUCH_WORK = 32  # multiply-adds for each result, as in a window
_BAND = 8  # the fewest lines that neighbouring invocations take of a transposed view


@dataclass(frozen=True)
class LaneMapping:
    """Each invocation takes the `lanes` elements that make one aligned vector of the output.

    Without a `width`, those run on from row to row, and the first vector has `head` lanes before
    the output. With one, each line of that many elements has vectors of its own, and neighbouring
    invocations take the same vector of `band` lines.
    """

    lanes: int
    head: int = 0
    width: int = 0
    band: int = 1

    @property
    def vectors_in_line(self) -> int:
        """The most that a line touches, wherever it starts."""
        return (self.width + 2 * self.lanes - 2) // self.lanes

    def invocations(self, size: int) -> int:
        if not self.width:
            return -(-(self.head + size) // self.lanes)
        return -(-(size // self.width) // self.band) * self.band * self.vectors_in_line

    def stays_within(self, row: int) -> bool:
        """Whether an invocation has several lanes, and all in one row of this length."""
        return row > 0 and self.lanes > 1 and not (self.width or self.head or row % self.lanes)

    def access(self, layout: Layout) -> str:
        """The cheapest way for an invocation to read its lanes of a view."""
        itemsize = layout.dtype.itemsize
        vector = self.lanes * itemsize
        is_loadable = 4 <= vector <= VECTOR_BYTES  # not so where bytes meet elements of eight
        *outer, (width, stride) = layout.axes
        if self.lanes == 1 or (stride == 0 and not outer):
            return "ONE"
        if self.width:
            crosses_rows = width % self.width != 0
        elif (
            is_loadable and layout.is_contiguous and layout.offset % vector == self.head * itemsize
        ):
            return "DENSE"
        else:
            crosses_rows = bool(outer) and (self.head != 0 or width % self.lanes != 0)
        if crosses_rows:
            if width + 1 >= self.lanes > 2:
                return "BENT" if stride else "TWO"
            return "GATHER"
        if stride != itemsize or not is_loadable:
            return "LINE" if stride else "ONE"
        starts = (
            self.width,
            self.head,
            *(n % vector for n in (layout.offset, *layout.strides[:-1])),
        )
        return "ROWS" if not any(starts) else "RUN" if itemsize < 4 else "LINE"

    def output_access(self, out: Layout) -> str:
        return "RAGGED" if self.width else self.access(out)


def choose_mapping(family: Family, work: int, out: Layout, inputs: Sequence[Layout]) -> LaneMapping:
    """`work` is what one result costs. All layouts are merged."""
    flat = _flat(out, _lanes(family, work, out, inputs))
    is_whole = flat.access(out) in ("DENSE", "ROWS")
    # Lines pay at far smaller sizes if the alternative is an invocation for each element.
    is_large = out.size * (1 if is_whole else 16) >= _LARGE * family.invocations_to_fill
    if is_large and flat.lanes > 1 and (by_lines := _by_lines(family, flat, out, inputs)):
        return by_lines
    return flat if is_whole else LaneMapping(1)


def _flat(out: Layout, lanes: int) -> LaneMapping:
    return LaneMapping(lanes, out.offset // out.dtype.itemsize % lanes if out.is_contiguous else 0)


def _lanes(family: Family, work: int, out: Layout, inputs: Sequence[Layout]) -> int:
    """The elements of an invocation: 16 bytes of the widest dtype, if the registers hold them.

    Compilers interleave the lanes, so each takes registers for its operands, for their addresses
    if they are loaded one by one, and for the temporaries of its formula.
    """
    most = VECTOR_BYTES // max(layout.dtype.itemsize for layout in (out, *inputs))
    while work >= _MUCH_WORK and most > 1 and out.size < most * family.invocations_to_fill:
        most //= 2  # occupancy matters more than wide accesses here
    most = max(most, 4 // out.dtype.itemsize)  # less than a word would need atomics
    if family.has_spare_registers:
        return most
    for lanes in (most, min(most, 4)):
        flat = _flat(out, lanes)
        is_whole = flat.access(out) in ("DENSE", "ROWS")
        vectors = ("DENSE", "ROWS", "ONE") if is_whole else ("ONE",)
        scattered = sum(flat.access(layout) not in vectors for layout in inputs)
        each = sum(1 + (x.dtype.itemsize == 8) for x in inputs) + 3 * scattered + min(work // 8, 6)
        if lanes * each <= family.registers * 3 // 4:
            return lanes
    return 1


def _by_lines(
    family: Family, flat: LaneMapping, out: Layout, inputs: Sequence[Layout]
) -> LaneMapping | None:
    """A mapping by lines, if that saves an address for each lane, or uncoalesced loads."""
    out_width, out_stride = out.axes[-1]
    if out_stride != out.dtype.itemsize:
        return None
    transposed = [x for x in inputs if family.coalesces_loads and _is_transposed(x)]
    gathered = [x for x in inputs if flat.access(x) in ("GATHER", "BENT")]
    if flat.lanes <= 4:  # four addresses cost nothing on a desktop GPU, or for a cached operand
        gathered = [] if family.stages_tiles else [x for x in gathered if not x.repeats_elements]
    ragged = [out] if flat.access(out) not in ("DENSE", "ROWS") else []
    widths = [
        width
        for width in (layout.axes[-1][0] for layout in (*transposed, *gathered, *ragged))
        if width >= _FEWEST_VECTORS * flat.lanes and out_width % width == 0
    ]
    if not widths:
        return None
    band = max((max(_SECTOR_BYTES // x.dtype.itemsize, _BAND) for x in transposed), default=1)
    return LaneMapping(
        flat.lanes, 0, min(widths), band if out.size >= 4 * band * min(widths) else 1
    )


def _is_transposed(layout: Layout) -> bool:
    """Whether the neighbours in memory are those in the next row."""
    *outer, (_, stride) = layout.axes
    return bool(outer) and 0 < abs(outer[-1][1]) < _SECTOR_BYTES <= abs(stride)
