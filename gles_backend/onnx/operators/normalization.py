"""The normalizations, and softmax."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from ...ops import reduce
from ...ops.axes import resolve_axis
from ...ops.elementwise.formula import as_dtype, as_places, formula, positions
from ...ops.normalization.batch_norm import normalize_channels
from ...ops.normalization.layer_norm import normalize, statistics
from ...ops.normalization.normalization_layer import local_response_norm
from ...ops.normalization.softmax import softmax_along
from ...ops.reduce.norms import lp_norm
from ...tensor.tensor import Tensor
from ..graph import CAUSAL, Graph, Node
from .table import operator

_IN_FLOAT32 = {"stash_type": (1,)}


def _is_training(node: Node, graph: Graph) -> str | None:
    """Before opset 14, further outputs are what asks for training, whether or not they are used."""
    is_training = node.attributes.get("training_mode") or any(node.outputs[1:])
    return "in training mode" if is_training else None


@operator(
    "BatchNormalization", folds=False, ignores=["momentum", "training_mode"], refusal=_is_training
)
def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
) -> Tensor:
    batch = x[:, None] if x.ndim == 1 else x
    y = normalize_channels(batch, mean, variance, scale, bias, eps=epsilon)
    return y.reshape(x.shape)


@operator("InstanceNormalization", folds=False)
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    return group_norm(x, scale, bias, epsilon=epsilon, num_groups=x.shape[1], version=21)


@operator("GroupNormalization", folds=False, choices=_IN_FLOAT32)
def group_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int, version: int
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
    outputs: int,
) -> list[Tensor]:
    y = normalize(x, scale, bias, axis=axis, eps=epsilon)
    return [y] if outputs == 1 else [y, *statistics(x, axis=axis, eps=epsilon)]


@operator("RMSNormalization", folds=False, choices=_IN_FLOAT32)
def rms_norm(x: Tensor, scale: Tensor, *, axis: int, epsilon: float) -> Tensor:
    return as_dtype(normalize(x, scale, axis=axis, eps=epsilon, centred=False), scale.dtype)


@operator("LpNormalization", folds=False, choices={"p": (1, 2)})
def lp_normalize(x: Tensor, *, axis: int, p: int) -> Tensor:
    lengths = lp_norm(x, (resolve_axis(axis, x.ndim),), p)
    return formula("gb_is_zero(b) ? 0.0 : gb_divide(a, b)", x, lengths)


operator("LRN", folds=False)(local_response_norm)


@operator(CAUSAL, folds=False)
def mask_later_keys(scores: Tensor, last_keys: Tensor) -> Tensor:
    keys = positions(scores.shape, scores.ndim - 1)
    return formula("b <= c ? a : gb_negative(GB_INF)", scores, keys, as_places(last_keys))


def _hardmax(x: Tensor, axis: int) -> Tensor:
    first = reduce.argmax(x, axis, keepdims=True) if x.size else x
    return formula("int(a) == b", first, positions(x.shape, axis), dtype=x.dtype)


def _register(op: str, function: Callable[..., Tensor]) -> None:
    @operator(op, folds=False)
    def run(x: Tensor, *, axis: int, version: int) -> Tensor:
        """Before opset 13, these worked on all axes from `axis` on, as one."""
        axis = resolve_axis(axis, x.ndim)
        rows = x if version >= 13 else x.reshape(*x.shape[:axis], math.prod(x.shape[axis:]))
        return function(rows, axis=axis).reshape(x.shape)


_register("Softmax", softmax_along)
_register("LogSoftmax", functools.partial(softmax_along, log=True))
_register("Hardmax", _hardmax)
