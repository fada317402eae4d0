"""Decoding the report buffer into findings."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray

from ..errors import Finding
from ..glsl.shader import Triple
from ..glsl.source import Line
from .layout import HEADER_WORDS, RING, SITE_WORDS, ReportLayout
from .sites import Site, is_allowed

_WRITTEN = 5
_VERBS = {1: "reads it", 3: "changes it atomically", _WRITTEN: "writes it"}
_MODES = {1: "read", 3: "atomic", _WRITTEN: "write"}
_REASONS = (
    ", in another group",
    ", with no barrier() in between",
    ", and barrier() orders only shared memory; call memoryBarrierBuffer() between the write and "
    "the barrier, or memoryBarrierImage() for an image",
    ", and a fence makes that visible on every GPU only if the memory is declared coherent",
)
_DTYPES = {"float": np.float32, "int": np.int32, "uint": np.uint32}


def not_portable(line: Line, name: str, detail: str) -> Iterator[Finding]:
    if not is_allowed("not-portable", line):
        yield _finding("not-portable", name, line, None, 0, 1, detail)


def find_all(
    launch: ReportLayout, words: NDArray[np.uint32], poisoned: Collection[int | None]
) -> list[Finding]:
    """`poisoned` has the bindings that may hold the poison value, and None if a texture may."""
    found = list(_failures(launch, words, poisoned))
    # Hide follow-on findings. A divergent barrier causes races, and a race causes early reads.
    if any(finding.kind == "divergent-barrier" for finding in found):
        found = [f for f in found if f.kind != "race" and f.tensor not in launch.shared]
    else:
        reads = {(p.name, p.line.file, p.line.number) for p in launch.places if p.mode != "write"}
        raced = {
            f.tensor
            for f in found
            if f.kind == "race"
            if (f.tensor, f.file, f.line) in reads or _VERBS[_WRITTEN] not in f.detail
        }
        found = [f for f in found if f.kind != "uninitialized" or f.tensor not in raced]
        found += _unwritten(launch, words)
    return [*found, *launch.portability_warnings]


def _failures(
    launch: ReportLayout, words: NDArray[np.uint32], poisoned: Collection[int | None]
) -> Iterator[Finding]:
    table = words[HEADER_WORDS : launch.scratch.start].reshape(-1, SITE_WORDS)
    for number in np.flatnonzero(table[:, 2]):
        site, (count, _, entered) = launch.sites[number], table[number, :3].tolist()
        ring = table[number, 3:].reshape(RING, 4)[:entered]
        lowest = ring[ring[:, 0].argmin()]
        by, subject = launch.invocation(int(lowest[0])), launch.subjects.get(site.name)
        index = int(lowest[1:].view(np.int32)[0])
        binding = subject.binding if subject and site.poison == "word" else None
        if site.poison and binding not in poisoned:
            continue
        if subject and subject.view and (site.poison == "word" or not site.detail):
            index -= subject.start // subject.element_bytes
        if site.detail:
            detail = site.detail.format(*map(str, lowest[1:].view(_DTYPES[site.scalar])))
        elif subject:
            detail = subject.describe(index)
        if site.kind == "race":
            others, detail = _conflicting_access(launch, site, by, int(lowest[2]), int(lowest[3]))
            if _is_between_copies(launch, site.name, others):
                detail = (
                    f"invocation {by} uses a texel, and {detail}. The host gives each image a "
                    "copy of their one tensor, but an app's one texture would race"
                )
                yield from not_portable(site.line, site.name, detail)
                continue
        index *= site.kind.startswith(("out-of-bounds", "race", "uninitialized"))
        name = subject.name if subject else site.name
        yield _finding(site.kind, name, site.line, by, index, count, detail)
        is_past = launch.asked and any(map(int.__ge__, by, launch.asked))
        if is_past and site.kind.startswith(("out-of-bounds", "race")):
            yield from not_portable(
                site.line,
                name,
                f"invocation {by} is past the global size {launch.asked}. The host would stop it, "
                "but an app runs whole groups; test the invocation's ID in the shader",
            )


def _is_between_copies(launch: ReportLayout, name: str, others: set[str]) -> bool:
    """Whether the race is between images that got separate copies of one tensor.

    An image parameter or an array of images is not among the `subjects`, and may be any copy.
    """
    names = {name, *others}
    if any(own in launch.subjects and own not in launch.copies for own in names):
        return False
    return bool(launch.copies) and len({launch.copies.get(own, own) for own in names}) > 1


def _conflicting_access(
    launch: ReportLayout, site: Site, by: Triple, tag: int, reason: int
) -> tuple[set[str], str]:
    """Decode a tag of shadow.h into the variables of the other access, and a description of it."""
    is_in_group = reason != 0
    owner_bits = launch.local_bits if is_in_group else 29 - launch.place_bits
    rest, owner = divmod(tag, 1 << owner_bits)
    state, place = divmod(rest, 1 << launch.place_bits)
    state &= 7
    other = launch.in_group_of(by, owner) if is_in_group else launch.owner(owner)
    kind = state - 1 + state % 2
    # If the tag has too few bits, several accesses share each number.
    places = launch.places[place - 1 :: (1 << launch.place_bits) - 1]
    likely = [own for own in places if own.mode == _MODES[kind]] or places
    lines = dict.fromkeys(
        f"line {own.line.number}" + f" of {own.line.file}" * (own.line.file != site.line.file)
        for own in likely
    )
    where = f"on {' or '.join(lines)}"
    who = f"invocation {other} {_VERBS[kind]} {where}"
    if state != kind:
        who = f"several others read it {where}" if other == by else f"{who}, as others do"
    why = _REASONS[reason] if is_in_group or launch.synchronizes else ""
    return {own.name for own in likely}, who + why


def _unwritten(launch: ReportLayout, words: NDArray[np.uint32]) -> Iterator[Finding]:
    for output in launch.outputs:
        layout, cell_bytes = output.layout, 4 * output.width
        missed = np.full(-(-layout.span.stop // cell_bytes), output.shadow is None)
        if output.shadow is not None:
            shadow = words[output.shadow : output.shadow + len(missed)]
            missed[: len(shadow)] = shadow >> 29 != _WRITTEN
        if not missed.any():
            continue
        each_byte = missed.repeat(cell_bytes)
        elements = np.ndarray(layout.shape, bool, each_byte, layout.offset, layout.strides)
        count = int(np.count_nonzero(elements))
        if count and (output.must_fill or count == elements.size):
            first = [int(n) for n in np.unravel_index(elements.argmax(), layout.shape)]
            byte = layout.offset + sum(map(int.__mul__, first, layout.strides))
            detail = f"the first is {first} in the shape {layout.shape}"
            subject = output.subject
            index = subject.index(byte)
            yield _finding("unwritten", subject.name, output.line, None, index, count, detail)


def _finding(
    kind: str, name: str, line: Line, by: Triple | None, index: int, count: int, detail: str
) -> Finding:
    text = (line.text or line.code).strip()
    return Finding(kind, name, line.file, line.number, text, index, by, count, detail)
