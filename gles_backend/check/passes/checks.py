"""What all checks share: the slots in registers where an invocation records its faults.

A check is arithmetic on registers, with no branch and no memory access, since llvmpipe's compile
time grows with the square of their number. A flush writes the slots to the report buffer.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from ...glsl.syntax import nodes as n
from ..sites import Site, is_allowed
from .rewriting import Rewriter, Steps

SLOTS = 32
MAX_FLUSHES = 7  # each flush adds memory accesses, which are slow to compile
OWN = "gb_own_"


@dataclass(eq=False, repr=False)
class _Note(n.Code):
    site: int = 0


class Checks(Rewriter):
    """The state that the checking passes share.

    `declarations` go before the shader's own. `blind_spots` say what could not be checked, and
    `uncertain` names the images that may be written where no check sees it.
    """

    def __init__(self, unit: n.Unit) -> None:
        super().__init__(unit, "gb_t")
        self.sites: dict[Site, int] = {}
        self.declarations: list[str] = []
        self.blind_spots: dict[str, None] = {}
        self.uncertain: set[str] = set()
        _clear_names(unit)

    def number(self, site: Site) -> int:
        site = site._replace(name=site.name.removeprefix(OWN))
        return self.sites.setdefault(site, len(self.sites))

    def note(self, site: Site, failed: str, *facts: str) -> Steps:
        """Record a fault if `failed`, with up to three uints. None may have side effects."""
        if is_allowed(site.kind, site.line):
            return []
        number = self.number(site)
        words = ", ".join([f"{number}u", *facts, "0u", "0u", "0u"][:4])
        return [_Note(f"({failed}, uvec4({words}))", site=number)]

    def finish(self) -> None:
        """Assign each site a slot, and flush the slots wherever `main` would reuse one."""
        super().finish()
        slots: dict[int, int] = {}
        for note in n.find(_Note, *self.functions):
            slot = slots.setdefault(note.site, len(slots) % SLOTS)
            note.template = f"gb_note{slot}{note.template}"
        for function in self.functions:
            if function.name in ("main", "gb_main") and function.body:
                _add_flushes(function.body, slots)
        self.declarations[:0] = _slot_functions(min(len(slots), SLOTS))


def _clear_names(unit: n.Unit) -> None:
    """Rename the author's variables that start with `gb_`. Those that passes made have no line."""
    for node in n.walk(unit):
        for own in (node.result, *node.parameters) if isinstance(node, n.Function) else (node,):
            if (
                isinstance(own, n.Variable)
                and own.line
                and not own.has("uniform", "buffer", "shared")
            ):
                own.name = OWN * (own.name.startswith("gb_") and own.name != "gb_main") + own.name


def _add_flushes(body: n.Compound, slots: dict[int, int]) -> None:
    """Flush only outside loops: a flush is a loop itself, and llvmpipe caps loop iterations."""
    owners: dict[int, int] = {}
    flushes: set[n.SyntaxNode] = set()
    stack: list[n.SyntaxNode] = [body]
    while stack and len(flushes) < MAX_FLUSHES:
        node = stack.pop()
        if isinstance(node, n.Compound):
            stack += node.statements[::-1]
        elif isinstance(node, n.If):
            stack += filter(None, [node.other, node.chosen])
        else:
            own = {slots[x.site]: x.site for x in n.find(_Note, node)}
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
