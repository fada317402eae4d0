"""Quantiles, with and without the NaNs. All of them sort."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from ...errors import ArgumentError, require_choice
from ...runtime.recording import allocate
from ...symbolic.numbers import SCALARS, kind_of
from ...tensor.dtypes import FLOAT32, INT32, INT64, DType, as_numpy
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..dtypes import result_type
from ..elementwise.formula import as_dtype, constant, counting_from, formula, widened
from ..elementwise.functions import maximum, where
from ..indexing.embedding import gather_unchecked
from ..layout.joining import stack
from ..operands import Operand, as_tensor
from .statistics import Axes, count_nonzero, float_dtype, over, sorted_rows

__all__ = ["nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

# From a to b by the share c. The first form is monotonic in c, and the second cannot overflow.
_BLEND = "a == b ? a : gb_is_finite(b - a) ? min(a + (b - a) * c, b) : a * (1.0 - c) + b * c"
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
    return _quantiles(x, q, 1, axis, keepdims, method)


def percentile(
    x: Operand, q: Operand, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """`quantile`, with `q` from 0 to 100.

    >>> gb.percentile([[1, 3], [10, 20]], 75, axis=1).tolist()
    [2.5, 17.5]
    """
    return _quantiles(x, q, 100, axis, keepdims, method)


def nanmedian(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """`median` of the real elements that are not NaN.

    >>> gb.nanmedian([1.0, np.nan, 4.0]).item()
    2.5
    """
    return nanquantile(x, 0.5, axis, keepdims=keepdims)


def nanquantile(x: Operand, q: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The linear `quantile` of the elements that are not NaN.

    >>> gb.nanquantile([1.0, np.nan, 5.0], 0.25).item()
    2.0
    """
    return _quantiles(x, q, 1, axis, keepdims, skips_nan=True)


def nanpercentile(x: Operand, q: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """`nanquantile`, with `q` from 0 to 100.

    >>> gb.nanpercentile([1.0, np.nan, 5.0], [25, 100]).tolist()
    [2.0, 5.0]
    """
    return _quantiles(x, q, 100, axis, keepdims, skips_nan=True)


def _quantiles(
    x: Operand,
    q: Operand,
    whole: int,
    axis: Axes,
    keepdims: bool,
    method: str = "linear",
    skips_nan: bool = False,
) -> Tensor:
    require_choice("method", method, ("linear", *_ROUNDINGS, "midpoint"))
    x, given = as_tensor(x, q), as_numpy(q)
    if x.dtype.kind == "c":
        raise ArgumentError("complex64 has no quantiles; take real, imag or abs first")
    if given.dtype.kind not in "fiu" or not ((given >= 0) & (given <= whole)).all():
        raise ArgumentError(f"q is {given}; give numbers from 0 to {whole}")
    if method == "linear" and whole == 1 and given.dtype.kind != "f":
        method = "lower"  # 0 and 1 pick an element, which keeps its dtype, as in NumPy
    shares = given / whole
    if method in _ROUNDINGS:
        dtype = x.dtype
    else:
        dtype = float_dtype(x) if kind_of(q) in SCALARS else result_type(float_dtype(x), shares)
    options = {"shares": tuple(shares.ravel().tolist()), "dtype": dtype, "leading": given.shape}
    if skips_nan and x.dtype.kind == "f":
        return over(_among_numbers, x, axis, keepdims, **options)
    is_single = shares.dtype == FLOAT32
    return over(_among_all, x, axis, keepdims, method=method, is_single=is_single, **options)


def _undefined(rows: Tensor, shares: tuple[float, ...], dtype: DType) -> Tensor:
    """The result where there are no rows or no shares, or NaN where the rows are empty."""
    out = allocate((len(shares), len(rows)), dtype)
    if not out.size:
        return out
    return formula("GB_NAN", out=out if dtype.kind == "f" else allocate(out.shape, FLOAT32))


def _among_all(
    x: Tensor, axes: Shape, shares: tuple[float, ...], dtype: DType, method: str, is_single: bool
) -> Tensor:
    """One row for each share. The host finds their positions, in float64 since rows may be long."""
    rows = sorted_rows(x, axes)
    if not rows.size or not shares:
        return _undefined(rows, shares, dtype)
    places = np.array(shares) * (rows.shape[1] - 1)
    if is_single:  # float32(0.1) * 10 has to be 1, or "higher" would pick the next element
        places = np.where(places < 2**23, places.astype(FLOAT32), places)

    def at(rounding: Any) -> Tensor:
        return gather_unchecked(rows.T, constant(rounding(places).astype(INT32)), axis=0)

    if method in _ROUNDINGS:
        found = at(_ROUNDINGS[method])
    else:
        weights = places % 1 if method == "linear" else np.full_like(places, 0.5)
        low, high = widened(at(np.floor)), widened(at(np.ceil))
        found = formula(_BLEND, low, high, constant(weights[:, None]), dtype=dtype)
    largest = rows[:, -1]
    return where(largest != largest, largest, found) if x.dtype.kind == "f" else found


def _among_numbers(x: Tensor, axes: Shape, shares: tuple[float, ...], dtype: DType) -> Tensor:
    """Each row has its own count, so the device finds the positions, exactly, as int64 ratios."""
    rows = sorted_rows(x, axes)
    if not rows.size or not shares:
        return _undefined(rows, shares, dtype)
    ratios = [Fraction(share).limit_denominator(2**31).as_integer_ratio() for share in shares]
    above, below = constant(np.transpose(ratios)[..., None], INT64)
    last = maximum(count_nonzero(rows == rows, 1) - 1, 0)
    whole, rest = divmod(last * above, below)
    places = as_dtype(whole, INT32) + counting_from(0, len(rows)) * rows.shape[1]
    low, high = gather_unchecked(rows.reshape(-1), stack([places, places + (rest > 0)]), axis=0)
    return formula(_BLEND, widened(low), widened(high), rest / below, dtype=dtype)
