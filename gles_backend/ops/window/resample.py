"""Resizing one axis through a filter: the host side of resample.cs.

The host tabulates the first tap and the weights for each output index on that axis. All other axes
share the table.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.recording import allocate
from ...tensor.dtypes import FLOAT32, INT32
from ...tensor.tensor import Tensor
from ..axes import binding_room, take
from ..elementwise.formula import constant
from ..elementwise.loop import Body
from .mapped import map_axes

# The most taps in one pass. This keeps rounding errors small, and loops far below llvmpipe's limit.
_MOST_TAPS = 1024


@dataclass(frozen=True)
class _Taps:
    firsts: NDArray[Any]
    taps: int

    def reach(self, first: int, last: int) -> tuple[int, int]:
        low, high = sorted(self.firsts[[first, last]].tolist())
        return low, high + self.taps - 1

    def uniforms(self) -> dict[str, Any]:
        return {"taps": self.taps}


def filter_axis(
    x: Tensor, axis: int, places: NDArray[Any], stretch: float, cubic: float | None, is_inside: bool
) -> Tensor:
    """Sample an axis at `places` through a triangle or cubic filter. The result is float32.

    `stretch` widens the filter, for antialiasing. `cubic` is the coefficient `a` of Keys' cubic, or
    None for the triangle. With `is_inside`, taps outside the axis are dropped and the weights
    renormalized; otherwise they read the nearest element.
    """
    radius = math.ceil(stretch * (1 if cubic is None else 2))
    taps = np.floor(places).astype(int)[:, None] + np.arange(1 - radius, radius + 1)
    d = np.abs(taps - places[:, None]) / stretch
    if cubic is None:
        weights = np.maximum(1 - d, 0)
    else:
        near, far = ((cubic + 2) * d - (cubic + 3)) * d * d + 1, cubic * (((d - 5) * d + 8) * d - 4)
        weights = np.where(d <= 1, near, np.where(d < 2, far, 0))
    if is_inside:
        weights[(taps < 0) | (taps >= x.shape[axis])] = 0
    return _weighted_means(x, axis, taps[:, 0], weights)


def average_axis(x: Tensor, axis: int, length: int) -> Tensor:
    """The float32 mean of all elements that each of `length` equal parts of an axis touches."""
    edges = np.arange(length + 1) * x.shape[axis]
    firsts, ends = edges[:-1] // length, -(-edges[1:] // length)
    counts = (ends - firsts)[:, None]
    return _weighted_means(x, axis, firsts, np.arange(counts.max()) < counts)


def _weighted_means(x: Tensor, axis: int, firsts: NDArray[Any], weights: NDArray[Any]) -> Tensor:
    totals = weights.sum(1, keepdims=True)
    words = (weights / np.where(totals, totals, 1)).astype(FLOAT32).view(INT32)
    out = allocate((*x.shape[:axis], len(firsts), *x.shape[axis + 1 :]), FLOAT32)
    room = binding_room(x.device.limits) // 4
    taps = min(words.shape[1], _MOST_TAPS, room - 1)
    rows = room // (taps + 1)
    for row, tap in itertools.product(range(0, len(words), rows), range(0, words.shape[1], taps)):
        starts, block = firsts[row : row + rows] + tap, words[row : row + rows, tap : tap + taps]
        table = constant(np.column_stack([starts, block]), INT32)
        target = take(out, axis, row, row + rows)
        sums = allocate(target.shape, FLOAT32) if tap else target
        body = Body("resample.cs", {}, {"table": table}, work=4 * taps)
        map_axes(body, x, sums, {axis: _Taps(starts, block.shape[1])})
        if tap:
            target += sums
    return out
