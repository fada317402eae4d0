"""Inserting a coverage bit for each basic block and each outcome of a branch.

An invocation keeps its bits in registers. At its end it ORs the new ones into the report, so nearly
all invocations only load one word for every 32 bits.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ...check.analysis import Analysis
from ...check.tools import Tool
from ...check.wrapper import Wrapper
from ...errors import warn
from ...glsl.accesses import enclosing
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ..sources import SourceFile, files_of, is_user_code


class Point(NamedTuple):
    """A statement or, with a `way`, a branch. `number` tells it from others on its line."""

    file: str
    line: int
    number: int
    way: str
    bit: int


@dataclass(frozen=True, eq=False)
class Points:
    files: dict[str, SourceFile]
    points: list[Point]
    words: int


@dataclass(frozen=True)
class CoverageTool(Tool):
    name, order = "coverage", 0

    def rewrite(self, unit: n.Unit, plain: Analysis, wrapper: Wrapper) -> Points:
        for unparsed in unit.unparsed[:1]:
            warn(f"coverage leaves out what it cannot read: {unparsed.error}")
        marker = _Marker(unit)
        words = -(-marker.bits // 32)
        wrapper.declarations += (f"highp uint gb_seen{k} = 0u;" for k in range(words))
        wrapper.declarations += marker.functions
        wrapper.include("coverage.h")
        wrapper.closing += (f"gb_cover({k}u, gb_seen{k});" for k in range(words))
        return Points(files_of(plain.shader), marker.points, words)


def _setting(bit: int, test: str = "true") -> str:
    return f"gb_seen{bit // 32} |= {test} ? {1 << bit % 32}u : 0u;"


class _Marker:
    """Inserts the bits. A constant condition is not a branch, since macros are full of them."""

    def __init__(self, unit: n.Unit) -> None:
        self.bits, self.points, self.functions = 0, list[Point](), list[str]()
        self._unit = unit
        self._numbers: Counter[tuple[str, int, bool]] = Counter()
        self._counted: set[tuple[int, int]] = set()
        functions = [f for f in unit.every(n.Function) if f.body and is_user_code(unit, f)]
        self._jumping = enclosing(functions, n.find(n.Jump, *functions), through_calls=False)
        # The bit that is set whenever a statement starts, if there is one yet.
        self._entries: dict[n.SyntaxNode | None, int | None] = {}
        for node in list(n.walk(*functions)):
            if isinstance(node, n.Compound):
                self._block(node)
            elif isinstance(node, n.If | n.Conditional | n.Loop):
                self._branch(node)
            elif isinstance(node, n.Switch):
                self._switch(node)

    def _new_bit(self) -> int:
        self.bits += 1
        return self.bits - 1

    def _add(self, node: n.SyntaxNode, bits: dict[str, int]) -> None:
        if is_user_code(self._unit, node):
            line = self._unit.source.line(node.line)
            self._numbers[key := (line.file, line.number, "" in bits)] += 1
            number = self._numbers[key] - 1
            self.points += (Point(line.file, line.number, number, *own) for own in bits.items())

    def _statement(self, node: n.SyntaxNode, bit: int) -> None:
        """Statements on one line and in one basic block, such as a macro's, count as one."""
        if (node.line, bit) not in self._counted:
            self._counted.add((node.line, bit))
            self._add(node, {"": bit})

    def _block(self, block: n.Compound) -> None:
        bit, statements = self._entries.get(block), list[n.SyntaxNode]()
        for node in block.statements:
            is_inert = isinstance(node, n.Case | n.Struct | n.Precision | n.Text | n.Function) or (
                isinstance(node, n.Variable)
                and (not node.initialiser or (node.has("const") and node.initialiser.is_constant))
            )
            if not (is_inert or isinstance(node, n.Compound)):
                if bit is None:
                    statements.append(n.Text(_setting(bit := self._new_bit())))
                self._statement(node, bit)
            self._entries[node] = bit
            statements.append(node)
            if isinstance(node, n.Case | n.Unparsed) or node in self._jumping:
                bit = None
        block.statements = statements

    def _branch(self, node: n.If | n.Conditional | n.Loop) -> None:
        entry, test = self._entries.get(node), node.condition
        if test and not test.is_constant:
            taken, passed, name = self._new_bit(), self._new_bit(), f"gb_branch{self.bits}"
            self._add(test if isinstance(node, n.Loop) else node, {"true": taken, "false": passed})
            settings = f"{_setting(taken, 'gb_c')} {_setting(passed, '!gb_c')}"
            self.functions.append(f"bool {name}(bool gb_c) {{ {settings} return gb_c; }}")
            node.condition = code(f"{name}({{0}})", test, like=test)
            ways: tuple[int | None, int | None] = taken, passed
        else:
            ways = (entry if not test or test.value else None), None
        if isinstance(node, n.Loop):
            self._entries[node.body] = entry if node.keyword == "do" else ways[0]
        elif isinstance(node, n.If):
            self._entries[node.chosen], self._entries[node.other] = ways
            if isinstance(node.other, n.If) and ways[1] is None:
                node.other = n.Compound([node.other], line=node.other.line)
                self._block(node.other)
            elif isinstance(node.other, n.If) and ways[1] is not None:
                self._statement(node.other, ways[1])

    def _switch(self, node: n.Switch) -> None:
        """Test the selector's value, so that falling through into a case does not count."""
        cases = [case for case in node.body.statements if isinstance(case, n.Case)]
        values, kind = [case.label.value for case in cases if case.label], node.selector.type
        if node.selector.is_constant or None in values or kind.name not in ("int", "uint"):
            return
        tests = {f"case {value}": f"uint(gb_s) == {value % 2**32}u" for value in values}
        tests["default"] = f"!({' || '.join(tests.values()) or 'false'})"
        bits = {way: self._new_bit() for way in tests}
        self._add(node, bits)
        name, settings = f"gb_switch{self.bits}", (_setting(bits[w], tests[w]) for w in tests)
        self.functions.append(
            f"highp {kind} {name}(highp {kind} gb_s) {{ {' '.join(settings)} return gb_s; }}"
        )
        node.selector = code(f"{name}({{0}})", node.selector, like=node.selector)
