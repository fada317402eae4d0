"""The Array API's questions about dtypes and devices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..errors import ArgumentError, require_choice
from ..gl.device import Device, default_device
from ..symbolic.numbers import SCALARS, kind_of
from ..tensor.dtypes import (
    COMPLEX64,
    FLOAT32,
    INT32,
    INT64,
    NAMES,
    DType,
    resolve_dtype,
    stored_dtype,
)
from ..tensor.layout import MAX_RANK
from ..tensor.tensor import Tensor

__all__ = ["can_cast", "finfo", "iinfo", "isdtype", "result_type"]

_KINDS = {
    "bool": "b", "signed integer": "i", "unsigned integer": "u", "integral": "iu",
    "real floating": "f", "complex floating": "c", "numeric": "iufc",
}  # fmt: skip
_WEAK = (*SCALARS, complex)
_Kind = DTypeLike | tuple[DTypeLike, ...]


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    tiny: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def _stored(value: Any, kinds: str = "biufc") -> DType:
    has_dtype = isinstance(value, Tensor | np.ndarray | np.generic)
    dtype = stored_dtype(value.dtype) if has_dtype else resolve_dtype(value)
    if dtype.kind not in kinds:
        raise ArgumentError(
            f"the dtype is {dtype}; give {'a float' if kinds == 'fc' else 'an integer'}"
        )
    return dtype


def _described(value: Any) -> DType:
    """The dtype to answer a question about. float64 and complex128 are allowed, and stay so."""
    is_named = isinstance(value, type | np.dtype)
    return np.dtype(value) if is_named and value in (np.float64, np.complex128) else _stored(value)


def finfo(type: DTypeLike | Tensor, /) -> FloatInfo:
    """The `bits`, `eps`, `max`, `min` and `smallest_normal` of a float `dtype`.

    >>> gb.finfo(gb.float16).max
    65504.0
    """
    info = np.finfo(_stored(type, "fc"))
    eps, most, tiny = float(info.eps), float(info.max), float(info.smallest_normal)
    return FloatInfo(info.bits, eps, most, -most, tiny, tiny, info.dtype)


def iinfo(type: DTypeLike | Tensor, /) -> IntegerInfo:
    """The `bits`, `max` and `min` of an integer `dtype`.

    >>> gb.iinfo(gb.int64).max
    9223372036854775807
    """
    info = np.iinfo(dtype := _stored(type, "iu"))
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> bool:
    """Whether `to` holds every value of the other dtype.

    >>> gb.can_cast(gb.uint8, gb.int16), gb.can_cast(gb.int32, gb.float32)
    (True, False)
    """
    return np.can_cast(_described(from_), _described(to))


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype of an operator's result for these tensors, dtypes and Python numbers.

    >>> gb.result_type(gb.int8, gb.uint8, 1)
    dtype('int16')
    """
    if not arrays_and_dtypes:
        raise ArgumentError("result_type needs at least one tensor or dtype")
    given = (kind_of(x)(0) if kind_of(x) in _WEAK else _stored(x) for x in arrays_and_dtypes)
    return stored_dtype(np.result_type(*given))


def isdtype(dtype: DTypeLike, kind: _Kind) -> bool:
    """Whether a dtype is another, or of a kind such as "integral", or any of several.

    >>> gb.isdtype(gb.uint8, ("integral", "bool"))
    True
    """
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, str):
        require_choice("kind", kind, _KINDS)
        return _described(dtype).kind in _KINDS[kind]
    return _described(dtype) == _described(kind)


class __array_namespace_info__:
    """What this namespace of the Array API offers.

    >>> list(gb.__array_namespace_info__().dtypes(kind="signed integer"))
    ['int8', 'int16', 'int32', 'int64']
    """

    def capabilities(self) -> dict[str, Any]:
        """The optional parts of the standard."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        """The device that new tensors go to."""
        return default_device()

    def devices(self) -> tuple[Device, ...]:
        """Only the default device, since each other one is opened by making a `Device`."""
        return (default_device(),)

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        """The dtypes that Python numbers and positions get."""
        return {
            "real floating": FLOAT32,
            "complex floating": COMPLEX64,
            "integral": INT64,
            "indexing": INT32,
        }

    def dtypes(
        self, *, device: Device | None = None, kind: _Kind | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes that are stored as they are. It does not know float16."""
        names = (name for name in NAMES if name != "float16")
        return {name: np.dtype(name) for name in names if kind is None or isdtype(name, kind)}
