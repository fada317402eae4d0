"""An estimate of a launch's time: the time that each unit of a GPU needs for its share of the work.

Only two rates describe a GPU, those of its arithmetic and of its memory. Everything else is in
proportion to them, by the factors of `Model`. tools/check_estimate.py tests this against timings.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from types import SimpleNamespace
from typing import Any, NamedTuple

from ..chips.compiling import compile_each
from ..chips.report import Report as Compiled
from ..chips.table import CHIPS
from ..errors import ArgumentError, DeviceError, Error, require_choice
from ..runtime.family import family_named
from ..text import format_seconds
from .cost_counts import KINDS, LaunchWork, texture_notes
from .document import Paragraph, Part, Report, Table
from .passes.cost import LINE_BYTES
from .sources import short_name, shown_name

_SHADERS_SHOWN = 8


class Model(NamedTuple):
    """Factors fitted to an NVIDIA H200. The first five are times, in multiply-adds of one lane."""

    special: float = 2.5
    division: float = 35
    cache_line: float = 40
    access_byte: float = 0.6
    barrier: float = 8
    # A load's latency, as the time to read this many bytes for each lane of a full GPU.
    wait: float = 16
    contention: float = 0.0008  # the share of that latency that each write to one cache line adds
    saturation: float = 0.125  # the share of a full GPU's invocations that keeps its units busy


MODEL = Model()


class Machine(NamedTuple):
    """Rates in FLOP/s and bytes/s, and seconds for a dispatch. `copy` counts each byte once."""

    float32: float
    float16: float
    read: float
    copy: float
    dispatch: float = 0.0


@dataclass(frozen=True)
class LaunchEstimate:
    """`units` has the seconds that each hardware unit needs. `limit` is the roofline time."""

    shader: str
    seconds: float
    bound: str
    limit: float
    units: Mapping[str, float]
    spills: int
    occupancy: float


@dataclass(frozen=True, repr=False)
class Estimate(Report):
    """`seconds`, `bound` and `limit` are None without rates. `notes` state its assumptions."""

    chip: str
    seconds: float | None
    bound: str | None
    limit: float | None
    launches: Sequence[LaunchEstimate]
    notes: Sequence[str]

    def parts(self) -> list[Part]:
        notes = "".join(f"\n  {note}" for note in self.notes)
        if self.seconds is None or self.limit is None:
            return [Paragraph(f"no estimate for {self.chip}, only counts:{notes}", "partial")]
        rows = [["shader", "launches", "estimate", "bound by", "of the limit"]]
        shaders: dict[str, list[LaunchEstimate]] = {}
        for launch in self.launches:
            shaders.setdefault(shown_name(launch.shader), []).append(launch)
        for name, own in sorted(shaders.items(), key=lambda item: -_seconds(item[1])):
            share = _share(sum(launch.limit for launch in own), _seconds(own))
            rows.append([name, str(len(own)), format_seconds(_seconds(own)), _bound(own), share])
        head = (
            f"estimate for {self.chip}, not a timing: {format_seconds(self.seconds)}, bound by "
            f"{self.bound}, at {_share(self.limit, self.seconds)} of the chip's limit{notes}"
        )
        return [Paragraph(head), *[Table(rows[: _SHADERS_SHOWN + 1])] * (len(shaders) > 1)]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def _seconds(launches: Sequence[LaunchEstimate]) -> float:
    return sum(launch.seconds for launch in launches)


def _share(part: float, whole: float) -> str:
    return f"{part / whole if whole else 0:.0%}"


def _bound(launches: Sequence[LaunchEstimate]) -> str:
    """The bottleneck that accounts for most of these launches' time."""
    times: Counter[str] = Counter()
    for launch in launches:
        times[launch.bound] += launch.seconds  # type: ignore[assignment]
    return times.most_common(1)[0][0] if times else "nothing"


def _instructions(tally: Mapping[str, float], half: float, model: Model) -> float:
    def issued(kind: str) -> float:
        return tally.get(f"issued_{kind}", 0) - tally.get(f"issued_fused_{kind}", 0)

    weights = {"float16": half, "special": model.special, "division": model.division}
    return sum(issued(kind) * weights.get(kind, 1) for kind in KINDS)


def _accesses(tally: Mapping[str, float], model: Model) -> float:
    own = Counter(tally)
    lines = own["cache_lines"] + own["texture_lines"]
    nbytes = own["issued_buffer_bytes"] + own["issued_shared_bytes"]
    return (
        model.cache_line * lines
        + model.access_byte * nbytes
        + model.barrier * own["issued_barriers"]
    )


def weight_of(tally: Mapping[str, float]) -> float:
    """The relative cost of some counts, by which a report sorts its lines."""
    return _instructions(tally, 0.5, MODEL) + _accesses(tally, MODEL)


def estimate_launch(
    work: LaunchWork, machine: Machine, compiled: Compiled | None = None, model: Model = MODEL
) -> LaunchEstimate:
    tally, slot, half = Counter(work.tally), 2 / machine.float32, machine.float32 / machine.float16
    instructions, accesses = _instructions(tally, half, model), _accesses(tally, model)
    if compiled:  # spills are taken to be as frequent in loops as in the shader's text
        spilled = instructions * (compiled.spills + compiled.fills) / max(compiled.instructions, 1)
        accesses += spilled * (4 * model.access_byte + model.cache_line / work.subgroup_size)
    occupancy = compiled.occupancy if compiled else 1.0
    invocations = work.groups * work.group_size / work.dispatches
    full = max(min(invocations / work.invocations_to_fill, occupancy), 1e-9)
    busy = min(full / model.saturation, 1)

    # Each byte that is touched comes from memory once, and otherwise from a cache.
    arguments = work.traffic.values()
    read, written = (sum(min(a[way], a["bytes"]) for a in arguments) for way in ("read", "written"))
    memory = written / machine.copy + max(read - written, 0) / machine.read
    memory -= max(written - read, 0) / machine.read
    latency = model.wait * work.invocations_to_fill / machine.read
    writes = (
        (a["written"] + LINE_BYTES * a["atomics"]) / max(a["bytes"], LINE_BYTES) for a in arguments
    )
    units = {
        "arithmetic": instructions * slot / busy,
        "load/store": accesses * slot / busy,
        "memory": memory,
        "latency": tally["waits"] * model.wait / machine.read / full,
        "contention": max(writes, default=0) * model.contention * latency,
    }
    seconds = math.hypot(*units.values())  # the units overlap in time, but never fully
    units["dispatch"] = work.dispatches * machine.dispatch
    seconds += units["dispatch"]
    limit = max(tally["float32"] / machine.float32 + tally["float16"] / machine.float16, memory)
    bound, spills = max(units, key=units.__getitem__), compiled.spills if compiled else 0
    return LaunchEstimate(short_name(work.shader), seconds, bound, limit, units, spills, occupancy)


def estimate(
    launches: Sequence[LaunchWork], chip: str | None, gflops: float | None, gbps: float | None
) -> Estimate:
    if chip is not None:
        require_choice("chip", chip, CHIPS)
    elif gflops is None or gbps is None:
        raise ArgumentError("give a chip, or both gflops and gbps for the device that counted")
    machine, notes = _machine(chip, gflops, gbps)
    name = chip or "this device"
    if not machine:
        return Estimate(name, None, None, None, (), notes)
    notes += texture_notes(launches)
    compiled: dict[str, Compiled] = {}
    if chip:
        family = family_named(chip)
        if any(
            own.subgroup_size != family.subgroup_size
            or not (own.is_users or own.family == family.name)
            for own in launches
        ):
            notes.append(
                "The counts are of another GPU's shaders or subgroups, so this can be far off. "
                f'Count within gb.Device(limits="{chip}")'
            )
        launches = [
            replace(own, invocations_to_fill=family.invocations_to_fill) for own in launches
        ]
        notes += _compile(chip, launches, compiled)
    each = [estimate_launch(own, machine, compiled.get(own.source)) for own in launches]
    return Estimate(name, _seconds(each), _bound(each), sum(own.limit for own in each), each, notes)


def _compile(
    chip: str, launches: Sequence[LaunchWork], compiled: dict[str, Compiled]
) -> Iterator[str]:
    """Fill `compiled` with the chip compiler's reports, and yield a note for each failure."""
    shaders = {
        own.source: SimpleNamespace(source=own.source, shader=own.shader) for own in launches
    }
    try:
        for source, outcome in zip(shaders, compile_each(chip, shaders.values()), strict=True):
            if isinstance(outcome, Error):
                yield f"The chip's compiler rejects a shader: {str(outcome).splitlines()[0]}"
            else:
                compiled[source] = outcome
    except DeviceError as error:
        yield f"Spills and occupancy are left out: {error}"


def _machine(
    chip: str | None, gflops: float | None, gbps: float | None
) -> tuple[Machine | None, list[str]]:
    for name, value in ("gflops", gflops), ("gbps", gbps):
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise ArgumentError(f"{name} is {value!r}; give a positive number")
    rates, notes = CHIPS[chip].rates if chip else None, []

    def published(field: str, scale: float, unit: str) -> float:
        if not (rate := getattr(rates, field, None)):
            return 0.0
        notes.append(
            f"{rate.value * scale:g} {unit}{' in theory' * (not rate.is_measured)}: {rate.source}"
        )
        return float(rate.value)

    if gflops:
        single = float(gflops) * 1e9
        half = single * (
            rates.float16.value / rates.float32.value if rates and rates.float16 else 1
        )
        notes.append(f"{gflops:g} GFLOP/s: as given")
    else:
        single = published("float32_product", 1e-9, "GFLOP/s in a product")
        single = single or published("float32", 1e-9, "GFLOP/s")
        half = published("float16", 1e-9, "GFLOP/s in float16") or single
    if gbps:
        read, copy = float(gbps) * 1e9, 0.0
        notes.append(f"{gbps:g} GB/s: as given")
    else:
        read, copy = published("read", 1e-9, "GB/s read"), published("copy", 1e-9, "GB/s copied")
    if missing := [name for name, rate in (("gflops", single), ("gbps", read + copy)) if not rate]:
        names = " and ".join(missing)
        return None, [
            f"No rate is published. Give {names}, which `gles-backend selftest` measures there"
        ]
    dispatch = published("dispatch", 1e6, "us for a dispatch")
    return Machine(single, half, read or 2 * copy, copy or read / 2, dispatch), notes
