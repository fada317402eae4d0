"""Activation functions. Those that `as_activation` knows can be fused into the node before."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ...ops.activation import Activation
from ...ops.elementwise import functions
from ...ops.elementwise.formula import formula
from ...ops.elementwise.table import ROWS
from ...tensor.tensor import Tensor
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
    return formula(ROWS["gelu_tanh"].expression, x)


def _register_row(op: str, row: str, *parameters: str) -> None:
    @operator(op, more=parameters)
    def activate(x: Tensor, **attributes: float) -> Tensor:
        return formula(ROWS[row].expression, x, *(attributes.get(name, 1.0) for name in parameters))


_register_row("Celu", "celu", "alpha")
_register_row("HardSigmoid", "hard_sigmoid", "alpha", "beta")
_register_row("Mish", "mish")
_register_row("Selu", "selu", "alpha", "gamma")
_register_row("Softsign", "softsign")
_register_row("Swish", "swish", "alpha")
_register_row("ThresholdedRelu", "thresholded_relu", "alpha")
