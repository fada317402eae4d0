"""Launching shaders/reduce.cs, in as many passes and pieces as a reduction needs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ..kernel.launch import Bound, fits_binding, launch
from ..kernel.plan import allocate
from ..kernel.shader import built_in
from ..tensor.dtypes import FLOAT32, INT32, DType, dtype_macro
from ..tensor.layout import round_up
from ..tensor.tensor import Tensor
from .axes import (
    INVOCATIONS_TO_FILL_A_GPU,
    WARP,
    describe_axes,
    group_size,
    has_vectors,
    in_memory_order,
    merged,
    middle,
    take,
    unpadded,
    widest_axis,
)
from .operands import BUFFER_ELEMENTS
from .result import glsl_type

_BATCH = 4  # as in the shader
_FEWEST_TURNS = 16  # below this, more invocations cost more than they hide
_MOST_TURNS = 256  # keeps rounding errors small, and loops far below llvmpipe's cap


@dataclass(frozen=True)
class Fold:
    """`operation` is a define of reduce.cs. With `positions`, a position follows each result."""

    operation: str
    accumulator: DType
    positions: bool = False
    reads_pairs: bool = False
    first_position: int = 0

    def new(self, *shape: int) -> Tensor:
        """A tensor for results. Its pairs are seen through their values."""
        if self.positions:
            return allocate((*shape, 2), self.accumulator)[..., 0]
        return allocate(shape, self.accumulator)

    @property
    def of_results(self) -> Fold:
        return replace(self, reads_pairs=self.positions, first_position=0)


def positions_beside(values: Tensor) -> Tensor:
    """The positions that go with the results of a fold that has them."""
    layout = values._layout
    return values._with(layout.view(layout.shape, layout.strides, layout.offset + 4)).view(INT32)


def fold_axes(operation: str, x: Tensor, axes: tuple[int, ...], positions: bool = False) -> Tensor:
    """The float32 "SUM" or "MAXIMUM" over `axes`, which keep a length of 1. It takes any view."""
    kept = [a for a in range(x.ndim) if a not in axes]
    outer, inner = ([x.shape[a] for a in group if x.shape[a] > 1] for group in (kept, axes))
    fold = Fold(operation, FLOAT32, positions)
    results = fold.new(math.prod(outer))
    source = x.transpose([*kept, *axes]).reshape([*outer, *inner])
    fold_into(source, results.reshape(outer), fold)
    return results.reshape([1 if a in axes else n for a, n in enumerate(x.shape)])


def fold_into(src: Tensor, dst: Tensor, fold: Fold) -> None:
    """Fold the axes of `src` that come after those of `dst`, cutting until both fit a binding."""
    limits = src.device.limits
    src = unpadded(src)
    too_wide = next((tensor for tensor in (src, dst) if not fits_binding(tensor, limits)), None)
    if too_wide is None:
        return _launch(src, dst, fold)
    axis = widest_axis(too_wide)
    cut = middle(src.shape[axis])
    low, high = take(src, axis, None, cut), take(src, axis, cut, None)
    if axis < dst.ndim:
        fold_into(low, take(dst, axis, None, cut), fold)
        return fold_into(high, take(dst, axis, cut, None), fold)
    halves = fold.new(dst.size, 2).reshape(*dst.shape, 2)
    fold_into(low, halves[..., 0], fold)
    fold_into(high, halves[..., 1], replace(fold, first_position=fold.first_position + cut))
    return fold_into(halves, dst, fold.of_results)


def _launch(src: Tensor, dst: Tensor, fold: Fold) -> None:
    layout, rank = src._layout, dst.ndim
    reduced = src._with(layout.view(src.shape[rank:], src.strides[rank:]))
    if not fold.positions:
        (reduced,) = in_memory_order([reduced])
    kept = src._with(layout.view(src.shape[:rank], src.strides[:rank], reduced._layout.offset))
    kept, dst = in_memory_order([kept, dst])
    flat, reduced = merged(kept), merged(reduced)

    is_across = reduced.size == 1 or (
        flat.size > 1 and 0 < flat.strides[-1] < abs(reduced.strides[-1])
    )
    streamed, other = (flat, reduced) if is_across else (reduced, flat)
    axes = [axis for axis in other._layout.axes if axis[0] > 1] + list(streamed._layout.axes)
    shape, strides = zip(*axes, strict=True)
    lanes = 4 if has_vectors(src._with(flat._layout.view(shape, strides))) else 1
    outputs = flat.size // (lanes if is_across else 1)
    loads = reduced.size // (1 if is_across else lanes)
    group = group_size(src)
    team, parts, turns = _share_out(outputs, loads, is_across, group, src.device.is_software)
    results = dst if parts == 1 else fold.new(parts, dst.size)
    element, shift = BUFFER_ELEMENTS[8 if fold.reads_pairs else max(lanes * src.dtype.itemsize, 4)]
    shader = built_in(
        "reduce.cs",
        (group, 1, 1),
        **{fold.operation: True},
        DTYPE=dtype_macro(src.dtype),
        TYPE=glsl_type(fold.accumulator),
        POSITIONS=fold.positions,
        PAIRS=fold.reads_pairs,
        LANES=lanes,
        ELEMENT=element,
        SHIFT=shift,
        ACROSS=is_across,
        STRIDED=reduced.ndim == 1,
        TEAMS=team > 1,
    )
    launch(
        shader,
        (outputs * parts * team, 1, 1),
        src=src,
        kept=Bound(flat, within=src),
        kept_axes=describe_axes(flat),
        reduced=Bound(reduced, within=src),
        reduced_axes=describe_axes(reduced),
        dst=merged(results),
        dst_axes=describe_axes(merged(results)),
        outputs=outputs,
        loads=loads,
        parts=parts,
        turns=turns,
        team_shift=team.bit_length() - 1,
        first_position=fold.first_position,
    )
    if parts > 1:
        fold_into(results.T.reshape(*dst.shape, parts), dst, fold.of_results)


def _share_out(
    outputs: int, loads: int, is_across: bool, group: int, is_software: bool
) -> tuple[int, int, int]:
    """The members of a team, the parts of each output, and the turns of each member."""
    wanted = 1024 if is_software else INVOCATIONS_TO_FILL_A_GPU
    useful = max(wanted // outputs, 1)
    if is_across:  # a warp should still read neighbouring outputs
        most = min(useful, group // min(outputs, WARP), loads // _FEWEST_TURNS)
    else:  # and here, neighbouring elements of one
        most = min(max(useful, 1 if is_software else WARP), group, loads // _BATCH)
    team = 1 << max(most, 1).bit_length() - 1
    per_member = -(-loads // team)
    parts = max(-(-per_member // _MOST_TURNS), min(useful // team, per_member // _FEWEST_TURNS))
    turns = round_up(-(-per_member // parts), _BATCH)
    return team, -(-per_member // turns), turns
