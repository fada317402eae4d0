"""A pass that splits an array of interface blocks into separate blocks.

GL binds them one by one anyway. After this pass, arguments and checks need no rules for arrays.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from ..errors import require_within
from .accesses import Access, find_accesses, may_have_effects, path_of, with_callees
from .resources import fresh_names
from .syntax import nodes as n
from .syntax.infer import literal
from .syntax.printer import text_of
from .syntax.types import VOID

_MAX_BLOCKS = 128

Position = tuple[int, ...]


class _Choice(NamedTuple):
    """A member of the block that `indices` select. `code` is its placeholder in the tree."""

    code: n.Code
    member: n.Variable
    indices: list[n.Expression]


def arrays_of_blocks(unit: n.Unit) -> list[n.Block]:
    return [block for block in unit.every(n.Block) if block.instance and block.instance.sizes]


def split_blocks(unit: n.Unit, needs_constants: bool) -> dict[str, tuple[str, Position]]:
    """Split the arrays. Returns each new member's original name, and the index of its block.

    With `needs_constants`, as in GLSL ES, the index of a buffer block has to be a constant.
    """
    spellings: dict[n.Variable, dict[Position, str]] = defaultdict(dict)
    origins, fresh = {}, fresh_names(unit)
    for block in arrays_of_blocks(unit):
        assert block.instance
        singles = []
        for number, position in enumerate(_positions(unit, block.instance)):
            suffix = "".join(f"_{index}" for index in position)
            instance = replace(block.instance, name=fresh(block.instance.name + suffix), sizes=[])
            members = [
                replace(member, name=fresh(member.name + suffix)) for member in block.members
            ]
            for old, new in zip(block.members, members, strict=True):
                spellings[old][position] = f"{instance.name}.{new.name}"
                origins[new.name] = old.name, position
            qualifiers = replace(block.qualifiers, layout=dict(block.qualifiers.layout))
            if (first := qualifiers.number("binding")) is not None:
                qualifiers.layout["binding"] = literal(str(first + number))
            name = fresh(block.name + suffix)
            singles.append(n.Block(name, qualifiers, members, instance, line=block.line))
        at = unit.items.index(block)
        unit.items[at : at + 1] = singles
    _redirect(unit, spellings, needs_constants)
    return origins


def _positions(unit: n.Unit, instance: n.Variable) -> list[Position]:
    lengths = [length or 0 for length in instance.type.lengths]
    if min(lengths) < 1:
        raise unit.error(instance, f"the length of `{instance.name}' must be a positive constant")
    count = math.prod(lengths)
    require_within(f"the number of blocks in {instance.name}", count, _MAX_BLOCKS, "for an array")
    return list(itertools.product(*map(range, lengths)))


def _redirect(
    unit: n.Unit, spellings: dict[n.Variable, dict[Position, str]], needs_constants: bool
) -> None:
    # A dynamic index becomes a chain of tests around the whole operation on the member.
    deciders: dict[n.SyntaxNode, n.SyntaxNode] = {}
    for access in find_accesses(unit):
        for step in access.path:
            if isinstance(step, n.Field) and step.member in spellings:
                deciders[step] = access.whole if access.mode == "read" else access.user
                if _is_changed_earlier(step, access):
                    raise unit.error(step, "put the index of this block in a variable first")
    choices: dict[n.SyntaxNode, list[_Choice]] = defaultdict(list)

    def redirect(old: n.SyntaxNode) -> n.SyntaxNode:
        node = old
        if (
            isinstance(node, n.Length)
            and spellings.keys() & node.base.type.innermost.members.values()
        ):
            return literal(str(node.value))
        if isinstance(node, n.Field) and node in deciders:
            indices = [step.index for step in path_of(node) if isinstance(step, n.Index)]
            choice = _Choice(n.Code("", line=node.line), node.member, indices)
            _require_usable(unit, choice, spellings[node.member], needs_constants)
            is_fixed = None not in (position := tuple(index.value for index in choice.indices))
            choice.code.template = spellings[node.member][position] if is_fixed else ""
            choices[deciders[node]] += [] if is_fixed else [choice]
            node = choice.code
        if not choices.get(old):
            return node
        is_statement = getattr(old, "type", None) == VOID
        text = _decided(node, choices[old], spellings, is_statement)
        return (n.Text if is_statement else n.Code)(text, line=old.line)

    n.rewrite(unit, redirect)


def _is_changed_earlier(member: n.Field, access: Access) -> bool:
    """Whether an earlier argument of the call that writes the member changes the block's index."""
    if access.mode == "read" or not isinstance(call := access.user, n.Call):
        return False
    earlier = with_callees(*call.arguments[: call.arguments.index(access.whole)])
    changed = {a.variable for a in find_accesses(*earlier) if a.mode not in ("read", "length")}
    return any(read.variable in changed for read in find_accesses(member.base))


def _require_usable(
    unit: n.Unit, choice: _Choice, spellings: dict[Position, str], needs_constants: bool
) -> None:
    last, node = max(spellings), choice.code
    if len(choice.indices) != len(last):
        raise unit.error(node, "an array of blocks needs an index before its member")
    for index, most in zip(choice.indices, last, strict=True):
        if index.value is not None and not (type(index.value) is int and 0 <= index.value <= most):
            raise unit.error(node, f"the index {index.value} is outside 0 to {most}")
        if needs_constants and not index.is_constant and choice.member.has("buffer"):
            raise unit.error(node, "GLSL ES takes only a constant as the index of a buffer block")
        if may_have_effects(index):
            raise unit.error(node, "put the index of this block in a variable first")


def _decided(
    node: n.SyntaxNode,
    choices: list[_Choice],
    spellings: dict[n.Variable, dict[Position, str]],
    is_statement: bool,
) -> str:
    """The node's text once for each block, with the tests that choose among them."""
    if not choices:
        return text_of(node) + ";" * is_statement
    (code, member, indices), branches = choices[0], []
    for position, code.template in spellings[member].items():
        pairs = zip(indices, position, strict=True)
        test = " && ".join(f"int({text_of(index)}) == {at}" for index, at in pairs)
        branches.append((test, _decided(node, choices[1:], spellings, is_statement)))
    form = "if ({}) {{ {} }} else " if is_statement else "{} ? ({}) : "
    tests = "".join(form.format(*branch) for branch in branches[:-1])
    return f"{tests}{{ {branches[-1][1]} }}" if is_statement else f"({tests}({branches[-1][1]}))"
