"""The elementwise operators. A new one is a row here and a function in functions.py."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Row:
    """`like` is the NumPy ufunc whose dtypes the operator follows.

    `expression` is GLSL in the operands a, b and c, as floats, ints or uints. `wide` replaces it
    where int32 meets uint32 and the low 32 bits are not enough, and `saturated` where 32-bit
    integers have to saturate. `takes_quant` says whether operands may be quantized.
    """

    like: np.ufunc
    expression: str
    wide: str = ""
    saturated: str = ""
    takes_quant: bool = False
    compares: bool = False


def _arithmetic(like: np.ufunc, expression: str, wide: str = "", saturated: str = "") -> Row:
    return Row(like, expression, wide, saturated, takes_quant=True)


def _overloaded(like: np.ufunc, expression: str) -> Row:
    """A function that takes Wide too."""
    return _arithmetic(like, expression, wide=expression)


def _comparison(like: np.ufunc, operator: str, prefix: str = "") -> Row:
    arguments = f"(a, {operator}, b)"
    return Row(
        like, f"{prefix}COMPARE{arguments}", f"{prefix}COMPARE_PAIRS{arguments}", compares=True
    )


ROWS = {
    "add": _arithmetic(np.add, "a + b", "gb_add(a, b)", "add_sat(DST_DTYPE, a, b)"),
    "subtract": _arithmetic(
        np.subtract, "a - b", "gb_add(a, gb_negative(b))", "sub_sat(DST_DTYPE, a, b)"
    ),
    "multiply": _arithmetic(np.multiply, "a * b"),
    "divide": _arithmetic(np.divide, "gb_divide(a, b)"),
    "floor_divide": _overloaded(np.floor_divide, "gb_floor_divide(a, b)"),
    "remainder": _overloaded(np.remainder, "gb_remainder(a, b)"),
    "maximum": _overloaded(np.maximum, "gb_max(a, b)"),
    "minimum": _overloaded(np.minimum, "gb_min(a, b)"),
    "power": _overloaded(np.power, "gb_power(a, b)"),
    "squared_difference": _arithmetic(np.subtract, "(a - b) * (a - b)"),
    "absdiff": _arithmetic(
        np.subtract, "a > b ? a - b : b - a", "gb_add(gb_max(a, b), gb_negative(gb_min(a, b)))"
    ),
    "prelu": _arithmetic(
        np.multiply,
        "gb_is_positive(a) ? a : a * b",
        "gb_wrap(a) * (a.is_negative ? gb_wrap(b) : 1u)",
    ),
    "negative": Row(np.negative, "gb_negative(a)"),
    "positive": Row(np.positive, "a"),
    "abs": Row(np.absolute, "gb_abs(a)"),
    "exp": Row(np.exp, "gb_exp(a)"),
    "log": Row(np.log, "gb_log(a)"),
    "sqrt": Row(np.sqrt, "gb_sqrt(a)"),
    "activation": Row(np.exp, "a"),
    "logical_and": Row(np.logical_and, "a && b"),
    "logical_or": Row(np.logical_or, "a || b"),
    "logical_not": Row(np.logical_not, "!a"),
    "bitwise_and": Row(np.bitwise_and, "a & b"),
    "bitwise_or": Row(np.bitwise_or, "a | b"),
    "bitwise_xor": Row(np.bitwise_xor, "a ^ b"),
    "invert": Row(np.invert, "DST_DTYPE == DTYPE_BOOL ? 1u - uint(a) : ~uint(a)"),
    "equal": _comparison(np.equal, "=="),
    "not_equal": _comparison(np.not_equal, "==", prefix="!"),
    "less": _comparison(np.less, "<"),
    "less_equal": _comparison(np.less_equal, "<="),
    "greater": _comparison(np.greater, ">"),
    "greater_equal": _comparison(np.greater_equal, ">="),
}
