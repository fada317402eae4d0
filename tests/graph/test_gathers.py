"""Pads and rolls are index arithmetic in the kernel that reads them."""

import dataclasses

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.cache import Cache
from gles_backend.gl.device import driver_of
from tests.graph.support import beside_numpy
from tests.support import sample

GRID = sample((7, 10))
MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]


def laplacian(xp, u):
    return sum(xp.roll(u, by, axis) for by in (1, -1) for axis in range(u.ndim)) - 4 * u


def life(xp, cells):
    around = sum(xp.roll(xp.roll(cells, y, 0), x, 1) for y in (-1, 0, 1) for x in (-1, 0, 1))
    return (around == 3) | ((around == 4) & (cells == 1))


def blur(xp, u, mode, **options):
    padded = xp.pad(u, ((2, 1), (1, 3)), mode, **options)
    return padded[3:, :-4] + padded[:-3, 4:] * 2 + padded[2:-1, 1:-3] + padded[1:-2, :3:-1]


def test_a_stencil_of_rolls():
    assert beside_numpy(laplacian, GRID) == 1


def test_rolls_of_rolls_on_bytes():
    assert beside_numpy(life, sample((9, 11), "uint8") & 1) == 1


@pytest.mark.parametrize("mode", MODES)
def test_a_stencil_over_a_pad(mode):
    assert beside_numpy(lambda xp, u: blur(xp, u[::-1], mode), GRID) == 1


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "int32"])
def test_the_border_has_the_bits_of_its_dtype(dtype):
    cells = sample((5, 6), dtype)
    assert beside_numpy(lambda xp, u: blur(xp, u, "constant", constant_values=77), cells) == 1


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_borders_of_every_width(mode):
    """One that is as wide as the tensor folds more than once, and gets a dispatch of its own."""
    for width in range(1, 6):
        count = beside_numpy(lambda xp, u, n=width: xp.pad(u, n, mode) * 2, sample(3))
        assert count == 1 + (width >= 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "count"),
    [
        (lambda xp, u: xp.roll(u, 13) - u, 1),
        (lambda xp, u: xp.roll(u, (2, -3), (0, 1)).T[1::2] * 2, 1),
        (lambda xp, u: xp.roll(xp.pad(u, ((1, 1), (0, 0))), 4, 1) + 1, 1),
        (lambda xp, u: abs(xp.roll(u, 1, 1) - u).max(1), 1),
        (lambda xp, u: xp.stack([xp.roll(u, 1, 0) - u, xp.roll(u, 1, 1) - u]), 1),
        # The source of a pad is stored, and so is the first of two rolls of one axis.
        (lambda xp, u: laplacian(xp, u * 2), 2),
        (lambda xp, u: xp.roll(xp.roll(u, 1, 0), 2, 0) * 2, 3),
    ],
)
def test_neighbours(function, count):
    assert beside_numpy(function, GRID) == count


def assigned(xp, u):
    u += laplacian(xp, u)


def changed_meanwhile(xp, u):
    before = xp.roll(u, 1, 1)
    u *= 2
    return before + u


def written_after(xp, u):
    rolled = xp.roll(u, 1, 0)
    rolled[2] = 5
    return rolled * 2


@pytest.mark.parametrize("function", [assigned, changed_meanwhile, written_after])
def test_writes_to_the_source_or_the_result(function):
    beside_numpy(function, GRID)


@pytest.mark.slow
def test_four_buffers_are_enough(minimum_device):
    assert beside_numpy(laplacian, sample((4, 5, 6))) == 1


@pytest.mark.slow
def test_elements_of_eight_bytes_and_none():
    beside_numpy(laplacian, np.int64([[2**40, 1, -7], [3, 4, -(2**50)]]))
    beside_numpy(laplacian, np.zeros((0, 3), "float32"))
    assert gb.jit(lambda x: gb.roll(x, 1) + 1)(gb.asarray(2.0)).item() == 3


@pytest.mark.slow
def test_a_source_larger_than_a_binding(minimum_device, monkeypatch):
    limits = dataclasses.replace(minimum_device.limits, storage_block_bytes=2560)
    monkeypatch.setattr(minimum_device, "limits", limits)
    monkeypatch.setattr(driver_of(minimum_device), "plans", Cache(64))
    assert beside_numpy(laplacian, sample((40, 33))) > 1
    assert beside_numpy(lambda xp, u: blur(xp, u, "reflect"), sample((40, 33))) > 1
