from functools import partial

import numpy as np
import pytest

import gles_backend as gb
from tests.networks import agree, assert_takes_any_view, dispatches, reference
from tests.support import assert_close, sample

each_form = pytest.mark.parametrize("name", ["softmax", "log_softmax"])


@pytest.mark.parametrize(
    ("length", "dtype"), [(1, "f4"), (7, "f4"), (1001, "f2"), (4096, "f2"), (8000, "f4")]
)
def test_rows(length, dtype):
    agree("softmax", 5 * sample((3, length), dtype), -1)


@pytest.mark.slow
@each_form
def test_random_shapes_and_axes(rng, name):
    atol = 1e-15 if name == "log_softmax" else 0  # the reference rounds a sum near 1 to float64
    for _ in range(15):
        shape = rng.integers(1, 40, rng.integers(1, 4))
        axis = int(rng.integers(-len(shape), len(shape)))
        agree(name, sample(shape) * 5 + 1000, axis, atol=atol)


@pytest.mark.parametrize("shape", [(33, 19), (3000, 19)])
def test_columns(shape):
    agree("softmax", sample(shape), 0)


@each_form
def test_a_large_offset(name):
    agree(name, 5 * sample((3, 128)) + 10_000, 1)


@pytest.mark.parametrize("shape", [(70, 128), (3, 4096), (13_000, 128)])
def test_threads_per_row_of_a_gpu(pretending, shape):
    with pretending("gpu"):
        agree("softmax", sample(shape), 1)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("length", [17, 130])
def test_rows_that_share_vectors(length, dtype, full_gpu):
    """A NaN spoils its own row, and not those whose elements lie beside it."""
    x = sample((70, length), dtype)
    x[5, 0] = x[10, -1] = np.nan
    agree("softmax", x, 1)


@each_form
@pytest.mark.parametrize("length", [5, 128, 20_000, 300_000])
def test_masks_nan_and_infinity(name, length):
    x = sample((6, length))
    x[0, ::2], x[1], x[2, -1], x[3, 1], x[4, 2] = -np.inf, -np.inf, np.nan, np.inf, 3e38
    agree(name, x, 1)


@pytest.mark.parametrize(("length", "binding"), [(5, None), (128, None), (600, 4096)])
def test_the_logarithm_of_a_dominant_element(pretending, length, binding):
    x = sample((5, length))
    x[0, 0], x[1, -1], x[2, 3], x[3, [1, -1]] = 30, 60, 15, 40
    terms = np.sort(np.exp(x - x.max(1, keepdims=True).astype("f8")))
    expected = x - x.max(1, keepdims=True).astype("f8") - np.log1p(terms[:, :-1].sum(1))[:, None]
    with pretending("small gpu", binding) if binding else gb.default_device():
        assert_close(gb.nn.log_softmax(x, 1), expected)


def test_masked_elements_are_exactly_zero():
    assert gb.nn.softmax([0.0, -np.inf, -1e4], 0).numpy().tolist() == [1, 0, 0]


def test_views():
    x = sample((3, 5, 8), "float16")
    for axis in (1, 2):
        assert_takes_any_view(partial(gb.nn.softmax, dim=axis), x, reference("softmax", x, axis))


def test_rank_0_and_8_and_empty_rows():
    assert gb.nn.softmax(3.0, 0).item() == 1
    assert gb.nn.softmax(gb.zeros((2, 0)), 1).shape == (2, 0)
    agree("softmax", sample((2,) * 8), 3)


def test_dtype_converts_first():
    x = sample((3, 7), "float16")
    assert_close(gb.nn.softmax(x, 1, dtype="float32"), reference("softmax", x, 1), "float32")


def test_one_dispatch():
    x = gb.zeros((3, 4096))
    assert dispatches(lambda: gb.nn.softmax(x, -1)) == 1


@pytest.mark.parametrize("axis", [pytest.param(0, marks=pytest.mark.slow), 1, 2])
def test_past_the_binding_limit(pretending, axis):
    with pretending("small gpu", 4096):
        agree("softmax", sample((9, 7, 40)), axis)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(12288, 4096), (1, 36_000_000)])
def test_huge(minimum_device, shape):
    agree("softmax", sample(shape), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "dim is None"),
        ({"dim": 2}, "out of range"),
        ({"dim": (0, 1)}, "one axis"),
        ({"dim": 0, "dtype": "int8"}, "float32 or float16"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(gb.ArgumentError, match=message):
        gb.nn.softmax(gb.zeros((2, 2)), **options)
