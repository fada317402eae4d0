"""Products on phones and boards, with real results from this machine's driver."""

import dataclasses
import math

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.ops.matmul import mobile
from gles_backend.ops.matmul.matmul import fused_matmul
from gles_backend.runtime import launch
from gles_backend.runtime.family import choose_family, family_of
from gles_backend.runtime.recording import allocate, record
from tests.products import check, check_conv, check_random_conv, check_random_matmul, picker, upload
from tests.support import sample

SAME = (1, 1, 1, 1)


@pytest.fixture(autouse=True)
def device(open_device):
    """The chip that the whole run imitates, or else a Mali."""
    chip = driver_of(gb.default_device()).chip
    with open_device(limits=chip.name if chip else "mali-g610") as device:
        family, limits = family_of(device), device.limits
        yield device
        device.limits = limits
        choose_family(device, family)


def check_fused(a, b, dtype="float32", left="dense", right="dense"):
    a, b = sample(a, dtype, 1), sample(b, dtype, 2)
    addends = sample(b.shape[-1], dtype, 3), sample((a @ b).shape, dtype, 4)
    operands = upload(a, left), upload(b, right), *addends
    check(lambda _: fused_matmul(*operands, activation="abs"), np.matmul, a, b, addends, "abs")


def shaders_of(profile):
    return [
        dispatch.shader.rpartition("/")[2].removesuffix(".cs") for dispatch in profile.dispatches
    ]


@pytest.mark.parametrize(
    ("a", "b", "options"),
    [
        ((45, 20), (20, 140), {}),
        ((44, 20), (20, 140), {"left": "transposed", "right": "transposed", "dtype": "float16"}),
        ((3, 37, 19), (3, 19, 75), {}),
        ((37, 19), (3, 19, 35), {"dtype": "float16"}),
        ((13, 600), (600, 37), {"right": "transposed"}),
        ((3, 20), (20, 37), {"right": "transposed"}),
        ((1, 1200), (1200, 37), {"right": "transposed"}),
        ((1, 601), (601, 36), {}),
        ((40, 20), (20, 36), {"left": "transposed"}),
    ],
    ids=[
        "aligned",
        "transposed",
        "batch",
        "images",
        "parts",
        "few rows",
        "threads",
        "vector",
        "panels",
    ],
)
def test_matmul(a, b, options):
    check_fused(a, b, **options)


@pytest.mark.parametrize(
    ("x", "weight", "options"),
    [
        ((2, 5, 9, 12), (19, 5, 3, 3), {"pads": SAME, "is_fused": True}),
        ((1, 470, 3, 7), (9, 470, 3, 3), {"pads": SAME, "dtype": "float16"}),
        ((2, 3, 17, 19), (9, 3, 7, 7), {"pads": (3, 3, 3, 3), "stride": (2, 2)}),
        ((2, 6, 9, 9), (6, 3, 2, 3), {"groups": 2, "dilation": (3, 2), "view": "stepped"}),
        ((2, 3, 9, 21), (9, 3, 2, 4), {"stride": (2, 3), "pads": (0, 4, 3, 1)}),
        ((2, 3, 9, 21), (3, 3, 2, 4), {"stride": (2, 3), "pads": (0, 4, 3, 1)}),
        ((2, 8, 7, 7), (36, 8, 1, 1), {"is_fused": True}),
        ((2, 8, 13, 13), (36, 8, 1, 1), {"stride": (2, 2)}),
        ((2, 3, 19, 12), (3, 1, 3, 3), {"groups": 3, "pads": SAME, "is_fused": True}),
        ((2, 3, 19, 12), (3, 1, 3, 3), {"groups": 3, "pads": SAME, "stride": (2, 2)}),
        ((2, 3, 9, 16), (6, 1, 5, 5), {"groups": 3, "pads": (2, 2, 2, 2), "stride": (2, 2)}),
        ((2, 3, 9, 7), (3, 1, 3, 3), {"groups": 3, "dilation": (2, 2), "dtype": "float16"}),
    ],
    ids=[
        "3x3",
        "3x3 in parts",
        "7x7",
        "grouped",
        "im2col",
        "gathered",
        "1x1",
        "1x1 strided",
        "depthwise",
        "depthwise strided",
        "depthwise 5x5",
        "depthwise unaligned",
    ],
)
def test_convolution(x, weight, options):
    check_conv(x, weight, **options)


def test_a_wide_window_with_a_stride_and_many_filters_is_a_matrix_product():
    with gb.profile() as profile:
        check_conv((1, 3, 17, 19), (64, 3, 7, 7), pads=(3, 3, 3, 3), stride=(2, 2))
    [product] = (own for own in profile.dispatches if "matmul_mobile" in own.shader)
    assert "#define ROWS 8" in product.source and "#define WINDOW_X" not in product.source


@pytest.mark.parametrize(("inner", "parts"), [(96, 1), (384, 8)])
def test_a_small_product_is_split_to_fill_the_gpu(inner, parts):
    with gb.profile() as profile:
        check_fused((16, inner), (inner, 36))
    assert [own.groups[1] for own in profile.dispatches if "matmul_mobile" in own.shader] == [parts]


def test_float16_that_the_driver_does_not_convert(monkeypatch):
    for module in (mobile, launch):
        monkeypatch.setattr(module, "converts_halves_exactly", lambda device: False)
    check_conv((2, 5, 9, 7), (19, 5, 3, 3), "float16", pads=SAME)


def test_packed_operands_past_a_binding(device):
    device.limits = dataclasses.replace(device.limits, storage_block_bytes=2048)
    check_conv((1, 2, 5, 30), (9, 2, 2, 9))
    check_fused((2, 200), (200, 2))


def test_a_product_in_many_dispatches(device):
    choose_family(device, dataclasses.replace(family_of(device), work_per_dispatch=200_000))
    with gb.profile() as profile:
        check_fused((45, 20), (20, 140))
    assert shaders_of(profile).count("matmul_mobile") > 1


@pytest.mark.parametrize(
    ("multiply", "a", "b", "work"),
    [
        (gb.matmul, (2048, 2048), (2048, 2048), 2048**3),
        (gb.matmul, (64, 1 << 18), (1 << 18, 64), 1 << 30),
        (gb.nn.conv2d, (8, 64, 58, 58), (64, 64, 3, 3), 8 * 56 * 56 * 64 * 576),
    ],
    ids=["square", "deep", "convolution"],
)
def test_no_dispatch_outlasts_the_watchdog(device, multiply, a, b, work):
    float32 = np.dtype("float32")
    plan = record(device, {}, lambda: multiply(allocate(a, float32), allocate(b, float32)), None)
    groups = [math.prod(step.groups) for step in plan.dispatches if "mobile" in step.name]
    assert work * max(groups) / sum(groups) <= 250e6


def test_a_callers_weights_may_change():
    x, weight = sample((40, 20)), gb.zeros((40, 20))
    for seed in (1, 2):
        weight[...] = values = sample((40, 20), seed=seed)
        check(lambda _: gb.nn.linear(x, weight), np.matmul, x, values.T)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("check_random", [check_random_matmul, check_random_conv])
def test_random(device, check_random, seed):
    if seed % 3 == 0:
        device.limits = dataclasses.replace(device.limits, storage_block_bytes=32768)
    check_random(picker(seed))
