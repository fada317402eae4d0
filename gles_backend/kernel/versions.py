"""Running a shader whose own #version is not one that the device takes."""

from __future__ import annotations

import re

from ..errors import CompileError
from ..gl.device import Device, driver_of
from ..glsl import assemble
from ..glsl.includes import private_lines
from ..glsl.source import Line, Source

_VERSION = re.compile(
    r"\s*#\s*version\s+(3[012]0\s+es|330|4[0-6]0)(?:\s+(?:core|compatibility))?\s*"
)
_CHOICES = {"gl": ("460", "450", "440", "430"), "gles": ("320 es", "310 es")}
_PART_OF_ES = re.compile(
    r"\s*#\s*extension\s+GL_ARB_(?:compute_shader|shader_storage_buffer_object|shader_image_"
    r"(?:load_store|size)|shading_language_420pack|explicit_uniform_location)\b"
)
_LIKE_DESKTOP = (
    "GL_EXT_gpu_shader5",
    "GL_EXT_shader_implicit_conversions",
    "GL_EXT_shader_non_constant_global_initializers",
    "GL_NV_image_formats",
    "GL_OES_shader_image_atomic",
)


def adapt_version(device: Device, source: Source) -> tuple[Source, str]:
    """The shader in a version that the device takes, and advice in case that fails to compile."""
    lines, advice = list(source.lines), ""
    is_es = device.api == "gles"
    at, found = next(
        ((at, found) for at, line in enumerate(lines) if (found := _VERSION.fullmatch(line.code))),
        (0, None),
    )
    if found:
        own = " ".join(found[1].split())
        changes_api = is_es and not own.endswith("es")
        choices = (*([] if changes_api else [own]), *_CHOICES[device.api])
        chosen = next((version for version in choices if _accepts(device, version)), own)
        is_es = chosen.endswith("es")
        if chosen != own:
            lines[at] = lines[at]._replace(code=f"#version {chosen}")
            advice = (
                f"This device does not take #version {own}, so the shader was compiled as "
                f"#version {chosen}. Change the lines above to suit that"
            )
        if changes_api:
            advice += ', or run it on desktop OpenGL with Device(api="gl") or --api gl'
            offered = [
                name for name in _LIKE_DESKTOP if name in driver_of(device).context.extensions
            ]
            lines = [
                line._replace(code="") if _PART_OF_ES.match(line.code) else line for line in lines
            ]
            lines[at + 1 : at + 1] = (Line(f"#extension {name} : enable") for name in offered)
            lines = list(
                assemble.declare(Source("", tuple(lines)), *private_lines("desktop.h")).lines
            )
    # In ES an image has no default precision, and a sampler's is low.
    types = sorted(set(re.findall(r"\b[iu]?(?:image|sampler)2D\b", source.text))) if is_es else []
    adapted = Source(source.name, tuple(lines))
    return assemble.declare(adapted, *(f"precision highp {name};" for name in types)), advice


def _accepts(device: Device, version: str) -> bool:
    """Drivers take more versions than their context's own, so this asks the compiler."""
    if f"#version {version}" == assemble.VERSIONS[device.api]:
        return True
    try:
        driver_of(device).program(
            f"#version {version}\nlayout(local_size_x = 1) in;\nvoid main() {{}}\n"
        )
    except CompileError:
        return False
    return True
