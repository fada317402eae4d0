"""Recognising the small graphs that exporters write in place of one operator.

The fuser would run them as they are spelled. But a product can apply a GELU, attention is found by
its Softmax, and LogSoftmax keeps the digits of a probability near 1.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from ..ops.activation import Requantization
from ..tensor.dtypes import FLOAT32
from .graph import Graph, Node, present

# A pattern is (operator, *patterns of its inputs), a name for any value, or a scalar constant.
# All its reductions run along one axis.
Pattern = tuple[Any, ...] | str | float
Found = dict[str, int]

REQUANTIZE = "round trip"

_ERF_PLUS_ONE = [
    ("Add", ("Erf", argument), 1.0)
    for argument in [("Div", "x", math.sqrt(2)), ("Mul", "x", math.sqrt(0.5))]
]
_SHIFTED = ("Sub", "x", ("ReduceMax", "x"))
_TERMS = ("Exp", _SHIFTED)
_PATTERNS: list[tuple[str, tuple[Any, ...]]] = [
    *(("Gelu", ("Mul", ("Mul", "x", gate), 0.5)) for gate in _ERF_PLUS_ONE),
    *(("Gelu", ("Mul", ("Mul", "x", 0.5), gate)) for gate in _ERF_PLUS_ONE),
    *(("Gelu", ("Mul", ("Mul", gate, 0.5), "x")) for gate in _ERF_PLUS_ONE),
    ("Softmax", ("Div", _TERMS, ("ReduceSum", _TERMS))),
    ("LogSoftmax", ("Sub", _SHIFTED, ("Log", ("ReduceSum", _TERMS)))),
]


def replace_patterns(graph: Graph, kept: Collection[Node]) -> None:
    """Replace the last node of each pattern. The others go unless something else reads them."""
    matcher = _Matcher(graph, kept)
    graph.nodes = [node if node in kept else matcher.replacement(node) for node in graph.nodes]
    graph.prune()


def merge_requantization(graph: Graph, kept: Collection[Node]) -> None:
    """A round trip through 8-bit codes with one constant scale becomes an activation."""
    makers = {node.outputs[0]: node for node in graph.nodes if node not in kept}

    def parameters(node: Node) -> list[Any]:
        arrays = map(graph.constant, node.inputs[1:])
        return [a.item() if a is not None and a.size == 1 else None for a in arrays]

    def merged(node: Node) -> Node:
        first = makers.get(node.inputs[0]) if node.op == "DequantizeLinear" else None
        if not first or first.op != "QuantizeLinear" or node in kept:
            return node
        given, codes = parameters(node), graph.dtype(first.outputs[0])
        dtypes = {graph.dtype(value) for value in (first.inputs[0], node.outputs[0])}
        if given != parameters(first) or None in given or dtypes != {FLOAT32}:
            return node
        if codes is None or codes.itemsize != 1:
            return node
        rounding = Requantization(given[0], np.iinfo(codes).min - sum(given[1:]))
        return Node(
            REQUANTIZE,
            first.label,
            first.inputs[:1],
            node.outputs,
            {"rounding": rounding},
            guards=node.guards,
        )

    graph.nodes = list(map(merged, graph.nodes))
    graph.prune()


class _Matcher:
    def __init__(self, graph: Graph, kept: Collection[Node]) -> None:
        self._graph = graph
        self._makers = {
            value: node
            for node in graph.nodes
            if node not in kept
            for value in present(node.outputs)
        }

    def replacement(self, node: Node) -> Node:
        for op, pattern in _PATTERNS:
            if node.op != pattern[0] or not self._graph.is_float(node.outputs[0]):
                continue
            for found in self._match(pattern, node.outputs[0], {}):
                attributes = {"axis": found["axis"]} if "axis" in found else {}
                inputs = (found["x"],)
                label = f"{op} ending in {node.label}"
                return Node(op, label, inputs, node.outputs, attributes, guards=node.guards)
        return node

    def _match(self, pattern: Pattern, value: int | None, found: Found) -> Iterator[Found]:
        if not value:
            return
        if isinstance(pattern, str):
            if found.get(pattern, value) == value:
                yield {**found, pattern: value}
        elif isinstance(pattern, float):
            array, rank = self._graph.constant(value), self._graph.ranks.get(found.get("x", 0), 0)
            if array is not None and array.size == 1 and array.ndim <= rank:  # it adds no axes
                yield from [found] if array.item() == array.dtype.type(pattern) else []
        elif (node := self._makers.get(value)) and node.op == pattern[0]:
            if node.op.startswith("Reduce"):
                axis = self._only_axis(node)
                if axis is None or found.get("axis", axis) != axis:
                    return
                found = {**found, "axis": axis}
            if len(pattern) == 2:
                yield from self._match(pattern[1], node.inputs[0], found)
                return
            for left, right in [node.inputs, node.inputs[::-1]][: 1 + (node.op in ("Add", "Mul"))]:
                for partial in self._match(pattern[1], left, found):
                    yield from self._match(pattern[2], right, partial)

    def _only_axis(self, node: Node) -> int | None:
        """The one axis that a reduction takes and keeps, from the end if the rank is known."""
        data, given = (*node.inputs, None)[:2]
        array = self._graph.constant(given)
        axes = node.attributes.get("axes") if array is None else array.ravel().tolist()
        if not node.attributes["keepdims"] or not axes or len(axes) > 1:
            return None
        rank = self._graph.ranks.get(data or 0, 0)
        return int(axes[0] - rank if 0 <= axes[0] < rank else axes[0])
