"""NVIDIA 580 runs part of a `for` loop's step once more after a `break` or `return`.

In `for (; i < n; ++i, p += 4) { if (done) break; }`, `p` ends up 4 too large. That happens to any
step with several effects, such as a call or `x += a[i++]`.
"""

from __future__ import annotations

from ..syntax import nodes as n


def move_steps(unit: n.Unit) -> None:
    """Put such a step at the end of the loop's body, and before each `continue`."""
    for at, loop in enumerate(n.find(n.Loop, unit)):
        leaves = any(jump.keyword != "continue" for jump in n.find(n.Jump, loop.body))
        if loop.step and leaves and not _is_simple(loop.step) and not n.find(n.Unparsed, loop):
            _move(loop, loop.step, f"gb_inner{at}_")


def _is_simple(step: n.Expression) -> bool:
    """Whether it is like `++i` or `i += n`, which compile correctly and let the loop unroll."""
    if isinstance(step, n.Step):
        return isinstance(step.target, n.Name)
    if not (isinstance(step, n.Assign) and isinstance(step.target, n.Name)):
        return False
    return step.source.is_constant or isinstance(step.source, n.Name)


def _move(loop: n.Loop, step: n.Expression, prefix: str) -> None:
    used = {name.variable.name for name in n.find(n.Name, step)}
    used |= {call.name for call in n.find(n.Call, step)}
    for variable in n.find(n.Variable, loop.body):
        if variable.name in used:  # it would hide what the step means
            variable.name = prefix + variable.name.strip("_")
    inner = {*n.find(n.Jump, *n.find(n.Loop, loop.body))}

    def change(node: n.SyntaxNode) -> list[n.SyntaxNode] | None:
        continues = isinstance(node, n.Jump) and node.keyword == "continue" and node not in inner
        return [n.clone(step), node] if continues else None

    n.rewrite(loop.body, change)
    loop.body.statements.append(step)
    loop.step = None
