"""A fused kernel: terms that are computed for each element, and the views that some go to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..gl.device import Device
from ..gl.memory.pool import Storage
from ..ops.axes import binding_room, most_buffers
from ..ops.elementwise.loop import Input
from ..ops.wide import header_for
from ..runtime.family import family_of
from ..runtime.split import MOST_INDICES, middle
from ..symbolic.sizes import extent, interval
from ..tensor.dtypes import FLOAT32, INT32, DType
from ..tensor.layout import Shape
from ..tensor.quant import Quant
from ..tensor.tensor import Tensor
from .nodes import DeferredCall, Instruction, Map, Reduce, scalar_key
from .terms import Formula, Remap, Term, conversion, may_pass_loop_cap, remapped
from .views import View, common_shape, indexed, race

MOST_STEPS = 128  # bounds the time that a driver takes to compile
MOST_REDUCTIONS = 4
MOST_STORES = 8
_MOST_HALVINGS = 6  # the largest tensor is 16 times the smallest binding


@dataclass(eq=False)
class FusedKernel(Instruction):
    """All its views have `size` elements. Its reductions take `row` consecutive ones each.

    A store whose view is broadcast along the rows writes one value for each row.
    `origin` is the one operator that it stands for, as long as nothing has been fused with that.
    """

    terms: Sequence[Term]
    stores: dict[View, int]
    size: int
    row: int = 0
    origin: DeferredCall | None = None

    @cached_property
    def loads(self) -> Sequence[View]:
        return [term.what for term in self.terms if term.kind == "load"]

    @cached_property
    def gathered(self) -> Sequence[View]:
        """The views of which any invocation may read any element."""
        return [*{term.what.source: None for term in self.terms if term.kind == "gather"}]

    @cached_property
    def reads(self) -> Sequence[View]:
        return [*self.loads, *self.gathered]

    @cached_property
    def views(self) -> Sequence[View]:
        return [*(view for term in self.terms for view in term.views), *self.stores]

    @cached_property
    def writes(self) -> Sequence[View]:
        return list(self.stores)

    @cached_property
    def shape(self) -> Shape | None:
        return common_shape(view.layout for view in self.views)

    @cached_property
    def work(self) -> int:
        """What one element costs, in multiply-adds or their like."""
        steps = sum(term.what.work for term in self.terms if term.kind == "step")
        return steps + 4 * (len(self.views) - self.stores_once * len(self.stores))

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(term.kind for term in self.terms)

    @cached_property
    def header(self) -> str | None:
        """The header that its types need, if any has eight bytes."""
        formulas = [term.what for term in self.terms if term.kind == "step"]
        types = [kind for formula in formulas for _, kind, _ in formula.parameters]
        return header_for([term.dtype for term in self.terms], types)

    def is_wide(self, term: int) -> bool:
        return self.terms[term].dtype.itemsize == 8

    @property
    def _keeps_wide_apart(self) -> bool:
        """Elements of eight bytes need buffers of their own type, and are no part of rows."""
        sizes = {(v.storage, v.layout.dtype.itemsize == 8) for v in (*self.reads, *self.writes)}
        return not self.header or (not self.row and len(sizes) == len(self.spans()))

    @property
    def is_in_place(self) -> bool:
        return any(load.storage is store.storage for load in self.reads for store in self.writes)

    @property
    def stores_once(self) -> bool:
        """Whether each store writes only one value for each row."""
        return all(view.layout.repeats_elements for view in self.writes)

    @property
    def _has_races(self) -> bool:
        """Whether an invocation might load what another one stores."""
        whole = {view for view in self.writes if not view.layout.repeats_elements}
        shared = {view.storage for view in (*self.gathered, *(self.stores.keys() - whole))}
        read = [view for view in self.loads if view not in whole]
        return any(
            (load.storage is store.storage and load.storage in shared) or race(load, store)
            for load in (*read, *self.gathered)
            for store in self.writes
        )

    def spans(self, with_stores: bool = True) -> dict[Storage, range]:
        """The bytes that each of its buffers has to hold."""
        spans: dict[Storage, range] = {}
        for storage, layout in (*self.reads, *(self.writes if with_stores else ())):
            old, new = spans.get(storage, layout.span), layout.span
            spans[storage] = interval(min(old.start, new.start), max(old.stop, new.stop))
        return spans

    @cached_property
    def live_values(self) -> int:
        """The most values that one element needs at once, if all loads come first."""
        ends = {argument: at for at, term in enumerate(self.terms) for argument in term.arguments}
        ends.update(dict.fromkeys(self.stores.values(), len(self.terms)))
        changes = [0] * (len(self.terms) + 1)
        for at, term in enumerate(self.terms):
            if term.kind != "scalar":
                changes[0 if term.is_load else at] += 1 + self.is_wide(at)
                changes[ends[at]] -= 1 + self.is_wide(at)
        return int(np.cumsum(changes).max())

    def fits(
        self, device: Device, taken: int = 0, with_stores: bool = True, may_cut: bool = True
    ) -> bool:
        """Whether one shader can run it, beside `taken` buffers of another shader."""
        spans, family = self.spans(with_stores), family_of(device)
        # With registers to spare, what comes from the cache need not be loaded ahead.
        late = sum(view.layout.repeats_elements for view in self.loads) * family.has_spare_registers
        return (
            len(spans) + taken <= most_buffers(device.limits)
            and self.size < MOST_INDICES
            and self.shape is not None
            and self._keeps_wide_apart
            and self.counts["step"] <= MOST_STEPS
            and self.counts["reduction"] <= MOST_REDUCTIONS
            and self.live_values - late <= most_values(family.registers)
            and len(self.stores) <= MOST_STORES
            and not self._has_races
            and not may_pass_loop_cap(device, self.terms, self.row > 0)
            and (self.row > 0 or not any(view.layout.repeats_elements for view in self.writes))
            and (bool(self.pieces(device)) if may_cut else _fit_bindings(spans, device))
        )

    def pieces(self, device: Device, depth: int = 0) -> list[FusedKernel] | None:
        """Halves, and halves of those, whose buffers each fit a binding."""
        if _fit_bindings(self.spans(), device):
            return [self]
        shape = common_shape([view.layout for view in self.views], self.row)
        if not shape or self.size in (1, self.row) or depth == _MOST_HALVINGS:
            return None
        cut, found = middle(shape[0]), []
        for part in (slice(cut), slice(cut, None)):
            if not (pieces := self.part(shape, part).pieces(device, depth + 1)):
                return None
            found += pieces
        return found

    def part(self, shape: Shape, part: slice) -> FusedKernel:
        size = self.size // shape[0] * len(range(shape[0])[part])
        return self.remapped([partial(indexed, shape, part)], size)

    def remapped(self, remaps: Sequence[Remap], size: int) -> FusedKernel:
        """A kernel that does this one's work on each of these choices of `size` elements."""
        builder, stores = KernelBuilder(), dict[View, int]()

        def add(remap: Remap, term: Term) -> int:
            return builder.add(term.remapped(remap))

        for remap in remaps:
            own = builder.include(self, partial(add, remap))
            stores |= {remapped(view, remap): term for view, term in own.items()}
        return builder.finish(stores, size, self.row)


def _fit_bindings(spans: dict[Storage, range], device: Device) -> bool:
    return all(extent(span) <= binding_room(device.limits) for span in spans.values())


def most_values(registers: int) -> int:
    """The live values that a kernel may have. Each takes four lanes, and a load an address too."""
    return min(registers // 6, 32)


class KernelBuilder:
    """Collects terms, and gives equal ones the same number."""

    def __init__(self) -> None:
        self._terms: list[Term] = []
        self._numbers: dict[tuple[Any, ...], int] = {}

    def add(self, term: Term) -> int:
        number = self._numbers.setdefault(term[:3], len(self._terms))
        self._terms += [term] * (number == len(self._terms))
        return number

    def load(self, view: View) -> int:
        return self.add(Term("load", view))

    def apply(self, node: Map, tensors: Iterator[int]) -> int:
        """The result of an operator, from the terms of its tensor inputs."""
        arguments, parameters = [], []
        for item in node.inputs:
            value, kind, dtype = item.value, item.type, item.value.dtype
            term = next(tensors) if isinstance(value, Tensor) else self._scalar(item)
            if kind == "Real" and isinstance(value, Tensor) and value.quant:
                term = self._call("dequantize(a, b, c)", term, dtype, value.quant, FLOAT32)
                kind, dtype = "float", FLOAT32
            arguments.append(term)
            parameters.append((item.name, kind, dtype))
        if node.is_copy:
            return arguments[0]
        defines: Any = node.body.defines
        activation, quant = defines.get("ACTIVATION"), node.out.quant
        formula = Formula(
            defines["EXPRESSION"],
            tuple(parameters),
            FLOAT32 if activation or quant else node.out.dtype,
            defines["SATURATE"],
            defines["ROUNDING"] or "ROUND_TOWARD_ZERO",
            max(node.body.work - 8, 1),
            node.body.iterations,
        )
        term = self.add(Term("step", formula, tuple(arguments)))
        if activation:
            pair, dtype = node.body.uniforms["activation_parameters"], node.out.dtype
            term = self._call(
                f"{activation}(a, b, c)", term, FLOAT32, pair, FLOAT32 if quant else dtype
            )
        if quant:
            term = self._call("quantize(DST_DTYPE, a, b, c)", term, FLOAT32, quant, node.out.dtype)
        return term

    def reduce(self, node: Reduce, term: int) -> int:
        """The result of a reduction in float32, or its position, from the term of its source."""
        own = node.reduction
        if node.src.dtype != FLOAT32:
            term = self.convert(term, node.src.dtype, FLOAT32)
        operation = "MEAN" if own.count else "ARG" * own.positions + own.operation
        return self.add(Term("reduction", operation, (term,)))

    def convert(self, term: int, given: DType, dtype: DType) -> int:
        return self.add(Term("step", conversion(given, dtype), (term,)))

    def constant(self, value: Any, dtype: DType) -> int:
        return self._scalar(Input("", np.array(value, dtype), ""))

    def include(self, kernel: FusedKernel, add: Callable[[Term], int]) -> dict[View, int]:
        """Copy a kernel's terms through `add`, which may substitute others. Returns its stores."""
        numbers: list[int] = []
        for term in kernel.terms:
            numbers.append(add(term._replace(arguments=tuple(numbers[n] for n in term.arguments))))
        return {view: numbers[at] for view, at in kernel.stores.items()}

    def include_given(self, kernel: FusedKernel, given: dict[View, int]) -> dict[View, int]:
        """The same, where some of the views that it loads are terms already."""

        def add(term: Term) -> int:
            return (
                given[term.what] if term.kind == "load" and term.what in given else self.add(term)
            )

        return self.include(kernel, add)

    def finish(self, stores: dict[View, int], size: int, row: int = 0) -> FusedKernel:
        """The kernel with only the terms that its stores need."""
        terms, needed = self._terms, set(stores.values())
        for at in reversed(range(len(terms))):
            needed.update(terms[at].arguments if at in needed else ())
        numbers = {old: new for new, old in enumerate(sorted(needed))}
        kept = [
            Term(term.kind, term.what, tuple(numbers[at] for at in term.arguments), term.scalar)
            for term in map(terms.__getitem__, numbers)
        ]
        has_rows = any(term.kind == "reduction" for term in kept)
        return FusedKernel(
            kept, {v: numbers[at] for v, at in stores.items()}, size, row if has_rows else 0
        )

    def _scalar(self, item: Input) -> int:
        return self.add(Term("scalar", scalar_key(item), (), item))

    def _call(self, expression: str, term: int, given: DType, pair: Any, dtype: DType) -> int:
        """A function of the value `a`, and of two parameters or a Quant as `b` and `c`."""
        second = ("int", INT32) if isinstance(pair, Quant) else ("float", FLOAT32)
        b, c = (pair.scale, pair.zero_point) if isinstance(pair, Quant) else pair
        scalars = self.constant(b, FLOAT32), self.constant(c, second[1])
        first = "float" if given == FLOAT32 else "int"
        parameters = (("a", first, given), ("b", "float", FLOAT32), ("c", *second))
        formula = Formula(expression, parameters, dtype)
        return self.add(Term("step", formula, (term, *scalars)))
