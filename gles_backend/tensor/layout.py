"""Where a tensor's elements lie in its storage."""

from __future__ import annotations

import functools
import math
import operator
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import ArgumentError, require_within
from ..gl.limits import MAX_TENSOR_BYTES
from ..symbolic.sizes import Size, interval
from ..symbolic.sizes import power_of_two as power_of_two
from .dtypes import DType
from .quant import Quant

MAX_RANK = 8
VECTOR_BYTES = 16

Shape = tuple[int, ...]

_INTEGERS = frozenset([int, Size])


class Padding(NamedTuple):
    top: int = 0
    right: int = 0
    bottom: int = 0
    left: int = 0


NO_PADDING = Padding()


@dataclass(frozen=True, eq=False)
class Layout:
    """Strides and offset count bytes.

    Make one with `intern`: equal layouts are then one object, so plans are found by identity.
    """

    shape: Shape
    strides: Shape
    offset: int
    dtype: DType
    quant: Quant | None
    padding: Padding

    def __post_init__(self) -> None:
        if len(self.shape) > MAX_RANK:
            raise ArgumentError(f"the rank is {len(self.shape)}, but the limit is {MAX_RANK}")
        # Neither a broadcast view nor an empty one takes memory, but NumPy has to hold them too.
        lengths = math.prod(filter(None, self.shape))
        require_within("the product of the lengths other than 0", lengths, 2**60, "for one view")

    @staticmethod
    def rebuild(*fields: Any) -> Layout:
        """How a tape makes one for other sizes."""
        return intern(*fields)

    @functools.cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @functools.cached_property
    def span(self) -> range:
        """From the lowest byte of any element to the highest."""
        if 0 in self.shape:
            return range(0)
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low = self.offset + sum(reach for reach in reaches if reach < 0)
        return interval(low, low + sum(map(abs, reaches)) + self.dtype.itemsize)

    @functools.cached_property
    def axes(self) -> tuple[tuple[int, int], ...]:
        """(length, stride) of the fewest axes that visit the same elements in the same order."""
        merged: list[tuple[int, int]] = []
        for length, stride in zip(self.shape, self.strides, strict=True):
            if length == 1:
                continue
            if merged and merged[-1][1] == length * stride:
                length *= merged.pop()[0]
            merged.append((length, stride))
        return tuple(merged) or ((1, self.dtype.itemsize),)

    @functools.cached_property
    def is_contiguous(self) -> bool:
        return self.axes == ((self.size, self.dtype.itemsize),) or not self.size

    @property
    def repeats_elements(self) -> bool:
        return bool(self.size) and any(stride == 0 for _, stride in self.axes)

    @property
    def overlaps_itself(self) -> bool:
        """Whether elements may share memory, as those of a broadcast or of sliding windows do."""
        reach = self.dtype.itemsize
        for stride, length in sorted((abs(stride), length) for length, stride in self.axes):
            if stride < reach:
                return bool(self.size)
            reach += (length - 1) * stride
        return False

    @property
    def padded(self) -> Layout:
        """The view that includes the padding."""
        return self if self.padding == NO_PADDING else self.grown(self.padding)

    @property
    def unpadded(self) -> Layout:
        """The same elements, without a claim on the padding around them."""
        return self if self.padding == NO_PADDING else self.view(self.shape, self.strides)

    def grown(self, by: Padding) -> Layout:
        *outer, height, width = (1, *self.shape)
        row, element = (0, *self.strides)[-2:]
        shape = (*outer, by.top + height + by.bottom, by.left + width + by.right)[1:]
        return self.view(shape, self.strides, self.offset - by.top * row - by.left * element)

    def view(
        self,
        shape: Sequence[int],
        strides: Sequence[int],
        offset: int | None = None,
        padding: Padding = NO_PADDING,
    ) -> Layout:
        """Other elements of the same kind."""
        offset = self.offset if offset is None else offset
        return intern(tuple(shape), tuple(strides), offset, self.dtype, self.quant, padding)

    def shifted(self, by: int) -> Layout:
        return self.view(self.shape, self.strides, self.offset + by, self.padding)

    def labelled(self, quant: Quant | None) -> Layout:
        return intern(self.shape, self.strides, self.offset, self.dtype, quant, self.padding)


# No WeakValueDictionary: its callbacks are Python code, in which a Ctrl-C would be swallowed.
_alive: dict[tuple[Any, ...], weakref.ref[Layout]] = {}


def intern(*fields: Any) -> Layout:
    """A layout stays the one of its kind for as long as a tensor or a plan holds it."""
    try:
        return _interned(*fields)
    except TypeError:  # symbols cannot be hashed, and their layouts end with their recording
        return Layout(*fields)


@functools.lru_cache(maxsize=4096)
def _interned(*fields: Any) -> Layout:
    new = Layout(*fields)
    forget = functools.partial(_alive.pop, fields)  # which takes the reference for its default
    return _alive.setdefault(fields, weakref.ref(new, forget))() or new


def require_size(nbytes: int) -> None:
    require_within("the tensor's size in bytes", nbytes, MAX_TENSOR_BYTES, "for one tensor")


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def dense_strides(shape: Sequence[int], itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def dense(shape: Shape, dtype: DType, quant: Quant | None = None) -> Layout:
    require_size(math.prod(shape) * dtype.itemsize)
    strides = dense_strides([max(length, 1) for length in shape], dtype.itemsize)
    return intern(shape, strides, 0, dtype, quant, NO_PADDING)


def arrange(
    like: Layout,
    padding: Padding,
    room: Shape | None = None,
    alignment: int = VECTOR_BYTES,
    aligned_column: int = 0,
) -> tuple[Layout, int]:
    """A layout for new storage with padded planes and aligned rows, and the bytes that it takes.

    `room` is a shape at least as large as that of `like`, to leave space for.
    """
    itemsize = like.dtype.itemsize
    *outer, height, width = (1, *(room or like.shape))
    lead = (
        round_up((padding.left + aligned_column) * itemsize, alignment) - aligned_column * itemsize
    )
    row = round_up(lead + (width + padding.right) * itemsize, alignment)
    rows = (*outer, padding.top + height + padding.bottom)
    nbytes = math.prod(rows) * row
    require_size(nbytes)
    strides = (*dense_strides(rows, row)[1:], itemsize)
    return like.view(like.shape, strides, padding.top * row + lead, padding), nbytes


def new_layout(shape: Shape, dtype: DType, quant: Quant | None, padding: Any) -> tuple[Layout, int]:
    """The layout and byte count for `padding=` as users give it."""
    layout = dense(shape, dtype, quant)
    sides = as_integers("padding", padding)
    if len(sides) == 1 and not isinstance(padding, Sequence):
        sides = sides * 4 if len(shape) != 1 else (0, sides[0], 0, sides[0])
    if len(sides) != 4 or min(sides) < 0:
        raise ArgumentError(f"padding is {padding!r}; give a count or (top, right, bottom, left)")
    if not any(sides):
        return layout, layout.nbytes
    if not shape or (len(shape) == 1 and (sides[0] or sides[2])):
        raise ArgumentError(f"a tensor of shape {shape} has too few axes for padding {padding!r}")
    return arrange(layout, Padding(*sides))


def as_integers(name: str, value: Any) -> Shape:
    """One integer or several, as a tuple."""
    if type(value) is int:
        return (value,)
    if type(value) in (tuple, list) and _INTEGERS.issuperset(map(type, value)):
        return tuple(value)
    try:
        try:
            return (operator.index(value),)
        except TypeError:
            return tuple(map(operator.index, value))
    except TypeError:
        raise ArgumentError(f"{name} is {value!r}; give an integer or a tuple of them") from None


def as_shape(value: Any) -> Shape:
    shape = as_integers("shape", value)
    if shape and min(shape) < 0:
        raise ArgumentError(f"the shape {shape} has a negative length")
    return shape
