"""ONNX's messages as the values that the reader works with."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, NodeProto, TensorProto, TypeProto, defs, helper, numpy_helper

from .graph import Array, Metadata, Port
from .loading import ModelSource


def definition(
    schema: Any, opset: int, node: NodeProto, types: Sequence[TypeProto]
) -> onnx.FunctionProto | None:
    """ONNX's own definition of an operator in terms of others, if it has one."""
    contextual = schema.has_context_dependent_function
    versions = (
        schema.context_dependent_function_opset_versions
        if contextual
        else schema.function_opset_versions
    )
    if not versions:
        return None
    version = max((v for v in versions if v <= opset), default=min(versions))
    if contextual:
        text = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), [known.SerializeToString() for known in types]
        )
    else:
        text = schema.get_function_with_opset_version(version)
    return onnx.FunctionProto.FromString(text) if text else None


def opsets(imports: Sequence[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in imports}


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def standalone(
    source: NodeProto, inputs: Sequence[int | None], given: Mapping[str, AttributeProto]
) -> NodeProto:
    """A node that stands alone: its own names, and its caller's attributes filled in."""
    proto = NodeProto(op_type=source.op_type, domain=_domain(source.domain))
    proto.input.extend(f"input{at}" if value else "" for at, value in enumerate(inputs))
    proto.output.extend(f"output{at}" if name else "" for at, name in enumerate(source.output))
    for attribute in source.attribute:
        value = given.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
        if value is not None:
            proto.attribute.append(value)
            proto.attribute[-1].name = attribute.name
    return proto


def attribute_value(attribute: AttributeProto, source: ModelSource) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, TensorProto):
        return source.array(value)
    if isinstance(value, onnx.SparseTensorProto):
        return densified(value, source)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def densified(sparse: onnx.SparseTensorProto, source: ModelSource) -> Array:
    values, indices = source.array(sparse.values), source.array(sparse.indices)
    named = numpy_helper.from_array(values, "values"), numpy_helper.from_array(indices)
    onnx.checker.check_sparse_tensor(helper.make_sparse_tensor(*named, sparse.dims))
    array = np.zeros(tuple(sparse.dims), values.dtype)
    places = indices if indices.ndim == 1 else np.ravel_multi_index(indices.T, array.shape)
    array.flat[places] = values
    return array


def dtype(known: TypeProto) -> np.dtype[Any]:
    return helper.tensor_dtype_to_np_dtype(known.tensor_type.elem_type)


def without_shape(known: TypeProto) -> TypeProto:
    return helper.make_tensor_type_proto(known.tensor_type.elem_type, None)


def port(info: onnx.ValueInfoProto) -> Port:
    kind = str(info.type.WhichOneof("value") or "tensor").removesuffix("_type")
    if kind != "tensor":
        return Port(info.name, kind, None)
    tensor = info.type.tensor_type
    shape: list[int | str | None] = [
        axis.dim_value
        if axis.HasField("dim_value") and axis.dim_value >= 0
        else axis.dim_param or None
        for axis in tensor.shape.dim
    ]
    element = TensorProto.DataType.Name(tensor.elem_type).lower()
    return Port(info.name, f"tensor({element})", shape if tensor.HasField("shape") else None)


def find_schema(op: str, opset: int) -> defs.OpSchema:
    """ONNX Runtime's optimizers write some operators into opsets that did not have them yet."""
    for version in range(opset, defs.onnx_opset_version()):
        if defs.has(op, version):
            return defs.get_schema(op, version)
    return defs.get_schema(op)


def names_read(node: NodeProto) -> set[str]:
    """A node's inputs, and what its subgraphs take from outside."""
    names = set(node.input)
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {info.name for info in graph.input} | {tensor.name for tensor in graph.initializer}
        own.update(name for inner in graph.node for name in inner.output)
        names |= {info.name for info in graph.output}.union(*map(names_read, graph.node)) - own
    return names - {""}


def in_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Each node after those that it reads, and otherwise as given. Nodes in a cycle come last."""
    makers = {name: at for at, node in reversed(list(enumerate(nodes))) for name in node.output}
    waiting = [{makers[name] for name in names_read(node) if name in makers} for node in nodes]
    readers: list[list[int]] = [[] for _ in nodes]
    for at, earlier in enumerate(waiting):
        for maker in earlier:
            readers[maker].append(at)
    ready, order = [at for at, earlier in enumerate(waiting) if not earlier], []
    while ready:
        order.append(heapq.heappop(ready))
        for reader in readers[order[-1]]:
            waiting[reader].remove(order[-1])
            if not waiting[reader]:
                heapq.heappush(ready, reader)
    return [nodes[at] for at in (*order, *(at for at, earlier in enumerate(waiting) if earlier))]


def metadata(model: onnx.ModelProto) -> Metadata:
    return Metadata(
        model.producer_name,
        model.graph.name,
        model.domain,
        model.doc_string,
        model.graph.doc_string,
        model.model_version if model.HasField("model_version") else 2**63 - 1,
        {entry.key: entry.value for entry in model.metadata_props},
    )
