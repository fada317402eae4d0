"""Quantized operands of products: the host side of shaders/ops/matmul/codes.h.

A code is the 4-bit or 8-bit integer that stands for a quantized element, and a block is a range of
codes that share a scale and a zero point.

A packed weight looks like a float tensor, whose storage is filled only on demand. Its views work as
usual, and an element's offset is the index of its code. Products read the codes directly; any other
operator gets a dequantized temporary.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import require_within
from ...glsl.shader import built_in
from ...runtime.deferred import Deferred
from ...runtime.launch import launch
from ...runtime.recording import allocate
from ...runtime.split import Box, part, split
from ...tensor.access import as_strided, layout_of, storage_of, unpadded
from ...tensor.dtypes import FLOAT32, INT16, INT32, DType, dtype_macro
from ...tensor.layout import Shape, dense, dense_strides, round_up
from ...tensor.tensor import Tensor
from ..axes import divisor, group_size, resolve_axis
from ..elementwise.convert import dequantize, quantize
from ..elementwise.formula import as_places, formula
from ..elementwise.quantization import require_parameter
from ..operands import Operand, float_operand

_MOST_BYTES = (1 << 27) - 1024  # a packed weight is bound whole, and any device can bind this much
_WORK_PER_CODE = 32  # to expand one, in multiply-adds


@dataclass(frozen=True)
class CodeReader:
    """The arguments of the macro CODE_READER in codes.h, and the fields of its `Codes` uniform.

    `parts` is 0 if all blocks are alike, 1 if their scales differ, and 2 if their zero points do.
    """

    bits: int
    parts: int
    fields: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Packing:
    """How `count` codes make up a tensor. The strides count codes."""

    shape: Shape
    strides: Shape
    count: int
    reader: CodeReader


def pack_codes(
    codes: NDArray[Any], scales: NDArray[Any], zeros: NDArray[Any] | None, axis: int, block: int
) -> tuple[NDArray[Any], Packing] | None:
    """Pack a weight, given as for ONNX's DequantizeLinear, into 32-bit words for codes.h.

    The codes that share a scale become contiguous, and are padded to a multiple of four. The result
    is None if the shaders cannot read this block size, or the words may not fit a binding.
    """
    zeros = np.zeros((), np.uint8) if zeros is None else zeros
    varying = [array for array in (scales, zeros) if array.size != 1]
    if block % 4 and varying:
        return None
    order, rows = list(range(codes.ndim)), 1
    if varying:
        order.insert(codes.ndim if block else 0, order.pop(axis := resolve_axis(axis, codes.ndim)))
        rows = codes.size // codes.shape[axis] if block else codes.shape[axis]
    for array in varying:
        require_parameter(array.shape, codes.shape, axis, block)
    moved, width = codes.transpose(order), codes.size // rows
    block = min(block if varying and block else 1 << 30, round_up(width, 4))
    pitch = round_up(width, block)
    lowest = min(int(array.astype(INT16).min()) for array in (codes, zeros))
    table = np.zeros((rows, pitch), np.uint8)
    table[:, :width] = (moved.astype(INT16) - lowest).reshape(rows, width)
    flat, bits = table.ravel(), 4 if table.max() < 16 else 8

    def for_blocks(array: NDArray[Any]) -> NDArray[Any]:
        array = array.transpose(order) if array.ndim > 1 and array.size > 1 else array
        return np.broadcast_to(array.ravel(), flat.size // block)

    scales, zeros = for_blocks(scales.astype(FLOAT32)), for_blocks(zeros.astype(INT16) - lowest)
    parts = 2 if np.ptp(zeros) else int(np.ptp(scales) > 0)
    sections = [flat if bits == 8 else flat[::2] | flat[1::2] << 4, scales, zeros.astype(np.uint8)]
    data = [own.tobytes().ljust(round_up(own.nbytes, 4), b"\0") for own in sections[: 1 + parts]]
    if sum(map(len, data)) > _MOST_BYTES:
        return None
    fields = {"per_block": divisor(block), "scale": float(scales[0]), "zero": int(zeros[0])}
    fields |= {"scales": len(data[0]) // 4, "zeros": len(data[0]) // 4 + scales.size, "sign_bit": 0}
    strides = _strides(moved.shape, width, pitch)
    own = tuple(strides[order.index(axis)] for axis in range(codes.ndim))
    packing = Packing(codes.shape, own, flat.size, CodeReader(bits, parts, fields))
    return np.frombuffer(b"".join(data), np.uint32), packing


def _strides(shape: Shape, width: int, pitch: int) -> list[int]:
    """The strides of a dense array whose rows of `width` elements are padded to `pitch`."""
    return [n // width * pitch if n >= width else n for n in dense_strides(shape, 1)]


class _Packed(Deferred):
    __slots__ = ("dtype", "reader", "words")

    def __init__(self, words: Tensor, packing: Packing, dtype: DType) -> None:
        super().__init__(packing.count * dtype.itemsize)
        self.words, self.reader, self.dtype = words, packing.reader, dtype

    def fill(self) -> None:
        shape = (1, self.nbytes // self.dtype.itemsize)
        everything = Tensor(self.words.device, self, dense(shape, self.dtype, None))
        _unpack(everything, None, everything)


def packed_tensor(words: Tensor, packing: Packing, dtype: DType) -> Tensor:
    flat = Tensor(
        words.device, _Packed(words, packing, dtype), dense((packing.count,), dtype, None)
    )
    return as_strided(flat, packing.shape, [step * dtype.itemsize for step in packing.strides])


def is_packed(x: Tensor) -> bool:
    return isinstance(storage_of(x), _Packed)


def find_reader(x: Tensor) -> tuple[CodeReader, Tensor] | None:
    """For a quantized operand, how to read it and the tensor to bind."""
    if isinstance(storage := storage_of(x), _Packed):
        return storage.reader, storage.words
    if not x.quant:
        return None
    sign_bit = 128 * (x.dtype.kind == "i")
    fields = {"scale": x.quant.scale, "zero": x.quant.zero_point + sign_bit, "sign_bit": sign_bit}
    return CodeReader(8, 0, {**fields, "per_block": divisor(1), "scales": 0, "zeros": 0}), x


def factor(operator: str, name: str, value: Operand) -> Tensor:
    """An operand of a product: floats, or 8-bit codes with a Quant."""
    if not isinstance(value, Tensor) or not value.quant:
        return float_operand(operator, name, value)
    return unpadded(dequantize(value) if value.dtype == INT16 else value)


def product_dtype(*factors: Tensor) -> DType:
    return np.result_type(*([x.dtype for x in factors if not x.quant] or [FLOAT32]))


def into(out: Tensor | None, multiply: Callable[..., Tensor]) -> Tensor:
    """`multiply(out=out)`. A quantized `out` gets the float result, quantized afterwards."""
    if out is None or not out.quant:
        return multiply(out=out)
    return quantize(multiply(), out.quant, out.dtype, out=out)


def unpack_rows(table: Tensor, indices: Tensor) -> Tensor:
    """`table[indices]` for a packed matrix. An index that is out of range is clamped."""
    rows = formula("int(a)", as_places(indices), dtype=INT32).reshape(-1)
    out = allocate((rows.size, table.shape[1]), table.dtype)
    _unpack(table, rows, out)
    return out.reshape(*indices.shape, table.shape[1])


def _unpack(table: Tensor, rows: Tensor | None, out: Tensor) -> None:
    found, itemsize = find_reader(table), table.dtype.itemsize
    assert found
    (reader, words), strides = found, [stride // itemsize for stride in table.strides]
    defines = {"BITS": reader.bits, "PARTS": reader.parts, "INDEXED": rows is not None}
    shader = built_in("unpack.cs", (group_size(out), 1, 1), DTYPE=dtype_macro(out.dtype), **defines)

    def views(box: Box) -> list[Tensor]:
        return [part(out, box)]

    for box in split(out.shape, views) if out.size else ():
        (dst,) = views(box)
        launch(
            shader,
            (dst.size, 1, 1),
            _WORK_PER_CODE,
            dst=dst,
            words=words,
            codes=reader.fields,
            per_row=divisor(dst.shape[1]),
            strides=strides,
            first=layout_of(table).offset // itemsize + box[1].start * strides[1],
            height=len(table),
            count=dst.size,
            **({} if rows is None else {"rows": part(rows, box[:1])}),
        )


def exact_product(
    multiply: Callable[[Tensor], Tensor], x: Tensor, terms: int, dtype: DType
) -> Tensor:
    """`multiply(x)` as exact int32, where both factors are float32 integers from -255 to 255.

    A float32 sum of integers is exact below 2^24. If `terms` products could exceed that, `x` is
    split into digits of a few bits, which are multiplied separately and recombined in int32. For a
    float `dtype`, the plain product will do.
    """
    if dtype.kind == "f":
        return multiply(x)
    require_within("the length of a sum", terms, 2**24 // 255, "for an exact product")
    bits, total = int(math.log2(2**24 // (255 * max(terms, 1)) + 1)), None
    for shift in range(0, 8, bits):
        digits = formula("sign(a) * float(abs(int(a)) >> b & c)", x, shift, (1 << bits) - 1)
        so_far = 0 if total is None else total
        total = formula("int(a) * b + c", multiply(digits), 1 << shift, so_far, dtype=INT32)
    assert total is not None
    return total
