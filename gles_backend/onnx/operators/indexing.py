"""Operators that read or write elements by their indices. An index out of range raises."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import BadIndexError
from ...ops.axes import resolve_axis
from ...ops.indexing import gather, scatter, sort
from ...ops.indexing.embedding import gather_unchecked, out_of_range, require_indices
from ...ops.layout import generate
from ...ops.matmul.codes import is_packed, unpack_rows
from ...runtime.recordings import plan_constant
from ...symbolic.sizes import apply, require
from ...tensor.layout import as_shape
from ...tensor.tensor import Tensor
from ...tensor.transfer import upload
from ..graph import INT64, Array
from .table import Forbid, Ints, operator


def _check(indices: Tensor, length: int, forbid: Forbid) -> None:
    message = f"an index is out of range for an axis of length {length}"
    forbid(out_of_range(indices, size=length), BadIndexError, message)


def _check_rows(indices: Tensor, lengths: Ints, forbid: Forbid) -> None:
    for at, length in enumerate(lengths[: indices.shape[-1]]):
        _check(indices[..., at], length, forbid)


@operator("Gather", known=["indices"])
def take_slices(x: Tensor, indices: Tensor | Array, *, axis: int, forbid: Forbid) -> Tensor:
    axis = resolve_axis(axis, x.ndim)
    if isinstance(indices, Tensor):
        _check(indices, x.shape[axis], forbid)
    else:
        require(require_indices, indices, x.shape[axis])
        if not indices.shape:
            return x[(*[slice(None)] * axis, apply(int, indices))]
        indices = plan_constant(upload, indices)
    if is_packed(x) and (x.ndim, axis) == (2, 0):
        return unpack_rows(x, indices)
    return gather_unchecked(x, indices, axis=axis)


@operator("GatherElements", folds=False)
def gather_elements(x: Tensor, indices: Tensor, *, axis: int, forbid: Forbid) -> Tensor:
    _check(indices, x.shape[resolve_axis(axis, x.ndim)], forbid)
    return gather.gather_elements(x, indices, axis=axis)


@operator("GatherND", folds=False)
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0, forbid: Forbid) -> Tensor:
    _check_rows(indices, x.shape[batch_dims:], forbid)
    return gather.gather_slices(x, indices, batch_rank=batch_dims)


_SCATTERS: dict[str, Any] = {"choices": {"reduction": scatter.COMBINATIONS}}


@operator("ScatterElements", "Scatter", folds=False, **_SCATTERS)
def scatter_elements(
    x: Tensor, indices: Tensor, new: Tensor, *, axis: int, reduction: str = "none", forbid: Forbid
) -> Tensor:
    _check(indices, x.shape[resolve_axis(axis, x.ndim)], forbid)
    return scatter.scatter_elements(x, indices, new, axis=axis, combine=reduction)


@operator("ScatterND", **_SCATTERS)
def scatter_nd(
    x: Tensor, indices: Tensor, new: Tensor, *, reduction: str = "none", forbid: Forbid
) -> Tensor:
    _check_rows(indices, x.shape, forbid)
    return scatter.scatter_slices(x, indices, new, combine=reduction)


@operator("TopK", host=["k"], folds=False, ignores=["sorted"])
def top_k(x: Tensor, k: int | Ints, *, axis: int, largest: int = 1) -> tuple[Tensor, Tensor]:
    (count,) = as_shape(k)
    return sort.topk(x, count, axis, largest=bool(largest))


@operator("OneHot", host=["depth"], folds=False)
def one_hot(indices: Tensor, depth: float | list[float], values: Tensor, *, axis: int) -> Tensor:
    (count,) = as_shape(np.array(depth, INT64).ravel())
    return generate.one_hot(indices, *values, count=count, axis=axis)


operator("Trilu")(generate.triangle)
