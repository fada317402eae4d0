"""Integrals and phases of sampled signals."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...tensor.dtypes import FLOAT32, INT64
from ...tensor.tensor import Tensor
from ..axes import along, one_axis, resolve_axis, take
from ..doubles import difference, host_doubles
from ..elementwise.formula import as_dtype, widened
from ..elementwise.functions import where
from ..elementwise.maths import ceil, rint, sign, sin
from ..operands import Operand, as_float, as_tensor, require_plain
from ..reduce import reduce
from ..reduce.cumulative import cumulative_sum
from ..reduce.statistics import float_dtype

__all__ = ["sinc", "trapezoid", "unwrap"]


def trapezoid(y: Operand, x: Operand | None = None, dx: Operand = 1.0, axis: int = -1) -> Tensor:
    """The integral along an axis by the trapezoidal rule, at the coordinates `x` or `dx` apart.

    >>> gb.trapezoid([1, 3, 3], [0, 1, 3]).item()
    8.0
    """
    y = as_tensor(y, x, dx)
    axis = resolve_axis(one_axis("axis", axis), y.ndim)
    if x is not None:
        own: Any = host_doubles(x)
        own = as_tensor(x, y) if own is None else own
        if own.ndim == 1:
            own = own.reshape(along(own.size, axis, y.ndim))
        if own.ndim != y.ndim or own.shape[axis] != y.shape[axis]:
            raise ArgumentError(f"x has shape {np.shape(x)}, which does not suit y's, {y.shape}")
        if isinstance(own, Tensor):
            dx = difference(take(own, axis, 1, None), take(own, axis, None, -1))
        else:
            dx = np.diff(own, axis=axis)
    return _trapezoid(y, dx, axis=axis)


@planned
@fused
def _trapezoid(y: Tensor, dx: Any, *, axis: int) -> Tensor:
    wide = y if y.dtype.kind == "c" else widened(y)
    return reduce.sum((take(wide, axis, 1, None) + take(wide, axis, None, -1)) * 0.5 * dx, axis)


def unwrap(
    p: Operand, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Tensor:
    """Phases with whole periods added, so that no step exceeds `discont` or half a `period`.

    >>> gb.unwrap([350, 10, 30], period=360).tolist()
    [350, 370, 390]
    """
    if as_float("period", period) <= 0:
        raise ArgumentError(f"period is {period}; give a positive number")
    discont = 0.0 if discont is None else as_float("discont", discont)
    p, axis = as_tensor(p), one_axis("axis", axis)
    require_plain("unwrap", p)
    axis = resolve_axis(axis, p.ndim)
    is_integer = p.dtype.kind in "iu" and isinstance(period, numbers.Integral)
    if p.shape[axis] < 2:
        return p.astype(p.dtype if is_integer else float_dtype(p))
    if is_integer:
        return _unwrap_integers(p, axis=axis, period=int(period), discont=math.ceil(discont))
    return _unwrap(p, axis=axis, period=period, discont=discont)


@planned
@fused
def _unwrap_integers(p: Tensor, *, axis: int, period: int, discont: int) -> Tensor:
    """Count the periods in int64, since float32 would round a step of more than 2^24."""
    wide = as_dtype(p, INT64)
    steps = take(wide, axis, 1, None) - take(wide, axis, None, -1)
    periods = abs(steps) // period + (abs(steps) % period > period // 2)
    jumps = where(abs(steps) < discont, 0, sign(steps) * periods)
    return as_dtype(wide - cumulative_sum(jumps, axis=axis, include_initial=True) * period, p.dtype)


@planned
@fused
def _unwrap(p: Tensor, *, axis: int, period: float, discont: float) -> Tensor:
    steps = difference(take(p, axis, 1, None), take(p, axis, None, -1))
    jumps = where(abs(steps) < discont, 0, sign(steps) * ceil(abs(steps) / period - 0.5))
    turns = cumulative_sum(jumps, axis=axis, include_initial=True)
    return as_dtype(widened(p) - turns * period, float_dtype(p))


def sinc(x: Operand) -> Tensor:
    """`sin(pi * x) / (pi * x)` of real numbers, which is 1 at 0.

    >>> gb.sinc([0.0, 0.5]).numpy().round(4)
    array([1.    , 0.6366], dtype=float32)
    """
    return _sinc(as_tensor(x))


@planned
@fused
def _sinc(x: Tensor) -> Tensor:
    """Subtract the nearest integer before multiplying by pi, so that the zeros are exact."""
    wide = as_dtype(x, FLOAT32)
    whole = rint(wide)
    sine = sin((wide - whole) * math.pi) * (1 - whole % 2 * 2)
    return as_dtype(where(wide == 0, 1, sine / (wide * math.pi)), float_dtype(x))
