"""Variances, medians, `all` and `any`, and the wrapper that other statistics share."""

from __future__ import annotations

import math
from typing import Any

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor import views
from ...tensor.dtypes import BOOL, FLOAT32, INT32, DType
from ...tensor.layout import Shape, as_integers
from ...tensor.tensor import Tensor
from ..doubles import difference
from ..elementwise.formula import as_dtype, formula
from ..elementwise.maths import isclose
from ..indexing.sort import sort
from ..operands import Operand, as_float, as_tensor, require_plain
from . import reduce
from .norms import extreme

__all__ = ["all", "allclose", "any", "array_equal", "count_nonzero", "median", "std", "var"]

Axes = int | tuple[int, ...] | None


def over(function: Any, x: Operand, axis: Axes, keepdims: bool, **options: Any) -> Tensor:
    """Run `function(x, axes, **options)` as one plan, and give its result a reduction's shape.

    The function may return any shape, with the elements in row order. The option `leading` is a
    shape that goes before the kept axes, as that of `q` does in a quantile.
    """
    axes = None if axis is None else as_integers("axis", axis)
    return _planned_over(x, function=function, axes=axes, keepdims=bool(keepdims), **options)


@planned
def _planned_over(
    x: Operand,
    *,
    function: Any,
    axes: Shape | None,
    keepdims: bool,
    leading: Shape = (),
    **options: Any,
) -> Tensor:
    x = as_tensor(x)
    require_plain("a reduction", x)
    axes = views.resolve_axes(axes, x.ndim)
    result: Tensor = function(x, axes, **options)
    shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a not in axes]
    return result.reshape([*leading, *shape])


def _truth(x: Tensor, axes: Shape, is_any: bool) -> Tensor:
    found = extreme(as_dtype(x, BOOL), axes, is_any)
    return found if x.size else found.copy()


def _count(x: Tensor, axes: Shape) -> Tensor:
    return reduce.sum(as_dtype(x, BOOL), axes, dtype=INT32, keepdims=True)


def float_dtype(x: Tensor) -> DType:
    return x.dtype if x.dtype.kind in "fc" else FLOAT32


def _spread(x: Tensor, axes: Shape, correction: float, is_root: bool) -> Tensor:
    """The two-pass variance, since E[x²] - E[x]² suffers from cancellation.

    The second pass also sums the deviations, which removes the rounding error of the mean.
    """
    if x.dtype.kind == "c":
        total = _spread(x.real, axes, correction, False) + _spread(x.imag, axes, correction, False)
        return formula("gb_sqrt(a)", total) if is_root else total
    if x.dtype.kind in "iu" and x.itemsize >= 4 and x.size:
        # float32 would round large integers that lie close together.
        first = x[tuple(slice(1 if axis in axes else None) for axis in range(x.ndim))]
        if x.itemsize == 4:
            return _spread(difference(x, first), axes, correction, is_root)
        gap = "gb_to_float(gb_distance(a, b)) * (gb_less(a, b) ? -c : c)"
        gaps = formula(gap, x, first, 2.0**-32, dtype=FLOAT32)  # scaled, or squares overflow
        return _spread(gaps, axes, correction, is_root) * 2.0 ** (32 if is_root else 64)
    count = math.prod(x.shape[axis] for axis in axes)
    mean = formula("a / b", reduce.sum(x, axes, dtype=FLOAT32, keepdims=True), float(count))
    deviations = formula("gb_to_float(a) - b", x, mean, dtype=FLOAT32)
    drift = reduce.sum(deviations, axes, keepdims=True)
    squares = reduce.sum(formula("a * a", deviations), axes, keepdims=True)
    variance = "gb_max(a - b * (b / c), 0.0) / d" if count > correction else "GB_NAN"
    expression = f"gb_sqrt({variance})" if is_root else variance
    return formula(
        expression, squares, drift, float(count), count - correction, dtype=float_dtype(x)
    )


def _correction(correction: float, ddof: float) -> float:
    if correction and ddof:
        raise ArgumentError("ddof is NumPy's name for correction; give only one of them")
    return as_float("correction", correction or ddof)


def sorted_rows(x: Tensor, axes: Shape) -> Tensor:
    """A matrix with the elements along `axes` in each row, in order and with NaN last."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [math.prod(x.shape[axis] for axis in group) for group in (kept, axes)]
    return sort(x.transpose([*kept, *axes]).reshape(shape))


def _median(x: Tensor, axes: Shape) -> Tensor:
    rows = sorted_rows(x, axes)
    if not (count := rows.shape[1]):
        return formula("GB_NAN", out=allocate((len(rows),), float_dtype(x)))
    middle = "gb_to_float(a)" if count % 2 else "0.5 * gb_to_float(a) + 0.5 * gb_to_float(b)"
    picked = rows[:, (count - 1) // 2], rows[:, count // 2], rows[:, -1]
    expression = f"gb_ordered(c, c) ? {middle} : GB_NAN"
    if x.dtype.kind == "c":
        expression = "gb_select(gb_is_nan(c), c, gb_add(gb_scaled(a, 0.5), gb_scaled(b, 0.5)))"
    return formula(expression, *picked, dtype=float_dtype(x))


def all(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether every element is non-zero.

    >>> gb.all([[1, 0], [2, 3]], axis=1).tolist()
    [False, True]
    """
    return over(_truth, x, axis, keepdims, is_any=False)


def any(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Whether any element is non-zero.

    >>> gb.any([[1, 0], [0, 0]], axis=1).tolist()
    [True, False]
    """
    return over(_truth, x, axis, keepdims, is_any=True)


def count_nonzero(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are non-zero, in int32.

    >>> gb.count_nonzero([0.0, 2.0, np.nan]).item()
    2
    """
    return over(_count, x, axis, keepdims)


def var(
    x: Operand,
    axis: Axes = None,
    *,
    correction: float = 0.0,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The squared deviations from the mean, over their number less `correction` or `ddof`.

    >>> gb.var([1, 3, 5], ddof=1).item()
    4.0
    """
    return over(_spread, x, axis, keepdims, correction=_correction(correction, ddof), is_root=False)


def std(
    x: Operand,
    axis: Axes = None,
    *,
    correction: float = 0.0,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The square root of `var`.

    >>> gb.std([1, 5]).item()
    2.0
    """
    return over(_spread, x, axis, keepdims, correction=_correction(correction, ddof), is_root=True)


def median(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The middle element, or the mean of the middle two, or NaN if there is one.

    >>> gb.median([9, 1, 2, 5]).item()
    3.5
    """
    return over(_median, x, axis, keepdims)


def allclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere. It waits for the device.

    >>> gb.allclose([1.0, 2.0], [1.0, 2.00001])
    True
    """
    return bool(all(isclose(a, b, rtol, atol, equal_nan)))


def array_equal(a: Operand, b: Operand, equal_nan: bool = False) -> bool:
    """Whether the shapes and all elements are equal. It waits for the device.

    >>> gb.array_equal([1, 2], [1.0, 2.0])
    True
    """
    a, b = as_tensor(a, b), as_tensor(b, a)
    return a.shape == b.shape and bool(
        all((a == b) | ((a != a) & (b != b)) if equal_nan else a == b)
    )
