"""`gb.debug.trace`: every step of one invocation.

Code that records values may be optimized differently, and so round differently. The traced group
therefore runs in a dry run, whose writes are undone, and the results come from a run without that
code. Only a shader with atomics is traced in the real run, since two of its runs need not agree.
"""

from __future__ import annotations

import contextlib
import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..check.layout import ReportLayout, words_of
from ..check.tools import Listener, Read, Request, listening
from ..errors import ArgumentError, require_within
from ..glsl.shader import Triple
from ..kernel.kernel import Kernel, definition_of
from .passes.records import HEADER_WORDS, RECORD_WORDS, Sites
from .passes.trace import TraceTool
from .shared import SharedMemory
from .steps import Reader, wanted_place
from .trace_report import Trace, TracedLaunch

MAX_STEPS = 200_000
MAX_SHARED_WRITES = 1 << 17

Element = tuple[str, tuple[int, ...]]


@contextlib.contextmanager
def trace(
    invocation: int | Sequence[int] | None = None,
    *,
    element: tuple[str, int | Sequence[int]] | None = None,
    kernel: Kernel | str | None = None,
    limit: int = 10_000,
) -> Iterator[Trace]:
    """Follow one invocation through each user's kernel that runs while the `with` block lasts.

    `invocation` is its global ID, as x, (x, y) or (x, y, z). Or give `element`, an argument's name
    and an index, to follow whichever invocation writes that. `kernel` restricts the trace to one
    shader, as a `Kernel` or by name. A launch with more than `limit` steps keeps only its first and
    last ones.

    The result has `steps`, each with its `file`, `line`, `kind`, `name` and `value`, and `dropped`
    counts the steps that were left out. It prints as annotated source.

    >>> double = gb.Kernel.from_source('''buffer B { float x[]; };
    ...     void main() { uint i = gl_GlobalInvocationID.x; x[i] *= 2.0; }''')
    >>> with gb.debug.trace(element=("x", 2)) as t:
    ...     double.run(x=gb.asarray([1.0, 2.0, 3.0]))
    >>> [(step.kind, step.name, step.value) for step in t.steps]
    [('assign', 'i', 2), ('load', 'x[2]', 3.0), ('store', 'x[2]', 6.0)]
    """
    if (invocation is None) == (element is None):
        raise ArgumentError('give either invocation=(x, y, z) or element=("dst", (row, column))')
    if not isinstance(limit, int | np.integer) or limit < 2:
        raise ArgumentError(f"limit is {limit!r}; give a whole number from 2")
    require_within("limit", limit := int(limit), MAX_STEPS, "for a trace")
    if isinstance(kernel, Kernel):
        kernel = definition_of(kernel).file.name
    if element is None:
        x, y, z, *rest = *_integers("invocation", invocation), 0, 0, 0
        if min(x, y, z) < 0 or max(x, y, z) >= 2**32 or len(rest) not in (1, 2, 3):
            raise ArgumentError(f"invocation is {invocation!r}; give x, (x, y) or (x, y, z) from 0")
        tracer = _Tracer(Trace(), (x, y, z), None, kernel, limit)
    elif isinstance(element, tuple | list) and len(element) == 2 and isinstance(element[0], str):
        wanted = element[0], _integers("the index of element", element[1])
        tracer = _Tracer(Trace(), None, wanted, kernel, limit)
    else:
        raise ArgumentError(f'element is {element!r}; give a name and an index, as ("dst", (2, 3))')
    with listening(tracer):
        yield tracer.result
    tracer.require_match()


def _integers(name: str, value: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, value if np.ndim(value) else [value]))
    except (TypeError, ValueError):
        raise ArgumentError(f"{name} is {value!r}; give whole numbers") from None


@dataclass
class _Goal:
    """`wanted` is gb_wanted of private/trace.h. `writers` counts the invocations that write it."""

    invocation: Triple | None
    wanted: tuple[int, ...] = (0, 0, 0, 0)
    writers: int = 0


@dataclass(eq=False)
class _Tracer(Listener):
    result: Trace
    invocation: Triple | None
    element: Element | None
    kernel: str | None
    limit: int
    seen: dict[str, None] = field(default_factory=dict)  # why each launch did not match
    lock: threading.Lock = field(default_factory=threading.Lock)
    tool = TraceTool()

    @property
    def subject(self) -> str:
        if not self.element:
            return f"invocation {self.invocation}"
        return f"{self.element[0]}{list(self.element[1])}"

    def require_match(self) -> None:
        if not self.result.launches:
            ran = "; ".join(list(self.seen)[:8]) or "no kernel ran in the block"
            where = f" of {self.kernel}" if self.kernel else ""
            raise ArgumentError(f"there was no {self.subject}{where} to trace: {ran}")

    def _goal(self, launch: ReportLayout) -> _Goal | None:
        sites: Sites = launch.tools[self.tool]
        if self.kernel not in (None, launch.name, os.path.basename(launch.name)):
            self.seen[f"{launch.name} ran"] = None
        elif self.invocation:
            if launch.is_indirect or all(map(operator.lt, self.invocation, launch.extent)):
                return _Goal(self.invocation)
            self.seen[f"the groups of {launch.name} cover {launch.extent}"] = None
        elif self.element:
            name, index = self.element
            views = [view for view in launch.views if view.variable in sites.numbers]
            for view in views:
                is_named = name in (view.name, view.name.partition(".")[0])
                if is_named and (place := wanted_place(view, index)):
                    return _Goal(None, (sites.numbers[view.variable], *place))
                swapped = [*index[1::-1], *index[2:]]
                if is_named and wanted_place(view, swapped):
                    self.seen[f"an index has the row first, so try {name}{swapped}"] = None
            written = " and ".join(f"{view.name} of shape {view.shape}" for view in views)
            self.seen[f"{launch.name} writes {written or 'nothing'}"] = None
        return None

    def before_plan(
        self, launches: Sequence[ReportLayout], rehearse: Callable[[Listener], None]
    ) -> Listener:
        goals = {own.steps: goal for own in launches if (goal := self._goal(own))}
        if self.element and goals:
            rehearse(_Search(goals))
        is_steady = all(own.light and not own.tools[self.tool].has_atomics for own in launches)
        if not (goals and is_steady):
            return _Record(self, goals, None)
        rehearse(_Record(self, goals, launches[-1].steps))
        return _Search({})


@dataclass(eq=False)
class _Search(Listener):
    """Finds the invocations that write the wanted elements, without recording any steps."""

    goals: dict[range, _Goal]
    tool = TraceTool()

    def request(self, launch: ReportLayout) -> Request:
        goal = self.goals.get(launch.steps, _Goal(None))
        return Request(HEADER_WORDS, {"gb_wanted": words_of(*goal.wanted)}, ())

    def collect(self, launch: ReportLayout, read: Read) -> None:
        if goal := self.goals.get(launch.steps):
            goal.writers, x, y, z = read(3, 4).tolist()
            goal.invocation = (x, y, z) if goal.writers else None


@dataclass(eq=False)
class _Record(Listener):
    """Records the steps. A dry run's `last` launch feeds nothing, so only one group of it runs."""

    tracer: _Tracer
    goals: dict[range, _Goal]
    last: range | None
    tool = TraceTool()

    def _room(self, launch: ReportLayout) -> Triple:
        limit, has_log = self.tracer.limit, bool(launch.tools[self.tool].shared)
        return limit - limit // 2, limit // 2, MAX_SHARED_WRITES * has_log

    def request(self, launch: ReportLayout) -> Request:
        goal, skips = self.goals.get(launch.steps), launch.steps == self.last
        if not (goal and goal.invocation):
            return Request(groups=(), skips_others=skips)
        x, y, z = map(operator.floordiv, goal.invocation, launch.local_size)
        uniforms = {
            "gb_traced": words_of(*goal.invocation),
            "gb_traced_group": words_of(x, y, z),
            "gb_trace_room": words_of(*(room := self._room(launch))),
            "gb_wanted": words_of(*goal.wanted),
        }
        return Request(HEADER_WORDS + RECORD_WORDS * (sum(room) + 1), uniforms, [(x, y, z)], skips)

    def collect(self, launch: ReportLayout, read: Read) -> None:
        if goal := self.goals.get(launch.steps):
            with self.tracer.lock:
                if traced := self._read(launch, goal, read):
                    self.tracer.result.add(traced)

    def _read(self, launch: ReportLayout, goal: _Goal, read: Read) -> TracedLaunch | None:
        sites, tracer = launch.tools[self.tool], self.tracer
        names = {name: tracer.result.sources.name_of(file) for name, file in sites.files.items()}
        kernel = names[launch.name]
        if not goal.invocation:
            return TracedLaunch(kernel, None, [f"no invocation writes {tracer.subject}"])
        count, steps, entries, *_, is_writer = read(0, HEADER_WORDS).tolist()
        if not (count or tracer.element):
            tracer.seen[f"it is past the global size of {launch.name}, or does nothing"] = None
            return None

        def table(first: int, rows: int) -> Any:
            start = HEADER_WORDS + RECORD_WORDS * first
            return read(start, RECORD_WORDS * rows).reshape(rows, RECORD_WORDS)

        head, ring, most = self._room(launch)
        log, records = table(head + ring, min(entries, most)), table(0, min(count, head + ring))
        memory = SharedMemory(sites.shared, sites.sites, log, entries <= most)
        reader = Reader(launch, sites, goal.invocation, memory, lambda file: names.get(file, file))
        is_cut = count > head + ring
        kept = [*reader.steps(records[:head] if is_cut else records)]
        gap = len(kept)
        if is_cut:
            kept += reader.steps(np.roll(records[head:], -((count - head) % ring), 0))
        dropped, subject = steps - len(kept), tracer.subject
        notes = {
            f"it writes {subject}": tracer.element and is_writer,
            f"{goal.writers - 1} other invocations write that word or texel too": goal.writers > 1,
            f"it wrote {subject} in a first run but not in this one, whose atomics came in "
            "another order": tracer.element and not is_writer,
            f"{dropped} steps in the middle were dropped; the limit is {tracer.limit}": dropped,
            f"shared memory is known only for the group's first {most} writes": entries > most,
            f"{', '.join(sites.unbound)} cannot change any result, so the driver may give no "
            "true values for it": sites.unbound,
        }
        said = [note for note, holds in notes.items() if holds]
        return TracedLaunch(kernel, goal.invocation, said, kept, dropped, gap)
