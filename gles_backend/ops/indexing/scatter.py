"""Scatter: writing elements to indices that another tensor holds."""

from __future__ import annotations

import math
from typing import Any

from ...errors import ArgumentError
from ...glsl.shader import built_in
from ...runtime.launch import launch
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor.dtypes import FLOAT32, INT32, UINT32, dtype_macro
from ...tensor.tensor import Tensor
from ..axes import binding_room, contiguous, group_size, resolve_axis
from ..elementwise.convert import assign
from ..elementwise.formula import as_dtype, as_places, formula, positions
from ..elementwise.functions import add, maximum, minimum, multiply
from ..layout.generate import counting
from ..wide import glsl_type, header_for
from .embedding import gather_unchecked
from .gather import element_places, slice_places

COMBINATIONS = {
    "none": None, "add": "a + b", "mul": "a * b", "max": "gb_max(a, b)", "min": "gb_min(a, b)",
}  # fmt: skip
_OPERATIONS: dict[str, Any] = {"add": add, "mul": multiply, "max": maximum, "min": minimum}
_WORK_PER_UPDATE = 64  # in multiply-adds: two loads and an atomic
# The combinations that one atomic built-in computes on an element's bits. The others need a
# compare-and-swap loop, which retries under contention.
_ATOMICS = {
    "float": {"none": "atomicExchange"},
    "int": {"none": "atomicExchange", "add": "atomicAdd"},
    "uint": {"none": "atomicExchange", "add": "atomicAdd", "max": "atomicMax", "min": "atomicMin"},
}


@planned
def scatter(x: Tensor, places: Tensor, updates: Tensor, *, combine: str = "none") -> Tensor:
    """A copy of `x` with `updates` at `places`, which are flat indices in row-major order.

    An index outside `x` is skipped, except that it raises if 8-byte elements are combined. Updates
    to one element are applied in any order.
    """
    if updates.shape != places.shape:
        raise ArgumentError(f"these indices take updates of shape {places.shape}")
    wide = x.dtype if x.itemsize >= 4 else FLOAT32 if x.dtype.kind == "f" else INT32
    out, places = allocate(x.shape, wide), as_places(places)
    assign(out, x)
    if out.itemsize == 8 and combine != "none":  # GLSL has no atomics for these
        from .at import update_at

        update_at(_OPERATIONS[combine], out.reshape(-1), places, updates)
    else:
        scatter_into(out.reshape(-1), places, as_dtype(updates, wide), combine)
    return as_dtype(out, x.dtype)


def scatter_into(flat: Tensor, places: Tensor, updates: Tensor, combine: str = "none") -> None:
    """`scatter` in place, on a contiguous vector that has the dtype of `updates`.

    Only 32-bit elements can be combined. Others are replaced without atomicity, so all updates to
    one element must be equal.
    """
    places, updates = (contiguous(x).reshape(-1) for x in (places, updates))
    glsl = glsl_type(flat.dtype)
    shader = built_in(
        "scatter.cs",
        (group_size(flat), 1, 1),
        TYPE=glsl,
        DTYPE=dtype_macro(flat.dtype),
        ATOMIC=flat.dtype.itemsize == 4 and _ATOMICS[glsl].get(combine, False),
        COMBINE=COMBINATIONS[combine] or False,
    ).with_headers(header_for([flat.dtype]))
    most = binding_room(flat.device.limits) // max(flat.itemsize, 4)
    for first in range(0, flat.size, most):
        dst = flat[first : first + most]
        for start in range(0, places.size, most):
            part = places[start : start + most]
            launch(
                shader,
                (part.size, 1, 1),
                _WORK_PER_UPDATE,
                places=part,
                updates=updates[start : start + most],
                dst=dst,
                count=part.size,
                first=first,
                room=dst.size,
            )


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


def is_last(places: Tensor, length: int) -> Tensor:
    """For each of `places`, which index an axis of `length`, whether no later one equals it."""
    numbers = counting(places.size, places).view(UINT32).reshape(places.shape)
    latest = allocate((length,), UINT32)
    for combine in ("none", "max"):  # "none" initializes just the entries that are used
        scatter_into(latest, places, numbers, combine)
    return gather_unchecked(latest, places, axis=0) == numbers
