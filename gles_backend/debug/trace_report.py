"""The steps of a trace, and how they are shown."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..glsl.shader import Triple
from .document import Details, Listing, Mark, Paragraph, Part, Report, Table
from .sources import Sources
from .steps import Step

MAX_LAUNCHES = 64
_NOTES_ON_A_LINE = 8


@dataclass
class TracedLaunch:
    """It has no `invocation` if none wrote the element. The `dropped` steps came before `gap`."""

    kernel: str
    invocation: Triple | None
    notes: list[str]
    steps: list[Step] = field(default_factory=list)
    dropped: int = 0
    gap: int = 0


class Trace(Report):
    """The result of `trace`. Its `launches` have a `kernel`, `invocation`, `steps` and `notes`."""

    def __init__(self) -> None:
        self.launches: list[TracedLaunch] = []
        self.sources = Sources()
        self._lost: list[int] = []  # the steps of each launch that was dropped

    @property
    def steps(self) -> list[Step]:
        """The steps of all launches, in order."""
        return [step for launch in self.launches for step in launch.steps]

    @property
    def invocation(self) -> Triple | None:
        """The global ID of the invocation that was followed last."""
        return next((own.invocation for own in self.launches[::-1] if own.invocation), None)

    @property
    def dropped(self) -> int:
        """The number of steps that were left out between the start and the end."""
        return sum(self._lost) + sum(launch.dropped for launch in self.launches)

    def add(self, launch: TracedLaunch) -> None:
        self.launches.append(launch)
        if len(self.launches) > MAX_LAUNCHES:
            lost = self.launches.pop(MAX_LAUNCHES // 2)
            self._lost.append(len(lost.steps) + lost.dropped)

    def parts(self) -> list[Part]:
        parts: list[Part] = []
        for number, launch in enumerate(self.launches):
            if self._lost and number == MAX_LAUNCHES // 2:
                text = f"{len(self._lost)} launches with {sum(self._lost)} steps were dropped here"
                parts.append(Paragraph(text, "partial"))
            parts += self._parts_of(launch)
        return parts or [Paragraph("trace: no kernel ran")]

    def _parts_of(self, launch: TracedLaunch) -> Iterator[Part]:
        title = f"trace of {launch.kernel}"
        if launch.invocation:
            title += f", invocation {launch.invocation}: {len(launch.steps) + launch.dropped} steps"
        yield Paragraph("\n".join([title, *launch.notes]))
        lines: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        rows = [["step", "function", "line", "what happened"]]
        for at, step in enumerate(launch.steps):
            lines[step.file][step.line].append(text := str(step))
            place = f"{os.path.basename(step.file)}:" * (step.file != launch.kernel) + str(
                step.line
            )
            rows.append([str(at + launch.dropped * (at >= launch.gap)), step.function, place, text])
        if launch.dropped:
            rows.insert(1 + launch.gap, ["...", "", "", f"{launch.dropped} steps were dropped"])
        for file, notes in lines.items():
            marks = {line: Mark("", _ends(own), "good") for line, own in notes.items()}
            yield Listing(file, self.sources.files[file].text, marks)
        if launch.steps:
            yield Details("the steps in order", [Table(rows)])

    def as_json(self) -> dict[str, Any]:
        launches = [{**vars(own), "steps": [*map(_as_json, own.steps)]} for own in self.launches]
        return {"dropped": self.dropped, "launches": launches}


def _ends(notes: list[str]) -> list[str]:
    if len(notes) <= _NOTES_ON_A_LINE:
        return notes
    first, last = notes[: _NOTES_ON_A_LINE - 3], notes[-2:]
    return [*first, f"... {len(notes) - len(first) - len(last)} more", *last]


def _as_json(step: Step) -> dict[str, Any]:
    return {**vars(step), "writers": [writer._asdict() for writer in step.writers]}
