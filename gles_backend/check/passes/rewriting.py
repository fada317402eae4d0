"""What every instrumenting pass needs: temporaries, comma sequences and pieces of GLSL."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...glsl.accesses import expression_statements, reachable
from ...glsl.source import Line
from ...glsl.syntax import infer
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.printer import text_of
from ...glsl.syntax.types import Type

Steps = list[n.Expression]


@dataclass(eq=False, repr=False)
class _Sequence(n.Code):
    """A comma expression, which fixes the order of evaluation. The last step is its value."""


def in_order(steps: Sequence[n.Expression], last: n.Expression) -> n.Expression:
    if not steps:
        return last
    return _Sequence("", [*steps, last], type=last.type, precision=last.precision)


def declared(kind: Type, precision: str = "") -> str:
    """A type as it is written before a name."""
    return (
        f"{precision or 'highp'} {kind}" if kind.innermost.scalar not in ("", "bool") else str(kind)
    )


def components(value: n.Expression) -> list[tuple[str, str]]:
    """The text and the scalar type of each component of a value that has no side effects."""

    def within(text: str, kind: Type) -> Iterator[tuple[str, str]]:
        for name, member in kind.members.items():
            yield from within(f"{text}.{name}", member.type)
        for at in range(kind.count or 0):
            yield from within(f"{text}[{at}]", kind.part)
        if kind.is_scalar:
            yield text, kind.scalar

    return list(within(text_of(code("{0}", value)), value.type))


def bits_of(text: str, scalar: str) -> str:
    return f"gb_bits({text})" if scalar == "float" else f"uint({text})"


class Rewriter:
    """Runs passes over the reachable `functions`. Call `finish` before printing the tree.

    The names of its temporaries start with `prefix`. During a pass, `is_discarded` holds the
    expressions whose value nothing uses.
    """

    def __init__(self, unit: n.Unit, prefix: str) -> None:
        self.unit, self._prefix = unit, prefix
        self.functions = [root for root in reachable(unit) if isinstance(root, n.Function)]
        self.is_discarded: set[n.SyntaxNode] = set()
        self._passes = 0
        self._taken: Counter[str] = Counter()
        self._temporaries: dict[tuple[str, int], n.Variable] = {}

    def line(self, node: n.SyntaxNode) -> Line:
        return self.unit.source.line(node.line)

    def temporary(self, kind: Type, precision: str = "") -> n.Name:
        """A temporary that nothing else uses until the end of the current statement."""
        specifier = declared(kind, precision)
        self._taken[specifier] += 1
        name = f"{self._prefix}{self._passes}_{len(self._temporaries)}"
        fresh = n.Variable(name, kind, specifier, precision=precision or "highp")
        return infer.name(self._temporaries.setdefault((specifier, self._taken[specifier]), fresh))

    def hold(self, value: n.Expression, steps: Steps, precision: str = "") -> n.Name:
        """Add a step that puts a value in a temporary."""
        held = self.temporary(value.type, precision or value.precision)
        while isinstance(value, _Sequence):  # flatten it, or a long sum would nest as deep
            steps.append(_Sequence("", value.arguments[:-1]))
            value = value.arguments[-1]
        steps.append(code(f"{held.variable.name} = {{0}}", value))
        return held

    def assign(self, value: n.Expression, steps: Steps, precision: str = "") -> n.Name:
        """Like `hold`, but with a real assignment node, which the checks can analyze later."""
        held = self.temporary(value.type, precision or value.precision)
        held.line = value.line
        steps.append(infer.assign("=", copy.copy(held), value, value.line))
        return held

    def transform(
        self, change: Callable[[Any, n.Function], n.SyntaxNode | list[n.SyntaxNode] | None]
    ) -> None:
        """Rewrite every function that may run, and declare the temporaries that this takes."""
        self._passes += 1
        for function in self.functions:
            assert function.body
            self.is_discarded = set(expression_statements(function))
            self._temporaries = {}

            def visit(node: n.SyntaxNode, function: n.Function = function) -> Any:
                changed = change(node, function)
                if node in self.is_discarded or not isinstance(node, n.Expression):
                    self._taken.clear()
                return changed

            n.rewrite(function, visit)
            function.body.statements[:0] = self._temporaries.values()

    def finish(self) -> None:
        for node in n.walk(*self.functions):
            if isinstance(node, n.Compound):
                node.statements = [x for own in node.statements for x in _separated(own)]
            elif isinstance(node, _Sequence):
                node.arguments = [x for own in node.arguments for x in _separated(own)]
                node.template = f"({', '.join(f'{{{at}}}' for at in range(len(node.arguments)))})"


def _separated(node: Any) -> Iterator[Any]:
    """Flatten nested sequences. A step without a line gets that of the whole."""
    stack = [node]
    while stack:
        if isinstance(step := stack.pop(), _Sequence):
            stack += step.arguments[::-1]
        else:
            step.line = step.line or node.line
            yield step
