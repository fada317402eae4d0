"""A picture of a run: speed beside each row's fastest peer, and how time grows with size."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .harness import OURS
from .results import Result, series, show_time, singles

_AHEAD, _BEHIND, _OTHER = "#2b6cb0", "#dd8a2e", "#555555"
_ROW_INCHES, _GROWTH_INCHES = 0.27, 2.4


def draw(path: Path, title: str, results: Sequence[Result]) -> None:
    bars = [result for result in singles(results) if result.rivals]
    kinds = series(results)
    heights = [_ROW_INCHES * len(bars) + 0.9] * bool(bars) + [_GROWTH_INCHES] * bool(kinds)
    if not heights:
        return
    figure = Figure(figsize=(11, sum(heights) + 0.4), dpi=110, layout="constrained")
    figure.suptitle(title, fontsize=11)
    panels = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    if bars:
        _draw_speeds(panels[0].subplots(), bars)
    if kinds:
        _draw_growth(panels[-1].subplots(1, len(kinds), squeeze=False, sharey=True)[0], kinds)
    figure.savefig(path)


def _draw_speeds(axes: Any, results: Sequence[Result]) -> None:
    for y, result in enumerate(results):
        best, *slower = result.rivals
        speed = result.speed(best)
        spread = speed * (result.ours.spread + result.peers[best].spread) / 2
        colour = _AHEAD if speed >= 1 else _BEHIND
        axes.barh(y, speed - 1, 0.62, left=1, color=colour, xerr=min(spread, speed / 2), ecolor="k")
        axes.plot([*map(result.speed, slower)], [y] * len(slower), "o", color=_OTHER, ms=3.5)
    axes.set_xscale("log")
    axes.axvline(1, color="k", linewidth=0.8)
    low, high = axes.get_xlim()
    ticks = [t for t in (0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 64) if low <= t <= high]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.set_xticks([], minor=True)
    axes.set_xlabel("speed beside the fastest peer, with the spread; dots are the slower peers")
    axes.set_yticks(range(len(results)), [result.name for result in results], fontsize=9)
    axes.set_ylim(len(results) - 0.4, -0.6)
    axes.grid(axis="x", alpha=0.25)
    notes = axes.secondary_yaxis("right")
    notes.set_yticks(range(len(results)), [*map(_note, results)], fontsize=8)
    notes.tick_params(length=0)


def _note(result: Result) -> str:
    best = result.rivals[0]
    speed = "" if best in result.share else f"{result.speed(best):.2f}× {best}"
    return " · ".join(filter(None, [show_time(result.ours.median), speed, result.share]))


def _draw_growth(row: Sequence[Any], kinds: dict[str, dict[int, Result]]) -> None:
    for axes, (kind, sizes) in zip(row, kinds.items(), strict=True):
        ours = [result.ours.median * 1e6 for result in sizes.values()]
        axes.loglog([*sizes], ours, "o-", color=_AHEAD, label=OURS)
        if rivals := next(iter(sizes.values())).rivals:
            times = [result.peers[rivals[0]].median * 1e6 for result in sizes.values()]
            axes.loglog([*sizes], times, ".--", color=_OTHER, label=rivals[0])
            axes.legend(fontsize=8, loc="upper left")
        axes.set_xticks([*sizes], [f"{factor}×" for factor in sizes])
        axes.set_title(kind, fontsize=9)
        axes.grid(alpha=0.25)
    row[0].set_ylabel("µs")
