"""Reductions, positions of extremes, and running sums."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import RangeError
from ...ops import reduce
from ...ops.axes import take
from ...ops.elementwise.formula import as_dtype, constant, formula, positions, widened
from ...ops.layout.copying import broadcast_to, copy_into, flip
from ...runtime.plan import allocate
from ...tensor import views
from ...tensor.dtypes import FLOAT32, DType
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..graph import INT64
from .table import OVERFLOW, Ints, operator, resolve_axis

# A reduction keeps the axes. Its result may be in a wider dtype than the input.
Reduction = Callable[[Tensor, Shape], Tensor]


def _sum_of(expression: str, x: Tensor, axes: Shape, *others: Tensor) -> Tensor:
    terms = formula(expression, x, *others, dtype=FLOAT32 if x.dtype.kind == "f" else None)
    return reduce.sum(terms, axes, keepdims=True)


def _extreme(x: Tensor, axes: Shape, is_largest: bool) -> Tensor:
    if x.size:
        return (reduce.max if is_largest else reduce.min)(x, axes, keepdims=True)
    if x.dtype.kind in "iu":
        ends: tuple[object, object] = np.iinfo(x.dtype).max, np.iinfo(x.dtype).min
    else:
        ends = (math.inf, -math.inf) if x.dtype.kind == "f" else (True, False)
    shape = tuple(1 if axis in axes else length for axis, length in enumerate(x.shape))
    return broadcast_to(constant(ends[is_largest], x.dtype), shape)


def _log_sum_exp(x: Tensor, axes: Shape) -> Tensor:
    shift = formula("gb_is_finite(a) ? a : 0.0", _extreme(x, axes, True))
    return formula("gb_log(a) + b", _sum_of("gb_exp(a - b)", x, axes, shift), shift)


def norm(x: Tensor, axes: Shape, p: int) -> Tensor:
    """The float32 Lp norm."""
    if p == 1:
        return _sum_of("gb_abs(a)", x, axes)
    total = _sum_of("a * a" if p == 2 else f"gb_power(abs(a), {p:d}.0)", x, axes)
    return formula("gb_sqrt(a)", total) if p == 2 else formula("gb_power(a, b)", total, 1 / p)


def _register(op: str, reduction: Reduction, **options: Any) -> None:
    @operator(op, host=["axes"], **options)
    def run(
        x: Tensor,
        axes: Ints | None = None,
        *,
        keepdims: int,
        noop_with_empty_axes: int = 0,
        result_dtype: DType,
    ) -> Tensor:
        if axes is None or not np.size(axes):
            axes = () if noop_with_empty_axes else None
        chosen = views.resolve_axes(axes, x.ndim)
        is_extreme = op in ("ReduceMax", "ReduceMin")
        if is_extreme and result_dtype == INT64 and not all(x.shape[axis] for axis in chosen):
            raise RangeError(OVERFLOW)
        result = as_dtype(reduction(x, chosen), x.dtype)
        kept = [length for axis, length in enumerate(x.shape) if axis not in chosen]
        return result if keepdims else result.reshape(kept)


_register("ReduceSum", lambda x, axes: reduce.sum(x, axes, keepdims=True), overflows=True)
_register("ReduceProd", lambda x, axes: reduce.prod(x, axes, keepdims=True), overflows=True)
_register("ReduceMean", lambda x, axes: reduce.mean(x, axes, keepdims=True), floats=True)
_register("ReduceMax", lambda x, axes: _extreme(x, axes, True))
_register("ReduceMin", lambda x, axes: _extreme(x, axes, False))
_register("ReduceL1", lambda x, axes: norm(x, axes, 1), overflows=True)
_register("ReduceL2", lambda x, axes: norm(x, axes, 2), floats=True)
_register("ReduceSumSquare", lambda x, axes: _sum_of("a * a", x, axes), overflows=True)
_register("ReduceLogSumExp", _log_sum_exp, floats=True)
_register(
    "ReduceLogSum",
    lambda x, axes: formula("gb_log(a)", reduce.sum(widened(x), axes, keepdims=True)),
    floats=True,
)


def _register_position(op: str, find: Callable[..., Tensor]) -> None:
    @operator(op)
    def run(x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0) -> Tensor:
        if not select_last_index:
            return find(x, axis, keepdims=bool(keepdims))
        backwards = find(flip(x, axis), axis, keepdims=bool(keepdims))
        return formula("b - a", backwards, x.shape[axis] - 1)


_register_position("ArgMax", reduce.argmax)
_register_position("ArgMin", reduce.argmin)


def rows_along(x: Tensor, axis: int, version: int) -> tuple[Tensor, int]:
    """Before opset 13, the softmax family worked on all axes from `axis` on, as one."""
    axis = resolve_axis(axis, x.ndim)
    return x if version >= 13 else x.reshape(*x.shape[:axis], math.prod(x.shape[axis:])), axis


@operator("Hardmax", folds=False)
def hardmax(x: Tensor, *, axis: int, version: int) -> Tensor:
    if not x.size:
        return x
    rows, axis = rows_along(x, axis, version)
    first = reduce.argmax(rows, axis, keepdims=True)
    return formula("a == b", first, positions(rows.shape, axis), dtype=x.dtype).reshape(x.shape)


def _register_running(op: str, expression: str, identity: int) -> None:
    @operator(op, host=["axis"], overflows=True)
    def run(x: Tensor, axis: int, *, exclusive: int, reverse: int) -> Tensor:
        """Each pass combines elements twice as far apart as the one before."""
        axis = resolve_axis(axis, x.ndim)
        total = flip(x, axis) if reverse else x
        dtype = FLOAT32 if x.dtype.kind == "f" else x.dtype
        if exclusive:
            source, total = total, allocate(x.shape, dtype)
            take(total, axis, None, 1)[...] = identity
            take(total, axis, 1, None)[...] = take(source, axis, None, -1)
        total = as_dtype(total, dtype)
        for gap in (1 << n for n in range(max(x.shape[axis] - 1, 0).bit_length())):
            source, total = total, allocate(x.shape, dtype)
            copy_into(take(source, axis, None, gap), take(total, axis, None, gap))
            earlier, later = take(source, axis, None, -gap), take(source, axis, gap, None)
            formula(expression, earlier, later, out=take(total, axis, gap, None))
        return as_dtype(flip(total, axis) if reverse else total, x.dtype)


_register_running("CumSum", "a + b", 0)
_register_running("CumProd", "a * b", 1)
