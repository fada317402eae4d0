"""A shader as tokens, with its macros expanded by pcpp. Built-in operators never need this."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pcpp

from ..errors import Error, LimitError
from .assemble import LOCAL_SIZE_MACROS
from .source import Source

MAX_MACRO_TOKENS = 1 << 20
MAX_MACRO_DEPTH = 64

_TOKEN = re.compile(
    r'"(?:\\.|[^"\\])*"?|[A-Za-z_]\w*|0[xX]\w*|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\w*'
    r"|<<=|>>=|\+\+|--|&&|\|\||\^\^|<<|>>|[-+*/%&|^<>=!]=|\S"
)
# pcpp splits a float at its point and its exponent's sign, so each is hidden in an identifier.
_FLOAT = re.compile(r"(?<![\w.])(?:(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)\w*")
_FLOAT_NAME = re.compile(r"gb_float_((?:[0-9a-f]{2})+)_")
_ARITHMETIC = re.compile(r"[-~*/%]|<<|>>|\w{9}")
_VERSION = re.compile(r"\s*#\s*version\s+(\d+)\s*(es)?")


class Token(NamedTuple):
    """`line` counts in the whole source; a macro's tokens carry the line that used it."""

    text: str
    line: int


@dataclass(frozen=True)
class Preprocessed:
    """`directives` are the active `#version`, `#extension` and `#pragma` lines, by number.

    It `tests_local_size_macros` if the value of an `#if` depends on them.
    """

    tokens: tuple[Token, ...]
    directives: tuple[int, ...]
    sets_local_size_by_macros: bool
    reads_local_size_macros: bool
    tests_local_size_macros: bool
    is_es: bool


def tokenize(text: str) -> list[str]:
    return _TOKEN.findall(text)


def extension_of(directive: str) -> str:
    """The name in an `#extension` line."""
    words = tokenize(directive)
    return words[2] if words[:2] == ["#", "extension"] and len(words) > 2 else ""


def preprocess(
    source: Source, extensions: Iterable[str] = (), holds: Callable[[str], bool] | None = None
) -> Preprocessed:
    """Expand macros and conditionals as a driver with these extensions would.

    `holds` asks that driver to evaluate the condition of an `#if`.
    """
    engine = _Engine(source, holds)
    version = _VERSION.match(source.lines[0].code)
    if not version:
        raise source.lines[0].error("write the version as in #version 430 or #version 310 es")
    profile = ["GL_ES", "GL_FRAGMENT_PRECISION_HIGH"] if version[2] else ["GL_core_profile"]
    engine.define(f"__VERSION__ {version[1]}")
    for name in [*profile, *(name for name in extensions if name in source.text)]:
        engine.define(f"{name} 1")
    lines: dict[int, list[str]] = {}
    recent = ("", "")
    in_layout = set()
    named = _FLOAT.sub(lambda number: f"gb_float_{number[0].encode().hex()}_", source.text)
    try:
        for token in engine.parsegen(named, "shader"):
            text = str(token.value)
            # Without spaces, `-NEGATIVE` could become a decrement, and `F(a)b` the name `ab`.
            is_apart = text in ("+", "-") or text.isidentifier()
            restored = _FLOAT_NAME.sub(lambda name: bytes.fromhex(name[1]).decode("latin-1"), text)
            lines.setdefault(token.lineno, []).append(f" {restored} " if is_apart else restored)
            if text.strip():
                if _is_local_size(token):
                    in_layout.add(recent[0].startswith("local_size_"))
                recent = (recent[1], text)
    except Error:
        raise
    except Exception as error:  # pcpp fails in many ways on a malformed directive
        raise source.line(engine.line).error("this directive is malformed") from error
    tokens = (Token(text, line) for line in lines for text in tokenize("".join(lines[line])))
    return Preprocessed(
        tuple(tokens),
        tuple(engine.directives),
        True in in_layout,
        False in in_layout,
        engine.tests_local_size,
        bool(version[2]),
    )


def _is_local_size(token: Any) -> bool:
    origins = getattr(token, "expanded_from", ())
    return bool(origins) and any(name in origins for name in LOCAL_SIZE_MACROS)


def _meaning(macro: Any) -> object:
    return macro.arglist, [token.value for token in macro.value if token.value.strip()]


class _Engine(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self, source: Source, holds: Callable[[str], bool] | None) -> None:
        self._source, self._holds = source, holds
        self._budget = MAX_MACRO_TOKENS
        self._depth = 0
        self.line = 1
        self.tests_local_size = False
        self.directives: list[int] = []
        super().__init__()
        self._pcpp_evaluator: Any = self.evaluator  # type: ignore[has-type]
        self.evaluator = self._evaluate
        self.auto_pragma_once_enabled = False
        self.expand_filemacro = self.expand_linemacro = self.expand_countermacro = False
        self.macros.clear()  # C's own, such as __DATE__
        self.define("__FILE__ 0")
        self.define("__LINE__ __LINE__")  # the parser fills in the author's line number

    def define(self, tokens: Any) -> None:
        """Reject a redefinition, as GLSL requires. pcpp accepts one, and a driver may only warn."""
        name = None if isinstance(tokens, str) else tokens[0].value
        old = self.macros.get(name)
        super().define(tokens)
        if old and _meaning(old) != _meaning(self.macros[name]):
            raise self._source.line(self.line).error(
                f"`{name}' is already defined, by the caller or above; for a default, put this "
                f"under #ifndef {name}"
            )

    def expand_macros(self, tokens: list[Any], expanding_from: Any = ()) -> Any:
        if self._depth:
            self._budget -= len(tokens) + 8
        if self._budget < 0 or self._depth > MAX_MACRO_DEPTH:
            raise LimitError(
                f"the macros of {self._source.name} exceed the limit of {MAX_MACRO_TOKENS} "
                f"expanded tokens or {MAX_MACRO_DEPTH} levels"
            )
        self._depth += 1
        try:
            expanded = super().expand_macros(tokens, list(expanding_from))
        finally:
            self._depth -= 1
        self._budget -= len(expanded) if self._depth else 0
        return expanded

    def _evaluate(self, tokens: list[Any], **unknown: Any) -> Any:
        """Leave arithmetic to the driver, whose integers may be 32 or 64 bits, signed or not."""
        self.tests_local_size |= any(map(_is_local_size, tokens))
        for token in tokens:
            if token.value == "__LINE__":
                token.type, token.value = self.t_INTEGER, str(self._source.line(self.line).number)
        words = (str(token.value) for token in tokens)
        # An undefined name counts as 0, and pcpp has turned `defined` into 0L or 1L.
        text = "".join("0" if w.isidentifier() else re.sub("^([01])L$", r"\1", w) for w in words)
        if self._holds and _ARITHMETIC.search(text):
            return self._pcpp_evaluator(str(int(self._holds(text))))
        return self._pcpp_evaluator(tokens, **unknown)

    def on_directive_handle(self, directive: Any, *_: object) -> bool:
        self.line = directive.lineno
        return True

    def on_directive_unknown(self, directive: Any, *_: object) -> bool:
        line = self._source.line(directive.lineno)
        if directive.value == "error":
            raise line.error(line.fault or line.code.strip())
        self.directives.append(directive.lineno)
        return True

    def on_error(self, file: str, line: int, message: str) -> None:
        raise self._source.line(line or self.line).error(message)

    def include(self, *_: object) -> Any:
        raise self._source.line(self.line).error('write an include as #include "name"')
