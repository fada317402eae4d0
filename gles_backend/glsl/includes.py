"""Reading shader files and expanding their includes.

Conditionals and macros are left to the driver, since only it knows its predefined macros. So a
faulty line under an `#if` becomes an `#error`, which matters only if that branch is taken.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import CompileError, LimitError
from .lines import foreign_character, split_lines
from .source import Line, Source

MAX_DEPTH = 32
MAX_CHARACTERS = 1 << 20

_DIRECTIVE = re.compile(r"\s*#\s*(\w+)\s*(.*)")
_INCLUDED_NAME = re.compile(r'"([^"\0]+)"\s*$|<([^>\0]+)>\s*$')


class File(NamedTuple):
    name: str
    text: str


# Takes the including file's name and the name in its #include. Returns the file, or None.
Finder = Callable[[str, str], File | None]


def include_dir() -> Path:
    """The folder of the shipped headers and shaders.

    >>> (gb.include_dir() / "helpers_cs.h").is_file()
    True
    """
    package = Path(__file__).resolve().parent.parent
    installed = package / "shaders"
    return installed if installed.is_dir() else package.parent / "shaders"


def read_file(path: str | os.PathLike[str]) -> File:
    name = os.fspath(path)
    try:
        # Only comments may hold more than ASCII, so their encoding does not matter.
        with open(name, encoding="utf-8-sig", errors="replace") as file:
            return File(name, file.read(MAX_CHARACTERS + 1))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise CompileError(f"cannot read {name}: {reason}", name) from None


def find_file(name: str, folders: Sequence[str | os.PathLike[str]]) -> File | None:
    paths = (os.path.join(folder, name) for folder in folders)
    return next((read_file(path) for path in paths if os.path.isfile(path)), None)


def find_shipped(including: str, name: str) -> File | None:
    """A file by its path in `include_dir`, or an operator's shader by its bare name."""
    return find_file(
        name, [include_dir(), *_families()] if name.endswith(".cs") else [include_dir()]
    )


@functools.cache
def _families() -> list[Path]:
    return sorted(path for path in (include_dir() / "ops").iterdir() if path.is_dir())


def expand(file: File, find: Finder) -> Source:
    expander = _Expander(find)
    expander.add(_parse(file))
    return Source(file.name, tuple(expander.lines), tuple(dict([file, *expander.files]).items()))


@functools.cache
def private_lines(name: str) -> tuple[str, ...]:
    """The lines of a header in shaders/private, which the library inserts into shaders."""
    source = expand(read_file(include_dir() / "private" / name), find_shipped)
    return tuple(line.code for line in source.lines if line.code.strip())


class _Parsed(NamedTuple):
    name: str
    identity: str
    lines: list[tuple[Line, str, str]]  # each with its directive and that directive's argument
    guard: str


def _parse(file: File) -> _Parsed:
    if len(file.text) > MAX_CHARACTERS:
        raise _too_long(file.name)
    lines = []
    for line in split_lines(file.name, file.text):
        if line.code.strip() == "#[compute]":  # how Godot marks the stage
            line = line._replace(code="")
        found = _DIRECTIVE.match(line.code)
        directive, argument = (found[1], found[2].rstrip()) if found else ("", "")
        if directive not in ("include", "error") and (fault := foreign_character(line)):
            if directive:
                raise line.error(fault)
            line = line._replace(fault=fault)
        lines.append((line, directive, argument))
    return _Parsed(file.name, os.path.realpath(file.name), lines, _guard(lines))


def _guard(lines: list[tuple[Line, str, str]]) -> str:
    """The macro of an `#ifndef`, `#define`, `#endif` that wraps the whole file, if any."""
    code = [(directive, argument) for line, directive, argument in lines if line.code.strip()]
    if len(code) < 3 or code[0][0] != "ifndef" or code[1][0] != "define":
        return ""
    depth = 0
    for directive, _ in code[:-1]:
        depth += directive.startswith("if") - (directive == "endif")
        if depth == 0 or (depth == 1 and directive in ("else", "elif")):
            return ""
    return code[0][1] if code[1][1].split()[:1] == [code[0][1]] else ""


def _too_long(name: str) -> LimitError:
    return LimitError(f"{name} with its includes exceeds the limit of {MAX_CHARACTERS} characters")


class _Expander:
    def __init__(self, find: Finder) -> None:
        self.lines: list[Line] = []
        self.files: list[File] = []
        self._find = find
        self._found: dict[tuple[str, str], _Parsed | None] = {}
        self._size = 0
        self._stack: list[_Parsed] = []
        # Every conditional branch has a number. A guarded header is skipped while the branch
        # that included it is still open, since its guard is then surely defined.
        self._branches = [0]
        self._open_branches = {0}
        self._guarded_in: dict[str, int] = {}
        self._once: dict[str, str] = {}

    def add(self, file: _Parsed) -> None:
        self._stack.append(file)
        once = any((kind, argument) == ("pragma", "once") for _, kind, argument in file.lines)
        if once:
            macro = self._once.setdefault(file.identity, f"GB_ONCE_{len(self._once)}")
            self.lines += [Line(f"#ifndef {macro}"), Line(f"#define {macro}")]
        if once or file.guard:
            self._guarded_in[file.guard or file.identity] = self._branches[-1]
        depth = -1 if file.guard else 0  # the guard's own branch is always taken
        for line, directive, argument in file.lines:
            self._size += len(line.text) + 1
            if self._size > MAX_CHARACTERS:
                raise _too_long(self._stack[0].name)
            if line.fault:
                self._fail(line, line.fault)
                continue
            if directive == "include":
                self._include(line, argument)
                continue
            if directive == "line" or (directive, argument) == ("pragma", "once"):
                line = line._replace(code="")  # errors are mapped by position in the whole text
            elif directive == "undef":
                self._guarded_in.pop(argument, None)
            self.lines.append(line)
            if directive in ("elif", "else", "endif") and depth > 0:
                self._open_branches.remove(self._branches.pop())
                depth -= 1
            if directive in ("if", "ifdef", "ifndef", "elif", "else"):
                depth += 1
                if depth > 0:
                    self._branches.append(len(self.lines))
                    self._open_branches.add(len(self.lines))
        if once:
            self.lines.append(Line("#endif"))
        self._stack.pop()

    def _include(self, line: Line, argument: str) -> None:
        quoted = _INCLUDED_NAME.match(argument)
        if not quoted:
            return self._fail(line, 'write an include as #include "name"')
        key = line.file, quoted[1] or quoted[2]
        if key not in self._found:
            found = self._find(*key)
            self.files += [found] if found else []
            self._found[key] = found and _parse(found)
        file = self._found[key]
        if not file:
            places = "beside this file, in include_dirs or among the shipped headers"
            return self._fail(line, f"cannot find {key[1]} {places}")
        if self._guarded_in.get(file.guard or file.identity) in self._open_branches:
            return None
        if any(file.identity == outer.identity for outer in self._stack):
            cycle = " -> ".join(os.path.basename(outer.name) for outer in [*self._stack, file])
            return self._fail(line, f"include cycle: {cycle}")
        if len(self._stack) > MAX_DEPTH:
            raise LimitError(line.describe(f"includes nest deeper than the limit of {MAX_DEPTH}"))
        return self.add(file)

    def _fail(self, line: Line, message: str) -> None:
        if len(self._branches) == 1:
            raise line.error(message)
        self.lines.append(line._replace(code="#error", fault=message))
