"""A pass that makes the implicit conversions of desktop GLSL explicit, since ES rejects them."""

from __future__ import annotations

from collections.abc import Sequence

from .syntax import nodes as n
from .syntax.builtins import resolve
from .syntax.infer import literal
from .syntax.types import common_scalar, conversion_cost

_AS_THEY_ARE = {"<<", ">>", "<<=", ">>=", ","}


def spell_out_conversions(unit: n.Unit) -> None:
    for item in unit.items:
        for node in n.walk(item):
            match node:
                case n.Binary() if node.operator not in _AS_THEY_ARE:
                    node.left, node.right = _alike([node.left, node.right])
                case n.Conditional():
                    node.chosen, node.other = _alike([node.chosen, node.other])
                case n.Assign() if node.operator not in _AS_THEY_ARE:
                    node.source = _as(node.source, node.target.type.scalar)
                case n.Variable() if node.initialiser:
                    node.initialiser = _as(node.initialiser, node.type.scalar)
                case n.Jump() if node.result and isinstance(item, n.Function):
                    node.result = _as(node.result, item.result.type.scalar)
                case n.Switch():
                    for case in node.body.statements:
                        if isinstance(case, n.Case) and case.label:
                            case.label = _as(case.label, node.selector.type.scalar)
                case n.Call() | n.Construct():
                    scalars = _wanted(node)
                    node.arguments[: len(scalars)] = map(_as, node.arguments, scalars)


def _wanted(node: n.Call | n.Construct) -> Sequence[str]:
    """The scalar type of each parameter, or "" where the argument must not be converted."""
    if isinstance(node, n.Construct):
        members = [member.type.scalar for member in node.type.members.values()]
        return [node.type.element.scalar] * len(node.arguments) if node.type.element else members
    if node.function:
        return ["" if p.has("out", "inout") else p.type.scalar for p in node.function.parameters]
    signature = resolve(node.name, tuple(argument.type for argument in node.arguments))
    pairs = zip(signature.parameters, signature.directions, strict=True) if signature else ()
    return [kind.scalar if direction == "in" else "" for kind, direction in pairs]


def _alike(operands: list[n.Expression]) -> list[n.Expression]:
    scalars = [operand.type.scalar for operand in operands]
    return (
        [_as(operand, common_scalar(*scalars)) for operand in operands]
        if all(scalars)
        else operands
    )


def _as(value: n.Expression, scalar: str) -> n.Expression:
    if not scalar or not value.type.scalar:
        return value
    kind = value.type.with_scalar(scalar)
    if not conversion_cost(value.type, kind):
        return value
    if (
        isinstance(value, n.Literal)
        and value.value is not None
        and value.value >= 0
        and scalar in ("uint", "float")
    ):
        return literal(f"{value.value}{'u' if scalar == 'uint' else '.0'}", value.line)
    return n.Construct(kind.name, [], [value], type=kind, line=value.line)
