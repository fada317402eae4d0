"""Parsing a model so that each weight is in memory once.

Protobuf's parser would hold the file and its own copy of every weight, and each array would be a
third. So the large tensors' bytes are taken out of the wire format first, and become arrays as
they are. The parser gets the rest.
"""

from __future__ import annotations

import mmap
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, numpy_helper
from onnx.checker import ValidationError

from ..errors import ArgumentError
from .graph import DTYPES, Array

Model = str | os.PathLike[str] | bytes | onnx.ModelProto
_Data = bytes | mmap.mmap
_Read = Callable[[int, int], Array]

_LARGE = 1 << 16  # bytes
_DEEPEST = 16  # messages; a weight further down goes through the parser
# For each kind of message, the numbers of the fields in onnx.proto that lead to a tensor's bytes.
_FIELDS = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
    "tensor": {4: "bytes", 9: "bytes"},
}
_VARINT, _DELIMITED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}
_TAKEN = "gles-backend"  # the key in `external_data` that numbers a tensor's bytes


class Source:
    """A model's messages, and the weights that they stand for."""

    def __init__(self, model: Model) -> None:
        self.shown = os.fspath(model) if isinstance(model, str | os.PathLike) else "the model"
        self._folder: Path | None = None
        self._taken: dict[str, Array] = {}
        try:
            self.proto = self._parse(model)
        except (DecodeError, IndexError):
            raise ArgumentError(
                f"{self.shown} is not an ONNX model, or is cut short or damaged"
            ) from None
        except (OSError, ValueError) as error:
            raise ArgumentError(f"cannot read {self.shown}: {error}") from None

    def _parse(self, model: Model) -> onnx.ModelProto:
        if isinstance(model, onnx.ModelProto):
            return model
        if not isinstance(model, bytes | str | os.PathLike):
            raise ValueError(f"it is a {type(model).__name__}; give a path, bytes or ModelProto")
        if isinstance(model, bytes):
            whole = np.frombuffer(model, np.uint8)
            return self._strip(model, lambda start, stop: whole[start:stop])
        self._folder = Path(model).absolute().parent
        with open(model, "rb") as file:
            if os.fstat(file.fileno()).st_size < _LARGE:  # which includes pipes
                return self._parse(file.read())

            def read(start: int, stop: int) -> Array:
                """A view of the mapping would change if the model were saved again."""
                file.seek(start)
                file.readinto((array := _own_pages(stop - start)).data)
                return array

            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                if hasattr(mmap, "MADV_RANDOM"):  # or the pages around each header count as ours
                    mapped.madvise(mmap.MADV_RANDOM)
                return self._strip(mapped, read)

    def _strip(self, data: _Data, read: _Read) -> onnx.ModelProto:
        return onnx.ModelProto.FromString(self._stripped(data, read, "model", 0, len(data), 0))

    def _stripped(
        self, data: _Data, read: _Read, kind: str, at: int, end: int, depth: int
    ) -> bytes:
        """The message from `at` to `end`, without the bytes of large tensors."""
        parts, kept = list[bytes](), at
        while at < end:
            tag, start, stop = _field(data, at)
            if stop > end:
                raise DecodeError
            inner = _FIELDS[kind].get(tag >> 3)
            if inner and stop - start >= _LARGE and depth < _DEEPEST:
                if inner == "bytes":
                    entry = onnx.StringStringEntryProto(key=_TAKEN, value=str(len(self._taken)))
                    self._taken[entry.value] = read(start, stop)
                    new = TensorProto(external_data=[entry]).SerializeToString()
                else:
                    body = self._stripped(data, read, inner, start, stop, depth + 1)
                    new = _encoded(tag) + _encoded(len(body)) + body
                parts += data[kept:at], new
                kept = stop
            at = stop
        return b"".join([*parts, data[kept:end]])

    def array(self, tensor: TensorProto) -> Array:
        taken = [self._taken[entry.value] for entry in tensor.external_data if entry.key == _TAKEN]
        if taken and tensor.data_type in DTYPES:
            (data,) = taken
            return data.view(DTYPES[tensor.data_type].newbyteorder("<")).reshape(tensor.dims)
        if not taken and tensor.data_location != TensorProto.EXTERNAL:
            return numpy_helper.to_array(tensor)
        if not taken and not self._folder:
            raise ValueError(
                f"{tensor.name!r} is in a file beside the model, so give the model's path"
            )
        filled = TensorProto()  # a message of its own, so that its copy of the data goes with it
        filled.CopyFrom(tensor)
        if taken:
            filled.raw_data = taken[0].tobytes()
        try:
            array = numpy_helper.to_array(filled, str(self._folder))
        except (OSError, ValidationError) as error:
            raise UnreadableError(f"cannot read {self.shown}: {error}") from None
        del filled
        if array.nbytes < _LARGE or array.dtype == object:
            return array
        moved = _own_pages(array.nbytes).view(array.dtype).reshape(array.shape)
        moved[...] = array
        return moved


class UnreadableError(ArgumentError):
    """A file of weights is missing, or is not one that a model may name."""


def _own_pages(nbytes: int) -> Array:
    """Memory that returns to the system when the weight has moved on, as malloc's may not."""
    return np.frombuffer(mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE), np.uint8)


def _field(data: _Data, at: int) -> tuple[int, int, int]:
    """The tag of the field at `at`, and where its value starts and stops."""
    tag, start = _decoded(data, at)
    if tag & 7 in _FIXED_BYTES:
        return tag, start, start + _FIXED_BYTES[tag & 7]
    number, stop = _decoded(data, start)
    if tag & 7 not in (_VARINT, _DELIMITED):
        raise DecodeError
    return (tag, start, stop) if tag & 7 == _VARINT else (tag, stop, stop + number)


def _decoded(data: _Data, at: int) -> tuple[int, int]:
    """A number of seven bits to a byte, and the place after it."""
    number = 0
    for count in range(10):
        number |= (data[at + count] & 127) << 7 * count
        if data[at + count] < 128:
            return number, at + count + 1
    raise DecodeError


def _encoded(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _encoded(number >> 7)
