"""Cross-map normalization, size 5, beta 0.75."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb

from .harness import COPY, Call, Rows, Work, compiled, cuda, optional, sample, to_cuda

SIZE, ALPHA, BETA = 5, 5.0, 0.75


def numpy_version(x: NDArray[Any]) -> NDArray[Any]:
    """An image at a time, so that temporaries stay in the cache; in place; square roots."""
    result = np.empty_like(x)
    for image, total in zip(x, result, strict=True):
        squares = image * image
        total[...] = squares
        for shift in range(1, SIZE // 2 + 1):
            total[shift:] += squares[:-shift]
            total[:-shift] += squares[shift:]
        total *= ALPHA / SIZE
        total += 1
        np.sqrt(total, out=total)
        total *= np.sqrt(total, out=squares)
        np.divide(image, total, out=total)
    return result


def _plain_numpy(x: NDArray[Any]) -> NDArray[Any]:
    squares = np.pad(x * x, [(0, 0), (SIZE // 2, SIZE // 2), (0, 0), (0, 0)])
    total = sum(squares[:, k : k + x.shape[1]] for k in range(SIZE))
    return np.asarray(x / (1 + ALPHA / SIZE * total) ** BETA)


def _torch_peers(x: NDArray[Any]) -> dict[str, Call]:
    torch, (tensor,) = cuda(), to_cuda(x)
    functional = torch.nn.functional

    def library(x: Any) -> Any:
        return functional.local_response_norm(x, SIZE, ALPHA, BETA)

    def by_slices(x: Any) -> Any:
        squares = functional.pad(x * x, (0, 0, 0, 0, SIZE // 2, SIZE // 2))
        total = sum(squares[:, k : k + x.shape[1]] for k in range(SIZE))
        root = torch.rsqrt(1 + ALPHA / SIZE * total)
        return x * root * root.sqrt()

    return {
        "PyTorch": partial(library, tensor),
        "torch.compile": partial(compiled(library), tensor),
        "torch.compile, by slices": partial(torch.compile(by_slices, dynamic=False), tensor),
    }


def _onnx_runtime(x: NDArray[Any]) -> Call:
    helper = optional("onnx").helper
    node = helper.make_node("LRN", ["x"], ["y"], size=SIZE, alpha=ALPHA, beta=BETA)
    ends = [[helper.make_tensor_value_info(name, 1, x.shape)] for name in "xy"]
    model = helper.make_model(
        helper.make_graph([node], "lrn", *ends),
        opset_imports=[helper.make_opsetid("", 13)],
        ir_version=8,
    )
    options = optional("onnxruntime").SessionOptions()
    # Its idle threads would otherwise spin on the cores while the others are timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = optional("onnxruntime").InferenceSession(model.SerializeToString(), options)
    return partial(session.run, None, {"x": x})


def _work(shape: tuple[int, ...], targets: dict[str, float]) -> Work:
    x = sample(shape)
    tensor = gb.asarray(x)
    if cuda():
        peers = _torch_peers(x)
    else:
        peers = {"NumPy": partial(_plain_numpy, x), "NumPy, in cache": partial(numpy_version, x)}
        if optional("onnx") and optional("onnxruntime"):
            peers["ONNX Runtime"] = _onnx_runtime(x)
    return Work(
        lambda: gb.normalization_layer(tensor, "cross_map", SIZE, ALPHA, BETA),
        numpy_version(x.astype(np.float64)),
        peers,
        targets,
        nbytes=2 * x.nbytes,
        extra_bytes=x.nbytes,
    )


def rows() -> Rows:
    ahead = {"torch.compile": 1.3}
    cases: dict[tuple[int, ...], dict[str, float]] = {
        (64, 192, 56, 56): {**ahead, "PyTorch": 10, COPY: 0.8},
        (128, 96, 55, 55): ahead,
    }
    if gb.default_device().is_software:
        cases = {(16, 96, 56, 56): {"NumPy": 1.3, "ONNX Runtime": 2}}
    return {f"normalization {shape}": partial(_work, shape, t) for shape, t in cases.items()}
