"""Detecting races and reads of unwritten shared memory, by tagging cells of shadow memory.

private/shadow.h has the GLSL, and describes the tags.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...glsl.accesses import Access, built_in_calls
from ...glsl.syntax import nodes as n
from ...glsl.syntax.infer import code
from ...glsl.syntax.printer import text_of
from ...glsl.syntax.types import UINT, numeric
from ..memory import BlockValue, cell_width, locate, packed
from ..sites import BufferCheck, Place, Site, allows_any, is_allowed
from .checks import Checks
from .phases import Phases
from .repeats import find_repeats
from .rewriting import Steps

VOTE_WORDS = 4
_MAX_UNROLLED_CELLS = 16
FENCE_WORDS = 2  # for each invocation
# Whether each fence orders writes to buffers, and to images. The last reaches only its own group.
_FENCES = {
    "memoryBarrier": "1u, 1u",
    "memoryBarrierBuffer": "1u, 0u",
    "memoryBarrierImage": "0u, 1u",
    "groupMemoryBarrier": "1u, 1u",
}


class Cells(NamedTuple):
    """The shadow cells of one access: `offsets` from `base`. Each string is GLSL."""

    base: str
    offsets: Sequence[int]
    is_inside: str
    shown_index: str


def outer_index(access: Access) -> str:
    """GLSL for the index that a finding shows. The indices must be in temporaries already."""
    first = next(iter(access.steps), None)
    is_array = isinstance(first, n.Index) and first.base.type.element
    return f"uint({text_of(first.index)})" if isinstance(first, n.Index) and is_array else "0u"


def _is_device_fence(call: n.Call) -> bool:
    return call.name in _FENCES and call.name != "groupMemoryBarrier"


class Shadows:
    """`scratch_words` is the scratch memory of one group, for its votes and its shared variables.

    `hands_over` means that the shader can pass data between groups by release and acquire: it has a
    fence, an atomic and coherent memory. If a barrier may follow a write to a buffer or image,
    `fences` is the offset in the scratch where invocations publish their fence counts, and else 0.
    """

    def __init__(
        self,
        checks: Checks,
        accesses: Sequence[Access],
        layouts: Mapping[str, BlockValue],
        guards: Sequence[BufferCheck],
        group_size: int,
    ) -> None:
        self._checks, self._layouts = checks, layouts
        self._guards = {guard.name: (number, guard) for number, guard in enumerate(guards)}
        self._phases = Phases(checks.functions, accesses)
        self.places: dict[Place, int] = {}
        self.scratch_words = VOTE_WORDS
        self._shared: dict[n.Variable, tuple[BlockValue, int, int]] = {}
        for variable in checks.unit.variables:
            if variable.has("shared") and not variable.type.components:
                checks.blind_spots[f"races on {variable.name}, whose size is not known"] = None
            elif variable.has("shared"):
                node = packed(variable.type)
                width = (
                    cell_width(node, [a for a in accesses if a.variable is variable]) or node.end
                )
                self._shared[variable] = node, width, self.scratch_words
                self.scratch_words += node.end // width
        self.fences = 0
        early = self._phases.before_barrier
        if group_size > 1 and any(a.stores and not a.is_of("shared") for a in early):
            self.fences = self.scratch_words
            self.scratch_words += FENCE_WORDS * group_size
        self.repeats = find_repeats(
            checks.functions, accesses, lambda a: not allows_any(checks.line(a.path[0]))
        )
        calls = built_in_calls(*checks.functions)
        self.hands_over = (
            any(map(_is_device_fence, calls))
            and any(call.is_atomic for call in calls)
            and any(variable.has("coherent", "volatile") for variable in checks.unit.variables)
        )

    def __contains__(self, variable: n.Variable | None) -> bool:
        if variable and variable.has("buffer") and variable.name in self._guards:
            return self._guards[variable.name][1].width > 0
        return variable in self._shared

    def touch(self, access: Access, is_inside: str) -> Steps:
        """The steps that check an access whose indices are in temporaries, if it has a shadow."""
        variable, mode = access.variable, access.mode
        if not variable or variable not in self or access in self.repeats:
            return []
        if variable in self._shared:
            node, width, offset = self._shared[variable]
            start = f"gb_scratch + {offset}u"
        else:
            number, guard = self._guards[variable.name]
            node, width, start = self._layouts[variable.name], guard.width, f"gb_view{number}[2]"
        moves, words = locate(node, access.steps)
        terms = [start, *(f"uint({text_of(i)}) * {stride // width}u" for i, stride in moves)]
        cells = sorted({word // width for word in words})
        index = outer_index(access)
        target = Cells(" + ".join(terms), cells, is_inside, index)
        if variable not in self._shared:
            return self.touch_buffer(access, mode, target)
        steps: Steps = []
        name = "gb_look_at_shared" if access in self._phases.read_only else "gb_touch_shared"
        state = "atomic" if access in self._phases.early_reads else mode
        seen = self._mark(steps, name, access, state, target)
        is_blind = isinstance(access.user, n.Call) and access.user.name == "atomicExchange"
        if mode != "write" and not (is_blind and access.user in self._checks.is_discarded):
            # An array or struct may be copied with gaps, as long as something is in it.
            failed = f"{seen}[2] {'!= 0u' if access.whole.type.scalar else f'== {len(cells)}u'}"
            detail = "it is read before any invocation of the group has written it"
            site = Site("uninitialized", variable.name, self._checks.line(access.path[0]), detail)
            steps += self._checks.note(site, failed, index)
        return steps

    def touch_buffer(self, access: Access, mode: str, target: Cells) -> Steps:
        """Check an access to a buffer or image. Like a read, an atomic races only with a write."""
        steps: Steps = []
        self._mark(steps, "gb_touch_buffer", access, "read" if mode == "atomic" else mode, target)
        return steps

    def _mark(self, steps: Steps, function: str, access: Access, mode: str, target: Cells) -> str:
        """Add the steps that tag the cells and note a race. Returns the name of their result."""
        checks, line, variable = self._checks, self._checks.line(access.path[0]), access.variable
        assert variable
        base, cells, is_inside, index = target
        at = text_of(checks.hold(n.Code(f"({base})", type=UINT), steps))
        mode = "write" if mode == "update" else mode
        is_read_only = function == "gb_look_at_shared"
        place = 0
        if not (is_read_only or is_allowed("race", line)):
            place = self.places.setdefault(Place(line, variable.name, mode), len(self.places) + 1)
        calls = [f"{at} + {cell}u" for cell in cells]
        is_coherent, is_image = variable.has("coherent", "volatile"), access.whole.type.texture
        memory = f"bvec2({bool(is_image)}, {is_coherent})".lower()
        how = f"GB_{mode.upper()}, {place}u, {memory}"
        if len(cells) > _MAX_UNROLLED_CELLS:
            span = f"{at} + {cells[0]}u, {cells[-1] + 1 - cells[0]}u"
            function, calls = f"{function}_span", [span]
        seen = text_of(checks.hold(n.Code("uvec3(0u)", type=numeric("uint", (3,))), steps))
        steps += (code(f"{seen} = {function}({c}, {how}, {is_inside}, {seen})") for c in calls)
        if not is_read_only:
            site = Site("race", variable.name, line)
            steps += checks.note(site, f"{seen}[0] != 0u", index, f"{seen}[0]", f"{seen}[1]")
        return seen

    def around(self, call: n.Call, is_on_shared: bool) -> tuple[Steps, Steps]:
        """The steps before and after a fence or an atomic that may release or acquire data."""
        if call.name in _FENCES and not call.function:
            steps: Steps = (
                [code("gb_fence()")] if self.hands_over and _is_device_fence(call) else []
            )
            if self.fences:
                steps.append(code(f"gb_count_fence(uvec2({_FENCES[call.name]}))"))
            return steps, []
        if not (self.hands_over and call.is_atomic) or is_on_shared:
            return [], []
        is_read = call not in self._checks.is_discarded
        return [code("gb_release()")], [code("gb_acquire()")] if is_read else []
