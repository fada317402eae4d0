"""Dropping the extensions for 8, 16 and 64-bit types from shaders that do not really need them.

Shared headers often require these for every shader, and spell `int` as `int32_t`.
"""

from __future__ import annotations

import re

from .preprocess import extension_of, tokenize
from .source import Source
from .syntax import nodes as n
from .syntax.infer import literal
from .syntax.printer import print_unit
from .syntax.types import built_in_type
from .unused import drop_unused

_EXTENSION = re.compile(
    r"GL_EXT_shader_(?:(?:8|16)bit_storage|(?:explicit_arithmetic|subgroup_extended)_types\w*)"
)
_FUNCTION = re.compile(r"(?:un)?pack(?:8|16|32|64|(?:Float|Int|Uint)\dx\d+)")
_SYNONYM = re.compile(r"\b(?:(?:u?int32|float32|float64)_t|(?:[iuf]32|f64)(?:vec|mat)[\dx]+)\b")
_ORDINARY = {"", "bool", "int", "uint", "float", "double"}


def drop_extensions(unit: n.Unit) -> bool:
    """Drop them if nothing needs them, and return True then. Unused code is dropped either way."""
    lines = [line for line in unit.every(n.Text) if _EXTENSION.fullmatch(extension_of(line.code))]
    if not lines:
        return False
    drop_unused(unit, lambda variable: variable.has("const"))
    if any(map(_needs_extension, set(tokenize(print_unit(unit).text)))):
        return False
    unit.items = [item for item in unit.items if item not in lines]
    return True


def with_ordinary_names(source: Source) -> Source:
    """Replace `int32_t` by `int`, `f32vec4` by `vec4`, and so on."""
    return source.sub(_SYNONYM, lambda word: str(built_in_type(word[0])))


def _needs_extension(word: str) -> bool:
    kind = built_in_type(word) or literal(word).type
    return kind.scalar not in _ORDINARY or bool(_FUNCTION.fullmatch(word))
