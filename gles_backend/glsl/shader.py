"""A shader with its options chosen, and the program that a device makes of it."""

from __future__ import annotations

import functools
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

from ..errors import Check, CompileError, Finding, require_within
from ..gl.device import Device, driver_of
from ..gl.limits import Limits
from ..gl.programs.program import LinkedProgram
from ..gl.programs.reflection import IMAGE
from . import assemble
from .defines import Defines, format_defines
from .includes import expand, find_shipped, include_dir, read_file
from .source import Source

Triple = tuple[int, int, int]
REPORT_BLOCK = "gb_Report"  # see private/report.h. An imitated chip's limits do not count it
COMPILE_LOG = logging.getLogger("gles_backend.compile")  # the command line reads it after a crash


@dataclass(frozen=True)
class Shader:
    """A source with everything that decides how it is compiled.

    `local_size` becomes LOCAL_SIZE_X, _Y and _Z. `guarded` adds a bounds guard around `main`, and
    `rebased` offsets the built-in IDs. `is_users` is False for built-in shaders. Unless it
    `is_verbatim`, it has to go through the passes even when unchecked. `check` overrides the
    device's setting. `texts` are its printf formats, and `portability_warnings` are what strict
    mode found in its text.
    """

    source: Source
    defines: Defines = ()
    local_size: Triple | None = None
    guarded: bool = False
    rebased: bool = False
    is_users: bool = False
    is_verbatim: bool = True
    check: Check | None = None
    texts: tuple[str, ...] = ()
    portability_warnings: tuple[Finding, ...] = ()
    files: tuple[tuple[str, str], ...] = ()  # the name and original text of each user file
    is_exported: bool = False  # an exported shader has no printf and no report buffer

    def is_checked_on(self, device: Device) -> Check:
        return device.check if self.check is None else self.check

    def with_macros(self, macros: Mapping[str, str]) -> Shader:
        """Add the library's own macros, which may have parameters."""
        return replace(self, defines=(*self.defines, *macros.items()))

    def with_headers(self, *names: str | bool | None, after: bool = False) -> Shader:
        """Put shipped headers before the source, or after it. Only strings count as names."""
        extra = [line for name in names if isinstance(name, str) for line in _shipped(name).lines]
        lines = (*self.source.lines, *extra) if after else (*extra, *self.source.lines)
        return replace(self, source=self.source.with_lines(lines)) if extra else self


def built_in(name: str, local_size: Triple, /, **defines: object) -> Shader:
    """One of the library's shaders. Each has its own bounds guard."""
    return Shader(_shipped(name), format_defines(defines), local_size)


@functools.cache
def _shipped(name: str) -> Source:
    return expand(find_shipped("", name) or read_file(include_dir() / name), find_shipped)


@functools.lru_cache(maxsize=256)
def full_source(shader: Shader, api: str) -> Source:
    """The text that the driver gets."""
    sizes = zip(assemble.LOCAL_SIZE_MACROS, map(str, shader.local_size or ()), strict=False)
    source = assemble.with_preamble(shader.source, api, (*sizes, *shader.defines))
    if shader.guarded:
        source = assemble.with_guard(source)
    return assemble.with_rebased_groups(source) if shader.rebased else source


def compile_shader(device: Device, shader: Shader) -> LinkedProgram:
    """Compile and link a shader, and check it against the device's limits."""
    return compile_source(device, full_source(shader, device.api), shader.is_users)


def compile_source(device: Device, source: Source, is_users: bool = True) -> LinkedProgram:
    """Compile a complete text. A user's gets this driver's workarounds, but not in `.source`."""
    compiled = source
    if is_users:
        from .workarounds import for_device  # pcpp is slow to import

        compiled = for_device(device, source)
    COMPILE_LOG.debug("compiling %s for %s, %s", source.name, device.renderer, device.version)
    try:
        program = driver_of(device).program(compiled.text)
    except CompileError as error:
        raise compiled.explain(error.log) from None
    program.source, program.is_users = source.text, is_users
    _require_within_limits(program, device.limits, source.name)
    program.origin = source
    return program


def source_of(program: LinkedProgram) -> Source:
    """The text of a program, with the file and line that each of its lines came from."""
    return cast(Source, program.origin)


def require_local_size(size: Triple, limits: Limits) -> None:
    for axis, length, limit in zip("xyz", size, limits.local_size, strict=True):
        require_within(f"the local size in {axis}", length, limit, "local_size")
    count = math.prod(size)
    require_within(f"the group {size}", count, limits.group_invocations, "group_invocations")


def _require_within_limits(program: LinkedProgram, limits: Limits, name: str) -> None:
    """The driver has checked its own limits, but those of an imitated chip may be stricter."""
    reflection = program.reflection
    require_local_size(reflection.local_size, limits)
    buffers = [block for block in reflection.storage_blocks if block.name != REPORT_BLOCK]
    uniforms = reflection.uniform_blocks
    count = f"in {name}, the number of"
    require_within(f"{count} buffers", len(buffers), limits.storage_blocks, "storage_blocks")
    require_within(
        f"{count} uniform blocks", len(uniforms), limits.uniform_blocks, "uniform_blocks"
    )
    images = sum(u.array_size for u in reflection.loose_uniforms if u.type == IMAGE)
    outputs, most = len(buffers) + images, limits.buffers_and_images
    require_within(f"{count} buffers and images", outputs, most, "buffers_and_images")
    for block in buffers:
        what = f"{count} bindings needed for {block.name} at binding {block.binding}"
        require_within(what, block.binding + 1, limits.storage_bindings, "storage_bindings")
    for block in uniforms:
        what = f"{count} bytes of {block.name}"
        require_within(what, block.size, limits.uniform_block_bytes, "uniform_block_bytes")
