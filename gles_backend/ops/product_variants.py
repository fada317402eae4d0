"""Which shader computes a product, with which tiles, and in how many parts."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ..gl.limits import Limits
from ..tensor.layout import round_up
from .product import Product

# The most terms that one invocation adds up in a row. This keeps rounding errors small, and loops
# within llvmpipe's budget.
LONGEST_SUM = 4096
MOST_PARTS = 256
FEW_ROWS = 8

_PROCESSORS = 132  # GL does not tell; a smaller GPU only gets more groups than it needs
_SOFTWARE_LANES = 8
_LOADS_TO_COMPILE_A_SUM = 2000  # on llvmpipe, shared among a hundred calls


@dataclass(frozen=True)
class Tiled:
    """matmul_tiled.cs. A group has `tile` (rows, columns), and an invocation `each`."""

    tile: tuple[int, int]
    each: tuple[int, int]
    depth: int
    parts: int = 1
    stages: int = 2

    @property
    def group(self) -> int:
        return self.tile[0] * self.tile[1] // (self.each[0] * self.each[1])

    @property
    def shared_bytes(self) -> int:
        """With room for the skew."""
        return self.stages * self.depth * (4 * sum(self.tile) + 64)

    def within(self, limits: Limits) -> Tiled | None:
        options = (self, replace(self, stages=1))
        fitting = (option for option in options if option.shared_bytes <= limits.shared_bytes)
        return next(fitting, None) if self.group <= _largest_group(limits) else None


@dataclass(frozen=True)
class Direct:
    """matmul_direct.cs. `team` invocations share the sums of one tile."""

    tile: tuple[int, int]
    depth: int
    group: int
    team: int = 1
    parts: int = 1


@dataclass(frozen=True)
class Depthwise:
    """conv2d_depthwise.cs."""

    lines: int
    group: int = 128
    parts: int = 1


Variant = Tiled | Direct | Depthwise

TILES = (
    Tiled((128, 128), (8, 8), 16),
    Tiled((64, 128), (8, 8), 8),
    Tiled((64, 64), (8, 4), 16),
    Tiled((32, 64), (4, 4), 16),
)


def choose(product: Product) -> Variant:
    device = product.dst.device
    if product.length("c") == 1 and product.has_window and (variant := _depthwise(product)):
        return variant
    if device.is_software:
        return _for_software(product)
    if product.rows <= FEW_ROWS or product.rows * product.columns <= 256:
        return _for_few_rows(product)
    tiles = (option for tile in TILES if (option := tile.within(device.limits)))
    options = (replace(tile, parts=parts) for tile in tiles for parts in _splits(product, tile))
    return min(options, key=lambda option: _microseconds(product, option))


def _largest_group(limits: Limits) -> int:
    return min(limits.group_invocations, limits.local_size[0])


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def count_tiles(product: Product, tile: tuple[int, int]) -> int:
    return product.matrices * -(-product.rows // tile[0]) * -(-product.columns // tile[1])


def _depthwise(product: Product) -> Depthwise | None:
    if product.rows > FEW_ROWS or max(product.window) > 7 or max(product.stride) > 2:
        return None
    if max(product.dilation) > 2:
        return None
    is_plenty = product.dst.device.is_software or product.dst.size >= 1 << 21
    return Depthwise(2 if is_plenty and product.inner <= 25 else 1)


def _for_software(product: Product) -> Direct:
    """The tile that needs the fewest loads, of those that repay the time to compile them."""
    tiles = [(1, 8)] if product.rows == 1 else [(4, 4), (4, 16), (16, 16), (32, 32)]

    def loads(tile: tuple[int, int]) -> int:
        invocations = round_up(count_tiles(product, tile), _SOFTWARE_LANES)
        return invocations * product.inner * sum(tile) + _LOADS_TO_COMPILE_A_SUM * math.prod(tile)

    return Direct(min(tiles, key=loads), 1, _SOFTWARE_LANES, parts=-(-product.inner // LONGEST_SUM))


def _for_few_rows(product: Product) -> Direct:
    tile = (min(_power_of_two(product.rows), FEW_ROWS), 4)
    group = min(256, _largest_group(product.dst.device.limits))
    useful = max(1024 * _PROCESSORS // count_tiles(product, tile), 1)
    turns = -(-product.inner // 4)
    if runs_along_k(product):
        team = min(_power_of_two(max(useful, 32)), _power_of_two(turns // 4), group)
    else:
        team = min(_power_of_two(useful), _power_of_two(turns // 4), group // 8)
    parts = min(useful // team, turns // (8 * team), 64)
    return Direct(tile, 4, group, team, max(parts, -(-product.inner // (team * LONGEST_SUM))))


def runs_along_k(product: Product) -> bool:
    """Whether the elements of `b` lie closest together along the inner axis."""
    steps = [
        abs(s) for n, s in zip(product.b.shape[-3:], product.b.strides[-3:], strict=True) if n > 1
    ]
    return not product.has_window and (not steps or abs(product.b.strides[-4]) < steps[-1])


def _splits(product: Product, tile: Tiled) -> list[int]:
    least = -(-product.inner // LONGEST_SUM)
    most = min(
        product.inner // (2 * tile.depth), 4 * _PROCESSORS // count_tiles(product, tile.tile)
    )
    return list(range(least, max(least, min(most, 64)) + 1))


def _microseconds(product: Product, option: Tiled) -> float:
    """A model of the time, fitted to an H100."""
    groups = count_tiles(product, option.tile) * option.parts
    length = round_up(-(-product.inner // option.parts), option.depth)
    rate = {64: 170e3, 32: 140e3, 16: 100e3}[option.each[0] * option.each[1]]
    busy = -(-groups // _PROCESSORS) * option.tile[0] * option.tile[1] * (length + 16) / rate
    latency = 0.4 * length / option.depth
    finish = 3 + option.parts * product.dst.size * 8 / 2e6 if option.parts > 1 else 0
    return math.hypot(busy, latency) + finish
