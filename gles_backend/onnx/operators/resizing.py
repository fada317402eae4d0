"""Resize, Upsample, which it replaced, and sampling at places that are data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ...errors import ArgumentError, BadIndexError, LimitError
from ...ops.axes import along
from ...ops.elementwise.formula import as_dtype, constant, formula
from ...ops.indexing.embedding import out_of_range
from ...ops.window import interpolate, sampling
from ...ops.window.resample import filter_axis
from ...tensor import views
from ...tensor.layout import as_shape, require_size
from ...tensor.tensor import Tensor
from ..graph import Array, Graph, Node, type_name
from .table import Forbid, Ints, operator

_HALF = Fraction(1, 2)
_CROP = "tf_crop_and_resize"
_CHOICES = {
    "mode": ("nearest", "linear", "cubic"),
    "nearest_mode": ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    "keep_aspect_ratio_policy": ("stretch", "not_larger", "not_smaller"),
    "coordinate_transformation_mode": (
        *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"),
        *("asymmetric", "tf_half_pixel_for_nn", _CROP),
    ),
}


@dataclass(frozen=True)
class _Axis:
    """Place `i` of the `count` new ones samples the old axis at `i * step + start`."""

    count: int
    scale: Fraction = Fraction(1)
    step: Fraction = Fraction(1)
    start: Fraction = Fraction(0)

    @property
    def places(self) -> Array:
        return np.arange(self.count) * float(self.step) + float(self.start)


def _intended(number: float) -> Fraction:
    """The simple ratio that a float32 stands for, if any: 10 elements at scale 0.7 become 7."""
    simple = Fraction(number).limit_denominator(1000)
    return simple if np.float32(simple) == np.float32(number) else Fraction(number)


def _axis(length: int, count: int, scale: Fraction, mode: str, roi: Sequence[float]) -> _Axis:
    if not count:
        return _Axis(0)
    step, start = 1 / scale, (1 / scale - 1) / 2
    if mode in ("align_corners", _CROP):
        low, high = (_intended(end) * (length - 1) for end in (roi if mode == _CROP else (0, 1)))
        step = (high - low) / max(count - 1, 1)
        start = (low + high) / 2 if count == 1 and mode == _CROP else low
    elif mode == "asymmetric" or (mode == "pytorch_half_pixel" and count == 1):
        start = Fraction(0)
    elif mode == "tf_half_pixel_for_nn":
        start = step / 2
    elif mode == "half_pixel_symmetric":
        start += (length - count / scale) / 2
    return _Axis(count, scale, step, start)


def _sizes(
    lengths: Ints, scales: Sequence[float] | None, sizes: Ints | None, policy: str
) -> list[tuple[int, Fraction]]:
    """The new length and the scale of each axis."""
    if bool(scales) == bool(sizes) or len(scales or sizes or ()) != len(lengths):
        raise ArgumentError(f"give either scales or sizes, one for each of {len(lengths)} axes")
    if scales:
        if min(scales) <= 0:
            raise ArgumentError(f"the scales {scales} are not all positive")
        pairs = zip(lengths, map(_intended, scales), strict=True)
        return [(math.floor(length * scale), scale) for length, scale in pairs]
    counts = as_shape(sizes)
    ratios = [Fraction(m, n) if n else Fraction(1) for m, n in zip(counts, lengths, strict=True)]
    if policy == "stretch":
        return list(zip(counts, ratios, strict=True))
    scale = min(ratios) if policy == "not_larger" else max(ratios)
    return [(math.floor(length * scale + _HALF), scale) for length in lengths]


def _blends_integers(node: Node, graph: Graph) -> str | None:
    if node.attributes["mode"] == "nearest" or graph.is_float(node.inputs[0]):
        return None
    return f"of {type_name(graph.element_types.get(node.inputs[0] or 0, 0))}, other than nearest"


@operator(
    "Resize",
    "Upsample",
    host=["roi", "scales", "sizes"],
    folds=False,
    choices=_CHOICES,
    refusal=_blends_integers,
)
def resize(
    x: Tensor,
    roi: Sequence[float] | None = None,
    scales: Sequence[float] | None = None,
    sizes: Ints | None = None,
    *,
    mode: str,
    antialias: int = 0,
    axes: Ints | None = None,
    coordinate_transformation_mode: str = "asymmetric",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    nearest_mode: str = "floor",
    version: int,
) -> Tensor:
    if version <= 10:  # the second input is the scales
        roi, scales = None, roi
        low, high = min(scales or [1]), max(scales or [1])
        if scales and mode == "nearest" and low < 1 < high:
            # An axis that shrinks rounds up, and one that grows rounds down.
            x = resize(x, [min(scale, 1) for scale in scales], mode=mode, version=version)
            return resize(x, [max(scale, 1) for scale in scales], mode=mode, version=version)
        nearest_mode = "ceil" if low < 1 else "floor"
    chosen, transform = views.resolve_axes(axes, x.ndim), coordinate_transformation_mode
    new = [_Axis(length) for length in x.shape]
    found = _sizes([x.shape[axis] for axis in chosen], scales, sizes, keep_aspect_ratio_policy)
    for at, (axis, (count, scale)) in enumerate(zip(chosen, found, strict=True)):
        ends = roi[at :: len(chosen)] if roi else (0, 1)
        new[axis] = _axis(x.shape[axis], count, scale, transform, ends)
    shape = tuple(axis.count for axis in new)
    require_size(math.prod(shape) * x.dtype.itemsize)

    if 0 in shape or mode == "nearest" or (mode == "linear" and not antialias):
        y = interpolate.resize(
            x,
            shape=shape,
            scales=tuple(axis.step for axis in new),
            offsets=tuple(axis.start for axis in new),
            mode=nearest_mode if mode == "nearest" else "linear",
        )
    else:
        y = x
        for at in (at for at in chosen if new[at] != _Axis(x.shape[at])):
            stretch = max(float(1 / new[at].scale), 1) if antialias else 1
            coefficient = cubic_coeff_a if mode == "cubic" else None
            y = filter_axis(y, at, new[at].places, stretch, coefficient, bool(exclude_outside))
        y = as_dtype(y, x.dtype)
    for at in chosen if transform == _CROP else ():
        is_outside = (new[at].places < -1e-9) | (new[at].places > x.shape[at] - 1 + 1e-9)
        if is_outside.any():
            flags = constant(is_outside.reshape(along(shape[at], at, x.ndim)))
            y = formula("b != 0 ? c : a", y, flags, constant(extrapolation_value, x.dtype))
    return y


_GRID_CHOICES = {
    "mode": ("nearest", "linear", "bilinear", "cubic", "bicubic"),
    "padding_mode": ("zeros", "border", "reflection"),
}


@operator("GridSample", folds=False, floats=True, choices=_GRID_CHOICES)
def grid_sample(
    x: Tensor, grid: Tensor, *, align_corners: int, mode: str, padding_mode: str
) -> Tensor:
    mode, corners = mode.removeprefix("bi"), bool(align_corners)
    return sampling.grid_sample(x, grid, mode=mode, padding=padding_mode, align_corners=corners)


@operator("AffineGrid", host=["size"], folds=False)
def affine_grid(theta: Tensor, size: Ints, *, align_corners: int) -> Tensor:
    """ONNX's own definition fails for a batch of one."""
    return sampling.affine_grid(theta, size=as_shape(size), align_corners=bool(align_corners))


_ROI_CHOICES = {
    "mode": ("avg", "max"),
    "coordinate_transformation_mode": ("half_pixel", "output_half_pixel"),
}


@operator("RoiAlign", folds=False, choices=_ROI_CHOICES)
def roi_align(
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
    forbid: Forbid,
) -> Tensor:
    y, too_many = sampling.roi_align(
        x,
        boxes,
        images,
        size=(output_height, output_width),
        scale=spatial_scale,
        samples=max(sampling_ratio, 0),
        aligned=coordinate_transformation_mode == "half_pixel",
        maximum=mode == "max",
    )
    wrong = out_of_range(images, size=len(x), from_end=False)
    forbid(wrong, BadIndexError, f"a region's image is not one of the {len(x)}")
    forbid(
        too_many, LimitError, f"a region needs more than {sampling.MOST_SAMPLES} samples in a bin"
    )
    return y
