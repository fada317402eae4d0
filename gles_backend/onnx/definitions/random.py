"""Random numbers. Each node has its own generator on the device, which moves on with each run."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from .builder import Builder, Value, definition


def _draw(
    g: Builder,
    kind: str,
    like: Value | None,
    shape: Any = (),
    dtype: int = 0,
    seed: float | None = None,
) -> Value:
    code = dtype or (g.graph.element_types[like] if like else TensorProto.FLOAT)
    entropy = None if seed is None else int(np.float32(seed).view(np.uint32))
    inputs = [np.random.SeedSequence(entropy).generate_state(2), g.Shape(like) if like else shape]
    return g.internal("random numbers", inputs, helper.tensor_dtype_to_np_dtype(code), kind=kind)


@definition("RandomNormal", "RandomNormalLike")
def normal(
    g: Builder, like: Value | None = None, *, mean: float, scale: float, **given: Any
) -> Value:
    x = _draw(g, "normal", like, **given)
    return x if (mean, scale) == (0, 1) else g.Add(g.Mul(x, scale), mean)


@definition("RandomUniform", "RandomUniformLike")
def uniform(
    g: Builder, like: Value | None = None, *, low: float, high: float, **given: Any
) -> Value:
    x = _draw(g, "uniform", like, **given)
    return x if (low, high) == (0, 1) else g.Add(g.Mul(x, high - low), low)
