"""Running a row of the operator table: NumPy's dtypes, then the one elementwise shader."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...runtime.plan import planned, takes_doubles, with_options
from ...symbolic.numbers import kind_of, value_of
from ...tensor.dtypes import BOOL, FLOAT32, UINT8, DType, stored_dtype
from ...tensor.quant import Quant
from ...tensor.tensor import Tensor
from ..activation import Activation, resolve_activation
from ..operands import Operand, Scalar, checked, output, require_plain
from ..wide import choice, exact_type, glsl_type
from .loop import Input
from .mixed import with_tails
from .result import (
    Epilogue,
    Value,
    as_input,
    evaluate,
    is_quantized,
    promote,
    quantized_output,
    result_shape,
)
from .table import COMPLEX, ROWS, Row

_NAMES = "abc"


@planned
@takes_doubles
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
    out = output(out, result_shape(values, out), stored_dtype(dtype))
    if precise := with_tails(name, values):
        return evaluate(*precise, out, epilogue)
    if row.compares:
        values, computed = _comparable(name, values, computed)
    if row.compares and computed.kind == "f" and computed.itemsize == 8:  # which float32 is not
        exact = exact_type(*(value.dtype for value in values))
        inputs = [Input(n, value, exact) for n, value in zip(_NAMES, values, strict=False)]
        return evaluate(row.expression.replace("COMPARE", "COMPARE_PAIRS"), inputs, out, epilogue)

    if name == "power" and computed.kind == "f" and _is_two(values[1]):
        row, values = ROWS["square"], values[:1]  # the same bits, for a hundredth of the code
    computed = BOOL if name.startswith("logical") else stored_dtype(computed)
    expression = row.expression_for(computed)
    if overflow == "saturate" and computed.kind in "iu" and out.dtype.itemsize >= 4:
        expression = row.saturated
    glsl = "bool" if name.startswith("logical") else glsl_type(computed)
    inputs = [as_input(n, value, glsl, computed) for n, value in zip(_NAMES, values, strict=False)]
    return evaluate(expression, inputs, out, epilogue)


def _is_two(value: Value) -> bool:
    return not isinstance(value, Tensor) and bool(value == 2)


def operator(name: str, cast: bool = False) -> Callable[..., Tensor]:
    """`apply` for one row, as a quicker function of a tuple of operands and `out`."""
    return with_options(apply, name=name, **({"cast": True} if cast else {}))


def _dtypes(name: str, row: Row, values: Sequence[Value]) -> tuple[DType, DType]:
    """The dtype that NumPy would compute in, and that of its result."""
    common = promote(values)
    if common.kind != "c" or name in COMPLEX:
        if row.compares:
            return common, BOOL
        with contextlib.suppress(TypeError):
            computed, *_, result = row.like.resolve_dtypes((*[common] * len(values), None))
            return computed, result
    if common == np.float64:
        shown = " with ".join(str(value.dtype) for value in values if isinstance(value, Tensor))
    else:
        shown = str(stored_dtype(common))
    advice = "take real, imag or abs" if common.kind == "c" else "use astype"
    raise ArgumentError(f"{name} does not take {shown or 'floats'}; {advice} first")


def _comparable(name: str, values: list[Any], common: DType) -> tuple[list[Any], DType]:
    """Operands that compare as these do, and their common dtype.

    Beside integers, a Python number becomes one of their dtype, or else an infinity or NaN.
    """
    is_number = [not isinstance(value, Tensor) for value in values]
    if sum(is_number) != 1:  # two Python scalars narrow, as any operands do
        return values, stored_dtype(common) if all(is_number) else common
    at = is_number.index(True)
    number, dtype = values[at], values[1 - at].dtype
    if dtype.kind in "fc":
        return values, common
    info = np.iinfo(UINT8 if dtype == BOOL else dtype)
    if kind_of(number) is float and math.isfinite(number := value_of(number)):
        if number != math.floor(number) and name in ("equal", "not_equal"):
            number = math.nan
        else:  # x < 2.5 as x < 3, and x <= 2.5 as x <= 2
            is_up = (name in ("less", "greater_equal")) == (at == 1)
            number = math.ceil(number) if is_up else math.floor(number)
    fits = info.min <= number <= info.max
    if not fits and number == number:
        number = math.inf if number > 0 else -math.inf
    return [number, values[1]] if at == 0 else [values[0], number], info.dtype if fits else FLOAT32


@planned
def select(condition: Operand, a: Operand, b: Operand, *, out: Tensor | None = None) -> Tensor:
    flag, *values = checked([condition, a, b])
    require_plain("where", flag, *values)
    dtype = stored_dtype(promote(values))
    out = output(out, result_shape([flag, *values], out), dtype)
    inputs = [as_input(n, v, glsl_type(dtype), dtype) for n, v in zip(_NAMES, values, strict=False)]
    expression = choice("c", "a", "b", dtype)
    return evaluate(expression, [*inputs, as_input("c", flag, "bool", BOOL)], out, Epilogue())


@planned
def limit(
    x: Operand, low: Operand | None, high: Operand | None, *, out: Tensor | None = None
) -> Tensor:
    bounds = {
        call: bound for call, bound in [("gb_max", low), ("gb_min", high)] if bound is not None
    }
    values = checked([x, *bounds.values()])
    require_plain("clip", *values)
    dtype = promote(values)
    if not isinstance(x, Tensor):  # NumPy makes an array of it
        dtype = np.promote_types(dtype, kind_of(x))
    dtype = stored_dtype(dtype)
    out = output(out, result_shape(values, out), dtype)
    glsl = glsl_type(dtype)
    expression, inputs = "a", [as_input("a", values[0], glsl, dtype)]
    for name, call, bound in zip("bc", bounds, values[1:], strict=False):
        if dtype.kind in "iu" and not isinstance(bound, Tensor):
            bound = _bound_within(bound, dtype, is_low=call == "gb_max")
        expression = f"{call}({expression}, {name})"
        inputs.append(as_input(name, bound, glsl, dtype))
    return evaluate(expression, inputs, out, Epilogue())


def _bound_within(bound: Scalar, dtype: DType, is_low: bool) -> Scalar:
    """A bound beyond what the dtype holds clips nothing."""
    info = np.iinfo(dtype)
    return max(bound, info.min) if is_low else min(bound, info.max)
