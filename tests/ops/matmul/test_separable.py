"""A depthwise and a pointwise convolution as one dispatch, in a desktop GPU's shaders."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.matmul.conv2d import fused_conv2d
from gles_backend.runtime.family import NVIDIA, choose_family
from tests.products import convolve, picker, upload
from tests.support import sample

PLAIN = {"stride": (1, 1), "pads": (0, 0, 0, 0), "dilation": (1, 1), "groups": 1}


@pytest.fixture(scope="module")
def device():
    made = gb.Device()
    if made.limits.shared_bytes < 32 << 10 or made.limits.group_invocations < 1024:
        pytest.skip("it has less than any desktop GPU")
    choose_family(made, NVIDIA)
    yield made
    made.close()


def shaders(profile):
    return [dispatch.shader for dispatch in profile.dispatches]


def check_pair(shape, window, rows, dtype="float32", view="dense", is_bare=False, **options):
    channels = shape[1]
    options = {**PLAIN, **options, "groups": channels}
    sizes = shape, (channels, 1, *window), channels, (rows, channels, 1, 1), rows
    x, taps, shift, weight, bias = (sample(size, dtype, n) for n, size in enumerate(sizes))
    middle = convolve(x.astype("f8"), taps, **options)
    middle = middle if is_bare else np.maximum(middle + shift[:, None, None], 0)
    terms = convolve(abs(x).astype("f8"), abs(taps), **options) + abs(shift)[:, None, None]
    product = convolve(middle, weight)
    residual = sample(product.shape, dtype, 5)
    expected = product if is_bare else product + bias[:, None, None] + residual

    @gb.jit
    def pair(x, taps, shift, weight, bias, residual):
        if is_bare:
            return gb.nn.conv2d(fused_conv2d(x, taps, None, None, **options), weight)
        middle = fused_conv2d(x, taps, shift, None, activation="relu", **options)
        return fused_conv2d(middle, weight, bias, residual, **PLAIN)

    operands = [upload(array, view) for array in (x, taps, shift, weight, bias, residual)]
    with gb.profile() as profile:
        result = pair(*operands).numpy()
    assert result.dtype == dtype and shaders(profile)[-1] == "conv2d_separable.cs"
    magnitudes = convolve(terms, abs(weight)) + abs(bias)[:, None, None] + abs(residual)
    assert (abs(result - expected) / magnitudes).max() <= max(1e-6, np.finfo(dtype).eps)


def test_a_pair(device):
    with device:
        check_pair((2, 12, 7, 9), (3, 3), 21, stride=(2, 1), pads=(1, 0, 2, 1))


def test_a_linear_layer_of_one_input_keeps_its_bias_for_each_column(device):
    column, x, weight, bias = arrays = sample((2, 1)), sample((1, 1)), sample((3, 1)), sample(3)
    function = gb.jit(lambda column, *layer: column @ gb.nn.linear(*layer))
    with device:
        result = function(*map(gb.asarray, arrays)).numpy()
    np.testing.assert_allclose(result, column @ (x @ weight.T + bias), 1e-5, 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_random_pairs(device, seed):
    pick = picker(seed)
    with device:
        check_pair(
            (pick(1, 1, 3), pick(2, 7, 16, 40), pick(9, 12, 30), pick(5, 12, 33)),
            pick((3, 3), (3, 3), (5, 5), (1, 2)),
            pick(1, 6, 16, 100),
            pick("float32", "float16"),
            pick("dense", "dense", "shifted", "stepped", "flipped", "transposed"),
            pick(False, False, True),
            stride=pick((1, 1), (2, 2), (1, 3)),
            pads=pick((0, 0, 0, 0), (1, 1, 1, 1), (0, 3, 2, 1)),
            dilation=pick((1, 1), (1, 1), (2, 1)),
        )


@pytest.mark.slow
@pytest.mark.parametrize("use", ["kept", "residual", "in place", "written between"])
def test_what_cannot_be_one_dispatch_stays_right(device, use):
    def pair(x, taps, weight):
        middle = gb.nn.conv2d(x, taps, padding=1, groups=4)
        if use == "written between":
            taps *= 2
        residual = middle if use == "residual" else None
        y = fused_conv2d(
            middle, weight, None, residual, out=x if use == "in place" else None, **PLAIN
        )
        return y, middle if use == "kept" else taps

    arrays = sample((1, 4, 40, 40)), sample((4, 1, 3, 3), seed=1), sample((4, 4, 1, 1), seed=2)
    with device:
        results, expected = (run(*map(gb.asarray, arrays)) for run in (gb.jit(pair), pair))
        for y, wanted in zip(results, expected, strict=True):
            largest = abs(wanted.numpy()).max()  # one dispatch adds in another order
            np.testing.assert_allclose(y.numpy(), wanted.numpy(), 0, 1e-6 * largest)
