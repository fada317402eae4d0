"""Factorizations of stacks of matrices, and a tall least-squares fit, beside PyTorch."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import gles_backend as gb

from .harness import Call, Rows, Work, cuda, sample, scaled, to_cuda

# The part of each result that is unique, and so can be compared.
_UNIQUE = {"eigh": 0, "svd": 1, "lstsq": 0}


def _work(name: str, arrays: list[Any], target: float | None = None) -> Work:
    def call(xp: Any, *operands: Any) -> Any:
        result = getattr(xp.linalg, name)(*operands)
        return result[_UNIQUE[name]] if name in _UNIQUE else result

    peers: dict[str, Call] = {"NumPy": partial(call, np, *arrays)}
    if cuda():
        # cuSOLVER's eigh fails on 100,000 matrices at once.
        most = 16_384 if name == "eigh" else len(arrays[0])
        parts = list(zip(*(x.split(most) for x in to_cuda(*arrays)), strict=True))
        peers = {"PyTorch": lambda: [call(cuda(), *part) for part in parts]}
    return Work(
        partial(call, gb, *map(gb.asarray, arrays)),
        call(np, *(array.astype(np.float64) for array in arrays)),
        peers,
        {"PyTorch": target} if target else {},
        rtol=1e-4,
        atol=1e-5,
    )


def _stack(name: str, count: int, n: int, target: float | None = None) -> Work:
    count = max(scaled(count), 1)
    a = sample((count, n, n))
    if name in ("solve", "inv"):  # none may be singular
        a += (n + 1) * np.eye(n, dtype=np.float32)
    return _work(name, [a, sample((count, n, 1), seed=1)] if name == "solve" else [a], target)


def _fit() -> Work:
    rows = scaled(1 << 20)
    return _work("lstsq", [sample((rows, 8)), sample((rows, 1), seed=1)])


def rows() -> Rows:
    small = ("solve", "inv", "eigh", "svd")
    return {
        **{f"linalg.{f} of 100,000 3x3": partial(_stack, f, 100_000, 3, 2.0) for f in small},
        "linalg.lstsq of 1Mx8": _fit,
        **{f"linalg.{f} of 1000 32x32": partial(_stack, f, 1000, 32) for f in ("solve", "svd")},
        **{f"linalg.{f} of one 128x128": partial(_stack, f, 1, 128) for f in ("solve", "svd")},
    }
