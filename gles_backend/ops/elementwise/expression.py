"""One GLSL expression, checked and rewritten so that it means the same on GL and ES.

GLSL ES has no implicit conversions, so `a * 2` compiles only on the desktop. This pass follows
the type of every subexpression and writes the conversions out. It accepts nothing but an
expression, and sends what GLSL leaves undefined to the functions of the table.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...errors import ExpressionError, LimitError, require_within
from ...glsl.syntax import nodes as n
from ...glsl.syntax.expressions import (
    CONDITIONAL,
    PREFIX,
    ExpressionParser,
    NestingError,
    ParseError,
)
from ...glsl.syntax.infer import COMPARISONS, LOGICAL
from .iterations import most_iterations
from .table import BUILT_INS, COMPLEX, ROWS

MAX_LENGTH = 4096
MAX_DEPTH = 64

_TOKEN = re.compile(
    r"[A-Za-z_]\w*|0[xX]\w*|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\w*|&&|\|\||\^\^|<<|>>|[<>=!]="
    r"|\*\*|//|\S",
    re.ASCII,
)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0|[1-9]\d*)([uU]?)", re.ASCII)
_FLOAT = re.compile(r"((?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)[fF]?", re.ASCII)

_CASTS = ("bool", "int", "uint", "float")
_SCALARS = ("bool", "int", "uint", "Int64", "Uint64", "float", "Complex")  # each converts onwards
_INTEGERS = _SCALARS[1:5]
_DTYPES = {
    "bool": "BOOL", "int": "INT32", "uint": "UINT32", "float": "FLOAT32",
    "Int64": "INT64", "Uint64": "UINT64", "Complex": "COMPLEX64",
}  # fmt: skip

# The types of ops/wide.h are structs, so the rows of the table stand in for operators on them.
_WIDE = ("Int64", "Uint64", "Complex")
_OPERATORS = {
    "+": "add", "-": "subtract", "*": "multiply", "/": "quotient", "%": "fmod",
    "&": "bitwise_and", "|": "bitwise_or", "^": "bitwise_xor", "<<": "bitwise_left_shift",
    ">>": "bitwise_right_shift", "==": "equal", "!=": "not_equal", "<": "less", ">": "greater",
    "<=": "less_equal", ">=": "greater_equal",
}  # fmt: skip
_WIDE_FUNCTIONS = {
    "bitCount": "gb_bit_count", "findLSB": "gb_lowest_bit", "findMSB": "gb_highest_bit",
    "bitfieldReverse": "gb_reverse_bits",
}  # fmt: skip
_VECTORS = ("vec2", "vec3", "vec4")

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
        if target == self.type:
            return self.code
        if self.type == "Complex" and target != "bool":
            raise ExpressionError(f"in the expression, a complex number cannot become a {target}")
        if target in _VECTORS and self.type in _WIDE:
            return f"{target}({self.to('float')})"
        if target in _WIDE or self.type in _WIDE:
            return f"GB_CAST(gb_decode_{target}, DTYPE_{_DTYPES[target]}, {self.code})"
        return f"{target}({self.code})"


def translate(expression: str, operands: Mapping[str, Typed]) -> tuple[Typed, str, int]:
    """The EXPRESSION and OVERLOADS of elementwise.cs, and the most iterations of their loops.

    Each of `operands` stands for its code.
    """
    require_within("the expression's length", len(expression), MAX_LENGTH, "in characters")
    translation = _Translation(expression, operands)
    # In place of its line, a token has its column.
    parser = _Parser([(found[0], found.start()) for found in _TOKEN.finditer(expression)])
    try:
        tree = parser.expression()
        parser.expect("")
    except NestingError:
        raise LimitError(f"the expression nests deeper than the limit of {MAX_DEPTH}") from None
    except ParseError as error:
        hint = {"**": "; write pow(a, b)", "//": "; write floor(a / b)"}.get(parser.peek(), "")
        column = parser.line if parser.peek() else len(expression)
        raise translation.error(f"{error}{hint}", column) from None
    n.rewrite(n.Compound([tree]), translation.visit)
    result = translation.values[tree]
    if result.type not in _SCALARS:
        message = f"the result is a {result.type}, but it must be a scalar"
        raise translation.error(message, len(expression))
    return result, " ".join(sorted(translation.overloads)), translation.iterations


class _Parser(ExpressionParser):
    """It stops at an assignment or a comma, and reads a constructor as a call."""

    max_depth = 3 * MAX_DEPTH
    _nesting = 0

    def type_named(self, word: str) -> None:
        return None

    def expression(self, lowest: int = CONDITIONAL) -> n.Expression:
        is_nested = not CONDITIONAL < lowest < PREFIX
        self._nesting += is_nested
        require_within("the expression's nesting", self._nesting, MAX_DEPTH, "in levels")
        node = super().expression(max(lowest, CONDITIONAL))
        self._nesting -= is_nested
        return node


class _Translation:
    """A pass that gives each node its code and type, after those of its operands."""

    def __init__(self, text: str, operands: Mapping[str, Typed]) -> None:
        self._text, self._operands = text, operands
        self._is_wide = any(operand.type in _WIDE for operand in operands.values())
        self._column = 0
        self.values: dict[n.SyntaxNode, Typed] = {}
        self.overloads: set[str] = set()
        self.iterations = 0

    def error(self, message: str, column: int | None = None) -> ExpressionError:
        shown, space = re.sub(r"\s", " ", self._text), " " * (column or self._column)
        return ExpressionError(f"in the expression, {message}\n    {shown}\n    {space}^")

    def visit(self, node: n.SyntaxNode) -> None:
        self._column = node.line
        given = [self.values[child] for child in node.children()]
        match node:
            case n.Name():
                value = self._leaf(node.variable.name)
            case n.Literal():
                value = self._leaf(node.text)
            case n.Unary(operator="-", operand=n.Literal(text=text)) if text.isdigit():
                value = self._negative(int(text), *given)
            case n.Unary():
                value = self._unary(node.operator, *given)
            case n.Binary():
                value = self._binary(node.operator, *given)
            case n.Conditional():
                value = self._select(*given)
            case n.Call():
                value = self._call(node.name, given)
            case n.Swizzle():
                value = self._swizzle(node.letters, *given)
            case n.Field():
                value = self._swizzle(node.member.name, *given)
            case _:
                raise self.error(f"expected an operator but found {self._text[node.line]!r}")
        self.values[node] = value

    def _select(self, condition: Typed, chosen: Typed, other: Typed) -> Typed:
        kind = self._common([chosen, other], "bool")
        form = "gb_select({}, {}, {})" if kind in _WIDE else "({} ? {} : {})"
        return Typed(form.format(condition.to("bool"), chosen.to(kind), other.to(kind)), kind)

    def _binary(self, operator: str, left: Typed, right: Typed) -> Typed:
        if operator in LOGICAL:
            return Typed(f"({left.to('bool')} {operator} {right.to('bool')})", "bool")
        kind = self._common([left, right], "int")
        if operator in ("|", "^", "&", "<<", ">>", "%") and kind not in _INTEGERS:
            hint = "; write mod(a, b)" if operator == "%" else ""
            raise self.error(f"{operator} takes integers, not {kind}{hint}")
        if kind in _WIDE:
            return self._wide_binary(operator, left.to(kind), right.to(kind), kind)
        if operator in ("<<", ">>"):
            kind = self._common([left], "int")
            function = "gb_shift_left" if operator == "<<" else "gb_shift_right"
            return Typed(f"{function}({left.to(kind)}, {right.to('uint')})", kind)
        a, b = left.to(kind), right.to(kind)
        if operator in COMPARISONS:
            return Typed(f"({a} {operator} {b})", "bool")
        if operator in ("/", "%") and kind in ("int", "uint"):
            return Typed(f"gb_{'quotient' if operator == '/' else 'leftover'}({a}, {b})", kind)
        if operator == "/":
            if kind in _VECTORS:
                self.overloads.add(f"OVERLOAD_2(gb_divide, {kind}, {kind[-1]})")
            return Typed(f"gb_divide({a}, {b})", kind)
        if operator in ("|", "^", "+") and kind in ("int", "uint") and " & " in a + b:
            # As in glsl/workarounds/llvmpipe.py, a zero that the compiler does not know.
            return Typed(f"(({a} {operator} {b}) ^ {kind}(gl_NumWorkGroups.x >> 31u))", kind)
        return Typed(f"({a} {operator} {b})", kind)

    def _common(self, values: Sequence[Typed], least: str) -> str:
        if len({value.type for value in values} & set(_VECTORS)) > 1:
            raise self.error("vectors of different lengths meet")
        return max([least, *(value.type for value in values)], key=(*_SCALARS, *_VECTORS).index)

    def _unary(self, operator: str, operand: Typed) -> Typed:
        if self._text.startswith(("++", "--"), self._column):
            raise self.error(f"{operator * 2} would change an operand; write a {operator} 1")
        kind = "bool" if operator == "!" else self._common([operand], "int")
        if operator == "~" and kind not in _INTEGERS:
            raise self.error(f"~ takes integers, not {kind}")
        if kind in _WIDE:
            function = {"-": "gb_negative", "~": "gb_not", "+": ""}[operator]
            return Typed(f"{function}({operand.code})", kind)
        return Typed(f"({operator}{operand.to(kind)})", kind)

    def _negative(self, size: int, literal: Typed) -> Typed:
        """From 2^31 on a literal is a uint, whose negative would wrap to a positive number."""
        if literal.type != "uint":
            return self._unary("-", literal)
        if size == 2**31:
            return Typed("int(0x80000000u)", "int")
        if not self._is_wide:
            raise self.error(f"-{size} does not fit an int; write -{size}.0")
        return self._unary("-", Typed(literal.to("Int64"), "Int64"))

    def _swizzle(self, lanes: str, value: Typed) -> Typed:
        if value.type not in _VECTORS or not re.fullmatch(r"[xyzw]{1,4}|[rgba]{1,4}", lanes):
            raise self.error(f"a {value.type} has no field {lanes!r}", self._column + 1)
        return Typed(f"{value.code}.{lanes}", f"vec{len(lanes)}" if lanes[1:] else "float")

    def _leaf(self, token: str) -> Typed:
        if token in self._operands:
            return self._operands[token]
        if token in ("true", "false"):
            return Typed(token, "bool")
        if number := _FLOAT.fullmatch(token):
            return Typed(number[1], "float")
        if (number := _INTEGER.fullmatch(token)) and len(token) < 16 and int(number[1], 0) < 2**32:
            value = int(number[1], 0)
            is_unsigned = number[2] or value >= 2**31
            return Typed(f"{value}u", "uint") if is_unsigned else Typed(str(value), "int")
        if self._is_wide and number and len(token) < 24 and (value := int(number[1], 0)) < 2**64:
            kind = "Uint64" if number[2] or value >= 2**63 else "Int64"
            return Typed(f"{kind}({value % 2**32}u, {value >> 32}u)", kind)
        if token.isidentifier():
            raise self.error(f"{token!r} is not one of the operands: {', '.join(self._operands)}")
        raise self.error(f"expected a value but found {token!r}")

    def _call(self, name: str, arguments: list[Typed]) -> Typed:
        if name in _VECTORS:
            parts = (x.to("float") if x.type in _WIDE else x.code for x in arguments)
            return Typed(f"{name}({', '.join(parts)})", name)
        if name not in _FUNCTIONS and name not in _CASTS:
            raise self.error(f"there is no function {name!r}")
        least, result, arities = _FUNCTIONS.get(name, (None, None, (1,)))
        if len(arguments) not in arities:
            raise self.error(f"{name} takes {' or '.join(map(str, arities))} arguments")
        if name in _CASTS:
            return _cast(arguments[0], name)
        if name == "mix" and arguments[2].type == "bool":  # a NaN that is not chosen stays out
            return self._select(*arguments[::-1])
        kind = self._common(arguments, least or "int")
        kind = least if least in ("int", "uint") else kind
        if kind in _VECTORS and result == "bool":
            raise self.error(f"{name} takes a scalar, not a {kind}")
        function = BUILT_INS.get((name, len(arguments)), name)
        if kind == "Complex":
            if not any(ROWS[row].expression.startswith(f"{function}(a") for row in COMPLEX):
                raise self.error(f"{name} does not take complex numbers")
            result = "float" if name == "abs" else result
        elif kind in _WIDE:
            function = _WIDE_FUNCTIONS.get(name, function)
        scalar, lanes = ("float", int(kind[-1])) if kind in _VECTORS else (kind, 1)
        self.iterations += lanes * most_iterations(f"{function}(", [scalar])
        if kind in _VECTORS and function != name:
            self.overloads.add(f"OVERLOAD_{len(arguments)}({function}, {kind}, {lanes})")
        return Typed(f"{function}({', '.join(a.to(kind) for a in arguments)})", result or kind)

    def _wide_binary(self, operator: str, a: str, b: str, kind: str) -> Typed:
        row = ROWS["divide" if (operator, kind) == ("/", "Complex") else _OPERATORS[operator]]
        form = row.wide or row.expression
        self.iterations += most_iterations(form, [kind])
        code = re.sub(r"\b[ab]\b", lambda name: a if name[0] == "a" else b, form)
        return Typed(f"({code})", "bool" if row.compares else kind)


def _cast(value: Typed, target: str) -> Typed:
    if value.type == "float" and target in ("int", "uint"):  # undefined in GLSL when out of range
        return Typed(f"CONVERT_SAT({target}, DTYPE_{target.upper()}32, {value.code})", target)
    return Typed(value.to(target), target)
