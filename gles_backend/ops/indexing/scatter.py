"""Writing elements to places that another tensor names."""

from __future__ import annotations

import math

from ...errors import ArgumentError
from ...glsl.shader import built_in
from ...runtime.launch import launch
from ...runtime.plan import allocate, planned
from ...tensor.access import layout_of
from ...tensor.dtypes import FLOAT32, INT32, UINT32, dtype_macro
from ...tensor.tensor import Tensor
from ..axes import binding_room, group_size, resolve_axis
from ..elementwise.convert import assign, astype
from ..elementwise.formula import formula, positions
from ..elementwise.result import glsl_type
from .gather import element_places, slice_places

COMBINATIONS = {
    "none": None, "add": "a + b", "mul": "a * b", "max": "gb_max(a, b)", "min": "gb_min(a, b)",
}  # fmt: skip


@planned
def scatter(x: Tensor, places: Tensor, updates: Tensor, *, combine: str = "none") -> Tensor:
    """A copy of `x` with `updates` at `places`, which count its elements in row order.

    A place outside `x` is skipped. Updates of one place are applied in any order.
    """
    if updates.shape != places.shape:
        raise ArgumentError(f"these indices take updates of shape {places.shape}")
    wide = FLOAT32 if x.dtype.kind == "f" else UINT32 if x.dtype == UINT32 else INT32
    out, values = allocate(x.shape, wide), allocate(places.shape, wide)
    assign(out, x)
    assign(values, updates)
    places = places if layout_of(places).is_contiguous else places.copy()
    flat, places, values = out.reshape(-1), places.reshape(-1), values.reshape(-1)
    shader = built_in(
        "scatter.cs",
        (group_size(x), 1, 1),
        TYPE=glsl_type(wide),
        DTYPE=dtype_macro(wide),
        COMBINE=COMBINATIONS[combine] or False,
    )
    most = binding_room(x.device.limits) // 4
    for first in range(0, flat.size, most):
        dst = flat[first : first + most]
        for start in range(0, places.size, most):
            part = places[start : start + most]
            launch(
                shader,
                (part.size, 1, 1),
                places=part,
                updates=values[start : start + most],
                dst=dst,
                count=part.size,
                first=first,
                room=dst.size,
            )
    return out if wide == x.dtype else astype(out, x.dtype)


@planned
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, combine: str = "none"
) -> Tensor:
    """The reverse of `gather_elements`."""
    places = element_places(x.shape, indices, resolve_axis(axis, x.ndim))
    return scatter(x, places, updates, combine=combine)


@planned
def scatter_slices(x: Tensor, indices: Tensor, updates: Tensor, *, combine: str = "none") -> Tensor:
    """The reverse of `gather_slices`."""
    slices, depth = slice_places(x.shape, indices)
    size = math.prod(x.shape[depth:])
    places = formula("a * b + c", slices[..., None], size, positions((size,), 0))
    return scatter(x, places.reshape((*slices.shape, *x.shape[depth:])), updates, combine=combine)
