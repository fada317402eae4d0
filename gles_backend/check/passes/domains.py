"""Where GLSL's operations are defined, which of them can overflow, and the range of a precision.

A test is GLSL for one lane, with {0}, {1}... for the operands.
"""

import math
from collections.abc import Sequence

_BITFIELD = "uint({%d}) > 32u || uint({%d}) > 32u - uint({%d})"
# For each operation and scalar type: the test for an undefined result, and the reason to report.
UNDEFINED = {
    (name, scalar): rule
    for names, scalars, *rule in [
        ("/", "uint", "{1} == 0u", "the divisor is 0"),
        ("/", "int", "{1} == 0 || {1} == -1 && uint({0}) == 0x80000000u",
         "the divisor is 0, or the quotient is 2^31"),
        ("%", "uint", "{1} == 0u", "the divisor is 0"),
        ("%", "int", "{0} < 0 || {1} <= 0", "an operand is negative, or the divisor is 0"),
        ("<< >>", "int uint", "uint({1}) > 31u", "the shift is not from 0 to 31"),
        ("pow", "float", "{0} < 0.0 || {0} == 0.0 && {1} <= 0.0", "x < 0, or x = 0 and y <= 0"),
        ("log log2 inversesqrt", "float", "{0} <= 0.0", "x <= 0"),
        ("sqrt", "float", "{0} < 0.0", "x < 0"),
        ("asin acos", "float", "{0} < -1.0 || {0} > 1.0", "|x| > 1"),
        ("acosh", "float", "{0} < 1.0", "x < 1"),
        ("atanh", "float", "{0} <= -1.0 || {0} >= 1.0", "|x| >= 1"),
        ("atan", "float", "{0} == 0.0 && {1} == 0.0", "both are 0"),
        ("clamp", "float int uint", "{1} > {2}", "the lower bound is above the upper"),
        ("smoothstep", "float", "{0} >= {1}", "the first edge is not below the second"),
        ("ldexp", "float", "{1} > 128.0", "the exponent is above 128"),
        ("bitfieldExtract", "int uint", _BITFIELD % (1, 2, 1), "the bits are not within 32"),
        ("bitfieldInsert", "int uint", _BITFIELD % (2, 3, 2), "the bits are not within 32"),
    ]
    for name in names.split()
    for scalar in scalars.split()
}  # fmt: skip
# The functions whose defining formula can overflow on the way to a result that would fit. Drivers
# that follow the formula then give a NaN, an infinity or 0. Each has the value that overflows.
FORMULAS = {
    **dict.fromkeys(("sinh", "cosh", "tanh"), "exp(|x|)"),
    **dict.fromkeys(("asinh", "acosh"), "x * x"),
    **dict.fromkeys(("length", "distance", "normalize"), "the sum of squares"),
    "mod": "x / y",
    "smoothstep": "the distance between the edges",
}
_LARGEST = {16: 65504.0, 32: 3.4028234e38}
# When a float may be converted to each integer. GLSL leaves even uint(-0.5) undefined.
FITS = {
    "int": "{0} >= -2147483648.0 && {0} < 2147483648.0",
    "uint": "{0} >= 0.0 && {0} < 4294967296.0",
}
# The operations whose result can be far larger than their operands.
LANEWISE = set(
    "+ - * / << pow exp exp2 sinh cosh tan degrees mod mix smoothstep fma ldexp inversesqrt".split()
)
OF_WHOLE_VECTORS = set(
    "length distance dot cross normalize reflect refract matrixCompMult outerProduct determinant "
    "inverse".split()
)
# What GLSL ES guarantees, in its section on the ranges of the precision qualifiers.
RANGES = {
    ("mediump", "float"): (-16384.0, 16384.0), ("lowp", "float"): (-2.0, 2.0),
    ("mediump", "int"): (-32768, 32767), ("lowp", "int"): (-256, 255),
    ("mediump", "uint"): (0, 65535), ("lowp", "uint"): (0, 511),
}  # fmt: skip


def overflow_test(name: str, operands: Sequence[Sequence[str]], is_low: bool) -> tuple[str, str]:
    """GLSL that tests whether a function of `FORMULAS` overflows, and the reason to report."""
    bits = 16 if is_low else 32
    most, (x, *_), last = _LARGEST[bits], operands[0], operands[-1][0]
    if name in ("sinh", "cosh", "tanh"):
        value, most = x, math.log(most)
    elif name in ("asinh", "acosh"):
        value, most = x, math.sqrt(most)
    elif name == "mod":
        value = f"({last} != 0.0 ? {x} / {last} : 0.0)"  # a divisor of 0 gives a NaN everywhere
    elif name == "smoothstep":
        value = f"{operands[1][0]} - {x}"
    else:
        sides = (" - ".join(lanes) for lanes in zip(*operands, strict=True))
        value = " + ".join(f"({side}) * ({side})" for side in sides)
    why = f"{FORMULAS[name]} in its formula overflows {bits} bits"
    return f"gb_exceeds({value}, {most:.7e})", why
