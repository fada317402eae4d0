import pytest

import gles_backend as gb
from tests.networks import reference
from tests.support import assert_close, sample


@pytest.mark.parametrize(
    ("x", "weight", "options"),
    [
        ((2, 4, 5, 6), (4, 3, 3, 2), {"stride": 2, "padding": 1, "output_padding": (1, 0)}),
        ((4, 3, 4), (4, 1, 2, 2), {"stride": (3, 1), "output_padding": 1, "dilation": 2}),
        ((1, 4, 3, 3), (4, 2, 1, 3), {"groups": 2, "stride": 2}),
    ],
)
def test_as_in_pytorch(x, weight, options):
    bias = sample(weight[1] * options.get("groups", 1), seed=2)
    operands = sample(x), sample(weight, seed=1), bias
    expected = reference("conv_transpose2d", *operands, **options)
    assert_close(gb.nn.conv_transpose2d(*operands, **options), expected, atol=1e-5)
    out = gb.zeros(expected.shape)
    gb.jit(lambda *given: gb.nn.conv_transpose2d(*given, **options, out=out))(*operands)
    assert_close(out, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": 3}, "groups divide"),
        ({"bias": [1.0]}, "bias has shape"),
        ({"output_padding": 1}, "below the stride"),
        ({"padding": 3}, "leaves nothing"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(gb.ArgumentError, match=message):
        gb.nn.conv_transpose2d(gb.zeros((2, 4, 4)), gb.zeros((2, 2, 3, 3)), **options)
