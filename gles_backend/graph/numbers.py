"""Python numbers in a trace: arithmetic on them is repeated for each call, without tracing again.

A `Number` stands for a float or an int that depends on the call's arguments. Whatever needs its
value, such as a comparison or `math.sqrt`, pins it: the trace then serves only the calls in which
it comes out the same.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..runtime.scalars import Template
from ..tensor.tape import Tape, Traced
from ..tensor.tensor import Tensor

_PLAIN = (float, int, bool)


class Arithmetic(Template):
    """`numbers` are the values of a tape: the arguments, and then each constant and result."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self._tape = Tape(arguments)
        super().__init__(self._tape.values)
        self._repeat: Callable[[Sequence[Any]], Any] | None = None

    def pin(self, place: int) -> Any:
        if not self._repeat:
            self._tape.guard(_spelled, Traced(self._tape, place))
        return self.numbers[place]

    def apply(self, function: Callable[..., Any], *operands: Any) -> Any:
        """A `Number` for the result, unless it is no float or int."""
        if self._repeat:
            return function(*map(plain, operands))
        given = [
            Traced(self._tape, x.place) if type(x) is Number and x.arithmetic is self else plain(x)
            for x in operands
        ]
        try:
            place = self._tape.step(function, *given)
        except (ArithmeticError, ValueError):  # the caller may catch it, and go on differently
            for value in operands:
                plain(value)
            raise
        kind = self._tape.guard(type, Traced(self._tape, place))
        return Number(self, place) if kind in (float, int) else self.pin(place)

    def finish(self) -> None:
        """From here on, a `Number` that has outlived the trace acts as its value."""
        self._repeat = self._tape.finish([Traced(self._tape, n) for n in range(len(self.numbers))])

    def evaluate(self, arguments: Sequence[Any]) -> Sequence[Any] | None:
        """The numbers for other arguments of these types, unless the trace would have differed."""
        try:
            return self._repeat(arguments) if self._repeat else None
        except (ArithmeticError, TypeError, ValueError):
            return None


def _spelled(value: Any) -> str:
    """As text, NaN equals NaN, and 0.0 differs from -0.0."""
    return hex(value) if type(value) is int else repr(value)


def plain(value: Any) -> Any:
    """The value of a `Number`, which this pins; anything else as it is."""
    return value.arithmetic.pin(value.place) if type(value) is Number else value


class Number:
    """It passes `isinstance` for its type, but is no subclass, whose value C code would take."""

    __slots__ = ("arithmetic", "place")

    def __init__(self, arithmetic: Arithmetic, place: int) -> None:
        self.arithmetic, self.place = arithmetic, place

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.arithmetic.numbers[self.place])

    def __getattr__(self, name: str) -> Any:
        getattr(self.__class__, name)  # asking for what a number lacks does not pin it
        return getattr(plain(self), name)

    def __bool__(self) -> bool:
        return bool(self.arithmetic.apply(bool, self))

    def __int__(self) -> int:
        return int(plain(self.arithmetic.apply(int, self)))

    def __round__(self, *digits: Any) -> Any:
        return self.arithmetic.apply(round, self, *(n for n in digits if n is not None))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(plain(self), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(plain, inputs), **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__class__, (plain(self),)


def _binary(function: Callable[[Any, Any], Any], is_reflected: bool = False) -> Any:
    def method(self: Number, other: Any) -> Any:
        if isinstance(other, Tensor):
            return NotImplemented
        operands = (other, self) if is_reflected else (self, other)
        if type(other) is Number or type(other) in _PLAIN:
            return self.arithmetic.apply(function, *operands)
        return function(*map(plain, operands))

    return method


def _define_operators() -> None:
    methods: dict[str, Any] = {}
    for name in "add sub mul truediv floordiv mod pow lshift rshift and or xor".split():
        function = getattr(operator, f"__{name}__")
        methods |= {name: _binary(function), f"r{name}": _binary(function, True)}
    methods |= {"divmod": _binary(divmod), "rdivmod": _binary(divmod, True)}
    methods |= {name: _binary(getattr(operator, name)) for name in "lt le gt ge eq ne".split()}
    signs = (operator.neg, operator.pos, abs, operator.invert)
    for function in (*signs, math.floor, math.ceil, math.trunc):
        methods[function.__name__] = lambda self, f=function: self.arithmetic.apply(f, self)
    for function in (float, complex, operator.index, hash, repr, str, format):
        methods[function.__name__] = lambda self, *more, f=function: f(plain(self), *more)
    for name, method in methods.items():
        setattr(Number, f"__{name}__", method)


_define_operators()
