"""Coordinates whose gaps float32 would lose, such as timestamps in float64 or int64."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError
from ..runtime.fusing import fused
from ..runtime.plan import planned
from ..symbolic.tape import Traced
from ..tensor.dtypes import COMPLEX64, FLOAT32, INT64, as_numpy
from ..tensor.tensor import Tensor
from .elementwise.formula import widened
from .elementwise.functions import less, maximum, minimum, subtract, where
from .elementwise.result import Value
from .operands import as_tensor, require_plain


def host_doubles(value: object) -> NDArray[Any] | None:
    """`value` as an array, if it is on the host and in float64."""
    if isinstance(value, Tensor | Traced):
        return None
    array = as_numpy(value)
    return array if array.dtype.kind == "f" and array.itemsize == 8 else None


def on_one_scale(a: Any, b: Any, *, keeps_gaps: bool = True) -> tuple[Any, Any]:
    """Map two sets of coordinates to dtypes of the device, keeping their order and relative gaps.

    float64 values become fixed-point int64 if that holds them, and otherwise offsets from a nearby
    origin, as `_float_pairs` if both sets are on the host. If the other set is a float tensor, they
    are left to narrow as its elements did, so that equal values stay equal.

    A caller that only compares passes `keeps_gaps=False`. It gets exact int64 keys even among
    infinities and values of very different sizes. NaN then comes last, and equals itself.
    """
    pair = a, b
    tensors = [x for x in pair if isinstance(x, Tensor)]
    if any(x.dtype.kind not in "iu" or x.quant for x in tensors):
        return pair
    if any(isinstance(x, Traced) for x in pair) or all(host_doubles(x) is None for x in pair):
        return pair
    pair = (
        a if isinstance(a, Tensor) else as_numpy(a),
        b if isinstance(b, Tensor) else as_numpy(b),
    )
    if any(x.dtype.kind not in "fiub" for x in pair):
        return pair
    values = np.concatenate([x.ravel() for x in pair if not isinstance(x, Tensor)], dtype=float)
    finite = values[np.isfinite(values)]
    largest = abs(finite).max(initial=0)
    if largest < 2**24:
        narrow = finite.astype(FLOAT32)
        # Beside integers, rounding is harmless unless it lands on one.
        if ((narrow == finite) | (bool(tensors) & (narrow % 1 != 0))).all():
            return pair
    if tensors:
        shift, fits = 0, largest < 2**63 and (finite == np.rint(finite)).all()
    else:  # the smallest keeps at least the 24 bits of float32
        shift = 62 - math.frexp(largest)[1]
        fits = abs(finite[finite != 0]).min() >= largest * 2**-37
    is_fixed = fits and finite.size == values.size
    if not keeps_gaps and not tensors:
        return _sortable_bits(pair[0]), _sortable_bits(pair[1])
    if not keeps_gaps and not is_fixed and largest < 2**62:
        return _in_halves(pair[0]), _in_halves(pair[1])
    origin = int(np.clip(0, finite.min(), finite.max())) if largest < 2**63 else 0

    def moved(x: Any) -> Any:
        if not isinstance(x, Tensor):
            x = x.astype(float)
            if is_fixed:
                return np.rint(np.ldexp(x, shift)).astype(INT64)
            return x - origin if tensors else _float_pairs(x - origin)
        if is_fixed:
            return x
        return subtract(x.astype(INT64, overflow="saturate"), origin, overflow="saturate")

    return moved(pair[0]), moved(pair[1])


def _float_pairs(x: NDArray[Any]) -> NDArray[Any]:
    """Each double as the sum of two floats, which keep 48 of its bits.

    They are the parts of a complex64, which sorts by the larger one first.
    """
    with np.errstate(all="ignore"):
        high = np.asarray(x, FLOAT32)
        return np.asarray(high + 1j * np.where(np.isfinite(high), x - high, 0), COMPLEX64)


def _sortable_bits(x: Any) -> NDArray[Any]:
    """The bits of each double's magnitude, with its sign, as an int64."""
    bits = np.where(np.isnan(x), 2**63 - 1, np.asarray(abs(x.astype(float))).view(INT64))
    return np.where(x < 0, -bits, bits)


def _in_halves(x: Tensor | NDArray[Any]) -> Any:
    """Keys that compare integers with doubles below 2^62: 2n for n, and 2n + 1 up to n + 1."""
    end = 2**62 - 1
    if isinstance(x, Tensor):
        return 2 * minimum(maximum(x.astype(INT64, overflow="saturate"), -end), end)
    finite = np.where(np.isfinite(x), x, 0)
    keys = np.floor(finite).astype(INT64) + np.ceil(finite).astype(INT64)
    return np.where(np.isfinite(x), keys, np.where(x < 0, -(2**63), 2**63 - 1))


@planned
@fused
def difference(a: Value, b: Value) -> Tensor:
    """`a - b` in float32 or complex64. Integers, such as timestamps, are subtracted first."""
    require_plain("a difference of samples", a, b)
    if all(isinstance(x, Tensor) and x.dtype.kind in "iu" for x in (a, b)):
        gap = maximum(a, b) - minimum(a, b)
        if gap.dtype.kind != "f":
            size = gap.view(f"u{gap.dtype.itemsize}").astype(FLOAT32)
            return where(less(a, b), -size, size)
    return subtract(
        *(widened(x) if isinstance(x, Tensor) and x.itemsize < 4 else x for x in (a, b))
    )


def offsets(x: Any, axis: int, *beside: object) -> Tensor:
    """Each element minus the first along an axis, subtracted before narrowing to float32."""
    doubles = host_doubles(x)
    given: Any = as_tensor(x, *beside) if doubles is None else doubles
    if not given.ndim:
        raise ArgumentError("this is one number; give a vector or a matrix")
    first = given[(slice(None),) * (axis % given.ndim) + (slice(1),)]
    return difference(given, first) if doubles is None else as_tensor(given - first, *beside)
