"""Merging a node with those after it: per-channel scales, bias, residual and activation.

Scales and shifts by constants are folded into weights. The other merges skip a rounding, and a
product's own epilogue makes a transformer about 5% quicker than the fuser's general one does.
All else is left to the fuser (graph/).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ..ops.activation import Activation
from .graph import Array, Graph, Node
from .operators.elementwise import as_activation
from .padding import fold_padding
from .patterns import REQUANTIZE, merge_requantization, replace_patterns

_PRODUCTS = ("Conv", "Gemm", "MatMul")


def fuse(graph: Graph, kept: Collection[Node]) -> None:
    """The `kept` nodes stay as they are: those that the host computes, or that cannot run."""
    merge_requantization(graph, kept)
    replace_patterns(graph, kept)
    readers: dict[int, list[Node | None]] = defaultdict(list)
    for node in graph.nodes:
        for value in node.reads:
            readers[value].append(node)
    for value, _ in graph.outputs:
        readers[value].append(None)
    # A merged node goes where its last part was, because its residual is ready only by then.
    merged: dict[Node, Node | None] = {node: node for node in kept}
    for node in graph.nodes:
        if node.op in (*_PRODUCTS, "BatchNormalization") and node not in merged:
            chain = _Chain(graph, readers, merged, node, [node])
            if graph.is_float(node.outputs[0]) and not any(node.outputs[1:]):
                chain.extend()
            merged.update(dict.fromkeys(chain.parts))
            merged[chain.parts[-1]] = chain.node
        elif node.op.startswith("exact") and (after := _only_cast_to_float(node, readers, graph)):
            merged[node], merged[after] = None, replace(node, outputs=after.outputs)
    graph.nodes = [new for node in graph.nodes if (new := merged.get(node, node))]
    fold_padding(graph, kept)
    graph.prune()


def _only_cast_to_float(
    node: Node, readers: dict[int, list[Node | None]], graph: Graph
) -> Node | None:
    """The Cast to float32 that is an integer product's only reader. It can then sum in floats."""
    first, *others = readers[node.outputs[0] or 0] or [None]
    is_cast = first and not others and first.op == "Cast" and first.guards == node.guards
    return first if first and is_cast and graph.dtype(first.outputs[0]) == np.float32 else None


@dataclass
class _Chain:
    """A merge in progress: `node` replaces all the nodes in `parts`."""

    graph: Graph
    readers: dict[int, list[Node | None]]
    taken: dict[Node, Node | None]
    node: Node
    parts: list[Node]

    def extend(self) -> None:
        op = self.node.op
        if op in ("Conv", "BatchNormalization"):
            self._fold_channels()
        if op == "MatMul":
            self._add_input(2)
        if op not in _PRODUCTS:
            return
        self._add_input(3)
        if (after := self._after(self.parts[-1])) and (activation := self._activation(after)):
            self._absorb([after], attributes={**self.node.attributes, "activation": activation})

    def _after(self, node: Node) -> Node | None:
        """The only reader of a node's output, if it is free to merge."""
        first, *others = self.readers[node.outputs[0] or 0] or [None]
        if not first or others or first in self.taken or first.guards != node.guards:
            return None
        return None if any(first.outputs[1:]) else first

    def _absorb(self, nodes: list[Node], **changes: object) -> None:
        self.parts += nodes
        label = " + ".join([self.node.label, *(node.op for node in nodes)])
        self.node = replace(self.node, label=label, outputs=nodes[-1].outputs, **changes)  # type: ignore[arg-type]

    def _add_input(self, position: int) -> None:
        after = self._after(self.parts[-1])
        if after and after.op in ("Add", "Sum") and len(after.inputs) == 2:
            (other,) = (value for value in after.inputs if value != self.node.outputs[0])
            self._absorb([after], inputs=(*(*self.node.inputs, None)[:position], other))

    def _activation(self, node: Node) -> Activation | None:
        if node.inputs[0] != self.node.outputs[0]:
            return None
        if node.op == REQUANTIZE:
            return cast(Activation, node.attributes["rounding"])
        bounds = [self.graph.constant(value) for value in node.inputs[1:]]
        for value, bound in zip(node.inputs[1:], bounds, strict=True):
            if value and (bound is None or bound.size != 1):
                return None
        given = [None if bound is None else bound.item() for bound in bounds]
        return as_activation(node.op, given, node.attributes)

    def _fold_channels(self) -> None:
        """Fold what scales and shifts each channel by constants into the weight and bias."""
        graph, inputs = self.graph, self.node.inputs
        weight, bias = map(graph.constant, (*inputs, None)[1:3])
        if weight is None or not weight.ndim or (bias is None and any(inputs[2:3])):
            return
        if bias is not None and bias.shape != weight.shape[:1]:
            return
        rank = weight.ndim if self.node.op == "Conv" else graph.ranks.get(inputs[0] or 0, 0)
        scale = np.ones(len(weight))
        shift = np.zeros(len(weight)) if bias is None else bias.astype(np.float64)
        nodes = [self.parts[-1]]
        with np.errstate(all="ignore"):
            while after := self._after(nodes[-1]):
                step = self._affine(after, nodes[-1].outputs[0], len(weight), rank)
                if not step:
                    break
                scale, shift = scale * step[0], shift * step[0] + step[1]
                nodes.append(after)
            if not nodes[1:]:
                return
            exact = (weight.T * scale).T
            scaled, shift = exact.astype(weight.dtype), shift.astype(np.float32)
            # In float16 a new weight may overflow, or be so small that it keeps few digits.
            is_precise = (abs(scaled - exact) <= abs(exact) * np.finfo(weight.dtype).eps).all()
        if is_precise and np.isfinite(scaled).all() and np.isfinite(shift).all():
            folded = (graph.add_constant(scaled), graph.add_constant(shift))
            self._absorb(nodes[1:], inputs=(inputs[0], *folded, *inputs[3:]))
            if len(self.readers[inputs[1] or 0]) == 1:  # or all weights would be held twice
                del graph.constants[inputs[1] or 0]

    def _affine(
        self, node: Node, source: int | None, channels: int, rank: int
    ) -> tuple[Array | float, Array | float] | None:
        """The scale and shift, if that is what `node` applies to each channel of `source`."""
        given = [self.graph.constant(value) for value in node.inputs if value != source]
        arrays = [array.astype(np.float64) for array in given if array is not None]
        if len(arrays) < len(given):
            return None
        if node.op == "BatchNormalization" and node.inputs[0] == source:
            if {a.shape for a in arrays} != {(channels,)}:
                return None
            gain, bias, mean, variance = arrays
            scale = gain / np.sqrt(variance + node.attributes["epsilon"])
            return scale, bias - mean * scale
        if node.op not in ("Mul", "Add") or rank < 2 or arrays[0].ndim > rank:
            return None
        shape = (*[1] * rank, *arrays[0].shape)[-rank:]
        if arrays[0].size != shape[1] or shape[1] not in (1, channels):
            return None
        return (arrays[0].ravel(), 0.0) if node.op == "Mul" else (1.0, arrays[0].ravel())
