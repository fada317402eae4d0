"""Two-dimensional convolution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...errors import ArgumentError, require_choice, require_within
from ...runtime.plan import planned
from ...runtime.recording import recording
from ...tensor.access import layout_of, unpadded
from ...tensor.layout import Shape, as_integers
from ...tensor.tensor import Tensor
from ..activation import Activation, resolve_activation
from ..axes import one_integer
from ..elementwise.loop import Input
from ..elementwise.result import Epilogue, evaluate
from ..operands import Operand, float_operand, output
from .codes import factor, find_reader, into, product_dtype
from .dispatch import compute
from .product import Pair, Product, addend

# The limit for a side of the padded image, a stride or a dilation, since shaders index with ints.
MAX_EXTENT = 1 << 30


def conv2d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] | str = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    *,
    activation: Activation | str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Cross-correlate images with filters, add `bias` and apply `activation`.

    `input` is (batch, channels, height, width), or one image without the first axis. `weight` is
    (out_channels, channels / groups, height, width) and `bias` is (out_channels,). `stride`,
    `padding` and `dilation` are an integer or (y, x); `padding` may also be "valid" or "same".
    Sums are made in float32. `input` and `weight` may be quantized; the result is in floats,
    unless `out` is quantized.

    >>> image = np.arange(9.0).reshape(1, 3, 3)
    >>> gb.nn.conv2d(image, np.ones((1, 1, 2, 2)), [-10.0], activation="relu").numpy()
    array([[[ 0.,  2.],
            [10., 14.]]], dtype=float32)
    """
    return _conv2d(
        input,
        weight,
        bias,
        stride=_pair("stride", stride, 1),
        padding=padding if isinstance(padding, str) else _pair("padding", padding, 0),
        dilation=_pair("dilation", dilation, 1),
        groups=one_integer("groups", groups, 1),
        activation=activation,
        out=out,
    )


@planned
def _conv2d(
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    *,
    stride: Pair,
    padding: Pair | str,
    dilation: Pair,
    out: Tensor | None = None,
    **options: Any,
) -> Tensor:
    weight = factor("conv2d", "weight", weight)
    if not isinstance(padding, str):
        pads = [*padding, *padding]
    else:
        require_choice("padding", padding, ("valid", "same"))
        if padding == "same" and stride != (1, 1):
            raise ArgumentError(f"padding='same' needs a stride of 1, not {stride}; give numbers")
        totals = [
            (n - 1) * d * (padding == "same")
            for n, d in zip(weight.shape[2:], dilation, strict=False)
        ]
        pads = [*(total // 2 for total in totals), *(total - total // 2 for total in totals)]
    options |= {"stride": stride, "pads": pads, "dilation": dilation}
    return into(out, partial(fused_conv2d, x, weight, bias, None, **options))


@planned
def fused_conv2d(
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    residual: Operand | None,
    *,
    stride: Sequence[int],
    pads: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    activation: Activation | str | None = None,
    is_exact: bool = False,
    residual_channels: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`activation(conv(x, weight) + bias + residual)`, in the common dtype of `x` and `weight`.

    `x` is NCHW or CHW, `weight` is OIHW, and `pads` is (top, left, bottom, right). `bias` is None
    or (out_channels,); `residual` is None or broadcasts to the result. Any strides will do.
    With `residual_channels`, which needs one group, only so many channels get a residual.
    """
    x, weight = factor("conv2d", "input", x), factor("conv2d", "weight", weight)
    stride, dilation = _pair("stride", stride, 1), _pair("dilation", dilation, 1)
    groups = one_integer("groups", groups, 1)
    _check_channels(x.shape, weight.shape, groups)
    pads = as_integers("pads", pads)
    if len(pads) != 4 or min(pads) < 0:
        raise ArgumentError(f"pads is {pads}; give (top, left, bottom, right), each at least 0")
    size = _result_size(x.shape[-2:], weight.shape[2:], stride, pads, dilation)
    shape = (*x.shape[:-3], len(weight), *size)
    if bias is not None:
        bias = float_operand("conv2d", "bias", bias)
        if bias.shape != (len(weight),):
            raise ArgumentError(f"bias has shape {bias.shape}; it must be ({len(weight)},)")
        bias = addend("conv2d", "bias", bias[:, None, None], shape)
    assert not residual_channels or (groups == 1 and residual_channels <= len(weight))
    added = (*shape[:-3], residual_channels or len(weight), *size)
    residual = addend("conv2d", "residual", residual, added)
    function = resolve_activation(activation)
    out = output(out, shape, product_dtype(x, weight))
    if not out.size:
        return out
    is_pointwise = weight.size == groups == x.shape[-3] and stride == (1, 1) and not any(pads)
    if is_pointwise and not (find_reader(x) or find_reader(weight)):
        return _scale_channels(x, weight.reshape(-1, 1, 1), bias, residual, function, out)
    covers_image = weight.shape[2:] == x.shape[-2:] and size == dilation == (1, 1) and not any(pads)
    if covers_image and groups == 1 and layout_of(x).is_contiguous:  # a plain matrix product
        terms = math.prod(weight.shape[1:])
        x, weight = x.reshape(*x.shape[:-3], terms, 1, 1), weight.reshape(len(weight), terms, 1, 1)

    def by_group(images: Tensor) -> Tensor:
        batch = images.shape[0] if images.ndim == 4 else 1
        grouped = images.reshape(batch, groups, images.shape[-3] // groups, *images.shape[-2:])
        return grouped.transpose(1, 2, 0, 3, 4)[None, None]

    filters = weight.reshape(1, 1, groups, len(weight) // groups, *weight.shape[1:])
    product = Product(filters, by_group(x), unpadded(out), bias, residual, function, stride)
    product = replace(product, dilation=dilation, padding=(pads[0], pads[1]), is_exact=is_exact)
    compute(replace(product.with_results(by_group), allows_half=recording().allows_half))
    return out


def _scale_channels(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    activation: Activation | None,
    out: Tensor,
) -> Tensor:
    """A 1x1 depthwise convolution is elementwise. Written so, it can fuse with its neighbours."""
    named = {"a": x, "b": scale, "c": bias, "d": residual}
    inputs = [Input(name, value, "float") for name, value in named.items() if value is not None]
    expression = " + ".join(["a * b", *(addend.name for addend in inputs[2:])])
    return evaluate(expression, inputs, out, Epilogue(activation=activation))


def _pair(name: str, value: Any, least: int) -> Pair:
    if type(value) is int and least <= value <= MAX_EXTENT:  # a fast path, for every call
        return value, value
    given = as_integers(name, value)
    if len(given) not in (1, 2) or min(given) < least:
        raise ArgumentError(f"{name} is {value!r}; give an integer or (y, x), at least {least}")
    require_within(f"the {name}", max(given), MAX_EXTENT, "for conv2d")
    return given[0], given[-1]


def _check_channels(x: Shape, weight: Shape, groups: int) -> None:
    if len(x) not in (3, 4):
        raise ArgumentError(
            f"input has shape {x}; conv2d takes (batch, channels, height, width), or the last three"
        )
    if len(weight) != 4 or 0 in weight[2:]:
        raise ArgumentError(
            f"weight has shape {weight}; conv2d takes (out_channels, channels / groups, height, "
            "width), with a height and width of at least 1"
        )
    if x[-3] != weight[1] * groups:
        raise ArgumentError(
            f"input has {x[-3]} channels, but a weight of shape {weight} with groups={groups} "
            f"takes {weight[1] * groups}; the channels are axis -3"
        )
    if weight[0] % groups:
        raise ArgumentError(f"groups is {groups}; it must divide the {weight[0]} output channels")


def _result_size(image: Shape, window: Shape, stride: Pair, pads: Shape, dilation: Pair) -> Shape:
    padded = tuple(n + pads[side] + pads[side + 2] for side, n in enumerate(image))
    reach = tuple((n - 1) * step + 1 for n, step in zip(window, dilation, strict=True))
    require_within("the side of the padded image", max(padded), MAX_EXTENT, "for conv2d")
    if reach[0] > padded[0] or reach[1] > padded[1]:
        raise ArgumentError(
            f"the filters span {reach}, but the padded image is only {padded}; add padding"
        )
    return tuple((padded[side] - reach[side]) // stride[side] + 1 for side in range(2))
