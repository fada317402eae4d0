"""Operators with data-dependent sizes, for plans that cannot wait to read a count back.

Each result has the largest possible size, and comes with its count as a tensor. The elements past
the count are undefined.
"""

from __future__ import annotations

from ...errors import require_within
from ...runtime.recording import allocate
from ...tensor.dtypes import BOOL, INT32
from ...tensor.layout import Shape, dense_strides
from ...tensor.tensor import Tensor
from ..elementwise.formula import as_dtype, constant, formula, positions
from ..reduce import reduce
from ..reduce.scan import accumulate, compact
from .embedding import gather_unchecked
from .sort import argsort

_MOST_COLUMNS = 1024  # each takes a sort


def true_places(x: Tensor) -> tuple[Tensor, Tensor]:
    """The flat indices of the non-zero elements, and their count."""
    flags = as_dtype(x, BOOL).reshape(-1)
    return compact(flags, count=flags.size), reduce.sum(flags, dtype=INT32)


def coordinates(places: Tensor, shape: Shape) -> Tensor:
    """`np.unravel_index`, as a matrix with a row for each axis of `shape`."""
    shape = tuple(map(int, shape))  # a constant tensor cannot hold symbolic sizes
    strides, lengths = (constant(part, INT32)[:, None] for part in (dense_strides(shape, 1), shape))
    return formula("uint(a) / uint(b) % uint(c)", places, strides, lengths)


def distinct_rows(rows: Tensor, is_sorted: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The index, inverse and counts of `np.unique(rows, axis=0)`, and the number of unique rows.

    The unique rows are in lexicographic order if `is_sorted`, and else in order of first
    occurrence.
    """
    require_within("the size of a slice", rows.shape[1], _MOST_COLUMNS, "to find distinct ones")
    total = len(rows)
    order = numbers = positions((total,), 0)
    for column in rows.T[::-1]:  # the sort is stable, so the first column decides
        order = _pick(order, argsort(_pick(column, order)))
    ordered, heads = _pick(rows, order), allocate((total,), BOOL)
    heads[:1], heads[1:] = True, reduce.sum(ordered[1:] != ordered[:-1], 1, dtype=INT32)
    found, count = true_places(heads)
    starts = allocate((total + 1,), INT32)
    starts[total] = total
    formula("b < c ? a : d", found, numbers, count, total, out=starts[:-1])
    firsts, sizes = _pick(order, starts[:-1]), starts[1:] - starts[:-1]
    kinds = _pick(accumulate(heads, 0, INT32) - 1, argsort(order))
    if is_sorted:
        return firsts, kinds, sizes, count
    by_first = argsort(formula("b < c ? a : d", firsts, numbers, count, total))
    return _pick(firsts, by_first), _pick(argsort(by_first), kinds), _pick(sizes, by_first), count


def _pick(x: Tensor, indices: Tensor) -> Tensor:
    return gather_unchecked(x, indices, axis=0)
