"""Symbols for Python numbers whose value may change from one run of a plan to the next.

A `Symbol` that only ends up in a uniform leaves the plan general. A comparison puts a guard on its
outcome. Any other use pins it, which specializes the plan for that one value. So code that knows
nothing of symbols stays correct, and at worst is recorded again for each value.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .tape import Function, Traced

SCALARS = (float, int, bool)


class Symbol(Traced):
    """It passes `isinstance` for its type. A real subclass would let C code read it unguarded."""

    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def __getattr__(self, name: str) -> Any:
        getattr(self.__class__, name)  # asking for what a number lacks does not pin it
        return getattr(value_of(self), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__class__, (value_of(self),)


class Number(Symbol):
    """A symbol that NumPy takes as its value. Arithmetic pins it; that on a `Size` does not."""

    __slots__ = ()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(value_of(self), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(value_of, inputs), **options)


def value_of(value: Any) -> Any:
    """The value of a symbol, which this pins; anything else as it is."""
    if not isinstance(value, Traced):
        return value
    if value.tape.is_open:
        value.tape.guard(spelled, value)
    return value.value


def kind_of(value: Any) -> type:
    """The type of a value, or of the number that a symbol stands for."""
    return value.__class__  # type: ignore[no-any-return]


def spelled(value: Any) -> str:
    """A key for comparing values exactly: as text, NaN equals NaN, and 0.0 differs from -0.0."""
    if type(value) is float and math.isnan(value):  # its repr has no sign
        return f"{math.copysign(1, value):+} nan"
    return hex(value) if type(value) is int else repr(value)


def encoded(encode: Callable[..., bytes], *operands: Any) -> Any:
    """The words of a uniform from `encode(*operands)`, of which the last may be a symbol.

    Each later value is encoded too, and so checked, even if no dispatch is left that takes it.
    """
    if not isinstance(number := operands[-1], Traced):
        return encode(*operands)
    return Traced(number.tape, number.tape.check(encode, *operands))


def _pinning(function: Function, is_reflected: bool = False) -> Any:
    def method(self: Symbol, *others: Any) -> Any:
        if others and getattr(type(others[0]), "__takes_symbols__", False):
            return NotImplemented
        operands = [*map(value_of, (self, *others))]
        return function(*(operands[::-1] if is_reflected else operands))

    return method


def _guarding(function: Function) -> Any:
    otherwise = _pinning(function)

    def method(self: Symbol, other: Any) -> Any:
        is_own = isinstance(other, Traced) and other.tape is self.tape
        if self.tape.is_open and (is_own or type(other) in SCALARS):
            return self.tape.guard(function, self, other)
        return otherwise(self, other)

    return method


def _define_operators() -> None:
    methods = {name: _guarding(getattr(operator, name)) for name in "lt le gt ge eq ne".split()}
    for name in "add sub mul truediv floordiv mod pow lshift rshift and or xor divmod".split():
        function = getattr(operator, f"__{name}__", divmod)
        methods |= {name: _pinning(function), f"r{name}": _pinning(function, True)}
    signs = (operator.neg, operator.pos, abs, operator.invert)
    conversions = (bool, int, float, complex, operator.index, hash, repr, str, format)
    for function in (*signs, round, math.floor, math.ceil, math.trunc, *conversions):
        methods[function.__name__] = _pinning(function)
    for name, method in methods.items():
        setattr(Symbol, f"__{name}__", method)


_define_operators()
