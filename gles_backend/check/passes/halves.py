"""Running `mediump` and `lowp` floats in a chosen number of bits, whatever the driver would do."""

from __future__ import annotations

from ...glsl.accesses import find_accesses, reachable
from ...glsl.syntax import nodes as n
from .rewriting import Rewriter
from .simplify import expand_updates

_LOW = ("mediump", "lowp")
_READS = ("read", "update")


def has_low_floats(unit: n.Unit) -> bool:
    """Whether it has any besides what built-ins such as unpackHalf2x16 return."""
    values = _low_values(unit)
    return any(not (isinstance(x, n.Call) and x.name.startswith("unpack")) for x in values)


def _low_values(unit: n.Unit) -> set[n.SyntaxNode]:
    """The floats of a low precision that the shader's functions read or work out."""
    functions = [root for root in reachable(unit) if isinstance(root, n.Function)]
    reads = [access.whole for access in find_accesses(*functions) if access.mode in _READS]
    made = (x for x in n.walk(*functions) if isinstance(x, n.Binary | n.Call | n.Construct))
    return {value for value in (*reads, *made) if _is_low(value) and not value.is_constant}


def _is_low(value: n.Expression) -> bool:
    return value.precision in _LOW and value.type.scalar == "float"


def set_low_precision(unit: n.Unit) -> None:
    """Make everything highp, and pass each of those values through private/halves.h."""
    expand_updates(Rewriter(unit, "gb_h"), _is_low)
    # What is still updated is an `inout` argument, which its function reads.
    updated = {access.whole for access in find_accesses(unit) if access.mode == "update"}
    values = _low_values(unit) - updated
    n.rewrite(unit, lambda node: n.Call("gb_rounded", [node]) if node in values else None)
    for node in n.walk(unit):
        declared: list[n.SyntaxNode] = [node]
        if isinstance(node, n.Function):
            declared = [node.result, *node.parameters]
        elif isinstance(node, n.Struct | n.Block):
            declared = [*node.members]
        for own in declared:
            if isinstance(own, n.Precision):
                own.precision = "highp"
            elif isinstance(own, n.Variable):
                own.qualifiers.words = ["highp" if w in _LOW else w for w in own.qualifiers.words]
