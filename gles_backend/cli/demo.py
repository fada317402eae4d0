"""`gles-backend demo`."""

from __future__ import annotations

import argparse
import math
import os
import time

import numpy as np

import gles_backend as gb

from ..text import format_seconds
from . import console, files
from .files import Array
from .samples import sample_picture

SUMMARY = "normalize and multiply a photograph on the device, and compare with NumPy"

_SIZE, _BETA, _KAPPA, _SCALE = 9, 0.25, 0.008, 1.02
_TOLERANCE = 1e-5
_LONGEST_SIDE = 1600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", nargs="?", metavar="IMAGE", help="default: a sample")
    parser.add_argument(
        "-o", "--output", default="demo.png", metavar="FILE", help="default: demo.png"
    )
    console.add_device_options(parser)


def run(options: argparse.Namespace) -> int:
    files.image_format(options.output)
    files.require_writable(options.output)
    source, photo = sample_picture() if options.image is None else _read(options.image)
    if options.image and os.path.realpath(options.image) == os.path.realpath(options.output):
        raise gb.ArgumentError(f"the result would replace {options.image}; give another with -o")
    mask = _vignette(*photo.shape[1:])
    with console.open_device(options) as device:
        print(f"device      {console.describe_device(device)}")
        print(f"image       {source}, {photo.shape[2]} x {photo.shape[1]}")
        tensors = gb.asarray(photo), gb.asarray(mask)
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            tensor = _on_device(*tensors)
            device.synchronize()
            seconds.append(time.perf_counter() - start)
        result = tensor.numpy()
    first, best = map(format_seconds, (seconds[0], min(seconds)))
    print(f"time        {best} ({first} the first time, which compiles the shaders)")
    expected = _with_numpy(photo, mask)
    difference = np.abs(result - expected).max()
    print(f"difference  at most {difference:.1e} from NumPy")
    if not difference <= _TOLERANCE * max(1, np.abs(expected).max()):
        print(f"FAILED: that is more than the {_TOLERANCE} allowed")
        return console.FAILED
    files.write_array(options.output, _side_by_side(photo, result), channels_last=True)
    print(f"wrote       {options.output}")
    return console.SUCCESS


def _read(path: str) -> tuple[str, Array]:
    planes = files.read_image(path)
    factor = math.ceil(max(planes.shape[1:]) / _LONGEST_SIDE)
    colours = np.nan_to_num(planes[: 3 if len(planes) > 2 else 1]).clip(0, 1)
    if factor == 1:
        return path, colours
    from PIL import Image

    reduced = [np.asarray(Image.fromarray(plane).reduce(factor)) for plane in colours]
    return f"{path} at 1/{factor} of its size", np.stack(reduced)


def _vignette(height: int, width: int) -> Array:
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    return np.asarray(1 / (1 + 0.45 * (x**2 + y**2) ** 2), np.float32)


def _on_device(photo: gb.Tensor, mask: gb.Tensor) -> gb.Tensor:
    """Dividing by the brightness nearby lifts the shadows; the mask darkens the corners."""
    lifted = gb.normalization_layer(photo, "in_map_2d", _SIZE, 1.0, _BETA, _KAPPA)
    return gb.pixelwise_mul(lifted, mask, _SCALE, out=lifted)


def _with_numpy(photo: Array, mask: Array) -> Array:
    margin = (_SIZE // 2, _SIZE // 2)
    sums = np.pad(np.square(photo, dtype=np.float64), [(0, 0), margin, margin])
    for axis in (1, 2):
        sums = np.lib.stride_tricks.sliding_window_view(sums, _SIZE, axis).sum(-1)
    return np.asarray(photo / (_KAPPA + sums / _SIZE**2) ** _BETA * mask * _SCALE)


def _side_by_side(before: Array, after: Array) -> Array:
    from PIL import Image, ImageDraw, ImageFont

    height, width = before.shape[1:]
    column = max(width, 320)
    unit = column // 22
    canvas = Image.new("RGB", (2 * column + 3 * unit, height + 9 * unit // 2), "#15181e")
    draw = ImageDraw.Draw(canvas)
    panels = [
        (before, "Before", "the input"),
        (after, "After", "normalization_layer, then pixelwise_mul by a vignette"),
    ]
    for index, (planes, title, caption) in enumerate(panels):
        left, top = unit + index * (column + unit), height + 3 * unit // 2
        canvas.paste(Image.fromarray(files.as_bytes(files.as_rgba(planes))), (left, unit))
        draw.text((left, top), title, "#f2f4f8", ImageFont.load_default(unit))
        draw.text((left, top + 1.35 * unit), caption, "#98a2b3", ImageFont.load_default(0.7 * unit))
    return np.asarray(canvas)
