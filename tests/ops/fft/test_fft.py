"""gb.fft against NumPy's transforms in float64."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from gles_backend.ops.fft.passes import passes_for
from gles_backend.runtime.family import ADRENO, MALI, NVIDIA, choose_family
from tests.support import assert_close, assert_same, sample
from tests.views import views

ALONG_ONE = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
OF_REALS = ("rfft", "ihfft", "rfft2", "rfftn")


def signal(name, shape):
    real = sample(shape)
    return real if name in OF_REALS else real + 1j * sample(shape, seed=1)


def check(name, x, *arguments, tensor=None, **options):
    """The error of each transform is a few roundings of its own size, whatever its length."""
    found = getattr(gb.fft, name)(x if tensor is None else tensor, *arguments, **options).numpy()
    wide = x.astype(complex if x.dtype.kind == "c" else float)
    expected = getattr(np.fft, name)(wide, *arguments, **options)
    assert found.shape == expected.shape
    assert found.dtype == (np.complex64 if expected.dtype.kind == "c" else np.float32)
    axis = options.get("axis", -1) if name in ALONG_ONE else None
    error, size = (np.linalg.norm(each, axis=axis) for each in (found - expected, expected))
    assert (error <= 4e-7 * np.maximum(size, np.median(size))).all(), (error / size).max()


def test_each_path(each_kind):
    """Several stages, several passes, an odd radix, a chirp, and both halves."""
    check("fft", signal("fft", (3, 1024)))
    check("rfft", signal("rfft", (5, 80)))
    check("irfft", signal("irfft", (5, 41)))
    check("irfft", signal("irfft", (12, 3)), 23, axis=0)


@pytest.mark.slow
@pytest.mark.parametrize("length", [12, 90, 512, 8192])
def test_real_signals_in_pairs(pretending, length):
    with pretending("gpu"):
        for name in ("rfft", "ihfft", "irfft", "hfft"):
            check(name, signal(name, (3, length)), length)
        check("irfft", signal("irfft", (3, 4)), length)
        check("rfft", x := sample((length, 3)).T.copy(), tensor=gb.asarray(x[::-1])[::-1])
        assert not gb.fft.rfft(x).numpy()[:, [0, -1]].imag.any()


@pytest.mark.slow
@pytest.mark.parametrize("length", [1, 2, 3, 7, 16, 30, 143, 243, 400, 4096, 6000, 1009, 1 << 15])
def test_lengths(each_kind, length):
    check("fft", signal("fft", (3, length)))


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ALONG_ONE)
def test_every_short_length(each_kind, name):
    for length in range(1, 70):
        check(name, signal(name, (7, 40)), length)


@pytest.mark.parametrize("length", [1 << 20, pytest.param(1_000_003, marks=pytest.mark.slow)])
def test_long_transforms_stay_accurate(length):
    check("fft", signal("fft", length))


def test_a_pure_tone_leaks_only_roundings():
    length = 1 << 16
    spectrum = abs(gb.fft.fft(np.exp(2j * np.pi * 12345 / length * np.arange(length))).numpy())
    assert spectrum[12345] == pytest.approx(length, rel=3e-7)
    assert np.delete(spectrum, 12345).max() < 1e-7 * length


@pytest.mark.parametrize("name", ALONG_ONE)
def test_norms_and_lengths(name):
    x = signal(name, (2, 9))
    for n, norm in [(None, None), (8, "ortho"), (32, "forward"), (17, "backward")]:
        check(name, x, n, norm=norm)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_several_axes(name):
    x = signal(name, (4, 3, 8))
    check(name + "2", x)
    check(name + "n", x, norm="ortho")
    check(name + "n", x, s=(4, -1), axes=(1, 0))
    assert getattr(gb.fft, name + "n")(x, (2, 4)).shape[:2] == (4, 2)


@pytest.mark.slow
@settings(max_examples=25)
@given(data=st.data())
def test_any_view_on_any_device(pretending, data):
    name = data.draw(st.sampled_from(ALONG_ONE))
    shape = data.draw(st.lists(st.sampled_from([2, 3, 5, 17, 32]), min_size=1, max_size=3))
    shape = (*shape, *data.draw(st.sampled_from([(), (2,), (1, 3)])))
    view, axis = data.draw(views(shape)), data.draw(st.integers(-len(shape), len(shape) - 1))
    base, n = signal(name, view.size), data.draw(st.sampled_from([16, 19, 64]))
    with pretending(*data.draw(st.sampled_from([("software",), ("gpu",), ("small gpu", 8192)]))):
        check(name, view.of(base), n, axis=axis, tensor=view.of(gb.asarray(base)))


def test_columns_and_batches_past_a_binding(pretending):
    with pretending("software", 4096):
        check("fft", signal("fft", (64, 40)), axis=0)
        check("rfft", signal("rfft", (50, 67)))
        with pytest.raises(gb.LimitError, match="length 257"):
            gb.fft.fft(gb.zeros(257))


def test_other_dtypes_and_empty_batches():
    for dtype in ("float16", "int16", "bool"):
        check("rfft", sample(16, dtype))
    assert gb.fft.rfft(gb.zeros((0, 8))).shape == (0, 5)
    assert_same(gb.fft.fft(gb.zeros(0), 2), np.zeros(2, np.complex64))
    check("fft", np.broadcast_to(sample(16), (3, 16)), tensor=gb.broadcast_to(sample(16), (3, 16)))


@pytest.mark.parametrize("length", [16, 34])
def test_terms_that_are_real(length):
    """They come out with no imaginary part, and whatever one goes in is ignored."""
    half = gb.fft.rfft(sample(length)).numpy()
    assert not half[[0, -1]].imag.any()
    half.imag[[0, -1]] = np.nan
    assert_close(gb.fft.irfft(half), sample(length), atol=2e-6)


def test_nan_stays_in_its_transform(each_kind):
    x = sample((5, 80))
    x[2, 7] = np.nan
    assert np.isnan(gb.fft.rfft(x).numpy()).all(1).tolist() == [False, False, True, False, False]
    assert np.isfinite(gb.fft.rfft(x).numpy()[[0, 1, 3, 4]]).all()


def test_under_jit_and_record():
    def smooth(x):
        return gb.fft.irfft(gb.fft.rfft(x + 1) * gb.exp(-gb.fft.rfftfreq(17)), 17) * 2

    program = gb.record(smooth, gb.zeros((2, 17)))
    for seed in range(2):
        x = sample((2, 17), seed=seed)
        expected = np.fft.irfft(np.fft.rfft(x + 1.0) * np.exp(-np.fft.rfftfreq(17)), 17) * 2
        for function in (program, gb.jit(smooth)):
            assert_close(function(gb.asarray(x)), expected, atol=1e-5)


@pytest.mark.parametrize("family", [NVIDIA, ADRENO, MALI])
def test_every_pass_fits_the_minimum_limits(family):
    device = gb.Device(limits="minimum")
    choose_family(device, family)
    for length in [*range(1, 3000), 3**15, 5**10, 7**8, 1 << 24]:
        if (passes := passes_for(length, device, by_columns=length % 3 == 1)) is not None:
            assert np.prod([each.length for each in passes]) == length
            for each in passes:
                lines = each.group_lines(by_columns=True)
                assert 0 < lines * each.threads <= 128 and 8 * lines * each.pitch <= 16384
    device.close()


@pytest.mark.parametrize("n", [1, 8, 9])
def test_frequencies_and_shifts(n):
    for name in ("fftfreq", "rfftfreq"):
        expected = getattr(np.fft, name)(n, 1 / 44100).astype(np.float32)
        assert_same(getattr(gb.fft, name)(n, d=1 / 44100), expected)
    x = sample((n, 3))
    for name in ("fftshift", "ifftshift"):
        for axes in (None, 0, (-1,)):
            assert_same(getattr(gb.fft, name)(x, axes=axes), getattr(np.fft, name)(x, axes))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: gb.fft.fft(x, 0), "at least 1 point"),
        (lambda x: gb.fft.fft(x, 2.0), "give an integer"),
        (lambda x: gb.fft.irfft(x[:, :1]), "at least 1 point"),
        (lambda x: gb.fft.fft(x, axis=2), "axis"),
        (lambda x: gb.fft.fft(x[0, 0]), "axis"),
        (lambda x: gb.fft.fft(x, norm="both"), "ortho"),
        (lambda x: gb.fft.rfft(x.astype("complex64")), "takes real numbers"),
        (lambda x: gb.fft.fftn(x, (2, 2), (0,)), "a length for each axis"),
        (lambda x: gb.fft.rfftn(x, axes=()), "at least one axis"),
        (lambda x: gb.fft.fftfreq(0), "at least 1 point"),
        (lambda x: gb.fft.fftfreq(4, dtype="int32"), "float32"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call(gb.zeros((2, 4)))
