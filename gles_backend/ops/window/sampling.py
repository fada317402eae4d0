"""Sampling images at coordinates that a tensor holds: grid_sample and RoIAlign."""

from __future__ import annotations

import math
from typing import Any

from ...errors import ArgumentError, require_within
from ...glsl.shader import built_in
from ...runtime.launch import launch
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...runtime.split import Box, part, split
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import Shape, as_shape
from ...tensor.tensor import Tensor
from ..axes import binding_room, contiguous, divisor
from ..elementwise.formula import as_dtype, constant, formula, positions, widened
from ..reduce.reduce import any_true

TAPS = {"nearest": 1, "linear": 2, "cubic": 4}
MOST_SAMPLES = 1 << 14  # per bin; one invocation takes all, within llvmpipe's loop limit

_GROUP = 64
_TAP_COST = 32  # in multiply-adds


@planned
def affine_grid(theta: Tensor, *, size: Shape, align_corners: bool) -> Tensor:
    """PyTorch's `affine_grid`: `theta` applied to each pixel of images of the shape `size`."""
    rank = len(size) - 2
    if rank not in (2, 3) or theta.shape != (size[0], rank, rank + 1):
        raise ArgumentError(
            f"the size is {size}; give (N, C, H, W) with matrices of (N, 2, 3), "
            "or (N, C, D, H, W) with (N, 3, 4)"
        )
    shape = (size[0], *size[2:], rank)
    columns = theta.reshape(size[0], *[1] * rank, rank, rank + 1)
    grid = columns[..., rank]
    for column, axis in enumerate(range(rank, 0, -1)):  # x comes first, and is the last axis
        grid = formula(
            "a + b * float(2 * c + 1 - d) / float(max(d - e, 1))",
            *(grid, columns[..., column], positions(shape, axis), shape[axis], int(align_corners)),
            dtype=FLOAT32,
        )
    return as_dtype(grid, theta.dtype)


@planned
def grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    mode: str,
    padding: str,
    align_corners: bool,
    reflects_first: bool = False,
) -> Tensor:
    """`grid_sample` on one to three axes. `mode` is a key of `TAPS`.

    For the nearest pixel, ONNX rounds a coordinate and then reflects it, while PyTorch
    `reflects_first`. The two differ halfway between pixels.
    """
    rank = x.ndim - 2
    if not 1 <= rank <= 3 or (grid.ndim, len(grid), grid.shape[-1]) != (x.ndim, len(x), rank):
        raise ArgumentError(
            "give images of 1 to 3 axes, and for each a grid of as many coordinates"
        )
    src, count = _planes(x), math.prod(grid.shape[1:-1])
    places, out = (
        contiguous(widened(grid)).reshape(len(x), count, rank),
        allocate((*x.shape[:2], count), FLOAT32),
    )
    defines = {"RANK": rank, "TAPS": TAPS[mode], "CORNERS": align_corners, padding.upper(): True}
    defines["REFLECTS_FIRST"] = reflects_first and (mode, padding) == ("nearest", "reflection")

    def views(box: Box) -> list[Tensor]:
        return [part(src, box[:2]), part(places, box[::2]), part(out, box)]

    for box in split(out.shape, views) if out.size else ():
        _launch("grid_sample.cs", defines, views(box), TAPS[mode] ** rank)
    return as_dtype(out.reshape(*x.shape[:2], *grid.shape[1:-1]), x.dtype)


@planned
def roi_align(
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    *,
    size: tuple[int, int],
    scale: float,
    samples: int,
    aligned: bool,
    maximum: bool = False,
) -> tuple[Tensor, Tensor]:
    """Pool each box (x1, y1, x2, y2) of an image into `size` bins, as torchvision does.

    `samples` counts along each side of a bin; 0 takes one for each pixel. The second result is a
    flag that is set if a bin needs more than `MOST_SAMPLES`. `images` holds each box's batch index,
    which the caller has to check.
    """
    if x.ndim != 4 or images.ndim != 1 or boxes.shape != (len(images), 4):
        raise ArgumentError("give (batch, channels, height, width), boxes of 4 and their images")
    src, regions = _planes(x), allocate((len(boxes), 7), FLOAT32)
    corners, sides, counts = regions[:, :2], regions[:, 2:4], regions[:, 4:6]
    formula("a * b - c", boxes[:, :2], scale, 0.5 * aligned, out=corners)
    side = "a * b - c - d" if aligned else "max(a * b - c - d, 1.0)"
    formula(side, boxes[:, 2:], scale, 0.5 * aligned, corners, out=sides)
    counted = "float(c)" if samples > 0 else "max(gb_ceil(gb_exact_divide(a, float(b))), 0.0)"
    formula(counted, sides, constant(size[::-1]), samples, out=counts)
    regions[:, 6] = images
    out = allocate(as_shape((len(boxes), x.shape[1], math.prod(as_shape(size)))), FLOAT32)
    usual = samples**2 or math.prod(x.shape[2:]) // max(math.prod(size), 1) + 1
    defines = {"MOST_SAMPLES": MOST_SAMPLES, "MAXIMUM": maximum}

    def views(box: Box) -> list[Tensor]:
        return [part(src, (box[3], box[1])), part(regions, box[:1]), part(out, box[:3])]

    for box in split((*out.shape, len(x)), views) if out.size and len(x) else ():
        own = {"first_place": box[2].start, "first_image": box[3].start, "images": len(box[3])}
        _launch("roi_align.cs", defines, views(box), 4 * usual, bins=size[::-1], **own)
    too_many = any_true("!gb_is_finite(a * b) || a * b > c", *counts.T, float(MOST_SAMPLES))
    return as_dtype(out.reshape(*out.shape[:2], *size), x.dtype), too_many


def _planes(x: Tensor) -> Tensor:
    if 0 in x.shape[2:]:
        raise ArgumentError(f"images of shape {x.shape} have nothing to sample")
    most = binding_room(x.device.limits) // 4
    require_within("the image to sample", math.prod(x.shape[2:]), most, "in pixels, for a binding")
    return contiguous(widened(x))


def _launch(name: str, defines: dict[str, Any], views: list[Tensor], taps: int, **own: Any) -> None:
    src, places, dst = views
    launch(
        built_in(name, (_GROUP, 1, 1), **defines),
        (dst.size, 1, 1),
        taps * _TAP_COST,
        src=src,
        places=places,
        dst=dst,
        per_item=divisor(dst.shape[1] * dst.shape[2]),
        per_channel=divisor(dst.shape[2]),
        src_strides=[stride // 4 for stride in src.strides[:2]],
        dst_strides=[stride // 4 for stride in dst.strides[:2]],
        src_size=(*src.shape[:1:-1], 1, 1)[:3],
        places_stride=places.strides[0] // 4,
        count=dst.size,
        **own,
    )
