"""Align two scans of one object by iterative closest points, with NumPy and then on the device.

python examples/align_points.py
"""

import numpy as np

import gles_backend as gb


def best_motion(xp, source, target):
    """The rotation and shift that move each source point nearest to its target (Kabsch)."""
    source_centre, target_centre = source.mean(axis=0), target.mean(axis=0)
    u, _, vh = xp.linalg.svd((target - target_centre).T @ (source - source_centre))
    u[:, 2] *= xp.sign(xp.linalg.det(u @ vh))  # a mirror image is no motion
    rotation = u @ vh
    return rotation, target_centre - rotation @ source_centre


def align(xp, source, target, steps=12):
    moved = source
    for _ in range(steps):
        nearest = xp.linalg.norm(moved[:, None] - target, axis=-1).argmin(axis=1)
        rotation, shift = best_motion(xp, source, target[nearest])
        moved = source @ rotation.T + shift
    return xp.concatenate([rotation, shift[:, None]], axis=1)


def main(xp):
    """The second scan is turned by 0.2 radians, shifted, shuffled and noisy."""
    rng = np.random.default_rng(0)
    source = rng.uniform(-1, 1, (300, 3)) * [3, 2, 1]
    cosine, sine = np.cos(0.2), np.sin(0.2)
    rotation = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
    target = rng.permutation(rng.normal(source @ rotation.T + [0.2, -0.1, 0.1], 0.005))
    return align(xp, xp.asarray(source, xp.float32), xp.asarray(target, xp.float32))


if __name__ == "__main__":
    for xp in (np, gb):
        print(xp.__name__, np.asarray(main(xp)).round(3), sep="\n")
