"""Quantizing and dequantizing, and what definitions and fusion make of quantized models."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, cast

from ...ops.activation import Requantization
from ...ops.elementwise.formula import formula
from ...ops.elementwise.quantization import dequantize_linear, quantize_linear
from ...ops.matmul.codes import Packing, exact_product, packed_tensor
from ...ops.matmul.matmul import fused_matmul
from ...tensor.dtypes import DType
from ...tensor.tensor import Tensor
from ..graph import PACKED
from .table import operator
from .windows import WINDOWED, conv


def _register(op: str, convert: Callable[..., Tensor], **options: Any) -> None:
    # ONNX's reference would not do for constants: it begins at opset 19, and wraps a quotient past
    # int32. `saturate` concerns only 8-bit floats.
    @operator(op, takes_arrays=True, ignores=["output_dtype", "saturate"], **options)
    def run(
        x: Tensor,
        scale: Tensor,
        zero_point: Tensor | None = None,
        *,
        axis: int = 1,
        block_size: int = 0,
        result_dtype: DType,
    ) -> Tensor:
        return convert(x, scale, zero_point, result_dtype, axis, block_size)


_register("QuantizeLinear", quantize_linear, floats=True, choices={"precision": (0, 1)})
_register("DequantizeLinear", dequantize_linear)


# QuantizeLinear then DequantizeLinear: {0} is the value, {1} the scale, and {2} the lowest code
# minus the zero point. The division is exact, so ties round as they would in the two nodes.
ROUND_TRIP = "{1} * gb_round(clamp(gb_exact_divide({0}, {1}), {2}, {2} + 255.0))"


@operator("round trip", folds=False)
def round_trip(x: Tensor, *, rounding: Requantization) -> Tensor:
    return formula(ROUND_TRIP.format(*"abc"), x, cast(float, rounding.a), cast(float, rounding.b))


@operator(PACKED, folds=False)
def packed_weight(words: Tensor, *, packing: Packing, result_dtype: DType) -> Tensor:
    return packed_tensor(words, packing, result_dtype)


@operator("exact MatMul", folds=False)
def exact_matmul(a: Tensor, b: Tensor, *, result_dtype: DType) -> Tensor:
    return exact_product(lambda x: fused_matmul(x, b, None, None), a, a.shape[-1], result_dtype)


@operator("exact Conv", **WINDOWED)
def exact_conv(x: Tensor, w: Tensor, *, group: int, result_dtype: DType, **window: Any) -> Tensor:
    multiply = functools.partial(conv, weight=w, group=group, is_exact=True, **window)
    return exact_product(multiply, x, math.prod(w.shape[1:]), result_dtype)
