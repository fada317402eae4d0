"""Products on phones and boards: packing their operands, and launching their shaders."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from ...glsl.probes import converts_halves_exactly
from ...runtime.recording import allocate
from ...tensor import views
from ...tensor.access import layout_of, with_layout
from ...tensor.dtypes import FLOAT16, FLOAT32, DType
from ...tensor.layout import Shape, round_up
from ...tensor.tensor import Tensor
from ..axes import divisor, has_vectors
from .arguments import (
    ACCESS_COST,
    Grid,
    OperandAccess,
    in_vectors,
    result_accesses,
    right_access,
    run_shader,
    stride_of,
)
from .codes import find_reader
from .parameters import Depthwise, Mobile
from .product import A_AXES, BATCH_AXES, BATCH_RANK, INNER_AXES, Product

_MOST_PACKED_BYTES = 32 << 20
_PACKED_AT_ONCE = 8  # values of k per invocation, which amortizes its index arithmetic


def multiply(product: Product, variant: Mobile, parts: int, uniforms: dict[str, Any]) -> None:
    """Pack the operands and launch matmul_mobile.cs. `uniforms` describe the split of k."""
    defines: dict[str, object] = {"ROWS": variant.rows, "PANELS": True}
    if variant.slides:
        defines |= {"WINDOW_X": product.window[1]} if variant.half_run else _window_defines(product)
    if variant.packs_b:
        right = OperandAccess(_packed_b(product, variant), 4)
    else:
        right = _right(product, 16 // variant.rows)
        defines["WINDOW"] = product.has_window
    if variant.reads_codes and find_reader(product.a):  # autotuning's dummy `a` is not quantized
        left = OperandAccess(product.flat_a(), 4, True)
    else:
        panels = _as_panels(product, variant)
        panels = _packed_a(product, variant) if panels is None else panels
        left = OperandAccess(panels, variant.rows if panels.dtype == FLOAT16 else 4)
    height, width = product.window if variant.slides else (1, 1)
    if variant.half_run:
        # The index into `b_steps` after each k: 0 for the next tap, 1 for a line, 2 for a channel.
        ways = ([0] * (width - 1) + [1]) * height
        ways = [*ways[:-1], 2] * (variant.half_run // len(ways))
        defines["HALF_RUN"] = " ".join(f"STEP({way})" for way in ways)
    plane, line = (stride_of(right.tensor, axis) // 4 for axis in (BATCH_RANK, -2))
    line *= product.dilation[0]
    back = (width - 1) * plane if variant.half_run else 0
    uniforms = uniforms | {
        "a_step": stride_of(left.tensor, -1) // left.width,
        "b_steps": (plane, line - back, plane - (height - 1) * line),
        "one_and_zero": (1.0, 0.0),
    }
    operands = {"a": left, "b": right, **_results(product)}
    places = _places(product.dst.shape, -(-product.rows // variant.rows), variant.strip)
    work = 4 * variant.rows * (uniforms["part_length"] + ACCESS_COST * len(operands))
    grid = Grid(places["tiles"], product.family.product_group, work, parts)
    run_shader("matmul_mobile.cs", product, operands, grid, defines, uniforms | places)


def depthwise(product: Product, a: Tensor, variant: Depthwise) -> None:
    width = 4 if has_vectors(product.b) else 1
    defines = {**_window_defines(product), "SKIPPED": -product.padding[1] % width}
    if max(product.window) <= 3 and product.stride[0] == product.dilation[0] == 1:
        defines["WINDOW_Y"] = product.window[0]
    operands = {"a": OperandAccess(a), "b": OperandAccess(product.b, width), **_results(product)}
    bands = -(-product.length("y") // variant.lines)
    uniforms = _places((*product.dst.shape[:-2], bands, product.length("x")), product.rows, 16)
    uniforms["part_length"] = lines = -(-product.length("y") // bands)
    work = 4 * lines * ACCESS_COST * (product.inner + len(operands))
    grid = Grid(uniforms["tiles"], variant.group, work)
    run_shader("conv2d_depthwise_mobile.cs", product, operands, grid, defines, uniforms)


def axis_to_split(product: Product, variant: Mobile) -> str:
    """The axis to halve if a packed operand would be too large, or else ""."""
    room = min(_MOST_PACKED_BYTES, product.dst.device.limits.storage_block_bytes)
    panels: Shape = (round_up(product.rows, variant.rows), product.inner)
    packs_a = _as_panels(product, variant) is None
    copies = [(product.a, panels, A_AXES[BATCH_RANK:])] if packs_a else []
    if variant.packs_b:
        copies.append(
            (product.b, _packed_b_shape(product, variant), ("image", "y", "x", *INNER_AXES))
        )
    for tensor, shape, axes in copies:
        batch = dict(zip(BATCH_AXES, _distinct(tensor).shape, strict=False))
        if math.prod((*batch.values(), *shape)) * _packed_dtype(tensor, variant).itemsize > room:
            lengths = batch | {axis: product.length(axis) for axis in axes}
            # Halving k is the last resort, since the halves pass their sums through memory.
            return max(lengths, key=lambda n: (n not in INNER_AXES and lengths[n] > 64, lengths[n]))
    return ""


def _window_defines(product: Product) -> dict[str, object]:
    return {
        "WINDOW_X": product.window[1],
        "STRIDE_X": product.stride[1],
        "DILATION_X": product.dilation[1],
    }


def _results(product: Product) -> dict[str, OperandAccess]:
    return result_accesses(product, product.length("x") % 4 == 0)


def _right(product: Product, depth: int) -> OperandAccess:
    if not product.has_window and (quads := in_vectors(product.b, -1, 4)) is not None:
        return OperandAccess(quads, 4)
    access = right_access(product, depth)
    return access if access.is_along_k else OperandAccess(product.b)


def _places(shape: Shape, blocks: int, most: int) -> dict[str, Any]:
    """The uniforms of `find_place` in mobile.h, for strips of at most `most` quads.

    `shape` is that of the result, and `blocks` is the number of blocks of rows.
    """
    images, height, width = shape[-3:]
    across = -(-width // 4)
    quads = images * height * across
    strips = -(-quads // most)
    strip = -(-quads // strips)
    return {
        "tiles": math.prod(shape[:BATCH_RANK]) * strips * blocks * strip,
        "columns": quads,
        "per_matrix": divisor(strips * blocks * strip),
        "per_tile_line": divisor(blocks * strip),
        "per_strip": divisor(strip),
        "per_image": divisor(height * across),
        "per_line": divisor(across),
    }


def _distinct(tensor: Tensor) -> Tensor:
    """Cut each broadcast batch axis to length 1, so that a repeated matrix is packed once."""
    return tensor[tuple(slice(None if step else 1) for step in tensor.strides[:BATCH_RANK])]


def _packed_dtype(tensor: Tensor, variant: Mobile) -> DType:
    """float16 is widened while packing if converting it takes integer code, too slow for a loop."""
    is_kept = tensor.dtype == FLOAT16 and (
        variant.half_run or converts_halves_exactly(tensor.device)
    )
    return tensor.dtype if is_kept else FLOAT32


def _as_panels(product: Product, variant: Mobile) -> Tensor | None:
    """The view that `_packed_a` would give, if `a` is already contiguous along its rows' axis."""
    a = product.a
    flat = views.reshape(layout_of(a), (*a.shape[:-3], product.inner))
    if not flat or flat.strides[-1] <= 0 or find_reader(a) or a.dtype != _packed_dtype(a, variant):
        return None
    if (whole := in_vectors(with_layout(a, flat), BATCH_RANK, variant.rows)) is None:
        return None
    panels = whole.reshape(*a.shape[:BATCH_RANK], -1, 1, variant.rows, product.inner)
    return panels.transpose(0, 1, 2, 5, 4, 3, 6)


def _packed_a(product: Product, variant: Mobile) -> Tensor:
    """Pack `a` into panels, and view them with the axes (batch, row in its panel, 1, panel, k)."""
    a, rows, inner = _distinct(product.a), variant.rows, product.inner
    panels = -(-product.rows // rows)
    packed = allocate((*a.shape[:BATCH_RANK], panels, inner, 1, rows), _packed_dtype(a, variant))
    flat = a.reshape(*a.shape[:-3], inner, 1, 1)
    matrix = flat.transpose(0, 1, 2, 4, 5, 6, 3)
    dst = packed.transpose(0, 1, 2, 4, 5, 3, 6)
    _pack(Product(flat, matrix, matrix), dst, (*matrix.shape[:-1], panels * rows), rows // 4)
    return packed.transpose(0, 1, 2, 6, 5, 3, 4)


def _packed_b_shape(product: Product, variant: Mobile) -> Shape:
    images, height, width = product.dst.shape[-3:]
    if not variant.slides:
        return product.inner, images, height, round_up(width, 4)
    height, reach = product.reach((height, round_up(width, 4)))
    if variant.half_run:
        return product.length("channel") * product.window[1], images, height, round_up(width, 4)
    return product.length("channel"), images, height, round_up(reach, 4)


def _packed_b(product: Product, variant: Mobile) -> Tensor:
    b = _distinct(product.b)
    shape = (*b.shape[:BATCH_RANK], *_packed_b_shape(product, variant))
    packed = allocate(shape, _packed_dtype(b, variant))
    if variant.slides and variant.half_run:  # im2col along x alone
        line, stride = product.a[..., :1, :], (1, product.stride[1])
        source = Product(
            line, b, packed, stride=stride, dilation=product.dilation, padding=product.padding
        )
    elif variant.slides:  # a window of one tap copies the image with its padding
        source = Product(product.a[..., :1, :1], b, packed, padding=product.padding)
    else:
        source = replace(product, b=b, dst=packed[..., : product.length("x")])
    # If `b` is contiguous along k, narrow strips coalesce a subgroup's loads as well as its stores.
    _pack(source, packed, shape, 4 if source.runs_along_k else 16)
    return packed


def _pack(source: Product, dst: Tensor, shape: Shape, strip: int) -> None:
    """Copy the right matrix of `source`, padded to `shape`, into `dst`.

    If `dst` has another shape, it holds panels, and each strip of columns fills one of them.
    """
    places = _places(shape, -(-source.inner // _PACKED_AT_ONCE), strip)
    strip_stride = 4 * places["per_strip"][0] if dst.shape == shape else stride_of(dst, -2)
    uniforms = {**places, "part_length": _PACKED_AT_ONCE, "part_stride": strip_stride}
    operands = {"b": _right(source, 4), "dst": OperandAccess(dst, 4)}
    source = replace(source, bias=None, residual=None, activation=None)
    grid = Grid(places["tiles"], source.family.largest_group, 8 * _PACKED_AT_ONCE * ACCESS_COST)
    defines: dict[str, object] = {"WINDOW": source.has_window}
    run_shader("matmul_pack.cs", source, operands, grid, defines, uniforms)
