"""What ONNX Runtime's optimizers write, apart from attention. Fusion merges the parts again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .builder import MICROSOFT, Builder, RefusedError, Value, definition

_ACTIVATIONS = """Clip Elu HardSigmoid HardSwish LeakyRelu Relu Selu Sigmoid Softplus Softsign Tanh
    ThresholdedRelu""".split()
_UNUSED = [Value(0)] * 2  # the statistics that only training reads


def plus(g: Builder, x: Value, addend: Value | None) -> Value:
    return g.Add(x, addend) if addend else x


def _activated(g: Builder, x: Value, op: str | None, *inputs: float, **attributes: Any) -> Value:
    if op and op not in _ACTIVATIONS:
        raise RefusedError(f"with the activation {op}")
    return g.node(op, [x, *inputs], attributes)[0] if op else x


@definition(MICROSOFT + "FusedConv")
def conv(
    g: Builder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    residual: Value | None = None,
    *,
    activation: str | None = None,
    activation_params: Sequence[float] = (),
    **window: Any,
) -> Value:
    y = plus(g, g.Conv(x, weight, bias, **window), residual)
    if activation == "Clip":
        return _activated(g, y, activation, *activation_params)
    return _activated(
        g, y, activation, **dict(zip(("alpha", "beta"), activation_params, strict=False))
    )


@definition(MICROSOFT + "FusedGemm")
def gemm(g: Builder, *inputs: Value, activation: str | None = None, **given: Any) -> Value:
    own = [name for name in given if name.startswith("activation_")]
    parameters = {name.removeprefix("activation_"): given.pop(name) for name in own}
    return _activated(g, g.Gemm(*inputs, **given), activation, **parameters)


@definition(MICROSOFT + "FusedMatMul", MICROSOFT + "TransposeMatMul")
def matmul(
    g: Builder,
    a: Value,
    b: Value,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Value:
    def oriented(x: Value, is_transposed: int, has_rows_first: int) -> Value:
        """Einsum makes a view without knowing the rank."""
        x = g.Einsum(x, equation="i...j->...ij") if has_rows_first else x
        return g.Einsum(x, equation="...ij->...ji") if is_transposed and g.rank(x) != 1 else x

    a = a if alpha == 1 else g.Mul(a, alpha)  # the product alone might overflow float16
    return g.MatMul(oriented(a, transA, transBatchA), oriented(b, transB, transBatchB))


@definition(MICROSOFT + "Gelu", MICROSOFT + "BiasGelu")
def gelu(g: Builder, x: Value, bias: Value | None = None) -> Value:
    return g.Gelu(plus(g, x, bias))


@definition(MICROSOFT + "FastGelu")
def fast_gelu(g: Builder, x: Value, bias: Value | None = None) -> Value:
    return g.Gelu(plus(g, x, bias), approximate="tanh")


@definition(MICROSOFT + "QuickGelu")
def quick_gelu(g: Builder, x: Value, *, alpha: float = 1.702) -> Value:
    return g.Mul(x, g.Sigmoid(x if alpha == 1 else g.Mul(x, alpha)))


@definition("SimplifiedLayerNormalization")
def rms_norm(g: Builder, x: Value, scale: Value, **attributes: Any) -> Value:
    return g.RMSNormalization(x, scale, **attributes)


@definition(MICROSOFT + "SkipLayerNormalization")
def skip_layer_norm(
    g: Builder,
    x: Value,
    skip: Value,
    scale: Value,
    shift: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Value]:
    total = g.Add(plus(g, x, bias), skip)
    return [g.LayerNormalization(total, scale, shift, epsilon=epsilon), *_UNUSED, total]


@definition(MICROSOFT + "SkipSimplifiedLayerNormalization")
def skip_rms_norm(
    g: Builder,
    x: Value,
    skip: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Value]:
    total = g.Add(plus(g, x, bias), skip)
    return [g.RMSNormalization(total, scale, epsilon=epsilon), *_UNUSED, total]


@definition(MICROSOFT + "EmbedLayerNormalization")
def embed(
    g: Builder,
    tokens: Value,
    segments: Value | None,
    token_table: Value,
    place_table: Value,
    segment_table: Value | None,
    scale: Value,
    shift: Value,
    mask: Value | None = None,
    places: Value | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 0,
) -> list[Value]:
    """The normalized sum of the embeddings, the length of each sequence, and the sum itself."""
    places = places or g.Range(0, g.Gather(g.Shape(tokens), 1), 1)
    total = g.Add(g.Gather(token_table, tokens), g.Gather(place_table, places))
    total = plus(g, total, segments and g.Gather(segment_table, segments))
    lengths = g.ReduceSum(mask or g.Mul(tokens, np.int32(0)), [1], keepdims=0)
    return [g.LayerNormalization(total, scale, shift, epsilon=epsilon), lengths, total]
