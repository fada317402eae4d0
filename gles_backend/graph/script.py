"""A sequence of operator calls, apart from the storages and numbers that they were given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..gl.device import Device
from ..runtime.plan import Job, enter
from ..runtime.recording import recording
from ..runtime.recordings import Recordings
from ..runtime.replay import Plan
from ..tensor.access import layout_of, storage_of, with_layout
from ..tensor.layout import Layout
from ..tensor.tensor import Tensor


@dataclass(eq=False, slots=True)
class OperatorCall:
    """One kind of call of an operator. Its `plan` has the results and writes, but no dispatches.

    Each of `operands`, which end with `out`, is a slot and a layout, or else the operand's type.
    """

    job: Job
    operands: tuple[Any, ...]
    input_count: int
    plan: Plan
    gives_out: bool  # whether it returns `out`, which may be None
    only_result: Any  # its bytes and layout, if that is all that the call makes and returns
    others: Recordings | None = None  # its tapes, which validate new numbers without running it
    accepted: set[tuple[Any, ...]] = field(default_factory=set)  # numbers that it was checked with
    was_used: bool = False

    @classmethod
    def of(
        cls, job: Job, operands: Sequence[Any], slots: dict[Any, int], plan: Plan
    ) -> OperatorCall:
        described = (
            (slots[storage_of(x)], layout_of(x)) if type(x) is Tensor else type(x) for x in operands
        )
        gives_out = plan.extras is None and not any(layout for _, layout in plan.results)
        gives_out &= bool(plan.results) or operands[-1] is None
        is_usual = len(plan.allocations) == 1 and plan.extras is None and not plan.waits
        only_result = is_usual and (plan.allocations[0], plan.results[0][1])
        return cls(job, tuple(described), len(slots), plan, gives_out, only_result)


class ScriptStep(NamedTuple):
    """`sources` say where each operand comes from. `new` are the results with a new storage."""

    job: Job
    sources: tuple[tuple[str, int, Layout | None], ...]
    new: tuple[int, ...]


@dataclass(eq=False)
class Script:
    """Operator calls that can be made again, on other numbers and on views with other offsets."""

    steps: tuple[ScriptStep, ...]
    was_used: bool = False

    @property
    def nbytes(self) -> int:
        return 512 * len(self.steps)

    def enter(self, numbers: Sequence[Any], tensors: Sequence[Tensor]) -> list[Tensor]:
        """Call the operators within a recording. Gives a tensor in each storage that they made."""
        made: list[Tensor] = []
        given = {"number": numbers, "tensor": tensors, "made": made}
        given |= {"device": [recording().device], "none": [None]}
        for job, sources, new in self.steps:
            *operands, out = (
                with_layout(given[kind][at], layout) if layout else given[kind][at]
                for kind, at, layout in sources
            )
            returned = enter(job, operands, out)
            made += (returned[at] if isinstance(returned, tuple) else returned for at in new)
        return made


def link(
    calls: Sequence[OperatorCall], wiring: Sequence[int]
) -> tuple[tuple[ScriptStep, ...], list[tuple[int, Layout]]]:
    """The steps of a script, and the input and layout of each tensor that it takes.

    `wiring` has a number for each storage that each call takes. Results of earlier calls are
    numbered first, in order, and all higher numbers are inputs of the script.
    """
    made_count = sum(len(call.plan.allocations) for call in calls)
    inputs: dict[int, int] = {}
    views: dict[tuple[int, Layout], int] = {}
    steps, rest, numbers = [], iter(wiring), 0
    for call in calls:
        storages, plan = [next(rest) for _ in range(call.input_count)], call.plan
        sources: list[tuple[str, int, Layout | None]] = []
        for operand in call.operands:
            if type(operand) is tuple and storages[operand[0]] < made_count:
                sources.append(("made", storages[operand[0]], operand[1]))
            elif type(operand) is tuple:
                view = inputs.setdefault(storages[operand[0]], len(inputs)), operand[1]
                sources.append(("tensor", views.setdefault(view, len(views)), None))
            elif operand in (Device, type(None)):
                sources.append(("device" if operand is Device else "none", 0, None))
            else:
                sources.append(("number", (numbers := numbers + 1) - 1, None))
        slots, first = [slot for slot, _ in plan.results], len(storages) + len(plan.constants)
        new = (slots.index(first + at) for at in range(len(plan.allocations)))
        steps.append(ScriptStep(call.job, tuple(sources), tuple(new)))
    return tuple(steps), list(views)
