"""Integers of 32 or 64 bits among floats, which NumPy computes in float64.

Rounding such an integer to float32 first is harmless for a product. But a difference or a remainder
may consist of just the digits that were lost, as in `timestamps - 1.7e9`. So for those, an operand
becomes a head, which is the nearest float32, and a tail, which is the rest. The two keep 48 bits.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence

import numpy as np

from ...symbolic.numbers import Symbol, encoded
from ...tensor.dtypes import FLOAT32
from ...tensor.tensor import Tensor
from ..wide import glsl_type
from .loop import Input
from .result import Value, as_input, promote
from .table import ROWS

_SMALL = 2**23  # a number up to here cannot cancel an integer that float32 has to round
_DIVISIONS = ("floor_divide", "fmod", "remainder")


def is_long(value: Value) -> bool:
    """Whether it is a tensor of integers that float32 may have to round."""
    return isinstance(value, Tensor) and value.dtype.kind in "iu" and value.itemsize >= 4


def may_cancel(values: Sequence[Value]) -> bool:
    """Whether the sum or difference of two operands needs their tails."""
    return _is_mixed(values) and not any(
        not isinstance(value, Tensor) and -_SMALL <= value <= _SMALL for value in values
    )


def _is_mixed(values: Sequence[Value]) -> bool:
    return any(map(is_long, values)) and promote(values).kind in "fc"


def with_tails(name: str, values: Sequence[Value]) -> tuple[str, list[Input]] | None:
    """The expression and inputs for a row of the table, or None if rounding does no harm."""
    if not _is_mixed(values):
        return None
    row, is_complex = ROWS[name], promote(values).kind == "c"
    if name in _DIVISIONS and is_long(values[0]):
        inputs = [_own("a", values[0]), as_input("b", values[1], "float", FLOAT32)]
        return f"gb_long_{name}(gb_head_tail(a), b)", inputs
    if name == "power" and is_long(values[1]) and not is_complex:  # rounding makes it even
        inputs = [as_input("a", values[0], "float", FLOAT32), _own("b", values[1])]
        is_wide = inputs[1].value.itemsize == 8  # from 2^53 on, it is even in NumPy's float64 too
        low = "(gb_magnitude(b).high < 0x200000u ? b.low : 0u)" if is_wide else "uint(b)"
        return f"gb_with_sign(gb_power(a, gb_to_float(b)), gb_sign_bit(a) & {low} << 31)", inputs
    is_difference = name in ("subtract", "absdiff", "squared_difference")
    if not (name == "add" or is_difference or (row.compares and is_complex)):
        return None
    if not may_cancel(values):
        return None
    total, inputs = signed_sum(values, "+" if name == "add" else "-")
    if name in ("add", "subtract"):
        return total, inputs
    # The others give the same for a - b and 0 as for a and b.
    form, zero = (row.wide, "Complex(0.0, 0.0)") if is_complex else (row.expression, "0.0")
    return re.sub(r"\b[ab]\b", lambda found: total if found[0] == "a" else zero, form), inputs


def signed_sum(values: Sequence[Value], sign: str) -> tuple[str, list[Input]]:
    """`a + b` or `a - b` as an expression, and its inputs."""
    inputs, real, imag = [], [], []
    for name, value in zip("ab", values, strict=True):
        inputs.append(_own(name, value))
        is_complex = inputs[-1].type == "Complex"
        imag.append(f"{name}.im" if is_complex else "0.0")
        if isinstance(value, Tensor):
            real.append(f"gb_head_tail({name}{'.re' * is_complex})")
        else:
            inputs.append(_tail(f"{name}_tail", value))
            real.append(f"vec2({name}, {name}_tail)")
    total = f"gb_long_add({real[0]}, {sign}{real[1]})"
    is_complex = promote(values).kind == "c"
    return f"Complex({total}, {imag[0]} {sign} {imag[1]})" if is_complex else total, inputs


def _own(name: str, value: Value) -> Input:
    dtype = value.dtype if isinstance(value, Tensor) else FLOAT32
    return as_input(name, value, glsl_type(dtype), dtype)


def _tail(name: str, number: Value) -> Input:
    words = encoded(_tail_bytes, number)
    if isinstance(number, Symbol):
        return Input(name, np.zeros((), FLOAT32), "float", words)
    return Input(name, np.frombuffer(words, FLOAT32).reshape(()), "float")


def _tail_bytes(number: float) -> bytes:
    return struct.pack("f", number - float(np.float32(number)) if abs(number) < 3e38 else 0.0)
