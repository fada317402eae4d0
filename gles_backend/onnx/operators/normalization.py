"""The normalizations, and softmax."""

from __future__ import annotations

import math

from ...errors import ArgumentError
from ...ops import reduce
from ...ops.activation import Activation
from ...ops.elementwise.formula import as_dtype, formula
from ...ops.normalization.batch_norm import normalize_channels
from ...ops.normalization.layer_norm import normalize, statistics
from ...ops.normalization.normalization_layer import normalization_layer
from ...ops.normalization.softmax import softmax_along
from ...ops.window.pad import pad_axes
from ...tensor.access import layout_of, with_layout
from ...tensor.dtypes import FLOAT32
from ...tensor.tensor import Tensor
from ..graph import Graph, Node
from .products import fit_within
from .reduction import norm, rows_along
from .table import operator, resolve_axis

_IN_FLOAT32 = {"stash_type": (1,)}


def _is_training(node: Node, graph: Graph) -> str | None:
    """Before opset 14, further outputs are what asks for training, whether or not they are used."""
    return (
        "in training mode"
        if node.attributes.get("training_mode") or any(node.outputs[1:])
        else None
    )


@operator("BatchNormalization", folds=False, refusal=_is_training)
def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
    activation: Activation | None = None,
) -> Tensor:
    batch = x[:, None] if x.ndim == 1 else x
    y = normalize_channels(batch, mean, variance, scale, bias, eps=epsilon, activation=activation)
    return y.reshape(x.shape)


@operator("InstanceNormalization", folds=False)
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    return group_norm(x, scale, bias, epsilon=epsilon, num_groups=x.shape[1], version=21)


@operator("GroupNormalization", folds=False, choices=_IN_FLOAT32)
def group_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    epsilon: float,
    num_groups: int,
    stash_type: int = 1,
    version: int,
) -> Tensor:
    """Opset 18 has a scale and bias for each group, and later ones for each channel."""
    batch, channels, *rest = x.shape
    each = channels // num_groups
    grouped = x.reshape(batch, num_groups, each, math.prod(rest))
    shape = (num_groups, each if version >= 21 else 1, 1)
    y = normalize(grouped, scale.reshape(shape), bias.reshape(shape), axis=2, eps=epsilon)
    return y.reshape(x.shape)


@operator("LayerNormalization", folds=False, choices=_IN_FLOAT32)
def layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    epsilon: float,
    axis: int = -1,
    stash_type: int = 1,
    outputs: int,
) -> list[Tensor]:
    if fit_within(x.shape, scale, bias):
        y = normalize(x, scale, bias, axis=axis, eps=epsilon)
    else:  # as an exported pattern of Mul and Add may have it
        y = normalize(x, axis=axis, eps=epsilon)
        y = formula("a * b + c", y, scale, 0.0 if bias is None else bias)
    return [y] if outputs == 1 else [y, *statistics(x, axis=axis, eps=epsilon)]


@operator("RMSNormalization", folds=False, choices=_IN_FLOAT32)
def rms_norm(x: Tensor, scale: Tensor, *, axis: int, epsilon: float, stash_type: int) -> Tensor:
    return as_dtype(normalize(x, scale, axis=axis, eps=epsilon, centred=False), scale.dtype)


@operator("LpNormalization", folds=False, choices={"p": (1, 2)})
def lp_norm(x: Tensor, *, axis: int, p: int) -> Tensor:
    lengths = norm(x, (resolve_axis(axis, x.ndim),), p)
    return formula("gb_is_zero(b) ? 0.0 : gb_divide(a, b)", x, lengths)


@operator("LRN", folds=False)
def local_response_norm(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    if size < 1:
        raise ArgumentError(f"size is {size}; it must be positive")
    batch, channels, *rest = x.shape
    planes = x.reshape(batch, channels, 1, math.prod(rest))
    if size % 2:
        return normalization_layer(planes, "cross_map", size, alpha, beta, bias).reshape(x.shape)
    # The longer side of an even window is towards the higher channels.
    sides = min(size // 2 - 1, channels), min(size // 2, channels)
    squares = formula("a * a", planes, dtype=FLOAT32)
    padded = pad_axes(squares, pads=((0, 0), sides, (0, 0), (0, 0)))
    layout = layout_of(padded)
    slid = layout.view((*planes.shape, sum(sides) + 1), (*layout.strides, layout.strides[1]))
    sums = reduce.sum(with_layout(padded, slid), -1).reshape(x.shape)
    return formula("gb_divide(a, gb_power(b + c * d, e))", x, bias, alpha / size, sums, beta)


@operator("Softmax", folds=False)
def softmax(x: Tensor, *, axis: int, version: int, in_float32: bool = False) -> Tensor:
    rows, axis = rows_along(x, axis, version)
    return softmax_along(rows, axis=axis, dtype=FLOAT32 if in_float32 else None).reshape(x.shape)


@operator("LogSoftmax", folds=False)
def log_softmax(x: Tensor, *, axis: int, version: int) -> Tensor:
    rows, axis = rows_along(x, axis, version)
    return softmax_along(rows, axis=axis, log=True).reshape(x.shape)
