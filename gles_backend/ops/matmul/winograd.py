"""3x3 and 5x5 convolutions by Winograd's transforms: the host side of winograd.cs.

A block is a 2x2 tile of the output, and a patch is the input that it reads.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...glsl.defines import float_literal
from ...runtime.recording import allocate
from ...symbolic.sizes import typical
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import Shape, round_up
from ...tensor.tensor import Tensor
from ..axes import divisor, most_buffers
from .arguments import ACCESS_COST, Grid, OperandAccess, result_accesses, run_shader
from .product import Product

# The interpolation points for each window size, besides infinity. For 5x5, these give smaller
# rounding errors than the usual 1 and 2. Blocks stay 2x2: in a larger one, the rounding error of a
# huge pixel would reach outputs whose windows do not contain it.
_POINTS: dict[Shape, tuple[float, ...]] = {
    (3, 3): (0, 1, -1),
    (5, 5): (0, 0.625, -0.625, 1.5, -1.5),
}
_MOST_BYTES = 128 << 20  # of each transformed operand
_BINDINGS = 6
_GROUP = 128
# Costs in multiply-adds: to transform one value of a patch, block or filter, and the work that one
# compute unit could do in the time of the three extra dispatches.
_TRANSFORM_COST, _DISPATCH_COST = 34, 1_700_000


def may_apply(product: Product) -> bool:
    """Whether Winograd could suit the product, or a piece that splitting makes of it."""
    return (
        min(product.window) >= 3
        and product.stride == product.dilation == (1, 1)
        and not product.is_exact
        and most_buffers(product.dst.device.limits) >= _BINDINGS
    )


def pays(product: Product) -> bool:
    """Whether Winograd suits the product, and saves more work than its transforms cost."""
    is_plain = product.window in _POINTS and product.matrices == 1 and product.dst.dtype == FLOAT32
    if not (is_plain and may_apply(product)):
        return False
    rows, channels, blocks = product.rows, product.length("channel"), typical(_blocks(product))
    values = _values(product)
    saved = rows * (product.inner * typical(product.columns) - values * channels * blocks)
    transforms = values * ((rows + channels) * blocks + rows * channels)
    cost = _TRANSFORM_COST * transforms + _DISPATCH_COST * product.family.processors
    return saved > cost and _fits(product, rows, channels)


def axis_to_split(product: Product) -> str:
    """The axis to halve if a transformed operand would be too large, or else ""."""
    if _fits(product, max(product.rows, product.length("channel")), _blocks(product)):
        return ""
    return next(axis for axis in ("image", "y", "x") if product.length(axis) > 1)


def _values(product: Product) -> int:
    """The number of values in a patch, which is also the number of matrix products."""
    return (product.window[0] + 1) ** 2


def _matrices(points: tuple[float, ...]) -> list[str]:
    """The Toom-Cook transforms of filters, patches and products, as the shader's TRANSFORM."""
    others = [[other for other in points if other != point] for point in points]
    powers = np.vander(points, increasing=True)
    scales = [[math.prod(p - q for q in own)] for p, own in zip(points, others, strict=True)]
    filters = np.array([*powers / scales, np.eye(len(points))[-1]])
    patches = np.array([*([*np.poly(own)[::-1], 0] for own in others), np.poly(points)[::-1]])
    products = np.array([[1] * len(points) + [0], [*points, 1]])
    return [
        ", ".join(float_literal(float(x)) for x in matrix.flat)
        for matrix in (filters, patches, products)
    ]


def _blocks(product: Product) -> int:
    images, height, width = product.dst.shape[-3:]
    return images * -(-height // 2) * -(-width // 2)


def _fits(product: Product, lines: int, width: int) -> bool:
    room = min(_MOST_BYTES, product.dst.device.limits.storage_block_bytes)
    return 4 * _values(product) * round_up(lines, 4) * round_up(width, 4) <= room


def convolve(product: Product, multiply: Callable[[Product], None]) -> None:
    """`multiply` records the batch of matrix products."""
    rows, channels = product.rows, round_up(product.length("channel"), 4)
    blocks = round_up(_blocks(product), 4)
    filters, patches, products = (
        allocate((1, 1, _values(product), lines, 1, 1, width), FLOAT32)
        for lines, width in [(rows, channels), (channels, blocks), (rows, blocks)]
    )
    bare = replace(product, bias=None, residual=None, activation=None)
    of_filters, of_patches, of_products = _matrices(_POINTS[product.window])
    for name, dst, matrix in [("FILTERS", filters, of_filters), ("IMAGES", patches, of_patches)]:
        _transform(bare, dst, {name: True, "TRANSFORM": matrix}, {"dst": OperandAccess(dst)})
    multiply(Product(filters.transpose(0, 1, 2, 3, 6, 4, 5), patches, products))
    results = result_accesses(product, False)
    defines = {"PRODUCTS_SLOT": len(results) + 2, "TRANSFORM": of_products}
    _transform(product, products, defines, results)


def _transform(
    product: Product,
    matrices: Tensor,
    defines: dict[str, object],
    results: dict[str, OperandAccess],
) -> None:
    down, across = (-(-side // 2) for side in product.dst.shape[-2:])
    tiles = matrices.size // _values(product)
    uniforms = {
        "tiles": tiles,
        "per_tile_line": divisor(matrices.shape[-1]),
        "part_length": _blocks(product),
        "per_image": divisor(down * across),
        "per_line": divisor(across),
    }
    work = 2 * _values(product) * ACCESS_COST
    if "PRODUCTS_SLOT" in defines:  # at worst, it sums every block again
        uniforms["products"], work = matrices, work + 4 * product.inner
    operands = {"a": OperandAccess(product.flat_a()), "b": OperandAccess(product.b), **results}
    defines = {**defines, "SIDE": product.window[0] + 1}
    run_shader("winograd.cs", product, operands, Grid(tiles, _GROUP, work), defines, uniforms)
