"""Matrix products."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import gles_backend as gb

from .harness import CUBLAS, Call, Rows, Work, cuda, sample, scaled, to_cuda


def product(rows: int, inner: int, columns: int, target: float, is_linear: bool = False) -> Work:
    """A length of 1 makes a vector. A linear layer holds its right matrix transposed."""
    if gb.default_device().is_software:
        rows, inner, columns = (max(length // 8, 1) for length in (rows, inner, columns))
    a = sample((rows, inner) if rows > 1 else inner)
    b = sample((columns, inner) if is_linear or columns == 1 else (inner, columns), seed=1)
    b = b[0] if columns == 1 else b

    def arranged(left: Any, right: Any) -> tuple[Any, Any]:
        return left, right.T if is_linear else right

    expected = np.matmul(*arranged(a.astype(np.float64), b))
    peers: dict[str, Call] = {"NumPy": partial(np.matmul, *arranged(a, b))}
    if cuda():
        peers = {CUBLAS: partial(cuda().matmul, *arranged(*to_cuda(a, b)))}
    ours = partial(gb.matmul, *arranged(gb.asarray(a), gb.asarray(b)))
    nbytes = a.nbytes + b.nbytes if min(rows, columns) <= 8 else 0
    # Far tighter than the sum of magnitudes allows, which a missing term might still satisfy.
    return Work(ours, expected, peers, {CUBLAS: target}, nbytes, atol=1e-5 * inner**0.5)


def _scores() -> Work:
    """Short sums and rows that are no whole vectors, as in a vision transformer's attention."""
    a, b = (sample((scaled(96), 197, 64), seed=seed) for seed in (0, 1))
    left, right = gb.asarray(a), gb.asarray(b).mT
    peers: dict[str, Call] = {"NumPy": partial(np.matmul, a, b.swapaxes(1, 2))}
    if cuda():
        theirs = to_cuda(a, b)
        peers = {CUBLAS: partial(cuda().matmul, theirs[0], theirs[1].mT)}
    expected = a.astype(np.float64) @ b.swapaxes(1, 2)
    return Work(partial(gb.matmul, left, right), expected, peers, {CUBLAS: 0.7}, atol=1e-5)


def _beside_tensor_cores() -> Work:
    """They round the factors to 11 bits, and GL cannot use them."""
    work = product(4096, 4096, 4096, 0)
    a, b = to_cuda(sample((4096, 4096)), sample((4096, 4096), seed=1))

    def in_tf32() -> None:
        cuda().backends.cuda.matmul.allow_tf32 = True
        cuda().matmul(a, b)
        cuda().backends.cuda.matmul.allow_tf32 = False

    in_halves = partial(cuda().matmul, a.half(), b.half())
    return replace(work, peers={"cuBLAS, TF32": in_tf32, "cuBLAS, float16": in_halves})


def rows() -> Rows:
    return {
        **({"tensor cores, matmul 4096^3": _beside_tensor_cores} if cuda() else {}),
        "matmul 4096^3": partial(product, 4096, 4096, 4096, 0.85),
        "matmul 1024^3": partial(product, 1024, 1024, 1024, 0.7),
        "matmul 1000x999x1001": partial(product, 1000, 999, 1001, 0.7),
        "matmul 4000x4001x3999": partial(product, 4000, 4001, 3999, 0),
        "matmul 4096^3, right transposed": partial(product, 4096, 4096, 4096, 0.75, True),
        "matmul 128x384x1536, right transposed": partial(product, 128, 384, 1536, 0, True),
        "matmul 8x4096x4096, right transposed": partial(product, 8, 4096, 4096, 0, True),
        "matmul 16x4096x4096, right transposed": partial(product, 16, 4096, 4096, 0, True),
        "matmul 24x4096x4096, right transposed": partial(product, 24, 4096, 4096, 0, True),
        "matmul 48x4096x4096, right transposed": partial(product, 48, 4096, 4096, 0, True),
        "matmul, 96 of 197x64x197": _scores,
        "matmul, 4096^2 times a vector": partial(product, 4096, 4096, 1, 0.85),
        "matmul, 8192^2 times a vector": partial(product, 8192, 8192, 1, 0.85),
        "matmul, a vector times 8192^2": partial(product, 1, 8192, 8192, 0.85),
    }
