"""Writing a Graph node by node, for a model in another format than ONNX."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from onnx import ModelProto, TypeProto, helper

from ..tensor.dtypes import DType
from ..tensor.layout import Shape
from . import protos
from .definitions.builder import Builder, Value
from .graph import Graph, Node, Port
from .loading import ModelSource
from .placement import place
from .reader import _Reader, _Scope


class Draft(_Reader):
    """Each node is checked, typed and folded like one from a file. All shapes are fixed."""

    def __init__(self) -> None:
        super().__init__(ModelSource(ModelProto()))
        self._has_refusals = False

    def builder(self, label: str) -> Builder:
        """For the nodes that stand for one of the model's operators."""
        return self._builder(label, _Scope({}, {}), 1)

    def add_input(self, name: str, dtype: DType, shape: Shape) -> Value:
        value = Value(self._new(_tensor_type(dtype, shape)))
        self._graph.inputs[value] = self._port(name, value)
        return value

    def add_refused(
        self, fault: str, label: str, inputs: Iterable[int], dtype: DType, shape: Shape
    ) -> Value:
        """The result of what cannot run. `finish` lists the fault, even if no output needs it."""
        self._has_refusals = True
        value = Value(self._new(_tensor_type(dtype, shape)))
        self._graph.nodes.append(Node(fault, label, tuple(inputs), (value,)))
        return value

    def shape(self, value: int) -> Shape:
        axes = self._types.get(value, TypeProto()).tensor_type.shape.dim
        is_known = all(axis.HasField("dim_value") and axis.dim_value >= 0 for axis in axes)
        if value not in self._graph.ranks or not is_known:
            raise ValueError("the shapes of its inputs do not fit each other, or its options")
        return tuple(axis.dim_value for axis in axes)

    def finish(self, outputs: Mapping[str, int]) -> Graph:
        """This raises `UnsupportedError` unless all outputs can be computed."""
        graph = self._graph
        graph.outputs = [(int(value), self._port(name, value)) for name, value in outputs.items()]
        if not self._has_refusals:
            graph.prune()
        place(graph).require_support(graph.nodes)
        return graph

    def _port(self, name: str, value: int) -> Port:
        return protos.port(helper.make_value_info(name, self._types[value]))


def _tensor_type(dtype: DType, shape: Shape) -> TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)
