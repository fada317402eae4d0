"""Python values as C that is valid C++ too. A str is code; users' text goes through `text`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_MAX_BYTES = 1000  # of a string; C99 promises 4095
_MAX_COMMENT = 200


def text(value: str, most: int = _MAX_BYTES) -> str:
    """A string literal. It escapes all that could end it, or start a trigraph or a comment."""
    data = value.encode(errors="backslashreplace").replace(b"\0", b"\\0")
    data = data[:most].decode(errors="ignore").encode()
    escaped = re.sub(rb"[^\w .,:;()<>=!+\[\]'-]", lambda byte: b"\\%03o" % byte[0][0], data)
    return f'"{escaped.decode()}"'


def comment(value: str) -> str:
    """Text for one line within a comment. It has no star, and can form no trigraph."""
    return re.sub(r"[^\w .,:;()<>=+/#\[\]'-]", "_", value[:_MAX_COMMENT], flags=re.A)


def real(value: float) -> str:
    if math.isnan(value):
        return "NAN"
    return repr(float(value)).replace("inf", "HUGE_VAL")


def initialiser(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"{{{', '.join(map(initialiser, value))}}}"
    if isinstance(value, str):
        return value
    if abs(value) < 2**31:
        return str(int(value))
    return f"{value}ULL" if value >= 2**63 else f"{max(value, 1 - 2**63)}LL"


def table(declaration: str, rows: Sequence[Any], last: Any) -> str:
    """A constant array. It ends with the row `last`, since C has no empty arrays."""
    lines = "".join(f"    {initialiser(row)},\n" for row in [*rows, last])
    return f"static const {declaration}[] = {{\n{lines}}};\n"


def words(name: str, commands: Iterable[Sequence[Any]]) -> str:
    lines = (", ".join(map(initialiser, command)) for command in commands)
    return table(f"GLuint {name}", list(lines), "GB_END")


def enum(values: Mapping[str, Any]) -> str:
    lines = ",\n".join(f"    {name} = {initialiser(value)}" for name, value in values.items())
    return f"enum {{\n{lines}\n}};\n"


def identifiers(names: Iterable[str]) -> list[str]:
    """A distinct C identifier for each name, as similar to it as possible."""
    found: dict[str, None] = {}
    for name in names:
        word = re.sub("[^A-Za-z0-9]+", "_", name).strip("_")[:64] or "unnamed"
        choices = (word if n == 1 else f"{word}_{n}" for n in range(1, len(found) + 3))
        found[next(own for own in choices if own not in found and own != "COUNT")] = None
    return list(found)
