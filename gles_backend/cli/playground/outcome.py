"""All that one run of the playground has found, for `--json` and `--report`."""

from __future__ import annotations

import dataclasses
import importlib.util
import io
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...debug.document import Heading, Listing, Mark, Paragraph, Part, Picture, Report, Table
from ...debug.page import page
from ...errors import Error, Finding
from ..console import SUCCESS, WRONG_CALL
from ..files import Array
from . import summary
from .expect import Expectation
from .slots import SlotValue


@dataclass
class Outcome:
    """`comparisons` say whether each expectation is met, and how. `remarks` are printed lines."""

    shader: str | None
    status: int = SUCCESS
    error: Error | None = None
    device: str = ""
    dispatch: str = ""
    files: dict[str, str] = field(default_factory=dict)
    values: dict[str, SlotValue] = field(default_factory=dict)
    results: dict[str, Array] = field(default_factory=dict)
    faults: Sequence[Finding] = ()
    warnings: Sequence[Finding] = ()
    remarks: list[str] = field(default_factory=list)
    printed: str = ""
    seconds: float | None = None
    expectations: dict[str, Expectation] = field(default_factory=dict)
    comparisons: dict[str, tuple[bool, str]] = field(default_factory=dict)
    reports: dict[str, Report] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)

    def as_json(self) -> str:
        """One line of JSON."""
        place = {name: getattr(self.error, name, None) for name in ("file", "line")}
        findings = [("error", self.faults), ("warning", self.warnings)]
        whole = {
            "shader": self.shader,
            "status": WRONG_CALL if self.error else self.status,
            "error": self.error and {"message": str(self.error), **place},
            "device": self.device,
            "dispatch": self.dispatch,
            "findings": [
                {"severity": severity, **dataclasses.asdict(finding)}
                for severity, own in findings
                for finding in own
            ],
            "inputs": {name: _figures(v.array) for name, v in self.values.items() if v.is_input},
            "outputs": {name: _figures(array) for name, array in self.results.items()},
            "expectations": {
                name: {"met": is_met, "message": text}
                for name, (is_met, text) in self.comparisons.items()
            },
            "printed": self.printed,
            "remarks": self.remarks,
            "seconds": self.seconds,
            "written": self.written,
            **{name: report.as_json() for name, report in self.reports.items()},
        }
        return json.dumps(_plain(whole), allow_nan=False)

    def as_html(self) -> bytes:
        return page(str(self.shader), list(self._parts())).encode(errors="replace")

    def _parts(self) -> Iterator[Part]:
        verdict = "passed" if self.status == SUCCESS else "failed"
        yield Paragraph(f"{verdict} on {self.device}", "good" if self.status == SUCCESS else "bad")
        yield Paragraph("\n".join([f"dispatch: {self.dispatch}", *self.remarks]))
        for is_met, text in self.comparisons.values():
            yield Paragraph(text, "good" if is_met else "bad")
        yield Heading("Inputs and outputs")
        rows = [[name, v.slot.role, summary.shown(v), v.source] for name, v in self.values.items()]
        yield Table([["name", "role", "value", "from"], *rows])
        yield from self._pictures()
        yield from (Paragraph(summary.describe_output(*own)) for own in self.results.items())
        if self.printed:
            yield from (Heading("printf"), Paragraph(self.printed))
        if self.faults or self.warnings or not self.reports:
            yield from self._findings()
        for name, report in self.reports.items():
            yield from (Heading(name.capitalize()), *report.parts())

    def _pictures(self) -> Iterator[Part]:
        if not importlib.util.find_spec("matplotlib"):
            yield Paragraph("Pictures of the data need Matplotlib: pip install matplotlib")
        elif any(value.array.size for value in self.values.values() if not value.slot.is_uniform):
            from .plot import draw

            moved = getattr(self.reports.get("precision"), "differences", {})
            figure = draw(self.values, self.results, self.expectations, moved)
            figure.savefig(
                png := io.BytesIO(), format="png", bbox_inches="tight", metadata={"Software": None}
            )
            yield Picture("The inputs, the outputs and their differences", png.getvalue())

    def _findings(self) -> Iterator[Part]:
        yield Heading("Findings" if self.faults or self.warnings else "Source")
        yield from (Paragraph(str(fault), "bad") for fault in self.faults)
        yield from (Paragraph(f"warning: {warning}", "partial") for warning in self.warnings)
        notes: dict[str, dict[int, list[Finding]]] = defaultdict(lambda: defaultdict(list))
        for finding in (*self.faults, *self.warnings):
            notes[finding.file][finding.line].append(finding)
        for at, (name, text) in enumerate(self.files.items()):
            marks = {
                line: Mark(
                    "",
                    [f"{finding.kind}: {finding.tensor}; {finding.detail}" for finding in own],
                    "bad" if own[0] in self.faults else "partial",
                )
                for line, own in notes[name].items()
            }
            if marks or not at:
                yield Listing(name, text, marks)


def _figures(array: Array) -> dict[str, Any]:
    finite = array[np.isfinite(array)]
    return {
        "shape": array.shape,
        "dtype": str(array.dtype),
        "min": finite.min().item() if finite.size else None,
        "max": finite.max().item() if finite.size else None,
        "not_finite": array.size - finite.size,
    }


def _plain(value: Any) -> Any:
    """JSON has no infinities, so they become the strings that JavaScript's `Number` reads."""
    if isinstance(value, np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [*map(_plain, value)]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value
