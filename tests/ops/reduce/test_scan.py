import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.reduce.scan import scan
from tests.support import assert_close, assert_same, narrowed, sample


def test_integers_wrap_and_an_exclusive_scan_starts_from_the_identity():
    x = sample((2, 11), "int32") | 1
    assert_same(scan(x, name="add", axis=1), x.cumsum(1, "int32"))
    shifted = np.pad(x[:, :-1], ((0, 0), (1, 0)), constant_values=1)
    assert_same(scan(shifted, name="multiply", axis=1), shifted.cumprod(1, "int32"))
    assert_same(scan(x, name="multiply", axis=1, exclusive=True), shifted.cumprod(1, "int32"))


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [
        ((70001,), 0, "int16"),
        pytest.param((3, 4100), 1, "uint8", marks=pytest.mark.slow),
        ((2, 300, 5), 1, "bool"),
        pytest.param((33, 37), 1, "int8", marks=pytest.mark.slow),
    ],
)
def test_tiles_and_threads(shape, axis, dtype, each_kind):
    x = sample(shape, dtype)
    assert_same(gb.cumsum(x, axis), narrowed(x.cumsum(axis)))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_rows_that_start_anywhere_in_a_vector(dtype, each_kind):
    for length in (5, 13, 14, 61, 62, 463):
        x = sample((9, length), "int8").astype(dtype)
        assert_same(gb.cumsum(x, 1), x.cumsum(1))


def test_threads_share_a_column(pretending):
    for shape, dispatches in [((2, 500, 37), 1), ((700, 3), 1), ((3, 1100, 21), 3)]:
        x = sample(shape, "int8").astype("float32")
        with pretending("gpu"), gb.profile() as profile:
            assert_same(gb.cumsum(x, -2), x.cumsum(-2))
        assert len(profile.dispatches) == dispatches


@pytest.mark.exhaustive
@pytest.mark.parametrize("length", [1, 4, 15, 16, 17, 256, 4095, 4096, 4097, 8192, 1_200_000])
def test_lengths_around_a_tile(length, each_kind):
    x = sample(length, "int32")
    expected = np.append(np.int32(0), x.cumsum(dtype="int32"))
    assert_same(gb.cumulative_sum(x, dtype="int32", include_initial=True), expected)
    assert_same(gb.flatnonzero(x > 0), np.int32(np.flatnonzero(x > 0)))


@pytest.mark.slow
def test_a_long_float_sum_stays_accurate(each_kind):
    x = np.abs(sample(300_000))
    assert_close(gb.cumsum(x), x.cumsum(dtype=float), "float32")


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", ["software", "gpu"])
def test_past_a_binding(kind, pretending):
    x = sample((40, 150), "int32")
    with pretending(kind, 4096):
        assert_same(gb.cumsum(x, dtype="int32"), x.cumsum(dtype="int32"))
        assert_same(gb.cumsum(x, 0, "int32"), x.cumsum(0, "int32"))
        assert_same(gb.flatnonzero(x), np.int32(np.flatnonzero(x)))


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (
            gb.cumsum,
            [2**31 - 1, *[0] * 40, 1, -5],
        ),
        (
            gb.cumsum,
            [-(2**31), *[0] * 15, 2**31 - 1, 2**31 - 1, *[0] * 20],
        ),
        (
            gb.cumprod,
            [2**16, 2**15],
        ),
        (
            gb.cumprod,
            [0, *[2**16] * 40],
        ),
    ],
)
def test_integers_accumulate_in_64_bits(function, values):
    assert_same(function(np.int32(values)), getattr(np, function.__name__)(values))


@pytest.mark.parametrize("length", [100, 129, 17001])
def test_a_product_does_not_overflow_in_a_part(length, rng, each_kind):
    assert_same(gb.cumprod(gb.arange(length, dtype="float32")), np.zeros(length, "float32"))
    assert gb.prod(gb.arange(length, dtype="float32")).item() == 0
    # Running products from 2^-100 to 2^100, of factors that are exact.
    levels = np.round(100 * np.sin(np.arange(length) / 5 + 4)[:, None] * [1, -1])
    expected = (2**levels * rng.choice([-1, 1], levels.shape)).astype("float32")
    x = expected / np.pad(expected[:-1], ((1, 0), (0, 0)), constant_values=1)
    assert_same(gb.cumprod(x, 0), expected)
    assert_same(gb.cumprod(x.T.copy(), 1), expected.T)
    assert_same(gb.prod(x, 0), expected[-1])
    assert gb.prod(gb.full(length, -1e30)).item() == (-1) ** length * np.inf


@pytest.mark.parametrize(
    ("dtype", "binding"),
    [
        ("float32", None),
        pytest.param("float32", 4096, marks=pytest.mark.slow),
        pytest.param("complex64", None, marks=pytest.mark.slow),
    ],
)
def test_products_carry_their_exponents_through_every_pass(dtype, binding, pretending):
    levels = np.round(100 * np.sin(np.arange(300) / 5 + 4)[:, None] * np.linspace(-1, 1, 40))
    expected = (2**levels * (1j if dtype == "complex64" else -1)).astype(dtype)
    expected = np.pad(expected, ((1, 0), (0, 0)), constant_values=1)

    def products(x):
        return gb.cumulative_prod(x + 0, axis=0, include_initial=True), gb.prod(x + 0, 0)

    with pretending("gpu", binding):
        x = gb.asarray(expected[1:] / expected[:-1])
        for running, whole in (products(x), gb.jit(products)(x)):
            assert_same(running, expected)
            assert_same(whole, expected[-1])
        assert_same(gb.cumprod(x.T.copy(), 1), expected[1:].T)
