"""The top level of a preprocessed shader: its variables, structs and functions.

The parser takes any text. What it cannot make sense of it skips, for the driver to report.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .preprocess import Token

# The words after which an expression starts. After any other, a name is being declared.
BEFORE_EXPRESSION = ("return", "else", "do", "case")

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_QUALIFIERS = {
    "buffer", "uniform", "shared", "const", "in", "out", "inout", "readonly", "writeonly",
    "restrict", "coherent", "volatile", "highp", "mediump", "lowp", "precise", "invariant",
}  # fmt: skip


@dataclass(frozen=True)
class Declaration:
    """A variable, block member, struct field or parameter.

    `qualifiers` includes those of its block, and the words inside `layout(...)`. `sizes` holds
    the text between each pair of square brackets.
    """

    name: str
    type: str
    qualifiers: frozenset[str]
    sizes: tuple[str, ...]
    initialiser: str
    line: int
    block: str = ""
    instance: str = ""


@dataclass(frozen=True)
class Function:
    """`body` is a range of token positions, without the braces."""

    name: str
    parameters: tuple[Declaration, ...]
    body: range


@dataclass
class TopLevel:
    """`partner` maps the position of each opening bracket to that of the one that closes it."""

    tokens: Sequence[Token]
    partner: dict[int, int]
    variables: list[Declaration] = field(default_factory=list)
    structs: dict[str, list[Declaration]] = field(default_factory=dict)
    functions: list[Function] = field(default_factory=list)

    def text(self, span: range) -> str:
        return " ".join(self.tokens[position].text for position in span)

    def items(self, span: range) -> Iterator[int]:
        """The positions in `span` that are outside its brackets, opening brackets included."""
        position = span.start
        while position < span.stop:
            yield position
            position = self.partner.get(position, position) + 1

    def inside(self, position: int) -> range:
        return range(position + 1, self.partner.get(position, position))

    def groups(self, opening: int) -> bool:
        """Whether a parenthesis only groups, and belongs to no call, constructor or statement."""
        before = self.tokens[opening - 1].text
        return before in BEFORE_EXPRESSION or not (before.isidentifier() or before == "]")

    def split(self, span: range, separator: str) -> Iterator[range]:
        start = span.start
        for position in self.items(span):
            if self.tokens[position].text == separator:
                yield range(start, position)
                start = position + 1
        yield range(start, span.stop)


def parse(tokens: Sequence[Token]) -> TopLevel:
    top = TopLevel(tokens, _match_brackets(tokens))
    statement: list[int] = []
    for position in top.items(range(len(tokens))):
        text = tokens[position].text
        if text == "{" and len(statement) > 1 and tokens[statement[-1]].text == "(":
            lists = top.split(top.inside(statement[-1]), ",")
            parameters = tuple(found for span in lists for found in _declare(top, span))
            top.functions.append(
                Function(tokens[statement[-2]].text, parameters, top.inside(position))
            )
            statement = []
        elif text == ";":
            top.variables += _statement(top, statement, position)
            statement = []
        else:
            statement.append(position)
    return top


def _match_brackets(tokens: Sequence[Token]) -> dict[int, int]:
    partner, opened = {}, []
    for position, token in enumerate(tokens):
        if token.text in _CLOSERS:
            opened.append(position)
        elif opened and token.text == _CLOSERS[tokens[opened[-1]].text]:
            partner[opened.pop()] = position
    return partner


def _statement(top: TopLevel, items: list[int], end: int) -> list[Declaration]:
    words = [top.tokens[position].text for position in items]
    if not words or words[0] == "precision":
        return []
    if "{" not in words[1:] or "=" in words[: words.index("{")]:
        return _declare(top, range(items[0], end))
    brace = words.index("{")
    if brace == 0:
        return []
    name = words[brace - 1]
    qualifiers = _qualifiers(top, items[: brace - 1])
    fields = list(top.split(top.inside(items[brace]), ";"))
    if "struct" in words[:brace]:
        top.structs[name] = [found for span in fields for found in _declare(top, span)]
        after = range(top.partner.get(items[brace], end) + 1, end)
        return _declare(top, after, qualifiers, type_name=name)
    instance = words[brace + 1] if brace + 1 < len(words) else ""
    return [found for span in fields for found in _declare(top, span, qualifiers, name, instance)]


def _qualifiers(top: TopLevel, items: Sequence[int]) -> frozenset[str]:
    words = {top.tokens[position].text for position in items} & _QUALIFIERS
    layout = {top.tokens[inner].text for position in items for inner in top.inside(position)}
    return frozenset(words | layout - {"shared"})


def _declare(
    top: TopLevel,
    span: range,
    qualifiers: frozenset[str] = frozenset(),
    block: str = "",
    instance: str = "",
    type_name: str = "",
) -> list[Declaration]:
    """Parse `qualifiers type[n] a[n] = value, b`."""
    declared = []
    type_sizes: list[str] = []
    for part in top.split(span, ","):
        left, *right = top.split(part, "=")
        name = None
        sizes: list[str] = []
        for position in top.items(left):
            token = top.tokens[position]
            if token.text == "[":
                (sizes if name else type_sizes).append(top.text(top.inside(position)))
            elif token.text == "(" and name:
                return []  # a function's prototype
            elif token.text in _QUALIFIERS or token.text in ("layout", "("):
                qualifiers |= _qualifiers(top, [position])
            elif not type_name:
                type_name = token.text
            else:
                name = token
        if name:
            value = top.text(right[0]) if right else ""
            shape = (*sizes, *type_sizes)
            declared.append(
                Declaration(
                    name.text, type_name, qualifiers, shape, value, name.line, block, instance
                )
            )
    return declared


ASSIGNMENT = re.compile(r"(?:[-+*/%&|^]|<<|>>)?=")
STEPS = ("++", "--")


def reachable(top: TopLevel) -> list[Function]:
    overloads = defaultdict(list)
    for function in top.functions:
        overloads[function.name].append(function)
    reached = overloads.pop("main", [])
    for function in reached:
        for position in function.body:
            reached += overloads.pop(top.tokens[position].text, [])
    return reached
