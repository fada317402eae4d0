"""Folding a border of zeros into the convolution that reads it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .graph import Graph, Node


def fold_padding(graph: Graph, kept: Collection[Node]) -> None:
    """The Pad goes unless something else reads it."""
    pads = {node.outputs[0]: node for node in graph.nodes if node.op == "Pad" and node not in kept}

    def folded(node: Node) -> Node:
        pad = pads.get(node.inputs[0]) if node.op == "Conv" and node not in kept else None
        border = pad and _border(pad, graph)
        if not pad or not border or node.attributes["auto_pad"] not in ("NOTSET", "VALID"):
            return node
        own = node.attributes.get("pads") if node.attributes["auto_pad"] == "NOTSET" else None
        if own and (len(own) != len(border) or min(own) < 0):
            return node
        sums = [a + b for a, b in zip(own, border, strict=True)] if own else border
        attributes = {**node.attributes, "auto_pad": "NOTSET", "pads": sums}
        return replace(node, inputs=(pad.inputs[0], *node.inputs[1:]), attributes=attributes)

    graph.nodes = list(map(folded, graph.nodes))


def _border(pad: Node, graph: Graph) -> list[int] | None:
    """As Conv's `pads`, if the node only adds zeros around each plane."""
    _, counts, value, axes = (*pad.inputs, None, None, None)[:4]
    given = graph.constant(counts) if counts else pad.attributes.get("pads")
    fill = graph.constant(value) if value else pad.attributes.get("value", 0)
    if given is None or fill is None or axes or pad.attributes["mode"] != "constant":
        return None
    sides = np.ravel(given).tolist()
    before, after = sides[: len(sides) // 2], sides[len(sides) // 2 :]
    if np.any(fill) or any(before[:2] + after[:2]) or min(sides, default=0) < 0:
        return None
    return [*before[2:], *after[2:]]
