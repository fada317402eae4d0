"""The two operators of quantize-dequantize models. What lies between them runs in floats."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...ops.elementwise.quantization import dequantize_linear, quantize_linear
from ...tensor.dtypes import DType
from ...tensor.tensor import Tensor
from .table import operator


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
