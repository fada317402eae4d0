"""What a driver's workarounds cost at run time: each shader beside itself without them."""

from __future__ import annotations

import functools
import importlib
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import gles_backend as gb
from gles_backend.glsl import workarounds

from .harness import OURS, Rows, Work, sample

_AS_WRITTEN = f"{OURS} as written"
_COPIES = 65535
_CORPUS = Path(__file__).resolve().parents[2] / "tests/kernel/corpus"

_TILED_PRODUCT = """
layout(local_size_x = 16, local_size_y = 16) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) writeonly buffer C { float c[]; };
uniform uint size;
shared float left[16][16], right[16][16];
void main() {
    uvec2 at = gl_GlobalInvocationID.xy, lane = gl_LocalInvocationID.xy;
    float sum = 0.0;
    for (uint start = 0u; start < size; start += 16u) {
        left[lane.y][lane.x] = a[at.y * size + start + lane.x];
        right[lane.y][lane.x] = b[(start + lane.y) * size + at.x];
        barrier();
        for (uint k = 0u; k < 16u; k++) sum += left[lane.y][k] * right[k][lane.x];
        barrier();
    }
    c[at.y * size + at.x] = sum;
}
"""


def _cases() -> Any:
    return importlib.import_module("tests.check.corpus")


def _compare(make: Any, result: gb.Tensor, expected: Any, **arguments: Any) -> Work:
    """`make(defines=...)` gives the kernel. Each call starts from a `result` of zeros."""

    def run(kernel: gb.Kernel) -> gb.Tensor:
        result[...] = 0
        kernel.run(**arguments)
        return result

    return _beside_itself(make, run, expected)


def _beside_itself(make: Any, run: Any, expected: Any) -> Work:
    ours, plain = (functools.partial(run, make(defines={name: 1})) for name in ("OURS", "PLAIN"))
    with mock.patch.object(workarounds, "passes_for", lambda *_: ()):
        plain()
    return Work(ours, expected, {_AS_WRITTEN: plain}, {_AS_WRITTEN: 0.97}, atol=1e-3)


def textbook(name: str) -> Work:
    """These cases are tiny. So one is run for its result, and timed as many copies along z."""
    corpus = _cases()
    case, text = corpus.CASES[name](), corpus.text_of(name)
    output = next(iter(case.expected))
    result = case.run(text, False)[output]
    given = case.expected | case.arguments
    scratch = {
        k: gb.asarray(v) if k in case.expected or v.size > 3 else v for k, v in given.items()
    }
    x, y = np.append(case.global_size, 1)[:2].tolist()

    def run(kernel: gb.Kernel) -> Any:
        kernel.run(scratch, global_size=(x, y, _COPIES))
        return result

    make = functools.partial(gb.Kernel.from_source, text)
    return _beside_itself(make, run, case.expected[output])


def histogram() -> Work:
    photos = sample((256, 256, 256, 4), "uint8")
    bins = gb.zeros((len(photos), 16), "uint32")
    expected = np.stack([np.bincount(photo[..., 1].ravel() >> 4) for photo in photos])
    make = functools.partial(gb.Kernel, _CORPUS / "histogram.comp")
    return _compare(
        make, bins, expected, photos=gb.asarray(photos), bins=bins, global_size="photos"
    )


def convolution() -> Work:
    slices, height, width = 16, 256, 256
    x = np.sign(sample((slices, height, width, 4)))
    weights, y = np.sign(sample((9, slices, 4 * slices, 4), seed=1)), gb.empty(x.shape, "float16")
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2)
    )
    filters = weights.reshape(3, 3, slices, slices, 4, 4)
    expected = np.einsum("zhwkyx,yxozkc->ohwc", windows, filters, optimize=True)
    own = {"FORMAT": "rgba16f", "PRECISION": "mediump", "XLOCAL": 8, "YLOCAL": 8, "ZLOCAL": 1}
    return _compare(
        lambda defines: gb.Kernel(_CORPUS / "convolution.comp", defines=own | defines),
        y, expected, uOutput=y, uInput=gb.asarray(x, "float16"),
        uKernel=gb.asarray(weights, "float16"), data=gb.zeros((slices, 4)), uPad=(1, 1),
        uOutputSize=(width, height, slices),
    )  # fmt: skip


def shared_sum() -> Work:
    src, total = sample(1 << 24, "uint8").astype("uint32") >> 7, gb.zeros(1, "uint32")
    make = functools.partial(gb.Kernel, "shared_sum.cs")
    return _compare(make, total, src.sum(), src=gb.asarray(src), total=total, global_size="src")


def compact() -> Work:
    src = sample(1 << 24)
    starts, tensor = gb.zeros(len(src) // 128, "uint32"), gb.asarray(src)
    return _compare(
        functools.partial(gb.Kernel, "compact.cs"), starts, (src > 0.5).reshape(-1, 128).sum(1),
        src=tensor, dst=gb.empty(len(src)), starts=starts, kept=gb.zeros(1, "uint32"),
        global_size="src",
    )  # fmt: skip


def tiled_product() -> Work:
    size = 2048
    a, c = sample((size, size)), gb.empty((size, size))
    make, tensor = functools.partial(gb.Kernel.from_source, _TILED_PRODUCT), gb.asarray(a)
    return _compare(make, c, a @ a, a=tensor, b=tensor, c=c, size=size, global_size=(size, size))


def rows() -> Rows:
    """The shaders of the tests' corpora and of the examples that NVIDIA's passes change."""
    if gb.default_device().is_software:
        return {}
    makers = histogram, convolution, shared_sum, compact, tiled_product
    corpus = _cases()
    names = (name for name in corpus.CASES if "shared" in corpus.text_of(name))
    return {
        **{f"workarounds, {make.__name__.replace('_', ' ')}": make for make in makers},
        **{f"workarounds, copies of {name}": functools.partial(textbook, name) for name in names},
    }
