"""Canonicalizing passes. They keep a shader's meaning, and leave later passes fewer cases."""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Callable

from ...glsl.accesses import Access, find_accesses, path_of
from ...glsl.syntax import infer
from ...glsl.syntax import nodes as n
from ...glsl.syntax.types import VOID, Type
from ...glsl.workarounds.mesa import merged_swizzle
from .rewriting import Rewriter, Steps


def simplify_swizzles(rewriter: Rewriter) -> None:
    """Make each access to a vector name just the lanes that it touches.

    `vec2(v)` becomes `vec2(v.xy)`.
    """

    def change(node: n.SyntaxNode, _: n.Function) -> n.SyntaxNode | None:
        if isinstance(node, n.Construct) and node.name and node.type.scalar and node.arguments:
            *others, last = node.arguments
            taken = node.type.components - sum(other.type.components for other in others)
            if last.type.is_vector and 0 < taken < last.type.components and not node.is_constant:
                node.arguments[-1] = merged_swizzle(infer.select(last, "xyzw"[:taken], last.line))
        return None

    rewriter.transform(change)


def move_initialisers(unit: n.Unit) -> None:
    """Turn the global initialisers that are not constant into the first statements of `main`."""
    main = unit.defined("gb_main") or unit.defined("main")
    if not (main and main.body):
        return
    given = {
        item: item.initialiser
        for item in unit.every(n.Variable)
        if item.initialiser and not (item.initialiser.is_constant or item.has("const", "uniform"))
    }
    # Move all or none, as they may depend on each other. A list in braces cannot be assigned.
    has_list = any(isinstance(value, n.Construct) and not value.name for value in given.values())
    if has_list or not given.keys() <= set(unit.items[: unit.items.index(main)]):
        return
    main.body.statements[:0] = map(infer.split_initialiser, given)


def expand_updates(rewriter: Rewriter, is_wanted: Callable[[n.Expression], bool]) -> None:
    """`a[k++] += b` becomes `(t = k++, a[t] = a[t] + b)`, for the targets that are wanted."""

    def change(node: n.SyntaxNode, _: n.Function) -> n.SyntaxNode | None:
        is_update = isinstance(node, n.Step) or (
            isinstance(node, n.Assign) and node.operator != "="
        )
        if not (isinstance(node, n.Assign | n.Step) and is_update and is_wanted(node.target)):
            return None
        steps: list[n.Expression] = []

        def held(value: n.Expression) -> n.Expression:
            return rewriter.assign(value, steps, "highp")

        for step in path_of(node.target):
            if isinstance(step, n.Index) and not step.index.is_constant:
                step.index = held(step.index)
        old = n.clone(node.target)
        is_old_used = isinstance(node, n.Step) and not (
            node.is_prefix or node in rewriter.is_discarded
        )
        operand = n.clone(old := held(old)) if is_old_used else old
        source = node.source if isinstance(node, n.Assign) else one_of(node.type.scalar)
        operator = node.operator[:-1]
        value = infer.binary(operator, operand, source, node.line)
        value.precision = value.precision if isinstance(node, n.Assign) else node.precision
        result, *rest = *steps, infer.assign("=", node.target, value, node.line)
        for later in (*rest, old) if is_old_used else rest:
            result = infer.binary(",", result, later, node.line)
        return result

    rewriter.transform(change)


def expand_outputs(rewriter: Rewriter, is_wanted: Callable[[Type], bool]) -> set[n.SyntaxNode]:
    """Spell out the copies to and from `out` and `inout` parameters of the types that are wanted.

    `f(a[k])` becomes `(i = k, t = a[i], f(t), a[i] = t)`. Returns the new reads, but for those of
    buffers and shared memory.
    """
    outputs: dict[n.SyntaxNode, list[Access]] = defaultdict(list)
    for access in find_accesses(*rewriter.functions):
        is_output = isinstance(access.user, n.Call) and access.mode in ("write", "update")
        if is_output and is_wanted(access.whole.type):
            outputs[access.user].append(access)
    for choice in n.find(n.Conditional, *rewriter.functions):
        for arm in n.walk(choice) if choice.type == VOID else ():  # both arms have to stay void
            outputs.pop(arm, None)
    reads: set[n.SyntaxNode] = set()

    def change(node: n.Call, _: n.Function) -> n.SyntaxNode | None:
        before, after = Steps(), Steps()
        for access in outputs.get(node, ()):
            for step in access.path:
                if isinstance(step, n.Index) and not step.index.is_constant:
                    step.index = rewriter.assign(step.index, before, "highp")
            target, held = access.whole, rewriter.temporary(access.whole.type)
            if access.mode == "update":
                before.append(infer.assign("=", copy.copy(held), old := n.clone(target), node.line))
                reads.update(() if access.is_of("buffer", "shared") else [old])
            node.arguments[node.arguments.index(target)] = copy.copy(held)
            after.append(infer.assign("=", target, held, node.line))
        if not after:
            return None
        if node.type == VOID or node in rewriter.is_discarded:
            before.append(node)
        else:
            after.append(rewriter.assign(node, before, "highp"))
        return functools.reduce(lambda a, b: infer.binary(",", a, b, node.line), before + after)

    rewriter.transform(change)
    return reads


def one_of(scalar: str) -> n.Literal:
    """The literal 1 of a scalar type, since ES converts no operand implicitly."""
    return infer.literal({"float": "1.0", "uint": "1u"}.get(scalar, "1"))
