"""What a length or a batch size that a model has not seen costs the host.

A row's time is the mean CPU time of the calling thread, over the runs that reuse a recording. It
also prints how many runs had to record, and how many shaders they compiled.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import gles_backend as gb
from gles_backend.gl.device import driver_of
from gles_backend.runtime.family import NVIDIA, choose_family

from .harness import Rows, Work, optional, sample
from .onnx_runtime import Graph, resnet18
from .quantized import distilgpt2

# A model, and a function that runs it at many sizes through the given `run` and returns a result.
Job = tuple[bytes, Callable[[Callable[..., Any]], Any]]

_MOST_SECONDS = 0.005
_MOST_COMPILES = 8  # after the first size
_TOKENS = 200


def _generating(four_bits: bool) -> Job:
    example, weights = distilgpt2()
    model = example["export"](weights, four_bits).SerializeToString()
    return model, lambda run: list(example["generate"](run, [5, 900, 31], _TOKENS))


def _embedding() -> Job:
    download = optional("huggingface_hub").hf_hub_download
    with open(download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), "rb") as file:
        model = file.read()

    def feeds(length: int) -> dict[str, Any]:
        ids = np.random.default_rng(length).integers(1000, 9000, (1, length))
        return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}

    return model, lambda run: [np.asarray(run(None, feeds(n))[0])[0, -1] for n in range(33, 65)]


def _classifying() -> Job:
    graph, side = Graph(), 32 if gb.default_device().is_software else 224
    x = sample((32, 3, side, side))
    model = optional("onnx").load_from_string(graph.serialized(x, resnet18(graph)))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    return model.SerializeToString(), lambda run: [
        np.asarray(run(None, {"x": x[:n]})[0])[-1] for n in range(17, 33)
    ]


def _new_sizes(make: Callable[[], Job], pretends: bool) -> Work:
    (model, job), reused = make(), list[float]()
    with gb.Device() as device:
        if pretends:
            choose_family(device, NVIDIA)
        session, driver, compiled = gb.onnx.Session(model), driver_of(device), list[int]()

        def run(names: None, feeds: dict[str, Any]) -> list[gb.Tensor]:
            plans, start = driver.plans_made, time.thread_time()
            results = session.run_on_device(names, feeds)
            if driver.plans_made == plans:
                reused.append(time.thread_time() - start)
            compiled.append(driver.programs_made)
            return results

        ours = np.array(job(run))
    device.close()
    compiles, recorded = compiled[-1] - compiled[0], len(compiled) - len(reused) - 1
    print(f"of {len(compiled) - 1} new sizes, {recorded} recorded and compiled {compiles} shaders")
    if compiles > _MOST_COMPILES:
        raise AssertionError(f"new sizes compiled {compiles} shaders")
    theirs = np.array(job(optional("onnxruntime").InferenceSession(model).run))
    seconds = statistics.mean(reused)
    return Work(lambda: ours, theirs, {}, atol=1e-3, seconds=seconds, most_seconds=_MOST_SECONDS)


def rows() -> Rows:
    if not optional("onnx") or not optional("onnxruntime"):
        return {}
    jobs: dict[str, Callable[[], Job]] = {
        "DistilGPT2": partial(_generating, False),
        "DistilGPT2 in 4 bits": partial(_generating, True),
        "ResNet-18": _classifying,
    }
    if optional("huggingface_hub"):
        jobs["all-MiniLM-L6-v2"] = _embedding
    kinds = {"": False, ", GPU shaders": True} if gb.default_device().is_software else {"": False}
    return {
        f"a new size, {name}{suffix}": partial(_new_sizes, make, pretends)
        for name, make in jobs.items()
        for suffix, pretends in kinds.items()
    }
