"""Facts about a shader that GL does not report: what it reads and writes, and its use of groups."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .accesses import Access, find_accesses, reachable
from .dimensions import count_dimensions
from .preprocess import Preprocessed, preprocess
from .source import Line, Source
from .syntax import nodes as n
from .syntax.parser import parse

_GROUP_NAMES = (
    "gl_LocalInvocation", "gl_WorkGroup", "gl_NumWorkGroups", "gl_Subgroup", "gl_SubGroup",
    "gl_NumSubgroups",
)  # fmt: skip
_QUERIES = {"imageSize", "imageSamples", "textureSize", "textureQueryLevels", "textureSamples"}


@dataclass(frozen=True)
class Usage:
    """How the reachable code uses one uniform or buffer variable.

    `fields` names the struct fields that are used, and is None if the whole value is. `callees`
    names the built-in functions that it is passed to, directly or through other functions.
    It `is_measured` if the code takes its `length()`.
    """

    variable: n.Variable
    is_used: bool
    is_read: bool
    is_written: bool
    is_measured: bool
    fields: frozenset[str] | None
    callees: frozenset[str]


@dataclass(frozen=True)
class Scan:
    """The facts about one shader. Its `unit` is shared, and must not be changed.

    `group_use` says how results can depend on the work group: "none", "extent" (only through
    `gl_NumWorkGroups * gl_WorkGroupSize`) or "other". `cooperates` means that it has `shared`
    variables or `barrier()`. With `takes_local_size`, its local size is `LOCAL_SIZE_X` and so on.
    """

    unit: n.Unit
    variables: dict[str, Usage]
    declares_local_size: bool
    takes_local_size: bool
    group_use: str
    cooperates: bool
    shared_bytes: int
    dimensions: int
    calls_barrier: bool
    has_loops: bool
    prints: bool

    @property
    def is_one_dimensional(self) -> bool:
        return self.dimensions == 1

    @property
    def storage_blocks(self) -> int:
        """The number of buffer blocks that the shader uses, counting each element of an array."""
        used = {usage.variable.block for usage in self.variables.values() if usage.is_used}
        blocks = (block for block in used if block and "buffer" in block.qualifiers.words)
        return sum((block.instance and block.instance.type.length) or 1 for block in blocks)


def scan(unit: n.Unit, preprocessed: Preprocessed) -> Scan:
    roots = reachable(unit)
    nodes = list(_with_sizes(roots))
    unread = {text for unparsed in unit.unparsed for text, _ in unparsed.tokens}
    calls = unread | {node.name for node in nodes if isinstance(node, n.Call) and not node.function}
    has_shared = "shared" in unread or any(variable.has("shared") for variable in unit.variables)
    cooperates = has_shared or "barrier" in calls
    keys = unread.union(*(item.qualifiers.layout for item in unit.every(n.Defaults)))
    uses_group = any(name.startswith(("subgroup", *_GROUP_NAMES)) for name in calls)
    is_other = cooperates or uses_group or preprocessed.reads_local_size_macros
    return Scan(
        unit,
        find_usages(unit),
        declares_local_size=any(key.startswith("local_size_") for key in keys),
        takes_local_size=preprocessed.sets_local_size_by_macros,
        group_use="other" if is_other else _group_use(nodes),
        cooperates=cooperates,
        shared_bytes=_shared_bytes(unit),
        dimensions=count_dimensions(roots),
        calls_barrier="barrier" in calls,
        has_loops=bool(unread & {"for", "while"}) or any(isinstance(x, n.Loop) for x in nodes),
        prints=any(text == "printf" for text, _ in preprocessed.tokens),
    )


def shared_bytes_in(text: str) -> int:
    """The bytes of shared memory in a complete shader text."""
    source = Source("", tuple(map(Line, text.splitlines())))
    return _shared_bytes(parse(source, preprocess(source)))


def _shared_bytes(unit: n.Unit) -> int:
    """This leaves out padding, and arrays whose length could not be folded."""
    return sum(
        4 * variable.type.components for variable in unit.variables if variable.has("shared")
    )


def _with_sizes(roots: Sequence[n.SyntaxNode]) -> Iterator[n.SyntaxNode]:
    for node in n.walk(*roots):
        yield node
        if isinstance(node, n.Variable | n.Construct):
            yield from n.walk(*filter(None, node.sizes))


def _group_use(nodes: Sequence[n.SyntaxNode]) -> str:
    uses = {x for x in nodes if isinstance(x, n.Name) and x.variable.name.startswith(_GROUP_NAMES)}
    if not uses:
        return "none"
    for node in nodes:
        if isinstance(node, n.Binary) and node.operator == "*":
            left = node.left
            if isinstance(left, n.Binary) and left.operator == "*":
                left = left.right
            (a, a_lanes), (b, b_lanes) = _bare(left), _bare(node.right)
            names = {x.variable.name for x in (a, b) if isinstance(x, n.Name) and x in uses}
            if names == {"gl_NumWorkGroups", "gl_WorkGroupSize"} and a_lanes == b_lanes:
                uses -= {a, b}
    return "other" if uses else "extent"


def _bare(node: n.Expression) -> tuple[n.Expression, object]:
    """Strip the casts and swizzles from a vector. Returns it, and the components that they take."""
    lanes: list[int] = list(range(node.type.components))
    while True:
        if (
            isinstance(node, n.Construct)
            and len(node.arguments) == 1
            and node.type.scalar != "bool"
        ):
            node = node.arguments[0]
            lanes = [0] * len(lanes) if node.type.is_scalar else lanes
        elif isinstance(node, n.Swizzle):
            lanes, node = [node.lanes[lane % len(node.lanes)] for lane in lanes], node.base
        elif isinstance(node, n.Index):
            index = node.index
            return node.base, index.variable if isinstance(index, n.Name) else [index.value]
        else:
            return node, lanes


def find_usages(unit: n.Unit) -> dict[str, Usage]:
    accesses: dict[n.Variable | None, list[Access]] = defaultdict(list)
    for access in find_accesses(*reachable(unit)):
        accesses[access.variable].append(access)
    unread = {variable for unparsed in unit.unparsed for variable in unparsed.mentioned}
    return {
        variable.name: _usage(variable, accesses, unread)
        for variable in unit.variables
        if variable.has("uniform", "buffer")
    }


def _usage(
    variable: n.Variable, accesses: dict[n.Variable | None, list[Access]], unread: set[n.Variable]
) -> Usage:
    """Code that could not be parsed may do anything with what it names."""
    own, aliases = accesses[variable], [variable]
    kinds = list(variable.type.leaves())
    is_image = any(kind.texture and kind.texture.is_image for kind in kinds)
    is_opaque = any(kind.texture or kind.name == "atomic_uint" for kind in kinds)
    for alias in aliases if is_opaque else ():
        passed = dict.fromkeys(access.parameter for access in accesses[alias])
        aliases += (parameter for parameter in passed if parameter and parameter not in aliases)
    is_unread = not unread.isdisjoint([*aliases, variable.block and variable.block.instance])
    users = (access.user for alias in aliases for access in accesses[alias])
    callees = {user.name for user in users if isinstance(user, n.Call) and not user.function}
    callees |= {"?"} if is_unread else set()
    modes = {access.mode for access in own} | ({"update"} if is_unread else set())
    if is_opaque:
        is_read = bool(callees - _QUERIES - {"imageStore"})
        can_change = is_image or variable.type.name == "atomic_uint"
        is_written = can_change and bool(callees - _QUERIES - {"imageLoad", "atomicCounter"})
    else:
        is_read = bool(modes - {"write", "length"})
        is_written = variable.has("buffer") and bool(modes - {"read", "length"})
    firsts = [next(iter(access.steps), None) for access in own]
    names = [step.member.name for step in firsts if isinstance(step, n.Field)]
    return Usage(
        variable,
        is_used=bool(modes),
        is_read=is_read and not variable.has("writeonly"),
        is_written=is_written and not variable.has("readonly"),
        is_measured=any(access.mode == "length" and not access.steps for access in own),
        fields=None if is_unread or len(names) < len(firsts) else frozenset(names),
        callees=frozenset(callees),
    )
