"""`add.at` and its like: an update in place, in which every repeat of an index counts.

Sorting the indices brings the updates of one place together, and a segmented scan combines them.
Unlike atomics, that serves every dtype, gives the same bits in every run, and is no slower when all
updates go to one place.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor import views
from ...tensor.dtypes import FLOAT32, INT32
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..axes import along
from ..dtypes import result_type
from ..elementwise.convert import assign
from ..elementwise.formula import formula
from ..elementwise.functions import add, subtract, where
from ..layout.shapes import moveaxis
from ..operands import Operand, require_plain, require_writable
from .advanced import _integers, _parse, _result_shape, _table, _write
from .embedding import gather_unchecked, require_indices
from .sort import argsort

_Operation = Callable[..., Tensor]


def update_at(operation: _Operation, x: Tensor, key: Any, value: Operand) -> None:
    if not isinstance(x, Tensor):
        raise ArgumentError(f"at updates a Tensor in place, but was given a {type(x).__name__}")
    require_plain("at", x, value)
    parsed = _parse(x, key) if views.has_arrays(key) else _parse(x[key][None], [0])
    require_writable(parsed.view)
    indices, unchecked = _integers(parsed)
    for at, size in unchecked:
        require_indices(indices[at], size)
    _update(
        parsed.view, value, *indices, ranks=parsed.ranks, first=parsed.first, operation=operation
    )


@planned
def _update(
    view: Tensor, value: Operand, *indices: Tensor, ranks: Shape, first: int, operation: _Operation
) -> None:
    if not np.can_cast(dtype := result_type(view, value), view.dtype, "same_kind"):
        raise ArgumentError(f"the update is {dtype}, which {view.dtype} cannot hold; use astype")
    shape = _result_shape(view, indices, ranks, first)
    updates = allocate(shape, FLOAT32 if dtype.kind == "f" else dtype)
    assign(updates, value)
    if not updates.size:
        return
    table, places = _table(view, indices, ranks)
    updates = moveaxis(updates, tuple(range(first, first + places.ndim)), tuple(range(places.ndim)))
    places = formula("int(a) < 0 ? int(a) + b : int(a)", places, len(table), dtype=INT32).ravel()
    order = argsort(places)
    places = gather_unchecked(places, order, axis=0)
    totals = gather_unchecked(updates.reshape(len(places), *table.shape[1:]), order, axis=0)
    column = places.reshape(along(len(places), 0, table.ndim))
    for doubling in range((len(places) - 1).bit_length()):
        totals = _joined(column, totals, 1 << doubling, add if operation is subtract else operation)
    results = operation(gather_unchecked(table, places, axis=0), totals)
    _write(table, results, places, ranks=(1,), first=0, may_differ=True)  # a run's last write wins


@fused
def _joined(places: Tensor, totals: Tensor, step: int, operation: _Operation) -> Tensor:
    """One scan pass: combine each total with the one `step` before, if their indices match."""
    out, own = allocate(totals.shape, totals.dtype), totals[step:]
    out[:step] = totals[:step]
    where(places[step:] == places[:-step], operation(totals[:-step], own), own, out=out[step:])
    return out
