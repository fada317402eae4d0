"""An array for every slot: the user's value, sample data, or room for an output."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...kernel import elements, images
from ...kernel.compiled import Compiled
from ...tensor.dtypes import FLOAT32, host_array
from ...tensor.layout import Shape
from .. import files, values
from ..files import Array
from ..samples import sample_picture
from .request import Request
from .slots import Slot

_SAMPLE_LENGTH = 1024
_SAMPLE_PLANE = (64, 64)
_SAMPLE_VOLUME = (16, 32, 32)
_SAMPLE_PICTURE = (300, 256)
_EXTENT = re.compile("size|resolution|dim|extent|shape|grid")
_COUNT = re.compile(r"(?:^|_)(?:n|num|count|size|len|length)(?:_|$)")


@dataclass(frozen=True)
class Value:
    """`source` says where the array came from. A blank one is only room for an output."""

    slot: Slot
    array: Array
    source: str
    is_blank: bool = False

    @property
    def is_input(self) -> bool:
        return not (self.is_blank or self.slot.is_uniform or self.slot.parameter.is_write_only)


def gather(request: Request, compiled: Compiled, slots: list[Slot]) -> dict[str, Value]:
    """The values by name, in the shader's order."""
    found = _given(request, compiled, slots)
    missing = [s for s in slots if s.name not in found and (s.parameter.is_required or s.is_output)]
    for slot in slots:
        if slot.name == request.clock and slot.name not in found:
            found[slot.name] = Value(slot, np.ones(slot.shape, slot.dtype), "")
    needed = [slot for slot in missing if not slot.is_output and slot.name not in found]
    if needed and any(value.is_input for value in found.values()):
        raise _wrong_names(compiled, slots, f"is missing {', '.join(s.name for s in needed)}")

    sampled = [slot for slot in needed if not slot.is_uniform]
    if not any(slot.is_open for slot in sampled) and not _first_input(slots, found):
        # With nothing else to read, a buffer that may be read is worked on in place.
        readable = [s for s in missing if s.is_open and not s.parameter.is_write_only]
        sampled += [slot for slot in readable if slot.parameter is readable[0].parameter]
    like = next((value for value in found.values() if value.slot.is_open), None)
    for slot in sampled:
        found[slot.name] = _sample(slot, like, compiled, request)
    like = _first_input(slots, found) or like
    for slot in missing:
        if slot.is_output and slot.name not in found:
            found[slot.name] = blank = _blank(slot, like, compiled, request)
            like = like or (blank if slot.is_open else None)
    for slot in needed:
        if slot.is_uniform:
            found[slot.name] = Value(slot, _sample_uniform(slot, like), "a sample")
    return {slot.name: found[slot.name] for slot in slots if slot.name in found}


def with_sample_launch(request: Request, found: dict[str, Value]) -> Request:
    """Let sample data set the global size, where a table of fixed length would disagree."""
    arrays = [value.slot for value in found.values() if not value.slot.is_uniform]
    sized = [slot.parameter.name for slot in arrays if slot.is_open]
    has_table = any(slot.parameter.kind == "tensor" and not slot.is_open for slot in arrays)
    is_open = request.global_size is None and request.groups is None
    if is_open and has_table and sized and not request.values.keys() & sized:
        return replace(request, global_size=sized[0])
    return request


def _given(request: Request, compiled: Compiled, slots: list[Slot]) -> dict[str, Value]:
    known = {name for slot in slots for name in (slot.name, slot.argument)}
    if unknown := [name for name in request.values if name not in known]:
        raise _wrong_names(compiled, slots, f"has no argument {', '.join(unknown)}")
    found = {}
    for slot in slots:
        if text := request.values.get(slot.name):
            array = read_for(slot, text)
        elif text := request.values.get(slot.argument):
            array = _field(slot, values.read_value(slot.argument, text, dtype=slot.dtype))
        else:
            continue
        found[slot.name] = Value(slot, _fitted(slot, array), text)
    return found


def read_for(slot: Slot, text: str) -> Array:
    """A picture is one slice of a volume, or one row of itself."""
    array = values.read_value(slot.name, text, dtype=slot.dtype, rgba=slot.is_image)
    if slot.is_image and values.is_image(text):
        array = array[None, ..., : slot.shape[-1]][(0,) * (4 - len(slot.shape))]
    return array


def _wrong_names(compiled: Compiled, slots: list[Slot], problem: str) -> ArgumentError:
    takes = ", ".join(f"{slot.name} ({slot.role})" for slot in slots) or "no arguments"
    return ArgumentError(f"{compiled.interface.name} {problem}. It takes {takes}")


def _field(slot: Slot, whole: Any) -> Array:
    """A file that `-o` wrote has the fields of inner structs under their full names."""
    if (rest := slot.name.partition(".")[2]) in (whole.dtype.names or ()) and isinstance(
        slot.path[1], str
    ):
        steps: Sequence[str | int] = [rest]
    else:
        steps = slot.path[1:]
    grid = (slice(None),) * whole.ndim if slot.is_open and whole.dtype.names else ()
    try:
        for at, step in enumerate(steps):
            whole = whole[(*grid, step) if at and isinstance(step, int) else step]
        if whole.dtype.names == (elements.COLUMNS,) and slot.leaf:
            whole = elements.from_columns(slot.leaf, whole[elements.COLUMNS])
    except (IndexError, KeyError, ValueError):
        raise ArgumentError(
            f"{slot.argument} has nothing for {slot.name}; give a structured .npy file, "
            f"or each field as in {slot.name}=VALUE"
        ) from None
    return np.asarray(whole)


def _fitted(slot: Slot, array: Array) -> Array:
    if array.dtype.names:
        raise ArgumentError(f"{slot.name} is a {slot.type}, but was given a structured array")
    leaf = None if slot.is_image else slot.leaf
    with np.errstate(over="ignore"):
        if leaf and not slot.is_uniform:
            try:
                elements.require_dtype(slot.name, slot.type, leaf, array.dtype)
            except ArgumentError:
                raise ArgumentError(
                    f"{slot.name} is {array.dtype}, which a buffer of {slot.type} does not hold; "
                    f"convert it with a suffix such as :{slot.dtype}"
                ) from None
        if leaf:
            array = host_array(array, elements.narrowed(leaf, array.dtype, is_python=False))
        else:
            array = host_array(array, images.narrowed(slot.parameter, array.dtype))
    if array.ndim < 2 and not slot.is_open and array.size == math.prod(slot.shape):
        return array.reshape(slot.shape)
    return array


def _first_input(slots: list[Slot], found: dict[str, Value]) -> Value | None:
    ordered = (found[slot.name] for slot in slots if slot.name in found and slot.is_open)
    return next((value for value in ordered if value.is_input), None)


def _sample(slot: Slot, like: Value | None, compiled: Compiled, request: Request) -> Value:
    is_planar = len(slot.shape) == 3 if slot.is_image else slot.is_open and slot.parameter.rank >= 2
    if is_planar and not like and not _given_size(request, compiled):
        source, picture = sample_picture()
        height, width = _in_whole_groups(_SAMPLE_PICTURE, compiled)
        picture = picture[:, : 2 * height : 2, : 2 * width : 2]
        picture = files.as_rgba(picture)[..., : slot.shape[-1]] if slot.is_image else picture
        return Value(slot, np.ascontiguousarray(values.from_fractions(picture, slot.dtype)), source)
    shape = _shape(slot, like, compiled, request)
    array = values.generate(slot.name, "random", shape, slot.dtype)
    return Value(slot, array, "random samples")


def _given_size(request: Request, compiled: Compiled) -> Shape:
    if isinstance(request.groups, tuple):
        return tuple(map(int.__mul__, request.groups, compiled.fixed_size or (1, 1, 1)))
    return request.global_size if isinstance(request.global_size, tuple) else ()


def _blank(slot: Slot, like: Value | None, compiled: Compiled, request: Request) -> Value:
    dtype = slot.dtype
    is_any_words = slot.parameter.rank and slot.packing is None and slot.scalar != "float"
    if like and is_any_words and like.slot.type == slot.type:
        dtype = like.array.dtype
    array = values.generate(slot.name, "zeros", _shape(slot, like, compiled, request), dtype)
    source = f"zeros, shaped like {like.slot.name}" if like and slot.is_open else "zeros"
    return Value(slot, array, source, is_blank=True)


def _shape(slot: Slot, like: Value | None, compiled: Compiled, request: Request) -> Shape:
    if not slot.is_open:
        return slot.shape
    if like and _are_alike(slot, like.slot):
        return like.array.shape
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
    """The size of an image that goes with a grid. A volume beside flat data is a table."""
    if slot.parameter.texture_kind.startswith("Cube"):
        return 6, *(1, *grid)[-1:] * 2
    if slot.is_volume and len(grid) < 3 and not slot.is_output:
        return _SAMPLE_VOLUME
    return (1, 1, 1, *grid)[1 - len(slot.shape) :]


def _in_whole_groups(grid: Shape, compiled: Compiled) -> Shape:
    """A shader with a local size of its own may count on data that fills its groups."""
    group = (compiled.fixed_size or (1, 1, 1))[: len(grid)][::-1]
    return tuple(max(length // size, 1) * size for length, size in zip(grid, group, strict=True))


def _are_alike(slot: Slot, other: Slot) -> bool:
    """Whether one shape means the same to both: not so for a float and a vec4 buffer."""
    if slot.is_image or other.is_image:
        is_same = slot.is_image == other.is_image and slot.shape == other.shape
        return is_same and ("Cube" in other.type or "Cube" not in slot.type)
    return slot.parameter.rank > 0 or slot.shape == other.shape


def _grid(value: Value) -> Shape:
    """The shape in texels or buffer elements: without the lanes of a vector."""
    shape, lanes = value.array.shape, value.slot.shape[1:]
    if value.slot.is_image:
        return shape[: len(value.slot.shape) - 1]
    if value.slot.parameter.rank or not lanes:
        return shape
    if shape[-len(lanes) :] == lanes:
        return shape[: -len(lanes)]
    return (-(-value.array.size // math.prod(lanes)),)


def _sample_uniform(slot: Slot, like: Value | None) -> Array:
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
