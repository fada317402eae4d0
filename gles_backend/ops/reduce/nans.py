"""Statistics that leave NaN out."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..elementwise.formula import as_dtype, widened
from ..elementwise.functions import maximum, minimum, sqrt, where
from ..operands import Operand, as_float, as_tensor, require_plain
from . import reduce, statistics
from .statistics import Axes, float_dtype, over

__all__ = [
    "fmax", "fmin", "nan_to_num", "nanargmax", "nanargmin", "nanmax", "nanmean", "nanmin",
    "nanstd", "nansum", "nanvar",
]  # fmt: skip


def _filled(x: Tensor, value: float) -> Tensor:
    """`x` with `value` in place of NaN; in both parts, if it is complex."""
    if x.dtype.kind not in "fc":
        return x
    return where(x == x, x, complex(value, value) if x.dtype.kind == "c" else value)


def nan_to_num(
    x: Operand, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """A copy with numbers for NaN and the infinities, by default 0 and the dtype's extremes.

    >>> gb.nan_to_num([np.nan, 2, np.inf], posinf=9).tolist()
    [0.0, 2.0, 9.0]
    """
    return _nan_to_num(as_tensor(x), nan, posinf, neginf)


@planned
@fused
def _nan_to_num(x: Tensor, nan: Any, high: Any, low: Any) -> Tensor:
    require_plain("nan_to_num", x)
    out = x.copy()
    for part in {"f": [out], "c": [out.real, out.imag]}.get(x.dtype.kind, []):
        most = float(np.finfo(part.dtype).max)
        found = where(part != part, nan, part)
        found = where(part < -most, -most if low is None else low, found)
        part[...] = where(part > most, most if high is None else high, found)
    return out


def fmax(a: Operand, b: Operand) -> Tensor:
    """The larger of each pair, or the other if one is NaN.

    >>> gb.fmax([1, np.nan], 0).tolist()
    [1.0, 0.0]
    """
    return _either(a, b, pick=maximum)


def fmin(a: Operand, b: Operand) -> Tensor:
    """The smaller of each pair, or the other if one is NaN.

    >>> gb.fmin([1, np.nan], 3).tolist()
    [1.0, 3.0]
    """
    return _either(a, b, pick=minimum)


@planned
@fused
def _either(a: Any, b: Any, *, pick: Any) -> Tensor:
    return where(a != a, b, where(b != b, a, pick(a, b)))


def nansum(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The sum of the elements that are not NaN.

    >>> gb.nansum([1.0, np.nan, 4.0]).item()
    5.0
    """
    return over(_nansum, x, axis, keepdims)


@fused
def _nansum(x: Tensor, axes: Shape) -> Tensor:
    return reduce.sum(_filled(x, 0), axes)


def nanmean(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The mean of the elements that are not NaN, or NaN if there are none.

    >>> gb.nanmean([1.0, np.nan, 4.0]).item()
    2.5
    """
    return over(_nanmean, x, axis, keepdims)


@fused
def _nanmean(x: Tensor, axes: Shape) -> Tensor:
    is_number, is_complex = x == x, x.dtype.kind == "c"
    wide = x.dtype if is_complex else FLOAT32
    total = reduce.sum(where(is_number, x, 0), axes, dtype=wide, keepdims=True)
    mean = total / reduce.sum(is_number, axes, dtype=FLOAT32, keepdims=True)
    return mean if is_complex else as_dtype(mean, float_dtype(x))


def nanmax(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The largest element that is not NaN, or NaN if there is none.

    >>> gb.nanmax([1.0, np.nan, 4.0]).item()
    4.0
    """
    return over(_extreme, x, axis, keepdims, pick=reduce.max, worst=-np.inf)


def nanmin(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The smallest element that is not NaN, or NaN if there is none.

    >>> gb.nanmin([1.0, np.nan, 4.0]).item()
    1.0
    """
    return over(_extreme, x, axis, keepdims, pick=reduce.min, worst=np.inf)


@fused
def _extreme(x: Tensor, axes: Shape, pick: Any, worst: float) -> Tensor:
    found: Tensor = pick(_filled(x, worst), axes)
    return where(statistics.any(x == x, axes), found, np.nan) if x.dtype.kind in "fc" else found


def nanargmax(x: Operand, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """`argmax` without NaN. It waits for the device, to raise if a slice holds nothing else.

    >>> gb.nanargmax([1.0, np.nan, 4.0]).item()
    2
    """
    return reduce.argmax(_candidates(as_tensor(x), axis, -np.inf), axis, keepdims=keepdims)


def nanargmin(x: Operand, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """`argmin` without NaN. It waits for the device, to raise if a slice holds nothing else.

    >>> gb.nanargmin([np.nan, 1.0, 4.0]).item()
    1
    """
    return reduce.argmin(_candidates(as_tensor(x), axis, np.inf), axis, keepdims=keepdims)


def _candidates(x: Tensor, axis: int | None, worst: float) -> Tensor:
    if x.size and not statistics.all(statistics.any(x == x, axis)):
        raise ArgumentError("a slice holds only NaN, so it has no position to give")
    return _filled(x, worst)


def nanvar(x: Operand, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """`var` of the elements that are not NaN.

    >>> gb.nanvar([1.0, np.nan, 5.0]).item()
    4.0
    """
    return over(_spread, x, axis, keepdims, ddof=as_float("ddof", ddof), is_root=False)


def nanstd(x: Operand, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Tensor:
    """`std` of the elements that are not NaN.

    >>> gb.nanstd([1.0, np.nan, 5.0]).item()
    2.0
    """
    return over(_spread, x, axis, keepdims, ddof=as_float("ddof", ddof), is_root=True)


@fused
def _spread(x: Tensor, axes: Shape, ddof: float, is_root: bool) -> Tensor:
    if x.dtype.kind not in "fc":
        return (statistics.std if is_root else statistics.var)(x, axes, ddof=ddof)
    is_number, deviations = x == x, x if x.dtype.kind == "c" else widened(x)
    for _ in range(2):  # the second pass removes the rounding error of the mean
        deviations = deviations - nanmean(deviations, axes, keepdims=True)
    squares = reduce.sum(where(is_number, abs(deviations) ** 2, 0), axes)
    freedom = reduce.sum(is_number, axes, dtype=FLOAT32) - ddof
    variance = where(freedom > 0, squares / freedom, np.nan)
    return as_dtype(sqrt(variance) if is_root else variance, x.real.dtype)
