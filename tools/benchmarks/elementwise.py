"""Multiplication, addition, quantized arithmetic, and a fused expression."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import gles_backend as gb

from .harness import COPY, Call, Rows, Work, compiled, cuda, sample, scaled, to_cuda

TRAFFIC = 384 << 20  # bytes that a call touches, well past any cache


def peer_with_out(name: str, a: Any, b: Any, in_place: bool = False) -> dict[str, Call]:
    """The same call with `out=`, in PyTorch on a GPU and else in NumPy."""
    library, label = (cuda(), "PyTorch") if cuda() else (np, "NumPy")
    a, b = to_cuda(a, b) if cuda() else (a.copy(), b)
    return {
        label: partial(getattr(library, name), a, b, out=a if in_place else library.empty_like(a))
    }


def multiply(count: int, dtype: str = "float32", target: float = 0.85) -> Work:
    a, b = (sample(scaled(count), dtype, seed) for seed in (0, 1))
    x, y, out = gb.asarray(a), gb.asarray(b), gb.empty_like(a)
    return Work(
        lambda: gb.pixelwise_mul(x, y, 0.5, out=out),
        (a.astype(np.float32) * b * 0.5).astype(dtype),
        peer_with_out("multiply", a, b),
        {"PyTorch": target},
        nbytes=3 * a.nbytes,
        rtol=0,
        extra_bytes=0,
    )


def _multiply_integers(dtype: str, scale: float, overflow: str) -> Work:
    """PyTorch has no scale and does not saturate, so it does less."""
    count = scaled(TRAFFIC // 3 // np.dtype(dtype).itemsize) + 1
    a, b = (sample(count, dtype, seed) for seed in (0, 1))
    x, y, out = gb.asarray(a), gb.asarray(b), gb.empty_like(a)
    ends, limits = np.s_[-(1 << 20) :], np.iinfo(dtype)
    exact = np.trunc(a[ends].astype(np.float64) * b[ends] / round(1 / scale)).astype(np.int64)
    return Work(
        lambda: gb.pixelwise_mul(x, y, scale, overflow=overflow, out=out),
        (exact.clip(limits.min, limits.max) if overflow == "saturate" else exact).astype(dtype),
        peer_with_out("multiply", a, b),
        {"PyTorch": 0.93},
        nbytes=3 * a.nbytes,
        rtol=0,
        part=ends,
    )


def _add(dtype: str, in_place: bool = False) -> Work:
    count = scaled(TRAFFIC // 3 // np.dtype(dtype).itemsize)
    a, b = (sample(count, dtype, seed) for seed in (0, 1))
    x, y = gb.asarray(a), gb.asarray(b)
    out = x if in_place else gb.empty_like(a)
    peers = peer_with_out("add", a, b, in_place)
    return Work(
        lambda: gb.add(x, y, out=out), a + b, peers, {"PyTorch": 0.9}, 3 * a.nbytes, 0, 0, 0
    )


def _add_per_channel(side: int) -> Work:
    a, b = sample((scaled(64), 192, side, side)), sample((192, 1, 1), seed=1)
    x, y, out = gb.asarray(a), gb.asarray(b), gb.empty_like(a)
    peers = peer_with_out("add", a, b)
    return Work(
        lambda: gb.add(x, y, out=out), a + b, peers, {"PyTorch": 0.9}, 2 * a.nbytes, 0, 0, 0
    )


def _quantized(name: str) -> Work:
    a, b = (sample(scaled(TRAFFIC // 3), "uint8", seed) for seed in (0, 1))
    x, y = gb.asarray(a, quant=gb.Quant(0.02, 120)), gb.asarray(b, quant=gb.Quant(0.03, 135))
    out = gb.empty_like(a, quant=gb.Quant(0.07, 128))
    codes = np.arange(256)
    real = getattr(np, name)((codes[:, None] - 120) * 0.02, (codes - 135) * 0.03)
    table = np.clip(np.rint(real / 0.07) + 128, 0, 255).astype(np.uint8)
    call = partial(getattr(gb, name), x, y, out=out)
    return Work(call, table[a, b], {}, {COPY: 0.8}, 3 * a.nbytes, rtol=0, atol=1)


def _expression() -> Work:
    def formula(a: Any, b: Any, c: Any, d: Any) -> Any:
        return a * b + c * d

    arrays = [sample(scaled(TRAFFIC // 20), seed=seed) for seed in range(4)]
    a, b, c, d = map(gb.asarray, arrays)
    peers: dict[str, Call] = {"NumPy": partial(formula, *arrays)}
    if cuda():
        tensors = to_cuda(*arrays)
        peers = {
            "PyTorch": partial(formula, *tensors),
            "torch.compile": partial(compiled(formula), *tensors),
        }
    return Work(
        lambda: gb.elementwise("a * b + c * d", a=a, b=b, c=c, d=d),
        formula(*arrays),
        peers,
        {"PyTorch": 1.6, "torch.compile": 0.9},
        nbytes=5 * arrays[0].nbytes,
        atol=1e-6,
    )


def rows() -> Rows:
    floats = ("float32", "float16")
    return {
        **{f"multiply, 32M {dtype}": partial(multiply, 32 << 20, dtype, 0.93) for dtype in floats},
        **{f"multiply, {n}M float32": partial(multiply, n << 20) for n in (128, 256)},
        **{
            f"multiply, {dtype} by 1/{n}, {kind}": partial(_multiply_integers, dtype, 1 / n, kind)
            for dtype in ("uint8", "int8", "int16", "int32")
            for n, kind in [(1, "wrap"), (16, "saturate"), (255, "saturate")]
        },
        **{f"add, {dtype}": partial(_add, dtype) for dtype in (*floats, "uint8")},
        "add in place": partial(_add, "float32", in_place=True),
        **{f"add per channel, {n}x{n}": partial(_add_per_channel, n) for n in (56, 55)},
        **{f"quantized {name}": partial(_quantized, name) for name in ("add", "multiply")},
        "elementwise a * b + c * d": _expression,
    }
