"""The built-in variables and functions of compute shaders: their types and precisions.

`signatures` lists a function's overloads, and `resolve` picks the one that a call means.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .builtin_table import TABLE
from .nodes import PRECISIONS, Expression, Variable
from .types import UNKNOWN, VOID, Type, built_in_type, conversion_cost, numeric

_VARIABLES = {
    "uvec3": "gl_NumWorkGroups gl_WorkGroupSize gl_WorkGroupID gl_LocalInvocationID "
    "gl_GlobalInvocationID",
    "uint": "gl_LocalInvocationIndex gl_NumSubgroups gl_SubgroupID gl_SubgroupSize "
    "gl_SubgroupInvocationID gl_SubGroupSizeARB gl_SubGroupInvocationARB",
    "ivec3": "gl_MaxComputeWorkGroupCount gl_MaxComputeWorkGroupSize",
}

_ROW = re.compile(r"(?:(\w+p) )?(\w+) \((.*)\) ([^:\n]*):?(.*)")
_KINDS_IN_ES = {"2D", "3D", "Cube", "2DArray", "2DShadow", "CubeShadow", "2DArrayShadow"}
# What float, int and uint in the table stand for: 32 bits, and the other widths of extensions.
_WIDTHS = (
    ("float", "int", "uint"),
    ("double", "int64_t", "uint64_t"),
    ("float16_t", "int16_t", "uint16_t"),
    ("float", "int8_t", "uint8_t"),
)
# In these, an int has 32 bits whatever the width of the other types.
_WITH_PLAIN_INTS = {"frexp", "ldexp", "bitCount", "findLSB", "findMSB"}


@dataclass(frozen=True)
class Signature:
    """One overload. `directions` holds "in", "out" or "inout" for each parameter.

    `precision` is that of the result, unless the arguments decide it. `apis` names those that have
    the overload without an extension: "gl" for GLSL 4.30, and "gles" for GLSL ES 3.10.
    """

    name: str
    result: Type
    parameters: tuple[Type, ...]
    directions: tuple[str, ...]
    precision: str
    apis: tuple[str, ...]


class _Row(NamedTuple):
    result: str
    parameters: tuple[str, ...]
    directions: tuple[str, ...]
    precision: str
    kinds: list[str]
    apis: tuple[str, ...]


def _read_table() -> dict[str, list[_Row]]:
    rows: dict[str, list[_Row]] = {}
    for apis, text in TABLE.items():
        for precision, result, listed, names, kinds in _ROW.findall(text):
            words = [("in", *parameter.split())[-2:] for parameter in listed.split(",") if listed]
            directions, parameters = tuple(w[0] for w in words), tuple(w[1] for w in words)
            row = _Row(result, parameters, directions, precision, kinds.split(), apis)
            for name in names.split():
                rows.setdefault(name, []).append(row)
    return rows


_ROWS = _read_table()
FUNCTIONS = tuple(_ROWS)
OUT_ARGUMENTS = {
    name: tuple(at for at, direction in enumerate(row.directions) if direction == "out")
    for name, (row, *_) in _ROWS.items()
    if "out" in row.directions
}


def signatures(name: str) -> list[Signature]:
    """Every overload of a built-in function for 32-bit types, and for every image or sampler."""
    rows = _ROWS[name]
    specifiers = (
        f"{prefix}{row.parameters[0]}{kind}"
        for row in rows
        for kind in row.kinds
        for prefix in (("",) if "Shadow" in kind or "OES" in kind else ("", "i", "u"))
    )
    textures = [built_in_type(specifier) for specifier in dict.fromkeys(specifiers)]
    return [found for texture in textures or [None] for found in _overloads(name, 0, texture)]


@functools.cache
def _overloads(name: str, width: int, texture: Type | None) -> list[Signature]:
    found: dict[tuple[Type, ...], Signature] = {}
    for row in _ROWS.get(name, ()):
        apis = _apis(name, row, texture)
        if apis is None:
            continue
        for meanings in _texture_words(texture) if texture else _number_words(name, width):
            words = (row.result, *row.parameters)
            types = [meanings.get(word) or built_in_type(word) for word in words]
            if all(types):
                result, *parameters = filter(None, types)
                made = Signature(
                    name, result, tuple(parameters), row.directions, row.precision, apis
                )
                found.setdefault(made.parameters, made)
    return list(found.values())


def _apis(name: str, row: _Row, texture: Type | None) -> tuple[str, ...] | None:
    """The APIs that have this row for this image or sampler, or None if it does not apply."""
    facts = texture and texture.texture
    if not facts:
        return None if row.kinds else row.apis
    kind = facts.geometry + "Array" * facts.is_array + "Shadow" * facts.is_shadow
    if kind not in row.kinds:
        return None
    is_float_atomic = name.startswith("imageAtomic") and facts.scalar == "float"
    if is_float_atomic or kind == "ExternalOES":
        return ()
    is_in_es = kind in _KINDS_IN_ES or (kind == "2DMS" and not facts.is_image)
    return tuple(api for api in row.apis if is_in_es or api != "gles")


def _number_words(name: str, width: int) -> Iterator[dict[str, Type]]:
    real, signed, unsigned = _WIDTHS[width]
    scalars = {"F": real, "I": signed, "U": unsigned, "B": "bool"}
    scalars |= {"I": "int"} if name in _WITH_PLAIN_INTS else {}
    fixed = {"f": numeric(real), "F3": numeric(real, (3,))}
    for lanes in range(1, 5):
        words = {letter: numeric(scalar, (lanes,)) for letter, scalar in scalars.items()}
        yield fixed | words | {f"{letter}V": kind for letter, kind in words.items() if lanes > 1}
    for columns, rows in itertools.product((2, 3, 4), repeat=2):
        shapes = {"M": (columns, rows), "Mt": (rows, columns), "column": (rows,), "row": (columns,)}
        shapes |= {"Q": (rows, rows)}
        yield fixed | {word: numeric(real, shape) for word, shape in shapes.items()}


def _texture_words(texture: Type) -> Iterator[dict[str, Type]]:
    facts = texture.texture
    assert facts
    is_cube = facts.geometry == "Cube"
    axes = facts.size_axes - facts.is_array + is_cube
    with_layer = axes + facts.is_array
    floats = {
        "gradient": axes,
        "at": with_layer,
        "P": min(max(with_layer + 1, 3), 4) if facts.is_shadow else with_layer,
    }
    ints = {"size": facts.size_axes, "index": 3 if is_cube else with_layer, "offset": axes}
    words = {
        "image" if facts.is_image else "sampler": texture,
        "lane": numeric(facts.scalar),
        "texel": numeric(facts.scalar, () if facts.is_shadow else (4,)),
        "gathered": numeric(facts.scalar, (4,)),
        "offsets": numeric("int", (2,)).array([4]),
        **{word: numeric("float", (lanes,)) for word, lanes in floats.items()},
        **{word: numeric("int", (lanes,)) for word, lanes in ints.items()},
    }
    for lanes in (4,) if facts.is_shadow else (axes + 1, 4):
        yield words | {"projected": numeric("float", (lanes,))}


@functools.lru_cache(maxsize=4096)
def resolve(name: str, given: tuple[Type, ...]) -> Signature | None:
    """The overload that needs the cheapest implicit conversions, or None if that is ambiguous."""
    texture = given[0] if given and given[0].texture else None
    scalars = {kind.scalar for kind in given} - set(_WIDTHS[0])
    widths = [at for at, own in enumerate(_WIDTHS) if not at or scalars.intersection(own)]
    costs: dict[int, list[Signature]] = {}
    for signature in (found for width in widths for found in _overloads(name, width, texture)):
        if (cost := _cost(signature, given)) is not None:
            costs.setdefault(cost, []).append(signature)
    best = costs[min(costs)] if costs else []
    is_clear = UNKNOWN not in given or len({signature.result for signature in best}) == 1
    return best[0] if best and is_clear else None


def _cost(signature: Signature, given: Sequence[Type]) -> int | None:
    if len(given) != len(signature.parameters):
        return None
    total = 0
    for own, wanted, way in zip(given, signature.parameters, signature.directions, strict=True):
        cost = conversion_cost(wanted, own) if way == "out" else conversion_cost(own, wanted)
        if cost is None or (cost and way == "inout"):
            return None
        total += cost
    return total


def built_in_variable(name: str) -> Variable:
    """The variable for a name that the shader does not declare. An extension's type is UNKNOWN."""
    specifier = next((key for key, names in _VARIABLES.items() if name in names.split()), "")
    specifier = specifier or ("int" if name.startswith("gl_Max") else "")
    return Variable(name, built_in_type(specifier) or UNKNOWN, precision="highp", is_global=True)


def highest(*precisions: str) -> str:
    return max(precisions, key=PRECISIONS.index, default="")


def is_pure(name: str) -> bool:
    """Whether this built-in function gives a constant for constant arguments."""
    rows = _ROWS.get(name)
    is_function = rows is not None and rows[0].result != "void" and not rows[0].kinds
    return is_function and not name.startswith(("atomic", "subgroup", "noise"))


def result_of(name: str, arguments: Sequence[Expression]) -> tuple[Type, str]:
    """The type and precision of a call to a built-in function."""
    types = tuple(argument.type for argument in arguments)
    is_led_by_first = name == "bitfieldExtract" or (types and types[0].texture)
    deciding = arguments[: 1 if is_led_by_first else 2 if name == "bitfieldInsert" else None]
    precision = highest(*(argument.precision for argument in deciding))
    if signature := resolve(name, types):
        return (
            signature.result,
            "" if signature.result == VOID else signature.precision or precision,
        )
    if name == "printf":
        return VOID, ""
    # Extensions keep adding such functions, and all return the type of their first argument.
    is_like_first = name.startswith(("subgroup", "atomic")) and "Ballot" not in name
    return types[0] if is_like_first and types and types[0].scalar else UNKNOWN, precision
