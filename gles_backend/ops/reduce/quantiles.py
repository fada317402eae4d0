"""Quantiles, and the mean of what is not NaN."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import ArgumentError, require_choice
from ...runtime.fusing import fused
from ...runtime.recording import allocate
from ...tensor.dtypes import FLOAT32, as_numpy
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..elementwise.formula import as_dtype, constant, formula
from ..elementwise.functions import where
from ..indexing.embedding import gather_unchecked
from ..operands import Operand, as_tensor
from . import reduce
from .statistics import Axes, float_dtype, over, sorted_rows

__all__ = ["nanmean", "percentile", "quantile"]

_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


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


def quantile(
    x: Operand, q: Operand, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """The value below which the share `q` of the elements lies, or NaN if one is NaN.

    The axes of `q` come first in the result. Between two elements, `method` is "linear", "lower",
    "higher", "nearest" or "midpoint". A `q` that is a tensor is waited for.

    >>> gb.quantile([4, 1, 3, 2], [0, 0.5]).tolist()
    [1.0, 2.5]
    """
    return _quantiles(as_tensor(x, q), q, 1, axis, method, keepdims)


def percentile(
    x: Operand, q: Operand, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """`quantile`, with `q` from 0 to 100.

    >>> gb.percentile([[1, 3], [10, 20]], 75, axis=1).tolist()
    [2.5, 17.5]
    """
    return _quantiles(as_tensor(x, q), q, 100, axis, method, keepdims)


def _quantiles(
    x: Tensor, q: Operand, whole: int, axis: Axes, method: str, keepdims: bool
) -> Tensor:
    require_choice("method", method, ("linear", *_ROUNDINGS, "midpoint"))
    given = as_numpy(q)
    if given.dtype.kind not in "fiu" or not ((given >= 0) & (given <= whole)).all():
        raise ArgumentError(f"q is {given}; give numbers from 0 to {whole}")
    shares = tuple((given.astype(float) / whole).ravel().tolist())
    return over(_picked, x, axis, keepdims, leading=given.shape, shares=shares, method=method)


def _picked(x: Tensor, axes: Shape, shares: tuple[float, ...], method: str) -> Tensor:
    """One row for each share. Their places are found in float64, since rows may be long."""
    rows = sorted_rows(x, axes)
    if not rows.size or not shares:
        return formula("GB_NAN", out=allocate((len(shares), len(rows)), float_dtype(x)))
    places = np.array(shares) * (rows.shape[1] - 1)

    def at(rounding: Any) -> Tensor:
        return gather_unchecked(rows.T, constant(rounding(places).astype(np.int32)), axis=0)

    if method in _ROUNDINGS:
        found = at(_ROUNDINGS[method])
    else:
        weights = places % 1 if method == "linear" else np.full_like(places, 0.5)
        low, high = (as_dtype(at(rounding), FLOAT32) for rounding in (np.floor, np.ceil))
        blend = "a == b ? a : a * (1.0 - c) + b * c"  # which cannot overflow, as b - a can
        found = formula(blend, low, high, constant(weights[:, None]), dtype=float_dtype(x))
    largest = rows[:, -1]
    return where(largest != largest, largest, found) if x.dtype.kind == "f" else found
