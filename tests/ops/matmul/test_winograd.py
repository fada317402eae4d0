"""3x3 and 5x5 convolutions by Winograd's transforms, against sliding windows in float64."""

import dataclasses

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.matmul import winograd
from gles_backend.ops.matmul.conv2d import fused_conv2d
from gles_backend.runtime.family import NVIDIA, choose_family
from tests.products import check_conv, convolve
from tests.support import assert_close, assert_same, sample

SAME = {"stride": (1, 1), "pads": (1, 1, 1, 1), "dilation": (1, 1), "groups": 1}


@pytest.fixture(scope="module")
def device():
    device = gb.Device(limits="native")
    choose_family(device, dataclasses.replace(NVIDIA, processors=1))
    yield device
    device.close()


@pytest.fixture
def transforms(device, monkeypatch):
    """Makes the transforms free, so that small images take them. It counts their dispatches."""
    monkeypatch.setattr(winograd, "_TRANSFORM_COST", 0)
    monkeypatch.setattr(winograd, "_DISPATCH_COST", 0)
    with device, gb.profile() as p:
        yield lambda: gb.synchronize() or [d.shader for d in p.dispatches].count("winograd.cs")


@pytest.mark.parametrize(
    ("x", "pads", "view"),
    [
        ((3, 21, 9, 7), (1, 1, 1, 1), "dense"),
        ((1, 16, 8, 12), (0, 0, 0, 0), "flipped"),
        ((2, 18, 6, 7), (0, 1, 1, 2), "transposed"),
    ],
)
@pytest.mark.parametrize("side", [3, 5])
def test_edges_padding_and_views(transforms, x, pads, view, side):
    check_conv(x, (19, x[1], side, side), view=view, is_fused=True, pads=pads)
    assert transforms() == 3


def test_images_past_the_room(transforms, monkeypatch):
    monkeypatch.setattr(winograd, "_MOST_BYTES", 32 << 10)
    check_conv((2, 16, 19, 10), (20, 16, 3, 3), is_fused=True, pads=(1, 1, 1, 1))
    assert transforms() > 6


@pytest.mark.parametrize("side", [3, 5])
def test_infinities_and_huge_values_give_what_the_plain_sum_does(transforms, side):
    x, weight = sample((3, 21, 9, 7)), np.abs(sample((19, 21, side, side), seed=1)).clip(0.01, 0.1)
    x[2, 7, 4, 0] = 1e20
    x[0, 3, 4, 2], x[0, 20, 0, 6], x[0, 5, 8, 0], x[1, 2, 4:6, 4:6] = np.inf, -np.inf, np.nan, 3e38
    with np.errstate(invalid="ignore"):
        expected = convolve(x.astype(float), weight.astype(float), **SAME)
    sizes = convolve(
        np.abs(np.nan_to_num(x, posinf=0, neginf=0)).astype(float), 0 * weight + 0.1, **SAME
    )
    assert_close(fused_conv2d(x, weight, None, None, **SAME), expected, atol=1e-6 * sizes)
    assert transforms() == 3


@pytest.mark.parametrize("gates", [1, 16])
def test_fused_operators_follow_the_last_transform(transforms, gates):
    def function(x, weight, gates):
        return sum(gates, gb.nn.conv2d(x, weight, padding=1) * gates[0])

    x, weight = sample((3, 21, 9, 7)), sample((19, 21, 3, 3), seed=1)
    gates = [sample((19, 9, 1), seed=seed) for seed in range(gates)]
    sums, sizes = (convolve(f(x.astype(float)), f(weight), **SAME) for f in (np.array, np.abs))
    atol = 1e-6 * (sizes * np.abs(gates[0]) + sum(map(np.abs, gates)))
    assert_close(gb.jit(function)(x, weight, gates), sum(gates, sums * gates[0]), atol=atol)
    assert transforms() == 3


def test_exact_sums_go_without(transforms):
    x, weight = (np.rint(255 * sample(shape)) for shape in [(3, 21, 9, 7), (19, 21, 3, 3)])
    result = fused_conv2d(x, weight, None, None, is_exact=True, **SAME)
    assert_same(result, convolve(x.astype(float), weight, **SAME).astype("float32"))
    assert transforms() == 0


@pytest.mark.parametrize(("channels", "count"), [(16, 0), (72, 3)])
def test_only_many_channels_repay_the_transforms(device, channels, count):
    with device, gb.profile() as p:
        check_conv((1, channels, 30, 30), (channels, channels, 3, 3), pads=(1, 1, 1, 1))
    assert [dispatch.shader for dispatch in p.dispatches].count("winograd.cs") == count
