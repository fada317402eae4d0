"""One recording for many numbers, or many sizes, such as the lengths of a growing key-value cache.

The code runs on symbols (`symbolic`), and its tape then serves all values for which the plan would
have come out alike.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Any, cast

from ..errors import Error
from ..symbolic.numbers import SCALARS, Number
from ..symbolic.sizes import Size, TracedArray, apply
from ..symbolic.tape import Tape, Traced, current_tape
from ..tensor.access import storage_of
from ..tensor.layout import Layout, dense, intern
from ..tensor.tensor import Tensor
from .recording import recording
from .replay import Plan

MAX_TAPES = 64
MAX_MISSES = 16  # tapes in a row that serve no other values; making one takes time
_BYTES_PER_VALUE = 200

Recorder = Callable[[Sequence[Any]], Plan]


class Recordings:
    """The tapes of one kind of call, the latest used first.

    Symbols for sizes slow a recording down, and most never change. So the `first_sizes` are
    recorded as they are, and only those that have differed from them since become symbols.
    """

    was_used = False

    def __init__(self, first_sizes: Sequence[int] | None) -> None:
        self._first, self._open = first_sizes, set[int]()
        self._tapes: list[tuple[Tape, int]] = []
        self._misses = 0

    @property
    def nbytes(self) -> int:
        return sum(nbytes for _, nbytes in self._tapes)

    def evaluate(self, values: Sequence[Any]) -> Plan | None:
        """The plan for these values, if a tape serves them."""
        tapes, self.was_used = self._tapes, True
        for entry in tapes:
            try:
                plan: Plan | None = entry[0].evaluate(*values)
            except Error:  # a recording says what is wrong, and where
                continue
            if plan:
                self._misses = 0
                if entry is not tapes[0]:  # a new list, since other threads may be reading
                    self._tapes = [entry, *(other for other in tapes if other is not entry)]
                return plan
        return None

    def record(self, values: Sequence[Any], record: Recorder) -> Plan:
        """`record(values)`, which may depend on nothing else."""
        if self._first is not None:
            self._open |= {at for at, size in enumerate(values) if size != self._first[at]}
        if (self._first is not None and not self._open) or self._misses >= MAX_MISSES:
            return record(values)
        context, tape = copy_context(), Tape(values)
        context.run(current_tape.set, tape)
        given = _numbers(tape) if self._first is None else self._sizes(tape)
        plan: Plan = tape.finish(context.run(record, given))
        self._misses += 1
        entry = tape, plan.nbytes + _BYTES_PER_VALUE * len(tape.values)
        self._tapes = [entry, *self._tapes][:MAX_TAPES]
        return plan

    def _sizes(self, tape: Tape) -> list[Any]:
        """Equal sizes are taken to be one. As 0 and 1 take paths of their own, they stay plain."""
        symbols: dict[int, Any] = {0: 0, 1: 1}
        given = []
        for at, size in enumerate(tape.values.copy()):
            own = Size(tape, at)
            given.append(symbols.setdefault(size, own) if at in self._open else size)
            _ = own == given[-1]  # the comparison is the guard
        return given


def _numbers(tape: Tape) -> list[Any]:
    """The encoded words of a uniform can only be passed on."""
    kinds = (Number if type(value) in SCALARS else Traced for value in tape.values)
    return [kind(tape, at) for at, kind in enumerate(kinds)]


def sizes_of(layout: Layout) -> tuple[int, ...]:
    """The numbers from which `resized` makes a layout. For a dense one they are its shape."""
    if layout.is_contiguous and layout is dense(layout.shape, layout.dtype, layout.quant):
        return layout.shape
    return (*layout.shape, *layout.strides, layout.offset)


def resized(layout: Layout, sizes: Sequence[int]) -> Layout:
    rank = len(layout.shape)
    shape, strides = tuple(sizes[:rank]), tuple(sizes[rank:-1])
    if len(sizes) == rank:
        return dense(shape, layout.dtype, layout.quant)
    return intern(shape, strides, sizes[-1], layout.dtype, layout.quant, layout.padding)


def plan_constant(upload: Callable[..., Tensor], array: Any) -> Tensor:
    """`upload(array, device)` for the plan to keep. A traced array is uploaded for each size."""
    current = recording()
    if not isinstance(array, TracedArray):
        return upload(array, current.device)
    tensor: Any = apply(upload, array, current.device)
    storage = array.tape.substitute(cast(Traced, apply(storage_of, tensor)))
    current.varying.add(storage)
    return Tensor(current.device, storage, dense(array.shape, tensor.value.dtype))
