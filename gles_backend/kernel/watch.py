"""Preparing a launch that reports back: what each buffer may touch, and where its shadow lies."""

from __future__ import annotations

import math
import struct
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..errors import require_within
from ..gl.device import Device
from ..gl.limits import MAX_TENSOR_BYTES
from ..gl.program import Program
from ..glsl.instrument.checks import Guard
from ..glsl.instrument.memory import Node
from ..tensor.layout import Layout
from . import instrumented
from .instrumented import Instrumented, Study
from .report import HEADER_WORDS, MAX_PRINTS, SITE_WORDS, Output, Subject, Watch
from .shader import WATCH_BLOCK, Shader, Triple
from .traits import caps_loops

if TYPE_CHECKING:
    from .launch import Bound


def study(device: Device, shader: Shader) -> Study:
    key = (study, shader)
    found: Study = device._plans.get(key) or device._plans.put(
        key, instrumented.study(device, shader)
    )
    return found


def prepare(
    device: Device, shader: Shader, tensors: Mapping[str, Bound], extent: Triple, is_checked: bool
) -> tuple[Program, Watch | None, dict[str, bytes]]:
    """The program to run, how to read its report if it makes one, and its own uniforms."""
    plain = study(device, shader)
    tests_loops = plain.scan.has_loops and caps_loops(device)
    if not (is_checked or tests_loops or plain.scan.prints):
        return plain.program, None, {}
    binding = instrumented.free_binding(device, plain)
    if binding is None:
        if shader.is_users:
            raise instrumented.no_room(device, shader)
        return plain.program, None, {}
    if is_checked or plain.scan.prints:
        require_within("the number of invocations", math.prod(extent), 2**32 - 1, "for checking")

    owners = _owners(plain, tensors) if is_checked else {}
    shadows, shadow_words = _shadows(plain, owners)
    gaps = {name: _gaps(bound.reach) for name, bound in owners.items()}
    guards = tuple(Guard(name, len(gaps[name][1]), name in shadows) for name in owners)
    key = (prepare, shader, guards)
    built: Instrumented = device._plans.get(key) or device._plans.put(
        key, instrumented.instrument(device, plain, binding, guards, tests_loops)
    )

    start = HEADER_WORDS + SITE_WORDS * len(built.checks.sites)
    print_words = MAX_PRINTS * built.prints.record_words if built.prints.formats else 0
    most = min(device._driver.context.limits.storage_block_bytes, MAX_TENSOR_BYTES) // 4
    end = min(start + shadow_words, most - print_words)
    if end < start + shadow_words and shader.is_users:
        warnings.warn(
            f"{shader.source.name} writes to {4 * shadow_words} bytes, but this driver leaves room "
            f"to look for races and unwritten elements in only the first {4 * (end - start)}",
            stacklevel=2,
        )
    team = plain.program.reflection.local_size if plain.scan.calls_barrier else (1, 1, 1)
    values = {
        "gb_extent": _words(*extent[:2]),
        "gb_team": _words(*team),
        "gb_two": _words(2),
        "gb_shadow_end": _words(end),
        "gb_prints": _words(end, MAX_PRINTS),
    }
    subjects = {}
    for number, (name, bound) in enumerate(owners.items()):
        node, (run, axes) = plain.layouts[name], gaps[name]
        inside = _indices(node, bound, plain.declaration(name)[0].sizes[:1] == ("",))
        shadow = min(start + shadows.get(name, 0), end)
        values[f"gb_view{number}"] = _words(inside.start, len(inside), shadow)
        low = bound.reach.span.start - bound.bytes.start
        values[f"gb_gaps{number}"] = _words(low, run + 4 * node.stride - 1)
        for axis, (length, stride) in enumerate(axes):
            values[f"gb_axis{number}_{axis}"] = _words(stride, length - 1)
        subjects[name] = _subject(name, node, bound, inside)
    outputs = tuple(
        Output(
            subjects.get(name) or Subject(name.removesuffix("_ptr"), 0, layout.dtype.itemsize),
            plain.declaration(name)[1],
            layout.view(layout.shape, layout.strides, layout.offset - bound.bytes.start),
            start + shadows[name] if name in shadows else None,
        )
        for bound in (tensors.values() if is_checked else ())
        for name, layout in bound.outputs
        if name not in built.checks.uncertain and layout.size
    )
    watch = Watch(
        shader.source.name,
        binding,
        extent,
        team != (1, 1, 1),
        tuple((site, subjects[site.variable]) for site in built.checks.sites),
        outputs,
        range(start, end),
        built.prints,
        end + print_words,
    )
    return built.program, watch, values


def _words(*values: int) -> bytes:
    return struct.pack(f"{len(values)}I", *values)


def _owners(plain: Study, tensors: Mapping[str, Bound]) -> dict[str, Bound]:
    """The tensor that holds each buffer variable."""
    owners = {}
    for block in plain.program.reflection.storage_blocks:
        names = [str(member.path[0]) for member in block.members]
        bound = tensors.get(names[0].removesuffix("_ptr"))
        if bound and block.name != WATCH_BLOCK:
            known = (
                name for name in names if name in plain.layouts and name in plain.scan.variables
            )
            owners.update(dict.fromkeys(known, bound))
    return owners


def _shadows(plain: Study, owners: Mapping[str, Bound]) -> tuple[dict[str, int], int]:
    """Where the shadow of each variable's binding starts, and the words that all of them take.

    Views that overlap share one, so that a race between two names for one tensor is seen. What
    nothing writes needs none.
    """
    groups: list[list[str]] = []
    stops: dict[object, tuple[int, list[str]]] = {}
    for name in sorted(owners, key=lambda name: owners[name].reach.span.start):
        storage, span = owners[name].tensor._storage, owners[name].reach.span
        stop, group = stops.get(storage, (0, []))
        if span.start >= stop:
            groups.append(group := [])
        group.append(name)
        stops[storage] = max(stop, span.stop), group
    shadows, total = {}, 0
    for group in groups:
        if any(plain.scan.variables[name].is_written for name in group):
            first = owners[group[0]].bytes.start
            shadows.update(
                {name: total + (owners[name].bytes.start - first) // 4 for name in group}
            )
            # An element that overlaps the view may be larger than the binding was rounded for.
            spare = max(plain.layouts[name].stride for name in group)
            total += (max(owners[name].bytes.stop for name in group) - first) // 4 + spare
    return shadows, total


def _gaps(layout: Layout) -> tuple[int, list[tuple[int, int]]]:
    """A view as runs of bytes: their length, and the (length, stride) of the axes between them.

    The longest stride comes first. Where an axis steps into what the ones below it cover, as
    overlapping windows do, all of that counts as one run.
    """
    run = covered = layout.dtype.itemsize
    axes: list[tuple[int, int]] = []
    for stride, length in sorted((abs(stride), length) for length, stride in layout.axes):
        if not stride or not length:
            continue
        is_run = stride < covered or (stride == run and not axes)
        covered += (length - 1) * stride
        run, axes = (covered, []) if is_run else (run, [(length, stride), *axes])
    return run, axes


def _indices(node: Node, bound: Bound, is_open_ended: bool) -> range:
    """The outermost indices whose elements overlap the span of the view."""
    if node.type or not node.stride:
        return range(1)
    span, origin = bound.reach.span, bound.bytes.start + 4 * node.offset
    first = max((span.start - origin) // (4 * node.stride), 0)
    stop = -(-(span.stop - origin) // (4 * node.stride))
    return range(first, stop if is_open_ended else min(stop, node.length))


def _subject(name: str, node: Node, bound: Bound, inside: range) -> Subject:
    layout, size = bound.tensor._layout, 4 * node.stride or 4
    view = layout.view(layout.shape, layout.strides, layout.offset - bound.bytes.start)
    is_whole = len(layout.shape) > 1
    start = view.offset + 4 * node.offset
    return Subject(name.removesuffix("_ptr"), start, size, view if is_whole else None, len(inside))
