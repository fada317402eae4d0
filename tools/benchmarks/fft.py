"""Fourier transforms, beside cuFFT through PyTorch."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb

from .harness import Call, Rows, Work, cuda, sample, scaled, to_cuda

_POINTS = 1 << 25  # in a batch
_CHECKED = slice(None, None, 97)  # of its transforms


@cache
def _noise() -> NDArray[Any]:
    return sample(2 * scaled(_POINTS))


def _work(name: str, shape: tuple[int, ...], target: float | None) -> Work:
    count = scaled(_POINTS) // math.prod(shape)
    shape = (count, *shape[:-1], shape[-1] // 2 + 1 if name == "irfft" else shape[-1])
    x = (_noise() if name == "rfft" else _noise().view(np.complex64))[: math.prod(shape)]
    x = x.reshape(shape)
    peers: dict[str, Call] = {"NumPy": partial(getattr(np.fft, name), x)}
    if cuda():
        peers = {"PyTorch": partial(getattr(cuda().fft, name), *to_cuda(x))}
    expected = getattr(np.fft, name)(x[_CHECKED])
    return Work(
        partial(getattr(gb.fft, name), gb.asarray(x)),
        expected,
        peers,
        {"PyTorch": target} if target else {},
        nbytes=x.nbytes + count * expected[0].nbytes,
        atol=1e-6 * float(np.abs(expected).max()),
        part=_CHECKED,
    )


def rows() -> Rows:
    aimed = [(name, (1 << n,)) for name in ("fft", "rfft") for n in range(8, 13)]
    others = [("irfft", (1024,)), ("rfft", (400,)), ("fft2", (1024, 1024))]
    others += [("fft", (length,)) for length in (64, 1000, 1009, 1 << 20)]
    return {
        f"batched {name} of {'×'.join(map(str, shape))}": partial(_work, name, shape, target)
        for cases, target in ((aimed, 0.7), (others, None))
        for name, shape in cases
    }
