"""The distance between samples of any dtype."""

from __future__ import annotations

from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...tensor.dtypes import FLOAT32
from ...tensor.tensor import Tensor
from ..elementwise.formula import widened
from ..elementwise.functions import maximum, minimum, where


@planned
@fused
def difference(a: Tensor, b: Tensor) -> Tensor:
    """`a - b` in float32 or complex64. Integers, such as timestamps, are subtracted first."""
    if a.dtype.kind in "iu" and b.dtype.kind in "iu":
        gap = maximum(a, b) - minimum(a, b)
        if gap.dtype.kind != "f":
            size = gap.view(f"u{gap.dtype.itemsize}").astype(FLOAT32)
            return where(a < b, -size, size)
    a, b = (x if x.dtype.kind == "c" else widened(x) for x in (a, b))
    return a - b
