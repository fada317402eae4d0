"""Running an instrumented launch, and printing or raising what its report buffer holds."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ..errors import CheckError, Finding, LimitError, warn
from ..gl.commands.dispatch import Dispatch
from ..gl.driver import Driver
from ..gl.memory.pool import Storage
from ..gl.textures.texture import GLTexture
from .findings import find_all
from .layout import ReportLayout
from .poison import follow_poison
from .tools import Listener, ToolRun

MAX_PRINTS = 10_000
_CUT_SHORT, _OUT_OF_EPOCHS = 1, 2


@dataclass
class CheckReport:
    """The findings and prints of all launches of one call.

    In a rehearsal, which is a dry run for a debugging tool, only `rehearser` gets any results.
    """

    listeners: Sequence[Listener] = ()
    rehearser: Listener | None = None
    findings: dict[tuple[object, ...], Finding] = field(default_factory=dict)
    printed: list[str] = field(default_factory=list)
    dropped: int = 0
    cut_short: str = ""
    poisoned_textures: set[GLTexture] = field(default_factory=set)

    def run(
        self,
        driver: Driver,
        launch: ReportLayout,
        steps: Sequence[Dispatch],
        storages: Sequence[Storage],
    ) -> None:
        buffers = [own.buffer for own in storages]
        tools = ToolRun(launch, self.listeners)
        storage = driver.pool.allocate(4 * tools.words)
        driver.write(
            storage, np.zeros(tools.words if launch.tools else launch.prints_start, np.uint32)
        )
        own = (launch.binding, len(buffers), 0, 4 * tools.words)

        def read(start: int, count: int) -> NDArray[np.uint32]:
            words = np.empty(count, np.uint32)
            if count:
                driver.download((storage.buffer, 4 * start, words))
            return words

        for number, step in enumerate(steps):
            if number and launch.scratch:  # each dispatch reuses the scratch, so clear it
                driver.write(
                    storage, np.pad(read(0, launch.scratch.start), (0, len(launch.scratch)))
                )
            step = replace(step, ranges=(*step.ranges, own))
            parts = [*tools.dispatches(number, step)] if launch.tools else [step]
            driver.submit(parts, [*buffers, storage.buffer], 0)
        tools.collect([self.rehearser] if self.rehearser else self.listeners, read)
        if self.rehearser:
            return
        words = read(0, launch.shadow.stop if launch.outputs else launch.scratch.start)
        if words[0] & _CUT_SHORT:
            self.cut_short = launch.name
        if words[0] & _OUT_OF_EPOCHS:
            warn(
                f"a group of {launch.name} passed more barriers than checked mode can count, so "
                "races within it were not looked for after that"
            )
        for finding in find_all(launch, words, self._poisoned(launch, steps[0], storages)):
            self._add(finding, finding in launch.portability_warnings)
        kept = min(int(words[1]), MAX_PRINTS - len(self.printed))
        self.dropped += int(words[1]) - kept
        if kept:
            stored = min(int(words[1]), MAX_PRINTS)
            records = read(launch.prints_start, stored * launch.prints.record_words)
            records = records.reshape(stored, -1)
            for record in records[np.argsort(records[:, 0], kind="stable")[:kept]]:
                self.printed.append(launch.prints.formats[record[1]].render(record[2:]))

    def _add(self, finding: Finding, is_static: bool) -> None:
        """Merge it with any on the same line and tensor. A static one comes from the text alone."""
        key = finding.kind, finding.tensor, finding.file, finding.line
        if not (earlier := self.findings.get(key)):
            self.findings[key] = finding
        elif finding.kind != "not-portable":
            self.findings[key] = replace(earlier, count=earlier.count + finding.count)
        elif is_static and finding.detail not in earlier.detail:
            self.findings[key] = replace(earlier, detail=f"{earlier.detail}; {finding.detail}")

    def _poisoned(
        self, launch: ReportLayout, step: Dispatch, storages: Sequence[Storage]
    ) -> set[int | None]:
        """The bindings that may hold the poison value, and None if a texture may."""
        bindings = follow_poison(launch.role, {at: storages[slot] for at, slot, *_ in step.ranges})
        if bindings and launch.role == "copies" and step.textures:
            self.poisoned_textures.update(texture for _, _, texture, _ in step.textures.bound)
        return {*bindings, *[None] * bool(self.poisoned_textures & launch.read_textures)}

    def print(self) -> None:
        if self.dropped:
            self.printed.append(
                f"printf: {self.dropped} more lines were dropped; the limit is {MAX_PRINTS} a run\n"
            )
        if self.printed:
            print(end="".join(self.printed), file=sys.stdout, flush=True)

    def raise_findings(self) -> None:
        if self.cut_short:  # first, since it explains whatever else was found
            raise LimitError(
                f"a loop in {self.cut_short} was cut short, so its outputs are undefined. This "
                "driver has a loop cap: Mesa 22's llvmpipe stops after 65535 iterations of all the "
                "loops of an invocation. Spread the work over more invocations or more runs"
            )
        if self.findings:
            raise CheckError(sorted(self.findings.values(), key=lambda f: (f.file, f.line)))
