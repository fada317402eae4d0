"""The hooks for debugging tools, which are further instrumenting passes. `gb.debug` has them.

A `Tool` rewrites shaders when a plan is recorded. A `Listener` belongs to one `with` block: when
the plan runs, it sets the tool's uniforms and reads the tool's part of the report buffer.

While any tool is active, each device's plans are set aside, and operators record new ones. So a
warm call never has to test whether a block is open.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..gl.commands.dispatch import Dispatch
from ..gl.driver import drivers
from ..gl.programs.program import LinkedProgram
from ..glsl.shader import Shader, Triple
from ..tensor.layout import Layout, Shape
from ..tracing import flush
from .layout import ReportLayout, words_of

if TYPE_CHECKING:
    from ..glsl.syntax.nodes import Unit
    from .analysis import Analysis
    from .wrapper import Wrapper

MAX_TOOL_WORDS = 1 << 22  # the words that checked mode leaves free for all tools

Read = Callable[[int, int], NDArray[np.uint32]]  # takes an offset in the tool's words, and a count


@dataclass(frozen=True)
class Tool:
    """A pass. Equal tools share their programs. They run in rising `order`, before the checks.

    Its words in `gb_report_words` begin at the uniform `gb_NAME_start`, and are zeroed. If all its
    uniforms are 0 it must write nothing, since another thread's block may have just ended. If it
    `samples`, its costly code is under `#if GB_IN_FULL`, and runs only in the requested groups.
    """

    name: ClassVar[str]
    order: ClassVar[int]
    sees_built_ins: ClassVar[bool] = False
    samples: ClassVar[bool] = False

    def rewrite(self, unit: Unit, plain: Analysis, wrapper: Wrapper) -> Any:
        """Change the tree. The result is for listeners, who find it in `ReportLayout.tools`."""
        raise NotImplementedError


class ArgumentView(NamedTuple):
    """Where the elements of a kernel's argument of this `shape` lie in a GLSL `variable`.

    `layout` counts bytes from the start of the block, and is None for an image of so many `axes`.
    If the host loops over outer axes, it covers only the slice at `position`.
    """

    name: str
    variable: str
    shape: Shape
    layout: Layout | None
    position: Shape = ()
    axes: int = 0


@dataclass(frozen=True)
class Request:
    """What a listener needs for one launch: words of the report buffer, and values of uniforms.

    `groups` run the tool's costly code; None means all. With `skips_others`, no other group runs.
    """

    words: int = 0
    uniforms: Mapping[str, bytes] = field(default_factory=dict)
    groups: Sequence[Triple] | None = None
    skips_others: bool = False


class Listener:
    """Any thread may call its methods. If blocks nest, the innermost one makes the requests."""

    tool: Tool

    def before_plan(
        self, launches: Sequence[ReportLayout], rehearse: Callable[[Listener], None]
    ) -> Listener:
        """Return the listener to use for one run of a plan with these launches.

        `rehearse` does a dry run: it runs the plan for another listener, and then undoes its
        writes.
        """
        return self

    def request(self, launch: ReportLayout) -> Request:
        raise NotImplementedError

    def collect(self, launch: ReportLayout, read: Read) -> None:
        """Read the tool's words, once the launch has run."""


listeners: tuple[Listener, ...] = ()
active: tuple[Tool, ...] = ()
_plans_are_for: tuple[Tool, ...] | None = ()  # None after Ctrl-C in the middle of a switch
_switching = threading.Lock()


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Activate a listener on all devices and threads. Pending `jit` work runs at both ends."""
    flush()
    try:
        _switch(listener, True)
        yield
        flush()
    finally:
        try:
            _switch(listener, False)
        except KeyboardInterrupt:  # the tool must not outlive its block
            _switch(listener, False)
            raise


def _switch(listener: Listener, is_on: bool) -> None:
    global listeners, active, _plans_are_for
    with _switching:
        listeners = (*(own for own in listeners if own is not listener), *[listener] * is_on)
        active = tuple(sorted({own.tool for own in listeners}, key=lambda tool: tool.order))
        before, _plans_are_for = _plans_are_for, None
        for driver in list(drivers) if active != before else ():
            if active:
                driver.plans.set_aside(keeps=before == ())
            else:
                driver.plans.restore()
        _plans_are_for = active


def tools_for(shader: Shader, tools: Sequence[Tool]) -> tuple[Tool, ...]:
    return tuple(tool for tool in tools if shader.is_users or tool.sees_built_ins)


class ToolRun:
    """The tools' share of one launch. Their words come last in the buffer, and end at `words`."""

    def __init__(self, launch: ReportLayout, present: Sequence[Listener]) -> None:
        self._launch, self.words = launch, launch.words
        self._starts: dict[Tool, int] = {}
        self._uniforms: dict[str, bytes] = {}
        self._groups: set[Triple] | None = set()
        self._skips_others = False
        for tool, listener in {own.tool: own for own in present}.items():
            if tool in launch.tools:
                request, self._starts[tool] = listener.request(launch), self.words
                self._uniforms |= {
                    **request.uniforms,
                    f"gb_{tool.name}_start": words_of(self.words),
                }
                self.words += request.words
                self._skips_others |= request.skips_others
                if tool.samples and self._groups is not None:
                    wanted = request.groups
                    self._groups = None if wanted is None else {*self._groups, *wanted}

    def dispatches(self, number: int, step: Dispatch) -> Iterator[Dispatch]:
        """The dispatches that replace `step`, which is dispatch `number` of the launch."""
        light, first = self._launch.light, self._launch.firsts[number]
        values = {uniform.name: data for uniform, data in step.loose_values} | self._uniforms
        if not light or self._groups is None:
            yield _with_values(step, step.program, values)
            return
        for start, counts, is_chosen in _boxes(first, step.groups, sorted(self._groups)):
            if is_chosen or not self._skips_others:
                values["gb_first_group"] = words_of(*start)
                values["gb_first_invocation"] = words_of(
                    *np.multiply(start, self._launch.local_size)
                )
                box = replace(step, groups=counts, barrier=True)
                yield _with_values(box, step.program if is_chosen else light, values)

    def collect(self, present: Sequence[Listener], read: Read) -> None:
        for listener in present:
            if (start := self._starts.get(listener.tool)) is not None:
                listener.collect(self._launch, lambda at, n, s=start: read(s + at, n))  # type: ignore[misc]


def _with_values(step: Dispatch, program: LinkedProgram, values: Mapping[str, bytes]) -> Dispatch:
    settable = (uniform for uniform in program.reflection.loose_uniforms if uniform.type.scalar)
    loose = tuple((own, values.get(own.name, program.initial_values[own.name])) for own in settable)
    return replace(step, program=program, loose_values=loose)


def _boxes(
    first: Sequence[int], counts: Sequence[int], chosen: Sequence[Triple], axis: int = 2
) -> Iterator[tuple[Triple, Triple, bool]]:
    """Cut a box of groups so that each chosen group is a box of its own, in the order of IDs."""
    start, stop = first[axis], first[axis] + counts[axis]
    spans = [range(at, at + count) for at, count in zip(first, counts, strict=True)]
    inside = [group for group in chosen if all(map(range.__contains__, spans, group))]
    if axis < 0 or not inside:
        (x, y, z), (width, height, depth) = first, counts
        yield (x, y, z), (width, height, depth), bool(inside)
        return
    cuts = {start, stop, *(group[axis] + end for group in inside for end in (0, 1))}
    for low, high in itertools.pairwise(sorted(cuts)):
        own, lengths = list(first), list(counts)
        own[axis], lengths[axis] = low, high - low
        yield from _boxes(own, lengths, inside, axis - 1)
