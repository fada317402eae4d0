"""Instrumenting each access: a bounds check here, and those of masks, shadows and textures.

The indices of an access go into temporaries before it. An index that is out of bounds is then
clamped, and a write to memory through it is skipped, so that the fault does no harm.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ...glsl.accesses import Access
from ...glsl.resources import drop_writeonly
from ...glsl.syntax import infer
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.printer import text_of
from ...glsl.syntax.types import BOOL, UINT, UNKNOWN, VOID
from ..memory import BlockValue
from ..sites import BufferCheck, Site
from .checks import Checks
from .masks import Masks
from .poison import Poison
from .ranges import Ranges
from .rewriting import Steps, in_order
from .shadows import Shadows
from .textures import Textures


class AccessChecks:
    def __init__(
        self,
        checks: Checks,
        accesses: Sequence[Access],
        ranges: Ranges,
        shadows: Shadows,
        textures: Textures,
        poison: Poison,
        layouts: Mapping[str, BlockValue],
        guards: Sequence[BufferCheck],
    ) -> None:
        self._checks, self._shadows, self._textures = checks, shadows, textures
        self._masks, self._poison = Masks(checks, accesses), poison
        self._views = {guard.name: number for number, guard in enumerate(guards)}
        for number, guard in enumerate(guards):
            checks.declarations += _view(number, guard, layouts[guard.name])
        self._reads: dict[n.SyntaxNode, Access] = {}
        # An lvalue or an opaque argument cannot be wrapped, so its checks go around its parent.
        self._targets: dict[n.SyntaxNode, list[Access]] = defaultdict(list)
        self._safe: set[n.SyntaxNode] = set()
        for access in accesses:
            if access.mode == "length" or access.whole.is_constant:
                continue
            is_opaque = any(not kind.scalar for kind in access.whole.type.leaves())
            if access.mode != "read" or (is_opaque and isinstance(access.user, n.Call)):
                self._targets[access.user].append(access)
            else:
                self._reads[access.whole] = access
            for step in access.path:
                if isinstance(step, n.Index) and step.base.type.count:
                    is_safe = ranges.is_within(step.index, 0, step.base.type.count - 1)
                    self._safe.update([step] if is_safe or step.index.is_constant else [])

    def add(self) -> None:
        # NVIDIA treats an assignment inside `?:` as a read. The driver has already validated the
        # qualifiers, when it compiled the shader without checks.
        drop_writeonly(self._checks.unit)
        self._checks.transform(self._change)
        for function in self._checks.functions:
            self._masks.enter(function)

    def _change(
        self, node: n.SyntaxNode, _: n.Function
    ) -> n.SyntaxNode | list[n.SyntaxNode] | None:
        if isinstance(node, n.Variable):
            return self._masks.declare(node)
        if access := self._reads.get(node):
            steps: Steps = []
            is_inside = self._hold_indices(access, steps)
            if access.variable in self._masks:
                steps += self._masks.read(access)
            steps += self._shadows.touch(access, is_inside)
            is_new = access not in self._shadows.repeats
            value = self._poison.read(access, is_inside, steps) if is_new else access.whole
            return in_order(steps, value)
        if isinstance(node, n.Call):
            return self._call(node)
        if isinstance(node, n.Assign | n.Step) and node in self._targets:
            return self._assignment(node, *self._targets[node])
        return None

    def _assignment(self, node: n.Assign | n.Step, access: Access) -> n.Expression:
        checks, steps = self._checks, Steps()
        is_inside = self._hold_indices(access, steps)
        if access.variable in self._masks:
            steps += self._masks.read(access) if access.mode == "update" else []
            marks = self._masks.write(access)
            if node in checks.is_discarded:
                return in_order([*steps, node], *marks)
            return in_order(steps + marks, node)
        is_shadowed = access.variable in self._shadows
        if not access.is_of("buffer", "shared") or (is_inside == "true" and not is_shadowed):
            return in_order(steps, node)
        # Evaluate the value first, since that may read the same place or pass a barrier.
        skipped: n.Expression | None = code(f"{node.type}(0)") if node.type.scalar else None
        if (
            isinstance(node, n.Assign)
            and node.source.type.components
            and not (skipped and node.source.is_constant)
        ):
            precision = node.source.precision or node.precision
            node.source = checks.hold(node.source, steps, precision)
            skipped = skipped or infer.name(node.source.variable)
        steps += self._shadows.touch(access, is_inside)
        if access not in self._shadows.repeats:
            self._poison.peek(access, is_inside, steps)
        return in_order(steps, _unless_outside(node, is_inside, skipped))

    def _call(self, node: n.Call) -> n.Expression:
        before, after, call = Steps(), Steps(), node
        accesses = self._targets.get(node, [])
        result: n.Expression = call
        for access in accesses:
            is_inside = self._hold_indices(access, before)
            parameter = access.parameter
            if access.mode == "read":
                before += self._textures.use(access, node in self._checks.is_discarded)
                result = self._poison.sample(access, call)
            elif parameter and parameter in self._masks:
                entering, leaving = self._masks.pass_on(access, parameter)
                before, after = before + entering, after + leaving
            elif access.variable in self._masks:
                after += self._masks.write(access)
            if access.mode != "atomic":
                after += self._shadows.touch(access, is_inside)
            elif node.type.scalar:
                node.arguments[1:] = [self._held(given, before) for given in node.arguments[1:]]
                before += self._shadows.touch(access, is_inside)
                self._poison.peek(access, is_inside, before)
                result = _unless_outside(call, is_inside, code(f"{node.type}(0)"))
        is_on_shared = any(access.is_of("shared") for access in accesses)
        entering, leaving = self._shadows.around(call, is_on_shared)
        before, after = before + entering, after + leaving
        if not after or node.type == UNKNOWN:
            return in_order(before + after, result)
        if node.type == VOID or node in self._checks.is_discarded:
            return in_order([*before, result, *after[:-1]], after[-1])
        held = self._checks.hold(result, before)
        return in_order(before + after, held)

    def _held(self, value: n.Expression, steps: Steps) -> n.Expression:
        return self._checks.hold(value, steps) if value.type.scalar else value

    def _hold_indices(self, access: Access, steps: Steps) -> str:
        """Put its indices in temporaries and check them. Returns GLSL for "all are in bounds"."""
        variable, tests = access.variable, []
        passes = self._masks, self._shadows, self._textures, self._poison
        is_marked = any(variable in own for own in passes)
        # In strict mode, what is updated is also read beforehand.
        is_used_twice = is_marked or access.mode == "update"
        view = self._views.get(variable.name) if variable and variable.has("buffer") else None
        for step in access.path[1:]:
            if not isinstance(step, n.Index):
                continue
            is_outer = view is not None and step is access.steps[0] and bool(step.base.type.element)
            is_safe = step in self._safe and not is_outer
            if step.type == UNKNOWN or (step.base.type.count is None and not variable):
                line = self._checks.line(step)
                self._checks.blind_spots[f"an index on line {line.number} of {line.file}"] = None
                continue
            is_mapped = isinstance(step.base, n.Swizzle) and step.base.base.type.is_vector
            if is_safe and (step.index.is_constant or not (is_used_twice or is_mapped)):
                continue
            if is_safe and not step.type.components:  # an index of samplers has to stay as it is
                continue
            own = steps if variable else []
            wide = "gb_wide({0})" if step.index.precision in n.LOW_PRECISIONS else "{0}"
            held = self._checks.hold(n.Code(f"uint({wide})", [step.index], type=UINT), own)
            if not is_safe:
                tests.append(
                    self._bound(access, step, text_of(held), view if is_outer else None, own)
                )
            if isinstance(step.base, n.Swizzle) and is_mapped:
                lanes = sum(lane << 2 * at for at, lane in enumerate(step.base.lanes))
                own.append(code(f"{text_of(held)} = {lanes}u >> 2u * {text_of(held)} & 3u"))
                access.path.remove(step.base)
                step.base = step.base.base
            step.index = held if variable else in_order(own, held)
        return " && ".join(tests) or "true"

    def _bound(self, access: Access, step: n.Index, at: str, view: int | None, steps: Steps) -> str:
        count = step.base.type.count
        length = f"{count}u" if count else f"uint({text_of(step.base)}.length())"
        name = access.variable.name if access.variable else f"a {access.path[0].type}"
        if view is not None:
            test, first, detail = f"gb_inside{view}({at})", f"gb_view{view}[0]", ""
        elif access.variable and access.variable.has("buffer"):
            test, first, detail = f"({at} < {length})", "0u", "this is an index within one element"
        else:
            test, first, detail = f"({at} < {length})", "0u", f"this indexes a {step.base.type}"
        is_inside = text_of(self._checks.hold(n.Code(test, type=BOOL), steps))
        kind = f"out-of-bounds-{'write' if access.mode in ('write', 'update') else 'read'}"
        site = Site(kind, name, self._checks.line(access.path[0]), detail)
        steps += self._checks.note(site, f"!{is_inside}", at)
        steps.append(code(f"{at} = {first} + ({at} - {first}) * uint({is_inside})"))
        return is_inside


def _unless_outside(node: n.Expression, is_inside: str, other: n.Expression | None) -> n.Expression:
    if is_inside == "true" or not other:
        return node
    return code(f"({is_inside} ? {{0}} : {{1}})", node, other, like=node)


def _view(number: int, guard: BufferCheck, node: BlockValue) -> list[str]:
    """GLSL for the uniforms that describe a view, and a function that tests an index against it."""
    axes = [f"gb_axis{number}_{axis}" for axis in range(guard.axes)]
    test = f"gb_i - gb_view{number}[0] < gb_view{number}[1]"
    if axes:
        rest = f"gb_i * {4 * node.stride}u + {4 * node.stride - 1}u - gb_gaps{number}[0]"
        for axis in axes:
            rest = f"gb_within({rest}, {axis})"
        test = f"all(bvec2({test}, {rest} < gb_gaps{number}[1]))"
    return [
        f"uniform highp uvec3 gb_view{number};",
        *(f"uniform highp uvec2 {name};" for name in (axes and [f"gb_gaps{number}", *axes])),
        f"bool gb_inside{number}(highp uint gb_i) {{ return {test}; }}",
    ]
