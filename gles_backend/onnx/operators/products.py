"""Matrix products, which fusion gives a bias, a residual and an activation; recurrent layers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ...errors import ArgumentError
from ...ops.activation import Activation
from ...ops.elementwise.formula import as_dtype, constant, formula, widened
from ...ops.layout.copying import broadcast_to
from ...ops.linalg.lu import det
from ...ops.matmul.einsum import contract
from ...ops.matmul.matmul import fused_matmul
from ...ops.matmul.recurrent import gru_cell, lstm_cell, rnn_cell, unroll
from ...ops.reduce.reduce import any_true
from ...runtime.recording import allocate
from ...tensor import views
from ...tensor.dtypes import FLOAT32, DType
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from .elementwise import add
from .table import Forbid, operator


def fit_within(shape: Shape, *addends: Tensor | None) -> bool:
    """Whether adding these leaves the shape as it is, so that a product's shader can do it."""
    return views.broadcast_shapes(shape, *(x.shape for x in addends if x is not None)) == shape


@operator("MatMul", folds=False, floats=True)
def matmul(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    activation: Activation | None = None,
    result_dtype: DType,
) -> Tensor:
    shape = (
        *views.broadcast_shapes(a.shape[:-2], b.shape[:-2]),
        *a.shape[-2:-1],
        *b.shape[1:][-1:],
    )
    if not fit_within(shape, bias, residual):
        y = add(fused_matmul(a, b, None, None), bias, residual, activation=activation)
    else:
        y = fused_matmul(a, b, bias, residual, activation=activation)
    return as_dtype(y, result_dtype)  # attention weights come in float32


@operator("Gemm", folds=False, floats=True)
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
    activation: Activation | None = None,
    result_dtype: DType,
) -> Tensor:
    if transA and a.ndim > 1:
        a = a.transpose(*range(a.ndim - 2), -1, -2)
    b = b.T if transB else b
    if c is not None and beta != 1:
        c = formula("a * b", c, beta, dtype=FLOAT32) if beta else None
    if alpha == 1:
        return matmul(a, b, c, residual, activation=activation, result_dtype=result_dtype)
    scaled = formula("a * b", fused_matmul(widened(a), b, None, None), alpha)
    return as_dtype(add(scaled, c, residual, activation=activation), result_dtype)


operator("Einsum", folds=False, floats=True)(contract)


@operator("Det", folds=False, floats=True)
def determinant(x: Tensor) -> Tensor:
    return as_dtype(det(x), x.dtype)


def _register_layer(op: str, cell: Callable[..., list[Tensor]], *activations: bytes) -> None:
    choices = {
        "activations": ([*activations], [*activations] * 2),
        "direction": ("forward", "reverse", "bidirectional"),
        "input_forget": (0,),
    }

    @operator(op, folds=False, choices=choices, ignores=["hidden_size"])
    def run(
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
        layout: int = 0,
        linear_before_reset: int = 0,
        forbid: Forbid,
    ) -> list[Tensor]:
        """The hidden state of every step, and then each last state."""
        if len(w) != 1 + (direction == "bidirectional"):
            raise ArgumentError(f"the weights are not those of a {direction} layer")
        swap = (1, 0, 2) if layout else (0, 1, 2)
        x = x.transpose(swap)
        if lengths is not None:
            message = f"a sequence's length is not from 0 to {len(x)}"
            forbid(any_true("a < 0 || a > b", lengths, len(x)), ArgumentError, message)
        shape = (len(w), x.shape[1], r.shape[-1])
        zeros = broadcast_to(constant(0.0), shape)
        initial = [initial_h, initial_c] if op == "LSTM" else [initial_h]
        firsts = [zeros if state is None else state.transpose(swap) for state in initial]
        every, lasts = (
            allocate((len(x), *shape), x.dtype),
            [allocate(shape, x.dtype) for _ in firsts],
        )
        options: dict[str, Any] = {"resets_after": True} if linear_before_reset else {}
        for side in range(len(w)):
            if peepholes is not None:
                options["peepholes"] = peepholes[side]
            step = functools.partial(cell, **options) if options else cell
            weights = w[side], r[side], None if biases is None else biases[side]
            states, is_reversed = [first[side] for first in firsts], side or direction == "reverse"
            states = unroll(step, x, weights, states, lengths, bool(is_reversed), every[:, side])
            for last, state in zip(lasts, states, strict=True):
                last[side] = state
        every = every.transpose(2, 0, 1, 3) if layout else every
        return [every, *(last.transpose(swap) for last in lasts)]


_register_layer("RNN", rnn_cell, b"Tanh")
_register_layer("GRU", gru_cell, b"Sigmoid", b"Tanh")
_register_layer("LSTM", lstm_cell, b"Sigmoid", b"Tanh", b"Tanh")
