import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.indexing import nms


def greedy(boxes, scores, threshold):
    kept, areas = [], (boxes[:, 2:] - boxes[:, :2]).prod(1)
    for at in np.argsort(-scores, kind="stable"):
        low, high = np.maximum(boxes[kept, :2], boxes[at, :2]), np.minimum(boxes[kept], boxes[at])
        both = (high[:, 2:] - low).clip(0).prod(1)
        if not (both / (areas[kept] + areas[at] - both) > threshold).any():
            kept.append(at)
    return kept


@pytest.mark.parametrize("count", [0, 300])
def test_the_greedy_choice(rng, count):
    """Many scores are equal, and then the first box wins."""
    corners = rng.uniform(0, 50, (count, 2))
    boxes = np.float32(np.hstack([corners, corners + rng.uniform(5, 20, (count, 2))]))
    scores = np.float32(rng.integers(-20, 20, count))
    for function in (gb.nn.nms, gb.jit(gb.nn.nms)):
        assert function(boxes, scores, 0.3).tolist() == greedy(boxes, scores, 0.3)


def test_too_many_to_keep(monkeypatch):
    monkeypatch.setattr(nms, "MOST_KEPT", 2)
    boxes = np.arange(3.0)[:, None] + [0, 0, 1, 1]
    with pytest.raises(gb.LimitError, match="fewer than 2"):
        gb.nn.nms(boxes, [1.0, 2.0, 3.0], 0.5)
    assert gb.nn.nms(boxes[[0, 0, 0]], [1.0, 2.0, 3.0], 0.5).tolist() == [2]
