import pytest

import gles_backend as gb
from tests.networks import reference
from tests.support import assert_close, sample


@pytest.mark.parametrize(
    ("x", "weight", "options"),
    [
        ((2, 4, 19), (6, 2, 3), {"stride": 2, "padding": (3,), "dilation": 2, "groups": 2}),
        ((3, 10), (2, 3, 4), {"padding": "same"}),
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_as_in_pytorch(x, weight, options):
    operands = sample(x), sample(weight, seed=1), sample(weight[0], seed=2)
    expected = reference("conv1d", *operands, **options)
    assert_close(gb.nn.conv1d(*operands, **options), expected, atol=1e-5)
    out = gb.zeros(expected.shape)
    assert gb.nn.conv1d(*operands, **options, activation="relu", out=out) is out
    assert_close(out, expected.clip(0), atol=1e-5)


def test_an_image_is_refused():
    with pytest.raises(gb.ArgumentError, match="conv1d takes"):
        gb.nn.conv1d(gb.zeros((1, 1, 4, 4)), gb.zeros((1, 1, 3)))
