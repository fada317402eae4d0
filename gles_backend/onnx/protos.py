"""ONNX's messages as the values that the reader works with."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, NodeProto, TensorProto, TypeProto, helper, numpy_helper
from onnx.checker import ValidationError

from ..errors import ArgumentError
from .graph import Array, Port

Model = str | os.PathLike[str] | bytes | onnx.ModelProto


def parse(model: Model, shown: str) -> onnx.ModelProto:
    try:
        if isinstance(model, onnx.ModelProto):
            return model
        if isinstance(model, bytes):
            return onnx.load_model_from_string(model)
        if isinstance(model, str | os.PathLike):
            return onnx.load(model, format="protobuf")
    except DecodeError:
        raise ArgumentError(f"{shown} is not an ONNX model, or is cut short or damaged") from None
    except (OSError, ValidationError, ValueError) as error:
        raise ArgumentError(f"cannot read {shown}: {error}") from None
    raise ArgumentError(f"the model is a {type(model).__name__}; give a path, bytes or ModelProto")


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


def attribute_value(attribute: AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, TensorProto):
        return as_array(value)
    if isinstance(value, onnx.SparseTensorProto):
        return densified(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def as_array(tensor: TensorProto) -> Array:
    if tensor.data_location == TensorProto.EXTERNAL:
        raise ValueError(f"{tensor.name!r} is in a file beside the model, so give the model's path")
    return numpy_helper.to_array(tensor)


def densified(sparse: onnx.SparseTensorProto) -> Array:
    onnx.checker.check_sparse_tensor(sparse)
    values, indices = as_array(sparse.values), as_array(sparse.indices)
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
