"""`x[key]` and `x[key] = value` where the key holds arrays of integers or bools, as in NumPy.

The indexed axes are replaced by one axis of offsets into the same memory, so a strided view is
never copied first. All indices are checked before anything is written. For indices on the device,
that means waiting to read back one flag.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ...errors import ArgumentError, BadIndexError
from ...runtime.family import family_of
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor import views
from ...tensor.access import as_strided, labelled, layout_of, unpadded
from ...tensor.dtypes import BOOL, FLOAT32, INT32, UINT32
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..elementwise.convert import assign
from ..elementwise.formula import constant, formula
from ..elementwise.functions import where
from ..layout.generate import counting
from ..layout.shapes import moveaxis
from ..operands import Operand, as_tensor, require_writable
from ..wide import low_word
from .embedding import as_index, gather, gather_unchecked, require_indices
from .scatter import is_last, scatter_into
from .selection import flatnonzero, select

_Index = Tensor | NDArray[Any]
_Unchecked = tuple[tuple[int, int], ...]  # (position in the list of indices, length of its axis)


@dataclass(frozen=True)
class _Key:
    """A parsed key. `view` is the result of its basic part, with the indexed axes moved first.

    `indices[i]` covers `ranks[i]` of those axes, which is more than one only for a mask. In the
    result, the indices' axes come after the first `first` of the other axes.
    """

    view: Tensor
    indices: list[_Index]
    ranks: Shape
    first: int


def read(x: Tensor, key: Any) -> Tensor:
    *before, last = key if type(key) is tuple else (key,)
    if _is_plain_gather(x, before, last):  # a fast path for the usual key
        return gather(x, last, axis=len(before))
    parsed = _parse(x, key)
    view, (mask, *others) = parsed.view, parsed.indices
    is_selection = not others and mask.dtype == BOOL and mask.ndim == view.ndim
    if is_selection and isinstance(mask, Tensor) and _selects_directly(view):
        return select(view, mask)
    indices, unchecked = _integers(parsed)
    return _read(view, *indices, ranks=parsed.ranks, first=parsed.first, unchecked=unchecked)


def _is_plain_gather(x: Tensor, before: Sequence[object], last: object) -> bool:
    """Whether the key is `[:, ..., :, integer tensor]`, which is a plain gather along one axis."""
    is_plain = type(last) is Tensor and last.dtype.kind in "iu" and not (last.quant or x.quant)
    return (
        is_plain
        and len(before) < x.ndim
        and bool(x.size and cast(Tensor, last).size)
        and all(
            type(part) is slice and part.start is part.stop is part.step is None for part in before
        )
    )


def _selects_directly(x: Tensor) -> bool:
    """Whether stream compaction can move the elements itself, without a gather by their indices."""
    has_words = x.dtype in (FLOAT32, INT32, UINT32) and not x.quant
    return has_words and layout_of(x).is_contiguous and family_of(x.device).has_spare_registers


def write(x: Tensor, key: Any, value: Operand) -> None:
    """`x[key] = value`. If an element is indexed several times, the last value wins."""
    parsed = _parse(x, key)
    require_writable(parsed.view)
    are_masks = [index.dtype == BOOL for index in parsed.indices]
    is_uniform = isinstance(value, int | float) or math.prod(np.shape(value)) == 1
    if are_masks == [True] and is_uniform:  # a `where`, which need not wait for a count
        return _fill_where(parsed.view, as_tensor(parsed.indices[0], x), value)
    indices, unchecked = _integers(parsed)
    for at, size in unchecked:
        require_indices(indices[at], size)
    # A mask selects each element at most once, unless it is broadcast against other indices.
    count = math.prod(views.broadcast_shapes(*(index.shape for index in indices)))
    are_distinct = any(index.size == count for index in itertools.compress(indices, are_masks))
    return _write(
        parsed.view,
        value,
        *indices,
        ranks=parsed.ranks,
        first=parsed.first,
        may_differ=not is_uniform and not are_distinct,
    )


def _parse(x: Tensor, key: Any) -> _Key:
    # A fast path for the usual keys.
    if type(key) is Tensor and x.ndim and (as_index(key).dtype != BOOL or key.shape == x.shape):
        return _Key(unpadded(x), [key], (x.ndim if key.dtype == BOOL else 1,), 0)
    parts = [
        p if views.is_basic(p) else as_index(p) for p in (key if isinstance(key, tuple) else [key])
    ]
    arrays = [at for at, part in enumerate(parts) if not views.is_basic(part)]
    covered = {at: parts[at].ndim if parts[at].dtype == BOOL else 1 for at in arrays}
    used = sum(covered.get(at, p is not None and p is not ...) for at, p in enumerate(parts))
    basic: list[Any] = []
    axes: list[int] = []
    rank, starts = 0, []
    for at, part in enumerate(parts):
        if at in covered or isinstance(part, int | np.integer):
            starts.append((at, rank))
        if at in covered:  # a bool of rank 0 is a mask on a new axis
            basic += [slice(None)] * covered[at] or [None]
            axes += range(rank, rank := rank + max(covered[at], 1))
        else:
            basic.append(part)
            rank += x.ndim - used if part is ... else not isinstance(part, int | np.integer)
    view = x[tuple(basic)]
    view = unpadded(view).transpose([*axes, *(a for a in range(view.ndim) if a not in axes)])
    indices = [parts[at] if covered[at] else parts[at][None] for at in arrays]
    ranks = tuple(max(count, 1) for count in covered.values())
    indices = list(map(_fitted, indices, _grouped(view.shape, ranks)))
    are_adjacent = starts[-1][0] - starts[0][0] == len(starts) - 1
    return _Key(view, indices, ranks, starts[0][1] if are_adjacent else 0)


def _fitted(index: _Index, lengths: Shape) -> _Index:
    """As in NumPy, an empty axis of a mask fits any length."""
    if index.dtype != BOOL or index.shape == lengths:
        return index
    if any(own not in (0, length) for own, length in zip(index.shape, lengths, strict=True)):
        raise BadIndexError(f"a mask of shape {index.shape} cannot index axes of {lengths}")
    return np.broadcast_to(False, lengths)


def _grouped(values: Shape, ranks: Shape) -> list[Shape]:
    return [values[a:b] for a, b in itertools.pairwise([0, *itertools.accumulate(ranks)])]


def _integers(key: _Key) -> tuple[list[Tensor], _Unchecked]:
    """The indices as integer tensors, and which of them still need a bounds check on the device.

    A mask becomes the flat indices of its true elements.
    """
    given = [
        index
        if index.dtype != BOOL
        else flatnonzero(index)
        if isinstance(index, Tensor)
        else np.flatnonzero(index)
        for index in key.indices
    ]
    try:
        shape = views.broadcast_shapes(*(index.shape for index in given))
    except ArgumentError as error:
        raise BadIndexError(f"in the index, {error}") from None
    unchecked = []
    for at, lengths in enumerate(_grouped(key.view.shape, key.ranks)):
        if (index := key.indices[at]).dtype != BOOL and 0 not in shape:
            if isinstance(index, Tensor):
                unchecked.append((at, lengths[0]))
            else:
                require_indices(index, lengths[0])
    given = [index if isinstance(index, Tensor) else index.astype(INT32) for index in given]
    return [as_tensor(index, key.view) for index in given], tuple(unchecked)


def _table(view: Tensor, indices: Sequence[Tensor], ranks: Shape) -> tuple[Tensor, Tensor]:
    """Replace the indexed axes by a single first axis, and the indices by indices along it."""
    layout, count, indices = layout_of(view), sum(ranks), [*map(low_word, indices)]
    groups = zip(_grouped(view.shape, ranks), _grouped(view.strides, ranks), strict=True)
    merged = [layout.view(*group).axes for group in groups]
    axes = [axis for group in merged for axis in group]
    if len(axes) == 1:
        ((length, unit),), places, offset = axes, indices[0], layout.offset
    else:
        unit = math.gcd(*(stride for n, stride in axes if n > 1)) or view.dtype.itemsize
        span = layout.view(view.shape[:count], view.strides[:count]).span
        length, offset = -(-len(span) // unit), span.start
        places = constant((layout.offset - offset) // unit)
        for index, group in zip(indices, merged, strict=True):
            inner = math.prod(n for n, _ in group)
            for n, stride in group:
                inner //= n
                place = "(int(b) < 0 ? int(b) + c : int(b))" if len(group) == 1 else "b / e % c"
                places = formula(f"a + {place} * d", places, index, n, stride // unit, inner)
    shape, strides = (length, *view.shape[count:]), (unit, *view.strides[count:])
    return as_strided(view, shape, strides, offset), places


def _result_shape(view: Tensor, indices: Sequence[Tensor], ranks: Shape, first: int) -> Shape:
    rest = view.shape[sum(ranks) :]
    return (*rest[:first], *views.broadcast_shapes(*(i.shape for i in indices)), *rest[first:])


@planned
def _read(
    view: Tensor, *indices: Tensor, ranks: Shape, first: int, unchecked: _Unchecked
) -> Tensor:
    for at, size in unchecked:
        require_indices(indices[at], size)
    shape = _result_shape(view, indices, ranks, first)
    if 0 in shape or not view.size:  # with no elements, any index is out of range
        return allocate(shape, view.dtype, view.quant)
    table, places = _table(labelled(view, None), indices, ranks)
    return labelled(gather_unchecked(moveaxis(table, 0, first), places, axis=first), view.quant)


def _converted(value: Operand, shape: Shape, like: Tensor) -> Tensor:
    """The bits that assigning `value` would store."""
    updates = allocate(shape, like.dtype, like.quant)
    assign(updates, value)
    return _bits(updates)


def _bits(x: Tensor) -> Tensor:
    return labelled(x, None).view(f"u{x.dtype.itemsize}")


@planned
def _fill_where(view: Tensor, mask: Tensor, value: Operand) -> None:
    mask = mask[(..., *[None] * (view.ndim - mask.ndim))]
    where(mask, _converted(value, (), view), _bits(view), out=_bits(view))


@planned
def _write(
    view: Tensor, value: Operand, *indices: Tensor, ranks: Shape, first: int, may_differ: bool
) -> None:
    updates = _converted(value, _result_shape(view, indices, ranks, first), view)
    if not updates.size:
        return
    table, places = _table(_bits(view), indices, ranks)
    places = formula("int(a) < 0 ? int(a) + b : int(a)", places, len(table), dtype=INT32)
    layout, size = layout_of(table), view.dtype.itemsize
    start, step = (layout.offset - layout.span.start) // size, table.strides[0] // size
    is_kept = is_last(places, len(table)) if may_differ else True
    # The offset of each element, or -1 for an update that a later one overwrites.
    offsets = formula("bool(d) ? b + a * c : -1", places, start, step, is_kept)
    for length, stride in zip(table.shape[1:], table.strides[1:], strict=True):
        offsets = formula(
            "a < 0 ? a : a + b * c", offsets[..., None], counting(length, view), stride // size
        )
    offsets = moveaxis(offsets, tuple(range(places.ndim)), tuple(range(first, first + places.ndim)))
    flat = as_strided(table, [len(layout.span) // size], [size], layout.span.start)
    scatter_into(flat, offsets, updates)
