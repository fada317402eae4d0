"""The tile sizes of matmul_tiled.cs, and a cost model that ranks them for a product."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ...gl.limits import Limits
from ...runtime.family import TileSpeed
from ...symbolic.sizes import typical
from ...tensor.layout import round_up
from .product import Product

# These costs were fitted to timings, together with the family's `TileSpeed`s. The first two are
# what it costs, in multiply-adds, to load one element of `b` under a window or without vec4 loads.
# The third is what it costs, in steps of k, to store one result without vec4 stores.
_TAP_COST, _ELEMENT_COST, _STORE_COST = 10.5, 4.4, 0.25
# The microseconds that split-K's second dispatch takes: a fixed time, and one for each partial sum.
_FINISH, _FINISH_EACH = 5.4, 1.5e-6
# Operands with more elements than the first number miss the cache. That raises the latency, unless
# the result's rows and columns both reach the second number, so that many tiles share each load.
CACHED_ELEMENTS, _SHARED_FROM = 8_000_000, 65
# With more columns than this, a tall tile without slices wastes DRAM bursts on its short rows.
_NARROW = 512


@dataclass(frozen=True)
class Tiled:
    """matmul_tiled.cs. A work group covers `tile`, and an invocation `register_tile`.

    A step stages `depth` values of k in shared memory. k is split within a group into `slices`, and
    across groups into `parts`, which a second dispatch adds up.
    """

    tile: tuple[int, int]
    register_tile: tuple[int, int]
    depth: int
    parts: int = 1
    slices: int = 1

    @property
    def group(self) -> int:
        return self.slices * math.prod(self.tile) // math.prod(self.register_tile)

    def fits(self, limits: Limits) -> bool:
        slabs = self.depth * (4 * sum(self.tile) + 32)  # with the padding against bank conflicts
        sums = 4 * self.slices * math.prod(self.tile) if self.slices > 1 else 0
        return max(slabs, sums) <= limits.shared_bytes and self.group <= largest_group(limits)


def largest_group(limits: Limits) -> int:
    return min(limits.group_invocations, limits.local_size[0])


def count_tiles(product: Product, tile: tuple[int, int]) -> int:
    return product.matrices * -(-product.rows // tile[0]) * -(-product.columns // tile[1])


def ranked(product: Product, fewest_parts: int) -> list[Tiled]:
    """Each tile that fits the device, with its best split-K factor, by estimated time."""
    family, times = product.family, {}
    for tile, register_tile, depth, speed, slices in family.tiles:
        option = Tiled(tile, register_tile, depth, slices=slices)
        # The accumulators may take half of the registers.
        has_registers = 2 * math.prod(register_tile) <= family.registers
        is_tall = tile[0] > tile[1] and slices == 1
        if is_tall and typical(product.columns) > _NARROW:
            continue
        if has_registers and option.fits(product.dst.device.limits):
            time, parts = _best_parts(product, option, speed, fewest_parts)
            times[replace(option, parts=parts)] = time
    return sorted(times, key=times.__getitem__)


def _best_parts(
    product: Product, option: Tiled, speed: TileSpeed, fewest: int
) -> tuple[float, int]:
    """The lowest estimated time in microseconds, and the split-K factor that gives it."""
    (height, width), processors = option.tile, product.family.processors
    rows, inner, columns = map(typical, (product.rows, product.inner, product.columns))
    tiles, results = typical(count_tiles(product, option.tile)), typical(product.dst.size)
    is_b_ragged = (inner if product.runs_along_k else columns) % 4 != 0
    b_cost = _TAP_COST if product.has_window else _ELEMENT_COST * is_b_ragged
    fetching = 1 + b_cost / height
    storing = _STORE_COST * math.prod(option.register_tile) * (columns % 4 != 0)
    is_large = typical(product.a.size + product.b.size) > CACHED_ELEMENTS
    latency = speed.latency * (1.7 if is_large and min(rows, columns) < _SHARED_FROM else 1)

    def microseconds(parts: int) -> float:
        groups = -(-tiles * parts // processors)
        length = round_up(-(-inner // parts), option.depth) * fetching + speed.overhead
        length += storing * (parts == 1)
        busy = groups * height * width * length / speed.rate
        waiting = -(-groups // speed.resident) * length * latency
        return math.hypot(busy, waiting) + (parts > 1) * (_FINISH + _FINISH_EACH * parts * results)

    most = min(inner // (2 * option.depth), 8 * processors // tiles, 64)
    return min((microseconds(parts), parts) for parts in range(fewest, max(fewest, most) + 1))
