"""RNN, GRU and LSTM, unrolled over the sequence when the plan is made."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...errors import ArgumentError
from ...ops.elementwise.formula import as_dtype, constant, formula, widened
from ...ops.layout.copying import broadcast_to
from ...ops.matmul.matmul import fused_matmul
from ...ops.reduce.reduce import any_true
from ...runtime.plan import allocate
from ...tensor.dtypes import FLOAT32
from ...tensor.tensor import Tensor
from .table import Forbid, operator

# From a direction's number, one step's `x @ W.T + Wb`, `R.T`, `Rb` and the states, the next states.
_Cell = Callable[[int, Tensor, Tensor, Tensor | None, list[Tensor]], list[Tensor]]


def _options(*activations: bytes) -> dict[str, Any]:
    choices = {
        "activations": ([*activations], [*activations] * 2),
        "direction": ("forward", "reverse", "bidirectional"),
        "input_forget": (0,),
    }
    return {"folds": False, "choices": choices}


def _gates(x: Tensor, count: int) -> list[Tensor]:
    return list(x.reshape(*x.shape[:-1], count, x.shape[-1] // count).transpose(1, 0, 2))


def _unroll(
    cell: _Cell,
    x: Tensor,
    weights: tuple[Tensor, Tensor, Tensor | None],
    lengths: Tensor | None,
    initial: Sequence[Tensor | None],
    direction: str,
    layout: int,
    forbid: Forbid,
) -> list[Tensor]:
    """The hidden state of every step, and then each last state."""
    w, r, biases = weights
    if len(w) != 1 + (direction == "bidirectional"):
        raise ArgumentError(f"the weights are not those of a {direction} layer")
    swap = (1, 0, 2) if layout else (0, 1, 2)
    dtype, x = x.dtype, widened(x.transpose(swap))
    if lengths is not None:
        message = f"a sequence's length is not from 0 to {len(x)}"
        forbid(any_true("a < 0 || a > b", lengths, len(x)), ArgumentError, message)
    shape = (len(w), x.shape[1], r.shape[-1])
    zeros = broadcast_to(constant(0.0), shape)
    firsts = [zeros if state is None else widened(state.transpose(swap)) for state in initial]
    every, lasts = allocate((len(x), *shape), dtype), [allocate(shape, FLOAT32) for _ in firsts]
    for side in range(len(w)):
        w_bias, r_bias = (None, None) if biases is None else biases[side].reshape(2, -1)
        inputs = fused_matmul(x, w[side].T, w_bias, None)
        states = [first[side] for first in firsts]
        for step in range(len(x))[:: -1 if side or direction == "reverse" else 1]:
            news = cell(side, inputs[step], r[side].T, r_bias, states)
            if lengths is None:
                every[step, side], states = news[0], news
                continue
            masked = "c < d ? a : b"
            formula(masked, news[0], 0.0, step, lengths[:, None], out=every[step, side])
            pairs = zip(news, states, strict=True)
            states = [formula(masked, new, old, step, lengths[:, None]) for new, old in pairs]
        for last, state in zip(lasts, states, strict=True):
            last[side] = state
    every = every.transpose(2, 0, 1, 3) if layout else every
    return [every, *(as_dtype(last, dtype).transpose(swap) for last in lasts)]


@operator("RNN", **_options(b"Tanh"))
def rnn(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    direction: str,
    activations: object = None,
    hidden_size: int = 0,
    layout: int = 0,
    forbid: Forbid,
) -> list[Tensor]:
    def cell(_: int, x: Tensor, r: Tensor, bias: Tensor | None, old: list[Tensor]) -> list[Tensor]:
        return [fused_matmul(old[0], r, bias, x, activation="tanh")]

    return _unroll(cell, x, (w, r, biases), lengths, [initial_h], direction, layout, forbid)


@operator("GRU", **_options(b"Sigmoid", b"Tanh"))
def gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    direction: str,
    linear_before_reset: int,
    activations: object = None,
    hidden_size: int = 0,
    layout: int = 0,
    forbid: Forbid,
) -> list[Tensor]:
    def cell(_: int, x: Tensor, r: Tensor, bias: Tensor | None, old: list[Tensor]) -> list[Tensor]:
        (h,), cut = old, 2 * len(r)
        front, back = (None, None) if bias is None else (bias[:cut], bias[cut:])
        both = fused_matmul(h, r[:, :cut], front, x[:, :cut], activation="logistic")
        update, reset = _gates(both, 2)
        if linear_before_reset:
            linear = fused_matmul(h, r[:, cut:], back, None)
            new = formula("gb_tanh(a + b * c)", x[:, cut:], reset, linear)
        else:
            new = fused_matmul(reset * h, r[:, cut:], back, x[:, cut:], activation="tanh")
        return [formula("(1.0 - a) * b + a * c", update, new, h)]

    return _unroll(cell, x, (w, r, biases), lengths, [initial_h], direction, layout, forbid)


@operator("LSTM", **_options(b"Sigmoid", b"Tanh", b"Tanh"))
def lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    direction: str,
    activations: object = None,
    hidden_size: int = 0,
    input_forget: int = 0,
    layout: int = 0,
    forbid: Forbid,
) -> list[Tensor]:
    def cell(at: int, x: Tensor, r: Tensor, bias: Tensor | None, old: list[Tensor]) -> list[Tensor]:
        h, c = old
        entry, output, forget, new = _gates(fused_matmul(h, r, bias, x), 4)
        if peepholes is not None:
            to_entry, to_output, to_forget = peepholes[at].reshape(3, -1)
            entry = formula("a + b * c", entry, to_entry, c)
            forget = formula("a + b * c", forget, to_forget, c)
        c = formula("gb_logistic(a) * b + gb_logistic(c) * gb_tanh(d)", forget, c, entry, new)
        if peepholes is not None:
            output = formula("a + b * c", output, to_output, c)
        return [formula("gb_logistic(a) * gb_tanh(b)", output, c), c]

    return _unroll(
        cell, x, (w, r, biases), lengths, [initial_h, initial_c], direction, layout, forbid
    )
