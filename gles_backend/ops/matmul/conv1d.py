"""Convolution along one axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...tensor.tensor import Tensor
from ..activation import Activation
from ..axes import one_integer, per_axis
from ..operands import Operand, operand
from .conv2d import conv2d


def conv1d(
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
    """`conv2d` on signals of (batch, channels, length), or on one without the first axis.

    `weight` is (out_channels, channels / groups, length).

    >>> gb.nn.conv1d([[1.0, 2.0, 4.0]], [[[-1.0, 1.0]]]).tolist()
    [[1.0, 2.0]]
    """
    return _conv1d(
        input,
        weight,
        bias,
        stride=(1, *per_axis("stride", stride, 1, 1)),
        padding=padding if isinstance(padding, str) else (0, *per_axis("padding", padding, 1, 0)),
        dilation=(1, *per_axis("dilation", dilation, 1, 1)),
        groups=one_integer("groups", groups, 1),
        activation=activation,
        out=out,
    )


@planned
def _conv1d(
    x: Operand, weight: Operand, bias: Operand | None, *, out: Tensor | None = None, **options: Any
) -> Tensor:
    x, weight = operand("conv1d", "input", x), operand("conv1d", "weight", weight)
    if x.ndim not in (2, 3) or weight.ndim != 3 or (out is not None and out.ndim != x.ndim):
        raise ArgumentError(
            f"input has shape {x.shape} and weight {weight.shape}; conv1d takes (batch, channels, "
            "length) or the last two, an out of that rank, and (out_channels, channels / groups, "
            "length)"
        )
    rows = None if out is None else out[..., None, :]
    y = conv2d(x[..., None, :], weight[..., None, :], bias, out=rows, **options)
    return y[..., 0, :] if out is None else out
