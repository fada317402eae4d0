"""Which statements and branches ran."""

from __future__ import annotations

import contextlib
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..check.layout import ReportLayout
from ..check.tools import Listener, Read, Request, listening
from .document import Listing, Mark, Paragraph, Part, Report, Table
from .passes.coverage import CoverageTool, Points
from .sources import SourceFile, Sources, shown_name


@contextlib.contextmanager
def coverage() -> Iterator[Coverage]:
    """Record which statements and branches of users' kernels run while the `with` block lasts.

    The result has `missed`, the (file, line) of each statement that no invocation ran, and
    `percent`; also `missed_branches`, `branch_percent` and `lcov()`. It prints as annotated source.

    >>> kernel = gb.Kernel.from_source('''buffer B { float x[]; };
    ...     void main() {
    ...         if (x[0] < 0.0)
    ...             x[0] = 0.0;
    ...     }''', name="clip.cs")
    >>> with gb.debug.coverage() as c:
    ...     kernel.run(x=gb.ones(1))
    >>> c.missed, c.percent, c.missed_branches
    ([('clip.cs', 4)], 50.0, [('clip.cs', 3, 'true')])
    """
    result = Coverage()
    with listening(_Counter(result)):
        yield result


class _Key(NamedTuple):
    """A statement, or with a `way` such as "true", one outcome of a branch."""

    file: str
    line: int
    number: int
    way: str


class Coverage(Report):
    """The result of `coverage`. It counts the launches that reached each statement and branch."""

    def __init__(self) -> None:
        self._sources = Sources()
        self._hits: dict[_Key, int] = defaultdict(int)
        self._lock = threading.Lock()

    @property
    def missed(self) -> list[tuple[str, int]]:
        """The (file, line) of each statement that no invocation ran."""
        return sorted({key[:2] for key, hits in self._hits.items() if not (hits or key.way)})

    @property
    def missed_branches(self) -> list[tuple[str, int, str]]:
        """The (file, line, way) of each branch not taken: "true", "false", "case 2", "default"."""
        missed = (key for key, hits in self._hits.items() if key.way and not hits)
        return sorted({(key.file, key.line, key.way) for key in missed})

    @property
    def percent(self) -> float:
        """The percentage of statements that ran. It is 0 if no kernel ran."""
        return _percent(*self._count(False)) if self._hits else 0.0

    @property
    def branch_percent(self) -> float:
        """The percentage of branch outcomes that were taken."""
        return _percent(*self._count(True)) if self._hits else 0.0

    def add(self, file: SourceFile, line: int, number: int, way: str, hits: int) -> None:
        with self._lock:
            self._hits[_Key(self._sources.name_of(file), line, number, way)] += hits

    def state(self) -> list[Any]:
        """The counts as plain lists, for `merge` in another process."""
        files = self._sources.files
        return [[[*files[name]], [[*k[1:], n] for k, n in own]] for name, own in self._by_file()]

    def merge(self, state: Sequence[Any]) -> None:
        for file, points in state:
            for point in points:
                self.add(SourceFile(*file), *point)

    def lcov(self) -> str:
        """A tracefile for genhtml, Codecov and editors. Its counts are launches.

        A line has the count of its least run statement.
        """
        records: list[str] = []
        for name, own in self._by_file():
            file, lines = self._sources.files[name], _by_line(own)
            records += "TN:", f"SF:{file.path if name == file.name else name}"
            ways: dict[tuple[int, int], list[int]] = defaultdict(list)
            for key, hits in own:
                ways[key.line, key.number] += [hits] if key.way else []
            for (line, number), counts in ways.items():
                shown = counts if any(counts) else "-" * len(counts)
                records += (f"BRDA:{line},{number},{at},{n}" for at, n in enumerate(shown))
            taken, branches = self._count(True, name)
            records += f"BRF:{branches}", f"BRH:{taken}"
            records += (f"DA:{line},{min(counts)}" for line, counts in lines.items())
            records += f"LF:{len(lines)}", f"LH:{sum(map(all, lines.values()))}", "end_of_record"
        return "".join(f"{record}\n" for record in records)

    def table(self) -> Part:
        if not self._hits:
            return Paragraph("coverage: no kernel ran")
        rows = [["file", "statements", "run", "branches", "taken", "lines missed"]]
        for name in [*dict(self._by_file()), None]:
            (run, statements), (taken, branches) = self._count(False, name), self._count(True, name)
            missed = ", ".join(str(line) for file, line in self.missed if file == name)
            shares = f"{_shown(run, statements)}%", f"{_shown(taken, branches)}%"
            shown = shown_name(name or "all")
            rows.append([shown, str(statements), shares[0], str(branches), shares[1], missed])
        return Table(rows[:-1] if len(rows) == 3 else rows)

    def parts(self) -> list[Part]:
        parts = [self.table()]
        for name, own in self._by_file():
            notes: dict[int, dict[str, None]] = defaultdict(dict)
            decided = {(key.line, key.number) for key, hits in own if key.way and hits}
            for key, hits in own:
                if key.way and not hits and (key.line, key.number) in decided:
                    notes[key.line][f"never {key.way}"] = None
            marks = {line: Mark("some", [*listed], "partial") for line, listed in notes.items()}
            for line, counts in _by_line(own).items():
                if not any(counts):
                    marks[line] = Mark("missed", (), "bad")
                elif line not in marks:
                    marks[line] = (
                        Mark("run", (), "good") if all(counts) else Mark("some", (), "partial")
                    )
            parts.append(Listing(name, self._sources.files[name].text, marks))
        return parts

    def as_json(self) -> dict[str, Any]:
        return {
            "percent": self.percent,
            "branch_percent": self.branch_percent,
            "missed": [{"file": file, "line": line} for file, line in self.missed],
            "missed_branches": [
                {"file": file, "line": line, "way": way} for file, line, way in self.missed_branches
            ],
        }

    def _by_file(self) -> list[tuple[str, list[tuple[_Key, int]]]]:
        files: dict[str, list[tuple[_Key, int]]] = defaultdict(list)
        for key in sorted(self._hits, key=lambda key: key[:3]):
            files[key.file].append((key, self._hits[key]))
        return list(files.items())

    def _count(self, of_branches: bool, file: str | None = None) -> tuple[int, int]:
        """The number of statements or branches that were reached, and their total."""
        points = self._hits.items()
        own = [n for key, n in points if bool(key.way) == of_branches and file in (None, key.file)]
        return sum(map(bool, own)), len(own)


def _by_line(points: Sequence[tuple[_Key, int]]) -> dict[int, list[int]]:
    """The counts of each line's statements."""
    lines: dict[int, list[int]] = {}
    for key, hits in points:
        if not key.way:
            lines.setdefault(key.line, []).append(hits)
    return lines


def _percent(reached: int, count: int) -> float:
    return 100 * reached / count if count else 100.0


def _shown(reached: int, count: int) -> int:
    """A percentage that is rounded down, so that 100% means all."""
    return 100 * reached // count if count else 100


class _Counter(Listener):
    tool = CoverageTool()

    def __init__(self, result: Coverage) -> None:
        self._result = result

    def request(self, launch: ReportLayout) -> Request:
        return Request(launch.tools[self.tool].words)

    def collect(self, launch: ReportLayout, read: Read) -> None:
        own: Points = launch.tools[self.tool]
        bits = np.unpackbits(read(0, own.words).view(np.uint8), bitorder="little").tolist()
        for file, line, number, way, bit in own.points:
            self._result.add(own.files[file], line, number, way, bits[bit])
