"""Which names in a function stand for a global variable, and not for a local one."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from .declarations import BEFORE_EXPRESSION, Function
from .edits import Edits


def global_mentions(code: Edits, function: Function, names: Collection[str]) -> Iterator[int]:
    hidden = {parameter.name: [function.body] for parameter in function.parameters}
    for at in function.body:
        name = code.word(at)
        if name not in names or code.word(at - 1) == ".":
            continue
        if _is_declared(code, at):
            hidden.setdefault(name, []).append(_scope(code, at))
        elif not any(at in scope for scope in hidden.get(name, ())):
            yield at


def _is_declared(code: Edits, at: int) -> bool:
    before = code.word(at - 1)
    if before == "}":  # struct Pair { ... } name;
        opening = code.enclosing[at - 2]
        return "struct" in (code.word(opening - 1), code.word(opening - 2))
    if before != ",":
        return before == "]" or (before.isidentifier() and before not in BEFORE_EXPRESSION)
    opening = code.enclosing[at]
    if code.word(opening) != "{" and code.word(opening - 1) != "for":
        return False
    # In `float a = 1.0, b`, an earlier name of the same statement is being declared too.
    for earlier in range(at - 2, opening, -1):
        if code.enclosing[earlier] == opening:
            word = code.word(earlier)
            if word == ";" or (word == "{" and code.word(earlier - 1) != "="):
                break
            is_name = word.isidentifier() and code.word(earlier - 1) != ","
            if is_name and _is_declared(code, earlier):
                return True
    return False


def _scope(code: Edits, at: int) -> range:
    """From the end of its initialiser to the end of its block or loop."""
    opening = code.enclosing[at]
    rest = range(at, code.after(opening) - 1)
    start = next((p for p in code.top.items(rest) if code.word(p) in (",", ";")), rest.stop)
    is_header = code.word(opening) == "("
    return range(start, _statement_end(code, code.after(opening)) if is_header else rest.stop)


def _statement_end(code: Edits, at: int) -> int:
    unfinished = []
    while True:
        while (word := code.word(at)) in ("if", "for", "while", "switch", "do"):
            unfinished.append(word)
            at = at + 1 if word == "do" else code.after(at + 1)
        while code.word(at) not in ("{", ";", "}", ""):
            at = code.after(at)
        at = code.after(at)
        while unfinished:
            word = unfinished.pop()
            if word == "do":
                at = code.after(at + 1) + 1
            elif word == "if" and code.word(at) == "else":
                at += 1
                break
        else:
            return at
