"""Whole networks through ONNX, beside PyTorch. These rows need a GPU and torchvision."""

from __future__ import annotations

import io
import warnings
from functools import partial
from typing import Any

import numpy as np

import gles_backend as gb

from .harness import Call, Rows, Work, cuda, optional, sample, to_cuda

_MODELS = {"ResNet-18": "resnet18", "ResNet-50": "resnet50", "MobileNetV2": "mobilenet_v2"}
_PEER = "PyTorch"
_MOST_MEMORY = 1.5  # times the weights, for ResNet-50 at batch 1


def _network(name: str) -> Any:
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
    return network


def _export(network: Any, images: Any) -> bytes:
    file = io.BytesIO()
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
    return file.getvalue()


def _as_graph(call: Call) -> Call:
    """The same kernels, launched by one call."""
    torch = cuda()
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        call()
    return partial(graph.replay)


def _classify(name: str, batch: int) -> Work:
    network, images = _network(name), sample((batch, 3, 224, 224))
    session, feeds = gb.onnx.Session(_export(network, images)), {"images": gb.asarray(images)}
    peer = partial(network.cuda(), *to_cuda(images))
    expected = peer().cpu().numpy()

    session.run_on_device(None, feeds)
    (recorded,) = session._plans.values()
    peak = recorded.nbytes + images.nbytes
    weights = sum(4 * parameter.numel() for parameter in network.parameters())
    print(
        f"{name}, batch {batch}: peak device memory {peak / 1e6:.1f} MB, "
        f"{peak / weights:.2f}x the {weights / 1e6:.1f} MB of weights"
    )
    if (name, batch) == ("resnet50", 1) and peak > _MOST_MEMORY * weights:
        raise AssertionError(f"the peak may be at most {_MOST_MEMORY}x the weights")
    return Work(
        lambda: session.run_on_device(None, feeds)[0],
        expected,
        {_PEER: peer, "PyTorch, CUDA graph": _as_graph(peer)},
        {_PEER: 1.5 if batch == 1 else 1.0},
        rtol=0,
        atol=1e-3 * float(np.abs(expected).max()),
    )


def rows() -> Rows:
    if not (cuda() and optional("onnx") and optional("torchvision.models")):
        return {}
    return {
        f"{title}, batch {batch}": partial(_classify, name, batch)
        for title, name in _MODELS.items()
        for batch in (1, 32)
    }
