import numpy as np
import pytest

from gles_backend.ops.indexing.scatter import scatter
from tests.support import assert_same, sample


@pytest.mark.parametrize(
    ("combine", "dtype", "apply"), [("none", "float16", np.put), ("max", "uint32", np.maximum.at)]
)
def test_past_a_binding(combine, dtype, apply, pretending, rng):
    x, updates = sample(3000, dtype), sample(2000, dtype, seed=1)
    places = rng.choice(3000, 2000, replace=combine != "none")
    expected = x.copy()
    apply(expected, places[2:], updates[2:])
    places[:2] = -1, 3000
    with pretending("gpu", 4096):
        assert_same(scatter(x, places, updates, combine=combine), expected)
