"""Results whose length depends on data, and random numbers."""

import numpy as np
import pytest

import gles_backend as gb
from tests.onnx.support import agree, build
from tests.support import assert_same, sample


@pytest.mark.parametrize("x", [sample((3, 5, 7)).clip(0), np.zeros((2, 3), bool), sample((0, 2))])
def test_nonzero_and_what_follows(x):
    body = "y = NonZero (x) t = Transpose (y) z = GatherND (x, t) n = Shape (t)"
    agree(body if x.size else "y = NonZero (x) z = Neg (y) n = Shape (y)", {"x": x}, "y z n")


def test_compress():
    feeds = {"x": sample((3, 5)), "c": np.array([1, 0, 1, 1], bool)}
    agree("y = Compress <axis = -1> (x, c) z = Compress (x, c)", feeds, "y z")
    with pytest.raises(IndexError, match="past the end"):
        gb.onnx.Session(build("y = Compress <axis = 0> (x, c)", feeds)).run(None, feeds)


@pytest.mark.slow
@pytest.mark.parametrize("options", ["<sorted = 0>", "<axis = 1>"])
def test_unique(options, rng):
    x = rng.integers(-2, 2, (2, 40, 1)).astype("float32")
    agree(f"y, i, v, c = Unique {options} (x)", {"x": x}, "y i v c")


@pytest.mark.parametrize(("centred", "most", "least"), [(0, 2**63 - 1, ", s"), (1, 150, "")])
def test_suppression_across_blocks(centred, most, least, rng):
    corners, sides = rng.uniform(0, 60, (2, 2, 700, 2)) / [[[[1]]], [[[5]]]]
    boxes = np.concatenate([corners, sides if centred else corners + sides - 4], -1)
    feeds = {"b": boxes.astype("f"), "c": rng.integers(0, 300, (2, 3, 700)).astype("f")}
    numbers = {"m": np.int64([most]), "o": np.float32([0.2]), "s": np.float32([30])}
    agree(
        f"y = NonMaxSuppression <center_point_box = {centred}> (b, c, m, o{least})",
        feeds,
        **numbers,
    )


def test_a_seed_repeats_between_sessions_and_moves_on_within_one():
    feeds = {"x": sample((100, 100))}
    body = """y = RandomNormalLike <seed = 3.0, mean = 5.0, scale = 2.0> (x)
        z = RandomUniform <shape = [9000], low = -1.0, high = 3.0> ()"""
    first, second = (gb.onnx.Session(build(body, feeds, "y z")) for _ in range(2))
    (y, z), (same, other), (later, _) = (s.run(None, feeds) for s in (first, second, first))
    assert_same(y, same)
    assert (y != later).mean() > 0.99 and (z != other).mean() > 0.99
    assert abs(y.mean() - 5) < 0.1 and abs(y.std() - 2) < 0.1
    assert -1 <= z.min() < -0.9 and 2.9 < z.max() <= 3
