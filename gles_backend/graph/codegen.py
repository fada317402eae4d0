"""The host's half of shaders/ops/fused/values.h: a kernel as its macros and arguments."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from ..gl.device import Device
from ..gl.memory.pool import Storage
from ..glsl.probes import converts_halves_exactly
from ..ops.axes import divisor
from ..ops.operands import BUFFER_ELEMENTS
from ..tensor.binding import BufferBinding
from ..tensor.dtypes import BOOL, FLOAT16, FLOAT32, UINT8, dtype_macro
from ..tensor.layout import MAX_RANK, VECTOR_BYTES, dense, round_up
from ..tensor.tensor import Tensor
from .access import ViewAccess, accesses, channel_of
from .addressing import Locators
from .kernels import FusedKernel
from .passes import Passes
from .terms import Formula, Term, conversion
from .views import View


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
        from_start: bool = False,
    ) -> None:
        assert kernel.shape
        self._passes = Passes(kernel, is_streamed)
        self._kernel, self._shape = kernel, kernel.shape
        self._locators = Locators(kernel.shape)
        self._buffers: dict[Storage, tuple[str, BufferBinding]] = {}
        self.arguments: dict[str, Any] = {"fused_count": kernel.size}
        has_quads = lanes == 4 and not spacing
        reads, writes = accesses(kernel, has_quads, stores, from_start)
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
            last = f", {count}" * (count > 1)
            if access.kind == "VECTOR":
                is_unrounded = kernel.stores[access.views[0]] in self._unrounded
                last = ", fused_pack_halves" if is_unrounded else ", fused_pack"
            given = f"{len(results)}, {element}, {self._describe(access)}{last}"
            kind = "RAGGED" if access.kind == "VECTOR" and kernel.row % 4 else access.kind
            calls.append(f"FUSED_STORE_{kind}({given})")
            results += self._words(access.views)
        results += () if stores else self._words(kernel.writes)
        results += [at for at in self._passes.held if at not in results]
        names = self._compute(iter(reads), results)
        halves = itertools.cycle((".x", ".y"))
        yields = (names[at] + (next(halves) if kernel.is_wide(at) else "") for at in results)
        self.macros |= {
            "FUSED_YIELDS(X)": " ".join(f"X({n}, {bits})" for n, bits in enumerate(yields)),
            "FUSED_STORES": " ".join(calls),
            "FUSED_LANES": str(lanes),
            "FUSED_SPACING": str(spacing or 1),
            "FUSED_RANK": str(len(self._shape)),
            "FUSED_VIEWS": str(max(len(self._locators.uniforms), 1)),
            "FUSED_LOCATORS(X)": " ".join(self._locators.definitions),
            "FUSED_RESULTS": str(len(results)),
        }
        if has_quads and not self._shape[-1] % 4:
            self.macros["FUSED_IN_ROW"] = "1"
        if "DTYPE_FLOAT16" in "".join(self.macros.values()) and converts_halves_exactly(device):
            self.macros["GB_NATIVE_HALF"] = "1"
        sizes = [math.prod(self._shape[-axes:]) for axes in range(1, MAX_RANK)]
        self.arguments["fused_axes"] = [*map(divisor, sizes)]
        self.arguments["fused_views"] = self._locators.uniforms or None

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

    def _describe(self, access: ViewAccess, term: Term | None = None) -> str:
        """The dtype, the buffer and the locator, and what else the load of a `term` takes."""
        (name, bound), layout = self._buffers[access.views[0].storage], access.layout
        origin, more = bound.bytes.start, ""
        if term and access.kind == "GATHER":
            number, condition = self._locators.of_gather(term.what, origin)
            more = f", {number}, {condition}"
        elif term and access.kind == "INTERLEAVED":
            first = layout.shifted(-channel_of(layout) * layout.dtype.itemsize)
            number = self._locators.of(first, origin, size=bound.bytes.stop - origin)
            more = f", {number}, {access.channels}, {channel_of(layout)}"
        else:
            number = self._locators.of(layout, origin)
        return f"{dtype_macro(layout.dtype)}, {name}_ptr, fused_at{number}{more}"

    def _compute(self, reads: Iterator[ViewAccess], results: list[int]) -> list[str]:
        """Define the loads, steps and reductions. Return the expression for each term's bits."""
        names: list[str] = []
        formulas: dict[Formula, str] = {}
        passes, loads, steps, scalars = self._passes, list[str](), [], []
        reductions, row_steps, safe = list[str](), [], _safe_from_regrouping(self._kernel.terms)
        for at, term in enumerate(self._kernel.terms):
            name, row_value = f"t{at}", passes.per_row.get(at)
            held = f"fused_results[{results.index(at)}]" if at in passes.held else "uvec4(0u)"
            when = f"{passes.computing[at]}, {held}"
            is_wide = self._kernel.is_wide(at)
            if term.is_load:
                given = self._describe(access := next(reads), term)
                parts = (
                    {f"{name}_{x}": x for x in ("LOW", "HIGH")} if is_wide else {name: access.kind}
                )
                loads += (f"X({n}, {when}, FUSED_LOAD_{x}({n}, {given}))" for n, x in parts.items())
                name = f"uvec2({name}_LOW[lane], {name}_HIGH[lane])" if is_wide else f"{name}[lane]"
            elif term.scalar:
                value: Any = term.scalar.value
                self.arguments[f"fused_{name}"] = term.scalar.number or value.tobytes()
                scalars.append(f"uvec2 fused_{name};")
                name = f"fused_{name}" if is_wide else f"fused_{name}.x"
            elif term.kind == "step":
                formula = term.what._replace(dtype=FLOAT32) if at in self._unrounded else term.what
                function = formulas.setdefault(formula, f"fused_formula{len(formulas)}")
                call = f"{function}({', '.join(_arguments(term, names))})"
                is_bare = at in safe
                call = call if is_bare else f"({call} + fused_zero.x)"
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


def _safe_from_regrouping(terms: Sequence[Term]) -> set[int]:
    """The steps that a compiler has no inexact way to combine with those that use them."""

    def is_plain(term: Term, *expressions: str) -> bool:
        if term.kind != "step" or term.what.expression not in expressions:
            return False
        return {("float", term.dtype), *(x[1:] for x in term.what.parameters)} == {
            ("float", FLOAT32)
        }

    exact = conversion(BOOL, FLOAT32), conversion(FLOAT16, FLOAT32)
    found = {at for at, term in enumerate(terms) if term.kind == "step"}
    for user in terms:
        for at in user.arguments:
            is_factor = is_plain(terms[at], "a + b", "a - b") and is_plain(user, "a * a", "a * b")
            is_counted = user.kind == "step" and user.what == exact[0]
            if at in found and not (is_factor or is_counted or terms[at].what in exact):
                found.remove(at)
    return found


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
