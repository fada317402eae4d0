"""Reports as HTML. All text is escaped, and a page has no script and loads nothing."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from html import escape

from .document import Details, Heading, Listing, Paragraph, Part, Picture, Table

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# Colours are translucent, and text inherits its own, so that it suits light and dark notebooks.
_STYLE = """
.gb-report { font: 14px/1.45 system-ui, sans-serif; }
.gb-report h2 { font-size: 1.2em; margin: 1.6em 0 .5em; border-bottom: 1px solid #8885; }
.gb-report pre, .gb-report table { font: 12.5px/1.5 ui-monospace, "DejaVu Sans Mono", monospace; }
.gb-report pre { white-space: pre-wrap; overflow-wrap: anywhere; margin: .6em 0;
    padding: .2em .5em; }
.gb-report .scroll { overflow-x: auto; margin: .8em 0; }
.gb-report table { border-collapse: collapse; table-layout: auto; margin: 0; }
.gb-report table tr, .gb-report table tbody tr:nth-child(n) { background: none; }
.gb-report table th, .gb-report table td { text-align: left; vertical-align: top; padding: 0 .6em; }
.gb-report table td { white-space: pre; }
.gb-report table th, .gb-report caption { font-weight: bold; border-bottom: 1px solid #8885; }
.gb-report caption { text-align: left; padding: .2em .6em; overflow-wrap: anywhere; }
.gb-report .listing { width: 100%; }
.gb-report .listing td { white-space: pre-wrap; overflow-wrap: anywhere; tab-size: 4; }
.gb-report .listing .side { text-align: right; width: 1%; white-space: pre; opacity: .65;
    user-select: none; }
.gb-report .note { color: #2f7bd9; }
.gb-report .good { background: #2ea04322; }
.gb-report .partial { background: #d2992233; }
.gb-report .bad { background: #f8514933; }
.gb-report summary { cursor: pointer; margin: .4em 0; }
.gb-report img { max-width: 100%; margin: .6em 0; }
"""


def page(title: str, parts: Sequence[Part]) -> str:
    """A complete HTML document."""
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n"
        "<style>body { color-scheme: light dark; font-family: system-ui, sans-serif; "
        "max-width: 1100px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; } "
        ":root { color-scheme: light dark; }</style>\n"
        f"</head><body><h1>{escape(title)}</h1>\n{fragment(parts)}</body></html>\n"
    )


def fragment(parts: Sequence[Part]) -> str:
    # The last two classes keep MathJax from reading a shader's text as formulas.
    body = "\n".join(line for part in parts for line in _lines(part))
    classes = "gb-report tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{_STYLE}</style>\n{body}\n</div>'


def _lines(part: Part) -> Iterator[str]:
    match part:
        case Heading():
            yield f"<h2>{escape(part.text)}</h2>"
        case Paragraph():
            yield f'<pre class="{part.tone}">{escape(part.text)}</pre>'
        case Table():
            yield '<div class="scroll"><table>'
            for number, row in enumerate(part.rows):
                tag = "td" if number else "th"
                yield f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
            yield "</table></div>"
        case Listing():
            yield from _listing(part)
        case Picture():
            data = base64.b64encode(part.png).decode()
            yield f'<img alt="{escape(part.description)}" src="data:image/png;base64,{data}">'
        case Details():
            yield f"<details><summary>{escape(part.summary)}</summary>"
            yield from (line for inner in part.parts for line in _lines(inner))
            yield "</details>"


def _listing(listing: Listing) -> Iterator[str]:
    yield f'<div class="scroll"><table class="listing"><caption>{escape(listing.name)}</caption>'
    for number, line, mark in listing.lines:
        indent = line[: len(line) - len(line.lstrip())]
        notes = "".join(f'<div class="note">{escape(indent + note)}</div>' for note in mark.notes)
        yield (
            f'<tr><td class="side">{escape(mark.gutter)}</td><td class="side">{number}</td>'
            f'<td class="{mark.tone}"><span>{escape(line)}</span>{notes}</td></tr>'
        )
    yield "</table></div>"
