"""Constructors of expressions, which infer the type, precision and constant value of each."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from . import constants
from .builtins import highest, is_pure, result_of
from .nodes import (
    Assign,
    Binary,
    Call,
    Code,
    Conditional,
    Construct,
    Expression,
    Field,
    Function,
    Index,
    Length,
    Literal,
    Name,
    Qualifiers,
    Step,
    Swizzle,
    Unary,
    Variable,
)  # fmt: skip
from .types import BOOL, INT, UNKNOWN, Type, common_scalar, conversion_cost, numeric

COMPARISONS = ("==", "!=", "<", ">", "<=", ">=")
LOGICAL = ("&&", "||", "^^")

_INTEGER = re.compile(r"(?:0x([0-9a-f]{1,16})|(0[0-7]{0,22})|([1-9]\d{0,19}))(u?)([ls]?)", re.I)
_FLOAT = re.compile(r"((?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?|\d+e[-+]?\d+|\d+(?=f))([lh]?)f?", re.I)
_SWIZZLE = re.compile(r"[xyzw]{1,4}|[rgba]{1,4}|[stpq]{1,4}")

Made = TypeVar("Made", bound=Expression)


def _typed(node: Made, kind: Type, precision: str, *operands: Expression) -> Made:
    node.type, node.precision = kind, "" if kind.scalar == "bool" else precision
    node.is_constant = bool(operands) and all(operand.is_constant for operand in operands)
    return node


def literal(text: str, line: int = 0) -> Literal:
    """A number, `true` or `false`. Anything else has no known type."""
    kind, value = UNKNOWN, None
    if text in ("true", "false"):
        kind, value = BOOL, float(text == "true")
    elif found := _INTEGER.fullmatch(text):
        size = {"l": "64_t", "s": "16_t", "": ""}[found[5].lower()]
        kind = numeric(f"{found[4].lower()}int{size}")
        value = int(found[1], 16) if found[1] else int(found[2], 8) if found[2] else int(found[3])
    elif found := _FLOAT.fullmatch(text):
        kind = numeric({"l": "double", "h": "float16_t", "": "float"}[found[2].lower()])
        value = float(found[1])
    return Literal(
        text, line=line, type=kind, is_constant=True, value=constants.construct(kind, [value])
    )


def variable(word: str, kind: Type, precision: str) -> Variable:
    """The declaration of a variable, with any array lengths after its type."""
    qualifiers = Qualifiers([precision] if precision else [])
    return Variable(word, kind, str(kind), qualifiers, precision=precision)


def code(template: str, *arguments: Expression, like: Expression | None = None) -> Code:
    """GLSL text with `{0}`, `{1}`... for the arguments, and the type and precision of `like`."""
    node = Code(template, list(arguments))
    if like:
        node.type, node.precision = like.type, like.precision
    return node


def split_initialiser(declared: Variable) -> Assign:
    """Remove a variable's initialiser, and return the assignment that takes its place."""
    value, declared.initialiser = declared.initialiser, None
    assert value
    declared.sizes = explicit_sizes(declared)
    declared.qualifiers.words = [word for word in declared.qualifiers.words if word != "const"]
    return assign("=", name(declared, declared.line), value, declared.line)


def explicit_sizes(node: Construct | Variable) -> list[Expression | None]:
    """An array's sizes as literals, including those that only its initialiser gave."""
    return node.sizes if None in node.type.lengths else [literal(str(k)) for k in node.type.lengths]


def spelled_precision(value: Expression, is_es: bool) -> str:
    """The precision qualifier for a temporary that holds this value, or "" if it takes none."""
    has_one = is_es and value.type.innermost.scalar in ("float", "int", "uint")
    return (value.precision or "highp") * has_one


def name(variable: Variable, line: int = 0) -> Name:
    node = _typed(Name(variable, line=line), variable.type, variable.precision)
    given = variable.initialiser
    if given and given.is_constant and variable.has("const"):
        node.is_constant = True
        if given.value is not None:
            is_array = variable.type.element
            node.value = given.value if is_array else constants.construct(node.type, [given.value])
    node.is_constant |= variable.name == "gl_WorkGroupSize" or variable.name.startswith("gl_Max")
    return node


def select(base: Expression, word: str, line: int = 0) -> Expression:
    """`base.word`."""
    if base.type.scalar and _SWIZZLE.fullmatch(word):
        kind = numeric(base.type.scalar, (len(word),))
        node = _typed(Swizzle(base, word, line=line), kind, base.precision, base)
        values = base.value if type(base.value) is tuple else (base.value,)
        if max(node.lanes) < len(values):
            node.value = constants.construct(kind, [values[lane] for lane in node.lanes])
        return node
    member = base.type.members.get(word) or Variable(word, UNKNOWN)
    return _typed(Field(base, member, line=line), member.type, member.precision, base)


def index(base: Expression, at: Expression, line: int = 0) -> Index:
    node = _typed(Index(base, at, line=line), base.type.part, base.precision, base, at)
    if type(base.value) is tuple and type(at.value) is int and 0 <= at.value < len(base.value):
        node.value = base.value[at.value]
    return node


def length(base: Expression, line: int = 0) -> Length:
    count = base.type.count
    return Length(base, line=line, type=INT, is_constant=count is not None, value=count)


def unary(operator: str, operand: Expression, line: int = 0) -> Unary:
    node = _typed(Unary(operator, operand, line=line), operand.type, operand.precision, operand)
    node.value = constants.fold(operator, node.type, [operand.value])
    return node


def step(operator: str, target: Expression, is_prefix: bool, line: int = 0) -> Step:
    return _typed(Step(operator, target, is_prefix, line=line), target.type, target.precision)


def binary(operator: str, left: Expression, right: Expression, line: int = 0) -> Binary:
    node = Binary(operator, left, right, line=line)
    if operator == ",":
        return _typed(node, right.type, right.precision)
    if operator in COMPARISONS or operator in LOGICAL:
        _typed(node, BOOL, "", left, right)
    elif operator in ("<<", ">>"):
        _typed(node, left.type, left.precision, left, right)
    else:
        kind = _arithmetic(operator, left.type, right.type)
        _typed(node, kind, highest(left.precision, right.precision), left, right)
    values = [left.value, right.value] if operator in ("<<", ">>") else _converted(left, right)
    node.value = constants.fold(operator, node.type, values)
    return node


def _converted(*operands: Expression) -> list[Any]:
    """The constant values after the implicit conversions, which make `-1 < 1u` false."""
    scalars = {operand.type.scalar for operand in operands}
    if len(scalars) < 2 or "" in scalars:
        return [operand.value for operand in operands]
    scalar = common_scalar(*scalars)
    return [constants.construct(x.type.with_scalar(scalar), [x.value]) for x in operands]


def _arithmetic(operator: str, left: Type, right: Type) -> Type:
    if not (left.scalar and right.scalar):
        return UNKNOWN
    shape = max(left.shape, right.shape)
    if operator == "*" and left.shape and right.shape and (left.is_matrix or right.is_matrix):
        shape = right.shape[:-1] + left.shape[1:]
    return numeric(common_scalar(left.scalar, right.scalar), shape)


def assign(operator: str, target: Expression, source: Expression, line: int = 0) -> Assign:
    return _typed(Assign(operator, target, source, line=line), target.type, target.precision)


def conditional(
    test: Expression, chosen: Expression, other: Expression, line: int = 0
) -> Conditional:
    kind = chosen.type if chosen.type == other.type else _arithmetic("?", chosen.type, other.type)
    node = Conditional(test, chosen, other, line=line)
    _typed(node, kind, highest(chosen.precision, other.precision), test, chosen, other)
    if test.value is not None and node.is_constant:
        value = (chosen if test.value else other).value
        node.value = value if kind.element else constants.construct(kind, [value])
    return node


def construct(
    specifier: str,
    sizes: list[Expression | None],
    kind: Type,
    arguments: list[Expression],
    line: int = 0,
) -> Construct:
    if kind.element and arguments:
        kind = (
            arguments[0].type.array([len(arguments)])
            if kind.element.element
            else kind.element.array([len(arguments)])
        )
    node = Construct(specifier, sizes, arguments, line=line)
    _typed(node, kind, highest(*(argument.precision for argument in arguments)), *arguments)
    if node.is_constant:
        node.value = constants.construct(kind, [argument.value for argument in arguments])
    return node


def call(
    callee: str, arguments: list[Expression], overloads: Sequence[Function] = (), line: int = 0
) -> Call:
    """A call to the overload that fits best, or else to a built-in function."""
    kind, precision = result_of(callee, arguments)
    costs = {overload: _cost(overload, arguments) for overload in overloads}
    fitting = {overload: cost for overload, cost in costs.items() if cost is not None}
    best = min(fitting, key=fitting.__getitem__, default=None)
    if best and (not fitting[best] or kind is UNKNOWN):
        node = Call(callee, arguments, best, line=line)
        return _typed(node, best.result.type, best.result.precision)
    node = _typed(Call(callee, arguments, line=line), kind, precision, *arguments)
    node.is_constant &= is_pure(callee)
    if node.is_constant:
        node.value = constants.fold(callee, kind, _converted(*arguments))
    return node


def is_ambiguous(node: Call, overloads: Sequence[Function]) -> bool:
    """Whether another overload fits as well, as it may if a type or a length is not known."""
    if not node.function or len(overloads) < 2:
        return False
    best = _cost(node.function, node.arguments)
    tied = [other for other in overloads if _cost(other, node.arguments) == best]
    return len({f.signature for f in tied}) > 1 or sum(bool(f.body) for f in tied) > 1


def _cost(function: Function, arguments: Sequence[Expression]) -> int | None:
    if len(function.parameters) != len(arguments):
        return None
    total = 0
    for parameter, argument in zip(function.parameters, arguments, strict=True):
        types = argument.type, parameter.type
        cost = conversion_cost(*(types[::-1] if parameter.has("out") else types))
        if cost is None:
            return None
        total += cost
    return total
