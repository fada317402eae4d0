"""Local response normalization of each kind, on aligned and unaligned planes."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb

from .cases import Sizes
from .harness import COPY, Call, Rows, Work, compiled, cuda, optional, sample, to_cuda
from .onnx_runtime import Graph

ALPHA = 5.0
_SHAPES = {"56x56": (64, 192, 56, 56), "55x55": (128, 96, 55, 55)}
_LEAST_TRAFFIC = 200_000_000  # bytes, well past the cache
_AXES = {"cross_map": (1,), "in_map_1d": (3,), "in_map_2d": (3, 2)}
_COMPILED, _BY_SLICES = "torch.compile", "torch.compile, by slices"


@dataclass(frozen=True)
class Case:
    kind: str = "cross_map"
    size: int = 5
    beta: float = 0.75
    dtype: str = "float32"

    def base(self, x: Any, pad: Any) -> Any:
        """kappa + coeff * S, as a sum of slices. `pad` takes NumPy's list of sides."""
        axes, total = _AXES[self.kind], x * x
        total = pad(total, [(self.size // 2 * (axis in axes),) * 2 for axis in range(4)])
        for axis in axes:
            keys = ((*[slice(None)] * axis, slice(k, k + x.shape[axis])) for k in range(self.size))
            total = sum([total[key] for key in keys])
        return 1 + ALPHA / self.size ** len(axes) * total

    def in_numpy(self, x: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(x / self.base(x, np.pad) ** self.beta)


def _numpy_in_cache(x: NDArray[Any]) -> NDArray[Any]:
    """The usual case, an image at a time so that temporaries stay in the cache, and in place."""
    result = np.empty_like(x)
    for image, total in zip(x, result, strict=True):
        squares = image * image
        total[...] = squares
        for shift in (1, 2):
            total[shift:] += squares[:-shift]
            total[:-shift] += squares[shift:]
        total *= ALPHA / 5
        total += 1
        np.sqrt(total, out=total)
        total *= np.sqrt(total, out=squares)
        np.divide(image, total, out=total)
    return result


def _torch_peers(case: Case, x: NDArray[Any], compiles: bool) -> dict[str, Call]:
    torch, (tensor,) = cuda(), to_cuda(x)
    functional = torch.nn.functional

    def library(x: Any) -> Any:
        if case.kind == "cross_map":
            return functional.local_response_norm(x, case.size, ALPHA, case.beta)
        height = case.size if case.kind == "in_map_2d" else 1
        mean = functional.avg_pool2d(x * x, (height, case.size), 1, (height // 2, case.size // 2))
        return x / (1 + ALPHA * mean) ** case.beta

    def by_slices(x: Any) -> Any:
        wide = x.float()
        base = case.base(wide, lambda t, sides: functional.pad(t, sum(sides[::-1], ())))
        if case.beta == 0.75:
            root = torch.rsqrt(base)
            return (wide * root * root.sqrt()).to(x.dtype)
        return (wide * torch.exp2(-case.beta * torch.log2(base))).to(x.dtype)

    peers: dict[str, Call] = {"PyTorch": partial(library, tensor)}
    if compiles:
        peers[_COMPILED] = partial(compiled(library), tensor)
        peers[_BY_SLICES] = partial(torch.compile(by_slices, dynamic=False), tensor)
    return peers


def _cpu_peers(case: Case, x: NDArray[Any]) -> dict[str, Call]:
    peers: dict[str, Call] = {"NumPy": partial(case.in_numpy, x)}
    if case == Case():
        peers["NumPy, in cache"] = partial(_numpy_in_cache, x)
        if optional("onnx") and optional("onnxruntime"):
            graph = Graph()
            y = graph.add("LRN", "x", size=case.size, alpha=ALPHA, beta=case.beta)
            peers["ONNX Runtime"] = graph.in_onnx_runtime(x, y)
    return peers


def normalize(
    case: Case, shape: tuple[int, ...], targets: dict[str, float], either: bool = False
) -> Work:
    """Only a row with a target beside torch.compile waits for it."""
    x = sample(shape, case.dtype)
    tensor, ends = gb.asarray(x), np.s_[:: max(len(x) - 1, 1)]
    is_half = case.dtype == "float16"
    return Work(
        lambda: gb.normalization_layer(tensor, case.kind, case.size, ALPHA, case.beta),
        case.in_numpy(x[ends].astype(np.float64)),
        _torch_peers(case, x, _COMPILED in targets) if cuda() else _cpu_peers(case, x),
        targets,
        nbytes=2 * x.nbytes,
        rtol=2**-10 if is_half else 1e-5,
        atol=2**-24 * is_half,
        extra_bytes=x.nbytes,
        part=ends,
        either=either,
    )


def rows() -> Rows:
    if gb.default_device().is_software:
        targets = {"NumPy": 1.3, "ONNX Runtime": 2}
        return {
            "cross_map 5, float32, 56x56": partial(normalize, Case(), (16, 96, 56, 56), targets)
        }
    usual = {"56x56": {_COMPILED: 1.3, "PyTorch": 10, COPY: 0.85}, "55x55": {_COMPILED: 1.5}}
    made: Rows = {
        f"cross_map 5, float32, {plane}": partial(normalize, Case(), shape, usual[plane])
        for plane, shape in _SHAPES.items()
    }
    for kind, size, dtype, plane in itertools.product(
        _AXES, (3, 9), ("float32", "float16"), _SHAPES
    ):
        is_across = kind == "cross_map"
        targets = {_COMPILED: 1.5, COPY: 0.85} if is_across else {_COMPILED: 1, _BY_SLICES: 1}
        work = partial(normalize, Case(kind, size, 0.6, dtype), _SHAPES[plane], targets, is_across)
        made[f"{kind} {size}, {dtype}, {plane}"] = work
    draw = Sizes(0)
    for kind, size, dtype in itertools.product(_AXES, (3, 5, 7, 9), ("float32", "float16")):
        _, *image = draw.images()
        shape = (-(-_LEAST_TRAFFIC // 2 // np.dtype(dtype).itemsize // math.prod(image)), *image)
        work = partial(normalize, Case(kind, size, 0.6, dtype), shape, {COPY: 0.85})
        made[f"drawn shape, {kind} {size}, {dtype}, {'x'.join(map(str, shape))}"] = work
    return made
