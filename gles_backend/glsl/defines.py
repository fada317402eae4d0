"""Python values as GLSL macros."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Mapping

import numpy as np

from ..errors import ArgumentError

Defines = tuple[tuple[str, str], ...]

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NOT_ONE_LINE = re.compile(r"[^\t -~]|/\*|\\\s*$")


def format_defines(defines: Mapping[str, object]) -> Defines:
    """Each macro's name and GLSL text. True is 1, False is undefined, and a string is code."""
    if not isinstance(defines, Mapping):
        raise ArgumentError(f"defines is {defines!r}; give a mapping of names to values")
    formatted = []
    for name, value in defines.items():
        if not isinstance(name, str) or not _IDENTIFIER.fullmatch(name):
            raise ArgumentError(f"the define {name!r} is not named by an identifier")
        if isinstance(value, np.generic):
            value = value.item()
        if value is not False:
            formatted.append((name, _text(name, value)))
    return tuple(formatted)


def _text(name: str, value: object) -> str:
    if isinstance(value, numbers.Integral):
        if not -(2**31) <= int(value) < 2**32:
            raise ArgumentError(f"the define {name} is {value}, which does not fit 32 bits")
        return int_literal(int(value))
    if isinstance(value, float):
        with np.errstate(over="ignore"):
            if math.isfinite(value) and np.isinf(np.float32(value)):
                raise ArgumentError(f"the define {name} is {value}, which does not fit float32")
        return float_literal(value)
    if not isinstance(value, str):
        raise ArgumentError(f"the define {name} is {value!r}; give a bool, int, float or string")
    if _NOT_ONE_LINE.search(value):
        raise ArgumentError(
            f"the define {name} is {value!r}; give one line of ASCII without a block comment"
        )
    return value


def int_literal(value: int) -> str:
    if value == -(2**31):
        return "(-2147483647 - 1)"
    return f"({value})" if value < 0 else f"{value}u" if value >= 2**31 else str(value)


def float_literal(value: float) -> str:
    """A constant expression with every bit of `value` as a float32."""
    single = np.float32(value)
    if not np.isfinite(single) or 0 < abs(single) < np.finfo(np.float32).tiny:
        return f"uintBitsToFloat({int(single.view(np.uint32)):#x}u)"
    text = f"{float(single):.9g}"
    text += "" if "." in text or "e" in text else ".0"
    return f"({text})" if text.startswith("-") else text
