"""Random programs give the same bits whether they are jitted or not.

Only the order of a float sum may differ, so the sums here are of small whole numbers.
"""

import random
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from gles_backend.runtime import family
from tests.support import DTYPES, sample

SHAPES = [(4, 8), (6, 6), (2, 3, 4), (5, 7), (24,), (2, 4, 8), (3, 12), (9, 3), (2, 5, 2)]
BORDERS = "constant edge reflect symmetric wrap".split()
BINARY = "add subtract multiply divide maximum minimum less equal floor_divide logical_and".split()
UNARY = "abs negative sqrt floor sign square isnan exp".split()


def view(x, pick):
    axis = pick.randrange(max(x.ndim, 1))
    before = (slice(None),) * axis
    choices = [
        lambda: x.T,
        lambda: x.reshape(-1),
        lambda: x.reshape(pick.choice([2, 3, 4]), -1),
        lambda: x[(*before, slice(1, None))],
        lambda: x[(*before, slice(None, -1))],
        lambda: x[(*before, slice(pick.randrange(2), None, 2))],
        lambda: x[(*before, slice(None, None, -1))],
        lambda: x[(*before, pick.randrange(2))],
        lambda: x[(*before, slice(1))],
        lambda: x[..., None],
        lambda: x.view(pick.choice(["uint8", "int16"])) if x.dtype.kind in "iu" else x,
    ]
    return pick.choice(choices)()


def partner(x, values, pick):
    """A value that goes with `x`, if some view of one does."""
    for _ in range(8):
        other = pick.choice(values)
        try:
            other = view(other, pick) if pick.random() < 0.4 else other
            if np.broadcast_shapes(x.shape, other.shape) == x.shape:
                return other
        except (ValueError, IndexError):
            continue
    return x


def whole(x):
    return gb.where(gb.isnan(x), 0, x).clip(0, 3).astype("int8").astype("float32")


def stencil(x, pick):
    """Two windows of a padded tensor. The border may be wider than the tensor."""
    pads = [(pick.randrange(4), pick.randrange(3)) for _ in x.shape]
    mode = pick.choice(BORDERS)
    padded = gb.pad(x, pads or 0, mode, constant_values=int(mode == "constant"))
    starts = ([pick.randint(0, sum(pair)) for pair in pads] for _ in range(2))
    windows = [tuple(slice(a, a + n) for a, n in zip(at, x.shape, strict=True)) for at in starts]
    return gb.maximum(padded[windows[0]], padded[windows[1]])


def pairs(x, y, pick):
    """All pairs of rows, reduced along the rows and then among the pairs."""
    a, b = (whole(own).reshape(-1, x.shape[-1] if x.ndim else 1)[:9] for own in (x, y))
    apart, axis = a[:, None] - b, pick.randrange(2)
    distances = (apart * apart).sum(-1)
    choices = [
        lambda: distances.argmin(axis),
        lambda: distances.max(axis) + 1,
        lambda: (distances < 5).sum(axis),
        lambda: (apart * distances[..., None].clip(0, 9)).sum(axis),
    ]
    return pick.choice(choices)()


def channels(x, pick):
    parts = gb.unstack(x, axis=-1)[:4]
    return gb.stack([pick.choice(parts) * pick.choice(parts) for _ in parts], -1)


def step(values, numbers, pick):
    x = pick.choice(values[-3:] if pick.random() < 0.6 else values)
    y, number = partner(x, values, pick), pick.choice(numbers)
    axis, keeps = pick.choice([-1, -1, 0, None]), pick.random() < 0.7
    choices = [
        (6, lambda: getattr(gb, pick.choice(BINARY))(x, y)),
        (3, lambda: getattr(gb, pick.choice(BINARY))(x, number * 2 - 1)),
        (2, lambda: getattr(gb, pick.choice(UNARY))(x)),
        (5, lambda: view(x, pick)),
        (2, lambda: x.astype(pick.choice(DTYPES))),
        (1, lambda: gb.add(x, y, overflow="saturate")),
        (1, lambda: gb.activation(x, "leaky_relu")),
        (1, lambda: gb.where(x > y, y, number)),
        (1, lambda: x[1:] - x[:-1]),
        (1, lambda: x.copy()),
        (1, lambda: gb.full_like(x, 3)),
        (2, lambda: gb.stack([x, gb.broadcast_to(y, x.shape), x * 2], pick.choice([0, -1]))),
        (1, lambda: gb.concatenate([x, x[1:] + 1])),
        (1, lambda: gb.repeat(x, 2, axis)),
        (1, lambda: gb.roll(x, 1, axis)),
        (2, lambda: gb.roll(gb.roll(x, pick.randint(-2, 2), axis), 3, -1) * y),
        (2, lambda: stencil(x, pick)),
        (2, lambda: pairs(x, y, pick)),
        (2, lambda: channels(x, pick)),
        (1, lambda: whole(x).sum(axis) - whole(x).min(axis)),
        (2, lambda: x.__setitem__(..., y)),
        (1, lambda: view(x, pick).__setitem__(..., 1)),
        (1, lambda: x.__setitem__(slice(1, None), x[:-1] * 2)),
        (2, lambda: x.__iadd__(y)),
        (1, lambda: x.max(axis, keepdims=keeps)),
        (2, lambda: x - x.min(-1, keepdims=True)),
        (1, lambda: x * whole(x).sum(axis, keepdims=True)),
        (1, lambda: x.argmax(axis)),
        (1, lambda: gb.minimum(x, y).argmin(axis)),
        (2, lambda: whole(x) @ whole(y if y.shape == x.shape else x).T + number),
        (1, lambda: gb.cumsum(x.astype("uint8"), axis)),
        (1, lambda: x[(gb.arange(3) + number).astype("int32") % len(x)]),
    ]
    (chosen,) = pick.choices([action for _, action in choices], [weight for weight, _ in choices])
    return chosen()


def program(seed, length):
    def run(*arguments):
        pick, values = random.Random(seed), list(arguments[:-2])
        for _ in range(length):
            try:
                value = step(values, arguments[-2:], pick)
            except (gb.ArgumentError, TypeError):
                continue
            if value is not None and 0 < value.size < 2000:
                values.append(value)
        return [values[-1], *pick.sample(values, pick.randrange(3))]

    return run


def arguments(seed, call):
    pick = random.Random(seed)
    shape = pick.choice(SHAPES)
    arrays = [
        sample(shape, pick.choice(["float32"] * 6 + DTYPES), seed + call + n) for n in range(3)
    ]
    if arrays[0].dtype.kind == "f":
        arrays[0].flat[:4] = np.nan, np.inf, -0.0, -np.inf
    tensors = [gb.asarray(array, padding=int(pick.random() < 0.1)) for array in arrays]
    if pick.random() < 0.3:
        tensors[2] = pick.choice([tensors[1], tensors[1][::-1]])
    return [*tensors, 1.5 + call, 2 + call]


def check(seed, length):
    eager = program(seed, length)
    jitted = gb.jit(eager)
    for call in range(2):
        expected, actual = arguments(seed, call), arguments(seed, call)
        expected[3:], actual[3:] = eager(*expected), jitted(*actual)
        for got, wanted in zip(actual, expected, strict=True):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                got, wanted = got.numpy(), wanted.numpy()
            np.testing.assert_array_equal(got, wanted, strict=True)


@settings(max_examples=4)
@given(st.integers(0, 2**30))
def test_a_few(seed):
    check(seed, 6)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_seeded(seed):
    """CI runs these with llvmpipe's optimizer on, and on a second driver."""
    check(seed, 6 + seed % 16)


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", [None, family.NVIDIA, family.MALI], ids=["own", "nvidia", "mali"])
def test_many(kind):
    @settings(max_examples=60)
    @given(st.integers(0, 2**30), st.integers(4, 24))
    def sweep(seed, length):
        check(seed, length)

    with gb.Device(limits="minimum" if kind is family.MALI else None) as device:
        family.choose_family(device, kind or family.family_of(device))
        sweep()
    device.close()
