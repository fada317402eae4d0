"""Abstract interpretation of expressions and memory accesses, for cost_flow.py."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...glsl.accesses import path_of
from ...glsl.syntax import nodes as n
from ...glsl.syntax.builtins import OUT_ARGUMENTS
from .cost_values import Operation, Point, Value, Values, Work

Variables = dict[n.Variable, Value]
Way = tuple[Point | None, Callable[[], Any]]  # one side of a branch: its counter, and its code
_QUERIES = ("Size", "Samples", "QueryLevels", "QueryLod")


def _is_in_memory(node: n.SyntaxNode) -> bool:
    return isinstance(node, n.Name) and node.variable.has("buffer", "shared")


def _needs_branch(*nodes: n.Expression) -> bool:
    """Whether these operands need a real branch. Otherwise a GPU computes both and selects."""
    kinds = n.Call | n.Assign | n.Step
    return any(isinstance(own, kinds) or _is_in_memory(own) for own in n.walk(*nodes))


class Expressions:
    """`variables` holds the current value of each variable that lives in registers."""

    values: Values
    variables: Variables
    writes = 0  # counts the points at which memory may have changed

    def branch(self, test: Any, ways: Sequence[Way]) -> Value:
        raise NotImplementedError

    def call(self, node: n.Call, function: n.Function) -> Value:
        raise NotImplementedError

    def evaluate(self, node: n.Expression) -> Value:
        values = self.values
        if node.value is not None and node.type.scalar:
            return node.value if isinstance(node.value, tuple) else (node.value,)
        match node:
            case n.Name() | n.Field() | n.Swizzle() | n.Index():
                return self.reference(node).read()
            case n.Binary():
                return self._chain(node)
            case n.Assign() | n.Step():
                return self._assign(node)
            case n.Unary():
                return values.built_in(node.operator, node, [self.evaluate(node.operand)])
            case n.Construct():
                return values.construct(node, [*map(self.evaluate, node.arguments)])
            case n.Conditional():
                return self._conditional(node)
            case n.Call():
                return self.call(node, node.function) if node.function else self._built_in(node)
            case n.Code():  # of printf or another tool
                given = [self.evaluate(argument) for argument in node.arguments]
                values.roots += (x for value in given for x in value)
        return values.parts(values.new("unknown"), node.type)

    def reference(self, node: n.Expression) -> _Reference:
        return _Reference(self, node)

    def effect(self, name: str, operands: Sequence[Any], work: Work) -> Operation:
        """An operation that changes memory, or orders it."""
        self.writes += 1
        self.values.roots.append(made := self.values.new(name, operands, work))
        return made

    def _chain(self, last: n.Binary) -> Value:
        """Evaluate a chain of operators without recursion, as a sum may have thousands of terms."""
        chain = [last]
        while isinstance(left := chain[-1].left, n.Binary) and left.value is None:
            chain.append(left)
        value = self.evaluate(chain[-1].left)
        for node in reversed(chain):
            name, right = node.operator, node.right
            if name == ",":
                value = self.evaluate(right)
            elif name in ("&&", "||") and _needs_branch(right):
                ways: list[Way] = [self._way(right), (None, partial(tuple, [name == "||"]))]
                value = self.branch(value[0], ways if name == "&&" else ways[::-1])
            else:
                nodes = node.left, right
                value = self.values.binary(name, node.type, nodes, value, self.evaluate(right))
        return value

    def _way(self, node: n.Expression) -> Way:
        is_plain = isinstance(node, n.Name | n.Literal) and not _is_in_memory(node)
        return None if is_plain else Point("value", node), lambda: self.evaluate(node)

    def _conditional(self, node: n.Conditional) -> Value:
        test = self.evaluate(node.condition)[0]
        if _needs_branch(node.chosen, node.other):
            return self.branch(test, [self._way(node.chosen), self._way(node.other)])
        if not isinstance(test, Operation):
            return self.evaluate(node.chosen if test else node.other)
        pairs = zip(self.evaluate(node.chosen), self.evaluate(node.other), strict=False)
        return tuple(self.values.select(test, a, b, self.values.kind_of(node)) for a, b in pairs)

    def _assign(self, node: n.Assign | n.Step) -> Value:
        target = self.reference(node.target)
        new = self.evaluate(node.source) if isinstance(node, n.Assign) else (1,)
        old = () if node.operator == "=" else target.read()
        if old:
            nodes = node.target, node.source if isinstance(node, n.Assign) else node.target
            new = self.values.binary(node.operator[:-1], node.type, nodes, old, new)
        target.write(new)
        return old if isinstance(node, n.Step) and not node.is_prefix else new

    def _built_in(self, node: n.Call) -> Value:
        values, name, arguments = self.values, node.name, node.arguments
        first = arguments[0] if arguments else None
        is_texture = bool(first and first.type.texture)
        if is_texture or name.startswith("atomic"):
            assert first
            target = self.reference(first)
            given = [*target.indices, *(x for own in arguments[1:] for x in self.evaluate(own))]
            if name.endswith(_QUERIES):
                made = values.shared(name, target.variable, given, ())
            elif "tomic" in name:
                made = self.effect("atomic", given, (("atomics", 1),))
            elif name == "imageStore":
                made = self.effect("store", given, (("stores", 1),))
            else:
                key = name, target.variable, self.writes * (name == "imageLoad")
                made = values.shared("load", key, given, (("texture_fetches", 1),))
            made.access, made.is_constant = made.access or first, False
            return values.parts(made, node.type)
        if not arguments:
            barriers = int(name == "barrier")
            return values.parts(self.effect(name, (), (("barriers", barriers),)), node.type)
        outputs = OUT_ARGUMENTS.get(name, ())
        inputs = [self.evaluate(own) for at, own in enumerate(arguments) if at not in outputs]
        result = values.built_in(name, node, inputs)
        for at in outputs:
            own = tuple(values.new("part", [x]) for x in result)
            self.reference(arguments[at]).write(own)
        return result


class _Reference:
    """An lvalue or a part of a value, with its indices evaluated.

    In registers, `_places` are the scalars that it covers, or may cover if an index `_varies`.
    """

    def __init__(self, owner: Expressions, node: n.Expression) -> None:
        self._owner, self._node = owner, node
        root, *steps = path_of(node)
        self.variable = root.variable if isinstance(root, n.Name) else None
        self._held = None if self.variable else owner.evaluate(root)
        self._is_in_memory = _is_in_memory(root)
        whole = self._held or owner.variables.get(self.variable, ())  # type: ignore[arg-type]
        self._places: Sequence[int] = range(len(whole))
        self._key: list[Any] = [self.variable]
        self._varies = False
        self.indices: list[Any] = []
        for step in steps:
            self._select(step)

    def _select(self, step: n.Expression) -> None:
        start, count = 0, step.type.components
        if isinstance(step, n.Index):
            self.indices.append(index := self._owner.evaluate(step.index)[0])
            is_inside = isinstance(index, int) and 0 <= index * count < len(self._places)
            self._varies |= not is_inside
            start = index * count if is_inside else 0
        elif isinstance(step, n.Field):
            self._key.append(step.member)
            members = list(step.base.type.members.values())
            before = members[: members.index(step.member)] if step.member in members else []
            start = sum(member.type.components for member in before)
        elif isinstance(step, n.Swizzle):
            self._key.append(step.lanes)
            if self._places and not self._varies:
                self._places = [self._places[lane] for lane in step.lanes]
            return
        if not self._varies:
            self._places = self._places[start : start + count]

    def read(self) -> Value:
        owner, kind = self._owner, self._node.type
        values = owner.values
        if not self._places:  # a uniform, a built-in variable, or memory
            is_fixed = not self._is_in_memory or any(
                isinstance(own, n.Variable) and own.has("readonly") for own in self._key
            )
            key = (*self._key, None if is_fixed else owner.writes)
            work: Work = (("loads", 1),) if self._is_in_memory else ()
            made = values.shared("load" if work else "input", key, self.indices, work)
            made.is_constant = False
            made.access = made.access or (self._node if work else None)
            return values.parts(made, kind)
        whole = self._held or owner.variables[self.variable]  # type: ignore[index]
        own = tuple(whole[at] for at in self._places)
        if not self._varies:
            return own
        work = (("integer", kind.components),)
        return values.parts(
            values.shared("index", tuple(self._key), [*self.indices, *own], work), kind
        )

    def write(self, value: Value) -> None:
        owner = self._owner
        if self._is_in_memory:
            owner.effect("store", [*self.indices, *value], (("stores", 1),)).access = self._node
        elif self.variable in owner.variables:
            whole = list(owner.variables[self.variable])
            if self._varies:
                made = owner.values.new(
                    "index", [*self.indices, *value], (("integer", len(value)),)
                )
                value = tuple(owner.values.new("join", [made, whole[at]]) for at in self._places)
            for at, own in zip(self._places, value, strict=False):
                whole[at] = own
            owner.variables[self.variable] = tuple(whole)
