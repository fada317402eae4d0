"""Adapting a shader whose #version or extensions the device does not support."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import CompileError, DeviceError, Error, ExtensionError
from ..gl.device import Device, driver_of
from ..gl.textures.texture import FORMATS
from ..glsl import assemble
from ..glsl.includes import private_lines
from ..glsl.preprocess import extension_of
from ..glsl.reading import compiles, tokens_of
from ..glsl.source import HOST, Line, Source

_VERSION = re.compile(
    r"\s*#\s*version\s+(3[012]0\s+es|330|4[0-6]0)(?:\s+(?:core|compatibility))?\s*"
)
NEWEST_FIRST = {"gl": ("460", "450", "440", "430"), "gles": ("320 es", "310 es")}
_PART_OF_ES = {
    f"GL_ARB_{name}"
    for name in """compute_shader shader_storage_buffer_object shader_image_load_store
    shader_image_size shading_language_420pack explicit_uniform_location explicit_attrib_location
    separate_shader_objects shader_atomic_counters arrays_of_arrays shading_language_packing
    uniform_buffer_object shader_bit_encoding texture_gather gpu_shader5""".split()
}
_PART_OF_DESKTOP = {
    f"GL_{vendor}_{name}"
    for vendor in ("EXT", "OES", "NV")
    for name in """gpu_shader5 shader_image_atomic texture_buffer texture_cube_map_array
    shader_implicit_conversions shader_non_constant_global_initializers image_formats
    texture_storage_multisample_2d_array""".split()
} - {"GL_NV_gpu_shader5"} | {"GL_ANDROID_extension_pack_es31a"}
LIKE_DESKTOP = (
    "GL_EXT_gpu_shader5",
    "GL_EXT_shader_implicit_conversions",
    "GL_EXT_shader_non_constant_global_initializers",
    "GL_EXT_texture_buffer",
    "GL_EXT_texture_cube_map_array",
    "GL_NV_image_formats",
    "GL_OES_shader_image_atomic",
)
_USE_DESKTOP = 'run it on desktop OpenGL with Device(api="gl") or --api gl'


class Adapted(NamedTuple):
    """`advice` is added to any compile error. `is_ported` means that it went from desktop to ES."""

    source: Source
    advice: str = ""
    is_ported: bool = False


def adapt_version(device: Device, source: Source, is_native: bool = False) -> Adapted:
    """The shader with a #version that the device accepts: one of its own API, if `is_native`."""
    lines, api = list(source.lines), device.api
    at, found = next(
        ((at, found) for at, line in enumerate(lines) if (found := _VERSION.fullmatch(line.code))),
        (0, None),
    )
    own = " ".join(found[1].split()) if found else ""
    is_ported = api == "gles" and bool(own) and not own.endswith("es")
    is_for_desktop = api == "gl" and (not own or own.endswith("es"))
    core = _PART_OF_ES if is_ported else _PART_OF_DESKTOP if is_for_desktop else set()
    needless = [
        line for line in lines if "extension" in line.code and extension_of(line.code) in core
    ]
    if is_for_desktop and own and not is_native:
        names = (extension_of(line.code) for line in needless)
        if _accepts(device, own) and all(_has(device, f"#version {own}", name) for name in names):
            return Adapted(source)
    lines = [line._replace(code="") if line in needless else line for line in lines]
    choices = (*([] if is_ported or is_for_desktop else [own]), *NEWEST_FIRST[api])
    chosen = own and next((version for version in choices if _accepts(device, version)), own)
    if chosen == own:
        return Adapted(source.with_lines(lines))
    lines[at] = lines[at]._replace(code=f"#version {chosen}")
    advice = (
        f"This device does not take #version {own}, so the shader was compiled as "
        f"#version {chosen}. Change the lines above to suit that"
    )
    if not is_ported:
        return Adapted(source.with_lines(lines), advice)
    offered = [name for name in LIKE_DESKTOP if name in driver_of(device).context.extensions]
    lines[at + 1 : at + 1] = (Line(f"#extension {name} : enable") for name in offered)
    ported = assemble.declare(source.with_lines(lines), *private_lines("desktop.h"))
    return Adapted(ported, f"{advice}, or {_USE_DESKTOP}", True)


def blame_extension(device: Device, source: Source, error: CompileError) -> ExtensionError | None:
    """The error to give in place of `error`, if the shader asks for what the driver lacks."""
    try:
        line = next(_lacking(device, source), None)
    except Error:  # the preprocessor's own
        return None
    if not line:
        return None
    name = extension_of(line.code)
    lack = f"error: this driver lacks the extension `{name}'"
    advice = (
        f"\nTo have it, {_USE_DESKTOP}"
        if device.api == "gles" and _desktop_has(device, name)
        else ""
    )
    if "require" in line.code:
        return ExtensionError(line.describe(lack) + advice, line.file, line.number, error.log)
    text = line.describe(f"{lack}, which may be the cause")
    return ExtensionError(f"{error}\n{text}{advice}", error.file, error.line, error.log)


def format_advice(error: CompileError) -> str:
    """Why a compiler does not know an image format, if that is its complaint."""
    found = re.search(r"(?:layout \w+|format qualifier) [`'](\w+)'", str(error))
    if not (found and (form := FORMATS.get(found[1])) and not form.is_in_es):
        return ""
    return (
        f"GLSL ES has {form.name} images only with #extension GL_NV_image_formats. Every device "
        "has r32f, r32ui, r32i and formats of four channels, such as rgba8 and rgba16f"
    )


def _lacking(device: Device, source: Source) -> Iterator[Line]:
    """The active `#extension` lines that the driver cannot meet, with `require` lines first."""
    lines = [source.line(number) for number in tokens_of(device, source).directives]
    asking = [line for line in lines if extension_of(line.code) not in ("", "all")]
    for line in sorted(asking, key=lambda line: "require" not in line.code):
        is_wanted = line.file != HOST and "disable" not in line.code
        if is_wanted and not _has(device, source.lines[0].code, extension_of(line.code)):
            yield line


def _desktop_has(device: Device, extension: str) -> bool:
    try:
        with contextlib.closing(Device("gl", driver_of(device).context.index, "native")) as desktop:
            return _has(desktop, assemble.VERSIONS["gl"], extension)
    except DeviceError:
        return False


def _has(device: Device, version: str, extension: str) -> bool:
    return compiles(device, version, f"#extension {extension} : require")


def _accepts(device: Device, version: str) -> bool:
    """Ask the compiler, since drivers accept more versions than their context's own."""
    line = f"#version {version}"
    return line == assemble.VERSIONS[device.api] or compiles(device, line)
