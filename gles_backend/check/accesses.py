"""Every place where a shader touches a buffer: which words, and whether it reads or writes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..glsl.declarations import ASSIGNMENT, STEPS, Declaration, reachable
from ..glsl.edits import Edits
from ..glsl.scopes import global_mentions
from ..glsl.syntax.builtins import OUT_ARGUMENTS
from .memory import Node

_LANES = {letter: lane for names in ("xyzw", "rgba", "stpq") for lane, letter in enumerate(names)}


@dataclass(frozen=True)
class Index:
    """An expression in square brackets, and the array, matrix or vector that it indexes."""

    span: range
    node: Node


@dataclass
class Access:
    """It touches `words`, moved on by each index times its stride.

    `mode` is "read", "write", or "unknown" for an argument of overloads that disagree. An atomic
    counts as a read: it conflicts with a plain write and with nothing else. `whole` is an
    expression around the access whose value is not assigned to.
    """

    variable: Declaration
    line: int
    words: Sequence[int]
    whole: range
    mode: str = "read"
    indices: list[Index] = field(default_factory=list)


def find_accesses(code: Edits, layouts: Mapping[str, Node]) -> Iterator[Access]:
    variables = {
        (variable.instance, variable.name): variable
        for variable in code.top.variables
        if "buffer" in variable.qualifiers and variable.name in layouts
    }
    names = {instance or name for instance, name in variables}
    for function in reachable(code.top):
        for at in global_mentions(code, function, names):
            is_plain = ("", code.word(at)) in variables
            key = ("", code.word(at)) if is_plain else (code.word(at), code.word(at + 2))
            if variable := variables.get(key):
                span = range(at, at + (1 if is_plain else 3))
                if access := _follow(code, variable, layouts[variable.name], span):
                    yield access


def _follow(code: Edits, variable: Declaration, node: Node, span: range) -> Access | None:
    """Go on through the indices, fields, swizzles and parentheses after a variable's name."""
    start, end = span.start, span.stop
    indices: list[Index] = []
    lanes: list[int] | None = None
    moved = 0
    while True:
        word = code.word(end)
        if word == ")" and code.top.partner.get(start - 1) == end and code.top.groups(start - 1):
            start, end = start - 1, end + 1
        elif word == "[" and node.element:
            inside = code.top.inside(end)
            literal = re.fullmatch(r"(0|[1-9]\d{0,8})[uU]?", code.word(end + 1))
            # A constant lane has to stay one: some drivers store a whole vector for any other.
            known = int(literal[1]) if literal and len(inside) == 1 and node.type else None
            if lanes is not None:
                lanes = lanes if known is None else lanes[known : known + 1]
            else:
                if known is None:
                    indices.append(Index(inside, node))
                moved += (known or 0) * node.stride
                node = node.element
            end = code.after(end)
        elif word == ".":
            name = code.word(end + 1)
            if name in node.fields:
                node = node.fields[name]
            elif node.type and name and set(name) <= _LANES.keys():
                lanes = list(range(node.length or 1)) if lanes is None else lanes
                lanes = [lanes[_LANES[letter]] for letter in name if _LANES[letter] < len(lanes)]
            else:  # length(), which touches nothing
                return None
            end += 2
        else:
            break
    words: Sequence[int] = range(node.words.start + moved, node.end + moved, node.words.step)
    type_name = node.type
    if lanes is not None:
        words = [words[lane] for lane in sorted(set(lanes))]
        scalar = node.element or node
        is_single = len(lanes) == 1 or not node.element
        type_name = scalar.type if is_single else f"{node.type[:-1]}{len(lanes)}"
    mode, whole = _use(code, range(start, end), type_name)
    if "readonly" in variable.qualifiers:
        mode = "read"
    elif "writeonly" in variable.qualifiers and mode == "unknown":
        mode = "write"
    return Access(variable, code.top.tokens[span.start].line, words, whole, mode, indices)


def _use(code: Edits, span: range, type_name: str) -> tuple[str, range]:
    before, after = code.word(span.start - 1), code.word(span.stop)
    if after in STEPS:
        return "write", range(span.start, span.stop + 1)
    if before in STEPS:
        return "write", range(span.start - 1, span.stop)
    if ASSIGNMENT.fullmatch(after):
        return "write", range(span.start, _assignment_end(code, span.stop))
    opening = code.enclosing[span.start]
    is_argument = before in ("(", ",") and after in (",", ")") and code.word(opening) == "("
    callee = code.word(opening - 1)
    if not is_argument or not callee.isidentifier() or code.top.groups(opening):
        return "read", span
    arguments = code.arguments(opening)
    if span not in arguments:
        return "read", span
    place = arguments.index(span)
    call = range(opening - 1, code.after(opening))
    parameters = [
        function.parameters[place]
        for function in code.top.functions
        if function.name == callee and len(function.parameters) == len(arguments)
    ]
    if not parameters:
        if place in OUT_ARGUMENTS.get(callee, ()):
            return "write", call
        return "read", call if callee.startswith("atomic") and place == 0 else span
    matching = [p for p in parameters if p.type == type_name and not p.sizes] or parameters
    writes = {bool(parameter.qualifiers & {"out", "inout"}) for parameter in matching}
    return "unknown" if len(writes) > 1 else "write" if True in writes else "read", call


def _assignment_end(code: Edits, at: int) -> int:
    questions = 0
    while (word := code.word(at)) not in (",", ";", ")", "]", "}", "") or (
        word == "," and questions
    ):
        questions += (word == "?") - (word == ":")
        if questions < 0:
            break
        at = code.after(at)
    return at
