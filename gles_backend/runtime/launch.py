"""The one way to a dispatch, for built-in operators and users' shaders alike."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, cast

from ..check.tools import tools_for
from ..errors import ArgumentError, require_within
from ..gl.commands.dispatch import COUNTERS, GROUP_COUNTS, TEXELS, Dispatch
from ..gl.device import Device, driver_of
from ..gl.limits import Limits
from ..gl.programs.program import LinkedProgram
from ..gl.programs.reflection import ActiveBlock, ActiveVariable
from ..gl.textures.texture import TextureUse
from ..glsl.probes import converts_halves_exactly
from ..glsl.shader import Shader, Triple, compile_shader, full_source
from ..symbolic.sizes import apply, extent
from ..symbolic.tape import Traced
from ..tensor.access import layout_of, storage_of
from ..tensor.binding import BufferBinding, TextureBinding, binding_range
from ..tensor.dtypes import FLOAT16, FLOAT32
from ..tensor.layout import VECTOR_BYTES, Shape, power_of_two, round_up
from ..tensor.tensor import Tensor
from . import uniforms
from .deferred import Deferred, Inlined
from .family import NO_WATCHDOG, family_of
from .recording import Recording, recording

MAX_DISPATCHES = 1 << 20
MAX_SHARED_ALLOCATION = 64 << 20
ASSUMED_WORK = 4096  # of an invocation of a user's shader, to decide when to flush


def prefers_texels(tensor: Tensor) -> bool:
    """Whether to read float32 vectors with texelFetch: three times quicker on Mesa 22's llvmpipe.

    Checked mode reports only storage buffers.
    """
    device = tensor.device
    bound = binding_range(layout_of(tensor).padded)
    fits = extent(bound) <= VECTOR_BYTES * device.limits.buffer_texels
    return (
        family_of(device).prefers_texels and not device.check and tensor.dtype == FLOAT32 and fits
    )


def argument_name(block: ActiveBlock) -> str:
    """The argument that a buffer block is bound to."""
    return str(block.members[0].path[0]).removesuffix("_ptr")


def launch(
    shader: Shader,
    global_size: Triple,
    work: int,
    shared: int | None = None,
    /,
    **arguments: Any,
) -> LinkedProgram | None:
    """Record a run of `global_size` invocations, rounded up to whole groups.

    `work` is the multiply-adds of one invocation, or their like; 0 for a user's shader, whose work
    is not known. The run is cut into dispatches that stay within the family's `work_per_dispatch`.
    `shared` is at least the bytes of a group's shared memory; giving it saves parsing the shader on
    the families that need to know.

    An argument is a Tensor, a `BufferBinding`, a `TextureBinding` or a uniform's value. A uniform
    may also come encoded, under the full name that the driver gives it. What
    is left out is zero, or its initialiser. `gb_texels` names a tensor that is read through a
    samplerBuffer, and `gb_groups` is one with the counts of an indirect dispatch. `gb_writes` names
    the tensors that the shader may write, which by default is `dst` alone.
    `gb_views` tell debugging tools where the elements of a kernel's arguments lie.
    """
    if 0 in global_size:
        return None
    current = recording()
    device = current.device
    tensors = {
        name: value if isinstance(value, BufferBinding) else BufferBinding(value)
        for name, value in arguments.items()
        if isinstance(value, Tensor | BufferBinding)
    }
    for bound in tensors.values():
        if isinstance(storage := storage_of(bound.tensor), Deferred):
            storage.require(current.dispatches)
        elif isinstance(storage, Inlined) and bound.within is None:
            shader, work, more = storage.splice(shader, work, bound)
            arguments |= {**more, "gb_writes": (*_written(arguments), *_written(more))}
            tensors = tensors | {k: v for k, v in more.items() if isinstance(v, BufferBinding)}
    has_halves = any(bound.tensor.dtype == FLOAT16 for bound in tensors.values())
    if has_halves and converts_halves_exactly(device):
        # A user's shader may have its macros expanded here, before an export has met its driver.
        shader = shader.with_macros(
            {"GB_HAS_HALVES" if current.is_for_export else "GB_NATIVE_HALF": "1"}
        )
    if current.is_for_export:
        shader = replace(shader, check=False, is_exported=True)
    rest = functools.partial(_record, shader, global_size, work, shared, tensors, arguments)
    if current.postponed is None:
        return rest()
    if not shader.is_checked_on(device):
        driver_of(device).expect_program(full_source(shader, device.api).text)
    current.postponed.append(rest)
    return None


def _record(
    shader: Shader,
    global_size: Triple,
    work: int,
    shared: int | None,
    tensors: dict[str, BufferBinding],
    arguments: dict[str, Any],
) -> LinkedProgram:
    """The part of a launch that needs its program."""
    current = recording()
    device = current.device
    images = {name: value for name, value in arguments.items() if isinstance(value, TextureBinding)}
    is_checked = shader.is_checked_on(device)
    tools = tools_for(shader, () if shader.is_exported else current.debug_tools)
    may_report = is_checked or not shader.is_verbatim or tools
    if may_report:
        from ..check import prepare  # pcpp is slow to import, and unchecked operators do without it

    program = (
        prepare.analyze(device, shader).program if may_report else compile_shader(device, shader)
    )
    local = program.reflection.local_size
    groups = tuple(-(-count // size) for count, size in zip(global_size, local, strict=True))
    for axis, count, size in zip("xyz", groups, local, strict=True):
        require_within(f"the global size in {axis}", count * size, 2**32 - 1, "of a uint")
    budget = family_of(device).work_per_dispatch
    most = budget // max(work * math.prod(local), 1)
    if is_checked:
        most = min(most, prepare.most_groups(device, shader))
    counts = _group_counts(groups, device.limits.group_count, most)
    counts = _within_shared_memory(device, program, counts, shared)
    pieces = list(_pieces(groups, counts, len(current.dispatches)))
    if len(pieces) > 1:
        shader = replace(shader, rebased=True)
    report = None
    values = {**arguments, "gb_global_size": global_size, "gb_group_count": groups}
    if may_report:
        program, report, own = prepare.prepare(
            device, shader, tensors, images, global_size, counts, tools
        )
        values.update(own)
        if report:
            recorded = len(current.dispatches)
            steps, firsts = range(recorded, recorded + len(pieces)), tuple(p[0] for p in pieces)
            views = arguments.get("gb_views", ())
            report = replace(report, steps=steps, firsts=firsts, views=views)
            current.reports.append(replace(report, family=family_of(device)))
    elif shader.rebased:
        program = compile_shader(device, shader)
    values.update((f"{name}_attrs", bound) for name, bound in tensors.items())
    ranges, writes = _bind_buffers(current, program, tensors, _written(arguments))
    assert not report or report.written_bindings <= {*writes}, f"{report.name} lacks gb_writes"
    textures = _bind_textures(program, images, device.limits) if images else None
    if texels := tensors.get(arguments.get("gb_texels", "")):
        ranges += ((TEXELS, current.slot(texels.tensor), texels.bytes.start, extent(texels.bytes)),)
        textures = TextureUse()
    if indirect := tensors.get("gb_groups"):
        start = layout_of(indirect.tensor).offset
        ranges += ((GROUP_COUNTS, current.slot(indirect.tensor), start, 12),)
        pieces = [((0, 0, 0), (0, 0, 0))]
    blocks = _bind_uniform_blocks(program, values)
    for first, counts in pieces:
        values["gb_first_group"] = first
        values["gb_first_invocation"] = [n * size for n, size in zip(first, local, strict=True)]
        loose = tuple(
            (uniform, _loose_value(program, uniform, values))
            for uniform in program.reflection.loose_uniforms
            if uniform.type.scalar
        )
        load = 0.0 if budget == NO_WATCHDOG else apply(_load, work, (*local, *counts), budget)
        current.dispatches.append(
            Dispatch(
                program, counts, ranges, blocks, loose, textures, shader.source.name, load, writes
            )
        )
    return program


def _load(work: int, invocations: Shape, budget: int) -> float:
    return (work or ASSUMED_WORK) * math.prod(invocations) / budget


def _written(arguments: Mapping[str, Any]) -> Collection[str]:
    return cast(Collection[str], arguments.get("gb_writes", ("dst",)))


def _group_counts(groups: Shape, limits: Triple, most: int) -> Triple:
    """The groups on each axis of a dispatch that has at most `most` of them, or else one."""
    x = max(min(groups[0], limits[0], most), 1)
    y = max(min(groups[1], limits[1], most // x), 1)
    return x, y, max(min(groups[2], limits[2], most // (x * y)), 1)


def _within_shared_memory(
    device: Device, program: LinkedProgram, counts: Triple, shared: int | None
) -> Triple:
    """Fewer groups for a dispatch, if the driver would allocate too much shared memory for them.

    Panfrost rounds the size, and the count on each axis, up to a power of two.
    """
    copies = family_of(device).shared_copies_per_group
    if not copies or "shared" not in program.source:
        return counts

    def most(size: int) -> int:
        return MAX_SHARED_ALLOCATION // power_of_two(copies) // power_of_two(max(size, 128))

    groups = math.prod(map(power_of_two, counts))
    if shared is None and groups > most(device.limits.shared_bytes):
        shared = shared_bytes(program.source)
    if not shared or groups <= most(shared):
        return counts
    x, y, z = _group_counts(
        tuple(map(power_of_two, counts)), (groups, groups, groups), most(shared)
    )
    return min(x, counts[0]), min(y, counts[1]), min(z, counts[2])


def _pieces(groups: Shape, most: Triple, recorded: int) -> Iterator[tuple[Shape, Triple]]:
    """The first group and the group counts of each dispatch."""
    numbers = [range(-(-count // limit)) for count, limit in zip(groups, most, strict=True)]
    total = recorded + math.prod(map(len, numbers))
    require_within("the number of dispatches", total, MAX_DISPATCHES, "for one call")
    for place in itertools.product(*numbers):
        first = tuple(map(operator.mul, place, most))
        x, y, z = (min(most[axis], groups[axis] - first[axis]) for axis in range(3))
        yield first, (x, y, z)


def _bind_buffers(
    current: Recording,
    program: LinkedProgram,
    tensors: Mapping[str, BufferBinding],
    written: Collection[str],
) -> tuple[tuple[tuple[int, int, int, int], ...], tuple[int, ...]]:
    """The ranges, and the bindings of those that are written."""
    ranges: dict[int, tuple[int, int, int, int]] = {}
    limit = current.device.limits.storage_block_bytes
    blocks = [(block.binding, block) for block in program.reflection.storage_blocks]
    blocks += [(COUNTERS - block.binding, block) for block in program.reflection.counter_blocks]
    for binding, block in blocks:
        name = argument_name(block)
        if name not in tensors:  # declared but never used, which some drivers still list
            continue
        bound = tensors[name]
        size = extent(bound.bytes)
        require_within(f"the number of bytes that {name} spans", size, limit, "storage_block_bytes")
        entry = (binding, current.slot(bound.tensor), bound.bytes.start, size)
        if ranges.setdefault(binding, entry) != entry:
            raise _shared_binding(name, block.binding, "buffer")
    writes = (at for at, block in blocks if at in ranges and argument_name(block) in written)
    return tuple(ranges.values()), tuple(writes)


def _bind_uniform_blocks(
    program: LinkedProgram, values: Mapping[str, Any]
) -> tuple[tuple[int, bytes], ...]:
    blocks: dict[int, bytes] = {}
    for block in program.reflection.uniform_blocks:
        if block.binding in blocks:
            raise _shared_binding(block.name, block.binding, "uniform block")
        blocks[block.binding] = _pack(block, values)
    return tuple(blocks.items())


def _shared_binding(name: str, binding: int, kind: str) -> ArgumentError:
    return ArgumentError(
        f"{name} shares binding {binding} with another {kind}; "
        "give each its own with layout(binding = N)"
    )


def _bind_textures(
    program: LinkedProgram, images: Mapping[str, TextureBinding], limits: Limits
) -> TextureUse:
    units: dict[tuple[int, bool], TextureBinding] = {}
    for name, unit in program.units.items():
        if binding := images.get(name):
            if not binding.is_sampled:
                what = f"the number of units needed for {name} at binding {unit}"
                require_within(what, unit + 1, limits.image_units, "image_units")
            first = units.setdefault((unit, binding.is_sampled), binding)
            if first.texture is not binding.texture:
                raise _shared_binding(name, unit, "image")
    return TextureUse(tuple((*place, b.texture, b.level) for place, b in units.items()))


def _words(variable: ActiveVariable, values: Mapping[str, Any]) -> bytes | None:
    value = values.get(variable.name)
    if isinstance(value, bytes) or type(value) is Traced:
        return cast(bytes, value)
    value = values.get(str(variable.path[0]))
    if isinstance(value, BufferBinding):
        return apply(int.to_bytes, value.attributes.get(str(variable.path[-1]), 0), 4, "little")
    if value is None:
        return None
    return apply(uniforms.encode, variable, uniforms.select(variable, value))


def _pack(block: ActiveBlock, values: Mapping[str, Any]) -> bytes:
    """What depends on symbols is placed apart, so that other sizes repeat only that."""
    fixed, varying = list[tuple[ActiveVariable, bytes]](), list[tuple[ActiveVariable, bytes]]()
    for member in block.members:
        if words := _words(member, values):
            (varying if isinstance(words, Traced) else fixed).append((member, words))
    contents = uniforms.placed(bytes(round_up(block.size, 16)), fixed)
    return apply(uniforms.placed, contents, varying) if varying else contents


def _loose_value(
    program: LinkedProgram, uniform: ActiveVariable, values: Mapping[str, Any]
) -> bytes:
    words = _words(uniform, values)
    if not words:
        return program.initial_values[uniform.name]
    if len(uniform.type.shape) < 2:  # a call with a new number pays for this
        return apply(bytes.ljust, words, len(program.initial_values[uniform.name]), b"\0")
    return apply(uniforms.as_loose, uniform, words)


@functools.lru_cache(maxsize=64)
def shared_bytes(text: str) -> int:
    """The shared memory of one group, from the text that the driver got."""
    from ..glsl.scan import shared_bytes_in  # pcpp is slow to import

    return shared_bytes_in(text)
