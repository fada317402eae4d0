"""The nodes of the syntax tree, and the functions that walk, copy and rewrite it.

Nodes compare by identity. A `Name` points to its `Variable`, so the parser has resolved all scopes,
and setting a variable's `name` renames it everywhere. A chain of thousands of `+` or `else if`
makes a tree that deep, so passes use `walk` and `rewrite` instead of recursion.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar, cast

from ...errors import CompileError
from ..source import Source
from .types import UNKNOWN, Type

PRECISIONS = ("", "lowp", "mediump", "highp")
LOW_PRECISIONS = ("lowp", "mediump")
_LANES = {letter: lane for names in ("xyzw", "rgba", "stpq") for lane, letter in enumerate(names)}


@dataclass(eq=False, repr=False)
class SyntaxNode:
    """`line` is a line number in the unit's source, or 0 for a node that a pass has made."""

    CHILDREN: ClassVar[tuple[str, ...]] = ()
    line: int = field(default=0, kw_only=True)

    def children(self) -> list[SyntaxNode]:
        found: list[SyntaxNode] = []
        for name in self.CHILDREN:
            child = getattr(self, name)
            if child is not None:
                found += child if type(child) is list else (child,)
        return found


@dataclass(eq=False, repr=False)
class Expression(SyntaxNode):
    """`precision` follows the rules of GLSL ES, and is empty where the context decides it.

    `value` is that of a constant expression, if it could be folded: a number, or a tuple for a
    vector or an array.
    """

    type: Type = field(default=UNKNOWN, kw_only=True)
    precision: str = field(default="", kw_only=True)
    is_constant: bool = field(default=False, kw_only=True)
    value: Any = field(default=None, kw_only=True)


@dataclass(eq=False, repr=False)
class Literal(Expression):
    text: str


@dataclass(eq=False, repr=False)
class Name(Expression):
    variable: Variable


@dataclass(eq=False, repr=False)
class Field(Expression):
    """A member of a struct, or of a block that has an instance name."""

    CHILDREN = ("base",)
    base: Expression
    member: Variable


@dataclass(eq=False, repr=False)
class Swizzle(Expression):
    CHILDREN = ("base",)
    base: Expression
    letters: str

    @property
    def lanes(self) -> tuple[int, ...]:
        return tuple(_LANES[letter] for letter in self.letters)


@dataclass(eq=False, repr=False)
class Index(Expression):
    CHILDREN = ("base", "index")
    base: Expression
    index: Expression


@dataclass(eq=False, repr=False)
class Length(Expression):
    CHILDREN = ("base",)
    base: Expression


@dataclass(eq=False, repr=False)
class Unary(Expression):
    CHILDREN = ("operand",)
    operator: str
    operand: Expression


@dataclass(eq=False, repr=False)
class Step(Expression):
    """`++` or `--`."""

    CHILDREN = ("target",)
    operator: str
    target: Expression
    is_prefix: bool


@dataclass(eq=False, repr=False)
class Binary(Expression):
    """The comma is one of these operators too."""

    CHILDREN = ("left", "right")
    operator: str
    left: Expression
    right: Expression


@dataclass(eq=False, repr=False)
class Assign(Expression):
    CHILDREN = ("target", "source")
    operator: str
    target: Expression
    source: Expression


@dataclass(eq=False, repr=False)
class Conditional(Expression):
    CHILDREN = ("condition", "chosen", "other")
    condition: Expression
    chosen: Expression
    other: Expression


@dataclass(eq=False, repr=False)
class Call(Expression):
    """`function` is the overload that it calls, or None for a built-in."""

    CHILDREN = ("arguments",)
    name: str
    arguments: list[Expression]
    function: Function | None = None

    @property
    def is_atomic(self) -> bool:
        return not self.function and self.name.startswith(("atomic", "imageAtomic"))


@dataclass(eq=False, repr=False)
class Construct(Expression):
    """`vec2(...)` or `float[2](...)`. With no `name` it is an initialiser list, `{...}`."""

    CHILDREN = ("arguments",)
    name: str
    sizes: list[Expression | None]
    arguments: list[Expression]


@dataclass(eq=False, repr=False)
class Code(Expression):
    """GLSL that a pass writes, with `{0}`, `{1}`... for its arguments. It gets no parentheses."""

    CHILDREN = ("arguments",)
    template: str
    arguments: list[Expression] = field(default_factory=list)


@dataclass(eq=False)
class Qualifiers:
    """`words` are such as `uniform` or `highp`. In `layout`, `std430` has the value None."""

    words: list[str] = field(default_factory=list)
    layout: dict[str, Expression | None] = field(default_factory=dict)

    def number(self, key: str) -> int | None:
        entry = self.layout.get(key)
        return entry.value if entry and isinstance(entry.value, int) else None


@dataclass(eq=False, repr=False)
class Variable(SyntaxNode):
    """A variable, parameter or member, and the statement that declares it alone.

    `float[2] a[3], b;` becomes `float a[3][2]; float b[2];`. `specifier` and `sizes` are what is
    printed, and `type` is what they mean. `precision` takes the defaults into account. `block` is
    the block that it is a member or the instance of. Built-ins are global, and on line 0.
    """

    CHILDREN = ("initialiser",)
    name: str
    type: Type
    specifier: str = ""
    qualifiers: Qualifiers = field(default_factory=Qualifiers)
    sizes: list[Expression | None] = field(default_factory=list)
    initialiser: Expression | None = None
    precision: str = ""
    block: Block | None = None
    is_global: bool = False

    def has(self, *words: str) -> bool:
        """Whether it, or its block, has any of these qualifiers."""
        inherited = self.block.qualifiers.words if self.block else ()
        return any(word in self.qualifiers.words or word in inherited for word in words)


@dataclass(eq=False, repr=False)
class Struct(SyntaxNode):
    name: str
    members: list[Variable]


@dataclass(eq=False, repr=False)
class Block(SyntaxNode):
    """A uniform or buffer block. An array of blocks has an `instance` with sizes."""

    name: str
    qualifiers: Qualifiers
    members: list[Variable]
    instance: Variable | None = None


@dataclass(eq=False, repr=False)
class Defaults(SyntaxNode):
    """`layout(local_size_x = 8) in;` or `layout(std430) buffer;`."""

    qualifiers: Qualifiers


@dataclass(eq=False, repr=False)
class Precision(SyntaxNode):
    precision: str
    specifier: str


@dataclass(eq=False, repr=False)
class Function(SyntaxNode):
    """A prototype has no `body`. `result` holds the name, and the type that is returned."""

    CHILDREN = ("body",)
    result: Variable
    parameters: list[Variable]
    body: Compound | None = None

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def signature(self) -> tuple[object, ...]:
        """The name and parameter types, which a prototype shares with its definition."""
        return self.name, *(parameter.type for parameter in self.parameters)


@dataclass(eq=False, repr=False)
class Compound(SyntaxNode):
    """Statements in braces. An expression serves as a statement."""

    CHILDREN = ("statements",)
    statements: list[SyntaxNode]


@dataclass(eq=False, repr=False)
class If(SyntaxNode):
    CHILDREN = ("condition", "chosen", "other")
    condition: Expression
    chosen: Compound
    other: Compound | If | None = None


@dataclass(eq=False, repr=False)
class Loop(SyntaxNode):
    """`keyword` is "for", "while" or "do"."""

    CHILDREN = ("start", "condition", "body", "step")
    keyword: str
    start: list[SyntaxNode]
    condition: Expression | None
    step: Expression | None
    body: Compound


@dataclass(eq=False, repr=False)
class Switch(SyntaxNode):
    CHILDREN = ("selector", "body")
    selector: Expression
    body: Compound


@dataclass(eq=False, repr=False)
class Case(SyntaxNode):
    """`default` has no label."""

    label: Expression | None


@dataclass(eq=False, repr=False)
class Jump(SyntaxNode):
    """`return`, `break`, `continue` or `discard`."""

    CHILDREN = ("result",)
    keyword: str
    result: Expression | None = None


@dataclass(eq=False, repr=False)
class Text(SyntaxNode):
    """A line that is printed as it is: a directive, or a statement that a pass writes."""

    code: str


@dataclass(eq=False, repr=False)
class Unparsed(SyntaxNode):
    """A statement or declaration that the parser could not read, as (text, line) tokens.

    `mentioned` holds the variables that its words may stand for, and `error` says where it stopped.
    """

    tokens: list[tuple[str, int]]
    mentioned: list[Variable]
    error: CompileError


@dataclass(eq=False, repr=False)
class Unit(SyntaxNode):
    """A whole shader. `items` are its directives, declarations and functions, in order.

    `is_respelled` means that it had valid syntax that drivers reject, and now prints differently.
    """

    CHILDREN = ("items",)
    items: list[SyntaxNode]
    source: Source
    is_es: bool = False
    unparsed: list[Unparsed] = field(default_factory=list)
    is_respelled: bool = False

    def every(self, kind: type[Kind]) -> list[Kind]:
        """The top-level items of one kind."""
        return [item for item in self.items if isinstance(item, kind)]

    @property
    def variables(self) -> list[Variable]:
        """The global variables and the members of blocks."""
        lists = (item.members if isinstance(item, Block) else [item] for item in self.items)
        return [item for found in lists for item in found if isinstance(item, Variable)]

    def defined(self, name: str) -> Function | None:
        """The first function of this name that has a body."""
        return next((f for f in self.every(Function) if f.name == name and f.body), None)

    def error(self, node: SyntaxNode, message: str) -> CompileError:
        return self.source.line(node.line).error(message)


Kind = TypeVar("Kind", bound=SyntaxNode)


def walk(*roots: SyntaxNode) -> Iterator[SyntaxNode]:
    """Every node, each before its children, in the order of the text."""
    stack = list(roots[::-1])
    while stack:
        node = stack.pop()
        yield node
        if node.CHILDREN:
            stack += node.children()[::-1]


def find(kind: type[Kind], *roots: SyntaxNode) -> list[Kind]:
    """Every node of one kind, in the order of the text."""
    return [node for node in walk(*roots) if isinstance(node, kind)]


def clone(root: Kind, substitutes: Mapping[Variable, Expression] | None = None) -> Kind:
    """A deep copy, since a node may occur only once in a tree. `substitutes` replace variables."""
    copies: dict[SyntaxNode | None, Any] = {None: None}
    for node in list(walk(root))[::-1]:
        if substitutes and isinstance(node, Name) and node.variable in substitutes:
            copies[node] = substitutes[node.variable]
            continue
        copies[node] = made = copy.copy(node)
        for name in node.CHILDREN:
            child = getattr(node, name)
            setattr(made, name, [*map(copies.get, child)] if type(child) is list else copies[child])
    return cast(Kind, copies[root])


def rewrite(
    root: SyntaxNode, change: Callable[[Any], SyntaxNode | list[SyntaxNode] | None]
) -> None:
    """Put `change(node)` in the place of each node below `root`, children first.

    None keeps the node, and a statement may become a list. What it returns is not visited.
    """
    stack: list[tuple[SyntaxNode, bool]] = [(root, False)]
    changed: dict[SyntaxNode, Any] = {}
    while stack:
        node, is_ready = stack.pop()
        if not is_ready and node.CHILDREN:
            stack.append((node, True))
            stack += ((child, False) for child in node.children()[::-1])
            continue
        for name in node.CHILDREN if changed else ():
            child = getattr(node, name)
            if type(child) is list:
                news = (changed.pop(item, item) for item in child)
                child[:] = [x for new in news for x in (new if type(new) is list else (new,))]
            elif child in changed:
                setattr(node, name, changed.pop(child))
        if node is not root and (new := change(node)) is not None:
            changed[node] = new
