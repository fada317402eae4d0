"""Non-maximum suppression, with torchvision's arguments."""

from __future__ import annotations

from ...errors import ArgumentError, LimitError
from ...tensor.tensor import Tensor
from ..operands import Operand, as_float, as_tensor, require_plain
from .suppression import MOST_KEPT, suppress


def nms(boxes: Operand, scores: Operand, iou_threshold: float) -> Tensor:
    """The int32 numbers of the boxes to keep, best first. It waits for their count.

    Each box is (x1, y1, x2, y2). One goes if its intersection over union with a better one that
    is kept is above `iou_threshold`.

    >>> gb.nn.nms([[0, 0, 4, 4], [0, 0, 4, 5], [6, 6, 8, 8]], [0.7, 0.9, 0.8], 0.5).tolist()
    [1, 2]
    """
    boxes, scores = as_tensor(boxes, scores), as_tensor(scores, boxes)
    require_plain("nms", boxes, scores)
    if scores.ndim != 1 or boxes.shape != (len(scores), 4):
        raise ArgumentError(
            f"boxes has shape {boxes.shape} and scores {scores.shape}; give (n, 4) and (n,)"
        )
    if (overlap := as_float("iou_threshold", iou_threshold)) < 0:
        raise ArgumentError(f"iou_threshold is {overlap}; give a number from 0 to 1")
    kept = suppress(boxes[None], scores[None, None], most=MOST_KEPT, overlap=overlap)[0, 0]
    count = int((kept >= 0).sum())
    if count == MOST_KEPT < len(scores):
        raise LimitError(
            f"nms keeps fewer than {MOST_KEPT} boxes; drop those with low scores first"
        )
    return kept[:count]
