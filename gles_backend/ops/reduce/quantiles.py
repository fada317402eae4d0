"""Quantiles."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import ArgumentError, require_choice
from ...runtime.recording import allocate
from ...tensor.dtypes import FLOAT32, as_numpy
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..elementwise.formula import as_dtype, constant, formula
from ..elementwise.functions import where
from ..indexing.embedding import gather_unchecked
from ..operands import Operand, as_tensor
from .statistics import Axes, float_dtype, over, sorted_rows

__all__ = ["percentile", "quantile"]

BLEND = "a == b ? a : a * (1.0 - c) + b * c"  # which cannot overflow, as b - a can
_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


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
    return over(_picked, x, axis, keepdims, method=method, **as_shares(q, whole))


def as_shares(q: Operand, whole: int) -> dict[str, Any]:
    """The options of `over` for a function that picks these `shares` of each row."""
    given = as_numpy(q)
    if given.dtype.kind not in "fiu" or not ((given >= 0) & (given <= whole)).all():
        raise ArgumentError(f"q is {given}; give numbers from 0 to {whole}")
    shares = tuple((given.astype(float) / whole).ravel().tolist())
    return {"leading": given.shape, "shares": shares}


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
        found = formula(BLEND, low, high, constant(weights[:, None]), dtype=float_dtype(x))
    largest = rows[:, -1]
    return where(largest != largest, largest, found) if x.dtype.kind == "f" else found
