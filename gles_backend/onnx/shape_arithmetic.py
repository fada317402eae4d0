"""The host's part of a graph, where the shapes may hold symbols (symbolic/sizes.py).

A shape is then an array of objects, in which only the open lengths are symbols. Any other result
that depends on one, such as a causal mask, is a `TracedArray`, and is folded again for each size.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..symbolic.sizes import TracedArray, apply
from ..tensor.dtypes import DType
from ..tensor.layout import require_size
from .folding import fold
from .graph import INT64, Array, Node, integers
from .operators import OPERATORS
from .placement import MAX_SHAPE_VALUES

_LARGEST = 2**31  # no sum or product of two such numbers wraps in int64


def _quotient(a: int, b: int) -> int:
    whole = abs(a) // abs(b)
    return whole if (a < 0) == (b < 0) else -whole


def _range(start: int, limit: int, delta: int) -> Array:
    require_size(4 * len(range(start, limit, delta)))
    return np.arange(start, limit, delta, dtype=INT64)


def _arithmetic(function: Callable[..., Any]) -> Callable[..., Any]:
    def compute(a: Array, b: Array) -> Any:
        if not all(-_LARGEST <= n <= _LARGEST for n in (*a.flat, *b.flat)):
            raise OverflowError("Python's integers would not wrap as int64 does")
        return function(a.astype(object), b.astype(object))

    return compute


# What exporters do to shapes, besides the operators that take arrays as they take tensors.
_ON_SHAPES: dict[str, Callable[..., Any]] = {
    "Add": _arithmetic(np.add),
    "Sub": _arithmetic(np.subtract),
    "Mul": _arithmetic(np.multiply),
    "Div": _arithmetic(np.frompyfunc(_quotient, 2, 1)),
    "Cast": lambda x, **_: x,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Equal": np.equal,
    "Gather": lambda x, indices, axis: x.take(indices.astype(INT64), axis),
    "Where": np.where,
}


def compute(node: Node, arrays: Sequence[Any], dtype: DType) -> list[Any]:
    """As `fold`, for inputs that may depend on symbols."""
    if all(array is None or _is_plain(array) for array in arrays):
        return fold(node, arrays, dtype)
    given = [array for array in arrays if array is not None]
    are_shapes = all(
        isinstance(x, np.ndarray) and x.dtype.kind in "Oib" and x.size <= MAX_SHAPE_VALUES
        for x in given
    )
    if are_shapes and (dtype == INT64 or node.op == "Equal"):
        if node.op == "Range":  # as one cheap step, which all layers of a model share
            return [apply(_range, *(x.item() for x in given))]
        if node.op in _ON_SHAPES:
            return [integers(_ON_SHAPES[node.op](*given, **node.attributes), dtype)]
        if node.op in OPERATORS and OPERATORS[node.op].takes_arrays:
            return [integers(OPERATORS[node.op].on_arrays(node, arrays, dtype), dtype)]
    results: Any = apply(fold, node, [*map(as_array, arrays)], dtype)
    return [apply(list.__getitem__, results, at) for at in range(len(results.value))]


def as_array(value: Any) -> Any:
    """A host value with its own dtype: a plain array, or a traced one."""
    if isinstance(value, np.ndarray) and not _is_plain(value):
        return apply(_from_numbers, tuple(value.flat), value.shape)
    return value


def as_numbers(value: Any) -> Any:
    """A host value as Python's numbers and lists, in which an integer may be a symbol."""
    return (value.elements() if isinstance(value, TracedArray) else value).tolist()


def _from_numbers(numbers: Sequence[int], shape: Sequence[int]) -> Array:
    return np.array(numbers, INT64).reshape(shape)


def _is_plain(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind != "O"
