"""The records of a trace: what the host has to know of each site, and the code that stores them.

The tool's words are a header, the records of the traced invocation, and a log of all that its
group writes to shared memory:

    header  records, steps, log entries; writers of the wanted element, the ID of the first, and
            whether the traced invocation is one of them
    record  site and part, barriers passed, the invocation's log entries up to here, 3 indices,
            4 words of the value. A longer value takes a record for each 4
    entry   site and part, barriers passed, the local index, a word's offset, 2 unused, 4 words
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...check.passes.rewriting import Steps, components
from ...glsl.source import Line
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.types import Type
from ..sources import SourceFile

HEADER_WORDS, RECORD_WORDS = 8, 10
INDICES, VALUES = 3, 6  # where they start in a record
MAX_INDICES, MAX_PARTS = 3, 16
FIRST_IMAGE = 1 << 16  # images are numbered from here, and buffer variables below it

_WORDS = {"float": "float", "int": "int", "uint": "uint", "bool": "bool"}
_WORDS |= {"double": "float", "float16_t": "float"}
_WORDS |= {f"{kind}{bits}_t": kind for kind in ("int", "uint") for bits in (8, 16)}


class Address(NamedTuple):
    """An access touches `words` of a variable, plus each recorded index times its stride."""

    variable: str
    is_shared: bool
    strides: tuple[int, ...]
    words: Sequence[int]


@dataclass(frozen=True)
class Site:
    """`name` has a `{}` for each of the recorded `indices`, which are scalar types.

    It has no `type` if its value is not recorded.
    """

    kind: str
    name: str
    line: Line
    function: str
    type: Type | None = None
    indices: tuple[str, ...] = ()
    address: Address | None = None

    @property
    def parts(self) -> int:
        return -(-self.type.components // 4) if self.type else 1


@dataclass(frozen=True, eq=False)
class Sites:
    """`numbers` are those of the buffer variables and images that the shader writes.

    `unbound` names those that it reads to no effect, so that the driver may have dropped them.
    """

    files: dict[str, SourceFile]
    sites: list[Site]
    numbers: dict[str, int]
    shared: dict[str, Type]
    has_atomics: bool
    unbound: list[str]


def word_type(scalar: str) -> str:
    """The 32-bit type in which a scalar is recorded."""
    return _WORDS[scalar]


def can_record(kind: Type) -> bool:
    is_known = all(leaf.scalar in _WORDS for leaf in kind.leaves())
    return is_known and 0 < kind.components <= 4 * MAX_PARTS


def words_of(value: n.Expression) -> list[str]:
    """GLSL for each word of a value that has no side effects. The checks do not see this read."""
    return [f"gb_word({_WORDS[scalar]}({text}))" for text, scalar in components(value)]


class Recorder:
    """There is a function for each shape of record, since llvmpipe is slow to compile a store."""

    def __init__(self) -> None:
        self.sites: list[Site] = []
        self.functions: dict[str, list[str]] = {}

    def step(self, site: Site, indices: Sequence[str] = (), words: Sequence[str] = ()) -> Steps:
        self.sites.append(site)
        is_timed = site.kind == "barrier" or bool(site.address and site.address.is_shared)
        fixed = {1: "gb_barriers", 2: "gb_last_logged"} if is_timed else {}
        start = "gb_is_traced", "gb_next_record(gb_0)"
        return self._calls(f"gb_step{int(is_timed)}", start, fixed, indices, words)

    def log(self, site: Site, offset: str, words: Sequence[str]) -> Steps:
        self.sites.append(site)
        fixed = {1: "gb_barriers", 2: "gl_LocalInvocationIndex"}
        return self._calls("gb_log", ("gb_is_logged", "gb_next_entry()"), fixed, [offset], words)

    def _calls(
        self,
        prefix: str,
        start: tuple[str, str],
        fixed: dict[int, str],
        indices: Sequence[str],
        words: Sequence[str],
    ) -> Steps:
        calls: Steps = []
        for part, at in enumerate(range(0, len(words) or 1, 4)):
            given = {0: f"{(len(self.sites) - 1) * MAX_PARTS + part}u"}
            given |= dict(enumerate(indices, INDICES)) | dict(enumerate(words[at : at + 4], VALUES))
            name = f"{prefix}_{''.join(map(str, given))}"
            stored = fixed | {place: f"gb_{place}" for place in given}
            self.functions[name] = [
                f"bool {name}({', '.join(f'highp uint gb_{place}' for place in given)}) {{",
                "#if GB_IN_FULL",
                f"if ({start[0]}) {{ highp uint gb_at = {start[1]};",
                *(f"gb_report_words[gb_at + {place}u] = {own};" for place, own in stored.items()),
                "}",
                "#endif",
                "return true; }",
            ]
            calls.append(code(f"{name}({', '.join(given.values())})"))
        return calls
