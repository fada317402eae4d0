"""Reductions, running sums and normalizations along axes."""

from __future__ import annotations

import numpy as np

from ...onnx.definitions.builder import Builder, Value
from ...ops.axes import resolve_axis
from ..model import TensorInfo
from ..operands import AxisOrder, Operand, reshaped
from .elementwise import cast
from .table import operator

_REDUCTIONS = {
    "MEAN": "ReduceMean", "REDUCE_ALL": "ReduceMin", "REDUCE_ANY": "ReduceMax",
    "REDUCE_MAX": "ReduceMax", "REDUCE_MIN": "ReduceMin", "REDUCE_PROD": "ReduceProd",
    "SUM": "ReduceSum",
}  # fmt: skip


def _register(name: str, op: str) -> None:
    @operator(name, selects=op in ("ReduceMax", "ReduceMin"))
    def run(g: Builder, x: Operand, axes: Operand, *, keep_dims: bool = False) -> Value:
        if not x.ndim:
            return x.plain
        layout, chosen = (
            AxisOrder(x),
            {resolve_axis(axis, x.ndim) for axis in axes.integers("axes")},
        )
        inputs = [layout.value(x), sorted(map(layout.axis, chosen))]
        if name == "MEAN" and layout.is_planar and chosen == {1, 2} and x.dtype.kind == "f":
            y = layout.result(g.GlobalAveragePool(x.planar))
        else:
            y = layout.result(g.node(op, inputs)[0] if chosen else layout.value(x))
        kept = [length for axis, length in enumerate(x.shape) if axis not in chosen]
        return y if keep_dims else reshaped(g, y, kept)


for _name, _op in _REDUCTIONS.items():
    _register(_name, _op)


def _register_position(name: str, op: str) -> None:
    @operator(name)
    def run(g: Builder, x: Operand, axis: Operand, *, out: TensorInfo) -> Value:
        (chosen,) = axis.integers("axis")
        return cast(g, g.node(op, [x.plain], {"axis": chosen, "keepdims": 0})[0], out.dtype)


_register_position("ARG_MAX", "ArgMax")
_register_position("ARG_MIN", "ArgMin")


@operator("CUMSUM")
def cumsum(
    g: Builder, x: Operand, axis: Operand, *, exclusive: bool = False, reverse: bool = False
) -> Value:
    layout, (chosen,) = AxisOrder(x), axis.integers("axis")
    options = {"exclusive": int(exclusive), "reverse": int(reverse)}
    return layout.result(g.CumSum(layout.value(x), layout.axis(chosen), **options))


@operator("SOFTMAX")
def softmax(g: Builder, x: Operand, *, beta: float = 0.0) -> Value:
    layout = AxisOrder(x)
    scores = layout.value(x) if beta == 1 else g.Mul(layout.value(x), beta)
    return layout.result(g.Softmax(scores, axis=layout.axis(-1)))


@operator("LOG_SOFTMAX")
def log_softmax(g: Builder, x: Operand) -> Value:
    layout = AxisOrder(x)
    return layout.result(g.LogSoftmax(layout.value(x), axis=layout.axis(-1)))


@operator("L2_NORMALIZATION")
def l2_normalization(g: Builder, x: Operand) -> Value:
    layout = AxisOrder(x)
    length = g.Max(g.ReduceL2(layout.value(x), [layout.axis(-1)]), np.float32(1e-6))
    return layout.result(g.Div(layout.value(x), length))
