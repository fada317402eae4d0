"""An LSTM with one dispatch for each step: shaders/ops/matmul/lstm_step.cs."""

from __future__ import annotations

from typing import Any

from ...glsl.shader import built_in
from ...runtime.family import family_of
from ...runtime.launch import launch
from ...runtime.recording import allocate
from ...tensor.access import layout_of
from ...tensor.dtypes import FLOAT32, INT32
from ...tensor.layout import power_of_two
from ...tensor.tensor import Tensor
from ..axes import binding_room
from ..elementwise.formula import formula, positions
from ..elementwise.result import convert_into
from .arguments import ACCESS_COST, offset_in_binding

_THREADS = 32
# With more multiply-adds per step than this for each of `invocations_to_fill`, a tiled matmul gains
# more than its second dispatch costs.
_LAUNCH_BOUND = 400


def pays(out: Tensor) -> bool:
    """Whether a layer with this result of (steps, batch, units) is quicker this way, and fits."""
    steps, batch, units = out.shape
    family, largest = family_of(out.device), 16 * units * max(units, (steps + 2) * batch)
    return bool(
        out.size
        and family.coalesces_loads
        and 4 * units * units * batch <= _LAUNCH_BOUND * family.invocations_to_fill
        and largest <= binding_room(out.device.limits)
    )


def run(
    inputs: Tensor,
    r: Tensor,
    states: list[Tensor],
    lengths: Tensor | None,
    is_reversed: bool,
    out: Tensor,
) -> list[Tensor]:
    """As `recurrent.unroll`. `inputs` are each step's `x @ W.T` with both biases, contiguous."""
    steps, batch, units = out.shape
    # This holds the cell state, and then the hidden state of every step. The initial hidden state
    # comes before those, or after them if the sequence is reversed.
    stored = allocate((steps + 2, batch, units), FLOAT32)
    first, last = (steps + 1, 1) if is_reversed else (1, steps + 1)
    stored[first], stored[0] = states
    if r.dtype != FLOAT32 or not layout_of(r).is_contiguous:
        r = convert_into(r, allocate(r.shape, FLOAT32))
    arguments: dict[str, Any] = {
        "states": stored,
        "weights": r,
        "first_weight": offset_in_binding(r) // 4,
        "inputs": inputs,
        "units": units,
        "batch": batch,
        "gb_writes": ("states",),
    }
    if lengths is not None:
        arguments["lengths"] = convert_into(lengths, allocate(lengths.shape, INT32))
    has_registers = family_of(out.device).has_spare_registers
    rows = min(power_of_two(batch), 8 if has_registers else 2)
    defines = {
        "ROWS": rows,
        "DEPTH": min(32 // rows, 8) if has_registers else 1,
        "THREADS": _THREADS,
    }
    group = _THREADS if has_registers and rows == 1 else 2 * _THREADS
    shader = built_in("lstm_step.cs", (group, 1, 1), **defines, LENGTHS=lengths is not None)
    size = (units * _THREADS, -(-batch // rows), 1)
    work = -(-units // _THREADS) * (4 * rows + ACCESS_COST * (4 + rows))
    for step in range(steps)[:: -1 if is_reversed else 1]:
        old, new = (step + 2, step + 1) if is_reversed else (step + 1, step + 2)
        places = {"old_hidden": old * batch * units, "new_hidden": new * batch * units}
        launch(shader, size, work, 16 * rows * (group + 1), **arguments, **places, step=step)
    every = stored[1:-1] if is_reversed else stored[2:]
    if lengths is None:
        convert_into(every, out)
    else:
        formula("b < c ? a : 0.0", every, positions((steps, 1, 1), 0), lengths[:, None], out=out)
    return [stored[last], stored[0]]
