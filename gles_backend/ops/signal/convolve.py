"""The convolution of two vectors, as a direct sum."""

from __future__ import annotations

from ...errors import ArgumentError, require_choice
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor.tensor import Tensor
from ..dtypes import result_type
from ..elementwise.formula import as_dtype
from ..matmul.convolve import Window
from ..matmul.convolve import convolve as cross_correlate
from ..operands import Operand, as_tensor, require_plain
from ..reduce import reduce
from ..window.pad import pad_axes
from ..window.sliding import sliding_window_view

__all__ = ["convolve"]

_MOST_TERMS = 1 << 24  # in memory at once


def convolve(a: Operand, v: Operand, mode: str = "full") -> Tensor:
    """The convolution of two vectors: wherever they overlap ("full"), as many results as the
    longer has elements ("same"), or only where they overlap completely ("valid").

    >>> gb.convolve([1, 2, 3], [1, -1]).tolist()
    [1, 1, 1, -3]
    """
    require_choice("mode", mode, ("full", "same", "valid"))
    return _convolve(as_tensor(a, v), as_tensor(v, a), mode=mode)


@planned
def _convolve(a: Tensor, v: Tensor, *, mode: str) -> Tensor:
    require_plain("convolve", a, v)
    if max(a.ndim, v.ndim) > 1 or not a.size or not v.size:
        raise ArgumentError(f"the shapes are {a.shape} and {v.shape}; give two non-empty vectors")
    dtype = result_type(a, v)
    v, a = sorted((as_dtype(x.reshape(-1), dtype) for x in (v, a)), key=len)
    taps, reach = v[::-1], len(v) - 1
    pads = {"full": (reach, reach), "same": (len(v) // 2, reach // 2), "valid": (0, 0)}[mode]
    if dtype.kind == "f":
        window = Window(len(v), 1, 1, *pads)
        y = cross_correlate(a[None, None], taps[None, None], None, None, [window], groups=1)
        return y.reshape(-1)
    windows = sliding_window_view(pad_axes(a, pads=(pads,)), len(v))
    out, rows = allocate((len(windows),), dtype), max(_MOST_TERMS // len(v), 1)
    for start in range(0, len(out), rows):
        out[start : start + rows] = reduce.sum(windows[start : start + rows] * taps, 1)
    return out
