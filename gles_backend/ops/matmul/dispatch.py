"""Lowering a `Product` to dispatches: split it to fit the device, pick a variant, and launch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...runtime.launch import prefers_texels
from ...runtime.recording import allocate, deferrable
from ...runtime.split import find_cut, middle, whole
from ...runtime.tuning import tuned
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import round_up
from ...tensor.tensor import Tensor
from ..axes import divisor, has_vectors, most_buffers
from ..elementwise.loop import Input
from ..elementwise.result import Epilogue, evaluate
from ..layout.copying import broadcast_to, copy_into
from ..operands import may_overlap
from . import layers, mobile, separable, variants, winograd
from .arguments import (
    ACCESS_COST,
    Grid,
    OperandAccess,
    along_k,
    has_quads,
    result_accesses,
    right_access,
    run_shader,
    stride_of,
)
from .codes import is_packed
from .parameters import Depthwise, Direct, Mobile, Variant, Winograd
from .product import AXES, BATCH_RANK, INNER_AXES, Product
from .tiles import Tiled, count_tiles

_MOST_PARTIAL_BYTES = 64 << 20


@deferrable
def compute(product: Product) -> None:
    """Record a product of any size, whose `dst` may overlap its operands."""
    dst = product.dst
    if not dst.size:
        return
    if isinstance(product, separable.Separable):
        separable.convolve(product)
    elif any(may_overlap(t, dst) for t in product.sources):
        temporary = allocate(dst.shape, dst.dtype)
        _split(replace(product, dst=temporary))
        copy_into(temporary, dst)
    else:
        _split(product)


def most_sources(product: Product) -> int:
    """The most buffers that a shader which writes `dst` reads, however the product is split."""
    if isinstance(product, separable.Separable):
        return len(product.sources)
    addends = max(len(product.addends), 1)  # a split along k adds the partial sum as a residual
    return 2 + addends + winograd.may_apply(product)


def _split(product: Product) -> None:
    product = product.cropped()
    lengths = tuple(max(product.length(axis), 1) for axis in AXES)
    if found := find_cut(whole(lengths), product.views, math.prod(lengths)):
        axis, cut = AXES[found[0]], found[1]
    else:
        if not product.inner or not product.b.size:
            unread = allocate((), FLOAT32)
            return _finish(product, broadcast_to(unread, (1, *product.dst.shape)), 0)
        product = _oriented(product)
        variant = variants.choose(product)
        if not (axis := _axis_to_split(product, variant)):
            return _launch(product, _tuned(product, variant))
        cut = middle(product.length(axis))
    for half in product.halves(axis, cut):
        _split(half)
    return None


def _axis_to_split(product: Product, variant: Variant) -> str:
    """The axis to halve if the variant's temporaries would be too large, or else ""."""
    has_room = variant.parts * product.dst.size * 4 <= _MOST_PARTIAL_BYTES
    if variant.parts > 1 and not (has_room and variant.parts <= variants.MOST_PARTS):
        return max(INNER_AXES, key=product.length)
    if isinstance(variant, Winograd):
        return winograd.axis_to_split(product)
    return mobile.axis_to_split(product, variant) if isinstance(variant, Mobile) else ""


def _tuned(product: Product, usual: Variant) -> Variant:
    if not product.dst.device.tune:
        return usual
    candidates = (v for v in variants.candidates(product, usual) if not _axis_to_split(product, v))
    tensors = {"a": product.a, "b": product.b, "dst": product.dst, **product.addends}

    def attempt(variant: Variant, stand_ins: Sequence[Tensor]) -> None:
        changes: dict[str, Any] = dict(zip(tensors, stand_ins, strict=True))
        _launch(replace(product, **changes), variant)

    job = ("product", *tensors, product.stride, product.dilation, product.padding)
    return tuned(job, list(dict.fromkeys([usual, *candidates])), list(tensors.values()), attempt)


def _oriented(product: Product) -> Product:
    """Transpose the product if that turns few columns into few rows, or makes stores contiguous."""
    packs = product.family.packs_operands
    few = variants.MOST_UNPACKED_READS if packs else variants.FEW_ROWS
    if min(product.rows, product.columns) <= few:
        is_better = product.columns < product.rows and not layers.keeps_orientation(product)
    else:
        is_better = product.dst.strides[BATCH_RANK] == product.dst.dtype.itemsize
    product = (is_better and product.transposed()) or product
    return product.with_flat_pixels() if packs else product


def _launch(product: Product, variant: Variant) -> None:
    dst, limits = product.dst, product.dst.device.limits
    if variant.parts > 1:
        step = max(variant.depth, 4) if isinstance(variant, Tiled | Direct) else 4
        if isinstance(variant, Mobile) and variant.slides:  # its parts hold whole channels
            step = math.prod(product.window)
        if isinstance(variant, Mobile) and variant.half_run:
            step = variant.half_run
        length = round_up(-(-product.inner // variant.parts), step)
        parts = allocate((-(-product.inner // length), *dst.shape), FLOAT32)
        bare = replace(product, dst=parts[0], bias=None, residual=None, activation=None)
        _multiply(bare, variant, parts, length)
        return _finish(product, parts, parts.shape[0])
    if len(product.addends) + 3 > most_buffers(limits):
        if product.residual is not None and product.has_short_residual:
            for half in product.halves("row", product.residual.shape[BATCH_RANK]):
                _split(half)
            return None
        inputs = [Input(name, tensor, "float") for name, tensor in product.addends.items()]
        both = evaluate("bias + residual", inputs, allocate(dst.shape, FLOAT32), Epilogue())
        return _split(replace(product, bias=None, residual=both))
    return _multiply(product, variant, dst[None], product.inner)


def _multiply(product: Product, variant: Variant, parts: Tensor, length: int) -> None:
    """Sum `length` values of k into each of `parts`. `parts[0]` is the product's `dst`."""
    product = layers.with_shared_activation(product)
    uniforms = {"part_length": length, "part_stride": stride_of(parts, 0), "dst": parts}
    if isinstance(variant, Mobile):
        return mobile.multiply(product, variant, parts.shape[0], uniforms)
    if isinstance(variant, Winograd):
        return winograd.convolve(product, _split)
    a = product.flat_a()
    if isinstance(variant, Depthwise):
        depthwise = mobile.depthwise if product.family.packs_operands else _depthwise
        return depthwise(product, a, variant)
    tiles = count_tiles(product, variant.tile)
    down, across = -(-product.rows // variant.tile[0]), -(-product.columns // variant.tile[1])
    uniforms |= {"tiles": tiles, "per_matrix": divisor(down * across)}
    defines: dict[str, object] = {"DEPTH": variant.depth, "WINDOW": product.has_window}
    if isinstance(variant, Direct):
        left, right = _factors(product, a, variant.depth, variant.depth, variant.tile[0] >= 4)
        operands = {"a": left, "b": right, **result_accesses(product)}
        defines |= {
            "ROWS": variant.tile[0],
            "COLUMNS": variant.tile[1],
            "COOPERATIVE": variant.threads > 1,
            "EARLY_ADDENDS": variant.threads > 1 and product.family.has_spare_registers,
        }
        defines["B_RUNS"] = variants.has_runs_of_codes(product, variant.depth)
        uniforms |= {
            "per_tile_line": divisor(across),
            "thread_shift": variant.threads.bit_length() - 1,
        }
        for factor in "ba":
            tensor = operands[factor].tensor
            if operands[factor].width == 4 and prefers_texels(tensor) and not is_packed(tensor):
                defines[f"{factor.upper()}_TEXELS"], uniforms["gb_texels"] = True, factor
                break
        iterations = -(-length // variant.threads)
        name, invocations = "matmul_direct.cs", tiles * variant.threads
        work = (math.prod(variant.tile) + ACCESS_COST * sum(variant.tile)) * iterations
    else:
        a_depth, b_depth = (variant.depth * side // (4 * variant.group) for side in variant.tile)
        left, right = _factors(product, a, a_depth, b_depth, True)
        # B_SPREAD coalesces scalar loads, but rules out vector stores. Scalar float16 stores need
        # atomics, which cost more than uncoalesced loads.
        is_gathered = right.width == 1 and not right.is_along_k
        if has_quads(product.dst):
            is_spread = is_gathered and product.dst.dtype == FLOAT32
        else:
            is_spread = is_gathered or right.is_along_k
        operands = {"a": left, "b": right, **result_accesses(product, not is_spread)}
        defines |= {
            "TILE_ROWS": variant.tile[0],
            "TILE_COLUMNS": variant.tile[1],
            "ROWS": variant.register_tile[0],
            "COLUMNS": variant.register_tile[1],
            "SLICES": variant.slices,
            "A_SPREAD": int(left.width == 1 and not left.is_along_k),
            "B_SPREAD": int(is_spread),
        }
        uniforms["per_tile_line"] = divisor(down)
        name, invocations = "matmul_tiled.cs", tiles * variant.group
        work = math.prod(variant.register_tile) * (length + ACCESS_COST)
    grid = Grid(invocations, variant.group, work, parts.shape[0])
    return run_shader(name, product, operands, grid, defines, uniforms)


def _depthwise(product: Product, a: Tensor, variant: Depthwise) -> None:
    images, height, width = product.dst.shape[-3:]
    pixels = 1 if variant.is_wide else 4
    across, down = -(-width // pixels), -(-height // variant.lines)
    defines: dict[str, object] = {"LINES": variant.lines}
    pairs = {"WINDOW": product.window, "STRIDE": product.stride, "DILATION": product.dilation}
    for name, (y, x) in pairs.items():
        defines |= {f"{name}_X": x, f"{name}_Y": y}
    per_row = images * down * across
    tiles = product.matrices * product.rows * per_row
    uniforms = {
        "tiles": tiles,
        "per_matrix": divisor(product.rows * per_row),
        "per_tile_line": divisor(per_row),
        "per_image": divisor(down * across),
        "per_line": divisor(across),
    }
    results = result_accesses(product, width % 4 == 0 and not variant.is_wide)
    operands = {"a": OperandAccess(a), "b": OperandAccess(product.b), **results}
    grid = Grid(tiles, variant.group, pixels * variant.lines * (product.inner + 2 * ACCESS_COST))
    name = "conv2d_depthwise_wide.cs" if variant.is_wide else "conv2d_depthwise.cs"
    run_shader(name, product, operands, grid, defines, uniforms)


def _finish(product: Product, parts: Tensor, count: int) -> None:
    across = -(-product.columns // 4)
    tiles = product.matrices * product.rows * across
    uniforms = {
        "b": parts,
        "parts": count,
        "part_stride": stride_of(parts, 0),
        "tiles": tiles,
        "per_matrix": divisor(product.rows * across),
        "per_tile_line": divisor(across),
    }
    operands = {
        "b": OperandAccess(parts[0], 4 if has_quads(parts[0]) else 1),
        **result_accesses(product),
    }
    defines: dict[str, object] = {"BATCH": 2 if product.family.packs_operands else 8}
    grid = Grid(tiles, 64, 4 * ACCESS_COST * (count + len(operands)))
    run_shader("matmul_finish.cs", product, operands, grid, defines, uniforms)


def _factors(
    product: Product, a: Tensor, a_depth: int, b_depth: int, has_row_quads: bool
) -> tuple[OperandAccess, OperandAccess]:
    """The widest loads for `a` and `b`, given how many values of k an invocation reads of each."""
    if has_row_quads and has_vectors(a, BATCH_RANK, 4):
        left = OperandAccess(a, 4)
    elif 0 < abs(stride_of(a, BATCH_RANK)) < abs(stride_of(a, -1)):
        left = OperandAccess(a)
    else:
        left = along_k(a, -1, a_depth)
    return left, right_access(product, b_depth)
