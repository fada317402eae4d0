"""Passes that port the features of desktop GLSL to GLSL ES."""

from __future__ import annotations

from collections.abc import Iterator

from .accesses import find_accesses, may_have_effects
from .conversions import spell_out_conversions
from .resources import fresh_names
from .syntax import nodes as n
from .syntax.infer import explicit_sizes, literal, split_initialiser
from .syntax.types import VOID, conversion_cost


def needs_porting(unit: n.Unit) -> bool:
    """Whether it has desktop features besides the implicit conversions that an extension adds."""
    return any(_computed_layouts(unit)) or any(
        _is_list(node) or _is_spread(node) or _starts_late(node) or _converts_result(node)
        for node in n.walk(unit)
    )


def has_active_initialisers(unit: n.Unit) -> bool:
    """Whether a global's initialiser reads a buffer or has effects, before any guard in `main`."""
    values = [v.initialiser for v in unit.every(n.Variable) if v.initialiser and _starts_late(v)]
    reads_buffer = any(access.is_of("buffer") for access in find_accesses(n.Compound([*values])))
    return reads_buffer or any(map(may_have_effects, values))


def defer_initialisers(unit: n.Unit) -> None:
    """Evaluate the globals' initialisers that are not constants at the start of `main`."""
    main = unit.defined("main")
    if not main or not main.body:
        return
    at = unit.items.index(main)
    early, late = (
        [split_initialiser(v) for v in items if isinstance(v, n.Variable) and _starts_late(v)]
        for items in (unit.items[:at], unit.items[at:])
    )
    calls = []
    if late:  # `main` cannot name the variables that follow it
        result = n.Variable(fresh_names(unit)("initialise"), VOID, "void")
        unit.items.insert(at, n.Function(result, []))
        unit.items.append(function := n.Function(result, [], n.Compound([*late])))
        calls.append(n.Call(result.name, [], function, type=VOID))
    main.body.statements[:0] = [*early, *calls]


def port_to_es(unit: n.Unit) -> None:
    spell_out_conversions(unit)
    for qualifiers, key in _computed_layouts(unit):
        qualifiers.layout[key] = literal(str(qualifiers.number(key)))
    n.rewrite(unit, _as_constructor)
    defer_initialisers(unit)
    for variable in filter(_starts_late, n.find(n.Variable, unit)):
        variable.qualifiers.words = [word for word in variable.qualifiers.words if word != "const"]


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


def _converts_result(node: n.SyntaxNode) -> bool:
    """Whether it is a function that returns a value of another type. Mesa's ES rejects that."""
    if not isinstance(node, n.Function):
        return False
    results = (jump.result for jump in n.find(n.Jump, node) if jump.result)
    return any(conversion_cost(result.type, node.result.type) for result in results)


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
