"""Against PyTorch, as one shader, as two products, and as those in blocks."""

import numpy as np
import pytest
import torch

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.ops.matmul import attention
from tests.networks import assert_takes_any_view
from tests.support import assert_close, sample

attend = gb.nn.scaled_dot_product_attention


@pytest.fixture(params=["shader", "products", pytest.param("blocks", marks=pytest.mark.slow)])
def each_way(request, monkeypatch):
    monkeypatch.setattr(attention, "pays", lambda job: request.param == "shader")
    monkeypatch.setattr(attention, "MOST_SCORES", 80 if request.param == "blocks" else 1 << 22)
    plans = driver_of(gb.default_device()).plans
    plans.clear()
    yield
    plans.clear()


def reference(*arrays, **options):
    tensors = [torch.from_numpy(a if a.dtype == bool else a.astype("f8")) for a in arrays]
    return torch.nn.functional.scaled_dot_product_attention(*tensors, **options).numpy()


def agree(*arrays, **options):
    actual = attend(*arrays, **options)
    assert actual.dtype == arrays[0].dtype
    assert_close(actual, reference(*arrays, **options), arrays[0].dtype, atol=4e-6)


def operands(heads=(2, 2, 2), queries=9, keys=12, dtype="float32", depth=8):
    shapes = zip(heads, (queries, keys, keys), (depth, depth, 4), strict=True)
    return [sample((2, *shape), dtype, seed) for seed, shape in enumerate(shapes)]


def test_a_bool_mask_with_a_query_that_sees_nothing_and_one_that_is_nan(each_way):
    q, k, v = operands()
    mask = sample((2, 1, 9, 12), seed=3) > 0
    mask[0, 0, 2], mask[1, 0, 5, 0], q[1, 1, 5, 0] = False, True, np.nan
    result = attend(q, k, v, mask).numpy()
    assert not result[0, :, 2].any() and np.isnan(result[1, 1, 5]).all()
    agree(q, k, v, mask)


def test_causal_with_grouped_heads_in_float16(each_way):
    agree(*operands((6, 2, 2), dtype="float16"), is_causal=True, enable_gqa=True, scale=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(6, 9, 12), (9, 1), (1, 12)])
def test_an_added_mask_with_other_heads_for_keys_and_values(each_way, shape):
    mask = np.where(sample(shape, seed=4) > 1, -np.inf, sample(shape, seed=3)).astype("float32")
    agree(*operands((6, 2, 3)), mask, enable_gqa=True)


@pytest.mark.slow
def test_batches_broadcast_and_more_queries_than_keys(each_way):
    q, k, v = operands(queries=12, keys=5)
    agree(q[0, :1], k[0], v, is_causal=True)
    agree(q[0, 0], k[0, 0], v[0, 0])


@pytest.mark.slow
def test_scores_beyond_float16(each_way):
    q, k, v = operands(dtype="float16")
    agree(300 * q, 300 * k, v, scale=1e-5)


@pytest.mark.slow
def test_views(each_way):
    q, k, v = operands()
    expected = reference(q, k[0], v[0])
    assert_takes_any_view(lambda x, out: attend(x, k[0], v[0], out=out), q, expected, 4e-6)


def test_no_keys_no_queries_and_no_depth():
    for sizes in [{"keys": 0}, {"queries": 0}]:
        q, k, v = operands(**sizes)
        np.testing.assert_array_equal(attend(q, k, v), np.zeros((*q.shape[:-1], 4)), strict=False)
    q, k, v = operands(depth=0)
    assert_close(attend(q, k, v), v.mean(2, "f8", keepdims=True).repeat(9, 2), atol=1e-6)


@pytest.mark.parametrize("wrap", [lambda f: f, gb.jit], ids=["eager", "jit"])
def test_dropout_scales_what_it_keeps_and_differs_by_block_and_call(wrap, monkeypatch):
    monkeypatch.setattr(attention, "MOST_SCORES", 1024)
    q, k, v = gb.zeros((2, 32, 4)), gb.zeros((32, 4)), gb.eye(32)
    call = wrap(lambda: attend(q, k, v, dropout_p=0.25))
    first, second = call().numpy(), call().numpy()
    np.testing.assert_allclose(first[first != 0], 1 / 24, 1e-6)
    assert 0.65 < (first != 0).mean() < 0.85
    assert (first != second).any() and (first[0] != first[1]).any()


@pytest.mark.slow
def test_memory_grows_with_the_length(open_device):
    q, k, v = (sample((1, 8192, 4), seed=seed) for seed in range(3))
    with open_device() as device:
        result = attend(q, k, v, is_causal=True).numpy()
        assert device.memory_in_use + driver_of(device).pool.idle_bytes < 4 * 8192**2 / 6
    assert_close(result[:, -3:], reference(q[:, -3:], k, v, np.tri(3, 8192, 8189, bool)), atol=4e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"key": np.zeros((3, 5, 7), "f4")}, "query's depth"),
        ({"value": np.zeros((3, 6, 8), "f4")}, "value's length"),
        ({"value": np.zeros((3, 5, 8), "f2")}, "one dtype"),
        ({"key": np.zeros((2, 5, 8), "f4")}, "broadcast"),
        ({"key": np.zeros((2, 5, 8), "f4"), "enable_gqa": True}, "divide"),
        ({"query": np.zeros(8, "f4")}, "at least 2 axes"),
        ({"attn_mask": np.zeros((5, 5), "i4")}, "give bools"),
        ({"attn_mask": np.zeros((2, 1, 5, 5), bool)}, "must broadcast"),
        ({"attn_mask": np.zeros((5, 5), bool), "is_causal": True}, "not both"),
        ({"dropout_p": 2}, "probability"),
    ],
)
def test_bad_arguments(changes, message):
    given = dict.fromkeys(("query", "key", "value"), np.zeros((3, 5, 8), "f4"))
    with pytest.raises(gb.ArgumentError, match=message):
        attend(**given | changes)
