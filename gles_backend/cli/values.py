"""The NAME=VALUE words of a command line."""

from __future__ import annotations

import math
import os
import re
import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from ..errors import ArgumentError, require_within
from ..tensor import dtypes
from ..tensor.dtypes import DType, require_in_range
from ..tensor.layout import MAX_RANK
from . import files, frames
from .files import Array

GENERATORS = ("random", "zeros", "ones", "arange")
_REAL = [name for name in dtypes.NAMES if name != "complex64"]
DTYPES = (*_REAL, "float64")
SYNTAX = (
    "a .npy file, an image, a raw frame such as frame.yuv:nv12:1920x1080, numbers such as 1.5 or "
    "1,2,3, or a generator such as random:3x55x55 (also zeros, ones and arange); a suffix such as "
    ":uint8 picks the dtype, and photo.png:rgba interleaves the channels"
)

_NAMED = re.compile(r"[A-Za-z_][\w.\[\]]*=")
_SHAPE = re.compile(r"[0-9]{1,18}(?:x[0-9]{1,18})*")


def split_assignments(words: Iterable[str], form: str = "NAME=VALUE") -> dict[str, str]:
    """Each word's name and text, in order."""
    assignments: dict[str, str] = {}
    for word in words:
        name, _, text = word.partition("=")
        if not name or not text:
            raise ArgumentError(f"{word!r} is not of the form {form}")
        if name in assignments:
            raise ArgumentError(f"{name} was given twice")
        # Not every shell expands a tilde after an equals sign.
        assignments[name] = os.path.expanduser(text) if text.startswith("~/") else text
    return assignments


def is_assignment(word: str) -> bool:
    """Whether a word starts with NAME=, and is not a path that has an equals sign in it.

    A new file such as `rate=2.npy` looks like both, and has to be written as `./rate=2.npy`.
    """
    first = word.partition(os.sep)[0]
    is_there = os.path.exists(first) or os.path.exists(first.rpartition(":")[0])
    return bool(_NAMED.match(word)) and not is_there


def split_dtype(text: str) -> tuple[str, DType | None]:
    """A value without its suffix, and the dtype that the suffix names."""
    body, colon, suffix = text.rpartition(":")
    if not colon or os.path.exists(text) or frames.parse(text) or _split_rgba(text)[1]:
        return text, None
    if suffix in DTYPES:
        return body, np.dtype(suffix)
    is_generator = ":" in body and body.partition(":")[0] in GENERATORS
    if is_generator or os.path.isfile(body) or parse_numbers(body) or frames.parse(body):
        raise ArgumentError(
            f"in {text}, {suffix!r} is no dtype; use {', '.join(_REAL)}, or rgba for an image"
        )
    return text, None


def _split_rgba(text: str) -> tuple[str, bool]:
    """An image's path without the suffix for interleaved pixels, and whether it had one."""
    path = text.removesuffix(":rgba")
    has_suffix = path != text and not os.path.exists(text) and not files.is_npy(path)
    return (path, True) if has_suffix and "." in path else (text, False)


def parse_numbers(text: str) -> list[float] | None:
    """`1`, `1,2.5`, `(1, 2)` or `true` as numbers, or None for any other text."""
    try:
        return [_number(word.strip().lower()) for word in text.strip("[]() ").split(",")]
    except ValueError:
        return None


def _number(word: str) -> float:
    if word in ("true", "false"):
        return word == "true"
    if re.fullmatch(r"[-+]?(?:0x[0-9a-f]{1,16}|[0-9]{1,20})u?", word):
        return int(word.removesuffix("u"), 16 if "x" in word else 10)
    return float(re.sub(r"(?<=[0-9.])f$", "", word))


def path_of(text: str) -> str:
    """The file that a value would come from."""
    body, _ = split_dtype(text)
    return frame.path if (frame := frames.parse(body)) else _split_rgba(body)[0]


def is_image(text: str, or_rgba: bool = False) -> bool:
    """Whether it names an image file. One with the suffix `:rgba` counts only with `or_rgba`."""
    body, _ = split_dtype(text)
    body = _split_rgba(body)[0] if or_rgba else body
    return os.path.isfile(body) and not files.is_npy(body) and parse_numbers(body) is None


def read_value(name: str, text: str, *, dtype: DTypeLike = "float32", rgba: bool = False) -> Array:
    """The array that `text` stands for.

    `dtype` is for values with neither a suffix nor a dtype of their own, as a .npy file has. An
    image is (C, H, W), or (H, W, 4) with `rgba` or that suffix. Random values depend only on
    `name`.
    """
    body, suffix = split_dtype(text)
    body, has_suffix = _split_rgba(body)
    target = np.dtype(dtype) if suffix is None else suffix
    generator, colon, shape = body.partition(":")
    if numbers := parse_numbers(body):
        array = np.array(numbers, object)
        return convert(name, array if len(numbers) > 1 else array.reshape(()), target)
    if frame := frames.parse(body):
        levels = frames.read(frame)
        if target.kind == "f":
            return (levels / np.float32(np.iinfo(levels.dtype).max)).astype(target)
        return levels if suffix is None else convert(name, levels, suffix)
    if not os.path.exists(body):
        if generator in GENERATORS:
            return generate(name, generator, _parse_shape(text, generator, shape), target)
        if "." not in body or (colon and _SHAPE.fullmatch(shape)):
            raise ArgumentError(f"{name} is {text!r}, but there is no such file; give {SYNTAX}")
    if files.is_npy(body):
        array = files.read_npy(body)
        return array if suffix is None else convert(name, array, suffix)
    frames.require_header(body)
    planes, depth = files.read_image_and_depth(body)
    pixels = files.as_rgba(planes) if rgba or has_suffix else planes
    if depth == 16 and target.kind in "iu" and target.itemsize > 2:
        return from_fractions(pixels, dtypes.UINT16).astype(target)
    return from_fractions(pixels, target)


def from_fractions(fractions: Array, dtype: DType) -> Array:
    """Convert an image in 0..1 to `dtype`, scaling it to the white level of an integer dtype."""
    if dtype.kind != "f":
        fractions = np.rint(np.nan_to_num(fractions).clip(0, 1) * files.white_level(dtype))
    return fractions.astype(dtype, copy=False)


def _parse_shape(text: str, generator: str, shape: str) -> tuple[int, ...]:
    if not _SHAPE.fullmatch(shape):
        raise ArgumentError(f"{text!r} has no shape; write it as in {generator}:3x55x55")
    return tuple(map(int, shape.split("x")))


def generate(name: str, generator: str, shape: tuple[int, ...], dtype: DType) -> Array:
    """`random` covers 0..1 in floats and 0..255 in integers. `arange` wraps where it must."""
    require_within(f"the rank of {name}", len(shape), MAX_RANK, "for a value")
    count = math.prod(max(length, 1) for length in shape)
    require_within(f"the number of elements in {name}", count, files.MAX_ELEMENTS, "for a value")
    if generator == "arange":
        with np.errstate(over="ignore"):
            return np.arange(math.prod(shape), dtype=np.uint32).astype(dtype).reshape(shape)
    if generator != "random":
        return (np.zeros if generator == "zeros" else np.ones)(shape, dtype)
    random = np.random.default_rng(zlib.crc32(os.fsencode(name)))
    if dtype.kind == "f":
        return random.random(shape, np.float32).astype(dtype, copy=False)
    bits = random.integers(0, 2 if dtype.kind == "b" else 256, shape, np.uint8)
    return bits.astype(dtype, copy=False)


def convert(name: str, array: Array, dtype: DType) -> Array:
    """Floats round; an integer dtype takes only values that it holds."""
    if array.dtype.names:
        raise ArgumentError(f"{name} is a structured array, so it takes no dtype suffix")
    with np.errstate(all="ignore"):
        if dtype.kind in "iu" and array.size:
            real = array.astype(np.float64)
            if not (np.isfinite(real) & (real == np.trunc(real))).all():
                raise ArgumentError(f"{name} is {dtype}, so it takes whole numbers only")
            try:
                ends = np.array([array.min(), array.max()], object)
                require_in_range(int(ends[0]), int(ends[1]), dtype)
            except ArgumentError as error:
                raise ArgumentError(f"in {name}, {error}") from None
        return array.astype(dtype)
