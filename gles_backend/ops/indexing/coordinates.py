"""The coordinates of elements: grids of them, and those of flat positions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...errors import ArgumentError, require_choice, require_within
from ...gl.device import Device
from ...runtime.plan import planned
from ...tensor.dtypes import FLOAT32, INT32
from ...tensor.layout import Shape, as_shape
from ...tensor.tensor import Tensor
from ..elementwise.formula import as_dtype
from ..layout.creation import zeros
from ..layout.filled import arange, linspace, meshgrid
from ..layout.joining import stack
from ..operands import Operand, as_tensor
from .embedding import require_indices
from .selection import flatnonzero, nonzero, unravel

__all__ = ["argwhere", "indices", "mgrid", "ogrid", "unravel_index"]


def _grid(vectors: Sequence[Tensor], is_sparse: bool) -> Any:
    grids = meshgrid(*vectors, indexing="ij", sparse=is_sparse)
    return grids if is_sparse else stack(grids)


def indices(
    dimensions: Sequence[int],
    dtype: DTypeLike = int,
    sparse: bool = False,
    *,
    device: Device | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """Each element's index along each axis, stacked; or with `sparse`, a tuple that broadcasts.

    >>> gb.indices((2, 2)).tolist()
    [[[0, 0], [1, 1]], [[0, 1], [0, 1]]]
    """
    vectors = [arange(n, dtype=dtype, device=device) for n in as_shape(dimensions)]
    return _grid(vectors, sparse) if vectors or sparse else zeros(0, dtype, device=device)


class _Grid:
    """Index it with slices for the coordinates of a grid: `mgrid` stacks them, and `ogrid` gives a
    tuple that broadcasts. An imaginary step is a number of points, which include the stop.

    >>> gb.mgrid[:2, 0:1:3j].tolist()
    [[[0.0, 0.0, 0.0], [1.0, 1.0, 1.0]], [[0.0, 0.5, 1.0], [0.0, 0.5, 1.0]]]
    """

    def __init__(self, is_sparse: bool) -> None:
        self._is_sparse = is_sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if not isinstance(key, tuple):
            return _coordinates(key)
        vectors = [_coordinates(part) for part in key]
        if any(x.dtype.kind == "f" for x in vectors):
            vectors = [as_dtype(x, FLOAT32) for x in vectors]
        return _grid(vectors, self._is_sparse)


def _coordinates(part: slice) -> Tensor:
    if not isinstance(part, slice) or part.stop is None:
        raise ArgumentError(f"a grid is indexed with {part!r}; give slices that have a stop")
    start, step = 0 if part.start is None else part.start, 1 if part.step is None else part.step
    if np.iscomplexobj(step):
        return linspace(start, part.stop, int(abs(step)))
    return arange(start, part.stop, step)


mgrid, ogrid = _Grid(is_sparse=False), _Grid(is_sparse=True)


def argwhere(x: Operand) -> Tensor:
    """A row of int32 indices for each non-zero element. It waits for their number.

    >>> gb.argwhere([[0, 3], [4, 0]]).tolist()
    [[0, 1], [1, 0]]
    """
    x = as_tensor(x)
    return stack(nonzero(x), 1) if x.ndim else flatnonzero(x)[:, None][:, :0]


def unravel_index(
    indices: Operand, shape: int | Sequence[int], order: str = "C"
) -> tuple[Tensor, ...]:
    """For each axis of `shape`, the int32 indices of these flat positions, in "C" or "F" order.

    It waits for the device, to raise for a position that is outside the shape.

    >>> [index.tolist() for index in gb.unravel_index([1, 5], (2, 3))]
    [[0, 1], [1, 2]]
    """
    require_choice("order", order, ("C", "F"))
    step = 1 if order == "C" else -1
    return _unravel_index(as_tensor(indices), shape=as_shape(shape)[::step])[::step]


@planned
def _unravel_index(places: Tensor, *, shape: Shape) -> tuple[Tensor, ...]:
    require_within("the number of elements", math.prod(shape), 2**31 - 1, "of an int32 position")
    require_indices(places, math.prod(shape), from_end=False)
    return unravel(as_dtype(places, INT32), shape=tuple(max(n, 1) for n in shape))
