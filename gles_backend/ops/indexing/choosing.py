"""NumPy's shorthands for ranking, binning and choosing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...errors import ArgumentError
from ...runtime.recording import device_of
from ...tensor.dtypes import as_numpy
from ...tensor.layout import as_integers
from ...tensor.tensor import Tensor
from ..axes import resolve_axis
from ..dtypes import result_type
from ..elementwise.functions import where
from ..layout.creation import full
from ..operands import Operand, as_tensor, require_plain, shape_of
from .search import searchsorted
from .sort import argsort, sort

__all__ = ["argpartition", "digitize", "partition", "select"]


def partition(x: Operand, kth: int | Sequence[int], axis: int | None = -1) -> Tensor:
    """`x` with element `kth` in its sorted place. It sorts all; `topk` is quicker for a few.

    >>> gb.partition([7, 1, 5], 1)[1].item()
    5
    """
    return sort(_with_place(x, kth, axis), axis)


def argpartition(x: Operand, kth: int | Sequence[int], axis: int | None = -1) -> Tensor:
    """The int32 positions that `partition` takes its elements from.

    >>> gb.argpartition([7, 1, 5], 1)[1].item()
    2
    """
    return argsort(_with_place(x, kth, axis), axis)


def _with_place(x: Operand, kth: int | Sequence[int], axis: int | None) -> Tensor:
    x = as_tensor(x)
    length = x.size if axis is None else x.shape[resolve_axis(axis, x.ndim)]
    if not all(-length <= k < length for k in as_integers("kth", kth)):
        raise ArgumentError(f"kth is {kth}, but there are only {length} elements")
    return x


def digitize(x: Operand, bins: Operand, right: bool = False) -> Tensor:
    """The int32 number of each element's bin, among edges that rise or fall. A bin includes its
    lower edge, or with `right` its upper one. Edges in a tensor are waited for.

    >>> gb.digitize([0, 2, 9], [1, 2, 5]).tolist()
    [0, 2, 3]
    """
    edges = as_numpy(bins)
    if edges.ndim != 1 or edges.dtype.kind not in "fiub":
        raise ArgumentError(f"bins is {edges.dtype} of shape {edges.shape}; give a real vector")
    side = "left" if right else "right"
    if (edges[1:] >= edges[:-1]).all():
        return searchsorted(bins, x, side)
    if (edges[1:] <= edges[:-1]).all():
        return len(edges) - searchsorted(
            (bins if isinstance(bins, Tensor) else edges)[::-1], x, side
        )
    raise ArgumentError("bins neither rises nor falls throughout; sort it")


def select(
    condlist: Sequence[Operand], choicelist: Sequence[Operand], default: Operand = 0
) -> Tensor:
    """For each element, the choice of the first condition that holds, or else `default`.

    >>> gb.select([[True, False, False], [True, True, False]], [1, 2], 9).tolist()
    [1, 2, 9]
    """
    if not (np.iterable(condlist) and np.iterable(choicelist)):
        raise ArgumentError("select takes a list of conditions and a list of choices")
    condlist, choicelist = list(condlist), list(choicelist)
    if not condlist or len(condlist) != len(choicelist):
        raise ArgumentError(
            f"there are {len(condlist)} conditions and {len(choicelist)} choices; give as many, "
            "and at least one"
        )
    operands = [*condlist, *choicelist, default]
    require_plain("select", *operands)
    given = [v if np.isscalar(v) else as_tensor(v, *operands) for v in (*choicelist, default)]
    # Start in the result's dtype, so that no choice is rounded to a narrower one on the way.
    found = full(shape_of(given[-1]), given[-1], result_type(*given), device=device_of(operands))
    for condition, choice in reversed([*zip(condlist, given[:-1], strict=True)]):
        found = where(condition, choice, found)
    return found
