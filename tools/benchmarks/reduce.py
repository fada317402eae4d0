"""Sums and the transpose."""

from __future__ import annotations

from functools import partial

import numpy as np

import gles_backend as gb

from .harness import Call, Rows, Work, cuda, sample, scaled, to_cuda


def total(axis: int | None, count: int = 10240) -> Work:
    a = sample((scaled(count), 8192))
    x = gb.asarray(a)
    peers: dict[str, Call] = (
        {"PyTorch": partial(cuda().sum, *to_cuda(a), axis)}
        if cuda()
        else {"NumPy": partial(a.sum, axis)}
    )
    expected = np.asarray(a.sum(axis, np.float64))
    # Far tighter than the sum of magnitudes allows, which a missing row would still satisfy.
    atol = 1e-5 * (a.size / expected.size) ** 0.5
    return Work(lambda: gb.sum(x, axis), expected, peers, {"PyTorch": 0.8}, a.nbytes, atol=atol)


def _integer_total(dtype: str) -> Work:
    shape = scaled(10240), 32768 // np.dtype(dtype).itemsize
    a = np.random.default_rng(0).integers(0, 127, shape, dtype)
    x = gb.asarray(a)
    peers: dict[str, Call] = (
        {"PyTorch": partial(cuda().sum, *to_cuda(a))} if cuda() else {"NumPy": a.sum}
    )
    return Work(x.sum, np.asarray(a.sum()), peers, {"PyTorch": 0.8}, a.nbytes, rtol=0)


def _transpose() -> Work:
    a = sample((scaled(5120), 8192))
    x, out = gb.asarray(a), gb.empty(a.shape[::-1])
    peers: dict[str, Call] = {"NumPy": a.T.copy}
    if cuda():
        source, target = to_cuda(a, a.T.copy())
        peers = {"PyTorch": partial(target.copy_, source.T)}
    return Work(
        lambda: gb.transpose(x, out=out), a.T, peers, {"PyTorch": 0.8}, 2 * a.nbytes, rtol=0
    )


def rows() -> Rows:
    axes = {"all axes": None, "the last axis": -1, "the first axis": 0}
    integers = ("uint8", "int16", "int32", "int64")
    return {
        **{f"sum over {name}": partial(total, axis) for name, axis in axes.items()},
        **{f"sum of {dtype}": partial(_integer_total, dtype) for dtype in integers},
        "transpose": _transpose,
    }
