"""Checking, reshaping and allocating the stacks of matrices that factorizations work on."""

from __future__ import annotations

import math

import numpy as np

from ...errors import require_within
from ...runtime.recording import allocate
from ...tensor.dtypes import COMPLEX64, FLOAT32, DType
from ...tensor.tensor import Tensor
from ..elementwise.formula import as_dtype
from ..layout.shapes import diagonal
from ..operands import Operand, operand, require_plain
from .errors import LinAlgError
from .workspace import MAX_COLUMNS

EPSILON = float(np.finfo(np.float32).eps)


def working_dtype(*tensors: Tensor) -> DType:
    return COMPLEX64 if any(x.dtype.kind == "c" for x in tensors) else FLOAT32


def require_matrices(name: str, x: Tensor, is_square: bool = False) -> None:
    if x.ndim < 2:
        raise LinAlgError(f"{name} needs two axes or more, but the shape is {x.shape}")
    if is_square and x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"{name} needs square matrices, but the shape is {x.shape}")


def matrices(name: str, value: Operand, is_square: bool = False) -> Tensor:
    """Check that an operand of the function `name` can be factorized, and convert it to float32 or
    complex64.
    """
    x = operand(name, "the matrix", value)
    require_plain(name, x)
    require_matrices(name, x, is_square)
    what = f"in {name}, the shorter side of a matrix"
    require_within(what, min(x.shape[-2:]), MAX_COLUMNS, "for a factorization")
    return as_dtype(x, working_dtype(x))


def stack_of(x: Tensor, rank: int = 2) -> Tensor:
    """Reshape `x` to (matrices, rows, columns).

    Its last `rank` axes belong to one matrix: a vector becomes a row, and a number a 1x1 matrix.
    """
    batch, own = x.shape[: x.ndim - rank], x.shape[x.ndim - rank :]
    return x.reshape(math.prod(batch), *(1, 1, *own)[-2:])


def result(x: Tensor, *shape: int, dtype: DType | None = None) -> Tensor:
    """Allocate a tensor with the batch axes of `x`, followed by `shape`."""
    return allocate((*x.shape[:-2], *shape), x.dtype if dtype is None else dtype)


def identities(x: Tensor, rows: int, columns: int) -> Tensor:
    """An identity matrix of this size for each matrix of `x`."""
    out = result(x, rows, columns)
    out[...] = 0
    diagonal(out, 0, -2, -1)[...] = 1
    return out


def adjoint(x: Tensor) -> Tensor:
    return conjugate(x).mT


def conjugate(x: Tensor) -> Tensor:
    return x.conj() if x.dtype.kind == "c" else x
