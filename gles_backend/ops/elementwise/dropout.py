"""Dropout, from a counter-based generator."""

from __future__ import annotations

import numbers
import secrets
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...runtime.recording import device_of
from ...tensor.access import unpadded
from ...tensor.tensor import Tensor
from ...tracing import snapshot
from ..axes import broadcast
from ..layout.copying import copy
from ..layout.staging import staged, unless_in_place
from ..operands import Operand, as_float, float_operand, output
from .draws import new_state
from .loop import Body, Input, launch_loop


def dropout(
    input: Operand,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
    *,
    seed: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Multiply each element by 0 with probability `p`, and the others by `1 / (1 - p)`.

    A `seed` from 0 to 2**64 - 1 drops the same places, counted in row order, on every device.
    Without one, each call draws its own. Unless `training`, the result is a copy.

    >>> gb.nn.dropout(np.ones(6), 0.5, seed=1).numpy().tolist()
    [2.0, 2.0, 2.0, 0.0, 0.0, 0.0]
    """
    p = probability("p", p)
    if seed is not None and (not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**64):
        raise ArgumentError(f"seed is {seed!r}; give an integer from 0 to 2**64 - 1")
    if inplace:
        if not isinstance(input, Tensor) or (out is not None and out is not input):
            raise ArgumentError("inplace writes to the input, so give a Tensor and no other out")
        out = input
    return drop(input, seed_words(seed, input) if training and p else None, p=p, out=out)


def probability(name: str, value: float) -> float:
    if not 0 <= (p := as_float(name, value)) <= 1:
        raise ArgumentError(f"{name} is {p}; give a probability from 0 to 1")
    return p


def seed_words(seed: int | None, beside: Operand) -> Operand:
    """As an operand, the seed is no part of the plan, which then serves every seed."""
    if seed is None and snapshot():  # each call of the Program has to move on
        state = new_state(None, device_of([beside]))
        state[1:] += 1
        return state
    return np.array(divmod(secrets.randbits(64) if seed is None else int(seed), 2**32), np.uint32)


@planned
def drop(x: Operand, seed: Any, *, p: float, out: Tensor | None = None) -> Tensor:
    x = float_operand("dropout", "input", x)
    if seed is None or not x.size:
        return copy(x, out=out)
    out = output(out, x.shape, x.dtype)
    uniforms = {"threshold": round(p * 2**31), "gain": 1 / (1 - p) if p < 1 else 0.0}
    with staged(out, (x.size,), unless_in_place(x, out)) as dst:
        src = x.reshape(-1)
        stride = max(abs(src.strides[0]), abs(dst.strides[0]), x.dtype.itemsize)
        run = max(x.device.limits.storage_block_bytes // 2 // stride, 1)
        for first in range(0, x.size, run):
            source, target = (unpadded(t)[first : first + run] for t in (src, dst))
            words = [broadcast(word, target.shape) for word in seed]
            inputs = [
                Input("src", source, "float"),
                Input("seed_low", words[1], "uint"),
                Input("seed_high", words[0], "uint"),
            ]
            launch_loop(
                Body("dropout.cs", {}, {**uniforms, "first_index": first}, 64), inputs, target
            )
    return out
