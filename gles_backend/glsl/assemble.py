"""The text that the host puts around a shader."""

from __future__ import annotations

import re

from ..errors import CompileError
from .defines import Defines
from .source import Line, Source

VERSIONS = {"gl": "#version 430", "gles": "#version 310 es"}
LOCAL_SIZE_MACROS = ("LOCAL_SIZE_X", "LOCAL_SIZE_Y", "LOCAL_SIZE_Z")

_DIRECTIVE = re.compile(r"\s*#\s*(\w+)")
_MACROS_AND_CONDITIONALS = {"define", "undef", "if", "ifdef", "ifndef", "elif", "else", "endif"}
_MAIN = re.compile(r"(?<!\.)\bmain(?=\s*(?:\(|$))")
_REBASED = {
    "gl_GlobalInvocationID": "(gl_GlobalInvocationID + gb_first_invocation)",
    "gl_WorkGroupID": "(gl_WorkGroupID + gb_first_group)",
    "gl_NumWorkGroups": "gb_group_count",
}


def _directive(line: Line) -> str:
    found = _DIRECTIVE.match(line.code)
    return found[1] if found else ""


def with_preamble(source: Source, api: str, defines: Defines) -> Source:
    """Put the version, unless the shader has its own, and the defines on top."""
    lines = list(source.lines)
    own = next((index for index, line in enumerate(lines) if _directive(line) == "version"), None)
    version = Line(VERSIONS[api]) if own is None else lines.pop(own)
    macros = [Line(f"#define {name} {value}") for name, value in defines]
    return source.with_lines((version, *macros, *lines))


def with_local_size(source: Source) -> Source:
    """Declare the local size for a shader that does not."""
    sizes = ", ".join(f"{macro.lower()} = {macro}" for macro in LOCAL_SIZE_MACROS)
    return declare(source, f"layout({sizes}) in;")


def rename_main(source: Source, name: str) -> Source:
    """Rename `main` in calls, definitions and macros, but not where it names a variable."""
    return source.sub(_MAIN, name)


def with_guard(source: Source) -> Source:
    """Run `main` only in the invocations whose ID is below the uniform `gb_global_size`."""
    if not re.search(r"\bmain\b", source.text):
        raise CompileError(f"{source.name} has no main(); write void main() {{ ... }}", source.name)
    renamed = rename_main(source, "gb_main").lines
    # This uses only operators, since the shader's own names may hide functions such as `all`.
    test = " && ".join(
        f"gl_GlobalInvocationID[{axis}] < gb_global_size[{axis}]" for axis in range(3)
    )
    wrapper = (
        Line("uniform highp uvec3 gb_global_size;"),
        Line(f"void main() {{ if ({test}) gb_main(); }}"),
    )
    return source.with_lines((*renamed, *wrapper))


def with_rebased_groups(source: Source) -> Source:
    """Offset the built-in IDs by uniforms, so that a launch can be cut into several dispatches."""
    built_in = re.compile(rf"\b(?:{'|'.join(_REBASED)})\b")
    uniforms = "uniform highp uvec3 gb_first_invocation, gb_first_group, gb_group_count;"
    return declare(source.sub(built_in, lambda match: _REBASED[match[0]]), uniforms)


def with_directives_of(rewritten: Source, original: Source) -> Source:
    """Append the original's macros and conditionals, so that the driver still validates them.

    pcpp accepts much that GLSL forbids, such as an undefined name in an `#if` of GLSL ES.
    """
    kept = (line for line in original.lines if _directive(line) in _MACROS_AND_CONDITIONALS)
    return rewritten.with_lines((*rewritten.lines, *kept, Line("")))


def declare(source: Source, *declarations: str) -> Source:
    """Insert declarations as early as GLSL allows: outside any `#if`, after every `#extension`."""
    position = depth = 0
    pending = False
    for index, line in enumerate(source.lines):
        directive = _directive(line)
        depth += directive.startswith("if") - (directive == "endif")
        pending = pending or directive in ("version", "extension")
        if pending and depth == 0:
            position, pending = index + 1, False
    lines = source.lines
    return source.with_lines((*lines[:position], *map(Line, declarations), *lines[position:]))
