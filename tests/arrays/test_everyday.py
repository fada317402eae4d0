"""NumPy's everyday names: each expression gives the same with either module."""

import numpy as np
import pytest

import gles_backend as gb
from tests.support import assert_close, assert_same, sample

HOLES = sample((4, 6), seed=3)
HOLES[1], HOLES[2, ::2] = np.nan, np.nan
OPERANDS = {
    "m": sample((5, 7)),
    "v": sample(7, seed=1),
    "rising": np.cumsum(1 + abs(sample(7, seed=2))),
    "holes": HOLES,
    "pixels": sample((5, 7), "uint8"),
    "small": sample(7, "int8"),
    "stamps": 2_000_000_000 + np.int32([0, 3, 5, 10, 11, 15, 19]),
}
QUICK = """
    xp.gradient(m, 0.5)
    xp.gradient(m, rising, axis=1, edge_order=2)
    xp.lib.stride_tricks.sliding_window_view(m * 2, (2, 3))[::2].sum(-1)
    xp.mgrid[1:3, 0:1:4j]
    xp.dstack([m, m])
    xp.append(m, v)
    xp.hanning(9)
    xp.interp(m * 4, rising, v, left=-9)
    xp.convolve(m[0, :4], v, "same")
    xp.percentile(m, [[10, 50, 100]], axis=0, keepdims=True)
    xp.nanmean(holes, 1), xp.median(m)
    xp.unravel_index(xp.argmax(m), m.shape)
"""
OTHERS = """
    xp.gradient(pixels)
    xp.gradient(small, edge_order=2)
    xp.gradient(m, 2, rising)
    xp.gradient(v[:2])
    xp.gradient(v, stamps)
    xp.gradient(v, 1.7e9 + np.arange(7) ** 2 / 8)
    xp.gradient(v + 1j * rising, 2.0)
    xp.lib.stride_tricks.sliding_window_view(m.T[::-1], (2, 3), axis=(0, 0))
    xp.lib.stride_tricks.sliding_window_view(v, 0)
    xp.mgrid[:3, 5:0:-2]
    xp.mgrid[0:1:0.25]
    xp.ogrid[:2, -1:1:3j]
    xp.indices((2, 0, 3))
    xp.indices((2, 3), xp.float32, sparse=True)
    xp.indices(())
    xp.dstack([v, v])
    xp.dstack([m[..., None], m])
    xp.append(m, v[None], axis=0)
    [xp.hanning(n) for n in (-1, 0, 1, 2, 400)]
    xp.hamming(10), xp.blackman(11)
    xp.interp(rising, rising, v)
    xp.interp(holes, rising - 10, v, right=3)
    xp.interp(m * 9, v, rising, period=5)
    xp.interp(2.5, [1], [7])
    xp.interp([0.5, 1, 1.5, 2.5], [0, 1, 2, 3], [np.inf, 1, np.inf, np.inf])
    xp.interp(stamps + 1, stamps, v)
    xp.interp(m * 4, rising, v * 1j + 1)
    [xp.convolve(v, m[0, :n], mode) for n in (1, 4, 7) for mode in ("full", "same", "valid")]
    xp.convolve(v[:4], m[1, :4], "same")
    xp.convolve(small, small[:4], "same")
    xp.convolve(small > 0, small[:2] > 0)
    xp.convolve(v * 1j + 1, small[:3])
    xp.percentile(pixels, 33.3)
    xp.percentile(holes, [0, 75], axis=1)
    [xp.quantile(pixels, [0.25, 0.3], 1, method=k) for k in ("lower", "higher", "nearest")]
    xp.quantile(m, 0.4, (0, 1), method="midpoint")
    xp.nanmean(holes), xp.nanmean(pixels, 0, keepdims=True), xp.nanmean(holes * 1j, 0)
    xp.unravel_index([[0, 34], [8, 9]], (5, 7), order="F")
    xp.absolute(m)
"""
READ_BACK = ["xp.argwhere(m > 0)", "xp.argwhere(v > 9)", "xp.argwhere(v[0])"]
EXPRESSIONS = " ".join([QUICK, OTHERS, *READ_BACK])


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def compare(found, expected):
    if isinstance(expected, tuple | list):
        assert type(found) is type(expected)
        for pair in zip(found, expected, strict=True):
            compare(*pair)
        return
    found, expected = found.numpy(), np.asarray(expected)
    assert (found.shape, found.dtype.kind) == (expected.shape, expected.dtype.kind)
    if expected.dtype.kind in "fc":
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=4e-6)
    else:
        np.testing.assert_array_equal(found, expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "expression",
    [*lines(QUICK), *READ_BACK, *(pytest.param(e, marks=pytest.mark.slow) for e in lines(OTHERS))],
)
def test_as_in_numpy(expression):
    def function(xp, **operands):
        return eval(expression, {"xp": xp, "np": np, **operands})

    expected = function(np, **OPERANDS)
    tensors = {name: gb.asarray(x) for name, x in OPERANDS.items()}
    compare(function(gb, **tensors), expected)
    compare(gb.jit(function)(gb, **tensors), expected)
    if expression not in READ_BACK:
        compare(gb.record(lambda **given: function(gb, **given), **tensors)(**tensors), expected)


def test_a_window_is_symmetric_and_accurate_at_its_ends():
    window = gb.hanning(4001).numpy()
    assert_same(window, window[::-1])
    assert_close(window, np.hanning(4001))


def test_a_long_convolution():
    a, v = sample(3000), sample(1500, seed=1)
    assert_close(gb.convolve(a, v), np.convolve(a.astype(float), v), atol=1e-3)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(
    "dtype", ["float32", *(pytest.param(t, marks=pytest.mark.slow) for t in ("f2", "complex64"))]
)
def test_an_infinite_tap_spares_the_results_that_it_is_no_part_of(mode, dtype):
    a = np.array([1, -2, 3, 0, 5, 6, 7, 8, -9], dtype)
    for taps in ([np.inf, 1, 2, 3], [1, 2, 3, np.nan], [1, -np.inf, 2, 3]):
        v = np.array(taps, dtype)
        with np.errstate(all="ignore"):
            terms = a[::-1, None] * v
            full = np.array([terms.diagonal(k).sum() for k in range(-8, 4)], dtype)
        expected = full[{"full": np.s_[:], "same": np.s_[1:-2], "valid": np.s_[3:-3]}[mode]]
        assert_same(gb.convolve(a, v, mode), expected)
        assert_same(gb.convolve(v, a, mode), expected)


def test_windows_see_their_tensor_and_cannot_be_written():
    x = gb.zeros(6)
    windows = gb.lib.stride_tricks.sliding_window_view(x, 3)
    x[2] = 1
    assert windows.sum(1).tolist() == [1, 1, 1, 0]
    with pytest.raises(gb.ArgumentError, match="share memory"):
        windows += 1
    with pytest.raises(gb.ArgumentError, match="share memory"):
        windows[::2] = np.ones((2, 3))
    assert x.tolist() == [0, 0, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("gb.gradient(x[:1])", "needs 2"),
        ("gb.gradient(x, 1, 2)", "2 spacings"),
        ("gb.gradient(x, x[1:])", "coordinates"),
        ("gb.gradient(x, edge_order=3)", "1 or 2"),
        ("gb.lib.stride_tricks.sliding_window_view(x, 5)", "does not fit"),
        ("gb.lib.stride_tricks.sliding_window_view(x, (2, 2))", "a length for each"),
        ("gb.mgrid[3]", "slices"),
        ("gb.interp(x, x, x[1:])", "one length"),
        ("gb.interp(x, x, x, period=0)", "period"),
        ("gb.convolve(x, x[:0])", "non-empty"),
        ("gb.convolve(x, x, 'wrap')", "valid"),
        ("gb.percentile(x, 101)", "0 to 100"),
        ("gb.quantile(x, np.nan)", "0 to 1"),
        ("gb.unravel_index([6], (2, 3))", "out of range"),
        ("gb.unravel_index([-1], (2, 3))", "out of range"),
        ("gb.unravel_index(x, (2, 3))", "integers"),
    ],
)
def test_bad_arguments(expression, message):
    with pytest.raises(gb.ArgumentError, match=message):
        eval(expression, {"gb": gb, "np": np, "x": gb.zeros(4)})


@pytest.mark.slow
def test_timestamps_are_subtracted_before_they_are_rounded():
    times = gb.asarray(1_700_000_000_000_000_000 + np.int64([0, 10, 30, 40]))
    assert_close(gb.interp(times[:3] + 5, times, [0, 1, 2, 3]), [0.5, 1.25, 2.5])
    assert_close(gb.gradient(times), [10, 15, 15, 10])


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
def test_timestamps_wrap_around_a_period_exactly(dtype):
    x, xp = (np.array(seconds, dtype) + 1_700_000_000 for seconds in ([1, 86_403], [0, 4]))
    assert gb.interp(x, xp, [0, 1], period=86_400).tolist() == [0.25, 0.75]


def test_a_gradient_takes_only_real_spacings():
    for spacing in ([0, 1j, 3], list("abc"), None, [[1], [1, 2]]):
        with pytest.raises(gb.ArgumentError):
            gb.gradient([1, 4, 9], spacing)
