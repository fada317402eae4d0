"""Shaders with barriers give the same bits in every run, on a device that they fill.

A fault in the order of a group's accesses shows only when its invocations drift apart, and on a GPU
they do that only once groups compete for a processor.
"""

import pytest

import gles_backend as gb
from gles_backend.ops.matmul import lstm_step
from gles_backend.runtime.plan import planned
from gles_backend.runtime.recording import allocate


@planned
def _lstm(x):
    inputs, out = gb.concatenate([x] * 4, -1), allocate(x.shape, x.dtype)
    lstm_step.run(inputs, x[0, :160] - 0.5, [x[0], x[0]], None, False, out)
    return out


CALLS = {
    "top-k": (lambda x: gb.topk(x, 50)[1], (512, 50_000)),
    "network": (gb.argsort, (2048, 1500)),
    "network of words": (gb.sort, (2048, 5000)),
    "radix": (gb.argsort, (64, 60_000)),
    "scan": (lambda x: gb.cumsum(x, 1), (512, 20_000)),
    "running products": (lambda x: gb.cumprod(x + 0.5, 1), (4096, 3001)),
    "scan of 64 bits": (lambda x: gb.cumsum((x * 99).astype("int32"), 1), (512, 20_000)),
    "scan of columns": (lambda x: gb.cumsum(x, 0), (8192, 700)),
    "selection": (lambda x: x[x > 0.3], (512, 20_000)),
    "histogram": (lambda x: gb.histogram(x, 100, (0, 1))[0], (512, 20_000)),
    "sum": (gb.sum, (1024, 20_001)),
    "columns": (lambda x: gb.argmax(x, 0), (40_000, 300)),
    "softmax": (lambda x: gb.nn.softmax(x, 1), (16_384, 777)),
    "layer norm": (lambda x: gb.nn.layer_norm(x, 3000), (4096, 3000)),
    "fused rows": (gb.jit(lambda x: x / gb.sum(x * x, 1, keepdims=True)), (8192, 1000)),
    "transpose": (lambda x: x.T.copy(), (4096, 2000)),
    "windows": (lambda x: gb.normalization_layer(x, "in_map_2d"), (4096, 55, 55)),
    "fft in parts": (gb.fft.rfft, (2048, 8192)),
    "fft": (gb.fft.fft, (4096, 1024)),
    "tiles": (lambda x: x @ x.mT, (512, 130, 200)),
    "slices": (lambda x: x @ x.mT, (512, 16, 2000)),
    "few rows": (lambda x: x[:7] @ x.T, (16_384, 1000)),
    "elimination": (gb.linalg.det, (1024, 40, 40)),
    "reflections": (lambda x: gb.linalg.qr(x).Q, (1024, 40, 9)),
    "rotations": (lambda x: gb.linalg.eigh(x)[1], (1024, 20, 20)),
    "schur form": (lambda x: gb.linalg.eig(x)[1], (1024, 9, 9)),
    "lstm": (_lstm, (8, 1024, 40)),
    "attention": (lambda x: gb.nn.scaled_dot_product_attention(x, x, x), (128, 2, 200, 64)),
    "tall attention": (lambda x: gb.nn.scaled_dot_product_attention(x, x, x), (512, 250, 64)),
    "deep attention": (lambda x: gb.nn.scaled_dot_product_attention(x, x, x), (512, 250, 128)),
    "decoding": (lambda x: gb.nn.scaled_dot_product_attention(x[:, :3], x, x), (2048, 600, 16)),
}


@pytest.mark.parametrize(
    "limits", ["native", pytest.param("minimum", marks=pytest.mark.exhaustive)]
)
@pytest.mark.parametrize("name", CALLS)
def test_every_run_gives_the_same_bits(name, limits, pretending):
    call, (count, *rest) = CALLS[name]
    with pretending("gpu" if limits == "native" else "small gpu") as device:
        count, runs = (max(count // 512, 1), 1) if device.is_software else (count, 100)
        x = gb.random.default_rng(0).random((count, *rest))
        first = call(x)
        assert not any(gb.any(call(x) != first) for _ in range(runs))
