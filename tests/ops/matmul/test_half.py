"""16-bit arithmetic in a model's products, which llvmpipe really does in 16 bits."""

import numpy as np
import pytest

import gles_backend as gb
from tests.onnx.support import attributes, build
from tests.products import convolve


@pytest.fixture(autouse=True)
def mali(open_device):
    with open_device(limits="mali-g610", check=False) as device:
        yield device


def run(model, x, precision="float16"):
    """The result, and whether any shader multiplied in 16 bits."""
    with gb.profile() as profile:
        (y,) = gb.onnx.Session(model, precision=precision).run(None, {"x": x})
    return y, any("#define HALF_RUN" in step.source for step in profile.dispatches)


def small_integers(rng, shape):
    """16 bits hold 49 products of these exactly, but no sum past 2048."""
    return rng.integers(0, 6, shape).astype("float32")


def check_convolution(rng, x, w, stride=(1, 1), pads=(0,) * 4, dilation=(1, 1), groups=1):
    x, w = small_integers(rng, x), small_integers(rng, w)
    options = attributes(strides=stride, pads=pads, dilations=dilation, group=groups)
    y, is_half = run(build(f"y = Conv{options}(x, w)", {"x": x}, w=w), x)
    expected = convolve(x, w, stride, pads, dilation, groups)
    np.testing.assert_array_equal(y, expected.astype("float16"))
    return is_half


@pytest.mark.parametrize(
    ("x", "w", "options"),
    [
        ((1, 128, 5, 7), (13, 128, 3, 3), {"pads": (1, 1, 1, 1)}),
        ((2, 8, 9, 12), (16, 4, 2, 3), {"stride": (2, 2), "dilation": (3, 2), "groups": 2}),
        ((2, 24, 7, 7), (36, 24, 1, 1), {}),
    ],
    ids=["3x3 in parts", "strided", "1x1"],
)
def test_long_sums_are_carried_in_32_bits(x, w, options, rng):
    assert check_convolution(rng, x, w, **options)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_random_convolutions(seed):
    rng = np.random.default_rng(seed)
    window = [(1, 1), (3, 3), (1, 7), (5, 1), (5, 5), (7, 7), (2, 4), (3, 9)][seed % 8]
    channels, pads = int(rng.choice([4, 12, 24])), rng.integers(0, 3, 4)
    x, w = (2, channels, *rng.integers(17, 23, 2)), (rng.integers(5, 40), channels, *window)
    check_convolution(rng, x, w, rng.integers(1, 4, 2), pads, rng.integers(1, 3, 2))


@pytest.mark.parametrize(("inner", "expected"), [(512, True), (401, False)])
def test_a_matrix_product(inner, expected, rng):
    """No run divides a prime, so that sum is all in 32 bits."""
    x, w = small_integers(rng, (35, inner)), small_integers(rng, (inner, 37))
    y, is_half = run(build("y = MatMul(x, w)", {"x": x}, w=w), x)
    np.testing.assert_array_equal(y, (x @ w).astype("float16"))
    assert is_half == expected


def test_only_a_model_that_asks_gets_it_and_only_where_it_pays(open_device):
    """In 16 bits, 2048 + 1 is 2048."""
    x, w = np.ones((32, 33), "float16"), np.ones((33, 32), "float16")
    x[:, 0] = 2048
    model = build("y = MatMul(x, w)", {"x": x}, w=w)
    session = gb.onnx.Session(model, precision="float16")
    both = gb.record(lambda x: (*session.run_on_device(None, {"x": x}), x @ w), gb.asarray(x))
    half, plain = both(gb.asarray(x))
    if "llvmpipe" in gb.default_device().renderer:  # any other driver may use more bits
        assert (half.numpy() == 2048).all()
    assert (plain.numpy() == 2080).all() and (run(model, x, "float32")[0] == 2080).all()
    with open_device(limits="raspberry-pi-5"):
        assert (run(model, x)[0] == 2080).all()


def test_strict_checks_allow_all_of_float16(open_device):
    x, w = np.full((32, 12), 4096, "float32"), np.ones((12, 37), "float32")
    with open_device(limits="mali-g610", check="strict"):
        assert (run(build("y = MatMul(x, w)", {"x": x}, w=w), x)[0] == 49152).all()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_never_lost(value):
    x = np.ones((1, 16, 4, 16), "float32")
    x[0, 3, range(4), range(4)] = value  # in each lane of a vector
    y, is_half = run(build("y = Conv(x, w)", {"x": x}, w=np.ones((8, 16, 1, 1), "float32")), x)
    assert is_half and not np.isfinite(y[0, :, range(4), range(4)]).any()
    assert (y[..., 4:] == 16).all() and (y[np.isfinite(y)] == 16).all()
