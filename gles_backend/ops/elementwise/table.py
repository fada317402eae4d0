"""The scalar formulas, each written once for the operators, `elementwise` and ONNX."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Row:
    """`like` is the NumPy ufunc whose dtypes the operator follows.

    `expression` is GLSL in the operands a, b and c, as floats, ints or uints. `wide` replaces it
    where int32 meets uint32 and the low 32 bits are not enough, and `saturated` where 32-bit
    integers have to saturate. `takes_quant` says whether operands may be quantized. In a user's
    expression, the row takes the place of the GLSL function named `built_in`.
    """

    like: np.ufunc
    expression: str
    wide: str = ""
    saturated: str = ""
    takes_quant: bool = False
    compares: bool = False
    built_in: str = ""


def _arithmetic(like: np.ufunc, expression: str, wide: str = "", saturated: str = "") -> Row:
    return Row(like, expression, wide, saturated, takes_quant=True)


def _overloaded(like: np.ufunc, expression: str, built_in: str = "") -> Row:
    """A function that takes Wide too."""
    return Row(like, expression, expression, takes_quant=True, built_in=built_in)


def _comparison(like: np.ufunc, operator: str, prefix: str = "") -> Row:
    arguments = f"(a, {operator}, b)"
    return Row(
        like, f"{prefix}COMPARE{arguments}", f"{prefix}COMPARE_PAIRS{arguments}", compares=True
    )


_AS_IN_GLSL = """abs acos acosh asin asinh atan atanh cos cosh exp log log2 sign sin sinh
    sqrt tan tanh""".split()

ROWS = {
    "add": _arithmetic(np.add, "a + b", "gb_add(a, b)", "add_sat(DST_DTYPE, a, b)"),
    "subtract": _arithmetic(
        np.subtract, "a - b", "gb_add(a, gb_negative(b))", "sub_sat(DST_DTYPE, a, b)"
    ),
    "multiply": _arithmetic(np.multiply, "a * b"),
    "divide": _arithmetic(np.divide, "gb_divide(a, b)"),
    "floor_divide": _overloaded(np.floor_divide, "gb_floor_divide(a, b)"),
    "remainder": _overloaded(np.remainder, "gb_remainder(a, b)"),
    "fmod": Row(np.fmod, "gb_leftover(a, b)"),
    "quotient": Row(np.floor_divide, "gb_quotient(a, b)"),  # of integers, rounded towards zero
    "exact_divide": Row(np.divide, "gb_exact_divide(a, b)"),
    "maximum": _overloaded(np.maximum, "gb_max(a, b)", "max"),
    "minimum": _overloaded(np.minimum, "gb_min(a, b)", "min"),
    "power": _overloaded(np.power, "gb_power(a, b)", "pow"),
    "squared_difference": _arithmetic(np.subtract, "(a - b) * (a - b)"),
    "absdiff": _arithmetic(
        np.subtract,
        "a > b ? a - b : b - a",
        "gb_add(gb_max(a, b), gb_negative(gb_min(a, b)))",
        "sub_sat(DST_DTYPE, max(a, b), min(a, b))",
    ),
    "prelu": _arithmetic(
        np.multiply,
        "gb_is_positive(a) ? a : a * b",
        "gb_wrap(a) * (a.is_negative ? gb_wrap(b) : 1u)",
    ),
    "negative": Row(np.negative, "gb_negative(a)"),
    "positive": Row(np.positive, "a"),
    **{name: Row(getattr(np, name), f"gb_{name}(a)", built_in=name) for name in _AS_IN_GLSL},
    "atan2": Row(np.arctan2, "gb_atan2(a, b)", built_in="atan"),
    "exp2": Row(np.exp2, "gb_two_to(a)", built_in="exp2"),
    "expm1": Row(np.expm1, "gb_expm1(a)"),
    "log1p": Row(np.log1p, "gb_log_one_plus(a)"),
    "rsqrt": Row(np.sqrt, "gb_rsqrt(a)", built_in="inversesqrt"),
    "log10": Row(np.log10, "gb_log10(a)"),
    "logaddexp": Row(np.logaddexp, "gb_logaddexp(a, b)"),
    "hypot": Row(np.hypot, "gb_hypot(a, b)"),
    "degrees": Row(np.degrees, "a * 57.2957795"),
    "radians": Row(np.radians, "a * 0.0174532925"),
    "square": Row(np.square, "a * a"),
    "copysign": Row(np.copysign, "gb_with_sign(a, gb_sign_bit(b))"),
    "nextafter": Row(np.nextafter, "gb_nextafter(DST_DTYPE, a, b)"),
    "signbit": Row(np.signbit, "gb_sign_bit(a) != 0u"),
    # These keep integers as they are, which NumPy's own do only from its version 2.1.
    **{name: Row(np.abs, f"gb_{name}(a)", built_in=name) for name in ("ceil", "floor")},
    "trunc": Row(np.abs, "gb_trunc(a)"),
    "round": Row(np.rint, "gb_round(a)", built_in="round"),
    "isnan": Row(np.isnan, "gb_is_nan(float(a))", built_in="isnan"),
    "isinf": Row(np.isinf, "gb_is_inf(float(a))", built_in="isinf"),
    "isfinite": Row(np.isfinite, "gb_is_finite(float(a))"),
    "clamp": Row(np.maximum, "gb_clamp(a, b, c)", built_in="clamp"),
    "fma": Row(np.exp, "gb_fma(a, b, c)", built_in="fma"),
    "reciprocal": Row(np.exp, "gb_exact_divide(1.0, a)"),
    "erf": Row(np.exp, "gb_erf(a)"),
    "activation": Row(np.exp, "a"),
    "gelu_tanh": Row(np.exp, "gb_gated(a, 1.59576912 * a * (1.0 + 0.044715 * a * a))"),
    "swish": Row(np.exp, "gb_gated(a, a * b)"),
    "mish": Row(np.exp, "a * gb_tanh(activation_soft_relu(a, 0.0, 0.0))"),
    "hard_sigmoid": Row(np.exp, "gb_clamp(a * b + c, 0.0, 1.0)"),
    "selu": Row(np.exp, "c * activation_elu(a, b, 0.0)"),
    "celu": Row(np.exp, "a > 0.0 ? a : b * gb_expm1(a / b)"),
    "softsign": Row(np.exp, "gb_divide(a, 1.0 + abs(a))"),
    "thresholded_relu": Row(np.exp, "COMPARE(a, >, b) ? a : 0.0"),
    "logical_and": Row(np.logical_and, "a && b"),
    "logical_or": Row(np.logical_or, "a || b"),
    "logical_xor": Row(np.logical_xor, "a != b"),
    "logical_not": Row(np.logical_not, "!a"),
    "bitwise_and": Row(np.bitwise_and, "a & b"),
    "bitwise_or": Row(np.bitwise_or, "a | b"),
    "bitwise_xor": Row(np.bitwise_xor, "a ^ b"),
    "bitwise_left_shift": Row(np.left_shift, "gb_shift_left(a, uint(b))"),
    "bitwise_right_shift": Row(np.right_shift, "gb_shift_right(a, uint(b))"),
    "invert": Row(np.invert, "DST_DTYPE == DTYPE_BOOL ? 1u - uint(a) : ~uint(a)"),
    "equal": _comparison(np.equal, "=="),
    "not_equal": _comparison(np.not_equal, "==", prefix="!"),
    "less": _comparison(np.less, "<"),
    "less_equal": _comparison(np.less_equal, "<="),
    "greater": _comparison(np.greater, ">"),
    "greater_equal": _comparison(np.greater_equal, ">="),
}


# For a GLSL function and its number of arguments, the function to call in its place.
BUILT_INS = {
    (row.built_in, row.expression.count(",") + 1): row.expression.partition("(")[0]
    for row in ROWS.values()
    if row.built_in
}
