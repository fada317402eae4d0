"""Whether an argument that a Program cannot vary is still what it was recorded with.

The object itself cannot tell, since the caller may have changed it. So a Program keeps a list of
what the object held at the time.
"""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from types import ModuleType, SimpleNamespace
from typing import Any

from ..symbolic.numbers import spelled, value_of


def contents_of(value: Any) -> list[Any]:
    """The values in its containers and dataclasses, or else itself and its public attributes."""
    parts = [value]
    if _parts(value) is None and not (callable(value) or isinstance(value, ModuleType)):
        attributes = getattr(value, "__dict__", {}).items()
        parts += (item for item in attributes if not item[0].startswith("_"))
    return [*_leaves(parts, ())]


def are_same(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Whether no function could tell two results of `contents_of` apart."""
    return len(first) == len(second) and all(map(_is_same, first, second))


def _is_same(a: Any, b: Any) -> bool:
    """What can change, such as a tensor, has no hash. It has to be the very same object."""
    if a is b or type(a) is not type(b) or not isinstance(a, Hashable):
        return a is b
    return spelled(a) == spelled(b) and (isinstance(a, float) or bool(a == b))  # NaN is a float


def _leaves(values: Iterable[Any], outer: tuple[int, ...]) -> Iterator[Any]:
    """`outer` has the IDs of the containers around them, since one may contain itself."""
    for value in map(value_of, values):
        if id(value) in outer or (parts := _parts(value)) is None:
            yield value
        else:
            yield from (type(value), len(parts))
            yield from _leaves(parts, (*outer, id(value)))


def _parts(value: Any) -> list[Any] | None:
    """What it holds, if it equals any other of its type that holds the same."""
    if isinstance(value, dict | SimpleNamespace):
        return [*chain(*(value if isinstance(value, dict) else vars(value)).items())]
    if isinstance(value, tuple | list | deque | bytearray | set | frozenset):
        return [*value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, own.name, None) for own in dataclasses.fields(value)]
    return None
