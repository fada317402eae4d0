"""From a .tflite file to a Model. Weights are views of the file's bytes.

The schema's readers check nothing, so every count and index is checked here before it is used.
"""

from __future__ import annotations

import functools
import inspect
import math
import os
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import tflite
from flatbuffers.number_types import Int32Flags

from ..errors import ArgumentError
from ..onnx.graph import DTYPES, Array
from ..onnx.loading import HEAD_BYTES, describe_other_format, is_tflite, looks_like_onnx
from ..tensor.dtypes import FLOAT32, DType
from ..tensor.layout import Shape
from .model import Model, Operation, Quantization, SignatureDef, Subgraph, TensorInfo
from .sparse import Level, densified

Item = TypeVar("Item")

MAX_SPARSITY = 256  # elements of all sparse weights, for each byte of the file
_SPARE = 1 << 16  # added to the file's size in both limits, for the sake of tiny files
_TABLE_BYTES = 8  # the least that a table takes, with the offset that leads to it
_BUILTIN_CODE_SLOT = 10


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


_OPERATORS, _TYPES = _names(tflite.BuiltinOperator), _names(tflite.TensorType)
_OPTIONS, _INDEX_VECTORS = _names(tflite.BuiltinOptions), _names(tflite.SparseIndexVector)
_LATER_OPTIONS = _names(tflite.BuiltinOptions2)
_DTYPES = {dtype.name: dtype for dtype in DTYPES.values()} | {"int4": np.dtype("int8")}


class _DamageError(Exception):
    """What is wrong with the file."""


def read(source: str | os.PathLike[str] | bytes) -> Model:
    shown = "the model" if isinstance(source, bytes) else os.fspath(source)
    try:
        data = source if isinstance(source, bytes) else _contents(shown)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ArgumentError(f"cannot read {shown}: {reason}") from None
    if not is_tflite(data):
        if looks_like_onnx(data):
            raise ArgumentError(
                f"{shown} looks like an ONNX model, not a TFLite one; use gb.onnx.Session"
            )
        cause = describe_other_format(data[:HEAD_BYTES]) or "it lacks the mark TFL3"
        raise ArgumentError(f"{shown} is not a TFLite model: {cause}")
    try:
        return _Reader(data).read(shown)
    except _DamageError as error:
        raise ArgumentError(f"{shown} is cut short or damaged: {error}") from None
    except (struct.error, ValueError, TypeError, IndexError, OverflowError):
        raise ArgumentError(f"{shown} is cut short or damaged: it points past its end") from None


def _contents(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read() if is_tflite(head := file.peek(HEAD_BYTES)) else head


def _pick(items: Sequence[Item], index: int, what: str) -> Item:
    if not 0 <= index < len(items):
        raise _DamageError(f"it refers to {what} {index}, but has {len(items)}")
    return items[index]


@functools.cache
def _fields(options: type) -> dict[str, str]:
    """The schema's name for each field of a table of options, and the name of its reader."""
    readers = (name for name, member in vars(options).items() if inspect.isfunction(member))
    return {
        re.sub("(?<!^)(?=[A-Z])", "_", name).lower(): name
        for name in readers
        if name != "Init" and not name.endswith(("AsNumpy", "Length", "IsNone"))
    }


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._bytes, self._root = np.frombuffer(data, np.uint8), tflite.Model.GetRootAs(data)
        self._room = len(data) + _SPARE
        self._sparse_room = MAX_SPARSITY * self._room

    def read(self, shown: str) -> Model:
        root = self._root
        if root.Version() != 3:
            raise _DamageError(f"its schema has version {root.Version()}, not 3")
        self._codes = [self._code(code) for code in self._tables(root, "OperatorCodes")]
        subgraphs = tuple(map(self._subgraph, self._tables(root, "Subgraphs")))
        if not subgraphs or not subgraphs[0].outputs:
            raise _DamageError("it has no outputs")
        signatures = {
            self._text(table.SignatureKey()): self._signature(table, subgraphs)
            for table in self._tables(root, "SignatureDefs")
        }
        return Model(shown, subgraphs, signatures)

    def _spend(self, count: int) -> None:
        """Bound the total of list items read. Many tables may point to one list in the file."""
        self._room -= count
        if self._room < 0:
            raise _DamageError("its lists are longer than the file")

    def _tables(self, table: Any, field: str) -> Iterator[Any]:
        count = getattr(table, f"{field}Length")()
        self._spend(count * _TABLE_BYTES)
        return map(getattr(table, field), range(count))

    def _vector(self, table: Any, field: str) -> Array:
        count = getattr(table, f"{field}Length")()
        self._spend(count)
        return getattr(table, f"{field}AsNumpy")() if count else np.empty(0, np.uint8)

    def _numbers(self, table: Any, field: str) -> tuple[int, ...]:
        return tuple(self._vector(table, field).tolist())

    def _text(self, text: bytes | None) -> str:
        self._spend(len(text or b""))
        return (text or b"").decode(errors="replace")

    def _code(self, code: Any) -> tuple[str, int]:
        # The package's BuiltinCode() gives ADD where a file leaves the deprecated field out.
        new = code._tab.GetSlot(_BUILTIN_CODE_SLOT, 0, Int32Flags)  # noqa: SLF001
        number = max(new, code.DeprecatedBuiltinCode())
        name = _OPERATORS.get(number, f"builtin operator {number}")
        if name == "CUSTOM":
            name = f"custom operator {self._text(code.CustomCode())!r}"
        return name, code.Version()

    def _subgraph(self, table: Any) -> Subgraph:
        tensors = tuple(map(self._tensor, self._tables(table, "Tensors")))
        operations = tuple(map(self._operation, self._tables(table, "Operators")))
        inputs, outputs = self._numbers(table, "Inputs"), self._numbers(table, "Outputs")
        used = {at for step in operations for at in step.inputs} - {-1}
        for index in used.union(inputs, outputs, *(step.outputs for step in operations)):
            _pick(tensors, index, "tensor")
        return Subgraph(tensors, operations, inputs, outputs)

    def _signature(self, table: Any, subgraphs: Sequence[Subgraph]) -> SignatureDef:
        subgraph = _pick(subgraphs, table.SubgraphIndex(), "subgraph")
        inputs, outputs = (
            {self._text(entry.Name()): entry.TensorIndex() for entry in self._tables(table, side)}
            for side in ("Inputs", "Outputs")
        )
        if not (
            {*inputs.values()} <= {*subgraph.inputs} and {*outputs.values()} <= {*subgraph.outputs}
        ):
            raise _DamageError("a signature names a tensor that is no input or output")
        return SignatureDef(table.SubgraphIndex(), inputs, outputs)

    def _operation(self, table: Any) -> Operation:
        op, version = _pick(self._codes, table.OpcodeIndex(), "operator code")
        options: dict[str, Any] = {}
        if op.startswith("custom"):
            options["custom"] = self._vector(table, "CustomOptions").tobytes()
        elif own := (
            _member(table.BuiltinOptions(), _OPTIONS.get(table.BuiltinOptionsType()))
            or _member(table.BuiltinOptions2(), _LATER_OPTIONS.get(table.BuiltinOptions2Type()))
        ):
            for name, field in _fields(type(own)).items():  # type: ignore[arg-type]
                is_list = hasattr(own, f"{field}Length")
                options[name] = self._numbers(own, field) if is_list else getattr(own, field)()
        inputs, outputs = self._numbers(table, "Inputs"), self._numbers(table, "Outputs")
        return Operation(op, version, inputs, outputs, options)

    def _tensor(self, table: Any) -> TensorInfo:
        name, shape = self._text(table.Name()), self._numbers(table, "Shape")
        kind = _TYPES.get(table.Type(), str(table.Type())).lower()
        dtype, parameters = _DTYPES.get(kind, FLOAT32), table.Quantization()
        fault = "" if kind in _DTYPES else f"the dtype {kind}"
        if parameters and parameters.DetailsType():
            fault = "quantization that is neither per tensor nor per channel"
        try:
            if min(shape, default=0) < 0 or len(shape) > 32:
                raise ValueError("has no proper shape")
            data = None if fault else self._data(table, shape, dtype, kind == "int4")
            quantization = self._quantization(parameters, shape, dtype) if not fault else None
        except ValueError as error:
            raise _DamageError(f"the tensor {name!r} {error}") from None
        if kind == "int4" and data is None:
            fault = "the dtype int4, other than in weights"
        signature = self._numbers(table, "ShapeSignature") or shape
        return TensorInfo(
            name, shape, signature, dtype, quantization, data, table.IsVariable(), fault
        )

    def _buffer(self, index: int) -> Array:
        if not index:
            return self._bytes[:0]
        table = self._root.Buffers(_pick(range(self._root.BuffersLength()), index, "buffer"))
        if table.Offset() > 1:  # a large model keeps its weights after the flatbuffer
            return self._bytes[table.Offset() : table.Offset() + table.Size()]
        try:
            return table.DataAsNumpy() if table.DataLength() else self._bytes[:0]
        except ValueError:
            raise ValueError("has data past the end of the file") from None

    def _data(self, table: Any, shape: Shape, dtype: DType, is_int4: bool) -> Array | None:
        raw, size, sparsity = self._buffer(table.Buffer()), math.prod(shape), table.Sparsity()
        if sparsity and not is_int4:
            self._sparse_room -= size
            if self._sparse_room < 0:
                raise ValueError(f"is sparse, with over {MAX_SPARSITY} elements for each byte")
            order, blocks = (self._numbers(sparsity, f) for f in ("TraversalOrder", "BlockMap"))
            levels = list(map(self._level, self._tables(sparsity, "DimMetadata")))
            values = raw[: len(raw) - len(raw) % dtype.itemsize].view(dtype)
            return densified(values, shape, order, blocks, levels)
        if size and not len(raw):
            return None
        needed = (size + 1) // 2 if is_int4 else size * dtype.itemsize
        if len(raw) < needed:
            raise ValueError(f"has {len(raw)} bytes, but its shape {shape} needs {needed}")
        raw = raw[:needed]
        if is_int4:
            raw = (np.stack([raw << 4, raw], -1).view(np.int8) >> 4).ravel()[:size]
        return (raw != 0 if dtype.kind == "b" else raw.view(dtype)).reshape(shape)

    def _level(self, table: Any) -> Level:
        if table.Format() == tflite.DimensionType.DENSE:
            return int(table.DenseSize())
        segments = _member(table.ArraySegments(), _INDEX_VECTORS.get(table.ArraySegmentsType()))
        indices = _member(table.ArrayIndices(), _INDEX_VECTORS.get(table.ArrayIndicesType()))
        if not segments or not indices:
            raise ValueError("is sparse, but lacks its indices")
        return self._vector(segments, "Values"), self._vector(indices, "Values")

    def _quantization(self, table: Any, shape: Shape, dtype: DType) -> Quantization | None:
        if not table or not len(scales := self._vector(table, "Scale")):
            return None
        zeros = self._vector(table, "ZeroPoint")
        # Old converters give a bias the axis of its weights.
        axis = table.QuantizedDimension() if len(shape) > 1 else 0
        if len(zeros) not in (1, len(scales)):
            raise ValueError(f"has {len(scales)} scales and {len(zeros)} zero points")
        if len(scales) > 1 and (axis < 0 or shape[axis : axis + 1] != scales.shape):
            raise ValueError(f"has {len(scales)} scales along axis {axis} of the shape {shape}")
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            if not (np.isfinite(scales).all() and scales.min() >= 0):
                raise ValueError("has a scale that is negative or not finite")
            if zeros.min() < limits.min or zeros.max() > limits.max:
                raise ValueError(f"has a zero point outside {dtype}")
        return Quantization(scales, np.broadcast_to(zeros, scales.shape), axis)


def _member(union: Any, kind: str | None) -> Any:
    """Wrap a FlatBuffers union in the generated class of its member type."""
    if not union or not kind or kind == "NONE":
        return None
    member = getattr(tflite, kind)()
    member.Init(union.Bytes, union.Pos)
    return member
