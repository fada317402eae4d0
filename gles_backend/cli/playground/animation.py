"""GIFs: an output after each step of a simulation, or the slices of a volume."""

from __future__ import annotations

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from ...errors import ArgumentError
from .. import files
from ..files import Array
from .slots import Slot

MAX_FRAMES = 100
_MILLISECONDS = 40
_LARGEST_SIDE, _SMALLEST_SIDE, _CANVAS = 512, 128, 320
_MAX_POINTS = 1 << 16


def is_gif(path: str) -> bool:
    return path.lower().endswith(".gif")


def frame_of(slot: Slot, array: Array) -> Array:
    """As much of an output as a frame shows: (N, 2) points, or (H, W, C) pixels."""
    if slot.is_vectors and array.ndim == 2:
        return array[:: -(-len(array) // _MAX_POINTS) or 1, :2].astype(np.float64)
    array = slot.with_all_axes(array)
    if slot.is_volume and len(array):
        array = array[len(array) // 2]
    pixels = files.as_pixels(array, slot.has_channels_last(array))
    if pixels is None:
        raise ArgumentError(
            f"{slot.name} has the shape {array.shape}, but a GIF shows a picture, a volume or an "
            "array of vectors as points; write a .npy file"
        )
    step = -(-max(pixels.shape[:2]) // _LARGEST_SIDE)
    return pixels[::step, ::step].copy()


def save_gif(file: BinaryIO, frames: Sequence[Array]) -> None:
    from PIL import Image

    images = []
    for pixels in _drawn(frames) if frames[0].ndim == 2 else frames:
        # Simulations keep their state in the last channel as often as opacity, so it is left out.
        colours = np.zeros((*pixels.shape[:2], 3), np.uint8)
        colours[..., : 3 if pixels.shape[2] == 1 else pixels.shape[2]] = files.as_bytes(
            pixels[..., :3]
        )
        zoom = -(-_SMALLEST_SIDE // max(pixels.shape[:2]))
        images.append(Image.fromarray(colours.repeat(zoom, 0).repeat(zoom, 1)))
    images[0].save(
        file, "GIF", save_all=True, append_images=images[1:], duration=_MILLISECONDS, loop=0
    )


def _drawn(frames: Sequence[Array]) -> list[Array]:
    """Draw each frame's points on a square that fits those of all frames, with y upwards."""
    frames = [points[np.isfinite(points).all(1)] for points in frames]
    every = np.concatenate(frames)
    low, high = (every.min(0), every.max(0)) if len(every) else (np.zeros(2), np.ones(2))
    side = (high - low).max() or 1
    pictures = []
    for points in frames:
        x, y = np.rint(((points - (low + high) / 2) / side + 0.5) * (_CANVAS - 2)).astype(int).T
        picture = np.zeros((_CANVAS, _CANVAS, 1), bool)
        for across, up in np.ndindex(2, 2):
            picture[_CANVAS - 1 - y - up, x + across] = True
        pictures.append(picture)
    return pictures
