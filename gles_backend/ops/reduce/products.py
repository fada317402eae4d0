"""Products of floats, with their exponents kept apart.

Shaders multiply in a tree, where a part can overflow although the whole does not: 0 times the
product of 1 to 99 would be NaN. So they multiply blocks of numbers near 1, and add the exponents.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ...runtime.recording import allocate
from ...tensor.dtypes import INT32
from ...tensor.tensor import Tensor
from ..elementwise.formula import formula
from ..window.pad import pad_axes
from .passes import Reduction, reduce_into

_BLOCK = 128  # so many factors from 0.7 to 1.42 stay between 2^-65 and 2^65

# Gives the running products, or else sums, along axis 2.
Scan = Callable[[Tensor, bool], Tensor]


class _Scaled(NamedTuple):
    """`significands * 2 ** exponents`, in the shape (outer, length, inner)."""

    significands: Tensor
    exponents: Tensor

    def blocks(self) -> _Scaled:
        """As (outer, count, size, inner), with ones at the end."""
        outer, length, inner = self.significands.shape
        size = min(length, _BLOCK)
        pads = ((0, 0), (0, -length % size), (0, 0))
        parts = (
            pad_axes(x, one, pads=pads) if length % size else x
            for x, one in zip(self, (1.0, 0), strict=True)
        )
        return _Scaled(*(x.reshape(outer, -1, size, inner) for x in parts))

    def floats(self) -> Tensor:
        return formula("gb_ldexp(a, b)", *self)


def _normalized(x: Tensor, exponents: Tensor | int = 0) -> _Scaled:
    """The bound keeps a block's sum of exponents within int32."""
    return _Scaled(
        formula("gb_ldexp(a, -gb_exponent(a))", x),
        formula("clamp(gb_exponent(a) + b, -0x7fffff, 0x7fffff)", x, exponents, dtype=INT32),
    )


def product(x: Tensor) -> Tensor:
    """Along the middle one of three axes, none of them empty, in float32 or complex64."""
    scaled = _normalized(x)
    while scaled.significands.shape[1] > 1:
        totals = []
        for part, name in zip(scaled.blocks(), ("PRODUCT", "SUM"), strict=True):
            totals.append(allocate((*part.shape[:2], part.shape[3]), part.dtype))
            reduce_into(part.transpose(0, 1, 3, 2), totals[-1], Reduction(name, part.dtype))
        scaled = _normalized(*totals)
    return scaled.floats()


def running_products(x: Tensor, scan: Scan) -> Tensor:
    """As `product`, up to each element."""
    return _running(_normalized(x), scan).floats()


def _running(scaled: _Scaled, scan: Scan) -> _Scaled:
    outer, length, inner = scaled.significands.shape
    significands, exponents = map(scan, scaled.blocks(), (True, False))
    if length > _BLOCK:
        ends = _normalized(significands[:, :-1, -1], exponents[:, :-1, -1])
        before = _normalized(*_running(ends, scan))
        significands[:, 1:] *= before.significands[:, :, None]
        exponents[:, 1:] += before.exponents[:, :, None]
    return _Scaled(*(x.reshape(outer, -1, inner)[:, :length] for x in (significands, exponents)))
