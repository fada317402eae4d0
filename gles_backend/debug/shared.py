"""The history of a group's shared memory, rebuilt from the log of its writes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..glsl.syntax.types import Type
from .passes.records import INDICES, MAX_PARTS, VALUES, Site, word_type

DTYPES = {"float": np.float32, "int": np.int32, "uint": np.uint32, "bool": np.uint32}
_MAX_KEPT_BYTES = 64 << 20

Cell = tuple[str, int]  # a variable, and a word of it
Arrays = dict[str, "np.ma.MaskedArray[Any, Any]"]


class Write(NamedTuple):
    """`position` counts the entries of the log up to this one."""

    lane: int
    site: Site
    position: int


class SharedMemory:
    """Queries have to come in the order of time. `is_whole` is False if the log overflowed."""

    def __init__(
        self,
        variables: Mapping[str, Type],
        sites: Sequence[Site],
        log: NDArray[np.uint32],
        is_whole: bool,
    ) -> None:
        self._types = {name: kind for name, kind in variables.items() if _is_numeric(kind)}
        self._words = {
            name: np.ma.MaskedArray(np.zeros(k.components, np.uint32), True)
            for name, k in variables.items()
        }
        self._known = 2**32 if is_whole else int(log[-1, 1])  # intervals between barriers
        self._intervals: dict[int, dict[Cell, list[tuple[Write, list[int]]]]] = defaultdict(dict)
        for position, entry in enumerate(log.tolist(), 1):
            number, part = divmod(entry[0], MAX_PARTS)
            site, values = sites[number], entry[VALUES:]
            assert site.address
            write, cells = Write(entry[2], site, position), self._intervals[entry[1]]
            # A value that is too long to record makes its words unknown.
            is_recorded = len(site.address.words) <= 4 * MAX_PARTS
            words = (
                site.address.words[4 * part : 4 * part + 4] if is_recorded else site.address.words
            )
            for at, word in enumerate(words):
                own = values[:2] if site.kind == "atomic" else values[at : at + is_recorded]
                cell = site.address.variable, entry[INDICES] + word
                cells.setdefault(cell, []).append((write, own))
        self._done = self._kept_bytes = 0
        self._writers: dict[Cell, list[Write]] = {}
        self._arrays: dict[str, Arrays] = {}

    def knows(self, barriers: int, and_after: bool) -> bool:
        """Whether the log reaches this many barriers, or with `and_after` one more."""
        return barriers + and_after <= self._known

    def at_barrier(self, barriers: int) -> Arrays | None:
        """The arrays at a barrier, with unwritten words masked. A struct gives one per member."""
        self._advance(barriers)
        for name, kind in self._types.items():
            if name not in self._arrays:
                self._kept_bytes += 5 * kind.components
                if self._kept_bytes > _MAX_KEPT_BYTES:
                    return None
                self._arrays[name] = dict(_members(name, kind, self._words[name].copy()))
        return {key: array for name in self._types for key, array in self._arrays[name].items()}

    def writes_seen(
        self, cells: Sequence[Cell], barriers: int, is_own: Callable[[Write], bool], position: int
    ) -> tuple[list[Write], list[Write]]:
        """The writes that a read must see, and those of other invocations that race with it."""
        self._advance(barriers)
        seen, racing = list[Write](), list[Write]()
        for cell in cells:
            recent = [write for write, _ in self._intervals[barriers].get(cell, ())]
            own = [write for write in recent if is_own(write) and write.position <= position]
            seen += own[-1:] or self._writers.get(cell, [])
            racing += (write for write in recent if not is_own(write))
        return seen, racing

    def _advance(self, barriers: int) -> None:
        for interval in range(self._done, barriers):
            for (name, word), writes in self._intervals.pop(interval, {}).items():
                if word < len(self._words[name]):
                    self._arrays.pop(name, None)
                    self._words[name][word] = _outcome(writes)
                    atomics = [write for write, _ in writes if write.site.kind == "atomic"]
                    self._writers[name, word] = atomics or [writes[-1][0]]
        self._done = max(self._done, barriers)


def _outcome(writes: Sequence[tuple[Write, list[int]]]) -> Any:
    """The value that these writes leave in a word.

    Atomics may be logged out of order. Each reads the value that another one wrote, so the final
    value is the one that none reads.
    """
    left: Counter[int] = Counter()
    for write, values in writes:
        if write.site.kind == "atomic":
            left[values[0]] += 1
            left[values[1]] -= 1
        else:
            left = Counter(values)
    last = writes[-1][1]
    return next(iter(+left), last[0] if last else np.ma.masked)


def _is_numeric(kind: Type) -> bool:
    return bool(kind.components) and all("64" not in leaf.scalar for leaf in kind.leaves())


def _members(name: str, kind: Type, words: Any) -> Iterator[tuple[str, Any]]:
    """The last axis of `words` holds one value of this type."""
    inner = kind.innermost
    words = words.reshape(*words.shape[:-1], *kind.lengths, inner.components)
    if inner.scalar:
        values = words.reshape((*words.shape[:-1], *inner.shape))
        values = values.view(DTYPES[word_type(inner.scalar)])
        yield name, values != 0 if inner.scalar == "bool" else values
    at = 0
    for key, member in inner.members.items():
        yield from _members(
            f"{name}.{key}", member.type, words[..., at:][..., : member.type.components]
        )
        at += member.type.components
