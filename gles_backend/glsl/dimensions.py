"""Finding out whether a shader uses the y or z of its invocation ID.

These components are tracked through copies, casts, swizzles, componentwise arithmetic and calls.
One counts as used once it is extracted as a scalar, or reaches any other operation.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from .syntax import nodes as n
from .syntax.builtins import is_pure

_IDS = ("gl_GlobalInvocationID", "gl_WorkGroupID")
_MIX_LANES = ("cross", "normalize", "faceforward", "reflect", "refract")

_Lane = tuple[n.SyntaxNode, int]


def count_dimensions(roots: Sequence[n.SyntaxNode]) -> int:
    """3 if z is used, else 2 if y is, else 1."""
    flow = _Flow(roots)
    return next((lane + 1 for lane in (2, 1) if not _is_unused(flow, lane)), 1)


def _is_unused(flow: _Flow, start: int) -> bool:
    ids = (node for node in flow.readers if isinstance(node, n.Variable) and node.name in _IDS)
    pending: list[_Lane] = [(variable, start) for variable in ids]
    seen = set(pending)
    while pending:
        following = flow.after(*pending.pop())
        if following is None:
            return False
        pending += (lane for lane in following if lane not in seen)
        seen.update(following)
    return True


class _Flow:
    """`readers` holds the expressions that get the value of a variable, or a function's result."""

    def __init__(self, roots: Sequence[n.SyntaxNode]) -> None:
        self.readers: dict[n.SyntaxNode, list[n.Expression]] = defaultdict(list)
        self._parents: dict[n.SyntaxNode, tuple[n.SyntaxNode, int, n.SyntaxNode]] = {}
        self._copied_to: dict[n.SyntaxNode, list[n.Expression]] = defaultdict(list)
        for root in roots:
            for node in n.walk(root):
                self._parents.update((c, (node, at, root)) for at, c in enumerate(node.children()))
                if isinstance(node, n.Name):
                    self.readers[node.variable].append(node)
                elif isinstance(node, n.Unparsed):
                    for variable in node.mentioned:
                        self.readers[variable].append(n.Name(variable))
                elif isinstance(node, n.Call) and node.function:
                    self.readers[node.function].append(node)
                    for parameter, given in zip(
                        node.function.parameters, node.arguments, strict=True
                    ):
                        if parameter.has("out", "inout"):
                            self._copied_to[parameter].append(given)

    def after(self, node: n.SyntaxNode, lane: int) -> list[_Lane] | None:
        """The places that a component flows to next, or None if it is used here."""
        if not isinstance(node, n.Expression):
            following: list[_Lane] = [(reader, lane) for reader in self.readers[node]]
            for target in self._copied_to[node]:
                if (stored := _stored(target, lane)) is None:
                    return None
                following += stored
            return following
        if not node.type.is_vector:
            return None
        user, place, function = self._parents[node]
        match user:
            case n.Swizzle():
                return [(user, at) for at, chosen in enumerate(user.lanes) if chosen == lane]
            case n.Index():
                return None if user.index.value in (None, lane) else []
            case n.Construct() if user.type.is_vector or user.type.is_scalar:
                lane += sum(before.type.components for before in user.arguments[:place])
                return [(user, lane)] if lane < user.type.components else []
            case n.Variable():
                return [(user, lane)]
            case n.Jump():
                return [(function, lane)]
            case n.Assign() if place == 1:
                stored = _stored(user.target, lane)
                return stored and [*stored, (user, lane)]
            case n.Call(function=n.Function() as callee):
                return [(callee.parameters[place], lane)]
            case n.Call() if not is_pure(user.name) or user.name in _MIX_LANES:
                return None
            case n.Length() | n.Compound() | n.Loop():
                return []
        is_lanewise = isinstance(user, n.Expression) and user.type.shape == node.type.shape
        has_matrix = any(isinstance(c, n.Expression) and c.type.is_matrix for c in user.children())
        return [(user, lane)] if is_lanewise and not has_matrix else None


def _stored(target: n.Expression, lane: int) -> list[_Lane] | None:
    while isinstance(target, n.Swizzle) and lane < len(target.letters):
        lane, target = target.lanes[lane], target.base
    if isinstance(target, n.Name) and not target.variable.has("buffer", "shared"):
        return [(target.variable, lane)]
    return None
