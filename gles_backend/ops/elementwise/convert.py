"""Changing a tensor's dtype or quantization."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...errors import ArgumentError
from ...gl.device import Device, resolve_device
from ...runtime.plan import planned
from ...symbolic.tape import Traced
from ...tensor.dtypes import FLOAT32, UINT64, DType, as_numpy, resolve_dtype
from ...tensor.quant import Quant, check_quant
from ...tensor.tensor import Tensor
from ...tensor.transfer import upload
from ..layout.copying import copy, copy_into, fill
from ..operands import Operand, as_tensor, checked, output, require_plain, require_writable
from .result import Epilogue, convert_into

__all__ = ["astype", "dequantize", "quantize"]

_ROUNDED: dict[str, Any] = {
    "toward_zero": np.trunc,
    "floor": np.floor,
    "nearest_even": np.rint,
    "nearest_away": lambda x: np.trunc(x) + np.trunc(2 * np.modf(x)[0]),
}


def astype(
    x: Operand,
    dtype: DTypeLike,
    *,
    overflow: str | None = None,
    rounding: str = "toward_zero",
    out: Tensor | None = None,
    copy: bool = True,
    device: Device | None = None,
) -> Tensor:
    """A copy in another dtype. Without `copy`, a tensor that needs no change comes back as it is.

    For an integer result, `rounding` is "toward_zero", "floor", "nearest_even" or "nearest_away",
    and `overflow` is "wrap" or "saturate". By default integers wrap and floats saturate.
    NaN gives 0.

    >>> gb.astype([-3.0, 2.5, 300.0], "uint8", rounding="nearest_away").numpy().tolist()
    [0, 3, 255]
    """
    stored = resolve_dtype(dtype)
    x = doubles_as(x, stored, overflow, rounding)
    if device is not None and resolve_device(device) is not getattr(x, "device", None):
        x, copy = upload(x, device, quant=getattr(x, "quant", None)), False
    if not copy and out is None and isinstance(x, Tensor) and x.dtype == stored:
        return x
    return _astype(x, dtype=stored, overflow=overflow, rounding=rounding, out=out)


def doubles_as(
    x: Any, dtype: DType | None, overflow: str | None = None, rounding: str = "toward_zero"
) -> Any:
    """Convert float64 on the host to integers or bools by the rules of `astype`, since an upload
    would round it to float32 first. Anything else keeps its dtype.
    """
    if isinstance(x, Tensor | Traced) or dtype is None or dtype.kind not in "biu":
        return x
    if (array := as_numpy(x)).dtype.kind != "f" or array.itemsize != 8:
        return array
    Epilogue("wrap" if overflow is None else overflow, rounding)
    if dtype.kind == "b":
        return array != 0
    with np.errstate(all="ignore"):
        whole, info = _ROUNDED[rounding](array), np.iinfo(dtype)
        size = np.nan_to_num(np.fmod(abs(whole), 2.0**64)).astype(UINT64)
        wrapped = np.where(whole < 0, -size, size).astype(dtype)
    if overflow == "wrap":
        return wrapped
    low, high = np.array([info.min, info.max], dtype)
    return np.where(whole < low, low, np.where(whole >= float(info.max + 1), high, wrapped))


@planned
def _astype(
    x: Operand, *, dtype: DType, overflow: str | None, rounding: str, out: Tensor | None = None
) -> Tensor:
    x = as_tensor(x)
    # This checks both options, even for a plain copy.
    Epilogue("wrap" if overflow is None else overflow, rounding)
    if x.dtype == dtype:
        return copy(x, out=out)
    require_plain("astype", x)
    return convert_into(x, output(out, x.shape, dtype), overflow, rounding)


def quantize(x: Operand, quant: Quant, dtype: DTypeLike, *, out: Tensor | None = None) -> Tensor:
    """The nearest codes for real values, with ties to even, saturated to uint8, int8 or int16.

    >>> gb.quantize([0.25, 0.75, 1.25, 1.75], gb.Quant(0.5), "uint8").numpy().tolist()
    [0, 2, 2, 4]
    """
    if quant is None:
        raise ArgumentError("quant is None; give a Quant(scale, zero_point)")
    return _recode(x, dtype=resolve_dtype(dtype), quant=quant, out=out)


def dequantize(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The float32 values that the codes of a quantized tensor stand for.

    >>> gb.dequantize(gb.asarray([0, 3], "int8", quant=gb.Quant(0.5, 1))).numpy().tolist()
    [-0.5, 1.0]
    """
    if not isinstance(x, Tensor) or not x.quant:
        raise ArgumentError("dequantize takes a quantized tensor; label codes with asarray(quant=)")
    return _recode(x, dtype=FLOAT32, quant=None, out=out)


@planned
def _recode(x: Operand, *, dtype: DType, quant: Quant | None, out: Tensor | None = None) -> Tensor:
    x = as_tensor(x)
    check_quant(quant, dtype)
    return convert_into(x, output(out, x.shape, dtype, quant))


@planned
def assign(target: Tensor, value: Operand) -> None:
    """`target[...] = value`, converting as `astype` does."""
    (source,) = checked([value])
    require_writable(target)
    if target.quant != (source.quant if isinstance(source, Tensor) else None) or (
        target.quant and isinstance(source, Tensor) and source.dtype != target.dtype
    ):
        raise ArgumentError(
            "both sides of an assignment need the same Quant; quantize or dequantize the value"
        )
    if not isinstance(source, Tensor):
        return fill(source, target)
    while source.ndim > target.ndim and source.shape[0] == 1:
        source = source[0]
    (copy_into if source.dtype == target.dtype else convert_into)(source, target)
    return None
