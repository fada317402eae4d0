"""Recording each assignment, access to memory, branch, call and return; see records.py.

Indices and values go through temporaries, so that nothing is evaluated twice. Each store is also
compared with the element that is wanted, which is all that remains outside the traced group.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...check.analysis import Analysis
from ...check.instrument import require_parsed
from ...check.memory import locate, packed
from ...check.passes.barriers import is_barrier
from ...check.passes.rewriting import Rewriter, Steps, in_order
from ...check.passes.simplify import expand_updates, move_initialisers, simplify_swizzles
from ...check.tools import Tool
from ...check.wrapper import Wrapper
from ...glsl.accesses import Access, built_in_calls, find_accesses
from ...glsl.resources import drop_writeonly
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.printer import text_of
from ...glsl.syntax.types import VOID
from ..sources import files_of, is_user_code
from . import records
from .records import Address, Recorder, Site, Sites, can_record, words_of

_MEMORY = ("buffer", "shared")
_AFTER_ATOMIC = {
    "Add": "{0} + {1}", "And": "{0} & {1}", "Or": "{0} | {1}", "Xor": "{0} ^ {1}",
    "Min": "{0} < {1} ? {0} : {1}", "Max": "{0} > {1} ? {0} : {1}", "Exchange": "{1}",
    "CompSwap": "{0} == {1} ? {2} : {0}",
}  # fmt: skip


@dataclass(frozen=True)
class TraceTool(Tool):
    name, order, samples = "trace", 30, True

    def rewrite(self, unit: n.Unit, plain: Analysis, wrapper: Wrapper) -> Sites:
        require_parsed(unit, "A trace cannot follow this, though the driver can compile it")
        move_initialisers(unit)
        tracer = _Tracer(unit, plain)
        wrapper.include(
            "trace.h",
            GB_HEADER_WORDS=f"{records.HEADER_WORDS}u",
            GB_RECORD_WORDS=f"{records.RECORD_WORDS}u",
            GB_MAX_PARTS=f"{records.MAX_PARTS}u",
            GB_FIRST_IMAGE=f"{records.FIRST_IMAGE}u",
        )
        wrapper.declarations += (x for own in tracer.recorder.functions.values() for x in own)
        wrapper.opening.append("gb_begin_trace();")
        wrapper.closing.append("gb_end_trace();")
        shared = {own.name: own.type for own in unit.variables if own.has("shared")}
        has_atomics = any(call.is_atomic for call in built_in_calls(*tracer.functions))
        sites = tracer.recorder.sites
        return Sites(
            files_of(plain.shader), sites, tracer.numbers, shared, has_atomics, _unbound(plain)
        )


def _unbound(plain: Analysis) -> list[str]:
    found = plain.program.reflection
    blocks = *found.storage_blocks, *found.uniform_blocks, *found.counter_blocks
    active = [*found.loose_uniforms, *(member for block in blocks for member in block.members)]
    names = {str(step) for variable in active for step in variable.path[:2]}
    used = (name for name, usage in plain.scan.variables.items() if usage.is_read)
    return [name for name in used if name not in names and not name.startswith("gb_")]


class _Place(NamedTuple):
    """An access whose indices are in temporaries. `offset` is GLSL for its first word."""

    site: Site
    indices: list[str]
    offset: str
    words: list[int]


class _Tracer(Rewriter):
    def __init__(self, unit: n.Unit, plain: Analysis) -> None:
        super().__init__(unit, "gb_s")
        self.functions = [function for function in self.functions if is_user_code(unit, function)]
        self.recorder, self._layouts, self._function = Recorder(), plain.layouts, ""
        self.numbers = {
            name: at + records.FIRST_IMAGE * bool(usage.variable.type.innermost.texture)
            for at, (name, usage) in enumerate(plain.scan.variables.items(), 1)
            if usage.is_written
        }
        simplify_swizzles(self)
        updated = {a.whole for a in find_accesses(*self.functions) if a.is_of(*_MEMORY)}
        expand_updates(self, updated.__contains__)
        self._loads: dict[n.SyntaxNode, Access] = {}
        self._targets: dict[n.SyntaxNode, list[Access]] = defaultdict(list)
        for access in find_accesses(*self.functions):
            if access.variable and not access.variable.name.startswith("gb_"):
                if access.mode == "read" and access.is_of(*_MEMORY):
                    self._loads[access.whole] = access
                elif access.mode not in ("read", "length"):
                    self._targets[access.user].append(access)
        drop_writeonly(unit)  # an `out` argument is read back after the call
        self.transform(self._change)
        for function in self.functions:
            self._enter(function)
        self.finish()

    def _site(self, kind: str, name: str, node: n.SyntaxNode) -> Site:
        return Site(kind, name, self.line(node), self._function)

    def _step(self, site: Site, value: n.Expression, indices: list[str] | None = None) -> Steps:
        """The calls that record one step. `value` must have no side effects."""
        if not can_record(value.type):
            return self.recorder.step(site, indices or ())
        return self.recorder.step(replace(site, type=value.type), indices or (), words_of(value))

    def _declared(self, variable: n.Variable) -> Steps:
        if not variable.name or variable.name.startswith("gb_"):
            return []
        value = n.Code(variable.name, type=variable.type)
        return self._step(self._site("assign", variable.name, variable), value)

    def _enter(self, function: n.Function) -> None:
        assert function.body
        if (name := _name_of(function)) != "main":
            self._function = name
            steps = self.recorder.step(self._site("call", name, function))
            given = (
                own for own in function.parameters if own.type.components and not own.has("out")
            )
            steps += (step for parameter in given for step in self._declared(parameter))
            function.body.statements[:0] = steps

    def _change(
        self, node: n.SyntaxNode, function: n.Function
    ) -> n.SyntaxNode | list[n.SyntaxNode] | None:
        self._function = _name_of(function)
        match node:
            case n.Variable(initialiser=n.Expression() as given):
                if not (node.has("const") and given.is_constant):
                    return [node, *self._declared(node)]
            case n.If() | n.Conditional() | n.Loop() if node.condition:
                name = getattr(node, "keyword", "if" if isinstance(node, n.If) else "?:")
                node.condition = self._decided(name, node.condition, node)
            case n.Switch():
                node.selector = self._decided("switch", node.selector, node)
            case n.Jump(keyword="return", result=n.Expression() as result):
                site, precision = self._site("return", "return", node), function.result.precision
                node.result = self._recorded(site, result, Steps(), precision=precision)
            case n.Jump():
                kind = "return" if node.keyword == "return" else "branch"
                return [*self.recorder.step(self._site(kind, node.keyword, node)), node]
            case n.Assign() | n.Step() if node in self._targets:
                return self._assignment(node, *self._targets[node])
            case n.Call():
                return self._call(node)
            case _ if node in self._loads:
                return self._load(self._loads[node])
        return None

    def _recorded(
        self,
        site: Site,
        value: n.Expression,
        steps: Steps,
        indices: list[str] | None = None,
        precision: str = "",
    ) -> n.Expression:
        if can_record(value.type):
            value = self.assign(value, steps, value.precision or precision)
        return in_order([*steps, *self._step(site, value, indices)], value)

    def _decided(self, name: str, test: n.Expression, owner: n.SyntaxNode) -> n.Expression:
        if test.is_constant:
            return test
        site = self._site("branch", name, test if test.line else owner)  # a pass's code has none
        return self._recorded(site, test, Steps())

    def _place(self, kind: str, access: Access, steps: Steps) -> _Place:
        variable, indices, scalars = access.variable, list[str](), list[str]()
        assert variable
        name = variable.name
        for step in access.steps:
            if not isinstance(step, n.Index):
                name += f".{text_of(step).rpartition('.')[2]}"
            elif step.index.value is not None:
                name += f"[{step.index.value}]"
            else:
                step.index = self.assign(step.index, steps)
                name += "[{}]" if len(indices) < records.MAX_INDICES else "[?]"
                indices.append(f"uint({text_of(step.index)})")
                scalars.append("int")
        site = replace(
            self._site(kind, name, access.path[0]), indices=tuple(scalars[: records.MAX_INDICES])
        )
        is_shared = variable.has("shared") and bool(variable.type.components)
        layout = packed(variable.type) if is_shared else self._layouts.get(variable.name)
        if not (layout and access.is_of(*_MEMORY)):
            return _Place(site, indices[: records.MAX_INDICES], "", [])
        moves, own = locate(layout, access.steps)
        fixed = sum(at.value * stride for at, stride in moves if at.value is not None)
        strides = tuple(stride for at, stride in moves if at.value is None)
        words = [fixed + word for word in own]
        if len(indices) <= records.MAX_INDICES:
            site = replace(site, address=Address(variable.name, is_shared, strides, words))
        terms = (f"{at} * {stride}u + " for at, stride in zip(indices, strides, strict=False))
        return _Place(site, indices[: records.MAX_INDICES], f"{''.join(terms)}{min(words)}u", words)

    def _load(self, access: Access) -> n.Expression:
        place = self._place("load", access, steps := Steps())
        if access.whole.precision not in n.LOW_PRECISIONS:
            return self._recorded(place.site, access.whole, steps, place.indices)
        # In a temporary of that precision, a driver might round what it otherwise would not.
        value = _peek(access)
        return in_order([*steps, *self._step(place.site, value, place.indices)], access.whole)

    def _written(self, access: Access, place: _Place, words: list[str]) -> Steps:
        """Compare a write with the wanted element, or log it."""
        assert access.variable
        if not place.words:
            return []
        name, first = access.variable.name, min(place.words)
        if access.is_of("shared"):
            address = Address(name, True, (), [word - first for word in place.words])
            return self.recorder.log(replace(place.site, address=address), place.offset, words)
        count = max(place.words) - first + 1
        gaps = sum(1 << at for at in range(min(count, 31)) if first + at not in place.words)
        return [code(f"gb_store_words({self.numbers[name]}u, {place.offset}, {count}u, {gaps}u)")]

    def _stored(self, access: Access, place: _Place, value: n.Expression) -> Steps:
        words = words_of(value) if can_record(value.type) else []
        return [*self._written(access, place, words), *self._step(place.site, value, place.indices)]

    def _assignment(self, node: n.Assign | n.Step, access: Access) -> n.Expression:
        is_memory, steps = access.is_of(*_MEMORY), Steps()
        place = self._place("store" if is_memory else "assign", access, steps)
        if is_memory and isinstance(node, n.Assign) and can_record(node.type):
            source = node.source
            if source.type != node.type:  # desktop GLSL converts it
                source = n.Code(f"{node.type}({{0}})", [source], type=node.type)
            node.source = self.assign(source, steps, source.precision or node.precision)
            return in_order([*steps, *self._stored(access, place, node.source)], node)
        return self._followed(node, steps, self._stored(access, place, _peek(access)))

    def _followed(self, node: n.Expression, before: Steps, after: Steps) -> n.Expression:
        if not after:
            return in_order(before, node)
        if node in self.is_discarded or node.type == VOID:
            return in_order([*before, node, *after[:-1]], after[-1])
        if not node.type.components:
            return in_order(before, node)
        held = self.assign(node, before)
        return in_order(before + after, held)

    def _call(self, node: n.Call) -> n.Expression | None:
        before, after = Steps(), Steps()
        if is_barrier(node):
            after = self.recorder.step(self._site("barrier", "barrier", node))
            return self._followed(node, before, [code("++gb_barriers"), *after])
        if not node.function and node.arguments[1:] and node.arguments[0].type.texture:
            return None if node.name.endswith("Size") else self._texel(node)
        for access in self._targets.get(node, ()):
            if access.mode == "atomic":
                return self._atomic(node, access)
            place = self._place("store" if access.is_of(*_MEMORY) else "assign", access, before)
            after += self._stored(access, place, _peek(access))
        return self._followed(node, before, after)

    def _atomic(self, node: n.Call, access: Access) -> n.Expression | None:
        place = self._place("atomic", access, steps := Steps())
        if not can_record(node.type):
            return in_order(steps, node)
        node.arguments[1:] = [self.assign(given, steps) for given in node.arguments[1:]]
        old = self.assign(node, steps)
        operands = [f"{node.type}({text_of(own)})" for own in (old, *node.arguments[1:])]
        new = _AFTER_ATOMIC.get(node.name.removeprefix("atomic"), "{0}").format(*operands)
        steps += self._written(access, place, [f"gb_word({new})", *words_of(old)])
        return in_order([*steps, *self._step(place.site, old, place.indices)], copy.copy(old))

    def _texel(self, node: n.Call) -> n.Expression | None:
        image, at, *_ = node.arguments
        if not can_record(at.type):
            return None
        node.arguments[1] = self.assign(at, steps := Steps())
        indices = words_of(node.arguments[1])[: records.MAX_INDICES]
        root = n.find(n.Name, image)[0].variable
        kind = {"imageStore": "store"}.get(node.name, "atomic" if "Atomic" in node.name else "load")
        is_fixed = all(x.is_constant for x in n.find(n.Expression, image) if x.type.scalar)
        name = text_of(image) if is_fixed else f"{root.name}[?]"
        name += f"({', '.join(['{}'] * len(indices))})"
        scalars = (records.word_type(at.type.scalar),) * len(indices)
        site = replace(self._site(kind, name, node), indices=scalars)
        if kind != "load":
            number = self.numbers.get(root.name, 0) if root.is_global else 0
            texel = ", ".join([*indices, "0u", "0u"][:3])
            steps.append(code(f"gb_store_texel({number}u, uvec3({texel}))"))
        if kind != "store":
            return self._recorded(site, node, steps, indices)
        node.arguments[-1] = self.assign(node.arguments[-1], steps)
        return in_order([*steps, *self._step(site, node.arguments[-1], indices)], node)


def _peek(access: Access) -> n.Expression:
    """Read a place whose indices are in temporaries.

    This is plain text, which the checks neither report nor guard, so it clamps its own indices.
    """
    texts = [text_of(access.path[-1 - len(access.steps)])]
    for step in access.steps:
        if not isinstance(step, n.Index):
            texts.append(f"{texts[-1]}.{text_of(step).rpartition('.')[2]}")
            continue
        at, base = text_of(step.index), texts[-1]
        if step.index.value is None:
            at = f"uint({at}) < uint({step.base.type.count or f'{base}.length()'}) ? int({at}) : 0"
        if isinstance(step.base, n.Swizzle):  # see workarounds/mesa.py
            lanes = step.base.lanes
            at, base = f"ivec{len(lanes)}{lanes}[{at}]", texts[-2]
        texts.append(f"{base}[{at}]")
    return n.Code(texts[-1], type=access.whole.type)


def _name_of(function: n.Function) -> str:
    return "main" if function.name == "gb_main" else function.name
