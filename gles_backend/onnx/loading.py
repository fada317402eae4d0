"""Parsing a model so that each weight is in memory once.

Protobuf's parser would hold the file and its own copy of every weight, and each array would be a
third. So the large tensors' bytes are taken out of the wire format first, and become arrays as
they are. The parser gets the rest.
"""

from __future__ import annotations

import functools
import io
import mmap
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, numpy_helper

from ..errors import ArgumentError
from .graph import DTYPES, Array

Model = str | os.PathLike[str] | bytes | onnx.ModelProto
_Take = Callable[[int, int], Array]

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
HEAD_BYTES = 64
_OTHER_FORMATS = {
    rb"version https://git-lfs": "it is a Git LFS pointer; fetch the model with `git lfs pull`",
    rb"(?i)\s*<(!doctype )?html": "it is a web page; download the file itself",
    rb"\0{0,4}PK\x03\x04": "it is a zip archive; unpack a .task, or convert a checkpoint",
    rb"\x1f\x8b": "it is compressed with gzip; unpack it",
}


class ModelSource:
    """A model's messages, and the weights that they stand for."""

    def __init__(self, model: Model) -> None:
        self.shown = os.fspath(model) if isinstance(model, str | os.PathLike) else "the model"
        self._folders: list[Path] = []
        self._taken: dict[str, Array] = {}
        try:
            self.proto = self._parse(model)
        except DecodeError:
            raise ArgumentError(
                f"{self.shown} is not an ONNX model, or is cut short or damaged"
            ) from None
        except ArgumentError:
            raise
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise ArgumentError(f"cannot read {self.shown}: {reason}") from None

    def _parse(self, model: Model) -> onnx.ModelProto:
        if isinstance(model, onnx.ModelProto):
            return model
        if not isinstance(model, bytes | str | os.PathLike):
            raise ValueError(f"it is a {type(model).__name__}; give a path, bytes or ModelProto")
        if isinstance(model, bytes):
            whole = np.frombuffer(model, np.uint8)
            return self._strip(io.BytesIO(model), lambda start, stop: whole[start:stop])
        self._folders = [Path(model).absolute().parent, Path(model).resolve().parent]
        with open(model, "rb") as file:
            take = functools.partial(_read, file)
            return self._strip(file, take) if file.seekable() else self._parse(file.read())

    def _strip(self, file: BinaryIO, take: _Take) -> onnx.ModelProto:
        if is_tflite(head := _between(file, 0, HEAD_BYTES)):
            raise ValueError("it is a TFLite model, not an ONNX one; use gb.tflite.Interpreter")
        if other := describe_other_format(head):
            raise ArgumentError(f"{self.shown} is not an ONNX model: {other}")
        size = file.seek(0, os.SEEK_END)
        return onnx.ModelProto.FromString(self._stripped(file, take, "model", 0, size, 0))

    def _stripped(
        self, file: BinaryIO, take: _Take, kind: str, at: int, end: int, depth: int
    ) -> bytes:
        """The message from `at` to `end`, without the bytes of large tensors."""
        parts, kept = list[bytes](), at
        while at < end:
            tag, start, stop = _field(file, at)
            if stop > end:
                raise DecodeError
            inner = _FIELDS[kind].get(tag >> 3)
            if inner and stop - start >= _LARGE and depth < _DEEPEST:
                if inner == "bytes":
                    entry = onnx.StringStringEntryProto(key=_TAKEN, value=str(len(self._taken)))
                    self._taken[entry.value] = take(start, stop)
                    new = TensorProto(external_data=[entry]).SerializeToString()
                else:
                    body = self._stripped(file, take, inner, start, stop, depth + 1)
                    new = _encoded(tag) + _encoded(len(body)) + body
                parts += _between(file, kept, at), new
                kept = stop
            at = stop
        return b"".join([*parts, _between(file, kept, end)])

    def array(self, tensor: TensorProto) -> Array:
        taken = [self._taken[entry.value] for entry in tensor.external_data if entry.key == _TAKEN]
        if not taken and tensor.data_location != TensorProto.EXTERNAL:
            return numpy_helper.to_array(tensor)
        (data,) = taken or [self._external(tensor)]
        if tensor.data_type in DTYPES:
            return data.view(DTYPES[tensor.data_type].newbyteorder("<")).reshape(tensor.dims)
        filled = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data.tobytes())
        array = numpy_helper.to_array(filled)
        del filled
        if array.nbytes < _LARGE or array.dtype == object:
            return array
        moved = _own_pages(array.nbytes).view(array.dtype).reshape(array.shape)
        moved[...] = array
        return moved

    def _external(self, tensor: TensorProto) -> Array:
        """A tensor's bytes from a file beside the model, or beside the file that it links to.

        onnx's own reader refuses links, of which a download cache is made.
        """
        if not self._folders:
            raise ValueError(
                f"{tensor.name!r} is in a file beside the model, so give the model's path"
            )
        given = {entry.key: entry.value for entry in tensor.external_data}
        location = Path(os.path.normpath(given.get("location", "")))
        try:
            if location.is_absolute() or ".." in location.parts:
                raise ValueError("that is outside the model's folder")
            paths = [path for folder in self._folders if (path := folder / location).is_file()]
            if not paths:
                raise ValueError("the model's folder has no such file")
            with open(paths[0], "rb") as file:
                size, start = file.seek(0, os.SEEK_END), int(given.get("offset", 0))
                stop = start + int(given.get("length", size - start))
                if not 0 <= start <= stop <= size:
                    raise ValueError(f"its {size} bytes do not include {start} to {stop}")
                return _read(file, start, stop)
        except (OSError, ValueError) as error:
            raise UnreadableError(
                f"cannot read {self.shown}: {tensor.name!r} is in {str(location)!r}, but {error}"
            ) from None


class UnreadableError(ArgumentError):
    """A file of weights is missing, or is not one that a model may name."""


def is_tflite(head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def looks_like_onnx(head: bytes) -> bool:
    """ONNX has no mark, but writers begin with the field ir_version."""
    return b"\x08\x01" <= head[:2] < b"\x08\x20"


def describe_other_format(head: bytes) -> str | None:
    """What a file is, if it is one that people often have in place of a model."""
    return next((text for mark, text in _OTHER_FORMATS.items() if re.match(mark, head)), None)


def _own_pages(nbytes: int) -> Array:
    """Memory that returns to the system when the weight has moved on, as malloc's may not."""
    return np.frombuffer(mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE), np.uint8)


def _read(file: io.BufferedReader, start: int, stop: int) -> Array:
    array = _own_pages(stop - start) if stop - start >= _LARGE else np.empty(stop - start, np.uint8)
    file.seek(start)
    file.readinto(array.data)
    return array


def _between(file: BinaryIO, start: int, stop: int) -> bytes:
    file.seek(start)
    return file.read(stop - start)


def _field(file: BinaryIO, at: int) -> tuple[int, int, int]:
    """The tag of the field at `at`, and where its value starts and stops."""
    file.seek(at)
    tag = _decoded(file)
    if tag & 7 not in (_VARINT, _DELIMITED, *_FIXED_BYTES):
        raise DecodeError
    length = _FIXED_BYTES.get(tag & 7) or _decoded(file)
    return tag, file.tell(), file.tell() + length * (tag & 7 != _VARINT)


def _decoded(file: BinaryIO) -> int:
    """A number of seven bits to a byte, all but the last of which have their top bit set."""
    number = 0
    for shift in range(0, 64, 7):
        for byte in file.read(1):
            number |= (byte & 127) << shift
            if byte < 128:
                return number
    raise DecodeError


def _encoded(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _encoded(number >> 7)
