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
from ..tensor.layout import require_size
from .graph import Array, Node
from .operators import OPERATORS

# Exporters use these on shapes. No shader computes them.
HOST_ONLY = ("NonZero", "EyeLike")


def can_fold(node: Node) -> bool:
    return node.op in HOST_ONLY or (node.op in OPERATORS and OPERATORS[node.op].folds)


def fold(node: Node, arrays: Sequence[Array | None]) -> list[Array]:
    if (operator := OPERATORS.get(node.op)) and operator.views:
        data, *others = arrays
        lists = [None if array is None else array.tolist() for array in others]
        return [np.asarray(operator.function(data, *lists, **node.attributes))]
    assert node.proto
    feeds = {name: a for name, a in zip(node.proto.input, arrays, strict=True) if name}
    try:
        require_size(4 * _elements_made(node.op, arrays))
        with np.errstate(all="ignore"):
            results = _evaluator(node.proto.SerializeToString(), node.version).run(None, feeds)
    except Error:
        raise
    except Exception as error:  # the reference raises all kinds, asserts included
        raise ArgumentError(str(error.__cause__ or error)) from None
    return [np.asarray(result) for result in results]


@functools.lru_cache(maxsize=512)
def _evaluator(node: bytes, opset: int) -> Any:
    proto = NodeProto.FromString(node)
    inputs, outputs = (
        [ValueInfoProto(name=name) for name in names if name]
        for names in (proto.input, proto.output)
    )
    # Given a bare node, the evaluator would ignore the opset.
    return ReferenceEvaluator(helper.make_graph([proto], "", inputs, outputs), opsets={"": opset})


def _elements_made(op: str, arrays: Sequence[Any]) -> int:
    """Where a few bytes of a model could ask for any amount of memory."""
    if op in ("ConstantOfShape", "Expand"):
        return int(math.prod(arrays[-1].tolist()))
    if op == "Tile":
        return int(arrays[0].size * math.prod(arrays[1].tolist()))
    if op == "Range":
        start, limit, delta = (array.item() for array in arrays)
        return int((limit - start) / delta)
    return 0
