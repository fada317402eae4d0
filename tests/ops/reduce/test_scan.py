import numpy as np

from gles_backend.ops.reduce.scan import scan
from tests.support import assert_same, sample


def test_integers_wrap_and_an_exclusive_scan_starts_from_the_identity():
    x = sample((2, 11), "int32") | 1
    assert_same(scan(x, name="add", axis=1), x.cumsum(1, "int32"))
    shifted = np.pad(x[:, :-1], ((0, 0), (1, 0)), constant_values=1)
    assert_same(scan(shifted, name="multiply", axis=1), shifted.cumprod(1, "int32"))
    assert_same(scan(x, name="multiply", axis=1, exclusive=True), shifted.cumprod(1, "int32"))
