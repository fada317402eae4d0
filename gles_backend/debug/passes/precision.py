"""Emulating 16-bit floats on any driver, for the variables that a uniform selects.

Everything becomes highp, and values pass through private/halves.h. GLSL ES gives an operation the
highest precision of its operands. So each value has a set of variables, its deciders, and is
rounded if all of them have 16 bits. The uniform has a bit for each such set.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ...check.analysis import Analysis
from ...check.instrument import require_parsed
from ...check.passes.rewriting import Rewriter
from ...check.passes.simplify import (
    expand_outputs,
    expand_updates,
    move_initialisers,
    simplify_swizzles,
)
from ...check.tools import Tool
from ...check.wrapper import Wrapper
from ...glsl.accesses import find_accesses
from ...glsl.syntax import infer
from ...glsl.syntax import nodes as n
from ...glsl.syntax.builtins import resolve
from ...glsl.syntax.infer import code
from ...glsl.syntax.printer import text_of
from ...glsl.syntax.types import BOOL, Type
from ..sources import SourceFile, files_of, is_user_code

# Phones square in 16 bits here, which overflows from 256 on.
_SQUARING = ("length", "distance", "normalize")


class Declaration(NamedTuple):
    """A float variable, parameter, member, result, sampler or image of the author's."""

    name: str
    file: str
    line: int
    precision: str


# Besides declarations, a set may hold these, for values whose precision is fixed.
HIGH, LOW = Declaration("", "", 0, "highp"), Declaration("", "", 0, "mediump")
Deciders = frozenset[Declaration]


@dataclass(frozen=True, eq=False)
class Roundings:
    """`sets` are in the order of their bits. The tool's one word is the longest loop's count."""

    files: dict[str, SourceFile]
    sets: list[Deciders]


@dataclass(frozen=True)
class PrecisionTool(Tool):
    name, order = "precision", 10

    def rewrite(self, unit: n.Unit, plain: Analysis, wrapper: Wrapper) -> Roundings:
        require_parsed(unit, "Precision cannot be measured in this, though the driver compiles it")
        move_initialisers(unit)
        rewriter = Rewriter(unit, "gb_h")
        simplify_swizzles(rewriter)
        expand_updates(rewriter, lambda target: target.type.scalar == "float")
        passed = expand_outputs(rewriter, _holds_floats)
        rounder = _Rounder(unit, rewriter.functions)
        sets = rounder.sets
        # An `inout` argument need not have been written, so the checks must not see these reads.
        n.rewrite(unit, lambda x: n.Code(text_of(x), type=x.type) if x in passed else None)
        _make_highp(unit)
        loops = filter(_may_run_on, n.find(n.Loop, *rewriter.functions))
        wrapper.include("halves.h", GB_SET_WORDS=len(sets) // 32 + 1)
        wrapper.declarations += _array_roundings(rounder.arrays)
        for at, loop in enumerate(loops):
            wrapper.declarations.append(f"highp uint gb_iterations{at} = 0u;")
            wrapper.closing.append(f"gb_note_iterations(gb_iterations{at});")
            test = n.Code(f"(gb_iterations{at}++ <= gb_most_iterations - 1u)", type=BOOL)
            loop.condition = infer.binary("&&", loop.condition, test) if loop.condition else test
        return Roundings(files_of(plain.shader), list(sets))


def _holds_floats(kind: Type) -> bool:
    """Whether it is a float, vector or matrix, or an array of them with a known length."""
    return kind.innermost.scalar == "float" and bool(kind.components)


def _array_roundings(kinds: Iterable[Type]) -> Iterator[str]:
    """Overloads of `gb_rounded` for these arrays. They have no loop, which a driver might cap."""
    for kind in sorted(kinds, key=lambda kind: (len(kind.lengths), str(kind))):
        parts = ", ".join(f"gb_rounded(gb_v[{at}], gb_on)" for at in range(kind.length or 0))
        yield f"highp {kind} gb_rounded(highp {kind} gb_v, bool gb_on)"
        yield f"{{ return {kind}({parts}); }}"


def _may_run_on(loop: n.Loop) -> bool:
    """Whether a loop might not end. Only integer counters are safe: in 16 bits 2048 + 1 is 2048."""
    if not (loop.start and loop.condition and loop.step):
        return True
    for node in n.walk(*loop.start, loop.condition, loop.step):
        if isinstance(node, n.Name) and not node.is_constant:
            is_steady = node.variable in loop.start or node.variable.has("uniform")
            if node.type.scalar not in ("int", "uint") or not is_steady:
                return True
    return any(a.variable in loop.start and a.mode != "read" for a in find_accesses(loop.body))


def _is_constant(node: n.SyntaxNode) -> bool:
    """Whether it has to stay a constant expression."""
    if isinstance(node, n.Variable):
        return node.has("const") and bool(node.initialiser and node.initialiser.is_constant)
    return isinstance(node, n.Expression) and node.is_constant


def _is_formula(node: n.SyntaxNode) -> bool:
    """Whether it calls a built-in function of numbers."""
    is_built_in = isinstance(node, n.Call) and not node.function
    return is_built_in and all(getattr(x, "type", BOOL).scalar for x in node.children())


class _Rounder:
    def __init__(self, unit: n.Unit, functions: list[n.Function]) -> None:
        self._unit, self.sets = unit, dict[Deciders, int]()
        self.arrays: set[Type] = set()  # the types of those that are rounded whole
        self._low_types = {
            own.specifier for own in unit.every(n.Precision) if own.precision in n.LOW_PRECISIONS
        }
        self._deciders: dict[n.SyntaxNode, Deciders] = {}
        self._rounded: dict[n.SyntaxNode, list[Deciders]] = defaultdict(list)
        self._held: dict[n.Variable, Deciders] = {}  # those of each temporary's present value
        accesses = list(find_accesses(*functions))
        self._reads = {access.whole for access in accesses if access.mode == "read"}
        # A variable is rounded where it is read. But the host reads buffers, and structs are
        # copied whole, so these are rounded where they are written too.
        self._stores = {
            access.user
            for access in accesses
            if access.mode == "write" and access.variable
            if access.is_of("buffer") or access.path[0].type.innermost.members
        }
        for function in functions:
            self._is_users = is_user_code(unit, function)
            n.rewrite(function, self._visit)  # in the order of evaluation
            n.rewrite(function, self._change)

    def _visit(self, node: n.SyntaxNode) -> None:
        if isinstance(node, n.Expression):
            self._deciders[node] = self._decide(node)
        if isinstance(node, n.Assign):
            self._hold(node.target, self._deciders[node.source])
        elif isinstance(node, n.Call) and node.function:
            for parameter, given in zip(node.function.parameters, node.arguments, strict=True):
                if parameter.has("out", "inout"):
                    self._hold(given, self._of(parameter))
        if not _is_constant(node):
            self._choose(node)

    def _hold(self, target: n.Expression, deciders: Deciders) -> None:
        """A temporary that a pass has added has the precision of the value that it stands for."""
        if self._is_users and isinstance(target, n.Name) and target.variable.name.startswith("gb_"):
            self._held[target.variable] = deciders

    def _of(self, variable: n.Variable, suffix: str = "") -> Deciders:
        inner, precision = variable.type.innermost, variable.precision
        if inner.texture:  # the host makes them highp by default
            is_low = variable.has(*n.LOW_PRECISIONS) or inner.name in self._low_types
            precision = precision if is_low else "highp"
        is_float = (inner.texture.scalar if inner.texture else inner.scalar) == "float"
        if is_float and is_user_code(self._unit, variable) and not variable.name.startswith("gb_"):
            line = self._unit.source.line(variable.line)
            return frozenset(
                [Declaration(variable.name + suffix, line.file, line.number, precision)]
            )
        return _fixed(precision)

    def _decide(self, node: n.Expression) -> Deciders:
        operands: list[n.SyntaxNode] = node.children()
        match node:
            case _ if node.type.innermost.scalar == "bool" or node.type.innermost.members:
                operands = []
            case n.Name():
                return self._held.get(node.variable, self._of(node.variable))
            case n.Field():
                return self._of(node.member)
            case n.Call(function=n.Function() as function):
                return (
                    self._of(function.result, "()")
                    if function.line
                    else self._deciders[operands[0]]
                )
            case n.Call():
                signature = resolve(node.name, tuple(given.type for given in node.arguments))
                if signature and signature.precision:
                    return _fixed(signature.precision)
                operands = operands[:1] if operands and node.arguments[0].type.texture else operands
            case n.Index() | n.Assign() | n.Binary(operator="<<" | ">>"):
                operands = operands[:1]
            case n.Conditional() | n.Binary(operator=","):
                operands = operands[1:]
            case n.Length():
                operands = []
        return frozenset().union(*(self._deciders[operand] for operand in operands))

    def _choose(self, node: n.SyntaxNode) -> None:
        """Decide how its operands are rounded. A literal takes the precision of the others."""
        operands = [x for x in node.children() if isinstance(x, n.Expression)]
        is_cast = (
            isinstance(node, n.Construct) and node.type.scalar == "float" and len(operands) == 1
        )
        if is_cast and operands[0] in self._reads:  # it may take only a part, which is then rounded
            return
        is_comma = isinstance(node, n.Binary) and node.operator == ","
        if is_comma or isinstance(node, n.Compound | n.Loop):  # these use no value themselves
            return
        together = frozenset().union(*(self._deciders[operand] for operand in operands))
        is_operation = _is_formula(node) or isinstance(node, n.Binary | n.Conditional)
        for operand in (own for own in operands if _holds_floats(own.type)):
            is_made = (
                isinstance(operand, n.Binary | n.Call | n.Assign)
                or (isinstance(operand, n.Construct) and not operand.type.element)
                or (isinstance(operand, n.Unary) and operand.is_constant)
            )
            if not self._deciders[operand] and is_operation:
                self._rounded[operand].append(together)
            elif is_made or operand in self._reads:
                self._rounded[operand].append(self._deciders[operand])
        if isinstance(node, n.Assign) and node in self._stores and _holds_floats(node.source.type):
            self._rounded[node.source].append(self._deciders[node.target])
        if isinstance(node, n.Construct):
            for member, given in zip(node.type.members.values(), operands, strict=False):
                self._rounded[given] += [self._of(member)] * _holds_floats(given.type)

    def _bits(self, sets: list[Deciders]) -> Iterator[n.Expression]:
        for own in dict.fromkeys(sets):
            if own and HIGH not in own:
                yield code(f"gb_is_half({self.sets.setdefault(own, len(self.sets))}u)")

    def _change(self, node: n.SyntaxNode) -> n.SyntaxNode | None:
        if not isinstance(node, n.Expression):
            return None
        value, is_varying_formula = node, _is_formula(node) and not node.is_constant
        if isinstance(node, n.Call) and node.name in _SQUARING and is_varying_formula:
            for bit in self._bits([self._deciders[node]] * (node.type.scalar == "float")):
                node.name, node.arguments = f"gb_{node.name}", [*node.arguments, bit]
        for bit in self._bits(self._rounded.get(node, [])):
            value = code("gb_rounded({0}, {1})", value, bit, like=node)
            value.line, kind = node.line, node.type
            while kind.element:
                self.arrays.add(kind)
                kind = kind.element
        return value


def _fixed(precision: str) -> Deciders:
    return frozenset([LOW if precision in n.LOW_PRECISIONS else HIGH] if precision else [])


def _make_highp(unit: n.Unit) -> None:
    for node in n.walk(unit):
        declared: list[n.SyntaxNode] = [node]
        if isinstance(node, n.Function):
            declared = [node.result, *node.parameters]
        elif isinstance(node, n.Struct | n.Block):
            declared = [*node.members]
        for own in declared:
            if (
                isinstance(own, n.Precision | n.Variable | n.Expression)
                and own.precision in n.LOW_PRECISIONS
            ):
                own.precision = "highp"
            if isinstance(own, n.Variable):
                own.qualifiers.words = [
                    "highp" if w in n.LOW_PRECISIONS else w for w in own.qualifiers.words
                ]
