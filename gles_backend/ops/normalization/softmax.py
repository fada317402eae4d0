"""Softmax and its logarithm, along any axis."""

from __future__ import annotations

from numpy.typing import DTypeLike

from ...errors import ArgumentError
from ...runtime.plan import allocate, planned
from ...tensor import views
from ...tensor.dtypes import FLOAT32, DType, resolve_dtype
from ...tensor.tensor import Tensor
from ..axes import one_axis, take
from ..elementwise.formula import formula, positions
from ..elementwise.loop import Body
from ..elementwise.result import convert_into
from ..layout.staging import staged, unless_in_place
from ..operands import Operand, as_tensor, float_operand, output, require_plain
from ..reduce.passes import positions_beside, reduce_axes
from ..reduce.rows import fits_rows, launch_rows

_STRETCH = 1 << 20  # of a long row at a time, so that the table of its places stays in the cache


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
    if dtype is not None and dtype != x.dtype:
        x = convert_into(x, allocate(x.shape, dtype))
    x = float_operand(name, "input", x)
    shape = x.shape or (1,)
    (axis,) = views.resolve_axes(axis, len(shape))
    out = output(out, x.shape, x.dtype)
    if x.size:
        order = [*(a for a in range(len(shape)) if a != axis), axis]
        with staged(out, shape, unless_in_place(x, out)) as dst:
            rows = {"src": x.reshape(shape).transpose(order), "dst": dst.transpose(order)}
            if fits_rows(*rows.values()):
                launch_rows(Body("softmax.cs", {"LOGARITHM": log}), rows)
            else:
                (_log_softmax_in_passes if log else _softmax_in_passes)(x.reshape(shape), dst, axis)
    return out


def _softmax_in_passes(x: Tensor, out: Tensor, axis: int) -> None:
    """For rows that are too long for one group, or for one binding."""
    top = reduce_axes("MAXIMUM", x, (axis,))
    terms = formula("gb_is_finite(b) ? gb_exp(a - b) : GB_NAN", x, top, dtype=FLOAT32)
    formula("gb_divide(a, b)", terms, reduce_axes("SUM", terms, (axis,)), out=out)


def _log_softmax_in_passes(x: Tensor, out: Tensor, axis: int) -> None:
    """The largest term, 1, stays out of the sum, where it would round the small ones away."""
    tops = reduce_axes("MAXIMUM", x, (axis,), positions=True)
    terms = allocate(x.shape, FLOAT32)
    places = positions((min(x.shape[axis], _STRETCH), *x.shape[axis + 1 :]), 0)
    term = "!gb_is_finite(b) ? GB_NAN : d + e == c ? 0.0 : gb_exp(a - b)"
    for start in range(0, x.shape[axis], _STRETCH):
        src, dst = (take(tensor, axis, start, start + _STRETCH) for tensor in (x, terms))
        formula(term, src, tops, positions_beside(tops), places[: src.shape[axis]], start, out=dst)
    rest = reduce_axes("SUM", terms, (axis,))
    formula("min(a - b, 0.0) - gb_log_one_plus(c)", x, tops, rest, out=out)
