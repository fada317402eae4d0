"""The work that shaders really did, line by line."""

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
    new_tally,
    read_launch,
    request,
    rounded,
)
from .document import Listing, Mark, Paragraph, Part, Report, Table
from .estimate import Estimate, estimate, weight_of
from .passes.cost import LINE_BYTES, CostTool, Ledger
from .sources import Sources, short_name

_LINES_SHOWN = 12


@contextlib.contextmanager
def cost() -> Iterator[Cost]:
    """Count the work of every shader, built-in ones too, while the `with` block lasts.

    The result has totals such as `arithmetic` (a multiply-add counts 2), `bytes_loaded`,
    `bytes_stored` and `cache_lines`. Each of its `lines`, dearest first, has the same, and `file`,
    `line` and `executions`. `estimate(chip)` turns them into an estimate of the time on a chip. It
    prints as annotated source.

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
    with listening(_Counter(result)):
        yield result


@dataclass(frozen=True, kw_only=True)
class LineCost(Counts):
    """`executions` and `idle_lanes` are those of the line's most run statement.

    `share` is its part of all lines' instructions and cache lines, weighted as in an estimate.
    """

    file: str
    line: int
    text: str
    executions: int
    share: float


class Cost(Report):
    """It has each attribute of `Counts`, as a total."""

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
        """Those that ran, dearest first."""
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
        """Whether cache lines and idle lanes come from only some groups. All else never does."""
        return any(own.sampled_groups < own.groups for own in self.launches)

    def estimate(
        self, chip: str | None = None, *, gflops: float | None = None, gbps: float | None = None
    ) -> Estimate:
        """An estimate of the time on one of `chips()`, with its `seconds` and its `bound`.

        `gflops` and `gbps` replace the published rates; `gles-backend selftest` measures both. With
        no chip they describe the device that counted. Without rates, `seconds` is None.
        """
        return estimate(self.launches, chip, gflops, gbps)

    def add(self, ledger: Ledger, launch: LaunchWork, lines: Mapping[Any, Tally]) -> None:
        with self._lock:
            self.launches.append(launch)
            for line, tally in lines.items():
                if tally["executions"]:
                    file = ledger.files.get(line.file)
                    name = self._sources.name_of(file) if file else short_name(line.file)
                    add(self._lines[name, line.number, line.text.strip()], tally)

    def parts(self) -> list[Part]:
        if not self.launches:
            return [Paragraph("cost: no shader ran")]
        lines = self.lines
        rows = [
            [
                "line",
                "share",
                "executions",
                "arithmetic",
                "loaded",
                "stored",
                "cache lines",
                "idle",
                "",
            ]
        ]
        for own in lines[:_LINES_SHOWN]:
            counts = (
                own.executions,
                own.arithmetic,
                own.bytes_loaded,
                own.bytes_stored,
                own.cache_lines,
            )
            place, text = (
                f"{short_name(own.file)}:{own.line}",
                own.text[:47] + "..." * (len(own.text) > 47),
            )
            if own.share:
                rows.append([place, f"{own.share:.0%}", *map(_short, counts), _idle(own), text])
        parts: list[Part] = [Paragraph(self._summary()), Table(rows)]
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
        some, groups = (
            sum(own.sampled_groups for own in launches),
            sum(own.groups for own in launches),
        )
        return f"{text}, from a sample of {some:,} of the {groups:,} groups."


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

    def __init__(self, result: Cost) -> None:
        self._result = result

    def request(self, launch: ReportLayout) -> Request:
        return request(launch, launch.tools[self.tool])

    def collect(self, launch: ReportLayout, read: Read) -> None:
        ledger: Ledger = launch.tools[self.tool]
        self._result.add(ledger, *read_launch(launch, ledger, read))
