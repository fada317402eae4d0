"""DFT, STFT and MelWeightMatrix, against ONNX Runtime and NumPy."""

import numpy as np
import pytest

import gles_backend as gb
from tests.onnx.support import agree, assert_near, build, parse
from tests.support import sample


@pytest.mark.parametrize(
    ("parts", "options"), [(1, "onesided = 1"), (1, "inverse = 0"), (2, "inverse = 1")]
)
def test_dft(parts, options):
    feeds, n = {"x": sample((2, 10, 3, parts))}, np.int64(16)
    agree(f"y = DFT <{options}> (x, n)", feeds, opset=17, n=n)
    agree(f"y = DFT <{options}> (x, n)", feeds, opset=20, n=n)
    agree(f"y = DFT <{options}> (x, , axis)", feeds, opset=20, axis=np.int64(-4))


def test_pairs_that_lie_apart():
    body = "t = Transpose <perm = [1, 2, 0]> (x) y = DFT (t)"
    agree(body, {"x": sample((2, 3, 8))})


@pytest.mark.parametrize(("last", "onesided"), [((1,), 1), ((1,), 0), ((2,), 0)])
def test_stft(last, onesided):
    feeds, sizes = {"x": sample((2, 100, *last))}, {"step": np.int64(6), "n": np.int64(16)}
    agree(f"y = STFT <onesided = {onesided}> (x, step, , n)", feeds, **sizes)
    if last == (1,):
        agree(f"w = HannWindow (n) y = STFT <onesided = {onesided}> (x, step, w)", feeds, **sizes)


def test_signals_of_any_length():
    window = np.hanning(20).astype(np.float32)
    text = "(float[b, n] x) => (float[b, f, 11, 2] y) { y = STFT (x, step, window) }"
    session = gb.onnx.Session(parse(text, step=np.int64(8), window=window))
    for shape in [(1, 20), (2, 99), (2, 131), (3, 400), (3, 407)]:
        x = sample(shape)
        frames = np.lib.stride_tricks.sliding_window_view(x, 20, 1)[:, ::8]
        expected = np.fft.rfft(frames * window)[..., None].view(np.float32)
        assert_near(session.run(None, {"x": x})[0], expected)


@pytest.mark.parametrize(("bands", "n", "low"), [(8, 16, 0), (80, 400, 0), (40, 512, 125)])
def test_mel_weights(bands, n, low):
    sizes = {"bands": np.int64(bands), "n": np.int64(n), "rate": np.int64(16000)}
    edges = {"low": np.float32(low), "high": np.float32(7600)}
    body = "w = MelWeightMatrix (bands, n, rate, low, high) y = Mul (w, x)"
    agree(body, {"x": np.ones(1, np.float32)}, **sizes, **edges)


def test_a_frame_longer_than_the_signal():
    feeds = {"x": sample((1, 8, 1))}
    model = build("y = STFT (x, step, , n)", feeds, step=np.int64(1), n=np.int64(16))
    with pytest.raises(gb.ArgumentError):
        gb.onnx.Session(model).run(None, feeds)
