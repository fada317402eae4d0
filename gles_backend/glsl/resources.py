"""Passes that fill in the bindings, formats and layouts that a shader leaves out.

A desktop program can set bindings through the API, but ES takes them only from the text.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from .preprocess import tokenize
from .scan import Usage
from .syntax import nodes as n
from .syntax.infer import literal, split_initialiser
from .syntax.printer import print_unit

_MAX_BINDINGS = 1024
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


def complete_resources(
    unit: n.Unit, usages: Mapping[str, Usage], is_explicit: bool = False
) -> None:
    """Add each missing binding and image format, and the access qualifier that ES requires.

    The only block of its kind is at binding 0 anyway, which is written out only if `is_explicit`.
    """
    spaces: dict[str, list[n.Block | n.Variable]] = defaultdict(list)
    for item in unit.items:
        if isinstance(item, n.Block | n.Variable) and (space := binding_space(item)):
            spaces[space].append(item)
            if space == "image" and isinstance(item, n.Variable) and item.name in usages:
                _complete_image(item, usages[item.name])
    for counter in spaces.pop("counter", []):
        counter.qualifiers.layout.setdefault("binding", literal("0"))
    for resources in spaces.values():
        taken = {binding for resource in resources for binding in bindings_of(resource)}
        for resource in resources:
            is_alone = len(resources) == 1 and isinstance(resource, n.Block) and not is_explicit
            if "binding" not in resource.qualifiers.layout and not is_alone:
                first = claim_range(taken, _count(resource))
                resource.qualifiers.layout["binding"] = literal(str(first))


def binding_space(item: n.Block | n.Variable) -> str:
    """The kind of binding that it takes, or "" for none. GL numbers each kind from 0."""
    if isinstance(item, n.Block):
        return "buffer" if "buffer" in item.qualifiers.words else "uniform"
    if texture := item.type.innermost.texture:
        return "image" if texture.is_image else "sampler"
    return "counter" if item.type.name == "atomic_uint" else ""


def bindings_of(item: n.Block | n.Variable) -> range:
    first = item.qualifiers.number("binding")
    return range(0) if first is None else range(first, first + _count(item))


def _count(item: n.Block | n.Variable) -> int:
    """The number of bindings that it takes. An absurd number counts as 1; the driver rejects it."""
    variable = item.instance if isinstance(item, n.Block) else item
    count = variable.type.array_size if variable else 1
    return count if 0 < count <= _MAX_BINDINGS else 1


def claim_range(taken: set[int], count: int) -> int:
    """Add the lowest run of `count` free numbers to `taken`, and return its start."""
    first = next(at for at in itertools.count() if taken.isdisjoint(range(at, at + count)))
    taken.update(range(first, first + count))
    return first


def set_packing(unit: n.Unit, of_buffers: str = "std430") -> None:
    """Give each block a standard layout, as Vulkan does. GL would let the driver choose."""
    defaults = {"buffer": of_buffers, "uniform": "std140"}
    for item in unit.items:
        if isinstance(item, n.Block | n.Defaults):
            layout = item.qualifiers.layout
            for storage in defaults.keys() & item.qualifiers.words:
                own = next((key for key in layout if key in ("std140", "std430", "scalar")), None)
                if isinstance(item, n.Defaults):
                    defaults[storage] = own or defaults[storage]
                elif not own:
                    kept = {k: v for k, v in layout.items() if k not in ("shared", "packed")}
                    item.qualifiers.layout = {defaults[storage]: None, **kept}


def drop_initialisers(unit: n.Unit) -> None:
    """Remove the initialisers of uniforms. ES has none, so the host sets those values."""
    for variable in unit.every(n.Variable):
        if variable.has("uniform") and variable.initialiser:
            split_initialiser(variable)


def drop_writeonly(unit: n.Unit) -> None:
    """Make every buffer readable, for instrumentation that reads what the shader only writes."""
    for block in unit.every(n.Block):
        for qualifiers in (block.qualifiers, *(member.qualifiers for member in block.members)):
            qualifiers.words = [word for word in qualifiers.words if word != "writeonly"]


def fresh_names(unit: n.Unit) -> Callable[[str], str]:
    """A function that turns a wanted name into a similar one that the shader does not use yet."""
    taken = set(tokenize(print_unit(unit).text))

    def fresh(name: str) -> str:
        name = name.replace("__", "_")  # GLSL reserves these
        while name in taken:
            name += "n"
        taken.add(name)
        return name

    return fresh


def _complete_image(image: n.Variable, usage: Usage) -> None:
    image.qualifiers.layout.setdefault(image_format(image), None)
    if not image.has("readonly", "writeonly") and not (usage.is_read and usage.is_written):
        image.qualifiers.words.append("writeonly" if usage.is_written else "readonly")
