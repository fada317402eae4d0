"""Linear quantization whose scales and zero points are data: for a tensor, an axis or each block.

These take tensors. Given arrays they run on the host, to prepare a model's constants.
"""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...errors import ArgumentError
from ...tensor.dtypes import FLOAT32, DType
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..axes import along, resolve_axis, take
from ..layout.generate import repeat_axis
from .formula import formula
from .result import Epilogue

Data = TypeVar("Data", Tensor, NDArray[Any])


def require_parameter(given: Shape, shape: Shape, axis: int, block: int) -> None:
    """Raise unless a scale or zero point of more than one value fits a tensor."""
    blocks = -(-shape[axis] // block) if block > 0 else 0
    wanted = (*shape[:axis], blocks, *shape[axis + 1 :]) if block else (shape[axis],)
    if given != wanted:
        raise ArgumentError(
            f"a scale or zero point has shape {given}; for {shape} it needs one value, or {wanted}"
        )


def _spread(parameter: Data | None, x: Data, axis: int, block: int) -> Data | int:
    """A scale or zero point in a shape that broadcasts."""
    if parameter is None:
        return 0
    if parameter.size == 1:
        return parameter.reshape(())
    axis = resolve_axis(axis, x.ndim)
    require_parameter(parameter.shape, x.shape, axis, block)
    if block:
        if isinstance(parameter, np.ndarray):
            return parameter.take(np.arange(x.shape[axis]) // block, axis)
        return take(repeat_axis(parameter, axis, block), axis, None, x.shape[axis])
    return parameter.reshape(along(parameter.size, axis, x.ndim))


def quantize_linear(
    x: Data, scale: Data, zero_point: Data | None, dtype: DType, axis: int = 1, block: int = 0
) -> Data:
    """The nearest codes, with ties to even, saturated."""
    step, zero = (_spread(given, x, axis, block) for given in (scale, zero_point))
    if isinstance(x, np.ndarray):
        codes = np.nan_to_num(np.rint(np.divide(x, step, dtype=FLOAT32)) + zero)
        return np.asarray(codes.clip(np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)
    expression = "round_to_integer(gb_exact_divide(a, float(b)), ROUND_NEAREST_EVEN) + float(c)"
    return formula(expression, x, step, zero, dtype=dtype, epilogue=Epilogue("saturate"))


def dequantize_linear(
    x: Data, scale: Data, zero_point: Data | None, dtype: DType, axis: int = 1, block: int = 0
) -> Data:
    step, zero = (_spread(given, x, axis, block) for given in (scale, zero_point))
    if isinstance(x, np.ndarray):
        return np.asarray((x.astype(FLOAT32) - np.asarray(zero, FLOAT32)) * step, dtype)
    return formula("float(int(a) - int(c)) * b", x, step, zero, dtype=dtype)
