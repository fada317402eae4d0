"""Inserting a counter at each data-dependent branch, and an address probe at each memory access.

The host works out what one run of each region does (cost_flow.py), so the shader only counts how
often each ran. Every group counts. A sample of groups also records which lanes ran together, and at
which addresses; private/cost.h describes how.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ...check.analysis import Analysis
from ...check.instrument import has_precisions, require_parsed
from ...check.memory import locate, packed
from ...check.tools import Tool
from ...check.wrapper import Wrapper
from ...errors import LimitError
from ...glsl.accesses import Access, path_of
from ...glsl.source import HOST, Line
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.types import UINT
from ..sources import SourceFile, files_of, is_user_code
from .cost_flow import Flow
from .cost_values import Operation, Point, Region

STRIPES, BUCKETS, LINE_BITS, LINE_BYTES = 64, 8, 20, 64


class Site(NamedTuple):
    """An access to a "buffer", to "shared" memory or to a "texture", of an argument with a `name`.

    Without a `probe`, all lanes have the same address.
    """

    space: str
    name: str
    nbytes: int
    probe: int | None


@dataclass(frozen=True, eq=False)
class StaticCost:
    """The work of one run of each region. Regions are numbered, each after its parent.

    `counters` has the counter of each region that has one, which is also the number of its probe.
    `statements` has (statement, line, region, copies). `source` is the uninstrumented text.
    """

    parents: list[int]
    counters: dict[int, int]
    probes: int
    work: dict[tuple[Line, int, Site | None], Counter[str]]
    statements: list[tuple[int, Line, int, int]]
    waits: dict[int, int]
    files: dict[str, SourceFile]
    source: str

    @property
    def counter_count(self) -> int:
        return max(self.counters.values()) + 1

    @property
    def record_words(self) -> int:
        return self.counter_count + BUCKETS * self.probes


@dataclass(frozen=True)
class CostTool(Tool):
    name, order, sees_built_ins = "cost", 9, True

    def rewrite(self, unit: n.Unit, plain: Analysis, wrapper: Wrapper) -> StaticCost:
        require_parsed(unit, "gb.debug.cost cannot read this, though the driver can")
        is_users = plain.shader.is_users
        is_shown = partial(is_user_code if is_users else _is_written, unit)
        try:
            flow = Flow(unit, has_precisions(unit), is_shown)
        except RecursionError:
            raise LimitError(f"{unit.source.name} is nested too deeply for gb.debug.cost") from None
        operations = list(flow.values.needed())
        probes = _Probes(plain, [*flow.counted])
        numbers = {region: at for at, region in enumerate(flow.regions)}
        work: dict[tuple[Line, int, Site | None], Counter[str]] = defaultdict(Counter)
        for own in operations:
            if own.work and own.line:
                site = probes.site(own.access) if own.access else None
                work[unit.source.line(own.line), numbers[own.region], site].update(dict(own.work))
        for own, kind in _fused(operations):
            work[unit.source.line(own.line), numbers[own.region], None][f"fused_{kind}"] += 1
        static = StaticCost(
            [numbers[region.parent or region] for region in flow.regions],
            {numbers[r]: probes.counters[r.point] for r in numbers if r.point in probes.counters},
            probes.count,
            dict(work),
            [
                (id(node), unit.source.line(node.line), numbers[region], copies)
                for (node, region), copies in flow.statements.items()
            ],
            {numbers[region]: depth for region, depth in _waits(operations, probes).items()},
            files_of(plain.shader) if is_users else {},
            plain.program.source,
        )
        probes.insert(unit)
        names = [f"gb_cost_count{at}" for at in range(static.counter_count)]
        wrapper.declarations += (f"highp uint {name} = 0u;" for name in (*names, *probes.offsets))
        sizes = {
            "STRIPES": STRIPES,
            "BUCKETS": BUCKETS,
            "LINE_BITS": LINE_BITS,
            "LINE_WORDS": LINE_BYTES // 4,
            "COUNTERS": len(names),
            "RECORD": static.record_words,
            "GROUP": math.prod(plain.program.reflection.local_size),
        }
        wrapper.include("cost.h", **{f"GB_COST_{name}": f"{size}u" for name, size in sizes.items()})
        wrapper.opening.append("gb_cost_begin();")
        wrapper.closing.append(f"gb_cost_end(uint[]({', '.join(names)}));")
        return static


def _is_written(unit: n.Unit, node: n.SyntaxNode) -> bool:
    return bool(node.line) and unit.source.line(node.line).file != HOST


def _end_iterations_with(expression: str, loop: n.Loop) -> None:
    """Have it evaluated where the body ends, and where a `continue` leads."""
    if loop.keyword == "do" and loop.condition:
        loop.condition = code(f"({expression}, {{0}})", loop.condition, like=loop.condition)
    else:
        step = code(f"({expression}, {{0}})", loop.step) if loop.step else code(expression)
        loop.keyword, loop.step = "for", step


def _fused(operations: list[Operation]) -> list[tuple[Operation, str]]:
    """The multiply-adds, each of which takes one instruction for its two operations."""
    products = {own for own in operations if own.name == "*"}
    found = []
    for own in operations:
        kind = own.work[0][0] if own.work and own.line else ""
        if own.name in ("+", "-") and kind.startswith("float"):
            product = next((x for x in own.operands if x in products), None)
            products.discard(product)
            found += [(own, kind)] * bool(product)
        elif own.name in ("fma", "mix") and kind:
            found.append((own, kind))
    return found


def _waits(operations: list[Operation], probes: _Probes) -> dict[Region, int]:
    """The longest chain of dependent loads in each stretch of code without a branch."""
    depths: dict[Operation, tuple[Region, int]] = {}
    waits: dict[Region, int] = {}
    for own in operations:
        region = own.region
        while region.parent and region.point not in probes.counters:
            region = region.parent
        before = (depths[x] for x in own.operands if x in depths)
        depth = max((count for other, count in before if other is region), default=0)
        if own.name in ("load", "atomic") and own.access:
            depth += probes.site(own.access).space != "shared"
            waits[region] = max(waits.get(region, 0), depth)
        depths[own] = region, depth
    return waits


class _Probes:
    def __init__(self, plain: Analysis, points: list[Point]) -> None:
        self.counters = {point: at for at, point in enumerate(points)}
        self.count, self.offsets = len(points), list[str]()
        self._plain = plain
        self._sites: dict[n.Expression, Site] = {}
        # For each index: the function that takes it, and the other arguments, up to the path.
        self._indices: dict[n.Expression, tuple[str, str]] = {}

    def site(self, node: n.Expression) -> Site:
        if node not in self._sites:
            self._sites[node] = self._new_site(Access(path_of(node), node, "read"))
        return self._sites[node]

    def _new_site(self, access: Access) -> Site:
        variable, kind = access.variable, access.whole.type
        name = variable.block.members[0].name if variable and variable.block else ""
        if kind.texture or not variable:
            return Site("texture", variable.name if variable else "", 0, None)
        is_shared = variable.has("shared")
        layout = packed(variable.type) if is_shared else self._plain.layouts.get(variable.name)
        moves, words = locate(layout, access.steps) if layout else ([], [0])
        lanes = {s.index for s in access.steps if isinstance(s, n.Index) and s.base.type.is_vector}
        known = sum(index.value * step for index, step in moves if index.value is not None)
        moves = [own for own in moves if own[0].value is None and own[0] not in lanes]
        before = f"{(next(iter(words), 0) + known) % 2**32}u"
        for index, stride in moves[:-1]:
            self.offsets.append(after := f"gb_cost_offset{len(self.offsets)}")
            self._indices[index] = "gb_cost_step", f"{stride}u, {before}, {after}"
            before = after
        for index, stride in moves[-1:]:
            self._indices[index] = "gb_cost_touch", f"{stride}u, {before}, {self.count}u, PATH"
            self.count += 1
        space, probe = "shared" if is_shared else "buffer", self.count - 1 if moves else None
        return Site(space, name.removesuffix("_ptr"), 4 * (kind.components or 1), probe)

    def insert(self, unit: n.Unit) -> None:
        """Insert the probes. A hash of the calls and iterations so far is passed along as
        `gb_path`.
        """
        paths: dict[n.SyntaxNode, str] = {}
        for item in unit.items:
            paths[item] = "0u"
            if isinstance(item, n.Function) and item.name != "main":
                item.parameters.append(n.Variable("gb_path", UINT, "highp uint", precision="highp"))
                paths[item] = "gb_path"
        for number, node in enumerate(n.walk(*unit.items)):
            for child in node.children():
                is_repeated = isinstance(node, n.Loop) and child not in node.start
                paths[child] = f"gb_path{number}" if is_repeated else paths[node]
        calls = [node for node in paths if isinstance(node, n.Call) and node.function]
        for number, call in enumerate(calls):
            call.arguments.append(n.Code(f"{paths[call]} * 0x632BE5ABu + {number}u", type=UINT))
        n.rewrite(unit, partial(self._change, paths))

    def _tick(self, role: str, node: n.SyntaxNode, path: str) -> str:
        at = self.counters.get(Point(role, node))
        return "" if at is None else f"gb_cost_count{at} += 1u + gb_cost_probe({at}u, {path}, 0u)"

    def _change(
        self, paths: dict[n.SyntaxNode, str], node: n.SyntaxNode
    ) -> n.SyntaxNode | list[n.SyntaxNode] | None:
        path, made = paths.get(node, ""), [node]
        if tick := self._tick("start", node, path):
            assert isinstance(node, n.Compound)
            node.statements.insert(0, n.Text(f"{tick};"))
        if isinstance(node, n.Loop):
            own = paths[node.body]
            node.body.statements.insert(0, n.Text(f"++{own};"))
            made.insert(0, n.Text(f"highp uint {own} = {path} * 0x85EBCA6Bu;"))
            if tick := self._tick("end", node, own):
                _end_iterations_with(tick, node)
        if tick := self._tick("after", node, path):
            made.append(n.Text(f"{tick};"))
        if not isinstance(node, n.Expression):
            return made if len(made) > 1 else None
        if tick := self._tick("value", node, path):
            return code(f"({tick}, {{0}})", node, like=node)
        if node in self._indices and node.type.name in ("int", "uint"):
            function, others = self._indices[node]
            return code(f"{function}({{0}}, {others.replace('PATH', path)})", node, like=node)
        return None
