"""Recurrent layers, unrolled over the sequence when the plan is made.

A cell takes one step's `x @ W.T + Wb`, then `R.T`, `Rb` and the states, and gives the next states.
"""

from __future__ import annotations

from collections.abc import Callable

from ...tensor.tensor import Tensor
from ..elementwise.formula import formula, widened
from . import lstm_step
from .matmul import fused_matmul

Cell = Callable[[Tensor, Tensor, Tensor | None, list[Tensor]], list[Tensor]]


def _gates(x: Tensor, count: int) -> list[Tensor]:
    return list(x.reshape(*x.shape[:-1], count, x.shape[-1] // count).transpose(1, 0, 2))


def rnn_cell(x: Tensor, r: Tensor, bias: Tensor | None, old: list[Tensor]) -> list[Tensor]:
    return [fused_matmul(old[0], r, bias, x, activation="tanh")]


def gru_cell(
    x: Tensor, r: Tensor, bias: Tensor | None, old: list[Tensor], *, resets_after: bool = False
) -> list[Tensor]:
    """The gates are update, reset and new. The reset applies before or after the last product."""
    (h,), cut = old, 2 * len(r)
    front, back = (None, None) if bias is None else (bias[:cut], bias[cut:])
    update, reset = _gates(fused_matmul(h, r[:, :cut], front, x[:, :cut], activation="logistic"), 2)
    if resets_after:
        linear = fused_matmul(h, r[:, cut:], back, None)
        new = formula("gb_tanh(a + b * c)", x[:, cut:], reset, linear)
    else:
        new = fused_matmul(reset * h, r[:, cut:], back, x[:, cut:], activation="tanh")
    return [formula("(1.0 - a) * b + a * c", update, new, h)]


def lstm_cell(
    x: Tensor, r: Tensor, bias: Tensor | None, old: list[Tensor], *, peepholes: Tensor | None = None
) -> list[Tensor]:
    """The gates are input, output, forget and new. The first three may have peepholes."""
    h, c = old
    entry, output, forget, new = _gates(fused_matmul(h, r, bias, x), 4)
    if peepholes is not None:
        to_entry, to_output, to_forget = peepholes.reshape(3, -1)
        entry = formula("a + b * c", entry, to_entry, c)
        forget = formula("a + b * c", forget, to_forget, c)
    c = formula("gb_logistic(a) * b + gb_logistic(c) * gb_tanh(d)", forget, c, entry, new)
    if peepholes is not None:
        output = formula("a + b * c", output, to_output, c)
    return [formula("gb_logistic(a) * gb_tanh(b)", output, c), c]


def unroll(
    cell: Cell,
    x: Tensor,
    weights: tuple[Tensor, Tensor, Tensor | None],
    states: list[Tensor],
    lengths: Tensor | None,
    is_reversed: bool,
    out: Tensor,
) -> list[Tensor]:
    """Fill `out` with each step's hidden state, and return the last states, in float32.

    `x` is (steps, batch, inputs), and `weights` are W, R and their two biases in one vector.
    Past its length, a sequence gives zeros and keeps its states.
    """
    w, r, biases = weights
    w_bias, r_bias = (None, None) if biases is None else biases.reshape(2, -1)
    if cell is lstm_cell and lstm_step.pays(out):
        inputs = fused_matmul(widened(x), w.T, w_bias, r_bias)
        return lstm_step.run(inputs, r, states, lengths, is_reversed, out)
    inputs, states = fused_matmul(widened(x), w.T, w_bias, None), list(map(widened, states))
    for step in range(len(x))[:: -1 if is_reversed else 1]:
        news = cell(inputs[step], r.T, r_bias, states)
        if lengths is None:
            out[step], states = news[0], news
            continue
        masked = "c < d ? a : b"
        formula(masked, news[0], 0.0, step, lengths[:, None], out=out[step])
        pairs = zip(news, states, strict=True)
        states = [formula(masked, new, old, step, lengths[:, None]) for new, old in pairs]
    return states
