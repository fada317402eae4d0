"""Changes to a graph that come before fusing."""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

from ..gl.memory.pool import Storage
from ..runtime.recording import recording
from ..tensor import views
from ..tensor.access import layout_of, storage_of, with_layout
from ..tensor.tensor import Tensor
from .nodes import DeferredCall, Instruction, Map, renaming
from .terms import NOWHERE
from .views import View, common_shape, overlap, through

_MOST_PARTS = 4


def share_common(nodes: Sequence[Instruction], kept: Collection[Storage]) -> list[Instruction]:
    """Drop each operator that repeats an earlier one, whose result its readers then take."""
    writers = Counter(storage for node in nodes for storage in _written(node))
    fixed = {v.storage for node in nodes if not isinstance(node, DeferredCall) for v in node.reads}
    versions: Counter[Storage] = Counter()
    known: dict[tuple[Any, ...], DeferredCall] = {}
    names: dict[Storage, Storage] = {}
    result = []
    for node in nodes:
        if isinstance(node, DeferredCall):
            if any(view.storage in names for view in node.reads):
                node = node.reading(renaming(names)).at(*node.positions)
            own = storage_of(node.targets()[0])
            if writers[own] == 1 and sum(v.layout.nbytes for v in node.writes) == own.nbytes:
                read = [View(storage_of(x), layout_of(x)) for x in node.sources()]
                made = [View(NOWHERE, layout_of(x)) for x in node.targets()]
                ages = [versions[view.storage] for view in read]
                key = (type(node), node.options(), (*read,), (*made,), *ages)
                first = known.setdefault(key, node)
                is_dropped = first is not node and own not in kept and own not in fixed
                if is_dropped and _guard_equal_numbers(node, first):
                    names[own] = storage_of(first.targets()[0])
                    continue
        versions.update(_written(node))
        result.append(node)
    return result


def _guard_equal_numbers(node: DeferredCall, first: DeferredCall) -> bool:
    """Whether two calls whose numbers are equal now may be shared. A guard keeps them equal.

    An export cannot record another plan when that guard fails, so it does not share them.
    """
    pairs = zip(node.numbers(), first.numbers(), strict=True)
    distinct = [(a, b) for a, b in pairs if a and b and a.place != b.place]
    if distinct and recording().is_for_export:
        return False
    for ours, theirs in distinct:
        ours.tape.guard(operator.eq, ours, theirs)
    return True


def _written(node: Instruction) -> set[Storage]:
    return {view.storage for view in node.writes}


def nest_concatenations(
    nodes: Sequence[Instruction], kept: Collection[Storage]
) -> list[Instruction]:
    """A concatenation that a later one starts with lies in that one's memory, as in a DenseNet.

    So each part is copied once, and that copy can fuse with what computes it.
    """
    latest: dict[tuple[View, int], tuple[Storage, list[_Part]]] = {}  # by their first source
    names: dict[Storage, Storage] = {}
    dropped: set[int] = set()
    for storage, parts in _concatenations(nodes, kept).items():
        inner, earlier = latest.get(parts[0].source, (None, []))
        is_prefix = [p.source for p in earlier] == [p.source for p in parts[: len(earlier)]]
        if inner and is_prefix and earlier[-1].time < parts[0].time:
            names[inner] = storage
            dropped.update(part.time for part in parts[: len(earlier)])
        latest[parts[0].source] = storage, parts
    for inner in reversed(names):
        names[inner] = names.get(names[inner], names[inner])
    result, rename = [], renaming(names)
    for node in (node for time, node in enumerate(nodes) if time not in dropped):
        if isinstance(node, DeferredCall) and not node.storages.isdisjoint(names):
            moved = node.reading(rename)
            moved = replace(moved, out=rename(moved.out)) if isinstance(moved, Map) else moved
            node = moved.at(*node.positions)
        result.append(node)
    return result


class _Part(NamedTuple):
    """`source` is a view, and how often its storage had been written by then."""

    time: int
    source: tuple[View, int]
    end: int


def _concatenations(
    nodes: Sequence[Instruction], kept: Collection[Storage]
) -> dict[Storage, list[_Part]]:
    """The temporaries that are filled from start to end by consecutive copies, with those parts."""
    found: dict[Storage, list[_Part]] = defaultdict(list)
    versions: Counter[Storage] = Counter()
    others = set(kept)
    for time, node in enumerate(nodes):
        if isinstance(node, Map) and node.is_copy and node.reads:
            (source,), ((storage, layout),) = node.reads, node.writes
            start = found[storage][-1].end if found[storage] else 0
            if storage not in others and layout.is_contiguous and layout.offset == start:
                age = versions[source.storage]
                found[storage].append(_Part(time, (source, age), start + layout.nbytes))
            else:
                others.add(storage)
        else:
            others |= _written(node) if isinstance(node, DeferredCall) else node.storages
        versions.update(_written(node))
    return {s: own for s, own in found.items() if s not in others and own[-1].end == s.nbytes}


def split_over_parts(nodes: Sequence[Instruction], kept: Collection[Storage]) -> list[Instruction]:
    """An elementwise operator on a concatenation becomes one for each part, which can fuse."""
    readers = Counter(storage for node in nodes for storage in {v.storage for v in node.reads})
    written: dict[Storage, list[View]] = defaultdict(list)
    result: list[Instruction] = []
    for node in nodes:
        pieces: Sequence[Instruction] = [node]
        for source in node.sources() if isinstance(node, Map) else ():
            storage = storage_of(source)
            if readers[storage] == 1 and storage not in kept and isinstance(node, Map):
                pieces = _pieces(node, source, written[storage]) or pieces
        for piece in pieces:
            result.append(piece.at(*node.positions))
            for view in piece.writes:
                written[view.storage].append(view)
    return result


def _pieces(node: Map, source: Tensor, parts: Sequence[View]) -> list[Map] | None:
    whole = layout_of(source)
    if not 1 < len(parts) <= _MOST_PARTS or whole.repeats_elements:
        return None
    is_tiled = sum(part.layout.size for part in parts) == whole.size
    if not is_tiled or any(overlap(a, b) for a, b in combinations(parts, 2)):
        return None
    tensors, pieces = [node.out, *node.sources()], []
    for part in parts:
        found = [through(part.layout, whole, layout_of(x)) for x in tensors]
        layouts = [layout for layout in found if layout]
        if len(layouts) < len(found) or not (shape := common_shape(layouts)):
            return None
        cut = {}
        for x, layout in zip(tensors, layouts, strict=True):
            reshaped = views.reshape(layout, shape)
            assert reshaped
            cut[id(x)] = with_layout(x, reshaped.labelled(x.quant))
        piece = node.reading(lambda x, cut=cut: cut[id(x)])  # type: ignore[misc]
        pieces.append(replace(piece, out=cut[id(node.out)]))
    return pieces
