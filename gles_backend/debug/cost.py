"""`gb.debug.cost`: the work that shaders really did, line by line."""

from __future__ import annotations

import contextlib
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ..check.layout import ReportLayout
from ..check.tools import Listener, Read, Request, listening
from .cost_counts import (
    KINDS,
    NAMES,
    Counts,
    LaunchWork,
    Tally,
    add,
    is_transfer,
    new_tally,
    read_launch,
    request,
    rounded,
    texture_notes,
)
from .document import Listing, Mark, Paragraph, Part, Report, Table
from .estimate import Estimate, estimate, weight_of
from .passes.cost import LINE_BYTES, CostTool, StaticCost
from .sources import Sources, short_name, shown_name

_LINES_SHOWN = 12
_COLUMNS = (
    "line",
    "share",
    "executions",
    "arithmetic",
    "loaded",
    "stored",
    "cache lines",
    "idle",
    "",
)


@contextlib.contextmanager
def cost() -> Iterator[Cost]:
    """Count the work of every shader, built-in ones too, while the `with` block lasts.

    The result has totals such as `arithmetic` (a multiply-add counts 2), `bytes_loaded`,
    `bytes_stored` and `cache_lines`. Each of its `lines`, most expensive first, has the same
    counts, and `file`, `line` and `executions`. `estimate(chip)` estimates the time on a chip. The
    result prints as annotated source.

    >>> kernel = gb.Kernel.from_source('''buffer B { float x[]; };
    ...     void main() {
    ...         uint i = gl_GlobalInvocationID.x;
    ...         x[i] = x[i] * 2.0 + 1.0;
    ...     }''')
    >>> x = gb.ones(64)
    >>> with gb.debug.cost() as c:
    ...     kernel.run(x=x)
    >>> c.arithmetic, c.bytes_loaded, c.lines[0].line, c.lines[0].executions
    (128, 256, 4, 64)
    """
    result = Cost()
    with listening(_Counter(result, has_transfers=True)):
        yield result


@contextlib.contextmanager
def cost_without_transfers() -> Iterator[Cost]:
    """Like `cost`, but leaves out the copies between tensors and textures."""
    result = Cost()
    with listening(_Counter(result, has_transfers=False)):
        yield result


@dataclass(frozen=True, kw_only=True)
class LineCost(Counts):
    """The counts of one line. `executions` and `idle_lanes` are for its most executed statement.

    `share` is its fraction of all instructions and cache lines, weighted as in an estimate.
    """

    file: str
    line: int
    text: str
    executions: int
    share: float


class Cost(Report):
    """The result of `cost`. It has each attribute of `Counts`, as a total over all launches."""

    def __init__(self) -> None:
        self.launches: list[LaunchWork] = []
        self.estimates: dict[str, Estimate] = {}  # those to show in the report
        self._lines: dict[tuple[str, int, str], Tally] = defaultdict(new_tally)
        self._sources = Sources()
        self._lock = threading.Lock()

    def __getattr__(self, name: str) -> int:
        if name not in (*NAMES, "arithmetic"):
            raise AttributeError(
                f"a cost has no {name!r}; its counts are arithmetic, {', '.join(NAMES)}"
            )
        return int(getattr(self.totals, name))

    @property
    def totals(self) -> Counts:
        total = new_tally()
        for launch in self.launches:
            add(total, launch.tally)
        return Counts(**rounded(total))

    @property
    def lines(self) -> list[LineCost]:
        """The lines that ran, most expensive first."""
        whole = sum(map(weight_of, self._lines.values())) or 1
        lines = (
            LineCost(
                file=file,
                line=line,
                text=text,
                executions=round(own["executions"]),
                share=weight_of(own) / whole,
                **rounded(own),
            )
            for (file, line, text), own in self._lines.items()
        )
        return sorted(lines, key=lambda own: (-own.share, own.file, own.line))

    @property
    def is_sampled(self) -> bool:
        """Whether cache lines and idle lanes come from a sample of groups. The rest is exact."""
        return any(own.sampled_groups < own.groups for own in self.launches)

    def estimate(
        self, chip: str | None = None, *, gflops: float | None = None, gbps: float | None = None
    ) -> Estimate:
        """Estimate the time on a chip. The result has `seconds`, and `bound` for the bottleneck.

        `chip` is one of `chips()`. `gflops` (GFLOP/s) and `gbps` (GB/s) replace its published
        rates; `gles-backend selftest` measures both. With no chip, they describe the device that
        did the counting. If no rates are known, `seconds` is None.
        """
        return estimate(self.launches, chip, gflops, gbps)

    def add(self, static: StaticCost, launch: LaunchWork, lines: Mapping[Any, Tally]) -> None:
        with self._lock:
            self.launches.append(launch)
            for line, tally in lines.items():
                if tally["executions"]:
                    file = static.files.get(line.file)
                    name = self._sources.name_of(file) if file else short_name(line.file)
                    add(self._lines[name, line.number, line.text.strip()], tally)

    def parts(self) -> list[Part]:
        if not self.launches:
            return [Paragraph("cost: no shader ran")]
        lines = self.lines
        rows = [_COLUMNS, *(_row(line) for line in lines[:_LINES_SHOWN] if line.share)]
        notes = "".join(f"\n{note}." for note in texture_notes(self.launches))
        parts: list[Part] = [Paragraph(self._summary() + notes), Table(rows)]
        for name, file in self._sources.files.items():
            marks = {own.line: _mark(own) for own in lines if own.file == name}
            parts.append(Listing(name, file.text, marks))
        return parts + [part for own in self.estimates.values() for part in own.parts()]

    def as_json(self) -> dict[str, Any]:
        def counts(own: Counts) -> dict[str, Any]:
            return {"arithmetic": own.arithmetic, **asdict(own)}

        return {
            **counts(self.totals),
            "launches": len(self.launches),
            "is_sampled": self.is_sampled,
            "lines": [*map(counts, self.lines)],
            "estimates": {chip: own.as_json() for chip, own in self.estimates.items()},
        }

    def _summary(self) -> str:
        count, launches = len(self.launches), self.launches
        invocations = sum(own.groups * own.group_size for own in launches)
        widths = " or ".join(map(str, sorted({own.subgroup_size for own in launches})))
        text = (
            f"cost of {count} launch{'es' * (count != 1)}, with {invocations:,} invocations:\n"
            f"{_described(self.totals)}\n"
            f"Cache lines of {LINE_BYTES} bytes, and idle lanes, are for subgroups of {widths}"
        )
        if not self.is_sampled:
            return f"{text}."
        some = sum(launch.sampled_groups for launch in launches)
        groups = sum(launch.groups for launch in launches)
        return f"{text}, from a sample of {some:,} of the {groups:,} groups."


def _row(line: LineCost) -> tuple[str, ...]:
    place = f"{shown_name(line.file)}:{line.line}"
    counts = (
        line.executions,
        line.arithmetic,
        line.bytes_loaded,
        line.bytes_stored,
        line.cache_lines,
    )
    text = line.text[:47] + "..." * (len(line.text) > 47)
    return place, f"{line.share:.0%}", *map(_short, counts), _idle(line), text


def _short(count: int) -> str:
    if count < 100_000:
        return f"{count:,}"
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{count / 1000**power:.4g}{' kMGT'[power]}"


def _idle(line: LineCost) -> str:
    return f"{line.idle_lanes / max(line.idle_lanes + line.executions, 1):.0%}"


def _described(counts: Counts) -> str:
    def listed(names: Any) -> str:
        found = ((getattr(counts, name), name.replace("_", " ")) for name in names)
        return ", ".join(f"{_short(count)} {name}" for count, name in found if count)

    arithmetic = f"{_short(counts.arithmetic)} operations ({listed(KINDS)})"
    others = listed(name for name in NAMES if name not in (*KINDS, "idle_lanes"))
    return "; ".join(filter(None, [arithmetic * bool(counts.arithmetic), others]))


def _mark(line: LineCost) -> Mark:
    idle = f"; {_idle(line)} of lanes idle" * (_idle(line) != "0%")
    notes = [f"{line.share:.0%}: {_described(line)}{idle}"] * (line.share >= 0.05)
    tone = "bad" if line.share >= 0.25 else "partial" if notes else ""
    return Mark(_short(line.executions), notes, tone)  # type: ignore[arg-type]


class _Counter(Listener):
    tool = CostTool()

    def __init__(self, result: Cost, has_transfers: bool) -> None:
        self._result, self._has_transfers = result, has_transfers

    def request(self, launch: ReportLayout) -> Request:
        return request(launch, launch.tools[self.tool])

    def collect(self, launch: ReportLayout, read: Read) -> None:
        static: StaticCost = launch.tools[self.tool]
        if self._has_transfers or not is_transfer(launch.name):
            self._result.add(static, *read_launch(launch, static, read))
