"""Attention in blocks of queries, so that its scores never sit whole in memory.

A chain runs from a MatMul, through a softmax over the last axis and any elementwise nodes, into the
left side of another MatMul. Each row of its result depends on one row of scores.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from ..runtime.split import Box, whole
from ..tensor.layout import Shape
from ..tensor.tensor import Tensor
from .graph import Node

MOST_SCORES = 1 << 22  # in a block: enough to fill a large GPU, and they fit its cache

_ELEMENTWISE = {"Add", "Cast", "Div", "IsNaN", "Mul", "Sub", "Tanh", "Where", "round trip"}


def find_chains(nodes: Sequence[Node], needed: Collection[int]) -> list[tuple[Node, ...]]:
    """Those whose inner values nothing else reads, and are not `needed` afterwards."""
    readers: dict[int | None, list[Node]] = defaultdict(list)
    for node in nodes:
        for value in node.reads:
            readers[value].append(node)
    order, chains, taken = {node: at for at, node in enumerate(nodes)}, [], set[Node]()
    for first in (node for node in nodes if node.op == "MatMul" and node not in taken):
        chain, pending = [first], set(readers[first.outputs[0]])
        while pending and chain[-1].outputs[0] not in needed:
            pending.remove(node := min(pending, key=order.__getitem__))
            if node.guards != first.guards or node in taken or _squares(first) or _squares(node):
                break
            if node.op == "MatMul":
                inner = {part.outputs[0] for part in chain}
                is_last = not pending and inner.isdisjoint(node.inputs[1:])
                if is_last and any(part.op == "Softmax" for part in chain):
                    chains.append((*chain, node))
                    taken.update(chains[-1])
            if node.op not in _ELEMENTWISE and node.op != "Softmax":
                break
            chain.append(node)
            pending.update(readers[node.outputs[0]])
    return chains


def _squares(node: Node) -> bool:
    """Whether a product has its right factor as another input too, which a block cuts otherwise."""
    return node.op == "MatMul" and node.inputs.count(node.inputs[1]) > 1


def blocks(rows: Shape, keys: int) -> Iterator[Box]:
    """Boxes on the scores' axes but the last. Whole matrices stay together while they fit."""
    if not rows:
        yield ()
        return
    step = MOST_SCORES // max(math.prod(rows[1:]) * keys, 1)
    for start in range(0, rows[0], step or 1):
        own = range(start, min(start + (step or 1), rows[0]))
        yield from (
            (own, *rest) for rest in ([whole(rows[1:])] if step else blocks(rows[1:], keys))
        )


def rows_of(x: Tensor, is_right_factor: bool) -> Shape:
    """Its lengths on those axes. Keys and values have none for the queries."""
    return (*x.shape[:-2], 1) if is_right_factor else x.shape[:-1]


def within(x: Tensor, is_right_factor: bool, box: Box) -> Tensor:
    """The part of an operand that a block reads."""
    lengths = rows_of(x, is_right_factor)
    pairs = zip(lengths, box[len(box) - len(lengths) :], strict=True)
    return x[tuple(slice(own.start, own.stop) if n > 1 else slice(None) for n, own in pairs)]
