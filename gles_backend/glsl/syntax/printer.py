"""Printing a tree as GLSL. Each line keeps its original file and number, for compile errors."""

from __future__ import annotations

import enum
import itertools
import string
from collections.abc import Iterable, Iterator, Sequence

from ..source import Line, Source
from . import nodes as n
from .expressions import ASSIGNMENT, CONDITIONAL, POSTFIX, PRECEDENCE, PREFIX


class _Indent(enum.Enum):
    MORE = 1
    LESS = -1


# Text, a node to print, a change of indentation, or the number of the line that starts here.
_Part = str | n.SyntaxNode | _Indent | int


def print_unit(unit: n.Unit) -> Source:
    lines = (
        unit.source.line(number)._replace(code=code) if number else Line(code)
        for number, code in _lines(_statements(unit.items))
    )
    return Source(unit.source.name, tuple(lines))


def text_of(node: n.SyntaxNode) -> str:
    """An expression or statement on one line. A variable comes without its semicolon."""
    return " ".join(code.strip() for _, code in _lines([node]))


def sizes_of(sizes: Sequence[n.Expression | None]) -> str:
    return "".join(f"[{text_of(size) if size else ''}]" for size in sizes)


def _lines(parts: Iterable[_Part]) -> Iterator[tuple[int, str]]:
    stack, depth = list(parts)[::-1], 0
    number, indent, words = 0, 0, list[str]()
    while stack:
        part = stack.pop()
        if isinstance(part, str):
            words.append(part)
            continue
        if isinstance(part, _Indent):
            depth += part.value
            continue
        if isinstance(part, int):
            start, further = part, 0
        else:
            stack += _parts(part)[::-1]
            if not isinstance(part, n.Name | n.Call | n.Construct) or not 0 < number < part.line:
                continue
            start, further = part.line, 1
        if words:
            yield number, "    " * indent + "".join(words).rstrip()
        number, indent, words = start, depth + further * bool(words), []
    if words:
        yield number, "    " * indent + "".join(words)


def _level(node: n.Expression) -> int:
    if isinstance(node, n.Binary | n.Assign):
        return PRECEDENCE[node.operator]
    if isinstance(node, n.Conditional):
        return CONDITIONAL
    is_prefix = isinstance(node, n.Unary | n.Literal) or (
        isinstance(node, n.Step) and node.is_prefix
    )
    return PREFIX if is_prefix else POSTFIX


def _operand(node: n.Expression, lowest: int) -> list[_Part]:
    return [node] if _level(node) >= lowest else ["(", node, ")"]


def _listed(items: Iterable[Sequence[_Part]]) -> list[_Part]:
    return [part for item in items for part in (", ", *item)][1:]


def _arguments(arguments: Sequence[n.Expression]) -> list[_Part]:
    return _listed(_operand(argument, ASSIGNMENT) for argument in arguments)


def _statements(statements: Iterable[n.SyntaxNode]) -> list[_Part]:
    parts: list[_Part] = []
    for node in statements:
        parts += node.line, node, *(";" if isinstance(node, n.Expression | n.Variable) else "")
    return parts


def _braces(statements: Sequence[n.SyntaxNode], line: int) -> list[_Part]:
    last = statements[-1].line if statements else line
    return ["{", _Indent.MORE, *_statements(statements), _Indent.LESS, last, "}"]


def _qualifiers(qualifiers: n.Qualifiers) -> str:
    entries = [f"{k} = {text_of(v)}" if v else k for k, v in qualifiers.layout.items()]
    layout = [f"layout({', '.join(entries)})"] if entries else []
    return "".join(f"{word} " for word in (*layout, *qualifiers.words))


def _parts(node: n.SyntaxNode) -> Sequence[_Part]:
    return _expression(node) if isinstance(node, n.Expression) else _statement(node)


def _expression(node: n.Expression) -> Sequence[_Part]:
    match node:
        case n.Name():
            return [node.variable.name]
        case n.Literal():
            return [node.text]
        case n.Binary():
            level, space = PRECEDENCE[node.operator], " " * (node.operator != ",")
            middle = f"{space}{node.operator} "
            return [*_operand(node.left, level), middle, *_operand(node.right, level + 1)]
        case n.Field():
            return [*_operand(node.base, POSTFIX), f".{node.member.name}"]
        case n.Swizzle():
            return [*_operand(node.base, POSTFIX), f".{node.letters}"]
        case n.Index():
            return [*_operand(node.base, POSTFIX), "[", node.index, "]"]
        case n.Length():
            return [*_operand(node.base, POSTFIX), ".length()"]
        case n.Unary():
            lowest = PREFIX if isinstance(node.operand, n.Literal) else POSTFIX
            return [node.operator, *_operand(node.operand, lowest)]
        case n.Step():
            target = _operand(node.target, POSTFIX)
            return [node.operator, *target] if node.is_prefix else [*target, node.operator]
        case n.Assign():
            middle = f" {node.operator} "
            return [*_operand(node.target, PREFIX), middle, *_operand(node.source, ASSIGNMENT)]
        case n.Conditional():
            test, other = _operand(node.condition, CONDITIONAL + 1), node.other
            chosen = _operand(node.chosen, CONDITIONAL)
            return [*test, " ? ", *chosen, " : ", *_operand(other, CONDITIONAL)]
        case n.Call():
            name = node.function.name if node.function else node.name
            return [f"{name}(", *_arguments(node.arguments), ")"]
        case n.Construct():
            opening, closing = (f"{node.name}{sizes_of(node.sizes)}(", ")") if node.name else "{}"
            return [opening, *_arguments(node.arguments), closing]
    assert isinstance(node, n.Code)
    parts: list[_Part] = []
    for text, place, _, _ in string.Formatter().parse(node.template):
        parts += text, *(_operand(node.arguments[int(place)], POSTFIX) if place else ())
    return parts


def _statement(node: n.SyntaxNode) -> Sequence[_Part]:
    match node:
        case n.Variable():
            head, sizes = f"{_qualifiers(node.qualifiers)}{node.specifier}", sizes_of(node.sizes)
            given: list[_Part] = (
                [" = ", *_operand(node.initialiser, ASSIGNMENT)] if node.initialiser else []
            )
            return [f"{head} {node.name}{sizes}" if node.name else head + sizes, *given]
        case n.Compound():
            return _braces(node.statements, node.line)
        case n.If():
            other: list[_Part] = [" else ", node.other] if node.other else []
            return ["if (", node.condition, ") ", node.chosen, *other]
        case n.Loop():
            return _loop(node)
        case n.Switch():
            return ["switch (", node.selector, ") ", node.body]
        case n.Case():
            return ["case ", node.label, ":"] if node.label else ["default:"]
        case n.Jump():
            return [node.keyword, " ", node.result, ";"] if node.result else [node.keyword, ";"]
        case n.Function():
            result = node.result
            head = f"{_qualifiers(result.qualifiers)}{result.specifier}{sizes_of(result.sizes)}"
            parameters = _listed([parameter] for parameter in node.parameters)
            body: list[_Part] = [") ", node.body] if node.body else [");"]
            return [f"{head} {node.name}(", *parameters, *body]
        case n.Struct():
            return [f"struct {node.name} ", *_braces(node.members, node.line), ";"]
        case n.Block():
            own = node.instance
            end = f" {own.name}{sizes_of(own.sizes)};" if own else ";"
            head = f"{_qualifiers(node.qualifiers)}{node.name} "
            return [head, *_braces(node.members, node.line), end]
        case n.Defaults():
            return [f"{_qualifiers(node.qualifiers).rstrip()};"]
        case n.Precision():
            return [f"precision {node.precision} {node.specifier};"]
        case n.Text():
            return [node.code]
    assert isinstance(node, n.Unparsed)
    parts: list[_Part] = []
    for line, tokens in itertools.groupby(node.tokens, key=lambda token: token[1]):
        parts += line, " ".join(text for text, _ in tokens)
    return parts


def _loop(node: n.Loop) -> Sequence[_Part]:
    if len(node.start) > (node.keyword == "for"):
        bare = n.Loop(node.keyword, [], node.condition, node.step, node.body, line=node.line)
        return _braces([*node.start, bare], node.line)
    condition, step = ([part] if part else [] for part in (node.condition, node.step))
    if node.keyword == "do":
        return ["do ", node.body, " while (", *condition, ");"]
    if node.keyword == "while":
        return ["while (", *condition, ") ", node.body]
    return ["for (", *node.start, "; ", *condition, "; ", *step, ") ", node.body]
