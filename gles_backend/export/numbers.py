"""Scalar inputs of an export: the uniform bytes that depend on each, and the values it allows."""

from __future__ import annotations

import contextlib
import math
import operator
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..errors import Error
from ..symbolic.numbers import SCALARS
from ..symbolic.tape import Tape, Traced

_EXACT = 2**53  # the C takes every number as a double
_ENDS = [2**bits + step for bits in (7, 8, 15, 16, 31, 32) for step in (-1, 0, 1)]
_WHOLE = [0, 1, 2, 3, 2049, 65519, 65520, 2**24 + 1, *_ENDS, _EXACT]
_FRACTIONS = [0.1, 0.5, 2.5, 3.5, 1 + 2**-11 + 2**-40, 3 * 2**-25, 1e-42, 1e30, 1e300, math.inf]

_OUTCOMES = {"<": "GB_LESS", "=": "GB_EQUAL", ">": "GB_GREATER", "?": "GB_UNORDERED"}
_COMPARISONS = {
    operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">=",
    operator.eq: "=", operator.ne: "<>?",
}  # fmt: skip


def _as_integer(size: int) -> Callable[[float], bytes]:
    return lambda value: (int(value) % 256**size).to_bytes(size, "little")


# What gb_encode in the runtime does, by its name there and its size in bytes.
_ENCODINGS: dict[tuple[str, int], Callable[[float], bytes]] = {
    ("GB_AS_FLOAT", 4): lambda value: np.float32(value).tobytes(),
    ("GB_AS_WIDENED_HALF", 4): lambda value: np.float32(np.float16(value)).tobytes(),
    ("GB_AS_HALF", 2): lambda value: np.float16(value).tobytes(),
    **{("GB_AS_INTEGER", size): _as_integer(size) for size in (8, 4, 2, 1)},
    ("GB_AS_BOOL", 1): lambda value: bytes([value != 0]),
}


class Patch(NamedTuple):
    """Bytes that hold the input at `place`."""

    place: int
    encoding: str
    size: int
    offset: int


class Condition(NamedTuple):
    """Comparing the input at `place` with `value` has to give one of `outcomes`."""

    place: int
    outcomes: str
    value: float
    text: str


class Numbers:
    """A C program has one plan, so each guard of the tape becomes a condition on its inputs.

    An input that decided the plan in a way that no comparison describes is `fixed`.
    """

    def __init__(self, tape: Tape, places: list[int]) -> None:
        self._tape, self._places = tape, places
        self._conditions: dict[Condition, None] = {}
        self._patches: dict[int, list[Patch]] = {}
        self.fixed: set[int] = set()
        for place in places:
            if type(tape.values[place]) is int:
                self._require_whole(place)
                self._require_between(place, -_EXACT, _EXACT)
        for guard in tape.guards:
            self._keep(guard)

    @property
    def conditions(self) -> list[Condition]:
        values = {place: self._tape.values[place] for place in sorted(self.fixed)}
        same = [
            Condition(place, "GB_SAME", value, f"{value!r}, for which an operator chose its shader")
            for place, value in values.items()
        ]
        return [*same, *self._conditions]

    def fix(self, value: Any) -> None:
        """Fix every input that `value` depends on at its recorded value."""
        self.fixed.update(self._tape.inputs_of(value))

    def patches(self, words: Traced) -> list[Patch]:
        """The positions of inputs within an encoded uniform."""
        if words.place not in self._patches:
            places = self._tape.inputs_of(words)
            found = self._match(words, places[0]) if len(places) == 1 else None
            self._patches[words.place] = found or []
            if found is None:
                self.fix(words)
        return self._patches[words.place]

    def _keep(self, guard: Traced) -> None:
        function, (number, *others) = self._tape.step_of(guard)
        is_plain = not self._tape.inputs_of(others) and all(
            type(x.value) in SCALARS for x in others
        )
        if function not in _COMPARISONS or number.place not in self._places or not is_plain:
            return self.fix(guard)
        signs = [sign for sign in _OUTCOMES if (sign in _COMPARISONS[function]) == guard.value]
        self._compare(number.place, "".join(signs), others[0].value)

    def _compare(self, place: int, signs: str, value: float) -> None:
        spelled = {"<>": "!=", "=>": ">=", "=": "=="}.get(signs.strip("?"), signs.strip("?"))
        outcomes = " | ".join(_OUTCOMES[sign] for sign in signs)
        bound = max(-(2**64), min(value, 2**64)) if type(value) is int else value
        self._conditions[Condition(place, outcomes, bound, f"values {spelled} {value!r}")] = None

    def _require_between(self, place: int, low: float, high: float) -> None:
        self._compare(place, "=>", low)
        self._compare(place, "<=", high)

    def _require_whole(self, place: int) -> None:
        self._conditions[Condition(place, "GB_WHOLE", 0, "whole numbers")] = None

    def _match(self, words: Traced, place: int) -> list[Patch] | None:
        """Find the C runtime's encoding that matches Python's, which may be any function.

        This tries the values at which the encodings, and the ranges of the dtypes, differ.
        """
        example = self._tape.values[place]
        sizes = [*map(type(example), _WHOLE), *_FRACTIONS * (type(example) is float)]
        values, encoded = [example, *sizes, *(-size for size in sizes)], []
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for value in values:
                with contextlib.suppress(Error, ValueError, OverflowError):
                    encoded.append((value, self._tape.value_at(words, {place: value})))
            for (name, size), encode in _ENCODINGS.items():
                taken = [x for x in encoded if name != "GB_AS_INTEGER" or abs(x[0]) <= _EXACT]
                if offsets := _offsets_of(taken, encode, size):
                    break
            else:
                return None
        accepted = [value for value, _ in taken]
        if refused := [value for value in values if value not in accepted]:
            low, high = min(accepted), max(accepted)
            holes = [value for value in refused if low < value < high]
            if example in refused or any(value == int(value) for value in holes):
                return None
            self._require_between(place, low, high)
            if holes:
                self._require_whole(place)
        return [Patch(place, name, size, offset) for offset in offsets]


def _offsets_of(
    encoded: list[tuple[float, bytes]], encode: Callable[[float], bytes], size: int
) -> list[int]:
    """The offsets that vary with the number, or none unless all of them hold its encoding."""
    offsets = []
    for offset in range(0, len(encoded[0][1]) if encoded else 0, size):
        parts = [(value, words[offset : offset + size]) for value, words in encoded]
        if len({part for _, part in parts}) > 1:
            if any(part != encode(value) for value, part in parts):
                return []
            offsets.append(offset)
    return offsets
