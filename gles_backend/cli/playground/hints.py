"""Advice in the terms of the command line, added to the library's errors."""

from __future__ import annotations

import difflib
import glob
import os
import re

from ...errors import ArgumentError, CompileError, Error, ExtensionError, LimitError
from .request import Request, example_names

# The keys are public names, so they still match if a message is reworded.
_OPTIONS = {
    "include_dirs": "-I FOLDER",
    "local_size": "--local-size X,Y,Z",
    "global_size": "--global-size X,Y,Z",
    "Texture": "--texture NAME=STATE",
    "Arg": "--step NAME=X,Y,Z",
    "padding": "--padding NAME=N",
    "astype": "a suffix such as :float32",
}
_MACRO = r"\b[A-Z][A-Z0-9_]*\b"
_UNDECLARED = re.compile(r"undeclared|undefined|no function with name", re.I)


def add_hints(error: Error, request: Request) -> None:
    if isinstance(error, ExtensionError):
        return
    hints = []
    words = re.findall(r"[-\w]+", str(error).partition("\n")[0])
    if isinstance(error, ArgumentError | CompileError):
        hints += [f"for {name}, use {_OPTIONS[name]}" for name in _OPTIONS if name in words]
    if isinstance(error, CompileError):
        hints.append(_define_hint(error, request) or _name_hint(error, request))
    if isinstance(error, LimitError) and "storage_block_bytes" in words:
        hints.append("use a smaller input")
    if any(hints):
        error.args = ("\nhint: ".join([str(error), *filter(None, hints)]),)


def _name_hint(error: CompileError, request: Request) -> str:
    if error.file != request.shader or os.path.exists(request.shader):
        return ""
    names = [*glob.glob("*.cs"), *glob.glob("*.comp"), *example_names()]
    close = difflib.get_close_matches(request.shader, names, n=1, cutoff=0.7)
    return f"did you mean {close[0]}?" if close else ""


def _define_hint(error: CompileError, request: Request) -> str:
    complaints = [line for line in error.log.splitlines() if _UNDECLARED.search(line)]
    names = re.findall(rf"(?:[`'\"]|macro )({_MACRO})", " ".join(complaints))
    shown = "".join(str(error).splitlines()[1:2])
    if not names and re.match(r"\s*#\s*error", shown):
        return "-D NAME or -D NAME=VALUE defines a macro"
    if not names and re.search(r"syntax error.*IDENTIFIER|error C0000", error.log):
        # A missing type. Macros that are called, or passed to one, are most likely the dialect's.
        names = re.findall(rf"^\s*({_MACRO})\s+\w", shown)
    missing = [name for name in dict.fromkeys(names) if name not in request.defines]
    if not missing:
        return ""
    options = " ".join(f"-D {name}=VALUE" for name in missing)
    what = "a define" if len(missing) == 1 else "defines"
    return f"if the shader expects {what}, add {options}"
