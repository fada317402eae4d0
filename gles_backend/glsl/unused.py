"""Dropping the declarations that nothing uses."""

from __future__ import annotations

from collections.abc import Callable

from .accesses import reachable
from .preprocess import tokenize
from .syntax import nodes as n
from .syntax.printer import text_of


def drop_unused(unit: n.Unit, may_go: Callable[[n.Variable], bool] = lambda _: False) -> None:
    """Drop unused functions and structs, and the unused globals for which `may_go` is true."""
    used = set(reachable(unit))
    called = {function.name for function in used if isinstance(function, n.Function)}
    kept: list[n.SyntaxNode] = []
    words: set[str] = set()
    for item in unit.items[::-1]:  # backwards, since dropping one can leave an earlier one unused
        if isinstance(item, n.Function):
            is_used = item in used or (not item.body and item.name in called)
        elif isinstance(item, n.Struct) or (isinstance(item, n.Variable) and may_go(item)):
            is_used = item.name in words
        else:
            is_used = True
        if is_used:
            kept.append(item)
            words.update(tokenize(text_of(item)))
    unit.items = kept[::-1]
