"""Turning the records of one launch into steps."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..check.layout import ReportLayout
from ..check.tools import ArgumentView
from ..glsl.shader import Triple
from ..glsl.syntax.types import Type
from .passes.records import INDICES, MAX_PARTS, VALUES, Site, Sites, word_type
from .shared import DTYPES, Arrays, SharedMemory, Write

_SHOWN_WRITERS = 3


class Writer(NamedTuple):
    invocation: Triple
    file: str
    line: int


@dataclass(frozen=True)
class Step:
    """One thing that an invocation did.

    `kind` is "assign", "load", "store", "atomic", "branch", "call", "return" or "barrier". A
    vector's `value` is a tuple, a matrix's a tuple of columns, and a struct's a dict. An atomic has
    the value that it found, and a barrier a dict of the group's shared arrays. `element` is the
    argument and index of an access. For a read of shared memory, `writers` wrote the value.
    """

    kind: str
    name: str
    value: Any
    file: str
    line: int
    function: str
    element: tuple[str, tuple[int, ...]] | None = None
    writers: tuple[Writer, ...] = ()
    remark: str = field(default="", repr=False)

    def __str__(self) -> str:
        value = shown(self.value)
        if self.kind == "barrier":
            arrays = (f"; {name} = {_summary(array)}" for name, array in (self.value or {}).items())
            text = f"barrier{''.join(arrays)}"
        elif self.kind == "call":
            text = f"call {self.name}"
        elif self.kind in ("branch", "return"):
            label = f"{self.name.removesuffix(':')}:" if self.kind == "branch" else self.name
            text = self.name if self.value is None else f"{label} {value}"
        else:
            verb = "" if self.kind == "assign" else f"{self.kind} "
            text = f"{verb}{self.name} {'was' if self.kind == 'atomic' else '='} {value}"
        return f"{text}  ({self.remark})" if self.remark else text


def shown(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"({', '.join(map(shown, value))})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name}: {shown(own)}' for name, own in value.items())}}}"
    if isinstance(value, float):
        return str(np.float32(value))
    return "?" if value is None else str(value).lower()


def _summary(array: Any) -> str:
    values = array.ravel().tolist()
    values = values if len(values) <= 16 else [*values[:8], "...", *values[-4:]]
    text = " ".join(shown("-" if value is None else value) for value in values)
    return f"[{text}]" if array.ndim else text


class Reader:
    """`rename` gives the name that a report has for each of the launch's files."""

    def __init__(
        self,
        launch: ReportLayout,
        sites: Sites,
        invocation: Triple,
        memory: SharedMemory,
        rename: Callable[[str], str],
    ) -> None:
        self._launch, self._sites, self._invocation = launch, sites.sites, invocation
        self._memory, self._rename = memory, rename

    def steps(self, records: NDArray[np.uint32]) -> Iterator[Step]:
        """Decode consecutive records. A step that lacks some of its parts is left out."""
        for at, head in enumerate(records[:, 0].tolist()):
            site = self._sites[head // MAX_PARTS]
            if not head % MAX_PARTS and at + site.parts <= len(records):
                yield self._step(site, records[at : at + site.parts])

    def _step(self, site: Site, records: NDArray[np.uint32]) -> Step:
        first, value = records[0], None
        indices = [*map(_scalar, site.indices, first[INDICES:])]
        if site.type:
            value = _value(site.type, iter(records[:, VALUES:].ravel()))
        name, file = site.name.format(*map(shown, indices)), self._rename(site.line.file)
        step = Step(site.kind, name, value, file, site.line.number, site.function)
        if site.kind == "barrier":
            return replace(step, value=self._at_barrier(int(first[1])))
        if not site.address:
            return step
        offset = sum(map(int.__mul__, indices, site.address.strides))
        words = [offset + word for word in site.address.words]
        if not site.address.is_shared:
            views = [own for own in self._launch.views if own.variable == site.address.variable]
            return _with_element(step, views, 4 * min(words))
        if site.kind == "load":
            cells = [(site.address.variable, word) for word in words]
            return self._with_writers(step, cells, int(first[1]), int(first[2]))
        return step

    def _at_barrier(self, barriers: int) -> Arrays | None:
        return self._memory.at_barrier(barriers) if self._memory.knows(barriers, False) else None

    def _with_writers(
        self, step: Step, cells: Sequence[tuple[str, int]], barriers: int, position: int
    ) -> Step:
        if not self._memory.knows(barriers, True):
            return step

        def writer(write: Write) -> Writer:
            line = write.site.line
            who = self._launch.in_group_of(self._invocation, write.lane)
            return Writer(who, self._rename(line.file), line.number)

        def listed(writers: Sequence[Writer]) -> str:
            names = [
                f"{'itself' if who == self._invocation else who} on line {line}"
                + f" of {file}" * (file != step.file)
                for who, file, line in writers[:_SHOWN_WRITERS]
            ]
            return ", ".join(names) + f" and {len(writers) - len(names)} more" * (
                len(writers) > len(names)
            )

        found = self._memory.writes_seen(
            cells, barriers, lambda write: writer(write).invocation == self._invocation, position
        )
        seen, racing = ([*dict.fromkeys(map(writer, writes))] for writes in found)
        remarks = [f"written by {listed(seen)}"] if seen else []
        remarks += [f"{listed(racing)} may write it before or after: no barrier"] if racing else []
        remark = "; ".join(remarks) or "nothing has written it"
        return replace(step, writers=(*seen, *racing), remark=remark)


def _scalar(scalar: str, word: np.uint32) -> Any:
    value = word.view(DTYPES[scalar]).item()
    return bool(value) if scalar == "bool" else value


def _value(kind: Type, words: Iterator[np.uint32]) -> Any:
    if kind.members:
        return {name: _value(member.type, words) for name, member in kind.members.items()}
    if kind.count:
        return tuple(_value(kind.part, words) for _ in range(kind.count))
    return _scalar(word_type(kind.scalar), next(words))


def _with_element(step: Step, views: Sequence[ArgumentView], byte: int) -> Step:
    for view in views:
        if (index := _index_at(view, byte)) is not None:
            text = f"{view.name}{list(index)}" if index else view.name
            return replace(step, element=(view.name, index), remark=text * (text != step.name))
    return replace(step, remark=f"outside {views[0].name}") if len(views) == 1 else step


def _index_at(view: ArgumentView, byte: int) -> tuple[int, ...] | None:
    assert view.layout
    shape, strides = view.layout.shape, view.layout.strides
    index, rest = [0] * len(shape), byte - view.layout.offset
    for axis in sorted(range(len(shape)), key=lambda axis: -strides[axis]):
        if shape[axis] > 1 and strides[axis] > 0:
            index[axis], rest = divmod(rest, strides[axis])
    is_inside = not rest and all(0 <= at < length for at, length in zip(index, shape, strict=True))
    return (*view.position, *index) if is_inside else None


def wanted_place(view: ArgumentView, index: Sequence[int]) -> Triple | None:
    """The word or the texel of an element, if this launch has it. A pixel is its first channel."""
    rest = view.shape[len(index) :]
    if len(index) > len(view.shape) or math.prod(rest) > 16 or max(rest, default=0) > 4:
        return None
    pairs = list(itertools.zip_longest(index, view.shape, fillvalue=0))
    if not all(-length <= at < length for at, length in pairs):
        return None
    whole = [at % length for at, length in pairs]
    if not view.layout:
        x, y, z, *_ = *whole[: view.axes][::-1], 0, 0
        return x, y, z
    if tuple(whole[: len(view.position)]) != view.position:
        return None
    own = whole[len(view.position) :]
    return (view.layout.offset + sum(map(int.__mul__, own, view.layout.strides))) // 4, 0, 0
