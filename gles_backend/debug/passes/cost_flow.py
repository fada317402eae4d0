"""Abstract interpretation of statements, with calls inlined and short loops unrolled.

This finds the operations of each region, and the points where only a counter can tell how often a
region runs.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...glsl.accesses import enclosing, find_accesses, with_callees
from ...glsl.syntax import nodes as n
from .cost_expressions import Expressions, Variables, Way
from .cost_values import Operation, Point, Region, Value, Values

MAX_UNROLLED = 32  # iterations of one loop, as in Mesa
_MAX_COPIES = 1024  # of the body of nested loops


class _Exit(NamedTuple):
    """The state on one path to a merge point. `keyword` is that of the jump that leads there."""

    keyword: str
    variables: Variables
    value: Value = ()


class Flow(Expressions):
    """`counted` are the points that need a counter, and `statements` says where each one runs.

    Work on a line that is not `is_shown` belongs to the line that calls it.
    """

    def __init__(
        self, unit: n.Unit, has_precisions: bool, is_shown: Callable[[n.SyntaxNode], bool]
    ) -> None:
        functions = [function for function in unit.every(n.Function) if function.body]
        entry = unit.defined("main")
        assert entry and entry.body
        main = entry.body
        self.regions = [Region(Point("start", main), None)]
        self.counted = {self.regions[0].point: None}
        self.statements: Counter[tuple[n.SyntaxNode, Region]] = Counter()
        self.values, self.variables = Values(self.regions[0], has_precisions), {}
        self._is_shown, self._is_reached, self._copies = is_shown, True, 1
        self._exits: list[_Exit] = []  # the jumps that have not arrived yet
        self._written: dict[n.SyntaxNode, set[n.Variable | None]] = {}
        self._jumping = enclosing(functions, n.find(n.Jump, *functions), through_calls=False)
        for variable in unit.every(n.Variable):
            if variable.has("const"):
                self._declare(variable)
            elif not variable.has("uniform", "shared", "buffer"):
                (self._statement if variable.initialiser else self._declare)(variable)
        self._block(main)

    def branch(self, test: Any, ways: Sequence[Way]) -> Value:
        """Interpret the first of `ways` if `test` holds, else the second, or both if it varies."""
        values, varies = self.values, isinstance(test, Operation)
        region, line, before = values.region, values.line, self.variables
        values.roots.append(test)
        ends = []
        for point, follow in ways if varies else [ways[not test]]:
            if varies:
                self.variables, self._is_reached = dict(before), True
            if point:
                self._open(point, region, varies)
            with values.within(varies):
                value = follow() or ()
            ends += [_Exit("", self.variables, value)] * self._is_reached
            values.region, values.line = region, line
        return self._join(ends)

    def call(self, node: n.Call, function: n.Function) -> Value:
        values, given, outputs = self.values, {}, {}
        for parameter, argument in zip(function.parameters, node.arguments, strict=True):
            if parameter.has("out", "inout"):
                outputs[parameter] = self.reference(argument)
                given[parameter] = (
                    outputs[parameter].read() if parameter.has("inout") else self._unset(parameter)
                )
            else:
                given[parameter] = self.evaluate(argument)
        region, line, outer = values.region, values.line, self._exits
        self.variables.update(given)
        self._exits = []
        if function.body:
            with values.within(False):
                self._block(function.body)
        unset = self._unset(function.result)
        result = self._join([*self._exits, *[_Exit("", self.variables, unset)] * self._is_reached])
        values.region, values.line, self._exits, self._is_reached = region, line, outer, True
        for parameter, target in outputs.items():
            target.write(self.variables[parameter])
        return result or unset

    def _open(self, point: Point, parent: Region, is_counted: bool) -> None:
        self.values.region = Region(point, parent)
        self.regions.append(self.values.region)
        if is_counted:
            self.counted[point] = None

    def _unset(self, variable: n.Variable) -> Value:
        return (self.values.new("unknown"),) * (variable.type.components or 1)

    def _declare(self, node: n.Variable) -> None:
        unset = self._unset(node)
        value = self.evaluate(node.initialiser) if node.initialiser else unset
        self.variables[node] = (value + unset)[: max(len(unset), len(value))]

    def _join(self, ends: Sequence[_Exit]) -> Value:
        """Merge the variables of these paths, as phi nodes do, and continue from there."""

        def joined(options: Sequence[Value]) -> Value:
            if all(own is options[0] for own in options):
                return options[0]
            lanes = zip(*options, strict=False)
            return tuple(x[0] if len({*x}) == 1 else self.values.new("join", x) for x in lanes)

        self._is_reached = bool(ends)
        if len(ends) == 1:
            self.variables = ends[0].variables
        elif ends:
            self.variables = {
                name: joined([end.variables.get(name, value) for end in ends])
                for name, value in ends[0].variables.items()
            }
        return joined([end.value for end in ends]) if ends else ()

    def _arrive(self, keyword: str, since: int, *others: _Exit) -> bool:
        """Merge the current path with pending jumps of one kind. Returns whether there were any."""
        own = [jump for jump in self._exits[since:] if jump.keyword == keyword]
        self._exits[since:] = [jump for jump in self._exits[since:] if jump.keyword != keyword]
        self._join([*own, *others, *[_Exit("", self.variables)] * self._is_reached])
        return bool(own)

    def _block(self, block: n.Compound) -> None:
        for node in block.statements:
            if self._is_reached:
                self._statement(node)

    def _statement(self, node: n.SyntaxNode) -> None:
        values, region, pending = self.values, self.values.region, len(self._exits)
        is_inert = isinstance(node, n.Compound | n.Text | n.Struct | n.Precision | n.Function)
        if self._is_shown(node) and not is_inert:
            values.line = node.line
            if not isinstance(node, n.Variable) or node.initialiser:
                self.statements[node, region] += 1
        match node:
            case n.Expression():
                self.evaluate(node)
            case n.Variable():
                self._declare(node)
            case n.Compound():
                self._block(node)
            case n.If():
                self._if(node)
            case n.Loop():
                with values.within(False):
                    self._loop(node)
            case n.Switch():
                with values.within(True):
                    self._switch(node)
            case n.Jump():
                value = self.evaluate(node.result) if node.result else ()
                self._exits.append(_Exit(node.keyword, dict(self.variables), value))
                self._is_reached = False
        values.region = region
        if self._is_reached and node in self._jumping:
            self._open(Point("after", node), region, len(self._exits) > pending)
            values.scopes += [object()] * (len(self._exits) > pending)

    def _if(self, node: n.If) -> None:
        other: Way = None, lambda: None
        if isinstance(node.other, n.If):
            other = Point("value", node.other.condition), partial(self._else_if, node.other)
        elif node.other:
            other = Point("start", node.other), partial(self._block, node.other)
        chosen = Point("start", node.chosen), partial(self._block, node.chosen)
        self.branch(self.evaluate(node.condition)[0], [chosen, other])

    def _else_if(self, node: n.If) -> None:
        if self._is_shown(node):
            self.values.line = node.line
            self.statements[node, self.values.region] += 1
        self._if(node)

    def _switch(self, node: n.Switch) -> None:
        values, region, pending = self.values, self.values.region, len(self._exits)
        values.roots.append(selector := self.evaluate(node.selector)[0])
        cases = [case for case in node.body.statements if isinstance(case, n.Case)]
        labels = {case: case.label and self.evaluate(case.label)[0] for case in cases}
        varies = any(isinstance(own, Operation) for own in (selector, *labels.values()))
        wanted = selector if selector in labels.values() else None
        entry, depth, self._is_reached = self.variables, len(values.scopes) - 1, False
        for own in node.body.statements:
            if isinstance(own, n.Case):
                if varies or labels[own] == wanted:
                    values.scopes[depth:] = [object()]
                    self._arrive("", len(self._exits), _Exit("", dict(entry)))
                if self._is_reached:
                    self._open(Point("after", own), region, varies)
            elif self._is_reached:
                self._statement(own)
        may_skip = None not in labels.values() and (varies or wanted is None)
        self._arrive("break", pending, *[_Exit("", entry)] * may_skip)

    def _loop(self, node: n.Loop) -> None:
        for first in node.start:
            if isinstance(first, n.Variable):
                self._declare(first)
            elif isinstance(first, n.Expression):
                self.evaluate(first)
        values, pending, copies = self.values, len(self._exits), self._copies
        region, line, start = values.region, values.line, Point("start", node.body)
        iterations = self._iterations(node)
        if iterations is None:
            self._repeat(node)
            return
        self._copies *= iterations
        for _ in range(iterations):
            if self._is_reached:
                self._open(start, region, len(self._exits) > pending)
                depth = len(values.scopes)
                if self._iteration(node, pending):
                    values.scopes[depth:] = [object()] * (len(self._exits) > pending)
            if self._is_reached and node.step:
                values.line = line
                self.evaluate(node.step)
        self._copies = copies
        self._arrive("break", pending)

    def _repeat(self, node: n.Loop) -> None:
        """A loop that is not unrolled: a first test, then the body, the step and the next test."""
        values, pending, line = self.values, len(self._exits), self.values.line
        if node.condition and node.keyword != "do":
            values.roots.append(first := self.evaluate(node.condition)[0])
            if first is False:
                return
        carried = {
            name: tuple(values.new("join", [x]) for x in value)
            for name, value in self.variables.items()
            if name in self._written_in(node)
        }
        self.variables = self.variables | carried
        entry = dict(self.variables)
        values.scopes.append(object())
        self.writes += 1
        self._open(Point("start", node.body), values.region, True)
        self._iteration(node, pending)
        if self._is_reached:
            values.line = line
            if node.step:
                self.evaluate(node.step)
            if node.condition:
                values.roots.append(self.evaluate(node.condition)[0])
            for name, joins in carried.items():
                for join, last in zip(joins, self.variables[name], strict=False):
                    join.operands.append(last)
        self._is_reached = False
        self._arrive("break", pending, _Exit("", entry))

    def _iteration(self, node: n.Loop, pending: int) -> bool:
        """Interpret a loop's body, up to its step. Returns whether a `continue` leads there."""
        body = self.values.region
        self._block(node.body)
        parent = body if (continues := self._arrive("continue", pending)) else self.values.region
        if self._is_reached:  # with a `break` too, no other counter tells how many get here
            self._open(Point("end", node), parent, continues and len(self._exits) > pending)
        return continues

    def _written_in(self, node: n.SyntaxNode) -> set[n.Variable | None]:
        if node not in self._written:
            accesses = find_accesses(*with_callees(node))
            self._written[node] = {a.variable for a in accesses if a.mode in ("write", "update")}
        return self._written[node]

    def _iterations(self, node: n.Loop) -> int | None:
        """How often a `for` loop runs, if constants alone decide that and it is short."""
        if not (node.condition and node.step) or self._written_in(node.condition):
            return None
        calls = n.find(n.Call, node.condition, node.step)
        used = {
            a.variable
            for a in find_accesses(n.Compound([node.condition, node.step]))
            if a.mode != "length"
        }
        if (  # evaluating the header here must have no side effects
            any(own.function or own.name not in ("min", "max", "clamp") for own in calls)
            or any(own and own.has("buffer", "shared") for own in used)
            or used & self._written_in(node.body)
        ):
            return None
        before, self.variables, found = self.variables, dict(self.variables), None
        with self.values.within(True):
            for count in range(min(MAX_UNROLLED, _MAX_COPIES // self._copies) + 1):
                if (test := self.evaluate(node.condition)[0]) is not True:
                    found = count if test is False else None
                    break
                self.evaluate(node.step)
        self.variables = before
        return found
