"""The two operators of quantize-dequantize models. What lies between them runs in floats."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...ops.axes import take
from ...ops.elementwise.formula import formula
from ...ops.elementwise.result import Epilogue
from ...tensor.dtypes import DType
from ...tensor.tensor import Tensor
from ..graph import Array
from .shapes import repeat_axis
from .table import Data, along, operator, resolve_axis


def _spread(parameter: Data | None, x: Data, axis: int, block_size: int) -> Data | int:
    """A scale or zero point for the tensor, an axis or each block, in a shape that broadcasts."""
    if parameter is None:
        return 0
    if parameter.size == 1:
        return parameter.reshape(())
    axis = resolve_axis(axis, x.ndim)
    if block_size:
        if isinstance(parameter, np.ndarray):
            return parameter.take(np.arange(x.shape[axis]) // block_size, axis)
        return take(repeat_axis(parameter, axis, block_size, False), axis, None, x.shape[axis])
    if parameter.shape != (x.shape[axis],):
        raise ArgumentError(f"a scale or zero point needs one value, or one along axis {axis}")
    return along(parameter, axis, x.ndim)


def _quantize_on_host(
    x: Array,
    scale: Array,
    zero_point: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    result_dtype: DType,
    **_: Any,
) -> Array:
    """ONNX's reference wraps a quotient past int32, where it should saturate."""
    step, zero = (_spread(given, x, axis, block_size) for given in (scale, zero_point))
    limits = np.iinfo(result_dtype)
    return np.clip(np.nan_to_num(np.rint(x / step) + zero), limits.min, limits.max)


def _dequantize_on_host(
    x: Array,
    scale: Array,
    zero_point: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    **_: Any,
) -> Array:
    """ONNX's reference begins at opset 19, and most quantized models are older."""
    step, zero = (_spread(given, x, axis, block_size) for given in (scale, zero_point))
    return (x.astype(np.float32) - np.asarray(zero, np.float32)) * np.asarray(step, np.float32)


@operator("QuantizeLinear", on_host=_quantize_on_host, floats=True, choices={"precision": (0, 1)})
def quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,  # this concerns only 8-bit floats
    result_dtype: DType,
) -> Tensor:
    parameters = (_spread(given, x, axis, block_size) for given in (scale, zero_point))
    expression = "round_to_integer(gb_exact_divide(a, float(b)), ROUND_NEAREST_EVEN) + float(c)"
    return formula(expression, x, *parameters, dtype=result_dtype, epilogue=Epilogue("saturate"))


@operator("DequantizeLinear", on_host=_dequantize_on_host)
def dequantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    result_dtype: DType,
) -> Tensor:
    parameters = (_spread(given, x, axis, block_size) for given in (scale, zero_point))
    return formula("float(int(a) - int(c)) * b", x, *parameters, dtype=result_dtype)
