"""Expanding sparse weights."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..onnx.graph import Array
from ..tensor.layout import Shape

# A dense level is its length. A compressed one has, as in CSR, the bounds of the run that belongs
# to each entry of the level before, and the entries' places.
Level = int | tuple[Array, Array]


def densified(
    values: Array, shape: Shape, order: Shape, blocks: Shape, levels: Sequence[Level]
) -> Array:
    """Level i walks axis `order[i]`. Axis `len(shape) + j` lies within a block of `blocks[j]`."""
    wrong, rank = ValueError("is sparse, with indices that do not fit its shape"), len(shape)
    is_ordered = [*sorted(order[:rank]), *sorted(order[rank:])] == list(range(rank + len(blocks)))
    if not rank or not is_ordered or len(levels) != len(order):
        raise wrong
    if len({*blocks} & {*range(rank)}) < len(blocks):
        raise wrong
    most = max(len(values), *(0 if isinstance(at, int) else len(at[0]) for at in levels))
    count, places = 1, dict[int, Array]()
    for at, (axis, level) in enumerate(zip(order, levels, strict=True)):
        runs: Array | int
        if isinstance(level, int):
            if level < 1 or count * level > most:
                raise wrong
            runs, own = level, np.arange(count * level) % level
        else:
            bounds, own = (part.astype(np.int64) for part in level)
            runs = np.diff(bounds)
            if at >= rank or len(runs) != count or (runs < 0).any() or bounds[-1:] != len(own):
                raise wrong
        places = {earlier: found.repeat(runs) for earlier, found in places.items()}
        if at < rank:
            places[axis] = own
        else:
            places[blocks[axis - rank]] = places[blocks[axis - rank]] * runs + own
        count = len(own)
    if count > len(values) or any(
        len(own) != count or ((own < 0) | (own >= shape[axis])).any()
        for axis, own in places.items()
    ):
        raise wrong
    dense = np.zeros(shape, values.dtype)
    dense[tuple(places[axis] for axis in range(rank))] = values[:count]
    return dense
