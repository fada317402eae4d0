"""Quantized weights, which stay packed on the device."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ops.elementwise.quantization import dequantize_linear
from ...ops.matmul.codes import pack_codes
from ..graph import LARGEST_FOLDED, PACKED, Array
from .builder import MICROSOFT, Builder, RefusedError, Value, definition

_CODES = ("int4", "uint4", "int8", "uint8")


def _checked(scales: Array) -> Array:
    if not np.isfinite(scales.astype(np.float32)).all():
        raise ValueError("its scale holds a NaN or an infinity")
    return scales


def _weight(
    g: Builder, codes: Array, scales: Array, zeros: Array | None, axis: int, block: int
) -> Value:
    """A small weight is expanded now, and so is one that the shaders cannot read packed."""
    if codes.size > LARGEST_FOLDED and (packed := pack_codes(codes, scales, zeros, axis, block)):
        words, packing = packed
        return g.internal(PACKED, [words], scales.dtype, codes.shape, packing=packing)
    return g.constant(dequantize_linear(codes, scales, zeros, scales.dtype, axis, block))


@definition("QuantizeLinear")
def check_quantization(g: Builder, x: Value, scale: Value, *_: Value, **__: Any) -> None:
    if (scales := g.graph.constant(scale)) is not None and not _checked(scales).all():
        raise ValueError("its scale holds a zero")


@definition("DequantizeLinear")
def dequantize(
    g: Builder,
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value | None:
    codes, scales, zeros = map(g.graph.constant, (x, scale, zero))
    if scales is None or not g.graph.is_float(scale):
        return None
    _checked(scales)
    if codes is None or (zero and zeros is None) or codes.dtype.name not in _CODES:
        return None
    weight = _weight(g, codes, scales, zeros, axis, block_size)
    return g.Cast(weight, to=output_dtype) if output_dtype else weight


def _unpacked(packed: Array, bits: int) -> Array:
    """A byte for each code on the last axis. The first code of a byte is in its low bits."""
    if bits not in (2, 4, 8) or packed.dtype != np.uint8:
        raise RefusedError(f"with {bits} bits in {packed.dtype}")
    parts = [packed >> shift & (1 << bits) - 1 for shift in range(0, 8, bits)]
    return np.stack(parts, -1).reshape(*packed.shape[:-1], -1)


def _in_bytes(
    g: Builder, codes: Array, scales: Array, zero: Value | None, bits: int, block: int, length: int
) -> Value:
    """Rows of `length` codes in blocks. The codes and zero points of each row fill whole bytes."""
    zeros = np.array(1 << bits - 1, np.uint8)
    if zero:
        given = g.array(zero, "zero point").reshape(*scales.shape[:-1], -1)
        zeros = _unpacked(given, bits)[..., : scales.shape[-1]]
    return _weight(g, _unpacked(codes, bits)[..., :length], _checked(scales), zeros, -1, block)


@definition(MICROSOFT + "MatMulNBits")
def matmul(
    g: Builder,
    a: Value,
    b: Value,
    scale: Value,
    zero: Value | None = None,
    order: Value | None = None,
    bias: Value | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,  # which allows less than float32, and does not ask for it
    weight_prepacked: int = 0,
) -> Value:
    if order or weight_prepacked:
        raise RefusedError("with reordered weights")
    codes, scales = g.array(b, "weight"), g.array(scale, "scale")
    blocks = -(-K // block_size) if min(N, K, block_size) > 0 else -1
    if (scales.size, codes.size * 8) != (N * blocks, N * blocks * block_size * bits):
        raise ValueError(f"its weight or scales do not make {N} by {K} in blocks of {block_size}")
    weight = _in_bytes(g, codes.reshape(N, -1), scales.reshape(N, -1), zero, bits, block_size, K)
    y = g.MatMul(a, g.Transpose(weight))
    return g.Add(y, bias) if bias else y


@definition(MICROSOFT + "GatherBlockQuantized")
def gather(
    g: Builder,
    table: Value,
    indices: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Value:
    codes, scales = g.array(table, "table"), _checked(g.array(scale, "scale"))
    if codes.dtype == np.uint8:
        weight = _in_bytes(g, codes, scales, zero, bits, block_size, codes.shape[-1] * 8 // bits)
    else:
        zeros = g.array(zero, "zero point") if zero else None
        weight = _weight(g, codes, scales, zeros, quantize_axis, block_size)
    return g.Gather(weight, indices, axis=gather_axis)
