"""Reading what an instrumented launch left in its buffer, which private/report.h lays out."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import CheckError, Finding, LimitError
from ..gl.dispatch import Dispatch
from ..gl.driver import Driver
from ..glsl.shader import Triple
from ..glsl.source import Line
from ..tensor.layout import Layout

if TYPE_CHECKING:
    from .checks import Site
    from .printing import Prints

MAX_PRINTS = 10_000
HEADER_WORDS = 2
_RING = 64
SITE_WORDS = 3 + 3 * _RING
_WRITTEN = 3


@dataclass(frozen=True)
class Subject:
    """A tensor in a binding: its first byte, and the size and number of its buffer elements.

    `view` is its layout there, if the shader finds its way by strides.
    """

    name: str
    start: int
    element_bytes: int
    view: Layout | None = None
    length: int = 0

    def index(self, byte: int) -> int:
        return byte // self.element_bytes - self.start // self.element_bytes

    def describe(self, index: int) -> str:
        if not self.view:
            return f"{self.name} has {self.length} buffer elements"
        shape, rest, position = self.view.shape, index * self.element_bytes, {}
        for axis, stride in sorted(enumerate(self.view.strides), key=lambda pair: -abs(pair[1])):
            is_skipped = not stride or (shape[axis] == 1 and axis < len(shape) - 1)
            # Towards zero, so that the element before the first is -1 in x, not a row earlier.
            position[axis] = 0 if is_skipped else int(rest / stride)
            rest -= position[axis] * stride
        return f"that is {[position[axis] for axis in range(len(shape))]} in the shape {shape}"


@dataclass(frozen=True)
class Output:
    """Elements of a binding that have to be written. With no shadow, nothing writes them."""

    subject: Subject
    line: Line
    layout: Layout
    shadow: int | None


@dataclass(frozen=True)
class ReportLayout:
    """One launch's buffer of `words` words. `steps` are its dispatches within the plan."""

    name: str
    binding: int
    extent: Triple
    has_teams: bool
    sites: tuple[tuple[Site, Subject], ...]
    outputs: tuple[Output, ...]
    shadow: range
    prints: Prints
    words: int
    steps: range = range(0)

    def invocation(self, number: int) -> Triple:
        width, height, _ = self.extent
        return number % width, number // width % height, number // (width * height)


@dataclass
class Report:
    """What all the launches of one call have to say."""

    findings: dict[tuple[object, ...], Finding] = field(default_factory=dict)
    printed: list[str] = field(default_factory=list)
    dropped: int = 0
    cut_short: str = ""

    def run(
        self, driver: Driver, launch: ReportLayout, steps: Sequence[Dispatch], buffers: list[Any]
    ) -> None:
        storage = driver.pool.allocate(4 * launch.words)
        driver.write(storage, np.zeros(launch.shadow.stop, np.uint32))
        own = (launch.binding, len(buffers), 0, 4 * launch.words)
        steps = [replace(step, ranges=(*step.ranges, own)) for step in steps]
        driver.submit(steps, [*buffers, storage.buffer], 0)

        def read(start: int, count: int) -> NDArray[np.uint32]:
            words = np.empty(count, np.uint32)
            driver.download(storage, 4 * start, words)
            return words

        words = read(0, launch.shadow.stop if launch.outputs else launch.shadow.start)
        if words[0]:
            self.cut_short = launch.name
        for finding in (*_failures(launch, words), *_unwritten(launch, words)):
            key = finding.kind, finding.tensor, finding.file, finding.line
            earlier = self.findings.get(key)
            self.findings[key] = (
                replace(earlier, count=earlier.count + finding.count) if earlier else finding
            )
        kept = min(int(words[1]), MAX_PRINTS - len(self.printed))
        self.dropped += int(words[1]) - kept
        if kept:
            stored = min(int(words[1]), MAX_PRINTS)
            records = read(launch.shadow.stop, stored * launch.prints.record_words).reshape(
                stored, -1
            )
            for record in records[np.argsort(records[:, 0], kind="stable")[:kept]]:
                self.printed.append(launch.prints.formats[record[1]].render(record[2:]))

    def deliver(self) -> None:
        if self.dropped:
            self.printed.append(
                f"printf: {self.dropped} more lines were dropped; the limit is {MAX_PRINTS} a run\n"
            )
        if self.printed:
            print(end="".join(self.printed), file=sys.stdout, flush=True)
        if self.cut_short:  # first, since it explains whatever else was found
            raise LimitError(
                f"a loop in {self.cut_short} was cut short, so its outputs are undefined. This "
                "driver has a loop cap: Mesa 22's llvmpipe stops after 65535 turns of all the "
                "loops of an invocation. Spread the work over more invocations or more runs"
            )
        if self.findings:
            raise CheckError(sorted(self.findings.values(), key=lambda f: (f.file, f.line)))


def _failures(launch: ReportLayout, words: NDArray[np.uint32]) -> Iterator[Finding]:
    for number, (site, subject) in enumerate(launch.sites):
        at = HEADER_WORDS + number * SITE_WORDS
        count, _, entered = words[at : at + 3].tolist()
        if not entered:
            continue
        ring = words[at + 3 : at + SITE_WORDS].reshape(_RING, 3)[:entered]
        invocation, index, rival = min(ring.tolist())
        index = (index + 2**31) % 2**32 - 2**31
        if site.is_inner:
            detail = "this is an index within one element"
        else:
            index -= subject.start // subject.element_bytes if subject.view else 0
            detail = subject.describe(index)
        if site.kind == "race":
            other = launch.invocation(rival % 2**30)
            who = f"the group of invocation {other}" if launch.has_teams else f"invocation {other}"
            verb = "writes" if rival >> 30 == _WRITTEN else "reads"
            detail = "several others read it" if rival >> 30 == 2 else f"{who} {verb} it"
        yield _finding(
            site.kind, subject, site.line, launch.invocation(invocation), index, count, detail
        )


def _unwritten(launch: ReportLayout, words: NDArray[np.uint32]) -> Iterator[Finding]:
    for output in launch.outputs:
        layout = output.layout
        missed = np.full(-(-layout.span.stop // 4), output.shadow is None)
        if output.shadow is not None:
            shadow = words[output.shadow : output.shadow + len(missed)]
            missed[: len(shadow)] = shadow >> 30 != _WRITTEN
        if not missed.any():
            continue
        elements = np.ndarray(layout.shape, bool, missed.repeat(4), layout.offset, layout.strides)
        if count := int(np.count_nonzero(elements)):
            first = [int(n) for n in np.unravel_index(elements.argmax(), layout.shape)]
            byte = layout.offset + sum(map(int.__mul__, first, layout.strides))
            detail = f"the first is {first} in the shape {layout.shape}"
            subject = output.subject
            yield _finding(
                "unwritten", subject, output.line, None, subject.index(byte), count, detail
            )


def _finding(
    kind: str, subject: Subject, line: Line, by: Triple | None, index: int, count: int, detail: str
) -> Finding:
    text = (line.text or line.code).strip()
    return Finding(kind, subject.name, line.file, line.number, text, index, by, count, detail)
