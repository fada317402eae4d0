"""Small layers share their shaders and their dispatches, and keep their results."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.runtime.family import NVIDIA, choose_family, family_of
from tests.onnx.support import agree, build
from tests.products import check_conv
from tests.support import sample

BOUNDS = {"zero": np.float32(0), "six": np.float32(6)}


def test_layers_share_a_shader():
    """They differ in their activation, and in sizes that would each get another tile."""
    body = """a = Conv (x, w) b = Relu (a) c = Conv (b, v) d = Clip (c, zero, six)
        e = Slice (d, start, stop, axes) f = Reshape (e, square) y = Conv (f, w)"""
    weights = {"w": 3 * sample((16, 8, 1, 1), seed=1), "v": sample((8, 16, 1, 1), seed=2)}
    places = {"start": [0], "stop": [1], "axes": [2], "square": [1, 8, 2, 2]}
    with gb.Device(check=False) as device, gb.profile() as profile:
        agree(body, {"x": sample((1, 8, 64, 4))}, **weights, **places, **BOUNDS)
        is_shared = family_of(device).compiles_slowly
    assert not is_shared or len({dispatch.source for dispatch in profile.dispatches}) == 1


@pytest.mark.parametrize("last", ["Identity", "Relu"])
def test_the_shared_clamp_passes_infinities_and_nan(last):
    x = np.float32([np.inf, -np.inf, np.nan, -3e38]).reshape(1, 1, 1, 4) * np.ones((4, 1, 1), "f4")
    model = build(f"c = Conv (x, w) y = {last} (c)", {"x": x}, w=np.full((8, 4, 1, 1), 0.125, "f4"))
    (y,) = gb.onnx.Session(model).run(None, {"x": x})
    expected = np.broadcast_to(x[:, :1] / 2, y.shape)
    np.testing.assert_allclose(y, np.maximum(expected, 0) if last == "Relu" else expected, 1e-6)


@pytest.mark.parametrize(("dtype", "view"), [("float32", "dense"), ("float16", "flipped")])
def test_a_depthwise_window_of_one_tap(dtype, view):
    check_conv((2, 5, 3, 7), (5, 1, 1, 1), dtype, view, is_fused=True, groups=5)


def test_such_a_window_joins_the_layer_before():
    body = "a = Conv (x, w) b = PRelu (a, s) y = Conv <group = 4> (b, t, u)"
    weights = {"w": (4, 4, 1, 1), "s": (4, 1, 1), "t": (4, 1, 1, 1), "u": (4,)}
    given = {name: sample(shape, seed=ord(name)) for name, shape in weights.items()}
    with gb.Device(limits="native", check=False) as device, gb.profile() as profile:
        choose_family(device, NVIDIA)
        agree(body, {"x": sample((1, 4, 4, 4))}, **given)
    assert len(profile.dispatches) == 1


def test_a_separable_layer_with_a_short_residual_and_an_epilogue():
    body = """d = Conv <group = 8, pads = [1, 1, 1, 1]> (x, taps) c = Conv (d, w, b)
        p = Pad (x, counts) a = Add (c, p) y = PRelu (a, slopes)"""
    sizes = {"taps": (8, 1, 3, 3), "w": (12, 8, 1, 1), "b": 12, "slopes": (12, 1, 1)}
    weights = {name: sample(size, seed=len(name)) for name, size in sizes.items()}
    with gb.Device(limits="native", check=False) as device, gb.profile() as profile:
        choose_family(device, NVIDIA)
        agree(body, {"x": sample((1, 8, 6, 6))}, counts=[0, 0, 0, 0, 0, 4, 0, 0], **weights)
    assert [dispatch.shader for dispatch in profile.dispatches] == ["conv2d_separable.cs"]


@pytest.mark.parametrize("images", [1, 3])
def test_a_window_that_covers_its_image_is_a_plain_product(images):
    with gb.profile() as profile:
        check_conv((images, 4, 3, 2), (9, 4, 3, 2), is_fused=True, stride=(3, 2))
    assert not any("#define WINDOW 1" in dispatch.source for dispatch in profile.dispatches)
