"""A tape of the host's arithmetic on some inputs, which can be replayed for other values.

Code runs once on symbols (numbers.py). Everything that it computes from them becomes a step of the
tape, and every branch on them becomes a guard. For other inputs that pass every guard, the code
would have taken the same path, so replaying the steps gives what it would have made.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

Function = Callable[..., Any]

current_tape: ContextVar[Tape | None] = ContextVar("tape", default=None)


class Traced:
    """A value that depends on the inputs. `value` is what it is in the run that is being traced."""

    __slots__ = ("place", "tape", "value")

    def __init__(self, tape: Tape, place: int) -> None:
        self.tape, self.place, self.value = tape, place, tape.values[place]


class Tape:
    """`values` holds the inputs, then each constant and result. A place is an index into it."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        self.values: list[Any] = list(inputs)
        self.is_open = True
        self._input_count = len(inputs)
        self._steps: dict[int, tuple[Function, tuple[int, ...]]] = {}
        self._places: dict[Hashable, int] = {}
        self._guards: set[int] = set()
        self._checks: set[int] = set()
        self._substitutes: dict[int, int] = {}

    def step(self, function: Function, *operands: Any) -> int:
        """Record `function(*operands)` once, and return its place. It has to be a pure function."""
        key = function, tuple(map(self._place, operands))
        if (place := self._places.get(key)) is None:
            self.values.append(function(*map(self.values.__getitem__, key[1])))
            place = self._places[key] = len(self.values) - 1
            self._steps[place] = key
        return place

    def guard(self, function: Function, *operands: Any) -> Any:
        """Return `function(*operands)` as a plain value. Other inputs have to give the same."""
        self._guards.add(place := self.step(function, *operands))
        return self.values[place]

    def check(self, function: Function, *operands: Any) -> int:
        """Record a step that is replayed even if nothing uses its result, since it may raise."""
        self._checks.add(place := self.step(function, *operands))
        return place

    @property
    def guards(self) -> list[Traced]:
        """The steps whose values other inputs have to give too."""
        return [Traced(self, place) for place in sorted(self._guards)]

    def inputs_of(self, value: Any) -> list[int]:
        """The places of the inputs on which a value depends, or any part of it."""
        place = self._varying_place(value)
        needed = self._needed([] if place is None else [place])
        return [place for place in needed if place < self._input_count]

    def step_of(self, traced: Traced) -> tuple[Function, list[Traced]]:
        """The function and the operands that gave a value, which is no input or constant."""
        function, operands = self._steps[traced.place]
        return function, [Traced(self, place) for place in operands]

    def value_at(self, traced: Traced, inputs: Mapping[int, Any]) -> Any:
        """Evaluate a value with the inputs at these places replaced. No guard is tested."""
        values = dict(inputs)
        for place in self._needed([traced.place]):
            if place in self._steps:
                function, operands = self._steps[place]
                values[place] = function(*map(values.__getitem__, operands))
            else:
                values.setdefault(place, self.values[place])
        return values[traced.place]

    def substitute(self, traced: Traced) -> Any:
        """Return the plain value, and treat that very object as `traced` wherever it appears."""
        self._substitutes[id(traced.value)] = traced.place
        return traced.value

    def at_sizes(self, traced: Traced, change: Callable[[int], int]) -> Any:
        """What a value would be if each size were changed. Those changed sizes are guarded."""
        places = self.inputs_of(traced)
        return self.value_at(traced, {at: self.guard(change, Traced(self, at)) for at in places})

    def finish(self, result: Any) -> Any:
        """End the tape, and return `result` with values in place of its symbols."""
        self._result = self._place(result)
        self.is_open = False
        del self._places  # so that a size that has escaped fails, and gives no stale number
        return self.values[self._result]

    @functools.cached_property
    def evaluate(self) -> Callable[..., Any]:
        """A function from other inputs to their result, or to None if they fail a guard.

        A call with a new number runs this, so it is one flat function. Its text holds only places.
        """
        tests = self._needed(self._guards | self._checks)
        order = [*tests, *sorted(set(self._needed([self._result])).difference(tests))]
        known: dict[str, Any] = {}
        lines = [f"def evaluate({', '.join(f'v{n}' for n in range(self._input_count))}):"]
        for place in order:
            if place not in self._steps:
                known[f"v{place}"] = self.values[place]
                continue
            known[f"f{place}"], operands = self._steps[place]
            call = "" if known[f"f{place}"] is _as_tuple else f"f{place}"
            lines.append(f" v{place} = {call}({''.join(f'v{n}, ' for n in operands)})")
            if place in self._guards:
                known[f"guarded{place}"] = self.values[place]
                lines.append(f" if v{place} != guarded{place}: return None")
        exec("\n".join([*lines, f" return v{self._result}"]), known)
        return known.pop("evaluate")  # type: ignore[no-any-return]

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
        elif hasattr(kind, "__dataclass_fields__") and id(value) not in self._places:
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
    """Whether it depends on the inputs, or has a part that does."""
    tape = current_tape.get()
    return tape is not None and tape._varying_place(value) is not None


def _as_tuple(*parts: Any) -> tuple[Any, ...]:
    return parts
