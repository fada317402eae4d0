"""Running totals, and the differences that undo them."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from ...errors import ArgumentError
from ...runtime.plan import planned, takes_doubles
from ...symbolic.numbers import kind_of
from ...tensor.dtypes import BOOL, INT64, DType, resolve_dtype, stored_dtype
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..axes import broadcast, one_axis, resolve_axis, take
from ..doubles import difference
from ..elementwise.arithmetic import apply
from ..elementwise.convert import doubles_as
from ..elementwise.formula import as_dtype, constant
from ..elementwise.mixed import is_long
from ..elementwise.result import Value
from ..layout.copying import concatenate, reshape
from ..operands import Operand, as_integer, as_tensor, checked, require_plain
from .reduce import accumulator, as_terms, total_dtype
from .scan import accumulate

__all__ = ["cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "diff"]


def cumulative_sum(
    x: Operand,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Running sums, with the dtypes of `sum`. Only a vector needs no `axis`.

    >>> gb.cumulative_sum([1, 2, 3], include_initial=True).tolist()
    [0, 1, 3, 6]
    """
    return _cumulative(x, axis, dtype, bool(include_initial), is_product=False)


def cumulative_prod(
    x: Operand,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Running products, as in `cumulative_sum`.

    >>> gb.cumulative_prod([2, 3, 4]).tolist()
    [2, 6, 24]
    """
    return _cumulative(x, axis, dtype, bool(include_initial), is_product=True)


def cumsum(x: Operand, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """`cumulative_sum`, in row order if `axis` is None.

    >>> gb.cumsum([[1, 2], [3, 4]]).tolist()
    [1, 3, 6, 10]
    """
    return _cumulative(x, axis, dtype, False, is_product=False, may_flatten=True)


def cumprod(x: Operand, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """`cumulative_prod`, in row order if `axis` is None.

    >>> gb.cumprod([[1, 2], [3, 4]], axis=0).tolist()
    [[1, 2], [3, 8]]
    """
    return _cumulative(x, axis, dtype, False, is_product=True, may_flatten=True)


def _cumulative(
    x: Operand,
    axis: int | None,
    dtype: DTypeLike | None,
    has_initial: bool,
    is_product: bool,
    may_flatten: bool = False,
) -> Tensor:
    if dtype is not None:
        x = doubles_as(x, dtype := resolve_dtype(dtype))
    return _accumulate(
        reshape(x, -1) if may_flatten and axis is None else x,
        axis=None if axis is None else one_axis("axis", axis),
        dtype=dtype,
        has_initial=has_initial,
        is_product=is_product,
    )


@planned
def _accumulate(
    x: Operand,
    *,
    axis: int | None,
    dtype: DType | None,
    has_initial: bool,
    is_product: bool,
) -> Tensor:
    x = as_tensor(x)
    require_plain("a running total", x)
    x = x if x.ndim else x[None]
    if axis is None and x.ndim > 1:
        raise ArgumentError(f"the shape is {x.shape}; give the axis to accumulate along")
    axis = resolve_axis(axis or 0, x.ndim)
    dtype = total_dtype(x.dtype) if dtype is None else dtype
    totals = accumulate(as_terms(x, dtype), axis, accumulator(dtype), is_product, has_initial)
    return as_dtype(totals, dtype)


def diff(
    x: Operand,
    n: int = 1,
    axis: int = -1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Tensor:
    """Each element less the one before, `n` times over, after joining the two ends on.

    >>> gb.diff([1, 4, 9], prepend=0).tolist()
    [1, 3, 5]
    """
    return _diff(x, prepend, append, n=as_integer("n", n), axis=one_axis("axis", axis))


@planned
@takes_doubles
def _diff(
    x: Operand, before: Operand | None, after: Operand | None, *, n: int, axis: int
) -> Tensor:
    x = as_tensor(x)
    axis = resolve_axis(axis, x.ndim)
    if n < 0:
        raise ArgumentError(f"n is {n}; give a count from 0 up")
    if n and (before is not None or after is not None):  # NumPy joins nothing on for 0
        parts = checked([part for part in (before, x, after) if part is not None])
        # NumPy makes arrays of numbers here, so 0 is an int64.
        dtypes = [p.dtype if isinstance(p, Tensor) else np.dtype(kind_of(p)) for p in parts]
        dtype = stored_dtype(np.result_type(*dtypes))
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        if is_long(x) and x.shape[axis] and dtype.kind in "fc":
            x, n = _first_differences(parts, edge, axis), n - 1
        else:
            parts = [p if isinstance(p, Tensor) else constant(p, dtype) for p in parts]
            x = concatenate([p if p.ndim else broadcast(p, edge) for p in parts], axis)
    name = "not_equal" if x.dtype == BOOL else "subtract"
    for _ in range(min(n, x.shape[axis])):
        x = apply(take(x, axis, 1, None), take(x, axis, None, -1), name=name)
    return x


def _first_differences(parts: list[Value], edge: Shape, axis: int) -> Tensor:
    """Subtract before joining, which would round the integers among the parts to float32."""
    steps: list[Tensor] = []
    previous: Value | None = None
    for part in parts:
        if kind_of(part) in (int, bool):
            part = constant(part, INT64)
        if not isinstance(part, Tensor) or not part.ndim:
            first = last = part
        elif (*part.shape[:axis], 1, *part.shape[axis + 1 :]) != edge or part.ndim != len(edge):
            raise ArgumentError(f"an end of {part.shape} differs in more than axis {axis}")
        elif part.shape[axis]:
            first, last = take(part, axis, 0, 1), take(part, axis, -1, None)
        else:
            continue
        if previous is not None:
            steps.append(difference(first, previous))
        if isinstance(part, Tensor) and part.ndim:
            steps.append(difference(take(part, axis, 1, None), take(part, axis, None, -1)))
        previous = last
    return concatenate(steps, axis)
