"""Convolution on one to three axes, and its transpose, by way of conv2d."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import ArgumentError
from ...runtime.recording import allocate
from ...tensor.access import as_strided
from ...tensor.layout import as_shape
from ...tensor.tensor import Tensor
from ..axes import along, broadcast
from ..layout.copying import copy
from ..window.pad import pad_axes
from .conv2d import fused_conv2d


@dataclass(frozen=True)
class Window:
    """How a window moves along one axis. The default leaves the axis as it is."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def count(self, length: int) -> int:
        """The length of the output for an input of this length."""
        return (length + self.before + self.after - self.reach) // self.stride + 1


def _as_planes(x: Tensor) -> Tensor:
    return x if x.ndim == 4 else x[:, :, None]


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    windows: Sequence[Window],
    out: Tensor | None = None,
    **options: Any,
) -> Tensor:
    """`fused_conv2d` with a window for each axis."""
    if x.ndim == 5:
        return _convolve_volumes(x, weight, bias, residual, windows, out, **options)
    down, across = [Window(), *windows][-2:]
    if residual is not None and residual.ndim and x.ndim == 3:
        residual = residual[..., None, :]
    y = fused_conv2d(
        _as_planes(x),
        _as_planes(weight),
        bias,
        residual,
        stride=(down.stride, across.stride),
        pads=(down.before, across.before, down.after, across.after),
        dilation=(down.dilation, across.dilation),
        out=None if out is None else _as_planes(out),
        **options,
    )
    return y if x.ndim == 4 else y[:, :, 0]


def _convolve_volumes(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    windows: Sequence[Window],
    out: Tensor | None,
    **options: Any,
) -> Tensor:
    """3-D convolution as 2-D: each output plane is an image whose channels are its input planes."""
    deep, *flat = windows
    if (depth := deep.count(x.shape[2])) < 1:
        raise ArgumentError(f"the filters span {deep.reach} planes, but there are {x.shape[2]}")
    if deep.before or deep.after:
        x = pad_axes(x, pads=((0, 0), (0, 0), (deep.before, deep.after), (0, 0), (0, 0)))
    (batch, channels, _, *plane), (image, channel, step, *steps) = x.shape, x.strides
    planes = as_strided(
        x,
        (batch, depth, channels, deep.size, *plane),
        (image, step * deep.stride, channel, step * deep.dilation, *steps),
    )
    size = tuple(map(Window.count, flat, plane))
    shape = (batch, depth, len(weight), *size)
    if residual is not None:
        residual = broadcast(residual, (batch, len(weight), depth, *size)).transpose(0, 2, 1, 3, 4)
        residual = residual.reshape(batch * depth, *shape[2:])
    images = planes.reshape(batch * depth, channels * deep.size, *plane)
    filters = weight.reshape(len(weight), weight.shape[1] * deep.size, *weight.shape[3:])
    y = convolve(images, filters, bias, residual, flat, **options)
    y = y.reshape(shape).transpose(0, 2, 1, 3, 4)
    return y if out is None else copy(y, out=out)


@dataclass(frozen=True)
class _Phase:
    """One sub-pixel phase of a transposed convolution along one axis.

    Outputs that lie a stride apart use the same taps, so an ordinary convolution computes them.
    """

    outputs: slice
    taps: slice
    inputs: slice
    window: Window


def _phases(length: int, count: int, window: Window) -> list[_Phase]:
    """The phases that any input reaches, for `length` inputs and `count` outputs.

    Input i times tap k is added to output `i * stride + k * dilation - before`.
    """
    stride, dilation = window.stride, window.dilation
    common, found = math.gcd(stride, dilation), []
    tap_step, input_step = stride // common, dilation // common
    for last in range(max(window.size - tap_step, 0), window.size):
        first_output = (last * dilation - window.before) % stride
        outputs = len(range(first_output, count, stride))
        start = (first_output + window.before - last * dilation) // stride
        stop = start + outputs + last // tap_step * input_step
        if outputs and start < length and stop > 0:
            size = last // tap_step + 1
            inner = Window(size, 1, input_step, max(-start, 0), max(stop - length, 0))
            taps, inputs = slice(last, None, -tap_step), slice(max(start, 0), stop)
            found.append(_Phase(slice(first_output, None, stride), taps, inputs, inner))
    return found


def convolve_transposed(
    x: Tensor, weight: Tensor, bias: Tensor | None, windows: Sequence[Window], groups: int
) -> Tensor:
    """Run one convolution for each phase, rather than insert zeros between the inputs.

    `weight` is (in, out / groups, ...). Here a window's padding is cropped from the result.
    """
    lengths, (channels, each, *kernel) = x.shape[2:], weight.shape
    pairs = zip(lengths, windows, strict=True)
    size = [w.stride * (length - 1) + w.reach - w.before - w.after for length, w in pairs]
    out = allocate(as_shape((x.shape[0], groups * each, *size)), x.dtype)
    filters = weight.reshape(groups, channels // groups, each, *kernel)
    filters = filters.transpose(0, 2, 1, *range(3, filters.ndim))
    phases = list(itertools.product(*map(_phases, lengths, size, windows)))
    parts = [out[(..., *(axis.outputs for axis in phase))] for phase in phases]
    if sum(part.size for part in parts) < out.size:
        out[...] = 0 if bias is None else bias.reshape(along(bias.size, 1, out.ndim))
    for phase, part in zip(phases, parts, strict=True):
        taps = filters[(..., *(axis.taps for axis in phase))]
        convolve(
            x[(..., *(axis.inputs for axis in phase))],
            taps.reshape(groups * each, *taps.shape[2:]),
            bias,
            None,
            [axis.window for axis in phase],
            groups=groups,
            out=part,
        )
    return out
