"""Nested tuples, lists and dicts as a hashable outline, and the list of their other values."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from ..symbolic.numbers import spelled

Outline = tuple[Any, ...] | None  # None stands for a leaf


def flatten(value: Any, leaves: list[Any]) -> Outline:
    kind = type(value)
    if kind is tuple or kind is list or (issubclass(kind, tuple) and hasattr(kind, "_make")):
        return kind, None, *[flatten(item, leaves) for item in value]
    if kind is dict or kind is OrderedDict:
        # As 1 equals 1.0, and 0.0 equals -0.0, the keys' types and texts belong to the outline too.
        keys = tuple(value), tuple(map(type, value)), tuple(map(spelled, value))
        return kind, keys, *[flatten(item, leaves) for item in value.values()]
    if kind is slice:
        return kind, None, *[flatten(end, leaves) for end in (value.start, value.stop, value.step)]
    leaves.append(value)
    return None


def rebuild(outline: Outline, leaves: Iterator[Any]) -> Any:
    if outline is None:
        return next(leaves)
    kind, keys, *children = outline
    items = [rebuild(child, leaves) for child in children]
    if keys:
        return kind(zip(keys[0], items, strict=True))
    return kind(items) if kind is tuple or kind is list else kind(*items)
