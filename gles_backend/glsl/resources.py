"""Completing the declarations of blocks and images that leave their details to the host.

GL programs set bindings through the API, but ES fixes them in the text, so these are passes.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping

from .scan import Usage
from .syntax import nodes as n
from .syntax.infer import literal

DEFAULT_FORMATS = {"float": "rgba32f", "int": "rgba32i", "uint": "rgba32ui"}


def image_format(variable: n.Variable) -> str:
    """The format that an image declares, or else the default for its type."""
    texture = variable.type.innermost.texture
    assert texture
    return declared_format(variable) or DEFAULT_FORMATS[texture.scalar]


def declared_format(variable: n.Variable) -> str:
    keys = (key for key in variable.qualifiers.layout if key.lstrip("rgba")[:1].isdigit())
    return next(keys, "")


def separate_members(unit: n.Unit) -> None:
    """Rename the members that several blocks have, since each needs an argument of its own.

    `a.data` becomes `a` if that is its block's only member, and `a_data` if not.
    """
    names = Counter(v.name for v in unit.variables if v.has("uniform", "buffer"))
    for block in unit.every(n.Block):
        for member in block.members:
            if block.instance and names[member.name] > 1:
                member.name = block.instance.name + f"_{member.name}" * (len(block.members) > 1)


def complete_resources(unit: n.Unit, usages: Mapping[str, Usage]) -> None:
    """Add each missing binding and image format, and the access qualifier that ES insists on."""
    spaces: dict[str, list[n.Block | n.Variable]] = defaultdict(list)
    for item in unit.items:
        if isinstance(item, n.Block):
            if item.instance and item.instance.sizes:
                message = "an array of blocks cannot take arguments; declare each block by itself"
                raise unit.error(item.instance, message)
            spaces["buffer" if "buffer" in item.qualifiers.words else "uniform"].append(item)
        elif isinstance(item, n.Variable) and (texture := item.type.innermost.texture):
            spaces["image" if texture.is_image else "sampler"].append(item)
            if texture.is_image and item.name in usages:
                _complete_image(item, usages[item.name])
    for resources in spaces.values():
        taken = {resource.qualifiers.number("binding") for resource in resources}
        free = (binding for binding in itertools.count() if binding not in taken)
        for resource in resources:
            is_alone = len(resources) == 1 and isinstance(resource, n.Block)
            if "binding" not in resource.qualifiers.layout and not is_alone:
                resource.qualifiers.layout["binding"] = literal(str(next(free)))


def _complete_image(image: n.Variable, usage: Usage) -> None:
    image.qualifiers.layout.setdefault(image_format(image), None)
    if not image.has("readonly", "writeonly") and not (usage.is_read and usage.is_written):
        image.qualifiers.words.append("writeonly" if usage.is_written else "readonly")
