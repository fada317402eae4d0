"""Finding memory accesses that repeat an earlier one, and so need no race check of their own.

The earlier access must always run, touch the same element, and be a write if the later one is. No
barrier, fence or atomic may lie between them. This is decided within straight-line code.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from ...glsl.accesses import Access, is_pure_call
from ...glsl.syntax import nodes as n
from ...glsl.syntax.printer import text_of


def find_repeats(
    functions: Sequence[n.Function],
    accesses: Sequence[Access],
    is_checked: Callable[[Access], bool],
) -> set[Access]:
    """The repeated accesses. Only an earlier access that `is_checked` covers later ones."""
    by_node: dict[n.SyntaxNode, Access] = {access.whole: access for access in accesses}
    repeats: set[Access] = set()
    for block in n.walk(*functions):
        known: set[tuple[object, bool]] = set()
        writes: Counter[n.Variable | None] = Counter()
        for statement in block.statements if isinstance(block, n.Compound) else ():
            if not _is_straight(statement):
                known.clear()
                continue
            own = [by_node[node] for node in n.walk(statement) if node in by_node]
            written = {a.variable for a in own if a.mode in ("write", "update")}
            writes.update(written)
            found = set()
            for access in own:
                if access.mode != "length" and (key := _element(access, written, writes)):
                    if (key, access.stores) in known:
                        repeats.add(access)
                    elif is_checked(access):
                        found |= {(key, access.stores), (key, False)}
            known |= found
    return repeats


def _is_straight(statement: n.SyntaxNode) -> bool:
    """Whether a statement has no branch, and no call that could synchronize."""
    return isinstance(statement, n.Expression | n.Variable) and not any(
        isinstance(node, n.Conditional | n.Code)
        or (isinstance(node, n.Binary) and node.operator in ("&&", "||"))
        or (isinstance(node, n.Call) and not is_pure_call(node))
        for node in n.walk(statement)
    )


def _element(
    access: Access, changing: set[n.Variable | None], writes: Counter[n.Variable | None]
) -> object:
    """A key that is equal for accesses to the same element, or None if its indices may change."""
    if not access.is_of("buffer", "shared"):
        return None
    indices = (step.index for step in access.path if isinstance(step, n.Index))
    used = [name.variable for name in n.find(n.Name, *indices)]
    if any(variable in changing or variable.has("buffer", "shared") for variable in used):
        return None
    return access.variable, text_of(access.whole), *((own, writes[own]) for own in used)
