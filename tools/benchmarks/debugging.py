"""A trace and coverage of a 1080p filter, each in at most twice the time of a checked run."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import gles_backend as gb

from .harness import OURS, Rows, Work, sample

_CHECKED = f"{OURS} checked"
_HEIGHT, _WIDTH = 1080, 1920
_BLUR = f"""layout(std430) readonly buffer Source {{ float src[]; }};
    layout(std430) writeonly buffer Target {{ float dst[]; }};
    void main() {{
        ivec2 at = ivec2(gl_GlobalInvocationID.xy);
        float sum = 0.0;
        for (int dy = -RADIUS; dy <= RADIUS; ++dy)
            for (int dx = -RADIUS; dx <= RADIUS; ++dx) {{
                ivec2 p = clamp(at + ivec2(dx, dy), ivec2(0), ivec2({_WIDTH}, {_HEIGHT}) - 1);
                sum += src[p.y * {_WIDTH} + p.x];
            }}
        dst[at.y * {_WIDTH} + at.x] = sum;
    }}"""
_BLOCKS: dict[str, Callable[[], AbstractContextManager[object]]] = {
    "trace of an invocation": lambda: gb.debug.trace((900, 500)),
    "trace of an element": lambda: gb.debug.trace(element=("dst", (500, 900))),
    "coverage": gb.debug.coverage,
}


def blur(side: int, block: Callable[[], AbstractContextManager[object]]) -> Work:
    image, defines = sample((_HEIGHT, _WIDTH)), {"RADIUS": side // 2}
    src, dst = gb.asarray(image), gb.zeros(image.shape)
    plain, checked = (gb.Kernel.from_source(_BLUR, defines=defines, check=c) for c in (False, True))

    def debugged() -> gb.Tensor:
        with block():
            plain.run(src=src, dst=dst)
        return dst

    return Work(
        debugged,
        sliding_window_view(np.pad(image, side // 2, "edge"), (side, side)).sum((2, 3)),
        {_CHECKED: partial(checked.run, src=src, dst=dst)},
        {_CHECKED: 0.5} if gb.default_device().is_software else {},
        atol=1e-5,
    )


def rows() -> Rows:
    return {
        f"debug {name}, 1080p blur {side}x{side}": partial(blur, side, block)
        for name, block in _BLOCKS.items()
        for side in (3, 7)
    }
