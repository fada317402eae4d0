"""The transpose of a two-dimensional convolution."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..axes import one_integer, per_axis
from ..elementwise.formula import as_dtype
from ..layout.copying import copy
from ..operands import Operand, float_operand
from .codes import product_dtype
from .convolve import Window, convolve_transposed


def conv_transpose2d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    output_padding: int | Sequence[int] = 0,
    groups: int = 1,
    dilation: int | Sequence[int] = 1,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Add up a copy of the filters for each pixel, scaled by it and `stride` apart.

    `weight` is (channels, out_channels / groups, height, width). `padding` is cut from every side
    of the result, and `output_padding` is added to its bottom and right.

    >>> gb.nn.conv_transpose2d([[[1.0, 10.0]]], [[[[1.0, 2.0, 3.0]]]], stride=2).tolist()
    [[[1.0, 2.0, 13.0, 20.0, 30.0]]]
    """
    return _conv_transpose2d(
        input,
        weight,
        bias,
        stride=per_axis("stride", stride, 2, 1),
        padding=per_axis("padding", padding, 2, 0),
        added=per_axis("output_padding", output_padding, 2, 0),
        groups=one_integer("groups", groups, 1),
        dilation=per_axis("dilation", dilation, 2, 1),
        out=out,
    )


@planned
def _conv_transpose2d(
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    *,
    stride: Shape,
    padding: Shape,
    added: Shape,
    groups: int,
    dilation: Shape,
    out: Tensor | None = None,
) -> Tensor:
    name = "conv_transpose2d"
    x, weight = float_operand(name, "input", x), float_operand(name, "weight", weight)
    if x.ndim not in (3, 4) or weight.ndim != 4 or 0 in (*x.shape[-2:], *weight.shape[2:]):
        raise ArgumentError(
            f"input has shape {x.shape} and weight {weight.shape}; {name} takes (batch, channels, "
            "height, width) or the last three, and (channels, out_channels / groups, height, width)"
        )
    if x.shape[-3] != len(weight) or len(weight) % groups:
        raise ArgumentError(
            f"input has {x.shape[-3]} channels, weight is for {len(weight)}, and groups is "
            f"{groups}; give equal numbers of channels, which the groups divide"
        )
    if bias is not None:
        bias, count = float_operand(name, "bias", bias), groups * weight.shape[1]
        if bias.shape != (count,):
            raise ArgumentError(f"bias has shape {bias.shape}; it must be ({count},)")
    windows = []
    for axis, length in enumerate(x.shape[-2:]):
        step, gap, cut = stride[axis], dilation[axis], padding[axis]
        if added[axis] >= max(step, gap):
            raise ArgumentError(f"output_padding is {added}; keep it below the stride or dilation")
        window = Window(weight.shape[2 + axis], step, gap, cut, cut - added[axis])
        if step * (length - 1) + window.reach <= window.before + window.after:
            raise ArgumentError(f"padding is {padding}, which leaves nothing of the result")
        windows.append(window)
    images = as_dtype(x if x.ndim == 4 else x[None], product_dtype(x, weight))
    y = convolve_transposed(images, weight, bias, windows, groups)
    y = y if x.ndim == 4 else y[0]
    return y if out is None else copy(y, out=out)
