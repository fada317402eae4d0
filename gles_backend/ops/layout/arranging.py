"""NumPy's shorthands for turning, copying and joining."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...errors import ArgumentError
from ...runtime.recording import device_of
from ...tensor import views
from ...tensor.dtypes import BOOL
from ...tensor.tensor import Tensor
from ..axes import contiguous, resolve_axis
from ..dtypes import result_type
from ..elementwise.functions import multiply
from ..indexing.coordinates import mgrid
from ..indexing.embedding import as_index
from ..indexing.selection import flatnonzero, take
from ..operands import Operand, as_integer, as_tensor
from .copying import concatenate, flip
from .creation import asarray
from .filled import array, eye, ones
from .joining import as_columns
from .shapes import diagonal, swapaxes, with_rank

__all__ = [
    "ascontiguousarray", "atleast_1d", "atleast_2d", "c_", "copy", "delete", "fill_diagonal",
    "fliplr", "flipud", "identity", "kron", "r_", "rot90",
]  # fmt: skip


def copy(x: Operand) -> Tensor:
    """A new tensor with the same elements.

    >>> gb.copy([1, 2]).tolist()
    [1, 2]
    """
    return array(x)


def ascontiguousarray(x: Operand, dtype: DTypeLike | None = None) -> Tensor:
    """`x` with at least one axis, copied unless it lies in row order without gaps.

    >>> gb.ascontiguousarray(gb.zeros((2, 3)).T).strides
    (8, 4)
    """
    return contiguous(atleast_1d(asarray(x, dtype)))


def atleast_1d(x: Operand) -> Tensor:
    """A view of `x` with at least one axis.

    >>> gb.atleast_1d(5).shape
    (1,)
    """
    return with_rank(as_tensor(x), 1)


def atleast_2d(x: Operand) -> Tensor:
    """A view of `x` with at least two axes, where a vector is one row.

    >>> gb.atleast_2d([1, 2]).shape
    (1, 2)
    """
    return with_rank(as_tensor(x), 2)


def flipud(x: Operand) -> Tensor:
    """A view with the first axis reversed.

    >>> gb.flipud([[1, 2], [3, 4]]).tolist()
    [[3, 4], [1, 2]]
    """
    return flip(x, 0)


def fliplr(x: Operand) -> Tensor:
    """A view with the second axis reversed.

    >>> gb.fliplr([[1, 2], [3, 4]]).tolist()
    [[2, 1], [4, 3]]
    """
    return flip(x, 1)


def rot90(x: Operand, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Tensor:
    """A view that is turned `k` times by 90 degrees, from the first of `axes` towards the second.

    >>> gb.rot90([[1, 2], [3, 4]]).tolist()
    [[2, 4], [1, 3]]
    """
    x = as_tensor(x)
    if len(plane := views.resolve_axes(axes, x.ndim)) != 2:
        raise ArgumentError(f"axes is {axes!r}; give two")
    for _ in range(as_integer("k", k) % 4):
        x = swapaxes(flip(x, plane[1]), *plane)
    return x


def identity(n: int, dtype: DTypeLike | None = None) -> Tensor:
    """The square `eye`.

    >>> gb.identity(2).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    return eye(n, dtype=dtype)


def fill_diagonal(x: Tensor, value: Operand) -> None:
    """Set the main diagonal of a matrix in place, to one value or to one for each element.

    >>> gb.fill_diagonal(x := gb.ones((2, 2), "int32"), 7)
    >>> x.tolist()
    [[7, 1], [1, 7]]
    """
    if not isinstance(x, Tensor) or x.ndim != 2:
        raise ArgumentError("fill_diagonal writes to a tensor of rank 2; see asarray and diagonal")
    diagonal(x)[...] = value


def delete(x: Operand, indices: Any, axis: int | None = None) -> Tensor:
    """A copy without the slices that an index picks along an axis, or flat if it is None.

    It waits for the device to learn the length.

    >>> gb.delete([5, 6, 7, 8], [0, -2]).tolist()
    [6, 8]
    """
    x = as_tensor(x, indices)
    length = x.size if axis is None else x.shape[resolve_axis(axis, x.ndim)]
    if indices is None or indices is ...:
        raise ArgumentError(f"indices is {indices}; give integers, a slice or a mask")
    key = indices if isinstance(indices, slice) else as_index(indices)
    if not isinstance(key, slice) and key.dtype == BOOL and key.shape != (length,):
        raise ArgumentError(f"the mask has shape {key.shape}; give one of length {length}")
    is_kept = ones(length, BOOL, device=x.device)
    is_kept[key] = False
    return take(x, flatnonzero(is_kept), axis)


def kron(a: Operand, b: Operand) -> Tensor:
    """The Kronecker product: a block of `b` for each element of `a`, times that element.

    >>> gb.kron([1, 10], [1, 2]).tolist()
    [1, 2, 10, 20]
    """
    a, b = as_tensor(a, b), as_tensor(b, a)
    a, b = with_rank(a, b.ndim), with_rank(b, a.ndim)
    blocks = multiply(a[(slice(None), None) * a.ndim], b[(None, slice(None)) * b.ndim])
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


class _Joiner:
    """`r_[0, x, 1:4]` joins along the first axis, and `c_[x, y]` along the last, as columns."""

    def __init__(self, has_columns: bool) -> None:
        self._has_columns = has_columns

    def __getitem__(self, key: Any) -> Tensor:
        keys = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, str) for part in keys):
            raise ArgumentError("r_ and c_ take no directives; use concatenate")
        parts = [mgrid[part] if isinstance(part, slice) else part for part in keys]
        parts = [v if np.isscalar(v) else as_tensor(v, *keys) for v in parts]
        dtype = result_type(*parts)  # as in arithmetic, Python's numbers take the others' dtype
        tensors = [asarray(v, dtype, device=device_of(keys)) for v in parts]
        if self._has_columns:
            return concatenate([*map(as_columns, tensors)], -1)
        return concatenate([*map(atleast_1d, tensors)])


r_, c_ = _Joiner(has_columns=False), _Joiner(has_columns=True)
