"""Work past a binding or a dispatch is split. Tiny limits reach every case on small tensors."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gles_backend as gb
from tests import references
from tests.support import assert_close, assert_same, sample
from tests.views import broadcastable, draw_operand

SHAPES = st.sampled_from([(5001,), (70, 67), (3, 2048), (2000, 3), (3, 5, 20, 24)])


@pytest.fixture(scope="module")
def tiny():
    with gb.Device(limits="minimum") as device:
        device.limits = dataclasses.replace(
            device.limits, storage_block_bytes=4096, group_count=(3, 3, 3)
        )
        yield device
    device.close()


@settings(max_examples=20)
@given(st.data(), SHAPES, st.sampled_from(["uint8", "int32"]))
def test_elementwise(tiny, data, shape, dtype):
    a, x, base, whole = draw_operand(data, shape, dtype)
    b, y, _, _ = draw_operand(data, data.draw(broadcastable(shape)), dtype, seed=1)
    x -= y
    a -= b
    assert_same(whole, base)


def test_many_operands(tiny):
    arrays = {name: sample((40, 70), "int32", seed) for seed, name in enumerate("abcde")}
    found = gb.elementwise("a * b - c * d + e", **arrays)
    assert_same(found, eval("a * b - c * d + e", {}, arrays))


def test_copies(tiny):
    x = sample((70, 90), "int16")
    out = gb.empty((45, 140), "int16", padding=1)
    assert_same(gb.asarray(x).T.copy(), x.T)
    assert_same(gb.reshape(gb.asarray(x)[::-1], out.shape, out=out), x[::-1].reshape(out.shape))
    assert_same(gb.concatenate([x, x], 1), np.concatenate([x, x], 1))


@settings(max_examples=20)
@given(st.data(), SHAPES, st.sampled_from(["sum", "argmax"]))
def test_reductions(tiny, data, shape, name):
    x, tensor, _, _ = draw_operand(data, shape, "int32")
    axis = data.draw(st.sampled_from([None, *range(len(shape))]))
    dtype = "int32" if name == "argmax" else "int64"  # positions stay int32
    assert_same(getattr(gb, name)(tensor, axis), getattr(np, name)(x, axis).astype(dtype))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["cross_map", "in_map_1d", "in_map_2d"])
@pytest.mark.parametrize("shape", [(2, 7, 40, 32), (700, 1, 3), (3, 9, 1201), (3001,)])
def test_normalization(tiny, kind, shape):
    x = sample(shape)
    assert_close(
        gb.normalization_layer(x, kind, 5, 5), references.normalization_layer(x, kind, 5, 5)
    )


@pytest.mark.slow
@pytest.mark.parametrize("limits", ["native", "minimum"])
class TestRealSizes:
    @pytest.fixture(autouse=True)
    def device(self, limits):
        with gb.Device(limits=limits, check=False) as device:
            yield
        device.close()

    @staticmethod
    def floats(*shape):
        return np.random.default_rng(0).random(shape, np.float32)

    def test_600_mib(self):
        x = self.floats(2, 6, 3200, 4096)  # a window of planes spans more than a binding
        tensor = gb.asarray(x)
        assert (gb.pixelwise_mul(tensor, tensor[::-1], 0.5).numpy() == x * x[::-1] / 2).all()
        found = gb.normalization_layer(tensor, size=5, alpha=5).numpy()
        for start in range(0, 3200, 50):
            rows = np.s_[:, :, start : start + 50]
            expected = references.normalization_layer(x[rows], size=5, alpha=5)
            assert (np.abs(found[rows] - expected) <= 1e-5 * expected).all()

    def test_one_row_of_20_million(self):
        x = self.floats(1, 20_000_001)
        tensor = gb.asarray(x)
        assert_same(tensor[:, ::-1] + tensor, x[:, ::-1] + x)
        gb.negative(tensor, out=tensor[:, ::-1])
        assert_same(tensor, -x[:, ::-1])
        found = gb.normalization_layer(x, "in_map_1d", 3, 5)
        assert_close(found, references.normalization_layer(x, "in_map_1d", 3, 5))

    def test_192_mib(self):
        x = self.floats(6144, 8192)
        x[6000, 77] = 2
        tensor = gb.asarray(x)
        for axis in (None, 0, 1):
            assert_close(gb.sum(tensor, axis), x.sum(axis, np.float64))
        assert gb.argmax(tensor).item() == 6000 * 8192 + 77
        assert (tensor.T.copy().numpy() == x.T).all()
