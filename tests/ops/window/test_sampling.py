import numpy as np
import pytest

from gles_backend.ops.window.sampling import grid_sample, roi_align
from tests.support import assert_close, sample


@pytest.mark.slow
def test_pieces_past_a_binding_give_the_same(pretending):
    x, grid = sample((3, 4, 12, 11)), sample((3, 20, 30, 2), seed=1) / 3
    boxes, images = np.sort(sample((9, 2, 2)) + 5, 1).reshape(9, 4), np.arange(9) % 3

    def both():
        options = {"size": (8, 7), "scale": 1.0, "samples": 0, "aligned": True}
        return (
            grid_sample(x, grid, mode="linear", padding="zeros", align_corners=False).numpy(),
            roi_align(x, boxes, images, **options)[0].numpy(),
        )

    whole = both()
    with pretending("gpu", 4096):
        for actual, expected in zip(both(), whole, strict=True):
            assert_close(actual, expected, atol=1e-5)
