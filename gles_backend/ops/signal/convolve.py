"""The convolution of two vectors, as a direct sum."""

from __future__ import annotations

from ...errors import ArgumentError, require_choice
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor.dtypes import BOOL
from ...tensor.tensor import Tensor
from ..dtypes import result_type
from ..elementwise.formula import as_dtype, counting_from, formula, widened
from ..elementwise.functions import where
from ..layout.copying import flip
from ..matmul.convolve import Window
from ..matmul.convolve import convolve as cross_correlate
from ..operands import Operand, as_tensor, require_plain
from ..reduce import reduce
from ..window.pad import pad_axes
from ..window.sliding import sliding_window_view

__all__ = ["convolve", "correlate"]

_MAX_TERMS = 1 << 24  # the most products that are in memory at once


def convolve(a: Operand, v: Operand, mode: str = "full") -> Tensor:
    """The convolution of two vectors: wherever they overlap ("full"), as many results as the
    longer has elements ("same"), or only where they overlap completely ("valid").

    >>> gb.convolve([1, 2, 3], [1, -1]).tolist()
    [1, 1, 1, -3]
    """
    require_choice("mode", mode, ("full", "same", "valid"))
    return _convolve(as_tensor(a, v), as_tensor(v, a), mode=mode)


def correlate(a: Operand, v: Operand, mode: str = "valid") -> Tensor:
    """The sums of `a` times the conjugate of `v` as it slides along, with the modes of `convolve`.

    >>> gb.correlate([1, 2, 4], [1, -1]).tolist()
    [-1, -2]
    """
    a, v = as_tensor(a, v), as_tensor(v, a)
    v = v.conj() if v.dtype.kind == "c" else v
    if v.size > a.size:  # NumPy exchanges the two, which moves the middle of "same"
        return flip(convolve(flip(a), v, mode))
    return convolve(a, flip(v), mode)


@planned
def _convolve(a: Tensor, v: Tensor, *, mode: str) -> Tensor:
    require_plain("convolve", a, v)
    if max(a.ndim, v.ndim) > 1 or not a.size or not v.size:
        raise ArgumentError(f"the shapes are {a.shape} and {v.shape}; give two non-empty vectors")
    dtype = result_type(a, v)
    v, a = sorted((as_dtype(x.reshape(-1), dtype) for x in (v, a)), key=len)
    taps, reach = v[::-1], len(v) - 1
    before, after = {"full": (reach, reach), "same": (len(v) // 2, reach // 2), "valid": (0, 0)}[
        mode
    ]
    if dtype.kind != "f":
        out = allocate((before + len(a) + after - reach,), dtype)
        return _sum_windows(a, taps, (before, after), out)
    window = Window(len(v), 1, 1, before, after)
    out = cross_correlate(a[None, None], taps[None, None], None, None, [window], groups=1)[0, 0]
    # That kernel pads with zeros, and an infinite or NaN tap times zero is NaN. NumPy leaves those
    # terms out, so the results at both ends are computed again without them.
    if before:
        _sum_windows(a[:reach], taps, (before, 0), out[:before])
    if after:
        _sum_windows(a[-reach:], taps, (0, after), out[-after:])
    return out


@fused
def _sum_windows(a: Tensor, taps: Tensor, pads: tuple[int, int], out: Tensor) -> Tensor:
    """Write to `out` the dot product of the taps with each window of the padded `a`.

    Terms that lie in the padding are left out, rather than multiplied by zero.
    """
    if a.dtype.kind == "f":
        a, taps = widened(a), widened(taps)
    windows = sliding_window_view(pad_axes(a, pads=(pads,)), len(taps))
    places = counting_from(-pads[0], len(taps) - pads[0])
    rows = max(_MAX_TERMS // len(taps), 1)
    for start in range(0, len(out), rows):
        terms = windows[start : start + rows] * taps
        if a.dtype.kind in "fc" and any(pads):
            starts = counting_from(start, start + len(terms))[:, None]
            inside = formula("a + b >= 0 && a + b < c", starts, places, len(a), dtype=BOOL)
            terms = where(inside, terms, 0)
        out[start : start + rows] = reduce.sum(terms, 1)
    return out
