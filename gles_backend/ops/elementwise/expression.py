"""One GLSL expression, checked and rewritten so that it means the same on GL and ES.

GLSL ES has no implicit conversions, so `a * 2` compiles only on the desktop. This parser follows
the type of every subexpression and writes the conversions out. It accepts nothing but an
expression, and sends what GLSL leaves undefined to the functions of the table.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...errors import ExpressionError, require_within
from .table import BUILT_INS

MAX_LENGTH = 4096
MAX_DEPTH = 64

_TOKEN = re.compile(
    r"[A-Za-z_]\w*|0[xX]\w*|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\w*|&&|\|\||\^\^|<<|>>|[<>=!]="
    r"|\*\*|//|\S",
    re.ASCII,
)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0|[1-9]\d*)([uU]?)", re.ASCII)
_FLOAT = re.compile(r"((?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)[fF]?", re.ASCII)

_SCALARS = ("bool", "int", "uint", "float")  # each converts to those after it
_VECTORS = ("vec2", "vec3", "vec4")
_LEVELS = ["||", "^^", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"]
_PRECEDENCE = {operator: level for level, group in enumerate(_LEVELS) for operator in group.split()}

# Name: (argument type or None for their common one, result type or None for the same, arities).
_FUNCTIONS: dict[str, tuple[str | None, str | None, tuple[int, ...]]] = {
    name: signature
    for names, signature in [
        (
            "radians degrees sin cos tan asin acos sinh cosh tanh asinh acosh atanh exp log exp2 "
            "log2 sqrt inversesqrt floor ceil trunc round roundEven fract normalize",
            ("float", None, (1,)),
        ),
        ("atan", ("float", None, (1, 2))),
        ("pow mod step cross", ("float", None, (2,))),
        ("mix smoothstep fma", ("float", None, (3,))),
        ("length", ("float", "float", (1,))),
        ("dot distance", ("float", "float", (2,))),
        ("isnan isinf", ("float", "bool", (1,))),
        ("floatBitsToInt", ("float", "int", (1,))),
        ("floatBitsToUint", ("float", "uint", (1,))),
        ("intBitsToFloat", ("int", "float", (1,))),
        ("uintBitsToFloat", ("uint", "float", (1,))),
        ("abs sign bitfieldReverse", (None, None, (1,))),
        ("bitCount findLSB findMSB", (None, "int", (1,))),
        ("min max", (None, None, (2,))),
        ("clamp", (None, None, (3,))),
    ]
    for name in names.split()
}


class Typed(NamedTuple):
    code: str
    type: str

    def to(self, target: str) -> str:
        return self.code if target == self.type else f"{target}({self.code})"


def translate(expression: str, operands: Mapping[str, Typed]) -> tuple[Typed, str]:
    """The EXPRESSION and OVERLOADS of elementwise.cs. Each of `operands` stands for its code."""
    require_within("the expression's length", len(expression), MAX_LENGTH, "in characters")
    parser = _Parser(expression, operands)
    result = parser.conditional()
    parser.expect("")
    if result.type not in _SCALARS:
        raise parser.error(f"the result is a {result.type}, but it must be a scalar")
    return result, " ".join(sorted(parser.overloads))


class _Parser:
    def __init__(self, text: str, operands: Mapping[str, Typed]) -> None:
        self._text, self._operands = text, operands
        self._tokens = [(found[0], found.start()) for found in _TOKEN.finditer(text)]
        self._tokens.append(("", len(text)))
        self._at = self._depth = 0
        self.overloads: set[str] = set()

    @property
    def _next(self) -> str:
        return self._tokens[self._at][0]

    def error(self, message: str, at: int | None = None) -> ExpressionError:
        column = self._tokens[self._at if at is None else at][1]
        shown = re.sub(r"\s", " ", self._text)
        return ExpressionError(f"in the expression, {message}\n    {shown}\n    {' ' * column}^")

    def _accept(self, token: str) -> bool:
        is_next = self._next == token
        self._at += is_next and token != ""
        return is_next

    def expect(self, token: str) -> None:
        if not self._accept(token):
            hint = {"**": "; write pow(a, b)", "//": "; write floor(a / b)"}.get(self._next, "")
            wanted, found = (repr(t) if t else "the end" for t in (token, self._next))
            raise self.error(f"expected {wanted} but found {found}{hint}")

    def _descend(self) -> None:
        self._depth += 1
        require_within("the expression's nesting", self._depth, MAX_DEPTH, "in levels")

    def conditional(self) -> Typed:
        self._descend()
        result = self._binary(0)
        if self._accept("?"):
            chosen = self.conditional()
            self.expect(":")
            result = self._select(result, chosen, self.conditional())
        self._depth -= 1
        return result

    def _select(self, condition: Typed, chosen: Typed, other: Typed) -> Typed:
        kind = self._common([chosen, other], "bool")
        return Typed(f"({condition.to('bool')} ? {chosen.to(kind)} : {other.to(kind)})", kind)

    def _binary(self, lowest: int) -> Typed:
        left = self._unary()
        while _PRECEDENCE.get(self._next, -1) >= lowest:
            at, operator = self._at, self._next
            self._at += 1
            left = self._combine(left, operator, self._binary(_PRECEDENCE[operator] + 1), at)
        return left

    def _combine(self, left: Typed, operator: str, right: Typed, at: int) -> Typed:
        if operator in ("||", "^^", "&&"):
            return Typed(f"({left.to('bool')} {operator} {right.to('bool')})", "bool")
        kind = self._common([left, right], "int")
        if operator in ("|", "^", "&", "<<", ">>", "%") and kind not in ("int", "uint"):
            hint = "; write mod(a, b)" if operator == "%" else ""
            raise self.error(f"{operator} takes integers, not {kind}{hint}", at)
        if operator in ("<<", ">>"):
            kind = self._common([left], "int")
            function = "gb_shift_left" if operator == "<<" else "gb_shift_right"
            return Typed(f"{function}({left.to(kind)}, {right.to('uint')})", kind)
        a, b = left.to(kind), right.to(kind)
        if operator in ("==", "!=", "<", ">", "<=", ">="):
            return Typed(f"({a} {operator} {b})", "bool")
        if operator in ("/", "%") and kind in ("int", "uint"):
            return Typed(f"gb_{'quotient' if operator == '/' else 'leftover'}({a}, {b})", kind)
        if operator == "/" and kind == "float":
            return Typed(f"gb_divide({a}, {b})", kind)
        return Typed(f"({a} {operator} {b})", kind)

    def _common(self, values: Sequence[Typed], least: str) -> str:
        if len({value.type for value in values} & set(_VECTORS)) > 1:
            raise self.error("vectors of different lengths meet", self._at - 1)
        return max([least, *(value.type for value in values)], key=(*_SCALARS, *_VECTORS).index)

    def _unary(self) -> Typed:
        at, operator = self._at, self._next
        if operator not in ("+", "-", "!", "~"):
            return self._swizzled(self._primary())
        self._at += 1
        self._descend()
        operand = self._unary()
        self._depth -= 1
        if self._text.startswith(("++", "--"), self._tokens[at][1]):
            raise self.error(f"{operator * 2} would change an operand; write a {operator} 1", at)
        kind = "bool" if operator == "!" else self._common([operand], "int")
        if operator == "~" and kind not in ("int", "uint"):
            raise self.error(f"~ takes integers, not {kind}", at)
        return Typed(f"({operator}{operand.to(kind)})", kind)

    def _swizzled(self, value: Typed) -> Typed:
        while self._accept("."):
            lanes = self._next
            if value.type not in _VECTORS or not re.fullmatch(r"[xyzw]{1,4}|[rgba]{1,4}", lanes):
                raise self.error(f"a {value.type} has no field {lanes!r}")
            self._at += 1
            value = Typed(f"{value.code}.{lanes}", f"vec{len(lanes)}" if lanes[1:] else "float")
        return value

    def _primary(self) -> Typed:
        at, token = self._at, self._next
        self._at += token != ""
        if token == "(":
            inner = self.conditional()
            self.expect(")")
            return inner
        if token.isidentifier() and self._accept("("):
            return self._call(token, at)
        if token in self._operands:
            return self._operands[token]
        if token in ("true", "false"):
            return Typed(token, "bool")
        if number := _FLOAT.fullmatch(token):
            return Typed(number[1], "float")
        if (number := _INTEGER.fullmatch(token)) and len(token) < 16 and int(number[1], 0) < 2**32:
            value = int(number[1], 0)
            return (
                Typed(f"{value}u", "uint")
                if number[2] or value >= 2**31
                else Typed(str(value), "int")
            )
        if token.isidentifier():
            raise self.error(
                f"{token!r} is not one of the operands: {', '.join(self._operands)}", at
            )
        raise self.error(f"expected a value but found {repr(token) if token else 'the end'}", at)

    def _call(self, name: str, at: int) -> Typed:
        arguments = [self.conditional()]
        while self._accept(","):
            arguments.append(self.conditional())
        self.expect(")")
        if name in _VECTORS:
            return Typed(f"{name}({', '.join(argument.code for argument in arguments)})", name)
        if name not in _FUNCTIONS and name not in _SCALARS:
            raise self.error(f"there is no function {name!r}", at)
        least, result, arities = _FUNCTIONS.get(name, (None, None, (1,)))
        if len(arguments) not in arities:
            raise self.error(f"{name} takes {' or '.join(map(str, arities))} arguments", at)
        if name in _SCALARS:
            return _cast(arguments[0], name)
        if name == "mix" and arguments[2].type == "bool":  # a NaN that is not chosen stays out
            return self._select(*arguments[::-1])
        kind = self._common(arguments, least or "int")
        kind = least if least in ("int", "uint") else kind
        if kind in _VECTORS and result == "bool":
            raise self.error(f"{name} takes a scalar, not a {kind}", at)
        function = BUILT_INS.get((name, len(arguments)), name)
        if kind in _VECTORS and function != name:
            self.overloads.add(f"OVERLOAD_{len(arguments)}({function}, {kind}, {kind[-1]})")
        return Typed(f"{function}({', '.join(a.to(kind) for a in arguments)})", result or kind)


def _cast(value: Typed, target: str) -> Typed:
    if value.type == "float" and target in ("int", "uint"):  # undefined in GLSL when out of range
        return Typed(f"CONVERT_SAT({target}, DTYPE_{target.upper()}32, {value.code})", target)
    return Typed(value.to(target), target)
