"""Greedy non-maximum suppression: the host side of suppression.cs."""

from __future__ import annotations

from ...errors import ArgumentError, require_within
from ...glsl.shader import built_in
from ...runtime.launch import launch
from ...runtime.plan import planned
from ...runtime.recording import allocate
from ...runtime.split import pieces
from ...tensor.dtypes import FLOAT32, INT32
from ...tensor.tensor import Tensor
from ..axes import binding_room
from ..elementwise.formula import formula
from .sort import topk

MOST_KEPT = 60_000  # per class; one invocation tests all, within llvmpipe's loop limit

_BLOCK = 128
_TEST_COST = 48  # in multiply-adds


@planned
def suppress(
    boxes: Tensor,
    scores: Tensor,
    *,
    most: int,
    overlap: float,
    least_score: float | None = None,
    is_centred: bool = False,
) -> Tensor:
    """For each image and class, the indices of up to `most` boxes, best first, padded with -1.

    `boxes` is (images, boxes, 4): two opposite corners, or with `is_centred` the centre and the
    sides. `scores` is (images, classes, boxes). A box is dropped if its intersection over union
    with a kept one is above `overlap`, or if its score is not above `least_score`.
    """
    if scores.ndim != 3 or boxes.shape != (len(scores), scores.shape[2], 4):
        raise ArgumentError(
            "give boxes of (images, boxes, 4), and scores of (images, classes, boxes)"
        )
    count = scores.shape[2]
    most = min(max(most, 0), count)
    require_within("the number of boxes to keep", most, MOST_KEPT, "for a class")
    require_within(
        "the number of boxes", count, binding_room(boxes.device.limits) // 16, "for an image"
    )
    kept = allocate((*scores.shape[:2], 1 + most), INT32)
    kept[...], kept[..., 0] = -1, 0
    corners = allocate(boxes.shape, FLOAT32)
    if is_centred:
        for half, sign in ((corners[..., :2], -0.5), (corners[..., 2:], 0.5)):
            formula("a + b * c", boxes[..., :2], boxes[..., 2:], sign, out=half)
    else:
        corners[...] = boxes
    best, order = topk(scores, count)
    is_candidate = "true" if least_score is None else "COMPARE(b, >, c)"
    order = formula(f"{is_candidate} ? a : -1", order, best, float(least_score or 0))
    shader = built_in("suppression.cs", (_BLOCK, 1, 1))
    for image in range(len(boxes) if most and scores.size else 0):
        for lists, rows in pieces([kept[image], order[image]], 1):
            for start in range(0, count, _BLOCK):
                launch(
                    shader,
                    (len(rows) * _BLOCK, 1, 1),
                    (min(start, most) + _BLOCK) * _TEST_COST,
                    kept=lists,
                    gb_writes=["kept"],
                    order=rows,
                    boxes=corners[image],
                    start=start,
                    candidates=count,
                    most=most,
                    threshold=overlap,
                )
    return kept[..., 1:]
