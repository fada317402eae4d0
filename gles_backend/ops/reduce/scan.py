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
from ...tensor.dtypes import INT32, DType, dtype_macro
from ...tensor.layout import VECTOR_BYTES
from ...tensor.tensor import Tensor
from ..axes import binding_room, divisor, group_size, has_vectors, take
from ..elementwise.formula import as_dtype
from ..layout.copying import fill
from ..operands import BUFFER_ELEMENTS
from ..wide import glsl_type, header_for
from ..window.pad import pad_axes
from .passes import Reduction, accumulator_defines, reduce_into
from .products import running_products
from .reduce import accumulator

_HELD_BYTES = 64  # of results for each invocation, as in the shader
_VECTORS = {"float": "vec4", "int": "ivec4", "uint": "uvec4"}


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
    if not (is_product and x.size and dtype.kind in "fc"):
        return _accumulate(x, axis, dtype, is_product, has_initial)
    rows = as_dtype(x, dtype).reshape(views.around(x.shape, axis))
    out = running_products(rows, lambda y, multiplies: _accumulate(y, 2, y.dtype, multiplies))
    out = pad_axes(out, 1.0, pads=((0, 0), (1, 0), (0, 0))) if has_initial else out
    return out.reshape(*x.shape[:axis], -1, *x.shape[axis + 1 :])


def _accumulate(
    x: Tensor,
    axis: int,
    dtype: DType,
    is_product: bool,
    has_initial: bool = False,
) -> Tensor:
    shape = (*x.shape[:axis], x.shape[axis] + has_initial, *x.shape[axis + 1 :])
    out = allocate(shape, dtype)
    if not x.size:
        fill(int(is_product), out)
        return out
    src, dst = x.reshape(views.around(x.shape, axis)), out.reshape(views.around(shape, axis))
    reach = _held(dtype) * _threads_per_tile(dst, dtype) * max(abs(src.strides[1]), dst.strides[1])
    if reach > binding_room(x.device.limits) and (dst.shape[2] > 1 or not _is_dense(src)):
        rows = src.transpose(0, 2, 1).copy()  # so that a tile fits a binding
        dst.transpose(0, 2, 1)[...] = _accumulate(rows, 2, dtype, is_product, has_initial)
    else:
        _scan_tiles(src, dst, dst.shape[1], is_product, EXCLUSIVE=has_initial)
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
        _scan_tiles(
            src, out[None, :, None], flags.size, False, chosen, EXCLUSIVE=True, COMPACT=True
        )
    return out


def _is_dense(src: Tensor) -> bool:
    return src.strides[1] == src.dtype.itemsize


def _held(dtype: DType) -> int:
    return _HELD_BYTES // dtype.itemsize


def _group(src: Tensor) -> int:
    """A larger one is slower, but worth it where a row then fits one tile."""
    if src.itemsize == 8:  # which takes twice the shared memory
        return group_size(src, 256 if src.device.limits.shared_bytes >= 32 << 10 else 128)
    is_roomy, held = src.device.limits.shared_bytes >= 32 << 10, _held(INT32)
    return group_size(src, 512 if is_roomy and 256 * held < src.shape[1] <= 512 * held else 256)


def _threads_per_tile(src: Tensor, dtype: DType) -> int:
    """Invocations share a tile only where its elements are neighbours in memory."""
    _, length, inner = src.shape
    if inner > 1 or not family_of(src.device).shared_memory_pays:
        return 1
    most = min(_group(src), binding_room(src.device.limits) // (2 * _HELD_BYTES))
    return 1 << min(((length - 1) // _held(dtype)).bit_length(), most.bit_length() - 1)


def _carries(src: Tensor, tiles: int, span: int, dtype: DType, is_product: bool) -> Tensor:
    """What comes before each tile. The last one, which may be short, comes before none."""
    outer, _, inner = src.shape
    whole = src[:, : (tiles - 1) * span].reshape(outer, tiles - 1, span, inner)
    totals = allocate((outer, tiles - 1, inner), dtype)
    reduction = Reduction("PRODUCT" if is_product else "SUM", dtype)
    reduce_into(whole.transpose(0, 1, 3, 2), totals, reduction)
    return _accumulate(totals, 1, dtype, is_product, has_initial=True)


def _scan_tiles(
    src: Tensor,
    dst: Tensor,
    length: int,
    is_product: bool,
    values: Tensor | None = None,
    **modes: bool,
) -> None:
    is_compacting = "COMPACT" in modes
    scanned = src if is_compacting else dst
    group, threads = _group(scanned), _threads_per_tile(scanned, dst.dtype)
    span, lanes = _held(dst.dtype) * threads, VECTOR_BYTES // dst.itemsize
    tiles = -(-length // span)
    carries = _carries(src, tiles, span, dst.dtype, is_product) if tiles > 1 else None

    def views(box: Box) -> list[Tensor]:
        elements = (box[0], range(box[1].start * span, box[1].stop * span), box[2])
        found = [part(src, elements), dst[:, :1] if is_compacting else part(dst, elements)]
        found += [] if carries is None else [part(carries, box)]
        return found if values is None else [*found, part(values, elements)]

    room = binding_room(src.device.limits) // 4
    for box in split((src.shape[0], tiles, src.shape[2]), views):
        source, target, *others = views(box)
        vector = lanes * src.itemsize
        loads_vectors = vector in BUFFER_ELEMENTS and has_vectors(source[:, :lanes], 1, lanes)
        element, shift = BUFFER_ELEMENTS[vector if loads_vectors else 4]
        shader = built_in(
            "scan.cs",
            (group, 1, 1),
            **modes,
            DTYPE=dtype_macro(src.dtype),
            **accumulator_defines("PRODUCT" if is_product else "SUM", dst.dtype),
            Quad=_VECTORS.get(glsl_type(dst.dtype), False),
            PRODUCT=is_product,
            VALUES=values is not None,
            CARRIES=tiles > 1,
            COOPERATIVE=threads > 1,
            ELEMENT=element,
            SHIFT=shift,
            LOADS_VECTORS=loads_vectors,
            STORES_VECTORS=has_vectors(target[:, :lanes], 1, lanes),  # the last has spare bytes
        ).with_headers(header_for([src.dtype, dst.dtype]))
        outer, across, inner = map(len, box)
        # Flags may land anywhere, so each part of dst that fits a binding gets a dispatch.
        for first in range(0, dst.size if is_compacting else 1, room):
            target = dst[:, first : first + room] if is_compacting else target
            launch(
                shader,
                (outer * across * inner * threads, 1, 1),
                _HELD_BYTES,
                8 * dst.itemsize * group * (threads > 1),
                src=source,
                dst=target,
                carries=None if carries is None else others[0],
                values=None if values is None else others[-1],
                row=divisor(inner),
                plane=divisor(across * inner),
                jobs=outer * across * inner,
                src_length=source.shape[1],
                dst_length=target.shape[1],
                thread_shift=threads.bit_length() - 1,
                first_position=box[1].start * span,
                first_place=first,
            )
