import contextlib
import dataclasses

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.runtime.family import NVIDIA, choose_family
from tests.support import DTYPES, assert_same, sample

SPECIAL = np.float32([-np.inf, -2, -1e-30, -0.0, 0, 1e-40, 1, 3e38, np.inf, np.nan, -np.nan])


def tied(shape, dtype="float32"):
    x, generator = sample(shape, dtype), np.random.default_rng(1)
    with np.errstate(all="ignore"):
        special = generator.choice(SPECIAL, shape).astype(dtype) if x.dtype.kind == "f" else x
    return np.where(generator.random(shape) < 0.3, special, x)


def check(x, k=None, largest=False):
    """Values keep their bits, and equal ones their order."""
    order = np.argsort(x, stable=True)
    if largest:
        order = x.shape[-1] - 1 - np.argsort(x[..., ::-1], stable=True)[..., ::-1]
    values, positions = gb.topk(x, x.shape[-1] if k is None else k, largest=largest)
    assert_same(positions, order[..., :k].astype("int32"))
    assert values.numpy().tobytes() == np.take_along_axis(x, order[..., :k], -1).tobytes()


def test_short_rows():
    for shape in [(700, 9), (3, 1000), (5, 1)]:
        check(tied(shape), largest=shape[0] == 3)


def test_every_depth_of_the_network():
    for width in (2, 3, 8, 13, 32, 33, 100, 255, 257, 513):
        check(tied((3, width)), largest=width % 2 == 0)


def test_the_first_few_of_short_rows(each_kind):
    for width, k in [(9, 1), (17, 8), (33, 9), (100, 16), (257, 5), (500, 33), (500, 200)]:
        check(tied((19, width)), k, largest=k % 2 == 0)


def test_rows_that_fit_a_larger_group(pretending):
    with pretending("gpu"), gb.profile() as profile:
        check(tied((2, 3469)))
    assert [d.shader for d in profile.dispatches if "sort" in d.shader] == ["sort_step.cs"]


@pytest.mark.parametrize("dtype", ["float32", "int32", "float16"])
def test_a_sort_without_positions_keeps_zeros_and_nans_in_order(dtype, each_kind):
    for shape in [(70, 9), (3, 1000), (1, 7000)]:
        x = tied(shape, dtype)
        assert gb.sort(x).numpy().tobytes() == np.sort(x, stable=True).tobytes()
        backwards = np.sort(x[:, ::-1], stable=True)[:, ::-1]
        assert gb.sort(x, descending=True).numpy().tobytes() == backwards.tobytes()


def test_a_radix_sort():
    check(tied((2, 9001)), largest=True)


@pytest.mark.exhaustive
def test_the_longer_tiles_of_a_desktop_gpu():
    """Smaller groups let them fit this driver's shared memory, whatever it has."""
    with contextlib.closing(gb.Device()) as device, device:
        choose_family(device, NVIDIA)
        device.limits = dataclasses.replace(
            device.limits, shared_bytes=48 << 10, group_invocations=128
        )
        check(tied((2, 9001), "float16"))
        check(np.zeros(4000, "float16"))


def test_the_first_few_of_long_rows(each_kind):
    check(tied((2, 70_000)), 50, largest=True)
    check(np.arange(140_000, dtype="float32"), 256, largest=True)  # each beats all before it


@pytest.mark.parametrize(
    ("shape", "k"),
    [((1000,), 5), ((8, 50_000), 50), pytest.param((1 << 20,), 256, marks=pytest.mark.slow)],
)
def test_top_k_takes_at_most_three_dispatches(shape, k, each_kind):
    x = gb.asarray(sample(shape))
    with gb.profile() as profile:
        values, _ = gb.topk(x, k)
    assert len(profile.dispatches) <= (1 if x.size == 1000 else 3)
    assert_same(values, -np.sort(-x.numpy())[..., :k])


@pytest.mark.slow
def test_with_only_four_bindings(minimum_device):
    check(tied(2500, "int16"))


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    x = tied((2, 7681), dtype)
    check(x)
    check(x, 20, largest=True)
    assert_same(gb.sort(x.T, 0), np.sort(x.T, 0))
    assert_same(gb.argsort(x[:, :100]), np.argsort(x[:, :100], stable=True).astype("int32"))


@pytest.mark.exhaustive
def test_past_a_binding(pretending):
    with pretending("gpu", 1 << 16):
        check(tied((900, 45)))
        check(tied((2, 40_000)))
        check(tied((2, 40_000)), 7)


@pytest.mark.exhaustive
def test_the_variant_for_phones(open_device):
    with open_device(limits="mali-g52"):
        check(tied((3, 5000)))


def test_wrong_calls():
    for call in (lambda: gb.topk([1, 2], 3), lambda: gb.topk([1], 0.5), lambda: gb.sort(3)):
        with pytest.raises(gb.ArgumentError):
            call()
