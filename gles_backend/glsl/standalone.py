"""Passes that make a shader independent of this library, for an app to ship."""

from __future__ import annotations

from .accesses import may_have_effects
from .resources import binding_space, claim_range, complete_resources, fresh_names, set_packing
from .scan import find_usages
from .syntax import nodes as n
from .syntax.infer import literal
from .syntax.types import Type, numeric
from .unused import drop_unused


def make_standalone(unit: n.Unit, is_guarded: bool) -> str:
    """Returns the name of the bounds guard's uniform, or "" if there is no guard."""
    drop_prints(unit)
    drop_unused(unit)
    complete_resources(unit, find_usages(unit), is_explicit=True)
    set_packing(unit)
    _rename_temporaries(unit)
    guard = _add_guard(unit) if is_guarded else ""
    _add_locations(unit)
    return guard


def drop_prints(unit: n.Unit) -> None:
    """Remove each call of printf, but keep the arguments that have side effects."""
    for block in n.find(n.Compound, unit):
        block.statements = [kept for old in block.statements for kept in _without_print(old)]
    # What is left stands inside an expression, as in the step of a loop.
    n.rewrite(unit, lambda node: _joined(_without_print(node)) if _is_print(node) else None)


def _is_print(node: n.SyntaxNode) -> bool:
    return isinstance(node, n.Call) and node.name == "printf" and not node.function


def _without_print(node: n.SyntaxNode) -> list[n.SyntaxNode]:
    if not _is_print(node):
        return [node]
    return [given for given in node.children() if may_have_effects(given)]


def _joined(parts: list[n.SyntaxNode]) -> n.Code:
    places = "".join(f"{{{at}}}, " for at in range(len(parts)))
    return n.Code(f"({places}0)", [part for part in parts if isinstance(part, n.Expression)])


def _rename_temporaries(unit: n.Unit) -> None:
    """Rename the workarounds' temporaries, so that an app's shader has no `gb_` names."""
    if temporaries := [v for v in n.find(n.Variable, unit) if v.name.startswith("gb_operand")]:
        fresh = fresh_names(unit)
        for variable in temporaries:
            variable.name = fresh(variable.name.removeprefix("gb_"))


def _add_guard(unit: n.Unit) -> str:
    """Add a bounds guard. A size of 0 wraps around and lets all run, so an app need not set it."""
    name = fresh_names(unit)("global_size")
    main = unit.defined("main")
    assert main and main.body
    test = f"if (any(greaterThan(gl_GlobalInvocationID, {name} - 1u))) return;"
    main.body.statements.insert(0, n.Text(test))
    size = n.Variable(name, numeric("uint", (3,)), "uvec3", n.Qualifiers(["uniform", "highp"]))
    unit.items.insert(unit.items.index(main), size)
    return name


def _add_locations(unit: n.Unit) -> None:
    """Give a location to each uniform that is outside a block and has no binding."""
    loose = [v for v in unit.every(n.Variable) if v.has("uniform") and not binding_space(v)]
    taken: set[int] = set()
    for variable in loose:
        if (first := variable.qualifiers.number("location")) is not None:
            taken.update(range(first, first + _locations(variable.type)))
    for variable in loose:
        if "location" not in variable.qualifiers.layout:
            first = claim_range(taken, _locations(variable.type))
            variable.qualifiers.layout["location"] = literal(str(first))


def _locations(kind: Type) -> int:
    if kind.element:
        return (kind.length or 1) * _locations(kind.element)
    return sum(_locations(member.type) for member in kind.members.values()) or 1
