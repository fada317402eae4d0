"""The host's half of shaders/ops/fused/values.h: a kernel as its macros and arguments."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..gl.device import Device
from ..gl.memory.pool import Storage
from ..glsl.probes import converts_halves_exactly
from ..ops.axes import divisor
from ..ops.operands import BUFFER_ELEMENTS
from ..symbolic.sizes import example
from ..tensor import views
from ..tensor.binding import BufferBinding
from ..tensor.dtypes import FLOAT16, FLOAT32, UINT8, dtype_macro
from ..tensor.layout import MAX_RANK, VECTOR_BYTES, Layout, dense, round_up
from ..tensor.tensor import Tensor
from .kernels import WIDEN_HALF, Formula, FusedKernel, Term
from .passes import Passes
from .views import View

_MOST_INTERLEAVED = 4


@dataclass(frozen=True)
class ViewAccess:
    """How an invocation reaches its lanes of a view; with several, of views that alternate."""

    views: tuple[View, ...]
    kind: str  # "VECTOR", "INTERLEAVED", "ONE", "LANES" or "WIDE"

    @property
    def layout(self) -> Layout:
        return self.views[0].layout

    @property
    def element_bytes(self) -> int:
        itemsize = self.layout.dtype.itemsize
        return 4 * itemsize if self.kind in ("VECTOR", "INTERLEAVED") else max(itemsize, 4)


def accesses(
    loads: Sequence[View], stores: Sequence[View], has_quads: bool
) -> tuple[list[ViewAccess], list[ViewAccess]]:
    """With `has_quads`, an invocation's lanes are four consecutive elements.

    A buffer has one type, so its views are reached as vectors only if all of them can be.
    """
    reads = [ViewAccess((view,), _kind(view.layout) if has_quads else "LANES") for view in loads]
    writes = [ViewAccess((view,), "ONE") for view in stores if view.layout.repeats_elements]
    stores = [view for view in stores if not view.layout.repeats_elements]
    writes += _grouped(stores) if has_quads else [ViewAccess((view,), "LANES") for view in stores]
    kinds = defaultdict(set)
    for access in (*reads, *writes):
        kinds[access.views[0].storage].add((access.kind in ("ONE", "LANES"), access.element_bytes))

    def settled(given: list[ViewAccess]) -> Iterator[ViewAccess]:
        for access in given:
            if access.layout.dtype.itemsize == 8:
                yield ViewAccess(access.views, "WIDE")
            elif len(kinds[access.views[0].storage]) == 1 or access.kind == "ONE":
                yield access
            else:
                yield from (ViewAccess((view,), "LANES") for view in access.views)

    return list(settled(reads)), list(settled(writes))


def _kind(layout: Layout, apart: int = 1) -> str:
    *outer, (width, stride) = layout.axes
    itemsize = layout.dtype.itemsize
    if itemsize == 8 or (outer and width % 4):
        return "LANES"
    is_aligned = not any(start % (4 * itemsize) for start in (layout.offset, *layout.strides[:-1]))
    return (
        "ONE" if not stride else "VECTOR" if is_aligned and stride == apart * itemsize else "LANES"
    )


def _grouped(stores: Sequence[View]) -> Iterator[ViewAccess]:
    pending = sorted(stores, key=lambda view: example(view.layout.offset))
    while pending:
        storage, layout = pending[0]
        itemsize = layout.dtype.itemsize
        count = layout.strides[-1] // itemsize
        group: tuple[View, ...] = ()
        if (
            1 < count <= _MOST_INTERLEAVED
            and not layout.size % 4
            and _kind(layout, count) == "VECTOR"
        ):
            group = tuple(View(storage, layout.shifted(n * itemsize)) for n in range(count))
        if group and set(group) <= set(pending):
            access = ViewAccess(group, "INTERLEAVED")
        else:
            access = ViewAccess((pending[0],), _kind(layout))
        pending = [view for view in pending if view not in access.views]
        yield access


class KernelCode:
    """`slots` are the bindings that are free. Without `stores`, the one result is only yielded.

    `spacing` is how far apart an invocation's lanes are, or 0 if they make an aligned vector.
    """

    def __init__(
        self,
        device: Device,
        kernel: FusedKernel,
        slots: Iterator[int],
        lanes: int,
        spacing: int = 0,
        stores: bool = True,
        is_streamed: bool = False,
    ) -> None:
        assert kernel.shape
        self._passes = Passes(kernel, is_streamed)
        self._kernel, self._shape = kernel, kernel.shape
        self._views: list[dict[str, Any]] = []
        self._buffers: dict[Storage, tuple[str, BufferBinding]] = {}
        self.arguments: dict[str, Any] = {"fused_count": kernel.size}
        has_quads = lanes == 4 and not spacing
        reads, writes = accesses(kernel.reads, kernel.writes if stores else (), has_quads)
        results = [term.arguments[0] for term in kernel.terms if term.kind == "reduction"]
        self.macros = {"FUSED_BUFFERS(X)": self._declare(device, slots, reads, writes, stores)}
        # The steps whose results are only stored, and those of them that the stores round.
        arguments = {at for term in kernel.terms for at in term.arguments}
        stored = [(kernel.stores[view], own) for own in writes for view in own.views]
        self._final = {at for at, _ in stored if kernel.terms[at].kind == "step"} - arguments
        self._unrounded = {at for at in self._final if _only_rounds_to_half(kernel.terms[at].what)}
        self._unrounded -= {at for at, own in stored if own.kind != "VECTOR"}
        calls = []
        for access in writes:
            element, count = BUFFER_ELEMENTS[access.element_bytes][0], len(access.views)
            dtype, ptr, place = self._describe(access)
            last = f", {count}" * (count > 1)
            if access.kind == "VECTOR":
                is_unrounded = kernel.stores[access.views[0]] in self._unrounded
                last = ", fused_pack_halves" if is_unrounded else ", fused_pack"
            given = f"{len(results)}, {dtype}, {ptr}, {element}, {place}{last}"
            kind = "RAGGED" if access.kind == "VECTOR" and kernel.row % 4 else access.kind
            calls.append(f"FUSED_STORE_{kind}({given})")
            results += self._words(access.views)
        results += () if stores else self._words(kernel.writes)
        results += [at for at in self._passes.held if at not in results]
        names = self._compute(dict(zip(kernel.reads, reads, strict=True)), results)
        halves = itertools.cycle((".x", ".y"))
        yields = (names[at] + (next(halves) if kernel.is_wide(at) else "") for at in results)
        self.macros |= {
            "FUSED_YIELDS(X)": " ".join(f"X({n}, {bits})" for n, bits in enumerate(yields)),
            "FUSED_STORES": " ".join(calls),
            "FUSED_LANES": str(lanes),
            "FUSED_SPACING": str(spacing or 1),
            "FUSED_RANK": str(len(self._shape)),
            "FUSED_VIEWS": str(max(len(self._views), 1)),
            "FUSED_RESULTS": str(len(results)),
        }
        if has_quads and not self._shape[-1] % 4:
            self.macros["FUSED_IN_ROW"] = "1"
        if "DTYPE_FLOAT16" in "".join(self.macros.values()) and converts_halves_exactly(device):
            self.macros["GB_NATIVE_HALF"] = "1"
        sizes = [math.prod(self._shape[-axes:]) for axes in range(1, MAX_RANK)]
        self.arguments |= {"fused_axes": [*map(divisor, sizes)], "fused_views": self._views or None}

    def _words(self, stored: Sequence[View]) -> list[int]:
        """The term behind each result that these stores take."""
        terms = [self._kernel.stores[view] for view in stored]
        return [at for at in terms for _ in range(1 + self._kernel.is_wide(at))]

    def _declare(
        self,
        device: Device,
        slots: Iterator[int],
        reads: Sequence[ViewAccess],
        writes: Sequence[ViewAccess],
        stores: bool,
    ) -> str:
        sizes = {access.views[0].storage: access.element_bytes for access in (*reads, *writes)}
        written, declared = {access.views[0].storage for access in writes}, []
        self.arguments["gb_writes"] = names = []
        for (storage, span), slot in zip(self._kernel.spans(stores).items(), slots, strict=False):
            start = span.start - span.start % VECTOR_BYTES
            layout = dense((round_up(span.stop, VECTOR_BYTES) - start,), UINT8).shifted(start)
            name, element = f"fused{slot}", BUFFER_ELEMENTS[sizes[storage]][0]
            self.arguments[name] = bound = BufferBinding(Tensor(device, storage, layout))
            self._buffers[storage] = name, bound
            names += [name] * (storage in written)
            access = "restrict" if storage in written else "restrict readonly"
            declared.append(f"X({slot}, {name}Buffer, {element}, {name}_ptr, {access})")
        return " ".join(declared)

    def _describe(self, access: ViewAccess) -> tuple[str, str, str]:
        """The dtype, the buffer, and how to locate an element."""
        (name, bound), layout = self._buffers[access.views[0].storage], access.layout
        shaped = views.reshape(layout, self._shape)
        assert shaped
        strides = [stride % 2**32 for stride in shaped.strides[::-1]] + [0] * MAX_RANK
        start = layout.offset - bound.bytes.start
        self._views.append({"inner": strides[:4], "outer": strides[4:8], "start": start})
        locate = "FUSED_FLAT" if len(layout.shape) == 1 else "FUSED_LOCATED"
        return dtype_macro(layout.dtype), f"{name}_ptr", f"{locate}, {len(self._views) - 1}"

    def _compute(self, reads: dict[View, ViewAccess], results: list[int]) -> list[str]:
        """Define the loads, steps and reductions. Return the expression for each term's bits."""
        names: list[str] = []
        formulas: dict[Formula, str] = {}
        passes, loads, steps, scalars = self._passes, [], [], []
        reductions, row_steps = list[str](), []
        for at, term in enumerate(self._kernel.terms):
            name, row_value = f"t{at}", passes.per_row.get(at)
            held = f"fused_results[{results.index(at)}]" if at in passes.held else "uvec4(0u)"
            when = f"{passes.computing[at]}, {held}"
            is_wide = self._kernel.is_wide(at)
            if term.kind == "load" and is_wide:
                place = ", ".join(self._describe(reads[term.what]))
                loads += [
                    f"X({name}_{x}, {when}, FUSED_LOAD_{x}, {place})" for x in ("LOW", "HIGH")
                ]
                name = f"uvec2({name}_LOW[lane], {name}_HIGH[lane])"
            elif term.kind == "load":
                place = ", ".join(self._describe(access := reads[term.what]))
                loads.append(f"X({name}, {when}, FUSED_LOAD_{access.kind}, {place})")
                name += "[lane]"
            elif term.scalar:
                value: Any = term.scalar.value
                self.arguments[f"fused_{name}"] = term.scalar.number or value.tobytes()
                scalars.append(f"uvec2 fused_{name};")
                name = f"fused_{name}" if is_wide else f"fused_{name}.x"
            elif term.kind == "step":
                formula = term.what._replace(dtype=FLOAT32) if at in self._unrounded else term.what
                function = formulas.setdefault(formula, f"fused_formula{len(formulas)}")
                call = f"{function}({', '.join(_arguments(term, names))})"
                is_bare = at in self._final or formula == WIDEN_HALF
                call = call if is_bare else f"({call} ^ fused_zero.x)"
                if row_value is None:
                    steps.append(f"X({_bits_type(formula)}, {name}, {when}, {call})")
                else:
                    row_steps.append(f"X({row_value}, {passes.ready[at]}, {call})")
            elif term.kind == "reduction":
                own = passes.ready[at] - 1
                reductions.append(f"X({len(reductions)}, {own}, {term.what}, {row_value})")
            else:
                name = "fused_given[lane]"
            names.append(name if row_value is None else f"row_values[{row_value}]")
        self.macros |= {
            "FUSED_SCALARS": " ".join(scalars),
            "FUSED_FORMULAS(X)": " ".join(map(_definition, formulas, formulas.values())),
            "FUSED_LOADS(X)": " ".join(loads),
            "FUSED_STEPS(X)": " ".join(steps),
        }
        if reductions:
            self.macros |= {
                "REDUCTIONS(X)": " ".join(reductions),
                "ROW_STEPS(X)": " ".join(row_steps),
                "LAST_PASS": str(passes.last),
                "REDUCTION_COUNT": str(len(reductions)),
                "ROW_VALUE_COUNT": str(len(passes.per_row)),
            }
        return names


def _only_rounds_to_half(formula: Formula) -> bool:
    return formula.dtype == FLOAT16 and "DST_DTYPE" not in formula.expression


def _arguments(term: Term, names: Sequence[str]) -> Iterator[str]:
    for at, (_, kind, dtype) in enumerate(term.what.parameters):
        name, repeats = names[term.arguments[at]], term.arguments[:at].count(term.arguments[at])
        bits = f"({name} ^ fused_zero[{repeats % 4}])" if repeats else name
        yield f"READ_{kind}(unused, {dtype_macro(dtype)}, {bits})"


def _definition(formula: Formula, name: str) -> str:
    dtype = dtype_macro(formula.dtype)
    parameters = ", ".join(f"{kind} {own}" for own, kind, _ in formula.parameters)
    finish = f"{dtype}, {str(formula.saturates).lower()}, {formula.rounding}"
    expression = formula.expression.replace("DST_DTYPE", dtype)
    return f"X({_bits_type(formula)}, {name}, ({parameters}), {finish}, ({expression}))"


def _bits_type(formula: Formula) -> str:
    return "uvec2" if formula.dtype.itemsize == 8 else "uint"
