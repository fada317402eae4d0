"""Python values as the bytes of uniforms, at the offsets that the driver reports."""

from __future__ import annotations

import contextlib
import math
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..errors import ArgumentError
from ..gl.programs.reflection import ActiveVariable
from ..symbolic.tape import Traced
from ..tensor.dtypes import FLOAT32, INT32, UINT32, as_numpy, require_in_range
from ..tensor.layout import Shape

DTYPES = {"float": FLOAT32, "int": INT32, "uint": UINT32, "bool": UINT32}


def shape_of(variable: ActiveVariable) -> Shape:
    """The NumPy shape that a variable takes. A matrix is (rows, columns), as in mathematics."""
    return (*([variable.array_size] if variable.is_array else []), *variable.type.shape[::-1])


def strides_of(variable: ActiveVariable) -> Shape:
    """The strides that go with `shape_of`, inside a block."""
    matrix = (variable.matrix_stride, 4) if variable.is_row_major else (4, variable.matrix_stride)
    inner = [(), (4,), matrix][len(variable.type.shape)]
    return (*([variable.array_stride] if variable.is_array else []), *inner)


def select(variable: ActiveVariable, value: Any) -> Any:
    """The part of an argument that a field of a struct, or a row of an array, takes."""
    try:
        for step in variable.path[1:]:
            value = value[step]
    except (KeyError, IndexError, TypeError, ValueError):
        raise ArgumentError(
            f"the argument {variable.path[0]} has nothing for {variable.name}; "
            "a struct takes a dict or a structured array"
        ) from None
    return value


def encode(variable: ActiveVariable, value: Any) -> bytes:
    """A value as 32-bit words in C order, after checking that it fits the variable."""
    scalar, shape = variable.type.scalar, shape_of(variable)
    if type(value) is int and not shape and scalar in ("int", "uint") and 0 <= value < 2**31:
        return struct.pack("I", value)
    if type(value) is float and not shape and scalar == "float" and abs(value) < 1e38:
        return struct.pack("f", value)
    if type(value) is tuple and shape == (len(value),) and scalar in ("int", "uint"):
        with contextlib.suppress(struct.error):  # what follows says why
            return struct.pack(("I" if scalar == "uint" else "i") * len(value), *value)
    if not scalar:
        raise ArgumentError(f"{variable.name} has a type that cannot be set: {variable.type.name}")
    array = as_numpy(value)
    if variable.is_array and variable.location >= 0 and array.ndim == len(shape):
        array = array[: variable.array_size]  # drivers drop the unused end of a loose array
    declared = f"{variable.name.removesuffix('[0]')} is a {variable.type.name}"
    declared += f"[{variable.array_size}]" if variable.is_array else ""
    if array.shape != shape:
        raise ArgumentError(f"{declared} and takes shape {shape}, but was given {array.shape}")
    is_whole = array.dtype.kind == "f" and bool((array == np.trunc(array)).all())
    if array.dtype.kind not in ("fiub" if scalar == "float" or is_whole else "iub"):
        raise ArgumentError(f"{declared} and cannot hold {value!r}")
    if scalar == "bool":
        array = array != 0
    elif scalar != "float":
        try:
            require_in_range(array.min().item(), array.max().item(), DTYPES[scalar])
        except ArgumentError as error:
            raise type(error)(f"{declared}: {error}") from None
    return array.astype(DTYPES[scalar]).tobytes()


def place(block: bytearray, variable: ActiveVariable, words: bytes) -> None:
    """Write encoded words into a block."""
    if variable.is_array or len(variable.type.shape) == 2:
        shape = shape_of(variable)
        target = np.ndarray(shape, UINT32, block, variable.offset, strides_of(variable))
        target[...] = np.frombuffer(words, UINT32).reshape(shape)
    else:
        block[variable.offset : variable.offset + len(words)] = words


def placed(block: bytes, members: Iterable[tuple[ActiveVariable, bytes]]) -> bytes:
    """A copy of a block, with these encoded members."""
    contents = bytearray(block)
    for variable, words in members:
        place(contents, variable, words)
    return bytes(contents)


def traced_members(block: Traced) -> list[tuple[ActiveVariable, Traced]]:
    """The members that a tape has `placed` in a block, each with its encoded words."""
    step_of = block.tape.step_of
    _, (_, members) = step_of(block)
    pairs = (step_of(member)[1] for member in step_of(members)[1])
    return [(variable.value, words) for variable, words in pairs]


def offsets_of(variable: ActiveVariable) -> list[int]:
    """Where `place` puts each of the encoded words."""
    indices = np.ndindex(shape_of(variable))
    return [variable.offset + sum(map(int.__mul__, at, strides_of(variable))) for at in indices]


def as_loose(variable: ActiveVariable, words: bytes) -> bytes:
    """Encoded words as glUniform takes them: all of them, and column by column."""
    if len(variable.type.shape) < 2:
        return words.ljust(element_bytes(variable) * variable.array_size, b"\0")
    rows = np.frombuffer(words, UINT32).reshape(-1, *variable.type.shape[::-1])
    return rows.swapaxes(1, 2).tobytes()


def element_bytes(variable: ActiveVariable) -> int:
    return 4 * math.prod(variable.type.shape)
