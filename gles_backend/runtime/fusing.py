"""Operators that are written as several simpler ones, and leave their shader to the fuser."""

from __future__ import annotations

import functools
from typing import Any, cast

from ..tensor.tensor import Tensor
from .recording import Function, recording


def fused(function: Function) -> Function:
    """Fuse what a planned function calls, in an eager call too. It returns one or more tensors.

    Within a jitted function or a model, its calls join that graph, and so fuse with their
    neighbours.
    """

    @functools.wraps(function)
    def call(*operands: Any, **options: Any) -> Any:
        if recording().graph:
            return function(*operands, **options)
        from ..graph.graph import Fuser  # the fuser is made of operators, so it lies above them

        graph, earlier = Fuser(), list(recording().storages)
        returned = function(*operands, **options)
        given = (x for x in (*operands, *options.values()) if isinstance(x, Tensor))
        results = returned if isinstance(returned, tuple) else (returned,)
        graph.finish([*results, *given], kept=earlier)
        return returned

    return cast(Function, call)
