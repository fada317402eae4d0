"""Quantized models, and generating text. The rows beside PyTorch need a GPU."""

from __future__ import annotations

import itertools
import runpy
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

import gles_backend as gb

from .harness import OURS, Call, Rows, Work, cuda, optional, sample, scaled, to_cuda
from .onnx_runtime import Graph, resnet18

_EXAMPLE = Path(__file__).resolve().parents[2] / "examples/generate_text.py"
_TOKENS = 32
_MATRICES = 8  # of 25 MB each in 4 bits, which no cache holds


def _vector_product() -> Work:
    graph, x, columns = Graph(), sample((1, 4096)), scaled(11008)
    sizes = {"K": 4096, "N": columns, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
    products, matrices = [], []
    for seed in range(_MATRICES):
        packed, scales = sample((columns, 128, 16), "uint8", seed), sample((columns, 128, 1)) / 64
        products.append(graph.add("MatMulNBits", "x", packed, scales[..., 0], **sizes))
        codes = np.stack([packed & 15, packed >> 4], -1).reshape(columns, 128, 32)
        matrices.append(((codes - np.float32(8)) * scales).reshape(columns, 4096))
    session = gb.onnx.Session(graph.serialized(x, graph.add("Sum", *products)))
    feeds, peers = {"x": gb.asarray(x)}, {}
    if cuda():
        vector, *halves = to_cuda(*(array.astype("float16") for array in (x, *matrices)))
        peers["PyTorch, float16"] = lambda: [vector @ matrix.T for matrix in halves]
    expected = np.sum([x @ matrix.T for matrix in matrices], 0)
    targets = {"PyTorch, float16": 1.5}
    return Work(lambda: session.run_on_device(None, feeds)[0], expected, peers, targets, atol=1e-3)


def _classify(batch: int) -> Work:
    graph, x = Graph(), sample((batch, 3, 224, 224))
    floats = graph.serialized(x, resnet18(graph))
    reader = SimpleNamespace(get_next=partial(next, iter([{"x": x}]), None))
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(floats)
        optional("onnxruntime.quantization").quantize_static(
            source, target, reader, per_channel=True
        )
        ours, other = gb.onnx.Session(target), gb.onnx.Session(floats)
    feeds, peer = {"x": gb.asarray(x)}, f"{OURS}, float32"
    (expected,) = other.run(None, feeds)
    return Work(
        lambda: ours.run_on_device(None, feeds)[0],
        expected,
        {peer: partial(other.run_on_device, None, feeds)},
        {peer: 1.0},
        atol=0.1 * float(np.abs(expected).max()),  # what 8 bits lose
    )


def distilgpt2() -> tuple[dict[str, Any], dict[str, Any]]:
    """The names in the example, and random weights for its `export`."""
    example, seeds = runpy.run_path(str(_EXAMPLE)), itertools.count()
    shapes: dict[str, Any] = {"wte": (scaled(50257), 768), "wpe": (1024, 768), "ln_f": (768,)}
    layer = {"ln_1": (768,), "attn.c_attn": (768, 2304), "attn.c_proj": (768, 768)}
    layer |= {"ln_2": (768,), "mlp.c_fc": (768, 3072), "mlp.c_proj": (3072, 768)}
    shapes |= {f"h.{at}.{name}": shape for at in range(6) for name, shape in layer.items()}
    weights = {
        f"transformer.{name}.{kind}": sample(own, seed=next(seeds)) / (20 if own[1:] else 1)
        for name, shape in shapes.items()
        for kind, own in (("weight", shape), ("bias", shape[-1:]))
    }
    return example, weights


def _generate() -> Work:
    """Every length has been seen before the timing starts."""
    example, weights = distilgpt2()
    session, prompt = gb.onnx.Session(example["export"](weights)), [5, 900, 31]
    tensors = dict(zip(weights, to_cuda(*weights.values()), strict=True))
    peers: dict[str, Call] = {"PyTorch": partial(_in_pytorch, tensors, prompt)}
    if transformers := optional("transformers"):
        network = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6)).eval().cuda()
        network.load_state_dict(tensors, strict=False)
        peers["Transformers"] = partial(_in_transformers, network, prompt)
    ours = partial(example["generate"], session.run_on_device, prompt, _TOKENS)
    expected = np.array(peers["PyTorch"]())
    return Work(lambda: np.array(list(ours())), expected, peers, dict.fromkeys(peers, 2))


def _in_transformers(network: Any, prompt: list[int]) -> list[int]:
    """Eager PyTorch as most people run it."""
    tokens, cache, made = cuda().tensor([prompt], device=network.device), None, []
    for _ in range(_TOKENS):
        result = network(tokens, past_key_values=cache, use_cache=True)
        tokens, cache = result.logits[:, -1:].argmax(2), result.past_key_values
        made.append(tokens.item())
    return made


def _in_pytorch(weights: dict[str, Any], prompt: list[int]) -> list[int]:
    """Eager PyTorch at its best: only the calls that the model needs."""
    torch = cuda()
    functions, table = torch.nn.functional, weights["transformer.wte.weight"]

    def pair(name: str) -> list[Any]:
        return [weights[f"transformer.{name}.{kind}"] for kind in ("weight", "bias")]

    def linear(x: Any, name: str) -> Any:
        weight, bias = pair(name)
        return torch.addmm(bias, x, weight)

    def norm(x: Any, name: str) -> Any:
        return functions.layer_norm(x, (768,), *pair(name))

    tokens, start, made = table.new_tensor(prompt).long(), 0, []
    caches = [table.new_zeros((2, 1, 12, 0, 64))] * 6
    for _ in range(_TOKENS):
        x = table[tokens] + pair("wpe")[0][start : (start := start + len(tokens))]
        for at, name in enumerate(f"h.{at}" for at in range(6)):
            heads = linear(norm(x, f"{name}.ln_1"), f"{name}.attn.c_attn").view(1, -1, 3, 12, 64)
            heads = heads.permute(2, 0, 3, 1, 4)
            caches[at] = torch.cat([caches[at], heads[1:]], 3)
            y = functions.scaled_dot_product_attention(heads[0], *caches[at], is_causal=len(x) > 1)
            x = x + linear(y[0].transpose(0, 1).reshape(-1, 768), f"{name}.attn.c_proj")
            y = linear(norm(x, f"{name}.ln_2"), f"{name}.mlp.c_fc")
            x = x + linear(functions.gelu(y, approximate="tanh"), f"{name}.mlp.c_proj")
        tokens = (norm(x[-1:], "ln_f") @ table.T).argmax(1)
        made.append(tokens.item())
    return made


def rows() -> Rows:
    if not optional("onnx"):
        return {}
    found: Rows = {f"{_MATRICES} 4-bit matrices times a vector": _vector_product}
    if optional("onnxruntime"):
        found["int8 ResNet-18, batch 1"] = partial(_classify, 1)
    if cuda():
        found[f"DistilGPT2, {_TOKENS} tokens"] = _generate
    return found
