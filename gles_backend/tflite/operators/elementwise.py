"""Arithmetic, comparisons, logic, casts and activations. They run in NHWC or NCHW."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np
from onnx import helper

from ...onnx.definitions.builder import Builder, RefusedError, Value
from ...tensor.dtypes import DType
from ..composites import COMPOSITE
from ..model import TensorInfo
from ..operands import AxisOrder, Operand, like, reshaped
from .table import Result, operator

# The bounds of the fused activations, by their numbers in the schema.
BOUNDS = {1: (0.0, math.inf), 2: (-1.0, 1.0), 3: (0.0, 6.0)}

_UNARY = {
    "ABS": "Abs", "CEIL": "Ceil", "COS": "Cos", "ELU": "Elu", "EXP": "Exp", "FLOOR": "Floor",
    "HARD_SWISH": "HardSwish", "LOG": "Log", "LOGICAL_NOT": "Not", "LOGISTIC": "Sigmoid",
    "NEG": "Neg", "ROUND": "Round", "SIGN": "Sign", "SIN": "Sin", "SQRT": "Sqrt", "TANH": "Tanh",
}  # fmt: skip
_BINARY = {
    "ADD": "Add", "DIV": "Div", "EQUAL": "Equal", "FLOOR_MOD": "Mod", "GREATER": "Greater",
    "GREATER_EQUAL": "GreaterOrEqual", "LESS": "Less", "LESS_EQUAL": "LessOrEqual",
    "LOGICAL_AND": "And", "LOGICAL_OR": "Or", "MAXIMUM": "Max", "MINIMUM": "Min", "MUL": "Mul",
    "POW": "Pow", "PRELU": "PRelu", "SUB": "Sub", "BITWISE_XOR": "BitwiseXor",
}  # fmt: skip


def _apply(g: Builder, function: Callable[..., Value], *operands: Operand) -> Value:
    layout = AxisOrder(*operands)
    return layout.result(function(g, *map(layout.value, operands)))


def _register(name: str, function: Callable[..., Value], count: int | None) -> None:
    @operator(name, selects=name in ("MAXIMUM", "MINIMUM", "SELECT_V2"))
    def run(g: Builder, *operands: Operand) -> Value:
        if count not in (None, len(operands)):
            raise ValueError(f"it has {len(operands)} inputs, not {count}")
        return _apply(g, function, *operands)


def _node(op: str) -> Callable[..., Value]:
    return lambda g, *values: g.node(op, values)[0]


def _square(g: Builder, x: Value) -> Value:
    return g.Mul(x, x)


def _floor_divide(g: Builder, a: Value, b: Value) -> Value:
    if g.graph.is_float(a):
        return g.Floor(g.Div(a, b))
    was_rounded_up = g.Not(g.Equal(g.Mod(a, b), g.Mod(a, b, fmod=1)))
    return g.Sub(g.Div(a, b), cast(g, was_rounded_up, g.graph.dtype(a)))


for _count, _table in enumerate([_UNARY, _BINARY], 1):
    for _name, _op in _table.items():
        _register(_name, _node(_op), _count)
_register("SQUARE", _square, 1)
_register("RSQRT", lambda g, x: g.Reciprocal(g.Sqrt(x)), 1)
_register("SQUARED_DIFFERENCE", lambda g, a, b: _square(g, g.Sub(a, b)), 2)
_register("NOT_EQUAL", lambda g, a, b: g.Not(g.Equal(a, b)), 2)
_register("FLOOR_DIV", _floor_divide, 2)
_register("SELECT_V2", _node("Where"), 3)
_register("ADD_N", lambda g, *terms: functools.reduce(g.Add, terms), None)
_register("STABLEHLO_CBRT", lambda g, x: g.Mul(g.Sign(x), g.Pow(g.Abs(x), 1 / 3)), 1)
_register("STABLEHLO_CLAMP", lambda g, low, x, high: g.Min(g.Max(x, low), high), 3)
_register("STABLEHLO_REMAINDER", lambda g, a, b: g.Mod(a, b, fmod=1), 2)


@operator(COMPOSITE, selects=True, shares_scale=False)
def composite(g: Builder, *results: Operand) -> list[Result]:
    """The identity: its inputs are the results of its inlined decomposition."""
    return [_apply(g, lambda _, value: value, x) for x in results]


def _untyped(
    g: Builder, op: str, a: Operand, b: Operand, most: int | None = None, **attributes: str
) -> Value:
    """An operator that ONNX lacks, or has for fewer dtypes. `b` is clipped from 0 to `most`."""
    if a.dtype != b.dtype or (a.dtype.kind == "f") != (op == "two-argument arctangent"):
        raise ValueError(f"it does not take {a.dtype} and {b.dtype}")
    layout = AxisOrder(a, b)
    shape, second = layout.arranged(np.broadcast_shapes(a.shape, b.shape)), layout.value(b)
    if most is not None:
        second = g.Clip(second, *np.array([0, most], b.dtype))
    return layout.result(g.internal(op, [layout.value(a), second], a.dtype, shape, **attributes))


@operator("ATAN2")
def atan2(g: Builder, y: Operand, x: Operand) -> Value:
    return _untyped(g, "two-argument arctangent", y, x)


@operator("RIGHT_SHIFT")
def right_shift(g: Builder, x: Operand, count: Operand) -> Value:
    return _untyped(g, "BitShift", x, count, 8 * x.dtype.itemsize - 1, direction="RIGHT")


@operator("STABLEHLO_SHIFT_LEFT")
def left_shift(g: Builder, x: Operand, count: Operand) -> Value:
    return _untyped(g, "BitShift", x, count, direction="LEFT")


@operator("BITCAST")
def bitcast(g: Builder, x: Operand, *, out: TensorInfo) -> Value:
    """A cast to a narrower dtype adds a last axis, and one to a wider dtype removes it."""
    given, wanted = x.info.dtype.itemsize, out.dtype.itemsize
    if out.dtype.kind == "b" or (given < wanted and x.shape[-1:] != (wanted // given,)):
        raise ValueError(f"{x.info.dtype} of shape {x.shape} does not make up {out.dtype}")
    shape = x.shape[:-1] if given < wanted else (*x.shape, *[given // wanted] * (given > wanted))
    flat = g.internal("same bytes", [reshaped(g, x.stored, [-1])], out.dtype, [math.prod(shape)])
    return reshaped(g, flat, shape)


@operator("SELECT", selects=True)
def select(g: Builder, condition: Operand, a: Operand, b: Operand) -> Value:
    """A condition with one axis chooses along the first."""
    if condition.ndim != 1:
        return _apply(g, _node("Where"), condition, a, b)
    column = reshaped(g, condition.plain, [-1, *[1] * a.ndim][: a.ndim])
    return _apply(g, lambda g, *values: g.Where(column, *values), a, b)


def clipped(g: Builder, x: Value, low: float, high: float, out: TensorInfo | None = None) -> Value:
    """Clamp `x`, unless quantizing it for `out` saturates within the bounds anyway."""
    if out and out.coding and out.coding.scales.all():
        ends = np.round(np.array([[low], [high]]) / out.coding.scales) + out.coding.zeros
        if ends[0].max() <= np.iinfo(out.dtype).min and ends[1].min() >= np.iinfo(out.dtype).max:
            return x
    bounds = [] if high == math.inf else [np.array(end, g.graph.dtype(x)) for end in (low, high)]
    return like(x, g.Clip(x, *bounds) if bounds else g.Relu(x))


def activated(g: Builder, x: Value, function: int, out: TensorInfo | None = None) -> Value:
    if function and function not in BOUNDS:
        raise RefusedError(f"with fused_activation_function={function}")
    return clipped(g, x, *BOUNDS[function], out) if function else x


def _register_clip(name: str, low: float, high: float) -> None:
    @operator(name)
    def run(g: Builder, x: Operand, *, out: TensorInfo) -> Value:
        return _apply(g, lambda g, value: clipped(g, value, low, high, out), x)


for _name, _bounds in zip(["RELU", "RELU_N1_TO_1", "RELU6"], BOUNDS.values(), strict=True):
    _register_clip(_name, *_bounds)
_register_clip("RELU_0_TO_1", 0.0, 1.0)


@operator("LEAKY_RELU")
def leaky_relu(g: Builder, x: Operand, *, alpha: float = 0.0) -> Value:
    return _apply(g, lambda g, value: g.LeakyRelu(value, alpha=alpha), x)


@operator("GELU")
def gelu(g: Builder, x: Operand, *, approximate: bool = False) -> Value:
    return _apply(g, lambda g, v: g.Gelu(v, approximate="tanh" if approximate else "none"), x)


def cast(g: Builder, x: Value, dtype: DType | None) -> Value:
    return g.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@operator("CAST")
def cast_stored(g: Builder, x: Operand, *, out: TensorInfo) -> Value:
    """As in LiteRT, this casts a quantized tensor's integers without dequantizing them."""
    if x.info.coding:
        return cast(g, x.stored, out.dtype)
    return _apply(g, lambda g, value: cast(g, value, out.dtype), x)


@operator("DEQUANTIZE", "QUANTIZE", "DENSIFY", selects=True, shares_scale=False)
def recode(g: Builder, x: Operand, *, out: TensorInfo) -> Result:
    """At most a cast: the translator (de)quantizes, and the reader expands sparse weights."""
    if x.dtype.kind != "f":
        raise ValueError(f"{x.info.name!r} is {x.dtype}, and has no scale")
    dtype = np.dtype("float32") if out.coding else out.dtype
    if dtype.kind != "f":
        raise RefusedError(f"to {dtype}" + " without a scale" * (not out.quantization))
    if isinstance(x.held, np.ndarray) and not x.is_coded:
        return x.held.astype(dtype, copy=False)
    return _apply(g, lambda g, value: cast(g, value, dtype), x)
