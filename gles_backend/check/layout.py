"""The layout of one instrumented launch's report buffer, as private/report.h describes it."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..errors import Finding
from ..gl.programs.program import LinkedProgram
from ..gl.textures.texture import GLTexture
from ..glsl.shader import Triple
from ..glsl.source import Line
from ..tensor.layout import Layout

if TYPE_CHECKING:
    from .printing import Prints
    from .sites import Place, Site
    from .tools import ArgumentView, Tool

HEADER_WORDS = 2
RING = 64
SITE_WORDS = 3 + 4 * RING
MAX_PLACE_BITS = 8


@dataclass(frozen=True)
class BoundTensor:
    """A tensor as a finding describes it: its first byte in the binding, and its buffer elements.

    `view` is its layout there, if the shader addresses it by strides. A texture has no `binding`.
    """

    name: str
    start: int
    element_bytes: int
    view: Layout | None = None
    length: int = 0
    binding: int | None = None

    def index(self, byte: int) -> int:
        return byte // self.element_bytes - self.start // self.element_bytes

    def describe(self, index: int) -> str:
        if not self.view:
            return f"{self.name} has {self.length} buffer elements"
        shape, rest, position = self.view.shape, index * self.element_bytes, {}
        for axis, stride in sorted(enumerate(self.view.strides), key=lambda pair: -abs(pair[1])):
            is_skipped = not stride or (shape[axis] == 1 and axis < len(shape) - 1)
            # Round to zero, so that the element before the first is -1 in x, not a row earlier.
            position[axis] = 0 if is_skipped else int(rest / stride)
            rest -= position[axis] * stride
        return f"that is {[position[axis] for axis in range(len(shape))]} in the shape {shape}"


@dataclass(frozen=True)
class Output:
    """Elements of a binding that have to be written: all if `must_fill`, and else at least one.

    `shadow` is where its shadow memory starts, or None if the shader has no write to it. `width` is
    the number of words that one shadow cell covers.
    """

    subject: BoundTensor
    line: Line
    layout: Layout
    shadow: int | None
    width: int
    must_fill: bool


@dataclass(frozen=True)
class ReportLayout:
    """One launch's report buffer, which has `words` words, and all that is needed to decode it.

    The launch: `steps` are its dispatches within the plan, and `firsts` has the first group of
    each. `extent` counts its invocations, or those of one group if it `is_indirect`. `asked` is the
    requested global size, if strict mode runs whole groups past that. `synchronizes` means that its
    groups have barriers and several invocations. `family` is the device's.

    The checks: `shadow` is the first plane of shadow memory, and `shared` names the shared
    variables. `copies` has the texture of each image whose tensor also fills another image. `role`
    comes from poison.py, and `read_textures` are the textures that it reads.

    The tools: `tools` has the result of each one's pass. `light` is the program without the code
    that they run only in some groups. With `is_quiet`, nothing but tools reports. `bound_bytes` has
    the size of each argument, and `texel_bytes` the size of a texel of each texture.
    """

    name: str
    binding: int
    extent: Triple
    local_size: Triple
    asked: Triple | None
    synchronizes: bool
    sites: tuple[Site, ...]
    places: tuple[Place, ...]
    place_bits: int
    subjects: Mapping[str, BoundTensor]
    shared: frozenset[str]
    outputs: tuple[Output, ...]
    portability_warnings: tuple[Finding, ...]
    copies: Mapping[str, GLTexture]
    role: str
    read_textures: frozenset[GLTexture]
    scratch: range
    shadow: range
    prints: Prints
    prints_start: int
    words: int
    tools: Mapping[Tool, Any]
    light: LinkedProgram | None
    is_quiet: bool
    is_indirect: bool
    bound_bytes: Mapping[str, int]
    texel_bytes: Mapping[str, int]
    family: Any = None
    steps: range = range(0)
    firsts: tuple[tuple[int, ...], ...] = ()
    views: tuple[ArgumentView, ...] = ()

    @property
    def written_bindings(self) -> set[int | None]:
        """The bindings of the buffers to which the shader has a checked write."""
        subjects = (self.subjects.get(own.name) for own in self.places if own.mode != "read")
        return {subject.binding for subject in subjects if subject} - {None}

    @property
    def local_bits(self) -> int:
        return bits_for(math.prod(self.local_size))

    def invocation(self, number: int) -> Triple:
        return _unflatten(number, self.extent)

    def owner(self, number: int) -> Triple:
        """The global ID of the invocation that a tag names by its group and its local index."""
        group, lane = divmod(number, 1 << self.local_bits)
        x, y, z = map(int.__floordiv__, self.extent, self.local_size)
        x, y, z = map(int.__mul__, _unflatten(group, (x, y, z)), self.local_size)
        return self.in_group_of((x, y, z), lane)

    def in_group_of(self, member: Triple, lane: int) -> Triple:
        axes = zip(member, self.local_size, _unflatten(lane, self.local_size), strict=True)
        x, y, z = (at - at % size + own for at, size, own in axes)
        return x, y, z


def words_of(*values: int) -> bytes:
    """The value of a uint or uvec uniform."""
    return struct.pack(f"{len(values)}I", *values)


def bits_for(count: int) -> int:
    """The number of bits that the numbers below `count` need."""
    return (count - 1).bit_length()


def _unflatten(number: int, size: Triple) -> Triple:
    width, height, _ = size
    return number % width, number // width % height, number // (width * height)
