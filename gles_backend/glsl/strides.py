"""Finding the axes on which a shader with tensor attributes uses a tensor's strides."""

from __future__ import annotations

from .accesses import find_accesses, reachable
from .syntax import nodes as n

_AXES = "xyzwv"
_OFFSETS = {
    f"{name}_offset_in_bytes" for name in ("vector", "image", "tensor3D", "tensor4D", "tensor5D")
}


def strided_axes(unit: n.Unit, attributes: n.Variable) -> str:
    """The letters of those axes, or of all axes if the attributes cannot be tracked.

    Making an iterator copies every stride, so only the later uses of the iterator count.
    """
    if unit.unparsed:
        return _AXES
    roots = reachable(unit)
    holders, copies = {attributes}, set[n.SyntaxNode]()
    for node in n.walk(*roots):
        if isinstance(node, n.Variable) and isinstance(made := node.initialiser, n.Construct):
            own = [a for a in find_accesses(made) if a.variable is attributes]
            if own and made.name.endswith("Iterator"):
                holders.add(node)
                copies.update(access.whole for access in own)
    used = set[str]()
    for access in find_accesses(*roots):
        if access.variable not in holders or access.whole in copies:
            continue
        field, user = next(iter(access.steps), None), access.user
        if isinstance(field, n.Field):
            used.add(field.member.name.removeprefix("stride_"))
        elif isinstance(user, n.Call) and user.name in _OFFSETS:
            moves = zip(_AXES, user.arguments[1:], strict=False)
            used.update(axis for axis, distance in moves if distance.value != 0)
        else:
            return _AXES
    return "".join(axis for axis in _AXES if axis in used)
