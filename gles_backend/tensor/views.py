"""NumPy's views, as arithmetic on layouts."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import ArgumentError, BadIndexError
from ..symbolic.sizes import Size, clamped
from ..symbolic.tape import current_tape
from .dtypes import DType
from .layout import NO_PADDING, Layout, Shape, as_integers, dense_strides, intern

_BASIC = (slice, int, np.integer, Size)
_PLAIN = frozenset((int, type(None), type(...), type))


def resolve_axes(axes: Any, rank: int) -> Shape:
    """Axis numbers from 0, each once. None means all."""
    if axes is None:
        return tuple(range(rank))
    given = tuple(map(int, as_integers("axis", axes)))  # an axis is never left open
    for axis in given:
        if not -rank <= axis < rank:
            raise BadIndexError(f"axis {axis} is out of range for a tensor of rank {rank}")
    resolved = tuple(axis % rank for axis in given)
    if len(set(resolved)) < len(resolved):
        raise ArgumentError(f"the axes {given} name one axis twice")
    return resolved


def _keeping_planes(old: Layout, shape: list[int], strides: list[int], offset: int) -> Layout:
    """A view that keeps its padding if it still has whole planes, the same way round."""
    count = min(len(old.shape), 2)
    is_same = (
        old.padding != NO_PADDING
        and count
        and tuple(shape[-count:]) == old.shape[-count:]
        and tuple(strides[-count:]) == old.strides[-count:]
    )
    return old.view(shape, strides, offset, old.padding if is_same else NO_PADDING)


def is_basic(part: object) -> bool:
    """Whether this part of an index gives a view. Python's bools are integers, but not here."""
    return part is None or part is ... or (isinstance(part, _BASIC) and type(part) is not bool)


def has_arrays(key: object) -> bool:
    return not (all(map(is_basic, key)) if isinstance(key, tuple) else is_basic(key))


def remembered(function: Callable[..., Any], layout: Layout, *arguments: Any) -> Any:
    """`function(layout, *arguments)`, for flat arguments.

    Working a view out takes as long as an operator's call, and a jitted function asks each time.
    """
    if _PLAIN.issuperset(map(type, arguments)) and not current_tape.get():
        return _remembered(function, layout, *arguments)
    return function(layout, *arguments)


@functools.lru_cache(maxsize=4096)
def _remembered(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def index(layout: Layout, key: Any) -> Layout:
    """Basic indexing: integers, slices, None and one ellipsis."""
    flat: list[Any] = []  # before Python 3.12, a slice has no hash
    for part in key if isinstance(key, tuple) else (key,):
        flat += (slice, part.start, part.stop, part.step) if type(part) is slice else (part,)
    for part in flat:
        if type(part) not in _PLAIN:
            return _indexed(layout, *flat)
    return (_indexed if current_tape.get() else _remembered_index)(layout, *flat)


def _indexed(layout: Layout, *flat: Any) -> Layout:
    rest = iter(flat)
    parts = [slice(next(rest), next(rest), next(rest)) if x is slice else x for x in rest]
    used = sum(part is not None and part is not ... for part in parts)
    dots = [position for position, part in enumerate(parts) if part is ...] or [len(parts)]
    if used > len(layout.shape) or len(dots) > 1:
        raise BadIndexError(f"too many indices for a tensor of shape {layout.shape}")
    parts[dots[0] : dots[0] + 1] = [slice(None)] * (len(layout.shape) - used)
    shape, strides, offset = [], [], layout.offset
    axes = enumerate(zip(layout.shape, layout.strides, strict=True))
    for part in parts:
        if part is None:
            shape.append(1)
            strides.append(0)
            continue
        axis, (length, stride) = next(axes)
        if isinstance(part, slice) and _has_symbols(part, length):
            start, stop = clamped(part, length)
            shape.append(stop - start)
            strides.append(stride)
            offset += stride * start if stop > start else 0
        elif isinstance(part, slice):
            try:
                taken = range(length)[part]
            except (TypeError, ValueError) as error:
                raise ArgumentError(f"{part} is not a usable slice: {error}") from None
            shape.append(len(taken))
            strides.append(stride * taken.step if len(taken) > 1 else stride)
            offset += stride * taken.start if taken else 0
        elif not is_basic(part):
            raise BadIndexError(f"a {type(part).__name__} as an index gives no view")
        elif -length <= part < length:
            offset += (part if type(part) is Size else operator.index(part)) % length * stride
        else:
            raise BadIndexError(f"index {part} is out of range for axis {axis} of length {length}")
    return _keeping_planes(layout, shape, strides, offset)


_remembered_index = functools.lru_cache(maxsize=4096)(_indexed)


def _has_symbols(part: slice, length: object) -> bool:
    """Whether `clamped` has to stand in for `range`, which would pin them."""
    is_open = type(length) is Size or type(part.stop) is Size or type(part.start) is Size
    return is_open and part.step in (None, 1)


def transpose(layout: Layout, axes: Any = None) -> Layout:
    if axes is None:
        return remembered(_reversed, layout)  # type: ignore[no-any-return]
    return remembered(_transposed, layout, *as_integers("axis", axes))  # type: ignore[no-any-return]


def _reversed(layout: Layout) -> Layout:
    return _transposed(layout, *reversed(range(len(layout.shape))))


def _transposed(layout: Layout, *axes: int) -> Layout:
    rank = len(layout.shape)
    order = resolve_axes(axes, rank)
    if len(order) != rank:
        raise ArgumentError(f"the axes {axes} do not name each of {rank} axes")
    shape, strides = ([values[axis] for axis in order] for values in (layout.shape, layout.strides))
    return _keeping_planes(layout, shape, strides, layout.offset)


def flip(layout: Layout, axes: Any = None) -> Layout:
    rank = len(layout.shape)
    flipped = resolve_axes(axes, rank)
    steps = (-1 if axis in flipped else 1 for axis in range(rank))
    return index(layout, tuple(slice(None, None, step) for step in steps))


def broadcast_shapes(*shapes: Shape) -> Shape:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis in range(-len(shape), 0):
            if result[axis] == 1:
                result[axis] = shape[axis]
            elif shape[axis] not in (1, result[axis]):
                shown = " and ".join(map(str, shapes))
                raise ArgumentError(f"the shapes {shown} do not broadcast together")
    return tuple(result)


def broadcast(layout: Layout, shape: Shape) -> Layout:
    if layout.shape == shape:
        return layout
    new = len(shape) - len(layout.shape)
    if new < 0 or any(old not in (1, n) for old, n in zip(layout.shape, shape[new:], strict=True)):
        raise ArgumentError(f"the shape {layout.shape} does not broadcast to {shape}")
    kept = (0 if n == 1 else step for n, step in zip(layout.shape, layout.strides, strict=True))
    return layout.view(shape, (*[0] * new, *kept))


def resolve_shape(shape: Any, size: int) -> Shape:
    """A shape of `size` elements, with its one -1 worked out."""
    given = as_integers("shape", shape)
    known = math.prod(length for length in given if length != -1)
    resolved = given
    if given.count(-1) == 1 and known:
        resolved = tuple(size // known if length == -1 else length for length in given)
    if math.prod(resolved) != size or any(length < 0 for length in resolved):
        raise ArgumentError(f"{size} elements cannot take the shape {given}")
    return resolved


def reshaped(layout: Layout, *shape: int) -> tuple[Shape, Layout | None]:
    """The shape with its -1 worked out, and the view of that shape if there is one."""
    return (resolved := resolve_shape(shape, layout.size)), reshape(layout, resolved)


def around(shape: Shape, axis: int) -> tuple[int, int, int]:
    """The shape with one axis for all before `axis`, and one for all after it."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def reshape(layout: Layout, shape: Sequence[int]) -> Layout | None:
    """The same elements in a new shape, or None if no strides give that."""
    if tuple(shape) == layout.shape:
        return layout
    if layout.is_contiguous:
        return layout.view(shape, dense_strides(shape, layout.dtype.itemsize))
    axes = list(layout.axes)
    remaining, stride = axes.pop()
    strides = []
    for length in reversed(shape):
        if remaining == 1 and length > 1:
            remaining, stride = axes.pop()
        if remaining % length:
            return None
        strides.append(stride)
        remaining, stride = remaining // length, stride * length
    return layout.view(shape, strides[::-1])


def merged(layout: Layout) -> Layout:
    """The same elements in the same order, on as few axes as possible."""
    shape, strides = zip(*layout.axes, strict=True)
    return layout.view(shape, strides)


def component(layout: Layout, dtype: DType, offset: int = 0) -> Layout:
    """What lies so many bytes on from each element, such as a complex number's imaginary part."""
    return intern(layout.shape, layout.strides, layout.offset + offset, dtype, None, NO_PADDING)


def reinterpret(layout: Layout, dtype: DType) -> Layout:
    """The same bytes as another dtype, as in `ndarray.view`."""
    old, new = layout.dtype.itemsize, dtype.itemsize
    if dtype == layout.dtype:
        return layout
    if old == new:
        return intern(layout.shape, layout.strides, layout.offset, dtype, None, layout.padding)
    shape, strides = layout.shape, layout.strides
    if not shape or (shape[-1] > 1 and strides[-1] != old) or shape[-1] * old % new:
        raise ArgumentError(
            f"to view {layout.dtype} as {dtype}, the last axis must be contiguous and hold a "
            f"multiple of {new} bytes; the shape is {shape} and the strides are {strides}"
        )
    outer = [step if n > 1 else 0 for n, step in zip(shape[:-1], strides[:-1], strict=True)]
    if 0 not in shape and any(value % new for value in (layout.offset, *outer)):
        raise ArgumentError(f"these rows do not start on a multiple of {new} bytes; copy() first")
    shape = (*shape[:-1], shape[-1] * old // new)
    return intern(shape, (*outer, new), layout.offset, dtype, None, NO_PADDING)
