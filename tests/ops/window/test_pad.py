from functools import partial

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.window.pad import pad_axes
from tests.networks import agree, assert_takes_any_view, reference
from tests.support import assert_same, sample

NUMPY_MODES = {"constant": "constant", "replicate": "edge", "reflect": "reflect", "wrap": "wrap"}


@pytest.mark.parametrize("mode", ["constant", "replicate", "reflect", "circular"])
def test_random_borders(rng, mode):
    for _ in range(20):
        x = sample((3, 2, *rng.integers(7, 12, 2)))
        counts = rng.integers(-2, 5, 4).tolist()
        agree("pad", x, counts, mode, 1.5 if mode == "constant" else None)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("float16", -np.inf), ("int8", -7), ("uint32", 2**32 - 1), ("bool", True), ("f4", np.nan)],
)
def test_any_dtype(dtype, value):
    x = sample((3, 5), dtype)
    assert_same(
        gb.nn.pad(x, (1, 2), value=value), np.pad(x, ((0, 0), (1, 2)), constant_values=value)
    )


def test_the_sign_of_a_zero_border_is_kept():
    for value in (0.0, -0.0):
        assert np.signbit(gb.nn.pad([1.0], (1, 0), value=value).numpy()[0]) == np.signbit(value)


@pytest.mark.parametrize("mode", NUMPY_MODES)
def test_any_axes_with_borders_longer_than_they_are(mode):
    x, pads = sample((3, 2, 1, 4)), ((7, 8), (0, 0), (2, 1), (9, 0))
    assert_same(pad_axes(x, pads=pads, mode=mode), np.pad(x, pads, NUMPY_MODES[mode]))


def test_a_value_on_the_device():
    x = sample((3, 5))
    actual = pad_axes(x, gb.asarray([2.5]), pads=((-1, 2), (1, -2)))
    assert_same(actual, np.pad(x[1:, :3], ((0, 2), (1, 0)), constant_values=2.5))


def test_empty_tensors_and_no_border():
    assert_same(gb.nn.pad(gb.zeros((2, 0)), (1, 1), value=3), np.full((2, 2), 3, "f4"))
    assert gb.nn.pad([1, 2], (-1, -1)).shape == (0,)
    assert gb.nn.pad([1, 2], ()).numpy().tolist() == [1, 2]


def test_views():
    x, options = sample((3, 5, 7), "float16"), {"pad": (2, 1), "mode": "reflect"}
    assert_takes_any_view(partial(gb.nn.pad, **options), x, reference("pad", x, **options))


@pytest.mark.parametrize("mode", NUMPY_MODES)
@pytest.mark.parametrize("shape", [(60, 50), (2, 1500)])
def test_past_the_binding_limit(pretending, mode, shape):
    x, pads = sample(shape), ((3, 1), (40, 7))
    with pretending("small gpu", 4096):
        assert_same(pad_axes(x, pads=pads, mode=mode), np.pad(x, pads, NUMPY_MODES[mode]))


@pytest.mark.slow
def test_a_row_of_36_million(minimum_device):
    x = sample(36_000_000)
    assert_same(gb.nn.pad(x, (5, 9), "circular"), np.pad(x, (5, 9), "wrap"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((1,),), "two counts"),
        (((1, 1, 1, 1),), "two counts"),
        (((3, 0), "reflect"), "at most 2"),
        (((-2, -2),), "do not fit"),
        (((1, 1), "edge"), "mode is 'edge'"),
        (((1, 1), "reflect", 1), "only with"),
        (((1, 1), "constant", 256), "does not fit uint8"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(gb.ArgumentError, match=message):
        gb.nn.pad(gb.zeros(3, "uint8"), *arguments)
