"""Detecting barriers in divergent control flow, without ever executing one there.

That would hang a GPU. So before each branch that controls a barrier, the whole group votes on the
condition. If the invocations disagree, the group counts as split until the end of that statement:
no barrier or vote runs there, and reaching a barrier is the fault. The GLSL is in
private/barriers.h.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...glsl.accesses import enclosing, is_pure_call
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.printer import text_of
from ...glsl.syntax.types import BOOL
from ..sites import Site, is_allowed
from .checks import Checks
from .jumps import lower_jumps
from .ranges import writes_by_variable
from .rewriting import Steps, in_order

_SAME_IN_A_GROUP = ("gl_WorkGroupID", "gl_NumWorkGroups", "gl_WorkGroupSize")
_BARRIERS = ("barrier", "gb_barrier", "gb_pass_barrier")
_KIND = "divergent-barrier"


def is_barrier(node: n.SyntaxNode) -> bool:
    return isinstance(node, n.Call) and node.name in _BARRIERS and not node.function


def _checked_barriers(checks: Checks) -> list[n.SyntaxNode]:
    calls = filter(is_barrier, n.walk(*checks.functions))
    return [call for call in calls if not is_allowed(_KIND, checks.line(call))]


def structure_jumps(checks: Checks) -> None:
    synchronizing = enclosing(checks.functions, _checked_barriers(checks))
    for function in checks.functions:
        if function in synchronizing:
            lower_jumps(function, synchronizing)


def add_votes(checks: Checks) -> None:
    barriers = set(_checked_barriers(checks))
    synchronizing = enclosing(checks.functions, barriers)
    uniform = _Uniformity(checks.functions)
    voting: set[n.SyntaxNode] = set()

    def vote(
        node: n.SyntaxNode, test: n.Expression, *governed: n.SyntaxNode | None
    ) -> n.Expression:
        if synchronizing.isdisjoint(governed) or uniform.holds(test):
            return test
        voting.add(node)
        name = "gb_vote_to_go_on" if isinstance(node, n.Loop) else "gb_vote"
        return code(f"{name}({{0}}, {checks.line(node).number}u)", test, like=test)

    def change(node: n.SyntaxNode, _: n.Function) -> n.SyntaxNode | None:
        match node:
            case n.Call() if node in barriers:
                detail = "the rest of its group does not get here, after parting ways on line {0}"
                site = checks.number(Site(_KIND, "barrier()", checks.line(node), detail))
                node.name, node.arguments = "gb_barrier", [code(f"{site}u")]
            case n.Call() if is_barrier(node):
                node.name = "gb_pass_barrier"
            case n.If() | n.Conditional():
                node.condition = vote(node, node.condition, node.chosen, node.other)
            case n.Binary(operator="&&" | "||"):
                node.left = vote(node, node.left, node.right)
            case n.Loop(condition=n.Expression() as test):
                node.condition = vote(node, test, test, node.body, node.step)
            case n.Switch() if node.body in synchronizing and not uniform.holds(node.selector):
                steps: Steps = []
                held = checks.hold(node.selector, steps)
                for case in node.body.statements:
                    if isinstance(case, n.Case) and case.label:
                        test = n.Code(f"({text_of(held)} == {{0}})", [case.label], type=BOOL)
                        steps.append(vote(node, test, node.body))
                node.selector = in_order(steps, held)
            case n.Compound():
                node.statements = [x for own in node.statements for x in rejoined(own)]
                return None
        if not voting.isdisjoint(node.children()):
            voting.add(node)
        return None

    def rejoined(statement: n.SyntaxNode) -> list[n.SyntaxNode]:
        if statement not in voting:
            return [statement]
        voting.remove(statement)
        saved = f"gb_split{len(names)}"
        names.append(saved)
        return [
            n.Text(f"highp uint {saved} = gb_split;"),
            statement,
            n.Text(f"gb_rejoin({saved});"),
        ]

    names: list[str] = []
    checks.transform(change)


class _Uniformity:
    """Uniformity analysis: the expressions that provably have one value across a work group."""

    def __init__(self, functions: Sequence[n.Function]) -> None:
        self._variables: set[n.Variable] = set()
        writes = writes_by_variable(functions)
        loops: dict[n.SyntaxNode, n.Loop] = {}
        for node in n.walk(*functions):
            if isinstance(node, n.Loop):
                loops.update(dict.fromkeys(node.start, node))
            if isinstance(node, n.Variable) and node.initialiser and self.holds(node.initialiser):
                self._variables.add(node)
                step = loops[node].step if node in loops else None
                is_counter = [write.user for write in writes[node]] == [step]
                if writes[node] and not (step and is_counter and self.holds(*step.children())):
                    self._variables.remove(node)

    def holds(self, *expressions: n.SyntaxNode) -> bool:
        for node in n.walk(*expressions):
            if isinstance(node, n.Name):
                variable = node.variable
                is_fixed = node.is_constant or variable.has("uniform", "readonly")
                if not (
                    is_fixed or variable in self._variables or variable.name in _SAME_IN_A_GROUP
                ):
                    return False
            elif isinstance(node, n.Call | n.Code | n.Assign | n.Step) and not is_pure_call(node):
                return False
        return True
