from functools import partial

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.normalization.layer_norm import normalize, statistics
from tests.networks import agree, assert_takes_any_view, dispatches, reference
from tests.support import assert_close, sample

ATOL = 4e-6  # results are sums of terms of up to about 8, which may cancel


@pytest.mark.parametrize(
    ("length", "dtype"),
    [(1, "f4"), (128, "f4"), (4096, "f2"), (20_001, "f2"), (40_000, "f4"), (300_000, "f4")],
)
def test_rows(length, dtype):
    weight, bias = sample((2, length), dtype, 1)
    agree("layer_norm", sample((3, length), dtype), (length,), weight, bias, atol=ATOL)


@pytest.mark.slow
def test_random_shapes(rng):
    for _ in range(10):
        shape = rng.integers(1, 12, rng.integers(1, 5)).tolist()
        last = shape[rng.integers(len(shape)) :]
        agree("layer_norm", sample(shape), last, sample(last, seed=1), eps=0.3, atol=ATOL)


@pytest.mark.parametrize("length", [100, 300_000])
def test_a_mean_that_dwarfs_the_spread(length):
    agree("layer_norm", sample((2, length)) + np.float32(1e6), (length,), atol=ATOL)


def test_float16_near_300():
    agree("layer_norm", sample((3, 128), "float16") + 300, (128,), atol=ATOL)


def test_nan_and_infinity_spoil_only_their_row():
    x = sample((4, 100))
    x[0, 3], x[1, 99], x[2] = np.nan, -np.inf, 7.3
    agree("layer_norm", x, (100,), atol=ATOL)


def test_views():
    x, weight = sample((3, 5, 8), "float16"), sample((5, 8), "float32", 1)
    call = partial(gb.nn.layer_norm, normalized_shape=(5, 8), weight=gb.asarray(weight.T).T)
    assert_takes_any_view(call, x, reference("layer_norm", x, (5, 8), weight), ATOL)


def test_out_may_hold_the_weight():
    x = sample((300, 128))
    tensor = gb.asarray(x)
    gb.nn.layer_norm(tensor, 128, tensor[0], tensor[1], out=tensor)
    assert_close(tensor, reference("layer_norm", x, (128,), x[0], x[1]), atol=ATOL)


@pytest.mark.parametrize("shape", [(3, 1, 1), (4, 1), ()])
def test_rms_norm_with_a_broadcast_scale(shape):
    x, scale = sample((3, 4, 8)), sample(shape, seed=1)
    expected = reference("rms_norm", x, (4, 8), eps=0.1) * scale
    assert_close(normalize(x, scale, axis=1, eps=0.1, centred=False), expected)


def test_statistics():
    x = sample((3, 4, 8)) + 9
    mean, inverse = statistics(x, axis=-2, eps=0.1)
    assert_close(mean, x.mean((1, 2), "f8", keepdims=True))
    assert_close(inverse, (x.var((1, 2), "f8", keepdims=True) + 0.1) ** -0.5)


def test_one_dispatch():
    x = gb.zeros((3, 4096))
    assert dispatches(lambda: gb.nn.layer_norm(x, 4096, x[0], x[1])) == 1


@pytest.mark.parametrize("shape", [(40, 128), pytest.param((2, 1500), marks=pytest.mark.slow)])
def test_past_the_binding_limit(pretending, shape):
    weight, bias = sample((2, shape[1]), seed=1)
    with pretending("small gpu", 4096):
        agree("layer_norm", sample(shape), shape[1:], weight, bias, atol=ATOL)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(12288, 4096), (1, 20_000_000)])
def test_huge(minimum_device, shape):
    agree("layer_norm", sample(shape), shape[1:], atol=ATOL)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((2,), "last lengths"),
        (((),), "last lengths"),
        ((3, [1.0]), "weight has shape"),
        ((3, None, [1, 2, 3]), "bias is int64"),
        ((3, None, None, "small"), "eps is"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(gb.ArgumentError, match=message):
        gb.nn.layer_norm(gb.zeros((2, 3)), *arguments)
