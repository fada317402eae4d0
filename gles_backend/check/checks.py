"""Checked mode's part of a shader: a function for each access, called from its last index.

So the access itself stays where it is, and whatever it is part of keeps its meaning.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..glsl.declarations import reachable
from ..glsl.edits import Edits
from ..glsl.scopes import global_mentions
from ..glsl.source import Line
from .accesses import Access, find_accesses
from .memory import Node

_MOST_UNROLLED_WORDS = 16


class Guard(NamedTuple):
    """How to check one buffer variable. `axes` counts the strides between the gaps in its view."""

    name: str
    axes: int = 0
    has_shadow: bool = False


class Site(NamedTuple):
    """One possible finding. An inner index is one into a part of a buffer element."""

    kind: str
    variable: str
    line: Line
    is_inner: bool = False


@dataclass
class Checks:
    """`uncertain` names the variables that may be written where no check sees it."""

    sites: dict[Site, int] = field(default_factory=dict)
    uncertain: set[str] = field(default_factory=set)
    declarations: list[str] = field(default_factory=list)

    def note(self, site: Site, failed: str, index: str) -> str:
        if site not in self.sites:
            self.declarations.append(f"highp uvec3 gb_site{len(self.sites)} = uvec3(0u);")
        return f"gb_note(gb_site{self.sites.setdefault(site, len(self.sites))}, {failed}, {index});"


def add_checks(code: Edits, layouts: Mapping[str, Node], guards: tuple[Guard, ...]) -> Checks:
    checks = Checks()
    numbers = {guard.name: number for number, guard in enumerate(guards)}
    for number, guard in enumerate(guards):
        checks.declarations += _view(number, guard, layouts[guard.name])
    guarded = {name: layouts[name] for name in numbers}
    for count, access in enumerate(find_accesses(code, guarded)):
        name, number = f"gb_access{count}", numbers[access.variable.name]
        if access.mode == "unknown":
            checks.uncertain.add(access.variable.name)
        # Earlier indices wait in globals for the last; GLSL has no recursion to disturb them.
        held = [f"{name}_{depth}" for depth in range(len(access.indices))]
        checks.declarations += (f"highp uint {variable};" for variable in held[:-1])
        for variable, index in zip(held[:-1], access.indices, strict=False):
            code.wrap(index.span, f"({variable} = gb_index((", ")))")
        line = code.source.line(access.line)
        body = _body(checks, access, line, held, number, guards[number], guarded)
        if held:
            code.wrap(access.indices[-1].span, f"{name}(gb_index((", ")))")
            checks.declarations.append(
                f"highp uint {name}(highp uint {held[-1]}) {{ {body} return {held[-1]}; }}"
            )
        elif guards[number].has_shadow:
            code.wrap(access.whole, f"({name}(),", ")")
            checks.declarations.append(f"bool {name}() {{ {body} return true; }}")
    return checks


def add_image_checks(code: Edits, checks: Checks, images: tuple[str, ...]) -> None:
    """Shadow each texel. GL defines what happens outside an image, so that is no finding."""
    checks.declarations += (f"uniform highp uvec3 gb_image{n};" for n in range(len(images)))
    for function in reachable(code.top):
        for at in global_mentions(code, function, images):
            image, callee = code.word(at), code.word(at - 2)
            if code.word(at - 1) != "(" or not callee.startswith("image"):
                checks.uncertain.add(image)
                continue
            if code.word(at + 1) != ",":
                continue
            name, facts = f"gb_texel{at}", f"gb_image{images.index(image)}"
            site = Site("race", image, code.source.line(code.top.tokens[at].line))
            note = checks.note(site, "gb_rival != 0u", "uvec2(gb_i, gb_rival)")
            verb = "write" if callee == "imageStore" else "read"
            code.wrap(code.arguments(at - 1)[1], f"{name}(", ")")
            checks.declarations.append(
                f"highp ivec2 {name}(highp ivec2 gb_at) {{ highp uvec2 gb_xy = uvec2(gb_at); "
                f"highp uint gb_i = gb_xy[1] * {facts}[0] + gb_xy[0], gb_rival = 0u; "
                f"if (all(lessThan(gb_xy, uvec2({facts})))) "
                f"gb_{verb}({facts}[2] + gb_i, gb_rival); "
                f"{note} return gb_at; }}"
            )


def _view(number: int, guard: Guard, node: Node) -> list[str]:
    """The uniforms that describe a view, and the test of an outermost index against them."""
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


def _body(
    checks: Checks,
    access: Access,
    line: Line,
    held: list[str],
    number: int,
    guard: Guard,
    layouts: Mapping[str, Node],
) -> str:
    verb = "write" if access.mode == "write" else "read"
    statements = ["bool gb_ok = true, gb_in;"]
    outer = "0u"
    for variable, index in zip(held, access.indices, strict=True):
        is_inner = index.node is not layouts[guard.name] or bool(index.node.type)
        outer = outer if is_inner else variable
        test = f"{variable} < {index.node.length}u" if is_inner else f"gb_inside{number}({outer})"
        site = Site(f"out-of-bounds-{verb}", guard.name, line, is_inner)
        note = checks.note(site, "!gb_in", f"uvec2({variable}, 0u)")
        statements.append(f"gb_in = {test}; {note} gb_ok = gb_ok && gb_in;")
    if guard.has_shadow:
        steps = (f" + {v} * {i.node.stride}u" for v, i in zip(held, access.indices, strict=True))
        words = access.words
        if len(words) > _MOST_UNROLLED_WORDS:
            loop = f"for (highp uint gb_k = {words[0]}u; gb_k <= {words[-1]}u; ++gb_k)"
            touches = f"{loop} gb_{verb}(gb_word + gb_k, gb_rival);"
        else:
            touches = " ".join(f"gb_{verb}(gb_word + {word}u, gb_rival);" for word in words)
        statements += (
            f"highp uint gb_word = gb_view{number}[2]{''.join(steps)}, gb_rival = 0u;",
            f"if (gb_ok) {{ {touches} }}",
            checks.note(
                Site("race", guard.name, line), "gb_rival != 0u", f"uvec2({outer}, gb_rival)"
            ),
        )
    return " ".join(statements)
