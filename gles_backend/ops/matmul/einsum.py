"""Einstein summation, as batched matrix products."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

from ...errors import ArgumentError
from ...runtime.plan import planned
from ...tensor import views
from ...tensor.access import as_strided
from ...tensor.dtypes import FLOAT32, stored_dtype
from ...tensor.tensor import Tensor
from .. import reduce
from ..axes import broadcast
from ..elementwise.formula import as_dtype
from ..elementwise.result import promote
from ..operands import require_plain
from .matmul import fused_matmul

# A tensor, and a label for each of its axes.
_Term = tuple[Tensor, list[str]]
_SUBSCRIPTS = re.compile(r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?")


@planned
def contract(*operands: Tensor, equation: str) -> Tensor:
    """Contract from left to right, each pair as one batched matrix product."""
    require_plain("einsum", *operands)
    terms, wanted = _parse(equation, operands)
    dtype = stored_dtype(promote(operands))
    # Floats are contracted in float32, since float16 would round or overflow between products. A
    # single product or sum needs no conversion: it accumulates in float32 anyway.
    is_one_step = dtype.kind == "f" and len(terms) <= 2
    inner = FLOAT32 if dtype.kind == "f" else dtype
    result, *rest = (
        _diagonal((x if is_one_step and x.dtype.kind == "f" else as_dtype(x, inner), labels))
        for x, labels in terms
    )
    while rest:
        other, *rest = rest
        result = _contract(result, other, {*wanted, *(c for _, later in rest for c in later)})
    x, labels = _summed(result, set(wanted))
    return as_dtype(x.transpose([labels.index(label) for label in wanted]), dtype)


def _parse(equation: str, operands: Sequence[Tensor]) -> tuple[list[_Term], list[str]]:
    """The terms, and the labels of the result."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    texts = left.split(",")
    if len(texts) != len(operands) or not all(map(_SUBSCRIPTS.fullmatch, (*texts, right))):
        raise ArgumentError(
            f"the subscripts {equation!r} need letters, and at most one ..., "
            f"for each of {len(operands)} operands"
        )
    terms = []
    for x, text in zip(operands, texts, strict=True):
        terms.append((x, _labels(text, x.ndim - len(text.replace("...", "")))))
        if len(terms[-1][1]) != x.ndim:
            raise ArgumentError(f"the subscripts {text!r} do not fit the shape {x.shape}")
    counts = Counter(label for _, labels in terms for label in labels)
    once = sorted(label for label, count in counts.items() if count == 1 and label.isalpha())
    wanted = _labels(right if arrow else "..." + "".join(once), sum(map(str.isdigit, counts)))
    if len(set(wanted) & set(counts)) != len(wanted):
        raise ArgumentError(f"each subscript of the result {right!r} has to be an operand's, once")
    return terms, wanted


def _labels(text: str, broadcast_rank: int) -> list[str]:
    """One label for each axis. Those of an ellipsis are digits, which count from the right."""
    return list(text.replace("...", "".join(map(str, reversed(range(broadcast_rank))))))


def _diagonal(term: _Term) -> _Term:
    x, labels = term
    lengths, strides = dict[str, int](), Counter[str]()
    for label, length, stride in zip(labels, x.shape, x.strides, strict=True):
        if lengths.setdefault(label, length) != length:
            raise ArgumentError(f"the axes that are labelled {label} differ in length")
        strides[label] += stride
    return as_strided(x, [*lengths.values()], [*strides.values()]), list(lengths)


def _summed(term: _Term, kept: set[str]) -> _Term:
    x, labels = term
    axes = tuple(axis for axis, label in enumerate(labels) if label not in kept)
    if axes:
        x = reduce.sum(x, axes, dtype=FLOAT32 if x.dtype.kind == "f" else x.dtype)
    return x, [label for label in labels if label in kept]


def _contract(first: _Term, second: _Term, kept: set[str]) -> _Term:
    (a, left), (b, right) = _summed(first, {*kept, *second[1]}), _summed(second, {*kept, *first[1]})
    batch = [label for label in left if label in right and label in kept]
    inner = [label for label in left if label in right and label not in kept]
    rows, columns = [c for c in left if c not in right], [c for c in right if c not in left]
    lengths = dict(zip(left, a.shape, strict=True))
    for label, length in zip(right, b.shape, strict=True):
        (lengths[label],) = views.broadcast_shapes((lengths.get(label, 1),), (length,))

    def matrices(x: Tensor, labels: list[str], down: list[str], across: list[str]) -> Tensor:
        x = broadcast(x, tuple(lengths[label] for label in labels))
        x = x.transpose([labels.index(label) for label in (*batch, *down, *across)])
        sides = (math.prod(lengths[label] for label in side) for side in (down, across))
        return x.reshape(*x.shape[: len(batch)], *sides)

    a, b = matrices(a, left, rows, inner), matrices(b, right, inner, columns)
    product = fused_matmul(a, b, None, None)
    labels = [*batch, *rows, *columns]
    return product.reshape([lengths[label] for label in labels]), labels
