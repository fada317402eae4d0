"""Attention in blocks gives what it would give whole."""

import numpy as np
import pytest

from gles_backend.onnx import attention
from tests.onnx.support import agree
from tests.support import sample

FEEDS = {
    "x": sample((2, 3, 40, 4)),
    "k": sample((2, 1, 4, 40), seed=1),
    "mask": sample((2, 1, 1, 40), seed=2),
    "causal": np.tri(40, dtype=bool),
}
BODY = """s = MatMul (x, k) d = Div (s, two) m = Add (d, mask) c = Where (causal, m, low)
    p = Softmax <axis = {}> (c) n = IsNaN (p) w = Where (n, two, p) v = MatMul (w, x)
    y = Add (v, residual)"""
NUMBERS = {"two": np.float32(2), "low": np.float32(-1e9), "residual": sample((40, 4), seed=3)}
SCORE_BYTES = 2 * 3 * 40 * 40 * 4


def temporaries(session):
    (recorded,) = session._plans.values()
    return max(recorded.plan.allocations)


@pytest.mark.parametrize("most", [640, pytest.param(3200, marks=pytest.mark.slow)])
def test_the_scores_are_never_whole(most, monkeypatch):
    monkeypatch.setattr(attention, "MOST_SCORES", most)
    assert temporaries(agree(BODY.format(3), FEEDS, **NUMBERS)) <= SCORE_BYTES / 3


@pytest.mark.parametrize(("axis", "outputs"), [(2, "y"), (-1, "y p")])
def test_they_are_where_a_row_needs_others_or_they_are_asked_for(axis, outputs, monkeypatch):
    monkeypatch.setattr(attention, "MOST_SCORES", 640)
    assert temporaries(agree(BODY.format(axis), FEEDS, outputs, **NUMBERS)) == SCORE_BYTES
