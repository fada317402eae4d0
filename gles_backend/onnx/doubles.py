"""Computing a model's doubles in float32: if the caller asks, or if it is a float32 program.

PyTorch's TorchScript exporter folds `torch.arange(w) + 0.5` into a constant of doubles, and casts
to double whatever meets that. PyTorch itself computes all of it in float32.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

from ..tensor.dtypes import FLOAT32
from .graph import Array, Graph, Node, present


def narrow_doubles(graph: Graph, is_asked: bool) -> None:
    """Unasked, this changes nothing unless all the data in float64 has that cause."""
    doubles = {value for value, code in graph.element_types.items() if code == TensorProto.DOUBLE}
    data = set(graph.inputs)
    grids = {value for value in doubles if _is_grid(graph.constant(value))}  # and what they lead to
    for node in graph.nodes:
        if is_loop := is_asked and node.op == "Loop":
            narrow_doubles(node.attributes["body"], is_asked)
        if is_loop or (node.op not in ("Shape", "Size") and not data.isdisjoint(node.reads)):
            data.update(present(node.outputs))
        if not grids.isdisjoint(node.inputs):
            grids.update(doubles.intersection(node.outputs))
    readers = {
        node
        for node in graph.nodes
        if not data.isdisjoint(node.outputs) and not doubles.isdisjoint(node.inputs)
    }
    outputs = doubles.intersection(value for value, _ in graph.outputs)
    is_explained = outputs <= grids and not any(grids.isdisjoint(n.inputs) for n in readers)
    if not is_asked and not (is_explained and doubles.isdisjoint(graph.inputs)):
        return
    graph.element_types |= dict.fromkeys(doubles & data, TensorProto.FLOAT)
    on_host, nodes = doubles - data, list[Node]()

    def narrowed(value: int, guards: tuple[tuple[int, bool], ...] = ()) -> int:
        if (array := graph.constant(value)) is not None:
            return graph.add_constant(_rounded(array))
        result, to = graph.add_value(value, TensorProto.FLOAT), {"to": TensorProto.FLOAT}
        proto = helper.make_node("Cast", ["x"], ["y"], to=TensorProto.FLOAT)
        nodes.append(Node("Cast", "Cast 'to float32'", (value,), (result,), to, 21, guards, proto))
        return result

    for node in graph.nodes:
        if node in readers:
            inputs = (narrowed(v, node.guards) if v and v in on_host else v for v in node.inputs)
            node = replace(node, inputs=tuple(inputs))
        nodes.append(node)
    graph.outputs = [(narrowed(v) if v in on_host else v, port) for v, port in graph.outputs]
    graph.nodes = nodes


def _is_grid(array: Array | None) -> bool:
    """Whether it has several numbers, and float32 holds them all. `x.double() * 2` has only one."""
    return array is not None and array.size > 1 and np.array_equal(array, _rounded(array))


def _rounded(array: Array) -> Array:
    with np.errstate(over="ignore"):
        return array.astype(FLOAT32)
