"""Coordinates that the host has in float64, such as timestamps, whose gaps float32 would lose."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..symbolic.tape import Traced
from ..tensor.dtypes import FLOAT32, INT64, as_numpy
from ..tensor.tensor import Tensor
from .elementwise.functions import subtract


def host_doubles(value: object) -> NDArray[Any] | None:
    """`value` as an array, if it is on the host and in float64."""
    if isinstance(value, Tensor | Traced):
        return None
    array = as_numpy(value)
    return array if array.dtype.kind == "f" and array.itemsize == 8 else None


def on_one_scale(a: Any, b: Any) -> tuple[Any, Any]:
    """Two sets of coordinates in dtypes of the device, with the same order and ratios of gaps.

    Doubles become fixed-point int64 where that holds them, and else count from an origin nearby.
    Beside a float tensor they narrow as its own elements did, so that equal ones stay equal.
    """
    pair = a, b
    tensors = [x for x in pair if isinstance(x, Tensor)]
    if any(x.dtype.kind not in "iu" or x.quant for x in tensors):
        return pair
    if any(isinstance(x, Traced) for x in pair) or all(host_doubles(x) is None for x in pair):
        return pair
    pair = tuple(x if isinstance(x, Tensor) else as_numpy(x) for x in pair)
    if any(x.dtype.kind not in "fiub" for x in pair):
        return pair
    values = np.concatenate([x.ravel() for x in pair if not isinstance(x, Tensor)], dtype=float)
    finite = values[np.isfinite(values)]
    largest = abs(finite).max(initial=0)
    if largest < 2**24 and (tensors or (finite.astype(FLOAT32) == finite).all()):
        return pair
    if tensors:
        shift, fits = 0, largest < 2**63 and (finite == np.rint(finite)).all()
    else:  # the smallest keeps at least the 24 bits of float32
        shift = 62 - math.frexp(largest)[1]
        fits = abs(finite[finite != 0]).min() >= largest * 2**-37
    is_fixed = fits and finite.size == values.size
    origin = int(np.clip(0, finite.min(), finite.max())) if largest < 2**63 else 0

    def moved(x: Any) -> Any:
        if not isinstance(x, Tensor):
            x = x.astype(float)
            return np.rint(np.ldexp(x, shift)).astype(INT64) if is_fixed else x - origin
        if is_fixed:
            return x
        return subtract(x.astype(INT64, overflow="saturate"), origin, overflow="saturate")

    return moved(pair[0]), moved(pair[1])
