"""Convolutions, pooling and resizing, which take and give planar images; matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...onnx.definitions.builder import Builder, RefusedError, Value
from ...onnx.operators.windows import windows
from ...tensor.layout import require_size
from ..operands import NCHW, Operand, Planar, reshaped
from .table import operator

SAME, VALID = 0, 1


def _padding(padding: int) -> str:
    if padding not in (SAME, VALID):
        raise RefusedError(f"with padding={padding}")
    return "SAME_UPPER" if padding == SAME else "VALID"


def _window(
    lengths: Sequence[int],
    kernel: Sequence[int],
    padding: int,
    strides: Sequence[int],
    dilations: Sequence[int] = (1, 1),
) -> dict[str, Any]:
    axes = windows(lengths, kernel, _padding(padding), strides, dilations)
    pads = [*(axis.before for axis in axes), *(axis.after for axis in axes)]
    return {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}


def weights(x: Operand, w: Operand, *order: int) -> Value:
    if w.info.dtype == np.uint8 and not x.info.coding:  # early converters stored int8 so
        raise RefusedError("with uint8 weights and a float input")
    return w.transposed(*order)


def _bias(g: Builder, bias: Operand | None, x: Operand, w: Operand) -> Value | None:
    """The bias as floats. An integer bias has the input's scale times the weights' scale."""
    if not bias or not (x.info.coding and w.info.coding) or bias.dtype.kind == "f":
        return bias.plain if bias else None
    scales = x.info.coding.scales.astype(np.float64) * w.info.coding.scales
    return g.constant((bias.array("bias") * scales).astype(np.float32))


def _register_convolution(name: str, order: tuple[int, ...]) -> None:
    @operator(name)
    def run(
        g: Builder,
        x: Operand,
        w: Operand,
        bias: Operand | None = None,
        *,
        padding: int,
        stride_h: int,
        stride_w: int,
        dilation_h_factor: int,
        dilation_w_factor: int,
    ) -> Value:
        images, filters = x.planar, weights(x, w, *order)
        groups, rest = divmod(x.shape[3], w.shape[order[1]])
        if rest or not groups or w.shape[order[0]] % groups:
            raise ValueError(f"weights of shape {w.shape} do not fit {x.shape[3]} channels")
        steps = (stride_h, stride_w), (dilation_h_factor, dilation_w_factor)
        window = _window(x.shape[1:3], w.shape[1:3], padding, *steps)
        return Planar(g.Conv(images, filters, _bias(g, bias, x, w), group=groups, **window))


_register_convolution("CONV_2D", NCHW)
_register_convolution("DEPTHWISE_CONV_2D", (3, 0, 1, 2))


def transposed_convolution(
    g: Builder,
    x: Operand,
    w: Operand,
    bias: Operand | None,
    strides: Sequence[int],
    size: Sequence[int],
    before: Sequence[int],
) -> Value:
    """The result is the window of this `size`, at offset `before`, in the uncropped output."""
    images, filters = x.planar, weights(x, w, 3, 0, 1, 2)
    axes = zip(x.shape[1:3], w.shape[1:3], strides, size, before, strict=True)
    after = [stride * (n - 1) + taps - count - cut for n, taps, stride, count, cut in axes]
    window = {
        "strides": strides,
        "pads": [*before, *(max(cut, 0) for cut in after)],
        "output_padding": [max(-cut, 0) for cut in after],
    }
    return Planar(g.ConvTranspose(images, filters, _bias(g, bias, x, w), **window))


@operator("TRANSPOSE_CONV")
def transpose_conv(
    g: Builder,
    shape: Operand,
    w: Operand,
    x: Operand,
    bias: Operand | None = None,
    *,
    padding: int,
    stride_h: int,
    stride_w: int,
) -> Value:
    size, strides = shape.integers("output shape")[1:3], (stride_h, stride_w)
    before = _window(size, w.shape[1:3], padding, strides)["pads"][:2]
    return transposed_convolution(g, x, w, bias, strides, size, before)


def _register_pool(name: str, op: str) -> None:
    @operator(name, selects=op == "MaxPool", shares_scale=True)
    def run(
        g: Builder,
        x: Operand,
        *,
        padding: int,
        stride_h: int,
        stride_w: int,
        filter_height: int,
        filter_width: int,
    ) -> Value:
        window = _window(x.shape[1:3], (filter_height, filter_width), padding, (stride_h, stride_w))
        return Planar(g.node(op, [x.planar], window)[0])


_register_pool("MAX_POOL_2D", "MaxPool")
_register_pool("AVERAGE_POOL_2D", "AveragePool")


def _resized(
    g: Builder, x: Operand, size: Sequence[int], corners: bool, centres: bool, **mode: str
) -> Value:
    if corners and centres:
        raise RefusedError("with both align_corners and half_pixel_centers")
    if len(size) != 2 or min(size) < 1:
        raise ValueError(f"its size is {size}, not a height and a width")
    require_size(4 * math.prod(size))
    places = "align_corners" if corners else "half_pixel" if centres else "asymmetric"
    images, shape = x.planar, [x.shape[0], x.shape[3], *size]
    return Planar(
        g.Resize(images, None, None, shape, coordinate_transformation_mode=places, **mode)
    )


@operator("RESIZE_BILINEAR", shares_scale=True)
def resize_bilinear(
    g: Builder,
    x: Operand,
    size: Operand,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Value:
    return _resized(g, x, size.integers("size"), align_corners, half_pixel_centers, mode="linear")


@operator("RESIZE_NEAREST_NEIGHBOR", selects=True)
def resize_nearest(
    g: Builder,
    x: Operand,
    size: Operand,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Value:
    """LiteRT's float32 source indices are off by one at a few sizes. Those sizes use Gather."""
    counts, corners, centres = size.integers("size"), int(align_corners), int(half_pixel_centers)
    rounding = "round_prefer_ceil" if corners or centres else "floor"
    exact = _resized(g, x, counts, align_corners, half_pixel_centers, nearest_mode=rounding)
    gathered, is_exact = x.planar, True
    for axis, (length, count) in enumerate(zip(x.shape[1:3], counts, strict=True), 2):
        top, bottom, halves = length - corners, max(count - corners, 1), 2 * np.arange(count)
        rough = (halves + centres).astype(np.float32) / 2 * (np.float32(top) / np.float32(bottom))
        places = np.minimum(rough.astype(np.float64) + corners / 2, length - 1).astype(np.int32)
        is_exact &= (places == ((halves + centres) * top + corners * bottom) // (2 * bottom)).all()
        gathered = g.Gather(gathered, places, axis=axis)
    return exact if is_exact else Planar(gathered)


@operator("FULLY_CONNECTED")
def fully_connected(
    g: Builder, x: Operand, w: Operand, bias: Operand | None = None, *, keep_num_dims: bool = False
) -> Value:
    matrix = weights(x, w, 0, 1)
    if not w.shape[1] or math.prod(x.shape[-1:] if keep_num_dims else x.shape) % w.shape[1]:
        raise ValueError(f"weights of shape {w.shape} do not fit an input of shape {x.shape}")
    rows = reshaped(g, x.plain, [-1, w.shape[1]])
    y = g.Gemm(rows, matrix, _bias(g, bias, x, w), transB=1)
    return reshaped(g, y, [*x.shape[:-1], w.shape[0]]) if keep_num_dims and x.ndim != 2 else y


@operator("BATCH_MATMUL")
def batch_matmul(
    g: Builder, a: Operand, b: Operand, *, adj_x: bool = False, adj_y: bool = False
) -> Value:
    def factor(x: Operand, is_adjoint: bool) -> Value:
        return x.transposed(*range(x.ndim - 2), x.ndim - 1, x.ndim - 2) if is_adjoint else x.plain

    return g.MatMul(factor(a, adj_x), factor(b, adj_y))
