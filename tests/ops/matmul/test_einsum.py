import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_close, sample


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("ab,bc,cd->da", [(2, 3), (3, 4), (4, 5)]),
        ("iij,k->kj", [(3, 3, 4), (2,)]),
    ],
)
def test_against_numpy(equation, shapes):
    operands = [sample(shape, seed=at) for at, shape in enumerate(shapes)]
    expected = np.einsum(equation, *operands, dtype=float)
    assert_close(gb.einsum(equation, *operands), expected, atol=1e-4)
