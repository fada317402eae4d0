"""The steps of the stress run that use models, exports, debugging tools and larger operators."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from onnx.parser import parse_model

import gles_backend as gb
from tests.tflite.support import RELU, VALID, Model, conv

from .arrays import Array, ArrayCase, same

_ONNX = """<opset_import: ["": 21]>
    g (float[n, 4] x, float[4, 4] w) => (float[n, 4] y, float[n] sums) <int64[1] axes = {1}> {
        product = MatMul(x, w) y = Relu(product) sums = ReduceSum <keepdims = 0> (y, axes) }"""
_FILTERS = np.arange(-6, 6, dtype="float32").reshape(4, 1, 1, 3)
_SQUARE = """layout(local_size_x = 4) in;
    layout(std430) buffer B { float x[]; };
    void main() {
        float value = x[gl_GlobalInvocationID.x];
        x[gl_GlobalInvocationID.x] = value * value;
    }"""
SQUARE = gb.Kernel.from_source(_SQUARE)
CHECKED_SQUARE = gb.Kernel.from_source(_SQUARE, check=True)


@functools.cache
def _session() -> Any:
    return gb.onnx.Session(parse_model(_ONNX))


@functools.cache
def _tflite() -> bytes:
    model, options = Model(), conv(padding=VALID, activation=RELU)
    image = model.input(np.zeros((1, 7, 4, 3), "float32"))
    model.op("CONV_2D", image, _FILTERS, np.zeros(4, "float32"), options=options)
    return model.content()  # type: ignore[no-any-return]


@functools.cache
def _es_device() -> gb.Device:
    return gb.Device("gles")


def _nearest(points: Any, centres: Any) -> Any:
    return ((points[:, None] - centres) ** 2).sum(-1).argmin(1)


NEAREST = gb.jit(_nearest)


class PipelineCase(ArrayCase):
    def floats(self, *shape: int) -> tuple[Array, gb.Tensor]:
        self.dtype = "float32"
        return self.operand(shape)[:2]

    def onnx(self) -> None:
        """One session for all threads, and a new one now and then, whose weights have to go."""
        (a, x), (b, _) = self.floats(int(self.random.integers(1, 40)), 4), self.floats(4, 4)
        session = _session() if self.random.integers(20) else _session.__wrapped__()
        y, sums = session.run(None, {"x": self.pick([a, x]), "w": b - 6})
        np.testing.assert_array_equal(y, np.maximum(a @ (b - 6), 0))
        np.testing.assert_array_equal(sums, y.sum(1))

    def tflite(self) -> None:
        interpreter, (a, _) = (
            gb.tflite.Interpreter(model_content=_tflite()),
            self.floats(1, 7, 4, 3),
        )
        (y,) = interpreter.run(None, {interpreter.get_input_details()[0]["name"]: a})
        np.testing.assert_array_equal(y, np.maximum(a @ _FILTERS[:, 0, 0].T, 0))

    def export(self) -> None:
        """A new Program each time, on a second device. The example ends with its right result."""
        a = self.random.integers(0, 12, 16).astype("float32")
        with _es_device(), tempfile.TemporaryDirectory() as folder:
            gb.record(lambda x: x * 2 + 1, gb.asarray(a)).export(folder)
            assert (a * 2 + 1).tobytes() in Path(folder, "program.example").read_bytes()

    def debugging(self) -> None:
        """Other threads go on while a tool has set the plans aside."""
        a, at = self.random.integers(0, 12, 8).astype("float32"), int(self.random.integers(8))
        with gb.debug.trace(invocation=(at, 0, 0)) as trace:
            SQUARE.run(x=(x := gb.asarray(a)), global_size=8)
        assert a[at] in [step.value for step in trace.steps if step.name == "value"]
        CHECKED_SQUARE.run(x=x, global_size=8)
        same(x, a**4)

    def selection(self) -> None:
        a, x, _, _ = self.operand()
        same(x[x > 5], a[a > 5])

    def all_pairs(self) -> None:
        (a, x), (b, y) = self.floats(33, 3), self.floats(7, 3)
        same(NEAREST(x, y), _nearest(a, b))

    def spectrum(self) -> None:
        a, x = self.floats(3, self.pick([7, 16, 33]))
        np.testing.assert_allclose(gb.fft.fft(x).numpy(), np.fft.fft(a.astype(float)), atol=1e-3)

    def equations(self) -> None:
        size = self.pick([3, 7])
        (a, _), (b, y) = self.floats(2, size, size), self.floats(2, size, 1)
        a = a + 100 * np.eye(size)
        np.testing.assert_allclose(gb.linalg.solve(a, y).numpy(), np.linalg.solve(a, b), atol=1e-6)

    def attention(self) -> None:
        shape = 1, 2, self.pick([4, 33]), 16
        (q, _), (k, keys), (v, values) = (self.floats(*shape) for _ in range(3))
        weights = np.exp(q / 128 @ k.astype(float).swapaxes(2, 3) / 4)
        found = gb.nn.scaled_dot_product_attention(gb.asarray(q / 128), keys, values).numpy()
        np.testing.assert_allclose(found, weights @ v / weights.sum(-1, keepdims=True), atol=1e-4)

    def steps(self) -> list[Callable[[], None]]:
        own = [self.onnx, self.selection, self.all_pairs, self.spectrum, self.equations]
        slow = [self.tflite, self.export, self.debugging]
        return [*super().steps(), *own, self.attention] * 4 + slow
