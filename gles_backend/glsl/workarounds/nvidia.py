"""Workarounds for NVIDIA's compiler, whose bugs were seen with driver 580."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from ..accesses import built_in_calls, expression_statements, find_accesses, path_of, with_callees
from ..syntax import infer
from ..syntax import nodes as n
from ..syntax.builtins import OUT_ARGUMENTS
from ..syntax.infer import code
from ..syntax.types import VOID
from .image_parameters import specialize_image_functions
from .loop_steps import move_steps

# No compiler can fold this zero, and no driver takes 2^31 groups. The second shift shows that it is
# a multiple of 4, so that neighbouring loads still merge into vectors.
_ZERO = "int(gl_NumWorkGroups.x >> 31u << 2u)"


def pin_shared_reads(unit: n.Unit) -> None:
    """NVIDIA 580 moves a read of shared memory at a constant address past barriers, to its use.

    Inlining and unrolling can make any index constant. So each shared variable that may be written
    after a barrier becomes an array of one, indexed by a zero that the compiler cannot fold.
    """
    unread = {variable for unparsed in unit.unparsed for variable in unparsed.mentioned}
    shared = {v for v in unit.every(n.Variable) if v.has("shared") and v.name} - unread
    if shared and not unit.unparsed:
        shared &= _written_after_barriers(unit)
    accesses = find_accesses(unit) if shared else ()
    uses = {a.path[0] for a in accesses if a.variable in shared and a.mode != "length"}

    def change(node: n.SyntaxNode) -> n.SyntaxNode | None:
        if isinstance(node, n.Variable) and node in shared:
            return replace(node, sizes=[infer.literal("1"), *node.sizes])
        if isinstance(node, n.Name) and node in uses:
            return code(f"{node.variable.name}[{_ZERO}]", like=node)
        return None

    n.rewrite(unit, change)
    for variable in shared:  # for `length()`, which has to stay a constant
        variable.name += "[0]"


def _written_after_barriers(unit: n.Unit) -> set[n.Variable | None]:
    """The variables written in or after the first statement of `main` that can reach a barrier."""

    def has_no_barrier(statement: n.SyntaxNode) -> bool:
        calls = n.find(n.Call, *with_callees(statement))
        return not any("barrier" in call.name.lower() for call in calls)

    main = unit.defined("main")
    late = itertools.dropwhile(has_no_barrier, main.body.statements if main and main.body else ())
    accesses = find_accesses(*with_callees(*late))
    return {access.variable for access in accesses if access.mode not in ("read", "length")}


def hide_fetch_coordinates(unit: n.Unit) -> None:
    """NVIDIA 580's `texelFetch` gives zeros for a coordinate such as `4 - x`."""
    for call in built_in_calls(*unit.every(n.Function)):
        if call.name.startswith("texelFetch") and call.arguments[1:]:
            call.arguments[1] = _hidden(call.arguments[1])


def hide_converted_bools(unit: n.Unit) -> None:
    """NVIDIA 580 gets the minimum of several `int(bool)` wrong."""

    def change(node: n.SyntaxNode) -> n.SyntaxNode | None:
        if not isinstance(node, n.Construct) or node.is_constant or node.type.scalar != "int":
            return None
        has_bools = any(argument.type.scalar == "bool" for argument in node.arguments)
        return _hidden(node) if has_bools else None

    for function in unit.every(n.Function):
        n.rewrite(function, change)


def _hidden(value: n.Expression) -> n.Expression:
    """The same integers, XORed with a zero that the optimizer cannot see through."""
    return code(f"({{0}} ^ {_ZERO})", value, like=value)


def order_arguments(unit: n.Unit, prefix: str = "gb_argument") -> None:
    """Evaluate a call's arguments from left to right, as GLSL requires.

    NVIDIA uses another order, and Mesa and ANGLE read a plain variable after all other arguments.
    So where one has a side effect, as in `f(k, bump(k))`, they go through temporaries. Of an
    argument that is written, as in `atomicAdd(a[k++], k)`, the indices do, and so does the value
    of an `inout` one that a later argument may change. This runs for every driver, and for NVIDIA
    once more, on the code that the checks have added.
    """
    effects = _side_effects(unit)
    temporaries: list[n.Variable] = []

    def held(value: n.Expression, steps: list[n.Expression]) -> n.Name:
        precision = infer.spelled_precision(value, unit.is_es)
        temporaries.append(infer.variable(f"{prefix}{len(temporaries)}", value.type, precision))
        steps.append(infer.assign("=", infer.name(temporaries[-1]), value))
        return infer.name(temporaries[-1])

    def change(node: n.SyntaxNode) -> n.SyntaxNode | None:
        if not isinstance(node, n.Call | n.Construct) or node not in effects or not node.name:
            return None
        varying = [at for at, given in enumerate(node.arguments) if not given.is_constant]
        if len(varying) < 2 or effects.isdisjoint(node.arguments):
            return None
        written, steps = _written_arguments(node), list[n.Expression]()
        after: list[n.Expression] = []
        for at in varying:
            given = node.arguments[at]
            # A constructor may take a local struct, of which no temporary can be declared.
            can_hold = given.type.components if isinstance(node, n.Call) else given.type.scalar
            if can_hold and at not in written:
                node.arguments[at] = held(given, steps)
                continue
            for part in path_of(given):
                if isinstance(part, n.Index) and not part.index.is_constant:
                    part.index = held(part.index, steps)
            if can_hold and _is_inout(node, at) and effects.intersection(node.arguments[at + 1 :]):
                node.arguments[at] = copy = held(given, steps)
                after.append(infer.assign("=", n.clone(given, {}), infer.name(copy.variable)))
        if after and node.type != VOID:
            after.append(held(node, steps))
        else:
            steps.append(node)
        *steps, sequence = *steps, *after
        for step in steps[::-1]:
            effects.add(sequence := infer.binary(",", step, sequence, node.line))
        return sequence

    for function in unit.every(n.Function):
        if function.body:
            temporaries.clear()
            n.rewrite(function, change)
            function.body.statements[:0] = temporaries


def _is_inout(node: n.Call | n.Construct, at: int) -> bool:
    """Whether an argument is copied in and out, in a call whose result a temporary can hold."""
    if not isinstance(node, n.Call) or not node.function:
        return False
    can_hold = node.type == VOID or bool(node.type.components)
    return can_hold and node.function.parameters[at].has("inout")


def _written_arguments(node: n.Call | n.Construct) -> Sequence[int]:
    if isinstance(node, n.Construct):
        return ()
    if node.function:
        return [at for at, own in enumerate(node.function.parameters) if own.has("out", "inout")]
    return (0,) if node.is_atomic else OUT_ARGUMENTS.get(node.name, ())


def _side_effects(unit: n.Unit) -> set[n.SyntaxNode]:
    """The nodes that write one of the author's variables or images, and their ancestors."""
    effects: set[n.SyntaxNode] = set()
    callees: set[n.Function | None] = set()
    for function in unit.every(n.Function):
        for access in find_accesses(function):
            variable, user = access.variable, access.user
            is_stored = isinstance(user, n.Call) and user.name.startswith(("imageSt", "imageAt"))
            is_written = access.mode in ("write", "update", "atomic")
            if variable and (is_written or is_stored) and not variable.name.startswith("gb_"):
                effects.add(user)
                if is_stored or variable.is_global or variable.block:
                    callees.add(function)
    known = -1
    while known < len(callees):  # a prototype lets a function call one that is defined later
        known = len(callees)
        for function in unit.every(n.Function):
            for node in list(n.walk(function))[::-1]:
                if isinstance(node, n.Call) and node.function in callees:
                    effects.add(node)
                    callees.add(function)
                elif not effects.isdisjoint(node.children()):
                    effects.add(node)
    return effects


def hold_stored_values(unit: n.Unit) -> None:
    """NVIDIA treats the value of `b[i] = v` as a read of `b`, and rejects it if `b` is writeonly.

    Where that value is used, the assignment becomes `(b[i] = t = v, t)`.
    """
    for function in unit.every(n.Function):
        writes = (a.user for a in find_accesses(function) if a.is_of("writeonly") and a.stores)
        stores = {store for store in writes if isinstance(store, n.Assign)}
        if function.body and (used := stores - _discarded(function)):
            _hold(function.body, used, unit.is_es)


def _hold(body: n.Compound, stores: set[n.Assign], is_es: bool) -> None:
    temporaries: list[n.Variable] = []

    def change(node: n.SyntaxNode) -> n.SyntaxNode | None:
        if not isinstance(node, n.Assign) or node not in stores:
            return None
        precision = infer.spelled_precision(node, is_es)
        held = infer.variable(f"gb_stored{len(temporaries)}", node.type, precision)
        temporaries.append(held)
        node.source = infer.assign("=", infer.name(held), node.source)
        return code("({0}, {1})", node, infer.name(held), like=node)

    n.rewrite(body, change)
    body.statements[:0] = temporaries


def _discarded(function: n.Function) -> set[n.SyntaxNode]:
    """The nodes whose value, if they have one, nothing uses."""
    found = set(expression_statements(function))
    for node in n.find(n.Binary, function):
        if node.operator == ",":
            found.update(node.children() if node in found else [node.left])
    return found


PASSES = (
    move_steps,
    hold_stored_values,
    order_arguments,
    hide_fetch_coordinates,
    hide_converted_bools,
    pin_shared_reads,
    specialize_image_functions,
)
