"""Which values may depend on which, whatever the order of the statements."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...glsl.accesses import Access
from ...glsl.syntax import nodes as n


class Dataflow:
    def __init__(self, functions: Sequence[n.Function], accesses: Sequence[Access]) -> None:
        self._users: dict[n.SyntaxNode, list[n.SyntaxNode]] = defaultdict(list)
        for function in functions:
            for node in n.walk(function):
                for source, user in _flows(node, function):
                    self._users[source].append(user)
        for access in accesses:
            if access.variable and access.mode in ("write", "update"):
                self._users[access.parameter or access.user].append(access.variable)

    def following(self, sources: Iterable[n.SyntaxNode]) -> set[n.SyntaxNode]:
        """These, and the expressions and variables whose values may come from them."""
        found = set(pending := list(sources))
        while pending:
            users = [user for user in self._users.get(pending.pop(), ()) if user not in found]
            found.update(users)
            pending += users
        return found


def _flows(node: n.SyntaxNode, function: n.Function) -> list[tuple[n.SyntaxNode, n.SyntaxNode]]:
    match node:
        case n.Name():
            return [(node.variable, node)]
        case n.Field():
            return [(node.member, node), (node.base, node)]
        case n.Call(function=n.Function() as callee):
            return [*zip(node.arguments, callee.parameters, strict=True), (callee, node)]
        case n.Jump(result=n.Expression() as result):
            return [(result, function)]
        case n.Expression() | n.Variable() if not isinstance(node, n.Length):
            return [(child, node) for child in node.children()]
    return []


def scattered_outputs(
    functions: Sequence[n.Function], accesses: Sequence[Access]
) -> tuple[frozenset[str], frozenset[str]]:
    """The outputs whose stores go where an atomic says, and those where any data may say it."""
    flow = Dataflow(functions, accesses)
    calls = (x for x in n.walk(*functions) if isinstance(x, n.Call) and not x.function)
    atomics = [call for call in calls if call.name.startswith(("atomic", "imageAtomic"))]
    loads = [a.whole for a in accesses if a.mode == "read" and a.is_of("buffer", "shared")]
    stores = [(a.variable.name, _place(a)) for a in accesses if a.variable and a.stores]
    by_atomics, by_data = flow.following(atomics), flow.following([*atomics, *loads])
    return (
        frozenset(name for name, place in stores if not by_atomics.isdisjoint(place)),
        frozenset(name for name, place in stores if not by_data.isdisjoint(place)),
    )


def _place(store: Access) -> list[n.Expression]:
    if isinstance(store.user, n.Call) and store.whole.type.texture:
        return store.user.arguments[1:2]
    return [step.index for step in store.steps if isinstance(step, n.Index)]
