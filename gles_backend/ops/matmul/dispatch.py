"""The host's half of shaders/ops/matmul/product.h: from a product to its dispatches."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from ...glsl.shader import built_in
from ...runtime.launch import launch, prefers_texels
from ...runtime.plan import allocate
from ...runtime.split import find_cut, middle, whole
from ...tensor import views
from ...tensor.access import layout_of, with_layout
from ...tensor.binding import binding_range
from ...tensor.dtypes import FLOAT32, dtype_macro
from ...tensor.layout import round_up
from ...tensor.tensor import Tensor
from ..activation import activation_defines, activation_uniforms
from ..axes import divisor, has_vectors
from ..elementwise.loop import Input
from ..elementwise.result import Epilogue, evaluate
from ..layout.copying import broadcast_to, copy, copy_into
from ..operands import BUFFER_ELEMENTS, may_overlap
from . import variants
from .product import AXES, BATCH_RANK, INNER_AXES, Product
from .variants import Depthwise, Direct, Tiled

_MOST_PARTIAL_BYTES = 64 << 20


@dataclass(frozen=True)
class _Access:
    """How a shader reaches an operand: its X_WIDTH and X_ALONG_K."""

    tensor: Tensor
    width: int = 1
    is_along_k: bool = False


def compute(product: Product) -> None:
    """Record a product of any size, whose `dst` may overlap its operands."""
    dst = product.dst
    if not dst.size:
        return
    if any(may_overlap(t, dst) for t in (product.a, product.b, *product.addends.values())):
        apart = allocate(dst.shape, dst.dtype)
        _split(replace(product, dst=apart))
        copy_into(apart, dst)
    else:
        _split(product)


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
        has_room = variant.parts * product.dst.size * 4 <= _MOST_PARTIAL_BYTES
        if variant.parts == 1 or (has_room and variant.parts <= variants.MOST_PARTS):
            return _launch(product, variant)
        axis = max(INNER_AXES, key=product.length)
        cut = middle(product.length(axis))
    for half in product.halves(axis, cut):
        _split(half)
    return None


def _oriented(product: Product) -> Product:
    """Transposed if that gives few rows instead of few columns, or makes stores contiguous."""
    if min(product.rows, product.columns) <= variants.FEW_ROWS:
        is_better = product.columns < product.rows
    else:
        is_better = product.dst.strides[BATCH_RANK] == product.dst.dtype.itemsize
    return (is_better and product.transposed()) or product


def _launch(product: Product, variant: variants.Variant) -> None:
    dst, limits = product.dst, product.dst.device.limits
    flat = (*product.a.shape[:-3], 1, 1, product.inner)
    if not views.reshape(layout_of(product.a), flat):
        product = replace(product, a=copy(product.a))
    if variant.parts > 1:
        step = variant.depth if isinstance(variant, Tiled) else 4
        length = round_up(-(-product.inner // variant.parts), step)
        parts = allocate((-(-product.inner // length), *dst.shape), FLOAT32)
        bare = replace(product, dst=parts[0], bias=None, residual=None, activation=None)
        _multiply(bare, variant, parts, length)
        return _finish(product, parts, len(parts))
    if len(product.addends) + 3 > min(limits.storage_blocks, limits.storage_bindings):
        inputs = [Input(name, tensor, "float") for name, tensor in product.addends.items()]
        both = evaluate("bias + residual", inputs, allocate(dst.shape, FLOAT32), Epilogue())
        return _split(replace(product, bias=None, residual=both))
    return _multiply(product, variant, dst[None], product.inner)


def _multiply(product: Product, variant: variants.Variant, parts: Tensor, length: int) -> None:
    """Sum `length` values of k into each of `parts`, of which the first is the product's `dst`."""
    a = product.a.reshape(*product.a.shape[:-3], 1, 1, product.inner)
    uniforms = {"part_length": length, "part_stride": _stride(parts, 0), "dst": parts}
    if isinstance(variant, Depthwise):
        return _depthwise(product, a, variant)
    tiles = variants.count_tiles(product, variant.tile)
    down, across = -(-product.rows // variant.tile[0]), -(-product.columns // variant.tile[1])
    uniforms |= {"tiles": tiles, "per_matrix": divisor(down * across)}
    defines: dict[str, object] = {"DEPTH": variant.depth, "WINDOW": product.has_window}
    if isinstance(variant, Direct):
        left, right = _factors(product, a, variant.depth, variant.depth, variant.tile[0] >= 4)
        operands = {"a": left, "b": right, **_results(product)}
        defines |= {"ROWS": variant.tile[0], "COLUMNS": variant.tile[1], "TEAMS": variant.team > 1}
        uniforms |= {"per_tile_line": divisor(across), "team_shift": variant.team.bit_length() - 1}
        for factor in "ba":
            if operands[factor].width == 4 and prefers_texels(operands[factor].tensor):
                defines[f"{factor.upper()}_TEXELS"], uniforms["gb_texels"] = True, factor
                break
        name, invocations = "matmul_direct.cs", tiles * variant.team
    else:
        a_depth, b_depth = (variant.depth * side // (4 * variant.group) for side in variant.tile)
        left, right = _factors(product, a, a_depth, b_depth, True)
        # Single float16 values are stored by atomics, which cost more than scattered loads.
        is_packed = product.dst.dtype != FLOAT32 and _has_quads(product.dst)
        is_spread = right.width == 1 and not right.is_along_k and not is_packed
        operands = {"a": left, "b": right, **_results(product, not is_spread)}
        defines |= {
            "TILE_ROWS": variant.tile[0],
            "TILE_COLUMNS": variant.tile[1],
            "ROWS": variant.each[0],
            "COLUMNS": variant.each[1],
            "STAGES": variant.stages,
            "A_SPREAD": int(left.width == 1 and not left.is_along_k),
            "B_SPREAD": int(is_spread),
        }
        uniforms["per_tile_line"] = divisor(down)
        name, invocations = "matmul_tiled.cs", tiles * variant.group
    size = (invocations, len(parts))
    return _dispatch(name, product, operands, variant.group, size, defines, uniforms)


def _depthwise(product: Product, a: Tensor, variant: Depthwise) -> None:
    images, height, width = product.dst.shape[-3:]
    across, down = -(-width // 4), -(-height // variant.lines)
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
    operands = {"a": _Access(a), "b": _Access(product.b), **_results(product, width % 4 == 0)}
    size = (tiles, 1)
    _dispatch("conv2d_depthwise.cs", product, operands, variant.group, size, defines, uniforms)


def _finish(product: Product, parts: Tensor, count: int) -> None:
    across = -(-product.columns // 4)
    tiles = product.matrices * product.rows * across
    uniforms = {
        "b": parts,
        "parts": count,
        "part_stride": _stride(parts, 0),
        "tiles": tiles,
        "per_matrix": divisor(product.rows * across),
        "per_tile_line": divisor(across),
    }
    operands = {"b": _Access(parts[0], 4 if _has_quads(parts[0]) else 1), **_results(product)}
    _dispatch("matmul_finish.cs", product, operands, 64, (tiles, 1), {}, uniforms)


def _dispatch(
    name: str,
    product: Product,
    operands: dict[str, _Access],
    group: int,
    size: tuple[int, int],
    defines: dict[str, object],
    uniforms: dict[str, Any],
) -> None:
    """`uniforms` replace those that follow from the product."""
    *batch, _, _, height, width = product.dst.shape
    defines = {**defines, **activation_defines(product.activation)}
    arguments: dict[str, Any] = {
        "per_batch": [divisor(batch[1] * batch[2]), divisor(batch[2])],
        "per_image": divisor(height * width),
        "per_line": divisor(width),
        "per_channel": divisor(math.prod(product.window)),
        "per_window_line": divisor(product.window[1]),
        "stride": product.stride[::-1],
        "dilation": product.dilation[::-1],
        "padding": product.padding[::-1],
        "image_size": product.b.shape[:-3:-1],
        "dst_size": (width, height),
        "rows": product.rows,
        "columns": product.columns,
        "inner": product.inner,
        **activation_uniforms(product.activation),
    }
    for operand, access in operands.items():
        tensor, prefix = access.tensor, operand.upper()
        itemsize = tensor.dtype.itemsize
        defines[f"{prefix}_DTYPE"] = dtype_macro(tensor.dtype)
        defines[f"{prefix}_ELEMENT"] = BUFFER_ELEMENTS[max(access.width * itemsize, 4)][0]
        defines[f"{prefix}_WIDTH"] = access.width
        defines[f"{prefix}_ALONG_K"] = access.is_along_k
        strides = [_stride(tensor, axis) for axis in range(tensor.ndim)]
        first = (layout_of(tensor).offset - binding_range(layout_of(tensor)).start) // itemsize
        arguments[operand] = tensor
        arguments[f"{operand}_view"] = {
            "batch": (*strides[:BATCH_RANK], first),
            "row": strides[BATCH_RANK],
            "pixel": strides[:BATCH_RANK:-1],
        }
    for slot, operand in enumerate(product.addends, len(operands) - len(product.addends)):
        defines[f"{operand.upper()}_SLOT"] = slot
    launch(built_in(name, (group, 1, 1), **defines), (*size, 1), **{**arguments, **uniforms})


def _stride(tensor: Tensor, axis: int) -> int:
    return tensor.strides[axis] // tensor.dtype.itemsize if tensor.shape[axis] > 1 else 0


def _has_quads(tensor: Tensor) -> bool:
    """Whether the columns, which the last three axes make up, come in vectors of four."""
    layout = layout_of(tensor)
    shape, strides = zip(*layout.view(layout.shape[-3:], layout.strides[-3:]).axes, strict=True)
    merged = layout.view((*layout.shape[:-3], *shape), (*layout.strides[:-3], *strides))
    return has_vectors(with_layout(tensor, merged), -1, 4)


def _factors(
    product: Product, a: Tensor, a_depth: int, b_depth: int, has_row_quads: bool
) -> tuple[_Access, _Access]:
    """The widest accesses for `a` and `b`, given how many values of k an invocation takes."""

    def along_k(tensor: Tensor, axis: int, depth: int) -> _Access:
        widths = (w for w in (4, 2) if depth % w == 0 and has_vectors(tensor, axis, w))
        return _Access(tensor, next(widths, 1), True)

    if has_row_quads and has_vectors(a, BATCH_RANK, 4):
        left = _Access(a, 4)
    elif 0 < abs(_stride(a, BATCH_RANK)) < abs(_stride(a, -1)):
        left = _Access(a)
    else:
        left = along_k(a, -1, a_depth)
    b = product.b
    if variants.runs_along_k(product):
        return left, along_k(b, BATCH_RANK, b_depth)
    return left, _Access(b, 4 if not product.has_window and _has_quads(b) else 1)


def _results(product: Product, has_quads: bool = True) -> dict[str, _Access]:
    """The accesses for `dst` and the addends. With `has_quads`, a quad's columns are neighbours."""
    accesses = {}
    for name, tensor in {"dst": product.dst, **product.addends}.items():
        if name != "dst" and not any(_stride(tensor, axis) for axis in (-3, -2, -1)):
            accesses[name] = _Access(tensor, 0)
        else:
            accesses[name] = _Access(tensor, 4 if has_quads and _has_quads(tensor) else 1)
    return accesses
