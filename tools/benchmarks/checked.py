"""What checked mode adds to the time for compiling a long shader and running it once."""

from __future__ import annotations

import uuid
from functools import partial

import numpy as np

import gles_backend as gb

from .harness import OURS, Rows, Work, sample

_UNCHECKED = f"{OURS} unchecked"
_GROUP = 64


def unrolled_filter(reads: int, memory: str) -> Work:
    src = sample(_GROUP + reads)
    weights = np.linspace(0, 1 / reads, reads, dtype=np.float32)
    terms = "".join(
        f"sum += {memory}[i + {k}u] * {weight:e};\n" for k, weight in enumerate(weights)
    )
    staging = f"for (uint k = i; k < {len(src)}u; k += {_GROUP}u) tile[k] = src[k]; barrier();"
    tensor, dst = gb.asarray(src), gb.empty(_GROUP)

    def first_run(check: bool) -> gb.Tensor:
        # A number that is new each time gets past the driver's cache on disk.
        text = f"""layout(local_size_x = {_GROUP}) in;
            layout(std430, binding = 0) readonly buffer Source {{ float src[]; }};
            layout(std430, binding = 1) writeonly buffer Target {{ float dst[]; }};
            {f"shared float tile[{len(src)}];" * (memory == "tile")}
            void main() {{
                uint i = gl_{"Local" if memory == "tile" else "Global"}InvocationID.x;
                float sum = float(i == {_GROUP + uuid.uuid4().int % 2**30}u);
                {staging * (memory == "tile")}
                {terms}
                dst[i] = sum;
            }}"""
        gb.Kernel.from_source(text, check=check).run(src=tensor, dst=dst, global_size=_GROUP)
        return dst

    return Work(
        partial(first_run, True),
        np.correlate(src, weights)[:_GROUP],
        {_UNCHECKED: partial(first_run, False)},
        {_UNCHECKED: 0.2},
        atol=1e-5,
        is_timed_once=True,
    )


def repeated_updates(count: int) -> Work:
    src = sample(_GROUP + count)
    statements = "".join(f"dst[i] += src[i + {k}u] * gain;\n" for k in range(count))

    def first_run(check: bool) -> gb.Tensor:
        text = f"""layout(std430, binding = 0) restrict readonly buffer Source {{ float src[]; }};
            layout(std430, binding = 1) restrict buffer Target {{ float dst[]; }};
            uniform float gain;
            void main() {{
                uint i = gl_GlobalInvocationID.x;
                if (i == {_GROUP + uuid.uuid4().int % 2**30}u) return;
                {statements}
            }}"""
        kernel, dst = gb.Kernel.from_source(text, check=check), gb.zeros(_GROUP)
        kernel.run(src=src, dst=dst, gain=1 / count, global_size=_GROUP)
        return dst

    return Work(
        partial(first_run, True),
        np.correlate(src, np.full(count, 1 / count))[:_GROUP],
        {_UNCHECKED: partial(first_run, False)},
        {_UNCHECKED: 0.1},
        atol=1e-5,
        is_timed_once=True,
    )


def rows() -> Rows:
    return {"checked compile, 120 updates of one element": partial(repeated_updates, 120)} | {
        f"checked compile, {reads} reads of {name}": partial(unrolled_filter, reads, memory)
        for memory, name in [("src", "a buffer"), ("tile", "shared memory")]
        for reads in (200, 600, 2000)  # the last takes drivers minutes
    }
