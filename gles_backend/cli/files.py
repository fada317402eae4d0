"""Arrays from and to .npy and image files."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError, Error, require_within

MAX_PIXELS = 1 << 26
MAX_ELEMENTS = 1 << 28
_BITS_PER_SAMPLE, _PHOTOMETRIC, _WHITE_IS_ZERO = 258, 262, 0

Array = NDArray[Any]


def is_npy(path: str) -> bool:
    return path.lower().endswith(".npy")


@contextlib.contextmanager
def explained(action: str, path: str) -> Iterator[None]:
    """Turn any exception into an `ArgumentError`, and hide the warnings of image decoders."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Error:
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ArgumentError(f"cannot {action} {path}: {reason.splitlines()[0]}") from None


def read_npy(path: str) -> Array:
    """A .npy file, in C order and native byte order."""
    with explained("read", path):
        try:
            # Mapping it checks the header against the file's length before anything is allocated.
            mapped = np.lib.format.open_memmap(path, "r")
        except ValueError as error:
            raise ValueError(_npy_fault(str(error))) from None
        if mapped.dtype.kind not in "fiub" and not mapped.dtype.names:
            raise ValueError(f"it holds {mapped.dtype.name}; save real numbers or bools")
        require_within(
            f"the number of elements in {path}", mapped.size, MAX_ELEMENTS, "for a value"
        )
        return np.array(mapped, mapped.dtype.newbyteorder("="), order="C")


def _npy_fault(message: str) -> str:
    if "Python objects" in message:
        return "it holds pickled objects, which are never loaded; save an array of numbers"
    if "mmap length" in message or "EOF" in message:
        return "the file is truncated"
    if "magic string" in message:
        return "it is not a .npy file (a pickle or an archive?); write it with numpy.save"
    return f"its header is damaged ({message[:80]})"


def read_image(path: str) -> Array:
    """An upright image as (C, H, W) float32 in 0..1. An alpha channel that is opaque is dropped."""
    return read_image_and_depth(path)[0]


def read_image_and_depth(path: str) -> tuple[Array, int]:
    """What `read_image` gives, and the bits of a channel in the file: 8, 16, or 32 for floats."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    with explained("read", path):
        try:
            opened = Image.open(path)
        except UnidentifiedImageError:
            raise ValueError("it is neither an image nor named .npy") from None
        except Image.DecompressionBombError:
            raise ValueError(f"it exceeds the limit of {MAX_PIXELS} pixels") from None
        with opened:
            count = opened.width * opened.height
            require_within(f"the number of pixels in {path}", count, MAX_PIXELS, "for an image")
            if (deep := _read_deep_colour(path, opened)) is not None:
                return deep, 16
            tags = dict(getattr(opened, "tag_v2", {}))
            image = ImageOps.exif_transpose(opened)
        if image.mode == "F":
            return np.array(image, np.float32)[None], 32
        if image.mode.startswith("I"):  # convert() would clip these at 255
            levels = np.asarray(image)
            if levels.min() < 0 or levels.max() > 65535:
                raise ValueError("its values need more than 16 unsigned bits; save it as .npy")
            # Pillow applies these two tags of a TIFF only up to 8 bits.
            white = 4095 if tags.get(_BITS_PER_SAMPLE) == (12,) else 65535
            levels = white - levels if tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO else levels
            return _with_colour_key(levels[None].astype(np.float32), image) / white, 16
        is_grey = Image.getmodebase(image.mode) == "L" and image.mode not in ("P", "PA")
        planes = np.moveaxis(np.asarray(image.convert("LA" if is_grey else "RGBA")), -1, 0)
        planes = planes[:-1] if planes[-1].min() == 255 else planes
        return planes.astype(np.float32, order="C") / 255, 8


def _read_deep_colour(path: str, opened: Any) -> Array | None:
    """Read 16-bit colour by decoding twice, since Pillow keeps only one byte of each value."""
    from PIL import Image, ImageOps

    def raw_mode(tile: Any) -> str:
        return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)

    def decoded(mode: str) -> Array:
        with Image.open(path) as again:
            again.tile = [
                tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
                for tile in again.tile
            ]
            return np.moveaxis(np.asarray(ImageOps.exif_transpose(again), np.float32), -1, 0)

    mode = raw_mode(opened.tile[0]) if opened.tile else ""
    if mode == "LA;16B":  # four bytes to a pixel, which Pillow would make RGBA
        parts = decoded("RGBA")
        high, low = parts[::2], parts[1::2]
    elif re.fullmatch("RGB[AX]?;16[BLN]", mode):
        is_big = mode[-1] == "B" or (mode[-1] == "N" and sys.byteorder == "big")
        high, low = decoded(mode), decoded(mode[:-1] + ("L" if is_big else "B"))
    else:
        return None
    planes: Array = np.ascontiguousarray(_with_colour_key(256 * high + low, opened) / 65535)
    return planes[:-1] if len(planes) in (2, 4) and planes[-1].min() == 1 else planes


def _with_colour_key(levels: Array, image: Any) -> Array:
    """16-bit planes, with alpha if some pixels have the colour that a PNG calls transparent."""
    key = np.reshape(image.info.get("transparency", -1), (-1, 1, 1))
    is_opaque = (levels != key).any(0, keepdims=True)
    return levels if is_opaque.all() else np.concatenate([levels, is_opaque * np.float32(65535)])


def as_rgba(planes: Array) -> Array:
    """(C, H, W) in 0..1 as (H, W, 4)."""
    texels = np.ones((*planes.shape[1:], 4), planes.dtype)
    has_alpha = len(planes) in (2, 4)
    texels[..., :3] = np.moveaxis(planes[:-1] if has_alpha else planes, 0, -1)
    if has_alpha:
        texels[..., 3] = planes[-1]
    return texels


def white_level(dtype: np.dtype[Any]) -> int:
    """The value that stands for white in an image of this dtype."""
    if dtype.kind in "fb":
        return 1
    return 65535 if dtype == np.uint16 else min(255, np.iinfo(dtype).max)


def as_bytes(pixels: Array) -> Array:
    """Pixels of any dtype as uint8. Values are clipped to black and white, and NaN is black."""
    fractions = np.nan_to_num(pixels.astype(np.float32) / white_level(pixels.dtype))
    return np.asarray(np.rint(fractions.clip(0, 1) * 255), np.uint8)


def as_pixels(array: Array, channels_last: bool = False) -> Array | None:
    """A view as (H, W, C), or None if the array is not shaped like an image."""
    while array.ndim > 3 and len(array) == 1:
        array = array[0]
    if array.size == 0 or array.ndim not in (2, 3) or array.dtype.names:
        return None
    if array.ndim == 2:
        return array[..., None]
    if len(array) <= 4 and not channels_last:
        return np.moveaxis(array, 0, -1)
    return array if array.shape[-1] <= 4 else None


def image_format(path: str) -> str:
    """Pillow's name for the format that a file's extension asks for."""
    from PIL import Image

    name = Image.registered_extensions().get(os.path.splitext(path)[1].lower())
    if name is None or name not in Image.SAVE:
        raise ArgumentError(f"cannot write {path}: its ending is no known format; try .png or .npy")
    return name


def require_array_format(path: str) -> None:
    if not is_npy(path):
        image_format(path)


def require_destinations(paths: Sequence[str]) -> None:
    for path in paths:
        require_writable(path)
    if len({*map(os.path.realpath, paths)}) < len(paths):
        raise ArgumentError(f"one file is named twice among {', '.join(paths)}")


def require_writable(path: str) -> None:
    """Raise now for a file that could not be written once the work is done."""
    with explained("write", path):
        folder = os.path.dirname(os.path.realpath(path))
        if not os.path.isdir(folder):
            raise ValueError(f"there is no folder {folder}")
        if os.path.exists(path) and not os.path.isfile(path):
            raise ValueError("it is not an ordinary file")
        if not os.access(folder, os.W_OK) or (
            os.path.exists(path) and not os.access(path, os.W_OK)
        ):
            raise ValueError("permission denied")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A temporary file that replaces `path` only if the block raises nothing."""
    require_writable(path)
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.part")
    with _removed_afterwards(draft), explained("write", path):
        old = os.stat(target) if os.path.exists(target) else None
        mode = 0o600 if old else 0o666  # nobody may open it before it has the old one's mode
        with open(draft, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old:
                _copy_permissions(old, file.fileno())
            yield file
        os.replace(draft, target)


def _copy_permissions(old: os.stat_result, descriptor: int) -> None:
    """Only root may give a file away, and file systems such as FAT have no modes."""
    for owner, group in (-1, old.st_gid), (old.st_uid, -1):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, group)
    with contextlib.suppress(OSError):
        os.fchmod(descriptor, old.st_mode & 0o777)


@contextlib.contextmanager
def _removed_afterwards(path: str) -> Iterator[None]:
    """Remove a file after the block, even on SIGTERM or SIGHUP, which run no `finally`."""

    def clean_up() -> None:
        with contextlib.suppress(OSError):
            os.remove(path)
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def stop(number: int, _: object) -> None:
        clean_up()
        signal.raise_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    handlers = {n: old for n, old in before.items() if is_main and old is not signal.SIG_IGN}
    try:
        for number in handlers:
            signal.signal(number, stop)
        yield
    finally:
        clean_up()


def require_shape_fits(path: str, array: Array, channels_last: bool = False) -> None:
    if not is_npy(path) and as_pixels(array, channels_last) is None:
        raise ArgumentError(
            f"cannot write {path}: the shape {array.shape} is not (H, W), or (C, H, W) with at "
            "most 4 channels; write a .npy file"
        )


def write_array(path: str, array: Array, channels_last: bool = False) -> None:
    """Write a .npy file, or an image with values clipped to black and white."""
    with replacing(path) as file:
        save(file, path, array, channels_last)


def save(file: BinaryIO, path: str, array: Array, channels_last: bool) -> None:
    """Write to an open file, in the format that `path` names."""
    require_shape_fits(path, array, channels_last)
    pixels = as_pixels(array, channels_last)
    if is_npy(path) or pixels is None:
        np.save(file, array, allow_pickle=False)
    else:
        if channels_last and pixels.shape[-1] == 2:  # red and green, not grey and alpha
            pixels = np.pad(pixels, ((0, 0), (0, 0), (0, 1)))
        _save_image(file, image_format(path), pixels)


def _save_image(file: BinaryIO, kind: str, pixels: Array) -> None:
    from PIL import Image

    is_deep = pixels.dtype == np.uint16 and pixels.shape[-1] == 1 and kind in ("PNG", "TIFF")
    if not is_deep:
        pixels = as_bytes(pixels)
    if kind == "JPEG" and pixels.shape[-1] in (2, 4) and pixels[..., -1].min() == 255:
        pixels = pixels[..., :-1]
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(file, kind)
