"""Launching shaders/ops/reduce/reduce.cs, in as many passes and pieces as a reduction needs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...glsl.shader import built_in
from ...runtime.deferred import Inlined
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...runtime.recording import allocate, atomic_counters, deferrable
from ...runtime.split import find_cut, part, whole
from ...tensor import views
from ...tensor.access import layout_of, storage_of, unpadded, with_layout
from ...tensor.binding import BufferBinding
from ...tensor.dtypes import FLOAT32, INT32, UINT32, DType, dtype_macro
from ...tensor.layout import VECTOR_BYTES
from ...tensor.tensor import Tensor
from ..axes import (
    describe_axes,
    divisor,
    has_vectors,
    have_few_axes,
    in_memory_order,
    merged,
    take,
)
from ..operands import BUFFER_ELEMENTS
from ..wide import glsl_type, header_for
from .partition import BATCH, partition

_FEWEST_VECTORS = 8  # in a ragged run; with fewer, too many are partial
_WORK_PER_ELEMENT = 8  # in multiply-adds


@dataclass(frozen=True)
class Reduction:
    """`operation` is a define of reduce.cs. With `positions`, a position follows each result.

    An exponent follows each product of floats, unless the reduction finishes it.

    With `finishes`, the last pass stores only the positions, or the values in the dtype of `dst`,
    divided by `count` if there is one.
    """

    operation: str
    accumulator: DType
    positions: bool = False
    reads_pairs: bool = False
    first_position: int = 0
    finishes: bool = False
    count: int = 0

    @property
    def is_scaled(self) -> bool:
        return self.operation == "PRODUCT" and self.accumulator.kind in "fc"

    @property
    def has_pairs(self) -> bool:
        return self.positions or self.is_scaled

    def new(self, *shape: int) -> Tensor:
        """A tensor for results. If those are pairs, it is a strided view of their values."""
        if self.has_pairs:
            return allocate((*shape, 2), self.accumulator)[..., 0]
        return allocate(shape, self.accumulator)

    @property
    def of_results(self) -> Reduction:
        return replace(self, reads_pairs=self.has_pairs, first_position=0)

    @property
    def result_bytes(self) -> int:
        return self.accumulator.itemsize * (1 + self.has_pairs)


def mean_of(count: int) -> Reduction:
    return Reduction("SUM", FLOAT32, finishes=True, count=count)


def neutral(operation: str, dtype: DType) -> NDArray[Any]:
    """The value that changes no result of an operation."""
    if operation in ("SUM", "PRODUCT"):
        return np.array(operation == "PRODUCT", dtype)
    if dtype.kind in "iu":
        ends: tuple[Any, Any] = np.iinfo(dtype).max, np.iinfo(dtype).min
    else:
        top = complex(math.inf, math.inf) if dtype.kind == "c" else math.inf
        ends = (True, False) if dtype.kind == "b" else (top, -top)
    return np.array(ends[operation == "MAXIMUM"], dtype)


def item_defines(reduction: Reduction) -> dict[str, object]:
    """The defines of shaders/ops/reduce/item.h."""
    operation, dtype = reduction.operation, reduction.accumulator
    low, high = np.frombuffer(neutral(operation, dtype).tobytes().ljust(8, b"\0"), UINT32)
    return {
        "ACCUMULATOR": dtype_macro(dtype),
        "TYPE": glsl_type(dtype),
        "READ": f"READ_{glsl_type(dtype)}",
        "NEUTRAL_BITS": f"uvec2({low}u, {high}u)",
        "SCALED": reduction.is_scaled,
    }


def extras_beside(values: Tensor) -> Tensor:
    """The positions or exponents that go with the results of a reduction that has pairs."""
    return with_layout(values, views.component(layout_of(values), INT32, values.itemsize))


def reduce_axes(operation: str, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """The float32 "SUM", "MEAN" or "MAXIMUM" over `axes`, which keep a length of 1, of any view."""
    kept = [a for a in range(x.ndim) if a not in axes]
    outer, inner = ([x.shape[a] for a in group if x.shape[a] > 1] for group in (kept, axes))
    is_mean = operation == "MEAN"
    reduction = mean_of(math.prod(inner)) if is_mean else Reduction(operation, FLOAT32)
    results = reduction.new(math.prod(outer))
    source = x.transpose([*kept, *axes]).reshape([*outer, *inner])
    reduce_into(source, results.reshape(outer), reduction)
    return results.reshape([1 if a in axes else n for a, n in enumerate(x.shape)])


@deferrable
def reduce_into(src: Tensor, dst: Tensor, reduction: Reduction) -> None:
    """Reduce the axes of `src` that come after those of `dst`."""
    found = find_cut(whole(src.shape), lambda box: (part(src, box), part(dst, box[: dst.ndim])))
    if not found:
        return _launch(unpadded(src), dst, reduction)
    axis, cut = found
    low, high = take(src, axis, None, cut), take(src, axis, cut, None)
    if axis < dst.ndim:
        reduce_into(low, take(dst, axis, None, cut), reduction)
        return reduce_into(high, take(dst, axis, cut, None), reduction)
    first = replace(reduction, finishes=False)
    halves = first.new(dst.size, 2).reshape(*dst.shape, 2)
    reduce_into(low, halves[..., 0], first)
    reduce_into(high, halves[..., 1], replace(first, first_position=first.first_position + cut))
    return reduce_into(halves, dst, reduction.of_results)


def _launch(src: Tensor, dst: Tensor, reduction: Reduction) -> None:
    layout, rank = layout_of(src), dst.ndim
    reduced = with_layout(src, layout.view(src.shape[rank:], src.strides[rank:]))
    if not reduction.positions:
        (reduced,) = in_memory_order([reduced])
    kept = with_layout(
        src, layout.view(src.shape[:rank], src.strides[:rank], layout_of(reduced).offset)
    )
    kept, dst = in_memory_order([kept, dst])
    flat, reduced = merged(kept), merged(reduced)

    is_across = reduced.size == 1 or (
        flat.size > 1 and 0 < flat.strides[-1] < abs(reduced.strides[-1])
    )
    streamed, other = (flat, reduced) if is_across else (reduced, flat)
    axes = [axis for axis in layout_of(other).axes if axis[0] > 1] + list(layout_of(streamed).axes)
    shape, strides = zip(*axes, strict=True)
    elements = with_layout(src, layout_of(flat).view(shape, strides))
    lanes, is_ragged = _lanes(elements, is_across or reduction.reads_pairs)
    outputs = flat.size // (lanes if is_across else 1)
    width = reduced.shape[-1]
    in_run = (width + 2 * lanes - 2) // lanes  # the most that a ragged run touches
    loads = (
        reduced.size // width * in_run if is_ragged else reduced.size // (1 if is_across else lanes)
    )
    group, threads, parts, iterations, is_last_block = partition(
        src, outputs, loads, lanes, is_across
    )
    is_whole = parts == 1 or is_last_block
    results = dst if is_whole else reduction.new(parts, dst.size)
    stored = merged(results)
    finishes = reduction.finishes and is_whole
    element, shift = BUFFER_ELEMENTS[
        reduction.result_bytes if reduction.reads_pairs else max(lanes * src.dtype.itemsize, 4)
    ]
    result, result_shift = BUFFER_ELEMENTS[reduction.result_bytes]
    is_widening = reduction.accumulator.itemsize == 8 and reduction.accumulator.kind in "iu"
    folds = is_widening and reduction.operation == "SUM" and src.itemsize < 4 and not is_across
    has_quads = is_across and lanes == 4 and has_vectors(stored)
    has_pairs = reduction.result_bytes > 4 and not folds
    is_cramped = (
        (has_pairs or is_ragged) and lanes > 1 and not family_of(src.device).has_spare_registers
    )
    batch = 1 if is_cramped else 2 if lanes > 4 else BATCH
    shader = built_in(
        "reduce.cs",
        (group, 1, 1),
        **{reduction.operation: True},
        DTYPE=dtype_macro(src.dtype),
        **item_defines(reduction),
        POSITIONS=reduction.positions,
        RESULT=result,
        RESULT_SHIFT=result_shift,
        FOLDS=folds and lanes > 1,
        DST_DTYPE=finishes and dtype_macro(dst.dtype),
        PACKED=finishes and has_quads and dst.dtype.itemsize < 4,
        MEAN=finishes and reduction.count != 0,
        PAIRS=reduction.reads_pairs,
        LANES=lanes,
        BATCH=f"{batch}u",
        ELEMENT=element,
        SHIFT=shift,
        ACROSS=is_across,
        STRIDED=reduced.ndim == 1,
        RAGGED=is_ragged,
        COOPERATIVE=threads > 1,
        LAST_BLOCK=is_last_block,
        FEW_AXES=have_few_axes(flat, reduced, stored),
    )
    item_bytes = reduction.accumulator.itemsize + 4 * reduction.has_pairs
    launch(
        shader.with_headers(header_for([src.dtype, stored.dtype, reduction.accumulator])),
        (outputs * parts * threads, 1, 1),
        iterations * lanes * _WORK_PER_ELEMENT,
        (max(item_bytes, 8) * (lanes if is_across else 1) + 4 * is_last_block)
        * group
        * (threads > 1),
        src=src,
        kept=BufferBinding(flat, within=src),
        kept_axes=describe_axes(flat),
        reduced=BufferBinding(reduced, within=src),
        reduced_axes=describe_axes(reduced),
        dst=stored,
        dst_axes=describe_axes(stored),
        partials=allocate((dst.size, parts, 2), reduction.accumulator) if is_last_block else None,
        counters=atomic_counters()[:outputs] if is_last_block else None,
        gb_writes=("dst", "partials", "counters"),
        outputs=outputs,
        loads=loads,
        parts=parts,
        iterations=iterations,
        thread_shift=threads.bit_length() - 1,
        first_position=reduction.first_position,
        run=divisor(in_run, width) if is_ragged else None,
        count=reduction.count,
    )
    if not is_whole:
        reduce_into(results.T.reshape(*dst.shape, parts), dst, reduction.of_results)


def _lanes(x: Tensor, is_rigid: bool) -> tuple[int, bool]:
    """The elements in a load along the last axis, and whether loads reach past the ends of that.

    Unless `is_rigid`, that axis is reduced. A large tensor is then read in aligned vectors wherever
    its runs start, and on a GPU with the registers for it, 16 bytes at a time.
    """
    family, itemsize = family_of(x.device), x.dtype.itemsize
    quad = min(4, VECTOR_BYTES // itemsize)
    if not is_rigid and x.strides[-1] == itemsize and x.size >= 4 * family.invocations_to_fill:
        is_fused = isinstance(storage_of(x), Inlined)  # a fused kernel has at most four lanes
        is_wide = family.coalesces_loads and family.has_spare_registers and not is_fused
        for lanes in (VECTOR_BYTES // itemsize if is_wide else quad, quad):
            if x.shape[-1] >= _FEWEST_VECTORS * lanes:
                return lanes, not has_vectors(x, width=lanes)
    return quad if has_vectors(x, width=quad) else 1, False
