"""Memory barriers, only between those dispatches of a plan that depend on each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..gl.commands.dispatch import Dispatch

_MOST_ACCESSES = 64  # to one buffer between two barriers, which bounds the search
_EVERYWHERE = 0, 2**62


def with_barriers(dispatches: Sequence[Dispatch], stops: Collection[int]) -> tuple[Dispatch, ...]:
    """The dispatches, each with a barrier after it only if the next one needs that.

    One follows the last, and comes before each of `stops`, where the host may end the run.
    Textures share memory in ways that the plan does not know, so they are always fenced.
    """
    result: list[Dispatch] = []
    accesses: dict[int, list[tuple[int, int, bool]]] = defaultdict(list)  # since the last barrier
    for at, step in enumerate(dispatches):
        own = [
            (slot, *_bytes(start, size), binding in step.writes)
            for binding, slot, start, size in step.ranges
        ]
        if (
            at
            and not (at in stops or step.textures or result[-1].textures)
            and all(_is_independent(accesses[slot], *access) for slot, *access in own)
        ):
            result[-1] = replace(result[-1], barrier=False)
        else:
            accesses.clear()
        for slot, start, stop, is_written in own:
            accesses[slot].append((start, stop, is_written))
        result.append(step)
    return tuple(result)


def _bytes(start: int, size: int) -> tuple[int, int]:
    """Comparing sizes that are symbols would tie the plan to more of them."""
    return (start, start + size) if type(start) is type(size) is int else _EVERYWHERE


def _is_independent(
    earlier: Sequence[tuple[int, int, bool]], start: int, stop: int, is_written: int
) -> bool:
    return len(earlier) < _MOST_ACCESSES and not any(
        (is_written or was_written) and start < last and first < stop
        for first, last, was_written in earlier
    )
