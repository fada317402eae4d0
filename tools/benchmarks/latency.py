"""Work that the host's time decides: small calls, waits, and Programs of small dispatches."""

from __future__ import annotations

import gc
import itertools
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.tensor.access import storage_of

from .elementwise import peer_with_out
from .harness import OURS, Call, Rows, Work, cuda, optional, sample, to_cuda

_SMALL_CALL = {"PyTorch": 1.3}
_SHADER_STORAGE_BARRIER_BIT = 0x2000


def _beside(function: Callable[..., Any], *arrays: Any, target: float) -> Work:
    """The same Python on our tensors, and on PyTorch's or else NumPy's arrays."""
    gc.collect()  # what earlier rows left would be collected in the middle of a batch
    label, theirs = ("PyTorch", to_cuda(*arrays)) if cuda() else ("NumPy", arrays)
    ours = partial(function, *map(gb.asarray, arrays))
    return Work(ours, function(*arrays), {label: partial(function, *theirs)}, {"PyTorch": target})


def _with_out(is_kernel: bool) -> Work:
    a, b = sample(64), sample(64, seed=1)
    x, y, out = gb.asarray(a), gb.asarray(b), gb.empty(64)
    kernel = gb.Kernel("pixelwise_mul_float.cs", defines={"SCALE": 1.0})

    def run_kernel() -> gb.Tensor:
        kernel.run(src1=x, src2=y, dst=out)
        return out

    ours = run_kernel if is_kernel else lambda: gb.multiply(x, y, out=out)
    return Work(ours, a * b, peer_with_out("multiply", a, b), _SMALL_CALL)


def _new_number() -> Work:
    numbers = itertools.chain([0.5], itertools.count(0.5))  # the first is the reference's
    return _beside(lambda a: a[:32] * next(numbers), sample(64), target=1.3)


def _frame() -> Work:
    frame = sample((480, 640, 3), "uint8")
    peers: dict[str, Call] = {"NumPy": lambda: 255 - frame}
    if torch := cuda():
        peers = {"PyTorch": lambda: (255 - torch.from_numpy(frame).cuda()).cpu().numpy()}
    return Work(lambda: (255 - gb.asarray(frame)).numpy(), 255 - frame, peers, {"PyTorch": 1.2})


def _embedding(are_new: bool) -> Work:
    """We wait to check new indices, so that a bad one raises. PyTorch ends its context later."""
    table, indices = sample((8000, 384)), np.random.default_rng(0).integers(0, 8000, 2048, "int32")

    def look_up(table: Any, indices: Any) -> Any:
        indices = indices + 0 if are_new else indices
        if isinstance(table, np.ndarray):
            return table[indices]
        nn = gb.nn if isinstance(table, gb.Tensor) else cuda().nn.functional
        return nn.embedding(indices, table)

    return _beside(look_up, table, indices, target=0.7)


def _session() -> Work:
    """A network with a face detector's input and outputs, beside itself on tensors."""
    from onnx import numpy_helper, parser

    layers = (f"c{n} = Conv (r{n}, w) r{n + 1} = Relu (c{n})" for n in range(40))
    model = parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
        g (float[1, 3, 128, 128] x) => (float[1, 16, 32, 32] r40, float[1, 1, 32, 32] scores) {{
        r0 = Conv <strides = [4, 4]> (x, first) {" ".join(layers)} scores = Conv (r40, last) }}""")
    weights = {"first": (16, 3, 4, 4), "w": (16, 16, 1, 1), "last": (1, 16, 1, 1)}
    model.graph.initializer.extend(
        numpy_helper.from_array(sample(shape) * 0.6, name) for name, shape in weights.items()
    )
    session, image = gb.onnx.Session(model), sample((1, 3, 128, 128))
    feeds = {"x": gb.asarray(image)}

    def on_device() -> None:
        session.run_on_device(None, feeds)
        gb.synchronize()

    peers: dict[str, Call] = {
        f"{OURS}, run_on_device": partial(session.run_on_device, None, feeds),
        f"{OURS}, run_on_device and a wait": on_device,
    }
    expected = session.run_on_device(None, feeds)[0].numpy()
    work = Work(lambda: session.run(None, {"x": image})[0], expected, peers)
    return replace(work, most_over=(f"{OURS}, run_on_device", 60e-6) if cuda() else None)


def _program() -> Work:
    """100 dispatches that take turns between two tensors. The time is the host's, for each."""
    kernel = gb.Kernel("pixelwise_mul_float.cs", defines={"SCALE": 1.0})

    def function(x: gb.Tensor, ones: gb.Tensor) -> gb.Tensor:
        for _ in range(100):
            kernel.run(src1=x, src2=ones, dst=(x := gb.empty(64)))
        return x

    a = sample(64)
    arguments = gb.asarray(a), gb.ones(64)
    program, times = gb.record(function, *arguments), []
    for _ in range(200):
        gb.synchronize()
        start = time.perf_counter()
        program(*arguments)
        driver_of(gb.default_device()).call(int)  # the worker has issued them
        times.append((time.perf_counter() - start) / 100)
    work = Work(partial(program, *arguments), a, {}, seconds=float(np.median(times)))
    return replace(work, most_seconds=3e-6 if cuda() else None)


def _driver_alone(reads: bool) -> Work:
    """The floor under a call: only its GL calls, from Python on the thread that has the context."""
    a = sample(64)
    x, driver, out = gb.asarray(a), driver_of(gb.default_device()), np.empty(1, np.float32)
    gl, barrier, y = driver.context.gl, driver.context.barrier, x + x
    parts, read = [(storage_of(y).buffer, 0, out)], driver._reader.read

    def batch() -> float:
        start = time.perf_counter()
        for _ in range(200):
            gl.DispatchCompute(1, 1, 1)  # with the program and buffers of `x + x`
            barrier(_SHADER_STORAGE_BARRIER_BIT, False)
            if reads:
                read(parts)
        gl.Finish()
        return (time.perf_counter() - start) / 200

    return Work(lambda: y, a + a, {}, seconds=min(driver.call(batch) for _ in range(9)))


def _within_jit() -> Work:
    """Beside the same calls made eagerly."""
    a, steps = sample(64), [*range(100)]

    def function(x: gb.Tensor, y: gb.Tensor) -> gb.Tensor:
        for _ in steps:  # a list could change, so `jit` runs this body in every call
            x = x * y
        return x

    arguments = gb.asarray(a), gb.ones(64)
    eager = f"{OURS}, eager"
    ours = partial(gb.jit(function), *arguments)
    return Work(ours, a, {eager: partial(function, *arguments)}, {eager: 3.0})


def rows() -> Rows:
    a, b = sample(64), sample(64, seed=1)
    return {
        "small call, a + b": partial(_beside, lambda a, b: a + b, a, b, target=1.3),
        "small call, multiply(out=)": partial(_with_out, False),
        "small call, Kernel.run": partial(_with_out, True),
        "small call, a slice and a new number": _new_number,
        "small call, sum().item()": partial(_beside, lambda a: a.sum().item(), a, target=0.8),
        "the driver alone, a dispatch": partial(_driver_alone, False),
        "the driver alone, a dispatch and a word back": partial(_driver_alone, True),
        "a 640×480 frame up, one operator, and down": _frame,
        "embedding of 3 MB, the same indices": partial(_embedding, False),
        "embedding of 3 MB, new indices": partial(_embedding, True),
        "x[mask] of 4 MB": lambda: _beside(
            lambda x, mask: x[mask], sample(1 << 20), sample(1 << 20, seed=1) > 0, target=0.7
        ),
        **({"Session.run with arrays": _session} if optional("onnx") else {}),
        "a Program of 100 small dispatches, for each": _program,
        "100 small operators within jit": _within_jit,
    }
