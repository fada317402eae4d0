import numpy as np
import pytest

import gles_backend as gb
from tests.networks import reference
from tests.support import assert_close, sample


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((5, 6), ("bilinear", "zeros", False)),
        ((5, 6), ("bicubic", "reflection", True)),
        ((3, 4, 5), ("nearest", "border", False)),
    ],
)
def test_as_in_pytorch(size, options):
    x, grid = sample((2, 3, *size)), sample((2, *size[::-1], len(size)), seed=1) / 3
    expected = reference("grid_sample", x, grid, *options)
    assert_close(gb.nn.grid_sample(x, grid, *options), expected, atol=2e-5)
    out = gb.zeros(expected.shape)
    gb.record(lambda a, b: gb.nn.grid_sample(a, b, *options, out=out), x * 0, grid)(x, grid)
    assert_close(out, expected, atol=2e-5)


@pytest.mark.parametrize("align_corners", [False, True])
def test_reflected_ties_round_as_in_pytorch(align_corners):
    x, steps = sample((1, 1, 4, 5)), np.arange(-12, 13, dtype="float32") / 4
    grid = np.stack(np.meshgrid(steps, steps), -1)[None]
    arguments = x, grid, "nearest", "reflection", align_corners
    assert_close(gb.nn.grid_sample(*arguments), reference("grid_sample", *arguments))


def test_a_grid_for_other_images():
    with pytest.raises(gb.ArgumentError, match="rows, columns, 2"):
        gb.nn.grid_sample(gb.zeros((2, 1, 4, 4)), gb.zeros((1, 4, 4, 2)))
