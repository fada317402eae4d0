import numpy as np
import pytest
import torch

import gles_backend as gb
from tests.networks import agree, assert_takes_any_view, reference
from tests.support import assert_close, sample

ATOL = 4e-6  # results are sums of terms of up to about 8, which may cancel


def vectors(channels, dtype="float32"):
    """A mean, a variance, a weight and a bias."""
    mean, variance, weight, bias = sample((4, channels), dtype, 1)
    return mean, abs(variance) + 1, weight, bias


@pytest.mark.parametrize(
    ("shape", "dtype"), [((3, 5), "f4"), ((3, 2, 7), "f2"), ((3, 5, 4, 6), "f4")]
)
def test_running_moments(shape, dtype):
    agree("batch_norm", sample(shape, dtype), *vectors(shape[1], dtype), eps=0.2, atol=ATOL)


def test_a_mean_that_dwarfs_the_spread():
    mean, variance, *_ = vectors(2)
    agree("batch_norm", sample((3, 2, 8)) + 100_000, mean + 100_000, variance)


@pytest.mark.parametrize(
    "name", ["batch_norm", pytest.param("instance_norm", marks=pytest.mark.slow)]
)
def test_own_moments_move_the_running_ones(name):
    x, (mean, variance, *affine) = sample((3, 5, 4, 6)) + 50, vectors(5)
    ours = [gb.asarray(v) for v in (mean, variance)]
    theirs = [torch.tensor(v, dtype=torch.float64) for v in (mean, variance)]
    expected = reference(name, x, *theirs, *affine, True, 0.3)
    assert_close(getattr(gb.nn, name)(x, *ours, *affine, True, 0.3), expected, atol=ATOL)
    for actual, moved in zip(ours, theirs, strict=True):
        assert_close(actual, moved.numpy())


def test_instance_norm():
    x, (mean, variance, weight, bias) = sample((3, 5, 4, 6)), vectors(5)
    agree("instance_norm", x, weight=weight, bias=bias, atol=ATOL)
    agree("instance_norm", x, mean, variance, use_input_stats=False, atol=ATOL)


@pytest.mark.slow
def test_views():
    x, given = sample((3, 2, 7), "float16"), vectors(2)
    expected = reference("batch_norm", x, *given)
    assert_takes_any_view(lambda x, out: gb.nn.batch_norm(x, *given, out=out), x, expected, ATOL)
    assert_takes_any_view(gb.nn.instance_norm, x, reference("instance_norm", x), ATOL)


@pytest.mark.slow
def test_past_the_binding_limit(pretending):
    x = sample((3, 5, 16, 8))
    with pretending("small gpu", 4096):
        agree("batch_norm", x, *vectors(5), atol=ATOL)
        agree("batch_norm", x, None, None, training=True, atol=ATOL)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, v: gb.nn.batch_norm(x, None, None), "both running_mean"),
        (lambda x, v: gb.nn.batch_norm(x, v, None, training=True), "both running_mean"),
        (lambda x, v: gb.nn.batch_norm(x, v, v[1:]), "each of 3 channels"),
        (lambda x, v: gb.nn.batch_norm(v, v, v), "batch, channels"),
        (lambda x, v: gb.nn.batch_norm(x, np.ones(3), v, training=True), "updated in place"),
        (lambda x, v: gb.nn.instance_norm(x), "more than one value"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call(gb.zeros((2, 3, 1)), gb.zeros(3))
