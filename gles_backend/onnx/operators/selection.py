"""Operators whose results have a length that depends on data."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...errors import ArgumentError, BadIndexError
from ...ops.axes import resolve_axis
from ...ops.indexing.counted import coordinates, distinct_rows, true_places
from ...ops.indexing.embedding import gather_unchecked
from ...ops.indexing.suppression import suppress
from ...ops.reduce.reduce import any_true
from ...tensor.tensor import Tensor
from .table import Counted, Forbid, operator


@operator("NonZero", counts=True)
def nonzero(x: Tensor) -> Counted:
    places, count = true_places(x)
    return Counted(coordinates(places, x.shape or (1,)), count, 1)


def _along(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    return (x.reshape(-1), 0) if axis is None else (x, resolve_axis(axis, x.ndim))


@operator("Compress", counts=True, folds=False)
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None, forbid: Forbid) -> Counted:
    x, axis = _along(x, axis)
    flags, length = condition.reshape(-1), x.shape[axis]
    if len(flags) > length:
        message = f"the condition selects past the end of an axis of length {length}"
        forbid(any_true("a != 0", flags[length:]), BadIndexError, message)
    places, count = true_places(flags[:length])
    return Counted(gather_unchecked(x, places, axis=axis), count, axis)


@operator("Unique", counts=True, folds=False)
def unique(x: Tensor, *, sorted: int, axis: int | None = None) -> list[Counted | Tensor]:
    x, axis = _along(x, axis)
    others = [other for other in range(x.ndim) if other != axis]
    rows = x.transpose(axis, *others).reshape(x.shape[axis], math.prod(x.shape[a] for a in others))
    firsts, kinds, sizes, count = distinct_rows(rows, bool(sorted))
    values = Counted(gather_unchecked(x, firsts, axis=axis), count, axis)
    return [values, Counted(firsts, count), kinds, Counted(sizes, count)]


@operator("NonMaxSuppression", host=["most", "overlap", "least_score"], counts=True, folds=False)
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    most: Any = None,
    overlap: Any = None,
    least_score: Any = None,
    *,
    center_point_box: int,
) -> Counted:
    """A row of (image, class, box) for each box that is kept."""
    most, overlap, least_score = (np.asarray(x).item() for x in (most, overlap, least_score))
    if not 0 <= (overlap or 0) <= 1:
        raise ArgumentError(f"iou_threshold is {overlap}; give a number from 0 to 1")
    most = most and int(most)  # the result has room for so many, so it is not left open
    kept = suppress(
        boxes,
        scores,
        most=most or 0,
        overlap=overlap or 0.0,
        least_score=least_score,
        is_centred=bool(center_point_box),
    )
    places, count = true_places(kept >= 0)
    rows = coordinates(places, kept.shape)
    rows[2] = gather_unchecked(kept.reshape(-1), places, axis=0)
    return Counted(rows.T, count)
