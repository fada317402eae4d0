"""Lowering `return`, `break` and `continue` to a flag, where they could skip a barrier.

Afterwards only conditions decide which invocations reach a barrier, and barriers.py can have the
group vote on those conditions.
"""

from __future__ import annotations

import functools

from ...glsl.syntax import infer
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.types import BOOL, VOID
from .rewriting import declared

_JUMP_CODES = {"continue": 1, "break": 2, "return": 3}


def lower_jumps(function: n.Function, synchronizing: set[n.SyntaxNode]) -> None:
    """`synchronizing` holds the nodes that contain a barrier."""
    assert function.body
    lowering = _Lowering(function, synchronizing)
    if not lowering.jumps:
        return
    n.rewrite(function, lowering.change)
    statements, result = function.body.statements, function.result
    statements.insert(0, n.Text("highp uint gb_jump = 0u;"))
    if result.type != VOID:
        statements.insert(0, lowering.result)
        statements.append(n.Text("return gb_result;"))


def _no_jump(line: int) -> n.Expression:
    return n.Code("(gb_jump == 0u)", type=BOOL, line=line)


class _Lowering:
    """`jumps` has, for each statement, the keywords of the lowered jumps that may leave it."""

    def __init__(self, function: n.Function, synchronizing: set[n.SyntaxNode]) -> None:
        own = function.result
        specifier = declared(own.type, own.precision)
        self.result = n.Variable("gb_result", own.type, specifier, precision=own.precision)
        self.jumps: dict[n.SyntaxNode, set[str]] = {}
        self._synchronizing = synchronizing
        # Inside a loop or switch without barriers, a jump first leaves that with a real `break`.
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
                if target in synchronizing and node.keyword in _JUMP_CODES:
                    self.jumps[node] = {node.keyword}
            elif isinstance(node, n.Switch):
                self._switch_bodies.add(node.body)
            loop = node if isinstance(node, n.Loop) else loop
            breakable = node if isinstance(node, n.Loop | n.Switch) else breakable
            stack += ((child, loop, breakable) for child in node.children())

    def change(self, node: n.SyntaxNode) -> n.SyntaxNode | None:
        jumps = set().union(*(self.jumps.get(part, ()) for part in (node, *node.children())))
        if not jumps:
            return None
        made: list[n.SyntaxNode] = [node]
        if isinstance(node, n.Jump):
            made = [n.Text(f"gb_jump = {_JUMP_CODES[node.keyword]}u;")]
            if node.result:
                made.insert(0, infer.assign("=", infer.name(self.result), node.result, node.line))
        elif isinstance(node, n.Compound) and node not in self._is_inner:
            guard = self._guard_each if node in self._switch_bodies else self._guard_rest
            node.statements = guard(node.statements)
        elif isinstance(node, n.Loop | n.Switch) and node in self._synchronizing:
            if isinstance(node, n.Loop):
                _end_iterations(node, jumps)
                jumps -= {"continue"}
            made.append(n.Text(f"if (gb_jump == {_JUMP_CODES['break']}u) gb_jump = 0u;"))
            jumps -= {"break"}
        if node in self._is_inner and isinstance(node, n.Jump | n.Loop | n.Switch):
            made.append(n.Text("if (gb_jump != 0u) break;"))
        result = node if made == [node] else n.Compound(made, line=node.line)
        self.jumps[result] = jumps
        return result

    def _guard_rest(self, statements: list[n.SyntaxNode]) -> list[n.SyntaxNode]:
        rest: list[n.SyntaxNode] = []
        for statement in reversed(statements):
            if rest and self.jumps.get(statement):
                rest = [n.If(_no_jump(statement.line), n.Compound(rest[::-1]), line=statement.line)]
            rest.append(statement)
        return rest[::-1]

    def _guard_each(self, statements: list[n.SyntaxNode]) -> list[n.SyntaxNode]:
        """Guard a switch's statements one by one, leaving labels and declarations unguarded.

        A label cannot be inside an `if`, and a later case may use the variable of an earlier one.
        """
        guarded: list[n.SyntaxNode] = []
        line = 0
        for statement in statements:
            guard = functools.partial(n.If, _no_jump(line), line=line)
            if not line or isinstance(statement, n.Case | n.Struct | n.Precision):
                guarded.append(statement)
            elif not isinstance(statement, n.Variable):
                guarded.append(guard(n.Compound([statement])))
            elif statement.initialiser and not statement.initialiser.is_constant:
                guarded += statement, guard(n.Compound([infer.split_initialiser(statement)]))
            else:
                guarded.append(statement)
            line = statement.line if self.jumps.get(statement) else line
        return guarded


def _end_iterations(loop: n.Loop, jumps: set[str]) -> None:
    if "continue" in jumps:
        reset = n.Text(f"if (gb_jump == {_JUMP_CODES['continue']}u) gb_jump = 0u;")
        loop.body = n.Compound([loop.body, reset], line=loop.body.line)
    if jumps - {"continue"}:
        no_jump = _no_jump(loop.line)
        loop.condition = infer.binary("&&", no_jump, loop.condition) if loop.condition else no_jump
        if loop.step:
            step = code("({0}, true)", loop.step, like=no_jump)
            loop.step = infer.binary("&&", _no_jump(loop.line), step, loop.line)
