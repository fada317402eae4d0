"""One recording for many sizes, such as the lengths of a growing key-value cache.

The first sizes are recorded as they are. From then on, those that have changed are symbols
(tensor/symbols.py), and a recording serves all sizes for which it would have come out alike.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Any, Generic, TypeVar, cast

from ..tensor.access import storage_of
from ..tensor.layout import Layout, dense, intern
from ..tensor.symbols import Symbol, TracedArray, apply
from ..tensor.tape import Tape, Traced, current_tape
from ..tensor.tensor import Tensor
from .plan import recording

Result = TypeVar("Result")

MAX_TAPES = 64
_PATIENCE = 16  # tapes in a row that serve no other size; tracing takes longer than recording


class SizedRecordings(Generic[Result]):
    """The recordings of one job, whose `first` sizes are recorded as they are."""

    def __init__(self, first: Sequence[int]) -> None:
        self._first, self._open = first, set[int]()
        self._tapes: list[Callable[[Sequence[int]], Result | None]] = []
        self._in_vain = 0

    def get(self, sizes: Sequence[int], record: Callable[[Sequence[int]], Result]) -> Result:
        """`record(sizes)`, which may depend on nothing else, without entering it if possible."""
        for evaluate in self._tapes:
            with contextlib.suppress(Exception):  # the recording will say what is wrong
                if (result := evaluate(sizes)) is not None:
                    self._put_first(evaluate)
                    self._in_vain = 0
                    return result
        self._open |= {at for at, size in enumerate(sizes) if size != self._first[at]}
        if self._open and self._in_vain < _PATIENCE:
            self._in_vain += 1
            # Whether the sizes are wrong or some code cannot take symbols, plain integers tell.
            with contextlib.suppress(Exception):
                return copy_context().run(self._trace, sizes, record)
        return record(sizes)

    def _trace(self, sizes: Sequence[int], record: Callable[[Sequence[int]], Result]) -> Result:
        current_tape.set(tape := Tape(sizes))
        # Equal sizes are taken to be one. As 0 and 1 take paths of their own, they stay plain.
        symbols: dict[int, Any] = {0: 0, 1: 1}
        given = []
        for at, size in enumerate(sizes):
            own = Symbol(tape, at)
            given.append(symbols.setdefault(size, own) if at in self._open else size)
            _ = own == given[-1]  # the comparison is the guard
        evaluate = tape.finish(record(given))
        current_tape.set(None)
        self._put_first(evaluate)
        result = evaluate(sizes)
        assert result is not None
        return cast(Result, result)

    def _put_first(self, evaluate: Callable[[Sequence[int]], Result | None]) -> None:
        """A new list, since another thread may be going through the old one."""
        others = (other for other in self._tapes if other is not evaluate)
        self._tapes = [evaluate, *others][:MAX_TAPES]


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
