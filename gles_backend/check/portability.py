"""Portability warnings: what this library fixes in a shader, but an app's driver would not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..errors import CompileError, Finding
from ..gl.device import Device
from ..gl.limits import Limits
from ..gl.textures.texture import FORMATS
from ..glsl import assemble, vulkan
from ..glsl.passes import written_source
from ..glsl.preprocess import extension_of
from ..glsl.reading import compiles, read, tokens_of
from ..glsl.resources import binding_space, declared_format
from ..glsl.scan import Scan, scan
from ..glsl.shader import Shader, compile_source
from ..glsl.source import HOST, Line
from ..glsl.syntax import nodes as n
from ..glsl.workarounds import without_crashes
from .findings import not_portable

# What ES 3.1 guarantees a compute shader besides the fields of `Limits`, by `binding_space`.
_MINIMUMS = {
    "sampler": ("samplers", 16),
    "image": ("images", 4),
    "counter": ("atomic counters", 8),
    "": ("uniform components", 1024),
}
_READ_AND_WRITTEN = ("r32f", "r32i", "r32ui")

_Warning = tuple[Line, str, str]


def find_portability_warnings(
    device: Device, shader: Shader, has_local_size: bool
) -> tuple[Finding, ...]:
    """`shader` is as its author wrote it. Without a #version it is not meant to stand alone."""
    source = written_source(device, shader)
    try:
        found = scan(read(device, source), tokens_of(device, source))
    except CompileError:  # its conditions may be such that only its own version decides them
        return ()
    version, warnings = source.lines[0], list[_Warning]()
    if version.file != HOST:
        warnings += _rewritten(found, has_local_size)
        is_for_gl = not (found.prints or _is_for_vulkan(found.unit))
        if not warnings and is_for_gl and compiles(device, version.code):
            warnings += _rejected(device, found)
    if device.limits == Limits():
        warnings += _past_the_minimum(found)
    return tuple(finding for warning in warnings for finding in not_portable(*warning))


def _is_for_vulkan(unit: n.Unit) -> bool:
    """Whether it is Vulkan's GLSL, which a GL driver is expected to reject."""
    extensions = {extension_of(line.code) for line in unit.every(n.Text)}
    return vulkan.is_vulkan(unit) or not extensions.isdisjoint(vulkan.EXTENSIONS)


def _rewritten(found: Scan, has_local_size: bool) -> Iterator[_Warning]:
    unit = found.unit
    version = unit.source.lines[0]
    if unit.is_es and version.number != 1:
        yield version, "#version", "in ES it has to be the first line, before any comment"
    if not (found.declares_local_size or has_local_size):
        yield version, "local size", "there is none; declare layout(local_size_x = ...) in;"
    stated = {item.specifier for item in unit.every(n.Precision)}
    at_zero: set[str] = set()
    for item in unit.items:
        if not isinstance(item, n.Block | n.Variable):
            continue
        line, space = unit.source.line(item.line), binding_space(item)
        if isinstance(item, n.Variable) and space in ("image", "sampler"):
            if unit.is_es and not item.has(*n.PRECISIONS) and item.specifier not in stated:
                yield from ((line, item.name, why) for why in _default_precision(item, found))
            if space == "image":
                yield from ((line, item.name, why) for why in _image(item, unit.is_es))
        # A desktop app can set bindings through the API, but an ES app cannot.
        if unit.is_es and space in ("buffer", "image") and not item.qualifiers.number("binding"):
            if space in at_zero and "set" not in item.qualifiers.layout:
                why = f"like another {space} it has binding 0; write layout(binding = N)"
                yield line, item.name, why
            at_zero.add(space)


def _default_precision(texture: n.Variable, found: Scan) -> Iterator[str]:
    if not texture.precision:
        yield f"ES has no default precision for {texture.specifier}; write highp"
    elif (usage := found.variables.get(texture.name)) and usage.is_read:
        yield (
            "it is lowp by default, so a phone may give 8 bits from -2 to 2; "
            "the host made it highp. Write its precision"
        )


def _image(image: n.Variable, is_es: bool) -> Iterator[str]:
    form = declared_format(image)
    if not form and (is_es or not image.has("writeonly")):
        yield "an image needs a format, as in layout(rgba32f)"
    elif is_es and form not in _READ_AND_WRITTEN and not image.has("readonly", "writeonly"):
        yield f"in ES an {form} image has to be readonly or writeonly"


def _rejected(device: Device, found: Scan) -> Iterator[_Warning]:
    source = without_crashes(device, found.unit.source)
    if not found.declares_local_size:
        source = assemble.declare(source, "layout(local_size_x = 1) in;")
    try:
        compile_source(device, source)
    except CompileError as error:
        place = error.file, error.line
        line = next((x for x in source.lines if (x.file, x.number) == place), source.lines[0])
        reason = str(error).partition("\n")[0].removeprefix(f"{line.file}:{line.number}: ")
        yield line, "as written", f"the driver rejects it without the host's changes: {reason}"


def _past_the_minimum(found: Scan) -> Iterator[_Warning]:
    unit = found.unit
    version = unit.source.lines[0]
    if version.file != HOST and version.code.split()[-2:] != ["310", "es"]:
        yield version, "#version", "ES 3.1 guarantees only #version 310 es"
    for item in unit.every(n.Text):
        line, words = unit.source.line(item.line), item.code.replace(":", " ").split()
        name = extension_of(item.code)
        is_needed = words[-1] == "require" or (
            words[-1] == "enable" and unit.source.text.count(name) == 1
        )
        if name.startswith("GL_") and is_needed and not name.startswith("GL_GOOGLE"):
            yield line, name, "ES 3.1 guarantees no extension"
    totals: Counter[str] = Counter()
    for usage in found.variables.values():
        variable = usage.variable
        if not usage.is_used or variable.block:
            continue
        line, space = unit.source.line(variable.line), binding_space(variable)
        what, most = _MINIMUMS[space]
        total = totals[space] + (variable.type.array_size if space else variable.type.components)
        if totals[space] <= most < total:
            yield line, variable.name, f"it makes {total} {what}, but ES 3.1 guarantees {most}"
        totals[space] = total
        form = FORMATS.get(declared_format(variable))
        if form and not form.is_in_es:
            yield line, variable.name, f"ES 3.1 has the format {form.name} only by an extension"
