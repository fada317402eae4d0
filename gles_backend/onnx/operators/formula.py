"""One GLSL expression as one dispatch, with the functions of ops/special.h at hand."""

from __future__ import annotations

import numpy as np

from ...ops import reduce
from ...ops.elementwise.loop import map_elements
from ...ops.elementwise.result import Epilogue, Value, as_input, glsl_type, result_shape
from ...runtime.plan import allocate, recording
from ...tensor.dtypes import BOOL, FLOAT32, INT32, DType
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ...tensor.transfer import upload

_WRAP = Epilogue()


def formula(
    expression: str,
    first: Tensor,
    *others: Value,
    dtype: DType | None = None,
    out: Tensor | None = None,
    epilogue: Epilogue = _WRAP,
) -> Tensor:
    """The operands are a, b, c and so on, each a float, int or uint by its own dtype.

    The result has the dtype of the first unless another is given.
    """
    values = [first, *others]
    if out is None:
        out = allocate(result_shape(values, None), first.dtype if dtype is None else dtype)
    inputs = []
    for name, value in zip("abcdefgh", values, strict=False):
        own = value.dtype if isinstance(value, Tensor) else INT32 if type(value) is int else FLOAT32
        inputs.append(as_input(name, value, glsl_type(own), own))
    map_elements(
        epilogue.body("elementwise_special.cs", out, {"EXPRESSION": expression}), inputs, out
    )
    return out


def any_true(expression: str, first: Tensor, *others: Value) -> Tensor:
    """An int32 flag: whether the expression holds anywhere."""
    found = formula(expression, first, *others, dtype=BOOL)
    return (reduce.max(found) if found.size else constant(False)).astype(INT32)


def constant(values: object, dtype: DType | None = None) -> Tensor:
    """A small table that the plan keeps."""
    return upload(values, recording().device, dtype)


def positions(shape: Shape, axis: int) -> Tensor:
    """Each element's position along an axis, in a shape that broadcasts to `shape`."""
    return constant(np.arange(shape[axis]).reshape(-1, *[1] * (len(shape) - 1 - axis)))


def widened(x: Tensor) -> Tensor:
    """`x` in float32, for results that take several dispatches."""
    return as_dtype(x, FLOAT32)


def as_dtype(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else x.astype(dtype)
