"""printf. Its formats never reach the driver: the shader stores values, and the host formats."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..glsl.defines import Defines
from ..glsl.source import Source

if TYPE_CHECKING:
    from ..glsl.syntax.nodes import Unit

MAX_VALUES = 16
VALUE_WORDS = 5  # the type, then four lanes

_STRING = re.compile(r'"((?:\\.|[^"\\])*)"')
_KEEPS_STRINGS = re.compile(r"\s*#\s*(?:error|pragma)\b")
_TEXT = re.compile(r"gb_text(\d{1,9})")
_ESCAPES = {"n": "\n", "t": "\t", '"': '"', "'": "'", "\\": "\\"}
_CONVERSION = re.compile(
    r"%%|%([-+ #0]{0,5}\d{0,3}(?:\.\d{0,2})?)(?:v[234])?([diuxXofFeEgG])|%.?", re.S
)
_DTYPES = (np.float32, np.int32, np.uint32, np.uint32)  # the last is for bool


class PrintFormat(NamedTuple):
    """`texts` go around the conversions, each of which is its flags and its letter."""

    texts: tuple[str, ...]
    conversions: tuple[tuple[str, str], ...]

    def render(self, words: NDArray[np.uint32]) -> str:
        parts = [self.texts[0]]
        for at, (flags, letter) in enumerate(self.conversions):
            kind, lanes = divmod(int(words[VALUE_WORDS * at]), 4)
            values = words[VALUE_WORDS * at + 1 :][: lanes + 1].view(_DTYPES[kind % 4]).tolist()
            parts += ", ".join(_show(flags, letter, value) for value in values), self.texts[at + 1]
        return "".join(parts).removesuffix("\n") + "\n"


def _show(flags: str, letter: str, value: float) -> str:
    """Format one value by the type that the shader recorded, even if the conversion is wrong."""
    if letter in "diuxXo" and isinstance(value, float):
        letter = "g"
    elif letter in "uxXo":
        value %= 2**32
    return f"%{flags}{letter}" % value


def lift_texts(source: Source, defines: Defines) -> tuple[Source, Defines, tuple[str, ...]]:
    """Replace each string by a name `gb_textN`, so that no later pass takes its words for code."""
    if "printf" not in source.text and not any("printf" in value for _, value in defines):
        return source, defines, ()
    texts: list[str] = []

    def lift(match: re.Match[str]) -> str:
        texts.append(re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), match[1]))
        return f" gb_text{len(texts) - 1} "

    lines = tuple(
        line
        if _KEEPS_STRINGS.match(line.code)
        else line._replace(code=_STRING.sub(lift, line.code))
        for line in source.lines
    )
    defines = tuple((name, _STRING.sub(lift, value)) for name, value in defines)
    return source.with_lines(lines), defines, tuple(texts)


@dataclass
class Prints:
    """A record holds the invocation, the number of the format, and the values."""

    formats: list[PrintFormat] = field(default_factory=list)

    @property
    def record_words(self) -> int:
        return 2 + VALUE_WORDS * max((len(form.conversions) for form in self.formats), default=0)

    @property
    def declarations(self) -> list[str]:
        functions = []
        for count in sorted({len(form.conversions) for form in self.formats}):
            parameters = "".join(f", gb_Value gb_v{n}" for n in range(count))
            stores = "".join(
                f" gb_put(gb_at + {2 + VALUE_WORDS * n}u, gb_v{n});" for n in range(count)
            )
            functions.append(
                f"void gb_print(highp uint gb_format{parameters}) {{ highp uint gb_at = "
                f"gb_record(gb_format, {self.record_words}u); if (gb_at != 0u) {{{stores} }} }}"
            )
        return functions


def add_prints(unit: Unit, texts: Sequence[str]) -> Prints:
    from ..glsl.syntax import nodes as n  # built-in operators never load the tree

    prints = Prints()
    is_defined = any(function.name == "printf" for function in unit.every(n.Function))
    for call in n.walk(unit):
        if not (isinstance(call, n.Call) and call.name == "printf"):
            continue
        names = (x.variable.name if isinstance(x, n.Name) else "" for x in call.arguments)
        numbers = [
            int(found[1])
            for found in itertools.takewhile(bool, map(_TEXT.fullmatch, names))
            if found
        ]
        if not numbers or max(numbers) >= len(texts):
            if is_defined:
                continue
            raise unit.error(call, 'printf takes a format first, as in printf("x=%f", x)')
        values = call.arguments[len(numbers) :]
        try:
            form = _parse("".join(texts[number] for number in numbers), len(values))
        except ValueError as error:
            raise unit.error(call, str(error)) from None
        call.name, call.function = "gb_print", None
        call.arguments = [n.Code(f"{len(prints.formats)}u")]
        call.arguments += (n.Call("gb_value", [value]) for value in values)
        prints.formats.append(form)
    return prints


def _parse(text: str, given: int) -> PrintFormat:
    texts, conversions, position = [""], [], 0
    for match in _CONVERSION.finditer(text):
        texts[-1] += text[position : match.start()]
        position = match.end()
        if match[2]:
            conversions.append((match[1], match[2]))
            texts.append("")
        elif match[0] == "%%":
            texts[-1] += "%"
        else:
            raise ValueError(f"printf has no {match[0]}; use %d %i %u %x %o %f %e %g, or %% for %")
    texts[-1] += text[position:]
    if len(conversions) != given:
        raise ValueError(f"this format takes {len(conversions)} values, but is given {given}")
    if given > MAX_VALUES:
        raise ValueError(f"printf is given {given} values, but the limit is {MAX_VALUES}")
    return PrintFormat(tuple(texts), tuple(conversions))
