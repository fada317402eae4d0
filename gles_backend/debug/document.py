"""The parts that reports are made of, and their plain text. page.py turns them into HTML."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ..text import format_table

Tone = Literal["", "good", "partial", "bad"]

_MAX_PRINTED_ROWS = 400


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    """Preformatted text."""

    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Table:
    """The first row names the columns."""

    rows: Sequence[Sequence[str]]


class Mark(NamedTuple):
    """`gutter` goes before a line of source, and `notes` below it."""

    gutter: str = ""
    notes: Sequence[str] = ()
    tone: Tone = ""


@dataclass(frozen=True)
class Listing:
    """Annotated source."""

    name: str
    text: str
    marks: Mapping[int, Mark]

    @property
    def lines(self) -> Iterator[tuple[int, str, Mark]]:
        for number, line in enumerate(lines_of(self.text), 1):
            yield number, line, self.marks.get(number, Mark())


@dataclass(frozen=True)
class Picture:
    """A PNG, which only the HTML shows."""

    description: str
    png: bytes


@dataclass(frozen=True)
class Details:
    """Parts that are collapsed in the HTML."""

    summary: str
    parts: Sequence[Part]


Part = Heading | Paragraph | Table | Listing | Picture | Details


class Report:
    """A tool's result. It prints as annotated source, and displays as HTML in Jupyter."""

    @property
    def has_failed(self) -> bool:
        """Whether it exceeds a limit that it was given."""
        return False

    def parts(self) -> Sequence[Part]:
        raise NotImplementedError

    def as_json(self) -> dict[str, Any]:
        """Its entry in the output of `gles-backend run --json`."""
        raise NotImplementedError

    def __str__(self) -> str:
        return as_text(self.parts())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from .page import fragment

        return fragment(self.parts())


def lines_of(text: str) -> list[str]:
    """Split a file into lines as the compiler numbers them."""
    return re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff").rstrip("\r\n"))


def as_text(parts: Sequence[Part]) -> str:
    return "\n\n".join(filter(None, map(_as_text, parts)))


def _as_text(part: Part) -> str:
    match part:
        case Heading() | Paragraph():
            return part.text
        case Table():
            rows = part.rows
            if len(rows) > _MAX_PRINTED_ROWS:
                half, blank = _MAX_PRINTED_ROWS // 2, [""] * (len(rows[0]) - 2)
                gap = ["...", *blank, f"{len(rows) - 2 * half} rows are not printed"]
                rows = [*rows[:half], gap, *rows[-half:]]
            return format_table(rows)
        case Listing():
            return "\n".join([f"{part.name}:", *_listed(part)])
        case Details():
            return as_text([Heading(f"{part.summary}:"), *part.parts])
    return ""


def _listed(listing: Listing) -> Iterator[str]:
    width = max((len(mark.gutter) for mark in listing.marks.values()), default=0)
    for number, line, mark in listing.lines:
        code = line.expandtabs(4)
        yield f"{mark.gutter:>{width}} {number:4} | {code}".rstrip()
        indent = " " * (len(code) - len(code.lstrip()))
        yield from (f"{'':{width + 5}} | {indent}^ {note}" for note in mark.notes)
