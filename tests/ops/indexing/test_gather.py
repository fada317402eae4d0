import numpy as np

from gles_backend.ops.indexing.gather import gather_elements, gather_slices
from tests.support import assert_same, sample


def test_elements_from_either_end(rng):
    x, indices = sample((3, 5, 4), "int16"), rng.integers(-5, 5, (2, 7, 4))
    assert_same(gather_elements(x, indices, axis=-2), np.take_along_axis(x[:2], indices, 1))


def test_slices_within_a_batch(rng):
    x, indices = sample((3, 5, 4, 2)), rng.integers(-4, 4, (3, 6, 2))
    expected = x[np.arange(3)[:, None], indices[..., 0], indices[..., 1]]
    assert_same(gather_slices(x, indices, batch_rank=1), expected)
