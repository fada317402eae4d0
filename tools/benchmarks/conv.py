"""Layers of ResNet and MobileNetV2: convolution, bias and ReLU."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import gles_backend as gb

from .harness import Call, Rows, Work, cuda, optional, sample, to_cuda

# Input channels, output channels, image side, window side, stride, groups.
_LAYERS = {
    "7x7, 3 to 64 at 224, stride 2": (3, 64, 224, 7, 2, 1),
    "3x3, 64 at 56": (64, 64, 56, 3, 1, 1),
    "3x3, 256 at 14": (256, 256, 14, 3, 1, 1),
    "3x3, 512 at 7": (512, 512, 7, 3, 1, 1),
    "5x5, 128 at 28": (128, 128, 28, 5, 1, 1),
    "1x1, 64 to 256 at 56": (64, 256, 56, 1, 1, 1),
    "1x1, 1024 to 256 at 14": (1024, 256, 14, 1, 1, 1),
    "depthwise 3x3, 144 at 56": (144, 144, 56, 3, 1, 144),
    "depthwise 3x3, 96 at 112, stride 2": (96, 96, 112, 3, 2, 96),
}


def _convolve(x: NDArray[Any], weight: NDArray[Any], stride: int, groups: int) -> NDArray[Any]:
    side = weight.shape[-1]
    padded = np.pad(x, [(0, 0), (0, 0), *[(side // 2, side // 2)] * 2])
    windows = sliding_window_view(padded, (side, side), (2, 3))[:, :, ::stride, ::stride]
    pairs = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    sums = [np.tensordot(filters, taps, ((1, 2, 3), (1, 4, 5))) for taps, filters in pairs]
    return np.concatenate(sums).swapaxes(0, 1)


def _layer(
    batch: int, channels: int, filters: int, side: int, window: int, stride: int, groups: int
) -> Work:
    if gb.default_device().is_software:
        batch = min(batch, 2)
    x = sample((batch, channels, side, side))
    weight = sample((filters, channels // groups, window, window), seed=1)
    bias = sample(filters, seed=2)
    options = (stride, window // 2, 1, groups)
    peers: dict[str, Call] = {}
    if torch := cuda() or (gb.default_device().is_software and optional("torch")):
        arrays = (x, weight, bias)
        operands = to_cuda(*arrays) if cuda() else [torch.from_numpy(array) for array in arrays]
        peers["PyTorch"] = lambda: torch.nn.functional.conv2d(*operands, *options).relu_()
    tensors = gb.asarray(x), gb.asarray(weight), gb.asarray(bias)
    return Work(
        lambda: gb.nn.conv2d(*tensors, *options, activation="relu"),
        np.maximum(_convolve(x, weight, stride, groups) + bias[:, None, None], 0),
        peers,
        atol=1e-5 * weight[0].size ** 0.5,
    )


def rows() -> Rows:
    return {
        f"conv2d {name}, batch {batch}": partial(_layer, batch, *layer)
        for batch in (1, 32)
        for name, layer in _LAYERS.items()
    }
