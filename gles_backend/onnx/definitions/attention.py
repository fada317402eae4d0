"""ONNX's attention operator, and those that ONNX Runtime's optimizers and quantizer write."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph import CAUSAL
from .builder import MICROSOFT, Builder, RefusedError, Value, definition
from .fused import plus
from .quantized import real


def _heads(g: Builder, x: Value, count: int) -> Value:
    """(batch, heads, length, depth), which keys and values may be already."""
    return x if g.rank(x) == 4 else g.Transpose(g.Reshape(x, [0, 0, count, -1]), perm=[0, 2, 1, 3])


def _length(g: Builder, x: Value, axis: int) -> Value:
    return g.Gather(g.Shape(x), axis)


def _allowed(g: Builder, mask: Value, keys: Value) -> Value:
    """A mask in a shape that broadcasts to (batch, heads, queries, keys)."""
    if g.rank(mask) in (2, 3):
        return g.Unsqueeze(g.Greater(mask, np.int32(0)), [1, 2] if g.rank(mask) == 2 else [1])
    if g.rank(mask) != 1:
        raise RefusedError("with a mask whose rank is not known to be 1, 2 or 3")
    # It has the end of each sequence, and may go on with the starts.
    rows = g.Reshape(mask, g.Concat([-1], g.Shape(keys, end=1), [1, 1, 1], axis=0))
    # The expansion refuses the longer form for packed sequences.
    ends = g.Gather(g.Expand(rows, [2, 1, 1, 1, 1]), 0)
    starts = g.Gather(g.Pad(rows, [0, 1], None, [0]), 1)
    places = g.CastLike(g.Range(0, _length(g, keys, 2), 1), mask)
    return g.And(g.Less(places, ends), g.GreaterOrEqual(places, starts))


def _attend(
    g: Builder,
    given: Sequence[Value],
    past: Sequence[Value],
    mask: Value | None,
    bias: Value | None,
    *,
    num_heads: int,
    scale: float = 0.0,
    unidirectional: int = 0,
    mask_filter_value: float = -10000.0,
    **others: int,
) -> list[Value]:
    """From queries, keys and values: the result, and the keys and values with their past."""
    if unknown := [name for name, value in others.items() if value]:
        raise RefusedError(f"with {unknown[0]}")
    q, k, v = (_heads(g, x, num_heads) for x in given)
    last_key = _length(g, past[0], 2) if past else 0
    if past:
        k, v = (g.Concat(old, new, axis=2) for old, new in zip(past, (k, v), strict=True))
    zero = g.CastLike(np.float32(0), q)
    penalty = mask and g.Where(_allowed(g, mask, k), zero, max(mask_filter_value, _lowest(g, q)))
    scores = g.MatMul(_scaled(g, q, scale), g.Transpose(k, perm=[0, 1, 3, 2]))
    scores = plus(g, plus(g, scores, penalty), bias)
    if unidirectional:
        # As in ONNX Runtime, the last query sees all keys, even if more are new than queries.
        earlier = g.Range(last_key, g.Add(g.Sub(_length(g, q, 2), 1), last_key), 1)
        last = g.Sub(g.Shape(k, start=2, end=3), 1)
        scores = _causal(g, scores, g.Concat(earlier, last, axis=0))
    y = g.Transpose(g.MatMul(g.Softmax(scores), v), perm=[0, 2, 1, 3])
    return [g.Reshape(y, [0, 0, -1]), k, v]


def _scaled(g: Builder, q: Value, scale: float | None) -> Value:
    return g.Mul(q, scale) if scale else g.Div(q, g.Sqrt(g.CastLike(_length(g, q, -1), q)))


def _causal(g: Builder, scores: Value, last_keys: Value) -> Value:
    """`last_keys` has the last that each query sees."""
    last_keys = g.Unsqueeze(last_keys, [1])
    rank = g.rank(scores)
    return g.internal(CAUSAL, [scores, last_keys], g.graph.dtype(scores), rank and [None] * rank)


def _lowest(g: Builder, x: Value) -> float:
    return float(np.finfo(g.graph.dtype(x) or np.float32).min)


@definition("Attention")
def standard_attention(
    g: Builder,
    q: Value,
    k: Value,
    v: Value,
    mask: Value | None = None,
    past_k: Value | None = None,
    past_v: Value | None = None,
    lengths: Value | None = None,
    *,
    is_causal: int = 0,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    **others: int,
) -> list[Value] | None:
    """The form with no mask. ONNX's definition serves the others.

    That one builds a causal mask whole, and copies the keys and values for each of grouped heads.
    """
    has_window = any(size >= 0 for name, size in others.items() if name.endswith("window_size"))
    if mask or lengths or has_window or "softmax_precision" in others or g.outputs > 3:
        return None
    if not g.graph.is_float(q) or g.graph.dtype(q) != g.graph.dtype(v):
        return None
    rank = 3 if q_num_heads and kv_num_heads and g.rank(q) == 3 else 4
    if {g.rank(x) for x in (q, k, v)} != {rank} or scale == 0 or bool(past_k) != bool(past_v):
        return None
    q, k, v = _heads(g, q, q_num_heads), *(_heads(g, x, kv_num_heads) for x in (k, v))
    if past_k and past_v:
        k, v = g.Concat(past_k, k, axis=2), g.Concat(past_v, v, axis=2)
    heads = g.Shape(k, start=1, end=2)
    groups = g.Div(g.Shape(q, start=1, end=2), heads)
    shape = g.Concat(g.Shape(q, end=1), heads, groups, g.Shape(q, start=2), axis=0)
    grouped = g.Reshape(_scaled(g, q, scale), shape, allowzero=1)
    scores = g.MatMul(grouped, g.Transpose(g.Unsqueeze(k, [2]), perm=[0, 1, 2, 4, 3]))
    if softcap:
        scores = g.Mul(g.Tanh(g.Div(scores, softcap)), softcap)
    if is_causal:
        first = _length(g, past_k, 2) if past_k else 0
        scores = _causal(g, scores, g.Range(first, g.Add(_length(g, q, 2), first), 1))
    y = g.MatMul(g.Softmax(scores), g.Unsqueeze(v, [2]))
    y = g.Reshape(y, g.Concat(g.Shape(q, end=3), g.Shape(v, start=3), axis=0), allowzero=1)
    return [y if rank == 4 else g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, -1]), k, v]


@definition(MICROSOFT + "Attention")
def attention(
    g: Builder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    past: Value | None = None,
    score_bias: Value | None = None,
    *,
    qkv_hidden_sizes: Sequence[int] = (),
    **options: Any,
) -> list[Value]:
    """The past and the present have the keys and values stacked."""
    joined = plus(g, g.MatMul(x, weights), bias)
    if qkv_hidden_sizes:
        parts = g.node("Split", [joined, qkv_hidden_sizes], {"axis": 2}, 3)
    else:
        parts = g.node("Split", [joined], {"axis": 2, "num_outputs": 3}, 3)
    old = [g.Gather(past, at) for at in (0, 1)] if past else []
    y, *present = _attend(g, parts, old, mask, score_bias, **options)
    return [y, g.Concat(*(g.Unsqueeze(part, [0]) for part in present), axis=0)]


@definition(MICROSOFT + "QAttention")
def quantized_attention(
    g: Builder,
    x: Value,
    weights: Value,
    bias: Value,
    x_scale: Value,
    weight_scale: Value,
    mask: Value | None = None,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
    past: Value | None = None,
    **options: Any,
) -> list[Value]:
    x, weights = real(g, x, x_scale, x_zero), real(g, weights, weight_scale, weight_zero)
    return attention(g, x, weights, bias, mask, past, **options)


@definition(MICROSOFT + "MultiHeadAttention")
def multi_head_attention(
    g: Builder,
    q: Value,
    k: Value,
    v: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    score_bias: Value | None = None,
    past_k: Value | None = None,
    past_v: Value | None = None,
    **options: Any,
) -> list[Value]:
    if not k or not v:
        raise RefusedError("with packed keys and values")
    parts = [q, k, v]
    if bias:
        width = g.Shape(q, start=-1)
        edges = [[0], width, g.Add(width, width), g.Shape(bias)]
        for at in (at for at, x in enumerate(parts) if g.rank(x) != 4):
            parts[at] = g.Add(parts[at], g.Slice(bias, edges[at], edges[at + 1]))
    return _attend(
        g, parts, [past_k, past_v] if past_k and past_v else [], mask, score_bias, **options
    )
