"""Attention in bounded memory: as one shader, or as two products in blocks of queries."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...errors import ArgumentError, require_switch
from ...glsl.defines import float_literal
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...runtime.split import Box, part, whole
from ...tensor import views
from ...tensor.access import layout_of
from ...tensor.dtypes import BOOL, FLOAT32
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..axes import broadcast
from ..elementwise.dropout import drop, probability, seed_words
from ..elementwise.formula import counting_from, formula, positions, widened
from ..elementwise.result import convert_into
from ..layout.copying import fill
from ..layout.staging import staged
from ..normalization.softmax import softmax_along
from ..operands import Operand, as_float, float_operand, operand, output
from ..reduce.passes import reduce_axes
from . import attention
from .attention import Attention
from .matmul import fused_matmul

_NAME = "scaled_dot_product_attention"


def scaled_dot_product_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`softmax(query @ key.mT * scale + attn_mask) @ value`, in memory that grows with the length.

    The last two axes are (length, depth), and the others broadcast. `scale` defaults to one over
    the root of the depth. A bool mask is True where a query may see a key, and with `is_causal`
    query i sees the keys up to i. A query that sees none gives zeros. With `enable_gqa`, groups of
    the query's heads, on axis -3, share a head of the keys and values.

    >>> q, v = np.ones((2, 4)), [[1.0], [3.0]]
    >>> gb.nn.scaled_dot_product_attention(q, q, v, is_causal=True).numpy().round(4).tolist()
    [[1.0], [2.0]]
    """
    p = probability("dropout_p", dropout_p)
    return _attention(
        *(query, key, value, attn_mask, seed_words(None, query) if p else None),
        p=p,
        is_causal=bool(require_switch("is_causal", is_causal)),
        scale=None if scale is None else as_float("scale", scale),
        is_grouped=bool(require_switch("enable_gqa", enable_gqa)),
        out=out,
    )


@planned
@fused
def _attention(
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand | None,
    seed: Any,
    *,
    p: float,
    is_causal: bool,
    scale: float | None,
    is_grouped: bool,
    out: Tensor | None = None,
) -> Tensor:
    given = {"query": query, "key": key, "value": value}
    q, k, v = (float_operand(_NAME, name, x) for name, x in given.items())
    scores = _scores_shape(q, k, v, is_grouped)
    masks = [] if attn_mask is None else [_mask(attn_mask, scores, is_causal)]
    out = output(out, (*scores[:-1], v.shape[-1]), q.dtype)
    if not out.size:
        return out
    line = f"s0 * {float_literal(max(q.shape[-1], 1) ** -0.5 if scale is None else scale)}"
    for mask in masks:
        line = f"t0 != 0.0 ? {line} : -GB_INF" if mask.dtype == BOOL else f"{line} + t0"
    shape = out.shape
    if is_grouped:
        heads = math.lcm(k.shape[-3], v.shape[-3])
        k, v = (_repeated(x, heads)[..., None, :, :] for x in (k, v))
        q, *masks = (_in_groups(x, heads) for x in (q, *masks))
        shape = (*shape[:-3], heads, shape[-3] // heads, *shape[-2:])
    job = Attention(q, k, v, (line,), (*masks,), 0 if is_causal else None, attention.ZERO_IF_MASKED)
    with staged(out, shape, *job.tensors) as dst:
        attend(job, dst, None if seed is None else (seed, p))
    return out


def _scores_shape(q: Tensor, k: Tensor, v: Tensor, is_grouped: bool) -> Shape:
    if not q.dtype == k.dtype == v.dtype:
        raise ArgumentError(
            f"query, key and value are {q.dtype}, {k.dtype} and {v.dtype}; give them one dtype"
        )
    rank = 2 + is_grouped
    try:
        if min(q.ndim, k.ndim, v.ndim) < rank:
            raise ArgumentError(f"each needs at least {rank} axes")
        if q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
            raise ArgumentError("the key needs the query's depth and the value's length")
        if is_grouped and any(not x.shape[-3] or q.shape[-3] % x.shape[-3] for x in (k, v)):
            raise ArgumentError("the heads of the key and the value have to divide the query's")
        batch = views.broadcast_shapes(*(x.shape[:-rank] for x in (q, k, v)))
    except ArgumentError as error:
        raise ArgumentError(
            f"query, key and value have the shapes {q.shape}, {k.shape} and {v.shape}: {error}"
        ) from None
    return *batch, *q.shape[-rank:-1], k.shape[-2]


def _mask(given: Operand, scores: Shape, is_causal: bool) -> Tensor:
    mask = operand(_NAME, "attn_mask", given)
    if is_causal:
        raise ArgumentError("give attn_mask or is_causal, not both")
    if mask.dtype.kind not in "bf":
        raise ArgumentError(f"attn_mask is {mask.dtype}; give bools, or floats that are added")
    pairs = zip(mask.shape[::-1], scores[::-1], strict=False)
    if mask.ndim > len(scores) or any(own not in (1, length) for own, length in pairs):
        raise ArgumentError(f"attn_mask has shape {mask.shape}; it must broadcast to {scores}")
    return mask[(None,) * (len(scores) - mask.ndim)]


def _repeated(x: Tensor, heads: int) -> Tensor:
    """Repeat each head in place, so that there are `heads` in all."""
    *batch, own, length, depth = x.shape
    spread = broadcast(x[..., None, :, :], (*batch, own, heads // own, length, depth))
    return spread.reshape(*batch, heads, length, depth)


def _in_groups(x: Tensor, groups: int) -> Tensor:
    *batch, heads, length, depth = x.shape
    return x.reshape(*batch, min(groups, heads), max(heads // groups, 1), length, depth)


def attend(job: Attention, out: Tensor, dropout: tuple[Tensor, float] | None = None) -> None:
    """Fill `out`, which overlaps no operand. `dropout` is a seed and a probability."""
    *rows, keys = job.scores
    if not keys or not out.size:
        return fill(0, out)
    if not dropout and job.suits_shader() and attention.pays(job):
        return attention.run_shader(job, out)
    if job.last_key is not None:
        lasts = counting_from(job.last_key, job.last_key + rows[-1])
        count = len(job.terms)
        line = f"t{count} <= t{count + 1} ? s{len(job.score)} : -GB_INF"
        terms = [*job.terms, positions((keys,), 0), lasts[:, None]]
        job = replace(job, score=(*job.score, line), terms=(*terms,), last_key=None)
    if math.prod(job.scores) <= attention.MOST_SCORES:
        return _unfused(job, out, dropout)
    for number, box in enumerate(_blocks((*rows,), keys)):
        q, *terms = (_within(x, box) for x in (job.q, *job.terms))
        k, v = (_within(x, (*box[:-1], range(keys))) for x in (job.k, job.v))
        own = dropout and (formula("a + uint(b)", dropout[0], number), dropout[1])
        _unfused(replace(job, q=q, k=k, v=v, terms=(*terms,)), part(out, box), own)
    return None


def _unfused(job: Attention, out: Tensor, dropout: tuple[Tensor, float] | None) -> None:
    """The unfused path. It uses float32, since a long row's weights are too small for float16."""
    scores = _apply(job.score, fused_matmul(widened(job.q), job.k.mT, None, None), job.terms)
    weights = softmax_along(scores, axis=-1)
    if job.undefined != "GB_NAN":
        top = reduce_axes("MAXIMUM", scores, (scores.ndim - 1,))
        weights = formula(f"gb_is_finite(top) ? a : {job.undefined}", weights, top=top, dtype=None)
    weights = broadcast(_apply(job.weights, weights, job.terms), job.scores)
    if dropout:
        weights = drop(weights, dropout[0], p=dropout[1])
    if out.dtype == FLOAT32 and layout_of(out).is_contiguous:
        fused_matmul(weights, job.v, None, None, out=out)
    else:  # the fuser joins this to the product, and to any copy that follows
        convert_into(fused_matmul(weights, job.v, None, None), out)


def _apply(lines: Sequence[str], first: Tensor, terms: Sequence[Tensor]) -> Tensor:
    """Evaluate a chain of expressions, as `Attention` describes them, starting from `first`."""
    values = {"s": [first], "t": [*terms]}
    for line in lines:
        used = {kind + n: values[kind][int(n)] for kind, n in re.findall(r"\b([st])(\d+)\b", line)}
        expression = re.sub(r"\bt\d+\b", r"float(\g<0>)", line)
        values["s"].append(formula(expression, dtype=FLOAT32, out=None, **used))  # type: ignore[arg-type]
    return values["s"][-1]


def _blocks(rows: Shape, keys: int) -> Iterator[Box]:
    """Split the rows of scores into boxes of about MOST_SCORES, of whole matrices if they fit."""
    if not rows:
        yield ()
        return
    step = attention.MOST_SCORES // (math.prod(rows[1:]) * keys)
    for start in range(0, rows[0], step or 1):
        own = range(start, min(start + (step or 1), rows[0]))
        for rest in [whole(rows[1:])] if step else _blocks(rows[1:], keys):
            yield own, *rest


def _within(x: Tensor, box: Box) -> Tensor:
    """The part of an operand that a block reads. Its axes but the last broadcast to the box's."""
    pairs = zip(x.shape[:-1], box[len(box) - len(x.shape[:-1]) :], strict=True)
    return x[tuple(slice(own.start, own.stop) if n > 1 else slice(None) for n, own in pairs)]
