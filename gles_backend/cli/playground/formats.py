"""The textures with which the playground times a shader and counts its cost.

Results come from float32 arrays, for which the library emulates an image's format in a wider
texture. An app has the declared format, and 8 bits a channel for a photograph or a camera frame.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...gl.textures.texture import FORMATS
from ...kernel.images import image_format
from ...tensor.dtypes import UINT8, DType
from .. import files, values
from .request import Request
from .slots import SlotValue


def in_app_formats(request: Request, given: dict[str, SlotValue]) -> dict[str, SlotValue]:
    """The values whose texture has another dtype in an app, converted to that dtype."""
    dtypes = {name: _app_dtype(value, request) for name, value in given.items()}
    fed = {*request.feeds, *request.feeds.values()}
    linked = [name for name, value in given.items() if fed & {name, value.slot.argument}]
    if len({dtypes[name] for name in linked}) > 1:  # --feed copies only within one dtype
        dtypes |= {name: given[name].array.dtype for name in linked}
    return {
        name: _converted(value, dtypes[name])
        for name, value in given.items()
        if dtypes[name] != value.array.dtype
    }


def describe_formats(given: dict[str, SlotValue]) -> str:
    return ", ".join(
        f"{name} {image_format(value.slot.parameter, value.array.dtype).name}"
        for name, value in given.items()
        if value.slot.is_image
    )


def _app_dtype(value: SlotValue, request: Request) -> DType:
    slot, array = value.slot, value.array
    if not slot.is_image or array.dtype.kind != "f" or "Shadow" in slot.type:
        return array.dtype
    if form := FORMATS.get(slot.parameter.format):
        return np.dtype(form.dtype)
    text = request.values.get(slot.name) or request.values.get(slot.argument, "")
    if files.is_npy(text) or values.split_dtype(text)[1] is not None:
        return array.dtype
    levels = values.from_fractions(array, UINT8) / np.float32(255)
    return UINT8 if np.array_equal(levels.astype(array.dtype), array) else array.dtype


def _converted(value: SlotValue, dtype: DType) -> SlotValue:
    array = value.array
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        array = np.nan_to_num(array.astype(np.float32)).clip(max(limits.min, -1), 1)
        array = np.rint(array * limits.max)
    with np.errstate(over="ignore"):
        return replace(value, slot=replace(value.slot, packing=dtype), array=array.astype(dtype))
