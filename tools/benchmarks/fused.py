"""Jitted programs, beside the same code in CuPy, eager PyTorch and torch.compile."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb

from .harness import (
    OURS,
    Call,
    Rows,
    Work,
    compiled,
    cuda,
    optional,
    sample,
    scaled,
    to_cuda,
    traced,
)

_TARGETS = {"CuPy": 3.0, "torch.compile": 0.9}


def stencil(xp: Any, u: Any) -> Any:
    middle = u[1:-1, 1:-1]
    return middle + 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * middle)


def gated_rms_norm(xp: Any, x: Any, gate: Any, weight: Any) -> Any:
    return x / xp.sqrt((x * x).mean(-1)[:, None] + 1e-6) * weight * (gate / (1 + xp.exp(-gate)))


def nv12(xp: Any, luma: Any, chroma: Any, mean: Any, deviation: Any) -> Any:
    """To planes of RGB, by BT.601."""
    height, width = luma.shape
    spread = xp.broadcast_to(chroma[:, None, :, None], (height // 2, 2, width // 2, 2, 2))
    colour = xp.asarray(spread.reshape(height, width, 2), dtype=xp.float32) - 128
    y, u, v = 1.164 * (xp.asarray(luma, dtype=xp.float32) - 16), colour[..., 0], colour[..., 1]
    rgb = xp.stack([y + 1.596 * v, y - 0.392 * u - 0.813 * v, y + 2.017 * u])
    return (rgb.clip(0, 255) / 255 - mean) / deviation


def black_scholes(xp: Any, price: Any, strike: Any, years: Any) -> Any:
    """The price of a call. NumPy has no erf, so the distribution is Abramowitz and Stegun's."""

    def normal(x: Any) -> Any:
        t = 1 / (1 + 0.2316419 * abs(x))
        series = 1.781477937 + t * (-1.821255978 + t * 1.330274429)
        tail = (
            0.39894228 * xp.exp(-0.5 * x * x) * t * (0.31938153 + t * (-0.356563782 + t * series))
        )
        return xp.where(x > 0, 1 - tail, tail)

    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    return price * normal(d1) - strike * xp.exp(-rate * years) * normal(d1 - spread)


def twenty(xp: Any, x: Any, y: Any) -> Any:
    for _ in range(5):
        x = xp.maximum(x * y + 1, y) - 0.5
    return x


def _work(program: Callable[..., Any], *arrays: NDArray[Any], is_small: bool = False) -> Work:
    """`program` takes NumPy, CuPy, PyTorch or this library, and then its operands."""
    tensors = [gb.asarray(array) for array in arrays]
    peers: dict[str, Call] = {"NumPy": partial(program, np, *arrays)}
    if torch := cuda():
        peers = {"PyTorch": partial(program, torch, *to_cuda(*arrays))}
        if not is_small:
            peers["torch.compile"] = partial(compiled(partial(program, torch)), *to_cuda(*arrays))
        if cupy := optional("cupy"):
            peers["CuPy"] = partial(program, cupy, *map(cupy.asarray, arrays))
    expected, function = program(np, *arrays), partial(program, gb)
    forms: dict[str, Callable[..., Any]] = {
        "jit": gb.jit(function),
        "jit with side effects": traced(function),
        "Program": gb.record(function, *tensors),
    }
    ours = forms.pop("Program" if is_small else "jit")
    peers |= {f"{OURS}, {name}": partial(form, *tensors) for name, form in forms.items()}
    return Work(
        partial(ours, *tensors),
        expected,
        peers,
        {"PyTorch": 4.0} if is_small else _TARGETS,
        nbytes=0 if is_small else expected.nbytes + sum(array.nbytes for array in arrays),
        atol=1e-5 * float(abs(expected).max()),
        extra_bytes=None if is_small else expected.nbytes + (2 << 20),  # the pool rounds up
    )


def _gated_rms_norm() -> Work:
    shape = (scaled(8192), 4096)
    return _work(gated_rms_norm, sample(shape), sample(shape, seed=1), sample(4096, seed=2))


def _nv12() -> Work:
    height, width = scaled(2160) // 2 * 2, 3840
    planes = sample((height, width), "uint8"), sample((height // 2, width // 2, 2), "uint8", 1)
    moments = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
    return _work(nv12, *planes, *moments[..., None, None])


def _black_scholes() -> Work:
    price, strike, years = (sample(scaled(1 << 24), seed=seed) for seed in range(3))
    return _work(black_scholes, 20 + 10 * price, 20 + 10 * strike, 2 + years)


def rows() -> Rows:
    return {
        "jit: five-point stencil at 4096²": lambda: _work(stencil, sample((scaled(4096), 4096))),
        "jit: RMS norm with a gate, 8192 × 4096": _gated_rms_norm,
        "jit: NV12 to normalized RGB at 4K": _nv12,
        "jit: Black-Scholes of 16M": _black_scholes,
        "Program: 20 operators on 64 elements": lambda: _work(
            twenty, sample(64), sample(64, seed=1), is_small=True
        ),
    }
