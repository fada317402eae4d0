"""Strict checks of arithmetic: undefined operands, new NaNs, and overflow of a low precision.

The operation itself is unchanged. The checks compute it again in 32 bits, so they find the same
faults on a driver that has no 16-bit arithmetic.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...glsl.accesses import find_accesses
from ...glsl.syntax import infer
from ...glsl.syntax import nodes as n
from ...glsl.syntax.builtins import OUT_ARGUMENTS, is_pure
from ...glsl.syntax.infer import code
from ...glsl.syntax.printer import text_of
from ..sites import Site
from .checks import Checks
from .domains import FITS, FORMULAS, LANEWISE, OF_WHOLE_VECTORS, RANGES, UNDEFINED, overflow_test
from .ranges import Ranges
from .rewriting import Steps, bits_of, components, in_order
from .simplify import one_of

_SCALARS = ("float", "int", "uint")


def _lanes(value: n.Expression) -> list[str]:
    return [text for text, _ in components(value)]


def _fits(lane: str, precision: str, scalar: str) -> str:
    low, high = RANGES[precision, scalar]
    return f"{lane} <= {high}u" if scalar == "uint" else f"{lane} >= {low} && {lane} <= {high}"


class ArithmeticChecks:
    """This runs after `AccessChecks`, so the target of a `+=` has no side effects any more."""

    def __init__(self, checks: Checks, ranges: Ranges, finds_nans: bool, has_precisions: bool):
        self._checks, self._ranges = checks, ranges
        self._finds_nans, self._has_precisions = finds_nans, has_precisions
        self._inputs = {
            access.whole: access.variable.name
            for access in find_accesses(*checks.functions)
            if access.mode == "read"
            and access.variable
            and access.variable.has("uniform", "buffer")
        }

    def add(self) -> None:
        self._checks.transform(self._change)

    def _change(self, node: n.SyntaxNode, function: n.Function) -> n.SyntaxNode | None:
        if not node.line or (isinstance(node, n.Expression) and node.is_constant):
            return None
        match node:
            case n.Binary() if node.operator not in (",", *infer.COMPARISONS, *infer.LOGICAL):
                steps, (node.left, node.right) = self._operation(
                    node, node.operator, [node.left, node.right]
                )
                return in_order(steps, node)
            case n.Assign(operator="="):
                node.source = self._narrowed(node.source, node.target, text_of(node.target), node)
            case n.Assign():
                old = code(text_of(node.target), like=node.target)
                steps, (node.source, _) = self._operation(
                    node, node.operator[:-1], [node.source, old], is_reversed=True
                )
                return in_order(steps, node)
            case n.Step() if self._is_low(node):
                operands = [code(text_of(node.target), like=node.target), one_of(node.type.scalar)]
                return in_order(self._operation(node, node.operator[0], operands)[0], node)
            case n.Variable(initialiser=n.Expression() as given) if not node.has("const"):
                node.initialiser = self._narrowed(given, node, node.name, node)
            case n.Jump(result=n.Expression() as given):
                node.result = self._narrowed(given, function.result, f"{function.name}()", node)
            case n.Call(function=n.Function() as callee):
                for at, own in enumerate(callee.parameters):
                    if not own.has("out", "inout"):
                        node.arguments[at] = self._narrowed(node.arguments[at], own, own.name, node)
            case n.Call() if is_pure(node.name) and node.name not in OUT_ARGUMENTS:
                steps, node.arguments = self._operation(node, node.name, node.arguments)
                return in_order(steps, node)
            case n.Call(arguments=[first, *_]) if first.type.texture:
                return self._input(node, f"{node.name}()")
            case n.Construct() if node.type.scalar in FITS and node.name:
                return self._conversion(node)
            case n.Expression() if node in self._inputs:
                return self._input(node, self._inputs[node])
        return None

    def _is_low(self, value: n.Expression | n.Variable) -> bool:
        return self._has_precisions and (value.precision, value.type.scalar) in RANGES

    def _operation(
        self, node: n.Expression, name: str, given: list[n.Expression], is_reversed: bool = False
    ) -> tuple[Steps, list[n.Expression]]:
        """Returns the steps that check an operation, and the operands for it to use instead."""
        scalar = node.type.scalar
        operands = given[::-1] if is_reversed else given
        rule = UNDEFINED.get((name, scalar))
        if rule and self._is_surely_defined(name, operands):
            rule = None
        can_grow = name in LANEWISE or name in OF_WHOLE_VECTORS
        may_be_nan = self._finds_nans and can_grow and scalar == "float"
        may_overflow = can_grow and self._is_low(node) and not self._ranges.is_within(node, 0, 127)
        is_plain = all(operand.type.scalar in _SCALARS for operand in operands)
        has_formula = self._finds_nans and name in FORMULAS and scalar == "float"
        if not (rule or may_be_nan or may_overflow or has_formula) or not is_plain:
            return [], given
        steps: Steps = []
        held = [self._held(operand, steps, node.precision) for operand in given]
        operands = held[::-1] if is_reversed else held
        wide = [self._wide(operand, steps) for operand in operands]
        shown = f"{{0}} {name} {{1}}"
        if name.isidentifier():
            shown = f"{name}({', '.join(f'{{{at}}}' for at in range(len(wide)))})"
        results = [""] * node.type.components
        if may_be_nan or may_overflow:
            exact = n.Code(f"({shown.format(*map(text_of, wide))})", type=node.type)
            results = _lanes(self._checks.hold(exact, steps, "highp"))
        is_whole = name in OF_WHOLE_VECTORS or any(operand.type.is_matrix for operand in wide)
        columns = [_lanes(operand) for operand in wide]
        for at, result in enumerate(results):
            own = [lanes if is_whole else [lanes[at % len(lanes)]] for lanes in columns]
            firsts = [f"{scalar}({lanes[at % len(lanes)]})" for lanes in own]
            facts = [bits_of(lane, scalar) for lane in firsts[-3:]]
            words = shown.format(*["..."] * (len(own) - 3), "{0}", "{1}", "{2}")
            words += " (one component of each)" * is_whole
            is_defined = "true"
            if rule:
                is_defined = f"!({rule[0].format(*firsts)})"
                detail = f"{words} is undefined, since {rule[1]}"
                steps += self._note(
                    "undefined", name, node, detail, scalar, f"!{is_defined}", facts
                )
            floats = (lanes for x, lanes in zip(wide, own, strict=True) if x.type.scalar == "float")
            finite = " && ".join(f"gb_is_finite({x})" for lanes in floats for x in lanes) or "true"
            if has_formula:
                overflows, why = overflow_test(name, own, self._is_low(node))
                failed = f"{is_defined} && {finite} && ({overflows})"
                detail = f"{words} is undefined, since {why}"
                steps += self._note("undefined", name, node, detail, scalar, failed, facts)
                is_defined += f" && !({overflows})"
            if may_be_nan:
                failed = f"{is_defined} && {finite} && !gb_is_finite({result})"
                detail = f"{words} gives a NaN or an infinity"
                steps += self._note("nan", name, node, detail, scalar, failed, facts)
            if may_overflow:
                were_in_range = [
                    _fits(lane, operand.precision, operand.type.scalar)
                    for operand, lanes in zip(operands, own, strict=True)
                    for lane in lanes
                    if self._is_low(operand) and not operand.is_constant
                ]
                tests = [is_defined, *were_in_range, f"!({_fits(result, node.precision, scalar)})"]
                detail = f"{words} {_outside(node.precision, scalar)}"
                steps += self._note(
                    "precision", name, node, detail, scalar, " && ".join(tests), facts
                )
        return steps, held

    def _is_surely_defined(self, name: str, operands: Sequence[n.Expression]) -> bool:
        is_within, last = self._ranges.is_within, operands[-1]
        if name in ("<<", ">>"):
            return is_within(last, 0, 31)
        if name in ("/", "%"):
            is_natural = operands[0].type.scalar == "uint" or is_within(operands[0], 0, 2**31)
            return is_within(last, 1, 2**32) and (name == "/" or is_natural)
        return name == "atan" and len(operands) == 1

    def _held(self, value: n.Expression, steps: Steps, precision: str) -> n.Expression:
        if value.is_constant:
            return value
        return self._checks.hold(value, steps, value.precision or precision)

    def _wide(self, value: n.Expression, steps: Steps) -> n.Expression:
        if value.precision == "highp" and not value.is_constant:
            return value
        return self._checks.hold(code(text_of(code("{0}", value)), like=value), steps, "highp")

    def _note(
        self,
        kind: str,
        name: str,
        node: n.SyntaxNode,
        detail: str,
        scalar: str,
        failed: str,
        facts: list[str],
    ) -> Steps:
        site = Site(kind, name, self._checks.line(node), detail, scalar)
        return self._checks.note(site, failed, *facts)

    def _conversion(self, node: n.Construct) -> n.Expression | None:
        if all(given.type.scalar != "float" or given.is_constant for given in node.arguments):
            return None
        if not all(given.type.scalar for given in node.arguments):
            return None
        steps: Steps = []
        node.arguments = [self._held(given, steps, "") for given in node.arguments]
        lanes = [
            (lane, x.type.scalar) for x in node.arguments for lane in _lanes(self._wide(x, steps))
        ]
        target = node.type.scalar
        for lane, scalar in lanes[: node.type.components]:
            if scalar == "float":
                failed = f"!(gb_is_finite({lane}) && {FITS[target].format(lane)})"
                detail = f"{target}({{0}}) is undefined, since the value does not fit"
                steps += self._note(
                    "undefined", node.name, node, detail, scalar, failed, [bits_of(lane, scalar)]
                )
        return in_order(steps, node)

    def _narrowed(
        self, value: n.Expression, target: n.Expression | n.Variable, name: str, at: n.SyntaxNode
    ) -> n.Expression:
        """Check the range of a value that is stored in a variable of a lower precision."""
        ranks = [n.PRECISIONS.index(own.precision or "highp") for own in (value, target)]
        if not self._is_low(target) or ranks[0] <= ranks[1] or value.type != target.type:
            return value
        if self._ranges.is_within(value, 0, 2):
            return value
        steps: Steps = []
        wide = self._require_range(value, target.precision, name.split("[")[0], at, steps)
        return in_order(steps, wide)

    def _input(self, value: n.Expression, name: str) -> n.Expression | None:
        """Check that a uniform, buffer element or texel fits the precision it is declared with."""
        if not self._is_low(value):
            return None
        steps: Steps = []
        wide = self._require_range(value, value.precision, name, value, steps)
        narrow = self._checks.hold(wide, steps, value.precision)
        return in_order(steps, narrow)

    def _require_range(
        self, value: n.Expression, precision: str, name: str, at: n.SyntaxNode, steps: Steps
    ) -> n.Expression:
        wide, scalar = self._checks.hold(value, steps, "highp"), value.type.scalar
        for lane in _lanes(wide):
            failed, detail = (
                f"!({_fits(lane, precision, scalar)})",
                f"{{0}} {_outside(precision, scalar)}",
            )
            steps += self._note(
                "precision", name, at, detail, scalar, failed, [bits_of(lane, scalar)]
            )
        return wide


def _outside(precision: str, scalar: str) -> str:
    low, high = RANGES[precision, scalar]
    return f"is outside {low:g} to {high:g}, the range that ES guarantees for {precision} {scalar}"
