"""The library's errors, with advice in the terms of the command line."""

from __future__ import annotations

import difflib
import glob
import os
import re

from ...errors import CompileError, Error
from .request import Request, example_names

_SPELLINGS = {
    "in include_dirs": "in an -I folder",
    "give local_size": "give --local-size",
    "its local_size": "its --local-size",
    "local_size is (": "--local-size is (",
    "Give global_size as a": "Match their shapes, or give global_size as a",
    "ive global_size": "ive --global-size",
    "global_size is": "--global-size is",
    "set steps with Arg": "set steps with --step NAME=X. NAME=zeros:SHAPE shapes an output",
    "convert it with astype": "convert it with a suffix such as :float32",
    "with padding=": "with --padding",
}
_MACRO = r"\b[A-Z][A-Z0-9_]*\b"
_UNDECLARED = re.compile(r"undeclared|undefined|no function with name", re.I)


def reword(error: Error, request: Request) -> None:
    message = str(error)
    for python, option in _SPELLINGS.items():
        message = message.replace(python, option)
    if isinstance(error, CompileError):
        message += _define_hint(error, request) or _name_hint(error, request)
    elif "the limit storage_block_bytes" in message:
        message += "; use a smaller input"
    error.args = (message,)


def _name_hint(error: CompileError, request: Request) -> str:
    if error.file != request.shader or os.path.exists(request.shader):
        return ""
    names = [*glob.glob("*.cs"), *glob.glob("*.comp"), *example_names()]
    close = difflib.get_close_matches(request.shader, names, n=1, cutoff=0.7)
    return f"; did you mean {close[0]}?" if close else ""


def _define_hint(error: CompileError, request: Request) -> str:
    complaints = [line for line in error.log.splitlines() if _UNDECLARED.search(line)]
    names = re.findall(rf"(?:[`'\"]|macro )({_MACRO})", " ".join(complaints))
    shown = "".join(str(error).splitlines()[1:2])
    if not names and re.match(r"\s*#\s*error", shown):
        return "\nhint: -D NAME or -D NAME=VALUE defines a macro"
    if not names and re.search(r"syntax error.*IDENTIFIER|error C0000", error.log):
        # A missing type. Macros that are called, or passed to one, are most likely the dialect's.
        names = re.findall(rf"^\s*({_MACRO})\s+\w", shown)
    missing = [name for name in dict.fromkeys(names) if name not in request.defines]
    if not missing:
        return ""
    options = " ".join(f"-D {name}=VALUE" for name in missing)
    what = "a define" if len(missing) == 1 else "defines"
    return f"\nhint: if the shader expects {what}, add {options}"
