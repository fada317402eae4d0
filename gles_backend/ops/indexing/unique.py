"""The distinct values of a tensor, from one stable sort. Only their number is read back."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor.dtypes import BOOL, INT32
from ...tensor.tensor import Tensor
from ..elementwise.formula import formula
from ..elementwise.table import ROWS
from ..operands import Operand, as_tensor
from ..reduce.cumulative import diff
from ..reduce.scan import accumulate
from .embedding import gather_unchecked
from .scatter import scatter_into
from .selection import flatnonzero
from .sort import sort, topk

__all__ = ["unique", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def unique(
    x: Operand,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct values in order, alone or in a tuple with the int32 tensors that are asked for.

    Those say where each value first occurs, which value each element has, and how many have it.

    >>> [found.tolist() for found in gb.unique([5, 2, 5], return_counts=True)]
    [[2, 5], [1, 2]]
    """
    x = as_tensor(x)
    flat = x.reshape(-1)
    if return_index or return_inverse:
        ordered, order = topk(flat, flat.size, largest=False)
    else:
        ordered = sort(flat)
    heads = _heads(ordered, equal_nan=bool(equal_nan))
    starts = flatnonzero(heads)
    results = [gather_unchecked(ordered, starts, axis=0)]
    if return_index:
        results.append(gather_unchecked(order, starts, axis=0))
    if return_inverse:
        results.append(_inverse(heads, order).reshape(x.shape))
    if return_counts:
        results.append(diff(starts, append=np.int32(flat.size)))
    return tuple(results) if len(results) > 1 else results[0]


@planned
def _heads(ordered: Tensor, *, equal_nan: bool) -> Tensor:
    """Whether each element is the first of its value."""
    heads = allocate(ordered.shape, BOOL)
    heads[:1] = True
    differs = ROWS["not_equal"].expression_for(ordered.dtype) + " && gb_ordered(b, b)" * equal_nan
    formula(differs, ordered[1:], ordered[:-1], out=heads[1:])
    return heads


@planned
def _inverse(heads: Tensor, order: Tensor) -> Tensor:
    inverse = allocate(order.shape, INT32)
    scatter_into(inverse, order, accumulate(heads, 0, INT32) - 1)
    return inverse


def unique_values(x: Operand) -> Tensor:
    """`unique`, where each NaN is a value of its own.

    >>> gb.unique_values([5, 2, 5]).tolist()
    [2, 5]
    """
    values: Tensor = unique(x, equal_nan=False)
    return values


def unique_counts(x: Operand) -> UniqueCountsResult:
    """The `values` of `unique_values`, and their `counts`.

    >>> gb.unique_counts([5, 2, 5]).counts.tolist()
    [1, 2]
    """
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: Operand) -> UniqueInverseResult:
    """The `values` of `unique_values`, and the `inverse_indices` that pick `x` from them.

    >>> gb.unique_inverse([5, 2, 5]).inverse_indices.tolist()
    [1, 0, 1]
    """
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_all(x: Operand) -> UniqueAllResult:
    """The `values` of `unique_values`, their first `indices`, `inverse_indices` and `counts`.

    >>> gb.unique_all([5, 2, 5]).indices.tolist()
    [1, 0]
    """
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))
