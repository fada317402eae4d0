"""More rows of the operator table by their public names, which are loaded on first use."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...runtime.plan import planned, takes_doubles
from ...runtime.recording import allocate
from ...tensor.dtypes import BOOL, COMPLEX64, FLOAT16, FLOAT32, INT64, UINT64
from ...tensor.tensor import Tensor
from ..axes import broadcast
from ..layout.copying import copy
from ..layout.creation import zeros
from ..operands import Operand, as_float, as_integer, as_tensor, checked, output, require_plain
from ..wide import glsl_type, words
from .arithmetic import apply
from .formula import constant, formula
from .functions import binary, unary
from .mixed import may_cancel, signed_sum
from .result import Epilogue, as_input, evaluate, promote, result_shape
from .table import ROWS

__all__ = [
    "acos",
    "acosh",
    "angle",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "conj",
    "copysign",
    "cos",
    "cosh",
    "degrees",
    "exp2",
    "expm1",
    "floor",
    "fmod",
    "hypot",
    "imag",
    "invert",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_xor",
    "nextafter",
    "positive",
    "radians",
    "real",
    "reciprocal",
    "remainder",
    "rint",
    "round",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "square",
    "tan",
    "tanh",
    "trunc",
]  # fmt: skip

_unary, _binary = partial(unary, module=__name__), partial(binary, module=__name__)

# Each with its summary, and the arguments and result of an example.
sin = _unary("sin", "The sine, for an angle of any size.", "[0.0, np.pi / 2]", "[0.0, 1.0]")
cos = _unary("cos", "The cosine, for an angle of any size.", "[0.0, np.pi]", "[1.0, -1.0]")
tan = _unary("tan", "The tangent.", "[-0.0, np.inf]", "[-0.0, nan]")
asin = _unary("asin", "The inverse sine.", "[0.0, 2.0]", "[0.0, nan]")
acos = _unary("acos", "The inverse cosine.", "[1.0, 2.0]", "[0.0, nan]")
atan = _unary("atan", "The inverse tangent.", "[0.0, np.nan]", "[0.0, nan]")
atan2 = _binary("atan2", "The angle of the point (b, a).", "[0.0, -0.0], 1.0", "[0.0, -0.0]")
sinh = _unary("sinh", "The hyperbolic sine.", "[0.0, -100.0]", "[0.0, -inf]")
cosh = _unary("cosh", "The hyperbolic cosine.", "[0.0, -100.0]", "[1.0, inf]")
tanh = _unary("tanh", "The hyperbolic tangent.", "[0.0, -100.0]", "[0.0, -1.0]")
asinh = _unary("asinh", "The inverse hyperbolic sine.", "[0.0, np.inf]", "[0.0, inf]")
acosh = _unary("acosh", "The inverse hyperbolic cosine.", "[1.0, 0.0]", "[0.0, nan]")
atanh = _unary("atanh", "The inverse hyperbolic tangent.", "[0.0, 1.0]", "[0.0, inf]")
degrees = _unary("degrees", "An angle from radians to degrees.", "np.float16([np.pi])", "[180.0]")
radians = _unary("radians", "An angle from degrees to radians.", "np.float16([180])", "[3.140625]")
hypot = _binary("hypot", "`sqrt(a**2 + b**2)`, with no overflow.", "[0.0, np.inf], 2", "[2.0, inf]")
exp2 = _unary("exp2", "`2 ** x`.", "[3.0, -1.0]", "[8.0, 0.5]")
expm1 = _unary("expm1", "`exp(x) - 1`, accurate near 0.", "[0.0, -np.inf]", "[0.0, -1.0]")
log1p = _unary("log1p", "`log(1 + x)`, accurate near 0.", "[0.0, -1.0]", "[0.0, -inf]")
log2 = _unary("log2", "The logarithm to base 2.", "[8.0, 0.0]", "[3.0, -inf]")
log10 = _unary("log10", "The logarithm to base 10.", "[1000.0, 0.0]", "[3.0, -inf]")
logaddexp = _binary("logaddexp", "`log(exp(a) + exp(b))`.", "[500.0], -np.inf", "[500.0]")
square = _unary("square", "`x * x`.", "[3, -2]", "[9, 4]")
reciprocal = _unary("reciprocal", "`1 / x`, a float even for integers.", "[4, 0]", "[0.25, inf]")
positive = _unary("positive", "`+x`, which is a copy.", "[1, -2]", "[1, -2]")
sign = _unary("sign", "-1, 0 or 1, or NaN for NaN.", "[-3, 0, 2]", "[-1, 0, 1]")
signbit = _unary("signbit", "Whether the sign bit is set.", "[-0.0, 0.0]", "[True, False]")
copysign = _binary("copysign", "`a` with the sign of `b`.", "[1.0, -2.0], -0.0", "[-1.0, -2.0]")
nextafter = _binary("nextafter", "The next float from `a` to `b`.", "[2**23], 1e9", "[8388609.0]")
ceil = _unary("ceil", "Rounded up.", "[1.5, -1.5]", "[2.0, -1.0]")
floor = _unary("floor", "Rounded down.", "[1.5, -1.5]", "[1.0, -2.0]")
trunc = _unary("trunc", "Rounded towards zero.", "[1.5, -1.5]", "[1.0, -1.0]")
remainder = _binary("remainder", "`a % b`, with the sign of `b`.", "[7, -7], 3", "[1, 2]")
fmod = _binary("fmod", "The remainder with the sign of `a`.", "[7, -7], 3", "[1, -1]")
isnan = _unary("isnan", "Whether `x` is NaN.", "[1.0, np.nan]", "[False, True]")
isinf = _unary("isinf", "Whether `x` is infinite.", "[1.0, -np.inf]", "[False, True]")
isfinite = _unary("isfinite", "Whether `x` is finite.", "[1.0, np.nan]", "[True, False]")
logical_xor = _binary("logical_xor", "Whether just one is non-zero.", "[0, 2], 1", "[True, False]")
bitwise_and = _binary("bitwise_and", "`a & b`.", "[5, 6], 3", "[1, 2]")
bitwise_or = _binary("bitwise_or", "`a | b`.", "[4, 6], 3", "[7, 7]")
bitwise_xor = _binary("bitwise_xor", "`a ^ b`.", "[5, 6], 3", "[6, 5]")
invert = _unary("invert", "`~x`.", "[0, 5]", "[-1, -6]")
bitwise_left_shift = _binary("bitwise_left_shift", "`a << b`.", "1, [3, 70]", "[8, 0]")
bitwise_right_shift = _binary("bitwise_right_shift", "`a >> b`.", "-8, [1, 40]", "[-4, -1]")


def round(x: Operand, decimals: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Rounded to so many places after the point, or before it if negative. Ties go to even.

    >>> gb.round([15, 25, 26], -1).tolist()
    [20, 20, 30]
    """
    return _round(x, decimals=as_integer("decimals", decimals), out=out)


def rint(x: Operand, *, out: Tensor | None = None) -> Tensor:
    """The nearest whole number, as a float. Ties go to even.

    >>> gb.rint([0.5, 1.5]).tolist(), gb.rint([3]).tolist()
    ([0.0, 2.0], [3.0])
    """
    return apply(x, name="round", out=out)


@planned
def _round(x: Operand, *, decimals: int, out: Tensor | None = None) -> Tensor:
    x = as_tensor(x)
    require_plain("round", x)
    out = output(out, x.shape, x.dtype)
    if x.dtype.kind == "c" and decimals:
        for part in (real, imag):
            _round(part(x), decimals=decimals, out=part(out))
        return out
    if x.dtype.kind not in "fc":
        if decimals >= 0:
            return copy(x, out=out)
        if x.dtype.itemsize == 8:
            expression = "gb_round_to_multiple(a, b)" if decimals > -20 else "0"
            return formula(expression, x, constant(10 ** min(-decimals, 19), UINT64), out=out)
        expression = "gb_round_to_multiple(a, uint(b))" if decimals > -10 else "0"
        return formula(expression, x, 10 ** min(-decimals, 9), out=out)
    if not decimals:
        return apply(x, name="round", out=out)
    if decimals < -38:  # every float is nearer to zero than to 1e39
        return formula("gb_is_finite(a) ? gb_with_sign(0.0, gb_sign_bit(a)) : a", x, out=out)
    if decimals < 0:
        return formula("gb_round(gb_exact_divide(a, b)) * b", x, 10.0**-decimals, out=out)
    # Past 1e38 the scale is no float, so a factor of 2^32 moves from it to the value.
    shift = 32 * (decimals > 38)
    value, back = ("gb_ldexp(a, 32)", "gb_ldexp({}, -32)") if shift else ("a", "{}")
    rounded = back.format(f"gb_exact_divide(gb_round({value} * b), b)")
    # A float with no digits in those places stays as it is, where NumPy's product may overflow.
    expression = f"abs({value}) < 16777216.0 / b ? {rounded} : a"
    return formula(expression, x, 10.0 ** min(decimals, 46) / 2**shift, out=out)


def isclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`, in float32. Infinities have to be equal.

    Integers are subtracted before they are rounded.

    >>> gb.isclose([1.0, 1.1], 1.000001).tolist()
    [True, False]
    """
    return _isclose(a, b, as_float("rtol", rtol), as_float("atol", atol), equal_nan=bool(equal_nan))


@planned
@takes_doubles
def _isclose(*operands: Operand, equal_nan: bool) -> Tensor:
    values = checked(operands)
    require_plain("isclose", *values)
    out = allocate(result_shape(values, None), BOOL)
    limits = [as_input(n, x, "float", FLOAT32) for n, x in zip("cd", values[2:], strict=True)]
    if may_cancel(values[:2]):
        gap, inputs = signed_sum(values[:2], "-")
        size = "gb_abs(b)" if promote(values[1:2]).kind == "c" else "abs(gb_to_float(b))"
        expression = f"gb_is_finite({gap}) && gb_abs({gap}) <= d + c * {size}"
        return evaluate(expression, [*inputs, *limits], out, Epilogue())
    common = promote(values[:2])
    dtype = COMPLEX64 if common.kind == "c" else FLOAT32
    if common.kind in "iu" and common.itemsize >= 4:
        info = np.iinfo(wide := UINT64 if common == UINT64 else INT64)
        if all(isinstance(x, Tensor) or info.min <= x <= info.max for x in values[:2]):
            dtype = wide
    own = FLOAT16 if common == FLOAT16 else dtype  # a number is rounded to it, as in `==`
    inputs = [as_input(n, x, glsl_type(own), own) for n, x in zip("ab", values, strict=False)]
    gap, equal = (ROWS[name].expression_for(dtype) for name in ("subtract", "equal"))
    expression = (
        f"gb_is_finite(a) && gb_is_finite(b) ? gb_abs({gap}) <= d + c * gb_abs(b) : {equal}"
        + " || (gb_is_nan(a) && gb_is_nan(b))" * equal_nan
    )
    if dtype.kind in "iu":
        expression = "gb_to_float(gb_distance(a, b)) <= d + c * gb_to_float(gb_magnitude(b))"
    return evaluate(expression, [*inputs, *limits], out, Epilogue())


def real(x: Operand) -> Tensor:
    """A view of the real parts, or `x` itself if it is not complex.

    >>> gb.real([1.5 + 2j]).tolist()
    [1.5]
    """
    x = as_tensor(x)
    return words(x, FLOAT32)[0] if x.dtype.kind == "c" else x


def imag(x: Operand) -> Tensor:
    """A view of the imaginary parts, or zeros that cannot be written if `x` is not complex.

    >>> gb.imag([1.5 + 2j]).tolist()
    [2.0]
    """
    x = as_tensor(x)
    if x.dtype.kind == "c":
        return words(x, FLOAT32)[1]
    return broadcast(zeros((), x.dtype, quant=x.quant, device=x.device), x.shape)


def conj(x: Operand, *, out: Tensor | None = None) -> Tensor:
    """The complex conjugate, or a copy if `x` is not complex.

    >>> gb.conj([1 + 2j]).tolist()
    [(1-2j)]
    """
    x = as_tensor(x, out)
    return apply(x, name="conj", out=out) if x.dtype.kind == "c" else copy(x, out=out)


def angle(z: Operand, deg: bool = False) -> Tensor:
    """The angle from the positive real axis, from -pi to pi, or with `deg` in degrees.

    >>> gb.angle([1j, -1], deg=True).round().tolist()
    [90.0, 180.0]
    """
    z = as_tensor(z)
    turned = atan2(imag(z) if z.dtype.kind == "c" else 0, real(z))
    return degrees(turned) if deg else turned
