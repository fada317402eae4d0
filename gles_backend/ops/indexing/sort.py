"""The order of the elements along an axis, by a sorting network."""

from __future__ import annotations

from ...errors import ArgumentError, require_within
from ...glsl.shader import built_in
from ...runtime.launch import launch
from ...runtime.plan import allocate, planned
from ...tensor.dtypes import INT32, UINT32
from ...tensor.tensor import Tensor
from ..axes import binding_room, group_size, resolve_axis
from ..elementwise.formula import formula
from ..elementwise.result import glsl_type
from .gather import gather_elements

# Unsigned keys in the order of the values. NaN comes last, and the two zeros are equal.
_KEYS = {
    "float": "gb_is_nan(a) ? ~0u : gb_sign_bit(a) != 0u ? 0x80000000u - gb_size_bits(a) "
    ": 0x80000000u + gb_size_bits(a)",
    "int": "uint(a) ^ 0x80000000u",
    "uint": "a",
}


@planned
def argsort(x: Tensor, *, descending: bool = False) -> Tensor:
    """The int32 positions that sort the last axis. Equal elements keep their order."""
    if not x.size:
        return allocate(x.shape, INT32)
    width, glsl = x.shape[-1], glsl_type(x.dtype)
    most = binding_room(x.device.limits) // 8
    require_within("the length of the axis to sort", width, most, "for one binding")
    rows = x.reshape(-1, width)
    pairs = allocate((*rows.shape, 2), UINT32)
    key = f"~({_KEYS[glsl]})" if descending else _KEYS[glsl]
    formula(key, rows, out=pairs[..., 0])
    shader = built_in("sort_step.cs", (group_size(x), 1, 1))
    for start in range(0, len(pairs), most // width):
        part = pairs[start : start + most // width]
        count = part.size // 2
        # `index` restarts in each piece of an elementwise operator, and this part is one piece.
        formula("index % uint(a)", width, out=part[..., 1])
        for level in range(1, (width - 1).bit_length() + 1):
            for partner in [(1 << level) - 1, *(1 << n for n in reversed(range(level - 1)))]:
                launch(shader, (count, 1, 1), pairs=part, count=count, width=width, partner=partner)
    return pairs[..., 1].view(INT32).reshape(x.shape)


@planned
def top_k(x: Tensor, *, count: int, axis: int, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The first `count` elements in order along an axis, and their positions."""
    axis = resolve_axis(axis, x.ndim)
    if count > x.shape[axis]:
        raise ArgumentError(f"k is {count}, but axis {axis} has only {x.shape[axis]} elements")
    swap = list(range(x.ndim))
    swap[axis], swap[-1] = swap[-1], swap[axis]
    order = argsort(x.transpose(swap), descending=largest)[..., :count].transpose(swap)
    return gather_elements(x, order, axis=axis), order
