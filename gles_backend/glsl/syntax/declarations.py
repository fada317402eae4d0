"""Parsing declarations: variables, structs, blocks, and the heads of functions."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence

from . import infer
from .expressions import ASSIGNMENT, CONDITIONAL, ExpressionParser, lengths_of
from .nodes import (  # fmt: skip
    PRECISIONS,
    Block,
    Defaults,
    Expression,
    Function,
    Precision,
    Qualifiers,
    Struct,
    SyntaxNode,
    Text,
    Variable,
)
from .types import UNKNOWN, Type

QUALIFIERS = {
    "buffer", "uniform", "shared", "const", "in", "out", "inout", "readonly", "writeonly",
    "restrict", "coherent", "volatile", "highp", "mediump", "lowp", "precise", "invariant",
    "layout", "workgroupcoherent", "devicecoherent",
}  # fmt: skip
# The default precisions of a compute shader in GLSL ES. Other images and samplers have none.
_DEFAULT_PRECISIONS = {
    "float": "highp", "int": "highp", "atomic_uint": "highp", "sampler2D": "lowp",
    "samplerCube": "lowp", "samplerExternalOES": "lowp",
}  # fmt: skip


class DeclarationParser(ExpressionParser):
    def __init__(self, tokens: Sequence[tuple[str, int]]) -> None:
        super().__init__(tokens)
        self.precisions = ChainMap(dict(_DEFAULT_PRECISIONS))
        self._nesting: dict[str, int] = {}
        self.is_respelled = False

    def at_declaration(self) -> bool:
        word = self.peek()
        if word in QUALIFIERS and word not in self.scope:
            return True
        if word in ("struct", "precision"):
            return True
        ahead = 1
        if self.type_named(word):
            opened = 0
            while (opened or self.peek(ahead) == "[") and self.peek(ahead) not in ("", ";"):
                opened += (self.peek(ahead) == "[") - (self.peek(ahead) == "]")
                ahead += 1
            if self.peek(ahead) in (";", ","):  # `float;` declares nothing
                return True
        return word.isidentifier() and self.peek(ahead).isidentifier()

    def declaration(self) -> Sequence[SyntaxNode]:
        """Parse one declaration. For a function, this stops before the body or the `;`."""
        line = self.line
        if self.accept("precision"):
            node = Precision(self.identifier(), self.identifier(), line=line)
            self.expect(";")
            if node.precision in PRECISIONS:
                self.precisions[node.specifier] = node.precision
            return [node]
        qualifiers = self._qualifiers()
        if self.peek() == ";" or self.peek(1) == "{":
            self._put_storage_last(qualifiers)
        if self.accept(";"):
            keys, layout = [f"local_size_{letter}" for letter in "xyz"], qualifiers.layout
            if layout.keys() & keys:
                self.local_size = [qualifiers.number(key) if key in layout else 1 for key in keys]
            return [Defaults(qualifiers, line=line)]
        if qualifiers.words == ["precise"] and isinstance(self.scope.get(self.peek()), Variable):
            names = [self.take()]
            while self.accept(","):
                names.append(self.identifier())
            self.expect(";")
            return [Text(f"precise {', '.join(names)};", line=line)]
        if self.peek(1) == "{" and self.peek() != "struct":
            return [self._block(qualifiers, line)]
        struct = [self._struct()] if self.peek() == "struct" else []
        specifier = struct[0].name if struct else self.identifier()
        if specifier == "atomic_uint" and self.accept(";"):  # the offset of the next counter
            qualifiers.words.append(specifier)
            return [Defaults(qualifiers, line=line)]
        sizes = self.sizes()
        if self.peek(1) == "(" and self.peek().isidentifier():
            return [*struct, self._function(self._variable(qualifiers, specifier, sizes))]
        variables = self._variables(qualifiers, specifier, sizes, is_member=False)
        named = [variable for variable in variables if variable.name]
        self.is_respelled |= len(named) < len(variables) or not (struct or named)
        return [*struct, *named]

    def _put_storage_last(self, qualifiers: Qualifiers) -> None:
        """GLSL allows a block's qualifiers in any order, but Mesa needs the storage one last."""
        for storage in {"buffer", "uniform"}.intersection(qualifiers.words):
            if self.peek() != "struct" and self.tokens[self.at - 1][0] != storage:
                qualifiers.words.sort(key=storage.__eq__)
                self.is_respelled = True

    def _qualifiers(self) -> Qualifiers:
        qualifiers = Qualifiers()
        while self.peek() in QUALIFIERS:
            if (word := self.take()) != "layout":
                qualifiers.words.append(word)
                continue
            separator = "("
            while separator == "(" or not self.accept(")"):
                self.expect(separator)
                key, separator = self.identifier(), ","
                qualifiers.layout.pop(key, None)  # in `row_major, column_major`, the last wins
                qualifiers.layout[key] = self.expression(CONDITIONAL) if self.accept("=") else None
        return qualifiers

    def _variable(
        self, qualifiers: Qualifiers, specifier: str, type_sizes: list[Expression | None]
    ) -> Variable:
        line = self.line
        name = "" if self.peek() in (",", ")") else self.identifier()
        sizes = self.sizes() + type_sizes
        kind = self.type_named(specifier) or UNKNOWN
        default = self.precisions.get({"uint": "int"}.get(kind.scalar, kind.scalar or kind.name))
        precision = next((word for word in qualifiers.words if word in PRECISIONS), default or "")
        own = Qualifiers(list(qualifiers.words), dict(qualifiers.layout))
        kind = kind.array(lengths_of(sizes))
        return Variable(name, kind, specifier, own, sizes, precision=precision, line=line)

    def _variables(
        self,
        qualifiers: Qualifiers,
        specifier: str,
        sizes: list[Expression | None],
        is_member: bool,
    ) -> list[Variable]:
        variables: list[Variable] = []
        while not self.accept(";"):
            if variables and not self.accept(","):
                raise self.unexpected("';'")
            variables.append(variable := self._variable(qualifiers, specifier, sizes))
            qualifiers.layout.pop("offset", None)  # the next counter follows this one
            if self.accept("="):
                variable.initialiser = given = self._initialiser(variable.type)
                if None in variable.type.lengths and given.type.name == variable.type.name:
                    variable.type = given.type
            if not is_member:
                self.declare(variable)
        return variables

    def declare(self, variable: Variable) -> None:
        variable.is_global = len(self.scope.maps) == 1
        self.scope[variable.name] = variable

    def condition(self) -> tuple[list[SyntaxNode], Expression]:
        """A loop's condition may declare a variable, which then goes before the loop."""
        if not self.at_declaration():
            return [], self.expression()
        qualifiers = self._qualifiers()
        qualifiers.words = [word for word in qualifiers.words if word != "const"]
        variable, line = self._variable(qualifiers, self.identifier(), []), self.line
        self.expect("=")
        start = self.at
        test = infer.assign("=", infer.name(variable, line), self.expression(ASSIGNMENT), line)
        self.declare(variable)
        if variable.name in self._words[start : self.at]:  # an outer one, which it would now hide
            variable.name = f"gb_condition{start}"
        return [variable], test

    def _initialiser(self, kind: Type) -> Expression:
        line = self.line
        if not self.accept("{"):
            return self.expression(ASSIGNMENT)
        self.descend()
        items: list[Expression] = []
        members = (member.type for member in kind.members.values())
        while not self.accept("}"):
            items.append(self._initialiser(next(members, kind.part)))
            if self.peek() != "}":
                self.expect(",")
        self.depth -= 1
        return infer.construct("", [], kind, items, line)

    def _members(self, name: str) -> tuple[list[Variable], Type]:
        self.expect("{")
        members: list[Variable] = []
        while not self.accept("}"):
            qualifiers, specifier = self._qualifiers(), self.identifier()
            members += self._variables(qualifiers, specifier, self.sizes(), is_member=True)
        # Types are followed by recursion, so structs in structs count as nesting too.
        depths = (self._nesting.get(m.specifier, 0) + len(m.sizes) for m in members)
        self._nesting[name] = max(depths, default=0) + 1
        depth, self.depth = self.depth, self._nesting[name]
        self.descend()
        self.depth = depth
        return members, Type(name, members={member.name: member for member in members})

    def _struct(self) -> Struct:
        line = self.line
        self.expect("struct")
        name = f"gb_Struct{self.at}" if self.peek() == "{" else self.identifier()
        members, self.scope[name] = self._members(name)
        return Struct(name, members, line=line)

    def _block(self, qualifiers: Qualifiers, line: int) -> Block:
        name = self.identifier()
        members, kind = self._members(name)
        block = Block(name, qualifiers, members, line=line)
        if self.peek() != ";":
            block.instance = instance = self._variable(Qualifiers(), name, [])
            instance.type, instance.block = kind.array(lengths_of(instance.sizes)), block
        self.expect(";")
        for member in members:
            member.block, member.is_global = block, True
        for variable in [block.instance] if block.instance else members:
            self.declare(variable)
        return block

    def _function(self, result: Variable) -> Function:
        function = Function(result, [], line=result.line)
        self.expect("(")
        self.at += (self.peek(), self.peek(1)) == ("void", ")")
        while not self.accept(")"):
            if function.parameters:
                self.expect(",")
            qualifiers, specifier = self._qualifiers(), self.identifier()
            function.parameters.append(self._variable(qualifiers, specifier, self.sizes()))
        overloads = self.scope.get(result.name)
        if not isinstance(overloads, list):
            overloads = self.scope[result.name] = []
        overloads.append(function)
        return function
