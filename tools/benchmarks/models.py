"""Whole networks through ONNX, beside PyTorch. These rows need a GPU and torchvision."""

from __future__ import annotations

import copy
import io
import os
import subprocess
import sys
import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gles_backend as gb
from gles_backend.onnx.diagnostics import memory_of, plans_of

from .harness import Call, Rows, Work, cuda, optional, sample, to_cuda

_MODELS = {
    "ResNet-18": "resnet18",
    "ResNet-50": "resnet50",
    "MobileNetV2": "mobilenet_v2",
    "MobileNetV3": "mobilenet_v3_large",
    "EfficientNet-B0": "efficientnet_b0",
    "DenseNet-121": "densenet121",
    "ShuffleNetV2": "shufflenet_v2_x1_0",
    "SqueezeNet": "squeezenet1_1",
    "ConvNeXt-T": "convnext_tiny",
    "ViT-B/16": "vit_b_16",
}
_IN_BATCHES = ("ResNet-18", "ResNet-50", "MobileNetV2")
_PEER, _GRAPH = "PyTorch", "PyTorch, CUDA graph"
_MOST_MEMORY = 1.5  # times the weights, for ResNet-50 at batch 1
_FIRST_RUN = """
import time, numpy as np, gles_backend as gb
session, images = gb.onnx.Session("model.onnx"), np.load("images.npy")
start = time.perf_counter()
(scores,) = session.run(None, {"images": images})
print(time.perf_counter() - start)
np.save("scores.npy", scores)
"""


def random_network(name: str) -> Any:
    """Random weights, and random statistics so that folding batch norm is put to the test."""
    torch = cuda()
    torch.manual_seed(0)
    network = getattr(optional("torchvision.models"), name)().eval()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.uniform_(-0.2, 0.2)
            module.running_var.uniform_(0.6, 1.4)
            module.weight.uniform_(0.6, 1.2)
            module.bias.uniform_(-0.2, 0.2)
        elif isinstance(module, torch.nn.Linear) and not module.weight.any():
            module.reset_parameters()  # a head of zeros would hide every error
    return network


def as_onnx(network: Any, images: Any) -> bytes:
    file = io.BytesIO()
    cuda().backends.mha.set_fastpath_enabled(False)  # which has no form in ONNX
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # this exporter is deprecated, but needs no other package
        cuda().onnx.export(
            network,
            (cuda().from_numpy(images),),
            file,
            input_names=["images"],
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )
    cuda().backends.mha.set_fastpath_enabled(True)
    return file.getvalue()


def _as_graph(call: Call) -> Call:
    """The same kernels, launched by one call. The first run lets cuDNN choose them."""
    torch = cuda()
    call()
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        call()
    return partial(graph.replay)


def _work(network: Any, x: Any, targets: dict[str, float]) -> tuple[Work, Any]:
    """The row, and the session behind it."""
    session, feeds = gb.onnx.Session(as_onnx(network, x)), {"images": gb.asarray(x)}
    peer = partial(network.cuda(), *to_cuda(x))
    result = peer()
    expected = (result[0] if isinstance(result, tuple) else result).cpu().numpy()
    work = Work(
        lambda: session.run_on_device(None, feeds)[0],
        expected,
        {_PEER: peer, _GRAPH: _as_graph(peer)},
        targets,
        rtol=0,
        atol=1e-3 * float(np.abs(expected).max()),
    )
    return work, session


def _classify(name: str, batch: int) -> Work:
    network, images = random_network(name), sample((batch, 3, 224, 224))
    work, session = _work(network, images, {_PEER: 1.5, _GRAPH: 0.9} if batch == 1 else {_PEER: 1})
    work.ours()
    (plan,) = plans_of(session)
    peak = memory_of(plan) + images.nbytes
    weights = sum(4 * parameter.numel() for parameter in network.parameters())
    print(
        f"{name}, batch {batch}: peak device memory {peak / 1e6:.1f} MB, "
        f"{peak / weights:.2f}x the {weights / 1e6:.1f} MB of weights"
    )
    if (name, batch) == ("resnet50", 1) and peak > _MOST_MEMORY * weights:
        raise AssertionError(f"the peak may be at most {_MOST_MEMORY}x the weights")
    return work


def _beside_tensor_cores() -> Work:
    network, images = random_network("resnet50"), sample((32, 3, 224, 224))
    work, _ = _work(network, images, {})
    form = {"dtype": cuda().float16, "memory_format": cuda().channels_last}
    peer = partial(copy.deepcopy(network).to(**form), to_cuda(images)[0].to(**form))
    return replace(work, peers={f"{_GRAPH}, float16": _as_graph(peer)})


def _encoder(tokens: int) -> Work:
    """The layers of BERT-base."""
    nn = cuda().nn
    layer = nn.TransformerEncoderLayer(768, 12, 3072, activation="gelu", batch_first=True)
    network = nn.TransformerEncoder(layer, 12).eval()
    return _work(network, sample((1, tokens, 768)), {_GRAPH: 0.9})[0]


def _lstm(batch: int) -> Work:
    return _work(cuda().nn.LSTM(256, 256).eval(), sample((100, batch, 256)), {_GRAPH: 0.9})[0]


def _first_run() -> Work:
    """From a loaded session to the first result, in a process whose driver has no shader cache."""
    network, images = random_network("resnet50"), sample((1, 3, 224, 224))
    folder = tempfile.TemporaryDirectory()
    Path(folder.name, "model.onnx").write_bytes(as_onnx(network, images))
    np.save(Path(folder.name, "images.npy"), images)
    variables = {
        "__GL_SHADER_DISK_CACHE": "0",
        "MESA_SHADER_CACHE_DISABLE": "true",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, "-c", _FIRST_RUN]
    seconds = float(subprocess.check_output(command, cwd=folder.name, env=os.environ | variables))
    expected = network(cuda().from_numpy(images)).numpy()
    return Work(
        lambda: np.load(Path(folder.name, "scores.npy")),
        expected,
        {},
        rtol=0,
        atol=1e-3 * float(np.abs(expected).max()),
        most_seconds=1.5,
        seconds=seconds,
    )


def rows() -> Rows:
    if not (cuda() and optional("onnx") and optional("torchvision.models")):
        return {}
    return {
        **{f"model, {t}, batch 1": partial(_classify, name, 1) for t, name in _MODELS.items()},
        "model, BERT-sized encoder, batch 1": partial(_encoder, 128),
        "BERT-sized encoder, 512 tokens": partial(_encoder, 512),
        **{f"{title}, batch 32": partial(_classify, _MODELS[title], 32) for title in _IN_BATCHES},
        **{f"LSTM, 100 steps of {batch}x256": partial(_lstm, batch) for batch in (1, 32)},
        "tensor cores, ResNet-50, batch 32": _beside_tensor_cores,
        "first run of ResNet-50, with no shader cache": _first_run,
    }
