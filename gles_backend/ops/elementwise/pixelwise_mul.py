"""`a * b * scale` for floats, exact integers and quantized tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ...errors import ArgumentError, RangeError
from ...runtime.guards import Fault
from ...runtime.plan import planned
from ...tensor.access import labelled
from ...tensor.dtypes import (
    BOOL,
    COMPLEX64,
    FLOAT32,
    INT16,
    INT32,
    UINT32,
    DType,
    narrow_dtype,
    resolve_dtype,
    stored_dtype,
)
from ...tensor.quant import Quant
from ...tensor.tensor import Tensor
from ..activation import Activation, resolve_activation
from ..operands import Operand, Scalar, as_float, checked, output
from ..wide import words
from .loop import map_elements
from .result import Epilogue, as_input, is_quantized, promote, quantized_output, result_shape

_NAMES = ("src1", "src2")


def pixelwise_mul(
    a: Operand,
    b: Operand,
    scale: float = 1.0,
    *,
    overflow: str = "wrap",
    rounding: str = "toward_zero",
    dtype: DTypeLike | None = None,
    quant: Quant | None = None,
    activation: Activation | str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`a * b * scale`, with broadcasting.

    The product of integers is exact, and so is a scale of 2**-n or 1/255. It is then rounded
    ("toward_zero", "floor", "nearest_even" or "nearest_away") and made to "wrap" or "saturate"
    into `dtype`. Quantized int16 operands with `dtype="int32"` give the product of their codes.

    >>> gb.pixelwise_mul(np.uint8([255, 128]), np.uint8([255, 51]), 1 / 255).numpy().tolist()
    [255, 25]
    """
    return _pixelwise_mul(
        a,
        b,
        scale if type(scale) is float else as_float("scale", scale),
        overflow=overflow,
        rounding=rounding,
        dtype=None if dtype is None else resolve_dtype(dtype),
        quant=quant,
        activation=activation,
        out=out,
    )


@planned
def _pixelwise_mul(
    a: Operand,
    b: Operand,
    scale: float,
    *,
    overflow: str,
    rounding: str,
    dtype: DType | None,
    quant: Quant | None,
    activation: Activation | str | None,
    out: Tensor | None = None,
) -> Tensor:
    values, scale = checked([a, b]), as_float("scale", scale)
    epilogue = Epilogue(overflow, rounding, resolve_activation(activation))
    defines: dict[str, object] = {}
    # From 2**-65 on, every product is below one half, so the shift need go no further.
    shift = min(max(1 - math.frexp(scale)[1], 0), 96)
    if promote(values).kind == "c" or dtype == COMPLEX64:
        raise ArgumentError("pixelwise_mul does not take complex numbers; use multiply")
    if quant is None and (out.dtype if dtype is None and out is not None else dtype) == INT32:
        values = _codes(values)
    if is_quantized(values, quant, out):
        out = quantized_output(values, quant, out, dtype)
        shader, glsl, common = "pixelwise_mul_int.cs", "float", FLOAT32
    else:
        common = stored_dtype(promote(values))
        out = output(out, result_shape(values, out), _result_dtype(common, dtype, out))
        if out.dtype == BOOL:
            raise ArgumentError("pixelwise_mul cannot give bool; give dtype=, or use logical_and")
        if "f" in (common.kind, out.dtype.kind):
            shader, glsl = "pixelwise_mul_float.cs", "float"
        else:
            values = [_in_32_bits(value) for value in values]
            shader, defines = "pixelwise_mul_int.cs", _integer_method(values, scale, shift)
            glsl = "int" if "LARGEST" in defines else "Int64"
    inputs = [
        as_input(name, value, glsl, _scalar_dtype(value, common))
        for name, value in zip(_NAMES, values, strict=True)
    ]
    map_elements(epilogue.body(shader, out, defines, scale=scale, scale_shift=shift), inputs, out)
    return out


def _in_32_bits(value: Tensor | Scalar) -> Tensor | Scalar:
    """The exact product has 64 bits, so wider tensors go by value."""
    if not isinstance(value, Tensor) or value.itemsize < 8:
        return value
    from ..indexing.embedding import guard_range

    info = np.iinfo(dtype := narrow_dtype(value.dtype))
    fault = Fault(RangeError, f"does not fit {dtype}; use multiply", "in pixelwise_mul, the factor")
    guard_range(value, fault=fault, start=info.min, stop=info.max + 1)
    return words(value, dtype)[0]


def _codes(values: Sequence[Tensor | Scalar]) -> list[Tensor | Scalar]:
    """Two quantized int16 tensors as their plain codes."""
    coded = [v for v in values if isinstance(v, Tensor) and v.quant and v.dtype == INT16]
    return [labelled(v, None) for v in coded] if len(coded) == 2 else list(values)


def _result_dtype(common: DType, dtype: DType | None, out: Tensor | None) -> DType:
    if dtype is not None:
        return dtype
    is_wider = out is not None and out.dtype.kind in "iu" and np.can_cast(common, out.dtype)
    return out.dtype if out is not None and is_wider else common


def _scalar_dtype(value: Tensor | Scalar, common: DType) -> DType:
    """The product is exact, so an integer scalar need not fit the other operand's dtype."""
    if isinstance(value, Tensor) or common.kind == "f":
        return common
    return INT32 if value < 0 else UINT32


def _integer_method(
    values: Sequence[Tensor | Scalar], scale: float, shift: int
) -> dict[str, object]:
    """The defines of pixelwise_mul_int.cs. Most products of 8 and 16 bits need no high word."""
    is_shift = math.frexp(scale)[0] == 0.5 and scale <= 1
    if not is_shift and np.float32(scale) != np.float32(1 / 255):
        return {"BY_FLOAT": True}
    defines: dict[str, object] = {"BY_SHIFT" if is_shift else "BY_255": True}
    ranges = list(map(_value_range, values))
    largest = math.prod(max(-low, high, 1) for low, high in ranges)
    if largest + max(512, 2**shift) < 2**31:
        defines["SIGNED"] = is_signed = int(any(low < 0 for low, _ in ranges))
        narrow = 255 * 128 if is_signed else 255 * 255  # so that the biased product has 16 bits
        defines["LARGEST"] = narrow if largest <= narrow else 2**31 - 512
    return defines


def _value_range(value: Tensor | Scalar) -> tuple[int, int]:
    if not isinstance(value, Tensor):
        return int(value), int(value)
    return (0, 1) if value.dtype == BOOL else (np.iinfo(value.dtype).min, np.iinfo(value.dtype).max)
