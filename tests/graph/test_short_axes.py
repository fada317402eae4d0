"""An invocation takes a whole axis of 2 to 4, and a short reduction fuses into a longer one."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.runtime import family
from tests.graph.support import beside_numpy, whole_numbers


def corners(xp, boxes):
    x, y, w, h = (boxes[:, k] for k in range(4))
    return xp.stack([x - w, y - h, x + w, y + h], -1)


def decode(xp, boxes):
    centre, size = boxes[:, :2] * 3, abs(boxes[:, 2:])
    return xp.concatenate([centre - size, centre + size], 1) * boxes


def reflect(xp, points):
    return points - 2 * (points * points[::-1]).sum(-1, keepdims=True)


def chroma(xp, image):
    return image.max(-1) - image.min(-1)


def scale_in_place(xp, points):
    points *= points.max(-1, keepdims=True)


def distances(a, b):
    return ((a[:, None] - b) ** 2).sum(-1)


def forces(xp, bodies, masses):
    apart = bodies - bodies[:, None]
    return (apart * (masses[:, 0] / (1 + (apart * apart).sum(-1)))[..., None]).sum(1)


def k_means(xp, points, centres):
    is_member = distances(points, centres).argmin(1)[:, None] == xp.arange(len(centres))
    return (is_member[..., None] * points[:, None]).sum(0), is_member.sum(0)


PAIRS = {
    "nearest": (lambda xp, a, b: distances(a, b).argmin(1), 1),
    "farthest": (lambda xp, a, b: distances(a, b).argmax(0) * 2, 1),
    "forces": (lambda xp, a, b: forces(xp, a, a), 1),
    "neighbours": (lambda xp, a, b: (distances(a, b) < 30).sum(1), 1),
    "density": (lambda xp, a, b: xp.exp(-0.1 * distances(a, b)).mean(1), 1),
    "both_ways": (lambda xp, a, b: ((d := distances(a, b)).min(0), d.min(1)), 2),
    "k-means": (k_means, None),
}


@pytest.mark.parametrize(
    ("function", "shape", "dtype"),
    [
        (corners, (13, 4), "float32"),
        (reflect, (14, 3), "float32"),
        (chroma, (5, 3, 3), "uint8"),
        (scale_in_place, (7, 2), "int16"),
    ],
)
def test_one_dispatch(function, shape, dtype):
    assert beside_numpy(function, whole_numbers(shape, dtype)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_every_length_of_the_last_vector(dtype, each_family):
    for count in range(4, 8):
        for width in (2, 3, 4):
            points = whole_numbers((count, width), dtype)
            assert beside_numpy(lambda xp, x: x - x.max(-1, keepdims=True), points) == 1
            beside_numpy(lambda xp, x: scale_in_place(xp, x[:-1]), points)
        beside_numpy(decode, whole_numbers((count, 4), dtype))


@pytest.mark.slow
def test_a_short_axis_elsewhere():
    planes = whole_numbers((2, 3, 5, 7))
    assert beside_numpy(lambda xp, x: x * x.mean(1, keepdims=True) + x.min(0), planes) <= 2
    assert beside_numpy(lambda xp, x: x[0] / (1 + abs(x[0]).sum(0)), planes) == 1


def test_a_last_axis_is_read_and_written_as_vectors(open_device):
    with open_device(check=False) as device, gb.profile() as profile:
        family.choose_family(device, family.MALI)
        gb.jit(decode)(gb, gb.asarray(whole_numbers((8, 4))))
    (dispatch,) = profile.dispatches
    assert "#define FUSED_STORES FUSED_STORE_INTERLEAVED" in dispatch.source
    assert dispatch.source.count("FUSED_LOAD_INTERLEAVED(t") == 4


@pytest.mark.parametrize("name", ["nearest", "forces", "neighbours"])
def test_all_pairs(name):
    function, count = PAIRS[name]
    assert beside_numpy(function, whole_numbers((21, 3)), whole_numbers((10, 3), seed=1)) == count


@pytest.mark.slow
@pytest.mark.parametrize("name", PAIRS)
def test_all_pairs_on_each_family(name, each_family):
    function, count = PAIRS[name]
    for rows, others, width in [(70, 301, 2), (260, 12, 3)]:
        a, b = whole_numbers((rows, width)), whole_numbers((others, width), seed=1)
        found = beside_numpy(function, a, b)
        assert found == count or not count


@pytest.mark.slow
@pytest.mark.parametrize("width", [8, 19, 20, 70])
def test_the_differences_of_all_pairs_are_never_stored(width, each_family):
    a, b = (gb.asarray(whole_numbers((40, width), seed=seed)) for seed in range(2))
    with gb.profile() as profile:
        nearest = gb.jit(lambda: distances(a, b).argmin(1))()
    assert nearest.tolist() == distances(a.numpy(), b.numpy()).argmin(1).tolist()
    if not gb.default_device().check:  # which binds its shadow memory too
        assert max(dispatch.nbytes for dispatch in profile.dispatches) < 40 * 40 * width * 4 / 2


@pytest.mark.slow
@pytest.mark.parametrize("length", [3, 8, 37, 1030])
def test_positions_are_those_of_the_first_extreme_or_nan(length, each_family):
    x = whole_numbers((4000 // length + 6, length))
    x[0], x[1], x[2], x[3, 1:] = np.inf, -np.inf, 0.0, np.nan
    x[2, 1], x[4, -1], x[4, 0], x[5, -1] = -0.0, np.nan, -np.inf, -99
    assert beside_numpy(lambda xp, x: ((x * 2).argmin(1), (-x).argmax(1)), x) == 1


@pytest.mark.slow
def test_the_longest_loop_over_the_most_coordinates():
    """llvmpipe ends an invocation's loops after 65535 iterations. The nearest point comes last."""
    a, b = whole_numbers((1030, 30)), whole_numbers((1023, 30), seed=1) + 20
    b[-1] = 0
    beside_numpy(PAIRS["nearest"][0], a, b)
