"""Operators that read or write elements by their indices. One out of range fails the run."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...errors import ArgumentError, BadIndexError
from ...ops.elementwise.convert import astype
from ...ops.elementwise.formula import constant, formula, positions
from ...ops.indexing.embedding import gather_unchecked, out_of_range, require_indices
from ...ops.indexing.scatter import COMBINATIONS, scatter
from ...ops.indexing.sort import argsort
from ...ops.layout.copying import broadcast_to
from ...tensor.dtypes import INT32
from ...tensor.layout import as_shape, dense_strides
from ...tensor.tensor import Tensor
from ..graph import INT64, Array, Graph, Node
from .table import Forbid, Ints, operator, resolve_axis

_STEP = "a + (b < 0 ? b + c : b) * d"  # from place a, to index b of an axis of c with stride d


def _checked(indices: Tensor, length: int, forbid: Forbid) -> Tensor:
    message = f"an index is out of range for an axis of length {length}"
    forbid(out_of_range(indices, size=length), BadIndexError, message)
    return indices


@operator("Gather", known=["indices"])
def gather(x: Tensor, indices: Tensor | Array, *, axis: int, forbid: Forbid) -> Tensor:
    axis = resolve_axis(axis, x.ndim)
    if isinstance(indices, Tensor):
        return gather_unchecked(x, _checked(indices, x.shape[axis], forbid), axis=axis)
    require_indices(indices, x.shape[axis])
    if not indices.ndim:
        return x[(*[slice(None)] * axis, int(indices))]
    return gather_unchecked(x, indices, axis=axis)


def _element_places(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Where in `x`, in row order, each index leads if all other coordinates stay its own."""
    others = [other for other in range(x.ndim) if other != axis]
    if indices.ndim != x.ndim or any(indices.shape[other] > x.shape[other] for other in others):
        raise ArgumentError(f"the indices do not fit the data on the axes other than {axis}")
    strides, places = dense_strides(x.shape, 1), constant(0)
    for other in others:
        places = formula("a + b * c", places, positions(indices.shape, other), strides[other])
    return formula(_STEP, places, indices, x.shape[axis], strides[axis])


@operator("GatherElements", folds=False)
def gather_elements(x: Tensor, indices: Tensor, *, axis: int, forbid: Forbid) -> Tensor:
    axis = resolve_axis(axis, x.ndim)
    places = _element_places(x, _checked(indices, x.shape[axis], forbid), axis)
    return gather_unchecked(x.reshape(-1), places, axis=0)


def _slice_places(
    x: Tensor, indices: Tensor, batch_rank: int, forbid: Forbid
) -> tuple[Tensor, int]:
    """The number of the slice that each tuple of indices names, and the first axis of a slice."""
    depth, batch = batch_rank + indices.shape[-1], x.shape[:batch_rank]
    if depth > x.ndim or indices.shape[:-1][:batch_rank] != batch:
        raise ArgumentError("the indices do not fit the data")
    strides = dense_strides(x.shape[:depth], 1)
    starts = np.arange(math.prod(batch)) * math.prod(x.shape[batch_rank:depth])
    places = constant(starts.reshape((*batch, *[1] * (indices.ndim - 1 - batch_rank))))
    places = broadcast_to(places, indices.shape[:-1])
    for axis in range(batch_rank, depth):
        index = _checked(indices[..., axis - batch_rank], x.shape[axis], forbid)
        places = formula(_STEP, places, index, x.shape[axis], strides[axis])
    return places, depth


@operator("GatherND", folds=False)
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0, forbid: Forbid) -> Tensor:
    places, depth = _slice_places(x, indices, batch_dims, forbid)
    return gather_unchecked(x.reshape(math.prod(x.shape[:depth]), *x.shape[depth:]), places, axis=0)


def _may_overflow(node: Node, graph: Graph) -> str | None:
    is_risky = node.attributes.get("reduction") in ("add", "mul")
    return (
        "that adds or multiplies int64"
        if is_risky and graph.dtype(node.inputs[0]) == INT64
        else None
    )


_SCATTERS: dict[str, Any] = {"choices": {"reduction": COMBINATIONS}, "refusal": _may_overflow}


@operator("ScatterElements", "Scatter", folds=False, **_SCATTERS)
def scatter_elements(
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    *,
    axis: int,
    reduction: str = "none",
    forbid: Forbid,
) -> Tensor:
    axis = resolve_axis(axis, x.ndim)
    places = _element_places(x, _checked(indices, x.shape[axis], forbid), axis)
    return _scatter(x, places, updates, reduction)


@operator("ScatterND", **_SCATTERS)
def scatter_nd(
    x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none", forbid: Forbid
) -> Tensor:
    slices, depth = _slice_places(x, indices, 0, forbid)
    size = math.prod(x.shape[depth:])
    places = formula("a * b + c", slices[..., None], size, positions((size,), 0))
    return _scatter(x, places.reshape((*slices.shape, *x.shape[depth:])), updates, reduction)


def _scatter(x: Tensor, places: Tensor, updates: Tensor, reduction: str) -> Tensor:
    if updates.shape != places.shape:
        raise ArgumentError(f"these indices take updates of shape {places.shape}")
    return scatter(x, places, updates, combine=reduction)


@operator("TopK", host=["k"], folds=False)
def top_k(
    x: Tensor, k: int | Ints, *, axis: int, largest: int = 1, sorted: int = 1
) -> list[Tensor]:
    (count,), axis = as_shape(k), resolve_axis(axis, x.ndim)
    if count > x.shape[axis]:
        raise ArgumentError(f"k is {count}, but axis {axis} has only {x.shape[axis]} elements")
    swap = list(range(x.ndim))
    swap[axis], swap[-1] = swap[-1], swap[axis]
    order = argsort(x.transpose(swap), descending=bool(largest))[..., :count].transpose(swap)
    return [gather_unchecked(x.reshape(-1), _element_places(x, order, axis), axis=0), order]


@operator("OneHot", host=["depth"], folds=False)
def one_hot(indices: Tensor, depth: float | list[float], values: Tensor, *, axis: int) -> Tensor:
    (count,), axis = as_shape(np.array(depth, INT64).ravel()), resolve_axis(axis, indices.ndim + 1)
    shape = (*indices.shape[:axis], count, *indices.shape[axis:])
    if indices.dtype != INT32:  # wrapped, a large index would count from the end
        indices = astype(indices, INT32, overflow="saturate")
    indices = indices[(*[slice(None)] * axis, None)]
    off, on = values
    return formula("c == d || c + e == d ? b : a", off, on, indices, positions(shape, axis), count)


@operator("Trilu")
def triangle(x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    rows, columns = positions(x.shape, x.ndim - 2), positions(x.shape, x.ndim - 1)
    expression = f"c - b {'>=' if upper else '<='} d ? a : e"
    return formula(expression, x, rows, columns, 0 if k is None else k, constant(0, x.dtype))
