"""Operand types, and the epilogue that stores a computed value: the host's half of result.h."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import ArgumentError, require_choice
from ...glsl.includes import include_dir
from ...symbolic.numbers import Symbol, encoded, kind_of
from ...tensor import views
from ...tensor.dtypes import FLOAT16, FLOAT32, DType, require_in_range, stored_dtype
from ...tensor.layout import Shape
from ...tensor.quant import Quant, check_quant
from ...tensor.tensor import Tensor
from ..activation import Activation, activation_defines, activation_uniforms
from ..operands import Scalar, output, shape_of
from ..wide import glsl_type
from .iterations import most_iterations
from .loop import Body, Input, map_elements

_WORK_PER_CALL = 32  # the multiply-adds of a function such as gb_exp
_SHORT_CALL = re.compile(
    r"gb_(add|subtract|multiply|select|less|at_most|equal|and|or|xor|not|conj|abs|negative"
    r"|head_tail|long_add)\("
)
OVERFLOWS = ("wrap", "saturate")
ROUNDINGS = ("toward_zero", "floor", "nearest_even", "nearest_away")

Value = Tensor | Scalar


@dataclass(frozen=True)
class Epilogue:
    """What happens to a value on its way out. `overflow` and `rounding` concern plain integers."""

    overflow: str = "wrap"
    rounding: str = "toward_zero"
    activation: Activation | None = None

    def __post_init__(self) -> None:
        require_choice("overflow", self.overflow, OVERFLOWS)
        require_choice("rounding", self.rounding, ROUNDINGS)

    def body(
        self, shader: str, out: Tensor, defines: Mapping[str, object], **uniforms: object
    ) -> Body:
        is_integer = out.dtype.kind in "iu" and not out.quant
        if self.activation and out.dtype.kind != "f" and not out.quant:
            raise ArgumentError(
                f"an activation needs a float or quantized result, not {out.dtype}; use astype"
            )
        own = {
            "QUANTIZE": bool(out.quant),
            "SATURATE": is_integer and self.overflow == "saturate",
            "ROUNDING": is_integer and f"ROUND_{self.rounding.upper()}",
            **activation_defines(self.activation),
        }
        text = str(defines.get("EXPRESSION", ""))
        short = len(_SHORT_CALL.findall(text))
        calls = len(re.findall(r"\w\(", text)) - short + bool(self.activation)
        work = 8 + len(re.findall(r"[-+*/?]", text)) + 4 * short + _WORK_PER_CALL * calls
        uniforms |= activation_uniforms(self.activation)
        return Body(shader, {**defines, **own}, uniforms, work)


def promote(values: Sequence[Value]) -> DType:
    """NumPy's common dtype, in which Python scalars are weak. It may be float64 or complex128."""
    weak = (value.dtype if isinstance(value, Tensor) else kind_of(value)(0) for value in values)
    return np.result_type(*weak)


def as_input(name: str, value: Value, glsl: str, dtype: DType) -> Input:
    """An operand for a computation in `dtype`. A Python scalar has to fit that."""
    if isinstance(value, Tensor):
        return Input(name, value, "Real" if value.quant else glsl)
    stored = stored_dtype(dtype)
    if not isinstance(value, Symbol):
        return Input(name, _scalar(value, stored), glsl)
    number = encoded(_scalar_bytes, stored, value)
    return Input(name, _scalar(0, stored), glsl, number)


def _scalar_bytes(dtype: DType, value: Scalar) -> bytes:
    """A call with a new number pays for this, so the usual case goes without NumPy."""
    if dtype is FLOAT32 and type(value) is float and abs(value) < 3e38:
        return struct.pack("f", value)
    return _scalar(value, dtype).tobytes()


def _scalar(value: Scalar, dtype: DType) -> NDArray[Any]:
    """A Python scalar as NumPy would round it for `dtype`; float16 widens again for the shader."""
    if dtype.kind in "iu":
        require_in_range(value, value, dtype)
    elif dtype.kind in "fc" and isinstance(value, int):
        value = float(max(-(2**200), min(value, 2**200)))
    with np.errstate(over="ignore"):
        rounded = np.array(value, dtype)
    return rounded.astype(FLOAT32) if dtype == FLOAT16 else rounded


def result_shape(values: Sequence[Value], out: Tensor | None) -> Shape:
    """The operands' common shape. As in NumPy, they may broadcast further to fill `out`."""
    shape = views.broadcast_shapes(*map(shape_of, values))
    if out is None or len(out.shape) < len(shape):
        return shape
    fills = all(n in (1, m) for n, m in zip(shape[::-1], out.shape[::-1], strict=False))
    return out.shape if fills else shape


def is_quantized(values: Sequence[Value], quant: Quant | None, out: Tensor | None) -> bool:
    return quant is not None or any(isinstance(v, Tensor) and v.quant for v in (*values, out))


def quantized_output(
    values: Sequence[Value], quant: Quant | None, out: Tensor | None, dtype: DType | None = None
) -> Tensor:
    if quant is None and out is not None:
        quant = out.quant
    if quant is None:
        raise ArgumentError(
            "a quantized operation needs the result's Quant: give quant=, or a quantized out, "
            "or dequantize the operands"
        )
    if dtype is None:
        coded = [v for v in (values if out is None else [out]) if isinstance(v, Tensor)]
        dtypes = {tensor.dtype for tensor in coded if tensor.quant or tensor is out}
        if len(dtypes) != 1:
            raise ArgumentError(
                "the quantized operands do not settle the result's dtype; give a quantized out"
            )
        (dtype,) = dtypes
    check_quant(quant, dtype)
    return output(out, result_shape(values, out), dtype, quant)


def evaluate(
    expression: str,
    inputs: Sequence[Input],
    out: Tensor,
    epilogue: Epilogue,
    overloads: str = "",
    iterations: int | None = None,
) -> Tensor:
    """Fill `out` with a GLSL expression of the inputs.

    `iterations` has to be given if the expression calls functions on other types than theirs.
    """
    if iterations is None:
        iterations = most_iterations(expression, (item.type for item in inputs))
    shader = "elementwise_special.cs" if is_special(expression) else "elementwise.cs"
    body = epilogue.body(shader, out, {"EXPRESSION": expression, "OVERLOADS": overloads or False})
    map_elements(replace(body, iterations=iterations), inputs, out)
    return out


def is_special(expression: str) -> bool:
    return not _special_functions().isdisjoint(re.findall(r"\w+", expression))


@functools.cache
def _special_functions() -> frozenset[str]:
    """Those of special.h, which other expressions need not spend the time to compile."""
    return frozenset(
        re.findall(r"(?m)^\w+ (\w+)\(", (include_dir() / "ops/special.h").read_text("utf-8"))
    )


def convert_into(
    x: Tensor, out: Tensor, overflow: str | None = None, rounding: str = "toward_zero"
) -> Tensor:
    """By default integers wrap and floats saturate."""
    if x.dtype.kind == "c" and out.dtype.kind not in "cb":
        raise ArgumentError(
            f"{out.dtype} cannot hold complex numbers; take their real, imag or abs first"
        )
    is_real = x.dtype.kind == "f" or bool(x.quant) or bool(out.quant)
    if overflow is None:
        overflow = "saturate" if is_real else "wrap"
    source = as_input("a", x, "float" if is_real else glsl_type(x.dtype), x.dtype)
    return evaluate("a", [source], out, Epilogue(overflow, rounding))
