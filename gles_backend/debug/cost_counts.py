"""From the counters and samples of one launch to the work of each of its lines."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..check.layout import ReportLayout, words_of
from ..check.tools import Read, Request
from ..glsl.source import Line
from ..glsl.wide_images import has_wide_images
from ..kernel import transfers
from ..runtime.family import MOBILE, SOFTWARE, Family
from .passes.cost import BUCKETS, LINE_BITS, LINE_BYTES, STRIPES, Site, StaticCost
from .sources import short_name, shown_name

KINDS = ("float32", "float16", "integer", "conversion", "special", "division")
SAMPLED_INVOCATIONS = 4096
_MAX_SAMPLE_WORDS = 1 << 20
_BUFFER_TEXEL_BYTES = 16  # built-in operators read vectors of float32 this way

Tally = defaultdict[str, float]


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Sums over all invocations. docs/cost.md defines each."""

    float32: int = 0
    float16: int = 0
    integer: int = 0
    conversion: int = 0
    special: int = 0
    division: int = 0
    loads: int = 0
    stores: int = 0
    texture_fetches: int = 0
    bytes_loaded: int = 0
    bytes_stored: int = 0
    shared_accesses: int = 0
    shared_bytes: int = 0
    atomics: int = 0
    barriers: int = 0
    cache_lines: int = 0
    idle_lanes: int = 0

    @property
    def arithmetic(self) -> int:
        """Operations of all kinds. A multiply-add counts 2."""
        return sum(getattr(self, kind) for kind in KINDS)


NAMES = tuple(own.name for own in fields(Counts))


def rounded(tally: Mapping[str, float]) -> dict[str, Any]:
    return {name: round(tally.get(name, 0)) for name in NAMES}


def new_tally() -> Tally:
    return defaultdict(float)


def add(total: Tally, more: Mapping[str, float]) -> None:
    for name, count in more.items():
        total[name] += count


@dataclass(frozen=True)
class LaunchWork:
    """What an estimate needs to know about one launch.

    `tally` has the names of `Counts`, and with the prefix `issued_` the same including idle lanes.
    Its `waits` counts the loads that an invocation has to finish before it can start the next.
    `traffic` has each argument's size as `bytes`, and the bytes `read` and `written` in whole cache
    lines.
    """

    shader: str
    source: str = field(repr=False)
    is_users: bool
    family: str
    subgroup_size: int
    invocations_to_fill: int
    dispatches: int
    groups: int
    group_size: int
    sampled_groups: int
    tally: Mapping[str, float]
    traffic: Mapping[str, Mapping[str, float]]


def is_transfer(shader: str) -> bool:
    """Whether this shader only fills a texture from a tensor, or a tensor from a texture."""
    return short_name(shader) in transfers.SHADERS


def texture_notes(launches: Sequence[LaunchWork]) -> Iterator[str]:
    """Name the work that an app would not do, since it has textures where we have tensors."""
    if count := sum(is_transfer(own.shader) for own in launches):
        yield (
            f"This includes {count} launch{'es' * (count != 1)} to fill or read textures, which "
            "an app that keeps its data in textures does not need"
        )
    wide = (own.shader for own in launches if own.is_users and has_wide_images(own.source))
    for shader in dict.fromkeys(wide):
        yield (
            f"{shown_name(shader)} emulates an image's format with 32 bits a channel, which costs "
            "more. Give the tensor the format's own dtype, such as uint8 for rgba8"
        )


def subgroup_size(family: Family) -> int:
    """The width to count with. A software renderer's is of no interest, so it gets a phone's."""
    return (MOBILE if family.name == SOFTWARE.name else family).subgroup_size


def _sample(launch: ReportLayout, static: StaticCost) -> tuple[int, int]:
    """Returns `every` and `slots`: one group in `every` is sampled, up to `slots` of them."""
    size = math.prod(launch.local_size)
    lanes = min(SAMPLED_INVOCATIONS, _MAX_SAMPLE_WORDS // static.record_words)
    most, groups = max(lanes // size, 1), math.prod(launch.extent) // size
    if launch.is_indirect:
        return 1, most
    every = -(-groups // most)
    return every, groups // every


def request(launch: ReportLayout, static: StaticCost) -> Request:
    every, slots = _sample(launch, static)
    records = slots * math.prod(launch.local_size) * static.record_words
    uniforms = {"gb_cost_sample": words_of(every, slots, static.counter_count)}
    return Request(2 * STRIPES * static.counter_count + records, uniforms)


class _Samples:
    """Ratios from the sampled groups.

    `lanes[counter]` is the number of lanes issued for each active lane. `lines[probe]` is the
    number of cache lines touched for each lane's access.
    """

    def __init__(self, records: NDArray[np.uint32], static: StaticCost, width: int) -> None:
        counters, size = static.counter_count, records.shape[1]
        records = records[records[:, 0, 0] != 0]
        self.groups = len(records)
        records = np.pad(records, [(0, 0), (0, -size % width), (0, 0)])
        records = records.reshape(-1, width, static.record_words)
        counts = records[:, :, :counters].astype(np.int64)
        visits = records[:, :, counters:].reshape(len(records), width, static.probes, BUCKETS)
        hashes = visits >> LINE_BITS
        together = (hashes == hashes.max(1, keepdims=True)) & (hashes != 0)

        # The busiest lane ran a known number of times, and was in a known share of the samples.
        own = together[:, :, :counters]
        scale = own.any(1).sum(-1) / np.maximum(own.sum(-1).max(1), 1)
        seen = _distinct(hashes[:, :, :counters]).sum(-1)
        runs = np.maximum(counts.max(1) * scale, seen).clip(counts.max(1), counts.sum(1))
        active = counts.sum((0, 1))
        self.lanes = np.where(active, width * runs.sum(0) / np.maximum(active, 1), 1).tolist()
        lines, lanes = _distinct(visits * together).sum((0, 2)), together.sum((0, 1, 3))
        self.lines = np.where(lanes, lines / np.maximum(lanes, 1), 1).tolist()


def _distinct(values: NDArray[Any]) -> NDArray[Any]:
    """The number of distinct non-zero values among the lanes."""
    ordered = np.sort(values, 1)
    return (ordered[:, 0] != 0) + (ordered[:, 1:] != ordered[:, :-1]).sum(1)  # type: ignore[no-any-return]


def _runs(static: StaticCost, totals: list[int]) -> list[float]:
    """How often each region ran. Inlined copies share a counter, in proportion to their parents."""
    weights = [1.0] * len(static.parents)
    for _ in range(4):
        sums, runs = _sums(static, weights), list[float]()
        for region, parent in enumerate(static.parents):
            at = static.counters.get(region)
            runs.append(runs[parent] if at is None else totals[at] * weights[region] / sums[at])
        weights = [runs[parent] + 1e-9 for parent in static.parents]
    return runs


def _sums(static: StaticCost, weights: list[float]) -> dict[int, float]:
    sums: dict[int, float] = defaultdict(float)
    for region, at in static.counters.items():
        sums[at] += weights[region]
    return sums


def read_launch(
    launch: ReportLayout, static: StaticCost, read: Read
) -> tuple[LaunchWork, dict[Line, Tally]]:
    words, size = read(0, request(launch, static).words), math.prod(launch.local_size)
    stripes, records = np.split(words, [2 * STRIPES * static.counter_count])
    totals = stripes.view("<u8").reshape(STRIPES, -1).sum(0).tolist()
    width = subgroup_size(launch.family)
    samples = _Samples(records.reshape(-1, size, static.record_words), static, width)
    runs, issued = _runs(static, totals), list[float]()
    for region, parent in enumerate(static.parents):
        at = static.counters.get(region)
        issued.append(issued[parent] if at is None else runs[region] * samples.lanes[at])

    lines: dict[Line, Tally] = defaultdict(new_tally)
    traffic: dict[str, Tally] = defaultdict(new_tally)
    for (line, region, site), work in static.work.items():
        own = new_tally()
        add(own, {name: count * runs[region] for name, count in work.items()})
        if site and runs[region]:
            per_lane = issued[region] / runs[region] / width
            _add_access(own, traffic, site, launch, samples, per_lane)
        add(own, {f"issued_{name}": count * issued[region] for name, count in work.items()})
        if site:
            own[f"issued_{site.space}_bytes"] = (
                max(site.nbytes, 4) * sum(work.values()) * issued[region]
            )
        add(lines[line], own)

    statements: dict[tuple[Line, int], Tally] = defaultdict(new_tally)
    for statement, line, region, copies in static.statements:
        active, idle = copies * runs[region], copies * (issued[region] - runs[region])
        add(statements[line, statement], {"executions": active, "idle_lanes": idle})
    for (line, _), own in statements.items():
        if own["executions"] > lines[line]["executions"]:
            lines[line].update(own)

    total = new_tally()
    for tally in lines.values():
        add(total, tally)
    total["waits"] = sum(depth * issued[region] for region, depth in static.waits.items())
    work_done = LaunchWork(
        launch.name,
        static.source,
        bool(static.files),
        launch.family.name,
        width,
        launch.family.invocations_to_fill,
        len(launch.steps),
        totals[0] // size,
        size,
        samples.groups,
        dict(total),
        {name: dict(own) for name, own in traffic.items()},
    )
    return work_done, lines


def _add_access(
    own: Tally,
    traffic: dict[str, Tally],
    site: Site,
    launch: ReportLayout,
    samples: _Samples,
    per_lane: float,
) -> None:
    """Add one access's traffic. `per_lane` is the subgroup instructions for each lane's access."""
    reads, writes = own["loads"] + own["texture_fetches"], own["stores"]
    accesses = reads + writes + own["atomics"]
    nbytes = site.nbytes or launch.texel_bytes.get(site.name, _BUFFER_TEXEL_BYTES)
    if site.space == "texture":  # the layout is the driver's, so texels are taken to be neighbours
        lines = nbytes / LINE_BYTES
    else:
        lines = per_lane if site.probe is None else samples.lines[site.probe]
        lines *= -(-nbytes // LINE_BYTES)
    if site.space == "shared":
        own.update(shared_accesses=reads + writes, shared_bytes=(reads + writes) * nbytes)
        own.update(loads=0, stores=0, shared_lines=accesses * lines, shared_atomics=own["atomics"])
        own["shared_instructions"] = accesses * per_lane
        return
    own.update(bytes_loaded=reads * nbytes, bytes_stored=writes * nbytes)
    own["texture_lines" if site.space == "texture" else "cache_lines"] = accesses * lines
    argument = traffic[site.name]
    argument["bytes"] = launch.bound_bytes.get(site.name) or max(
        launch.bound_bytes.values(), default=0
    )
    argument["read"] += (reads + own["atomics"]) * lines * LINE_BYTES
    argument["written"] += (writes + own["atomics"]) * lines * LINE_BYTES
    argument["atomics"] += own["atomics"]
