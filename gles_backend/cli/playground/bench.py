"""`--bench`: the same job at a range of local sizes."""

from __future__ import annotations

import numpy as np

from ...errors import ArgumentError, CompileError, LimitError
from ...kernel.compiled import Compiled
from ...kernel.kernel import Kernel
from ...text import format_seconds, format_table
from ..files import Array
from .job import Job, load_kernel, silenced
from .request import Integers, Request

_ROWS = [(width, 1, 1) for width in (8, 32, 64, 128, 256, 512, 1024)]
_TILES = [(8, 8, 1), (16, 8, 1), (32, 4, 1), (16, 16, 1), (32, 8, 1), (4, 4, 4)]
_RUNS = 20


def sweep(request: Request, compiled: Compiled, job: Job, unchecked: Kernel) -> str:
    """A table of times. Sizes that the shader or the device rejects are listed below it."""
    with silenced():
        results = job.results(unchecked)
    others = _ROWS if compiled.scan.is_one_dimensional else _ROWS + _TILES
    is_in_text = compiled.scan.declares_local_size and not compiled.scan.takes_local_size
    own = _label(compiled.fixed_size) if compiled.fixed_size else "automatic"
    sizes: dict[str, Integers | None] = {own: None}
    if not is_in_text:
        sizes |= {_label(size): size for size in others if size != compiled.fixed_size}

    times, notes, refused = {}, {}, []
    for label, size in sizes.items():
        kernel = load_kernel(request, check=False, local_size=size)
        try:
            with silenced():
                found = job.results(kernel)
        except (ArgumentError, CompileError, LimitError):
            refused.append(label)
            continue
        times[label] = job.seconds(kernel, _RUNS)
        if not all(_is_close(found[name], results[name]) for name in results):
            notes[label] = "DIFFERENT RESULT"
    if right := [label for label in times if label not in notes]:
        notes[min(right, key=times.__getitem__)] = "fastest" if len(times) > 1 else ""

    rows = [["local size", "time", "bandwidth", ""]]
    for label, seconds in times.items():
        bandwidth = f"{job.bytes_moved / seconds / 1e9:.4g} GB/s"
        rows.append([label, format_seconds(seconds), bandwidth, notes.get(label, "")])
    lines = [format_table(rows)]
    if refused:
        lines.append(f"  not possible for this shader, data and device: {'  '.join(refused)}")
    if is_in_text:
        lines.append(
            "  to try others, declare it as local_size_x = LOCAL_SIZE_X, and so for y and z"
        )
    return "\n".join(lines)


def _label(size: Integers) -> str:
    return ",".join(map(str, size))


def _is_close(found: Array, first: Array) -> bool:
    """Compare with a tolerance, since another group size may add floats in another order."""
    if first.dtype.kind != "f":
        return np.array_equal(found, first)
    scale = float(np.abs(first[np.isfinite(first)]).max(initial=0))
    return np.allclose(found, first, rtol=1e-3, atol=1e-5 * scale, equal_nan=True)
