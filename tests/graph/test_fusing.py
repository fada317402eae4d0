"""How many dispatches and how much memory fused programs take, and that their results stay."""

import dataclasses

import numpy as np
import pytest

import gles_backend as gb
from gles_backend.cache import Cache
from gles_backend.gl.device import driver_of
from gles_backend.ops.axes import most_buffers
from gles_backend.runtime import family
from tests.graph.programs import PROGRAMS, floats, outcome
from tests.support import assert_close, assert_same, sample

QUICK = ["stencil_into_a_slice", "RMS_norm", "NV12", "Black-Scholes", "dot", "dense_layer"]


def compare(function, arrays, count=None):
    expected, eager = outcome(function, arrays)
    actual, dispatches = outcome(gb.jit(function), arrays)
    reduces = any(dispatch.shader == "reduce.cs" for dispatch in eager)
    for got, wanted in zip(actual, expected, strict=True):
        if reduces and dispatches[-1].shader in ("fused.cs", "reduce.cs"):
            assert_close(got, wanted, wanted.dtype, atol=1e-5)  # a sum may have another order
        else:
            assert_same(got, wanted)
    device = gb.default_device()
    if count and most_buffers(device.limits) >= 8 and family.family_of(device).registers > 64:
        assert len(dispatches) == count
    return dispatches


@pytest.mark.parametrize(
    "name",
    [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in PROGRAMS],
)
def test_programs(name):
    compare(*PROGRAMS[name])


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=getattr(pytest.mark, "slow" if n in QUICK else "exhaustive"))
        for n in PROGRAMS
    ],
)
def test_programs_as_on_a_large_gpu(name, open_device):
    with open_device(limits="native", tune=False) as device:
        family.choose_family(device, family.NVIDIA)
        compare(*PROGRAMS[name])


@pytest.mark.parametrize("name", ["stencil_into_a_slice", "RMS_norm", "NV12"])
def test_four_buffers_are_enough(name, minimum_device):
    function, arrays, _ = PROGRAMS[name]
    assert len(outcome(gb.jit(function), arrays)[1]) == 1


def dense_block(x, *weights, changes=False):
    parts = [x * 2]
    for weight in weights:
        parts.append(weight @ gb.maximum(gb.concatenate(parts), 0))
        if changes:
            parts[0] += 1
    return parts[-1]


def test_a_growing_concatenation_copies_each_part_once():
    arrays = floats((3, 10), *((3, 3 * count) for count in range(1, 17)))
    compare(dense_block, arrays, 32)
    compare(lambda *given: dense_block(*given, changes=True), arrays[:5])


def test_more_inputs_than_buffers(minimum_device):
    arrays = floats(*[(8,)] * 7)
    actual, dispatches = outcome(gb.jit(lambda first, *others: sum(others, first)), arrays)
    assert_same(actual[0], sum(arrays))
    assert len(dispatches) == 3


@pytest.mark.parametrize("name", ["stencil_into_a_slice", "RMS_norm"])
def test_tensors_larger_than_a_binding(name, minimum_device, monkeypatch):
    function, arrays, _ = PROGRAMS[name]
    expected, _ = outcome(gb.jit(function), arrays)
    limits = dataclasses.replace(minimum_device.limits, storage_block_bytes=2560)
    monkeypatch.setattr(minimum_device, "limits", limits)
    monkeypatch.setattr(driver_of(minimum_device), "plans", Cache(64))
    actual, dispatches = outcome(gb.jit(function), arrays)
    for got, wanted in zip(actual, expected, strict=True):
        assert_close(got, wanted, atol=1e-5)
    assert 1 < len(dispatches) <= 9
    assert all(dispatch.shader.endswith("fused.cs") for dispatch in dispatches)


def test_a_product_that_is_cut_along_k_keeps_its_epilogue_apart(open_device, monkeypatch):
    arrays = floats((3, 40), (40, 24), (3, 24))
    with open_device(limits="native") as device:
        limits = dataclasses.replace(device.limits, storage_block_bytes=2560)
        monkeypatch.setattr(device, "limits", limits)
        (actual, *_), dispatches = outcome(gb.jit(lambda x, w, gate: (x @ w) * gate), arrays)
    assert_close(actual, arrays[0].astype(float) @ arrays[1] * arrays[2], atol=1e-4)
    assert len(dispatches) > 1
    assert not any(dispatch.shader.endswith("fused.cs") for dispatch in dispatches)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from NumPy, the reference
def test_each_step_rounds_and_wraps():
    @gb.jit
    def function(x, half, byte):
        return (x + 1e8) - 1e8, (half * 1000) / 1000, (byte + 200) // 2, x / 0 - x / 0

    x, half, byte = (
        np.float32([1, 3, 9, 13]),
        np.float16([1, 70, 0.1, 3]),
        np.uint8([1, 55, 56, 255]),
    )
    with np.errstate(all="ignore"):
        expected = function.__wrapped__(x, half, byte)
    for actual, wanted in zip(function(x, half, byte), expected, strict=True):
        assert_same(actual, wanted)


def test_codes_and_activations():
    def function(codes):
        total = gb.add(codes, codes[::-1], quant=gb.Quant(0.3, 7), activation="relu")
        return gb.sin(gb.dequantize(total))

    codes = gb.asarray(sample((40,), "uint8"), quant=gb.Quant(0.1, 128))
    with gb.profile() as profile:
        actual = gb.jit(function)(codes)
    assert_same(actual, function(codes).numpy())
    assert len(profile.dispatches) == 1


def test_dead_values_go_and_common_ones_are_shared():
    def function(x):
        gb.nn.softmax(x * 3, -1)
        return x.astype("int32").max(0) + x.astype("int32").max(0)

    assert len(compare(function, floats((9, 24)))) == 2


def test_a_long_chain_is_cut_and_reuses_its_shader():
    def function(x):
        for _ in range(1280):
            x = x + 1
        return x

    actual, dispatches = outcome(gb.jit(function), [np.int32([0, 5])])
    assert actual[0].tolist() == [1280, 1285]
    assert len(dispatches) <= 10
    assert len({dispatch.source for dispatch in dispatches}) <= 2
