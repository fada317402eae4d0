"""What a run measured, and its tables."""

from __future__ import annotations

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .harness import COPY, CUBLAS, OURS, Timing, Work

# Rows whose names begin with these are also judged together, by their geometric mean.
LEAST_MEANS = {"sweep, ": 1.3, "program, ": 1.2, "model, ": 1.5, "TFLite, ": 2.0}


@dataclass(frozen=True)
class Result:
    """`missed` names the targets that were not reached."""

    name: str
    ours: Timing
    peers: dict[str, Timing]
    missed: list[str]

    @classmethod
    def of(cls, name: str, work: Work, timings: dict[str, Timing]) -> Result:
        ours, peers = timings[OURS], {key: t for key, t in timings.items() if key != OURS}
        targets = {peer: least for peer, least in work.targets.items() if peer in peers}
        missed = [f"{x}× {p}" for p, x in targets.items() if peers[p].median < x * ours.median]
        if work.either and len(missed) < len(targets):
            missed = []
        if work.most_seconds and ours.median > work.most_seconds:
            missed.append(f"{work.most_seconds} s")
        if work.most_over and ours.median > peers[work.most_over[0]].median + work.most_over[1]:
            missed.append(f"{show_time(work.most_over[1])} over {work.most_over[0]}")
        return cls(name, ours, peers, missed)

    def speed(self, peer: str) -> float:
        return self.peers[peer].median / self.ours.median

    @property
    def rivals(self) -> list[str]:
        """The other libraries' forms of the same work, fastest first."""
        names = (peer for peer in self.peers if peer != COPY and not peer.startswith(OURS))
        return sorted(names, key=self.speed)

    @property
    def least_speed(self) -> float:
        return self.speed(self.rivals[0])

    @property
    def share(self) -> str:
        for peer, label in [(CUBLAS, CUBLAS), (COPY, "copy")]:
            if peer in self.peers:
                return f"{self.speed(peer):.0%} of {label}"
        return ""

    @property
    def line(self) -> str:
        others = (peer for peer in self.peers if peer not in (COPY, CUBLAS))
        speeds = "; ".join(f"{self.speed(peer):.2f}× {peer}" for peer in others)
        time = f"{show_time(self.ours.median)} ±{self.ours.spread / 2:.0%}"
        return _line([self.name, time, speeds, self.share, "; ".join(self.missed)])


def show_time(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _header(*titles: str) -> str:
    return f"{_line(titles)}\n|{'---|' * len(titles)}"


HEADER = _header("work", "time", "speed beside each peer", "share", "missed")


def series(results: Sequence[Result]) -> dict[str, dict[int, Result]]:
    """The rows of scaling.py, by kind and factor."""
    found: dict[str, dict[int, Result]] = {}
    for result in results:
        if result.name.startswith("scaling, "):
            _, kind, factor = result.name.split(", ")
            found.setdefault(kind, {})[int(factor.removesuffix("x"))] = result
    return found


def singles(results: Sequence[Result]) -> list[Result]:
    apart = "scaling, ", "sweep, ", "program, "
    return [result for result in results if not result.name.startswith(apart)]


@dataclass(frozen=True)
class Group:
    """Its rows are in the order of their speed beside the fastest rival, slowest first."""

    prefix: str
    rows: list[Result]

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(row.least_speed for row in self.rows)

    @property
    def is_missed(self) -> bool:
        return self.mean < LEAST_MEANS[self.prefix]

    def __str__(self) -> str:
        worst, target = self.rows[0], LEAST_MEANS[self.prefix]
        return (
            f"{self.prefix}{len(self.rows)} rows: {self.mean:.2f}× in the geometric mean "
            f"(target {target}×); at worst {worst.least_speed:.2f}×, in {worst.name}"
        )


def groups(results: Sequence[Result]) -> list[Group]:
    ordered = sorted((row for row in results if row.rivals), key=lambda row: row.least_speed)
    found = (Group(p, [row for row in ordered if row.name.startswith(p)]) for p in LEAST_MEANS)
    return [group for group in found if group.rows]


def tables(title: str, results: Sequence[Result]) -> str:
    lines = [title, "", HEADER, *(result.line for result in singles(results))]
    if kinds := series(results):
        factors = sorted({factor for sizes in kinds.values() for factor in sizes})
        lines += ["", _header("growth", *(f"{factor}×" for factor in factors))]
        for kind, sizes in kinds.items():
            lines.append(_line([kind, *(_growth(sizes.get(factor)) for factor in factors)]))
    for group in groups(results):
        lines += ["", str(group), "", HEADER, *(row.line for row in group.rows)]
    return "\n".join(lines) + "\n"


def _growth(result: Result | None) -> str:
    if result is None:
        return ""
    beside = "".join(f", {result.speed(peer):.2f}× {peer}" for peer in result.rivals[:1])
    return show_time(result.ours.median) + beside


def save(path: Path, title: str, results: Sequence[Result]) -> None:
    path.write_text(json.dumps({"title": title, "results": [*map(asdict, results)]}, indent=1))


def load(path: Path) -> tuple[str, list[Result]]:
    saved = json.loads(path.read_text())
    return saved["title"], [
        Result(
            row["name"],
            Timing(**row["ours"]),
            {peer: Timing(**timing) for peer, timing in row["peers"].items()},
            row["missed"],
        )
        for row in saved["results"]
    ]
