"""The correct shaders of corpus/, each with its arguments and what NumPy makes of them."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view as windows

import gles_backend as gb

FOLDER = Path(__file__).with_suffix("")
CASES = {}


class Case(NamedTuple):
    """`expected` holds the outputs. One that is no argument too starts as zeros."""

    global_size: object
    arguments: dict
    expected: dict

    def run(self, text, check):
        tensors = {name: np.zeros_like(array) for name, array in self.expected.items()}
        tensors.update({k: np.copy(v) if k in tensors else v for k, v in self.arguments.items()})
        gb.Kernel.from_source(text, check=check).run(tensors, global_size=self.global_size)
        return {name: tensors[name] for name in self.expected}


def case(make):
    def narrow(values):
        arrays = {name: np.asarray(value) for name, value in values.items()}
        types = {"f": "float32", "i": "uint32", "u": "uint32", "b": "uint32"}
        return {name: array.astype(types[array.dtype.kind], "C") for name, array in arrays.items()}

    @functools.cache
    def made():
        size, arguments, expected = make(np.random.default_rng(1))
        return Case(size, narrow(arguments), narrow(expected))

    CASES[make.__name__] = made


def text_of(name):
    return (FOLDER / f"{name}.cs").read_text()


@case
def tree_sum(rng):
    x = rng.random(100)
    return 128, {"x": x}, {"sums": np.pad(x, (0, 28)).reshape(-1, 32).sum(1)}


@case
def last_group_sum(rng):
    x = rng.integers(0, 99, 160)
    return 160, {"x": x}, {"total": x.sum(), "ticket": 0, "partial": x.reshape(-1, 16).sum(1)}


@case
def argmax(rng):
    x = rng.random((3, 50))
    return 48, {"x": x, "width": 50}, {"best": x.argmax(1)}


@case
def dot_product(rng):
    a, b = rng.random((2, 200))
    return 64, {"a": a, "b": b}, {"total": np.array([a @ b])}


@case
def scan_hillis_steele(rng):
    x = rng.integers(0, 9, (2, 32))
    return 64, {"x": x}, {"y": x.cumsum(1)}


@case
def scan_blelloch(rng):
    x = rng.integers(0, 9, (2, 64))
    return 64, {"x": x}, {"y": x.cumsum(1) - x}


@case
def segmented_scan(rng):
    x, heads = rng.integers(0, 9, 32), rng.random(32) < 0.2
    parts = np.split(x, np.flatnonzero(heads))
    return 32, {"x": x, "heads": heads}, {"y": np.concatenate([p.cumsum() for p in parts])}


@case
def compact(rng):
    x = rng.normal(size=32)
    kept = x[x > 0]
    return 32, {"x": x}, {"kept": np.pad(kept, (0, 32 - len(kept))), "count": len(kept)}


@case
def bitonic_sort(rng):
    keys = rng.integers(0, 999, (2, 32))
    return 64, {"keys": keys}, {"keys": np.sort(keys)}


@case
def odd_even_sort(rng):
    keys = rng.random(32)
    return 16, {"keys": keys}, {"keys": np.sort(keys)}


@case
def radix_sort(rng):
    keys = rng.integers(0, 16, 32)
    return 32, {"keys": keys}, {"keys": np.sort(keys)}


@case
def merge_sort(rng):
    keys = rng.permutation(99)[:32]
    return 32, {"keys": keys}, {"keys": np.sort(keys)}


@case
def histogram(rng):
    x = rng.integers(0, 16, 150)
    return 64, {"x": x}, {"counts": np.bincount(x, minlength=16)}


@case
def float_bins(rng):
    x, bins = rng.integers(0, 99, 32) / 4, rng.integers(0, 4, 32)
    return 32, {"x": x, "bins": bins}, {"sums": np.bincount(bins, x, 4)}


@case
def matmul_tiled(rng):
    a, b = rng.random((10, 12)), rng.random((12, 9))
    return (16, 16), {"a": a, "b": b, "size": [10, 9, 12]}, {"c": a @ b}


@case
def matmul_double_buffered(rng):
    a, b = rng.random((2, 16, 16))
    return (8, 16), {"a": a, "b": b}, {"c": a @ b}


@case
def matvec(rng):
    m, v = rng.random((20, 24)), rng.random(24)
    return 32, {"m": m, "v": v}, {"y": m @ v}


@case
def transpose(rng):
    x = rng.random((10, 13))
    return (16, 16), {"x": x, "size": [13, 10]}, {"y": x.T}


@case
def blur_tiled(rng):
    x = rng.random((12, 14))
    y = windows(np.pad(x, 1, "edge"), (3, 3)).mean((2, 3))
    return (16, 16), {"x": x, "size": [14, 12]}, {"y": y}


@case
def convolve(rng):
    x = rng.random(64)
    return 64, {"x": x}, {"y": np.convolve(x, np.array([1, 4, 6, 4, 1]) / 16, "same")}


@case
def median(rng):
    x = rng.random((8, 8))
    return (8, 8), {"x": x}, {"y": np.median(windows(np.pad(x, 1, "edge"), (3, 3)), (2, 3))}


@case
def sobel_image(rng):
    x = rng.random((8, 16))
    near, weights = windows(np.pad(x, 1), (3, 3)), np.outer([1, 2, 1], [-1, 0, 1])
    edges = np.hypot((near * weights).sum((2, 3)), (near * weights.T).sum((2, 3)))
    return (16, 8), {"picture": x}, {"edges": edges}


@case
def life(rng):
    cells = board = rng.integers(0, 2, (8, 8))
    for _ in range(3):
        around = windows(np.pad(board, 1, "wrap"), (3, 3)).sum((2, 3)) - board
        board = ((around == 3) | (around == 2) & (board == 1)).astype(int)
    return (8, 8), {"cells": cells, "steps": 3}, {"cells": board}


@case
def jacobi(rng):
    start = heat = rng.random(32)
    for _ in range(4):
        heat = np.r_[heat[0], (heat[:-2] + heat[2:]) / 2, heat[-1]]
    return 32, {"heat": start, "steps": 4}, {"heat": heat}


@case
def fft(rng):
    x = rng.normal(size=(2, 32, 2))
    y = np.fft.fft(x[..., 0] + 1j * x[..., 1])
    return 32, {"x": x}, {"y": np.stack([y.real, y.imag], -1)}


@case
def haar(rng):
    x = rng.random(32)
    y, length = x.copy(), 32
    while length > 1:
        a, b = y[:length:2], y[1:length:2]
        y[:length], length = np.r_[a + b, a - b] / 2, length // 2
    return 16, {"x": x}, {"y": y}


@case
def nbody(rng):
    bodies = rng.random((48, 4))
    apart = bodies[None, :, :3] - bodies[:, None, :3]
    pull = apart * (bodies[:, 3] * ((apart**2).sum(2) + 0.1) ** -1.5)[..., None]
    return 48, {"bodies": bodies}, {"forces": np.pad(pull.sum(1), ((0, 0), (0, 1)))}


@case
def softmax(rng):
    x = rng.normal(size=(3, 40))
    return 48, {"x": x, "width": 40}, {"y": np.exp(x) / np.exp(x).sum(1, keepdims=True)}


@case
def nearest_centre(rng):
    points, centres = rng.random((40, 2)), rng.random((6, 2))
    labels = ((points[:, None] - centres) ** 2).sum(2).argmin(1)
    return 64, {"points": points, "centres": centres}, {"labels": labels}


@case
def shortest_paths(rng):
    start = best = rng.integers(1, 50, (8, 8))
    for k in range(8):
        best = np.minimum(best, best[:, k, None] + best[k])
    return (8, 8), {"distances": start}, {"distances": best}
