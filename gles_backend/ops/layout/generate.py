"""Tensors that follow from their elements' positions: ranges, repeats, one-hot rows, triangles."""

from __future__ import annotations

import math

from ...errors import require_within
from ...runtime.plan import allocate, planned
from ...tensor.dtypes import INT32, DType, require_in_range
from ...tensor.tensor import Tensor
from ..axes import resolve_axis
from ..elementwise.convert import astype
from ..elementwise.formula import constant, formula, positions
from .copying import broadcast_to

_LONGEST_RANGE = 1 << 24  # within one binding, so that `index` counts all of it


@planned
def arange(start: float, step: float, *, count: int, dtype: DType) -> Tensor:
    require_within("the length", count, _LONGEST_RANGE, "for a range")
    if dtype.kind != "f":
        require_in_range(start, start + max(count - 1, 0) * step, dtype)
    expression = "a + float(index) * b" if dtype.kind == "f" else "a + int(index) * b"
    return formula(expression, start, step, out=allocate((count,), dtype))


def repeat(x: Tensor, axis: int, count: int, is_whole: bool = False) -> Tensor:
    """Repeat an axis as a whole, or each of its elements."""
    if count == 1:
        return x
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    outer = math.prod(before) * (1 if is_whole else length)
    inner = math.prod(after) * (length if is_whole else 1)
    repeated = broadcast_to(x.reshape(outer, 1, inner), (outer, count, inner))
    return repeated.reshape(*before, length * count, *after)


@planned
def one_hot(indices: Tensor, off: Tensor, on: Tensor, *, count: int, axis: int) -> Tensor:
    """A new axis of `count`, which is `on` at each index. A negative index counts from the end."""
    axis = resolve_axis(axis, indices.ndim + 1)
    shape = (*indices.shape[:axis], count, *indices.shape[axis:])
    if indices.dtype != INT32:  # wrapped, a large index would count from the end
        indices = astype(indices, INT32, overflow="saturate")
    indices = indices[(*[slice(None)] * axis, None)]
    return formula("c == d || c + e == d ? b : a", off, on, indices, positions(shape, axis), count)


@planned
def triangle(x: Tensor, diagonal: Tensor | int | None = None, *, upper: bool) -> Tensor:
    """Each matrix with zeros on one side of a diagonal, which counts up from the main one."""
    rows, columns = positions(x.shape, x.ndim - 2), positions(x.shape, x.ndim - 1)
    expression, zero = f"c - b {'>=' if upper else '<='} d ? a : e", constant(0, x.dtype)
    return formula(expression, x, rows, columns, 0 if diagonal is None else diagonal, zero)
