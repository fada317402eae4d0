"""Parsing expressions, and the state that all parsers share: the position and the scopes."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence

from . import infer
from .builtins import built_in_variable
from .nodes import Call, Expression, Function, Variable
from .types import Type, built_in_type

MAX_DEPTH = 128

_LEVELS = [",", "= += -= *= /= %= <<= >>= &= ^= |=", "?", "||", "^^", "&&", "|", "^", "&", "== !=",
           "< > <= >=", "<< >>", "+ -", "* / %"]  # fmt: skip
PRECEDENCE = {operator: level for level, group in enumerate(_LEVELS) for operator in group.split()}
COMMA, ASSIGNMENT, CONDITIONAL = range(3)
PREFIX, POSTFIX = len(_LEVELS), len(_LEVELS) + 1


class ParseError(Exception):
    """`at` is the position of the unexpected token."""

    def __init__(self, message: str, at: int) -> None:
        super().__init__(message)
        self.at = at


class NestingError(ParseError):
    pass


def shown(token: str) -> str:
    return repr(token) if token else "the end"


class ExpressionParser:
    """Takes (text, line) tokens. `scope` maps names to variables, structs and overloads."""

    max_depth = MAX_DEPTH

    def __init__(self, tokens: Sequence[tuple[str, int]]) -> None:
        self.tokens = tokens
        self._words = [text for text, _ in tokens]
        self.at = self.depth = 0
        self.scope: ChainMap[str, Variable | Type | list[Function]] = ChainMap()
        self.calls: list[Call] = []
        self.local_size: list[int | None] = [None, None, None]

    def peek(self, ahead: int = 0) -> str:
        at = self.at + ahead
        return self._words[at] if at < len(self._words) else ""

    @property
    def line(self) -> int:
        return self.tokens[min(self.at, len(self.tokens) - 1)][1] if self.tokens else 0

    def take(self) -> str:
        word = self.peek()
        self.at += word != ""
        return word

    def accept(self, word: str) -> bool:
        is_next = self.peek() == word
        self.at += is_next and word != ""
        return is_next

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.unexpected(shown(word))

    def unexpected(self, wanted: str) -> ParseError:
        return ParseError(f"expected {wanted} but found {shown(self.peek())}", self.at)

    def identifier(self) -> str:
        if not self.peek().isidentifier():
            raise self.unexpected("a name")
        return self.take()

    def descend(self) -> None:
        self.depth += 1
        if self.depth > self.max_depth:
            raise NestingError(f"this nests deeper than the limit of {self.max_depth}", self.at)

    def type_named(self, word: str) -> Type | None:
        meaning = self.scope.get(word) or built_in_type(word)
        return meaning if isinstance(meaning, Type) else None

    def sizes(self) -> list[Expression | None]:
        found: list[Expression | None] = []
        depth = self.depth
        while self.accept("["):
            self.descend()
            found.append(None if self.peek() == "]" else self.expression(CONDITIONAL))
            self.expect("]")
        self.depth = depth
        return found

    def expression(self, lowest: int = COMMA) -> Expression:
        """An expression whose operators bind at least as tightly as `lowest`."""
        self.descend()
        left = self._unary()
        while (level := PRECEDENCE.get(self.peek(), -1)) >= lowest:
            line, operator = self.line, self.take()
            if level == CONDITIONAL:
                chosen = self.expression()
                self.expect(":")
                left = infer.conditional(left, chosen, self.expression(ASSIGNMENT), line)
            elif level == ASSIGNMENT:
                left = infer.assign(operator, left, self.expression(ASSIGNMENT), line)
            else:
                left = infer.binary(operator, left, self.expression(level + 1), line)
        self.depth -= 1
        return left

    def _unary(self) -> Expression:
        if self.peek() in ("+", "-", "!", "~", "++", "--"):
            line, operator = self.line, self.take()
            operand = self.expression(PREFIX)
            if operator in ("++", "--"):
                return infer.step(operator, operand, True, line)
            return infer.unary(operator, operand, line)
        node = self._primary()
        while (word := self.peek()) in ("[", ".", "++", "--"):
            line = self.line
            self.at += 1
            if word == "[":
                node = infer.index(node, self.expression(), line)
                self.expect("]")
            elif word != ".":
                node = infer.step(word, node, False, line)
            elif (member := self.identifier()) == "length" and self.accept("("):
                self.expect(")")
                node = infer.length(node, line)
            else:
                node = infer.select(node, member, line)
        return node

    def _primary(self) -> Expression:
        line, word = self.line, self.peek()
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if word.lstrip(".")[:1].isdigit() or word in ("true", "false"):
            return infer.literal(self.take(), line)
        if not word.isidentifier():
            raise self.unexpected("a value")
        self.at += 1
        meaning = self.scope.get(word)
        if kind := self.type_named(word):
            sizes = self.sizes()
            kind = kind.array(lengths_of(sizes))
            return infer.construct(word, sizes, kind, self._arguments(), line)
        if self.peek() == "(":
            overloads = meaning if isinstance(meaning, list) else ()
            self.calls.append(infer.call(word, self._arguments(), overloads, line))
            if infer.is_ambiguous(self.calls[-1], overloads):
                raise ParseError(f"cannot tell which overload of `{word}' this calls", self.at - 1)
            return self.calls[-1]
        if not isinstance(meaning, Variable):
            meaning = built_in_variable(word)
            self.scope.maps[-1].setdefault(word, meaning)
        node = infer.name(meaning, line)
        if word == "gl_WorkGroupSize" and None not in self.local_size:
            node.value = tuple(self.local_size)
        return node

    def _arguments(self) -> list[Expression]:
        self.expect("(")
        self.at += (self.peek(), self.peek(1)) == ("void", ")")
        arguments = [] if self.peek() == ")" else [self.expression(ASSIGNMENT)]
        # printf's format may come in pieces, each of which has become a name by now.
        while self.accept(",") or self.peek().startswith("gb_text"):
            arguments.append(self.expression(ASSIGNMENT))
        self.expect(")")
        return arguments


def lengths_of(sizes: Sequence[Expression | None]) -> list[int | None]:
    return [size.value if size and type(size.value) is int else None for size in sizes]
