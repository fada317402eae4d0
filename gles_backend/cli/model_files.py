"""What `model` and `export` share: a model's file, and its inputs from the command line."""

from __future__ import annotations

import argparse
import math
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import ArgumentError, require_within
from ..tensor.dtypes import DType
from . import files, values
from .files import Array

if TYPE_CHECKING:
    from ..onnx.graph import Graph, Port

_CHANNEL_COUNTS = (1, 3, 4)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision", choices=["float32", "float16"], help="of the weights and values within it"
    )
    parser.add_argument(
        "--narrow-doubles", action="store_true", help="compute an ONNX model's float64 in float32"
    )
    images = parser.add_argument_group("images, which are read in 0..1")
    images.add_argument(
        "--fit", action="store_true", help="scale and crop them to the size that the model takes"
    )
    images.add_argument("--mean", metavar="R,G,B", help="subtract this from each channel")
    images.add_argument("--std", metavar="R,G,B", help="then divide by this")


class ModelFile:
    """A session for a file of either format. The file's contents count before its name.

    `quantization` has the scale and zero point of each input and output that holds codes. Only
    TFLite files state those.
    """

    def __init__(self, path: str, options: argparse.Namespace, finite: bool = False) -> None:
        from ..onnx.diagnostics import SteppedSession

        self._options, self.precision = options, options.precision or "float32"
        self.is_tflite = _is_tflite(path)
        graph, self.quantization = _translated(path) if self.is_tflite else (None, {})
        self.session = SteppedSession(
            graph or path,
            finite=finite,
            precision=self.precision,
            narrow_doubles=options.narrow_doubles,
        )

    def describe_codes(self, name: str) -> str:
        if name not in self.quantization:
            return ""
        scale, zero = self.quantization[name]
        return f"scale {np.float32(scale)!s}, zero point {zero}"

    def example_feeds(self) -> dict[str, Array]:
        """Without inputs, each open length is 1. Floats and bytes are random, and indices are 0."""
        ports, feeds = self.session.get_inputs(), {}
        if self._options.inputs or any(port.shape is None for port in ports):
            return self.read_feeds()
        self._require_image_for_options([])
        for port in ports:
            shape = tuple(n if isinstance(n, int) else 1 for n in port.shape or ())
            dtype = self.session.input_dtype(port.name)
            generator = "random" if dtype.kind == "f" or dtype.itemsize == 1 else "zeros"
            feeds[port.name] = values.generate(port.name, generator, shape, dtype)
        return feeds

    def read_feeds(self) -> dict[str, Array]:
        given = by_name(self._options.inputs, self.session.get_inputs(), "input")
        ports = {port.name: port for port in self.session.get_inputs()}
        if given.keys() != ports.keys():
            wanted = ", ".join(
                f"{port.name} as {port.type} {format_shape(port)}".rstrip()
                for port in ports.values()
            )
            raise ArgumentError(
                f"the model takes {wanted or 'no inputs'}, but got {', '.join(given) or 'none'}"
            )
        self._require_image_for_options([*given.values()])
        return {name: self._read_feed(ports[name], text) for name, text in given.items()}

    def _require_image_for_options(self, texts: Sequence[str]) -> None:
        options = self._options
        if (options.fit or options.mean or options.std) and not any(map(values.is_image, texts)):
            raise ArgumentError("--fit, --mean and --std apply to images, but no input is one")

    def _read_feed(self, port: Port, text: str) -> Array:
        (body, suffix), name, shape = values.split_dtype(text), port.name, port.shape or []
        dtype = self.session.input_dtype(name) if suffix is None else suffix
        if values.is_image(text):
            array = self._read_image(body, port, dtype)
        else:
            array = values.read_value(name, text, dtype=dtype)
            if array.itemsize == 8 and (array.dtype.kind == "f") == (dtype.kind == "f"):
                array = values.convert(name, array, dtype)  # NumPy's defaults are seldom meant
        # Only a .npy file has the batch axes itself.
        return array if files.is_npy(body) else array[(None,) * (len(shape) - array.ndim)]

    def _read_image(self, path: str, port: Port, dtype: DType) -> Array:
        """As (C, H, W), or as (H, W, C) if the model's shape says so."""
        options, codes = self._options, self.quantization.get(port.name)
        channels, height, width = (None, None, None, *(port.shape or ()))[-3:]
        is_channels_last = width in _CHANNEL_COUNTS and channels not in _CHANNEL_COUNTS
        if is_channels_last:
            height, width, channels = channels, height, width
        planes = _with_channels(path, files.read_image(path), channels)
        if isinstance(height, int) and isinstance(width, int):
            if options.fit:
                planes = _fitted(planes, width, height)
            elif planes.shape[1:] != (height, width):
                raise ArgumentError(
                    f"{path} is {planes.shape[2]}x{planes.shape[1]}, but the model takes "
                    f"{width}x{height}; --fit scales and crops it"
                )
        elif options.fit:
            raise ArgumentError("--fit needs a model that fixes the height and width of its image")
        if is_normalized := options.mean or options.std:
            if dtype.kind != "f" and not codes:
                raise ArgumentError(f"--mean and --std give floats, but the model takes {dtype}")
            planes = _normalized(planes, options.mean or "0", options.std or "1")
        pixels = np.moveaxis(planes, 0, -1) if is_channels_last else planes
        if codes and dtype.kind != "f" and (is_normalized or dtype.itemsize > 1):
            (scale, zero), limits = codes, np.iinfo(dtype)
            return np.asarray((np.rint(pixels / scale) + zero).clip(limits.min, limits.max), dtype)
        if dtype == np.int8:  # black to white span all codes, however the model normalizes them
            return (values.from_fractions(pixels, np.dtype("uint8")) ^ 128).view(dtype)
        return values.from_fractions(pixels, dtype)


def _is_tflite(path: str) -> bool:
    from ..onnx.loading import is_tflite, looks_like_onnx

    head = b""
    if os.path.isfile(path):  # a pipe can be read only once
        with files.explained("read", path), open(path, "rb") as file:
            head = file.read(8)
    return is_tflite(head) or (path.lower().endswith(".tflite") and not looks_like_onnx(head))


def _translated(path: str) -> tuple[Graph, dict[str, tuple[float, int]]]:
    from ..tflite.reader import read
    from ..tflite.translation import translate

    model = read(path)
    translation, tensors = translate(model, keeps_state=False), model.subgraphs[0].tensors
    return translation.graph, {
        name: (float(own.scales[0]), int(own.zeros[0]))
        for index, name in (translation.inputs | translation.outputs).items()
        if (own := tensors[index].quantization)
        and len(own.scales) == 1
        and tensors[index].dtype.kind in "iu"
    }


def by_name(words: Sequence[str], ports: Sequence[Port], role: str) -> dict[str, str]:
    """A model's names may hold any character, so those that it has are tried first."""
    if len(ports) == 1:
        own = f"{ports[0].name}="
        words = [w if w.startswith(own) or values.is_assignment(w) else own + w for w in words]
    listed = ", ".join(port.name for port in ports) or "none"
    form = "NAME=VALUE" if role == "input" else "NAME=FILE"
    return values.split_assignments(words, f"{form}; the model's {role}s are: {listed}")


def format_shape(port: Port) -> str:
    lengths = ", ".join(str("?" if n is None else n) for n in port.shape or ())
    return "" if port.shape is None else f"({lengths})"


def _with_channels(path: str, planes: Array, channels: int | str | None) -> Array:
    """Convert where that loses nothing: a palette stores grey as colour, for one."""
    if channels not in _CHANNEL_COUNTS:
        return planes
    if channels == 4:
        return np.moveaxis(files.as_rgba(planes), -1, 0)
    if len(planes) in (2, 4):
        raise ArgumentError(
            f"{path} has transparent pixels, but the model takes no alpha; put it on a background"
        )
    if channels == 3:
        return planes.repeat(3 // len(planes), axis=0)
    if (planes != planes[0]).any() and len(planes) > 1:
        raise ArgumentError(f"{path} is in colour, but the model takes one channel; make it grey")
    return planes[:1]


def _fitted(planes: Array, width: int, height: int) -> Array:
    from PIL import Image, ImageOps

    require_within("the model's image", width * height, files.MAX_PIXELS, "in pixels")
    if not width * height:
        return planes[:, :height, :width]
    images = (ImageOps.fit(Image.fromarray(plane), (width, height)) for plane in planes)
    fitted: Array = np.stack([np.asarray(image) for image in images])
    return fitted.clip(planes.min(), planes.max())  # the cubic filter overshoots at edges


def _normalized(planes: Array, mean_text: str, std_text: str) -> Array:
    mean = _per_channel("--mean", mean_text, len(planes))
    std = _per_channel("--std", std_text, len(planes))
    if not std.all():
        raise ArgumentError(f"--std is {std_text}, but an image cannot be divided by 0")
    if mean.max() > 1 >= planes.max(initial=0):  # only a file of floats can be brighter
        raise ArgumentError(
            f"--mean is {mean_text}, but images are read in 0..1; divide --mean and --std by 255"
        )
    return np.asarray((planes - mean) / std)


def _per_channel(option: str, text: str, channels: int) -> Array:
    numbers = values.parse_numbers(text)
    if not numbers or len(numbers) not in (1, channels) or not all(map(math.isfinite, numbers)):
        raise ArgumentError(f"{option} is {text}; give one number, or {channels} between commas")
    return np.array(numbers, np.float32)[:, None, None]


def progress_bar(items: Sequence[Any], stage: str) -> Iterable[Any]:
    from tqdm import tqdm

    return tqdm(items, stage, unit="step", leave=False, disable=None)
