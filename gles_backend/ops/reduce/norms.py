"""Reductions of a formula: norms and log-sum-exp. They keep the axes, and sum floats in float32."""

from __future__ import annotations

from ...tensor.dtypes import FLOAT32
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ..elementwise.formula import constant, formula
from ..elementwise.table import ROWS
from ..layout.copying import broadcast_to
from . import reduce
from .passes import neutral


def sum_of(expression: str, x: Tensor, axes: Shape, *others: Tensor) -> Tensor:
    terms = formula(expression, x, *others, dtype=FLOAT32 if x.dtype.kind == "f" else None)
    return reduce.sum(terms, axes, dtype=terms.dtype, keepdims=True)


def extreme(x: Tensor, axes: Shape, is_largest: bool) -> Tensor:
    """The maximum or minimum. Of no elements, it is that reduction's identity."""
    if x.size:
        return (reduce.max if is_largest else reduce.min)(x, axes, keepdims=True)
    end = neutral("MAXIMUM" if is_largest else "MINIMUM", x.dtype)
    shape = tuple(1 if axis in axes else length for axis, length in enumerate(x.shape))
    return broadcast_to(constant(end, x.dtype), shape)


def log_sum_exp(x: Tensor, axes: Shape) -> Tensor:
    shift = formula("gb_is_finite(a) ? a : 0.0", extreme(x, axes, True))
    return formula("gb_log(a) + b", sum_of("gb_exp(a - b)", x, axes, shift), shift)


def lp_norm(x: Tensor, axes: Shape, p: int) -> Tensor:
    if p == 1:
        return sum_of("gb_abs(a)", x, axes)
    total = sum_of(
        ROWS["square"].expression_for(x.dtype) if p == 2 else f"gb_power(abs(a), {p:d}.0)", x, axes
    )
    if p == 2:
        return formula("gb_sqrt(a)" if x.dtype.kind == "f" else "gb_sqrt(gb_to_float(a))", total)
    return formula("gb_power(a, b)", total, 1 / p)
