"""Activation functions. Those that `as_activation` knows can be fused into the node before."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ...ops.activation import Activation
from ...ops.elementwise import functions
from ...tensor.tensor import Tensor
from .formula import formula
from .table import operator

_NAMES = {
    "Elu": "elu", "Gelu": "gelu", "HardSwish": "hard_swish", "LeakyRelu": "leaky_relu",
    "Relu": "relu", "Sigmoid": "logistic", "Softplus": "soft_relu", "Tanh": "tanh",
}  # fmt: skip


def as_activation(
    op: str, bounds: Sequence[float | None], attributes: Mapping[str, Any]
) -> Activation | None:
    """`bounds` are the values of the node's inputs after the first."""
    if op == "Clip":
        low, high = (*bounds, None, None)[:2] if bounds else map(attributes.get, ("min", "max"))
        if low is None or high is None or not math.isfinite(high - low):
            return None
        return Activation("lu_bounded_relu", high, low)
    if op not in _NAMES or attributes.get("approximate", "none") != "none":
        return None
    return Activation(_NAMES[op], attributes.get("alpha"))


def _register(op: str) -> None:
    @operator(op)
    def activate(x: Tensor, *, alpha: float | None = None) -> Tensor:
        if x.dtype.kind != "f":  # only Relu takes integers
            return functions.maximum(x, 0)
        return functions.activation(x, Activation(_NAMES[op], alpha))


for _op in _NAMES.keys() - {"Gelu"}:
    _register(_op)


@operator("Gelu", choices={"approximate": ("none", "tanh")})
def gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    if approximate == "none":
        return functions.activation(x, "gelu")
    return formula("gb_gated(a, 1.59576912 * a * (1.0 + 0.044715 * a * a))", x)


@operator("Swish")
def swish(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return formula("gb_gated(a, a * b)", x, alpha)


@operator("Mish")
def mish(x: Tensor) -> Tensor:
    return formula("a * gb_tanh(activation_soft_relu(a, 0.0, 0.0))", x)


@operator("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float, beta: float) -> Tensor:
    return formula("gb_clamp(a * b + c, 0.0, 1.0)", x, alpha, beta)


@operator("Selu")
def selu(x: Tensor, *, alpha: float, gamma: float) -> Tensor:
    return formula("c * activation_elu(a, b, 0.0)", x, alpha, gamma)


@operator("Celu")
def celu(x: Tensor, *, alpha: float) -> Tensor:
    return formula("a > 0.0 ? a : b * gb_expm1(a / b)", x, alpha)


@operator("Softsign")
def softsign(x: Tensor) -> Tensor:
    return formula("gb_divide(a, 1.0 + abs(a))", x)


@operator("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float) -> Tensor:
    return formula("COMPARE(a, >, b) ? a : 0.0", x, alpha)
