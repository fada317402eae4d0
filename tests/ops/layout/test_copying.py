import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from tests.support import DTYPES, assert_same, sample
from tests.views import draw_operand, shapes

SIZES = st.sampled_from(["uint8", "float16", "int32"])


@settings(max_examples=60)
@given(st.data(), shapes(min_side=0), SIZES)
def test_reshape(data, shape, dtype):
    x, tensor, base, whole = draw_operand(data, shape, dtype)
    new = data.draw(st.permutations([*shape, 1]))
    new = data.draw(st.sampled_from([new, [int(np.prod(new[:2])), *new[2:]]]))
    reshaped = tensor.reshape(new)
    assert_same(reshaped, x.reshape(new))
    if x.size:
        assert (reshaped._storage is whole._storage) == np.shares_memory(x.reshape(new), base)
    y, out, base, whole = draw_operand(data, tuple(new), dtype, seed=1)
    gb.reshape(tensor, new, out=out)
    y[...] = x.reshape(new)
    assert_same(whole, base)


@pytest.mark.parametrize("dtype", DTYPES)
def test_reshape_between_padded_tensors(dtype):
    x = sample((2, 5, 7), dtype)
    out = gb.empty((7, 2, 5), dtype, padding=2)
    gb.reshape(gb.asarray(x, padding=1), out.shape, out=out)
    assert_same(out.padded, np.pad(x.reshape(out.shape), [(0, 0), (2, 2), (2, 2)]))


def test_reshape_onto_itself():
    x = sample((6, 10))
    tensor = gb.asarray(x)
    gb.reshape(tensor.T, (4, 15), out=tensor.reshape(15, 4).T)
    assert_same(tensor.reshape(15, 4).T, x.T.reshape(4, 15))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((64, 128), None),
        ((67, 131), None),
        ((3, 20, 5, 17), (2, 0, 3, 1)),
        ((2, 24, 5, 7), (0, 2, 3, 1)),
    ],
)
def test_tiled_transpose(dtype, shape, axes, each_kind):
    x = sample(shape, dtype)
    expected = x.transpose(axes)
    assert_same(gb.transpose(x, axes).copy(), expected)
    whole = gb.zeros((*expected.shape[:-1], expected.shape[-1] + 3), dtype)
    gb.transpose(x, axes, out=whole[::-1, ..., 1:-2])
    assert_same(whole, np.pad(expected[::-1], [(0, 0)] * (x.ndim - 1) + [(1, 2)]))


def test_transpose_in_place():
    x = sample((40, 40))
    tensor = gb.asarray(x)
    gb.transpose(tensor, out=tensor)
    assert_same(tensor, x.T)


def test_flip_and_broadcast_are_views():
    tensor = gb.zeros((2, 3), "int8")
    flipped, repeated = gb.flip(tensor, 1), gb.broadcast_to(tensor[:, :1], (2, 2, 2))
    flipped[0, 2] = 5
    assert_same(repeated, np.int8([[[5, 5], [0, 0]]] * 2))
    with pytest.raises(gb.ArgumentError, match="does not broadcast"):
        gb.broadcast_to(tensor, (3, 2))


@pytest.mark.parametrize("axis", [0, 1, -1, None])
def test_concatenate_twenty(axis, minimum_device):
    shapes = [[k % 4 if a == (axis or 0) % 3 else 3 for a in range(3)] for k in range(20)]
    parts = [sample(shape, "uint8", seed) for seed, shape in enumerate(shapes)]
    assert_same(gb.concatenate(parts, axis), np.concatenate(parts, axis))


@pytest.mark.parametrize(
    ("dtype", "shape", "lengths", "axis"),
    [
        ("uint8", (5, 0, 7), (9, 1, 14), 1),
        ("float16", (3, 0), (37, 0, 2, 50), 1),
        ("float32", (4, 9, 0), (1, 1, 1), 2),
        ("int32", (0, 5), (3, 11), 0),
    ],
)
def test_contiguous_parts_take_one_dispatch(dtype, shape, lengths, axis, full_gpu):
    """Each part starts one element into its storage, between others that must not be taken."""
    parts, tensors = [], []
    for seed, length in enumerate(lengths):
        own = [n or length for n in shape]
        whole = sample(np.prod(own) + 2, dtype, seed)
        parts.append(whole[1:-1].reshape(own))
        tensors.append(gb.asarray(whole)[1:-1].reshape(own))
    with gb.profile() as profile:
        joined = gb.concatenate(tensors, axis)
    assert_same(joined, np.concatenate(parts, axis))
    assert [d.shader for d in profile.dispatches if "probe" not in d.shader] == ["concatenate.cs"]


def test_concatenate_promotes_and_may_overlap():
    assert_same(gb.concatenate([np.int8([-1]), np.uint8([255])]), np.int16([-1, 255]))
    assert_same(gb.concatenate([np.uint8([1]), 2], None), np.uint8([1, 2]))
    x = gb.asarray(np.arange(40))
    gb.concatenate([x[25:], x[:25]], out=x)
    assert_same(x, np.roll(np.arange(40), 15))
    quantized = gb.zeros(2, "int8", quant=gb.Quant(0.5))
    assert gb.concatenate([quantized, quantized]).quant == quantized.quant


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([], "at least one"),
        ([[[1]], [[1, 2]]], "more than axis 0"),
        ([[1], [[1]]], "differ"),
        ([1, 2], "rank 0"),
        (np.array(1), "a sequence"),
        ([None], "must be a tensor"),
    ],
)
def test_bad_concatenation(parts, cause):
    with pytest.raises(gb.ArgumentError, match=cause):
        gb.concatenate(parts)


def test_a_device_that_is_none_of_ours():
    x = gb.zeros(2)
    for call in (lambda: gb.zeros_like(x, device=0), lambda: gb.full(2, x, device=0)):
        with pytest.raises(gb.ArgumentError, match="give a Device"):
            call()
