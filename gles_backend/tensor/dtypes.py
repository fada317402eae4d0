"""The dtypes, and how others narrow to them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..errors import ArgumentError, OutOfMemoryError, RangeError, warn

DType = np.dtype[Any]

NAMES = (
    "float32", "float16", "int8", "uint8", "int16", "uint16", "int32", "uint32", "bool",
    "int64", "uint64", "complex64",
)  # fmt: skip
FLOAT32, FLOAT16, INT8, UINT8, INT16, UINT16, INT32, UINT32, BOOL = map(np.dtype, NAMES[:9])
INT64, UINT64, COMPLEX64 = map(np.dtype, NAMES[9:])
STORED_DTYPES = frozenset(map(np.dtype, NAMES))

_STORED: dict[tuple[str, int], DType] = {
    **{(dtype.kind, dtype.itemsize): dtype for dtype in STORED_DTYPES},
    ("f", 8): FLOAT32,
    ("c", 16): COMPLEX64,
}
_DLPACK_ADDRESSABLE = (1, 3, 11, 13)  # kDLCPU, kDLCUDAHost, kDLROCMHost and kDLCUDAManaged


def resolve_dtype(dtype: DTypeLike) -> DType:
    """The dtype that a caller asks for. Python's `float` and `complex` name the default ones."""
    stored = stored_dtype(dtype)
    is_default = dtype is float or dtype is complex
    if stored.kind in "fc" and not is_default and np.dtype(dtype).itemsize > stored.itemsize:
        raise ArgumentError(
            f"there is no {np.dtype(dtype).name} on the device; write {stored} if 7 digits are "
            "enough, or else count in int64, or compute this part with NumPy"
        )
    return stored


def narrow_dtype(dtype: DTypeLike) -> DType:
    """As `stored_dtype`, with the 32-bit integers of GLSL in place of those of 64."""
    stored = stored_dtype(dtype)
    return {INT64: INT32, UINT64: UINT32}.get(stored, stored)


def stored_dtype(dtype: DTypeLike) -> DType:
    """The dtype that stores `dtype`: in native byte order, and in single precision."""
    try:
        given = np.dtype(dtype)
        return _STORED[given.kind, given.itemsize]
    except (TypeError, ValueError, KeyError, SyntaxError):
        if isinstance(dtype, np.dtype) and dtype.names:
            raise ArgumentError(
                f"this takes numbers, not structs; give one field, as in x[{dtype.names[0]!r}]"
            ) from None
        shown = dtype.name if isinstance(dtype, np.dtype) else repr(dtype)
        raise ArgumentError(
            f"the dtype {shown} is not supported; use one of {', '.join(NAMES)}"
        ) from None


def is_compound(dtype: object) -> bool:
    """Whether it describes a struct, or has a shape of its own."""
    try:
        given = np.dtype(dtype)  # type: ignore[call-overload]
    except (TypeError, ValueError, KeyError, SyntaxError):
        return False
    return bool(given.names or given.shape)


def require_in_range(low: float, high: float, dtype: DType) -> None:
    """Raise unless an integer dtype holds all values from `low` to `high`, once truncated."""
    info = np.iinfo(dtype)
    for value in (low, high):
        if not info.min - 1 < value < info.max + 1:
            raise RangeError(f"{value} does not fit {dtype}, which holds {info.min} to {info.max}")


def from_any_device(obj: Any) -> NDArray[Any]:
    """Read an array through DLPack. One that the host cannot address is asked for a host copy."""
    if obj.__dlpack_device__()[0] in _DLPACK_ADDRESSABLE:
        return np.from_dlpack(obj)
    return np.from_dlpack(obj, device="cpu")


def as_numpy(obj: object, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Anything that NumPy can read, as an array that has lost no digit which `dtype` would keep."""
    if type(obj) is not np.ndarray and isinstance(obj, np.ndarray) and np.ma.is_masked(obj):
        raise ArgumentError("a tensor has no mask; give array.filled(value) or array.compressed()")
    try:
        if hasattr(obj, "__dlpack__") and not hasattr(obj, "__array__"):
            return from_any_device(obj)
        array = np.asarray(obj)
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise ArgumentError(f"NumPy cannot read this {type(obj).__name__}: {error}") from None
    if array is not obj and _holds_codes(obj):
        raise ArgumentError("a quantized tensor holds codes; dequantize it first")
    # NumPy makes floats of integers that lie among floats, or on both sides of 2^63.
    if dtype is None or not isinstance(obj, list | tuple) or array.dtype.kind != "f":
        return array
    if array.size and (target := resolve_dtype(dtype)) in (INT64, UINT64):
        exact = np.array(obj, object)
        ends = array if np.isnan(array).any() else exact
        require_in_range(ends.min(), ends.max(), target)
        return exact.astype(target)
    return array


def _holds_codes(obj: Any) -> bool:
    """Whether it is or contains a quantized tensor, whose codes NumPy takes for its values."""
    if isinstance(obj, list | tuple):
        return not {*map(type, obj)} <= {int, float, bool} and any(map(_holds_codes, obj))
    return hasattr(type(obj), "quant") and obj.quant is not None


def host_array(obj: object, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """`obj` as a C-ordered array of a dtype that tensors have."""
    array = as_numpy(obj, dtype)
    if array.dtype == object and array.size and all(type(item) is int for item in array.flat):
        dtype = INT64 if dtype is None else resolve_dtype(dtype)
        if dtype.kind in "iu":  # integers past 64 bits fit a float or nothing
            require_in_range(array.min(), array.max(), dtype)
        array = np.asarray(np.clip(array, -(2**200), 2**200), np.float64)
    own = stored_dtype(array.dtype)
    target = own if dtype is None else resolve_dtype(dtype)
    if own.kind == "c" and target.kind not in "cb":
        raise ArgumentError(
            f"{target} cannot hold complex numbers; take their real, imag or abs first"
        )
    may_not_fit = own.kind == "f" or (array.itemsize == 8 and own != target)
    if target.kind in "iu" and array.size and may_not_fit:
        require_in_range(array.min().item(), array.max().item(), target)
    if array.dtype == target and array.flags.c_contiguous:
        return array
    if dtype is None and own == FLOAT32 and array.itemsize == 8:
        warn_of_lost_steps(array)
    converted = new_array(array.shape, target)
    np.copyto(converted, array, "unsafe")
    return converted


def warn_of_lost_steps(doubles: NDArray[Any]) -> None:
    """Warn if a vector, or a row or column of a table, starts with large values that lie so close
    together that float32 changes their steps by over 1%. Timestamps do.
    """
    if not doubles.size or doubles.ndim not in (1, 2):
        return
    corner = doubles[:8, None] if doubles.ndim == 1 else doubles[:8, :8]
    if abs(corner).max() < 2**20:
        return
    with np.errstate(all="ignore"):
        for lines in (corner, corner.T):
            steps = np.diff(lines, axis=0)
            errors = abs(np.diff(lines.astype(FLOAT32), axis=0) - steps)
            is_real = abs(steps) > 2**-48 * abs(lines[1:])  # and not float64's own rounding
            is_lost = is_real & (errors > abs(steps) / 100) & (abs(lines[1:]) >= 2**20)
            if is_lost.any():
                warn(
                    "float32 loses the steps between these large float64 values; subtract an "
                    "origin in NumPy first, or count in int64, or name float32 to accept it",
                    RuntimeWarning,
                )
                return


def new_array(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """`np.empty`, with this library's error."""
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError) as error:  # the second is for more bytes than have addresses
        raise OutOfMemoryError(f"the host has no room for an array: {error}") from None


def dtype_macro(dtype: DType) -> str:
    """The dtype's name in helpers_convert_cs.h."""
    return f"DTYPE_{dtype.name.upper()}"


def require_destination(out: object, shape: tuple[int, ...], dtype: DType) -> None:
    """Raise unless `out` is an array that a download of this shape and dtype can fill."""
    if not isinstance(out, np.ndarray):
        raise ArgumentError(f"out is a {type(out).__name__}; it must be a NumPy array")
    if (out.shape, out.dtype) != (shape, dtype):
        raise ArgumentError(
            f"out is {out.dtype} of shape {out.shape}; it must be {dtype} of shape {shape}"
        )
    if not out.flags.writeable:
        raise ArgumentError("out is read-only; give an array that can be written")
