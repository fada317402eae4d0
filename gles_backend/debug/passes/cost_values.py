"""A shader's values as scalar operations, without those that any compiler removes.

This does constant folding, common subexpression elimination and dead code elimination. cost_flow.py
interprets the statements, and calls this for arithmetic.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...glsl.syntax import nodes as n
from ...glsl.syntax.constants import construct, fold
from ...glsl.syntax.types import FLOAT, Type, numeric

Work = tuple[tuple[str, int], ...]  # names of `Counts`, and how many of each
Value = tuple[Any, ...]  # for each scalar of a value, a number or an `Operation`


def _table(rows: dict[str, tuple[int, int]]) -> dict[str, tuple[int, int]]:
    return {name: row for names, row in rows.items() for name in names.split()}


# Plain operations and special functions, for each component. Any other is one plain operation.
_LANEWISE = _table(
    {
        "sin cos exp exp2 log log2 sqrt inversesqrt": (0, 1),
        "fma clamp sign": (2, 0),
        "mix": (3, 0),
        "pow": (1, 2),
        "tan": (0, 3),
        "mod": (3, 1),
        "sinh cosh tanh": (4, 2),
        "asinh acosh atanh": (3, 2),
        "smoothstep": (8, 1),
        "asin acos atan": (12, 1),
    }
)
# Plain operations for each component of the first argument, and special functions in all.
_WHOLE = _table(
    {
        "length": (2, 1),
        "distance normalize": (3, 1),
        "cross faceforward determinant": (3, 0),
        "reflect": (4, 0),
        "refract inverse": (8, 1),
        "any all": (1, 0),
    }
)
_FREE = {"floatBitsToInt", "floatBitsToUint", "intBitsToFloat", "uintBitsToFloat", "!", "not"}
_OPERATORS = {
    "equal": "==", "notEqual": "!=", "lessThan": "<", "lessThanEqual": "<=", "greaterThan": ">",
    "greaterThanEqual": ">=", "matrixCompMult": "*", "not": "!",
}  # fmt: skip
# For each operator, its identity element and its absorbing element.
_NEUTRAL = {"+": 0, "|": 0, "^": 0, "*": 1, "&": 2**32 - 1, "&&": True, "||": False}
_NEUTRAL_RIGHT = {"-": 0, "<<": 0, ">>": 0, "/": 1}
_ABSORBING = {"*": 0, "&": 0, "&&": False, "||": True}


class Point(NamedTuple):
    """A place for a counter.

    That is the "start" of a block, "after" a statement, at a "value", or the "end" of an iteration.
    """

    role: str
    node: n.SyntaxNode


@dataclass(eq=False)
class Region:
    """Code that runs as a whole. Inlining and unrolling make several of one `point`.

    It runs as often as its `parent`, unless the point has a counter.
    """

    point: Point
    parent: Region | None


@dataclass(eq=False)
class Operation:
    """`access` is the expression that touches memory. If it `is_constant`, a compiler folds it."""

    name: str
    operands: list[Any]
    work: Work
    region: Region
    line: int
    is_constant: bool = False
    access: n.Expression | None = None
    scope: object = None


def is_float(kind: Type) -> bool:
    return "float" in kind.scalar or kind.scalar == "double"


class Values:
    """New operations belong to `region` and `line`. `roots` are live even if nothing uses them."""

    def __init__(self, region: Region, has_precisions: bool) -> None:
        self.region, self.line = region, 0
        # A scope begins where control flow diverges. Its values cannot be reused after it ends.
        self.scopes = [object()]
        self.roots: list[Any] = []
        self._has_precisions = has_precisions
        self._all: list[Operation] = []
        self._made: dict[Hashable, Operation] = {}

    @contextlib.contextmanager
    def within(self, is_new_scope: bool) -> Iterator[None]:
        """Scopes that begin in this block end with it."""
        depth = len(self.scopes)
        self.scopes += [object()] * is_new_scope
        yield
        del self.scopes[depth:]

    def new(self, name: str, operands: Sequence[Any] = (), work: Work = ()) -> Operation:
        self._all.append(Operation(name, [*operands], work, self.region, self.line))
        return self._all[-1]

    def shared(self, name: str, key: Hashable, operands: Sequence[Any], work: Work) -> Operation:
        found = self._made.get(key := (name, key, *operands))
        if not (found and found.scope in self.scopes):
            found = self._made[key] = self.new(name, operands, work)
            found.scope = self.scopes[-1]
            found.is_constant = bool(operands) and all(map(_is_constant, operands))
        return found

    def parts(self, whole: Operation, kind: Type) -> Value:
        count = kind.components or 1
        return tuple(self.shared("part", at, [whole], ()) for at in range(count))

    def needed(self) -> Iterator[Operation]:
        """The live operations, in the order in which they were made."""
        live, stack = set(), list(self.roots)
        while stack:
            if isinstance(own := stack.pop(), Operation) and own not in live:
                live.add(own)
                stack += own.operands
        return (own for own in self._all if own in live and not own.is_constant)

    def kind_of(self, *nodes: n.Expression) -> str:
        """The count that arithmetic on these operands adds to: integer, float16 or float32."""
        floats = [node for node in nodes if is_float(node.type)]
        if not floats:
            return "integer"
        precision = max((node.precision for node in floats), key=n.PRECISIONS.index)
        is_low = self._has_precisions and precision in n.LOW_PRECISIONS
        return "float16" if is_low or floats[0].type.scalar == "float16_t" else "float32"

    def scalar(self, name: str, result: Type, kind: str, *operands: Any) -> Any:
        if not any(isinstance(own, Operation) for own in operands):
            folded = fold(name, numeric(result.scalar or "float"), operands)
            if folded is not None:
                return folded
        if kind == "integer" and len(operands) == 2:
            for own, other in (operands, operands[::-1]):
                if own == _ABSORBING.get(name):
                    return own
                if own == _NEUTRAL.get(name):
                    return other
            if operands[1] == _NEUTRAL_RIGHT.get(name):
                return operands[0]
        return self.shared(name, (kind, result.scalar), operands, _work(name, kind, operands))

    def select(self, test: Any, chosen: Any, other: Any, kind: str) -> Any:
        if not isinstance(test, Operation) or chosen == other:
            return chosen if test else other
        return self.shared("?", None, [test, chosen, other], ((kind, 1),))

    def convert(self, value: Any, given: Type, wanted: Type) -> Any:
        if not isinstance(value, Operation):
            folded = construct(numeric(wanted.scalar), [value])
            return value if folded is None else folded
        if len({(is_float(own), own.scalar == "bool") for own in (given, wanted)}) == 1:
            return value
        return self.shared("convert", wanted.scalar, [value], (("conversion", 1),))

    def construct(self, node: n.Construct, values: Sequence[Value]) -> Value:
        kind, given = node.type, [argument.type for argument in node.arguments]
        if not kind.scalar:
            return tuple(x for value in values for x in value)
        flat = [self.convert(x, t, kind) for t, v in zip(given, values, strict=True) for x in v]
        if kind.is_matrix and len(values) == 1 and not given[0].is_vector:
            cells = [(c, r) for c in range(kind.shape[0]) for r in range(kind.shape[1])]
            if len(flat) == 1:
                return tuple(flat[0] if c == r else 0.0 for c, r in cells)
            columns, rows = given[0].shape
            own = {divmod(at, rows): flat[at] for at in range(columns * rows)}
            return tuple(own.get((c, r), float(c == r)) for c, r in cells)
        return _spread(tuple(flat), kind.components)

    def binary(
        self, name: str, result: Type, nodes: Sequence[n.Expression], a: Value, b: Value
    ) -> Value:
        kind, (left, right) = self.kind_of(*nodes), (node.type for node in nodes)
        if name == "*" and left.shape and right.shape and (left.is_matrix or right.is_matrix):
            inner = left.shape[0]
            rows = len(a) // inner
            columns = [b[at : at + inner] for at in range(0, len(b), inner)]
            return tuple(self._dot(kind, a[r::rows], c) for c in columns for r in range(rows))
        lanes = self._lanewise(name, result, kind, [a, b])
        if name in ("==", "!="):
            join = functools.partial(self.scalar, "&&" if name == "==" else "||", result, "integer")
            return (functools.reduce(join, lanes),)
        return lanes

    def built_in(self, name: str, node: n.Expression, values: Sequence[Value]) -> Value:
        """A function or a prefix operator that touches no memory."""
        nodes = [child for child in node.children() if isinstance(child, n.Expression)]
        kind, result, flat = self.kind_of(*nodes), node.type, [x for v in values for x in v]
        if name == "dot":
            return (self._dot(kind, *values),)
        if name == "transpose":
            return tuple(x for at in range(result.shape[0]) for x in flat[at :: result.shape[0]])
        if name == "outerProduct":
            return tuple(self.scalar("*", FLOAT, kind, a, b) for b in values[1] for a in values[0])
        if name == "mix" and nodes[2].type.scalar == "bool":
            return tuple(self.select(t, b, a, kind) for a, b, t in zip(*values, strict=True))
        if name in _WHOLE:
            plain, special = _WHOLE[name]
            work: Work = (kind, plain * len(values[0])), ("special", special)
            return self.parts(self.shared(name, None, flat, work), result)
        if name.startswith("pack"):
            return (self.shared(name, None, flat, (("conversion", len(flat)),)),)
        if name.startswith("unpack"):
            lanes = range(result.components)
            return tuple(self.shared(name, at, flat, (("conversion", 1),)) for at in lanes)
        return self._lanewise(_OPERATORS.get(name, name), result, kind, values)

    def _lanewise(self, name: str, result: Type, kind: str, values: Sequence[Value]) -> Value:
        count = max(map(len, values))
        lanes = zip(*(_spread(value, count) for value in values), strict=True)
        return tuple(self.scalar(name, result, kind, *lane) for lane in lanes)

    def _dot(self, kind: str, a: Value, b: Value) -> Any:
        products = self._lanewise("*", FLOAT, kind, [a, b])
        return functools.reduce(functools.partial(self.scalar, "+", FLOAT, kind), products)


def _is_constant(value: Any) -> bool:
    return not isinstance(value, Operation) or value.is_constant


def _spread(value: Value, count: int) -> Value:
    return (value * count)[:count] if len(value) < count else value[:count]


def _work(name: str, kind: str, operands: Sequence[Any]) -> Work:
    """The cost of one operation. Negation and `abs` of a float are free source modifiers."""
    is_modifier = len(operands) == 1 and name in ("+", "-", "abs") and kind != "integer"
    if name in _FREE or is_modifier:
        return ()
    if name in ("/", "%") and not _is_constant(operands[1]):
        return (("division" if kind == "integer" else "special", 1),)
    plain, special = _LANEWISE.get(name, (1, 0))
    return (kind, plain), ("special", special)
