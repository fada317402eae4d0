"""NumPy's window functions."""

from __future__ import annotations

import math

from ...gl.device import Device, resolve_device
from ...runtime.fusing import fused
from ...runtime.plan import planned
from ...tensor.dtypes import FLOAT32, INT32
from ...tensor.tensor import Tensor
from ..elementwise.formula import formula
from ..elementwise.maths import sin
from ..layout.generate import sequence
from ..operands import as_integer

__all__ = ["blackman", "hamming", "hanning"]


@planned
@fused
def _window(device: Device, *, count: int, weights: tuple[float, float, float]) -> Tensor:
    """A cosine-sum window, written as a polynomial in sin(pi k / (count - 1))^2.

    Unlike the usual sum of cosines, this does not cancel at the ends. Counting k from the nearer
    end makes the window exactly symmetric.
    """
    places = sequence(device, start=0, step=1, count=max(count, 0), dtype=INT32)
    if count < 2:
        return formula("1.0", places, dtype=FLOAT32)
    step = math.pi / (count - 1)
    sine = sin(formula("float(min(a, b - a)) * c", places, count - 1, step, dtype=FLOAT32))
    return formula("b + a * a * (c + a * a * d)", sine, *weights)


def hanning(M: int, *, device: Device | None = None) -> Tensor:
    """Hann's window of `M` points: a raised cosine whose ends are 0.

    >>> gb.hanning(5).numpy().round(5)
    array([0. , 0.5, 1. , 0.5, 0. ], dtype=float32)
    """
    return _window(resolve_device(device), count=as_integer("M", M), weights=(0.0, 1.0, 0.0))


def hamming(M: int, *, device: Device | None = None) -> Tensor:
    """Hamming's window of `M` points: a raised cosine whose ends are 0.08.

    >>> gb.hamming(5).numpy().round(5)
    array([0.08, 0.54, 1.  , 0.54, 0.08], dtype=float32)
    """
    return _window(resolve_device(device), count=as_integer("M", M), weights=(0.08, 0.92, 0.0))


def blackman(M: int, *, device: Device | None = None) -> Tensor:
    """Blackman's window of `M` points.

    >>> gb.blackman(5).numpy().round(5)
    array([0.  , 0.34, 1.  , 0.34, 0.  ], dtype=float32)
    """
    return _window(resolve_device(device), count=as_integer("M", M), weights=(0.0, 0.36, 0.64))
