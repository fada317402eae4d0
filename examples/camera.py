"""Develop a raw Bayer frame into 8-bit RGB, with NumPy and then on the device.

python examples/camera.py
"""

import numpy as np

import gles_backend as gb

BLACK, WHITE = 64, 1023  # of the sensor's ten bits
TO_SRGB = [[1.6, -0.4, -0.2], [-0.3, 1.5, -0.2], [0.0, -0.5, 1.5]]


def develop(xp, raw):
    light = (raw.astype(xp.float32) - BLACK).clip(0, None) / (WHITE - BLACK)
    green = (light[::2, 1::2] + light[1::2, ::2]) / 2
    rgb = xp.stack([light[::2, ::2], green, light[1::2, 1::2]], axis=-1)

    means = rgb.mean(axis=(0, 1))  # the scene is grey on average
    rgb = xp.einsum("hwc,dc->hwd", rgb * (means[1] / means), xp.array(TO_SRGB, xp.float32))

    counts, edges = xp.histogram(green, 256, (0, 1))  # expose for all but the brightest 1%
    rgb /= edges[1 + xp.searchsorted(counts.cumsum(), 0.99 * green.size)]

    curve = (255 * xp.linspace(0, 1, 65536) ** (1 / 2.2)).round().astype(xp.uint8)
    return curve[(rgb.clip(0, 1) * 65535).astype(xp.int32)]


def main(xp):
    y, x = np.mgrid[:480, :640]
    scene = (1.1 + np.sin(x / 50) * np.cos(y / 70)) * np.tile([[150, 300], [300, 200]], (240, 320))
    return develop(xp, xp.asarray(BLACK + np.random.default_rng(0).poisson(scene), xp.uint16))


if __name__ == "__main__":
    for xp in (np, gb):
        image = main(xp)
        print(f"{xp.__name__}: {image.shape}, mean {image.mean():.2f}")
