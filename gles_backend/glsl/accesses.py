"""Finding where a shader reads and writes its variables, and other queries over the tree."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from .syntax import nodes as n
from .syntax.builtins import OUT_ARGUMENTS, is_pure

_SELECTORS = (n.Field, n.Swizzle, n.Index)


@dataclass(eq=False)
class Access:
    """One use of a variable or a part of one, such as `a.b[i].xy`.

    `path` has a node for each step, from `a` to the whole. `user` is the parent of the whole.
    `mode` is "read", "write", "update" for both, "atomic", or "length" if the value is not touched.
    """

    path: list[n.Expression]
    user: n.SyntaxNode
    mode: str

    @property
    def whole(self) -> n.Expression:
        return self.path[-1]

    @property
    def variable(self) -> n.Variable | None:
        """The variable that is accessed. For a block, this is the member and not the instance."""
        root = self.path[0]
        if not isinstance(root, n.Name):
            return None
        if root.variable.block and root.variable.block.instance:
            return next((step.member for step in self.path if isinstance(step, n.Field)), None)
        return root.variable

    def is_of(self, *qualifiers: str) -> bool:
        """Whether the variable has any of these qualifiers."""
        return bool(self.variable and self.variable.has(*qualifiers))

    @property
    def stores(self) -> bool:
        """Whether it is a plain write to a buffer, shared memory or an image."""
        if self.whole.type.texture:
            return isinstance(self.user, n.Call) and self.user.name == "imageStore"
        return self.mode in ("write", "update") and self.is_of("buffer", "shared")

    @property
    def steps(self) -> list[n.Expression]:
        """The part of the path that selects within the variable."""
        members = (getattr(step, "member", None) for step in self.path)
        variable = self.variable
        start = next((at for at, m in enumerate(members) if m and m is variable), 0)
        return self.path[start + 1 :]

    @property
    def parameter(self) -> n.Variable | None:
        """The parameter that it is passed to, in a call of one of the shader's own functions."""
        if isinstance(self.user, n.Call) and self.user.function:
            return self.user.function.parameters[self.user.arguments.index(self.whole)]
        return None


def find_accesses(*roots: n.SyntaxNode) -> Iterator[Access]:
    for user in n.walk(*roots):
        for place, child in enumerate(user.children()):
            is_inner = place == 0 and isinstance(user, _SELECTORS)
            if is_inner or not isinstance(child, (n.Name, *_SELECTORS)):
                continue
            yield Access(path_of(child), user, _mode(user, place))


def path_of(node: n.Expression) -> list[n.Expression]:
    """The steps of `a.b[i].xy`, starting with `a`, which may be any value."""
    path = [node]
    while isinstance(path[-1], _SELECTORS):
        path.append(path[-1].base)
    return path[::-1]


def _mode(user: n.SyntaxNode, place: int) -> str:
    match user:
        case n.Assign() if place == 0:
            return "write" if user.operator == "=" else "update"
        case n.Step():
            return "update"
        case n.Length():
            return "length"
        case n.Call(function=n.Function() as function):
            parameter = function.parameters[place]
            if parameter.has("inout", "out"):
                return "update" if parameter.has("inout", "in") else "write"
        case n.Call() if place in OUT_ARGUMENTS.get(user.name, ()):
            return "write"
        case n.Call() if place == 0 and user.name.startswith("atomic"):
            return "atomic"
    return "read"


def reachable(unit: n.Unit) -> list[n.SyntaxNode]:
    """The code that may run: `main`, the global initialisers, and every function that they call."""
    functions = [function for function in unit.every(n.Function) if function.body]
    if unit.unparsed:
        return [*unit.every(n.Variable), *unit.every(n.Unparsed), *functions]
    return with_callees(*unit.every(n.Variable), *(f for f in functions if f.name == "main"))


def with_callees(*roots: n.SyntaxNode) -> list[n.SyntaxNode]:
    """The roots, and each function that they call, directly or not."""
    return closure(roots, lambda root: (x.function for x in n.find(n.Call, root) if x.function))


def enclosing(
    functions: Sequence[n.Function], nodes: Iterable[n.SyntaxNode], through_calls: bool = True
) -> set[n.SyntaxNode]:
    """These nodes and their ancestors. With `through_calls`, a call contains its callee's body."""
    parents: dict[n.SyntaxNode, list[n.SyntaxNode]] = {}
    for node in n.walk(*functions):
        callee = node.function if through_calls and isinstance(node, n.Call) else None
        for child in filter(None, [*node.children(), callee]):
            parents.setdefault(child, []).append(node)
    return set(closure(nodes, lambda node: parents.get(node, ())))


def closure(
    start: Iterable[n.SyntaxNode], successors: Callable[[n.SyntaxNode], Iterable[n.SyntaxNode]]
) -> list[n.SyntaxNode]:
    """The transitive closure of `start` under `successors`, in breadth-first order."""
    reached = list(start)
    seen = set(reached)
    for node in reached:
        for successor in successors(node):
            if successor not in seen:
                seen.add(successor)
                reached.append(successor)
    return reached


def built_in_calls(*roots: n.SyntaxNode) -> list[n.Call]:
    return [call for call in n.find(n.Call, *roots) if not call.function]


def is_pure_call(node: n.SyntaxNode) -> bool:
    """Whether it calls a built-in function whose result depends only on its arguments."""
    return isinstance(node, n.Call) and not node.function and is_pure(node.name)


def may_have_effects(root: n.SyntaxNode) -> bool:
    """Whether evaluating it twice, or not at all, could change what the shader does."""
    kinds = n.Assign | n.Step | n.Call
    return any(isinstance(node, kinds) and not is_pure_call(node) for node in n.walk(root))


def expression_statements(function: n.Function) -> Iterator[n.SyntaxNode]:
    """Each statement, and the start and step of each loop. Nothing uses the values of these."""
    for node in n.walk(function):
        if isinstance(node, n.Compound):
            yield from node.statements
        elif isinstance(node, n.Loop):
            yield from filter(None, [*node.start, node.step])
