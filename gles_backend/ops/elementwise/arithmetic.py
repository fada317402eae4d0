"""Running a row of the operator table: NumPy's dtypes, then the one elementwise shader."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...errors import ArgumentError
from ...runtime.plan import planned, with_options
from ...symbolic.numbers import kind_of, value_of
from ...tensor.dtypes import BOOL, FLOAT32, UINT32, DType, resolve_dtype
from ...tensor.quant import Quant
from ...tensor.tensor import Tensor
from ..activation import Activation, resolve_activation
from ..operands import Operand, Scalar, checked, output, require_plain
from .loop import Input
from .result import (
    Epilogue,
    Value,
    as_input,
    evaluate,
    glsl_type,
    is_quantized,
    promote,
    quantized_output,
    result_shape,
)
from .table import ROWS, Row

_NAMES = "abc"


@planned
def apply(
    *operands: Operand,
    name: str,
    overflow: str = "wrap",
    quant: Quant | None = None,
    activation: Activation | str | None = None,
    cast: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """With `cast`, `out` may have any dtype of the result's kind, as in NumPy's `+=`."""
    row, values = ROWS[name], checked(operands)
    epilogue = Epilogue(overflow, activation=resolve_activation(activation))
    if row.takes_quant and is_quantized(values, quant, out):
        inputs = [as_input(n, v, "float", FLOAT32) for n, v in zip(_NAMES, values, strict=False)]
        return evaluate(row.expression, inputs, quantized_output(values, quant, out), epilogue)
    require_plain(name, *values)
    computed, dtype = _dtypes(name, row, values)
    is_whole_power = name == "power" and computed.kind == "i" and kind_of(values[1]) is int
    if is_whole_power and values[1] < 0:
        raise ArgumentError("an integer cannot be raised to a negative power; make one a float")
    if cast and out is not None and np.can_cast(dtype, out.dtype, "same_kind"):
        dtype = out.dtype
    out = output(out, result_shape(values, out), resolve_dtype(dtype))

    expression, glsl = row.expression, "bool" if name.startswith("logical") else _type(computed)
    if row.compares and _compares_inexactly(values, computed):
        inputs = [_pair(n, value_of(value)) for n, value in zip(_NAMES, values, strict=False)]
        return evaluate(row.wide, inputs, out, epilogue)
    if row.wide and _mixes_signs(values, computed):
        expression, glsl = row.wide, "Wide"
    elif overflow == "saturate" and computed.kind in "iu" and out.dtype.itemsize == 4:
        expression = row.saturated
    computed = BOOL if glsl == "bool" else computed
    inputs = [as_input(n, value, glsl, computed) for n, value in zip(_NAMES, values, strict=False)]
    return evaluate(expression, inputs, out, epilogue)


def operator(name: str, cast: bool = False) -> Callable[..., Tensor]:
    """`apply` for one row, as a quicker function of a tuple of operands and `out`."""
    return with_options(apply, name=name, **({"cast": True} if cast else {}))


def _type(computed: DType) -> str:
    return glsl_type(resolve_dtype(computed))


def _dtypes(name: str, row: Row, values: Sequence[Value]) -> tuple[DType, DType]:
    """The dtype that NumPy would compute in, and that of its result."""
    common = promote(values)
    if row.compares:
        return common, BOOL
    try:
        computed, *_, result = row.like.resolve_dtypes((*[common] * len(values), None))
    except TypeError:
        raise ArgumentError(
            f"{name} does not take {resolve_dtype(common)}; use astype first"
        ) from None
    return computed, result


def _mixes_signs(values: Sequence[Value], computed: DType) -> bool:
    """Whether uint32 meets a signed integer, so that neither int nor uint holds both."""
    return computed.kind == "i" and any(isinstance(v, Tensor) and v.dtype == UINT32 for v in values)


def _compares_inexactly(values: Sequence[Value], computed: DType) -> bool:
    """Whether the common dtype, narrowed to 32 bits, might change an operand."""
    if not any(isinstance(value, Tensor) for value in values):
        return False  # two Python scalars narrow, as any operands do
    if computed.itemsize == 8 or computed.kind not in "iu":
        return computed.itemsize == 8
    info = np.iinfo(computed)
    return any(not isinstance(v, Tensor) and not info.min <= v <= info.max for v in values)


def _pair(name: str, value: Tensor | Scalar) -> Input:
    """An operand as the shader's Pair. A scalar only has to compare rightly with integers."""
    if isinstance(value, Tensor):
        return Input(name, value, "Pair")
    if value != value:
        return Input(name, np.array([math.nan, 0], FLOAT32), "Exact")
    value = max(-(2**33), min(value, 2**33))
    value = value if value == math.floor(value) else math.floor(value) + 0.5
    coarse = math.trunc(value / 256) * 256
    return Input(name, np.array([coarse, value - coarse], FLOAT32), "Exact")


@planned
def select(condition: Operand, a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    flag, *values = checked([condition, a, b])
    require_plain("where", flag, *values)
    dtype = resolve_dtype(promote(values))
    out = output(out, result_shape([flag, *values], out), dtype)
    inputs = [as_input(n, v, glsl_type(dtype), dtype) for n, v in zip(_NAMES, values, strict=False)]
    return evaluate("c ? a : b", [*inputs, as_input("c", flag, "bool", BOOL)], out, Epilogue())


@planned
def limit(
    x: Operand, low: Operand | None, high: Operand | None, *, out: Tensor | None = None
) -> Tensor:
    bounds = {
        call: bound for call, bound in [("gb_max", low), ("gb_min", high)] if bound is not None
    }
    values = checked([x, *bounds.values()])
    require_plain("clip", *values)
    computed = promote(values)
    dtype = resolve_dtype(computed)
    out = output(out, result_shape(values, out), dtype)
    glsl = "Wide" if _mixes_signs(values, computed) else glsl_type(dtype)
    expression, inputs = "a", [as_input("a", values[0], glsl, dtype)]
    for name, call, bound in zip("bc", bounds, values[1:], strict=False):
        if dtype.kind in "iu" and not isinstance(bound, Tensor):
            bound = _idle_bound(bound, dtype, is_low=call == "gb_max")
        expression = f"{call}({expression}, {name})"
        inputs.append(as_input(name, bound, glsl, dtype))
    return evaluate(expression, inputs, out, Epilogue())


def _idle_bound(bound: Scalar, dtype: DType, is_low: bool) -> Scalar:
    """A bound beyond what the dtype holds clips nothing."""
    info = np.iinfo(dtype)
    return max(bound, info.min) if is_low else min(bound, info.max)
