"""Fitting and evaluating polynomials, whose coefficients start at the highest power."""

from __future__ import annotations

from typing import Any

from ...errors import ArgumentError
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...tensor.dtypes import INT64
from ...tensor.layout import as_shape
from ...tensor.tensor import Tensor
from ..doubles import host_doubles, offsets
from ..dtypes import result_type
from ..elementwise.formula import widened
from ..layout.copying import concatenate
from ..layout.creation import empty, zeros_like
from ..operands import Operand, as_integer, as_tensor, require_plain
from ..reduce import reduce
from ..reduce.cumulative import cumprod
from .least_squares import lstsq

__all__ = ["polyfit", "polyval", "vander"]


def vander(x: Operand, N: int | None = None, increasing: bool = False) -> Tensor:
    """A column for each of the first `N` powers of a vector, the highest first by default.

    >>> gb.vander([2, 3], 3).tolist()
    [[4, 2, 1], [9, 3, 1]]
    """
    x = as_tensor(x)
    if x.ndim != 1:
        raise ArgumentError(f"x has shape {x.shape}; give a vector")
    (count,) = as_shape(len(x) if N is None else as_integer("N", N))
    powers = empty((len(x), count), result_type(x, INT64), device=x.device)
    powers[:, :1], powers[:, 1:] = 1, x[:, None]
    powers = cumprod(powers, 1)
    return powers if increasing else powers[:, ::-1]


def polyval(p: Operand, x: Operand) -> Tensor:
    """The polynomial with the coefficients `p` at each of `x`, by Horner's rule.

    >>> gb.polyval([1, 0, -1], [2, 3]).tolist()
    [3, 8]
    """
    return _polyval(as_tensor(p, x), as_tensor(x, p))


@planned
@fused
def _polyval(p: Tensor, x: Tensor) -> Tensor:
    require_plain("polyval", p, x)
    if not p.ndim:
        raise ArgumentError("p is one number; give a vector of coefficients")
    y = zeros_like(x)
    for coefficient in p:
        y = y * x + coefficient
    return y


def polyfit(x: Operand, y: Operand, deg: int, *, w: Operand | None = None) -> Tensor:
    """The coefficients of degree `deg` with the least squared error, for `y` or each of its
    columns. `w` multiplies the errors. `x` needs more distinct values than `deg`.

    >>> gb.polyfit([0, 1, 2, 3], [1, 3, 5, 7], 1).round(3).tolist()
    [2.0, 1.0]
    """
    steps, y, deg = offsets(x, 0, y, w), as_tensor(y, x, w), as_integer("deg", deg)
    w = None if w is None else as_tensor(w, steps)
    if steps.ndim != 1 or steps.dtype.kind == "c" or y.ndim > 2 or y.shape[:1] != steps.shape:
        raise ArgumentError(
            f"x has shape {steps.shape} and y {y.shape}; give a real vector, and a row for each"
        )
    if w is not None and w.shape != steps.shape:
        raise ArgumentError(f"w has shape {w.shape}; give that of x, {steps.shape}")
    if not 0 <= deg < len(steps):
        raise ArgumentError(f"deg is {deg}; give from 0 to {len(steps) - 1} for these points")
    first = (as_tensor(x, steps) if (own := host_doubles(x)) is None else own)[0]
    return _polyfit(steps, as_tensor(first, steps), y, w, deg=deg)


@planned
def _polyfit(steps: Tensor, first: Tensor, y: Tensor, w: Any, *, deg: int) -> Tensor:
    """Fit the points at `first + steps`.

    The Vandermonde matrix of raw coordinates is too ill-conditioned for float32. So the fit maps
    them to the range from -1 to 1, and the polynomial is then expanded in the original variable.
    """
    low, high = reduce.min(steps), reduce.max(steps)
    middle, radius = (high + low) / 2, (high - low) / 2
    powers, columns = vander((steps - middle) / radius, deg + 1), y.reshape(len(y), -1)
    if w is not None:
        powers, columns = powers * w[:, None], columns * widened(w)[:, None]
    fitted, centre = lstsq(powers, columns)[0], widened(first) + middle
    found = fitted[:1]
    for row in fitted[1:]:  # Horner's rule, on the polynomial (x - centre) / radius
        scaled = found / radius
        found = concatenate([scaled, row[None]])
        found[1:] -= centre * scaled
    return found.reshape(deg + 1, *y.shape[1:])
