"""Passes that port the features of desktop GLSL to GLSL ES."""

from __future__ import annotations

from collections.abc import Iterator

from .conversions import spell_out_conversions
from .syntax import nodes as n
from .syntax.infer import explicit_sizes, literal, split_initialiser


def needs_porting(unit: n.Unit) -> bool:
    """Whether it has desktop features besides implicit conversions, which an extension may add."""
    return any(_computed_layouts(unit)) or any(
        _is_list(node) or _is_spread(node) or _starts_late(node) for node in n.walk(unit)
    )


def port_to_es(unit: n.Unit) -> None:
    spell_out_conversions(unit)
    for qualifiers, key in _computed_layouts(unit):
        qualifiers.layout[key] = literal(str(qualifiers.number(key)))
    n.rewrite(unit, _as_constructor)
    late = [variable for variable in n.find(n.Variable, unit) if _starts_late(variable)]
    for variable in late:
        variable.qualifiers.words = [word for word in variable.qualifiers.words if word != "const"]
    main = unit.defined("main")
    if main and main.body:
        before = set(unit.items[: unit.items.index(main)])
        main.body.statements[:0] = [split_initialiser(v) for v in late if v in before]


def _computed_layouts(unit: n.Unit) -> Iterator[tuple[n.Qualifiers, str]]:
    """Layout values that are expressions. ES accepts only a literal after `binding =`."""
    for item in unit.items:
        if isinstance(item, n.Variable | n.Block | n.Defaults):
            for key, value in item.qualifiers.layout.items():
                if not isinstance(value, n.Literal) and item.qualifiers.number(key) is not None:
                    yield item.qualifiers, key


def _is_list(node: n.SyntaxNode) -> bool:
    """Whether it is an initialiser in braces."""
    return isinstance(node, n.Construct) and not node.name


def _is_spread(node: n.SyntaxNode) -> bool:
    """Whether it is a swizzle of a scalar."""
    return isinstance(node, n.Swizzle) and node.base.type.is_scalar


def _starts_late(node: n.SyntaxNode) -> bool:
    """Whether it is a global or `const` variable whose initialiser is not a constant."""
    if not isinstance(node, n.Variable) or not node.initialiser or node.has("uniform"):
        return False
    return (node.is_global or node.has("const")) and not node.initialiser.is_constant


def _as_constructor(node: n.SyntaxNode) -> n.SyntaxNode | None:
    if isinstance(node, n.Construct) and _is_list(node):
        node.name, node.sizes = node.type.name, explicit_sizes(node)
    elif isinstance(node, n.Swizzle) and _is_spread(node):
        if len(node.letters) == 1:  # it may be assigned to
            return node.base
        return n.Construct(node.type.name, [], [node.base], is_constant=node.is_constant)
    return None
