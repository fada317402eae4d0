"""A file's text as the preprocessor sees it: continued lines joined, and then comments removed."""

from __future__ import annotations

import re

from ..errors import CompileError
from .source import Line

_CONTINUED = re.compile(r"^(?:.*\\\n)+.*", re.M)
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(\*/|\Z)|"(?:\\[^\n]|[^"\\\n])*"?', re.S)
_BREAK = "\0"  # a line break inside a comment, which does not end a directive
_BROKEN_DIRECTIVE = re.compile(r"^([ \t\0]*)(#.*\0.*)", re.M)
# What is left of bytes that are not UTF-8, or of such a file that was read as Latin-1.
_UNDECODED = re.compile("[\ufffd\x80-\x9f\udc80-\udcff]")
_DOUBTFUL_BACKSLASH = re.compile(r"^(?=.*//).*[^\0-\x7f]\\\n(?![ \t]*(?://|$))", re.M)
_FOREIGN = re.compile(r"[^\t -\[\]-~]")


def split_lines(name: str, text: str) -> list[Line]:
    """One `Line` for each line of the file. A continued line is joined onto its first."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise CompileError(f"{name} is binary or UTF-16; save it as UTF-8 text", name)
    written = text.split("\n")
    if _UNDECODED.search(text) and (found := _DOUBTFUL_BACKSLASH.search(text)):
        number = text.count("\n", 0, found.start()) + 1
        raise Line("", name, number, written[number - 1]).error(
            "this comment ends in a byte that is part of a character in encodings such as "
            "Shift-JIS, but GLSL reads it as a backslash, which hides the next line; "
            "save the file as UTF-8"
        )
    text = re.sub(r"[\v\f]", " ", f"{text}\n")  # GLSL's spaces, but pcpp's line breaks
    text = _CONTINUED.sub(lambda match: _joined(match[0], "\\\n"), text)

    def blank(match: re.Match[str]) -> str:
        if match[1] == "":
            number = text.count("\n", 0, match.start()) + 1
            raise Line("", name, number, written[number - 1]).error("this comment never ends")
        return match[0] if match[0].startswith('"') else " " + _BREAK * match[0].count("\n")

    code = _COMMENT_OR_STRING.sub(blank, text)
    code = _BROKEN_DIRECTIVE.sub(lambda match: match[1] + _joined(match[2], _BREAK), code)
    codes = code.replace(_BREAK, "\n").split("\n")
    return [Line(codes[index], name, index + 1, line) for index, line in enumerate(written)]


def _joined(text: str, separator: str) -> str:
    return text.replace(separator, "") + "\n" * text.count(separator)


def foreign_character(line: Line) -> str:
    """An error message if the line has a character that GLSL forbids, outside its strings."""
    found = _FOREIGN.search(line.code) and _FOREIGN.search(_COMMENT_OR_STRING.sub("", line.code))
    if not found:
        return ""
    if found[0] == "\\":
        return "a backslash continues a line only if nothing follows it, not even a space"
    return f"GLSL allows {found[0]!r} only in comments"
