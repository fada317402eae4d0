"""Scans, selection, gathers, histograms, sorts and top-k, beside PyTorch and CuPy."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb

from .harness import Call, Rows, Work, cuda, optional, sample, scaled, to_cuda

_Program = Callable[..., Any]


def _work(
    program: _Program, arrays: list[NDArray[Any]], target: float, in_torch: _Program, **options: Any
) -> Work:
    """`program` takes NumPy, CuPy or this library, and then its operands. PyTorch has its own."""
    peers: dict[str, Call] = {"NumPy": partial(program, np, *arrays)}
    if cuda():
        peers = {"PyTorch": partial(in_torch, *to_cuda(*arrays))}
        if cupy := optional("cupy"):
            peers["CuPy"] = partial(program, cupy, *map(cupy.asarray, arrays))
    if "expected" not in options:
        options |= {"expected": program(np, *arrays), "rtol": 0}
    ours = partial(program, gb, *map(gb.asarray, arrays))
    return Work(ours, peers=peers, targets={"PyTorch": target, "CuPy": target}, **options)


def _scan() -> Work:
    a = np.abs(sample(scaled(1 << 25)))
    expected = a.cumsum(dtype=np.float64)
    return _work(
        lambda xp, x: xp.cumsum(x),
        [a],
        0.8,
        lambda x: x.cumsum(0),
        expected=expected,
        nbytes=2 * a.nbytes,
    )


def _selection() -> Work:
    a = sample(scaled(1 << 25))
    return _work(lambda _, x, mask: x[mask], [a, a > 0], 0.8, lambda x, mask: x[mask])


def _gather() -> Work:
    a = sample(scaled(1 << 25))
    indices = np.random.default_rng(1).integers(0, a.size, a.size, np.int32)
    return _work(lambda _, x, at: x[at], [a, indices], 0.8, lambda x, at: x.index_select(0, at))


def _histogram() -> Work:
    a = sample(scaled(1 << 25))
    return _work(
        lambda xp, x: xp.histogram(x, 256, (-1, 1))[0], [a], 0.8, lambda x: x.histc(256, -1, 1)
    )


def _sort() -> Work:
    return _work(lambda xp, x: xp.sort(x), [sample(scaled(1 << 24))], 0.5, lambda x: x.sort())


def _argsort() -> Work:
    a = sample(scaled(1 << 24))
    return _work(
        lambda xp, x: xp.argsort(x, kind="stable"), [a], 0.5, lambda x: x.argsort(stable=True)
    )


def _top(k: int) -> Work:
    def program(xp: Any, x: Any) -> Any:
        """NumPy and CuPy have no top-k, so they partition, and sort only those."""
        if xp is gb:
            return gb.topk(x, k)[0]
        return xp.sort(xp.partition(x, -k)[:, -k:])[:, ::-1]

    return _work(program, [sample((scaled(512), 50_000))], 0.5, lambda x: x.topk(k))


def rows() -> Rows:
    return {
        "cumulative sum of 32M": _scan,
        "boolean selection of 32M": _selection,
        "gather of 32M": _gather,
        "histogram of 32M": _histogram,
        "sort of 16M": _sort,
        "argsort of 16M": _argsort,
        **{f"top {k} of 512 rows of 50,000": partial(_top, k) for k in (5, 50)},
    }
