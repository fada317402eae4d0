"""Convolution and pooling, and the attributes that they share."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...errors import ArgumentError, BadIndexError
from ...ops import reduce
from ...ops.activation import Activation
from ...ops.elementwise.formula import as_dtype, as_places
from ...ops.matmul.convolve import Window, convolve, convolve_transposed
from ...ops.reduce.norms import lp_norm
from ...ops.reduce.reduce import any_true
from ...ops.window.pooling import pool
from ...ops.window.unpooling import max_places, unpool
from ...tensor.layout import Shape, as_shape
from ...tensor.tensor import Tensor
from ..graph import Graph, Node, UnsupportedError
from .elementwise import add
from .products import fit_within
from .shapes import pad
from .table import Forbid, Ints, operator

WINDOWED: dict[str, Any] = {
    "folds": False,
    "more": ("auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides"),
    "choices": {"auto_pad": ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")},
}


def windows(
    lengths: Ints,
    kernel: Ints,
    auto_pad: str,
    strides: Ints | None = None,
    dilations: Ints | None = None,
    pads: Ints | None = None,
) -> list[Window]:
    rank = len(lengths)
    strides, dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0, 0] * rank
    counts = {len(kernel), len(strides), len(dilations), len(pads) / 2}
    if counts != {rank} or not rank or min(*kernel, *strides, *dilations) < 1 or min(pads) < 0:
        raise ArgumentError(
            f"the kernel {kernel}, strides {strides}, dilations {dilations} and pads {pads} "
            f"do not describe a window on {rank} axes"
        )
    found = []
    for axis, length in enumerate(lengths):
        window = Window(kernel[axis], strides[axis], dilations[axis])
        sides = (pads[axis], pads[axis + rank]) if auto_pad == "NOTSET" else (0, 0)
        if auto_pad.startswith("SAME"):
            sides = split_padding(same_padding(length, window), auto_pad)
        found.append(Window(window.size, window.stride, window.dilation, *sides))
    return found


def same_padding(length: int, window: Window) -> int:
    """What both sides need together. It is negative if the last window ends before the input."""
    return (length - 1) // window.stride * window.stride + window.reach - length


def require_agreed_padding(total: int) -> None:
    if total < -1:
        raise UnsupportedError(
            "auto_pad asks for negative padding here, on which runtimes disagree; give pads instead"
        )


def split_padding(total: int, auto_pad: str) -> tuple[int, int]:
    total = max(total, 0)
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return before, total - before


_TOO_MANY_AXES = "on more than three axes"


def _has_too_many_axes(node: Node, graph: Graph) -> str | None:
    rank = max(graph.ranks.get(value or 0, 0) for value in node.inputs[:2])
    return _TOO_MANY_AXES if rank > 5 else None


def _windows(x: Tensor, weight: Tensor, kernel_shape: Ints = (), **given: Any) -> list[Window]:
    if x.ndim > 5:
        raise UnsupportedError(f"convolution {_TOO_MANY_AXES} is not supported")
    if x.ndim != weight.ndim or tuple(kernel_shape or weight.shape[2:]) != weight.shape[2:]:
        raise ArgumentError(f"the weight does not fit the input or the kernel {kernel_shape}")
    return windows(x.shape[2:], weight.shape[2:], **given)


@operator("Conv", refusal=_has_too_many_axes, **WINDOWED)
def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    group: int,
    activation: Activation | None = None,
    is_exact: bool = False,
    residual_pads: Ints = (),
    **window: Any,
) -> Tensor:
    """`residual_pads` are those of a Pad that put channels of zeros after the residual's."""
    axes = _windows(x, weight, **window)
    options: dict[str, Any] = {"groups": group, "is_exact": is_exact}
    shape = (x.shape[0], len(weight), *map(Window.count, axes, x.shape[2:]))
    if residual is not None and residual_pads:
        count = len(weight) - residual_pads[len(residual_pads) // 2 + 1]
        fits = residual.shape == (shape[0], count, *shape[2:]) and 2 * x.ndim == len(residual_pads)
        if fits and count and group == 1 and x.ndim < 5:
            options |= {"activation": activation, "residual_channels": count}
            return convolve(x, weight, bias, residual, axes, **options)
        residual = pad(residual, residual_pads, mode="constant")
    if fit_within(shape, residual):
        return convolve(x, weight, bias, residual, axes, activation=activation, **options)
    return add(convolve(x, weight, bias, None, axes, **options), residual, activation=activation)


@operator("ConvTranspose", refusal=_has_too_many_axes, **WINDOWED)
def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str,
    group: int,
    output_padding: Ints | None = None,
    output_shape: Ints | None = None,
    **window: Any,
) -> Tensor:
    axes = _windows(x, weight, auto_pad="NOTSET" if auto_pad == "NOTSET" else "VALID", **window)
    for at, (length, axis) in enumerate(zip(x.shape[2:], axes, strict=True)):
        added = output_padding[at] if output_padding else 0
        before, after = axis.before, axis.after
        if output_shape or auto_pad.startswith("SAME"):
            size = output_shape[at - len(axes)] if output_shape else length * axis.stride
            total = axis.stride * (length - 1) + axis.reach + added - size
            if not output_shape:
                require_agreed_padding(total)
            before, _ = split_padding(total, auto_pad)
            after = total - before
        axes[at] = replace(axis, before=before, after=after - added)
    return convolve_transposed(x, weight, bias, axes, group)


def _geometry(x: Tensor, kernel_shape: Ints, ceil_mode: int = 0, **window: Any) -> dict[str, Any]:
    axes = windows(x.shape[2:], kernel_shape, **window)
    if window["auto_pad"].startswith("SAME"):
        for length, axis in zip(x.shape[2:], axes, strict=True):
            require_agreed_padding(same_padding(length, axis))
    return {
        "kernel": tuple(kernel_shape),
        "strides": tuple(axis.stride for axis in axes),
        "dilations": tuple(axis.dilation for axis in axes),
        "pads": tuple((axis.before, axis.after) for axis in axes),
        "ceil_mode": bool(ceil_mode),
    }


@operator("MaxPool", **WINDOWED)
def max_pool(x: Tensor, *, storage_order: int = 0, outputs: int, **window: Any) -> list[Tensor]:
    geometry = _geometry(x, **window)
    y = pool(x, kind="max", **geometry)
    if outputs == 1:
        return [y]
    del geometry["ceil_mode"]  # which the shape of y already reflects
    return [y, max_places(x, shape=y.shape, is_column_major=bool(storage_order), **geometry)]


@operator("MaxUnpool", host=["output_shape"], folds=False)
def max_unpool(
    x: Tensor,
    places: Tensor,
    output_shape: Ints | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints | None = None,
    strides: Ints | None = None,
    forbid: Forbid,
) -> Tensor:
    axes = windows(x.shape[2:], kernel_shape, "NOTSET", strides, None, pads)
    pairs = zip(x.shape[2:], axes, strict=True)
    lengths = [(n - 1) * axis.stride + axis.size - axis.before - axis.after for n, axis in pairs]
    shape = as_shape((*x.shape[:2], *lengths) if output_shape is None else output_shape)
    if len(shape) != x.ndim or places.shape != x.shape:
        raise ArgumentError(f"the indices and the output's shape {shape} do not fit the input")
    places = as_places(places)
    y = unpool(x, places, shape=shape)
    is_outside = any_true("a < 0 || a >= b", places, y.size)
    forbid(is_outside, BadIndexError, "an index is outside the output")
    return y


def _is_disputed(node: Node, graph: Graph) -> str | None:
    """ONNX's test of this counts the overhang of the last window, and ONNX Runtime does not."""
    given = node.attributes
    is_dilated = max(given.get("dilations", [1])) > 1
    if given["count_include_pad"] and given.get("ceil_mode") and is_dilated:
        return "with count_include_pad, ceil_mode and dilations, on which runtimes disagree"
    return None


@operator("AveragePool", refusal=_is_disputed, **WINDOWED)
def average_pool(
    x: Tensor, *, count_include_pad: int, divisor: int | None = None, **window: Any
) -> Tensor:
    is_included, geometry = bool(count_include_pad), _geometry(x, **window)
    return pool(x, kind="average", count_include_pad=is_included, divisor=divisor, **geometry)


@operator("LpPool", **WINDOWED)
def lp_pool(x: Tensor, *, p: int, **window: Any) -> Tensor:
    return pool(x, kind="lp", norm=p, **_geometry(x, **window))


def _spatial(x: Tensor) -> Shape:
    return tuple(range(2, x.ndim))


@operator("GlobalAveragePool", folds=False)
def global_average_pool(x: Tensor) -> Tensor:
    if 3 <= x.ndim <= 5 and x.size:
        return pool(x, kind="average", kernel=x.shape[2:])
    return reduce.mean(x, _spatial(x), keepdims=True)


@operator("GlobalMaxPool", folds=False)
def global_max_pool(x: Tensor) -> Tensor:
    return reduce.max(x, _spatial(x), keepdims=True)


@operator("GlobalLpPool", folds=False)
def global_lp_pool(x: Tensor, *, p: int) -> Tensor:
    return as_dtype(lp_norm(x, _spatial(x), p), x.dtype)
