"""Lowering what GL cannot compile or bind, such as Vulkan's GLSL, before any other pass runs.

The result is text again, so every later pass sees a tree whose types and constants are right.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ..errors import ArgumentError
from ..gl.device import Device, driver_of
from . import assemble, explicit_types, vulkan
from .block_arrays import Position, arrays_of_blocks, split_blocks
from .passes import written_source
from .porting import defer_initialisers, has_active_initialisers, needs_porting, port_to_es
from .preprocess import extension_of
from .reading import read, tokens_of
from .resources import separate_members
from .shader import Shader, Triple
from .syntax import nodes as n
from .syntax.printer import print_unit
from .syntax.types import built_in_type

_EXTERNAL = {"GL_OES_EGL_image_external", "GL_OES_EGL_image_external_essl3"}
_BY_LAYERS = {
    ("texelFetch", 3): "texelFetch({0}, ivec3({1}, {2}), 0)",
    ("textureSize", 1): "textureSize({0}, 0).xy",
    ("textureSamples", 1): "textureSize({0}, 0).z",
}


@dataclass(frozen=True)
class Options:
    """`local_size` is the caller's, and `switched_off` names the defines that are False.

    `is_ported` means that a desktop shader is to run on ES. `is_for_export` keeps the external and
    multisample samplers, which an app can bind and this library cannot.
    """

    local_size: Triple | None = None
    switched_off: tuple[str, ...] = ()
    is_ported: bool = False
    is_for_export: bool = False


@dataclass(frozen=True)
class Lowered:
    """`types` has the declared type of each replaced sampler. `elements` is from `split_blocks`."""

    shader: Shader
    types: dict[str, str] = field(default_factory=dict)
    elements: dict[str, tuple[str, Position]] = field(default_factory=dict)


def lower(device: Device, shader: Shader, options: Options) -> Lowered:
    """The lowered shader with its defines expanded, or the same shader if it needs no change."""
    unit = read(device, written_source(device, shader))
    is_vulkan = vulkan.is_vulkan(unit) or any(
        text == "constant_id" for unparsed in unit.unparsed for text, _ in unparsed.tokens
    )
    stand_ins = _stand_ins(unit, options)
    dropped = vulkan.EXTENSIONS | (
        _EXTERNAL if not options.is_for_export or not unit.is_es else set()
    )
    converts = "GL_EXT_shader_implicit_conversions" in driver_of(device).context.extensions
    is_rewritten = options.is_ported and (
        options.is_for_export or not converts or needs_porting(unit)
    )
    is_deferred = has_active_initialisers(unit)
    needs = (
        is_vulkan,
        stand_ins,
        is_rewritten,
        is_deferred,
        arrays_of_blocks(unit),
        _lines_for(unit, dropped),
        unit.is_respelled,
        explicit_types.drop_extensions(unit),  # last, since it changes the tree
    )
    if not any(needs):
        return Lowered(shader)
    plain = shader if options.local_size else _with_open_local_size(device, shader)
    unit = (
        _from_vulkan(device, plain, options)
        if is_vulkan
        else read(device, written_source(device, plain))
    )
    for line in _lines_for(unit, dropped):
        unit.items.remove(line)
    has_ordinary_types = explicit_types.drop_extensions(unit)
    separate_members(unit)
    types = {v.name: str(v.type) for v in unit.variables if v.specifier in stand_ins}
    if is_rewritten:
        port_to_es(unit)
    elif is_deferred:
        defer_initialisers(unit)
    _use_stand_ins(unit, stand_ins)
    elements = split_blocks(unit, unit.is_es and not options.is_ported)
    source = print_unit(unit)
    source = explicit_types.with_ordinary_names(source) if has_ordinary_types else source
    return Lowered(replace(shader, source=source, defines=()), types, elements)


def _with_open_local_size(device: Device, shader: Shader) -> Shader:
    """The shader with LOCAL_SIZE_X and the like defined as themselves, for the launch to set."""
    if not shader.local_size:  # it defines them itself
        return shader
    if tokens_of(device, written_source(device, shader)).tests_local_size_macros:
        raise ArgumentError(
            f"{shader.source.name} tests its local size with #if, so give its local_size"
        )
    macros = {name: name for name in assemble.LOCAL_SIZE_MACROS}
    return replace(shader, local_size=None).with_macros(macros)


def with_sampler_precisions(device: Device, shader: Shader) -> Shader:
    """Default to highp. In ES, images have no default precision, and samplers have lowp or none."""
    preprocessed = tokens_of(device, written_source(device, shader))
    words = {text for text, _ in preprocessed.tokens if "sampler" in text or "image" in text}
    names = sorted(word for word in words if (kind := built_in_type(word)) and kind.texture)
    if not names or not preprocessed.is_es:
        return shader
    lines = (f"precision highp {name};" for name in names)
    return replace(shader, source=assemble.declare(shader.source, *lines))


def _lines_for(unit: n.Unit, extensions: Collection[str]) -> list[n.Text]:
    return [line for line in unit.every(n.Text) if extension_of(line.code) in extensions]


def _from_vulkan(device: Device, shader: Shader, options: Options) -> n.Unit:
    def without(names: Collection[str]) -> n.Unit:
        kept = tuple(define for define in shader.defines if define[0] not in names)
        return read(device, written_source(device, replace(shader, defines=kept)))

    source = written_source(device, shader)
    near = vulkan.words_near_constants(source, tokens_of(device, source))
    names = {constant.name for constant in vulkan.constants_of(without(near))}
    given = {**dict.fromkeys(options.switched_off, "false"), **dict(shader.defines)}
    values = {name: value for name, value in given.items() if name in names}
    unit = without(names)
    vulkan.specialize(unit, values, options.local_size)
    unit = read(device, print_unit(unit))
    vulkan.require_values_fit(unit, values)
    vulkan.fix_local_size(unit, options.local_size)
    vulkan.combine_samplers(unit)
    vulkan.merge_sets(unit)
    return unit


def _declarations(unit: n.Unit) -> list[n.Variable]:
    parameters = (p for function in unit.every(n.Function) for p in function.parameters)
    return [*unit.variables, *parameters, *(m for s in unit.every(n.Struct) for m in s.members)]


def _stand_ins(unit: n.Unit, options: Options) -> dict[str, str]:
    """The sampler types to replace. Only a camera or a draw call can fill textures of these."""
    found = {}
    for name in {variable.specifier for variable in _declarations(unit)}:
        if name == "samplerExternalOES" and not (options.is_for_export and unit.is_es):
            found[name] = "sampler2D"
        elif name.endswith("sampler2DMS") and not options.is_for_export:
            found[name] = name.replace("MS", "Array")
    return found


def _use_stand_ins(unit: n.Unit, stand_ins: dict[str, str]) -> None:
    """The samples of a multisample texture become the layers of an array."""

    def adapt(node: n.SyntaxNode) -> n.SyntaxNode | list[n.SyntaxNode] | None:
        if isinstance(node, n.Precision) and node.specifier in stand_ins:
            return []
        if not isinstance(node, n.Call) or node.function or not node.arguments:
            return None
        name = node.arguments[0].type.name
        form = _BY_LAYERS.get((node.name, len(node.arguments)))
        is_by_layers = name in stand_ins and name.endswith("MS")
        return n.Code(form, node.arguments, line=node.line) if is_by_layers and form else None

    n.rewrite(unit, adapt)
    for variable in _declarations(unit):
        variable.specifier = stand_ins.get(variable.specifier, variable.specifier)
