"""Splitting a shader into phases between barriers. Accesses in different phases cannot race."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...glsl.accesses import Access, enclosing
from ...glsl.syntax import nodes as n
from .barriers import is_barrier

_RETRIES = ("atomicCompSwap", "atomicMin", "atomicMax")


class Phases:
    """Classifies accesses by their phases. Jumps past barriers must have been lowered already.

    `read_only` has the reads of shared variables that nothing writes in the same phase.
    `early_reads` has the reads that only prepare or avoid a later atomic, as in a loop around
    atomicCompSwap; they count as atomics. `before_barrier` has the accesses that a barrier may
    follow.
    """

    def __init__(self, functions: Sequence[n.Function], accesses: Sequence[Access]) -> None:
        self._synchronizing = enclosing(functions, filter(is_barrier, n.walk(*functions)))
        self._merged: dict[object, object] = {}
        self._parts: list[tuple[object, n.SyntaxNode]] = []
        self._ended: list[object] = []  # the phases that may end in a barrier
        for function in functions:
            if function in self._synchronizing or function.name == "main":
                self._merge(self._flow(function.body, (function, "entry")), (function, "exit"))
        shared = {a.path[0]: a for a in accesses if a.variable and a.variable.has("shared")}
        self.read_only = {access for access in shared.values() if access.mode == "read"}
        self.early_reads: set[Access] = set()
        phases = defaultdict(list)
        for phase, node in self._parts:
            phases[self._find(phase)].append(node)
        ended = [node for phase in set(map(self._find, self._ended)) for node in phases[phase]]
        early = set(self._reached(ended))
        self.before_barrier = {access for access in accesses if access.path[0] in early}
        for roots in phases.values():
            own = [shared[node] for node in self._reached(roots) if node in shared]
            written = {access.variable for access in own if access.mode not in ("read", "length")}
            self.read_only -= {access for access in own if access.variable in written}
            retries = (a for a in own if a.mode == "atomic" and a.user.name in _RETRIES)  # type: ignore[attr-defined]
            last = {a.variable: a.user.line for a in sorted(retries, key=lambda a: a.user.line)}
            reads = (access for access in own if access.mode == "read")
            self.early_reads.update(a for a in reads if a.whole.line <= last.get(a.variable, 0))

    def _reached(self, roots: list[n.SyntaxNode]) -> Iterator[n.SyntaxNode]:
        called: set[n.SyntaxNode] = set()
        for root in roots:
            for node in n.walk(root):
                yield node
                callee = node.function if isinstance(node, n.Call) else None
                if callee and callee not in self._synchronizing and callee not in called:
                    called.add(callee)
                    roots.append(callee)

    def _find(self, phase: object) -> object:
        path = []
        while phase in self._merged:
            path.append(phase)
            phase = self._merged[phase]
        self._merged.update(dict.fromkeys(path, phase))
        return phase

    def _merge(self, first: object, second: object) -> object:
        first, second = self._find(first), self._find(second)
        if first != second:
            self._merged[first] = second
        return second

    def _flow(self, node: n.SyntaxNode | None, phase: object) -> object:
        """The phase at the end of a statement that starts in `phase`."""
        if node is None:
            return phase
        if is_barrier(node):
            self._ended.append(phase)
            return node
        if node not in self._synchronizing:
            self._parts.append((phase, node))
            return phase
        if isinstance(node, n.Compound):
            for statement in node.statements:
                phase = self._flow(statement, phase)
            return phase
        if isinstance(node, n.Loop) and node.condition not in self._synchronizing:
            for statement in node.start:
                phase = self._flow(statement, phase)
            last = self._flow(node.step, self._flow(node.body, self._flow(node.condition, phase)))
            return self._merge(phase, last)
        calls = [call for call in n.find(n.Call, node) if call in self._synchronizing]
        if calls == [node] and (callee := calls[0].function):
            self._parts += (phase, node), ((callee, "exit"), node)
            self._merge(phase, (callee, "entry"))
            return callee, "exit"
        # Anything else conservatively merges all the phases that start or end in it.
        self._ended.append(phase)
        self._parts.append((phase, node))
        for callee in filter(None, (call.function for call in calls)):
            self._merge(self._merge(phase, (callee, "entry")), (callee, "exit"))
        return phase
