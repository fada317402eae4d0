"""Arithmetic, comparisons, logic, casts and the elementary functions."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ...errors import RangeError
from ...ops.activation import Activation
from ...ops.elementwise import functions
from ...ops.elementwise.arithmetic import apply
from ...ops.elementwise.formula import as_dtype, formula
from ...ops.elementwise.result import Epilogue
from ...ops.layout.copying import copy
from ...ops.reduce.reduce import any_true
from ...tensor.dtypes import BOOL, FLOAT32, UINT32, DType, resolve_dtype
from ...tensor.tensor import Tensor
from ..graph import INT64, Array, Graph, Node
from .table import OVERFLOW, Forbid, operator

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
    operator(_op, overflows=_op in ("Abs", "Mul", "Neg", "PRelu", "Sub"))(_row(_name))
for _op in _FUNCTIONS:
    operator(_op, floats=True)(_row(_op.lower()))


@operator("Add", "Sum", overflows=True)
def add(*terms: Tensor, activation: Activation | None = None) -> Tensor:
    if len(terms) == 1:
        return functions.activation(terms[0], activation) if activation else terms[0]
    if len(terms) == 2:
        return functions.add(*terms, activation=activation)
    rest = _float_sum(terms[1:])
    return formula("a + b", terms[0], rest, epilogue=Epilogue(activation=activation))


@operator("Mean")
def mean(*terms: Tensor) -> Tensor:
    return formula("a / b", _float_sum(terms), float(len(terms)), dtype=terms[0].dtype)


def _float_sum(terms: tuple[Tensor, ...]) -> Tensor:
    return functools.reduce(lambda a, b: formula("a + b", a, b, dtype=FLOAT32), terms)


@operator("Max")
def maximum(*values: Tensor) -> Tensor:
    return functools.reduce(functions.maximum, values)


@operator("Min")
def minimum(*values: Tensor) -> Tensor:
    return functools.reduce(functions.minimum, values)


@operator("Div")
def divide(a: Tensor, b: Tensor, *, result_dtype: DType, forbid: Forbid) -> Tensor:
    if result_dtype == INT64:
        forbid(any_true("a < -0x7fffffff && b == -1", a, b), RangeError, OVERFLOW)
    return formula("gb_exact_divide(a, b)" if a.dtype.kind == "f" else "gb_quotient(a, b)", a, b)


@operator("Mod")
def modulo(a: Tensor, b: Tensor, *, fmod: int) -> Tensor:
    return formula("gb_leftover(a, b)" if fmod else "gb_remainder(a, b)", a, b)


@operator("Pow", overflows=True)
def power(a: Tensor, b: Tensor, *, result_dtype: DType, forbid: Forbid) -> Tensor:
    if a.dtype.kind != "f" and b.dtype.kind != "f":
        return formula("gb_power(a, int(b))", a, b)
    if b.dtype.kind != "f":  # as a float, a long exponent would always be even
        return formula(
            "gb_with_sign(gb_power(abs(a), float(b)), gb_sign_bit(a) * (uint(b) & 1u))", a, b
        )
    expression = "gb_power(float(a), float(b))" if a.dtype.kind == "f" else "gb_whole_power(a, b)"
    result = formula(expression, a, b, epilogue=Epilogue("saturate"))
    if result_dtype == INT64 and a.dtype.kind != "f":  # saturated, it may be near the true value
        forbid(any_true("a == 0x7fffffff && b != 1.0", result, b), RangeError, OVERFLOW)
    return result


@operator("IsInf")
def is_inf(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    expression = "gb_is_inf(a) && (gb_sign_bit(a) != 0u ? b : c) != 0"
    return formula(expression, x, detect_negative, detect_positive, dtype=BOOL)


@operator("Where")
def where(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return functions.where(condition, a, b)


@operator("Clip", known=["min", "max"])
def clip(x: Tensor, min: _Bound = None, max: _Bound = None) -> Tensor:
    """As numbers, the bounds may lie beyond int32."""
    return functions.clip(x, *(b.item() if isinstance(b, np.ndarray) else b for b in (min, max)))


def _needs_64_bits(node: Node, graph: Graph) -> str | None:
    return "of int64" if graph.dtype(node.inputs[0]) == INT64 else None


@operator("BitShift", refusal=_needs_64_bits, choices={"direction": ("LEFT", "RIGHT")})
def bit_shift(x: Tensor, count: Tensor, *, direction: str) -> Tensor:
    return formula(f"gb_shift_{direction.lower()}(a, uint(b))", x, count)


@operator("BitCast", refusal=_needs_64_bits)
def bit_cast(x: Tensor, *, to: int, result_dtype: DType) -> Tensor:
    return copy(x).view(result_dtype)


@operator("Cast")
def cast(
    x: Tensor,
    *,
    to: int,
    saturate: int = 1,  # this and `round_mode` concern only 8-bit floats
    round_mode: str = "up",
    result_dtype: DType,
    forbid: Forbid,
) -> Tensor:
    if result_dtype == INT64 and x.dtype == UINT32:
        forbid(any_true("a > 0x7fffffffu", x), RangeError, OVERFLOW)
    elif result_dtype == INT64 and x.dtype.kind == "f":
        outside = "!gb_is_finite(a) || a < -2147483648.0 || a >= 2147483648.0"
        forbid(any_true(outside, x), RangeError, OVERFLOW)
    return as_dtype(x, resolve_dtype(result_dtype))
