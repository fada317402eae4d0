"""Sizes that stay open while a plan is recorded, so that it serves other sizes too.

A `Size` is a symbol (numbers.py) whose integer arithmetic gives further symbols. Whatever needs a
real `int`, such as `range`, `len`, NumPy or formatting, pins it. It cannot be hashed, so that
nothing made from it enters a cache.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from .numbers import Symbol
from .tape import Function, Tape, Traced, current_tape, is_traced

Result = TypeVar("Result")


def _arithmetic(function: Function, neutral: int | None = None, is_reversed: bool = False) -> Any:
    def method(self: Size, other: Any) -> Any:
        if isinstance(other, np.integer | bool):
            other = int(other)
        if type(other) is int and other == neutral:
            return self
        if type(other) is not int and type(other) is not Size:
            return getattr(Symbol, f"__{'r' * is_reversed}{function.__name__}__")(self, other)
        operands = (other, self) if is_reversed else (self, other)
        return Size(self.tape, self.tape.step(function, *operands))

    return method


def _comparison(function: Function) -> Any:
    def method(self: Size, other: Any) -> Any:
        if type(other) is Size and other.place == self.place:
            return function(0, 0)
        if isinstance(other, int | float | np.number | np.bool_):
            return bool(self.tape.guard(function, self, other))
        return NotImplemented

    return method


class Size(Symbol):
    """A symbolic size. If it is known to be `factor` times `base`, it remembers those.

    A reshape then gives back the same symbol, and the layers of a model share their steps.
    """

    __slots__ = ("base", "factor")

    def __init__(self, tape: Tape, place: int, base: Any = None, factor: int = 1) -> None:
        super().__init__(tape, place)
        self.base, self.factor = base, factor

    def _times(self, factor: int) -> Any:
        """The base times another factor."""
        base = self if self.base is None else self.base
        if factor in (0, 1):
            return factor and base
        return Size(self.tape, self.tape.step(operator.mul, base, factor), base, factor)

    def __mul__(self, other: Any) -> Any:
        return self._times(self.factor * other) if type(other) is int else self._multiply(other)

    def __floordiv__(self, other: Any) -> Any:
        if type(other) is int and not self.factor % other:
            return self._times(self.factor // other)
        is_alike = type(other) is Size and self._times(1).place == other._times(1).place
        if is_alike and not self.factor % other.factor and other:
            return self.factor // other.factor
        return self._divide(other)

    def __mod__(self, other: Any) -> Any:
        return 0 if type(other) is int and not self.factor % other else self._remainder(other)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __neg__(self) -> Any:
        return self._times(-self.factor)

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def bit_length(self) -> Any:
        return apply(int.bit_length, self)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        return cast(int, self.tape.guard(operator.index, self))

    __int__, __rmul__, __hash__ = __index__, __mul__, None  # type: ignore[assignment]
    __add__ = __radd__ = _arithmetic(operator.add, 0)
    __sub__, __rsub__ = _arithmetic(operator.sub, 0), _arithmetic(operator.sub, None, True)
    _multiply, _divide = _arithmetic(operator.mul), _arithmetic(operator.floordiv)
    _remainder, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, None, True)
    __rfloordiv__ = _arithmetic(operator.floordiv, None, True)
    __rlshift__ = _arithmetic(operator.lshift, None, True)
    __lshift__, __rshift__ = _arithmetic(operator.lshift, 0), _arithmetic(operator.rshift, 0)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


class TracedArray(Traced):
    """A NumPy array whose shape and elements may both depend on the sizes."""

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        lengths = (apply(np.size, self, axis) for axis in range(self.tape.guard(np.ndim, self)))
        return tuple(length if length > 1 else int(length) for length in lengths)

    def any(self) -> bool:
        return bool(self.tape.guard(np.any, self))

    def elements(self) -> Any:
        """Integers as an array of symbols, and others as they are. This pins the shape."""
        shape = self.tape.guard(np.shape, self)
        if self.value.dtype.kind not in "iu":
            self.tape.guard(np.ndarray.tobytes, self)
            return self.value
        items = [apply(np.ndarray.item, self, at) for at in range(self.value.size)]
        return np.array(items, object).reshape(shape)


def apply(function: Callable[..., Result], *operands: Any) -> Result:
    """`function(*operands)`, as one step if an operand is traced: its branches need no guards.

    It may depend on nothing else, and always has to return the same type.
    """
    tape = current_tape.get()
    if not tape or not any(map(is_traced, operands)):
        return function(*operands)
    place = tape.step(function, *operands)
    kind = {int: Size, np.ndarray: TracedArray}.get(type(tape.values[place]), Traced)
    return cast(Result, kind(tape, place))


def require(check: Function, *operands: Any) -> None:
    """Call `check(*operands)`, which may raise, now and again for any other sizes."""
    if is_traced(operands):
        cast(Tape, current_tape.get()).guard(check, *operands)
    else:
        check(*operands)


def example(size: int) -> int:
    """The value in this run, with no guard. Use it only for a choice that suits every size."""
    return size.value if isinstance(size, Size) else size


def typical(size: int) -> int:
    """A size to choose a shader by, so that the choice changes seldom. It may be less than `size`.

    For a symbol, it is the value with each open size rounded up to a power of two.
    """
    if not isinstance(size, Size):
        return size
    return max(int(size.tape.at_sizes(size, power_of_two)), 1)


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


class _Interval:
    """A `range` whose ends stay symbols."""

    __slots__ = ("start", "stop")

    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop = start, stop

    def __len__(self) -> int:
        return int(self.stop - self.start)

    def __bool__(self) -> bool:
        return self.stop > self.start

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.start, self.stop))

    def __eq__(self, other: Any) -> bool:
        return (self.start, self.stop) == (other.start, other.stop) and other.step == 1

    def __getitem__(self, at: int | slice) -> Any:
        if isinstance(at, slice):
            start, stop = clamped(at, extent(cast(range, self)))
            return interval(self.start + start, self.start + stop)
        if not -extent(cast(range, self)) <= at < self.stop - self.start:
            raise IndexError("range object index out of range")
        return (self.stop if at < 0 else self.start) + at

    step = 1


def interval(start: int, stop: int) -> range:
    """`range(start, stop)`, where `stop` is no less than `start`."""
    if type(start) is Size or type(stop) is Size:  # type: ignore[comparison-overlap]
        return cast(range, _Interval(start, stop))
    return range(start, stop)


def extent(places: range) -> int:
    """The length of an interval. Unlike `len`, this does not pin a symbol."""
    return places.stop - places.start


def clamped(part: slice, length: int) -> tuple[int, int]:
    """The ends of a slice whose step is 1, within an axis."""
    assert part.step in (None, 1)

    def within(end: int) -> int:
        return max(end + length, 0) if end < 0 else min(end, length)

    start = 0 if part.start is None else within(part.start)
    return start, max(length if part.stop is None else within(part.stop), start)
