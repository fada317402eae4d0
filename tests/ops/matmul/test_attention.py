"""The fused attention shaders, against the formula in float64."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.matmul import attention, attention_tiles
from gles_backend.runtime.plan import planned
from gles_backend.runtime.recording import allocate
from tests.support import sample

MASKED = ("t1 != 0.0 ? s0 * 0.5 + t0 : -GB_INF",)


@planned
def _fused(q, k, v, *terms, **options):
    job = attention.Attention(q, k, v, MASKED if terms else (), terms, **options)
    assert job.suits_shader()
    attention.run_shader(job, out := allocate((*job.scores[:-1], v.shape[-1]), q.dtype))
    return out


def reference(q, k, v, bias=None, allowed=None, last_key=None):
    scores = q.astype(float) @ k.astype(float).swapaxes(-1, -2)
    if bias is not None:
        scores = np.where(allowed, scores * 0.5 + bias, -np.inf)
    if last_key is not None:
        scores = np.where(np.tri(*scores.shape[-2:], last_key, dtype=bool), scores, -np.inf)
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True) @ v


def check(queries, keys, depths=(8, 8), dtype="float32", masked=False, last_key=None, groups=1):
    """Keys grow along their axis, so that the maximum of a row keeps changing."""
    q = (sample((2, 2, groups, queries, depths[0])) / depths[0] ** 0.5).astype(dtype)
    k = (sample((2, 2, 1, keys, depths[0]), seed=1) * np.linspace(1, 3, keys)[:, None]).astype(
        dtype
    )
    operands = [q, k, sample((2, 2, 1, keys, depths[1]), dtype, 2)]
    if masked:
        allowed = sample((2, 1, 1, queries, keys), seed=4) > -0.3
        allowed[0, ..., 0, :], allowed[1, ..., : keys * 3 // 4] = False, False
        operands += [sample((2, groups, 1, keys), dtype, 3), allowed]
    ours = _fused(*map(gb.asarray, operands), last_key=last_key).numpy()
    tolerance = 2e-3 if dtype == "float16" else 2e-5
    np.testing.assert_allclose(ours, reference(*operands, last_key=last_key), tolerance, tolerance)


def test_causal_with_a_past(each_kind):
    check(37, 70, (40, 12), last_key=33)


def test_the_deepest_heads_stay_accurate(each_kind):
    check(70, 129, (256, 256))


def test_decoding_grouped_heads_against_a_long_cache(pretending):
    with pretending("gpu"):
        check(1, 1300, dtype="float16", masked=True, groups=3)


def test_masks_share_a_binding_with_the_queries_within_the_minimum_limits(pretending):
    with pretending("small gpu"):
        check(9, 35, (5, 3), masked=True)


def test_a_row_with_a_nan_or_an_infinity_is_nan_and_no_other_is(each_kind):
    q, k, v = sample((37, 40)) / 6, sample((70, 40), seed=1), sample((70, 12), seed=2)
    q[3, 0], q[20, 1] = np.nan, np.inf
    ours = _fused(*map(gb.asarray, (q, k, v)), last_key=33).numpy()
    assert np.isnan(ours[[3, 20]]).all()
    np.testing.assert_allclose(ours, reference(q, k, v, last_key=33), 2e-5, 2e-5)


@pytest.mark.parametrize("queries", [3, 37])
def test_an_infinite_value_stays_infinite_in_a_ragged_last_step(each_kind, queries):
    q, k, v = sample((queries, 40)) / 6, sample((70, 40), seed=1), sample((70, 12), seed=2)
    v[-1, 5] = np.inf
    ours = _fused(*map(gb.asarray, (q, k, v)), last_key=68).numpy()
    np.testing.assert_allclose(ours[1:], reference(q, k, v)[1:], 2e-5, 2e-5)


@pytest.mark.slow
def test_more_keys_than_a_part_may_have_and_more_records_than_fit(each_kind, monkeypatch):
    monkeypatch.setattr(attention, "_MOST_RECORD_BYTES", 4096)
    check(19, 5000, last_key=4000)


@pytest.mark.parametrize(
    ("queries", "depths"),
    [(64, (64, 64)), (128, (44, 48)), pytest.param(64, (44, 100), marks=pytest.mark.slow)],
)
def test_the_tall_tiles_of_a_full_gpu(pretending, monkeypatch, queries, depths):
    tile = attention_tiles.Tiles(queries, depths[1])
    monkeypatch.setattr(attention, "choose_tile", lambda *_: tile)
    with pretending("gpu"), gb.profile() as p:
        check(141, 131, depths, last_key=0)
    (dispatch,) = p.dispatches
    assert dispatch.groups[0] == 4 * -(-141 // queries)
    assert dispatch.shared_bytes <= tile.shared_bytes


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("depths", [(1, 1), (7, 5), (32, 32), (64, 64), (80, 80), (256, 256)])
@pytest.mark.parametrize("masked", [False, True])
def test_sweep(each_kind, dtype, depths, masked):
    if depths[0] % 4 and attention.family_of(each_kind).packs_operands:
        pytest.skip("phones and boards leave this to the products")
    for queries, keys in [(1, 1), (1, 513), (1, 2100), (3, 64), (5, 33), (70, 129)]:
        check(queries, keys, depths, dtype, masked, keys - queries if masked else None, 1 + masked)
