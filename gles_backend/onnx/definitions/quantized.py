"""Operators on codes. Each dequantizes its inputs, runs in float32, and quantizes its result.

Fusion then moves the rounding into the epilogue of the node before it.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from onnx import TensorProto

from . import fused
from .builder import MICROSOFT, Builder, Value, definition

_ONE = np.float32(1)


def _padded(inputs: tuple[Any, ...], count: int) -> tuple[Any, ...]:
    """Extend the inputs with None for the optional ones that were left out."""
    return inputs + (None,) * (count - len(inputs))


def _single(g: Builder, x: Any) -> Value:
    return g.Cast(x, to=TensorProto.FLOAT)


def real(g: Builder, x: Value, scale: Any, zero: Value | None, axis: int = -1) -> Value:
    """Dequantize. The parameters are per tensor, along `axis`, or in a shape that broadcasts."""
    scale = _single(g, scale)
    if max(g.rank(scale) or 0, g.rank(zero) or 0) < 2:
        return g.DequantizeLinear(x, scale, zero, axis=axis)
    return g.Mul(g.Sub(_single(g, x), _single(g, zero) if zero else 0.0), scale)


def _coded(g: Builder, y: Value, scale: Value, zero: Value | None, like: Value) -> Value:
    return g.QuantizeLinear(y, _single(g, scale), zero or g.CastLike(0, like))


def _register(op: str, inputs: int) -> None:
    @definition(f"{MICROSOFT}QLinear{op}")
    def define(g: Builder, *given: Any, channels_last: int = 0, **attributes: Any) -> Value:
        """Each input comes with its scale and zero point, and then come those of the result."""
        xs = [real(g, *given[3 * at : 3 * at + 3]) for at in range(inputs)]
        scale, zero = _padded(given[3 * inputs :], 2)
        opset = attributes.pop("opset", 21)  # only Softmax has one
        xs = [_planar(g, x, channels_last) for x in xs]
        if attributes.get("count_include_pad") and attributes.get("ceil_mode"):
            y = _whole_window_average(g, *xs, **attributes)
        else:
            y = g.node(op, xs, attributes, opset=opset)[0]
        return _coded(g, _interleaved(g, y, channels_last), scale, zero, given[0])


for _op in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax"):
    _register(_op, 1)
for _op in ("Add", "Mul"):
    _register(_op, 2)


def _whole_window_average(g: Builder, x: Value, **window: Any) -> Value:
    """Unlike AveragePool, this also counts the taps that overhang the padding."""
    kernel = window["kernel_shape"]
    window = {"auto_pad": "NOTSET", **window, "divisor": math.prod(kernel)}
    return g.internal("AveragePool", [x], np.float32, [None] * (len(kernel) + 2), **window)


def _planar(g: Builder, x: Value, channels_last: int) -> Value:
    return g.Einsum(x, equation="n...c->nc...") if channels_last else x


def _interleaved(g: Builder, x: Value, channels_last: int) -> Value:
    return g.Einsum(x, equation="nc...->n...c") if channels_last else x


@definition(MICROSOFT + "NhwcMaxPool")
def max_pool(g: Builder, x: Value, **window: Any) -> Value:
    last = len(window["kernel_shape"]) + 1
    y = g.MaxPool(g.Transpose(x, perm=[0, last, *range(1, last)]), **window)
    return g.Transpose(y, perm=[0, *range(2, last + 1), 1])


@definition(MICROSOFT + "QLinearConcat")
def concat(g: Builder, scale: Value, zero: Value, *given: Any, axis: int) -> Value:
    parts = (real(g, *given[at : at + 3]) for at in range(0, len(given), 3))
    return _coded(g, g.Concat(*parts, axis=axis), scale, zero, zero)


@definition(MICROSOFT + "QLinearWhere")
def where(g: Builder, condition: Value, *given: Any) -> Value:
    y = g.Where(condition, real(g, *given[:3]), real(g, *given[3:6]))
    return _coded(g, y, given[6], given[7], given[0])


@definition(MICROSOFT + "QuantizeLinear")
def quantize(g: Builder, *given: Value, **attributes: Any) -> Value:
    return g.QuantizeLinear(*given, **attributes)


@definition(MICROSOFT + "DequantizeLinear")
def dequantize(g: Builder, *given: Value, **attributes: Any) -> Value:
    return g.DequantizeLinear(*given, **attributes)


@definition("QLinearConv", MICROSOFT + "QLinearConv")
def conv(g: Builder, *given: Any, channels_last: int = 0, **window: Any) -> Value:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, bias = _padded(given, 9)
    bias = bias and real(g, bias, g.Mul(x_scale, w_scale), None)
    images = _planar(g, real(g, x, x_scale, x_zero), channels_last)
    y = g.Conv(images, real(g, w, w_scale, w_zero, 0), bias, **window)
    return _coded(g, _interleaved(g, y, channels_last), scale, zero, x)


@definition("QLinearMatMul")
def matmul(g: Builder, *given: Any) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = given
    y = g.MatMul(real(g, a, a_scale, a_zero, -2), real(g, b, b_scale, b_zero))
    return _coded(g, y, scale, zero, a)


@definition(MICROSOFT + "QGemm")
def gemm(g: Builder, *given: Any, alpha: float = 1.0, transA: int = 0, transB: int = 0) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, c, scale, zero = _padded(given, 9)
    c = c and g.Mul(_single(g, c), g.Mul(a_scale, b_scale))
    factors = real(g, a, a_scale, a_zero), real(g, b, b_scale, b_zero, 1 - transB)
    y = g.Gemm(*factors, c, alpha=alpha, beta=alpha, transA=transA, transB=transB)
    return _coded(g, y, scale, zero, a) if scale else y


@definition("MatMulInteger")
def matmul_integer(
    g: Builder, a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    factors = real(g, a, _ONE, a_zero, -2), real(g, b, _ONE, b_zero)
    return g.internal("exact MatMul", factors, np.int32)


@definition("ConvInteger")
def conv_integer(
    g: Builder,
    x: Value,
    w: Value,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
    **window: Any,
) -> Value:
    factors = real(g, x, _ONE, x_zero), real(g, w, _ONE, w_zero, 0)
    return g.internal("exact Conv", factors, np.int32, **window)


@definition(MICROSOFT + "MatMulIntegerToFloat")
def matmul_to_float(g: Builder, *given: Any) -> Value:
    a, b, a_scale, b_scale, a_zero, b_zero, bias = _padded(given, 7)
    y = g.MatMul(real(g, a, a_scale, a_zero, -2), real(g, b, b_scale, b_zero))
    return fused.plus(g, g.CastLike(y, b_scale), bias)


@definition(MICROSOFT + "DynamicQuantizeMatMul")
def dynamic_matmul(g: Builder, a: Value, b: Value, b_scale: Value, *rest: Value | None) -> Value:
    codes, scale, zero = g.node("DynamicQuantizeLinear", [a], outputs=3)
    return matmul_to_float(g, codes, b, scale, b_scale, zero, *rest)


@definition(MICROSOFT + "QEmbedLayerNormalization")
def embed(
    g: Builder, tokens: Value, segments: Value | None, *given: Any, **options: Any
) -> list[Value]:
    """Three tables, a scale and a shift; the mask; the scales and zero points of those five."""
    coded = zip(given[:5], given[6:11], given[11:], strict=True)
    reals = [x and real(g, x, scale, zero) for x, scale, zero in coded]
    return fused.embed(g, tokens, segments, *reals, given[5], **options)[:2]  # type: ignore[call-arg]
