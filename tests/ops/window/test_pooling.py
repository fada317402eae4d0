from functools import partial

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.window.pooling import pool
from tests.networks import agree, assert_takes_any_view, dispatches, reference
from tests.support import assert_close, assert_same, sample

ATOL = 2e-6  # terms of up to 4 may cancel


def geometry(rng):
    kernel = rng.integers(1, 6, 2)
    return {
        "kernel_size": kernel.tolist(),
        "stride": rng.integers(1, 4, 2).tolist(),
        "padding": rng.integers(0, kernel // 2 + 1).tolist(),
        "ceil_mode": bool(rng.integers(2)),
    }


def images(rng, dtype="float32"):
    shape = (3, rng.integers(1, 4), *rng.integers(13, 20, 2))
    return sample(shape, dtype, rng.integers(99))


@pytest.mark.parametrize("dtype", ["f4", pytest.param("f2", marks=pytest.mark.slow)])
def test_random_windows(rng, dtype):
    for _ in range(20):
        x = images(rng, dtype)
        agree("max_pool2d", x - 4, **geometry(rng), dilation=rng.integers(1, 4, 2).tolist())
        include, divisor = bool(rng.integers(2)), [None, None, 7][rng.integers(3)]
        options = {"count_include_pad": include, "divisor_override": divisor}
        agree("avg_pool2d", x, **geometry(rng), **options, atol=ATOL)
        agree("adaptive_avg_pool2d", x, rng.integers(4, 25, 2).tolist(), atol=ATOL)


@pytest.mark.parametrize("dtype", ["f4", pytest.param("f2", marks=pytest.mark.slow)])
def test_lanes_in_one_row_share_their_columns(dtype, full_gpu):
    x = sample((4, 7, 41, 64), dtype)
    x[0, 0, 0, 0] = x[1, 2, 5, 7] = x[3, 6, 40, 63] = np.nan
    agree("max_pool2d", x - 4, 3, 2, 1)
    agree("avg_pool2d", x, 3, 1, 1, count_include_pad=False, atol=ATOL)
    agree("adaptive_avg_pool2d", x, (30, 24), atol=ATOL)
    x = sample((4, 7, 41, 64), dtype)
    agree("interpolate", x, (50, 40), mode="bilinear", atol=ATOL)


def test_defaults_and_single_images():
    x = sample((2, 9, 8))
    agree("max_pool2d", x, 2)
    agree("max_pool2d", x, 3, 2, 1)
    agree("avg_pool2d", x, 3, atol=ATOL)
    agree("adaptive_avg_pool2d", x, (None, 3), atol=ATOL)


@pytest.mark.parametrize("norm", [1, 2, 1.5])
def test_lp(norm):
    x = sample((3, 2, 9, 10))
    agree("lp_pool2d", x if norm == 2 else abs(x), norm, (3, 2), 2, True)


def test_lp_of_infinity_is_the_largest_magnitude():
    """Not against PyTorch's lp_pool2d, which gives 1 for this in version 2.11."""
    x = sample((3, 2, 8, 10))
    assert_same(gb.nn.lp_pool2d(x, np.inf, 2), abs(x).reshape(3, 2, 4, 2, 5, 2).max((3, 5)))


def test_lp_keeps_signs_as_pytorch_does():
    agree("lp_pool2d", sample((1, 6, 6)).round(), 3, 2)


def test_nan_and_infinities():
    x = sample((1, 6, 6))
    x[0, 0, 0], x[0, 2, 3], x[0, 3:, :3] = np.nan, np.inf, -np.inf
    agree("max_pool2d", x, 3, 1, 1)
    agree("avg_pool2d", x, 3, 1, 1, atol=ATOL)


def test_large_windows_go_an_axis_at_a_time():
    x = sample((2, 2, 30, 150))
    agree("max_pool2d", x, (13, 70), (1, 9), (6, 30), (1, 2), True)
    agree("avg_pool2d", x, (13, 130), (5, 9), (6, 30), True, False, atol=ATOL)
    agree("lp_pool2d", x, 2, (9, 100), 7, True)
    agree("adaptive_avg_pool2d", sample((2, 31, 301)), (2, 3), atol=ATOL)


def test_windows_past_the_loop_cap():
    x = sample((1, 1, 300_001)) + 1
    agree("avg_pool2d", x, (1, 200_000), (1, 50_000))
    agree("max_pool2d", np.arange(300_001, dtype="f4")[None, None], (1, 200_000), (1, 50_000))
    agree("adaptive_avg_pool2d", x, 1)
    agree("adaptive_avg_pool2d", x, (1, 3))


def test_float16_accumulates_in_float32():
    x = gb.full((1, 1, 256, 256), 2, "float16")
    assert gb.nn.avg_pool2d(x, 256).item() == gb.nn.adaptive_avg_pool2d(x, 1).item() == 2
    assert gb.nn.avg_pool2d(x, 255).item() == 2


@pytest.mark.parametrize("side", [1, 7, 56])
def test_global_average(side):
    x = sample((3, 5, side, side))
    agree("adaptive_avg_pool2d", x, 1, atol=ATOL)
    agree("avg_pool2d", x, side, divisor_override=side * side + 3, atol=ATOL)


def test_global_average_of_halves_and_of_a_broadcast_view(full_gpu):
    x = sample((3, 70, 7, 7), "float16")
    agree("adaptive_avg_pool2d", x, 1, atol=ATOL)
    planes = gb.broadcast_to(gb.asarray(x[..., :1, :1]), (3, 70, 4, 4))
    np.testing.assert_array_equal(gb.nn.adaptive_avg_pool2d(planes, 1), x[..., :1, :1])


def test_common_layers_take_one_dispatch():
    x = gb.zeros((1, 16, 7, 7))
    assert dispatches(lambda: gb.nn.adaptive_avg_pool2d(x, 1)) == 1
    assert dispatches(lambda: gb.nn.max_pool2d(x, 3, 2, 1)) == 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("max_pool2d", {"kernel_size": 3, "stride": 1, "padding": 1}),
        ("adaptive_avg_pool2d", {"output_size": 1}),
    ],
)
def test_views(name, options):
    x = sample((3, 2, 5, 7), "float16")
    call = partial(getattr(gb.nn, name), **options)
    assert_takes_any_view(call, x, reference(name, x, **options), ATOL)


def test_asymmetric_pads_with_dilation():
    x = sample((2, 3, 9, 11))
    options = {"kernel": (2, 3), "strides": (2, 1), "pads": ((0, 3), (2, 1)), "dilations": (3, 2)}
    padded = np.pad(x.astype("f8"), ((0, 0), (0, 0), (0, 3), (2, 1)), constant_values=np.nan)
    taps = np.lib.stride_tricks.sliding_window_view(padded, (4, 5), (2, 3))[:, :, ::2, :, ::3, ::2]
    axes = (-2, -1)
    assert_close(pool(x, kind="max", **options), np.nanmax(taps, axes))
    assert_close(pool(x, kind="average", **options), np.nanmean(taps, axes), atol=ATOL)
    included = pool(x, kind="average", count_include_pad=True, **options)
    assert_close(included, np.nansum(taps, axes) / 6, atol=ATOL)
    assert_close(pool(x, kind="lp", norm=3, **options), np.nansum(abs(taps) ** 3, axes) ** (1 / 3))


def test_one_and_three_axes_and_bytes():
    x = sample((2, 2, 5, 6, 7))
    cubes = pool(x, kind="average", kernel=(2, 3, 2), pads=((1, 1),) * 3, count_include_pad=True)
    assert_close(cubes, reference("avg_pool3d", x, (2, 3, 2), 1, 1), atol=ATOL)
    codes = sample((2, 3, 9), "int8")
    expected = reference("max_pool1d", codes.astype("f4"), 3, 1, 1).astype("int8")
    assert_same(pool(codes, kind="max", kernel=(3,), pads=((1, 1),)), expected)


@pytest.mark.parametrize("shape", [(5, 3, 12, 12), (1, 1, 60, 50), (1, 1, 4, 1500)])
def test_past_the_binding_limit(pretending, shape):
    x = sample(shape)
    with pretending("small gpu", 4096):
        agree("max_pool2d", x, 3, 2, 1)
        agree("adaptive_avg_pool2d", x, (7, 11), atol=ATOL)
        agree("adaptive_avg_pool2d", x, 1, atol=ATOL)


@pytest.mark.slow
def test_192_mib(minimum_device):
    x = sample((1, 1, 6144, 8192)) + 1
    agree("max_pool2d", x, 3, 4, 1)
    agree("adaptive_avg_pool2d", x, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: gb.nn.max_pool2d(x, 2, return_indices=True), "return_indices"),
        (lambda x: gb.nn.max_pool2d(x, 5), "does not fit"),
        (lambda x: gb.nn.max_pool2d(x, 2, padding=2), "at most half"),
        (lambda x: gb.nn.max_pool2d(x, 2, 0), "stride is 0"),
        (lambda x: gb.nn.max_pool2d(x, 2.0), "kernel_size is 2.0"),
        (lambda x: gb.nn.max_pool2d(x[0], 2), r"\(C, H, W\)"),
        (lambda x: gb.nn.avg_pool2d(x.view("int32"), 2), "float32 or float16"),
        (lambda x: gb.nn.avg_pool2d(x, 2, divisor_override=0), "other than 0"),
        (lambda x: gb.nn.avg_pool2d(x, 2, out=x), "out has shape"),
        (lambda x: gb.nn.lp_pool2d(x, 0, 2), "norm_type is 0"),
        (lambda x: gb.nn.adaptive_avg_pool2d(x, (1, 2, 3)), "output_size"),
        (lambda x: gb.nn.adaptive_avg_pool2d(x, -1), "output_size"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call(gb.zeros((1, 4, 4)))
