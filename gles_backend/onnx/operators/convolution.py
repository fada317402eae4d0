"""Convolution and its transpose, on one or two axes."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace

from ...errors import ArgumentError
from ...ops.activation import Activation
from ...ops.matmul.conv2d import fused_conv2d
from ...runtime.plan import allocate
from ...tensor.layout import as_shape
from ...tensor.tensor import Tensor
from ..graph import Graph, Node, UnsupportedError
from .products import add_apart, fit_within
from .table import Ints, operator
from .windows import AUTO_PADS, Window, as_options, require_agreed_padding, split_padding, windows

_TOO_MANY_AXES = "on more than two axes"


def _has_too_many_axes(node: Node, graph: Graph) -> str | None:
    rank = max(graph.ranks.get(value or 0, 0) for value in node.inputs[:2])
    return _TOO_MANY_AXES if rank > 4 else None


def _require_shapes(x: Tensor, weight: Tensor, kernel_shape: Ints | None) -> None:
    if x.ndim > 4:
        raise UnsupportedError(f"convolution {_TOO_MANY_AXES} is not supported")
    if x.ndim != weight.ndim or tuple(kernel_shape or weight.shape[2:]) != weight.shape[2:]:
        raise ArgumentError(f"the weight does not fit the input or the kernel {kernel_shape}")


def _as_planes(x: Tensor) -> Tensor:
    return x if x.ndim == 4 else x[:, :, None]


@operator("Conv", folds=False, choices=AUTO_PADS, refusal=_has_too_many_axes)
def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    auto_pad: str,
    group: int,
    dilations: Ints | None = None,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
    activation: Activation | None = None,
) -> Tensor:
    _require_shapes(x, weight, kernel_shape)
    axes = windows(x.shape[2:], weight.shape[2:], strides, dilations, pads, auto_pad)
    size = [
        (length + w.before + w.after - w.reach) // w.stride + 1
        for length, w in zip(x.shape[2:], axes, strict=True)
    ]
    shape = (len(x), len(weight), *size)
    is_fused = residual is None or fit_within(shape, residual)
    if is_fused and residual is not None and x.ndim == 3:
        residual = residual[..., None, :] if residual.ndim else residual
    y = fused_conv2d(
        _as_planes(x),
        _as_planes(weight),
        bias,
        residual if is_fused else None,
        groups=group,
        activation=activation if is_fused else None,
        **as_options([Window(), *axes][-2:]),
    ).reshape(shape)
    return y if is_fused else add_apart(y, [residual], activation)


@dataclass(frozen=True)
class _Phase:
    """The outputs along one axis that lie a stride apart: an ordinary convolution makes them."""

    outputs: slice
    taps: slice
    inputs: slice
    window: Window


def _phases(length: int, count: int, window: Window) -> list[_Phase]:
    """Input i and tap k meet in output `i * stride + k * dilation - before`, of `count`."""
    stride, dilation = window.stride, window.dilation
    common, found = math.gcd(stride, dilation), []
    tap_step, input_step = stride // common, dilation // common
    for last in range(max(window.size - tap_step, 0), window.size):
        first_output = (last * dilation - window.before) % stride
        outputs = len(range(first_output, count, stride))
        start = (first_output + window.before - last * dilation) // stride
        stop = start + outputs + last // tap_step * input_step
        if outputs and start < length and stop > 0:
            inner = Window(1, 1, input_step, max(-start, 0), max(stop - length, 0))
            taps, inputs = slice(last, None, -tap_step), slice(max(start, 0), stop)
            found.append(_Phase(slice(first_output, None, stride), taps, inputs, inner))
    return found


@operator("ConvTranspose", folds=False, choices=AUTO_PADS, refusal=_has_too_many_axes)
def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str,
    group: int,
    dilations: Ints | None = None,
    kernel_shape: Ints | None = None,
    output_padding: Ints | None = None,
    output_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    """One convolution for each phase, so that no zero between the inputs is multiplied."""
    _require_shapes(x, weight, kernel_shape)
    lengths = x.shape[2:]
    given = pads if auto_pad == "NOTSET" else None
    axes, size = windows(lengths, weight.shape[2:], strides, dilations, given, "NOTSET"), []
    for axis, (length, window) in enumerate(zip(lengths, axes, strict=True)):
        whole = window.stride * (length - 1) + window.reach + (output_padding or [0, 0])[axis]
        if output_shape or auto_pad.startswith("SAME"):
            size.append(output_shape[axis - len(axes)] if output_shape else length * window.stride)
            if not output_shape:
                require_agreed_padding(whole - size[-1])
            before, _ = split_padding(whole - size[-1], auto_pad)
            axes[axis] = replace(window, before=before)
        else:
            size.append(whole - window.before - window.after)
    channels, each, *kernel = _as_planes(weight).shape
    filters = weight.reshape(group, channels // group, each, *kernel).transpose(0, 2, 1, 3, 4)
    result = allocate(as_shape((len(x), group * each, *size)), x.dtype)
    x, out = _as_planes(x), _as_planes(result)
    down, across = map(_phases, x.shape[2:], out.shape[2:], [Window(), *axes][-2:])
    if sum(out[..., y.outputs, z.outputs].size for y in down for z in across) < out.size:
        out[...] = 0 if bias is None else bias[:, None, None]
    for row, column in itertools.product(down, across):
        taps = filters[..., row.taps, column.taps]
        fused_conv2d(
            x[..., row.inputs, column.inputs],
            taps.reshape(group * each, *taps.shape[2:]),
            bias,
            None,
            groups=group,
            out=out[..., row.outputs, column.outputs],
            **as_options([row.window, column.window]),
        )
    return result
