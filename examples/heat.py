"""Let a hot disc cool by a five-point stencil, with NumPy and then on the device.

python examples/heat.py
"""

import numpy as np

import gles_backend as gb


def step(xp, heat, rate=0.2):
    around = xp.pad(heat, 1, mode="edge")  # no heat leaves the plate
    neighbours = around[:-2, 1:-1] + around[2:, 1:-1] + around[1:-1, :-2] + around[1:-1, 2:]
    return heat + rate * (neighbours - 4 * heat)


def main(xp, side=128, steps=200):
    x, y = xp.meshgrid(xp.linspace(-1, 1, side), xp.linspace(-1, 1, side))
    heat = xp.zeros((side, side), xp.float32)
    heat[xp.hypot(x - 0.3, y) < 0.2] = 100
    for _ in range(steps):
        heat = step(xp, heat)
    return heat


if __name__ == "__main__":
    for xp in (np, gb):
        heat = main(xp)
        print(f"{xp.__name__}: hottest {heat.max():.2f}, mean {heat.mean():.3f}")
