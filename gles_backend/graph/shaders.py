"""Launching a kernel by itself, or within the shader of a reduction or a product."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..gl.device import Device
from ..glsl.shader import Shader, built_in
from ..glsl.source import Source
from ..ops.elementwise.result import is_special
from ..runtime.deferred import Inlined
from ..runtime.family import Family, family_of
from ..runtime.launch import launch
from ..tensor.binding import BufferBinding
from ..tensor.layout import power_of_two
from ..tensor.symbols import example
from .codegen import Code, accesses
from .inlining import MOST_TURNS
from .kernels import FusedKernel

_SUMS_PER_INVOCATION = 32  # of a product on the families whose dispatches have a limit


def launch_kernel(device: Device, kernel: FusedKernel) -> None:
    family = family_of(device)
    group = min(256, device.limits.group_invocations, family.largest_group)
    lanes = 1 if kernel.row % 4 else 4
    spacing = group if lanes > 1 and _spreads(kernel, family) else 1
    code = Code(device, kernel, itertools.count(), lanes, spacing)
    invocations, work, team = -(-kernel.size // (lanes * spacing)) * spacing, lanes * kernel.work, 1
    if kernel.row:
        rows, vectors = kernel.size // kernel.row, kernel.row // lanes
        team = _team(example(rows), vectors, group, family)
        turns = -(-vectors // team)
        invocations, work = rows * team, work * turns * (1 + kernel.counts["fold"])
        code.arguments |= {"row_count": rows, "row_length": kernel.row, "turns": turns}
    shader = built_in("fused.cs", (group, 1, 1), TEAM=team).with_macros(code.macros)
    shared = 4 * group * kernel.counts["fold"] * (team > 1)
    launch(
        _with_headers(shader, kernel, after=False),
        (invocations, 1, 1),
        work,
        shared,
        **code.arguments,
    )


def _spreads(kernel: FusedKernel, family: Family) -> bool:
    """Whether neighbouring invocations should take neighbouring elements, for want of vectors."""
    reads, writes = accesses(kernel.reads, kernel.writes, True)
    has_words = all(own.kind != "INTERLEAVED" and own.layout.dtype.itemsize == 4 for own in writes)
    is_scattered = any(
        own.kind == "LANES" and own.layout.dtype.itemsize == 4 and not own.layout.repeats_elements
        for own in (*reads, *writes)
    )
    return family.coalesces_loads and not kernel.row and has_words and is_scattered


def _team(rows: int, vectors: int, group: int, family: Family) -> int:
    """The invocations that share a row."""
    if family.shared_memory_pays:
        wanted = vectors if rows * vectors < 2 * family.invocations_to_fill else vectors // 4
    else:  # only as many as coalesce their loads, or as fill the device
        useful = max(
            family.subgroup_size * family.coalesces_loads, family.invocations_to_fill // rows
        )
        wanted = min(vectors // 4, useful)
    return power_of_two(max(min(wanted, group), -(-vectors // MOST_TURNS)))


def _with_headers(shader: Shader, kernel: FusedKernel, after: bool) -> Shader:
    """With the functions of special.h if a formula calls one. `after` appends values.h."""
    lines = shader.source.lines
    special = any(is_special(term.what.expression) for term in kernel.terms if term.kind == "step")
    extra = built_in("ops/special.h", (1, 1, 1)).source.lines if special else ()
    if after:
        lines = (*lines, *extra, *built_in("ops/fused/values.h", (1, 1, 1)).source.lines)
    return replace(shader, source=Source(shader.source.name, lines if after else (*extra, *lines)))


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
        code = Code(self.device, self.kernel, slots, int(dict(shader.defines)[lanes]), 1, stores)
        code.arguments["fused_origin"] = bound.bytes.start // bound.tensor.dtype.itemsize
        return _with_headers(shader.with_macros(code.macros), self.kernel, True), code.arguments


class Prologue(_Spliced):
    """The source of a reduction, whose elements are the one result of a kernel."""

    def splice(
        self, shader: Shader, work: int, bound: BufferBinding
    ) -> tuple[Shader, int, dict[str, Any]]:
        # Each load in flight is a copy of the kernel, with its own registers.
        family = family_of(self.device)
        batch = "2u" if family.registers > 64 and family.coalesces_loads else "1u"
        shader = replace(shader, defines=tuple((dict(shader.defines) | {"BATCH": batch}).items()))
        shader, arguments = self._with_code(shader, bound, "LANES", stores=False)
        return shader, work + work * self.kernel.work // 8, arguments


class Epilogue(_Spliced):
    """The result of a product, whose elements are the given term of a kernel."""

    def splice(
        self, shader: Shader, work: int, bound: BufferBinding
    ) -> tuple[Shader, int, dict[str, Any]]:
        shader, arguments = self._with_code(shader, bound, "DST_WIDTH", stores=True)
        return shader, work + _SUMS_PER_INVOCATION * self.kernel.work, arguments
