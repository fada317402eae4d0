"""NumPy's other products, as matrix products and sums."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...tensor import views
from ...tensor.dtypes import FLOAT32, stored_dtype
from ...tensor.layout import Shape, as_integers, as_shape
from ...tensor.tensor import Tensor
from ..axes import one_axis
from ..elementwise.formula import as_dtype, formula
from ..elementwise.functions import multiply
from ..elementwise.result import promote
from ..layout.shapes import diagonal, moveaxis
from ..operands import Operand, as_integer, as_tensor, require_plain
from ..reduce import reduce
from .einsum import contract
from .matmul import matmul

__all__ = ["dot", "einsum", "outer", "tensordot", "trace", "vecdot"]


def einsum(subscripts: str, *operands: Operand, optimize: object = False) -> Tensor:
    """Einstein summation, as in NumPy. Operands meet from left to right, whatever `optimize` says.

    >>> gb.einsum("ij,j->i", [[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0]).tolist()
    [12.0, 34.0]
    """
    if not isinstance(subscripts, str):
        raise ArgumentError('einsum takes its subscripts first, as in einsum("ij,jk", a, b)')
    return contract(*(as_tensor(x, *operands) for x in operands), equation=subscripts)


def tensordot(
    a: Operand, b: Operand, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Tensor:
    """Sums of products over the last so many axes of `a` and the first of `b`, or over two lists.

    >>> gb.tensordot([[1, 2], [3, 4]], [[1, 1], [0, 1]]).item()
    7
    """
    a, b = as_tensor(a, b), as_tensor(b, a)
    if isinstance(axes, Sequence) and len(axes) == 2:
        left, right = (as_integers("axes", side) for side in axes)
    else:
        (count,) = as_shape(as_integer("axes", axes))
        left, right = tuple(range(-count, 0)), tuple(range(count))
    return _tensordot(
        a, b, left=views.resolve_axes(left, a.ndim), right=views.resolve_axes(right, b.ndim)
    )


@planned
def _tensordot(a: Tensor, b: Tensor, *, left: Shape, right: Shape) -> Tensor:
    inner, other = [a.shape[axis] for axis in left], [b.shape[axis] for axis in right]
    if inner != other:
        raise ArgumentError(f"the axes to sum over have the lengths {inner} and {other}")
    a = a.transpose([*(axis for axis in range(a.ndim) if axis not in left), *left])
    b = b.transpose([*right, *(axis for axis in range(b.ndim) if axis not in right)])
    rows, columns, terms = a.shape[: a.ndim - len(left)], b.shape[len(right) :], math.prod(inner)
    product = matmul(a.reshape(math.prod(rows), terms), b.reshape(terms, math.prod(columns)))
    return product.reshape((*rows, *columns))


def dot(a: Operand, b: Operand) -> Tensor:
    """Sums of products over the last axis of `a`, and the last but one of `b` or its only one.

    >>> gb.dot([1, 2], [3, 4]).item()
    11
    """
    a, b = as_tensor(a, b), as_tensor(b, a)  # as in NumPy, 2 is an int64 here
    if not a.ndim or not b.ndim:
        return multiply(a, b)
    return tensordot(a, b, ((-1,), (-min(b.ndim, 2),)))


def vecdot(a: Operand, b: Operand, *, axis: int = -1) -> Tensor:
    """The dot products of the vectors along an axis, with `a` conjugated. Other axes broadcast.

    >>> gb.vecdot([[1, 2], [3, 4]], [10, 1]).tolist()
    [12, 34]
    """
    a, b = (moveaxis(as_tensor(x, a, b), one_axis("axis", axis), -1) for x in (a, b))
    if a.shape[-1] != b.shape[-1]:
        raise ArgumentError(f"the vectors have the lengths {a.shape[-1]} and {b.shape[-1]}")
    return _vecdot(a, b)


@planned
def _vecdot(a: Tensor, b: Tensor) -> Tensor:
    dtype = stored_dtype(promote([a, b]))
    if dtype.kind == "c":
        return reduce.sum(a.conj() * b, -1)
    if dtype.kind != "f":
        return matmul(a[..., None, :], b[..., None])[..., 0, 0]
    require_plain("vecdot", a, b)
    # A matmul would compute only one result in each of its tiles.
    return as_dtype(
        reduce.sum(formula("gb_to_float(a) * gb_to_float(b)", a, b, dtype=FLOAT32), -1), dtype
    )


def outer(a: Operand, b: Operand) -> Tensor:
    """The product of each element of `a` with each of `b`, as a matrix.

    >>> gb.outer([1, 2], [3, 4]).tolist()
    [[3, 4], [6, 8]]
    """
    return as_tensor(a, b).reshape(-1)[:, None] * as_tensor(b, a).reshape(-1)


def trace(x: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sum of a `diagonal`.

    >>> gb.trace([[1, 2], [3, 4]]).item()
    5
    """
    return reduce.sum(diagonal(x, offset, axis1, axis2), -1)
