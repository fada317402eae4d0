import contextlib
import dataclasses

import numpy as np
import pytest
from scipy import stats

import gles_backend as gb
from tests.support import assert_same


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda rng: rng.uniform(2, 5, 100_000), stats.uniform(2, 3)),
        (lambda rng: rng.normal(1, 3, 100_000), stats.norm(1, 3)),
    ],
    ids=["uniform", "normal"],
)
def test_distributions(draw, law):
    rng = gb.random.default_rng(0)
    first, second = draw(rng).numpy(), draw(rng).numpy()
    assert stats.kstest(first, law.cdf).pvalue > 0.01
    for a, b in [(first, second), (first[1:], first[:-1])]:
        assert abs(np.corrcoef(a, b)[0, 1]) < 0.015


def test_integers_are_even_up_to_their_ends():
    rng = gb.random.default_rng(1)
    values, counts = np.unique(rng.integers(-3, 3, 70_000, endpoint=True), return_counts=True)
    assert values.tolist() == list(range(-3, 4)) and stats.chisquare(counts).pvalue > 0.01
    # With 32 random bits for each, every third value would come twice as often.
    thirds = np.bincount(rng.integers(3 << 30, size=30_000, dtype="uint32").numpy() % 3)
    assert stats.chisquare(thirds).pvalue > 0.01
    assert np.ptp(rng.integers(2**32, size=1000, dtype="uint32").numpy()) > 0.99 * 2**32


def test_float16_stays_below_one():
    assert gb.random.default_rng(2).random(50_000, "float16").numpy().max() == 1 - 2**-11


def test_a_seed_gives_the_same_numbers_however_they_are_cut(minimum_device):
    small = gb.Device()
    small.limits = dataclasses.replace(small.limits, storage_block_bytes=4096)
    with contextlib.closing(small):
        pieces = gb.random.default_rng(5, device=small).random(3000).numpy()
    assert_same(gb.random.default_rng(5).random((30, 100)).ravel(), pieces)
    assert gb.random.default_rng(6).random(3000).tolist() != pieces.tolist()
    assert gb.random.default_rng().random(9).tolist() != gb.random.default_rng().random(9).tolist()


@pytest.mark.slow
def test_permutations_and_choices():
    rng = gb.random.default_rng(3)
    order = rng.permutation(500).tolist()
    assert sorted(order) == list(range(500)) and abs(np.corrcoef(order, range(500))[0, 1]) < 0.15
    rows = rng.choice(np.arange(20).reshape(10, 2), 10, replace=False).tolist()
    assert sorted(rows) == np.arange(20).reshape(10, 2).tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda rng: rng.integers(3, 3),
        lambda rng: rng.integers(300, dtype="uint8"),
        lambda rng: rng.random(2, "int32"),
        lambda rng: rng.normal(0, -1),
        lambda rng: rng.uniform([0, 1, 2], 5, size=2),
        lambda rng: rng.choice(3, 4, replace=False),
        lambda rng: gb.random.default_rng(-1),
    ],
)
def test_wrong_calls(call):
    with pytest.raises(gb.ArgumentError):
        call(gb.random.default_rng(0))


def test_a_range_that_is_wider_than_the_largest_float():
    unit = gb.random.default_rng(0).random(99).numpy().astype(float)
    found = gb.random.default_rng(0).uniform(-3e38, 3e38, 99).numpy()
    np.testing.assert_allclose(found / 3e38, 2 * unit - 1, atol=1e-6)


def test_parameters_that_are_no_arrays_of_numbers():
    rng, ragged = gb.random.default_rng(0), [[1], [1, 2]]
    for call in (rng.choice, rng.permutation, rng.uniform, rng.normal):
        with pytest.raises(gb.ArgumentError):
            call(ragged)
    for scale in ("wide", None):
        with pytest.raises(gb.ArgumentError):
            rng.normal(0, scale)


def test_exponential_has_its_quantiles():
    drawn = gb.random.default_rng(1).exponential(3, 40_000).numpy()
    for share in (0.1, 0.5, 0.99):
        assert abs((drawn < -3 * np.log(1 - share)).mean() - share) < 0.01


def test_choice_follows_its_probabilities():
    rng, p = gb.random.default_rng(2), [0, 0.2, 0, 0.8, 0]
    counts = np.bincount(rng.choice(5, 40_000, p=p).numpy(), minlength=5)
    assert not counts[::2].any() and abs(counts[1] / 40_000 - 0.2) < 0.01
    pairs = [tuple(rng.choice(5, 2, replace=False, p=p).tolist()) for _ in range(200)]
    assert set(pairs) == {(1, 3), (3, 1)} and 20 < pairs.count((1, 3)) < 60
    for options in ({"p": [0.5] * 5}, {"p": [1]}, {"p": p, "replace": False}):
        with pytest.raises(gb.ArgumentError):
            rng.choice(5, 3, **options)


def test_choice_orders_probabilities_that_float32_cannot_hold():
    order = gb.random.default_rng(0).choice(4, 4, replace=False, p=[1, 1e-90, 1e-70, 1e-50])
    assert order.tolist() == [0, 3, 2, 1]


def test_no_draws_need_no_choices():
    rng = gb.random.default_rng(0)
    assert rng.choice([], 0).shape == rng.integers(0, size=0, dtype="uint8").shape == (0,)


def test_a_generator_stays_on_its_device(open_device):
    with pytest.raises(gb.ArgumentError, match="Generator is on"):
        gb.random.default_rng(gb.random.default_rng(0), device=open_device(limits="minimum"))


def test_shuffle_moves_whole_rows_in_place():
    rows = np.arange(60).reshape(20, 3).tolist()
    gb.random.default_rng(3).shuffle(x := gb.asarray(rows))
    assert x.tolist() != rows == sorted(x.tolist())
