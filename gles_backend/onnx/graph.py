"""A model as the planner sees it: one flat list of nodes over numbered values."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, defs, helper

from ..errors import ArgumentError
from ..symbolic.sizes import Size
from ..tensor.dtypes import INT64 as INT64
from ..tensor.dtypes import NAMES, DType

Array = NDArray[Any]

OLDEST_OPSET, NEWEST_OPSET = 9, 29
UNJUDGED = "?"  # as a node's operator: one that may be fine, but follows an unknown one
# A constant past this many elements is a weight: it is uploaded once, and used on the device.
LARGEST_FOLDED = 4096
PACKED = "packed weight"  # the operator that stands for a quantized weight
CAUSAL = "causal mask"  # and one whose second input is the last key that each query sees
DTYPES: dict[int, DType] = {
    helper.np_dtype_to_tensor_dtype(dtype): dtype
    for dtype in map(np.dtype, NAMES)
    if dtype.kind != "c"
}


class UnsupportedError(ArgumentError):
    """A model is valid, but uses operators or dtypes that cannot run here. All are listed.

    >>> from onnx.parser import parse_model
    >>> model = parse_model('<opset_import: ["": 22]> g (string[1] x) => (string[1] y) '
    ...                     '{y = StringNormalizer(x)}')
    >>> try:
    ...     gb.onnx.Session(model)
    ... except gb.onnx.UnsupportedError as error:
    ...     print(error)
    the model uses what gles-backend does not support:
      StringNormalizer: node 'y'
      the dtype string
    """


@dataclass(frozen=True, eq=False)
class Node:
    """An input or output that is left out is None.

    `version` is the opset that last changed the operator. A node from a branch of an If runs only
    while each value in `guards` is as given there. `label` names it to the user, and `caller` is
    the model's operator whose definition it comes from. The host computes a node by its `proto`.
    """

    op: str
    label: str
    inputs: tuple[int | None, ...]
    outputs: tuple[int | None, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    version: int = NEWEST_OPSET
    guards: tuple[tuple[int, bool], ...] = ()
    proto: NodeProto | None = None
    caller: str = ""

    @property
    def reads(self) -> list[int]:
        return [*present(self.inputs), *(condition for condition, _ in self.guards)]

    @property
    def name(self) -> str:
        """The model's name, in quotes, for this node or for the one that it is part of."""
        return self.label[self.label.find("'" if self.label.endswith("'") else '"') :]

    @property
    def has_known_version(self) -> bool:
        """An old opset is fine where the operator had not changed by the oldest that we know."""
        if self.version < OLDEST_OPSET:
            return self.version == defs.get_schema(self.op, OLDEST_OPSET).since_version
        return self.version <= NEWEST_OPSET


@dataclass(frozen=True)
class Port:
    """An input or output of a model, with the fields of ONNX Runtime's NodeArg.

    A length in `shape` is a number, a symbol or None. `shape` is None if the rank is open too.
    """

    name: str
    type: str
    shape: list[int | str | None] | None


@dataclass(frozen=True)
class Metadata:
    """What a model says of itself, with the fields of ONNX Runtime's ModelMetadata."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass
class Graph:
    """`element_types` holds TensorProto's codes, and `ranks` and `sizes` what the model fixes.

    `fixed_inputs` names the inputs that have an initializer. They are constants, not `inputs`.
    With `allows_half`, products of float16 operands may use 16-bit arithmetic.
    """

    nodes: list[Node] = field(default_factory=list)
    inputs: dict[int, Port] = field(default_factory=dict)
    fixed_inputs: set[str] = field(default_factory=set)
    outputs: list[tuple[int, Port]] = field(default_factory=list)
    constants: dict[int, Array] = field(default_factory=dict)
    element_types: dict[int, int] = field(default_factory=dict)
    ranks: dict[int, int] = field(default_factory=dict)
    sizes: dict[int, int] = field(default_factory=dict)
    counter: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    metadata: Metadata | None = None
    allows_half: bool = False

    def new_value(self) -> int:
        return next(self.counter)  # from 1, so that a value is true and None is false

    def inner(self) -> Graph:
        """An empty graph for the body of a loop, in which the values so far mean the same."""
        return replace(self, nodes=[], inputs={}, outputs=[], constants=dict(self.constants))

    def add_value(self, like: int, element_type: int) -> int:
        """A value with the shape of another."""
        value = self.new_value()
        self.element_types[value] = element_type
        if like in self.ranks:
            self.ranks[value] = self.ranks[like]
        return value

    def add_constant(self, array: Array) -> int:
        value = self.new_value()
        self.constants[value] = array
        self.element_types[value] = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.ranks[value] = array.ndim
        return value

    def constant(self, value: int | None) -> Array | None:
        return self.constants.get(value or 0)

    def dtype(self, value: int | None) -> DType | None:
        """The model's dtype for a value, if it is one that we support."""
        return DTYPES.get(self.element_types.get(value or 0, 0))

    def is_float(self, value: int | None) -> bool:
        return self.element_types.get(value or 0) in (TensorProto.FLOAT, TensorProto.FLOAT16)

    def free_values(self) -> list[int]:
        """Those that are read, but that nothing here defines."""
        read = {value for value, _ in self.outputs}.union(*(node.reads for node in self.nodes))
        return sorted(
            read.difference(self.inputs, self.constants, *(n.outputs for n in self.nodes))
        )

    def prune(self) -> None:
        """Drop the nodes and constants that no output needs."""
        results = [value for value, _ in self.outputs]
        self.nodes = needed_for(results, self.nodes)
        used = {*results, *(value for node in self.nodes for value in node.reads)}
        self.constants = {value: array for value, array in self.constants.items() if value in used}


def integers(numbers: Any, dtype: DType = INT64) -> Array:
    """An array of `dtype`, or of objects if there is a symbol among the numbers."""
    array = np.array(numbers, object)
    return array if Size in map(type, array.flat) else array.astype(dtype)


def present(values: Iterable[int | None]) -> list[int]:
    return [value for value in values if value]


def needed_for(results: Iterable[int], nodes: Sequence[Node]) -> list[Node]:
    wanted, kept = set(results), []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.outputs):
            wanted.update(node.reads)
            kept.append(node)
    return kept[::-1]


def type_name(element_type: int) -> str:
    """ONNX's name for a type, with NumPy's where the two differ."""
    name = str(TensorProto.DataType.Name(element_type)).lower()
    return {"double": "float64", "float": "float32"}.get(name, name)
