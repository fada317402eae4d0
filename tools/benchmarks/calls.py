"""Large transfers, and starting up."""

from __future__ import annotations

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import gles_backend as gb

from .harness import Call, Rows, Work, cuda, sample, scaled, to_cuda

_TRANSFER_BYTES = 256_000_000
_FIRST_RESULT = "import gles_backend as gb; print((gb.asarray([1.5]) * 2).item())"


def _upload() -> Work:
    a = sample(scaled(_TRANSFER_BYTES // 4))
    peers: dict[str, Call] = {"PyTorch": partial(to_cuda, a)} if cuda() else {"NumPy": a.copy}
    return Work(partial(gb.asarray, a), a, peers, {"PyTorch": 0.7}, rtol=0)


def _download() -> Work:
    """Much of the time goes into the page faults of the new array."""
    a = sample(scaled(_TRANSFER_BYTES // 4))
    peers: dict[str, Call] = {"PyTorch": to_cuda(a)[0].cpu} if cuda() else {"NumPy": a.copy}
    return Work(gb.asarray(a).numpy, a, peers, {"PyTorch": 0.7}, rtol=0)


def _download_into() -> Work:
    a = sample(scaled(_TRANSFER_BYTES // 4))
    out = np.zeros_like(a)
    peers: dict[str, Call] = {"NumPy": partial(np.copyto, out, a)}
    if cuda():
        peers = {"PyTorch": partial(cuda().from_numpy(out).copy_, *to_cuda(a))}
    return Work(partial(gb.asarray(a).numpy, out=out), a, peers, {"PyTorch": 0.9}, rtol=0)


def _start() -> Work:
    def python(code: str) -> float:
        root = Path(gb.__file__).parent.parent
        return float(subprocess.check_output([sys.executable, "-c", code], cwd=root))

    peers: dict[str, Call] = {"NumPy": partial(python, "import numpy; print(numpy.ones(1)[0] * 3)")}
    limit = 0.5 if gb.default_device().is_software else None
    return Work(partial(python, _FIRST_RESULT), np.array(3.0), peers, most_seconds=limit)


def rows() -> Rows:
    return {
        "upload 256 MB": _upload,
        "download 256 MB": _download,
        "download 256 MB into an array": _download_into,
        "start Python and get a first result": _start,
    }
