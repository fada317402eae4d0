"""Copies that stack, repeat, shift or pad tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import ArgumentError, require_choice
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...symbolic.numbers import spelled
from ...tensor.access import layout_of, storage_of
from ...tensor.dtypes import FLOAT32, INT32, as_numpy
from ...tensor.layout import Shape, as_integers, as_shape, require_size
from ...tensor.tensor import Tensor
from ..axes import one_axis, resolve_axis, take
from ..indexing.embedding import gather_unchecked
from ..indexing.search import searchsorted
from ..operands import Operand, as_tensor
from ..reduce import reduce
from ..reduce.cumulative import cumsum
from ..window.pad import Border, pad_axes, pad_into
from .copying import concatenate
from .generate import counting, repeat_axis
from .shapes import expand_dims, with_rank

__all__ = [
    "append", "column_stack", "dstack", "hstack", "pad", "repeat", "roll", "stack", "tile",
    "vstack",
]  # fmt: skip

_PAD_MODES = {
    "constant": "constant", "edge": "replicate", "reflect": "reflect", "symmetric": "symmetric",
    "wrap": "wrap",
}  # fmt: skip


def _tensors(arrays: Iterable[Operand]) -> list[Tensor]:
    if not np.iterable(arrays):
        raise ArgumentError(f"give a sequence of tensors to join, not a {type(arrays).__name__}")
    given = list(arrays)
    first = next((x for x in given if isinstance(x, Tensor)), None)
    return [as_tensor(x, first) for x in given]


def stack(arrays: Iterable[Operand], axis: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Join tensors of one shape along a new axis.

    >>> gb.stack([[1, 2], [3, 4]], axis=1).tolist()
    [[1, 3], [2, 4]]
    """
    axis = one_axis("axis", axis)
    return concatenate([expand_dims(x, axis) for x in _tensors(arrays)], axis, out=out)


def vstack(arrays: Iterable[Operand]) -> Tensor:
    """Join along the first axis, where a vector is one row.

    >>> gb.vstack([[1, 2], [[3, 4]]]).tolist()
    [[1, 2], [3, 4]]
    """
    return concatenate([with_rank(x, 2) for x in _tensors(arrays)])


def hstack(arrays: Iterable[Operand]) -> Tensor:
    """Join along the second axis, or vectors along their only one.

    >>> gb.hstack([[1, 2], 3]).tolist()
    [1, 2, 3]
    """
    parts = [with_rank(x, 1) for x in _tensors(arrays)]
    return concatenate(parts, int(any(x.ndim > 1 for x in parts)))


def dstack(arrays: Iterable[Operand]) -> Tensor:
    """Join along the third axis, where a matrix is one plane and a vector is one row of one.

    >>> gb.dstack([[1, 2], [3, 4]]).tolist()
    [[[1, 3], [2, 4]]]
    """
    planes = [with_rank(x, 2) for x in _tensors(arrays)]
    return concatenate([x[..., None] if x.ndim == 2 else x for x in planes], 2)


def column_stack(arrays: Iterable[Operand]) -> Tensor:
    """Join along the second axis, where a vector is one column.

    >>> gb.column_stack([[1, 2], [3, 4]]).tolist()
    [[1, 3], [2, 4]]
    """
    return concatenate([as_columns(x) for x in _tensors(arrays)], 1)


def as_columns(x: Tensor) -> Tensor:
    return x if x.ndim > 1 else x.reshape(x.size, 1)


def append(arr: Operand, values: Operand, axis: int | None = None) -> Tensor:
    """`values` after `arr` along an axis, or both flattened if it is None.

    >>> gb.append([[1, 2]], 3).tolist()
    [1, 2, 3]
    """
    return concatenate(_tensors([arr, values]), axis)


def _own(result: Tensor, x: Tensor) -> Tensor:
    """`result`, copied if it is still a view of `x` or a broadcast view."""
    is_view = storage_of(result) is storage_of(x) or layout_of(result).repeats_elements
    return result.copy() if is_view else result


def tile(x: Operand, reps: int | tuple[int, ...]) -> Tensor:
    """The whole of `x`, so many times along each of the last axes.

    >>> gb.tile([1, 2], (2, 2)).tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    return _tile(x, counts=as_shape(reps))


@planned
def _tile(x: Operand, *, counts: Shape) -> Tensor:
    x = as_tensor(x)
    result = with_rank(x, len(counts))
    # The smallest count goes first, so that a count of 0 leaves nothing to copy.
    for axis in sorted(range(-len(counts), 0), key=counts.__getitem__):
        result = repeat_axis(result, axis % result.ndim, counts[axis], is_whole=True)
    return _own(result, x)


def repeat(x: Operand, repeats: Operand, axis: int | None = None) -> Tensor:
    """Each element along an axis so many times; flat if `axis` is None.

    With a count for each element, the call waits for the device to learn the length.

    >>> gb.repeat([7, 8, 9], [2, 0, 1]).tolist()
    [7, 7, 9]
    """
    x = as_tensor(x, repeats)
    x, axis = (x.reshape(-1), 0) if axis is None else (x, axis)
    axis = resolve_axis(axis, x.ndim)
    counts = repeats if isinstance(repeats, Tensor) else _integers("repeats", repeats)
    if counts.dtype.kind not in "iub" or counts.shape not in ((), (1,), (x.shape[axis],)):
        raise ArgumentError(f"repeats needs one integer, or one for each of {x.shape[axis]}")
    if counts.size and (least := int(counts.min())) < 0:
        raise ArgumentError(f"repeats holds {least}; give counts from 0 up")
    if counts.size <= 1:
        return _repeat(x, axis=axis, count=least if counts.size else 0)
    counts = as_tensor(counts, x)
    # Check the size in float32, where the total is approximate but cannot wrap around.
    require_size(int(reduce.sum(counts, dtype=FLOAT32)))
    ends = cumsum(counts, dtype=INT32)
    sources = searchsorted(ends, counting(int(ends[-1]), x), side="right")
    return gather_unchecked(x, sources, axis=axis)


@planned
def _repeat(x: Tensor, *, axis: int, count: int) -> Tensor:
    return _own(repeat_axis(x, axis, count), x)


def _integers(name: str, value: object) -> NDArray[Any]:
    array = as_numpy(value)
    if array.size and array.dtype.kind not in "iub":
        raise ArgumentError(f"{name} is {value!r}; give integers")
    return array if array.size else array.astype(int)


def roll(
    x: Operand, shift: int | tuple[int, ...], axis: int | tuple[int, ...] | None = None
) -> Tensor:
    """Elements moved forwards along axes, or in row order. Those that leave come in at the start.

    >>> gb.roll([1, 2, 3], 1).tolist()
    [3, 1, 2]
    """
    shifts = as_integers("shift", shift)
    if axis is None:
        x = as_tensor(x)
        return _roll(x.reshape(-1), shifts=shifts, axes=(0,)).reshape(x.shape)
    return _roll(x, shifts=shifts, axes=as_integers("axis", axis))


@planned
def _roll(x: Operand, *, shifts: Shape, axes: Shape) -> Tensor:
    x, totals = as_tensor(x), Counter[int]()
    if len(shifts) == 1 or (len(axes) == 1 and shifts):
        shifts, axes = shifts * len(axes), axes * len(shifts)
    if len(shifts) != len(axes):
        raise ArgumentError(f"shift is {shifts} and axis is {axes}; give one, or as many")
    for along, by in zip(axes, shifts, strict=True):
        totals[resolve_axis(along, x.ndim)] += by
    moves = ((axis, size, totals[axis] % max(size, 1)) for axis, size in enumerate(x.shape))
    out = allocate(x.shape, x.dtype, x.quant)
    pad_into(x, out, {axis: Border(size, by, "wrap") for axis, size, by in moves if by})
    return out


def pad(
    x: Operand, pad_width: ArrayLike, mode: str = "constant", *, constant_values: ArrayLike = 0
) -> Tensor:
    """Borders as in NumPy: a count, (before, after), or such a pair for each axis from the first.

    `mode` is "constant", "edge", "reflect", "symmetric" or "wrap". See `nn.pad` for PyTorch's form.

    >>> gb.pad([1, 2, 3], (2, 1), "edge").tolist()
    [1, 1, 1, 2, 3, 3]
    """
    require_choice("mode", mode, _PAD_MODES)
    x = as_tensor(x)
    # A fast path for the usual call, which NumPy's broadcasting below would slow down.
    if type(pad_width) is type(constant_values) is int and pad_width >= 0 == constant_values:
        return pad_axes(x, pads=((pad_width, pad_width),) * x.ndim, mode=_PAD_MODES[mode])
    pads = _pairs("pad_width", _integers("pad_width", pad_width), x.ndim)
    given = as_numpy(constant_values, x.dtype)
    if given.dtype.kind not in "biufc":
        raise ArgumentError(f"constant_values is {constant_values!r}; give numbers")
    values = _pairs("constant_values", given, x.ndim)
    if any(min(pair) < 0 for pair in pads):
        raise ArgumentError(f"pad_width is {pad_width!r}; give counts from 0 up")
    if mode != "constant" and any(map(any, values)):
        raise ArgumentError(f"constant_values has no meaning in mode {mode!r}; leave it out")
    flat = [value for pair in values for value in pair]
    out = pad_axes(x, flat[0] if flat else 0, pads=pads, mode=_PAD_MODES[mode])
    if len(set(map(spelled, flat))) > 1:  # a later axis overwrites the corners, as in NumPy
        for axis, ((before, after), (low, high)) in enumerate(zip(pads, values, strict=True)):
            take(out, axis, None, before)[...] = low
            take(out, axis, out.shape[axis] - after, None)[...] = high
    return out


def _pairs(name: str, given: NDArray[Any], rank: int) -> tuple[tuple[Any, Any], ...]:
    try:
        return tuple(map(tuple, np.broadcast_to(given, (rank, 2)).tolist()))
    except ValueError:
        raise ArgumentError(
            f"{name} has shape {given.shape}; give one value, a pair, or {rank} pairs"
        ) from None
