"""What the passes tell the host about a checked shader, so that it can read the report."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..glsl.source import Line

_ALLOW = re.compile(r"(?://|/\*)\s*gb:\s*allow\s+([-\w]+(?:\s*,\s*[-\w]+)*)")


class Site(NamedTuple):
    """One check in the shader. When it fails, it records up to three words.

    `detail` is a format string for those words, which have the type `scalar`. Without it, the first
    word is an index into the tensor. For a race they are as private/shadow.h describes. A check for
    the poison value has `poison` set to what it loads: "word" or "texel".
    """

    kind: str
    name: str
    line: Line
    detail: str = ""
    scalar: str = "int"
    poison: str = ""


class Place(NamedTuple):
    """A memory access that records its number in shadow memory, so that a race can name it."""

    line: Line
    name: str
    mode: str


class BufferCheck(NamedTuple):
    """How to check one buffer variable. `axes` counts the strided axes of its view.

    `width` is the number of words that one shadow cell covers, or 0 if it has no shadow.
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
