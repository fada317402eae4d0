"""Fused attention, which never stores its scores: the host side of the attention shaders."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...runtime.recording import allocate
from ...symbolic.sizes import typical
from ...tensor import views
from ...tensor.access import as_strided, storage_of
from ...tensor.binding import fits_binding
from ...tensor.dtypes import FLOAT32, dtype_macro
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..axes import binding_room, broadcast, divisor, has_vectors, most_buffers, take
from ..elementwise.result import convert_into, is_special
from ..operands import BUFFER_ELEMENTS
from .arguments import ACCESS_COST, offset_in_binding
from .attention_tiles import FEW_QUERIES, Rows, Tiles, choose_tile
from .product import BATCH_RANK

# The most scores that the unfused path stores at once. They fill a large GPU, and fit its cache.
MOST_SCORES = 1 << 22
ZERO_IF_MASKED = "(gb_is_inf(top) && top < 0.0 ? 0.0 : GB_NAN)"  # see `Attention.undefined`

_MOST_DEPTH = 256
_MOST_TERMS = 4
# The most loop iterations in one part of the keys. This keeps rounding errors small, and loops far
# below llvmpipe's limit.
_MOST_STEPS = 64
_MOST_KEYS = 1 << 20
_MOST_RECORD_BYTES = 64 << 20
# With fewer multiply-adds than this for each of `invocations_to_fill`, attention takes no longer
# than the dispatches that fusing saves.
_LAUNCH_BOUND = 512


@dataclass(frozen=True)
class Attention:
    """`weights(softmax(score(q @ k.T))) @ v`, where the axes before the last two broadcast.

    `score` and `weights` are chains of GLSL float expressions. The input is s0, the first
    expression defines s1, and so on. They can read `terms`, which are masks and biases that
    broadcast to the scores, as t0, t1 and so on. `last_key` sets a causal mask: query i sees the
    keys up to `last_key + i`. `undefined` is the GLSL value of a softmax whose largest score,
    `top`, is not finite.
    """

    q: Tensor
    k: Tensor
    v: Tensor
    score: tuple[str, ...] = ()
    terms: tuple[Tensor, ...] = ()
    last_key: int | None = None
    undefined: str = "GB_NAN"
    weights: tuple[str, ...] = ()

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.q, self.k, self.v, *self.terms

    @property
    def batch(self) -> Shape:
        return views.broadcast_shapes(*(x.shape[:-2] for x in self.tensors))

    @property
    def scores(self) -> Shape:
        return *self.batch, self.q.shape[-2], self.k.shape[-2]

    def suits_shader(self) -> bool:
        q, k, v, limits = self.q, self.k, self.v, self.q.device.limits
        if self.weights or any(map(is_special, self.score)) or k.shape[-2] > _MOST_KEYS:
            return False
        if family_of(q.device).packs_operands and not (has_vectors(q) and has_vectors(v)):
            return False  # the Raspberry Pi lacks the registers to address single elements
        largest = 4 * math.prod(self.scores[:-1]) * v.shape[-1]
        if self.needs_stack:
            largest = max(largest, 4 * sum(x.size for x in (q, *self.terms)))
        return (
            sum(length > 1 for length in self.batch) <= BATCH_RANK
            and max(q.shape[-1], v.shape[-1]) <= _MOST_DEPTH
            and len(self.terms) <= _MOST_TERMS
            and largest <= min(binding_room(limits), 1 << 30)
            and all(x.size and fits_binding(x, limits) for x in self.tensors)
        )

    @property
    def needs_stack(self) -> bool:
        return len(self.tensors) >= most_buffers(self.q.device.limits)


def pays(job: Attention) -> bool:
    """Whether the fused shader is sure to be no slower than two products and a softmax.

    On a desktop GPU it always is. On a mobile GPU it is if there are few queries, if the job is so
    small that launch overhead dominates, or if the scores would have to be stored in several
    blocks. In between, the products' larger tiles may win. On a software renderer the products read
    through buffer textures and are two or three times quicker, so the fused shader serves only tiny
    jobs and decoding with a short KV cache, where it saves compile time.
    """
    scores, family = math.prod(job.scores), family_of(job.q.device)
    is_decoding = job.q.shape[-2] <= FEW_QUERIES
    if family.stages_tiles or (is_decoding and job.k.shape[-2] <= Rows.shortest_part):
        return True
    if not family.prefers_texels and (is_decoding or scores > MOST_SCORES):
        return True
    work = typical(scores) * (job.q.shape[-1] + job.v.shape[-1])
    return work <= _LAUNCH_BOUND * family.invocations_to_fill


def run_shader(job: Attention, out: Tensor) -> None:
    """Launch the fused shader. The caller has checked `job.suits_shader()`."""
    batch, (queries, keys) = job.batch, job.scores[-2:]
    if job.needs_stack:
        job = _stacked(job)
    kept = tuple(slice(None) if length > 1 else 0 for length in batch)

    def spread(x: Tensor, *matrix: int) -> Tensor:
        x = broadcast(x, (*batch, *(matrix or x.shape[-2:])))[kept]
        return x[(None,) * (BATCH_RANK + 2 - x.ndim)]

    q, k, v, dst = map(spread, (job.q, job.k, job.v, out))
    terms = [spread(term, queries, keys) for term in job.terms]
    last_key = None if job.last_key is None or job.last_key >= keys - 1 else job.last_key
    if queries == 1 and last_key is None and not k.strides[2] and not v.strides[2]:
        # Query heads that share a KV head become rows of one matrix, so that each key is read once.
        q, dst, *terms = (x.transpose(0, 1, 3, 2, 4) for x in (q, dst, *terms))
        k, v = k[:, :, :1], v[:, :, :1]
    _in_blocks(replace(job, q=q, k=k, v=v, terms=tuple(terms), last_key=last_key), dst)


def _stacked(job: Attention) -> Attention:
    """Copy the queries and the terms into one buffer, for a device with too few bindings."""
    sources, start, copies = (job.q, *job.terms), 0, []
    stack = allocate((sum(x.size for x in sources),), FLOAT32)
    for x in sources:
        copies.append(convert_into(x, stack[start : start + x.size].reshape(x.shape)))
        start += x.size
    return replace(job, q=copies[0], terms=tuple(copies[1:]))


def _in_blocks(job: Attention, dst: Tensor) -> None:
    """Split the keys into parts to fill the device, as in flash decoding, and launch.

    If the parts' partial results would take too much memory, the queries run in several blocks.
    """
    tile, (queries, keys) = choose_tile(job.scores, job.k, job.v, len(job.terms)), job.scores[-2:]
    matrices, steps = math.prod(job.batch), -(-keys // tile.keys)
    groups = matrices * -(-queries // tile.queries)
    filling = min(2 * family_of(dst.device).processors // groups, keys // tile.shortest_part)
    length = tile.keys * min(-(-steps // max(filling, 1)), _MOST_STEPS)
    parts, block = -(-keys // length), queries
    if parts > 1:
        room = min(_MOST_RECORD_BYTES, binding_room(dst.device.limits))
        block = max(room // (parts * matrices * 4 * (dst.shape[-1] + 7)), 1)
    for start in (number * block for number in range(-(-queries // block))):
        q, own, *terms = (take(x, 3, start, start + block) for x in (job.q, dst, *job.terms))
        last_key = None if job.last_key is None else job.last_key + start
        _launch(replace(job, q=q, terms=tuple(terms), last_key=last_key), own, tile, parts, length)


def _launch(job: Attention, dst: Tensor, tile: Rows | Tiles, parts: int, length: int) -> None:
    *batch, queries, keys = job.scores
    rows, depth, quads = math.prod(batch) * queries, job.q.shape[-1], -(-dst.shape[-1] // 4)
    common = {
        "VALUE_DEPTH": dst.shape[-1],
        "TERM_COUNT": len(job.terms),
        "UNDEFINED": job.undefined,
        "LOOSE_UNIFORMS": family_of(dst.device).packs_operands,
    }
    uniforms: dict[str, Any] = {
        "per_batch": [divisor(batch[1] * batch[2]), divisor(batch[2])],
        "queries": queries,
        "keys": keys,
        "last_key": 0 if job.last_key is None else job.last_key,
        "parts": parts,
        "part_length": length,
        "row_count": rows,
        "dst_view": _view(dst),
    }
    target = allocate((parts, rows, 4 * quads + 4), FLOAT32) if parts > 1 else dst
    defines, macros, arguments = _operands(job)
    defines |= {**tile.defines, "DEPTH": depth, "CAUSAL": job.last_key is not None}
    defines |= {**_access("DST", target), "PARTS": parts > 1}
    blocks = -(-queries // tile.queries)
    launch(
        built_in(tile.shader, (tile.group, 1, 1), **common, **defines).with_macros(macros),
        (math.prod(batch) * blocks * tile.group, parts, 1),
        length // tile.keys * tile.work_per_step(depth),
        tile.shared_bytes,
        **uniforms,
        **arguments,
        dst=target,
        per_matrix=divisor(math.prod(batch) if isinstance(tile, Tiles) else blocks),
    )
    if parts > 1:
        merge = built_in("attention_merge.cs", (64, 1, 1), **common, **_access("DST", dst))
        uniforms |= {"dst": dst, "records": target, "per_matrix": divisor(queries)}
        launch(merge, (rows * quads, 1, 1), 8 * ACCESS_COST * parts, 0, **uniforms)


def _operands(job: Attention) -> tuple[dict[str, Any], dict[str, str], dict[str, Any]]:
    """The defines, the macros and the arguments by which the shader reads its inputs."""
    stack, defines, terms, buffers = None, dict[str, Any](), [], []
    arguments: dict[str, Any] = {"q": job.q, "k": job.k, "v": job.v}
    for name, x in list(arguments.items()):
        defines |= _access(name.upper(), x, name != "q" or not job.needs_stack)
        arguments[f"{name}_view"] = _view(x)
    if job.needs_stack:
        stack = _whole_storage(job.q)
        arguments |= {"q": stack, "q_view": _view(job.q, stack)}
    for number, term in enumerate(job.terms):
        name = f"term{number}" if stack is None else "q"
        terms.append(f"X({number}, {dtype_macro(term.dtype)}, {name}_ptr)")
        if stack is None:
            buffers.append(f"X({4 + number}, {name}Buffer, {name}_ptr, {name}_shift)")
            arguments[name] = term
    # GLSL has no empty array.
    arguments["term_views"] = [_view(x, stack) for x in (*job.terms, job.q)]
    lines = "".join(f"float s{at} = {line}; " for at, line in enumerate(("score", *job.score)))
    score = re.sub(r"\bt(\d+)\b", r"term[\1]", lines) + f"score = s{len(job.score)};"
    macros = {"TERMS(X)": " ".join(terms), "TERM_BUFFERS(X)": " ".join(buffers), "SCORE": score}
    return defines, macros, arguments


def _whole_storage(x: Tensor) -> Tensor:
    return as_strided(x, (storage_of(x).nbytes // 4,), (4,), 0)


def _access(name: str, x: Tensor, may_be_vectors: bool = True) -> dict[str, Any]:
    is_vectors = may_be_vectors and has_vectors(x)
    return {
        f"{name}_DTYPE": dtype_macro(x.dtype),
        f"{name}_ELEMENT": BUFFER_ELEMENTS[4 * x.dtype.itemsize if is_vectors else 4][0],
        f"{name}_READ": "READ_VECTOR" if is_vectors else "READ_LANES",
        f"{name}_VECTORS": is_vectors,
    }


def _view(x: Tensor, within: Tensor | None = None) -> dict[str, Shape]:
    first = offset_in_binding(x, within)
    steps = [step % 2**32 if n > 1 else 0 for n, step in zip(x.shape, x.strides, strict=True)]
    return {"batch": (*steps[:BATCH_RANK], first), "steps": tuple(steps[BATCH_RANK:])}
