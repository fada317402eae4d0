"""One GLSL expression as one dispatch, for operators that are made of several."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.recording import allocate, recording
from ...runtime.recordings import plan_constant
from ...symbolic.numbers import kind_of
from ...symbolic.sizes import apply
from ...tensor.dtypes import FLOAT32, INT32, DType, as_numpy, narrow_dtype
from ...tensor.layout import Shape
from ...tensor.tensor import Tensor
from ...tensor.transfer import upload
from ..axes import along
from ..wide import glsl_type
from .result import Epilogue, Value, as_input, evaluate, result_shape

_WRAP = Epilogue()


def formula(
    expression: str,
    *operands: Value,
    dtype: DType | None = None,
    out: Tensor | None = None,
    epilogue: Epilogue = _WRAP,
    **named: Value,
) -> Tensor:
    """Operands without a name are a, b, c and so on. Each has the GLSL type of its own dtype.

    The result has the dtype of the first, which is a tensor, unless another is given.
    """
    values = dict(zip("abcdefgh", operands, strict=False), **named)
    dtypes = [
        v.dtype if isinstance(v, Tensor) else INT32 if kind_of(v) is int else FLOAT32
        for v in values.values()
    ]
    if out is None:
        out = allocate(
            result_shape([*values.values()], None), dtypes[0] if dtype is None else dtype
        )
    inputs = [
        as_input(name, values[name], glsl_type(own), own)
        for name, own in zip(values, dtypes, strict=True)
    ]
    return evaluate(expression, inputs, out, epilogue)


def constant(values: object, dtype: DType | None = None) -> Tensor:
    """A small table that the plan keeps. By default it has 32 bits."""
    array = as_numpy(values)
    return upload(array, recording().device, narrow_dtype(array.dtype) if dtype is None else dtype)


def _arange(start: int, stop: int) -> NDArray[Any]:
    return np.arange(start, stop, dtype=INT32)


def counting_from(start: int, stop: int) -> Tensor:
    """A table of the int32 from `start` up to `stop`, which may be symbols."""
    return plan_constant(upload, apply(_arange, start, stop))


def positions(shape: Shape, axis: int) -> Tensor:
    """Each element's position along an axis, in a shape that broadcasts to `shape`."""
    return counting_from(0, shape[axis]).reshape(along(shape[axis], axis, len(shape)))


def widened(x: Tensor) -> Tensor:
    """`x` in float32, for results that take several dispatches."""
    return as_dtype(x, FLOAT32)


def as_places(x: Tensor) -> Tensor:
    """Indices of up to 32 bits. Those that had more stay out of any range."""
    return x.astype(INT32, overflow="saturate") if x.itemsize == 8 else x


def as_dtype(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else x.astype(dtype)
