"""The scalar formulas, each written once for the operators, `elementwise` and ONNX."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...tensor.dtypes import DType


@dataclass(frozen=True)
class Row:
    """`like` is the NumPy ufunc whose dtypes the operator follows.

    `expression` is GLSL in the operands a, b and c, as floats, ints or uints. `wide` replaces it
    for 64-bit integers and complex numbers, which have no operators, and `saturated` where integers
    of 32 bits or more saturate. `takes_quant` says whether operands may be quantized. In a user's
    expression, the row takes the place of the GLSL function named `built_in`.
    """

    like: np.ufunc
    expression: str
    wide: str = ""
    saturated: str = ""
    takes_quant: bool = False
    compares: bool = False
    built_in: str = ""

    def expression_for(self, dtype: DType) -> str:
        return self.wide if self.wide and dtype.itemsize == 8 else self.expression


def _arithmetic(
    like: np.ufunc, expression: str, wide: str = "", saturated: str = "", built_in: str = ""
) -> Row:
    return Row(like, expression, wide, saturated, takes_quant=True, built_in=built_in)


def _comparison(like: np.ufunc, operator: str, wide: str, prefix: str = "") -> Row:
    return Row(like, f"{prefix}COMPARE(a, {operator}, b)", wide, compares=True)


_AS_IN_GLSL = """abs acos acosh asin asinh atan atanh cos cosh exp log log2 sign sin sinh
    sqrt tan tanh""".split()

ROWS = {
    "add": _arithmetic(np.add, "a + b", "gb_add(a, b)", "add_sat(DST_DTYPE, a, b)"),
    "subtract": _arithmetic(np.subtract, "a - b", "gb_subtract(a, b)", "sub_sat(DST_DTYPE, a, b)"),
    "multiply": _arithmetic(np.multiply, "a * b", "gb_multiply(a, b)"),
    "divide": _arithmetic(np.divide, "gb_divide(a, b)"),
    "floor_divide": _arithmetic(np.floor_divide, "gb_floor_divide(a, b)"),
    "remainder": _arithmetic(np.remainder, "gb_remainder(a, b)", built_in="mod"),
    "fmod": Row(np.fmod, "gb_leftover(a, b)"),
    "quotient": Row(np.floor_divide, "gb_quotient(a, b)"),  # of integers, rounded towards zero
    "exact_divide": Row(np.divide, "gb_exact_divide(a, b)"),
    "maximum": _arithmetic(np.maximum, "gb_max(a, b)", built_in="max"),
    "minimum": _arithmetic(np.minimum, "gb_min(a, b)", built_in="min"),
    "power": _arithmetic(np.power, "gb_power(a, b)", built_in="pow"),
    "squared_difference": _arithmetic(
        np.subtract, "(a - b) * (a - b)", "gb_multiply(gb_subtract(a, b), gb_subtract(a, b))"
    ),
    "absdiff": _arithmetic(
        np.subtract,
        "a > b ? a - b : b - a",
        "gb_subtract(gb_max(a, b), gb_min(a, b))",
        "sub_sat(DST_DTYPE, gb_max(a, b), gb_min(a, b))",
    ),
    "prelu": _arithmetic(
        np.multiply,
        "gb_is_positive(a) ? a : a * b",
        "gb_select(gb_is_positive(a), a, gb_multiply(a, b))",
    ),
    "negative": Row(np.negative, "gb_negative(a)"),
    "positive": Row(np.positive, "a"),
    "conj": Row(np.conj, "a", "gb_conj(a)"),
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
    "square": Row(np.square, "a * a", "gb_multiply(a, a)"),
    "copysign": Row(np.copysign, "gb_with_sign(a, gb_sign_bit(b))"),
    "nextafter": Row(np.nextafter, "gb_nextafter(DST_DTYPE, a, b)"),
    "signbit": Row(np.signbit, "gb_sign_bit(a) != 0u"),
    # These keep integers as they are, which NumPy's own do only from its version 2.1.
    **{name: Row(np.abs, f"gb_{name}(a)", "a", built_in=name) for name in ("ceil", "floor")},
    "trunc": Row(np.abs, "gb_trunc(a)", "a"),
    "round": Row(np.rint, "gb_round(a)", built_in="round"),
    "isnan": Row(np.isnan, "gb_is_nan(float(a))", "gb_is_nan(a)", built_in="isnan"),
    "isinf": Row(np.isinf, "gb_is_inf(float(a))", "gb_is_inf(a)", built_in="isinf"),
    "isfinite": Row(np.isfinite, "gb_is_finite(float(a))", "gb_is_finite(a)"),
    "clamp": Row(np.maximum, "gb_clamp(a, b, c)", built_in="clamp"),
    "fma": Row(np.exp, "gb_fma(a, b, c)", built_in="fma"),
    "reciprocal": Row(np.exp, "gb_exact_divide(1.0, a)", "gb_reciprocal(a)"),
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
    "bitwise_and": Row(np.bitwise_and, "a & b", "gb_and(a, b)"),
    "bitwise_or": Row(np.bitwise_or, "a | b", "gb_or(a, b)"),
    "bitwise_xor": Row(np.bitwise_xor, "a ^ b", "gb_xor(a, b)"),
    "bitwise_left_shift": Row(np.left_shift, "gb_shift_left(a, uint(b))", "gb_shift_left(a, b)"),
    "bitwise_right_shift": Row(
        np.right_shift, "gb_shift_right(a, uint(b))", "gb_shift_right(a, b)"
    ),
    "invert": Row(np.invert, "DST_DTYPE == DTYPE_BOOL ? 1u - uint(a) : ~uint(a)", "gb_not(a)"),
    "equal": _comparison(np.equal, "==", "gb_equal(a, b)"),
    "not_equal": _comparison(np.not_equal, "==", "!gb_equal(a, b)", prefix="!"),
    "less": _comparison(np.less, "<", "gb_less(a, b)"),
    "less_equal": _comparison(np.less_equal, "<=", "gb_at_most(a, b)"),
    "greater": _comparison(np.greater, ">", "gb_less(b, a)"),
    "greater_equal": _comparison(np.greater_equal, ">=", "gb_at_most(b, a)"),
}

# The rows that take complex numbers.
COMPLEX = frozenset(
    (
        *_AS_IN_GLSL,
        *(name for name, row in ROWS.items() if row.compares or name.startswith("logical")),
        *"""add conj divide exp2 expm1 isfinite isinf isnan log10 log1p maximum minimum multiply
        negative positive power reciprocal round square squared_difference subtract""".split(),
    )
)

# For a GLSL function and its number of arguments, the function to call in its place.
BUILT_INS = {
    (row.built_in, row.expression.count(",") + 1): row.expression.partition("(")[0]
    for row in ROWS.values()
    if row.built_in
}
