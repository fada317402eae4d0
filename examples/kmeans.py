"""Cluster points by k-means, with NumPy and then on the device.

python examples/kmeans.py
"""

import numpy as np

import gles_backend as gb


def kmeans(xp, points, k, steps=10):
    centres = points[:: len(points) // k][:k]
    for _ in range(steps):
        distances = ((points[:, None] - centres) ** 2).sum(axis=-1)
        labels = distances.argmin(axis=1)
        counts = xp.bincount(labels, minlength=k)
        sums = xp.stack([xp.bincount(labels, column, k) for column in points.T], axis=1)
        centres = xp.where(counts[:, None] > 0, sums / counts[:, None].clip(1, None), centres)
    return centres[xp.argsort(centres[:, 0])]


def main(xp):
    rng = np.random.default_rng(0)
    middles = np.repeat([[-4, 0], [0, 3], [5, -1]], 2000, axis=0)
    return kmeans(xp, xp.asarray(rng.normal(middles), xp.float32), k=3)


if __name__ == "__main__":
    for xp in (np, gb):
        print(xp.__name__, np.asarray(main(xp)).round(2), sep="\n")
