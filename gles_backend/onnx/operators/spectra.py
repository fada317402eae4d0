"""Fourier transforms, for which ONNX holds a complex number as a last axis of two floats."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import fft
from ...errors import ArgumentError
from ...ops.axes import has_vectors, resolve_axis
from ...ops.elementwise.formula import as_dtype, constant, formula, positions, widened
from ...ops.window.sliding import sliding_window_view
from ...tensor.dtypes import COMPLEX64, FLOAT32, DType
from ...tensor.layout import as_shape
from ...tensor.tensor import Tensor
from .table import operator


def _scalar(value: Any) -> Any:
    """Exporters write a scalar input as a vector of one, too."""
    return np.asarray(value).item()


def _as_numbers(x: Tensor) -> Tensor:
    if x.ndim < 2 or x.shape[-1] not in (1, 2):
        raise ArgumentError(
            f"the signal has shape {x.shape}; give a last axis of 1 for real numbers, or of 2"
        )
    x = widened(x)
    if x.shape[-1] == 2:
        x = (x if has_vectors(x, width=2) else x.copy()).view(COMPLEX64)
    return x[..., 0]


def _as_floats(x: Tensor, dtype: DType) -> Tensor:
    return as_dtype(x.reshape(-1).view(FLOAT32).reshape(*x.shape, x.dtype.itemsize // 4), dtype)


@operator("DFT", host=["dft_length", "axis"], folds=False, floats=True)
def dft(
    x: Tensor, dft_length: Any = None, axis: Any = -2, *, inverse: int, onesided: int
) -> Tensor:
    numbers, axis = _as_numbers(x), resolve_axis(-2 if axis is None else _scalar(axis), x.ndim)
    if axis == numbers.ndim:
        raise ArgumentError("axis is the last, which holds real and imaginary parts; give another")
    transform = ((fft.fft, fft.ifft), (fft.rfft, fft.irfft))[bool(onesided)][bool(inverse)]
    return _as_floats(transform(numbers, _scalar(dft_length), axis), x.dtype)


@operator("STFT", host=["frame_step", "frame_length"], folds=False, floats=True)
def stft(
    x: Tensor,
    frame_step: Any,
    window: Tensor | None = None,
    frame_length: Any = None,
    *,
    onesided: int,
) -> Tensor:
    # PyTorch's exporter leaves out the last axis of a real signal, which ONNX Runtime accepts.
    signal = widened(x) if x.ndim == 2 else _as_numbers(x)
    step, length = _scalar(frame_step), _scalar(frame_length)
    if length is None:
        length = signal.shape[-1] if window is None else window.size
    if signal.ndim != 2 or step < 1 or (window is not None and window.shape != (length,)):
        raise ArgumentError(
            f"the signal has shape {x.shape}, frame_step is {step} and frame_length {length}; give "
            "(batch, samples, 1 or 2), a positive step, and a window as long as a frame"
        )
    frames = sliding_window_view(signal, length, 1)[:, ::step]
    frames = frames if window is None else frames * window
    return _as_floats(fft.rfft(frames) if onesided else fft.fft(frames), x.dtype)


@operator(
    "MelWeightMatrix",
    host=["bands", "dft_length", "rate", "lowest", "highest"],
    folds=False,
    ignores=["output_datatype"],
)
def mel_weight_matrix(
    bands: Any, dft_length: Any, rate: Any, lowest: Any, highest: Any, *, result_dtype: DType
) -> Tensor:
    """Triangles whose corners are whole bins, evenly spaced in mels."""
    bands, length, rate, *edges = map(_scalar, (bands, dft_length, rate, lowest, highest))
    shape = as_shape((length // 2 + 1, bands))
    if rate <= 0 or not all(0 <= (length + 1) * edge // rate < shape[0] for edge in edges):
        raise ArgumentError(f"the edges are {edges} Hz; keep them within half the rate of {rate}")
    low, high = np.log1p(np.divide(edges, 700))
    mels = np.linspace(low, high, bands + 2, endpoint=False)
    hertz = np.concatenate([edges[:1], 700 * np.expm1(mels[1:])])
    corners = constant(((length + 1) * hertz // rate).astype(np.int32))
    sides = "a < c ? float(a - b) / float(max(c - b, 1)) : float(d - a) / float(max(d - c, 1))"
    triangles = formula(
        f"a == c ? 1.0 : max({sides}, 0.0)",
        *(positions(shape, 0), corners[:-2], corners[1:-1], corners[2:]),
        dtype=FLOAT32,
    )
    return as_dtype(triangles, result_dtype)
