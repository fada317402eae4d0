"""Raw camera frames: files with no header, whose format and size the user states."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

import numpy as np

from ..errors import ArgumentError, require_choice, require_within
from . import files
from .files import Array

# The rows of a frame for every two of its height, and the bytes in a row for each pixel.
FORMATS = {
    **dict.fromkeys(["nv12", "nv21", "i420", "yv12"], (3, 1)),
    **dict.fromkeys(["yuyv", "uyvy", "gray16"], (2, 2)),
    "gray8": (2, 1),
    "rgba": (2, 4),
}
_PLANES = ("y", "u", "v", "uv")
_ENDINGS = (*FORMATS, "yuv", "raw")
_STATED = re.compile(r"(.+?)(?::(\w+))?:([0-9]{1,9})x([0-9]{1,9})(?::([a-z]{1,2}))?")
_EXAMPLE = "frame.yuv:nv12:1920x1080"


class Frame(NamedTuple):
    path: str
    format: str
    width: int
    height: int
    plane: str


def parse(text: str) -> Frame | None:
    """`FILE[:FORMAT]:WIDTHxHEIGHT[:PLANE]`, or None for any other text."""
    found = _STATED.fullmatch(text)
    if not found or os.path.exists(text) or not ("." in found[1] or os.path.isfile(found[1])):
        return None
    form = found[2] or os.path.splitext(found[1])[1][1:]
    return Frame(found[1], form.lower(), int(found[3]), int(found[4]), found[5] or "")


def require_header(path: str) -> None:
    if path.lower().rpartition(".")[2] in _ENDINGS:
        raise ArgumentError(f"{path} has no header; state its format and size, as in {_EXAMPLE}")


def read(frame: Frame) -> Array:
    """The first frame of the file: its bytes in rows as they are stored, or one plane."""
    path, form, width, height, plane = frame
    if form not in FORMATS:
        raise ArgumentError(
            f"{path} needs one of the formats {', '.join(FORMATS)}, as in {_EXAMPLE}"
        )
    is_grey, (rows, pixel_bytes) = form.startswith("gray"), FORMATS[form]
    is_subsampled = not is_grey and form != "rgba"
    if plane and form == "rgba":
        raise ArgumentError(f"{path} is rgba, which has no planes; leave out :{plane}")
    if plane:
        require_choice(f"the plane of {path}", plane, _PLANES[: 1 if is_grey else None])
    require_within(
        f"the number of pixels in {path}", width * height, files.MAX_PIXELS, "for an image"
    )
    if not width * height or (width % 2 and is_subsampled) or height * rows % 2:
        raise ArgumentError(f"no {form} frame is {width}x{height}; give WIDTHxHEIGHT, both even")
    shape = height * rows // 2, width * pixel_bytes
    with files.explained("read", path):
        size, needed = os.path.getsize(path), shape[0] * shape[1]
        if not size or size % needed:
            raise ValueError(
                f"it has {size} bytes, but a {form} frame of {width}x{height} has {needed}. If "
                "its rows are padded, give their length as the width"
            )
        data = np.fromfile(path, np.uint8, needed).reshape(shape)
    if form == "rgba":
        return data.reshape(height, width, 4)
    if form == "gray16":
        return data.view("<u2").astype(np.uint16)
    return np.ascontiguousarray(_plane(data, frame)) if plane and not is_grey else data


def _plane(data: Array, frame: Frame) -> Array:
    """`uv` is (H, W, 2) with U first, in whatever order the format stores them."""
    form, width, height = frame.format, frame.width, frame.height
    if form in ("yuyv", "uyvy"):
        first = int(form == "uyvy")
        luma, chroma = data[:, first::2], data[:, 1 - first :: 2].reshape(height, -1, 2)
    elif form in ("nv12", "nv21"):
        luma, chroma = data[:height], data[height:].reshape(-1, width // 2, 2)
    else:
        luma, chroma = data[:height], np.moveaxis(data[height:].reshape(2, -1, width // 2), 0, -1)
    chroma = chroma[..., ::-1] if form in ("nv21", "yv12") else chroma
    return {"y": luma, "u": chroma[..., 0], "v": chroma[..., 1], "uv": chroma}[frame.plane]
