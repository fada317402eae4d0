"""Shader text that remembers where each line came from."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..errors import CompileError

HOST = "<host>"

# Mesa: "0:12(5): error: text". NVIDIA: "0(12) : error C1008: text". Mali and Adreno: "0:12: text".
_LOG_LINE = re.compile(
    r"^(?:ERROR: )?\d+[:(](\d+)\)?(?:\(\d+\))? ?: (?!(?:\w+ )?warning)(.*)", re.M
)
# Mesa lists a function's overloads as further errors, each indented.
_CANDIDATES = re.compile(r"; candidates are:((?:\n.*: error:    .*)*)")
_QUOTED = re.compile(r"""[`'"](\w+)['"]""")
_SHOWN_ERRORS = 3
_SHOWN_CANDIDATES = 4


class Line(NamedTuple):
    """One line of a shader. `code` goes to the driver, and `text` is what the author wrote.

    `fault` is an error that the library found here. It is raised only if no `#if` skips the line.
    """

    code: str
    file: str = HOST
    number: int = 0
    text: str = ""
    fault: str = ""

    def error(self, message: str, log: str = "") -> CompileError:
        return CompileError(self.describe(message), self.file, self.number or None, log)

    def describe(self, message: str) -> str:
        """The place, the message, and the line with a caret under the word that it quotes."""
        text = (self.text or self.code).expandtabs(4).strip()[:200]
        place = f"{self.file}:{self.number}" if self.number else self.file
        shown = f"{place}: {message}\n    {text}"
        for word in _QUOTED.findall(message):
            if found := re.search(rf"\b{word}\b", text):
                return f"{shown}\n    {' ' * found.start()}{'^' * len(word)}"
        return shown


@dataclass(frozen=True, eq=False)
class Source:
    """A shader with its includes in place and its comments removed.

    `files` holds the name and the text of each file, until a pass makes another source of it.
    """

    name: str
    lines: tuple[Line, ...]
    files: tuple[tuple[str, str], ...] = ()

    @cached_property
    def text(self) -> str:
        return "".join(f"{line.code}\n" for line in self.lines)

    def with_lines(self, lines: Iterable[Line]) -> Source:
        return Source(self.name, tuple(lines))

    def sub(self, pattern: re.Pattern[str], new: str | Callable[[re.Match[str]], str]) -> Source:
        """Apply `re.sub` to the code of each line."""
        return self.with_lines(x._replace(code=pattern.sub(new, x.code)) for x in self.lines)

    def line(self, number: int) -> Line:
        """The line that a compiler calls `number`."""
        return self.lines[min(max(number, 1), len(self.lines)) - 1]

    def explain(self, log: str) -> CompileError:
        """Turn a driver's log into an error with the author's files and line numbers.

        Lines are mapped by their position in the whole text, since Mesa 22 ignores the file in
        `#line`.
        """
        faults: dict[Line, str] = {}
        errors = _LOG_LINE.findall(_CANDIDATES.sub(_on_one_line, log))
        # Mesa puts an error that has no place on line 0. It mostly follows from another.
        for number, message in [error for error in errors if int(error[0])] or errors:
            line = self.line(int(number))
            faults.setdefault(self._blame(line), line.fault or message.strip())
        if not faults:
            return CompileError(f"{self.name}: {log.strip()}", self.name, None, log)
        first = next(iter(faults))
        shown = [line.describe(message) for line, message in faults.items()][:_SHOWN_ERRORS]
        return CompileError("\n".join(shown), first.file, first.number or None, log)

    def _blame(self, line: Line) -> Line:
        """An error in appended code means that the author's last line left something open."""
        if line.file == HOST and not line.code.startswith("#"):
            written = (other for other in reversed(self.lines) if other.file != HOST)
            return next((other for other in written if re.match(r"\s*[^#\s]", other.code)), line)
        return line


def _on_one_line(candidates: re.Match[str]) -> str:
    listed = re.findall(r"error: +(.*)", candidates[1])
    return f"; there is {' or '.join(listed)}" if 0 < len(listed) <= _SHOWN_CANDIDATES else ""
