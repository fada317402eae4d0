"""Passes that turn Vulkan's GLSL into GL's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..errors import ArgumentError
from ..gl.limits import Limits
from .assemble import LOCAL_SIZE_MACROS
from .preprocess import Preprocessed, tokenize
from .resources import binding_space, bindings_of, set_packing
from .source import Source
from .syntax import nodes as n
from .syntax.infer import literal

# These only affect syntax, which the library has lowered before a driver sees the shader.
EXTENSIONS = {
    "GL_GOOGLE_include_directive", "GL_GOOGLE_cpp_style_line_directive", "GL_KHR_vulkan_glsl",
    "GL_ARB_shading_language_include", "GL_EXT_control_flow_attributes",
    "GL_EXT_samplerless_texture_functions",
}  # fmt: skip
_KEYS = {"set", "push_constant", "constant_id", *(f"local_size_{axis}_id" for axis in "xyz")}


def is_vulkan(unit: n.Unit) -> bool:
    if any(_KEYS & item.qualifiers.layout.keys() for item in _qualified(unit)):
        return True
    return any(_is_separate(variable) for variable in unit.variables)


def _qualified(unit: n.Unit) -> Iterator[n.Variable | n.Block | n.Defaults]:
    return (item for item in unit.items if isinstance(item, n.Variable | n.Block | n.Defaults))


def words_near_constants(source: Source, preprocessed: Preprocessed) -> set[str]:
    """The words, as written, on the lines that declare specialization constants.

    A define of a constant's name is its value, and must not be a macro. Only a parse without such
    macros can tell which names those are, and this says which macros to leave out of it.
    """
    numbers, is_inside = set(), False
    for text, line in preprocessed.tokens:
        is_inside = text == "constant_id" or (is_inside and text != ";")
        numbers |= {line} if is_inside else set()
    return {word for number in numbers for word in tokenize(source.line(number).code)}


def constants_of(unit: n.Unit) -> list[n.Variable]:
    return [v for v in unit.every(n.Variable) if "constant_id" in v.qualifiers.layout]


def specialize(unit: n.Unit, values: Mapping[str, str], local_size: Sequence[int] | None) -> None:
    """Set each specialization constant from its define, or from the local size that it sets."""
    sizes = (
        {} if local_size is None else {id_: local_size[axis] for _, axis, id_ in _size_ids(unit)}
    )
    for constant in constants_of(unit):
        value = values.get(constant.name, sizes.get(constant.qualifiers.number("constant_id")))
        if value is not None:
            constant.initialiser = n.Construct(constant.specifier, [], [literal(str(value))])


def require_values_fit(unit: n.Unit, values: Mapping[str, str]) -> None:
    """Check the defines against their constants' types, once parsing again has folded them."""
    constants = {constant.name: constant for constant in constants_of(unit)}
    for name, text in values.items():
        constant = constants.get(name)
        if not constant or not isinstance(cast := constant.initialiser, n.Construct):
            raise ArgumentError(f"the define {name} is {text!r}; give that constant one number")
        given = cast.arguments[0].value if cast.arguments else None
        if "int" in constant.type.scalar and given is not None and cast.value != given:
            raise ArgumentError(
                f"the define {name} is {given}, which that {constant.type} cannot hold"
            )


def _size_ids(unit: n.Unit) -> list[tuple[n.Defaults, int, int | None]]:
    return [
        (item, axis, item.qualifiers.number(key))
        for item in unit.every(n.Defaults)
        for axis, key in enumerate(f"local_size_{letter}_id" for letter in "xyz")
        if key in item.qualifiers.layout
    ]


def fix_local_size(unit: n.Unit, local_size: Sequence[int] | None) -> None:
    """Replace each `local_size_x_id` by the first there is of its specialization constant, the
    caller's size, the shader's default, and LOCAL_SIZE_X.
    """
    constants = {v.qualifiers.layout.pop("constant_id"): v for v in constants_of(unit)}
    values = {
        key.value: v.initialiser.value for key, v in constants.items() if key and v.initialiser
    }
    for item, axis, id_ in _size_ids(unit):
        key = f"local_size_{'xyz'[axis]}"
        del item.qualifiers.layout[f"{key}_id"]
        defaults = [d.qualifiers.layout.pop(key, None) for d in unit.every(n.Defaults)]
        value = values.get(id_, local_size and local_size[axis])
        chosen = next(filter(None, defaults), None) if value is None else literal(str(value))
        item.qualifiers.layout[key] = chosen or n.Code(LOCAL_SIZE_MACROS[axis])
    # GL requires each declaration of the local size to be complete, so they are merged.
    inputs = [item for item in unit.every(n.Defaults) if "in" in item.qualifiers.words]
    for later in inputs[1:]:
        inputs[0].qualifiers.layout |= later.qualifiers.layout
        unit.items.remove(later)


def merge_sets(unit: n.Unit) -> None:
    """Turn descriptor sets and push constants into GL's bindings, which count each kind from 0."""
    spaces = defaultdict(list)
    for item in _qualified(unit):
        layout = item.qualifiers.layout
        if isinstance(item, n.Block) and "uniform" in item.qualifiers.words:
            # Arguments go by name, so the offsets are free to follow the rules that GL has.
            for key in ("push_constant", "std430"):
                layout.pop(key, None)
            for member in item.members:
                member.qualifiers.layout.pop("offset", None)
        layout.pop("set", None)
        if "binding" in layout and not isinstance(item, n.Defaults):
            spaces[binding_space(item)].append(item)
    for resources in spaces.values():
        numbers = [binding for item in resources for binding in bindings_of(item)]
        if len(set(numbers)) < len(numbers) or max(numbers, default=0) >= Limits.storage_bindings:
            for item in resources:
                del item.qualifiers.layout["binding"]
    set_packing(unit)


def _is_separate(variable: n.Variable) -> bool:
    return variable.specifier in ("sampler", "samplerShadow") or (
        bool(variable.type.innermost.texture) and "texture" in variable.specifier
    )


def combine_samplers(unit: n.Unit) -> None:
    """Turn a `texture2D` into a `sampler2D`. Its argument then supplies the sampler state."""
    if not any(map(_is_separate, unit.variables)):
        return

    def combine(node: n.SyntaxNode) -> n.SyntaxNode | list[n.SyntaxNode] | None:
        if isinstance(node, n.Construct) and node.type.texture and len(node.arguments) == 2:
            n.find(n.Name, node.arguments[0])[0].variable.specifier = node.name
            return node.arguments[0]
        is_state = isinstance(node, n.Variable) and node.specifier in ("sampler", "samplerShadow")
        return [] if is_state else None

    n.rewrite(unit, combine)
    for variable in (*unit.variables, *(p for f in unit.every(n.Function) for p in f.parameters)):
        if _is_separate(variable):
            variable.specifier = variable.specifier.replace("texture", "sampler")
