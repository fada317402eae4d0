"""A tensor as text, and in a notebook. Only what is shown is downloaded."""

from __future__ import annotations

import base64
import html
import io
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb

from .access import labelled
from .tensor import Tensor

_MOST_DOWNLOADED = 1 << 16
_EDGE = 3
_SMALLEST_SIDE, _LARGEST_SIDE, _SHOWN_SIDE = 8, 512, 256
_NOT_FINITE = (1, 0, 1)  # magenta


class Picture(NamedTuple):
    png: bytes
    caption: str


def as_html(tensor: Tensor) -> str:
    parts = [f"<code>{html.escape(repr(tensor))}</code>"]
    if picture := as_picture(tensor):
        data = base64.b64encode(picture.png).decode()
        parts += f'<img src="data:image/png;base64,{data}">', f"<small>{picture.caption}</small>"
    parts.append(f"<pre>{html.escape(_values(tensor))}</pre>")
    return "".join(f"<div>{part}</div>" for part in parts)


def as_text(tensor: Tensor) -> str:
    """What NumPy prints for the same elements."""
    if tensor.dtype.names:
        return _values(tensor)
    options = np.get_printoptions()
    if tensor.size <= max(options["threshold"], _MOST_DOWNLOADED):
        text = str(tensor.numpy())
    else:
        text = np.array2string(_corners(tensor, options["edgeitems"]), threshold=0)
    return f"{text} as codes of {tensor.quant}" if tensor.quant else text


def _corners(tensor: Tensor, edge: int) -> NDArray[Any]:
    for axis, length in enumerate(tensor.shape):
        if length > 2 * edge:  # NumPy prints dots in place of the one in the middle
            ends = slice(edge + 1), slice(length - edge, None)
            tensor = gb.concatenate([tensor[(slice(None),) * axis + (end,)] for end in ends], axis)
    return tensor.numpy()


def _values(tensor: Tensor, path: str = "") -> str:
    if names := tensor.dtype.names:
        return "\n".join(_values(tensor[name], f"{path}{name}: ") for name in names)
    is_large = tensor.size > _MOST_DOWNLOADED
    shown, threshold = (_corners(tensor, _EDGE), 0) if is_large else (tensor.numpy(), 100)
    return path + np.array2string(shown, threshold=threshold, edgeitems=_EDGE, prefix=path)


def as_picture(tensor: Tensor) -> Picture | None:
    """That of (H, W), (H, W, C) or (C, H, W) with 1, 3 or 4 channels, perhaps in a batch of 1."""
    from PIL import Image

    while tensor.ndim > 2 and len(tensor) == 1:
        tensor = tensor[0]
    if tensor.ndim == 2:
        tensor = tensor[..., None]
    elif tensor.ndim == 3 and tensor.shape[2] not in (1, 3, 4):
        tensor = tensor.transpose(1, 2, 0)
    is_shaped = tensor.ndim == 3 and tensor.shape[2] in (1, 3, 4)
    if not is_shaped or tensor.dtype.kind not in "biuf" or min(tensor.shape[:2]) < _SMALLEST_SIDE:
        return None
    step = -(-max(tensor.shape[:2]) // _LARGEST_SIDE)
    values = labelled(tensor, None)[::step, ::step].numpy()
    levels, low, high = _levels(values)
    zoom = max(_SHOWN_SIDE // max(levels.shape[:2]), 1)
    Image.fromarray(levels.repeat(zoom, 0).repeat(zoom, 1)).save(file := io.BytesIO(), "PNG")
    return Picture(file.getvalue(), f"black is {low:.6g} and white is {high:.6g}")


def _levels(values: NDArray[Any]) -> tuple[NDArray[np.uint8], float, float]:
    """Values from 0 to 1, or in uint8, keep their brightness. Others are stretched."""
    real = values.astype(np.float64)
    is_finite = np.isfinite(real)
    low, high = 0.0, 255.0 if values.dtype == np.uint8 else 1.0
    if (is_finite & ((real < low) | (real > high))).any():
        low, high = real[is_finite].min(), real[is_finite].max()
    fractions = (np.where(is_finite, real, low) - low) / (high - low or 1)
    if values.shape[2] == 1:
        fractions = fractions.repeat(3, 2)
    fractions[~is_finite.all(2)] = (*_NOT_FINITE, 1)[: fractions.shape[2]]
    return np.rint(255 * fractions).astype(np.uint8), low, high
