"""Tensors that follow from their elements' positions: ranges, repeats, one-hot rows, triangles."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ...errors import require_within
from ...gl.device import Device
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor.dtypes import FLOAT32, INT32, DType, require_in_range
from ...tensor.tensor import Tensor
from ..axes import binding_room, broadcast, resolve_axis
from ..elementwise.convert import astype
from ..elementwise.formula import as_places, constant, formula, positions
from ..elementwise.loop import Body, Input, launch_loop
from ..wide import choice
from .copying import broadcast_to


def fill_in_order(body: Body, out: Tensor, **words: Tensor) -> Tensor:
    """Fill a new tensor by a shader that computes each element from its flat index.

    The shader adds its uniform `first_index` to its own index. Each of `words` is a uint input that
    is the same for all elements.
    """
    flat, most = out.reshape(-1), binding_room(out.device.limits) // 16 * 16 // max(out.itemsize, 4)
    for first in range(0, flat.size, most):
        piece = flat[first : first + most]
        inputs = [Input(name, broadcast(word, piece.shape), "uint") for name, word in words.items()]
        launch_loop(replace(body, uniforms={**body.uniforms, "first_index": first}), inputs, piece)
    return out


@planned
def sequence(
    device: Device, *, start: float | Fraction, step: float | Fraction, count: int, dtype: DType
) -> Tensor:
    """`start + i * step`, computed in fixed point and rounded once (down, for an integer dtype)."""
    out = allocate((count,), dtype)
    start, step = Fraction(start), Fraction(step if count > 1 else 0)
    ends = (start, start + max(count - 1, 0) * step)
    if dtype.kind == "f":  # scale the largest element to 62 bits, within float32's range
        exponent = min(max(math.frexp(max(map(abs, ends)))[1] - 62, -220), 128)
        largest = Fraction(2) ** (exponent + 62)
        require_within("the largest element", int(max(map(abs, ends))), int(largest), "of a range")
        words = [round(value / Fraction(2) ** exponent) << 32 for value in (start, step)]
    else:
        if count:
            require_in_range(math.floor(ends[0]), math.floor(ends[1]), dtype)
        exponent, words = 0, [math.ceil(value * 2**64) for value in (start, step)]
    with np.errstate(over="ignore"):
        rounded = np.array(ends, float).astype(FLOAT32)
    uniforms = {
        "start": _in_words(words[0]),
        "step_size": _in_words(words[1]),
        "ends": rounded,
        "exponent": exponent,
        "last_index": max(count - 1, 0),
    }
    return fill_in_order(Body("range.cs", {}, uniforms, work=32), out)


def _in_words(value: int) -> list[int]:
    return [(value >> shift) % 2**32 for shift in (0, 32, 64, 96)]


def counting(count: int, beside: Tensor) -> Tensor:
    """0, 1, 2 and so on in int32, on the device of another tensor."""
    return sequence(beside.device, start=0, step=1, count=count, dtype=INT32)


def repeat_axis(x: Tensor, axis: int, count: int, is_whole: bool = False) -> Tensor:
    """Repeat an axis as a whole, or each of its elements."""
    if count == 1:
        return x
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    outer = math.prod(before) * (1 if is_whole else length)
    inner = math.prod(after) * (length if is_whole else 1)
    repeated = broadcast_to(x.reshape(outer, 1, inner), (outer, count, inner))
    return repeated.reshape(*before, length * count, *after)


@planned
def one_hot(indices: Tensor, off: Tensor, on: Tensor, *, count: int, axis: int) -> Tensor:
    """A new axis of `count`, which is `on` at each index. A negative index counts from the end."""
    axis = resolve_axis(axis, indices.ndim + 1)
    shape = (*indices.shape[:axis], count, *indices.shape[axis:])
    if indices.dtype != INT32:  # wrapped, a large index would count from the end
        indices = astype(indices, INT32, overflow="saturate")
    indices = indices[(*[slice(None)] * axis, None)]
    expression = choice("c == d || c + e == d", "b", "a", off.dtype)
    return formula(expression, off, on, indices, positions(shape, axis), count)


@planned
def triangle(x: Tensor, diagonal: Tensor | int | None = None, *, upper: bool) -> Tensor:
    """Each matrix with zeros on one side of a diagonal, which counts up from the main one."""
    rows, columns = positions(x.shape, x.ndim - 2), positions(x.shape, x.ndim - 1)
    expression = choice(f"c - b {'>=' if upper else '<='} d", "a", "e", x.dtype)
    diagonal = as_places(diagonal) if isinstance(diagonal, Tensor) else diagonal
    zero = constant(0, x.dtype)
    return formula(expression, x, rows, columns, 0 if diagonal is None else diagonal, zero)
