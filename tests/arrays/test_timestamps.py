"""Large coordinates that lie close together keep their gaps, or their upload warns."""

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_close, assert_same, sample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SECONDS = 1.7e9 + np.cumsum(1 + abs(sample(40).astype(float)))
MILLISECONDS = (SECONDS * 1000).astype(np.int64)
VALUES = sample(40, seed=1)
PAIRS = {
    "doubles": (SECONDS + 0.25, SECONDS),
    "one number": (1.7e9 + 9, SECONDS),
    "lists": ([1.7e9 + 1], [1.7e9 + 4 * n for n in range(40)]),
    "not finite": (np.append(SECONDS[:9] + 0.5, [np.nan, np.inf, -np.inf]), SECONDS),
    "degrees": (48.8583 + np.arange(9) * 3.3e-6, 48.8583 + np.arange(40) * 1e-6),
    "from zero": (np.array([0, 1e7 + 0.3]), np.append(0, 1e7 + np.arange(39) / 7)),
    "whole doubles in integers": (MILLISECONDS + 300.0, MILLISECONDS),
    "fractions in integers": (MILLISECONDS + 0.5, MILLISECONDS),
    "integers in fractions": (MILLISECONDS + 300, MILLISECONDS + 0.5),
    "all magnitudes": (np.array([3e-20, 0.5, 7e15]), np.geomspace(1e-20, 1e19, 40)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_functions_of_coordinates(name):
    pair = PAIRS[name]
    x, xp = (gb.asarray(v) if np.asarray(v).dtype.kind == "i" else v for v in pair)
    assert_close(gb.interp(x, xp, VALUES), np.interp(*pair, VALUES), "float32", atol=4e-5)
    for side in ("left", "right"):
        assert gb.searchsorted(xp, x, side).tolist() == np.searchsorted(*pair[::-1], side).tolist()
    assert_same(gb.isin(x, xp), np.isin(*pair))


@pytest.mark.parametrize(
    "others", [[0, np.inf], [-np.inf, -0.0, np.nan], [1e-9], [-1e-300, 0.5]], ids=str
)
def test_comparisons_keep_steps_whatever_else_is_among_the_values(others):
    table = np.sort(np.append(MILLISECONDS[::2], others))
    x = np.append(MILLISECONDS + np.arange(40) % 3 - 1, [0, -(2**63), 2**63 - 1])
    doubles = np.concatenate([x, others, [-np.nan]])
    for given, expected in [(doubles, doubles), (gb.asarray(x), x)]:
        for side in ("left", "right"):
            found = gb.searchsorted(table, given, side)
            assert found.tolist() == np.searchsorted(table, expected, side).tolist()
        assert_same(gb.isin(given, table), np.isin(expected, table))
    edges = table[~np.isnan(table)]
    assert gb.histogram(doubles, edges)[0].tolist() == np.histogram(doubles, edges)[0].tolist()


@pytest.mark.parametrize("before", [[0], [1e-9], [-np.inf, 0]], ids=str)
def test_interp_keeps_steps_whatever_else_is_among_the_values(before):
    xp, fp = np.append(before, MILLISECONDS[::2]), np.append(np.ones(len(before)), VALUES[:20])
    x = np.append(MILLISECONDS, [np.nan, np.inf, 0.5, -1])
    assert_close(gb.interp(x, xp, fp), np.interp(x, xp, fp), "float32", atol=4e-5)
    assert_close(gb.interp(x[3], xp, fp), np.interp(x[3], xp, fp), "float32", atol=4e-5)


def test_an_edge_just_beside_an_integer_stays_beside_it():
    x, edges = np.arange(-1, 12, dtype="int32"), np.linspace(0, 1, 11) * 10 + 1e-12
    assert gb.digitize(gb.asarray(x), edges).tolist() == np.digitize(x, edges).tolist()
    assert_same(gb.isin(gb.asarray(x), edges), np.isin(x, edges))
    assert_close(
        gb.interp(gb.asarray(x), edges, VALUES[:11]), np.interp(x, edges, VALUES[:11]), atol=1e-6
    )


def test_a_period_wraps_doubles_before_they_narrow():
    arguments = SECONDS, [0, 20, 45], [1, 5, 2]
    assert_close(gb.interp(*arguments, period=60), np.interp(*arguments, period=60), atol=1e-5)


def test_doubles_narrow_beside_a_float_tensor_so_that_equal_ones_stay_equal():
    assert gb.isin(gb.asarray([0.1, 0.2]), [0.1]).tolist() == [True, False]


@pytest.mark.parametrize("bins", [7, SECONDS[::6]], ids=["count", "edges"])
@pytest.mark.parametrize("x", [SECONDS, np.append(SECONDS + 0.5, np.nan)], ids=["finite", "NaN"])
def test_histogram(x, bins):
    options = {"range": (SECONDS[0], SECONDS[-1])} if np.isnan(x).any() else {}
    assert (
        gb.histogram(x, bins, **options)[0].tolist() == np.histogram(x, bins, **options)[0].tolist()
    )
    ours, theirs = (xp.histogram(x, bins, density=True, **options)[0] for xp in (gb, np))
    assert_close(ours, theirs)


@pytest.mark.parametrize(
    "data",
    [
        SECONDS,
        list(SECONDS),
        np.c_[VALUES, SECONDS],
        np.stack([SECONDS, VALUES]),
        2460000.5 + VALUES.astype(float),
    ],
)
def test_an_upload_that_loses_steps_warns(data):
    for call in (gb.asarray, gb.argmax, gb.diff):
        with pytest.warns(RuntimeWarning, match="subtract an origin") as caught:
            call(data)
        assert caught[0].filename == __file__
    gb.asarray(data, "float32")


@pytest.mark.parametrize(
    "data",
    [
        SECONDS - SECONDS[0],
        1e20 * SECONDS[:1],
        1e9 / 3 * VALUES.astype(float),
        [0.3, 0.1 + 0.2],
        [1e9 / 3] * 3,
        [1e10, 1e10 + 2e-6],
        [np.inf, np.nan, 1e9],
    ],
)
def test_other_uploads_are_quiet(data):
    assert_same(gb.asarray(data), np.float32(data))


@pytest.mark.parametrize("name", ["arange", "linspace"])
def test_a_range_that_loses_steps_warns(name):
    with pytest.warns(RuntimeWarning, match="subtract an origin"):
        getattr(gb, name)(1.7e9, 1.7e9 + 20, 4)
    getattr(gb, name)(1.7e9, 1.7e9 + 20, 4, dtype="float32")
    getattr(gb, name)(3, 20.5, 4)


def test_integers_compare_exactly_with_a_double_of_numpy():
    x, limit = gb.asarray(MILLISECONDS), np.median(MILLISECONDS)
    for found in (x > limit, limit < x, gb.greater(x, np.asarray(limit))):
        assert_same(found, limit < MILLISECONDS)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_isclose_subtracts_integers_exactly(dtype):
    x = np.array([0, 2, 3, 40], dtype) + 1_700_000_000
    for other in (x[::-1], 1_700_000_001, -1):
        for rtol, atol in ((0, 1), (1e-8, 0)):
            assert_same(gb.isclose(x, other, rtol, atol), np.isclose(x, other, rtol, atol))
