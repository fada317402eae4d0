"""Cumulative sums and products."""

from __future__ import annotations

from ...runtime.plan import allocate, planned
from ...tensor.dtypes import FLOAT32
from ...tensor.tensor import Tensor
from ..axes import take
from ..elementwise.arithmetic import apply
from ..elementwise.formula import as_dtype
from ..elementwise.table import ROWS


@planned
def scan(x: Tensor, *, name: str, axis: int, exclusive: bool = False) -> Tensor:
    """Accumulate by the row "add" or "multiply". With `exclusive`, a result omits its own element.

    Each pass combines elements twice as far apart as the one before.
    """
    dtype = FLOAT32 if x.dtype.kind == "f" else x.dtype
    total = as_dtype(x, dtype)
    if exclusive:
        total = allocate(x.shape, dtype)
        take(total, axis, None, 1)[...] = ROWS[name].like.identity
        take(total, axis, 1, None)[...] = take(x, axis, None, -1)
    for gap in (1 << n for n in range(max(x.shape[axis] - 1, 0).bit_length())):
        source, total = total, allocate(x.shape, dtype)
        take(total, axis, None, gap)[...] = take(source, axis, None, gap)
        earlier, later = take(source, axis, None, -gap), take(source, axis, gap, None)
        apply(earlier, later, name=name, out=take(total, axis, gap, None))
    return as_dtype(total, x.dtype)
