"""Detecting reads of uninitialized local and global variables.

Each variable gets a mask of the same shape, with a uint for each scalar, vector or matrix in it,
and a bit for each component. Correct shaders pass half-filled arrays and structs around, so copying
one is a fault only if none of it was written.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...glsl.accesses import Access
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.printer import text_of
from ...glsl.syntax.types import VOID, Type
from ..sites import Site
from .checks import Checks
from .rewriting import Steps

MAX_COMPONENTS = 4096
_FULL = "0xffffu"


def note_missing_returns(checks: Checks) -> None:
    """Report a function that ends without `return`, since its result is then undefined."""
    for function in checks.functions:
        assert function.body
        statements = function.body.statements
        if function.result.type != VOID and not (statements and isinstance(statements[-1], n.Jump)):
            detail = "the function ends without a return, so its result is undefined"
            site = Site("uninitialized", f"{function.name}()", checks.line(function), detail)
            statements += checks.note(site, "true")


class Masks:
    def __init__(self, checks: Checks, accesses: Sequence[Access]) -> None:
        self._checks = checks
        self._names: dict[n.Variable, str] = {}
        self._types: dict[object, tuple[str, str, str]] = {}
        # What a function does not write to its `out` parameter is undefined in the caller too.
        given = {a.variable for a in accesses if a.parameter and a.mode == "write"}
        used = {access.variable for access in accesses}
        nodes = [*checks.unit.every(n.Variable), *n.walk(*checks.functions)]
        for node in nodes:
            if isinstance(node, n.Function):
                outputs = (own for own in node.parameters if own.has("out", "inout"))
                for parameter in outputs:
                    self._track(parameter, is_global=True)
            elif isinstance(node, n.Variable) and node.line and node in used:
                is_own = not node.has("uniform", "buffer", "shared", "const", "in")
                if is_own and (not node.initialiser or node in given):
                    self._track(node, node.is_global)

    def __contains__(self, variable: n.Variable | None) -> bool:
        return variable in self._names

    def _track(self, variable: n.Variable, is_global: bool) -> None:
        if not 0 < variable.type.components <= MAX_COMPONENTS:
            self._checks.blind_spots[f"whether {variable.name} is written before it is read"] = None
            return
        self._names[variable] = f"gb_mask{len(self._names)}"
        if is_global:
            self._checks.declarations.append(self._declaration(variable))

    def _declaration(self, variable: n.Variable) -> str:
        specifier, empty, full = self._mask_type(variable.type)
        return f"{specifier} {self._names[variable]} = {full if variable.initialiser else empty};"

    def declare(self, variable: n.Variable) -> list[n.SyntaxNode] | None:
        """Declare a local's mask. A scalar starts as 0, or a loop up to it might never end."""
        if variable not in self:
            return None
        mask = n.Text(self._declaration(variable))
        if variable.type.is_scalar and not variable.initialiser:
            variable.initialiser = code(f"{variable.type}(0)")
        return [mask, variable]

    def enter(self, function: n.Function) -> None:
        assert function.body
        for parameter in function.parameters:
            if parameter in self and not parameter.has("in", "inout"):
                reset = f"{self._names[parameter]} = {self._mask_type(parameter.type)[1]};"
                function.body.statements.insert(0, n.Text(reset))

    def _mask_type(self, kind: Type) -> tuple[str, str, str]:
        """The mask's GLSL type, and its constants for nothing written and everything written."""
        if kind.scalar:
            return "highp uint", "0u", _FULL
        key = kind.lengths, id(kind.innermost.members) if kind.innermost.members else None
        if key not in self._types:
            kinds = [kind.element] if kind.element else [m.type for m in kind.members.values()]
            parts = [self._mask_type(part) for part in kinds]
            number, declarations = len(self._types), self._checks.declarations
            if kind.element:
                inner, bracket, lengths = parts[0][0].partition("[")
                specifier = f"{inner}[{kind.length}]{bracket}{lengths}"
                parts *= kind.length or 0
            else:
                specifier = f"gb_Mask{number}"
                fields = " ".join(f"{part[0]} gb_{at};" for at, part in enumerate(parts))
                declarations.append(f"struct {specifier} {{ {fields} }};")
            self._types[key] = specifier, f"gb_empty{number}", f"gb_full{number}"
            for at in (1, 2):
                value = f"{specifier.removeprefix('highp ')}({', '.join(p[at] for p in parts)})"
                declarations.append(f"const {specifier} {self._types[key][at]} = {value};")
        return self._types[key]

    def _locate(self, access: Access) -> tuple[str, str]:
        """GLSL for the mask of an access, and for its bits unless it is to an array or struct."""
        assert access.variable
        mask, shifts, lanes = self._names[access.variable], [], None
        for step in access.steps:
            if isinstance(step, n.Swizzle):
                lanes = sum({1 << lane for lane in step.lanes})
                break
            if isinstance(step, n.Field):
                mask += f".gb_{list(step.base.type.members.values()).index(step.member)}"
            elif isinstance(step, n.Index) and step.base.type.element:
                mask += f"[{text_of(step.index)}]"
            elif isinstance(step, n.Index):
                shifts.append(f" << uint({text_of(step.index)}) * {step.type.components}u")
        if not access.whole.type.scalar:
            return mask, ""
        return mask, f"({lanes or _taken(access)}u{''.join(shifts)})"

    def read(self, access: Access) -> Steps:
        assert access.variable
        mask, bits = self._locate(access)
        failed = (
            f"(~{mask} & {bits}) != 0u"
            if bits
            else f"{mask} == {self._mask_type(access.whole.type)[1]}"
        )
        first = next(iter(access.steps), None)
        index = [f"uint({text_of(first.index)})"] if isinstance(first, n.Index) else []
        detail = "it is read before it is written"
        site = Site(
            "uninitialized", access.variable.name, self._checks.line(access.path[0]), detail
        )
        return self._checks.note(site, failed, *index)

    def write(self, access: Access) -> Steps:
        mask, bits = self._locate(access)
        full = self._mask_type(access.whole.type)[2]
        return [code(f"{mask} |= {bits}" if bits else f"{mask} = {full}")]

    def pass_on(self, access: Access, parameter: n.Variable) -> tuple[Steps, Steps]:
        """The steps before and after a call that takes this as an `out` or `inout` argument."""
        inner, full = self._names[parameter], self._mask_type(parameter.type)[2]
        if access.variable not in self:
            return [code(f"{inner} = {full}")], []
        mask, bits = self._locate(access)
        last = access.whole
        if not (isinstance(last, n.Index | n.Swizzle) and last.base.type.scalar):
            return [code(f"{inner} = {mask}")], [code(f"{mask} = {inner}")]
        # For a part of a vector or matrix, one written component counts for all.
        return (
            [code(f"{inner} = uint(({mask} & {bits}) != 0u) * {_FULL}")],
            [code(f"{mask} = {mask} & ~{bits} | uint({inner} != 0u) * {bits}")],
        )


def _taken(access: Access) -> int:
    """A bit for each component that it touches. A constructor may take only a part of a matrix."""
    kind, user = access.whole.type, access.user
    taken = range(kind.components)
    if not (kind.is_matrix and isinstance(user, n.Construct) and user.type.scalar):
        return sum(1 << at for at in taken)
    if user.type.is_matrix:
        (columns, rows), height = user.type.shape, kind.shape[1]
        return sum(1 << at for at in taken if at // height < columns and at % height < rows)
    before = user.arguments[: user.arguments.index(access.whole)]
    room = user.type.components - sum(other.type.components for other in before)
    return sum(1 << at for at in taken[:room])
