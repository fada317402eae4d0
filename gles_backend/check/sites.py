"""What the passes tell the host about a checked shader, so that it can read the report."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..glsl.source import Line

_ALLOW = re.compile(r"(?://|/\*)\s*gb:\s*allow\s+([-\w]+(?:\s*,\s*[-\w]+)*)")


class Site(NamedTuple):
    """One possible finding, which comes with up to three words of facts.

    `detail` is a format for those facts, which have the type `scalar`. Without one, the first
    fact is an index into a tensor's view. A race has the facts that private/shadow.h describes.
    A read that has met the marker of poison.py names what it loaded as `poison`: "word" or "texel".
    """

    kind: str
    name: str
    line: Line
    detail: str = ""
    scalar: str = "int"
    poison: str = ""


class Place(NamedTuple):
    """An access to memory that records its number in the shadow, so that a race can name it."""

    line: Line
    name: str
    mode: str


class BufferCheck(NamedTuple):
    """How to check one buffer variable. `axes` counts the strides between the gaps in its view.

    `width` is the number of words that have one cell of the shadow, or 0 if it has no shadow.
    """

    name: str
    axes: int = 0
    width: int = 0


class TextureGuard(NamedTuple):
    """An image or sampler with checks."""

    name: str
    has_shadow: bool = False


def allows_any(line: Line) -> bool:
    return bool(_ALLOW.search(line.text))


def is_allowed(kind: str, line: Line) -> bool:
    """Whether the line has the comment `// gb: allow KIND`."""
    listed = (found.replace(",", " ").split() for found in _ALLOW.findall(line.text))
    return any(
        kind in (name, f"{name}-read", f"{name}-write") for names in listed for name in names
    )
