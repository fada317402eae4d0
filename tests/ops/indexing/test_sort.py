import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.indexing.sort import argsort
from tests.support import assert_same


def test_rows_past_a_binding_with_ties_and_special_values(pretending, rng):
    x = rng.choice(np.float32([-np.inf, -2, -1e-30, -0.0, 0, 1, 3e38, np.inf, np.nan]), (30, 45))
    with pretending("gpu", 4096):
        assert_same(argsort(x), np.argsort(x, stable=True).astype("int32"))
        with pytest.raises(gb.LimitError, match="axis to sort"):
            argsort(x.ravel())
