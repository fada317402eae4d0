"""Making tensors of ones, ranges, grids and triangles, and taking in other libraries' arrays."""

from __future__ import annotations

import math
import numbers
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...errors import ArgumentError, require_choice
from ...gl.device import Device, resolve_device
from ...runtime.plan import planned
from ...tensor.dtypes import (
    COMPLEX64,
    FLOAT32,
    INT64,
    as_numpy,
    from_any_device,
    resolve_dtype,
    warn_of_lost_steps,
)
from ...tensor.layout import as_shape
from ...tensor.methods import ExchangeError
from ...tensor.tensor import Tensor
from ..axes import along
from ..operands import Operand, as_integer, as_tensor, require_plain
from .copying import broadcast_to
from .creation import asarray, empty, full, full_like, zeros
from .generate import sequence, triangle
from .shapes import diagonal

__all__ = [
    "arange", "array", "diag", "eye", "from_dlpack", "linspace", "meshgrid", "ones", "ones_like",
    "tril", "triu",
]  # fmt: skip


def ones(
    shape: int | tuple[int, ...], dtype: DTypeLike | None = None, *, device: Device | None = None
) -> Tensor:
    """A tensor of ones, float32 by default.

    >>> gb.ones(2).tolist()
    [1.0, 1.0]
    """
    return full(shape, 1, FLOAT32 if dtype is None else dtype, device=device)


def ones_like(
    x: Operand, dtype: DTypeLike | None = None, *, device: Device | None = None
) -> Tensor:
    """`ones` with the shape of `x`, and by default its dtype and device.

    >>> gb.ones_like([5, 6]).tolist()
    [1, 1]
    """
    require_plain("ones_like", x)
    return full_like(x, 1, dtype, device=device)


def array(
    obj: Operand,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    device: Device | None = None,
) -> Tensor:
    """`asarray`, but a tensor is copied by default.

    >>> gb.array([1, 2], gb.float32).tolist()
    [1.0, 2.0]
    """
    return asarray(obj, dtype, copy=copy, device=device)


def from_dlpack(x: Any, /, *, device: Device | None = None, copy: bool | None = None) -> Tensor:
    """Upload another library's array, by way of host memory. That is always a copy.

    >>> gb.from_dlpack(np.arange(2)).tolist()
    [0, 1]
    """
    if isinstance(x, Tensor):
        return asarray(x, copy=copy, device=device)
    if not hasattr(x, "__dlpack__"):
        raise ArgumentError(f"a {type(x).__name__} does not offer DLPack; use asarray")
    if copy is False:
        raise ExchangeError("another library's array cannot become a tensor without a copy")
    try:
        array = from_any_device(x)
    except (TypeError, BufferError, RuntimeError) as error:
        raise ExchangeError(f"this {type(x).__name__} cannot reach the host: {error}") from None
    return asarray(array, device=device)


def _scalar(value: Any) -> Any:
    """The NumPy scalar in a tensor or array of rank 0. Anything else comes back as it is."""
    is_scalar = isinstance(value, Tensor | np.ndarray) and not value.ndim
    return as_numpy(value)[()] if is_scalar else value


def _finite(name: str, value: Any) -> Any:
    """A Python integer, or a float that keeps its own precision."""
    value = _scalar(value)
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ArgumentError(f"{name} is {value!r}; give one finite number")
    return value if isinstance(value, np.floating) else float(value)


def _exact(value: Any) -> Fraction:
    return Fraction(*value.as_integer_ratio())


def _range(
    start: Fraction, step: Fraction, count: int, dtype: DTypeLike | None, device: Device | None
) -> Tensor:
    if dtype is None:
        dtype = FLOAT32
        if step and 2**20 <= max(start, -start) < 2**128 and -(2**128) < step < 2**128:
            warn_of_lost_steps(float(start) + float(step) * np.arange(min(count, 8)))
    stored = resolve_dtype(dtype)
    if stored.kind == "b":
        raise ArgumentError("a range cannot be bool; give a numeric dtype")
    if stored.kind == "c":
        return _range(start, step, count, FLOAT32, device).astype(stored)
    return sequence(resolve_device(device), start=start, step=step, count=count, dtype=stored)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: Device | None = None,
) -> Tensor:
    """From `start` up to but without `stop`; with one argument, from 0 up to that.

    >>> gb.arange(1, 10, 4).tolist()
    [1, 5, 9]
    """
    start, stop = (0, start) if stop is None else (start, stop)
    start, stop, step = map(_finite, ("start", "stop", "step"), (start, stop, step))
    if not step:
        raise ArgumentError("step is 0; give a positive or negative number")
    is_whole = all(isinstance(value, int) for value in (start, stop, step))
    # The rounding of this quotient decides the length. As in NumPy, float32 divides in float32.
    steps = Fraction(int(stop - start), int(step)) if is_whole else (stop - start) / step
    dtype = INT64 if is_whole and dtype is None else dtype
    if dtype is not None and resolve_dtype(dtype).kind in "biu":
        start, step = int(start), int(start + step) - int(start)
    count = math.ceil(min(max(steps if is_whole else float(steps), 0), 2**62))
    return _range(_exact(start), _exact(step), count, dtype, device)


def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: Device | None = None,
) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, float32 by default.

    >>> gb.linspace(-1, 1, 5).tolist()
    [-1.0, -0.5, 0.0, 0.5, 1.0]
    """
    (count,) = as_shape(as_integer("num", num))
    start, stop = _scalar(start), _scalar(stop)
    if any(isinstance(end, complex | np.complex64) for end in (start, stop)):
        out = empty(count, COMPLEX64, device=device)
        out.real = linspace(np.real(start), np.real(stop), count, endpoint, device=device)
        out.imag = linspace(np.imag(start), np.imag(stop), count, endpoint, device=device)
        return asarray(out, dtype)
    first, last = _exact(_finite("start", start)), _exact(_finite("stop", stop))
    step = (last - first) / max(count - bool(endpoint), 1)
    return _range(first, step, count, dtype, device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: Device | None = None,
) -> Tensor:
    """A matrix of zeros with ones on diagonal `k`, which counts up from the main one.

    >>> gb.eye(2, 3, k=1, dtype=gb.int8).tolist()
    [[0, 1, 0], [0, 0, 1]]
    """
    out = zeros((n_rows, n_rows if n_cols is None else n_cols), dtype, device=device)
    diagonal(out, k)[...] = 1
    return out


def diag(x: Operand, k: int = 0) -> Tensor:
    """A matrix with the vector `x` on diagonal `k`, or that diagonal of a matrix.

    >>> gb.diag([1, 2]).tolist()
    [[1, 0], [0, 2]]
    """
    x = as_tensor(x)
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise ArgumentError(f"diag takes a vector or a matrix, but the shape is {x.shape}")
    side = len(x) + abs(as_integer("k", k))
    out = zeros((side, side), x.dtype, device=x.device)
    diagonal(out, k)[...] = x
    return out


def tril(x: Operand, k: int = 0) -> Tensor:
    """Each matrix with zeros above diagonal `k`.

    >>> gb.tril([[1, 2], [3, 4]]).tolist()
    [[1, 0], [3, 4]]
    """
    return _triangle(x, k=as_integer("k", k), upper=False)


def triu(x: Operand, k: int = 0) -> Tensor:
    """Each matrix with zeros below diagonal `k`.

    >>> gb.triu([[1, 2], [3, 4]]).tolist()
    [[1, 2], [0, 4]]
    """
    return _triangle(x, k=as_integer("k", k), upper=True)


@planned
def _triangle(x: Operand, *, k: int, upper: bool) -> Tensor:
    x = as_tensor(x)
    require_plain("a triangle", x)
    if x.ndim < 2:
        raise ArgumentError(f"a triangle needs two axes or more, but the shape is {x.shape}")
    return triangle(x, max(-x.shape[-2], min(k, x.shape[-1])), upper=upper)


def meshgrid(*arrays: Operand, indexing: str = "xy", sparse: bool = False) -> tuple[Tensor, ...]:
    """Each vector repeated along the axes of the others. "xy" swaps the first two axes.

    >>> [grid.tolist() for grid in gb.meshgrid([1, 2], [7, 8])]
    [[[1, 2], [1, 2]], [[7, 7], [8, 8]]]
    """
    require_choice("indexing", indexing, ("xy", "ij"))
    vectors = [as_tensor(x, *arrays) for x in arrays]
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = tuple(vectors[axis].size for axis in axes)
    grids = (
        x.reshape((1,) * axis + along(x.size, axis, len(axes)))
        for x, axis in zip(vectors, axes, strict=True)
    )
    return tuple((x if sparse else broadcast_to(x, shape)).copy() for x in grids)
