"""Turn a rising tone in noise into a log-mel spectrogram, with NumPy and then on the device.

python examples/mel_spectrogram.py
"""

import numpy as np

import gles_backend as gb

RATE, FRAME, HOP, BANDS = 16_000, 400, 160, 40  # frames of 25 ms, every 10 ms


def mel_filters(xp):
    """A triangle for each band, over the frequencies of a frame's spectrum."""
    mels = xp.linspace(0, 2595 * np.log10(1 + RATE / 2 / 700), BANDS + 2)
    corners = 700 * (10 ** (mels / 2595) - 1)
    hertz = xp.fft.rfftfreq(FRAME, 1 / RATE)[:, None]
    rising = (hertz - corners[:-2]) / (corners[1:-1] - corners[:-2])
    falling = (corners[2:] - hertz) / (corners[2:] - corners[1:-1])
    return xp.minimum(rising, falling).clip(0, None)


def spectrogram(xp, sound):
    """In decibels, as (frames, bands)."""
    emphasized = xp.append(sound[0], sound[1:] - 0.97 * sound[:-1])
    padded = xp.pad(emphasized, FRAME // 2, mode="reflect")
    frames = xp.lib.stride_tricks.sliding_window_view(padded, FRAME)[::HOP]
    power = xp.absolute(xp.fft.rfft(frames * xp.hanning(FRAME))) ** 2
    return 10 * xp.log10(power @ mel_filters(xp) + 1e-6)


def main(xp, seconds=2):
    time = np.arange(seconds * RATE) / RATE
    noise = 0.05 * np.random.default_rng(0).standard_normal(time.size)
    sound = np.sin(2 * np.pi * (200 + 1500 * time) * time) + noise
    return spectrogram(xp, xp.asarray(sound, xp.float32))


if __name__ == "__main__":
    for xp in (np, gb):
        levels = main(xp)
        print(f"{xp.__name__}: {levels.shape}, loudest bands {levels.argmax(1)[::40].tolist()}")
