"""Driver behaviour that no query reports, found by trying it once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cache import DeviceCache
from ..gl.commands.dispatch import Dispatch
from ..gl.device import Device, driver_of
from ..gl.programs.program import LinkedProgram
from .shader import built_in, compile_shader

_results = DeviceCache[bool](8)


def _once_per_device(probe: Callable[[Device], bool]) -> Callable[[Device], bool]:
    return lambda device: _results.get(device, probe, lambda: probe(device))


def run_on_buffer(device: Device, program: LinkedProgram, rows: NDArray[Any]) -> NDArray[Any]:
    """Run one work group for each row, on a single buffer that holds them, and read it back.

    This runs at once, even while a plan is being recorded.
    """
    driver = driver_of(device)
    storage, result = driver.upload(rows), np.empty_like(rows)
    whole = ((0, 0, 0, rows.nbytes),)
    dispatch = Dispatch(program, (len(rows), 1, 1), whole, (), (), name="probe")
    driver.submit([dispatch], [storage.buffer], 0)
    driver.download((storage.buffer, 0, result))
    return result


def _run_probe(device: Device, name: str, rows: NDArray[Any]) -> NDArray[Any]:
    program = compile_shader(device, built_in(f"private/{name}", (1, 1, 1)))
    return run_on_buffer(device, program, rows)


def half_probe() -> tuple[NDArray[Any], NDArray[Any]]:
    """The input words for probe_half.cs, and the output of a driver that converts exactly."""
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
    wanted = 1 << 17
    [(_, done)] = _run_probe(device, "probe_loops.cs", np.array([[wanted, 0]], np.uint32))
    return bool(done < wanted)
