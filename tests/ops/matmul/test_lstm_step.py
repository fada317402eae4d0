"""The LSTM that takes one dispatch for each step, against its formulas in float64."""

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.ops.matmul import lstm_step
from gles_backend.ops.matmul.recurrent import lstm_cell, unroll
from gles_backend.runtime.plan import planned
from gles_backend.runtime.recording import allocate
from tests.products import upload
from tests.support import sample


@planned
def _layer(x, w, r, biases, h, c, lengths, *, is_reversed):
    out = allocate((len(x), *h.shape), x.dtype)
    return out, *unroll(lstm_cell, x, (w, r, biases), [h, c], lengths, is_reversed, out)


def reference(x, w, r, biases, h, c, lengths, is_reversed):
    every = np.zeros((len(x), *h.shape))
    for step in range(len(x))[:: -1 if is_reversed else 1]:
        gates = x[step].astype(float) @ w.T + h.astype(float) @ r.T
        *gates, new = np.split(gates + biases.astype(float).reshape(2, -1).sum(0), 4, 1)
        entry, output, forget = 1 / (1 + np.exp(-np.array(gates)))
        cell, is_on = forget * c + entry * np.tanh(new), (step < lengths)[:, None]
        every[step] = is_on * output * np.tanh(cell)
        h, c = np.where(is_on, every[step], h), np.where(is_on, cell, c)
    return every, h, c


@pytest.mark.parametrize(
    ("batch", "units", "dtype", "view", "is_reversed", "is_ragged"),
    [
        (1, 301, "float32", "shifted", False, False),
        (11, 37, "float32", "transposed", True, True),
        pytest.param(3, 5, "float16", "dense", False, True, marks=pytest.mark.slow),
    ],
)
def test_layer(each_kind, monkeypatch, batch, units, dtype, view, is_reversed, is_ragged):
    monkeypatch.setattr(lstm_step, "pays", lambda out: True)
    shapes = (4, batch, 6), (4 * units, 6), (4 * units, units), 8 * units, *[(batch, units)] * 2
    arrays = [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    arrays[2] /= units**0.5
    lengths = np.arange(batch, dtype="int32") % 5 if is_ragged else np.full(batch, 4)
    operands = [*(upload(array, view) for array in arrays), lengths if is_ragged else None]
    results = _layer(*operands, is_reversed=is_reversed)
    for ours, expected in zip(results, reference(*arrays, lengths, is_reversed), strict=True):
        np.testing.assert_allclose(ours.numpy(), expected, 0, 1e-3 if dtype == "float16" else 3e-6)


@pytest.mark.parametrize(("bound", "count"), [(400, 10), (0, 0)])
def test_a_model_takes_it_while_dispatches_bound_the_time(pretending, monkeypatch, bound, count):
    agree = pytest.importorskip("tests.onnx.support").agree
    monkeypatch.setattr(lstm_step, "_LAUNCH_BOUND", bound)
    body = 'y, h, c = LSTM <hidden_size = 6, direction = "bidirectional"> (x, w, r, "", n)'
    feeds = {"x": sample((5, 3, 4)), "n": np.int32([5, 2, 3])}
    with pretending("gpu"), gb.profile() as p:
        agree(body, feeds, "y h c", w=sample((2, 24, 4)) / 4, r=sample((2, 24, 6), seed=1) / 4)
    assert [dispatch.shader for dispatch in p.dispatches].count("lstm_step.cs") == count
