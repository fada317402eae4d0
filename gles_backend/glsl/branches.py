"""Preserving `#ifdef GL_EXTENSION` in an exported shader, for the target's driver to decide.

The syntax tree has no conditionals. So the shader is parsed once for each combination of
extensions, and the resulting texts are merged under conditionals again.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Mapping, Sequence

from .preprocess import extension_of
from .source import Line, Source

MAX_TESTED_EXTENSIONS = 6

_EXTENSION = re.compile(r"\bGL_(?!FRAGMENT_|ES_)[A-Z\d]+_\w+")


def tested_extensions(source: Source) -> list[str]:
    """The extensions whose macros the shader uses, in the order of the text."""
    codes = (line.code for line in source.lines if not extension_of(line.code))
    return list(dict.fromkeys(name for code in codes for name in _EXTENSION.findall(code)))


def assuming(source: Source, names: Collection[str], present: Collection[str]) -> Source:
    """The shader as a driver sees it that has, of the extensions in `names`, only `present`."""

    def renamed(found: re.Match[str]) -> str:
        if found[0] not in names:
            return found[0]
        return "GB_PRESENT" if found[0] in present else "GB_ABSENT"

    lines = (
        line if extension_of(line.code) else line._replace(code=_EXTENSION.sub(renamed, line.code))
        for line in source.lines
    )
    return source.with_lines((Line("#define GB_PRESENT 1"), *lines))


def joined(names: Sequence[str], variants: Mapping[frozenset[str], Source]) -> str:
    """Merge the text for each subset of `names` into one, in which shared lines appear once."""

    def parts(rest: Sequence[str], present: frozenset[str]) -> list[str]:
        """A whole conditional is one part, so that an outer conditional cannot cut through it."""
        if not rest:
            return [f"{line.code}\n" for line in variants[present].lines]
        name, *others = rest
        having, lacking = parts(others, present | {name}), parts(others, present)
        found = []
        matcher = difflib.SequenceMatcher(None, having, lacking)
        for change, start, stop, other_start, other_stop in matcher.get_opcodes():
            own, other = "".join(having[start:stop]), "".join(lacking[other_start:other_stop])
            if change == "equal":
                found += having[start:stop]
            elif own:
                found.append(f"#ifdef {name}\n{own}" + (other and f"#else\n{other}") + "#endif\n")
            else:
                found.append(f"#ifndef {name}\n{other}#endif\n")
        return found

    return "".join(parts(names, frozenset()))
