"""The same work at 1, 10 and 100 times the size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from . import elementwise, matmul, nn, normalization, reduce
from .harness import Rows, Work, scaled

FACTORS = (1, 10, 100)

_KINDS: dict[str, Callable[[int], Work]] = {
    "multiply": lambda n: elementwise.multiply(n << 20),
    "cross_map 5": lambda n: normalization.normalize(
        normalization.Case(), (n, scaled(320), 56, 56), {}
    ),
    "sum": lambda n: reduce.total(None, 128 * n),
    "softmax": lambda n: nn.softmax(256 * n, 4096, "float32"),
    "matmul": lambda n: matmul.product(1024 * n, 1024, 1024, 0),
}


def row_name(kind: str, factor: int) -> str:
    return f"scaling, {kind}, {factor}x"


def _sized(kind: str, factor: int) -> Work:
    """Each starts at about a million elements."""
    return replace(_KINDS[kind](factor), targets={})


def rows() -> Rows:
    return {row_name(kind, n): partial(_sized, kind, n) for kind in _KINDS for n in FACTORS}
