"""Preparing an instrumented launch: its program, its report buffer and its uniforms."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..cache import DeviceCache
from ..errors import Finding, require_within, warn
from ..gl.device import Device, driver_of
from ..gl.limits import MAX_TENSOR_BYTES, Limits
from ..gl.programs.program import LinkedProgram
from ..glsl.probes import caps_loops
from ..glsl.shader import Shader, Triple
from ..symbolic.sizes import extent as size_of
from ..tensor.binding import BufferBinding, TextureBinding
from ..tensor.layout import round_up
from . import analysis
from .analysis import Analysis
from .findings import not_portable
from .instrument import Instrumented, Variant, instrument
from .layout import HEADER_WORDS, MAX_PLACE_BITS, SITE_WORDS, ReportLayout, bits_for, words_of
from .passes.shadows import FENCE_WORDS, VOTE_WORDS
from .poison import role_of
from .report import MAX_PRINTS
from .tools import MAX_TOOL_WORDS, Tool
from .views import Views

MAX_SCRATCH_WORDS = 1 << 22
_MAX_HANDOVERS = 1 << 20

# These caches are small, since each entry holds a shader's tokens. Plans keep their own programs.
_analyses = DeviceCache[Analysis](32)
_instrumented = DeviceCache[tuple[LinkedProgram, Instrumented]](32)


def analyze(device: Device, shader: Shader) -> Analysis:
    return _analyses.get(device, shader, lambda: analysis.analyze(device, shader))


def most_groups(device: Device, shader: Shader) -> int:
    """The most groups in one checked dispatch, each of which needs shadow for shared memory."""
    plain = analyze(device, shader)
    fences = FENCE_WORDS * math.prod(plain.program.reflection.local_size)
    words = VOTE_WORDS + plain.scan.shared_bytes // 4 + fences
    return MAX_SCRATCH_WORDS // words if plain.scan.cooperates else 2**62


def prepare(
    device: Device,
    shader: Shader,
    tensors: Mapping[str, BufferBinding],
    textures: Mapping[str, TextureBinding],
    global_size: Triple,
    piece: Triple,
    tools: tuple[Tool, ...],
) -> tuple[LinkedProgram, ReportLayout | None, dict[str, bytes]]:
    """The program to run, how to read its report if it makes one, and its own uniforms.

    `piece` is the most groups that one dispatch has on each axis.
    """
    plain, check = analyze(device, shader), shader.is_checked_on(device)
    found, local = plain.scan, plain.program.reflection.local_size
    tests_loops = found.has_loops and not shader.is_exported and caps_loops(device)
    is_quiet = not (check or tests_loops or found.prints)
    if is_quiet and not tools:
        return plain.program, None, {}
    binding = analysis.free_binding(device, plain)
    if binding is None:
        if shader.is_users:
            raise analysis.no_room(device, shader)
        if tools:
            warn(f"gb.debug leaves out a launch: {analysis.no_room(device, shader)}")
        return plain.program, None, {}
    x, y, z = map(round_up, global_size, local)
    groups, extent = tuple(map(int.__floordiv__, (x, y, z), local)), (x, y, z)
    if check or found.prints:
        require_within("the number of invocations", x * y * z, 2**32 - 1, "for checking")

    is_strict, role = check == "strict" and shader.is_users, role_of(shader)
    views = Views(plain, tensors, textures, is_strict) if check else Views(plain, {}, {}, False)
    owner_bits = bits_for(math.prod(groups)) + bits_for(math.prod(local))
    variant = Variant(binding, tests_loops)
    if check:
        spare_bits = min(29 - owner_bits, MAX_PLACE_BITS)
        poisoned = views.poisonable if device.check and role == "reads" else frozenset()
        variant = Variant(
            binding, tests_loops, check, views.guards, views.texture_guards, poisoned, spare_bits
        )
    is_indirect = "gb_groups" in tensors
    samples = any(tool.samples for tool in tools) and not is_indirect
    variant = replace(variant, tools=tools, samples=samples)
    program, built = _instrumented.get(
        device, (plain, variant), lambda: instrument(device, plain, variant)
    )

    start = HEADER_WORDS + SITE_WORDS * len(built.sites)
    scratch = range(start, start + built.scratch_words * math.prod(piece))
    synchronizes = found.calls_barrier and local != (1, 1, 1)
    scopes = math.prod(groups) << (0 if synchronizes else bits_for(math.prod(local)))
    handovers = min(scopes, _MAX_HANDOVERS) * built.hands_over
    handover_words = 1 + 4 * handovers
    print_words = MAX_PRINTS * built.prints.record_words if built.prints.formats else 0
    planes = (3 if built.hands_over else 2 if synchronizes else 1) + built.counts_fences
    most = min(driver_of(device).context.limits.storage_block_bytes, MAX_TENSOR_BYTES) // 4
    most -= MAX_TOOL_WORDS if tools else 0
    room = max(most - scratch.stop - handover_words - print_words, 0) // planes
    shadow = range(scratch.stop, scratch.stop + min(views.shadow_words, room))
    if len(shadow) < views.shadow_words and shader.is_users:
        warn(
            f"the driver has room to look for races and unwritten elements in only the first "
            f"{100 * len(shadow) // views.shadow_words}% of what {shader.source.name} writes to"
        )
    handovers_start = shadow.start + planes * len(shadow)
    prints_start = handovers_start + handover_words
    values = {
        "gb_extent": words_of(x, y),
        "gb_two": words_of(2),
        "gb_group_extent": words_of(*groups[:2]),
        "gb_piece": words_of(*piece),
        "gb_scratches": words_of(scratch.start),
        "gb_shadow": words_of(shadow.stop, len(shadow)),
        "gb_handovers": words_of(handovers_start, handovers),
        "gb_prints": words_of(prints_start, MAX_PRINTS),
        **dict(views.uniforms(shadow)),
    }
    warnings = (
        *shader.portability_warnings,
        *_filtered_floats(device, plain, textures),
        *views.sampled_outputs(),
    )
    is_unguarded = is_strict and found.group_use == "none" and not shader.guarded
    layout = ReportLayout(
        name=shader.source.name,
        binding=binding,
        extent=extent,
        local_size=local,
        asked=global_size if is_unguarded else None,
        synchronizes=synchronizes,
        sites=built.sites,
        places=built.places,
        place_bits=built.place_bits,
        subjects=views.subjects,
        shared=frozenset(v.name for v in found.unit.variables if v.has("shared")),
        outputs=tuple(views.outputs(shadow.start, built.uncertain, built.scattered)),
        portability_warnings=warnings if is_strict else (),
        copies=views.copies,
        role=role,
        read_textures=views.read_textures,
        scratch=scratch,
        shadow=shadow,
        prints=built.prints,
        prints_start=prints_start,
        words=prints_start + print_words,
        tools=built.tools,
        light=built.light,
        is_quiet=is_quiet,
        is_indirect=is_indirect,
        bound_bytes={name: size_of(bound.bytes) for name, bound in tensors.items()}
        | {name: bound.texture.nbytes for name, bound in textures.items()},
        texel_bytes={name: bound.texture.format.nbytes for name, bound in textures.items()},
    )
    return program, layout, values


def _filtered_floats(
    device: Device, plain: Analysis, textures: Mapping[str, TextureBinding]
) -> Iterator[Finding]:
    for name, bound in textures.items() if device.limits == Limits() else ():
        if bound.texture.is_filtered and bound.texture.format.name.endswith("32f"):
            line = plain.declaration(name.replace("[", ".").partition(".")[0])[1]
            detail = (
                "ES 3.1 does not guarantee filtering of float32; give float16, or use texelFetch"
            )
            yield from not_portable(line, name, detail)
