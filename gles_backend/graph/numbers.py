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
from ..tensor.tensor import Tensor

_PLAIN = (float, int, bool)


class Tape(Template):
    """`numbers` are the arguments, and after them the results of `steps`."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self._values = list(arguments)
        super().__init__(self._values)
        self.is_open = True
        self._steps: list[tuple[Callable[..., Any], tuple[int, ...]]] = []
        self._pinned: dict[int, str] = {}

    def pin(self, place: int) -> Any:
        if self.is_open:
            self._pinned[place] = _spelled(self._values[place])
        return self._values[place]

    def apply(self, function: Callable[..., Any], *operands: Any) -> Any:
        """A `Number` for the result, unless it is no float or int."""
        is_own = [type(value) is Number and value.tape is self for value in operands]
        given = zip(operands, is_own, strict=True)
        values = [self._values[value.place] if own else plain(value) for value, own in given]
        try:
            result = function(*values)
        except ArithmeticError:  # the caller may catch it, and go on differently
            for value in operands:
                plain(value)
            raise
        if not self.is_open:
            return result
        places = tuple(
            operand.place if own else self._append(lambda value=value: value, (), value)
            for operand, own, value in zip(operands, is_own, values, strict=True)
        )
        place = self._append(function, places, result)
        return Number(self, place) if type(result) in (float, int) else self.pin(place)

    def evaluate(self, arguments: Sequence[Any]) -> Sequence[Any] | None:
        """The numbers for other arguments, unless the trace would have gone differently."""
        values = list(arguments)
        try:
            for function, places in self._steps:
                values.append(function(*map(values.__getitem__, places)))
        except (ArithmeticError, TypeError, ValueError):
            return None
        is_alike = all(map(operator.is_, map(type, values), map(type, self._values)))
        is_same = all(_spelled(values[at]) == text for at, text in self._pinned.items())
        return values if is_alike and is_same else None

    def _append(self, function: Callable[..., Any], places: tuple[int, ...], result: Any) -> int:
        self._steps.append((function, places))
        self._values.append(result)
        return len(self._values) - 1


def _spelled(value: Any) -> str:
    """As text, NaN equals NaN, and 0.0 differs from -0.0."""
    return hex(value) if type(value) is int else repr(value)


def plain(value: Any) -> Any:
    """The value of a `Number`, which this pins; anything else as it is."""
    return value.tape.pin(value.place) if type(value) is Number else value


class Number:
    """It passes `isinstance` for its type, but is no subclass, whose value C code would take."""

    __slots__ = ("place", "tape")

    def __init__(self, tape: Tape, place: int) -> None:
        self.tape, self.place = tape, place

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.tape.numbers[self.place])

    def __getattr__(self, name: str) -> Any:
        getattr(self.__class__, name)  # asking for what a number lacks does not pin it
        return getattr(plain(self), name)

    def __bool__(self) -> bool:
        return bool(self.tape.apply(bool, self))

    def __int__(self) -> int:
        return int(plain(self.tape.apply(int, self)))

    def __round__(self, *digits: Any) -> Any:
        return self.tape.apply(round, self, *(n for n in digits if n is not None))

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
            return self.tape.apply(function, *operands)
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
        methods[function.__name__] = lambda self, f=function: self.tape.apply(f, self)
    for function in (float, complex, operator.index, hash, repr, str, format):
        methods[function.__name__] = lambda self, *more, f=function: f(plain(self), *more)
    for name, method in methods.items():
        setattr(Number, f"__{name}__", method)


_define_operators()
