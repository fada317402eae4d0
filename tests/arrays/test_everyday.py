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
    xp.nanstd(holes, 1, ddof=1), xp.nanmax(holes, 1), xp.nanmedian(holes, 1)
    xp.corrcoef(stamps, v), xp.rot90(m), xp.c_[v, rising]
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
    xp.nansum(holes, 0), xp.nansum(pixels), xp.nanmin(holes, 1, keepdims=True), xp.nanmin(small)
    xp.nanvar(holes + 1e4, 0), xp.nanvar(holes * 1j), xp.nanstd(stamps), xp.nanvar(holes, 1, ddof=3)
    xp.nanpercentile(holes, [[0, 10, 100]], 1, keepdims=True), xp.nanquantile(pixels, 0.3)
    xp.nanmedian(holes[:, :0], 1), xp.nanpercentile([*range(10), 1e30, np.nan], 90)
    xp.nan_to_num(holes, nan=7), xp.nan_to_num(1 / (m * 0), neginf=-2), xp.nan_to_num(small)
    xp.nan_to_num(holes * (1 + 2j))
    xp.fmax(holes, holes[::-1]), xp.fmin(holes, 0.5), xp.fmax(np.nan, v), xp.fmin(small, 3)
    xp.ptp(m, 0), xp.ptp(pixels), xp.average(m), xp.average(pixels, 1, pixels[0] | 1)
    xp.average(m, weights=abs(m)), xp.average(m, (1, 0), abs(m).T, keepdims=True)
    xp.cov(m), xp.cov(v), xp.cov(m.T, v, rowvar=False, bias=True), xp.cov(m + 1j * v, ddof=2)
    xp.corrcoef(pixels), xp.corrcoef(v), xp.corrcoef(1.7e9 + np.arange(7), v)
    [xp.rot90(m[None], k, (2, 1)) for k in range(-1, 4)]
    xp.flipud(m), xp.fliplr(m), xp.copy(m), xp.ascontiguousarray(m.T), xp.identity(3)
    xp.atleast_1d(v[0]), xp.atleast_2d(v), xp.column_stack([v, m.T]), xp.kron(m[:2], small)
    xp.r_[0, v, 1:3, 0:1:3j], xp.r_[1, 2], xp.r_[m, m], xp.r_[small, 0.5], xp.c_[m.T, small]
    xp.partition(m, 2)[:, 2], xp.argpartition(m, (1, -1), 0)[1], xp.partition(m, 9, None)[9]
    [xp.digitize(small, e, r) for e in ([-1, 1, 2.5], [7, 1, 0]) for r in (False, True)]
    xp.select([m > 2, v > 0], [m, 1], -1), xp.select([m > 2, m > 0], [3, 1])
    xp.select([m > 2, m > 0], [pixels, ~pixels]) + 200
    xp.std(stamps), xp.var(stamps.astype("uint32") * 2, ddof=1)
    xp.clip(m, a_min=0, a_max=1), xp.clip(m, 0, a_max=None)
    xp.vander(v, 3), xp.vander(small, 4, True), xp.polyval([2, 0, -1], m), xp.polyval(v[:2], 3)
    xp.polyfit(rising, v, 2), xp.polyfit(rising, m.T, 1, w=abs(v)), xp.polyfit(small, v, 0)
    [xp.correlate(v[:k], m[0, :n], "same") for k in (3, 4, 7) for n in (3, 4, 6)]
    xp.correlate(v, v[:3] * 1j), xp.correlate(small[:3], small, "full")
    xp.trapezoid(m, dx=0.5, axis=0), xp.trapezoid(v, stamps), xp.trapezoid(m, m * m)
    xp.trapezoid(m.T, 1.7e9 + np.arange(7) ** 2 / 8, axis=0), xp.trapezoid(v[:1])
    xp.unwrap(m * 2), xp.unwrap(m, 5, axis=0), xp.unwrap(xp.arange(9) * 5 % 8, period=8)
    xp.unwrap(holes), xp.unwrap([0, 2, 0, 6], period=4), xp.unwrap(v[:1])
    xp.sinc(m), xp.sinc(small)
"""
READ_BACK = ["xp.argwhere(m > 0)", "xp.argwhere(v > 9)", "xp.argwhere(v[0])"]
READ_BACK += ["xp.nanargmax(holes, 0), xp.nanargmin(holes), xp.digitize(m, rising - 9)"]
READ_BACK += ["xp.delete(m, [0, -2], 1), xp.delete(m, slice(3, 30)), xp.delete(v, v > 0)"]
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


def test_interp_is_accurate_beside_either_sample():
    for x, xp, fp in [
        ([-1e-3, 1e-3], [-1e6, 0, 1e6], [-1e6, 0, 1e6]),
        ([0, 5], [-np.inf, 1, np.inf], [0, 1, 2]),
    ]:
        found = gb.interp(*map(np.float32, (x, xp, fp)))
        np.testing.assert_allclose(found, np.interp(x, xp, fp), rtol=1e-6)


@pytest.mark.parametrize("period", [2**32, np.int64(360), 5])
def test_integers_unwrap_exactly(period):
    p = np.int64([0, 2**31 + 1, 2**31 + 5, 3, 2**31 + 3, 3, 2**40 + 3, 2**40 + 183, 2**40 + 3])
    assert_same(gb.unwrap(p, period=period), np.unwrap(p, period=period))


def test_a_gradient_takes_only_real_spacings():
    for spacing in ([0, 1j, 3], list("abc"), None, [[1], [1, 2]]):
        with pytest.raises(gb.ArgumentError):
            gb.gradient([1, 4, 9], spacing)


def test_fill_diagonal_writes_in_place():
    expected = sample((3, 5))
    x = gb.asarray(expected)
    gb.fill_diagonal(x, [1, 2, 3])
    np.fill_diagonal(expected, [1, 2, 3])
    assert_same(x, expected)


@pytest.mark.parametrize(
    ("x", "degree"), [(np.arange(1990, 2030), 2), (1.7e9 + np.arange(40) / 4, 1)]
)
def test_a_fit_far_from_zero(x, degree):
    y = np.linspace(1, 3, 40) ** 2 + sample(40) / 9
    expected = np.polynomial.Polynomial.fit(x, y, degree).convert().coef[::-1]
    assert_close(gb.polyfit(x, y, degree), expected)


def test_what_reads_no_elements_works_within_record():
    def function(x):
        with gb.errstate(divide="ignore"):
            assert gb.issubdtype(x.dtype, gb.floating)
            return gb.shape(x), gb.ndim(x), gb.size(x)

    assert gb.record(function, x := gb.ones((2, 3)))(x) == ((2, 3), 2, 6)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("gb.nanargmax(holes, 1)", "only NaN"),
        ("gb.average(m, 0, v)", "weights has shape"),
        ("gb.cov(m, v[:3])", "as many observations"),
        ("gb.partition(v, 7)", "only 7"),
        ("gb.digitize(v, [1, 3, 2])", "neither rises nor falls"),
        ("gb.select([v > 0], [])", "give as many"),
        ("gb.polyfit(v, v, 7)", "from 0 to 6"),
        ("gb.trapezoid(v, v[:2])", "does not suit"),
        ("gb.fill_diagonal(m, 0)", "writes to a tensor"),
        ("gb.clip(v, 0, a_min=1)", "each bound once"),
        ("gb.delete(v, 7)", "out of range"),
        ("gb.delete(v, True)", "the mask has shape"),
        ("gb.delete(v, None)", "a slice or a mask"),
        ("gb.r_['1', v]", "no directives"),
    ],
)
def test_shorthands_refuse(expression, message):
    with pytest.raises(gb.ArgumentError, match=message):
        eval(expression, {"gb": gb, **OPERANDS})


def test_array_equal_can_match_nan():
    assert gb.array_equal(HOLES, HOLES, equal_nan=True) and not gb.array_equal(HOLES, HOLES)
    assert not gb.array_equal(HOLES, HOLES[::-1], equal_nan=True)
