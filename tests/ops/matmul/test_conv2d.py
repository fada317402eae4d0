"""Convolution, against sliding windows in float64."""

from functools import partial

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.matmul.conv2d import fused_conv2d
from tests.products import VIEWS, check, check_conv, check_random_conv, convolve, picker
from tests.support import assert_close, assert_same, sample

SAME = (1, 1, 1, 1)


@pytest.mark.parametrize(
    ("x", "weight", "options"),
    [
        ((3, 5, 9, 7), (19, 5, 3, 3), {"pads": SAME}),
        (
            (3, 5, 9, 11),
            (19, 5, 2, 3),
            {"stride": (3, 2), "dilation": (2, 3), "pads": (0, 4, 3, 1)},
        ),
        ((3, 10, 9, 7), (38, 5, 3, 3), {"groups": 2}),
        ((3, 5, 9, 7), (19, 5, 1, 1), {"pads": (2, 0, 0, 1), "stride": (2, 2)}),
        ((3, 5, 9, 7), (19, 5, 1, 1), {"stride": (2, 3)}),
        ((3, 8, 6, 6), (20, 8, 1, 1), {}),
        ((1, 16, 1, 1), (24, 16, 1, 1), {}),
        ((3, 5, 9, 7), (5, 1, 3, 3), {"groups": 5, "pads": SAME}),
        ((3, 5, 9, 15), (10, 1, 5, 3), {"groups": 5, "pads": SAME, "stride": (1, 2)}),
        ((3, 5, 9, 9), (5, 1, 2, 3), {"groups": 5, "stride": (2, 1), "dilation": (1, 2)}),
        ((3, 5, 12, 13), (5, 1, 9, 9), {"groups": 5, "pads": SAME}),
    ],
    ids=[
        "general",
        "uneven",
        "grouped",
        "1x1 padded",
        "1x1 strided",
        "1x1",
        "1x1 image",
        "depthwise",
        "depthwise with a multiplier",
        "depthwise dilated",
        "depthwise large",
    ],
)
def test_each_path(each_kind, x, weight, options):
    check_conv(x, weight, **options)


@pytest.mark.parametrize("view", VIEWS[1:])
@pytest.mark.parametrize("groups", [1, 3])
def test_views_in_float16(view, groups):
    weight = (6, 3 // groups, 3, 3)
    check_conv((2, 3, 6, 7), weight, "float16", view, groups=groups, pads=SAME, is_fused=True)


@pytest.mark.parametrize("kind", ["gpu", "small gpu"])
@pytest.mark.parametrize("groups", [1, 12])
def test_residual_and_activation(pretending, kind, groups):
    with pretending(kind):
        weight = (12, 12 // groups, 3, 3)
        check_conv((2, 12, 5, 8), weight, "float16", groups=groups, pads=SAME, is_fused=True)


@pytest.mark.parametrize(
    ("x", "weight", "options"),
    [
        ((2, 6, 30, 9), (4, 3, 3, 3), {"groups": 2, "pads": (9, 1, 40, 1), "stride": (2, 1)}),
        ((1, 1, 2, 700), (1, 1, 1, 300), {"pads": (0, 5, 0, 7), "dilation": (1, 2)}),
        ((1, 2, 40, 20), (2, 2, 35, 9), {"pads": SAME}),
        ((1, 2, 300, 3), (2, 2, 1, 1), {"pads": (3, 0, 0, 0), "stride": (2, 1)}),
    ],
    ids=["image", "wide window", "tall window", "1x1"],
)
def test_operands_past_a_binding(pretending, x, weight, options):
    with pretending("software", binding=1024):
        check_conv(x, weight, is_fused=True, **options)


@pytest.mark.slow
def test_image_of_144_mib(minimum_device):
    check_conv((1, 1, 6144, 6144), (1, 1, 3, 3), stride=(16, 16), pads=SAME)


def test_window_of_100000_elements(each_kind):
    result = gb.nn.conv2d(gb.full((1, 250, 401), 1.0), gb.full((1, 1, 250, 400), 1.0))
    assert_same(result, np.full((1, 1, 2), 100_000, "float32"))


def test_same_padding_puts_the_odd_pixel_last():
    x, weight = sample((3, 6, 7)), sample((5, 3, 4, 2), seed=1)
    check(
        lambda out: gb.nn.conv2d(x, weight, padding="same", dilation=(1, 3)),
        lambda x, weight: convolve(x[None], weight, pads=(1, 1, 2, 2), dilation=(1, 3))[0],
        *(x, weight),
    )


def test_arguments_come_in_torch_order():
    x, weight, bias = sample((2, 6, 9, 8)), sample((10, 3, 3, 2), seed=1), sample(10, seed=2)
    reference = partial(convolve, stride=(2, 2), pads=(1, 3, 1, 3), dilation=(2, 1), groups=2)
    run = partial(gb.nn.conv2d, x, weight, bias, 2, [1, 3], (2, 1), 2)
    check(lambda out: run(out=out), reference, x, weight, [bias[:, None, None]])
    check(
        lambda _: gb.nn.conv2d(x, weight, None, 1, "valid", groups=2),
        partial(convolve, groups=2),
        x,
        weight,
    )


def test_out_may_be_the_input_and_the_residual():
    x, weight = sample((1, 5, 20, 21)), sample((5, 5, 3, 3), seed=1)
    y, options = gb.asarray(x), {"stride": (1, 1), "pads": SAME, "dilation": (1, 1), "groups": 1}
    fused_conv2d(y, weight, None, y, out=y, **options)
    check(lambda _: y, partial(convolve, **options), x, weight, [x])


def test_padding_of_the_tensor_is_not_read():
    x = gb.zeros((1, 1, 3, 3), padding=1)
    x.padded[...] = 1.0
    result = gb.nn.conv2d(x, np.ones((1, 1, 3, 3), "f"), padding=1)
    assert_same(result[0, 0], np.array([[4, 6, 4], [6, 9, 6], [4, 6, 4]], "f"))


def test_empty_operands():
    weight, bias = sample((2, 3, 1, 1)), np.array([1, 2], "f")
    assert gb.nn.conv2d(gb.empty((0, 3, 4, 4)), weight).shape == (0, 2, 4, 4)
    only_bias = np.broadcast_to(bias[:, None, None], (2, 2, 2))
    assert_same(gb.nn.conv2d(gb.empty((0, 2, 2)), weight[:, :0], bias), only_bias)
    assert_same(gb.nn.conv2d(gb.empty((3, 0, 0)), weight, bias, padding=1), only_bias)


def test_huge_stride_and_padding():
    x, weight = sample((2, 3, 3)), sample((1, 2, 3, 3), seed=1)
    expected = np.zeros((1, 3, 3))
    expected[0, 1, 1] = (x.astype(float) * weight).sum()
    assert_close(gb.nn.conv2d(x, weight, stride=1 << 28, padding=1 << 28), expected, atol=1e-5)
    with pytest.raises(gb.LimitError, match="padded image"):
        gb.nn.conv2d(x, weight, padding=1 << 29)


@pytest.mark.parametrize(
    ("x", "weight", "options", "message"),
    [
        ((5, 5), (2, 1, 3, 3), {}, "batch, channels, height, width"),
        ((3, 5, 5), (3, 3, 3), {"padding": "same"}, "weight has shape"),
        ((3, 5, 5), (2, 3, 0, 3), {}, "at least 1"),
        ((5, 5, 3), (2, 3, 3, 3), {}, "input has 5 channels"),
        ((4, 5, 5), (3, 2, 3, 3), {"groups": 2}, "divide the 3 output channels"),
        ((3, 5, 5), (2, 3, 3, 3), {"groups": 0}, "give one integer, from 1 up"),
        ((3, 5, 5), (2, 3, 3, 3), {"dilation": 3}, r"span \(7, 7\)"),
        ((3, 5, 5), (2, 3, 3, 3), {"stride": 0}, "stride is 0"),
        ((3, 5, 5), (2, 3, 3, 3), {"stride": 1.0}, "stride is 1.0"),
        ((3, 5, 5), (2, 3, 3, 3), {"padding": (1, 1, 1, 1)}, r"\(y, x\)"),
        ((3, 5, 5), (2, 3, 3, 3), {"padding": -1}, "at least 0"),
        ((3, 5, 5), (2, 3, 3, 3), {"padding": "full"}, "'valid', 'same'"),
        ((3, 5, 5), (2, 3, 3, 3), {"padding": "same", "stride": 2}, "stride of 1"),
        ((3, 5, 5), (2, 3, 3, 3), {"bias": [1.0]}, r"must be \(2,\)"),
    ],
)
def test_refusals(x, weight, options, message):
    with pytest.raises(gb.ArgumentError, match=message):
        gb.nn.conv2d(sample(x), sample(weight), **options)


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", range(60))
def test_random_convolutions(pretending, seed):
    pick = picker(seed)
    with pretending(pick("software", "gpu", "small gpu"), pick(None, None, 32768)):
        check_random_conv(pick)
