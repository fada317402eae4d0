"""Piecewise linear interpolation."""

from __future__ import annotations

from typing import Any

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...symbolic.numbers import kind_of
from ...symbolic.tape import Traced
from ...tensor.dtypes import as_numpy
from ...tensor.tensor import Tensor
from ..doubles import difference, host_doubles, on_one_scale
from ..elementwise.formula import widened
from ..elementwise.functions import clip, where
from ..indexing.embedding import gather_unchecked
from ..indexing.search import searchsorted
from ..indexing.sort import argsort
from ..layout.copying import concatenate
from ..operands import Operand, as_float, as_tensor, require_plain

__all__ = ["interp"]


def interp(
    x: Operand,
    xp: Operand,
    fp: Operand,
    left: Operand | None = None,
    right: Operand | None = None,
    period: float | None = None,
) -> Tensor:
    """At each of `x`, the value of the polyline through `fp` at the increasing coordinates `xp`.

    Outside them it is `left` or `right`, by default the nearest of `fp`. With a `period` the
    coordinates wrap around instead, and may come in any order.

    >>> gb.interp([-1, 1.5, 3], [0, 1, 2], [10, 20, 40], right=0).tolist()
    [10.0, 30.0, 0.0]
    """
    if period is not None and not (period := abs(as_float("period", period))):
        raise ArgumentError("period is 0; give another number, or None")
    if _is_complex(x) or _is_complex(xp):
        raise ArgumentError("the coordinates are complex; only fp may be")
    if period:
        x, xp = (v if (own := host_doubles(v)) is None else own % period for v in (x, xp))
    else:
        x, xp = on_one_scale(x, xp)
    return _interp(x, xp, fp, left, right, period=period)


def _is_complex(x: Operand) -> bool:
    if isinstance(x, Traced):
        return kind_of(x) is complex
    return (x if isinstance(x, Tensor) else as_numpy(x)).dtype.kind == "c"


def _wrapped(x: Tensor, period: float) -> Tensor:
    """`x % period` in float32. Integers such as timestamps wrap first, while they are exact."""
    is_exact = x.dtype.kind in "iu" and x.itemsize >= 4 and period.is_integer() and period < 2**31
    return widened(x % int(period)) if is_exact else widened(x) % period


def _gap(a: Tensor, b: Tensor) -> Tensor:
    """`a - b`, where complex coordinates are the pairs of floats that `on_one_scale` makes."""
    gap = difference(a, b)
    return gap.real + gap.imag if gap.dtype.kind == "c" else gap


@planned
@fused
def _interp(x: Any, xp: Any, fp: Any, left: Any, right: Any, *, period: float | None) -> Tensor:
    x, xp, fp = map(as_tensor, (x, xp, fp))
    require_plain("interp", x, xp, fp)
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ArgumentError(
            f"xp has shape {xp.shape} and fp {fp.shape}; give vectors of one length, at least 1"
        )
    fp = fp if fp.dtype.kind == "c" else widened(fp)
    if period:
        x, xp, left, right = _wrapped(x, period), _wrapped(xp, period), None, None
        order = argsort(xp)
        xp, fp = (gather_unchecked(each, order, axis=0) for each in (xp, fp))
        xp = concatenate([xp[-1:] - period, xp, xp[:1] + period])
        fp = concatenate([fp[-1:], fp, fp[:1]])
    count = searchsorted(xp, x, "right")
    x0, f0, x1, f1 = (
        gather_unchecked(table, places, axis=0)
        for places in (clip(count - 1, 0, None), clip(count, None, len(xp) - 1))
        for table in (xp, fp)
    )
    width, rise = _gap(x1, x0), f1 - f0
    fraction = _gap(x, x0) / width
    from_left, from_right = f0 + fraction * rise, f1 - _gap(x1, x) / width * rise
    # Start from the nearer sample, so that the rounding error of a large far one cannot swamp the
    # result. If that gives NaN, as an infinite sample does, start from the other.
    uses_left = (from_right != from_right) | ((fraction <= 0.5) & (from_left == from_left))
    y = where(f0 == f1, f0, where(uses_left, from_left, from_right))
    y = where(count == 0, f0 if left is None else left, y)
    y = where(count == len(xp), f0 if right is None else right, y)
    return where(x != x, x.real, where(x == x0, f0, y))
