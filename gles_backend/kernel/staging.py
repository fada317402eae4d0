"""Staging copies, for tensors whose layout is not what a shader expects.

A shader with tensor attributes has no bounds checks. It expects rows that are contiguous and start
on a buffer element, and room for a whole last step on every axis.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from ..errors import ArgumentError
from ..runtime.recording import zeroed
from ..tensor import views
from ..tensor.access import as_strided, layout_of, storage_of, with_layout
from ..tensor.attributes import AXES
from ..tensor.binding import BINDING_ALIGNMENT
from ..tensor.layout import Layout, Padding, Shape, arrange, dense, round_up
from ..tensor.tensor import Tensor


@dataclass(frozen=True)
class Needs:
    """What a shader needs of one tensor. `step` and `origin` are in GLSL order.

    `repeated` lists the axes of length 1 that broadcast across a step of several elements.
    `walked` counts the outer axes that the shader crosses with a single stride.
    """

    element_bytes: int
    step: Shape
    origin: Shape = (0, 0, 0)
    stepped: str = ""
    repeated: Shape = ()
    walked: int = 0


@dataclass
class Staging:
    """The staging copies of one call. `finish` copies back what the shader wrote to them."""

    _copies: dict[tuple[object, ...], Tensor] = field(default_factory=dict)
    _flat_bytes: dict[tuple[object, ...], int] = field(default_factory=dict)
    _returns: dict[tuple[object, Layout], tuple[Tensor, Tensor]] = field(default_factory=dict)

    def strided(self, name: str, tensor: Tensor, needs: Needs, is_written: bool) -> Tensor:
        """The tensor, or a padded and aligned copy, for a buffer that has attributes."""
        layout = layout_of(tensor)
        _require_origin_inside(name, layout, needs.origin)
        room = room_for(layout, needs)
        if not layout.size or (room == layout.shape and _is_aligned(layout, needs)):
            return tensor
        key = (storage_of(tensor), layout, needs)
        if key not in self._copies:
            alignment = max(needs.element_bytes, 16)
            copy = zeroed(*arrange(layout, layout.padding, room, alignment, needs.origin[0]))
            copy.padded[...] = tensor.padded
            if needs.repeated:
                shape = [room[a] if -1 - a in needs.repeated else layout.shape[a]
                         for a in range(-tensor.ndim, 0)]  # fmt: skip
                as_strided(copy, shape, copy.strides)[...] = tensor
            self._copies[key] = copy
        copy = self._copies[key]
        if is_written:
            kept = _own_padding(layout, needs)
            self.copy_back(*(with_layout(t, layout_of(t).grown(kept)) for t in (tensor, copy)))
        return copy

    def reserve_flat(self, tensor: Tensor, needs: Needs) -> None:
        """Call this for all plain buffers first. Those that alias share a copy if any needs one."""
        key = _flat_key(tensor)
        self._flat_bytes[key] = max(self._flat_bytes.get(key, 0), _flat_bytes(tensor, needs))

    def flat(self, name: str, tensor: Tensor, needs: Needs, is_written: bool) -> Tensor:
        """The tensor, or a dense copy, for a plain buffer that is indexed from 0."""
        layout = layout_of(tensor)
        if any(needs.origin):
            raise ArgumentError(
                f"{name} has no attributes, so it takes no origin; slice it instead"
            )
        key = _flat_key(tensor)
        room = self._flat_bytes[key]
        if layout.is_contiguous and room == layout.nbytes and not layout.offset % BINDING_ALIGNMENT:
            return with_layout(tensor, layout.view([layout.size], [layout.dtype.itemsize]))
        if is_new := key not in self._copies:
            whole = dense((room // layout.dtype.itemsize,), layout.dtype, layout.quant)
            self._copies[key] = zeroed(whole, room)
        length = _flat_bytes(tensor, needs) // layout.dtype.itemsize
        copy = with_layout(self._copies[key], dense((length,), layout.dtype, layout.quant))
        values = copy[: layout.size].reshape(layout.shape)
        if is_new:
            values[...] = tensor
        if is_written:
            self.copy_back(tensor, values)
        return copy

    def copy_back(self, tensor: Tensor, copy: Tensor) -> None:
        self._returns.setdefault((storage_of(tensor), layout_of(tensor)), (tensor, copy))

    def finish(self) -> None:
        for tensor, copy in self._returns.values():
            tensor[...] = copy


def _flat_key(tensor: Tensor) -> tuple[object, ...]:
    """The same for all tensors that have the same bytes in the same order."""
    layout = layout_of(tensor)
    return storage_of(tensor), (layout.offset, layout.nbytes) if layout.is_contiguous else layout


def _flat_bytes(tensor: Tensor, needs: Needs) -> int:
    step_bytes = max(needs.step[0], 1) * tensor.dtype.itemsize
    return round_up(round_up(layout_of(tensor).nbytes, step_bytes), needs.element_bytes)


def without_row_padding(tensor: Tensor, rank: int, needs: Needs, strided: str) -> Tensor:
    """Lay out an input whose rows end inside a buffer element, for a shader that reads past them.

    A shader that uses no step and no stride treats the tensor as one dense row. One that walks the
    z of 1x1 planes, as in the weights of a 1x1 convolution, may use one channel of each load or
    several. So each channel's buffer element is filled up with the channels that follow.
    """
    layout, size = layout_of(tensor), tensor.dtype.itemsize
    lanes, outer = needs.element_bytes // size, tensor.shape[:-rank]
    is_plain = not (any(layout.padding) or any(needs.origin) or needs.stepped)
    if not (is_plain and lanes and tensor.size and tensor.shape[-1] % lanes):
        return tensor
    if not strided:
        return tensor.reshape(*outer, *[1] * (rank - 1), -1)
    if rank < 3 or tensor.shape[-2:] != (1, 1) or "x" in strided or "y" in strided:
        return tensor
    *others, depth = tensor.shape[:-2]
    row = dense((*others, depth + lanes), tensor.dtype, layout.quant)
    channels = zeroed(row, row.nbytes)
    channels[..., :depth] = tensor[..., 0, 0]
    return as_strided(channels, (*others, depth, 1, lanes), (*row.strides, 0, size)).copy()


def with_rank(tensor: Tensor, rank: int) -> Tensor:
    """A view with at least `rank` axes, and a unit stride in x even where the length is 1."""
    layout = views.index(layout_of(tensor), (None,) * (rank - tensor.ndim) + (...,))
    if layout.shape[-1] == 1:
        strides = (*layout.strides[:-1], layout.dtype.itemsize)
        layout = layout.view(layout.shape, strides, padding=layout.padding)
    return with_layout(tensor, layout)


def _require_origin_inside(name: str, layout: Layout, origin: Shape) -> None:
    padding = layout.padding
    sides = [(padding.left, padding.right), (padding.top, padding.bottom), (0, 0)]
    lengths = (*layout.shape[::-1], 1, 1)
    for axis, start, length, (before, after) in zip(AXES, origin, lengths, sides, strict=False):
        if start and not -before <= start < length + after:
            raise ArgumentError(
                f"the origin of {name} is {start} in {axis}, where it has {length} elements and "
                f"padding of {before} before and {after} after; make it with padding="
            )


def room_for(layout: Layout, needs: Needs) -> Shape:
    """The shape, rounded up to whole steps and whole buffer elements."""
    room = list(layout.shape[::-1])
    for axis, step in enumerate(needs.step[: len(room)]):
        room[axis] = round_up(room[axis], step or 1)
    room[0] = round_up(room[0], needs.element_bytes // layout.dtype.itemsize)
    return tuple(room[::-1])


def _is_aligned(layout: Layout, needs: Needs) -> bool:
    whole = layout.padded
    steps = [stride for n, stride in zip(whole.shape[:-1], whole.strides, strict=False) if n > 1]
    start = layout.offset + needs.origin[0] * layout.dtype.itemsize
    walked = whole.view(whole.shape[: needs.walked], whole.strides[: needs.walked])
    return (
        layout.strides[-1] == layout.dtype.itemsize
        and all(value >= 0 and value % needs.element_bytes == 0 for value in (start, *steps))
        and len(walked.axes) == 1
    )


def _own_padding(layout: Layout, needs: Needs) -> Padding:
    """The padding that is copied back: all but the sides that the last step spills into."""
    height, width = (1, *layout.shape)[-2:]
    padding = layout.padding
    if "x" in needs.stepped and width % (needs.step[0] or 1):
        padding = padding._replace(right=0)
    if "y" in needs.stepped and height % (needs.step[1] or 1):
        padding = padding._replace(bottom=0)
    return padding
