"""Checks that operators share: their operands, their `out`, and overlaps between the two."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ArgumentError
from ..runtime.recording import allocate, device_of
from ..tensor.access import layout_of, storage_of, unpadded
from ..tensor.dtypes import DType
from ..tensor.layout import VECTOR_BYTES, Layout, Shape, round_up
from ..tensor.quant import Quant
from ..tensor.tensor import Tensor
from ..tensor.transfer import upload

_LARGEST: Any = float(np.finfo(np.float32).max)

Scalar = bool | int | float
Operand = Tensor | ArrayLike

# For an access of so many bytes, the GLSL type of the buffer and the log2 of its size.
BUFFER_ELEMENTS = {4: ("uint", 2), 8: ("uvec2", 3), 16: ("uvec4", 4)}


def as_tensor(value: Operand, *beside: object) -> Tensor:
    """`value` itself, or an upload to the device of the first tensor beside it."""
    return value if isinstance(value, Tensor) else upload(value, device_of(beside))


def checked(operands: Sequence[Operand | None]) -> list[Any]:
    """Raise unless all are tensors or Python scalars, as they are inside a planned function."""
    if not all(isinstance(value, Tensor | Scalar) for value in operands):
        raise ArgumentError("an operand must be a tensor, an array or a number")
    return list(operands)


def shape_of(value: object) -> Shape:
    return value.shape if isinstance(value, Tensor) else ()


def require_plain(name: str, *values: object) -> None:
    if any(isinstance(value, Tensor) and value.quant for value in values):
        raise ArgumentError(f"{name} does not take quantized tensors; dequantize them first")


def operand(operator: str, name: str, value: Operand) -> Tensor:
    """An operand as a tensor, viewed without its padding, which the operator must not touch."""
    if value is None:
        raise ArgumentError(f"{name} is None; {operator} needs a tensor or an array")
    return unpadded(as_tensor(value))


def float_operand(operator: str, name: str, value: Operand) -> Tensor:
    tensor = operand(operator, name, value)
    require_plain(operator, tensor)
    if tensor.dtype.kind != "f":
        raise ArgumentError(
            f"{name} is {tensor.dtype}, but {operator} takes float32 or float16; use astype"
        )
    return tensor


def as_float(name: str, value: Any) -> float:
    """A number that is finite in float32."""
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, numbers.Real) or not -_LARGEST <= value <= _LARGEST:
        raise ArgumentError(f"{name} is {value!r}; give a number that is finite in float32")
    return float(value)


def as_integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentError(f"{name} is {value!r}; give an integer") from None


def output(out: Tensor | None, shape: Shape, dtype: DType, quant: Quant | None = None) -> Tensor:
    """A new tensor for the result, or `out` if it is right for it."""
    if out is None:
        return allocate(shape, dtype, quant)
    if out.shape != shape:
        raise ArgumentError(f"out has shape {out.shape}, but the result has shape {shape}")
    if out.dtype != dtype:
        raise ArgumentError(f"out is {out.dtype}, but the result is {dtype}")
    if out.quant != quant:
        raise ArgumentError(
            f"out has {out.quant or 'no Quant'}, but the result has {quant or 'none'}; "
            "see quantize and dequantize"
        )
    require_writable(out)
    return out


def require_writable(out: Tensor) -> None:
    if layout_of(out).overlaps_itself:
        raise ArgumentError(
            "out is a broadcast view or sliding windows, whose elements share memory; "
            "copy() it first"
        )


def may_overlap(a: Tensor, b: Tensor) -> bool:
    """Whether the two may share a 16-byte vector, which is as much as one access touches."""
    if storage_of(a) is not storage_of(b):
        return False
    first, second = layout_of(a).span, layout_of(b).span
    return max(first.start, second.start) < round_up(min(first.stop, second.stop), VECTOR_BYTES)


def is_in_place(x: Tensor, out: Tensor) -> bool:
    """Whether each element of `x` has the address of its result, if the two share a storage."""
    return coincide(layout_of(x), layout_of(out))


def coincide(a: Layout, b: Layout) -> bool:
    """Whether both list the same bytes in the same order."""
    return (a.offset, a.axes, a.dtype.itemsize) == (b.offset, b.axes, b.dtype.itemsize)
