"""Folding a Pad of zeros into the convolution that reads it, as its image or as its residual."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .graph import Graph, Node

_RESIDUAL = 3  # the input that fusion gives a Conv

# What a Pad reads, and its counts before and after each axis.
_Padded = tuple[int | None, list[int], list[int]]


def fold_padding(graph: Graph, kept: Collection[Node]) -> None:
    """Rewrite the convolutions. `Graph.prune` then drops each Pad that nothing else reads."""
    pads = {
        node.outputs[0]: padded
        for node in graph.nodes
        if node.op == "Pad" and node not in kept and (padded := _with_zeros(node, graph))
    }
    for at, node in enumerate(graph.nodes):
        if node.op == "Conv" and node not in kept:
            if node.inputs[0] in pads:
                node = _with_border(node, *pads[node.inputs[0]])
            if node.inputs[_RESIDUAL:] and node.inputs[_RESIDUAL] in pads:
                node = _with_short_residual(node, *pads[node.inputs[_RESIDUAL]])
            graph.nodes[at] = node


def _with_zeros(pad: Node, graph: Graph) -> _Padded | None:
    source, counts, value, axes = (*pad.inputs, None, None, None)[:4]
    given = graph.constant(counts) if counts else pad.attributes.get("pads")
    fill = graph.constant(value) if value else pad.attributes.get("value", 0)
    if given is None or fill is None or np.any(fill) or pad.attributes["mode"] != "constant":
        return None
    sides, rank = np.ravel(given).tolist(), np.size(given) // 2
    return None if axes or rank < 3 or min(sides) < 0 else (source, sides[:rank], sides[rank:])


def _with_border(conv: Node, source: int | None, before: list[int], after: list[int]) -> Node:
    border, mode = [*before[2:], *after[2:]], conv.attributes["auto_pad"]
    own = (mode == "NOTSET" and conv.attributes.get("pads")) or [0] * len(border)
    is_plain = mode in ("NOTSET", "VALID") and len(own) == len(border) and min(own) >= 0
    if any(before[:2] + after[:2]) or not is_plain:
        return conv
    pads = [a + b for a, b in zip(own, border, strict=True)]
    attributes = {**conv.attributes, "auto_pad": "NOTSET", "pads": pads}
    return replace(conv, inputs=(source, *conv.inputs[1:]), attributes=attributes)


def _with_short_residual(
    conv: Node, source: int | None, before: list[int], after: list[int]
) -> Node:
    if any([*before, after[0], *after[2:]]):
        return conv
    attributes = {**conv.attributes, "residual_pads": [*before, *after]}
    return replace(conv, inputs=(*conv.inputs[:_RESIDUAL], source), attributes=attributes)
