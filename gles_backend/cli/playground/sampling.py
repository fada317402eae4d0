"""Values for what the user left out: sample data, and room for outputs."""

from __future__ import annotations

import math
import re

import numpy as np

from ...kernel.compiled import Compiled
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import Shape
from .. import files, values
from ..files import Array
from ..samples import sample_picture
from .request import Request
from .slots import Slot, SlotValue

_SAMPLE_LENGTH = 1024
_SAMPLE_PLANE = (64, 64)
_SAMPLE_VOLUME = (16, 32, 32)
_SAMPLE_PICTURE = (300, 256)
_EXTENT = re.compile("size|resolution|dim|extent|shape|grid")
_COUNT = re.compile(r"(?:^|_)(?:n|num|count|size|len|length)(?:_|$)")


def sample(slot: Slot, like: SlotValue | None, compiled: Compiled, request: Request) -> SlotValue:
    is_planar = len(slot.shape) == 3 if slot.is_image else slot.is_open and slot.parameter.rank >= 2
    if is_planar and not like and not _given_size(request, compiled):
        source, picture = sample_picture()
        height, width = _in_whole_groups(_SAMPLE_PICTURE, compiled)
        picture = picture[:, : 2 * height : 2, : 2 * width : 2]
        picture = files.as_rgba(picture)[..., : slot.shape[-1]] if slot.is_image else picture
        return SlotValue(
            slot, np.ascontiguousarray(values.from_fractions(picture, slot.dtype)), source
        )
    shape = _shape(slot, like, compiled, request)
    array = values.generate(slot.name, "random", shape, slot.dtype)
    return SlotValue(slot, array, "random samples")


def _given_size(request: Request, compiled: Compiled) -> Shape:
    if isinstance(request.groups, tuple):
        return tuple(map(int.__mul__, request.groups, compiled.fixed_size or (1, 1, 1)))
    return request.global_size if isinstance(request.global_size, tuple) else ()


def blank_output(
    slot: Slot, like: SlotValue | None, compiled: Compiled, request: Request
) -> SlotValue:
    dtype = slot.dtype
    is_any_words = slot.parameter.rank and slot.packing is None and slot.scalar != "float"
    if like and is_any_words and like.slot.type == slot.type:
        dtype = like.array.dtype
    array = values.generate(slot.name, "zeros", _shape(slot, like, compiled, request), dtype)
    source = f"zeros, shaped like {like.slot.name}" if like and slot.is_open else "zeros"
    return SlotValue(slot, array, source, is_blank=True)


def _shape(slot: Slot, like: SlotValue | None, compiled: Compiled, request: Request) -> Shape:
    if not slot.is_open:
        return slot.shape
    if like and _are_alike(slot, like.slot):
        needs_channels = slot.is_image and slot.is_output and slot.shape[-1] > 1
        return (*_grid(like), slot.shape[-1]) if needs_channels else like.array.shape
    if like:
        grid = _grid(like)
    elif size := _given_size(request, compiled):
        grid = tuple(max(count, 0) for count in size[::-1])
    elif compiled.scan.is_one_dimensional and slot.parameter.rank < 2 and not slot.is_image:
        grid = _in_whole_groups((_SAMPLE_LENGTH,), compiled)
    else:
        grid = _in_whole_groups(_SAMPLE_VOLUME if slot.is_volume else _SAMPLE_PLANE, compiled)
    if slot.is_image:
        return (*_texels(slot, grid), slot.shape[-1])
    if slot.parameter.kind == "member" and compiled.scan.is_one_dimensional:
        return (math.prod(grid), *slot.shape[1:])
    return grid if slot.parameter.rank else (*grid, *slot.shape[1:])


def _texels(slot: Slot, grid: Shape) -> Shape:
    """The size of an image that goes with a grid. A volume beside 2D data is a lookup table."""
    if slot.parameter.texture_kind.startswith("Cube"):
        return 6, *(1, *grid)[-1:] * 2
    if slot.is_volume and len(grid) < 3 and not slot.is_output:
        return _SAMPLE_VOLUME
    return (1, 1, 1, *grid)[1 - len(slot.shape) :]


def _in_whole_groups(grid: Shape, compiled: Compiled) -> Shape:
    """Round to whole groups, since a shader with its own local size may have no bounds guard."""
    group = (compiled.fixed_size or (1, 1, 1))[: len(grid)][::-1]
    return tuple(max(length // size, 1) * size for length, size in zip(grid, group, strict=True))


def _are_alike(slot: Slot, other: Slot) -> bool:
    """Whether one shape means the same to both: not so for a float and a vec4 buffer."""
    if slot.is_image or other.is_image:
        is_same = slot.is_image == other.is_image and slot.shape == other.shape
        return is_same and ("Cube" in other.type or "Cube" not in slot.type)
    return slot.parameter.rank > 0 or slot.shape == other.shape


def _grid(value: SlotValue) -> Shape:
    """The shape in texels or buffer elements: without the lanes of a vector."""
    shape, lanes = value.array.shape, value.slot.shape[1:]
    if value.slot.is_image:
        return shape[: len(value.slot.shape) - 1]
    if value.slot.parameter.rank or not lanes:
        return shape
    if shape[-len(lanes) :] == lanes:
        return shape[: -len(lanes)]
    return (-(-value.array.size // math.prod(lanes)),)


def sample_uniform(slot: Slot, like: SlotValue | None) -> Array:
    """1, or an identity matrix, or the data's extent if the name asks for that."""
    if slot.type.startswith("mat"):
        return np.broadcast_to(np.eye(*slot.shape[-2:], dtype=FLOAT32), slot.shape)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", slot.name).lower()
    grid = _grid(like) if like else ()
    height, width = (1, 1, *grid)[-2:]
    is_count = slot.scalar != "float" and _COUNT.search(words)
    value: int | Shape = 1
    if slot.shape in ((2,), (3,), (4,)) and (is_count or _EXTENT.search(words)):
        value = _extents(grid, slot.shape[0])
    elif re.search("width|cols|columns", words):
        value = width
    elif re.search("height|rows", words):
        value = height
    elif is_count:
        value = math.prod(grid)
    return np.full(slot.shape, value, slot.dtype)


def _extents(grid: Shape, count: int) -> Shape:
    """The lengths of a grid, x first. Axes beyond the first two count together as z."""
    x, y, *rest = (*grid[::-1], 1, 1)
    return (x, y, math.prod(rest), 1)[:count]
