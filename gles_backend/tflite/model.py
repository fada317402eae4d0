"""What a .tflite file holds, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..onnx.graph import Array
from ..tensor.dtypes import DType
from ..tensor.layout import Shape


@dataclass(frozen=True, eq=False)
class Quantization:
    """A code stands for `(code - zero) * scale`, with one of each or one for each along `axis`."""

    scales: Array
    zeros: Array
    axis: int

    def equals(self, other: Quantization) -> bool:
        is_same = np.array_equal(self.scales, other.scales) and len(self.scales) == 1
        return is_same and np.array_equal(self.zeros, other.zeros)


@dataclass(frozen=True, eq=False)
class TensorInfo:
    """`signature` is the shape with -1 for lengths that may change, and `data` is for constants.

    A `fault` says why nothing can use the tensor. Its dtype is then float32.
    """

    name: str
    shape: Shape
    signature: Shape
    dtype: DType
    quantization: Quantization | None
    data: Array | None
    is_variable: bool
    fault: str

    @property
    def coding(self) -> Quantization | None:
        """Floats and indices may carry parameters too, which mean nothing."""
        return self.quantization if self.dtype.name in ("int8", "uint8", "int16") else None


@dataclass(frozen=True)
class Operation:
    """`inputs` and `outputs` number tensors, with -1 for an input that is left out.

    `options` has the names of the schema's fields. A custom operator has only `custom`, in bytes.
    """

    op: str
    version: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Subgraph:
    tensors: tuple[TensorInfo, ...]
    operations: tuple[Operation, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class SignatureDef:
    """A subgraph's number, and names for the tensors that are its inputs and outputs."""

    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@dataclass(frozen=True)
class Model:
    """`shown` names the file in messages."""

    shown: str
    subgraphs: tuple[Subgraph, ...]
    signatures: Mapping[str, SignatureDef]
