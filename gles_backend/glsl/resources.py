"""Completing the declarations of blocks and images that leave their details to the host.

GL programs set bindings through the API, but ES fixes them in the text, so this works on text.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .edits import Edits
from .preprocess import evaluate
from .scan import IMAGE_TYPE, Usage
from .scopes import global_mentions

DEFAULT_FORMATS = {"": "rgba32f", "i": "rgba32i", "u": "rgba32ui"}
_FORMAT = re.compile(r"(?:r|rg|rgb|rgba)\d\w*")


class _Resource(NamedTuple):
    """`space` is the set of bindings that it takes one of. `type` is a position, or -1."""

    space: str
    items: list[int]
    type: int
    binding: int | None
    is_bound: bool


def declared_format(qualifiers: frozenset[str]) -> str:
    return next(filter(_FORMAT.fullmatch, sorted(qualifiers)), "")


def separate_members(code: Edits) -> None:
    """Rename the members that several blocks have, since each needs an argument of its own.

    `a.data` becomes `a` if that is its block's only member, and `a_data` if not.
    """
    variables = [v for v in code.top.variables if v.qualifiers & {"uniform", "buffer"}]
    names, members = Counter(v.name for v in variables), Counter(v.instance for v in variables)
    renamed = {
        (v.instance, v.name): v.instance if members[v.instance] == 1 else f"{v.instance}_{v.name}"
        for v in variables
        if v.instance and names[v.name] > 1
    }
    if not renamed:
        return
    for resource in _resources(code):
        for brace in (item for item in resource.items if code.word(item) == "{"):
            for at in code.top.items(code.top.inside(brace)):
                if name := renamed.get((code.word(code.after(brace)), code.word(at))):
                    code.replace(at, name)
    for function in code.top.functions:
        for at in global_mentions(code, function, members):
            name = renamed.get((code.word(at), code.word(at + 2)))
            if name and code.word(at + 1) == ".":
                code.replace(at + 2, name)


def complete_resources(code: Edits, usages: Mapping[str, Usage]) -> None:
    """Add each missing binding and image format, and the access qualifier that ES insists on."""
    spaces = defaultdict(list)
    for resource in _resources(code):
        spaces[resource.space].append(resource)
    for resources in spaces.values():
        taken = {resource.binding for resource in resources}
        free = (binding for binding in itertools.count() if binding not in taken)
        for resource in resources:
            if resource.type >= 0:
                _complete_images(code, resource, usages, free)
            elif code.word(resource.items[-1]) == "[":
                message = "an array of blocks cannot take arguments; declare each block by itself"
                raise code.error(resource.items[-1], message)
            elif not resource.is_bound and len(resources) > 1:
                _add_layout(code, resource.items, f"binding = {next(free)}")


def _resources(code: Edits) -> Iterator[_Resource]:
    bodies = {function.body.start - 1 for function in code.top.functions}
    items: list[int] = []
    for at in code.top.items(range(len(code.top.tokens))):
        if code.word(at) != ";" and at not in bodies:
            items.append(at)
            continue
        words = [code.word(item) for item in items]
        opaque = next((item for item in items if IMAGE_TYPE.fullmatch(code.word(item))), -1)
        if "{" in words and "struct" not in words and "=" not in words:
            space, opaque = next((w for w in words if w in ("buffer", "uniform")), ""), -1
        else:
            space = code.word(opaque).lstrip("iu") if "uniform" in words else ""
        if space:
            layouts = (item + 1 for item in items if code.word(item) == "layout")
            values = [
                code.top.text(entry[2:])
                for opening in layouts
                for entry in code.arguments(opening)
                if code.word(entry.start) == "binding"
            ]
            binding = evaluate(values[-1]) if values else None
            yield _Resource(space, items, opaque, binding, bool(values))
        items = []


def _add_layout(code: Edits, items: list[int], entries: str) -> None:
    own = next((item for item in items if code.word(item) == "layout"), None)
    if own is None:
        code.replace(items[0], f"layout({entries}) {code.word(items[0])}")
    else:
        code.replace(own + 1, f"({entries},")


def _complete_images(
    code: Edits, resource: _Resource, usages: Mapping[str, Usage], free: Iterator[int]
) -> None:
    """`uniform image2D a, b;` becomes a declaration for each, since their details differ."""
    commas = [item for item in resource.items if item > resource.type and code.word(item) == ","]
    for before in (resource.type, *commas):
        usage = usages.get(code.word(before + 1))
        if not usage:
            continue
        qualifiers, type_name = usage.declaration.qualifiers, code.word(resource.type)
        entries, access = [] if resource.is_bound else [f"binding = {next(free)}"], ""
        if "image" in type_name:
            if not declared_format(qualifiers):
                entries.append(DEFAULT_FORMATS[type_name.removesuffix("image2D")])
            if not qualifiers & {"readonly", "writeonly"} and usage.callees <= {
                "imageLoad",
                "imageStore",
                "imageSize",
            }:
                loads = "imageLoad" in usage.callees
                access = "readonly" if not usage.is_written else "" if loads else "writeonly"
        if before != resource.type:
            layout = f"layout({', '.join(entries)})" if entries else ""
            shared = code.top.text(range(resource.items[0], resource.type))
            code.replace(before, f"; {layout} {access} {shared} {type_name}")
            continue
        if access:
            uniform = next(item for item in resource.items if code.word(item) == "uniform")
            code.wrap(range(uniform, uniform + 1), "", access)
        if entries:
            _add_layout(code, resource.items, ", ".join(entries))
