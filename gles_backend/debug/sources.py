"""The files that reports annotate."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..glsl.includes import include_dir
from ..glsl.shader import Shader
from ..glsl.source import HOST
from ..glsl.syntax.nodes import SyntaxNode, Unit


class SourceFile(NamedTuple):
    """`path` is the same however the file was named. For a string, it is the `name`."""

    name: str
    text: str
    path: str


def files_of(shader: Shader) -> dict[str, SourceFile]:
    """The shader and its includes, by the names that their lines carry."""
    return {
        name: SourceFile(name, text, os.path.realpath(name) if os.path.isfile(name) else name)
        for name, text in shader.files or shader.source.files
    }


def short_name(file: str) -> str:
    """A shipped shader's path relative to `include_dir`. Other names are unchanged."""
    return file.removeprefix(os.path.join(include_dir(), ""))


def shown_name(file: str) -> str:
    """A file's name in a table: relative to the working directory, if it lies there."""
    return short_name(file).removeprefix(os.path.join(os.getcwd(), ""))


def is_user_code(unit: Unit, node: SyntaxNode) -> bool:
    """Whether the user wrote this node, and not a pass, the library or a shipped header.

    What a macro expands to belongs to the line that uses it.
    """
    file = unit.source.line(node.line).file
    is_shipped = file.endswith(".h") and file.startswith(os.path.join(include_dir(), ""))
    return bool(node.line) and file != HOST and not is_shipped


class Sources:
    """Gives each file one name. Different texts of one name become `name`, `name (2)` and so on."""

    def __init__(self) -> None:
        self.files: dict[str, SourceFile] = {}
        self._names: dict[tuple[str, str], str] = {}

    def name_of(self, file: SourceFile) -> str:
        key = file.path, file.text
        if key not in self._names:
            name, count = file.name, 1
            while name in self.files:
                name = f"{file.name} ({(count := count + 1)})"
            self._names[key], self.files[name] = name, file
        return self._names[key]
