"""Parsing the statements and top-level items of a compute shader in GLSL 4.30 or ES 3.10."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence

from ..preprocess import Preprocessed
from ..source import Source
from .builtins import built_in_variable
from .declarations import DeclarationParser
from .expressions import CONDITIONAL, ParseError
from .nodes import (  # fmt: skip
    Case,
    Compound,
    Expression,
    Function,
    If,
    Jump,
    Loop,
    Switch,
    SyntaxNode,
    Text,
    Unit,
    Unparsed,
    Variable,
)


def parse(source: Source, preprocessed: Preprocessed) -> Unit:
    """A new tree, which the caller may change."""
    parser = _Parser(source, preprocessed)
    items = parser.sequence(parser.item, "")
    defined = {f.signature: f for f in items if isinstance(f, Function) and f.body}
    for call in parser.calls:
        if call.function and not call.function.body:
            call.function = defined.get(call.function.signature, call.function)
    return Unit(items, source, preprocessed.is_es, parser.unparsed, parser.is_respelled)


class _Parser(DeclarationParser):
    def __init__(self, source: Source, preprocessed: Preprocessed) -> None:
        # The driver would count the lines of includes and defines too.
        super().__init__(
            [
                (str(source.line(line).number) if text == "__LINE__" else text, line)
                for text, line in preprocessed.tokens
            ]
        )
        self._source = source
        self._directives = list(preprocessed.directives[::-1])
        self.unparsed: list[Unparsed] = []

    def sequence(self, read: Callable[[], Sequence[SyntaxNode]], end: str) -> list[SyntaxNode]:
        """Items or statements up to `end`. What cannot be read stays as tokens."""
        nodes: list[SyntaxNode] = []
        while True:
            while self._directives and (self._directives[-1] < self.line or not self.peek()):
                number = self._directives.pop()
                nodes.append(Text(self._source.line(number).code.strip(), line=number))
            if self.accept(end):
                return nodes
            start, depth, known = self.at, self.depth, len(self.unparsed)
            try:
                nodes += read()
            except ParseError as error:
                if not self.peek() and end:
                    raise
                self.depth = depth
                self.unparsed[known:] = [self._skip(start, error)]
                nodes.append(self.unparsed[-1])

    def _skip(self, start: int, error: ParseError) -> Unparsed:
        """Go to the end of the statement or declaration in which the parser stopped."""
        self.at = error.at
        failure = self._source.line(self.line).error(str(error))
        self.at, opened = start, 0
        while (word := self.peek()) and (opened or word != "}" or self.at == start):
            self.at += 1
            opened = max(opened + (word in "([{") - (word in ")]}"), 0)
            is_past = self.at > error.at and self.peek() != "else"
            if is_past and not opened and word in ";}" and self.peek() != ";":
                break
        tokens = list(self.tokens[start : self.at])
        words = dict.fromkeys(text for text, _ in tokens)
        meanings = (built_in_variable(w) if w[:3] == "gl_" else self.scope.get(w) for w in words)
        mentioned = [meaning for meaning in meanings if isinstance(meaning, Variable)]
        return Unparsed(tokens, mentioned, failure, line=tokens[0][1])

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        outer = self.scope, self.precisions
        self.scope, self.precisions = self.scope.new_child(), self.precisions.new_child()
        try:
            yield
        finally:
            self.scope, self.precisions = outer

    def item(self) -> Sequence[SyntaxNode]:
        nodes = () if self.accept(";") else self.declaration()
        if nodes and isinstance(function := nodes[-1], Function) and not self.accept(";"):
            with self._scope():
                for parameter in function.parameters:
                    self.declare(parameter)
                function.body = self._compound()
        return nodes

    def _compound(self) -> Compound:
        line = self.line
        self.expect("{")
        with self._scope():
            return Compound(self.sequence(self._statement, "}"), line=line)

    def _body(self) -> Compound:
        """The body of an `if` or a loop. It always becomes a block."""
        if self.peek() == "{":
            return self._compound()
        with self._scope():
            return Compound(line=self.line, statements=list(self._statement()))

    def _statement(self) -> Sequence[SyntaxNode]:
        self.descend()
        if self.peek() == self.peek(1) == "[":  # a hint such as [[unroll]]
            while self.peek() and (self.take(), self.peek()) != ("]", "]"):
                pass
            self.expect("]")
        line, word = self.line, self.peek()
        nodes: Sequence[SyntaxNode]
        if word == "{":
            nodes = [self._compound()]
        elif word == "if":
            nodes = [self._if()]
        elif word in ("for", "while", "do"):
            with self._scope():
                nodes = [self._loop()]
        elif self.accept("switch"):
            nodes = [Switch(self._in_parentheses(), self._compound(), line=line)]
        elif word in ("case", "default"):
            label = self.expression(CONDITIONAL) if self.take() == "case" else None
            self.expect(":")
            # A switch may not end in a label, so an empty statement there has to stay.
            nodes = [Case(label, line=line), *([Compound([])] if self.peek() == ";" else [])]
        elif word in ("return", "break", "continue", "discard"):
            nodes = [Jump(self.take(), self._until(";"), line=line)]
        else:
            nodes = self._simple()
        self.depth -= 1
        return nodes

    def _simple(self) -> Sequence[SyntaxNode]:
        if self.at_declaration():
            return self.item()
        expression = self._until(";")
        return [expression] if expression else []

    def _until(self, end: str) -> Expression | None:
        expression = None if self.peek() == end else self.expression()
        self.expect(end)
        return expression

    def _in_parentheses(self) -> Expression:
        self.expect("(")
        expression = self.expression()
        self.expect(")")
        return expression

    def _if(self) -> If:
        chain: list[If] = []
        while not chain or (self.peek(1) == "if" and self.accept("else")):
            line = self.line
            self.expect("if")
            chain.append(If(self._in_parentheses(), self._body(), line=line))
            if len(chain) > 1:
                chain[-2].other = chain[-1]
        if self.accept("else"):
            chain[-1].other = self._body()
        return chain[0]

    def _loop(self) -> Loop:
        line, keyword = self.line, self.take()
        if keyword == "do":
            body = self._body()
            self.expect("while")
            loop = Loop(keyword, [], self._in_parentheses(), None, body, line=line)
            self.expect(";")
            return loop
        self.expect("(")
        start = list(self._simple()) if keyword == "for" else []
        declared, condition = ([], None) if self.peek() == ";" else self.condition()
        if keyword == "for":
            self.expect(";")
        step = self._until(")")
        if step and keyword == "while":
            raise self.unexpected("')'")
        return Loop(keyword, start + declared, condition, step, self._body(), line=line)
