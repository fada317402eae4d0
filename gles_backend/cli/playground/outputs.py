"""`-o`: which output goes to which file, and in what form."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from .. import files
from ..files import Array
from .animation import MAX_FRAMES, frame_of, is_gif, save_gif
from .expect import find_output
from .request import Request
from .slots import Slot, SlotValue


@dataclass
class Destination:
    """An output file. A struct has several `values`, and an animated GIF collects `frames`."""

    path: str
    values: list[SlotValue]
    is_animated: bool = False
    frames: list[Array] = field(default_factory=list)

    def save(self, file: BinaryIO, results: dict[str, Array]) -> None:
        slot = self.values[0].slot
        array = results[slot.name]
        if len(self.values) > 1:
            np.save(file, _structured(self.values, results), allow_pickle=False)
        elif self.is_animated:
            save_gif(file, self.frames)
        elif is_gif(self.path) and slot.is_volume:
            step = -(-len(array) // MAX_FRAMES)
            save_gif(file, [frame_of(slot, layer[None]) for layer in array[::step]])
        else:
            files.save(file, self.path, *_as_saved(self.path, slot, array))

    def remark(self, results: dict[str, Array]) -> str:
        name = self.values[0].slot.name
        array = results[name]
        if self.is_animated:
            return f" ({len(self.frames)} frames)"
        white = files.white_level(array.dtype)
        lost = (
            0 if files.is_npy(self.path) else np.count_nonzero(~((array >= 0) & (array <= white)))
        )
        return f" ({lost} values of {name} were clipped to 0..{white})" if lost else ""


def find_destinations(request: Request, values: dict[str, SlotValue]) -> list[Destination]:
    """Match each -o with its output. This raises before the run if a file could not hold it."""
    found = []
    for name, path in request.outputs:
        fields = [
            v for v in values.values() if v.slot.is_output and v.slot.name.startswith(f"{name}.")
        ]
        if len(fields) > 1 and files.is_npy(path):
            found.append(Destination(path, fields))
            continue
        output = find_output("-o", name, values)
        is_animated = is_gif(path) and request.repeat > 1
        if is_animated or (is_gif(path) and output.slot.is_volume):
            frame_of(output.slot, output.array)
        else:
            files.require_shape_fits(path, *_as_saved(path, output.slot, output.array))
        found.append(Destination(path, [output], is_animated))
    return found


def _as_saved(path: str, slot: Slot, array: Array) -> tuple[Array, bool]:
    """The array for a file, and whether its channels are its last axis."""
    return array if files.is_npy(path) else slot.with_all_axes(array), slot.has_channels_last(array)


def _structured(values: list[SlotValue], results: dict[str, Array]) -> Array:
    """Each field under what follows the struct's own name, such as `at` or `a[1].b`."""
    first = values[0].slot
    rank = results[first.name].ndim - len(first.shape) + 1 if first.is_open else 0
    arrays: dict[str, Any] = {v.slot.name.partition(".")[2]: results[v.slot.name] for v in values}
    dtype = [(name, array.dtype, array.shape[rank:]) for name, array in arrays.items()]
    whole = np.zeros(results[first.name].shape[:rank], dtype)
    for name, array in arrays.items():
        whole[name] = array
    return whole
