"""The types of GLSL."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .nodes import Variable

# Each scalar, with the prefix of its vectors. It converts implicitly only to those after it.
_PREFIXES = {
    "bool": "b", "int8_t": "i8", "uint8_t": "u8", "int16_t": "i16", "uint16_t": "u16", "int": "i",
    "uint": "u", "int64_t": "i64", "uint64_t": "u64", "float16_t": "f16", "float": "",
    "double": "d",
}  # fmt: skip
_SCALARS = {prefix: scalar for scalar, prefix in _PREFIXES.items()}
_SCALARS |= {"i32": "int", "u32": "uint", "f32": "float", "f64": "double"}
_SYNONYMS = {"int32_t": "int", "uint32_t": "uint", "float32_t": "float", "float64_t": "double"}
_RANKS = {scalar: rank for rank, scalar in enumerate(_PREFIXES)}
_COMPOSITE = re.compile(r"(\w*?)(?:vec([234])|mat([234])(?:x([234]))?)")
_TEXTURE = re.compile(
    r"([iu]?)(image|sampler|texture)(1D|2D|3D|Cube|2DRect|2DMS|Buffer|ExternalOES)(Array)?(Shadow)?"
)


@dataclass(frozen=True)
class TextureType:
    """An image or sampler. `scalar` is that of its texels; `geometry` is "2D", "Cube" and so on."""

    is_image: bool
    scalar: str
    geometry: str
    is_array: bool
    is_shadow: bool

    @property
    def size_axes(self) -> int:
        """The components of its size, with layers as the last."""
        return {"1D": 1, "Buffer": 1, "3D": 3}.get(self.geometry, 2) + self.is_array


@dataclass(frozen=True)
class Type:
    """A number, vector or matrix has a `scalar`; a matrix has the `shape` (columns, rows).

    An array has an `element`, and the `name` of its innermost one. Its `length` is None if that
    is set at run time, or by a constant that could not be folded. A struct or block has `members`.
    """

    name: str
    scalar: str = ""
    shape: tuple[int, ...] = ()
    element: Type | None = None
    length: int | None = None
    members: Mapping[str, Variable] = field(default_factory=dict, compare=False, repr=False)
    texture: TextureType | None = None

    def __str__(self) -> str:
        return self.name + "".join(f"[{length or ''}]" for length in self.lengths)

    @property
    def lengths(self) -> tuple[int | None, ...]:
        """The length of each dimension of an array, outermost first."""
        return (self.length, *self.element.lengths) if self.element else ()

    @property
    def array_size(self) -> int:
        """The number of innermost elements. An unknown length counts as 1, as does a non-array."""
        return math.prod(length or 1 for length in self.lengths)

    @property
    def innermost(self) -> Type:
        return self.element.innermost if self.element else self

    @property
    def is_scalar(self) -> bool:
        return bool(self.scalar) and not self.shape

    @property
    def is_vector(self) -> bool:
        return len(self.shape) == 1

    @property
    def is_matrix(self) -> bool:
        return len(self.shape) == 2

    @property
    def part(self) -> Type:
        """The type of `value[i]`."""
        return self.element or (numeric(self.scalar, self.shape[1:]) if self.shape else UNKNOWN)

    @property
    def count(self) -> int | None:
        """The value of `value.length()`."""
        return self.shape[0] if self.shape else self.length

    @functools.cached_property
    def components(self) -> int:
        """The number of scalars in a value, or 0 if a length is not known."""
        if self.element:
            return (self.length or 0) * self.element.components
        if self.members:
            counts = [member.type.components for member in self.members.values()]
            return sum(counts) * all(counts)
        return math.prod(self.shape) * bool(self.scalar)

    def with_scalar(self, scalar: str) -> Type:
        return numeric(scalar, self.shape) if self.scalar else UNKNOWN

    def array(self, lengths: Sequence[int | None]) -> Type:
        result = self
        for length in reversed(lengths):
            result = Type(self.name, element=result, length=length)
        return result

    @property
    def is_image(self) -> bool:
        """Whether it is an image, or an array of them."""
        texture = self.innermost.texture
        return bool(texture and texture.is_image)

    def leaves(self) -> Iterator[Type]:
        """The types that remain when all arrays and structs are taken apart."""
        inner = self.innermost
        if not inner.members:
            yield inner
        for member in inner.members.values():
            yield from member.type.leaves()


@functools.cache
def numeric(scalar: str, shape: tuple[int, ...] = ()) -> Type:
    if shape in ((), (1,)):
        return Type(scalar, scalar)
    size = "x".join(map(str, dict.fromkeys(shape)))
    return Type(f"{_PREFIXES[scalar]}{'mat' if shape[1:] else 'vec'}{size}", scalar, shape)


UNKNOWN, VOID = Type("?"), Type("void")
BOOL, INT, UINT, FLOAT = map(numeric, ("bool", "int", "uint", "float"))


@functools.lru_cache(maxsize=4096)
def built_in_type(name: str) -> Type | None:
    if name in _PREFIXES or name in _SYNONYMS:
        return numeric(_SYNONYMS.get(name, name))
    if (found := _COMPOSITE.fullmatch(name)) and found[1] in _SCALARS:
        shape = [found[2]] if found[2] else [found[3], found[4] or found[3]]
        return numeric(_SCALARS[found[1]], tuple(map(int, shape)))
    if found := _TEXTURE.fullmatch(name):
        facts = found[2] == "image", _SCALARS[found[1]], found[3], bool(found[4]), bool(found[5])
        return Type(name, texture=TextureType(*facts))
    return Type(name) if name in ("void", "atomic_uint") else None


def common_scalar(*scalars: str) -> str:
    return max(scalars, key=_RANKS.__getitem__)


def conversion_cost(given: Type, wanted: Type) -> int | None:
    """0 for the same type, more for a farther implicit conversion, and None if there is none."""
    if given == wanted or UNKNOWN in (given, wanted):
        return 0
    if given.element and wanted.element and None in (given.length, wanted.length):
        return conversion_cost(given.element, wanted.element)
    if not (given.scalar and wanted.scalar) or given.shape != wanted.shape:
        return None
    distance = _RANKS[wanted.scalar] - _RANKS[given.scalar]
    return distance if distance > 0 and given.scalar != "bool" else None
