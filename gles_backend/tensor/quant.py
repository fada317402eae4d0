"""The parameters of a quantized tensor."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ..errors import ArgumentError
from .dtypes import INT8, INT16, UINT8, DType


@dataclass(frozen=True)
class Quant:
    """Says that the integer code `q` stands for `(q - zero_point) * scale`.

    uint8 and int8 take any zero point that they can hold; int16 takes only 0.

    >>> gb.dequantize(gb.asarray([128, 130], "uint8", quant=gb.Quant(0.5, 128))).numpy()
    array([0., 1.], dtype=float32)
    """

    scale: float
    zero_point: int = 0

    def __post_init__(self) -> None:
        # Outside this range a driver may flush the scale, or its reciprocal, to zero.
        scale: Any = self.scale
        scale = scale.item() if isinstance(scale, np.generic) else scale
        if not isinstance(scale, numbers.Real) or not 2.0**-126 <= cast(float, scale) <= 2.0**126:
            raise ArgumentError(
                f"the quantization scale is {self.scale!r}; "
                "it must be positive and finite, from 2**-126 to 2**126"
            )
        if not isinstance(self.zero_point, numbers.Integral):
            raise ArgumentError(f"the zero point is {self.zero_point!r}; it must be an integer")
        object.__setattr__(self, "scale", float(self.scale))
        object.__setattr__(self, "zero_point", int(self.zero_point))


def check_quant(quant: Quant | None, dtype: DType) -> None:
    """Raise unless a tensor of `dtype` can carry `quant`."""
    if quant is None:
        return
    if not isinstance(quant, Quant):
        raise ArgumentError(f"quant is {quant!r}; give a Quant(scale, zero_point)")
    if dtype not in (UINT8, INT8, INT16):
        raise ArgumentError(f"a quantized tensor is uint8, int8 or int16, not {dtype}")
    low, high = (0, 0) if dtype == INT16 else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not low <= quant.zero_point <= high:
        allowed = "0" if dtype == INT16 else f"{low} to {high}"
        raise ArgumentError(f"the zero point is {quant.zero_point}, but {dtype} takes {allowed}")
