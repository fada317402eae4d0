"""Workarounds for Mesa's GLSL compiler, which llvmpipe shares with the Pi, Mali, AMD and Intel."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from dataclasses import replace

from ..accesses import find_accesses
from ..resources import fresh_names
from ..source import HOST, Source
from ..syntax import infer
from ..syntax import nodes as n
from ..syntax.types import BOOL, Type, built_in_type, numeric

_OWN = re.compile("g[bl]_")  # names of the library and of GL
_INDEXED_NAME = re.compile(rf"(?<!\.)\b(?!{_OWN.pattern})(\w+)\s*\[")
_WHOLE_NAME = re.compile(r"(?<!\.)\b\w+\b(?!\s*(?:\[|\.\s*length))")
_INDEXED_VALUE = re.compile(r"\)\s*\[")


def flatten_swizzles(unit: n.Unit, maps_indices: bool = True) -> None:
    """Mesa 22 to 26 compile `v.zw[n]` as `v[n]` if `v` comes from a buffer, or crash on it.

    It becomes `v[ivec2(2, 3)[n]]`, and `v.zw[1]` becomes `v.w`. So does `v.zw.y`, since NVIDIA
    cannot assign to that once a check surrounds it.
    """

    def change(node: n.SyntaxNode) -> n.SyntaxNode | None:
        if not isinstance(node, n.Swizzle | n.Index) or not isinstance(node.base, n.Swizzle):
            return None
        inner = node.base
        if isinstance(node, n.Swizzle) or node.index.value is not None:
            return merged_swizzle(node)
        if not (maps_indices and inner.type.is_vector):
            return None
        if inner.base.type.is_scalar:
            return infer.binary(",", node.index, inner.base, node.line)
        kind = numeric("int", inner.type.shape)
        lanes: list[n.Expression] = [infer.literal(str(lane)) for lane in inner.lanes]
        table = infer.construct(kind.name, [], kind, lanes, node.line)
        return infer.index(inner.base, infer.index(table, node.index, node.line), node.line)

    n.rewrite(unit, change)


def merged_swizzle(node: n.Expression) -> n.Expression:
    """Merge a swizzle or a constant index into the swizzle before it. Other nodes are unchanged."""
    if isinstance(node, n.Swizzle | n.Index) and isinstance(inner := node.base, n.Swizzle):
        lanes = node.lanes if isinstance(node, n.Swizzle) else (node.index.value,)
        if all(type(lane) is int and lane in range(len(inner.letters)) for lane in lanes):
            return infer.select(inner.base, "".join(inner.letters[k] for k in lanes), node.line)
    return node


def may_index_vectors(source: Source) -> bool:
    """A quick test that saves most shaders a parse: vectors, unlike arrays, are also used whole."""
    lines = [x.code for x in source.lines if x.file != HOST or "gb_" not in x.code.lower()]
    while lines and lines[-1].lstrip()[:1] in ("#", ""):  # macros that nothing can use
        lines.pop()
    text = "\n".join(lines)
    names = set(_INDEXED_NAME.findall(text)).intersection(_WHOLE_NAME.findall(text))
    return not all(map(built_in_type, names)) or bool(_INDEXED_VALUE.search(text))


def compute_indexed_vectors(unit: n.Unit) -> None:
    """Mesa 22's copy propagation makes the same swizzles from `vec4 r = v; vec2 t = r.zw; t[n]`.

    So the vector goes through `max(t, t)`, which Mesa simplifies only after the faulty pass.
    """
    steps = (
        step
        for access in find_accesses(unit)
        if access.mode == "read"
        for step in access.path
        if isinstance(step, n.Index) and step.base.type.is_vector and not step.base.is_constant
    )

    def computed(value: n.Expression) -> n.Expression:
        if value.type.scalar != "bool":
            return infer.call("max", [value, value])
        words = value.type.with_scalar("uint")
        return n.Code(f"notEqual({words}({{0}}), {words}(0u))", [value])

    through = _Functions(unit, "computed", computed)
    for step in list(steps):
        base = step.base
        is_stored = isinstance(base, n.Index | n.Field) or (
            isinstance(base, n.Name)
            and (base.variable.has("buffer", "shared", "uniform") or _OWN.match(base.variable.name))
        )
        if not is_stored:
            step.base = through(base)
    through.declare()


def widen_measured_arrays(unit: n.Unit) -> None:
    """Mesa 22 crashes on the `length()` of a `mediump` or `lowp` array that is sized at run time.

    Such an array is declared `highp`, which does not change its layout. What is read from it
    passes through a function of the old precision, so arithmetic on it keeps that precision.
    """
    arrays = (v for v in unit.variables if v.has("buffer") and v.type.lengths[:1] == (None,))
    narrow = {array for array in arrays if array.precision in n.LOW_PRECISIONS}
    accesses = list(find_accesses(unit)) if narrow else []
    measured = narrow & {a.variable for a in accesses if a.mode == "length" and not a.steps}
    if not measured:
        return
    for array in measured:
        others = (word for word in array.qualifiers.words if word not in n.LOW_PRECISIONS)
        array.qualifiers = replace(array.qualifiers, words=[*others, "highp"])
    reads = {a.whole for a in accesses if a.variable in measured and a.mode == "read"}
    through = _Functions(unit, "narrow", lambda value: value)
    n.rewrite(unit, lambda node: through(node) if node in reads and node.type.scalar else None)
    through.declare()


def state_cube_array_precision(unit: n.Unit) -> None:
    """Mesa ignores a default precision for `imageCubeArray`, so each variable gets its own."""
    for image in unit.every(n.Variable):
        if image.specifier.endswith("imageCubeArray") and not image.has(*n.PRECISIONS):
            image.qualifiers.words.append("highp")


class _Functions:
    """Makes a GLSL function that returns `result(value)`, for each type and precision it meets."""

    def __init__(
        self, unit: n.Unit, name: str, result: Callable[[n.Expression], n.Expression]
    ) -> None:
        self._unit, self._name, self._result = unit, name, result
        self._fresh: Callable[[str], str] | None = None
        self._made: dict[tuple[Type, str], n.Function] = {}

    def __call__(self, value: n.Expression) -> n.Call:
        key = kind, precision = value.type, infer.spelled_precision(value, self._unit.is_es)
        if key not in self._made:
            self._fresh = self._fresh or fresh_names(self._unit)
            name = self._fresh(f"{self._name}_{precision}_{kind}")
            given = infer.variable("value", kind, precision)
            body = n.Compound([n.Jump("return", self._result(infer.name(given)))])
            self._made[key] = n.Function(infer.variable(name, kind, precision), [given], body)
        return infer.call(self._made[key].name, [value], [self._made[key]], value.line)

    def declare(self) -> None:
        """Insert them after the directives, before the shader's own names can hide `max`."""
        items = self._unit.items
        at = next((at for at, item in enumerate(items) if not isinstance(item, n.Text)), 0)
        items[at:at] = self._made.values()


def continue_through_switches(unit: n.Unit) -> None:
    """In a `switch` within another, Mesa's `continue` restarts the outer `switch`, or hangs.

    So it sets a flag and leaves its own `switch`, after which a `continue` tests the flag.
    """

    def outside_loops(kind: type[n.Kind], switch: n.Switch) -> list[n.Kind]:
        looped = {*n.find(kind, *n.find(n.Loop, switch))}
        return [node for node in n.find(kind, switch.body) if node not in looped]

    nested = {inner for outer in n.find(n.Switch, unit) for inner in outside_loops(n.Switch, outer)}
    numbers = itertools.count()

    def change(node: n.SyntaxNode) -> n.SyntaxNode | None:
        if not isinstance(node, n.Switch) or node not in nested:
            return None
        jumps = {jump for jump in outside_loops(n.Jump, node) if jump.keyword == "continue"}
        if not jumps:
            return None
        flag = infer.variable(f"gb_continues{next(numbers)}", BOOL, "")
        flag.initialiser = infer.literal("false")

        def leave(jump: n.SyntaxNode) -> list[n.SyntaxNode] | None:
            if jump not in jumps:
                return None
            note = infer.assign("=", infer.name(flag), infer.literal("true"))
            return [note, n.Jump("break", line=jump.line)]

        n.rewrite(node, leave)
        line = min(jump.line for jump in jumps)
        goes_on = n.If(infer.name(flag), n.Compound([n.Jump("continue", line=line)]), line=line)
        return n.Compound([flag, node, goes_on])

    if nested:
        n.rewrite(unit, change)
