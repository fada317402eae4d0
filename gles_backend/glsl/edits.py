"""Changes to a preprocessed shader that keep every token on its line."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from ..errors import CompileError
from .declarations import TopLevel
from .preprocess import Preprocessed
from .source import Source


class Edits:
    """The tokens of `source`, ways to look around in them, and the text to put among them."""

    def __init__(self, source: Source, preprocessed: Preprocessed, top: TopLevel) -> None:
        self.source, self.top = source, top
        self._directives = frozenset(preprocessed.directives)
        self._replaced: dict[int, str] = {}
        self._wraps: list[tuple[range, str, str]] = []

    def word(self, position: int) -> str:
        """A token's text, or nothing beyond either end."""
        tokens = self.top.tokens
        return tokens[position].text if 0 <= position < len(tokens) else ""

    def after(self, position: int) -> int:
        """The position after a token, or after the brackets that it opens."""
        return self.top.partner.get(position, position) + 1

    @cached_property
    def enclosing(self) -> list[int]:
        """For each token, the position of the innermost bracket around it, or -1."""
        found, opened = [], [-1]
        for position in range(len(self.top.tokens)):
            if self.top.partner.get(opened[-1]) == position:
                opened.pop()
            found.append(opened[-1])
            if position in self.top.partner:
                opened.append(position)
        return found

    def arguments(self, opening: int) -> list[range]:
        return list(self.top.split(self.top.inside(opening), ","))

    def calls(self, name: str) -> Iterator[int]:
        """Where functions' bodies name the function that they call."""
        for function in self.top.functions:
            for at in function.body:
                if self.word(at) == name and self.word(at + 1) == "(" and self.word(at - 1) != ".":
                    yield at

    def error(self, position: int, message: str) -> CompileError:
        return self.source.line(self.top.tokens[position].line).error(message)

    def replace(self, position: int, text: str) -> None:
        self._replaced[position] = text

    def wrap(self, span: range, opening: str, closing: str = "") -> None:
        """Of two wraps around the same span, the later one goes inside."""
        if span:
            self._wraps.append((span, opening, closing))

    def apply(self) -> Source:
        """The changed shader, or the one given if nothing has changed."""
        if not self._replaced and not self._wraps:
            return self.source
        before: dict[int, list[str]] = defaultdict(list)
        after: dict[int, list[str]] = defaultdict(list)
        for span, opening, closing in sorted(self._wraps, key=lambda wrap: -len(wrap[0])):
            before[span[0]].append(opening)
            after[span[-1]].append(closing)
        words: dict[int, list[str]] = defaultdict(list)
        for at, token in enumerate(self.top.tokens):
            text = self._replaced.get(at, token.text)
            words[token.line] += *before.get(at, ()), text, *after.get(at, [])[::-1]
        lines = (
            line if number in self._directives else line._replace(code=" ".join(words[number]))
            for number, line in enumerate(self.source.lines, 1)
        )
        return Source(self.source.name, tuple(lines))
