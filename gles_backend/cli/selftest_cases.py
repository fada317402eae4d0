"""What `selftest` runs on the default device. Each case returns its line of the report.

Lengths are odd where they can be, so that the edges of tiles and vectors are tested too.
"""

from __future__ import annotations

import functools
import random
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import gles_backend as gb

from .files import Array

# An operator's name, its result, and NumPy's.
Cases = Iterator[tuple[str, gb.Tensor, Any]]

_TOLERANCES = {"float32": 2e-5, "float16": 2e-3}  # as a share of the largest value
_ENOUGH_SECONDS = 0.1
_SEEDS = (0, 1)


def _random(*shape: int, dtype: str = "float32") -> tuple[gb.Tensor, Array]:
    """A tensor, and its values in float64 for the reference."""
    rng = np.random.default_rng(shape)
    values = rng.integers(0, 256, shape) if "int" in dtype else rng.standard_normal(shape)
    return gb.asarray(values.astype(dtype)), values.astype(dtype).astype(np.float64)


def _windows(x: Array, fill: float = 0) -> Array:
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=fill)
    return sliding_window_view(padded, (3, 3), (2, 3))


def _elementwise() -> Cases:
    (x, a), (y, b) = _random(37, 53), _random(53)
    yield "multiply", gb.pixelwise_mul(x, y, 0.5), a * b * 0.5
    yield "exp", gb.exp(x), np.exp(a)
    x, a = _random(1001, dtype="float16")
    yield "float16 multiply", x * x, a * a
    x, a = _random(1001, dtype="uint8")
    yield "uint8 add", x + x, 2 * a % 256


def _layout() -> Cases:
    x, a = _random(67, 131, dtype="int16")
    yield "transpose", gb.transpose(x), a.T
    yield "concatenate", gb.concatenate([x, x[::-2]]), np.concatenate([a, a[::-2]])


def _reductions() -> Cases:
    x, a = _random(19, 4001)
    yield "sum", gb.sum(x, 1), a.sum(1)
    yield "argmax", gb.argmax(x, 0), a.argmax(0)


def _normalization() -> Cases:
    x, a = _random(2, 13, 5, 7)
    squares = sliding_window_view(np.pad(a * a, [(0, 0), (2, 2), (0, 0), (0, 0)]), 5, 1)
    result = gb.normalization_layer(x, "cross_map", 5, 1.0, 0.75, 2.0)
    yield "normalization_layer", result, a / (2 + squares.mean(-1)) ** 0.75
    x, a = _random(9, 301)
    yield "softmax", gb.nn.softmax(x, -1), np.exp(a) / np.exp(a).sum(-1, keepdims=True)


def _products() -> Cases:
    for dtype in _TOLERANCES:
        (x, a), (y, b) = _random(67, 132, dtype=dtype), _random(132, 76, dtype=dtype)
        yield f"{dtype} matmul", x @ y, a @ b


def _convolutions() -> Cases:
    (x, a), (w, b), (v, c) = _random(1, 16, 19, 21), _random(24, 16, 3, 3), _random(16, 1, 3, 3)
    yield "conv2d", gb.nn.conv2d(x, w, padding=1), np.einsum("nchwij,ocij->nohw", _windows(a), b)
    expected = np.einsum("nchwij,cij->nchw", _windows(a), c[:, 0])
    yield "depthwise conv2d", gb.nn.conv2d(x, v, padding=1, groups=16), expected


def _pooling() -> Cases:
    x, a = _random(2, 3, 17, 23)
    expected = _windows(a, -np.inf).max((-1, -2))[..., ::2, ::2]
    yield "max_pool2d", gb.nn.max_pool2d(x, 3, 2, 1), expected


def _indexing() -> Cases:
    (table, a), (rows, b) = _random(256, 33), _random(45, dtype="int32")
    yield "embedding", gb.nn.embedding(rows, table), a[b.astype(int)]


def random_program(seed: int, xp: Any, *inputs: Any) -> Any:
    """A chain of formulas, in the array namespace `xp`. No step magnifies an error much."""
    pick, values = random.Random(seed), list(inputs)
    steps: list[Callable[[Any, Any], Any]] = [
        lambda a, b: xp.tanh(a) * xp.tanh(b),
        lambda a, b: xp.tanh(a + b),
        lambda a, b: xp.arctan(a) - 0.5 * b,
        lambda a, b: xp.arcsinh(xp.maximum(a, b)),
        lambda a, b: a / (1 + xp.exp(-b)),
        lambda a, b: xp.expm1(-abs(a)) + xp.sin(b),
        lambda a, b: xp.log1p(a * a) - xp.sqrt(1 + b * b),
        lambda a, b: xp.copysign(a, pick.choice(inputs)),
        lambda a, b: xp.where(pick.choice(inputs) > 0, a, b),
        lambda a, b: a - xp.max(b, axis=-1, keepdims=True) / 4,
    ]
    for _ in range(pick.randrange(4, 20)):
        values.append(pick.choice(steps)(values[-1], pick.choice(values)))
    return xp.stack(values[-pick.randrange(1, 5) :], axis=pick.choice([0, -1]))


def fused(seed: int) -> tuple[gb.Tensor, Array]:
    """The result of `random_program` under jit, and NumPy's in float64."""
    x, a = _random(3, 5, 9 + seed % 8)

    def program(xp: Any, rows: Any) -> Any:
        return random_program(seed, xp, rows[0], rows[1], rows[2, ::-1])

    on_device: Callable[[gb.Tensor], gb.Tensor] = gb.jit(lambda rows: program(gb, rows))
    return on_device(x), program(np, a)


def _fusion() -> Cases:
    for seed in _SEEDS:
        yield f"random program {seed}", *fused(seed)


def _kernels() -> Cases:
    (x, a), y = _random(3, 5, 7), gb.empty((3, 5, 7))
    gb.Kernel("first.cs").run(src=x, dst=y, gain=1.5)
    yield "Kernel", y, a * 1.5
    gb.Kernel("first.cs", check=True).run(src=x, dst=y, gain=-2.0)
    yield "checked Kernel", y, a * -2


def _check(cases: Callable[[], Cases]) -> str:
    names = []
    for name, tensor, expected in cases():
        error = np.abs(tensor.numpy() - expected).max() / np.abs(expected).max()
        allowed = _TOLERANCES.get(tensor.dtype.name, 0)
        if not error <= allowed:
            raise AssertionError(f"{name} is {error:.1e} from NumPy, where {allowed:g} is allowed")
        names.append(name)
    return f"ok: {', '.join(names)}"


def _seconds(work: Callable[[], object]) -> float:
    """The time of one call, from a batch that lasts long enough for a GPU to raise its clocks."""
    work()  # which compiles
    gb.synchronize()
    count = 1
    while True:
        start = time.perf_counter()
        for _ in range(count):
            work()
        gb.synchronize()
        if (seconds := time.perf_counter() - start) > _ENOUGH_SECONDS:
            return seconds / count
        count *= 2


def _at_full_size(sizes: tuple[int, ...], time_at: Callable[[int], float]) -> tuple[int, float]:
    """The first size that keeps the device busy, or else the last, and its time."""
    for size in sizes:
        if (seconds := time_at(size)) > _ENOUGH_SECONDS / 5:
            break
    return size, seconds


def _bandwidth() -> str:
    def time_at(mebibytes: int) -> float:
        x, y = gb.zeros(mebibytes << 18), gb.empty(mebibytes << 18)
        return _seconds(lambda: gb.multiply(x, 2.0, out=y))

    mebibytes, seconds = _at_full_size((4, 16, 64), time_at)
    return f"{2 * (mebibytes << 20) / seconds / 1e9:.4g} GB/s, scaling {mebibytes} MiB of float32"


def _arithmetic() -> str:
    def time_at(side: int) -> float:
        x = gb.full((side, side), 0.5)
        return _seconds(lambda: x @ x)

    side, seconds = _at_full_size((128, 256, 512, 1024, 2048), time_at)
    return f"{2 * side**3 / seconds / 1e9:.5g} GFLOP/s, multiplying {side}x{side} float32 matrices"


CHECKS: dict[str, Callable[[], str]] = {
    cases.__name__.lstrip("_"): functools.partial(_check, cases)
    for cases in (
        _elementwise, _layout, _reductions, _normalization, _products, _convolutions, _pooling,
        _indexing, _fusion, _kernels,
    )
}  # fmt: skip
MEASUREMENTS: dict[str, Callable[[], str]] = {"bandwidth": _bandwidth, "arithmetic": _arithmetic}
