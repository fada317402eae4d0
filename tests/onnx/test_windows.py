"""Convolution, pooling, sampling and LRN on random shapes and attributes."""

import numpy as np
import pytest

import gles_backend as gb
from tests.onnx.support import agree, assert_near, attributes, build
from tests.support import sample


def seeds(quick, count):
    slow = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, count)]
    return pytest.mark.parametrize("seed", [*range(quick), *slow])


def window(rng, rank, auto_pads=("SAME_UPPER", "SAME_LOWER", "VALID")):
    """Attributes, and lengths of an image that holds such a window."""
    kernel, dilations = rng.integers(1, 5, rank), rng.integers(1, 4, rank)
    given = {"kernel_shape": kernel, "strides": rng.integers(1, 4, rank)}
    if rng.random() < 0.3:  # ONNX Runtime takes no dilations with these
        given["auto_pad"], given["strides"] = (
            str(rng.choice(auto_pads)),
            given["strides"].clip(1, kernel),
        )
    else:
        given |= {"dilations": dilations, "pads": rng.integers(0, np.tile(kernel, 2))}
    return given, (kernel - 1) * dilations + rng.integers(1, 9, rank)


@seeds(6, 30)
def test_conv(seed):
    rng = np.random.default_rng(seed)
    given, image = window(rng, [2, 1, 3, 2][seed % 4])
    group, inputs, outputs = rng.integers(1, [4, 6, 8])
    agree(
        f"y = Conv {attributes(**given, group=group)} (x, w{', b' * (seed % 3 > 0)})",
        {"x": sample((rng.integers(1, 4), group * inputs, *image))},
        w=sample((group * outputs, inputs, *given["kernel_shape"]), seed=1),
        b=sample(group * outputs, seed=2),
    )


@seeds(3, 16)
def test_conv_transpose(seed):
    rng = np.random.default_rng(seed)
    given, image = window(rng, [2, 1, 3, 2][seed % 4])
    if "pads" in given:
        given |= {"output_padding": rng.integers(0, given["strides"]), "pads": given["pads"] // 2}
    group, inputs, outputs = rng.integers(1, [3, 4, 4])
    agree(
        f"y = ConvTranspose {attributes(**given, group=group)} (x, w{', b' * (seed % 3 > 0)})",
        {"x": sample((2, group * inputs, *image))},
        w=sample((group * inputs, outputs, *given["kernel_shape"]), seed=1),
        b=sample(group * outputs, seed=2),
    )


@seeds(3, 20)
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_pooling(op, seed):
    rng = np.random.default_rng([seed, len(op)])
    given, image = window(rng, rng.choice([1, 2, 2, 3]))
    given["ceil_mode"] = int("pads" in given and rng.integers(2))
    if op == "AveragePool" and rng.integers(2):
        given["count_include_pad"] = 1
        if given["ceil_mode"]:
            del given["dilations"]
    if op == "LpPool":
        given["p"] = rng.integers(1, 4)
    x = sample((2, 3, *image)) - 2  # mostly negative, so that padding with zeros would show
    agree(f"y = {op} {attributes(**given)} (x)", {"x": x}, opset=22)


@seeds(2, 8)
def test_lrn(seed):
    rng = np.random.default_rng(seed)
    alpha, beta, bias = rng.uniform([1, 0.3, 0.5], [5, 2, 2])
    given = attributes(size=2 * rng.integers(5) + 1, alpha=alpha, beta=beta, bias=bias)
    agree(f"y = LRN {given} (x)", {"x": sample(rng.integers(1, [4, 12, 7, 7]))})


@pytest.mark.parametrize(("size", "shape"), [(2, (2, 5, 3, 3)), (4, (3, 7, 5)), (20, (1, 3, 2, 2))])
def test_an_even_lrn_reaches_further_towards_higher_channels(size, shape):
    """ONNX Runtime refuses these, so the reference is ONNX's formula."""
    x = sample(shape)
    model = build(f"y = LRN <size = {size}, alpha = 3.0> (x)", {"x": x})
    squares = x.astype(float) ** 2
    windows = [slice(max(c - (size - 1) // 2, 0), c + size // 2 + 1) for c in range(shape[1])]
    sums = np.stack([squares[:, channels].sum(1) for channels in windows], 1)
    expected = (x / (1 + 3 / size * sums) ** 0.75).astype("float32")
    assert_near(gb.onnx.Session(model).run(None, {"x": x})[0], expected)


def test_a_volume_takes_a_residual():
    body = "c = Conv <pads = [1, 0, 0, 1, 0, 0]> (x, w) a = Add (c, x) y = Relu (a)"
    agree(body, {"x": sample((2, 3, 4, 2, 5))}, w=sample((3, 3, 3, 1, 1)))


@seeds(3, 18)
def test_grid_sample(seed):
    mode, padding = ("linear", "cubic", "nearest")[seed % 3], ("zeros", "border", "reflection")
    given = attributes(
        mode=mode, padding_mode=padding[(seed + seed // 3) % 3], align_corners=seed // 9
    )
    rank = 3 if seed % 2 and mode != "cubic" else 2
    x, grid = sample((2, 3, *(3, 4, 7)[-rank:])), sample((2, *(2, 9, 5)[-rank:], rank), seed=1) / 2
    agree(f"y = GridSample {given} (x, g)", {"x": x, "g": grid}, opset=20)


def test_grid_sample_rounds_a_tie_before_it_reflects():
    steps = np.arange(-12, 13, dtype="float32") / 4
    feeds = {"x": sample((1, 1, 4, 4)), "g": np.stack(np.meshgrid(steps, steps), -1)[None]}
    given = attributes(mode="nearest", padding_mode="reflection")
    agree(f"y = GridSample {given} (x, g)", feeds, opset=20)


@seeds(2, 8)
def test_roi_align(seed):
    given = attributes(
        mode=("avg", "max")[seed // 4],
        sampling_ratio=2 * (seed % 2),
        coordinate_transformation_mode=("half_pixel", "output_half_pixel")[seed // 2 % 2],
        output_height=3,
        output_width=2,
        spatial_scale=0.5,
    )
    boxes = np.sort(sample((7, 2, 2), seed=seed) * 4 + 10, 1).reshape(7, 4)
    feeds = {"x": sample((2, 3, 9, 11)), "b": boxes, "i": np.arange(7) % 2}
    session = agree(f"y = RoiAlign {given} (x, b, i)", feeds, opset=16)
    with pytest.raises(IndexError, match="not one of the 2"):
        session.run(None, {**feeds, "i": np.arange(7)})
    if seed == 0:
        with pytest.raises(gb.LimitError, match="samples in a bin"):
            session.run(None, {**feeds, "b": boxes * 1e6})


@seeds(2, 12)
def test_max_pool_with_indices_and_back(seed):
    rng = np.random.default_rng(seed)
    given, lengths = window(rng, seed % 3 + 1)
    x = sample((2, 3, *lengths)).round()  # with many ties
    more = attributes(**given, ceil_mode=seed // 3 % 2, storage_order=seed // 2 % 2)
    agree(f"y, i = MaxPool {more} (x)", {"x": x}, "y i")
    back = attributes(kernel_shape=[1] * len(lengths))
    body = f"y, i = MaxPool {more} (x) s = Shape (x) z = MaxUnpool {back} (y, i, s)"
    agree(body, {"x": x}, "z")


def test_the_padding_never_has_the_maximum():
    body = "y, i = MaxPool <kernel_shape = [3], dilations = [2], pads = [1, 1]> (x)"
    feeds = {"x": np.zeros((1, 2, 5), "uint8")}
    _, places = gb.onnx.Session(build(body, feeds, "y i")).run(None, feeds)
    assert places.tolist() == [[[1, 0, 1], [6, 5, 6]]]


def test_max_unpool_keeps_the_last_value_and_checks_its_indices():
    feeds = {"x": sample((1, 1, 300)), "i": np.arange(300).reshape(1, 1, -1) % 7}
    session = agree("y = MaxUnpool <kernel_shape = [3], strides = [2]> (x, i)", feeds)
    for wrong in (-1, 601):
        with pytest.raises(IndexError, match="outside the output"):
            session.run(None, {**feeds, "i": np.full((1, 1, 300), wrong)})


@pytest.mark.parametrize("size", [(1, 2, 3, 4), (2, 1, 4, 2, 3)])
@pytest.mark.parametrize("corners", [0, 1])
def test_affine_grid(size, corners):
    feeds = {"t": sample((size[0], len(size) - 2, len(size) - 1))}
    agree(f"y = AffineGrid <align_corners = {corners}> (t, s)", feeds, opset=20, s=np.int64(size))


@pytest.mark.parametrize("channels_last", [0, 1])
def test_a_quantized_average_counts_the_overhang(channels_last):
    given = attributes(
        kernel_shape=[3, 3],
        strides=[2, 2],
        pads=[1, 0, 1, 0],
        ceil_mode=1,
        count_include_pad=1,
        channels_last=channels_last,
    )
    body = f"y = com.microsoft.QLinearAveragePool {given} (x, s, z, s, z)"
    agree(body, {"x": sample((1, 6, 6, 6), "uint8")}, s=np.float32(0.1), z=np.uint8(100))
