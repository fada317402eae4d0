"""How the invocations of shaders/ops/reduce/reduce.cs share the loads of a reduction."""

from __future__ import annotations

from typing import NamedTuple

from ...gl.driver import ATOMIC_COUNTERS
from ...runtime.deferred import Inlined
from ...runtime.family import family_of
from ...tensor.access import storage_of
from ...tensor.layout import round_up
from ...tensor.tensor import Tensor
from ..axes import group_size, most_buffers

BATCH = 4  # loads in flight
_FEWEST_ITERATIONS = 16  # below this, extra invocations cost more than the latency that they hide
_MOST_ITERATIONS = 256  # keeps rounding errors small, and loops far below llvmpipe's cap
# The bindings that a last-block reduction needs, and the most parts that one thread adds up in it.
_BINDINGS, _PARTS_PER_THREAD = 8, 16
_LARGE_GROUP = 1024


class Partition(NamedTuple):
    """Each output has `parts`, each part `threads`, and each thread makes `iterations` loads."""

    group: int
    threads: int
    parts: int
    iterations: int
    is_last_block: bool  # whether the threads that finish last reduce the parts, in this dispatch


def partition(src: Tensor, outputs: int, loads: int, lanes: int, is_across: bool) -> Partition:
    """Each output takes `loads` loads of `lanes` elements.

    `is_across` says that neighbouring outputs, and not the terms of one, are adjacent in memory.
    """
    family, group = family_of(src.device), group_size(src)
    useful = max(family.invocations_to_fill // outputs, 1)  # threads for each output
    wanted = -(-loads // _FEWEST_ITERATIONS)
    may_finish = _has_last_block(src, outputs)
    if is_across:  # for coalesced loads, a subgroup should cover neighbouring outputs
        most = min(useful, wanted)
        threads = _floor_power_of_two(min(most, group // min(outputs, family.subgroup_size)))
        # More threads share a part if the last block would otherwise have too many parts to add up.
        while may_finish and most > 12 * threads * threads and threads < group // 4:
            threads *= 2
    else:  # for coalesced loads, a subgroup should read neighbouring elements of one output
        least = min(family.subgroup_size if family.coalesces_loads else 1, wanted * lanes)
        threads = _floor_power_of_two(min(max(useful, least), group, loads // BATCH))
    per_thread = -(-loads // threads)
    parts = min(useful // threads, per_thread // _FEWEST_ITERATIONS)
    if parts > 1 and may_finish and not is_across:
        large = group_size(src, _LARGE_GROUP)
        if 4 * outputs >= family.processors and loads <= 2 * _FEWEST_ITERATIONS * large:
            group = threads = _floor_power_of_two(large)  # quicker than the atomic counter
            per_thread, parts = -(-loads // threads), 1
        else:  # the atomic counter takes no longer for twice as many parts
            parts = min(useful // threads, 2 * parts)
    parts = max(parts, -(-per_thread // _MOST_ITERATIONS))
    iterations = round_up(-(-per_thread // parts), BATCH)
    parts = -(-per_thread // iterations)
    is_last_block = (
        may_finish
        and threads > 1
        and 1 < parts <= _PARTS_PER_THREAD * threads
        and 64 * outputs * parts <= src.device.limits.storage_block_bytes  # four lanes of pairs
    )
    return Partition(group, threads, parts, iterations, is_last_block)


def _floor_power_of_two(count: int) -> int:
    return 1 << max(count, 1).bit_length() - 1


def _has_last_block(src: Tensor, outputs: int) -> bool:
    return (
        family_of(src.device).has_last_block_reduction
        and most_buffers(src.device.limits) >= _BINDINGS
        and not isinstance(storage_of(src), Inlined)
        and outputs <= ATOMIC_COUNTERS
    )
