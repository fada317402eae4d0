"""Turning the jumps that could pass a barrier into a flag, so that only conditions decide who
reaches one. barriers.py can then have the group vote on those conditions."""

from __future__ import annotations

import functools

from ...glsl.syntax import infer
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.types import BOOL, VOID
from .rewriting import declared

_WAYS = {"continue": 1, "break": 2, "return": 3}


def lower_jumps(function: n.Function, synchronizing: set[n.SyntaxNode]) -> None:
    """`synchronizing` holds the nodes that contain a barrier."""
    assert function.body
    lowering = _Lowering(function, synchronizing)
    if not lowering.ways:
        return
    n.rewrite(function, lowering.change)
    statements, result = function.body.statements, function.result
    statements.insert(0, n.Text("highp uint gb_way = 0u;"))
    if result.type != VOID:
        statements.insert(0, lowering.result)
        statements.append(n.Text("return gb_result;"))


def _going(line: int) -> n.Expression:
    return n.Code("(gb_way == 0u)", type=BOOL, line=line)


class _Lowering:
    """`ways` holds the kinds of flagged jump that may leave each statement."""

    def __init__(self, function: n.Function, synchronizing: set[n.SyntaxNode]) -> None:
        own = function.result
        specifier = declared(own.type, own.precision)
        self.result = n.Variable("gb_result", own.type, specifier, precision=own.precision)
        self.ways: dict[n.SyntaxNode, set[str]] = {}
        self._synchronizing = synchronizing
        # What lies in a loop or switch without barriers leaves that by a real `break` first.
        self._is_inner: set[n.SyntaxNode] = set()
        self._switch_bodies: set[n.SyntaxNode] = set()
        stack: list[tuple[n.SyntaxNode, n.SyntaxNode, n.SyntaxNode]] = [
            (function, function, function)
        ]
        while stack:
            node, loop, breakable = stack.pop()
            if breakable not in synchronizing:
                self._is_inner.add(node)
            if isinstance(node, n.Jump):
                target = {"continue": loop, "break": breakable}.get(node.keyword, function)
                if target in synchronizing and node.keyword in _WAYS:
                    self.ways[node] = {node.keyword}
            elif isinstance(node, n.Switch):
                self._switch_bodies.add(node.body)
            loop = node if isinstance(node, n.Loop) else loop
            breakable = node if isinstance(node, n.Loop | n.Switch) else breakable
            stack += ((child, loop, breakable) for child in node.children())

    def change(self, node: n.SyntaxNode) -> n.SyntaxNode | None:
        ways = set().union(*(self.ways.get(part, ()) for part in (node, *node.children())))
        if not ways:
            return None
        made: list[n.SyntaxNode] = [node]
        if isinstance(node, n.Jump):
            made = [n.Text(f"gb_way = {_WAYS[node.keyword]}u;")]
            if node.result:
                made.insert(0, infer.assign("=", infer.name(self.result), node.result, node.line))
        elif isinstance(node, n.Compound) and node not in self._is_inner:
            guard = self._guard_each if node in self._switch_bodies else self._guard_rest
            node.statements = guard(node.statements)
        elif isinstance(node, n.Loop | n.Switch) and node in self._synchronizing:
            if isinstance(node, n.Loop):
                _end_iterations(node, ways)
                ways -= {"continue"}
            made.append(n.Text(f"if (gb_way == {_WAYS['break']}u) gb_way = 0u;"))
            ways -= {"break"}
        if node in self._is_inner and isinstance(node, n.Jump | n.Loop | n.Switch):
            made.append(n.Text("if (gb_way != 0u) break;"))
        result = node if made == [node] else n.Compound(made, line=node.line)
        self.ways[result] = ways
        return result

    def _guard_rest(self, statements: list[n.SyntaxNode]) -> list[n.SyntaxNode]:
        rest: list[n.SyntaxNode] = []
        for statement in reversed(statements):
            if rest and self.ways.get(statement):
                rest = [n.If(_going(statement.line), n.Compound(rest[::-1]), line=statement.line)]
            rest.append(statement)
        return rest[::-1]

    def _guard_each(self, statements: list[n.SyntaxNode]) -> list[n.SyntaxNode]:
        """Labels cannot stand inside an `if`, and a later case may use an earlier's variable."""
        guarded: list[n.SyntaxNode] = []
        line = 0
        for statement in statements:
            guard = functools.partial(n.If, _going(line), line=line)
            if not line or isinstance(statement, n.Case | n.Struct | n.Precision):
                guarded.append(statement)
            elif not isinstance(statement, n.Variable):
                guarded.append(guard(n.Compound([statement])))
            elif statement.initialiser and not statement.initialiser.is_constant:
                guarded += statement, guard(n.Compound([infer.split_initialiser(statement)]))
            else:
                guarded.append(statement)
            line = statement.line if self.ways.get(statement) else line
        return guarded


def _end_iterations(loop: n.Loop, ways: set[str]) -> None:
    if "continue" in ways:
        reset = n.Text(f"if (gb_way == {_WAYS['continue']}u) gb_way = 0u;")
        loop.body = n.Compound([loop.body, reset], line=loop.body.line)
    if ways - {"continue"}:
        going = _going(loop.line)
        loop.condition = infer.binary("&&", going, loop.condition) if loop.condition else going
        if loop.step:
            step = code("({0}, true)", loop.step, like=going)
            loop.step = infer.binary("&&", _going(loop.line), step, loop.line)
