"""Shapes, views and aliasing, which all elementwise operators share."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from gles_backend.gl.device import driver_of
from tests.support import DTYPES, assert_same, narrowed, sample
from tests.views import broadcastable, draw_operand, shapes, views

NAMES = st.sampled_from(["add", "maximum", "less"])
SIZES = st.sampled_from(["uint8", "float16", "int32"])


def check_views(data, name, dtypes, shape):
    a, x, _, _ = draw_operand(data, data.draw(broadcastable(shape)), dtypes[0], seed=1)
    b, y, _, _ = draw_operand(data, data.draw(broadcastable(shape)), dtypes[1], seed=2)
    expected = getattr(np, name)(a, b)
    if expected.dtype == np.float64:  # the operands narrow to float32 first
        expected = getattr(np, name)(a.astype(np.float32), b.astype(np.float32))
    c, out, base, whole = draw_operand(data, shape, narrowed(expected).dtype)
    assert getattr(gb, name)(x, y, out=out) is out
    c[...] = narrowed(expected)
    assert_same(whole, base)


@settings(max_examples=35)
@given(st.data(), NAMES, st.tuples(SIZES, SIZES), shapes(min_side=0))
def test_any_views(data, name, dtypes, shape):
    check_views(data, name, dtypes, shape)


@pytest.mark.exhaustive
@settings(max_examples=400)
@given(st.data(), NAMES, st.tuples(*[st.sampled_from(DTYPES)] * 2), shapes(6, min_side=0))
def test_any_views_at_length(data, name, dtypes, shape):
    check_views(data, name, dtypes, shape)


@settings(max_examples=50)
@given(st.data(), SIZES, shapes(3))
def test_any_overlap(data, dtype, shape):
    target = data.draw(views(shape))
    first, second = (data.draw(st.one_of(st.just(target), views(shape))) for _ in range(2))
    base = sample(max(view.size for view in (target, first, second)), dtype)
    whole = gb.asarray(base)
    gb.subtract(first.of(whole), second.of(whole), out=target.of(whole))
    target.of(base)[...] = first.of(base) - second.of(base)
    assert_same(whole, base)


def test_an_input_that_is_a_row_of_the_output():
    x = sample((40, 64))
    tensor = gb.asarray(x)
    tensor -= tensor[0]
    assert_same(tensor, x - x[0])


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_every_head_and_tail(dtype):
    x = np.zeros(64, dtype)
    tensor = gb.asarray(x)
    for start in range(18):
        for stop in range(start, 36):
            tensor[start:stop] += 1
            x[start:stop] += 1
    assert_same(tensor, x)


def test_neighbouring_bytes_do_not_race():
    x = sample((301, 1003), "uint8")
    tensor = gb.asarray(x)
    for key in (np.s_[:, 1:], np.s_[:, ::2], np.s_[::-1, 2:-1:3]):
        tensor[key] += 3
        x[key] += 3
    assert_same(tensor, x)


def is_by_lines(profile):
    """A chip's registers may hold only one element, and checked mode expands the defines."""
    device = gb.default_device()
    return (
        driver_of(device).chip or device.check or "ACCESS RAGGED" in profile.dispatches[-1].source
    )


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int32"])
def test_lines_that_start_anywhere(dtype, full_gpu):
    """Their ends share vectors and words with the next line, and with elements that must stay."""
    a, b, c = (sample((3, 85, side), dtype, side) for side in (131, 134, 132))
    x, y, out = map(gb.asarray, (a, b, c))
    for first, second in [(np.s_[:], np.s_[..., 2:-1]), (np.s_[:, :, :1], np.s_[..., :2:-1])]:
        with gb.profile() as profile:
            gb.maximum(x[first], y[second], out=out[..., 1:])
        c[..., 1:] = np.maximum(a[first], b[second])
        assert_same(out, c)
        assert is_by_lines(profile)


@pytest.mark.parametrize(("dtype", "other"), [("uint8", "uint8"), ("int16", "float32")])
def test_a_transposed_operand_is_read_in_bands(dtype, other, full_gpu):
    a, b = sample((7, 77, 70), dtype), sample((7, 70, 77), other, 1)
    with gb.profile() as profile:
        assert_same(gb.asarray(a).mT + gb.asarray(b), a.mT + b)
    assert is_by_lines(profile)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32"])
def test_every_shift_between_input_and_output(dtype):
    a, c = sample(80, dtype), sample(80, dtype, 1)
    x, out = gb.asarray(a), gb.asarray(c)
    for source, target, count in itertools.product(range(6), (0, 1, 15), (1, 16, 50)):
        out[target : target + count] = x[source : source + count]
        c[target : target + count] = a[source : source + count]
        assert_same(out, c)


def dispatches_and_temporaries(call):
    plans = driver_of(gb.default_device()).plans
    plans.clear()
    call()
    (plan,) = plans.values()
    return len(plan.dispatches), len(plan.allocations)


def test_rank_eight_is_one_dispatch():
    a, b = sample((2, 3, 2, 3, 2, 3, 2, 3), "int8"), sample((3, 1, 3, 1, 3, 1, 3, 1), "int8")
    x, y = gb.asarray(a).T[::-1], gb.asarray(b)
    assert dispatches_and_temporaries(lambda: gb.add(x, y, out=x)) == (1, 0)
    assert_same(x, a.T[::-1] + b)


def test_in_place_needs_no_temporary():
    x = gb.asarray(sample((5, 7), "float16"), padding=1)
    expected = np.pad(x.numpy() * x.numpy(), 1)
    assert dispatches_and_temporaries(lambda: gb.multiply(x, x[None][0], out=x)) == (1, 0)
    assert_same(x.padded, expected)


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        (lambda: gb.zeros(3), r"out has shape \(3,\), but the result has shape \(2, 3\)"),
        (lambda: gb.zeros((2, 3), "int32"), "out is int32, but the result is float32"),
        (lambda: gb.broadcast_to(gb.zeros(3), (2, 3)), "broadcast view"),
        (lambda: np.zeros((2, 3), np.float32), "must be a Tensor"),
        (lambda: 0.0, "must be a Tensor"),
    ],
)
def test_bad_out(out, cause):
    out = out()
    with pytest.raises(gb.ArgumentError, match=cause):
        gb.add(np.ones((2, 3)), 1, out=out)
    assert not np.asarray(out).any()


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int32"])
def test_vectors_that_reach_into_the_next_row(dtype):
    """Rows one shorter than a vector are the shortest of which it touches only two."""
    lanes = 16 // np.dtype(dtype).itemsize
    for width, head in itertools.product((lanes - 1, lanes + 1, 2 * lanes + 3), (0, 3)):
        a, b = sample((3, 7, 2 * width + 1), dtype), sample((3, 7, 1), dtype, 1)
        c = sample(21 * width + head + 5, dtype, 2)
        x, y, whole = map(gb.asarray, (a, b, c))
        gb.maximum(x[..., :0:-2], y, out=whole[head:-5].reshape(3, 7, width))
        c[head:-5] = np.maximum(a[..., :0:-2], b).ravel()
        assert_same(whole, c)
