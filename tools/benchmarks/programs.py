"""Whole programs that nobody chose: `jit` beside torch.compile, with a float64 reference."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb

from .cases import Shape
from .harness import OURS, Call, Rows, Work, compiled, cuda, to_cuda, traced
from .sources import Source, sources

_LEAST_SPEED = 0.7
_TORCH_MODES = {"edge": "replicate", "wrap": "circular"}


def function_of(source: Source, xp: Any) -> Callable[..., Any]:
    def torch_pad(x: Any, count: int, mode: str) -> Any:
        return xp.nn.functional.pad(x[None], (count,) * 2 * x.ndim, _TORCH_MODES.get(mode, mode))[0]

    names: dict[str, Any] = {"xp": xp, "pad": xp.pad if xp in (np, gb) else torch_pad}
    parameters = ", ".join("abcdef"[: len(source.shapes)])
    exec(f"def program({parameters}):\n{textwrap.indent(source.text, '    ')}", names)
    function: Callable[..., Any] = names["program"]
    return function


def array_of(shape: Shape, place: int) -> NDArray[Any]:
    """Multiples of 1/128 from -1 to 1. Distances between them are exact, and so is their order."""
    steps = np.random.default_rng(place).integers(-128, 128, shape, np.int8)
    return steps.astype(np.float32) / 128


def work_of(source: Source) -> Work:
    arrays = [array_of(shape, place) for place, shape in enumerate(source.shapes)]
    tensors, function = [*map(gb.asarray, arrays)], function_of(source, gb)
    peers: dict[str, Call]
    if torch := cuda():
        theirs, operands = function_of(source, torch), to_cuda(*arrays)
        expected = theirs(*(x.double() for x in operands)).float().cpu().numpy()
        torch.cuda.empty_cache()
        peers = {"torch.compile": partial(compiled(theirs), *operands)}
    else:
        expected = function_of(source, np)(*(x.astype(np.float64) for x in arrays))
        peers = {"NumPy": partial(function_of(source, np), *arrays)}
    return Work(
        partial(gb.jit(function), *tensors),
        expected,
        peers | {f"{OURS}, jit with side effects": partial(traced(function), *tensors)},
        {"torch.compile": _LEAST_SPEED},
        rtol=0,
        atol=1e-5 * float(np.abs(expected).max()),
    )


def rows(seed: int) -> Rows:
    shrink = 64 if gb.default_device().is_software else 1
    return {
        f"program, {seed}.{number}, {source}": partial(work_of, source)
        for number, source in enumerate(sources(seed, shrink))
    }
