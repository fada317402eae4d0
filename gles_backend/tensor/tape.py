"""A record of the host's arithmetic on sizes, which can be done again for other sizes.

Code runs once on `Symbol`s (symbols.py). All that it computes from them becomes a step of the
tape, and all that it decides by them becomes a guard. For other sizes that pass every guard, the
same code would have taken the same path, so the steps alone give what it would have made.
"""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any

Function = Callable[..., Any]

current_tape: ContextVar[Tape | None] = ContextVar("tape", default=None)


class Traced:
    """A value that depends on the sizes. `value` is what it is in the run that is being traced."""

    __slots__ = ("place", "tape", "value")

    def __init__(self, tape: Tape, place: int) -> None:
        self.tape, self.place, self.value = tape, place, tape.values[place]


class Tape:
    """`values` holds the sizes, and then each constant and result. Equal steps are made once."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.values: list[Any] = list(sizes)
        self._size_count = len(sizes)
        self._steps: dict[int, tuple[Function, tuple[int, ...]]] = {}
        self._places: dict[Hashable, int] = {}
        self._guards: set[int] = set()
        self._substitutes: dict[int, int] = {}

    def step(self, function: Function, *operands: Any) -> int:
        """The place of `function(*operands)`, which has to depend on nothing else."""
        key = function, tuple(map(self._place, operands))
        if (place := self._places.get(key)) is None:
            self.values.append(function(*map(self.values.__getitem__, key[1])))
            place = self._places[key] = len(self.values) - 1
            self._steps[place] = key
        return place

    def guard(self, function: Function, *operands: Any) -> Any:
        """`function(*operands)` as a plain value, which other sizes have to give too."""
        self._guards.add(place := self.step(function, *operands))
        return self.values[place]

    def substitute(self, traced: Traced) -> Any:
        """The plain value, which stands for `traced` wherever that very object turns up."""
        self._substitutes[id(traced.value)] = traced.place
        return traced.value

    def at_sizes(self, traced: Traced, change: Callable[[int], int]) -> Any:
        """What a value would be if each size were changed. Those changed sizes are guarded."""
        values = self.values.copy()
        for place in self._needed([traced.place]):
            if place < self._size_count:
                values[place] = self.guard(change, Traced(self, place))
            elif place in self._steps:
                function, operands = self._steps[place]
                values[place] = function(*map(values.__getitem__, operands))
        return values[traced.place]

    def finish(self, result: Any) -> Callable[[Sequence[int]], Any]:
        """A function from other sizes to their result, or to None if they fail a guard."""
        last = self._place(result)
        tests = self._needed(self._guards)
        order = [*tests, *sorted(set(self._needed([last])).difference(tests))]
        steps = [
            (place, step[0], _getter(step[1]), place in self._guards)
            for place in order
            if (step := self._steps.get(place))
        ]
        recorded, count = self.values, self._size_count
        del self._places  # so that a symbol that has escaped fails, and gives no stale number

        def evaluate(sizes: Sequence[int]) -> Any:
            values = [*sizes, *recorded[count:]]
            for place, function, operands, is_guard in steps:
                value = function(*operands(values))
                if is_guard and value != values[place]:
                    return None
                values[place] = value
            return values[last]

        return evaluate

    def _needed(self, places: Iterable[int]) -> list[int]:
        found = set(pending := list(places))
        while pending:
            if step := self._steps.get(pending.pop()):
                pending += (new := set(step[1]) - found)
                found |= new
        return sorted(found)

    def _place(self, value: Any) -> int:
        if type(value) is not int and (place := self._varying_place(value)) is not None:
            return place
        key: Any = id(value)
        if type(value) in (int, bytes):
            key = type(value), value
        elif type(value) in (tuple, list):
            key, value = (type(value), *map(self._place, value)), value[:]
        if (place := self._places.get(key)) is None:
            place = self._places[key] = len(self.values)
            self.values.append(value)
        return place

    def _varying_place(self, value: Any) -> int | None:
        """A tuple, list or dataclass with a traced part is put together by a step of its own."""
        if isinstance(value, Traced):
            return value.place
        if (place := self._substitutes.get(id(value))) is not None:
            return place
        kind: Any = type(value)
        if kind in (tuple, list):
            make, parts = _as_tuple, value
        elif isinstance(value, tuple):
            make, parts = kind, value
        elif dataclasses.is_dataclass(value) and id(value) not in self._places:
            make = getattr(kind, "rebuild", kind)
            parts = [getattr(value, field.name) for field in dataclasses.fields(kind)]
        else:
            return None
        places = [None if type(part) is int else self._varying_place(part) for part in parts]
        if places.count(None) == len(places):
            return None
        pairs = zip(parts, places, strict=True)
        return self.step(make, *(x if place is None else Traced(self, place) for x, place in pairs))


def is_traced(value: Any) -> bool:
    """Whether it depends on the sizes, or has a part that does."""
    tape = current_tape.get()
    return tape is not None and tape._varying_place(value) is not None


def _as_tuple(*parts: Any) -> tuple[Any, ...]:
    return parts


def _getter(places: Collection[int]) -> Callable[[list[Any]], Sequence[Any]]:
    if len(places) > 1:
        return operator.itemgetter(*places)
    (place,) = places
    return operator.itemgetter(slice(place, place + 1))
