"""Gathering slices of a table by their indices, and the bounds checks for indices."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import ArgumentError, BadIndexError
from ...runtime.guards import MAX_GUARDED_BYTES, Fault, require_between
from ...runtime.plan import planned
from ...runtime.recording import guard
from ...tensor import views
from ...tensor.access import layout_of
from ...tensor.binding import fits_binding
from ...tensor.dtypes import INT32, UINT32, as_numpy
from ...tensor.tensor import Tensor
from ..axes import broadcast, take
from ..elementwise.formula import as_places, formula
from ..elementwise.loop import Body
from ..layout.copying import concatenate, fill
from ..layout.staging import staged
from ..operands import Operand, as_tensor, output, require_plain
from ..reduce.reduce import any_true
from ..reduce.reduce import max as largest
from ..reduce.reduce import min as smallest
from ..wide import glsl_type
from ..window.mapped import map_axes

_OUTSIDE = "uint(a) - uint(b) >= uint(c) - uint(b)"  # whether a is outside [b, c)


@dataclass(frozen=True)
class _Block:
    """The part of a table that one pass reads."""

    size: int
    block_start: int
    block_size: int

    def reach(self, first: int, last: int) -> tuple[int, int]:
        return 0, self.block_size - 1

    def uniforms(self) -> dict[str, Any]:
        return asdict(self)


def embedding(
    input: Operand,
    weight: Operand,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The rows of the matrix `weight`, of any dtype, that the integers in `input` name.

    An index that is negative or past the end raises, and nothing is written. To find out, the call
    waits for the device if `input` is a tensor. The other arguments serve training, and raise.

    >>> gb.nn.embedding([2, 0], [[1, 2], [3, 4], [5, 6]]).numpy().tolist()
    [[5, 6], [1, 2]]
    """
    if scale_grad_by_freq or sparse or norm_type != 2.0 or not padding_idx is max_norm is None:
        given = {
            "padding_idx": padding_idx is not None,
            "max_norm": max_norm is not None,
            "norm_type": norm_type != 2.0,
            "scale_grad_by_freq": scale_grad_by_freq,
            "sparse": sparse,
        }
        name = next(filter(given.get, given))
        effect = "rescales the table in place" if "norm" in name else "only affects gradients"
        raise ArgumentError(f"{name} {effect}, which is not supported; leave it out")
    table = as_tensor(weight, input, out)
    if table.ndim != 2:
        raise ArgumentError(f"weight has shape {table.shape}; give (embeddings, their length)")
    if isinstance(input, Tensor):
        return gather(table, input, axis=0, from_end=False, out=out)
    input = as_numpy(input)
    input = input if input.size else input.astype(INT32)  # NumPy takes [] for floats
    _require_integers(input)
    require_indices(input, len(table), from_end=False)
    return gather_unchecked(table, input.astype(INT32), axis=0, out=out)


def _require_integers(indices: Tensor | NDArray[Any]) -> None:
    require_plain("an index", indices)
    if indices.dtype.kind not in "iu":
        raise ArgumentError(f"the indices are {indices.dtype}; give integers")


def as_index(value: object) -> Tensor | NDArray[Any]:
    """Integers or bools, which stay on the host unless they are a tensor."""
    index = value if isinstance(value, Tensor) else as_numpy(value)
    if not index.size and not isinstance(value, Tensor | np.ndarray):
        index = index.astype(INT32)  # NumPy takes [] for floats
    if index.dtype.kind not in "iub" or getattr(index, "quant", None):
        raise BadIndexError(
            f"a {type(value).__name__} of {index.dtype} cannot be an index; use integers, slices, "
            "None, ..., or arrays of plain integers or bools"
        )
    return index


def require_indices(indices: Tensor | NDArray[Any], size: int, *, from_end: bool = True) -> None:
    """Raise for an index that is outside an axis of `size`. For a tensor, wait for the device.

    Within a planned function, the wait is put off until its plan ends or writes to an input.
    """
    start = -size if from_end and indices.dtype.kind == "i" else 0
    fault = Fault(BadIndexError, f"is out of range for a table of {size} entries", "index")
    if isinstance(indices, Tensor):
        _require_integers(indices)
        guard_range(indices, fault=fault, start=start, stop=size)
    else:
        require_between(np.ravel(indices), (fault,), start, size)


@planned
def guard_range(x: Tensor, *, fault: Fault, start: int, stop: int) -> None:
    """Raise unless all these integers lie from `start` up to `stop`."""
    if x.size and not stop:  # any of them is wrong
        x = x[(*[slice(1)] * x.ndim, ...)]
    elif layout_of(x).nbytes > MAX_GUARDED_BYTES or not layout_of(x).is_contiguous:
        if x.itemsize == 8:
            x = concatenate([smallest(x), largest(x)], None)
        else:
            wrong = largest(formula(f"{_OUTSIDE} ? uint(a) : 0u", x, start, stop, dtype=UINT32))
            x = wrong.view(INT32) if x.dtype.kind == "i" else wrong
    if x.size:
        guard(x, [fault], start, stop)


@planned
def gather(
    x: Tensor, indices: Tensor, *, axis: int, from_end: bool = True, out: Tensor | None = None
) -> Tensor:
    """`np.take(x, indices, axis)`. An index out of range raises before `out` is written."""
    require_indices(indices, x.shape[axis], from_end=from_end)
    return gather_unchecked(x, indices, axis=axis, out=out)


@planned
def out_of_range(indices: Tensor, *, size: int, from_end: bool = True) -> Tensor:
    """A flag of rank 0 that is nonzero if an index is outside an axis of `size`."""
    _require_integers(indices)
    lowest = -size if from_end and indices.dtype.kind == "i" else 0
    return any_true(_OUTSIDE, as_places(indices), lowest, size)


@planned
def gather_unchecked(
    x: Operand, indices: Operand, *, axis: int, out: Tensor | None = None
) -> Tensor:
    """`np.take(x, indices, axis)` for any dtype. An index that is out of range gives zeros.

    The caller finds those with `require_indices` or, without waiting, `out_of_range`.
    """
    x, indices = as_tensor(x), as_tensor(indices)
    require_plain("embedding", x)
    _require_integers(indices)
    (axis,) = views.resolve_axes(axis, x.ndim)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    out = output(out, (*before, *indices.shape, *after), x.dtype)
    if not x.size or not out.size:
        fill(0, out)
        return out
    shape = (*before, indices.size, *after)
    numbers = indices.reshape(indices.size, *[1] * len(after))
    extras = [("number", broadcast(numbers, shape), glsl_type(indices.dtype))]
    room = x.device.limits.storage_block_bytes
    stride = max(abs(x.strides[axis]), x.dtype.itemsize)
    block = size if fits_binding(x, x.device.limits) else max(room // 2 // stride, 1)
    with staged(out, shape, x, indices) as dst:
        for start in range(0, size, block):
            table = take(x, axis, start, start + block)
            map_axes(
                Body("embedding.cs", {"EARLIER": start > 0}),
                table,
                dst,
                {axis: _Block(size, start, table.shape[axis])},
                [*extras, ("earlier", dst, "Bits")] if start else extras,
            )
    return out
