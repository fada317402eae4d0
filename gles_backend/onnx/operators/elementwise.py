"""Arithmetic, comparisons, logic, casts, the elementary functions and activations."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...ops.activation import Activation
from ...ops.elementwise import functions
from ...ops.elementwise.arithmetic import apply
from ...ops.elementwise.formula import as_dtype, as_places, formula
from ...ops.elementwise.result import Epilogue
from ...ops.elementwise.table import ROWS
from ...ops.layout.copying import copy
from ...tensor.dtypes import BOOL, FLOAT32, DType
from ...tensor.tensor import Tensor
from ..graph import Array
from .table import operator

_Bound = Tensor | Array | float | None

# ONNX's operators that are rows of the table, and those that take floats and have a row's name.
_ROWS = {
    "Abs": "abs", "And": "logical_and", "BitwiseAnd": "bitwise_and", "BitwiseNot": "invert",
    "BitwiseOr": "bitwise_or", "BitwiseXor": "bitwise_xor", "Equal": "equal", "Exp": "exp",
    "Greater": "greater", "GreaterOrEqual": "greater_equal", "Less": "less",
    "LessOrEqual": "less_equal", "Log": "log", "Mul": "multiply", "Neg": "negative",
    "Not": "logical_not", "Or": "logical_or", "PRelu": "prelu", "Sqrt": "sqrt", "Sub": "subtract",
    "Xor": "not_equal", "IsNaN": "isnan", "Sign": "sign",
}  # fmt: skip
_FUNCTIONS = """Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Expm1 Floor Log1p Reciprocal
    Round Sin Sinh Tan""".split()


def _row(name: str) -> Callable[..., Tensor]:
    return lambda *operands: apply(*operands, name=name)


for _op, _name in _ROWS.items():
    operator(_op, takes_numbers=_op in ("Mul", "Sub"))(_row(_name))
for _op in _FUNCTIONS:
    operator(_op, floats=True)(_row(_op.lower()))
operator("two-argument arctangent", folds=False)(_row("atan2"))
operator("Max")(lambda *values: functools.reduce(functions.maximum, values))
operator("Min")(lambda *values: functools.reduce(functions.minimum, values))
operator("Where")(functions.where)


@operator("Add", "Sum", takes_numbers=True)
def add(*given: Tensor | None, activation: Activation | None = None) -> Tensor:
    terms = [term for term in given if term is not None]
    if len(terms) == 1:
        return functions.activation(terms[0], activation) if activation else terms[0]
    if len(terms) == 2:
        return functions.add(*terms, activation=activation)
    rest = _float_sum(terms[1:])
    return formula("a + b", terms[0], rest, epilogue=Epilogue(activation=activation))


@operator("Mean")
def mean(*terms: Tensor) -> Tensor:
    return formula("a / b", _float_sum(terms), float(len(terms)), dtype=terms[0].dtype)


def _float_sum(terms: Sequence[Tensor]) -> Tensor:
    return functools.reduce(lambda a, b: formula("a + b", a, b, dtype=FLOAT32), terms)


@operator("Div", takes_numbers=True)
def divide(a: Any, b: Any, *, result_dtype: DType) -> Tensor:
    return apply(a, b, name="exact_divide" if result_dtype.kind == "f" else "quotient")


@operator("Mod")
def modulo(a: Tensor, b: Tensor, *, fmod: int) -> Tensor:
    return apply(a, b, name="fmod" if fmod else "remainder")


@operator("Pow", takes_numbers=True)
def power(a: Any, b: Any) -> Tensor:
    if float in (type(a), type(b)):
        return formula("a * a", a) if type(b) is float and b == 2 else apply(a, b, name="power")
    if a.dtype.kind != "f" and b.dtype.kind != "f":
        if a.itemsize == 8:
            return formula("gb_power(a, b)", a, b.astype(a.dtype, overflow="saturate", copy=False))
        return formula("gb_power(a, int(b))", a, as_places(b))
    if b.dtype.kind != "f":  # as a float, a long exponent would always be even
        odd = f"gb_sign_bit(a) * ({'b.low' if b.itemsize == 8 else 'uint(b)'} & 1u)"
        return formula(f"gb_with_sign(gb_power(abs(a), gb_to_float(b)), {odd})", a, b)
    expression = "gb_power(float(a), float(b))" if a.dtype.kind == "f" else "gb_whole_power(a, b)"
    return formula(expression, a, b, epilogue=Epilogue("saturate"))


@operator("IsInf")
def is_inf(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    expression = "gb_is_inf(a) && (gb_sign_bit(a) != 0u ? b : c) != 0"
    return formula(expression, x, detect_negative, detect_positive, dtype=BOOL)


@operator("Clip", known=["min", "max"])
def clip(x: Tensor, min: _Bound = None, max: _Bound = None) -> Tensor:
    return functions.clip(x, *(b.item() if isinstance(b, np.ndarray) else b for b in (min, max)))


@operator("BitShift", choices={"direction": ("LEFT", "RIGHT")})
def bit_shift(x: Tensor, count: Tensor, *, direction: str) -> Tensor:
    return apply(x, count, name=f"bitwise_{direction.lower()}_shift")


@operator("same bytes", folds=False)  # which may change the size of an element
@operator("BitCast", ignores=["to"])
def bit_cast(x: Tensor, *, result_dtype: DType) -> Tensor:
    return copy(x).view(result_dtype)


# `saturate` and `round_mode` concern only 8-bit floats.
@operator("Cast", ignores=["to", "saturate", "round_mode"])
def cast(x: Tensor, *, result_dtype: DType) -> Tensor:
    return as_dtype(x, result_dtype)


# The activations that can be fused into the node before.
_ACTIVATIONS = {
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
    if op not in _ACTIVATIONS or attributes.get("approximate", "none") != "none":
        return None
    return Activation(_ACTIVATIONS[op], attributes.get("alpha"))


def _activate(op: str, x: Tensor, **attributes: Any) -> Tensor:
    if x.dtype.kind != "f":  # only Relu takes integers
        return functions.maximum(x, 0)
    if activation := as_activation(op, (), attributes):
        return functions.activation(x, activation)
    row, *parameters = _OTHER_ACTIVATIONS[op].split()
    return formula(ROWS[row].expression, x, *(attributes.get(name, 1.0) for name in parameters))


# Each is a row of the table, and the attributes that are its further operands.
_OTHER_ACTIVATIONS = {
    "Celu": "celu alpha", "Gelu": "gelu_tanh", "HardSigmoid": "hard_sigmoid alpha beta",
    "Mish": "mish", "Selu": "selu alpha gamma", "Softsign": "softsign", "Swish": "swish alpha",
    "ThresholdedRelu": "thresholded_relu alpha",
}  # fmt: skip
_GELU = {"approximate": ("none", "tanh")}
for _op in _ACTIVATIONS | _OTHER_ACTIVATIONS:
    _register = operator(_op, more=["alpha", "beta", "gamma", *_GELU], choices=_GELU)
    _register(functools.partial(_activate, _op))
