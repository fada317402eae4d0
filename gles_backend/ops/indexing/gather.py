"""Reading elements by their indices, which count from the end if negative.

Nothing here looks for an index that is out of range: `out_of_range` in embedding.py does.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...tensor.layout import Shape, dense_strides
from ...tensor.tensor import Tensor
from ..axes import broadcast, resolve_axis
from ..elementwise.formula import as_places, constant, formula, positions
from .embedding import gather_unchecked


def _ravel(shape: Shape, indices: Sequence[Tensor]) -> Tensor:
    """`np.ravel_multi_index`, except that a negative index counts from the end."""
    places = constant(0)
    for index, length, stride in zip(indices, shape, dense_strides(shape, 1), strict=True):
        places = formula("a + (b < 0 ? b + c : b) * d", places, as_places(index), length, stride)
    return places


def element_places(shape: Shape, indices: Tensor, axis: int) -> Tensor:
    """The flat index of each element that `np.take_along_axis` would read from `shape`."""
    axes = range(len(shape))
    if indices.ndim != len(shape) or any(indices.shape[a] > shape[a] for a in axes if a != axis):
        raise ArgumentError(f"the indices do not fit the data on the axes other than {axis}")
    return _ravel(shape, [indices if a == axis else positions(indices.shape, a) for a in axes])


def slice_places(shape: Shape, indices: Tensor, batch_rank: int = 0) -> tuple[Tensor, int]:
    """The flat index of the slice that each row of `indices` selects, and a slice's first axis."""
    outer, depth = indices.shape[:-1], batch_rank + indices.shape[-1]
    if depth > len(shape) or outer[:batch_rank] != shape[:batch_rank]:
        raise ArgumentError("the indices do not fit the data")
    batch = [positions(outer, axis) for axis in range(batch_rank)]
    given = [indices[..., at] for at in range(indices.shape[-1])]
    return broadcast(_ravel(shape[:depth], batch + given), outer), depth


@planned
def gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    """`np.take_along_axis`, but `indices` does not broadcast, and may be shorter on any axis."""
    places = element_places(x.shape, indices, resolve_axis(axis, x.ndim))
    return gather_unchecked(x.reshape(-1), places, axis=0)


@planned
def gather_slices(x: Tensor, indices: Tensor, *, batch_rank: int = 0) -> Tensor:
    """`x[*row]` for each row of `indices`. The two share their first `batch_rank` axes."""
    places, depth = slice_places(x.shape, indices, batch_rank)
    return gather_unchecked(x.reshape(math.prod(x.shape[:depth]), *x.shape[depth:]), places, axis=0)
