"""How a work group of each attention shader covers the queries and the keys."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from ...gl.limits import Limits
from ...runtime.family import family_of
from ...symbolic.sizes import typical
from ...tensor.layout import Shape, power_of_two, round_up
from ...tensor.tensor import Tensor
from ..axes import group_size, has_vectors
from .arguments import ACCESS_COST
from .tiles import largest_group

FEW_QUERIES = 4  # up to this many, as in decoding, a whole group splits the keys between them
# For each tile height, in queries: the depths of v that it supports, its relative speed on a full
# device, and the groups per compute unit that this speed needs. Taller tiles reuse keys more.
_TILES = {32: (range(257), 0.85, 1), 64: (range(129), 1.0, 2), 128: (range(65, 129), 1.1, 1)}


@dataclass(frozen=True)
class Rows:
    """The parameters of attention.cs, which describes the defines of the same names."""

    shader: ClassVar[str] = "attention.cs"
    shortest_part: ClassVar[int] = 512  # keys; fewer do not pay for the dispatch that merges parts

    rows: int
    threads: int
    columns: int
    group: int
    is_fenced: bool

    @property
    def queries(self) -> int:
        return self.group // self.threads * self.rows

    @property
    def keys(self) -> int:
        return 4 * self.threads

    @property
    def shared_bytes(self) -> int:
        return 20 * self.rows * self.group

    @property
    def defines(self) -> dict[str, Any]:
        shape = {"ROWS": self.rows, "THREADS": self.threads, "COLUMNS": self.columns}
        return {**shape, "FENCED": self.is_fenced}

    def work_per_step(self, depth: int) -> int:
        return 4 * (self.rows + ACCESS_COST // 4) * (depth + 4 * self.columns + 32)


@dataclass(frozen=True)
class Tiles:
    """The parameters of attention_tiled.cs. A group covers `queries`, and v has `value_depth`."""

    shader: ClassVar[str] = "attention_tiled.cs"
    shortest_part: ClassVar[int] = 256
    keys: ClassVar[int] = 64

    queries: int
    value_depth: int

    @property
    def group(self) -> int:
        return max(2 * self.queries, 128)

    @property
    def across(self) -> int:
        return 4 * self.group // self.queries

    @property
    def slab(self) -> int:
        """The k-depth staged in shared memory, so that an invocation prefetches few vec4s of v."""
        return 32 if 2 * self.value_depth <= self.group else 16

    @property
    def shared_bytes(self) -> int:
        right = max(self.keys + 2, round_up(self.value_depth, 4 * self.across))
        return 4 * self.slab * (self.queries + 2 + right) + 16 * self.group

    @property
    def defines(self) -> dict[str, Any]:
        return {"TILE_KEYS": self.keys, "ACROSS": self.across, "SLAB": self.slab}

    def fits(self, limits: Limits) -> bool:
        return self.shared_bytes <= limits.shared_bytes and self.group <= largest_group(limits)

    def work_per_step(self, depth: int) -> int:
        return self.queries * self.keys * (depth + self.value_depth + 32) // self.group


def choose_tile(scores: Shape, k: Tensor, v: Tensor, terms: int) -> Rows | Tiles:
    (*batch, queries, _), family, depth = scores, family_of(k.device), v.shape[-1]
    if queries > FEW_QUERIES and family.stages_tiles:
        matrices, times = typical(math.prod(batch)), {}
        for height, (depths, speed, fewest) in _TILES.items():
            tile, is_held = Tiles(height, depth), height == 32 or family.has_spare_registers
            if is_held and depth in depths and tile.fits(k.device.limits):
                groups = -(-matrices * -(-typical(queries) // height) // family.processors)
                times[tile] = max(groups, fewest) * height / speed
        if times:
            return min(times, key=times.__getitem__)
    columns, group = power_of_two(-(-depth // 4)), group_size(k, 128 if family.stages_tiles else 64)
    # With few registers, the addresses of scalar loads or further terms displace the second row.
    rows = 2 if family.has_spare_registers or (terms <= 1 and has_vectors(k)) else 1
    if queries > FEW_QUERIES:
        return Rows(rows, max(columns, 8), columns, group, family.packs_operands)
    rows = 1 if queries == 1 else 4 if family.has_spare_registers else rows
    return Rows(rows, group, columns, group, family.packs_operands)
