"""Random numbers from a counter-based generator: the host's half of random.cs."""

from __future__ import annotations

import numbers

import numpy as np

from ...errors import ArgumentError
from ...gl.device import Device
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...tensor.access import storage_of
from ...tensor.dtypes import DType
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ...tensor.transfer import upload
from ...tracing import snapshot
from ..layout.generate import fill_in_order
from .loop import Body


def new_state(seed: int | None, device: Device) -> Tensor:
    """A key and the number of the next draw. They are on the device, so a Program moves on too."""
    if seed is not None and (not isinstance(seed, numbers.Integral) or seed < 0):
        raise ArgumentError(f"seed is {seed!r}; give an integer from 0 up, or None")
    state = upload(np.random.SeedSequence(seed).generate_state(2), device)
    if seed is None and (trace := snapshot()):  # or each call of the Program would start it over
        trace.keep(storage_of(state))
    return state


@planned
def draw(
    state: Tensor, *, kind: str, shape: Shape, dtype: DType, ends: tuple[int, int] = (0, 0)
) -> Tensor:
    """The next "uniform", "normal" or "integer" numbers. Integers include both of their `ends`."""
    choices = ends[1] - ends[0] + 1
    given = {"lowest": ends[0] % 2**64, "choices": choices % 2**64}
    uniforms = {name: divmod(value, 2**32)[::-1] for name, value in given.items()}
    body = Body("random.cs", {kind.upper(): True, "LONG": choices > 2**32}, uniforms, work=128)
    out = fill_in_order(body, allocate(shape, dtype), key=state[0], draw=state[1])
    state[1:] += 1
    return out
