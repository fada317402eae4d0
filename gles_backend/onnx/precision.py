"""Choosing float16 or float32 for each value, apart from what the model says."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

from .graph import LARGEST_FOLDED, PACKED, Array, Graph, Node, present
from .operators import OPERATORS

_HALF, _SINGLE = int(TensorProto.FLOAT16), int(TensorProto.FLOAT)
_VIEWS = {"Expand", "Flatten", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}
_ARITHMETIC = {
    *"Abs Add Clip Concat Div Exp Log Max Mean Min Mul Neg Pad Pow Reciprocal Sqrt".split(),
    *("Sub", "Sum", "Where"),
}
_SUMS = {
    *"AveragePool CumSum GlobalAveragePool GlobalLpPool LpPool ReduceL1 ReduceL2".split(),
    *"ReduceLogSum ReduceLogSumExp ReduceMean ReduceProd ReduceSum ReduceSumSquare".split(),
}
_PRODUCTS = {"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"}
_WEIGHT_ONLY = [1]  # of a product's inputs; its result then keeps its type
_FOLLOWERS = {
    *_VIEWS,
    *(_ARITHMETIC - {"Exp", "Pow"}),
    *"AveragePool BatchNormalization DepthToSpace Elu Erf Gather Gelu GlobalAveragePool".split(),
    *"GlobalMaxPool GroupNormalization HardSigmoid HardSwish InstanceNormalization LRN".split(),
    *"LayerNormalization LeakyRelu MaxPool Mish PRelu RMSNormalization Relu Resize".split(),
    *"Sigmoid Softmax Softplus SpaceToDepth Swish Tanh Tile".split(),
}


def widen_chains(graph: Graph, kept: Collection[Node]) -> None:
    """Compute in float32 the float16 arithmetic that leads to a sum or a square, or follows one.

    That covers a norm in any spelling: its squares overflow float16 from 256 on. Only the ends of
    a chain are rounded, as in ONNX Runtime on a CPU.
    """
    nodes = [
        node
        for node in graph.nodes
        if node not in kept and graph.element_types.get(node.outputs[0] or 0) == _HALF
    ]
    origins: dict[int | None, int | None] = {}
    seeds, squares, after, before = set(), set(), set(), set()
    later: set[int | None] = set()
    for node in nodes:
        sources = [origins.get(value, value) for value in node.inputs[:2]]
        if node.op in _VIEWS:
            origins.update(dict.fromkeys(node.outputs, sources[0]))
        is_square = len(sources) == 2 and sources[0] == sources[1]
        if node.op == "Pow" or (node.op == "Mul" and is_square):
            squares.add(node.outputs[0])
        is_dot = node.op in _PRODUCTS and (is_square or not squares.isdisjoint(sources))
        if node.op in _SUMS or is_dot or node.outputs[0] in squares:
            seeds.add(node)
        if node in seeds or (_is_link(node) and not later.isdisjoint(node.inputs)):
            after.add(node)
            later.update(present(node.outputs))
    earlier: set[int | None] = set()
    for node in reversed(nodes):
        if node in seeds or (_is_link(node) and not earlier.isdisjoint(node.outputs)):
            before.add(node)
            earlier.update(present(node.inputs))
    chain = _without_loners(before | after, nodes)
    _retype(graph, _HALF, _SINGLE, lambda node, _: _device_places(node) if node in chain else ())


def narrow_products(graph: Graph, kept: Collection[Node]) -> None:
    """Give the products and tables of a float32 model float16 operands, and keep what follows so.

    A node stays in float32 if it meets another float32 value, such as a mask or an angle, or if
    float16 cannot hold one of its constants.
    """
    graph.allows_half = True

    def choose(node: Node, narrow: Collection[int]) -> Collection[int]:
        if node in kept or graph.element_types.get(node.outputs[0] or 0) != _SINGLE:
            return ()

        def is_narrow(value: int) -> bool:
            array = graph.constant(value)
            return (
                value in narrow
                or not graph.is_float(value)
                or (array is not None and _fits_half(array))
            )

        table = graph.constant(node.inputs[0]) if node.op == "Gather" else None
        if node.op in _PRODUCTS or (table is not None and table.size > LARGEST_FOLDED):
            places = list(range(len(node.inputs) if node.op == "Einsum" else 2))
            if not all(map(is_narrow, present(node.inputs[len(places) :]))):  # a merged addend
                places = _WEIGHT_ONLY if node.inputs[1] in graph.constants else []
        elif node.op in _FOLLOWERS and any(value in narrow for value in node.inputs):
            places = [0] if "Normalization" in node.op else _device_places(node)
            if not all(map(is_narrow, present(node.inputs[at] for at in places))):
                return ()
        else:
            return ()
        arrays = (graph.constant(node.inputs[at]) for at in places)
        return places if all(array is None or _fits_half(array) for array in arrays) else ()

    _retype(graph, _SINGLE, _HALF, choose)


def _fits_half(array: Array) -> bool:
    if array.dtype != np.float32 or not array.size:
        return True
    largest, limits = max(-array.min(), array.max()), np.finfo(np.float16)
    return bool(largest == 0 or limits.tiny <= largest <= limits.max)


def _is_link(node: Node) -> bool:
    return node.op in _ARITHMETIC or node.op in _VIEWS


def _without_loners(chain: set[Node], nodes: list[Node]) -> set[Node]:
    """Drop the nodes with no neighbour in the chain. They round only once even in float16."""
    makers: dict[int | None, Node] = {}
    joined: set[Node] = set()
    paths: dict[int | None, tuple[Node, ...]] = {}
    for node in filter(chain.__contains__, nodes):
        if node.op in _VIEWS:
            if node.inputs[0] in makers:
                makers.update(dict.fromkeys(present(node.outputs), makers[node.inputs[0]]))
                paths.update(dict.fromkeys(node.outputs, (*paths.get(node.inputs[0], ()), node)))
            continue
        for value in filter(makers.__contains__, node.inputs):
            joined.update((makers[value], *paths.get(value, ()), node))
        makers[node.outputs[0]] = node
    return joined


def _device_places(node: Node) -> list[int]:
    hosted = OPERATORS[node.op].host_positions
    return [at for at in range(len(node.inputs)) if at not in hosted]


def _retype(
    graph: Graph, old: int, new: int, choose: Callable[[Node, Collection[int]], Collection[int]]
) -> None:
    """Make some nodes compute in the type `new`, with casts where they meet the others.

    `choose` gets a node and the values that are made in the new type so far. It returns the places
    of the inputs to convert, or none to leave the node as it is.
    """
    made: dict[int, int] = {}
    casts: dict[tuple[int, object], int] = {}
    nodes: list[Node] = []
    packed = {node.outputs[0]: node for node in graph.nodes if node.op == PACKED}

    def converted(value: int | None, reader: Node) -> int | None:
        if not value or graph.element_types.get(value) != old:
            return value
        if value in made:
            return made[value]
        if (key := (value, reader.guards)) not in casts:
            if (array := graph.constant(value)) is not None:
                casts[key] = graph.add_constant(array.astype(helper.tensor_dtype_to_np_dtype(new)))
            else:
                casts[key] = graph.add_value(value, new)
                twin = packed.get(value)  # a cast would expand it
                cast = _cast(reader, value, casts[key])
                nodes.append(replace(twin, outputs=cast.outputs) if twin else cast)
        return casts[key]

    for node in graph.nodes:
        if node.op in ("Shape", "Size") and node.inputs[0] in made:
            node = replace(node, inputs=(made[node.inputs[0] or 0],))  # which needs no cast back
        if not (places := choose(node, made)):
            nodes.append(node)
            continue
        inputs = [converted(v, node) if at in places else v for at, v in enumerate(node.inputs)]
        results = [v for v in present(node.outputs) if graph.element_types.get(v) == old]
        results = [] if places is _WEIGHT_ONLY else results
        made.update({value: graph.add_value(value, new) for value in results})
        outputs = tuple(made.get(value or 0, value) for value in node.outputs)
        nodes.append(replace(node, inputs=tuple(inputs), outputs=outputs, proto=None))
        nodes += [_cast(node, made[value], value) for value in results]
    graph.nodes = nodes
    graph.prune()


def _cast(beside: Node, value: int, result: int) -> Node:
    return Node("Cast", beside.label, (value,), (result,), guards=beside.guards)
