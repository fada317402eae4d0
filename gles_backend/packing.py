"""NumPy versions of the shaders' packing helpers, to and from uint32 words on the last axis."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import ArgumentError
from .tensor.dtypes import INT32, UINT32, as_numpy, require_in_range

__all__ = ["pack_half", "pack_u8", "unpack_half", "unpack_u8"]


def pack_half(values: ArrayLike) -> NDArray[np.uint32]:
    """Pack `values` as two float16 in each word, the first in the low bits.

    As in a shader, they are converted to float32 first.

    >>> hex(gb.packing.pack_half([1.0, -2.0])[0])
    '0xc0003c00'
    """
    with np.errstate(over="ignore", invalid="ignore"):
        return _pack(_numbers(values, "fiub").astype(np.float32).astype("<f2"))


def unpack_half(words: ArrayLike) -> NDArray[np.float16]:
    """Unpack the two float16 in each of `words`.

    >>> gb.packing.unpack_half([0xC0003C00])
    array([ 1., -2.], dtype=float16)
    """
    return _words(words).view("<f2")


def pack_u8(values: ArrayLike) -> NDArray[np.uint32]:
    """Pack the low bytes of integer `values`, four in each word, the first in the low bits.

    >>> hex(gb.packing.pack_u8([1, 2, 3])[0])
    '0x30201'
    """
    return _pack(_numbers(values, "iub").astype(np.uint8))


def unpack_u8(words: ArrayLike) -> NDArray[np.uint8]:
    """Unpack the four bytes in each of `words`.

    >>> gb.packing.unpack_u8([0x04030201])
    array([1, 2, 3, 4], dtype=uint8)
    """
    return _words(words).view(np.uint8)


def _numbers(values: ArrayLike, kinds: str) -> NDArray[Any]:
    array = np.atleast_1d(as_numpy(values))
    if array.dtype.kind not in kinds and array.size:
        raise ArgumentError(f"give {'numbers' if 'f' in kinds else 'integers'}, not {array.dtype}")
    return array


def _pack(lanes: NDArray[Any]) -> NDArray[np.uint32]:
    missing = -lanes.shape[-1] % (4 // lanes.itemsize)
    whole = np.pad(lanes, [(0, 0)] * (lanes.ndim - 1) + [(0, missing)])
    return np.ascontiguousarray(whole).view("<u4")


def _words(words: ArrayLike) -> NDArray[np.uint32]:
    array = _numbers(words, "iu")
    if array.size and array.itemsize == 8:  # a word may be given as an int32
        require_in_range(min(array.min().item(), 0), 0, INT32)
        require_in_range(0, max(array.max().item(), 0), UINT32)
    return array.astype("<u4", order="C")
