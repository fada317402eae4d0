"""Which shader computes a product, with which tiles, and in how many parts."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ...gl.limits import Limits
from ...runtime.family import TileSpeed
from ...runtime.launch import prefers_texels
from ...tensor.layout import round_up
from .product import Product

# The most terms that one invocation adds up in a row. This keeps rounding errors small, and loops
# within llvmpipe's budget.
LONGEST_SUM = 4096
MOST_PARTS = 256
FEW_ROWS = 8

_FEWEST_TILE_ROWS = 16
_COMPILE_COST = 2000  # llvmpipe's time to compile one accumulator, in loads, over a hundred calls


@dataclass(frozen=True)
class Tiled:
    """matmul_tiled.cs. The (rows, columns) of a group are `tile`, and of an invocation `each`."""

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
        """With the padding that avoids bank conflicts."""
        return self.stages * self.depth * (4 * sum(self.tile) + 64)

    def within(self, limits: Limits) -> Tiled | None:
        options = (self, replace(self, stages=1))
        fitting = (option for option in options if option.shared_bytes <= limits.shared_bytes)
        return next(fitting, None) if self.group <= _largest_group(limits) else None


@dataclass(frozen=True)
class Direct:
    """matmul_direct.cs. k is split among the `team` invocations of a tile, and into `parts`."""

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


def choose(product: Product) -> Variant:
    if product.length("channel") == 1 and product.has_window and (variant := _depthwise(product)):
        return variant
    if not product.family.tiles:
        return _for_software(product)
    if product.rows <= FEW_ROWS or product.rows * product.columns <= 256:
        return _for_few_rows(product)
    return _for_gpu(product)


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
    return Depthwise(2 if not product.family.coalesces_loads and product.inner <= 25 else 1)


def _for_software(product: Product) -> Direct:
    """The tile with the least cost in loads and compile time, which grows with the tile."""
    # Four values of k at a time make vectors, and one operand can fetch those as cheap texels.
    is_deep = product.inner % 4 == 0 and prefers_texels(product.a) and prefers_texels(product.b)
    has_vector_columns = not product.has_window and (
        runs_along_k(product) or math.prod(product.dst.shape[-2:]) % 4 == 0
    )
    largest = (32, 32) if not is_deep else (16, 32) if has_vector_columns else (32, 16)
    tiles = [(1, 8)] if product.rows == 1 else [(4, 4), (4, 16), (16, 16), largest]
    compiling = _COMPILE_COST * (10 if product.dst.device.check else 1)

    def loads(tile: tuple[int, int]) -> int:
        invocations = round_up(count_tiles(product, tile), product.family.subgroup_size)
        return invocations * product.inner * sum(tile) + compiling * math.prod(tile)

    tile = min(tiles, key=loads)
    depth = 4 if is_deep and tile != (4, 4) else 1
    return Direct(tile, depth, product.family.subgroup_size, parts=-(-product.inner // LONGEST_SUM))


def _for_few_rows(product: Product) -> Direct:
    """Enough invocations to keep memory busy, in teams no larger than that needs."""
    rows = min(_power_of_two(product.rows), FEW_ROWS)
    tiles = count_tiles(product, (rows, 4))
    group = min(256, _largest_group(product.dst.device.limits))
    useful = max(1024 * product.family.processors // (tiles * rows), 1)
    if runs_along_k(product):  # a subgroup reads consecutive elements of one column
        depth, team = 4 if rows == 1 else 8, min(_power_of_two(max(useful, 32)), 128)
    else:  # a subgroup reads neighbouring columns
        is_wide = rows <= 2 and tiles > 10 * product.family.processors
        depth, team = (8, group // 8) if is_wide else (4, group // 4)
        team = min(team, _power_of_two(useful * rows))
    team = min(team, _power_of_two(product.inner // 16))
    parts = min(256 * product.family.processors // (tiles * team), product.inner // (64 * team), 64)
    least = -(-product.inner // (team * LONGEST_SUM))
    return Direct((rows, 4), depth, group, team, max(parts, least))


def runs_along_k(product: Product) -> bool:
    """Whether the elements of `b` lie closest together along the inner axis."""
    steps = [
        abs(s) for n, s in zip(product.b.shape[-3:], product.b.strides[-3:], strict=True) if n > 1
    ]
    return not product.has_window and (not steps or abs(product.b.strides[-4]) < steps[-1])


def _for_gpu(product: Product) -> Tiled:
    """The tile and the number of parts that should take the least time."""
    times = {}
    # The tile with the fewest rows wins if reading b takes the time, which the speeds leave out.
    is_streaming = product.rows <= _FEWEST_TILE_ROWS and product.b.size >= 1 << 22
    least = -(-product.inner // LONGEST_SUM)
    for tile, each, depth, speed in product.family.tiles:
        fits = 2 * math.prod(each) <= product.family.registers  # accumulators may take half
        suits = fits and (tile[0] == _FEWEST_TILE_ROWS) == is_streaming
        if suits and (option := Tiled(tile, each, depth).within(product.dst.device.limits)):
            tiles = count_tiles(product, option.tile)
            most = min(
                product.inner // (2 * option.depth), 4 * product.family.processors // tiles, 64
            )
            for parts in range(least, max(least, most) + 1):
                times[option, parts] = _microseconds(product, option, speed, tiles, parts)
    option, parts = min(times, key=times.__getitem__)
    return replace(option, parts=parts)


def _microseconds(
    product: Product, option: Tiled, speed: TileSpeed, tiles: int, parts: int
) -> float:
    groups = -(-tiles * parts // product.family.processors)
    gathering = 1 + product.has_window * 6.5 / option.tile[0]
    length = round_up(-(-product.inner // parts), option.depth) * gathering + speed.overhead
    busy = groups * math.prod(option.tile) * length / speed.rate
    waiting = -(-groups // speed.resident) * length * speed.latency
    finishing = 5.7 + parts * product.dst.size / 1e6 if parts > 1 else 0
    return math.hypot(busy, waiting) + finishing
