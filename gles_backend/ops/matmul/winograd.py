"""3x3 convolutions by Winograd's F(2x2, 3x3): the host's half of winograd.cs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ...runtime.recording import allocate
from ...symbolic.sizes import typical
from ...tensor.dtypes import FLOAT32
from ...tensor.layout import round_up
from ...tensor.tensor import Tensor
from ..axes import divisor
from .arguments import ACCESS_COST, Grid, OperandAccess, result_accesses, run_shader
from .product import Product

_MATRICES = 16
_MOST_BYTES = 128 << 20  # of each transformed operand
_BINDINGS = 6
_GROUP = 128
# In multiply-adds: transforming one patch, block or filter, and each processor's share of the time
# that three more dispatches take.
_TRANSFORM_COST, _DISPATCH_COST = 550, 1_700_000


def may_serve(product: Product) -> bool:
    """Whether it could suit the product, or a part of it."""
    limits = product.dst.device.limits
    return (
        min(product.window) >= 3
        and product.stride == product.dilation == (1, 1)
        and not product.is_exact
        and min(limits.storage_blocks, limits.storage_bindings) >= _BINDINGS
    )


def pays(product: Product) -> bool:
    """Whether it suits the product, and saves more multiplications than its transforms cost."""
    is_plain = (*product.window, product.matrices) == (3, 3, 1) and product.dst.dtype == FLOAT32
    if not (is_plain and may_serve(product)):
        return False
    rows, channels, blocks = product.rows, product.length("channel"), typical(_blocks(product))
    saved = rows * channels * (9 * typical(product.columns) - _MATRICES * blocks)
    transforms = (rows + channels) * blocks + rows * channels
    cost = _TRANSFORM_COST * transforms + _DISPATCH_COST * product.family.processors
    return saved > cost and _fits(product, rows, channels)


def axis_past_room(product: Product) -> str:
    """The axis to halve if a transformed operand would be too large, or else ""."""
    if _fits(product, max(product.rows, product.length("channel")), _blocks(product)):
        return ""
    return next(axis for axis in ("image", "y", "x") if product.length(axis) > 1)


def _blocks(product: Product) -> int:
    images, height, width = product.dst.shape[-3:]
    return images * -(-height // 2) * -(-width // 2)


def _fits(product: Product, lines: int, width: int) -> bool:
    room = min(_MOST_BYTES, product.dst.device.limits.storage_block_bytes)
    return 4 * _MATRICES * round_up(lines, 4) * round_up(width, 4) <= room


def convolve(product: Product, multiply: Callable[[Product], None]) -> None:
    """`multiply` records the batch of matrix products."""
    rows, channels = product.rows, round_up(product.length("channel"), 4)
    blocks = round_up(_blocks(product), 4)
    filters, patches, products = (
        allocate((1, 1, _MATRICES, lines, 1, 1, width), FLOAT32)
        for lines, width in [(rows, channels), (channels, blocks), (rows, blocks)]
    )
    bare = replace(product, bias=None, residual=None, activation=None)
    _transform(bare, filters, {"FILTERS": True}, {"dst": OperandAccess(filters)})
    _transform(bare, patches, {"IMAGES": True}, {"dst": OperandAccess(patches)})
    multiply(Product(filters.transpose(0, 1, 2, 3, 6, 4, 5), patches, products))
    results = result_accesses(product, False)
    _transform(product, products, {"PRODUCTS_SLOT": len(results) + 2}, results)


def _transform(
    product: Product,
    matrices: Tensor,
    defines: dict[str, object],
    results: dict[str, OperandAccess],
) -> None:
    a = product.a.reshape(*product.a.shape[:-3], 1, 1, product.inner)
    down, across = (-(-side // 2) for side in product.dst.shape[-2:])
    tiles = matrices.size // _MATRICES
    uniforms = {
        "tiles": tiles,
        "per_tile_line": divisor(matrices.shape[-1]),
        "part_length": _blocks(product),
        "per_image": divisor(down * across),
        "per_line": divisor(across),
    }
    work = 2 * _MATRICES * ACCESS_COST
    if "PRODUCTS_SLOT" in defines:  # at worst, it sums every block again
        uniforms["products"], work = matrices, work + 4 * product.inner
    operands = {"a": OperandAccess(a), "b": OperandAccess(product.b), **results}
    run_shader("winograd.cs", product, operands, Grid(tiles, _GROUP, work), defines, uniforms)
