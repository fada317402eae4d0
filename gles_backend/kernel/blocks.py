"""Buffer blocks with several members, structs or gaps, which are assembled on the device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..errors import ArgumentError
from ..gl.programs.reflection import ActiveBlock, ActiveVariable
from ..runtime.recording import zeroed
from ..tensor.access import labelled, layout_of, storage_of, with_layout
from ..tensor.binding import BINDING_ALIGNMENT, BufferBinding
from ..tensor.dtypes import UINT32
from ..tensor.layout import VECTOR_BYTES, Layout, dense, round_up
from ..tensor.tensor import Tensor
from .elements import axes_of, grid_of, place_of
from .interface import Parameter
from .staging import Staging


@dataclass(frozen=True)
class Part:
    """The tensor for one leaf of a block. Unless it `is_kept`, it is not copied back afterwards."""

    parameter: Parameter
    leaf: ActiveVariable
    tensor: Tensor
    is_kept: bool

    @cached_property
    def place(self) -> Layout:
        return place_of(self.leaf, self.tensor)


def assemble(
    block: ActiveBlock, parts: Sequence[Part], stage: Staging, must_fill: bool
) -> BufferBinding:
    """Bind the whole block. Parts that already lie in one buffer in its layout are not copied."""
    for part in parts:
        if part.parameter.is_measured and not part.tensor.size:
            raise ArgumentError(
                f"{part.parameter.name} is empty, but GL binds at least one element, so its "
                "length() would be 1; pass the count as well, and read that"
            )
    words = dense((round_up(_size(block, parts), 4) // 4,), UINT32)
    start = _common_start(parts, words.nbytes)
    if start is None:
        start, whole = 0, zeroed(words, words.nbytes)
        for part in parts:
            plain, copy = labelled(part.tensor, None), with_layout(whole, part.place)
            copy[...] = plain
            if part.parameter.is_written and part.is_kept:
                stage.copy_back(plain, copy)
    else:
        whole = with_layout(parts[0].tensor, words.shifted(start))
    outputs = tuple(
        (part.parameter.variable, part.place.shifted(start))
        for part in parts
        if must_fill and part.parameter.is_write_only and part.is_kept
    )
    return BufferBinding(whole, element_bytes=4, outputs=outputs)


def _size(block: ActiveBlock, parts: Sequence[Part]) -> int:
    # `place` is evaluated first, since its error explains a wrong shape.
    grids = [grid_of(part.leaf, part.tensor) for part in parts if part.place]
    lengths = {math.prod(grid) for grid in grids if grid is not None}
    if len(lengths) > 1:
        raise ArgumentError(f"the fields of the array in {block.name} differ in length")
    for leaf in block.members:
        shape, strides = axes_of(leaf)
        if shape[:1] == (0,):
            # The shader's `.length()` comes from the size of the binding, so that must be exact.
            return leaf.offset + max([1, *lengths]) * strides[0]
    return block.size


def _common_start(parts: Sequence[Part], nbytes: int) -> int | None:
    first = parts[0]
    storage, start = storage_of(first.tensor), layout_of(first.tensor).offset - first.place.offset
    for part in parts:
        own, place = layout_of(part.tensor), part.place
        is_alike = own.dtype == place.dtype and own.axes == place.axes
        is_in_place = is_alike and own.offset - start == place.offset
        is_shared = part.is_kept and own.size and storage_of(part.tensor) is storage
        if not is_in_place or not is_shared:
            return None
    # The block may end in a gap, and every buffer has room for a whole last vector.
    end = round_up(max(layout_of(part.tensor).span.stop for part in parts), VECTOR_BYTES)
    fits = 0 <= start <= end - nbytes
    return start if fits and not start % BINDING_ALIGNMENT else None
