import math
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import torch

import gles_backend as gb
from gles_backend.ops.window.interpolate import resize
from tests.networks import agree, assert_takes_any_view, reference
from tests.support import FLOATS, assert_close, assert_same, sample

ATOL = 1e-6  # terms of up to 4 may cancel


@pytest.mark.parametrize("dtype", FLOATS)
def test_bilinear_at_random_sizes_and_factors(rng, dtype):
    for _ in range(20):
        x = sample((3, 2, *rng.integers(4, 20, 2)), dtype)
        options = {"mode": "bilinear", "align_corners": bool(rng.integers(2)), "atol": ATOL}
        agree("interpolate", x, rng.integers(1, 40, 2).tolist(), **options)
        options["recompute_scale_factor"] = bool(rng.integers(2))
        agree("interpolate", x, None, rng.uniform(0.3, 3.3, 2).tolist(), **options)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_settles_ties_as_pytorch_does_in_float32(rng, mode):
    """The first three have ties that exact arithmetic would settle the other way."""
    fixed = [
        ((2, 2), {"size": (82, 41)}),
        ((16, 19), {"size": 41}),
        ((19, 4), {"scale_factor": 2.7}),
    ]
    drawn = [(rng.integers(1, 30, 2), {"size": rng.integers(1, 60, 2).tolist()}) for _ in range(30)]
    for sides, options in fixed + drawn:
        x = sample((3, 2, *sides))
        expected = torch.nn.functional.interpolate(torch.from_numpy(x), mode=mode, **options)
        assert_same(gb.nn.interpolate(x, mode=mode, **options), expected.numpy())


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "linear"])
@pytest.mark.parametrize("factor", [1.1, 2.1])
def test_a_factor_that_rounding_hides_in_the_size(mode, factor):
    """On one axis, since for small images PyTorch's nearest takes a short cut that differs."""
    agree("interpolate", sample((1, 2, 6)), scale_factor=factor, mode=mode, atol=ATOL)


def test_one_and_three_axes():
    agree("interpolate", sample((2, 2, 5)), 12, mode="linear", atol=ATOL)
    agree("interpolate", sample((2, 2, 3, 4, 5)), scale_factor=1.5, mode="trilinear", atol=ATOL)


def test_nearest_takes_any_dtype():
    x = sample((1, 2, 3, 5), "uint8")
    assert_same(gb.nn.interpolate(x, scale_factor=np.array(3)), x.repeat(3, 2).repeat(3, 3))


def test_places_stay_exact_on_a_long_axis():
    """PyTorch rounds places to float32 here, so the references are NumPy's."""
    x, places = sample(300_007), (np.arange(200_003) + 0.5) * 300_007 / 200_003 - 0.5
    actual = gb.nn.interpolate(x[None, None], 200_003, mode="linear")[0, 0]
    assert_close(actual, np.interp(places, np.arange(300_007), x), atol=ATOL)
    x = np.arange(20_000_003, dtype="int32")
    assert_same(gb.nn.interpolate(x[None, None], 999)[0, 0], x[np.arange(999) * x.size // 999])


@pytest.mark.parametrize(
    ("mode", "rounded"),
    [
        ("floor", math.floor),
        ("ceil", math.ceil),
        ("round_prefer_floor", lambda place: math.ceil(place - Fraction(1, 2))),
        ("round_prefer_ceil", lambda place: math.floor(place + Fraction(1, 2))),
    ],
)
@pytest.mark.parametrize("number", [Fraction, float])
def test_ties_in_each_rounding(mode, rounded, number):
    x = np.arange(18, dtype="int32").reshape(9, 2)
    for scale, offset in [(Fraction(1, 6), Fraction(-4, 3)), (Fraction(-1, 10), Fraction(15, 2))]:
        places = np.clip([rounded(i * scale + offset) for i in range(70)], 0, 8)
        line = {"scales": (number(scale), 1), "offsets": (number(offset), 0)}
        assert_same(resize(x, shape=(70, 2), mode=mode, **line), x[places])


def test_views():
    x, options = sample((3, 2, 5, 7), "float16"), {"size": (8, 5), "mode": "bilinear"}
    expected = reference("interpolate", x, **options)
    assert_takes_any_view(partial(gb.nn.interpolate, **options), x, expected, ATOL)


@pytest.mark.parametrize(
    ("shape", "size"), [((60, 50), (7, 9)), ((5, 6), (70, 50)), ((3, 1500), (4, 1100))]
)
def test_past_the_binding_limit(pretending, shape, size):
    with pretending("small gpu", 4096):
        agree("interpolate", sample((2, 1, *shape)), size, mode="bilinear", atol=ATOL)
        agree("interpolate", sample((2, 1, *shape)), size)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one of size and scale_factor"),
        ({"size": 2, "scale_factor": 2}, "one of size and scale_factor"),
        ({"size": 2, "mode": "cubic"}, "mode is 'cubic'"),
        ({"size": 2, "mode": "linear"}, "1 more"),
        ({"size": 2, "align_corners": True}, "align_corners"),
        ({"size": 2, "mode": "area", "antialias": True}, "antialias"),
        ({"size": (1, 2, 3)}, "new size"),
        ({"scale_factor": 0.1}, "new size"),
        ({"scale_factor": np.nan}, "scale_factor"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(gb.ArgumentError, match=message):
        gb.nn.interpolate(gb.zeros((1, 1, 4, 4)), **options)


@pytest.mark.parametrize("mode", ["linear", "area"])
@pytest.mark.parametrize("dtype", ["bool", "int32", "uint32", "int64", "uint64", "complex64"])
def test_filters_refuse_other_dtypes_than_floats_and_narrow_integers(dtype, mode):
    with pytest.raises(gb.ArgumentError, match="integers of up to 16 bits"):
        gb.nn.interpolate(gb.zeros((1, 1, 4), dtype), 2, mode=mode)
