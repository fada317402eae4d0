"""Cumulative sums and products, and compaction: the host's half of scan.cs.

A scan reduces each tile of the axis, scans those totals in the same way, and then scans within the
tiles. That reads the input twice, but no group waits for another, and every run rounds alike.
"""

from __future__ import annotations

from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...runtime.split import Box, part, split
from ...tensor import views
from ...tensor.access import as_strided, layout_of
from ...tensor.dtypes import INT32, DType, dtype_macro
from ...tensor.layout import VECTOR_BYTES, round_up
from ...tensor.tensor import Tensor
from ..axes import binding_room, divisor, group_size, has_vectors, take
from ..elementwise.formula import as_dtype
from ..layout.copying import fill
from ..operands import BUFFER_ELEMENTS
from ..wide import header_for
from .passes import Reduction, item_defines, reduce_into
from .reduce import accumulator

_HELD_BYTES = 64  # of results for each invocation, as in the shader
_MOST_COLUMNS = 16


@planned
def scan(x: Tensor, *, name: str, axis: int, exclusive: bool = False) -> Tensor:
    """Accumulate by "add" or "multiply" in the dtype of `x`, which wraps.

    With `exclusive`, a result omits its own element.
    """
    results = accumulate(x, axis, accumulator(x.dtype), name == "multiply", exclusive)
    return as_dtype(take(results, axis, None, x.shape[axis]), x.dtype)


def accumulate(
    x: Tensor,
    axis: int,
    dtype: DType,
    is_product: bool = False,
    has_initial: bool = False,
) -> Tensor:
    """Running totals in a dtype of 32 or 64 bits. With `has_initial`, 0 or 1 comes before them."""
    return _accumulate(x, axis, Reduction("PRODUCT" if is_product else "SUM", dtype), has_initial)


def _accumulate(x: Tensor, axis: int, reduction: Reduction, has_initial: bool) -> Tensor:
    """Where the reduction reads pairs, the results are pairs too."""
    shape = (*x.shape[:axis], x.shape[axis] + has_initial, *x.shape[axis + 1 :])
    dtype = reduction.accumulator
    out = reduction.new(*shape) if reduction.reads_pairs else allocate(shape, dtype)
    if not x.size:
        fill(int(reduction.operation == "PRODUCT"), out)
        return out
    src, dst = x.reshape(views.around(x.shape, axis)), out.reshape(views.around(shape, axis))
    span = _held(dtype) * _threads_per_tile(dst, dtype)
    reach = span * max(abs(src.strides[1]), dst.shape[2] * reduction.result_bytes)  # carries too
    if reach > binding_room(x.device.limits) and (dst.shape[2] > 1 or not _is_dense(src)):
        rows = src.transpose(0, 2, 1).copy()  # so that a tile fits a binding
        dst.transpose(0, 2, 1)[...] = _accumulate(rows, 2, reduction, has_initial)
    else:
        _scan_tiles(src, dst, dst.shape[1], reduction, EXCLUSIVE=has_initial)
    return out


@planned
def compact(flags: Tensor, values: Tensor | None = None, *, count: int) -> Tensor:
    """The int32 positions of the true ones in a vector of bools, with room for `count` of them.

    With a vector of 32-bit `values`, it gives the bits of those at these positions instead.
    """
    out = allocate((count,), INT32)
    if count:
        src = flags[None, :, None]
        src = src if _is_dense(src) else src.copy()
        chosen = None if values is None else values[None, :, None]
        dst, counting = out[None, :, None], Reduction("SUM", INT32)
        _scan_tiles(src, dst, flags.size, counting, chosen, EXCLUSIVE=True, COMPACT=True)
    return out


def _is_dense(src: Tensor) -> bool:
    return src.strides[1] == src.dtype.itemsize


def _held(dtype: DType) -> int:
    return _HELD_BYTES // dtype.itemsize


def _columns(src: Tensor) -> int:
    """How many neighbouring invocations take neighbouring columns, and so different tiles."""
    return min(1 << src.shape[2].bit_length() - 1, _MOST_COLUMNS)


def _group(src: Tensor, dtype: DType) -> int:
    """The work group size. A larger group is slower, but pays where a row then fits one tile."""
    is_roomy = src.device.limits.shared_bytes >= 32 << 10
    needed = -(-src.shape[1] // _held(dtype)) * _columns(src)
    return group_size(src, 512 if is_roomy and 256 < needed <= 512 else 256)


def _threads_per_tile(src: Tensor, dtype: DType) -> int:
    """Down columns, sharing a tile saves dispatches but costs bandwidth, so large scans do not."""
    (_, length, inner), family = src.shape, family_of(src.device)
    if not family.shared_memory_pays or (inner > 1 and src.size > 12 * family.invocations_to_fill):
        return 1
    fitting = binding_room(src.device.limits) // (2 * _HELD_BYTES * inner)
    most = max(min(_group(src, dtype) // _columns(src), fitting), 1)
    return 1 << min(((length - 1) // _held(dtype)).bit_length(), most.bit_length() - 1)


def _carries(src: Tensor, tiles: int, span: int, reduction: Reduction) -> Tensor:
    """The exclusive scan of the tiles' totals. It needs none for the last, which may be short."""
    outer, _, inner = src.shape
    whole = src[:, : (tiles - 1) * span].reshape(outer, tiles - 1, span, inner)
    totals = reduction.new(outer, tiles - 1, inner)
    reduce_into(whole.transpose(0, 1, 3, 2), totals, reduction)
    return _accumulate(totals, 1, reduction.of_results, has_initial=True)


def _has_ragged_rows(src: Tensor, dst: Tensor, lanes: int) -> bool:
    """Whether rows are not whole vectors, but start at the same lane in both tensors."""
    layouts = layout_of(src), layout_of(dst)
    first, second = (layout.offset // layout.dtype.itemsize % lanes for layout in layouts)
    is_flat = src.shape[2] == 1 and all(layout.is_contiguous for layout in layouts)
    return is_flat and first == second and src.shape[1] % lanes != 0


def _with_exponents(x: Tensor, has_pairs: bool) -> Tensor:
    """Both halves of any pairs, with the same last three axes."""
    return as_strided(x, (2, *x.shape), (x.itemsize, *x.strides)) if has_pairs else x


def _scan_tiles(
    src: Tensor,
    dst: Tensor,
    length: int,
    reduction: Reduction,
    values: Tensor | None = None,
    **modes: bool,
) -> None:
    is_compacting = "COMPACT" in modes
    scanned = src if is_compacting else dst
    group, threads = _group(scanned, dst.dtype), _threads_per_tile(scanned, dst.dtype)
    span, lanes = _held(dst.dtype) * threads, VECTOR_BYTES // dst.itemsize
    tiles, columns = -(-length // span), _columns(scanned) if threads > 1 else 1
    carries = _carries(src, tiles, span, reduction) if tiles > 1 else None

    def views(box: Box) -> list[Tensor]:
        elements = (box[0], range(box[1].start * span, box[1].stop * span), box[2])
        found = [part(src, elements), dst[:, :1] if is_compacting else part(dst, elements)]
        found += [] if carries is None else [part(carries, box)]
        return found if values is None else [*found, part(values, elements)]

    room = binding_room(src.device.limits) // 4
    for box in split((src.shape[0], tiles, src.shape[2]), views):
        source, target, *others = views(box)
        vector = lanes * src.itemsize
        is_ragged = (
            vector in BUFFER_ELEMENTS
            and not any(modes.values())
            and _has_ragged_rows(source, target, lanes)
            and lanes <= length <= span - lanes + 1
        )
        loads_vectors = is_ragged or (
            vector in BUFFER_ELEMENTS and has_vectors(source[:, :lanes], 1, lanes)
        )
        stores_vectors = has_vectors(target[:, :lanes], 1, lanes)  # the last has spare bytes
        element, shift = BUFFER_ELEMENTS[vector if loads_vectors else 4]
        shader = built_in(
            "scan.cs",
            (group, 1, 1),
            **modes,
            DTYPE=dtype_macro(src.dtype),
            **item_defines(reduction),
            PRODUCT=reduction.operation == "PRODUCT",
            PAIRS=reduction.reads_pairs,
            VALUES=values is not None,
            CARRIES=tiles > 1,
            COOPERATIVE=threads > 1,
            ELEMENT=element,
            SHIFT=shift,
            LOADS_VECTORS=loads_vectors,
            STORES_VECTORS=is_ragged or stores_vectors,
            RAGGED=is_ragged,
        ).with_headers(header_for([src.dtype, dst.dtype]))
        outer, across, inner = map(len, box)
        # Flags may land anywhere, so each part of dst that fits a binding gets a dispatch.
        for first in range(0, dst.size if is_compacting else 1, room):
            target = dst[:, first : first + room] if is_compacting else target
            launch(
                shader,
                (round_up(outer * across * inner, columns) * threads, 1, 1),
                _HELD_BYTES,
                2 * VECTOR_BYTES * group * (threads > 1),
                src=_with_exponents(source, reduction.reads_pairs),
                dst=_with_exponents(target, reduction.reads_pairs),
                carries=_with_exponents(others[0], reduction.has_pairs) if tiles > 1 else None,
                values=None if values is None else others[-1],
                row=divisor(inner),
                plane=divisor(across * inner),
                jobs=outer * across * inner,
                src_length=source.shape[1],
                dst_length=target.shape[1],
                thread_shift=threads.bit_length() - 1,
                column_shift=columns.bit_length() - 1,
                first_position=box[1].start * span,
                first_place=first,
            )
