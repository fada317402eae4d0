"""Finding attention among a model's nodes, for the operator that runs it in bounded memory.

A chain runs from a MatMul, through a softmax over the last axis and any elementwise nodes, into the
left side of another MatMul. Each row of its result depends on one row of scores.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import ArgumentError
from ..glsl.defines import float_literal
from ..ops.activation import Activation
from ..ops.elementwise.formula import as_dtype, as_places, formula, positions
from ..ops.matmul.attention import Attention
from ..ops.matmul.scaled_dot_product_attention import attend
from ..runtime.recording import allocate
from ..symbolic.sizes import apply
from ..tensor.dtypes import FLOAT32
from ..tensor.tensor import Tensor
from ..tensor.views import broadcast_shapes
from .graph import CAUSAL, Graph, Node, present
from .operators.elementwise import add
from .operators.quantization import ROUND_TRIP
from .shape_arithmetic import as_array

# GLSL for each node that a chain may apply to scores or weights. Bools are held as floats.
_FORMULAS = {
    "Add": "{} + {}",
    "Cast": "{}",
    "Div": "gb_divide({}, {})",
    "IsNaN": "float(gb_is_nan({}))",
    "Mul": "{} * {}",
    "Sub": "{} - {}",
    "Tanh": "gb_tanh({})",
    "Where": "{} != 0.0 ? {} : {}",
    "round trip": ROUND_TRIP,
}
_LARGEST_SCALE = 256  # of Q or K that is applied to the scores instead; more risks overflow


def find_chains(nodes: Sequence[Node], needed: Collection[int]) -> list[tuple[Node, ...]]:
    """The chains whose intermediate values have no other reader and are not in `needed`."""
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
            if node.op not in (*_FORMULAS, CAUSAL, "Softmax"):
                break
            chain.append(node)
            pending.update(readers[node.outputs[0]])
    return chains


def _squares(node: Node) -> bool:
    """Whether a MatMul's right factor is another of its inputs too. Such a node is not chained."""
    return node.op == "MatMul" and node.inputs.count(node.inputs[1]) > 1


class _OtherError(Exception):
    """The chain does something that the operator cannot."""


class Chain:
    """Nodes as a job for the operator. `values` holds their operands, and `tensor` uploads one.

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
        self._rank = 0  # the highest rank among one-element constants that became literals
        self._dropped: list[Tensor] = []  # flags of the rows whose weights are replaced by zeros

    def compute(self, chain: Sequence[Node]) -> Tensor | None:
        """The chain's result, unless the operator cannot give it."""
        first, *middle, last = chain
        at = [node.op for node in middle].index("Softmax")
        try:
            job = self._with_weights(self._job(first, middle[: at + 1], last), middle[at:], last)
            scores = broadcast_shapes(job.scores, *(x.shape for x in (*job.terms, *self._dropped)))
        except (_OtherError, ArgumentError):  # a node that is at fault will say so
            return None
        is_by_rows = middle[at].attributes["axis"] in (-1, len(scores) - 1)
        if not is_by_rows or scores != job.scores or self._rank > len(scores):
            return None
        dtype = self._graph.dtype(last.outputs[0]) or FLOAT32
        addends = [self._tensor(value) for value in present(last.inputs[2:])]
        activation = last.attributes.get("activation")
        # Stored as (batch, query, heads, depth), so that the usual merging of heads is a view.
        batch, own = job.batch, FLOAT32 if addends or activation else dtype
        y = allocate((*batch[:1], scores[-2], *batch[1:], job.v.shape[-1]), own)
        y = y.transpose(0, *range(2, len(batch) + 1), 1, -1) if batch else y
        attend(job, y)
        for flags in self._dropped:
            y = formula("b != 0 ? 0.0 : a", y, flags)
        return as_dtype(add(y, *addends, activation=activation), dtype)

    def _job(self, first: Node, nodes: Sequence[Node], last: Node) -> Attention:
        """`nodes` end with the softmax."""
        (queries, q_scale), (keys, k_scale) = map(self._unscaled, present(first.inputs[:2]))
        q, k, v = map(self._tensor, present((queries, keys, last.inputs[1])))
        if min(q.ndim, k.ndim, v.ndim) < 2 or k.shape[-2:] != (q.shape[-1], v.shape[-2]):
            raise _OtherError
        *nodes, reader = nodes
        if has_mask := bool(nodes and nodes[-1].op == CAUSAL):
            *nodes, reader = nodes
        product = "s0" + f" * {float_literal(q_scale * k_scale)}" * (q_scale * k_scale != 1)
        line = " + ".join([product, *map(self._operand, present(first.inputs[2:]))])
        if activation := first.attributes.get("activation"):
            line = f"activation_{activation.name}({line}, {', '.join(_parameters(activation))})"
        score = self._lines([line] * (line != "s0"), first, nodes, reader)
        last_key = None
        if has_mask:
            last_keys = as_array(self._values[value := reader.inputs[1] or 0])
            if apply(_jumps, last_keys) > 0:  # the operator's own mask grows by one key at a time
                self._terms[0] = positions(v.shape[-2:-1], 0)  # graph values start at 1
                key, limit = len(self._terms) - 1, self._operand(value)
                score += (f"t{key} <= {limit} ? s{len(score)} : -GB_INF",)
            else:
                last_key = apply(_first, last_keys)
        return Attention(q, k.mT, v, score, (*self._terms.values(),), last_key)

    def _lines(
        self, lines: list[str], source: Node, nodes: Sequence[Node], reader: Node
    ) -> tuple[str, ...]:
        """Append a GLSL expression for each node to `lines`, which compute `source`'s result."""
        names = {source.outputs[0]: f"s{len(lines)}"}
        for node in nodes:
            is_float = node.op == "IsNaN" or self._graph.is_float(node.outputs[0])
            if node.op not in _FORMULAS or not is_float:
                raise _OtherError
            operands = [names.get(value) or self._operand(value) for value in present(node.inputs)]
            if rounding := node.attributes.get("rounding"):
                operands += _parameters(rounding)
            lines.append(_FORMULAS[node.op].format(*operands))
            names[node.outputs[0]] = f"s{len(lines)}"
        if names.get(reader.inputs[0]) != f"s{len(lines)}":
            raise _OtherError
        return (*lines,)

    def _unscaled(self, value: int) -> tuple[int, float]:
        """Split Q or K into an unscaled value and the constant that an exporter multiplied in."""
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
        if value not in self._values:  # a score, after the softmax
            raise _OtherError
        if (number := self._number(value)) is not None:
            return float_literal(number)
        self._terms[value] = as_places(self._tensor(value))
        return f"t{list(self._terms).index(value)}"

    def _number(self, value: int | None) -> float | None:
        array = self._values.get(value or 0)
        if not isinstance(array, np.ndarray) or array.size != 1 or array.dtype == object:
            return None
        self._rank = max(self._rank, array.ndim)
        return float(array.item())

    def _with_weights(self, job: Attention, nodes: Sequence[Node], last: Node) -> Attention:
        """Add the nodes after the softmax. Casts and zeroed rows need no per-weight code."""
        softmax, *rest = nodes
        weights, tests, dropped = softmax.outputs[0], set[int | None](), []
        undefined = job.undefined
        for node in rest:
            is_next = node.inputs[-1] == weights
            is_zeroing = is_next and node.op == "Where" and self._number(node.inputs[1]) == 0
            if is_next and node.op == "IsNaN":
                tests.add(node.outputs[0])
                continue
            if is_zeroing and node.inputs[0] in tests:
                undefined = "0.0"
            elif is_zeroing and self._is_per_row(node.inputs[0] or 0):
                dropped.append(self._tensor(node.inputs[0] or 0))
            elif not (is_next and node.op == "Cast" and self._graph.is_float(node.outputs[0])):
                break
            weights = node.outputs[0]
        else:
            if last.inputs[0] == weights:
                self._dropped = dropped
                return replace(job, undefined=undefined)
        lines = self._lines([], softmax, rest, last)
        return replace(job, weights=lines, terms=(*self._terms.values(),))

    def _is_per_row(self, value: int) -> bool:
        return value in self._values and self._tensor(value).shape[-1:] == (1,)


def _parameters(activation: Activation) -> list[str]:
    return [float_literal(activation.a or 0.0), float_literal(activation.b or 0.0)]


def _jumps(last_keys: Any) -> int:
    """How many queries see more than one key more than the query before."""
    return int((last_keys[1:] - last_keys[:-1] > 1).sum())


def _first(array: Any) -> int:
    return int(array.flat[0]) if array.size else 0
