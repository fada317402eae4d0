"""Softmax, layer norm and the pooling layers of a ResNet."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb

from .harness import Call, Rows, Work, cuda, optional, sample, scaled, to_cuda

_TARGET = {"PyTorch": 0.9}


def _calls(name: str, *arguments: Any) -> tuple[Call, dict[str, Call]]:
    """Our function of that name, and PyTorch's on the same kind of device."""

    def bound(module: Any, place: Any) -> Call:
        placed = [place(a) if isinstance(a, np.ndarray) else a for a in arguments]
        return partial(getattr(module, name), *placed)

    peers = {}
    if cuda():
        peers["PyTorch"] = bound(cuda().nn.functional, lambda a: to_cuda(a)[0])
    elif torch := optional("torch"):
        peers["PyTorch on the CPU"] = bound(torch.nn.functional, torch.from_numpy)
    return bound(gb.nn, gb.asarray), peers


def _row_work(name: str, a: NDArray[Any], expected: NDArray[Any], *arguments: Any) -> Work:
    ours, peers = _calls(name, a, *arguments)
    rtol = 1e-5 if a.dtype == np.float32 else 2**-10
    atol = 2**-24 * (a.dtype == np.float16) if name == "softmax" else 1e-6
    return Work(ours, expected, peers, _TARGET, 2 * a.nbytes, rtol, atol)


def softmax(count: int, length: int, dtype: str) -> Work:
    a = 4 * sample((scaled(count), length), dtype)
    terms = np.exp(a, dtype=np.float64)
    return _row_work("softmax", a, terms / terms.sum(1, keepdims=True), -1)


def _layer_norm(count: int, length: int, dtype: str) -> Work:
    a, (weight, bias) = sample((scaled(count), length), dtype), sample((2, length), dtype, 1)
    deviations = a - a.mean(1, np.float64, keepdims=True)
    expected = deviations / np.sqrt(deviations.var(1, keepdims=True) + 1e-5) * weight + bias
    return _row_work("layer_norm", a, expected, (length,), weight, bias)


def _max_pool(batch: int) -> Work:
    a = sample((batch, 64, 112, 112))
    padded = np.pad(a, [(0, 0), (0, 0), (1, 1), (1, 1)], "edge")
    taps = [padded[..., y : y + 112 : 2, x : x + 112 : 2] for y in range(3) for x in range(3)]
    ours, peers = _calls("max_pool2d", a, 3, 2, 1)
    return Work(ours, np.max(taps, 0), peers, rtol=0)


def _global_average(batch: int) -> Work:
    a = sample((batch, 2048, 7, 7))
    ours, peers = _calls("adaptive_avg_pool2d", a, 1)
    return Work(ours, a.mean((2, 3), np.float64, keepdims=True), peers, atol=1e-6)


def rows() -> Rows:
    along_rows = {"softmax": softmax, "layer norm": _layer_norm}
    pools = {"3x3 max pool": _max_pool, "global average pool": _global_average}
    return {
        **{
            f"{name} {shape} {dtype}": partial(make, *shape, dtype)
            for name, make in along_rows.items()
            for shape in [(8192, 4096), (262144, 128)]
            for dtype in ("float32", "float16")
        },
        **{
            f"{name}, batch {batch}": partial(make, batch)
            for name, make in pools.items()
            for batch in (1, 32)
        },
    }
