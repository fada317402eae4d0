from functools import partial

import numpy as np
import pytest

import gles_backend as gb
from tests.networks import assert_takes_any_view
from tests.support import FLOATS, assert_close, assert_same, sample

SEED = 0x0123456789ABCDEF


def philox(counters, seed):
    left, right, key = counters.astype("u8"), np.uint64(seed >> 32), seed % 2**32
    for _ in range(10):
        product = left * np.uint64(0xD256D193)
        left, right = product >> 32 ^ np.uint64(key) ^ right, product % 2**32
        key = (key + 0x9E3779B9) % 2**32
    return left


def dropped(x, p, seed):
    is_kept = philox(np.arange(x.size), seed).reshape(x.shape) >= p * 2**32
    return x.astype("f8") * is_kept / (1 - p)


def test_the_reference_is_philox():
    """The published answer for a counter and a key of zero."""
    assert philox(np.zeros(1), 0) == 0xFF1DAE59


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_seed_fixes_the_mask(dtype):
    x = sample((3, 50, 7), dtype)
    for seed in (0, 1, SEED, 2**64 - 1):
        assert_close(gb.nn.dropout(x, 0.3, seed=seed), dropped(x, 0.3, seed), dtype)


def test_drops_are_as_frequent_as_asked_and_independent():
    ones = gb.full(100_000, 1.0)
    first, second = (gb.nn.dropout(ones, 0.25, seed=seed).numpy() == 0 for seed in (1, 2))
    assert abs(first.mean() - 0.25) < 0.005
    for both in (first & second, first[1:] & first[:-1]):
        assert abs(both.mean() - 0.0625) < 0.003


def test_without_a_seed_calls_differ():
    ones = gb.full(200, 1.0)
    assert (gb.nn.dropout(ones).numpy() != gb.nn.dropout(ones).numpy()).any()


def test_the_ends_of_the_range():
    x = np.array([1, -2, np.inf, np.nan], "f4")
    assert_same(gb.nn.dropout(x, 0), x)
    assert_same(gb.nn.dropout(x, 0.9, training=False), x)
    assert_same(gb.nn.dropout(x, 1), np.array([0, 0, np.nan, np.nan], "f4"))


def test_views_and_inplace():
    x = sample((3, 5, 7), "float16")
    assert_takes_any_view(partial(gb.nn.dropout, seed=SEED), x, dropped(x, 0.5, SEED))
    tensor = gb.asarray(x)
    assert gb.nn.dropout(tensor, inplace=True, seed=SEED) is tensor
    assert_close(tensor, dropped(x, 0.5, SEED))


def test_past_the_binding_limit(pretending):
    x = sample(3001)
    with pretending("small gpu", 4096):
        assert_close(gb.nn.dropout(x, seed=SEED), dropped(x, 0.5, SEED))


@pytest.mark.parametrize(
    "options", [{"p": 1.1}, {"p": np.nan}, {"seed": -1}, {"seed": 1.0}, {"inplace": True}]
)
def test_bad_arguments(options):
    with pytest.raises(gb.ArgumentError, match=f"^{next(iter(options))} "):
        gb.nn.dropout([1.0], **options)
