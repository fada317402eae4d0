"""The discrete Fourier transform along one axis, of any length and any view.

A length whose prime factors all have a butterfly uses Stockham's algorithm. Any other becomes a
convolution with a chirp (Bluestein's algorithm), by two transforms of a power of two. Padding,
cropping, scaling and the chirp are fused into the first load and the last store.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ...errors import require_within
from ...gl.device import Device, driver_of
from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...runtime.recording import allocate
from ...runtime.split import pieces
from ...tensor.access import as_strided, unpadded
from ...tensor.dtypes import COMPLEX64, FLOAT32
from ...tensor.layout import power_of_two
from ...tensor.tensor import Tensor
from ..axes import binding_room, divisor, has_vectors, take
from ..elementwise.formula import as_dtype, constant
from ..layout.shapes import moveaxis
from .passes import Pass, passes_for

_WORK_PER_POINT = 48  # in multiply-adds, for one stage


@dataclass(frozen=True)
class _Buffer:
    """The input or output of a pass, as (z, y, points), and the work fused into accessing it."""

    tensor: Tensor
    is_conjugated: bool = False
    period: int = 0  # if it is a real signal's spectrum, or half of one, the length of the whole
    factors: Tensor | None = None  # loads are multiplied by these, and stores by their conjugates
    scale: float = 1.0
    is_packed: bool = False  # whether it is a real signal, viewed as complex numbers


def transform(
    x: Tensor,
    axis: int,
    length: int,
    *,
    is_inverse: bool = False,
    scale: float = 1.0,
    from_half: bool = False,
    to_half: bool = False,
) -> Tensor:
    """`scale` times the transform of `x`, which is first cropped or padded to `length`.

    With `to_half`, `x` is real, and only the first `length // 2 + 1` results are kept. With
    `from_half`, it is such a half, and the result is real.
    """
    length, half = int(length), int(length) // 2 + 1
    shape = (*x.shape[:axis], half if to_half else length, *x.shape[axis + 1 :])
    out = allocate(shape, FLOAT32 if from_half else COMPLEX64)
    if not out.size or not x.size:
        out[...] = 0
        return out
    x = take(unpadded(x), axis, 0, half if from_half else length)
    x = as_dtype(x, COMPLEX64 if x.dtype.kind == "c" else FLOAT32)
    is_smooth = passes_for(length, x.device, by_columns=False) is not None
    padded = length if is_smooth else power_of_two(2 * length - 1)
    room = min(x.device.limits.storage_block_bytes // 8, 1 << 28)
    what = f"the number of points that a transform of length {length} works on"
    require_within(what, padded, room, "for one binding")

    # If the points of one transform span more than a binding, it runs on a contiguous copy.
    src, dst = moveaxis(x, axis, -1), moveaxis(out, axis, -1)
    rows = dst if _fits(dst) else allocate(dst.shape, dst.dtype)
    batches = _fits(src) and _as_batches(src, rows)
    if not batches:
        src = moveaxis(x.copy(), axis, -1)
        batches = _as_batches(src if _fits(src) else src.copy(), rows)
    assert batches
    has_real_input = x.dtype == FLOAT32 and not from_half
    for source, target in pieces(batches, 2, most=room // padded):
        first = _Buffer(source, is_inverse, length * from_half)
        last = _Buffer(target, is_inverse, length * has_real_input, scale=scale)
        is_real = to_half or from_half
        if is_real and (packed := _packed_pass(source if to_half else target, length)):
            _packed_real(packed, first, last)
        elif is_smooth:
            _stockham(first, last, length)
        else:
            _bluestein(first, last, length, padded)
    if rows is not dst:
        dst[...] = rows
    return out


def _fits(x: Tensor) -> bool:
    """Whether the points of one transform, along the last axis, fit a binding."""
    return _is_along_rows(x) or x.shape[-1] * abs(x.strides[-1]) <= binding_room(x.device.limits)


def _is_along_rows(x: Tensor) -> bool:
    """Whether the points along the last axis are contiguous, in either direction, or broadcast."""
    return abs(x.strides[-1]) <= x.dtype.itemsize


def _as_batches(src: Tensor, dst: Tensor) -> list[Tensor] | None:
    """View both as (z, y, points), or return None if the other axes do not merge into two."""
    axes: list[tuple[int, int, int]] = []
    for count, start, to in zip(src.shape[:-1], src.strides, dst.strides, strict=False):
        if count > 1 and axes and axes[-1][1:] == (count * start, count * to):
            axes[-1] = (axes[-1][0] * count, start, to)
        elif count > 1:
            axes.append((count, start, to))
    if len(axes) > 2:
        return None
    shape, *strides = zip(*[(1, 0, 0), (1, 0, 0), *axes][-2:], strict=True)
    return [
        as_strided(x, (*shape, x.shape[-1]), (*own, x.strides[-1]))
        for x, own in zip((src, dst), strides, strict=True)
    ]


def _has_columns(x: Tensor) -> bool:
    """Whether adjacent transforms are closer in memory than the points of one transform."""
    return x.shape[1] > 1 and abs(x.strides[1]) < abs(x.strides[2]) and not _is_along_rows(x)


def _scratch(like: Tensor, length: int) -> _Buffer:
    """A buffer between passes. It has the memory order of `like`, so that accesses coalesce."""
    depth, height, _ = like.shape
    if _has_columns(like):
        return _Buffer(allocate((depth, length, height), COMPLEX64).transpose(0, 2, 1))
    return _Buffer(allocate((depth, height, length), COMPLEX64))


def _stockham(src: _Buffer, dst: _Buffer, length: int) -> None:
    by_columns = _has_columns(src.tensor) or _has_columns(dst.tensor)
    passes, prior_length = passes_for(length, src.tensor.device, by_columns), 1
    assert passes
    for each in passes:
        result = dst if prior_length * each.length == length else _scratch(dst.tensor, length)
        _launch(each, src, result, length, prior_length)
        src, prior_length = result, prior_length * each.length


def _packed_pass(signal: Tensor, length: int) -> Pass | None:
    """The pass that transforms a real signal as half as many complex numbers, if there is one.

    The signal must be contiguous and aligned, and the half-length transform must fit one work group
    and use shared memory.
    """
    is_whole = signal.shape[2] == length and has_vectors(signal, width=2)
    if not is_whole or not family_of(signal.device).stages_tiles:
        return None
    passes = passes_for(length // 2, signal.device, by_columns=False)
    return passes[0] if passes and len(passes) == 1 and passes[0].pitch else None


def _packed_real(chosen: Pass, src: _Buffer, dst: _Buffer) -> None:
    """Compute a real transform as a complex one of half the length. `chosen` is its only pass."""
    if src.period:
        dst = _Buffer(dst.tensor.view(COMPLEX64), scale=dst.scale, is_packed=True)
    else:
        src = _Buffer(src.tensor.view(COMPLEX64), is_packed=True)
        dst = replace(dst, period=0, scale=dst.scale / 2)
    _launch(chosen, src, dst, chosen.length, 1)


def _bluestein(src: _Buffer, dst: _Buffer, length: int, padded: int) -> None:
    """Multiply by the chirp, convolve with its conjugate by two FFTs, and multiply by it again."""
    chirp, response = _chirp_tables(src.tensor.device, length, padded)
    spectrum = _scratch(dst.tensor, padded)
    _stockham(replace(src, factors=chirp), spectrum, padded)
    product = replace(spectrum, is_conjugated=True, factors=response)
    _stockham(product, replace(dst, factors=chirp, is_conjugated=not dst.is_conjugated), padded)


def _chirp_tables(device: Device, length: int, padded: int) -> tuple[Tensor, Tensor]:
    """The chirp exp(-pi i k^2 / length), and the conjugated spectrum of Bluestein's filter.

    The filter is the chirp's conjugate. Both tables depend only on the length, so the host computes
    them once in float64, and all plans share them.
    """
    plans, key = driver_of(device).plans, f"chirp of {length}"
    if not (tables := plans.get(key)):
        places = np.arange(length, dtype=np.int64)
        chirp = np.exp(places * places % (2 * length) * (-1j * np.pi / length))
        taps = np.concatenate([chirp, np.zeros(padded - 2 * length + 1), chirp[:0:-1]])
        response = np.fft.fft(taps, norm="forward")
        tables = tuple(constant(x.astype(COMPLEX64)) for x in (chirp, response))
        plans.put(key, tables, 8 * (length + padded))
    return tables


def _launch(chosen: Pass, src: _Buffer, dst: _Buffer, length: int, prior_length: int) -> None:
    """Run one pass of a transform of `length` points, after passes that covered `prior_length`."""
    (depth, height, src_length), dst_length = src.tensor.shape, dst.tensor.shape[2]
    parts, is_y_first = length // chosen.length, _has_columns(dst.tensor)
    is_shared = chosen.threads > 1
    src_columns = is_shared and (parts > 1 or _has_columns(src.tensor))
    dst_columns = is_shared and (prior_length > 1 or is_y_first)
    lines, group_lines = depth * height * parts, chosen.group_lines(src_columns or dst_columns)
    shader = built_in(
        "fft.cs",
        (group_lines * chosen.threads, 1, 1),
        LENGTH=chosen.length,
        THREADS=chosen.threads,
        POINTS=chosen.points,
        SCHEDULE=chosen.schedule(src.is_packed, chosen.splits_exchange(group_lines)),
        PITCH=chosen.pitch or False,
        SPLIT_EXCHANGE=chosen.splits_exchange(group_lines),
        MULTI_PASS=parts > 1,
        TWIDDLED=prior_length > 1,
        Y_FIRST=parts > 1 and is_y_first,
        SRC_COLUMNS=int(src_columns),
        DST_COLUMNS=int(dst_columns),
        SRC_REAL=src.tensor.dtype == FLOAT32,
        DST_REAL=dst.tensor.dtype == FLOAT32,
        SRC_HERMITIAN=bool(src.period),
        DST_HERMITIAN=bool(dst.period),
        DST_PACKED=dst.is_packed,
        SRC_DENSE=int(src.tensor.strides[2] == src.tensor.dtype.itemsize),
        DST_DENSE=int(dst.tensor.strides[2] == dst.tensor.dtype.itemsize),
        PADDED=src_length < (src.period // 2 + 1 if src.period else length),
        CROPPED=dst_length < length,
        PREMULTIPLY=src.factors is not None,
        POSTMULTIPLY=dst.factors is not None,
    )
    launch(
        shader,
        (-(-lines // group_lines) * group_lines * chosen.threads, 1, 1),
        _WORK_PER_POINT * chosen.points * (len(chosen.radices) + 1),
        8 * group_lines * chosen.pitch,
        src=src.tensor,
        dst=dst.tensor,
        before=src.factors,
        after=dst.factors,
        per_z=divisor(height * parts),
        per_row=divisor(height if is_y_first else parts),
        prior_length=divisor(prior_length),
        lines=lines,
        parts=parts,
        period=src.period or dst.period,
        src_length=src_length,
        dst_length=dst_length,
        angle_step=math.pi / 2 / (prior_length * chosen.length),
        src_sign=-1.0 if src.is_conjugated else 1.0,
        scale=(dst.scale, -dst.scale if dst.is_conjugated else dst.scale),
    )
