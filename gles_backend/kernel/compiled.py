"""A user's shader on one device: what it takes, and which local size it gets."""

from __future__ import annotations

import re
import weakref
from dataclasses import dataclass, field, replace

from ..cache import Cache
from ..check.analysis import is_verbatim
from ..check.portability import find_portability_warnings
from ..check.prepare import analyze
from ..check.printing import lift_texts
from ..errors import ArgumentError, Check, CompileError, Finding, require_within
from ..gl.device import Device
from ..gl.limits import Limits
from ..gl.programs.program import LinkedProgram
from ..glsl import assemble
from ..glsl.defines import Defines
from ..glsl.lowering import Lowered, Options, lower, with_sampler_precisions
from ..glsl.passes import scan_shader, written_source
from ..glsl.reading import tokens_of
from ..glsl.scan import Scan
from ..glsl.shader import Shader, Triple, compile_shader, require_local_size
from ..glsl.source import HOST, Source
from ..runtime.family import family_of
from . import geometry
from .describe import describe
from .initialisers import initial_values
from .interface import Interface
from .versions import adapt_version, blame_extension, format_advice

_DEFINES_LOCAL_SIZE = re.compile(r"^\s*#\s*define\s+LOCAL_SIZE_[XYZ]\b", re.M)


@dataclass(frozen=True, eq=False)
class Compiled:
    """`fixed_size` is the local size if the caller or the text gives one.

    `program` is the one whose reflection gave the interface, and `launched` has the programs of its
    runs. If the kernel is tuned, `winners` has the best local size for each kind of launch so far.
    """

    shader: Shader
    scan: Scan
    interface: Interface
    fixed_size: Triple | None
    program: LinkedProgram
    launched: weakref.WeakSet[LinkedProgram] = field(default_factory=weakref.WeakSet)
    winners: Cache[Triple] | None = None

    def fixed_at(self, size: Triple) -> Compiled:
        shader = replace(self.shader, local_size=size)
        return replace(self, shader=shader, fixed_size=size, winners=None)

    def is_observed(self, device: Device) -> bool:
        return bool(self.shader.is_checked_on(device) or self.shader.texts)

    def needs_counts(self, device: Device) -> bool:
        """Whether the host has to know the group counts, which rules out an indirect dispatch.

        Checks and printf number the invocations. Some drivers allocate shared memory for each group
        of a dispatch, so `launch` splits large dispatches.
        """
        allocates = self.scan.shared_bytes and family_of(device).shared_copies_per_group
        return self.is_observed(device) or bool(allocates)

    def tuned(self, device: Device) -> Compiled:
        name = self.interface.name
        if self.fixed_size:
            raise ArgumentError(
                f"{name} fixes its local size at {self.fixed_size}, so there is nothing to tune; "
                "declare it as local_size_x = LOCAL_SIZE_X, and so for y and z"
            )
        if self.scan.group_use not in ("none", "extent"):
            raise ArgumentError(
                f"{name} uses its work group, so another local size may give another result and "
                "it cannot be tuned; give its local_size as numbers"
            )
        # Times under checks would mislead, and each attempt would print.
        return self if self.is_observed(device) else replace(self, winners=Cache(256))

    def for_launch(self, global_size: Triple, limits: Limits) -> Shader:
        """The shader with a local size under which no body runs outside `global_size`."""
        use = self.scan.group_use
        if self.fixed_size:
            return self.shader
        if use == "none":
            return replace(self.shader, local_size=geometry.guarded_local_size(global_size))
        if use == "extent":
            return replace(
                self.shader, local_size=geometry.dividing_local_size(global_size, limits)
            )
        return self.shader

    def note_launch(self, program: LinkedProgram, global_size: Triple) -> None:
        """Remember the program, and check its real local size, of which the text may fix a part."""
        local = program.reflection.local_size
        if self.scan.group_use == "extent" and any(map(int.__mod__, global_size, local)):
            raise ArgumentError(
                f"{self.interface.name} reads its extent from the launch, so its local size "
                f"{local} must divide the global size {global_size}"
            )
        self.launched.add(program)


def compile_kernel(
    device: Device, source: Source, defines: Defines, check: Check | None, options: Options
) -> Compiled:
    local_size = options.local_size
    written = _as_written(source, defines, local_size)
    source, advice, is_ported = adapt_version(device, written.source, options.is_for_export)
    if local_size:
        require_local_size(local_size, device.limits)
    shader = replace(written, source=source, check=check)
    try:
        if shader.is_checked_on(device) == "strict":
            warnings = find_portability_warnings(device, written, bool(local_size))
            shader = replace(shader, portability_warnings=warnings)
        lowered = lower(device, shader, replace(options, is_ported=is_ported))
        shader = with_sampler_precisions(device, lowered.shader)
        return _compile(device, shader, local_size, lowered)
    except CompileError as error:
        if blamed := blame_extension(device, written_source(device, shader), error):
            raise blamed from None
        if advice := advice or format_advice(error):
            error.args = (f"{error}\n{advice}",)
        raise


def portability_warnings(
    device: Device, source: Source, defines: Defines, local_size: Triple | None
) -> tuple[Finding, ...]:
    written = _as_written(source, defines, local_size)
    return find_portability_warnings(device, written, bool(local_size))


def _as_written(source: Source, defines: Defines, local_size: Triple | None) -> Shader:
    files = source.files
    source, defines, texts = lift_texts(source, defines)
    has_own_macros = not local_size and _DEFINES_LOCAL_SIZE.search(source.text)
    shader = Shader(source, defines, None if has_own_macros else local_size or (1, 1, 1))
    return replace(shader, is_users=True, texts=texts, files=files)


def _compile(
    device: Device, shader: Shader, local_size: Triple | None, lowered: Lowered
) -> Compiled:
    source, has_own_macros = shader.source, shader.local_size is None
    found = scan_shader(device, shader)
    shader = replace(shader, is_verbatim=is_verbatim(device, shader))
    limits, name = device.limits, source.name
    require_within(
        f"the shared memory of {name}", found.shared_bytes, limits.shared_bytes, "shared_bytes"
    )
    blocks = found.storage_blocks
    require_within(
        f"the number of buffers in {name}", blocks, limits.storage_blocks, "storage_blocks"
    )

    is_in_text = found.declares_local_size and bool(has_own_macros or not found.takes_local_size)
    is_fixed = is_in_text or bool(local_size)
    if not is_fixed and tokens_of(device, found.unit.source).tests_local_size_macros:
        found = replace(found, group_use="other")  # the scan holds only for the size that it saw
    if not found.declares_local_size:
        shader = replace(shader, source=assemble.with_local_size(source))
    # A self-contained file is meant for an app, which adds no guard, so strict mode adds none.
    is_whole = is_in_text and found.unit.source.lines[0].file != HOST
    if found.group_use == "none" and not (is_whole and shader.is_checked_on(device) == "strict"):
        shader = replace(shader, guarded=True)
        if not is_fixed:
            shader = replace(shader, local_size=geometry.GUARDED_SIZES[0])
    program = (
        compile_shader(device, shader) if shader.is_verbatim else analyze(device, shader).program
    )
    reflection = program.reflection
    if found.cooperates and not is_fixed:
        raise ArgumentError(f"{name} uses shared memory or barrier(), so give its local_size")
    if local_size and local_size != reflection.local_size:
        raise ArgumentError(
            f"local_size is {local_size}, but {name} fixes its own at {reflection.local_size}"
        )
    defaults = initial_values(device, found.unit) if found.unit.is_es else {}
    interface = describe(
        name, found, reflection, lowered, defaults, bool(shader.is_checked_on(device))
    )
    return Compiled(shader, found, interface, reflection.local_size if is_fixed else None, program)
