"""Range analysis: static lower and upper bounds of integer expressions.

A check that cannot fail is left out. That keeps short loops small enough for the driver to unroll.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from ...glsl.accesses import Access, find_accesses
from ...glsl.shader import Triple
from ...glsl.syntax import nodes as n

Range = tuple[int, int]
_LIMITS = {"int": (-(2**31), 2**31 - 1), "uint": (0, 2**32 - 1)}


def writes_by_variable(roots: Sequence[n.SyntaxNode]) -> dict[n.Variable | None, list[Access]]:
    writes = defaultdict(list)
    for access in find_accesses(*roots):
        if access.mode not in ("read", "length"):
            writes[access.variable].append(access)
    return writes


class Ranges:
    def __init__(self, functions: Sequence[n.Function], local_size: Triple) -> None:
        self._local_size = local_size
        self._writes = writes_by_variable(functions)
        self._known: dict[n.SyntaxNode, Range] = {}
        self._conditions: dict[object, n.Loop] = {
            x.condition: x for x in n.find(n.Loop, *functions)
        }
        for function in functions:
            n.rewrite(function, self._visit)

    def is_within(self, node: n.Expression, low: int, high: int) -> bool:
        """Whether every component is known to lie from `low` to `high`, inclusive."""
        if node.value is not None:
            lanes = node.value if isinstance(node.value, tuple) else (node.value,)
            return all(low <= lane <= high for lane in lanes)
        found = self._known.get(node)
        return found is not None and low <= found[0] and found[1] <= high

    def _visit(self, node: n.SyntaxNode) -> None:
        if isinstance(node, n.Variable) and node.initialiser and not self._writes[node]:
            self._keep(node, self._known.get(node.initialiser))
        elif isinstance(node, n.Expression) and str(node.type) in _LIMITS:
            self._keep(node, self._of(node))
        if loop := self._conditions.get(node):
            self._count(loop)

    def _keep(self, node: n.Variable | n.Expression, found: Range | None) -> None:
        low, high = _LIMITS.get(str(node.type), (0, -1))
        if node.precision in n.LOW_PRECISIONS:
            high = min(high, 127)
        if found and low <= found[0] <= found[1] <= high:
            self._known[node] = found

    def _count(self, loop: n.Loop) -> None:
        """In `for (i = a; i < b; i += c)`, `i` lies between a and b once the condition has held."""
        test, step = loop.condition, loop.step
        if not (isinstance(test, n.Binary) and isinstance(test.left, n.Name)):
            return
        counter, bound = test.left.variable, self._known.get(test.right)
        first = counter.initialiser and self._known.get(counter.initialiser)
        is_own = counter in loop.start and [w.user for w in self._writes[counter]] == [step]
        if not (is_own and first and bound and test.operator in ("<", "<=")):
            return
        rises = isinstance(step, n.Step) and step.operator == "++"
        if isinstance(step, n.Assign) and step.operator == "+=" and step.source.value is not None:
            rises = 0 <= step.source.value < 2**30
        if rises and bound[1] < 2**30:
            self._keep(counter, (first[0], bound[1] - (test.operator == "<")))

    def _of(self, node: n.Expression) -> Range | None:
        if node.value is not None:
            return node.value, node.value
        match node:
            case n.Name(variable=n.Variable(name="gl_LocalInvocationIndex")):
                return 0, math.prod(self._local_size) - 1
            case n.Name():
                return self._known.get(node.variable)
            case n.Swizzle(base=n.Name(variable=n.Variable(name="gl_LocalInvocationID"))):
                return 0, self._local_size[node.lanes[0] % 3] - 1
            case n.Construct(arguments=[only]):
                return self._known.get(only)
            case n.Binary():
                whole = _LIMITS[node.type.name]
                a, b = (self._known.get(side, whole) for side in (node.left, node.right))
                return _operate(node.operator, a, b)
        return None


def _operate(operator: str, a: Range, b: Range) -> Range | None:
    if operator == "+":
        return a[0] + b[0], a[1] + b[1]
    if operator == "-":
        return a[0] - b[1], a[1] - b[0]
    if operator == "&" and b[0] >= 0:
        return 0, b[1]
    if min(a[0], b[0]) < 0:
        return None
    if operator == "*":
        return a[0] * b[0], a[1] * b[1]
    if operator in ("/", "%") and b[0] > 0:
        return (a[0] // b[1], a[1] // b[0]) if operator == "/" else (0, b[1] - 1)
    return (a[0] >> b[1], a[1] >> b[0]) if operator == ">>" and b[1] < 32 else None
