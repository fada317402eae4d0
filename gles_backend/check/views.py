"""The valid range of each buffer and texture in one launch, and the position of its shadow."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from ..errors import Finding
from ..gl.textures.texture import GLTexture
from ..glsl.scan import Usage
from ..glsl.shader import REPORT_BLOCK
from ..tensor.access import layout_of, storage_of
from ..tensor.binding import BufferBinding, TextureBinding
from ..tensor.dtypes import UINT32
from ..tensor.layout import Layout, dense
from .analysis import Analysis
from .findings import not_portable
from .layout import BoundTensor, Output, words_of
from .sites import BufferCheck, TextureGuard, is_allowed


class Views:
    """The buffer variables and textures of one launch, each by its name in GLSL.

    With `is_strict`, images of one tensor share a shadow, as they would share an app's texture.
    """

    def __init__(
        self,
        plain: Analysis,
        tensors: Mapping[str, BufferBinding],
        textures: Mapping[str, TextureBinding],
        is_strict: bool,
    ) -> None:
        self._plain, self._tensors, self._is_strict = plain, tensors, is_strict
        self._owners, self._bindings = _owners(plain, tensors)
        self._shadows, self._widths, self.shadow_words = _shadows(plain, self._owners)
        self.guards = tuple(
            BufferCheck(name, len(_gaps(bound.reach)[1]), self._widths.get(name, 0))
            for name, bound in self._owners.items()
        )
        self._textures: dict[str, TextureBinding] = {}
        # Each image or sampler with checks, and the names of its elements if it is an array.
        self.elements: dict[str, list[str]] = {}
        for name, usage in plain.scan.variables.items() if plain.shader.is_users else ():
            texture = usage.variable.type.innermost.texture
            if texture and (usage.is_written or usage.is_read or not texture.is_image):
                positions = np.ndindex(*(length or 1 for length in usage.variable.type.lengths))
                self.elements[name] = [name + "".join(f"[{k}]" for k in at) for at in positions]
                self._textures.update(
                    (e, textures[e]) for e in self.elements[name] if e in textures
                )
        images: dict[object, dict[str, GLTexture]] = {}
        for name, own in self._textures.items():
            if not own.is_sampled:
                images.setdefault(own.origin if is_strict else own.texture, {})[name] = own.texture
        self.copies: dict[str, GLTexture] = {}
        for group in images.values():
            if any(self._usage(name).is_written for name in group):
                self._shadows.update(dict.fromkeys(group, self.shadow_words))
                self.shadow_words += max(self._texels(name).size for name in group)
                self.copies.update(group if len(set(group.values())) > 1 else {})

    @property
    def texture_guards(self) -> tuple[TextureGuard, ...]:
        return tuple(
            TextureGuard(name, any(own in self._shadows for own in names))
            for name, names in self.elements.items()
        )

    @property
    def read_textures(self) -> frozenset[GLTexture]:
        bound = self._textures.items()
        return frozenset(own.texture for name, own in bound if self._usage(name).is_read)

    @property
    def poisonable(self) -> frozenset[str]:
        """The variables in which a word that equals the poison value is surely unwritten.

        If a word lies only partly in a view, its few written bytes could match by chance. Built-in
        operators read their outputs only in order to store such partial words.
        """
        is_users, usages = self._plain.shader.is_users, self._plain.scan.variables
        buffers = (
            name
            for name, bound in self._owners.items()
            if (is_users or not usages[name].is_written) and _has_whole_words(bound)
        )
        return frozenset((*buffers, *self.elements))

    def sampled_outputs(self) -> Iterator[Finding]:
        """A finding for each sampler whose tensor the shader also writes as an image."""
        bound = self._textures.items()
        written = {own.origin: name for name, own in bound if self._usage(name).is_written}
        for name, own in bound:
            if own.is_sampled and own.origin in written and self._usage(name).is_read:
                detail = (
                    f"its tensor is also written as {written[own.origin]}. The host gives each a "
                    "copy, but an app's one texture would be sampled while it changes"
                )
                line = self._plain.declaration(name.partition("[")[0])[1]
                yield from not_portable(line, name, detail)

    @property
    def subjects(self) -> dict[str, BoundTensor]:
        return {name: self._subject(name) for name in (*self._owners, *self._textures)}

    def uniforms(self, shadow: range) -> Iterator[tuple[str, bytes]]:
        starts = {name: min(shadow.start + at, shadow.stop) for name, at in self._shadows.items()}
        for number, (name, bound) in enumerate(self._owners.items()):
            inside, (run, axes) = self._inside(name), _gaps(bound.reach)
            yield f"gb_view{number}", words_of(inside.start, len(inside), starts.get(name, 0))
            low, element = bound.reach.span.start - bound.bytes.start, self._element_bytes(name)
            yield f"gb_gaps{number}", words_of(low, run + element - 1)
            for axis, (length, stride) in enumerate(axes):
                yield f"gb_axis{number}_{axis}", words_of(stride, length - 1)
        for number, names in enumerate(self.elements.values()):
            facts = [
                words_of(
                    *own.texture.size,
                    own.texture.levels if own.is_sampled else starts.get(name, shadow.stop),
                )
                if (own := self._textures.get(name))
                else bytes(16)
                for name in names
            ]
            yield f"gb_texture{number}[0]", b"".join(facts)

    def _usage(self, element: str) -> Usage:
        return self._plain.scan.variables[element.partition("[")[0]]

    def _subject(self, name: str) -> BoundTensor:
        if name in self._textures:
            return BoundTensor(name, 0, 4, self._texels(name))
        argument = name.removesuffix("_ptr")
        if name not in self._owners:  # the driver dropped it, since nothing uses it
            return BoundTensor(argument, 0, 4)
        bound = self._owners[name]
        view = _in_binding(layout_of(bound.tensor), bound)
        start = view.offset + 4 * self._plain.layouts[name].offset
        has_attributes = f"{argument}_attrs" in self._plain.scan.variables
        size, length = self._element_bytes(name), len(self._inside(name))
        return BoundTensor(
            argument, start, size, view if has_attributes else None, length, self._bindings[name]
        )

    def outputs(
        self, start: int, uncertain: Collection[str], scattered: Collection[str]
    ) -> Iterator[Output]:
        """In strict mode, an output that need not be filled still has to be touched."""
        is_strict = self._is_strict
        wanted = {
            name: (_in_binding(layout, bound), True)
            for bound in self._tensors.values()
            for name, layout in bound.outputs
        }
        for name, own in self._textures.items():
            if own.must_fill or (is_strict and not own.is_sampled):
                wanted[name] = self._texels(name), own.must_fill
        for name, bound in self._owners.items() if is_strict else ():
            wanted.setdefault(name, (_in_binding(layout_of(bound.tensor), bound), False))
        for name, (layout, must_fill) in wanted.items():
            variable, line = self._plain.declaration(name.partition("[")[0])
            is_exempt = variable.name in uncertain or is_allowed("unwritten", line)
            is_exempt |= variable.name in scattered and not must_fill
            if variable.has("writeonly") and layout.size and not is_exempt:
                shadow = start + self._shadows[name] if name in self._shadows else None
                width = self._widths.get(name, 1)
                yield Output(self._subject(name), line, layout, shadow, width, must_fill)

    def _texels(self, name: str) -> Layout:
        texture = self._textures[name].texture
        return dense(texture.size[: texture.axes][::-1], UINT32)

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


def _owners(
    plain: Analysis, tensors: Mapping[str, BufferBinding]
) -> tuple[dict[str, BufferBinding], dict[str, int]]:
    """The tensor that holds each buffer variable, and the binding of its block."""
    owners, bindings = {}, {}
    for block in plain.program.reflection.storage_blocks:
        names = [str(member.path[0]) for member in block.members]
        bound = tensors.get(names[0].removesuffix("_ptr"))
        if bound and block.name != REPORT_BLOCK:
            known = (
                name for name in names if name in plain.layouts and name in plain.scan.variables
            )
            owners.update(dict.fromkeys(known, bound))
            bindings.update(dict.fromkeys(names, block.binding))
    return owners, bindings


def _has_whole_words(bound: BufferBinding) -> bool:
    layout = layout_of(bound.tensor)
    run, axes = _gaps(layout)
    return not any(size % 4 for size in (layout.span.start, run, *(stride for _, stride in axes)))


def _shadows(
    plain: Analysis, owners: Mapping[str, BufferBinding]
) -> tuple[dict[str, int], dict[str, int], int]:
    """Returns each variable's shadow offset, its cell width, and the total number of cells.

    Views that overlap share one shadow, so that a race between two names for one tensor is seen. A
    variable that nothing writes needs none.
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
    shadows, widths, total = {}, {}, 0
    for group in groups:
        if any(plain.scan.variables[name].is_written for name in group):
            first = owners[group[0]].bytes.start
            offsets = {name: (owners[name].bytes.start - first) // 4 for name in group}
            width = math.gcd(*offsets.values(), *(plain.widths[name] for name in group)) or 1
            shadows.update({name: total + offset // width for name, offset in offsets.items()})
            widths.update(dict.fromkeys(group, width))
            # An element that overlaps the view may be larger than the binding was rounded for.
            spare = max(plain.layouts[name].stride for name in group)
            words = (max(owners[name].bytes.stop for name in group) - first) // 4 + spare
            total += -(-words // width)
    return shadows, widths, total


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
