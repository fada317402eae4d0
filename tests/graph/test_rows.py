"""Row kernels: what fuses with a softmax or a norm, and each way of sharing out the rows."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.runtime import family
from tests.graph.programs import outcome
from tests.networks import agree, reference
from tests.support import assert_close, sample

nn = gb.nn
X, Y = sample((6, 5, 16)), sample((6, 5, 16), seed=1)


def residual(x, y):
    return (total := x + y), nn.layer_norm(total, 16)


def two_readers(x, y):
    return (weights := nn.softmax(x, -1)) * y, weights + 1


@pytest.mark.parametrize(
    ("function", "count"),
    [
        (lambda x, y: nn.softmax(x + y, -1) * y, 1),
        (lambda x, y: nn.log_softmax(x * 2, 1) - y, 1),
        (lambda x, y: x - x.mean((0, 2), keepdims=True), 1),
        (residual, 1),
        (two_readers, 1),
        # A neighbour that cannot join leaves the norm in one piece.
        (lambda x, y: nn.layer_norm(x, 16)[0] * 2, 2),
        (lambda x, y: nn.layer_norm(nn.layer_norm(x, 16) * y, 16), 2),
    ],
)
def test_neighbours(function, count):
    actual, dispatches = outcome(gb.jit(function), [X, Y])
    for got, wanted in zip(actual, outcome(function, [X, Y])[0], strict=True):
        assert_close(got, wanted, atol=2e-6)
    assert len(dispatches) == count


@pytest.mark.slow
@pytest.mark.parametrize("kind", [family.NVIDIA, family.MALI], ids=lambda kind: kind.name)
def test_random_rows_and_columns(kind, open_device, rng):
    with open_device(limits="native") as device:
        family.choose_family(device, kind)
        for _ in range(12):
            length = int(2 ** rng.uniform(1, 16)) * int(rng.choice([1, 4]))
            count = int(rng.choice([3, 9, 1 + 500_000 // length]))
            x = 3 * sample((count, length), rng.choice(["float16", "float32"]))
            agree("softmax", x, 1)
            agree("log_softmax", np.ascontiguousarray(x.T), 0, atol=1e-15)
            weight, tensor = sample(length, x.dtype, 1), gb.asarray(x)
            nn.layer_norm(tensor, length, weight, eps=0.1, out=tensor)
            assert_close(tensor, reference("layer_norm", x, (length,), weight, eps=0.1), atol=4e-6)
