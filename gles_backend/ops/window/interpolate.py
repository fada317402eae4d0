"""Resizing by nearest neighbour, by linear interpolation, or through a wider filter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ...errors import ArgumentError, require_choice, require_within
from ...runtime.plan import planned
from ...tensor.dtypes import BOOL, as_numpy
from ...tensor.layout import Shape, as_integers
from ...tensor.tensor import Tensor
from ..axes import per_axis
from ..elementwise.loop import Body
from ..elementwise.result import convert_into
from ..layout.copying import copy_into
from ..operands import Operand, as_float, as_tensor, float_operand, output, require_plain
from .mapped import MAX_PLACE, LinearMap, map_axes
from .resample import average_axis, filter_axis

_HALF = Fraction(1, 2)
# A coordinate this close to a tie counts as one, since rounding the scale may have moved it.
_NUDGE = Fraction(1, 2**30)
# For each rounding mode, what to add to a coordinate so that its floor is the index to take.
_ROUNDINGS = {
    "floor": _NUDGE,
    "ceil": 1 - _NUDGE,
    "round_prefer_floor": _HALF - _NUDGE,
    "round_prefer_ceil": _HALF + _NUDGE,
}
_LINEAR_MODES = {"linear": 1, "bilinear": 2, "trilinear": 3}
_AXES = {**_LINEAR_MODES, "bicubic": 2}  # the modes that interpolate, and how many axes they take
_MOST_LINEAR_AXES = 5
_LONGEST_IN_FLOAT32 = 1 << 22  # on longer axes, float32 coordinates miss by whole elements


@dataclass(frozen=True)
class _Samples:
    line: LinearMap

    def reach(self, first: int, last: int) -> tuple[int, int]:
        low, high = sorted((self.line.floor(first), self.line.floor(last)))
        return low, high + 1

    def uniforms(self) -> dict[str, Any]:
        return self.line.uniforms()


@dataclass(frozen=True)
class _Float32Samples:
    scale: float
    centre: int

    def reach(self, first: int, last: int) -> tuple[int, int]:
        return int(first * self.scale) - 1, int((last + 1) * self.scale) + 1

    def uniforms(self) -> dict[str, Any]:
        return {"half_scale": self.scale / 2, "centre": self.centre}


def interpolate(
    input: Operand,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Resize the axes after batch and channels to `size`, or by `scale_factor`.

    `mode` is "nearest" or "nearest-exact", for any dtype. For floats and integers of up to 16 bits
    it may be "area", or "linear", "bilinear", "trilinear" or "bicubic", which take `antialias`.
    Integers are rounded once, and saturate.

    >>> gb.nn.interpolate([[[[0.0, 4.0]]]], (1, 4), mode="bilinear").numpy().tolist()
    [[[[0.0, 1.0, 3.0, 4.0]]]]
    """
    require_choice("mode", mode, ("nearest", "nearest-exact", "area", *_AXES))
    if antialias and mode not in _AXES:
        raise ArgumentError(f"antialias has no meaning in mode {mode!r}; leave it out")
    if (size is None) == (scale_factor is None):
        raise ArgumentError("give interpolate one of size and scale_factor")
    if align_corners is not None and mode not in _AXES:
        raise ArgumentError(f"align_corners has no meaning in mode {mode!r}; leave it out")
    if recompute_scale_factor and size is not None:
        raise ArgumentError("recompute_scale_factor has no meaning with size; leave it out")
    factors: tuple[float, ...] | None = None
    if type(scale_factor) in (int, float):  # NumPy would take as long as the rest of the call
        factors = (as_float("scale_factor", scale_factor),)
    elif scale_factor is not None:
        given = np.atleast_1d(as_numpy(scale_factor)).tolist()
        factors = tuple(as_float("scale_factor", factor) for factor in given)
    return _interpolate(
        input,
        sizes=None if size is None else as_integers("size", size),
        factors=factors,
        mode=mode,
        align_corners=bool(align_corners),
        recompute=bool(recompute_scale_factor),
        antialias=bool(antialias),
        out=out,
    )


@planned
def _interpolate(
    x: Operand,
    *,
    sizes: Shape | None,
    factors: tuple[float, ...] | None,
    mode: str,
    align_corners: bool,
    recompute: bool,
    antialias: bool,
    out: Tensor | None = None,
) -> Tensor:
    x = as_tensor(x)
    require_plain("interpolate", x)
    old, is_linear = x.shape[2:], mode in _LINEAR_MODES
    if not 1 <= len(old) <= 3 or len(old) != _AXES.get(mode, len(old)) or 0 in old:
        raise ArgumentError(
            f"mode {mode!r} takes batch, channels and {_AXES.get(mode, '1 to 3')} more "
            f"axes that are not empty, but the shape is {x.shape}"
        )
    if factors is not None:
        if len(factors) not in (1, len(old)):
            raise ArgumentError(f"scale_factor is {factors}; give one number or {len(old)}")
        factors *= len(old) // len(factors)
        sizes = tuple(math.floor(n * factor) for n, factor in zip(old, factors, strict=True))
    new = per_axis("the new size", sizes, len(old), 1)
    scales, offsets = [Fraction(1)] * 2, [Fraction(0)] * 2
    for axis, (n, m) in enumerate(zip(old, new, strict=True)):
        if align_corners:
            scale = Fraction(n - 1, m - 1) if m > 1 else Fraction(0)
        elif factors is None or recompute or (n == m and is_linear):
            scale = Fraction(n, m)
        else:
            scale = 1 / Fraction(factors[axis])
        scales.append(scale)
        # With antialias, PyTorch centres its samples even where it aligns the corners.
        is_centred = antialias or not (align_corners or mode == "nearest")
        offsets.append((scale - 1) / 2 if is_centred else Fraction(0))
    shape = (*x.shape[:2], *new)
    if antialias or mode in ("area", "bicubic") or (is_linear and x.dtype.kind != "f"):
        return _filter(x, output(out, shape, x.dtype), scales, offsets, mode, antialias)
    if not is_linear and max(*old, *new) <= _LONGEST_IN_FLOAT32:
        centre = int(mode == "nearest-exact")
        maps = {a: _Float32Samples(float(scales[a]), centre) for a in range(2, x.ndim)}
        out = output(out, shape, x.dtype)
        map_axes(Body("interpolate.cs", {"IN_FLOAT32": True}), x, out, maps)
        return out
    return resize(
        x,
        shape=shape,
        scales=tuple(scales),
        offsets=tuple(offsets),
        mode="linear" if is_linear else "floor" if mode == "nearest" else "round_prefer_ceil",
        out=out,
    )


def _filter(
    x: Tensor,
    out: Tensor,
    scales: Sequence[Fraction],
    offsets: Sequence[Fraction],
    mode: str,
    antialias: bool,
) -> Tensor:
    """Filter one axis at a time. The axis that shrinks most goes first, to leave the least work."""
    if x.dtype.kind != "f" and (x.itemsize > 2 or x.dtype == BOOL):
        raise ArgumentError(
            f"input is {x.dtype}, but mode {mode!r} takes floats, or integers of up to 16 bits"
        )
    cubic = None if mode != "bicubic" else -0.5 if antialias else -0.75
    for axis in sorted(range(2, x.ndim), key=scales.__getitem__, reverse=True):
        length, scale = out.shape[axis], float(scales[axis])
        if length == x.shape[axis] and (scale == 1 or antialias):
            continue
        if mode == "area":
            x = average_axis(x, axis, length)
        else:
            places = np.arange(length) * scale + float(offsets[axis])
            x = filter_axis(x, axis, places, max(scale, 1) if antialias else 1, cubic, antialias)
    return convert_into(x, out, rounding="nearest_even")


@planned
def resize(
    x: Operand,
    *,
    shape: Shape,
    scales: tuple[float | Fraction, ...],
    offsets: tuple[float | Fraction, ...],
    mode: str,
    out: Tensor | None = None,
) -> Tensor:
    """A tensor of `shape` whose index `i` on each axis samples `x` at `i * scale + offset`.

    There is a scale and an offset for every axis; 1 and 0 leave it as it is. Outside `x` the
    nearest edge is taken. `mode` is "linear", for floats, or the rounding that picks the nearest
    element of any dtype: "floor", "ceil", "round_prefer_floor" or "round_prefer_ceil". Coordinates
    are exact to 2^-30, so give a ratio of lengths as a Fraction.
    """
    require_choice("mode", mode, ("linear", *_ROUNDINGS))
    x = float_operand("linear interpolation", "input", x) if mode == "linear" else as_tensor(x)
    require_plain("interpolate", x)
    if {len(shape), len(scales), len(offsets)} != {x.ndim} or (not x.size and 0 not in shape):
        raise ArgumentError(f"the shape {x.shape} cannot be resized to {shape}")
    out = output(out, shape, x.dtype)
    maps = {}
    for axis, (scale, offset) in enumerate(zip(scales, offsets, strict=True)):
        if (shape[axis], scale, offset) != (x.shape[axis], 1, 0):
            ends = (as_float("a place", offset + i * scale) for i in (0, shape[axis] - 1))
            require_within("the farthest sample", int(max(map(abs, ends))), MAX_PLACE, "in places")
            start = Fraction(offset) + _ROUNDINGS.get(mode, 0)
            maps[axis] = _Samples(LinearMap.of(Fraction(scale), start))
    if mode == "linear":
        require_within("the number of resized axes", len(maps), _MOST_LINEAR_AXES, "if linear")
    if maps:
        work = 8 << len(maps) * (mode == "linear")
        map_axes(Body("interpolate.cs", {"LINEAR": mode == "linear"}, work=work), x, out, maps)
    else:
        copy_into(x, out)
    return out
