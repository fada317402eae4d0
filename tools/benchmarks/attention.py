"""Attention, beside PyTorch and beside our own products and softmax.

In float32 PyTorch picks its memory-efficient kernel, which runs on tensor cores even with TF32 off.
Its math backend does without them.
"""

from __future__ import annotations

from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

import gles_backend as gb
from gles_backend.runtime.plan import planned

from .harness import OURS, Call, Rows, Work, cuda, optional, sample, to_cuda

# The heads, those of them that keys have, the queries, the keys, the depth, and whether causal.
_CASES = {
    "decoding, 256 keys": (12, 12, 1, 256, 64, False),
    "decoding, 8192 keys, grouped heads": (32, 8, 1, 8192, 128, False),
    "32 tokens": (12, 12, 32, 32, 32, False),
    "128 tokens": (12, 12, 128, 128, 64, False),
    "512 tokens": (12, 12, 512, 512, 64, False),
    "1024 tokens, causal": (12, 12, 1024, 1024, 64, True),
    "96 heads of 512 tokens": (96, 96, 512, 512, 64, False),
    "2048 tokens, depth 128": (16, 16, 2048, 2048, 128, False),
    "4096 tokens": (16, 16, 4096, 4096, 64, False),
}
_MOST_SOFTWARE_SCORES = 1 << 24


def _attend(heads: int, shared: int, queries: int, keys: int, depth: int, is_causal: bool) -> Work:
    q = sample((1, heads, queries, depth))
    k, v = (sample((1, shared, keys, depth), seed=seed) for seed in (1, 2))
    options: dict[str, Any] = {"is_causal": is_causal, "enable_gqa": shared != heads}
    tensors: list[Any] = [gb.asarray(array) for array in (q, k, v)]

    @planned
    def by_products(*operands: Any) -> gb.Tensor:
        with patch("gles_backend.ops.matmul.attention.pays", lambda job: False):
            return gb.nn.scaled_dot_product_attention(*operands, **options)

    peers: dict[str, Call] = {f"{OURS}, products": partial(by_products, *tensors)}
    if torch := cuda():
        function = torch.nn.functional.scaled_dot_product_attention
        peers["PyTorch"] = partial(function, *to_cuda(q, k, v), **options)
        backends = optional("torch.nn.attention")

        def without_tensor_cores() -> None:
            with backends.sdpa_kernel(backends.SDPBackend.MATH):
                peers["PyTorch"]()

        peers["PyTorch, no tensor cores"] = without_tensor_cores
    seen = np.tri(queries, keys, 0 if is_causal else keys)
    weights = seen * np.exp(q[0, -1] @ k[0, -1].T / np.sqrt(depth))
    expected = weights / weights.sum(1, keepdims=True) @ v[0, -1]
    ours = partial(gb.nn.scaled_dot_product_attention, *tensors, **options)
    return Work(ours, expected, peers, {"PyTorch": 0.9}, atol=1e-5, part=(0, -1))


def rows() -> Rows:
    is_software = gb.default_device().is_software
    return {
        f"attention, {name}": partial(_attend, *case)
        for name, case in _CASES.items()
        if not (is_software and case[0] * case[2] * case[3] > _MOST_SOFTWARE_SCORES)
    }
