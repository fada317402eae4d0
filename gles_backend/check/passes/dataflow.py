"""Flow-insensitive data dependence: which values may depend on which."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ...glsl.accesses import Access, built_in_calls, closure
from ...glsl.syntax import nodes as n


def _dependents(
    functions: Sequence[n.Function], accesses: Sequence[Access]
) -> dict[n.SyntaxNode, list[n.SyntaxNode]]:
    """For each expression, variable and function, the nodes that directly use its value."""
    users = defaultdict(list)
    for function in functions:
        for node in n.walk(function):
            for source, user in _flows(node, function):
                users[source].append(user)
    for access in accesses:
        if access.variable and access.mode in ("write", "update"):
            users[access.parameter or access.user].append(access.variable)
    return users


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
    """The outputs whose store indices depend on an atomic, and those that depend on any load."""
    users = _dependents(functions, accesses)
    atomics = [call for call in built_in_calls(*functions) if call.is_atomic]
    loads = [a.whole for a in accesses if a.mode == "read" and a.is_of("buffer", "shared")]
    stores = [(a.variable.name, _place(a)) for a in accesses if a.variable and a.stores]
    by_atomics, by_data = (set(closure(x, users.__getitem__)) for x in (atomics, atomics + loads))
    return (
        frozenset(name for name, place in stores if not by_atomics.isdisjoint(place)),
        frozenset(name for name, place in stores if not by_data.isdisjoint(place)),
    )


def _place(store: Access) -> list[n.Expression]:
    if isinstance(store.user, n.Call) and store.whole.type.texture:
        return store.user.arguments[1:2]
    return [step.index for step in store.steps if isinstance(step, n.Index)]
