"""Reductions, positions of extremes, and running sums."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...ops import reduce
from ...ops.axes import resolve_axis
from ...ops.elementwise.formula import as_dtype, formula
from ...ops.elementwise.table import ROWS
from ...ops.layout.copying import flip
from ...ops.reduce.norms import extreme, log_sum_exp, lp_norm, sum_of
from ...ops.reduce.scan import scan
from ...tensor import views
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from .table import Ints, operator

# A reduction keeps the axes. Its result may be in a wider dtype than the input.
Reduction = Callable[[Tensor, Shape], Tensor]


def _register(op: str, reduction: Reduction, **options: Any) -> None:
    @operator(op, host=["axes"], **options)
    def run(
        x: Tensor,
        axes: Ints | None = None,
        *,
        keepdims: int,
        noop_with_empty_axes: int = 0,
    ) -> Tensor:
        if axes is None or not np.size(axes):
            axes = () if noop_with_empty_axes else None
        chosen = views.resolve_axes(axes, x.ndim)
        result = as_dtype(reduction(x, chosen), x.dtype)
        kept = [length for axis, length in enumerate(x.shape) if axis not in chosen]
        return result if keepdims else result.reshape(kept)


_register("ReduceSum", lambda x, a: reduce.sum(x, a, dtype=x.dtype, keepdims=True))
_register("ReduceProd", lambda x, a: reduce.prod(x, a, dtype=x.dtype, keepdims=True))
_register("ReduceMean", lambda x, axes: reduce.mean(x, axes, keepdims=True), floats=True)
_register("ReduceMax", lambda x, axes: extreme(x, axes, True))
_register("ReduceMin", lambda x, axes: extreme(x, axes, False))
_register("ReduceL1", lambda x, axes: lp_norm(x, axes, 1))
_register("ReduceL2", lambda x, axes: lp_norm(x, axes, 2), floats=True)
_register(
    "ReduceSumSquare", lambda x, axes: sum_of(ROWS["square"].expression_for(x.dtype), x, axes)
)
_register("ReduceLogSumExp", log_sum_exp, floats=True)
_register("ReduceLogSum", lambda x, axes: formula("gb_log(a)", sum_of("a", x, axes)), floats=True)


def _register_position(op: str, find: Callable[..., Tensor]) -> None:
    @operator(op)
    def run(x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0) -> Tensor:
        if not select_last_index:
            return find(x, axis, keepdims=bool(keepdims))
        backwards = find(flip(x, axis), axis, keepdims=bool(keepdims))
        return formula("b - a", backwards, x.shape[axis] - 1)


_register_position("ArgMax", reduce.argmax)
_register_position("ArgMin", reduce.argmin)


def _register_running(op: str, name: str) -> None:
    @operator(op, host=["axis"])
    def run(x: Tensor, axis: int, *, exclusive: int, reverse: int) -> Tensor:
        axis, order = resolve_axis(axis, x.ndim), (axis,) if reverse else ()
        return flip(scan(flip(x, order), name=name, axis=axis, exclusive=bool(exclusive)), order)


_register_running("CumSum", "add")
_register_running("CumProd", "multiply")
