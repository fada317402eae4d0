"""A fused kernel: terms that are computed for each element, and the views that some go to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from ..gl.device import Device
from ..gl.memory.pool import Storage
from ..ops.axes import binding_room
from ..ops.elementwise.loop import Input
from ..ops.wide import header_for
from ..runtime.family import family_of
from ..runtime.split import MOST_INDICES, middle
from ..symbolic.sizes import extent, interval
from ..tensor import views
from ..tensor.dtypes import FLOAT16, FLOAT32, INT32, DType
from ..tensor.layout import Shape
from ..tensor.quant import Quant
from ..tensor.tensor import Tensor
from .nodes import DeferredCall, Instruction, Map, scalar_key
from .views import View, common_shape, overlap, race

MOST_STEPS = 128  # bounds the time that a driver takes to compile
MOST_REDUCTIONS = 4
_MOST_STORES = 8
_MOST_HALVINGS = 6  # the largest tensor is 16 times the smallest binding


class Formula(NamedTuple):
    """An expression of the operator table, and how its value becomes the bits of `dtype`.

    Each parameter is a name, a GLSL type, and the dtype whose bits it is given.
    """

    expression: str
    parameters: tuple[tuple[str, str, DType], ...]
    dtype: DType
    saturates: bool = False
    rounding: str = "ROUND_TOWARD_ZERO"
    work: int = 1


def conversion(given: DType, dtype: DType) -> Formula:
    return Formula("a", (("a", "float", given),), dtype)


WIDEN_HALF = conversion(FLOAT16, FLOAT32)  # exact, so a compiler may do with it what it likes


class Term(NamedTuple):
    """The bits of one element. `arguments` are the numbers of earlier terms."""

    kind: str  # "load", "scalar", "step", a row "reduction", or a product's "given" result
    what: Any = None  # the View, the key of the scalar, the Formula, or the reduction's operation
    arguments: tuple[int, ...] = ()
    scalar: Input | None = None

    @property
    def dtype(self) -> DType:
        if self.kind in ("load", "step"):
            return cast(DType, (self.what.layout if self.kind == "load" else self.what).dtype)
        return self.scalar.value.dtype if self.scalar else FLOAT32


@dataclass(eq=False)
class FusedKernel(Instruction):
    """All its views have `size` elements. Its reductions take `row` consecutive ones each.

    `origin` is the one operator that it stands for, as long as nothing has been fused with that.
    """

    terms: Sequence[Term]
    stores: dict[View, int]
    size: int
    row: int = 0
    origin: DeferredCall | None = None

    @cached_property
    def reads(self) -> Sequence[View]:
        return [term.what for term in self.terms if term.kind == "load"]

    @cached_property
    def writes(self) -> Sequence[View]:
        return list(self.stores)

    @cached_property
    def shape(self) -> Shape | None:
        return common_shape(view.layout for view in (*self.reads, *self.writes))

    @cached_property
    def work(self) -> int:
        """What one element costs, in multiply-adds or their like."""
        steps = sum(term.what.work for term in self.terms if term.kind == "step")
        return steps + 4 * (len(self.reads) + len(self.writes))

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
                changes[0 if term.kind == "load" else at] += 1 + self.is_wide(at)
                changes[ends[at]] -= 1 + self.is_wide(at)
        return int(np.cumsum(changes).max())

    def fits(
        self, device: Device, taken: int = 0, with_stores: bool = True, may_cut: bool = True
    ) -> bool:
        """Whether one shader can run it, beside `taken` buffers of another shader."""
        spans, registers = self.spans(with_stores), family_of(device).registers
        return (
            len(spans) + taken <= most_buffers(device)
            and self.size < MOST_INDICES
            and self.shape is not None
            and self._keeps_wide_apart
            and self.counts["step"] <= MOST_STEPS
            and self.counts["reduction"] <= MOST_REDUCTIONS
            and self.live_values <= most_values(registers)
            and not any(race(load, store) for load in self.reads for store in self.writes)
            and (bool(self.pieces(device)) if may_cut else _fit_bindings(spans, device))
        )

    def pieces(self, device: Device, depth: int = 0) -> list[FusedKernel] | None:
        """Halves, and halves of those, whose buffers each fit a binding."""
        if _fit_bindings(self.spans(), device):
            return [self]
        shape = common_shape([view.layout for view in (*self.reads, *self.writes)], self.row)
        if not shape or self.size in (1, self.row) or depth == _MOST_HALVINGS:
            return None
        cut, found = middle(shape[0]), []
        for part in (slice(cut), slice(cut, None)):
            if not (pieces := self._part(shape, part).pieces(device, depth + 1)):
                return None
            found += pieces
        return found

    def _part(self, shape: Shape, part: slice) -> FusedKernel:
        def cut(view: View) -> View:
            layout = views.reshape(view.layout, shape)
            assert layout
            return View(view.storage, views.merged(views.index(layout, part)))

        builder = KernelBuilder()
        stores = builder.include(self, lambda view: builder.load(cut(view)))
        size = self.size // shape[0] * len(range(shape[0])[part])
        return builder.finish({cut(view): term for view, term in stores.items()}, size, self.row)


def _fit_bindings(spans: dict[Storage, range], device: Device) -> bool:
    return all(extent(span) <= binding_room(device.limits) for span in spans.values())


def most_buffers(device: Device) -> int:
    return min(device.limits.storage_blocks, device.limits.storage_bindings)


def most_values(registers: int) -> int:
    """Each may be in four lanes, and each load needs its address."""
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

    def reduce(self, operation: str, term: int, dtype: DType) -> int:
        if dtype != FLOAT32:
            term = self.add(Term("step", conversion(dtype, FLOAT32), (term,)))
        return self.add(Term("reduction", operation, (term,)))

    def include(self, kernel: FusedKernel, load: Callable[[View], int]) -> dict[View, int]:
        """Add the terms of a kernel, with others for its loads, and return its stores."""
        numbers: list[int] = []
        for term in kernel.terms:
            arguments = tuple(numbers[at] for at in term.arguments)
            numbers.append(
                load(term.what)
                if term.kind == "load"
                else self.add(Term(term.kind, term.what, arguments, term.scalar))
            )
        return {view: numbers[at] for view, at in kernel.stores.items()}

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
        scalars = [Input("", np.array(b, FLOAT32), ""), Input("", np.array(c, second[1]), "")]
        first = "float" if given == FLOAT32 else "int"
        parameters = (("a", first, given), ("b", "float", FLOAT32), ("c", *second))
        formula = Formula(expression, parameters, dtype)
        return self.add(Term("step", formula, (term, *map(self._scalar, scalars))))


def joined(
    first: FusedKernel, second: FusedKernel, is_read: Callable[[Storage], bool]
) -> FusedKernel | None:
    """One kernel that does the work of both. `is_read` tells whether others need a store."""
    if first.size != second.size or (first.row and second.row and first.row != second.row):
        return None
    lasting = {view for view in (*first.stores, *second.stores) if is_read(view.storage)}
    if first.counts["step"] + second.counts["step"] > MOST_STEPS or len(lasting) > _MOST_STORES:
        return None
    for view in (*second.reads, *second.writes):
        if any(view != store and overlap(view, store) for store in first.stores):
            return None
    builder = KernelBuilder()
    earlier = builder.include(first, builder.load)
    later = builder.include(second, lambda v: earlier[v] if v in earlier else builder.load(v))
    stores = {view: term for view, term in (earlier | later).items() if view in lasting}
    return builder.finish(stores, first.size, first.row or second.row) if stores else None
