"""What GL does not report about a shader: what it uses, writes and steps through."""

from __future__ import annotations

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .declarations import Declaration, Function, TopLevel, parse
from .preprocess import Preprocessed, evaluate, preprocess
from .source import Source

IMAGE_TYPE = re.compile(r"[iu]?(?:image|sampler)2D")
ASSIGNMENT = re.compile(r"(?:[-+*/%&|^]|<<|>>)?=")
STEPS = ("++", "--")
OUT_ARGUMENTS = {
    "modf": (1,),
    "frexp": (1,),
    "uaddCarry": (2,),
    "usubBorrow": (2,),
    "umulExtended": (2, 3),
    "imulExtended": (2, 3),
}

_GROUP_BUILT_INS = re.compile(
    r"\b(?:gl_(?:LocalInvocation|WorkGroup|NumWorkGroups|[Ss]ub[Gg]roup|NumSubgroups)\w*"
    r"|subgroup[A-Z]\w*)"
)
_FACTOR = r"(?:u?int \( {0} \)|[iu]?vec[23] \( {0} \)|float \( {0} \)|{0})"
_COUNT = _FACTOR.format(r"gl_NumWorkGroups(?: \. \w+| \[ \w+ \])?")
_SIZE = _FACTOR.format(r"gl_WorkGroupSize(?: \. \w+| \[ \w+ \])?")
_EXTENT = re.compile(rf"{_COUNT} \* {_SIZE}|{_SIZE} \* {_COUNT}")


@dataclass(frozen=True)
class Usage:
    """A uniform or buffer variable, and what the code that `main` reaches does with it.

    `fields` names the struct fields that it reads, and is None if it uses the whole value.
    `callees` names the functions that it is passed to.
    """

    declaration: Declaration
    is_used: bool
    is_written: bool
    fields: frozenset[str] | None
    callees: frozenset[str]


@dataclass(frozen=True)
class Scan:
    """`group_use` is "none", "extent" (only `gl_NumWorkGroups * gl_WorkGroupSize`) or "other".

    `cooperates` means `shared` variables or `barrier()`. `shared_bytes` leaves out arrays whose
    length is no plain integer expression.
    """

    preprocessed: Preprocessed
    top: TopLevel
    variables: dict[str, Usage]
    declares_local_size: bool
    takes_local_size: bool
    group_use: str
    cooperates: bool
    shared_bytes: int
    is_one_dimensional: bool
    calls_barrier: bool
    has_loops: bool
    prints: bool


@functools.lru_cache(maxsize=64)
def _parse(key: _SameText, extensions: frozenset[str]) -> tuple[Preprocessed, TopLevel]:
    preprocessed = preprocess(key.source, extensions)
    return preprocessed, parse(preprocessed.tokens)


@dataclass(frozen=True, eq=False)
class _SameText:
    source: Source

    def __hash__(self) -> int:
        return hash(self.source.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SameText) and other.source.text == self.source.text


def scan(source: Source, extensions: frozenset[str] = frozenset()) -> Scan:
    preprocessed, top = _parse(_SameText(source), extensions)
    functions = reachable(top)
    outside = [variable.initialiser for variable in top.variables]
    code = " ; ".join([*(top.text(function.body) for function in functions), *outside])
    everything = top.text(range(len(top.tokens)))
    shared = [variable for variable in top.variables if "shared" in variable.qualifiers]
    calls_barrier = bool(re.search(r"\bbarrier \(", code))
    cooperates = bool(shared) or calls_barrier
    if cooperates or preprocessed.reads_local_size_macros:
        group_use = "other"
    elif not _GROUP_BUILT_INS.search(code):
        group_use = "none"
    else:
        group_use = "other" if _GROUP_BUILT_INS.search(_EXTENT.sub("", code)) else "extent"
    return Scan(
        preprocessed,
        top,
        _usages(top, functions, set(" ".join(outside).split())),
        declares_local_size=bool(re.search(r"\blocal_size_[xyz] =", everything)),
        takes_local_size=preprocessed.sets_local_size_by_macros,
        group_use=group_use,
        cooperates=cooperates,
        calls_barrier=calls_barrier,
        has_loops=bool(re.search(r"\b(?:for|while) \(", code)),
        prints=bool(re.search(r"\bprintf \(", everything)),
        shared_bytes=_shared_bytes(top, shared, everything),
        is_one_dimensional=not re.search(
            r"\bgl_(?:GlobalInvocationID|WorkGroupID)\b(?! \. x\b| \[ 0u? \])", code
        ),
    )


def reachable(top: TopLevel) -> list[Function]:
    overloads = defaultdict(list)
    for function in top.functions:
        overloads[function.name].append(function)
    reached = overloads.pop("main", [])
    for function in reached:
        for position in function.body:
            reached += overloads.pop(top.tokens[position].text, [])
    return reached


class _Argument(NamedTuple):
    callee: str = ""
    place: int = 0

    @property
    def is_atomic(self) -> bool:
        return self.callee.startswith("atomic") and self.place == 0


def _usages(top: TopLevel, functions: list[Function], global_uses: set[str]) -> dict[str, Usage]:
    written = {_Argument(name, place) for name, places in OUT_ARGUMENTS.items() for place in places}
    written |= {
        _Argument(function.name, place)
        for function in functions
        for place, parameter in enumerate(function.parameters)
        if parameter.qualifiers & {"out", "inout"}
    }
    uses: dict[tuple[str, str], list[tuple[int, _Argument]]] = defaultdict(list)
    for function in functions:
        for position, owner, argument in _mentions(top, function):
            uses[owner, top.tokens[position].text].append((position, argument))
    usages = {}
    for variable in top.variables:
        if not variable.qualifiers & {"uniform", "buffer"}:
            continue
        found = uses[variable.instance, variable.name]
        is_global = variable.name in global_uses
        follows = [top.text(range(position + 1, position + 3)[: len(top.tokens) - position - 1])
                   for position, _ in found]  # fmt: skip
        is_whole = is_global or not all(text.startswith(". ") for text in follows)
        callees = frozenset(argument.callee for _, argument in found)
        if "buffer" in variable.qualifiers:
            is_written = any(
                argument in written or argument.is_atomic or _is_assigned(top, at)
                for at, argument in found
            )
        else:
            is_written = "image2D" in variable.type and bool(callees - {"imageLoad", "imageSize"})
        usages[variable.name] = Usage(
            variable,
            is_used=is_global or bool(found),
            is_written=is_written and "readonly" not in variable.qualifiers,
            fields=None if is_whole else frozenset(text[2:] for text in follows),
            callees=callees,
        )
    return usages


def _mentions(top: TopLevel, function: Function) -> Iterator[tuple[int, str, _Argument]]:
    """Each name's position, what stands before its dot, and the argument that it is part of."""
    parameters = {parameter.name for parameter in function.parameters}
    inside = [_Argument()]
    for position in function.body:
        text, before = top.tokens[position].text, top.tokens[position - 1].text
        if text == "(":
            inside.append(inside[-1] if top.groups(position) else _Argument(before))
        elif text == "[":
            inside.append(_Argument())
        elif text in (")", "]") and len(inside) > 1:
            inside.pop()
        elif text == ",":
            inside[-1] = _Argument(inside[-1].callee, inside[-1].place + 1)
        elif before == ".":
            yield position, top.tokens[position - 2].text, inside[-1]
        elif text not in parameters:
            yield position, "", inside[-1]


def _is_assigned(top: TopLevel, position: int) -> bool:
    tokens = top.tokens
    start = position - 2 if tokens[position - 1].text == "." else position
    end = position + 1
    while end < len(tokens) - 2 and (text := tokens[end].text) in ("[", ".", ")"):
        if text == ")":
            if top.partner.get(start - 1) != end or not top.groups(start - 1):
                break
            start -= 1
        end = end + 2 if text == "." else top.partner.get(end, end) + 1
    after = tokens[end].text if end < len(tokens) else ""
    return tokens[start - 1].text in STEPS or after in STEPS or bool(ASSIGNMENT.fullmatch(after))


def _shared_bytes(top: TopLevel, shared: list[Declaration], everything: str) -> int:
    if not shared:
        return 0
    known: dict[str, int | None] = {}

    def value(expression: str) -> int | None:
        expression = re.sub(r"\bu?int \(", "(", expression).replace(" . ", ".")
        return evaluate(re.sub(r"\b[A-Za-z_][\w.]*", lambda m: str(known.get(m[0])), expression))

    def size(variable: Declaration) -> int:
        lanes = math.prod(int(digit) for digit in re.findall(r"\d", variable.type))
        element = struct_sizes.get(variable.type) or 4 * lanes
        element *= lanes if re.fullmatch(r"mat\d", variable.type) else 1
        return element * math.prod(value(length) or 0 for length in variable.sizes)

    for axis in "xyz":
        found = re.search(rf"\blocal_size_{axis} = (\w+)", everything)
        known[f"gl_WorkGroupSize.{axis}"] = value(found[1]) if found else 1
    for variable in top.variables:
        if "const" in variable.qualifiers and variable.type in ("int", "uint"):
            known[variable.name] = value(variable.initialiser)
    struct_sizes: dict[str, int] = {}
    for name, fields in top.structs.items():
        struct_sizes[name] = sum(map(size, fields))
    return sum(map(size, shared))
