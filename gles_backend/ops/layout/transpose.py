"""Tiled transposes: copies between views that are contiguous along different axes."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...runtime.split import pieces
from ...runtime.tuning import tuned
from ...tensor.access import as_strided
from ...tensor.layout import round_up
from ...tensor.tensor import Tensor
from ..axes import has_vectors, in_memory_order
from ..operands import BUFFER_ELEMENTS

_SMALLEST_TILED_SIDE = 16
_WORK_PER_ELEMENT = 8  # in multiply-adds


class _Tile(NamedTuple):
    side: int
    group: int
    is_staged: bool  # in shared memory


def copy_in_tiles(x: Tensor, out: Tensor) -> bool:
    """Copy between views of one shape that do not overlap, if tiles suit them."""
    pair = _as_transposed_images(x, out)
    if pair:
        for dst, src in pieces(pair, 4):
            tile = tuned("transpose", _tiles(dst), [src, dst], lambda t, pair: _launch(t, *pair))
            _launch(tile, src, dst)
    return bool(pair)


def _as_transposed_images(src: Tensor, dst: Tensor) -> list[Tensor] | None:
    """(dst, src) as 4-D views, or None if tiles do not suit them.

    The last axis, x, has the smallest stride of dst, and src is contiguous along the one before, y.
    """
    dst, src = in_memory_order([dst, src])
    axes: list[tuple[int, int, int]] = []
    for length, to, start in zip(dst.shape, dst.strides, src.strides, strict=True):
        if length > 1 and axes and axes[-1][1:] == (length * to, length * start):
            axes[-1] = (axes[-1][0] * length, to, start)
        elif length > 1:
            axes.append((length, to, start))
    if (itemsize := src.dtype.itemsize) == 8:  # at this size, a few elements fill a memory sector
        return None
    rows = next((axis for axis in axes[:-1] if axis[2] == itemsize), None)
    if not rows or len(axes) > 4 or min(rows[0], axes[-1][0]) < _SMALLEST_TILED_SIDE:
        return None
    # The elementwise loop transposes the last two axes well, so only well-filled tiles beat it.
    if family_of(dst.device).stages_tiles and rows is axes[-2]:
        covered = round_up(rows[0], 32) * round_up(axes[-1][0], 32)
        if itemsize < 4 or 5 * rows[0] * axes[-1][0] < 3 * covered:
            return None
    axes.remove(rows)
    shape, *strides = zip(*[(1, 0, 0), (1, 0, 0), *axes[:-1], rows, axes[-1]][-4:], strict=True)
    return [as_strided(t, shape, s) for t, s in zip((dst, src), strides, strict=True)]


def _tiles(dst: Tensor) -> list[_Tile]:
    """The candidates for autotuning, with the GPU family's default first."""
    limits = dst.device.limits
    fits_large_tile = limits.shared_bytes >= 32 << 10 and limits.group_invocations >= 256
    staged = [_Tile(32, 128, True)]
    staged += [_Tile(64, 256, True)] if fits_large_tile and min(dst.shape[-2:]) > 32 else []
    direct = [_Tile(32, 64, False)]
    return staged + direct if family_of(dst.device).stages_tiles else direct + staged


def _launch(chosen: _Tile, src: Tensor, dst: Tensor) -> None:
    *_, depth, height, width = dst.shape
    (tile, group, is_staged), itemsize = chosen, dst.dtype.itemsize
    defines: dict[str, object] = {"DTYPE": f"DTYPE_UINT{8 * itemsize}"}
    if is_staged:
        name, shared = "transpose.cs", 4 * tile * (tile + 1)
        defines |= {"TILE": tile, "WHOLE_WORDS": has_vectors(dst, width=4 // itemsize)}
    else:
        name, shared = "transpose_direct.cs", 0
        for side, is_whole in {"SRC": has_vectors(src, -2), "DST": has_vectors(dst)}.items():
            defines[f"{side}_VECTORS"] = is_whole
            defines[f"{side}_ELEMENT"] = BUFFER_ELEMENTS[4 * itemsize if is_whole else 4][0]
    tiles = (-(-width // tile), -(-height // tile))
    groups = math.prod(tiles) * math.prod(dst.shape[:2])
    launch(
        built_in(name, (group, 1, 1), **defines),
        (groups * group, 1, 1),
        _WORK_PER_ELEMENT * tile * tile // group,
        shared,
        src=src,
        dst=dst,
        size=(width, height),
        tiles=tiles,
        depth=depth,
    )
