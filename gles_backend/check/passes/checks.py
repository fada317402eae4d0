"""What all the passes share: temporaries, and the notes in which an invocation keeps its faults.

A check is arithmetic on registers, with no branch and no access to memory, since llvmpipe's time
to compile grows with the square of those. Faults wait in a few slots until they are reported.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...glsl.accesses import reachable
from ...glsl.source import Line
from ...glsl.syntax import infer
from ...glsl.syntax import nodes as n
from ...glsl.syntax.types import Type
from ..sites import Site, is_allowed

SLOTS = 32
MAX_FLUSHES = 7  # each has its own accesses to memory
OWN = "gb_own_"

Steps = list[n.Expression]


@dataclass(eq=False, repr=False)
class Comma(n.Code):
    """Expressions that run in order, however the driver orders operands. The last is the value."""


@dataclass(eq=False, repr=False)
class _Note(n.Code):
    site: int = 0


def in_order(steps: Sequence[n.Expression], last: n.Expression) -> n.Expression:
    if not steps:
        return last
    return Comma("", [*steps, last], type=last.type, precision=last.precision)


def code(template: str, *arguments: n.Expression, like: n.Expression | None = None) -> n.Code:
    node = n.Code(template, list(arguments))
    if like:
        node.type, node.precision = like.type, like.precision
    return node


def declared(kind: Type, precision: str = "") -> str:
    """A type as it is written before a name."""
    return (
        f"{precision or 'highp'} {kind}" if kind.innermost.scalar not in ("", "bool") else str(kind)
    )


class Checks:
    """`declarations` go before the shader's own. `blind_spots` say what could not be checked,
    and `uncertain` names the images that may be written where no check sees it.
    """

    def __init__(self, unit: n.Unit) -> None:
        self.unit = unit
        self.functions = [root for root in reachable(unit) if isinstance(root, n.Function)]
        self.sites: dict[Site, int] = {}
        self.declarations: list[str] = []
        self.blind_spots: dict[str, None] = {}
        self.uncertain: set[str] = set()
        self.is_discarded: set[n.Node] = set()
        self._passes = 0
        _clear_names(unit)
        self._taken: Counter[str] = Counter()
        self._temporaries: dict[tuple[str, int], n.Variable] = {}

    def line(self, node: n.Node) -> Line:
        return self.unit.source.line(node.line)

    def number(self, site: Site) -> int:
        site = site._replace(name=site.name.removeprefix(OWN))
        return self.sites.setdefault(site, len(self.sites))

    def note(self, site: Site, failed: str, *facts: str) -> Steps:
        """`failed` and the facts, which are uints, have no side effects."""
        if is_allowed(site.kind, site.line):
            return []
        number = self.number(site)
        words = ", ".join([f"{number}u", *facts, "0u", "0u", "0u"][:4])
        return [_Note(f"({failed}, uvec4({words}))", site=number)]

    def temporary(self, kind: Type, precision: str = "") -> n.Name:
        """A variable that is free until the end of the present statement."""
        specifier = declared(kind, precision)
        self._taken[specifier] += 1
        name = f"gb_t{self._passes}_{len(self._temporaries)}"
        fresh = n.Variable(name, kind, specifier, precision=precision or "highp")
        return infer.name(self._temporaries.setdefault((specifier, self._taken[specifier]), fresh))

    def hold(self, value: n.Expression, steps: Steps, precision: str = "") -> n.Name:
        """Add a step that puts a value in a temporary."""
        held = self.temporary(value.type, precision or value.precision)
        while isinstance(value, Comma):  # side by side, lest a long sum nest as deep
            steps.append(Comma("", value.arguments[:-1]))
            value = value.arguments[-1]
        steps.append(code(f"{held.variable.name} = {{0}}", value))
        return held

    def transform(self, change: Callable[[Any, n.Function], n.Node | list[n.Node] | None]) -> None:
        """Rewrite every function that may run, and declare the temporaries that this takes."""
        self._passes += 1
        for function in self.functions:
            assert function.body
            self.is_discarded = set(_discarded(function))
            self._temporaries = {}

            def visit(node: n.Node, function: n.Function = function) -> Any:
                changed = change(node, function)
                if node in self.is_discarded or not isinstance(node, n.Expression):
                    self._taken.clear()
                return changed

            n.rewrite(function, visit)
            function.body.statements[:0] = self._temporaries.values()

    def finish(self) -> None:
        """Give each site a slot, and empty the slots where `main` would use one twice."""
        slots: dict[int, int] = {}
        for node in n.walk(*self.functions):
            if isinstance(node, _Note):
                slot = slots.setdefault(node.site, len(slots) % SLOTS)
                node.template = f"gb_note{slot}{node.template}"
            elif isinstance(node, n.Compound):
                node.statements = [x for own in node.statements for x in _separated(own)]
            elif isinstance(node, Comma):
                node.arguments = [x for own in node.arguments for x in _separated(own)]
                node.template = f"({', '.join(f'{{{at}}}' for at in range(len(node.arguments)))})"
        for function in self.functions:
            if function.name in ("main", "gb_main") and function.body:
                _add_flushes(function.body, slots)
        self.declarations[:0] = _slot_functions(min(len(slots), SLOTS))


def _clear_names(unit: n.Unit) -> None:
    """Rename what would clash with the checks' own names."""
    for node in n.walk(unit):
        for own in (node.result, *node.parameters) if isinstance(node, n.Function) else (node,):
            if isinstance(own, n.Variable) and not own.has("uniform", "buffer", "shared"):
                own.name = OWN * (own.name.startswith("gb_") and own.name != "gb_main") + own.name


def _discarded(function: n.Function) -> Iterator[n.Node]:
    for node in n.walk(function):
        if isinstance(node, n.Compound):
            yield from node.statements
        elif isinstance(node, n.Loop):
            yield from (*node.start, *filter(None, [node.step]))


def _separated(node: Any) -> Iterator[Any]:
    """The steps of a sequence, each of which keeps the line that it checks."""
    stack = [node]
    while stack:
        if isinstance(step := stack.pop(), Comma):
            stack += step.arguments[::-1]
        else:
            step.line = step.line or node.line
            yield step


def _add_flushes(body: n.Compound, slots: dict[int, int]) -> None:
    """Only outside loops: a flush is a loop itself, and llvmpipe rations their turns."""
    owners: dict[int, int] = {}
    flushes: set[n.Node] = set()
    stack: list[n.Node] = [body]
    while stack and len(flushes) < MAX_FLUSHES:
        node = stack.pop()
        if isinstance(node, n.Compound):
            stack += node.statements[::-1]
        elif isinstance(node, n.If):
            stack += filter(None, [node.other, node.chosen])
        else:
            own = {slots[x.site]: x.site for x in n.walk(node) if isinstance(x, _Note)}
            if any(owners.get(slot, site) != site for slot, site in own.items()):
                flushes.add(node)
                owners.clear()
            owners.update(own)
    n.rewrite(body, lambda node: [n.Text("gb_flush();"), node] if node in flushes else None)


def _slot_functions(count: int) -> list[str]:
    if not count:
        return ["void gb_flush() {}"]
    slots = range(count)
    each = (
        (
            f"highp uint gb_count{n} = 0u; highp uvec4 gb_facts{n} = uvec4(0u);",
            f"bool gb_note{n}(bool gb_failed, highp uvec4 gb_new) "
            f"{{ return GB_NOTE(gb_count{n}, gb_facts{n}); }}",
        )
        for n in slots
    )
    return [
        *itertools.chain(*each),
        "void gb_flush() {",
        f"highp uint gb_any = {' | '.join(f'gb_count{n}' for n in slots)};",
        f"for (highp uint gb_k = 0u; gb_k < min(gb_any, 1u) * {count}u; ++gb_k) {{",
        "highp uint gb_count = 0u, gb_is; highp uvec4 gb_facts = uvec4(0u);",
        *(f"GB_PICK({n}u, gb_count{n}, gb_facts{n});" for n in slots),
        "gb_report(gb_count, gb_facts); }",
        *(f"gb_count{n} = 0u; gb_facts{n} = uvec4(0u);" for n in slots),
        "}",
    ]
