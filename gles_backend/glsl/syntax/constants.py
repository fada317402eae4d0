"""Folding constant expressions, for the lengths of arrays, layouts and constant indices."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from .types import Type


def _divide(a: Any, b: Any) -> Any:
    if isinstance(a, float) or isinstance(b, float):
        return a / b
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _shifted(shift: Callable[[int, int], int]) -> Callable[[int, int], int | None]:
    return lambda a, b: shift(a, b) if 0 <= b < 32 else None


# What GLSL leaves undefined is not folded, since the driver may make anything of it.
_LANEWISE: dict[tuple[str, int], Callable[..., Any]] = {
    ("+", 1): operator.pos, ("-", 1): operator.neg, ("~", 1): operator.inv,
    ("!", 1): operator.not_, ("+", 2): operator.add, ("-", 2): operator.sub,
    ("*", 2): operator.mul, ("/", 2): _divide,
    ("%", 2): lambda a, b: a % b if min(a, b) >= 0 else None,
    ("<<", 2): _shifted(operator.lshift), (">>", 2): _shifted(operator.rshift),
    ("&", 2): operator.and_, ("|", 2): operator.or_, ("^", 2): operator.xor,
    ("&&", 2): operator.and_, ("||", 2): operator.or_, ("^^", 2): operator.xor,
    ("<", 2): operator.lt, (">", 2): operator.gt, ("<=", 2): operator.le, (">=", 2): operator.ge,
    ("min", 2): min, ("max", 2): max, ("abs", 1): abs,
    ("clamp", 3): lambda x, low, high: min(max(x, low), high) if low <= high else None,
    ("floor", 1): math.floor, ("ceil", 1): math.ceil, ("trunc", 1): math.trunc,
    ("sqrt", 1): math.sqrt, ("log2", 1): math.log2, ("exp2", 1): lambda x: 2.0**x,
    ("pow", 2): lambda x, y: math.pow(x, y) if x > 0 else None,
    ("findMSB", 1): lambda x: (x if x >= 0 else ~x).bit_length() - 1,
    ("findLSB", 1): lambda x: (x & -x).bit_length() - 1,
    ("bitCount", 1): lambda x: (x % 2**32).bit_count(),
}  # fmt: skip


def fold(name: str, result: Type, values: Sequence[Any]) -> Any:
    """The value of an operator or built-in function, or None if it is not known."""
    if None in values:
        return None
    if name in ("==", "!="):
        return (values[0] == values[1]) == (name == "==")
    function = _LANEWISE.get((name, len(values)))
    if not function or not (result.is_scalar or result.is_vector):
        return None
    lanes = [value if type(value) is tuple else (value,) * result.components for value in values]
    try:
        return construct(result, [function(*lane) for lane in zip(*lanes, strict=True)])
    except (ArithmeticError, TypeError, ValueError):
        return None


def construct(result: Type, values: Sequence[Any]) -> Any:
    """The value of a constructor, or None if it is not known. Matrices and structs never are."""
    if None in values:
        return None
    if element := result.element:
        items = tuple(v if element.element else construct(element, [v]) for v in values)
        return None if None in items else items
    if not (result.is_scalar or result.is_vector):
        return None
    flat = [lane for value in values for lane in (value if type(value) is tuple else (value,))]
    flat = flat * result.components if len(flat) == 1 else flat[: result.components]
    try:
        lanes = tuple(_convert(result.scalar, lane) for lane in flat)
    except (ArithmeticError, TypeError, ValueError, struct.error):
        return None
    if None in lanes or len(lanes) < result.components:
        return None
    return lanes if result.shape else lanes[0]


def _convert(scalar: str, value: Any) -> Any:
    if scalar in ("int", "uint"):
        least = -(2**31) if scalar == "int" else 0
        if isinstance(value, float) and not least <= value < least + 2**32:
            return None
        return (int(value) - least) % 2**32 + least
    if scalar == "float":
        return struct.unpack("f", struct.pack("f", value))[0]
    return bool(value) if scalar == "bool" else None
