"""Softmax and its logarithm, along any axis."""

from __future__ import annotations

from numpy.typing import DTypeLike

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...tensor import views
from ...tensor.dtypes import FLOAT32, DType, resolve_dtype
from ...tensor.tensor import Tensor
from ..axes import one_axis
from ..elementwise.formula import as_dtype, formula
from ..operands import Operand, as_tensor, float_operand, output, require_plain
from ..reduce.passes import reduce_axes


def softmax(
    input: Operand,
    dim: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`exp(input)` over its sum along the axis `dim`, which has to be given.

    With `dtype`, the input is converted first. An element of -inf gives 0. A row that has a NaN or
    +inf, or nothing but -inf, gives NaN.

    >>> gb.nn.softmax([[1000.0, 1000.0, -np.inf]], dim=-1).numpy().tolist()
    [[0.5, 0.5, 0.0]]
    """
    return softmax_along(input, axis=one_axis("dim", dim), dtype=_stored(dtype), out=out)


def log_softmax(
    input: Operand,
    dim: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The logarithm of `softmax`, which stays accurate where that underflows or rounds to 1.

    >>> gb.nn.log_softmax([0.0, -200.0], dim=0).numpy().round(3).tolist()
    [0.0, -200.0]
    """
    return softmax_along(input, axis=one_axis("dim", dim), log=True, dtype=_stored(dtype), out=out)


def _stored(dtype: DTypeLike | None) -> DType | None:
    stored = None if dtype is None else resolve_dtype(dtype)
    if stored is not None and stored.kind != "f":
        raise ArgumentError(f"dtype is {stored}; a softmax is float32 or float16")
    return stored


@planned
@fused
def softmax_along(
    x: Operand,
    *,
    axis: int,
    log: bool = False,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The softmax along `axis`, which may be negative, or with `log` its logarithm."""
    name = "log_softmax" if log else "softmax"
    x = as_tensor(x)
    require_plain(name, x)
    x = float_operand(name, "input", x if dtype is None else as_dtype(x, dtype))
    axes = views.resolve_axes(axis, x.ndim or 1)[: x.ndim]
    out = output(out, x.shape, x.dtype)
    if not x.size:
        return out
    top = reduce_axes("MAXIMUM", x, axes)

    def total(expression: str, *operands: Tensor) -> Tensor:
        return reduce_axes("SUM", formula(expression, *operands, dtype=FLOAT32), axes)

    if not log:
        terms = formula("gb_exp_below(a, b)", x, top, dtype=FLOAT32)
        scale = formula("gb_is_finite(a) ? 1.0 / b : GB_NAN", top, reduce_axes("SUM", terms, axes))
        return formula("a * b", terms, scale, out=out)
    # The terms of exactly 1 are counted apart, since they would round the small ones away.
    below = formula("a - b", x, top, dtype=FLOAT32)
    rest, ties = total("a < 0.0 ? gb_exp_below(a, 0.0) : 0.0", below), total("a == 0.0", below)
    shift = "gb_is_finite(a) ? gb_log_one_plus(b + max(c - 1.0, 0.0)) : GB_NAN"
    return formula("a - b", below, formula(shift, top, rest, ties), out=out)
