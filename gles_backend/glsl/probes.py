"""Driver behaviour that no query reports, found by trying it once."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..gl.commands.dispatch import Dispatch
from ..gl.device import Device, driver_of
from .shader import built_in, compile_shader


def _once_per_device(probe: Callable[[Device], bool]) -> Callable[[Device], bool]:
    results: weakref.WeakKeyDictionary[Device, bool] = weakref.WeakKeyDictionary()

    @functools.wraps(probe)
    def cached(device: Device) -> bool:
        if device not in results:
            results[device] = probe(device)
        return results[device]

    return cached


def _run_probe(device: Device, name: str, words: NDArray[Any]) -> NDArray[Any]:
    """Run one invocation per row on a single buffer, at once, whatever plan is being recorded."""
    driver = driver_of(device)
    program = compile_shader(device, built_in(f"private/{name}", (1, 1, 1)))
    storage = driver.upload(words)
    dispatch = Dispatch(program, (len(words), 1, 1), ((0, 0, 0, words.nbytes),), (), (), name=name)
    driver.submit([dispatch], [storage.buffer], 0)
    result = np.empty_like(words)
    driver.download((storage.buffer, 0, result))
    return result


def half_probe() -> tuple[NDArray[Any], NDArray[Any]]:
    """The words for probe_half.cs, and what an exact driver makes of them."""
    ties = [1 + 2**-11, 1 + 3 * 2**-11, 2**-25, 3 * 2**-25, 65520]
    others = [1 + 2**-11 + 2**-23, 1.0009, 2**-24, 2**-25 + 2**-40, 2**-15, 65519, 1e9, np.inf, 0]
    values = np.array([*ties, *others], np.float32)
    values = np.concatenate([values, -values])
    with np.errstate(over="ignore"):
        halves = values.astype(np.float16)
    bits, widened = halves.view(np.uint16), halves.astype(np.float32).view(np.uint32)
    return np.stack([values.view(np.uint32), bits], axis=1), np.stack([bits, widened], axis=1)


@_once_per_device
def converts_halves_exactly(device: Device) -> bool:
    """Whether `packHalf2x16` rounds to nearest even, and subnormals survive both ways."""
    words, expected = half_probe()
    return np.array_equal(_run_probe(device, "probe_half.cs", words), expected)


@_once_per_device
def caps_loops(device: Device) -> bool:
    """Whether long loops stop early, as they do after 65535 iterations on Mesa 22's llvmpipe."""
    iterations = 1 << 17
    return bool(
        _run_probe(device, "probe_loops.cs", np.array([[iterations, 0]], np.uint32))[0, 1]
        < iterations
    )
