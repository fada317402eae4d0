"""Operators that take indices as data."""

from __future__ import annotations

import math

import numpy as np

from ...onnx.definitions.builder import Builder, RefusedError, Value
from ...ops.axes import along, resolve_axis
from ...tensor.dtypes import INT64
from ..model import TensorInfo
from ..operands import Operand, reshaped
from .elementwise import cast
from .table import Result, operator


@operator("GATHER", selects=True)
def gather(
    g: Builder, x: Operand, indices: Operand, *, axis: int = 0, batch_dims: int = 0
) -> Value:
    axis, shared = resolve_axis(axis, x.ndim), batch_dims + indices.ndim * (batch_dims < 0)
    places = indices.plain if indices.dtype.itemsize > 2 else cast(g, indices.plain, np.dtype("i4"))
    if not shared:
        return g.Gather(x.plain, places, axis=axis)
    if not 0 < shared <= axis or x.shape[:shared] != indices.shape[:shared]:
        raise ValueError(f"the shapes {x.shape} and {indices.shape} do not share {shared} axes")
    parts = x.shape[:shared], x.shape[shared:axis], indices.shape[shared:], x.shape[axis + 1 :]
    batch, outer, count, inner = map(math.prod, parts)
    places = g.Expand(reshaped(g, places, [batch, 1, count, 1]), [batch, outer, count, inner])
    rows = reshaped(g, x.plain, [batch, outer, x.shape[axis], inner])
    return reshaped(g, g.GatherElements(rows, places, axis=2), sum(parts, ()))


@operator("EMBEDDING_LOOKUP", selects=True)
def embedding_lookup(g: Builder, indices: Operand, table: Operand, *, out: TensorInfo) -> Value:
    if table.info.dtype == np.uint8 and out.dtype.kind == "f":  # LiteRT reads those bytes as int8
        raise RefusedError("with a uint8 table and a float output")
    return gather(g, table, indices)


@operator("GATHER_ND", selects=True)
def gather_nd(g: Builder, x: Operand, indices: Operand) -> Value:
    shape = (*indices.shape[:-1], *x.shape[indices.shape[-1] :])
    return g.internal("GatherND", [x.plain, indices.plain], x.dtype, shape)


@operator("DYNAMIC_UPDATE_SLICE", selects=True)
def update_slice(g: Builder, x: Operand, update: Operand, start: Operand) -> Value:
    """The start indices are clamped so that the update fits."""
    room = [n - m for n, m in zip(x.shape, update.shape, strict=True)]
    if min(room, default=0) < 0 or start.shape != (x.ndim,):
        raise ValueError(f"an update of shape {update.shape} or its start does not fit {x.shape}")
    if not any(room):
        return update.plain
    rank = max(axis for axis, spare in enumerate(room) if spare) + 1  # later axes are set whole
    places = g.Min(g.Max(cast(g, g.Slice(start.plain, [0], [rank]), INT64), 0), room[:rank])
    for axis, step in enumerate(np.eye(rank, dtype=INT64)):
        count = update.shape[axis]
        line = reshaped(g, g.Range(0, count, 1), along(count, axis, rank + 1))
        places = g.Add(places, g.Mul(line, step))
    return g.ScatterND(x.plain, places, update.plain)


@operator("ONE_HOT")
def one_hot(
    g: Builder, indices: Operand, depth: Operand, on: Operand, off: Operand, *, axis: int = 0
) -> Value:
    """Unlike ONNX's, a negative index selects nothing."""
    (count,), axis = depth.integers("depth"), resolve_axis(axis, indices.ndim + 1)
    classes = g.Range(*(np.array(number, indices.dtype) for number in (0, count, 1)))
    line = reshaped(g, classes, along(count, axis, indices.ndim + 1))
    values = (reshaped(g, value.plain, ()) for value in (on, off))
    return g.Where(g.Equal(g.Unsqueeze(indices.plain, [axis]), line), *values)


@operator("TOPK_V2", selects=True)
def top_k(g: Builder, x: Operand, k: Operand) -> list[Result]:
    values, places = g.node("TopK", [x.plain, k.integers("k")], outputs=2)
    return [values, cast(g, places, np.dtype("int32"))]
