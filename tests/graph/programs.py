"""Programs that the tests of fusing share, each with a way to make its arguments."""

import numpy as np

import gles_backend as gb
from tests.support import sample


def stencil(u, rate=0.2):
    middle = u[1:-1, 1:-1]
    return middle + rate * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * middle)


def stencil_into(u, v):
    v[1:-1, 1:-1] = stencil(u)


def stencil_in_place(u):
    u[1:-1, 1:-1] = stencil(u)


def gated_rms_norm(x, gate, weight):
    wide = x.astype("float32")
    normal = wide * (1 / gb.sqrt((wide * wide).mean(-1, keepdims=True) + 1e-6))
    return normal.astype(x.dtype) * weight * (gate / (1 + gb.exp(-gate)))


def softmax(x):
    terms = gb.exp(x - x.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


def residual_layer_norm(x, residual):
    total = x + residual
    centred = total - total.mean(-1, keepdims=True)
    return total, centred / gb.sqrt((centred**2).mean(-1, keepdims=True) + 1e-5)


def nv12(frame, axis=-1):
    height, width = frame.shape[0] * 2 // 3, frame.shape[1]
    chroma = frame[height:].reshape(height // 2, width // 2, 2).astype("float32") - 128
    chroma = gb.repeat(gb.repeat(chroma, 2, 0), 2, 1)
    y, u, v = 1.164 * (frame[:height].astype("float32") - 16), chroma[..., 0], chroma[..., 1]
    rgb = gb.stack([y + 1.596 * v, y - 0.392 * u - 0.813 * v, y + 2.017 * u], axis)
    mean, deviation = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    shape = (3,) if axis else (3, 1, 1)
    return (rgb.clip(0, 255) / 255 - mean.reshape(shape)) / deviation.reshape(shape)


def black_scholes(price, strike, years, rate=0.02, volatility=0.3):
    def normal(x):
        return 0.5 * (1 + gb.tanh(0.79788456 * (x + 0.044715 * x * x * x)))

    spread = volatility * gb.sqrt(years)
    d1 = (gb.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    present = strike * gb.exp(-rate * years)
    call = price * normal(d1) - present * normal(d1 - spread)
    return call, call - price + present


def twenty(x, y):
    for _ in range(5):
        x = gb.maximum(x * y + 1, y) - 0.5
    return x


def nearest(points, centres):
    return ((points[:, None] - centres) ** 2).sum(-1).argmin(1)


def dense_layer(x, weight, bias):
    return gb.maximum(x @ weight + bias, 0)


def dense_layer_in_place(x, weight, out):
    gb.matmul(x, weight, out=out)
    out *= out


def convolution(x, weight):
    return (gb.nn.conv2d(x, weight, padding=1) * 0.5).astype("float16")


def floats(*shapes, dtype="float32"):
    return [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]


# The arguments, and the dispatches that remain on a device with eight buffers or more.
PROGRAMS = {
    "stencil": (stencil, floats((19, 35)), 1),
    "stencil_into_a_slice": (stencil_into, floats((19, 35), (19, 35)), 1),
    "stencil_in_place": (stencil_in_place, floats((19, 35)), 2),
    "RMS_norm": (gated_rms_norm, floats((3, 5, 200), (3, 5, 200), (200,)), 1),
    "RMS_norm_in_float16": (gated_rms_norm, floats((9, 70), (9, 70), (70,), dtype="float16"), 1),
    "softmax": (softmax, floats((5, 1300)), 1),
    "layer_norm": (residual_layer_norm, floats((7, 36), (7, 36)), 1),
    "NV12": (nv12, [sample((18, 20), "uint8")], 1),
    "NV12_to_planes": (lambda frame: nv12(frame, 0), [sample((18, 20), "uint8")], 1),
    "Black-Scholes": (black_scholes, [abs(x) + 1 for x in floats(*[(1001,)] * 3)], 1),
    "twenty": (twenty, floats((64,), (64,)), 1),
    "dot": (lambda a, b: (a * b).sum(), floats((60,), (60,)), 1),
    "column_maxima": (lambda a, b: abs(a - b).max(0), floats((9, 24), (24,)), 1),
    "nearest": (nearest, floats((50, 3), (4, 3)), 1),
    "dense_layer": (dense_layer, floats((20, 16), (16, 24), (24,)), 1),
    "product_in_place": (dense_layer_in_place, floats((9, 5), (5, 7), (9, 7)), 1),
    "convolution": (convolution, floats((1, 3, 7, 9), (5, 3, 3, 3)), 1),
}


def outcome(function, arrays):
    """The results and the arguments after a call, and its dispatches."""
    tensors = [gb.asarray(array) for array in arrays]
    with gb.profile() as profile:
        results = function(*tensors)
    results = () if results is None else results if isinstance(results, tuple) else (results,)
    return [x.numpy() for x in (*results, *tensors)], profile.dispatches
