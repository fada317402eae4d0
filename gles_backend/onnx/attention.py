"""Attention whose scores never sit whole in memory: as one shader, or else in blocks of queries.

A chain runs from a MatMul, through a softmax over the last axis and any elementwise nodes, into the
left side of another MatMul. Each row of its result depends on one row of scores.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import ArgumentError
from ..glsl.defines import float_literal
from ..ops.elementwise.formula import as_dtype, formula
from ..ops.matmul.attention import MOST_SCORES as MOST_SCORES
from ..ops.matmul.attention import Attention, attend, pays
from ..runtime.split import Box, whole
from ..tensor.dtypes import FLOAT32
from ..tensor.layout import Shape
from ..tensor.symbols import apply
from ..tensor.tensor import Tensor
from .graph import CAUSAL, Graph, Node, present
from .operators.elementwise import add
from .shape_arithmetic import as_array

# What the shader can do to a score, in which a bool is a float too.
_FORMULAS = {
    "Add": "{} + {}",
    "Cast": "{}",
    "Div": "gb_divide({}, {})",
    "Mul": "{} * {}",
    "Sub": "{} - {}",
    "Tanh": "gb_tanh({})",
    "Where": "{} != 0.0 ? {} : {}",
}
_ELEMENTWISE = {*_FORMULAS, CAUSAL, "IsNaN", "round trip"}
_LARGEST_SCALE = 256  # that may move behind the product, which then overflows hardly any sooner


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


class _NotFusedError(Exception):
    """The chain does something that the shader cannot."""


class Fusion:
    """A chain as a job for the shader. `values` holds its operands, and `tensor` uploads one.

    `makers` holds the node behind each value.
    """

    def __init__(
        self,
        graph: Graph,
        makers: Mapping[int | None, Node],
        values: Mapping[int, Any],
        tensor: Callable[[int], Tensor],
    ) -> None:
        self._graph, self._makers, self._values, self._tensor = graph, makers, values, tensor
        self._terms: dict[int, Tensor] = {}
        self._rank = 0  # of the scalars that have become literals
        self._dropped: list[Tensor] = []  # flags of the rows whose weights are replaced by zeros

    def compute(self, chain: Sequence[Node]) -> Tensor | None:
        """The chain's result, unless the shader cannot give it or would not pay."""
        first, *middle, last = chain
        at = [node.op for node in middle].index("Softmax")
        try:
            job = self._with_weights(self._job(first, middle[:at], last), middle[at:], last)
            rank = len(job.scores)
            is_fit = middle[at].attributes["axis"] in (-1, rank - 1) and self._rank <= rank
            if not (is_fit and job.is_possible() and pays(job)):
                return None
        except (_NotFusedError, ArgumentError):  # a node that is at fault will say so
            return None
        dtype = self._graph.dtype(last.outputs[0]) or FLOAT32
        addends = [self._tensor(value) for value in present(last.inputs[2:])]
        activation = last.attributes.get("activation")
        y = attend(job, FLOAT32 if addends or activation else dtype)
        for flags in self._dropped:
            y = formula("b != 0 ? 0.0 : a", y, flags)
        return as_dtype(add(y, *addends, activation=activation), dtype)

    def _job(self, first: Node, nodes: Sequence[Node], last: Node) -> Attention:
        (queries, q_scale), (keys, k_scale) = map(self._unscaled, present(first.inputs[:2]))
        q, k, v = map(self._tensor, present((queries, keys, last.inputs[1])))
        if min(q.ndim, k.ndim, v.ndim) < 2 or first.attributes.get("activation"):
            raise _NotFusedError
        last_key = None
        if nodes and nodes[-1].op == CAUSAL:
            *nodes, mask = nodes
            last_keys = as_array(self._values[mask.inputs[1] or 0])
            if apply(_jumps, last_keys) > 0:
                raise _NotFusedError
            last_key = apply(_first, last_keys)
        names = {first.outputs[0]: "s0"}
        product = "score" + f" * {float_literal(q_scale * k_scale)}" * (q_scale * k_scale != 1)
        lines = [" + ".join([product, *map(self._operand, present(first.inputs[2:]))])]
        for node in nodes:
            is_plain = node.op in _FORMULAS and not node.attributes.get("activation")
            if not is_plain or not self._graph.is_float(node.outputs[0]):
                raise _NotFusedError
            operands = [names.get(value) or self._operand(value) for value in present(node.inputs)]
            names[node.outputs[0]] = f"s{len(lines)}"
            lines.append(_FORMULAS[node.op].format(*operands))
        score = "".join(f"float s{at} = {line}; " for at, line in enumerate(lines))
        k = k.transpose(*range(k.ndim - 2), -1, -2)
        terms = tuple(self._terms.values())
        return Attention(q, k, v, f"{score}score = s{len(lines) - 1};", terms, last_key)

    def _unscaled(self, value: int) -> tuple[int, float]:
        """What a factor of the scores is a multiple of. Exporters scale the queries and keys."""
        node = self._makers.get(value)
        if not node or node.op not in ("Mul", "Div"):
            return value, 1.0
        x, number = present(node.inputs)
        scale = self._number(number) if isinstance(self._values.get(x), Tensor) else None
        if scale is None or not 1 / _LARGEST_SCALE <= abs(scale) <= _LARGEST_SCALE:
            return value, 1.0
        is_plain = self._values[x].shape == self._tensor(value).shape
        return (x, scale if node.op == "Mul" else 1 / scale) if is_plain else (value, 1.0)

    def _operand(self, value: int) -> str:
        if (number := self._number(value)) is not None:
            return float_literal(number)
        self._terms[value] = self._tensor(value)
        return f"term[{list(self._terms).index(value)}]"

    def _number(self, value: int | None) -> float | None:
        array = self._values.get(value or 0)
        if not isinstance(array, np.ndarray) or array.size != 1 or array.dtype == object:
            return None
        self._rank = max(self._rank, array.ndim)
        return float(array.item())

    def _with_weights(self, job: Attention, nodes: Sequence[Node], last: Node) -> Attention:
        """After the softmax there may be casts, and zeros for the rows that are masked out."""
        softmax, *rest = nodes
        weights, tests = softmax.outputs[0], set[int | None]()
        for node in rest:
            if node.op == "IsNaN" and node.inputs[0] == weights:
                tests.add(node.outputs[0])
                continue
            is_cast = node.op == "Cast" and self._graph.is_float(node.outputs[0])
            is_zeroing = node.op == "Where" and self._number(node.inputs[1]) == 0
            if node.inputs[-1] != weights or not (is_cast or is_zeroing):
                raise _NotFusedError
            if is_zeroing and node.inputs[0] in tests:
                job = replace(job, zeroes_nan=True)
            elif is_zeroing:
                self._dropped.append(flags := self._tensor(node.inputs[0] or 0))
                if flags.shape[-1:] != (1,) or flags.ndim > len(job.scores):
                    raise _NotFusedError
            weights = node.outputs[0]
        if last.inputs[0] != weights:
            raise _NotFusedError
        return job


def _jumps(last_keys: Any) -> int:
    """How many queries see more than one key more than the query before."""
    return int((last_keys[1:] - last_keys[:-1] > 1).sum())


def _first(array: Any) -> int:
    return int(array.flat[0]) if array.size else 0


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
