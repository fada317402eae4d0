"""Sorting the rows of a matrix: the host side of sort_step.cs and radix.cs.

Short rows get a bitonic sort in shared memory. A small top-k of a long row is selected while
streaming through the row once. Anything else takes a stable LSD radix sort, with one pass for each
byte of the dtype.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...glsl.shader import Shader, built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...runtime.recording import allocate
from ...runtime.split import Box, part, split
from ...tensor.access import unpadded
from ...tensor.dtypes import INT32, UINT32, dtype_macro
from ...tensor.tensor import Tensor
from ..axes import binding_room, group_size, most_buffers
from ..reduce.scan import accumulate

_SLOTS = 8  # items of shared memory per invocation, as in sort_step.cs
# The most steps through one chunk of a row. Even with a sort in each, loops stay below llvmpipe's
# limit.
_MOST_STEPS = 64
_DIGITS = 256
_MOST_ITEMS = 15  # for each invocation of radix.cs

# Tensors by their names in order.h: "values" and "positions", or "src" and "origins".
_Named = dict[str, Tensor]


@dataclass(frozen=True)
class Order:
    """Which way to sort, and which results are wanted."""

    descending: bool
    values: bool = True
    positions: bool = True

    def new(self, src: Tensor, width: int, is_last: bool = True) -> _Named:
        """Allocate the results of one pass. Any pass but the last also stores the values."""
        dtypes = {"values": src.dtype, "positions": INT32}
        wanted = {"values": self.values or not is_last, "positions": self.positions}
        return {name: allocate((len(src), width), dtypes[name]) for name in dtypes if wanted[name]}

    @property
    def flip(self) -> int:
        return 2**32 - 1 if self.descending else 0


def first_in_order(rows: Tensor, count: int, order: Order) -> _Named:
    """The first `count` elements of each row of a matrix, once it is sorted."""
    if not rows.size or not count:
        return order.new(rows, count)
    inputs = {"src": unpadded(rows) if rows.strides[1] == rows.dtype.itemsize else rows.copy()}
    slots = _SLOTS * _network_group(rows, count, order)
    if rows.shape[1] <= slots or count <= slots // 4:
        return _select(inputs, count, order)
    for byte in range(rows.dtype.itemsize):
        results = _radix_pass(inputs, byte, order)
        inputs = _as_inputs(results)
    return {name: found[:, :count] for name, found in results.items()}


def _as_inputs(results: _Named) -> _Named:
    return {"src" if name == "values" else "origins": found for name, found in results.items()}


def _group(src: Tensor) -> int:
    """The usual work group size. The shared memory of both shaders grows with it."""
    return group_size(src, 256 if src.device.limits.shared_bytes >= 32 << 10 else 128)


def _item_bytes(src: Tensor, order: Order) -> int:
    """The bytes of an item in the bitonic network, when whole rows fit shared memory."""
    return 4 if src.itemsize < 4 or not order.positions else 8


def _network_group(src: Tensor, count: int, order: Order) -> int:
    """The group size for the bitonic sort: larger than usual if that avoids a radix sort."""
    usual, needed = _group(src), 1 << ((src.shape[1] - 1) // _SLOTS).bit_length()
    fits = (
        needed == group_size(src, needed)
        and _item_bytes(src, order) * _SLOTS * needed <= src.device.limits.shared_bytes
    )
    return max(usual, needed) if fits and count > _SLOTS * usual // 4 else usual


def _shader(name: str, group: int, tensors: _Named, slot: int, **defines: Any) -> Shader:
    src = tensors["src"]
    given = {key.upper(): key in tensors for key in ("origins", "values", "positions")}
    dtype = dtype_macro(src.dtype)
    return built_in(name, (group, 1, 1), **defines, **given, DTYPE=dtype, VALUES_SLOT=slot)


def _select(inputs: _Named, count: int, order: Order) -> _Named:
    src = inputs["src"]
    (rows, width), group = src.shape, _network_group(src, count, order)
    slots = _SLOTS * group
    longest = max(min(_MOST_STEPS * slots // 2, binding_room(src.device.limits) // 8), 2 * slots)
    # Split rows into more chunks to fill the device, but keep the chunks' results few enough for
    # two more passes to merge.
    busy = family_of(src.device).invocations_to_fill // (group * rows)
    chunks = max(-(-width // longest), min(busy, width // (4 * slots), longest // count))
    length = width // chunks
    results = order.new(src, chunks * count, is_last=chunks == 1)

    def views(box: Box) -> list[Tensor]:
        first, last = box[1].start, box[1].stop
        columns = range(first * length, width if last == chunks else last * length)
        ranks = range(first * count, last * count)
        read = [part(x, (box[0], columns)) for x in inputs.values()]
        return [*read, *(part(x, (box[0], ranks)) for x in results.values())]

    is_streamed = width > slots
    item = 8 if is_streamed else _item_bytes(src, order)
    # FOLDS takes a few more registers, which a Raspberry Pi would spill.
    folds = 2 * count < width and family_of(src.device).shared_memory_pays
    defines = {"SLOTS": slots, "STREAMED": is_streamed, "ONE_WORD": item == 4}
    shader = _shader("sort_step.cs", group, inputs | results, 1, FOLDS=int(folds), **defines)
    rows_per_group = max(slots >> (width - 1).bit_length(), 1)
    for box in split((rows, chunks), views, most=2**31 // group):
        cut = dict(zip(inputs | results, views(box), strict=True))
        launch(
            shader,
            (-(-len(box[0]) // rows_per_group) * len(box[1]) * group, 1, 1),
            max(length // group, _SLOTS) * 256,
            item * slots + 4 * is_streamed,
            **cut,
            gb_writes=results,
            width=cut["src"].shape[1],
            first_position=box[1].start * length,
            flip=order.flip,
            count=count,
            rows=len(box[0]),
            chunks=len(box[1]),
            chunk_length=length,
        )
    return results if chunks == 1 else _select(_as_inputs(results), count, order)


def _radix_pass(inputs: _Named, byte: int, order: Order) -> _Named:
    src = inputs["src"]
    (rows, width), group, limits = src.shape, _group(src), src.device.limits
    family = family_of(src.device)
    items = _MOST_ITEMS if limits.shared_bytes >= 48 << 10 else 7
    is_rolled = not family.shared_memory_pays or family.registers < 128
    shared = 4 * _DIGITS + (8 * items + 41) * group  # two copies of the tile, and its counters
    tile = items * group
    tiles = -(-width // tile)
    results = order.new(src, width, is_last=byte == src.dtype.itemsize - 1)
    room = binding_room(limits) // 4

    def run(counts: Tensor, read: _Named, written: _Named) -> None:
        digits = counts.reshape(rows, _DIGITS, tiles).transpose(0, 2, 1)

        def views(box: Box, first: int = 0) -> list[Tensor]:
            columns = range(box[1].start * tile, box[1].stop * tile)
            targets = (part(x, (box[0], range(first, first + room))) for x in written.values())
            return [
                part(digits, box),
                *(part(x, (box[0], columns)) for x in read.values()),
                *targets,
            ]

        slot = 4 if "positions" in written else 2
        shader = _shader(
            "radix.cs",
            group,
            read | written,
            slot,
            ITEMS=items,
            ROLLED=is_rolled,
            COUNTS=not written,
        )
        for box in split((rows, tiles), views):
            # An element may land anywhere in its row, so an output row that exceeds a binding takes
            # one dispatch for each range of it.
            for first in range(0, width if written else 1, room):
                cut = dict(zip(["digits", *read, *written], views(box, first), strict=True))
                launch(
                    shader,
                    (len(box[1]) * group, len(box[0]), 1),
                    items * 128,
                    shared,
                    **cut,
                    gb_writes=written or ["digits"],
                    width=cut["src"].shape[1],
                    first_position=box[1].start * tile,
                    flip=order.flip,
                    digit_shift=8 * byte,
                    first_place=first,
                    room=room,
                )

    counts = allocate((rows, _DIGITS * tiles), UINT32)
    run(counts, {"src": src}, {})
    starts = accumulate(counts, 1, UINT32, has_initial=True)[:, :-1]
    if len(results) == 2 and most_buffers(limits) < 5:
        run(starts, {"src": src}, {"values": results["values"]})
        run(starts, inputs, {"positions": results["positions"]})
    else:
        run(starts, inputs, results)
    return results
