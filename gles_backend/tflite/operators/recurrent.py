"""One step of an LSTM, in TFLite's two forms. Both write their new state over the old."""

from __future__ import annotations

import math

from ...onnx.definitions.builder import Builder, RefusedError, Value
from ..operands import Operand
from .elementwise import activated, clipped
from .layers import weights
from .table import Result, operator

_BASIC, _TANH = 1, 4
_NORM_EPSILON = 1e-8


@operator("LSTM")
def lstm(
    g: Builder,
    x: Operand,
    *given: Operand | None,
    fused_activation_function: int,
    cell_clip: float,
    proj_clip: float,
    kernel_type: int,
) -> list[Result]:
    """The full form has, for the gates i, f, c and o: the weights of the input, those of the last
    output, peepholes (none for c) and biases. Then come a projection and its bias, the last output
    and the cell, and the gains of layer normalization. Without i, that gate is 1 - f.
    """
    if x.info.coding:
        raise RefusedError("of quantized values")
    if kernel_type == _BASIC:
        if (fused_activation_function, cell_clip, proj_clip) != (_TANH, 0, 0):
            raise RefusedError("in its basic form, with clipping or another activation than tanh")
        return _basic(g, x, *map(_required, given))
    if len(given) not in (19, 23):
        raise ValueError(f"it has {len(given) + 1} inputs, not 20 or 24")
    peepholes, gains = (*given[8:10], None, given[10]), given[19:] or (None,) * 4
    (projection, projection_bias), (output, cell) = given[15:17], map(_required, given[17:19])
    if {math.prod(state.shape[:-1]) for state in (output, cell)} != {x.shape[0]}:
        raise ValueError(f"its state of shape {cell.shape} is not for a batch of {x.shape[0]}")

    def product(a: Value, w: Operand | None, addend: Value | None) -> Value:
        return g.Gemm(a, weights(x, _required(w), 0, 1), addend, transB=1)

    def gate(at: int, state: Value) -> Value:
        bias, peephole, gain = _required(given[11 + at]).plain, peepholes[at], gains[at]
        y = product(
            output.plain, given[4 + at], product(x.plain, given[at], None if gain else bias)
        )
        y = g.Add(y, g.Mul(peephole.plain, state)) if peephole else y
        return g.LayerNormalization(y, gain.plain, bias, epsilon=_NORM_EPSILON) if gain else y

    def squashed(y: Value) -> Value:
        function = fused_activation_function
        return g.Tanh(y) if function == _TANH else activated(g, y, function)

    def limited(y: Value, bound: float) -> Value:
        return clipped(g, y, -bound, bound) if bound > 0 else y

    forget = g.Sigmoid(gate(1, cell.plain))
    admit = g.Sigmoid(gate(0, cell.plain)) if given[0] else g.Sub(1.0, forget)
    state = g.Add(g.Mul(forget, cell.plain), g.Mul(admit, squashed(gate(2, cell.plain))))
    state = limited(state, cell_clip)
    y = g.Mul(g.Sigmoid(gate(3, state)), squashed(state))
    if projection:
        y = product(y, projection, projection_bias.plain if projection_bias else None)
        y = limited(y, proj_clip)
    output.assigned, cell.assigned = y, state
    return [y]


def _basic(
    g: Builder, x: Operand, output: Operand, w: Operand, bias: Operand, cell: Operand
) -> list[Result]:
    joined = g.Concat(x.plain, output.plain, axis=-1)
    gates = g.Add(g.MatMul(joined, weights(x, w, 1, 0)), bias.plain)
    admit, new, forget, emit = g.node("Split", [gates], {"axis": -1, "num_outputs": 4}, 4)
    state = g.Add(g.Mul(g.Sigmoid(admit), g.Tanh(new)), g.Mul(g.Sigmoid(forget), cell.plain))
    y = g.Mul(g.Sigmoid(emit), g.Tanh(state))
    output.assigned, cell.assigned = y, state
    return [y, state, joined, gates]


def _required(x: Operand | None) -> Operand:
    if not x:
        raise ValueError("it lacks a weight, a bias or its state")
    return x
