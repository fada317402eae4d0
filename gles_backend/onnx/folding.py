"""Constants and shape arithmetic, which the host computes, mostly by ONNX's reference."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, ValueInfoProto, helper
from onnx.reference import ReferenceEvaluator

from ..errors import ArgumentError, Error
from ..ops.elementwise.convert import doubles_as
from ..tensor.dtypes import FLOAT16, FLOAT32, DType
from ..tensor.layout import require_size
from .graph import Array, Node
from .operators import OPERATORS

# Exporters use this on shapes. No shader computes it.
HOST_ONLY = ("EyeLike",)


class NotFoldedError(ArgumentError):
    """ONNX's reference failed: on wrong inputs, or on one of the valid ones that it lacks."""


def can_fold(node: Node) -> bool:
    is_foldable = node.op in HOST_ONLY or (node.op in OPERATORS and OPERATORS[node.op].folds)
    return is_foldable and node.has_known_version and (node.op == "If" or node.proto is not None)


def fold(node: Node, arrays: Sequence[Array | None], dtype: DType) -> list[Array]:
    """The node's outputs, which all have this dtype."""
    operator = OPERATORS.get(node.op)
    with np.errstate(all="ignore"):
        is_plain = dtype.isbuiltin == 1  # NumPy's own, and not one of 4 bits or an 8-bit float
        if operator and operator.takes_arrays and is_plain and not operator.refused_attribute(node):
            return [np.asarray(operator.on_arrays(node, arrays, dtype), dtype)]
        source = arrays[0] if node.op == "Cast" else None
        if source is not None and source.dtype.kind == "f" and is_plain and dtype.kind in "iu":
            return [doubles_as(source.astype(np.float64), dtype)]  # it saturates, like a shader
        if node.op != "BitCast":  # as in the shaders, float16 is only how values are stored
            arrays = [a if a is None or a.dtype != FLOAT16 else a.astype(FLOAT32) for a in arrays]
        return [np.asarray(result, dtype) for result in _by_reference(node, arrays)]


def _by_reference(node: Node, arrays: Sequence[Array | None]) -> Sequence[Any]:
    assert node.proto
    feeds = {name: a for name, a in zip(node.proto.input, arrays, strict=True) if name}
    try:
        require_size(4 * _elements_made(node.op, arrays))
        return list(_evaluator(node.proto.SerializeToString(), node.version).run(None, feeds))
    except Error:
        raise
    except Exception as error:  # the reference raises all kinds, asserts included
        raise NotFoldedError(str(error.__cause__ or error)) from None


@functools.lru_cache(maxsize=512)
def _evaluator(node: bytes, opset: int) -> Any:
    proto = NodeProto.FromString(node)
    proto.output[:] = [f"output{at}" for at in range(len(proto.output))]  # those left out too
    inputs, outputs = (
        [ValueInfoProto(name=name) for name in names if name]
        for names in (proto.input, proto.output)
    )
    # Given a bare node, the evaluator would ignore the opset.
    return ReferenceEvaluator(helper.make_graph([proto], "", inputs, outputs), opsets={"": opset})


def _elements_made(op: str, arrays: Sequence[Any]) -> int:
    """The output size of operators with which a tiny model could ask for any amount of memory."""
    if op in ("ConstantOfShape", "Expand"):
        return int(math.prod(arrays[-1].tolist()))
    if op == "Tile":
        return int(arrays[0].size * math.prod(arrays[1].tolist()))
    if op == "Range":
        start, limit, delta = (array.item() for array in arrays)
        return int((limit - start) / delta)
    return 0
