"""Preparing a launch that reports back: what each buffer may touch, and where its shadow lies."""

from __future__ import annotations

import math
import struct
import warnings
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, TypeVar

from ..cache import Cache
from ..errors import require_within
from ..gl.device import Device, driver_of
from ..gl.limits import MAX_TENSOR_BYTES
from ..gl.program import Program
from ..glsl.probes import caps_loops
from ..glsl.shader import REPORT_BLOCK, Shader, Triple
from ..tensor.access import layout_of, storage_of
from ..tensor.binding import BufferBinding, TextureBinding
from ..tensor.dtypes import UINT32
from ..tensor.layout import Layout, dense
from . import instrument
from .checks import Guard
from .instrument import Analysis
from .report import HEADER_WORDS, MAX_PRINTS, SITE_WORDS, Output, ReportLayout, Subject

Result = TypeVar("Result")

_caches: weakref.WeakKeyDictionary[Device, Cache[Any]] = weakref.WeakKeyDictionary()


def _cached(make: Callable[..., Result], device: Device, *arguments: Hashable) -> Result:
    """Few are kept, since each holds a shader's tokens, and plans keep their own programs."""
    cache, key = _caches.setdefault(device, Cache(64)), (make, arguments)
    found: Result = cache.get(key) or cache.put(key, make(device, *arguments))
    return found


def analyze(device: Device, shader: Shader) -> Analysis:
    return _cached(instrument.analyze, device, shader)


def prepare(
    device: Device,
    shader: Shader,
    tensors: Mapping[str, BufferBinding],
    textures: Mapping[str, TextureBinding],
    extent: Triple,
    is_checked: bool,
) -> tuple[Program, ReportLayout | None, dict[str, bytes]]:
    """The program to run, how to read its report if it makes one, and its own uniforms."""
    plain = analyze(device, shader)
    tests_loops = plain.scan.has_loops and caps_loops(device)
    if not (is_checked or tests_loops or plain.scan.prints):
        return plain.program, None, {}
    binding = instrument.free_binding(device, plain)
    if binding is None:
        if shader.is_users:
            raise instrument.no_room(device, shader)
        return plain.program, None, {}
    if is_checked or plain.scan.prints:
        require_within("the number of invocations", math.prod(extent), 2**32 - 1, "for checking")

    views = _Views(plain, tensors, textures) if is_checked else _Views(plain, {}, {})
    variant = (binding, views.guards, tuple(views.drawn), tests_loops)
    built = _cached(instrument.instrument, device, plain, *variant)
    start = HEADER_WORDS + SITE_WORDS * len(built.checks.sites)
    print_words = MAX_PRINTS * built.prints.record_words if built.prints.formats else 0
    most = min(driver_of(device).context.limits.storage_block_bytes, MAX_TENSOR_BYTES) // 4
    shadow = range(start, min(start + views.shadow_words, most - print_words))
    if len(shadow) < views.shadow_words and shader.is_users:
        warnings.warn(
            f"{shader.source.name} writes to {4 * views.shadow_words} bytes, but the driver has "
            f"room to look for races and unwritten elements in only the first {4 * len(shadow)}",
            stacklevel=2,
        )
    team = plain.program.reflection.local_size if plain.scan.calls_barrier else (1, 1, 1)
    values = {
        "gb_extent": _words(*extent[:2]),
        "gb_team": _words(*team),
        "gb_two": _words(2),
        "gb_shadow_end": _words(shadow.stop),
        "gb_prints": _words(shadow.stop, MAX_PRINTS),
        **dict(views.uniforms(shadow)),
    }
    layout = ReportLayout(
        shader.source.name,
        binding,
        extent,
        team != (1, 1, 1),
        tuple((site, views.subject(site.variable)) for site in built.checks.sites),
        tuple(views.outputs(start, built.checks.uncertain)),
        shadow,
        built.prints,
        shadow.stop + print_words,
    )
    return built.program, layout, values


class _Views:
    """The buffer variables and written images of one launch, each by its name in GLSL."""

    def __init__(
        self,
        plain: Analysis,
        tensors: Mapping[str, BufferBinding],
        textures: Mapping[str, TextureBinding],
    ) -> None:
        self._plain, self._tensors, self._textures = plain, tensors, textures
        self._owners = _owners(plain, tensors)
        self._shadows, self.shadow_words = _shadows(plain, self._owners)
        self.guards = tuple(
            Guard(name, len(_gaps(bound.reach)[1]), name in self._shadows)
            for name, bound in self._owners.items()
        )
        is_users = plain.shader.is_users
        self.drawn = [
            name for name in textures if is_users and plain.scan.variables[name].is_written
        ]
        for name in self.drawn:
            self._shadows[name] = self.shadow_words
            self.shadow_words += self._texels(name).size

    def uniforms(self, shadow: range) -> Iterator[tuple[str, bytes]]:
        starts = {name: min(shadow.start + at, shadow.stop) for name, at in self._shadows.items()}
        for number, (name, bound) in enumerate(self._owners.items()):
            inside, (run, axes) = self._inside(name), _gaps(bound.reach)
            yield f"gb_view{number}", _words(inside.start, len(inside), starts.get(name, 0))
            low, element = bound.reach.span.start - bound.bytes.start, self._element_bytes(name)
            yield f"gb_gaps{number}", _words(low, run + element - 1)
            for axis, (length, stride) in enumerate(axes):
                yield f"gb_axis{number}_{axis}", _words(stride, length - 1)
        for number, name in enumerate(self.drawn):
            yield f"gb_image{number}", _words(*self._texels(name).shape[::-1], starts[name])

    def subject(self, name: str) -> Subject:
        if name in self._textures:
            return Subject(name, 0, 4, self._texels(name))
        argument = name.removesuffix("_ptr")
        if name not in self._owners:  # the driver dropped it, since nothing uses it
            return Subject(argument, 0, 4)
        bound = self._owners[name]
        view = _in_binding(layout_of(bound.tensor), bound)
        start = view.offset + 4 * self._plain.layouts[name].offset
        has_attributes = f"{argument}_attrs" in self._plain.scan.variables
        size, length = self._element_bytes(name), len(self._inside(name))
        return Subject(argument, start, size, view if has_attributes else None, length)

    def outputs(self, start: int, uncertain: set[str]) -> Iterator[Output]:
        wanted = [
            (name, _in_binding(layout, bound))
            for bound in self._tensors.values()
            for name, layout in bound.outputs
        ]
        wanted += [(name, self._texels(name)) for name, p in self._textures.items() if p.must_fill]
        for name, layout in wanted:
            declaration, line = self._plain.declaration(name)
            if declaration.has("writeonly") and name not in uncertain and layout.size:
                shadow = start + self._shadows[name] if name in self._shadows else None
                yield Output(self.subject(name), line, layout, shadow)

    def _texels(self, name: str) -> Layout:
        texture = self._textures[name].texture
        return dense((texture.height, texture.width), UINT32)

    def _element_bytes(self, name: str) -> int:
        return 4 * self._plain.layouts[name].stride or 4

    def _inside(self, name: str) -> range:
        """The outermost indices whose elements overlap the span of the view."""
        node, bound, size = self._plain.layouts[name], self._owners[name], self._element_bytes(name)
        if node.type or not node.stride:
            return range(1)
        span, origin = bound.reach.span, bound.bytes.start + 4 * node.offset
        first, stop = max((span.start - origin) // size, 0), -(-(span.stop - origin) // size)
        is_open_ended = self._plain.declaration(name)[0].sizes[:1] == [None]
        return range(first, stop if is_open_ended else min(stop, node.length))


def _in_binding(layout: Layout, bound: BufferBinding) -> Layout:
    return layout.view(layout.shape, layout.strides, layout.offset - bound.bytes.start)


def _words(*values: int) -> bytes:
    return struct.pack(f"{len(values)}I", *values)


def _owners(plain: Analysis, tensors: Mapping[str, BufferBinding]) -> dict[str, BufferBinding]:
    """The tensor that holds each buffer variable."""
    owners = {}
    for block in plain.program.reflection.storage_blocks:
        names = [str(member.path[0]) for member in block.members]
        bound = tensors.get(names[0].removesuffix("_ptr"))
        if bound and block.name != REPORT_BLOCK:
            known = (
                name for name in names if name in plain.layouts and name in plain.scan.variables
            )
            owners.update(dict.fromkeys(known, bound))
    return owners


def _shadows(plain: Analysis, owners: Mapping[str, BufferBinding]) -> tuple[dict[str, int], int]:
    """Where the shadow of each variable's binding starts, and the words that all of them take.

    Views that overlap share one, so that a race between two names for one tensor is seen. What
    nothing writes needs none.
    """
    groups: list[list[str]] = []
    stops: dict[object, tuple[int, list[str]]] = {}
    for name in sorted(owners, key=lambda name: owners[name].reach.span.start):
        storage, span = storage_of(owners[name].tensor), owners[name].reach.span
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
