"""Launching a kernel by itself, or within the shader of a reduction or a product."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..gl.device import Device
from ..glsl.shader import Shader, built_in
from ..ops.elementwise.result import is_special
from ..runtime.deferred import Inlined
from ..runtime.family import Family, family_of
from ..runtime.launch import launch
from ..symbolic.tape import is_traced
from ..tensor.binding import BufferBinding
from .access import accesses
from .codegen import KernelCode
from .kernels import FusedKernel
from .sharing import share_rows

_SUMS_PER_INVOCATION = 32  # of a product on the families whose dispatches have a limit


def launch_kernel(device: Device, kernel: FusedKernel) -> None:
    family = family_of(device)
    if kernel.row:
        return _launch_rows(device, kernel)
    group = min(256, device.limits.group_invocations, family.largest_group)
    lanes = 1 if _takes_one_point(kernel, family) else 4
    spacing = group if lanes == 4 and _spreads(kernel, family) else 1
    code = KernelCode(device, kernel, itertools.count(), lanes, spacing if spacing > 1 else 0)
    shader = _with_headers(built_in("fused.cs", (group, 1, 1)).with_macros(code.macros), kernel)
    invocations = -(-kernel.size // (lanes * spacing)) * spacing
    launch(shader, (invocations, 1, 1), lanes * kernel.work, 0, **code.arguments)
    return None


def _launch_rows(device: Device, kernel: FusedKernel) -> None:
    own, count = share_rows(device, kernel), kernel.size // kernel.row
    spacing, is_streamed = own.threads * (own.lanes == "SPREAD"), own.iterations > 1
    has_positions = any(term.is_position for term in kernel.terms)
    code = KernelCode(
        device, kernel, itertools.count(), 4, spacing, True, is_streamed, own.from_start
    )
    assert kernel.shape
    # A row whose length varies between runs tests every quad, and so needs fewer shaders.
    whole_quads = 0 if is_streamed or is_traced(kernel.row) else kernel.row // (4 * own.threads)
    shader = built_in(
        "fused.cs",
        (own.group, 1, 1),
        THREADS_PER_ROW=own.threads,
        THREAD_STRIDE=own.thread_stride,
        QUADS=own.quads,
        WHOLE_QUADS=whole_quads,
        STREAMED=is_streamed,
        ALIGNED=own.lanes == "ALIGNED",
        FROM_START=own.lanes == "FROM_START",
        RAGGED=own.lanes == "RAGGED",
        ROW_IN_AXIS=not kernel.shape[-1] % kernel.row,
        IN_PLACE=kernel.is_in_place,
        POSITIONS=has_positions,
        STORES_ONCE=kernel.stores_once,
    )
    repeats = 1 + kernel.counts["reduction"] * is_streamed
    launch(
        _with_headers(shader.with_macros(code.macros), kernel),
        (count * own.threads, 1, 1),
        4 * own.quads * own.iterations * kernel.work * repeats,
        4 * (1 + has_positions) * own.group * kernel.counts["reduction"] * (own.threads > 1),
        **code.arguments,
        row_count=count,
        row_length=kernel.row,
        iterations=own.iterations,
    )


def _takes_one_point(kernel: FusedKernel, family: Family) -> bool:
    """Whether an invocation should store the channels of one point, and not the vectors of four.

    A desktop GPU merges a subgroup's stores only where they are close together.
    """
    reads, writes = accesses(kernel, True)
    has_words = all(own.layout.dtype.itemsize == 4 for own in (*reads, *writes))
    return family.stages_tiles and has_words and any(own.kind == "INTERLEAVED" for own in writes)


def _spreads(kernel: FusedKernel, family: Family) -> bool:
    """Whether neighbouring invocations should take neighbouring elements, for want of vectors."""
    reads, writes = accesses(kernel, True)
    has_words = all(own.kind != "INTERLEAVED" and own.layout.dtype.itemsize >= 4 for own in writes)
    is_scattered = any(
        not own.is_vector and own.is_whole and own.layout.dtype.itemsize >= 4
        for own in (*reads, *writes)
    )
    return family.coalesces_loads and has_words and is_scattered


def _with_headers(shader: Shader, kernel: FusedKernel, after: bool = False) -> Shader:
    """With the headers that its types and formulas need. `after` appends values.h."""
    special = any(is_special(term.what.expression) for term in kernel.terms if term.kind == "step")
    shader = shader.with_headers(kernel.header)
    if after:
        return shader.with_headers(special and "ops/special.h", "ops/fused/values.h", after=True)
    return shader.with_headers(special and "ops/special.h")


class _Spliced(Inlined):
    """The operator leaves the bindings `slots` free, and all from `first_unused` on."""

    def __init__(
        self,
        device: Device,
        kernel: FusedKernel,
        nbytes: int,
        slots: Sequence[int],
        first_unused: int,
    ) -> None:
        super().__init__(nbytes)
        self.device, self.kernel = device, kernel
        self._slots, self._first_unused = slots, first_unused

    def _with_code(
        self, shader: Shader, bound: BufferBinding, lanes: str, stores: bool
    ) -> tuple[Shader, dict[str, Any]]:
        """`lanes` is the shader's define for the elements in one access."""
        slots = itertools.chain(self._slots, itertools.count(self._first_unused))
        count, spacing = int(dict(shader.defines)[lanes]), 0
        # A product's four neighbours go through the kernel together, so that their loads overlap.
        if stores and count == 1 and family_of(self.device).has_spare_registers:
            count, spacing, shader = 4, 1, shader.with_macros({"FUSED_SCATTERED": "1"})
        code = KernelCode(self.device, self.kernel, slots, count, spacing, stores)
        code.arguments["fused_origin"] = bound.bytes.start // bound.tensor.dtype.itemsize
        return _with_headers(shader.with_macros(code.macros), self.kernel, True), code.arguments


class FusedPrologue(_Spliced):
    """The source of a reduction, whose elements are the one result of a kernel."""

    def splice(
        self, shader: Shader, work: int, bound: BufferBinding
    ) -> tuple[Shader, int, dict[str, Any]]:
        # Each load in flight is a copy of the kernel, with its own registers.
        family = family_of(self.device)
        batch = "2u" if family.has_spare_registers and family.coalesces_loads else "1u"
        shader = replace(shader, defines=tuple((dict(shader.defines) | {"BATCH": batch}).items()))
        shader, arguments = self._with_code(shader, bound, "LANES", stores=False)
        return shader, work + work * self.kernel.work // 8, arguments


class FusedEpilogue(_Spliced):
    """The result of a product, whose elements are the given term of a kernel."""

    def splice(
        self, shader: Shader, work: int, bound: BufferBinding
    ) -> tuple[Shader, int, dict[str, Any]]:
        shader, arguments = self._with_code(shader, bound, "DST_WIDTH", stores=True)
        return shader, work + _SUMS_PER_INVOCATION * self.kernel.work, arguments
