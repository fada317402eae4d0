"""Running a function once on tensors that have no values, to record it as one fused plan."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import Error, TraceError
from ..gl.device import Device
from ..gl.limits import MAX_TENSOR_BYTES
from ..gl.pool import Storage
from ..ops.elementwise.loop import COPY, Input
from ..runtime.plan import record
from ..runtime.replay import Plan
from ..runtime.scalars import Placeholder
from ..tensor.access import layout_of, storage_of
from ..tensor.dtypes import UINT8, UINT32
from ..tensor.layout import dense
from ..tensor.tensor import Tensor
from ..tensor.tracing import tracing
from .captures import Arrays, Bindings
from .graph import Graph
from .nodes import Guard, Instruction, Map
from .numbers import Arithmetic, Number, plain
from .structures import Outline, flatten, rebuild
from .views import View

_ANY_SIZE = MAX_TENSOR_BYTES  # more than the bytes of a storage, or the dispatches of a plan
_IMMUTABLE = (
    type(None),
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    range,
    type,
    np.dtype,
    np.generic,
    Enum,
)


@dataclass(frozen=True)
class Check:
    """Before dispatch `step`, the host raises if the plan's result `flag` is set."""

    step: int
    flag: int
    kind: type[Error]
    message: str


@dataclass(frozen=True, eq=False)
class Trace:
    """Each of `results` is a kind and a place in the plan's results, the numbers or the arguments.

    `written` are the slots that the plan may write to. `captured` are the storages that no argument
    may share, since the fuser has taken them to be apart.
    """

    plan: Plan
    arithmetic: Arithmetic
    checks: Sequence[Check]
    outline: Outline
    results: Sequence[tuple[Any, Any]]
    written: Collection[int]
    captured: frozenset[Storage]
    bindings: Bindings
    arrays: Arrays

    def is_current(self) -> bool:
        return self.bindings.hold() and self.arrays.hold()

    def serves(self, slots: Iterable[Storage]) -> bool:
        return self.captured.isdisjoint(slots) and self.is_current()


class _Traced(Storage):
    """The storage of a trace's value. Whoever asks for its buffer means to run without it."""

    __slots__ = ()

    @property
    def buffer(self) -> None:  # type: ignore[override]
        tracer = tracing.get()
        if not isinstance(tracer, _Tracer) or not tracer.is_lowering or self not in tracer.own:
            raise TraceError(
                "this tensor belongs to the trace of a jitted function, and has no values: only "
                "operators and kernels can take it, and only within that call and thread. To keep "
                "it, return it, or assign it to an existing tensor with `kept[...] = value`"
            )


def trace(
    function: Callable[..., Any],
    device: Device,
    outline: Outline,
    leaves: Sequence[Any],
    real: Collection[Storage],
) -> Trace:
    """The leaves' storages are replaced, but for the `real` ones, which are also captured."""
    try:
        return copy_context().run(_Tracer(device, True).run, function, outline, leaves, real)
    except TraceError:
        raise
    except Exception:
        if not any(type(leaf) in (float, int) for leaf in leaves):
            raise
    # Some code takes only real numbers. Any other fault comes again, in the words of an eager call.
    return copy_context().run(_Tracer(device, False).run, function, outline, leaves, real)


class _Tracer:
    def __init__(self, device: Device, hides_numbers: bool) -> None:
        self._device, self._hides_numbers = device, hides_numbers
        self.own: set[Storage] = set()
        self.is_lowering = False
        self._uploads: dict[Storage, None] = {}
        self._is_written: dict[Storage, bool] = {}  # by users' kernels
        self._arrays = Arrays()

    def allocate(self, nbytes: int) -> Storage:
        return self._adopt(Storage(nbytes))

    def note_upload(self, storage: Storage, given: NDArray[Any]) -> None:
        self._uploads[storage] = None
        self._arrays.add(given)

    def note_binding(self, storage: Storage, is_written: bool) -> None:
        self._is_written[storage] = is_written or self._is_written.get(storage, False)

    def keep(self, storage: Storage) -> None:
        del self._uploads[storage]

    def operand(self, value: Any, hides_scalars: bool) -> Any:
        is_hidden = hides_scalars and type(value) is Number and value.arithmetic is self._arithmetic
        return Placeholder(self._arithmetic, value.place) if is_hidden else plain(value)

    def forbid(self, flag: Tensor, kind: type[Error], message: str) -> None:
        self._graph.append(Guard(flag, kind, message))

    def run(
        self,
        function: Callable[..., Any],
        outline: Outline,
        leaves: Sequence[Any],
        real: Collection[Storage],
    ) -> Trace:
        tracing.set(self)
        self._arithmetic = Arithmetic([leaf for leaf in leaves if type(leaf) in (float, int, bool)])
        stand_ins = {
            storage: storage if storage in real else self.allocate(storage.nbytes)
            for storage in (storage_of(leaf) for leaf in leaves if isinstance(leaf, Tensor))
        }
        self._inputs = {storage: slot for slot, storage in enumerate(stand_ins.values())}
        places = iter(range(len(leaves)))
        given = [self._stand_in(leaf, stand_ins, places.__next__) for leaf in leaves]
        bindings = Bindings([function, *leaves], self._arrays)
        try:
            plan = record(
                self._device, self._inputs, lambda: self._call(function, outline, given), None
            )
        finally:
            self._arithmetic.finish()
        bindings.settle()
        self._arrays.settle()
        captured = frozenset(self._captured if self._written else ())
        written = {self._inputs[s] for s in self._written if s in self._inputs}
        found = self._checks, self._outline, self._results, written, captured
        return Trace(plan, self._arithmetic, *found, bindings, self._arrays)

    def _stand_in(
        self, leaf: Any, storages: dict[Storage, Storage], next_place: Callable[[], int]
    ) -> Any:
        if isinstance(leaf, Tensor):
            return type(leaf)(leaf.device, storages[storage_of(leaf)], layout_of(leaf))
        if type(leaf) not in (float, int, bool):
            return leaf
        number = Number(self._arithmetic, next_place())
        return number if self._hides_numbers and type(leaf) is not bool else plain(number)

    def _call(
        self, function: Callable[..., Any], outline: Outline, given: list[Any]
    ) -> tuple[Tensor, ...]:
        self._graph = Graph()
        arguments, keywords = passed = rebuild(outline, iter(given))
        returned: list[Any] = []
        self._outline = flatten(function(*arguments, **keywords), returned)
        after: list[Any] = []
        if flatten(passed, after) != outline or not all(map(operator.is_, after, given)):
            raise TraceError(
                "a jitted function changed a list or dict among its arguments, which a replay "
                "cannot; return the new values, or write into the tensors with `x[...] = value`"
            )
        tensors: list[Tensor] = []
        places = {id(leaf): at for at, leaf in enumerate(given)}
        self._results = [_as_result(value, places, tensors, self._arithmetic) for value in returned]
        self._checks = self._lower(tensors)
        return tuple(tensors)

    def _lower(self, results: list[Tensor]) -> list[Check]:
        """Fuse and record the graph. The flags to check join the results."""
        read_only = {storage for storage, is_written in self._is_written.items() if not is_written}
        nodes, returned = self._graph.nodes(read_only), set(map(storage_of, results))
        writes = {view.storage for node in nodes for view in node.writes}
        nodes[:0] = [self._renewed(s) for s in self._uploads if s in writes or s in returned]
        self.is_lowering = True
        touched = {view.storage for node in nodes for view in (*node.reads, *node.writes)}
        self._captured = {s for s in touched if s.buffer and s not in self._inputs}
        self._written = writes & {*self._captured, *self._inputs}
        guards = [node for node in nodes if isinstance(node, Guard)]
        everything = [View(s, dense((_ANY_SIZE,), UINT8)) for s in self._written]
        for guard in guards:
            guard.reads = [*guard.reads, *everything]
        flags = {storage_of(guard.flag) for guard in guards}
        fused = self._graph.fuse(nodes, {*self._written, *returned, *flags})
        starts = self._graph.lower(fused, self._arithmetic)
        # The host waits for a flag only when the caller could tell: at a write, or at the end.
        checks, step = list[Check](), _ANY_SIZE
        for node, start in zip(reversed(fused), reversed(starts), strict=True):
            if isinstance(node, Guard):
                checks.append(Check(step, len(results), node.kind, node.message))
                results.append(node.flag)
            elif node.has_effect or any(view.storage in self._written for view in node.writes):
                step = start
        return checks[::-1]

    def _renewed(self, storage: Storage) -> Instruction:
        """An upload that is written to or returned has to be a new copy in each call."""
        dtype = UINT8 if storage.nbytes % 4 else UINT32
        layout = dense((storage.nbytes // dtype.itemsize,), dtype)
        original = Tensor(self._device, storage.surrender(), layout)
        copy = Tensor(self._device, self._adopt(storage), layout)
        return Map(COPY, [Input("src", original, "Bits")], copy)

    def _adopt(self, storage: Storage) -> Storage:
        storage.__class__ = _Traced
        self.own.add(storage)
        return storage


def _as_result(
    value: Any, places: dict[int, int], tensors: list[Tensor], arithmetic: Arithmetic
) -> tuple[Any, Any]:
    if type(value) is Number and value.arithmetic is arithmetic:
        return "number", value.place
    if isinstance(value, _IMMUTABLE):
        return "constant", plain(value)
    if id(value) in places:
        return "argument", places[id(value)]
    if not isinstance(value, Tensor):
        raise TraceError(
            f"a jitted function returned a {type(value).__name__}, which no replay can make; "
            "return tensors, numbers and strings, or tuples, lists and dicts of them"
        )
    tensors.append(value)
    return type(value), len(tensors) - 1
