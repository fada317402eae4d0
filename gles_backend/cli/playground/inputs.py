"""An array for every slot: the user's value, sample data, or room for an output."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...kernel import elements, images
from ...kernel.compiled import Compiled
from ...tensor.dtypes import DType, host_array
from .. import values
from ..files import Array
from .request import Request
from .sampling import blank_output, sample, sample_uniform
from .slots import Slot, SlotValue


def gather(request: Request, compiled: Compiled, slots: list[Slot]) -> dict[str, SlotValue]:
    """The values by name, in the shader's order."""
    found = _given(request, compiled, slots)
    missing = [s for s in slots if s.name not in found and (s.parameter.is_required or s.is_output)]
    for slot in slots:
        if slot.name == request.clock and slot.name not in found:
            found[slot.name] = SlotValue(slot, np.ones(slot.shape, slot.dtype), "")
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
        found[slot.name] = sample(slot, like, compiled, request)
    like = _first_input(slots, found) or like
    for slot in missing:
        if slot.is_output and slot.name not in found:
            model = _first_input(_peers(slot, slots), found) or like
            found[slot.name] = blank = blank_output(slot, model, compiled, request)
            like = like or (blank if slot.is_open else None)
    for slot in needed:
        if slot.is_uniform:
            found[slot.name] = SlotValue(slot, sample_uniform(slot, like), "a sample")
    return {slot.name: found[slot.name] for slot in slots if slot.name in found}


def with_sample_launch(request: Request, found: dict[str, SlotValue]) -> Request:
    """Let sample data set the global size, where a table of fixed length would disagree."""
    arrays = [value.slot for value in found.values() if not value.slot.is_uniform]
    sized = [slot.parameter.name for slot in arrays if slot.is_open]
    has_table = any(slot.parameter.kind == "tensor" and not slot.is_open for slot in arrays)
    is_open = request.global_size is None and request.groups is None
    if is_open and has_table and sized and not request.values.keys() & sized:
        return replace(request, global_size=sized[0])
    return request


def _given(request: Request, compiled: Compiled, slots: list[Slot]) -> dict[str, SlotValue]:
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
        found[slot.name] = SlotValue(slot, _fitted(slot, array), text)
    return found


def read_for(slot: Slot, text: str, dtype: DType | None = None) -> Array:
    """A picture is one slice of a volume, or one row of itself."""
    dtype = slot.dtype if dtype is None else dtype
    array = values.read_value(slot.name, text, dtype=dtype, rgba=slot.is_image)
    if slot.is_image and values.is_image(text, or_rgba=True):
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


def _peers(output: Slot, slots: list[Slot]) -> list[Slot]:
    """The textures with an output image's axes. A buffer or a volume may be a lookup table."""
    images = [slot for slot in slots if slot.is_image and len(slot.shape) == len(output.shape)]
    return images if output.is_image else []


def _first_input(slots: list[Slot], found: dict[str, SlotValue]) -> SlotValue | None:
    ordered = (found[slot.name] for slot in slots if slot.name in found and slot.is_open)
    return next((value for value in ordered if value.is_input), None)
