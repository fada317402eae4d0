import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_close, assert_same, narrowed, sample


def check(x, *arguments):
    for found, expected in zip(
        gb.histogram(x, *arguments), np.histogram(x, *arguments), strict=True
    ):
        np.testing.assert_array_equal(found, narrowed(expected))


def test_elements_on_and_beside_the_edges(each_kind):
    edges = np.histogram_bin_edges(np.float32([]), 100, (0.1, 0.7))
    near = [edges, np.nextafter(edges, 9), np.nextafter(edges, -9), [np.nan, np.inf, -np.inf]]
    x = np.concatenate([*near, sample(20_000) / 4], dtype="float32")
    check(x, 100, (0.1, 0.7))
    check(x, np.linspace(0.1, 0.7, 101))  # in float64, so between the float32 values
    check(x, [-np.inf, 0, 0, 0.001, 0.5])


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (1e6, 1e6 + 900), (0, 1e-25), (-3e37, 3e38)])
def test_a_guess_is_trusted_only_clear_of_the_edges(low, high):
    edges = np.linspace(low, high, 1001)
    steps = np.float32(edges).view("int32")[:, None] + np.arange(-20, 21, dtype="int32")
    x = steps.view("float32").ravel()
    check(x[np.abs(x) > 1e-37], edges)


def test_each_call_gives_edges_of_its_own():
    x = gb.asarray(np.float32([0, 1, 1, 3.5]))
    for high in (4, 4, 2.0):
        counts, edges = gb.histogram(x, 2, (0, high))
        expected = np.histogram(x.numpy(), 2, (0, high))
        assert [counts.tolist(), edges.tolist()] == [own.tolist() for own in expected]
        edges[...] = 9


@pytest.mark.slow
def test_integers_past_24_bits_are_exact():
    x = np.append(sample(3000, "int32"), np.int32(2**30 + np.arange(9)))
    check(x, 7)
    check(x, [-1e12, 2**30 + 2.5, 2**30 + 4, 3e9, 4e9])
    check(x, [3e9, 4e9])


@pytest.mark.slow
@pytest.mark.parametrize("bins", [3, 4096, 9000])
def test_bincount(bins, each_kind, rng):
    x = rng.integers(0, bins, 50_000, "int32")
    assert_same(gb.bincount(gb.asarray(x)[::-1]), np.int32(np.bincount(x)))


@pytest.mark.slow
def test_many_weights_in_few_bins_stay_accurate(rng):
    x, weights = rng.integers(0, 3, 200_000), np.abs(sample(200_000))
    assert_close(gb.bincount(x, weights), np.bincount(x, weights))


@pytest.mark.slow
@pytest.mark.parametrize("bins", [8000, 1_000_000])
def test_many_weights_in_one_of_many_bins_stay_accurate(bins):
    x, weights = np.zeros(1_500_000, "int32"), np.full(1_500_000, 0.1, "float32")
    x[:2] = 1, bins - 1
    for bincount in (gb.bincount, gb.jit(gb.bincount)):
        assert_close(bincount(x, weights), np.bincount(x, weights))


@pytest.mark.slow
def test_integer_and_complex_weights_keep_their_kind():
    x, edges = np.float32([0, 9, 1.5, np.nan, 0.5]), [0, 1, 2, 3]
    for weights, expected in [
        (np.int64([2**53, 7, -3, 7, 1]), np.int64([2**53 + 1, -3, 0])),
        (np.uint8([200, 7, 3, 7, 100]), np.uint64([300, 3, 0])),
        (np.complex64([1j, 7, 3, 7, 2]), np.complex64([2 + 1j, 3, 0])),
    ]:
        assert_same(gb.histogram(x, edges, weights=weights)[0], expected)


def test_a_density_of_large_weights_in_narrow_bins():
    x, weights = np.float32([0, 1e-30]), np.float32([1e12, 3e12])
    assert_close(gb.histogram(x, 2, density=True, weights=weights)[0], [0.5e30, 1.5e30])


def test_a_range_may_be_an_argument_of_a_program():
    x = np.float32([0, 1, 1, 3.5])
    program = gb.record(lambda x, high: gb.histogram(x, 2, (0, high))[0], x, 4.0)
    assert program(x[::-1] + 1, 4.0).tolist() == [1, 2]
    with pytest.raises(gb.ArgumentError, match="high"):
        program(x, 2.0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.bincount([1, -1]), "from 0 up"),
        (lambda: gb.bincount([0.5]), "float"),
        (lambda: gb.bincount([1], [1, 2]), "weights has shape"),
        (lambda: gb.histogram([np.nan]), "not finite"),
        (lambda: gb.histogram([1], 0), "positive"),
        (lambda: gb.histogram([1], [2, 1]), "increasing"),
    ],
)
def test_wrong_calls(call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call()
