"""What a call costs apart from its arithmetic: small calls, transfers and starting up."""

from __future__ import annotations

import gc
import itertools
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import gles_backend as gb
from gles_backend.gl.device import driver_of

from .elementwise import peer_with_out
from .harness import OURS, Call, Rows, Work, cuda, sample, scaled, to_cuda

_TRANSFER_BYTES = 256_000_000
_FIRST_RESULT = "import gles_backend as gb; print((gb.asarray([1.5]) * 2).item())"


def _small(form: str) -> Work:
    gc.collect()  # what earlier rows left would be collected in the middle of a batch
    a, b = sample(64), sample(64, seed=1)
    x, y, out = gb.asarray(a), gb.asarray(b), gb.empty(64)
    kernel = gb.Kernel("pixelwise_mul_float.cs", defines={"SCALE": 1.0})

    def run_kernel() -> gb.Tensor:
        kernel.run(src1=x, src2=y, dst=out)
        return out

    p, q = to_cuda(a, b) if cuda() else (a, b)
    label = "PyTorch" if cuda() else "NumPy"
    ours, theirs = itertools.count(0.5), itertools.count(0.5)
    forms: dict[str, tuple[Call, np.ndarray, dict[str, Call]]] = {
        "add(out=)": (lambda: gb.add(x, y, out=out), a + b, peer_with_out("add", a, b)),
        "a * b": (lambda: x * y, a * b, {label: lambda: p * q}),
        "Kernel.run": (run_kernel, a * b, peer_with_out("multiply", a, b)),
        "a new number each time": (
            lambda: x * next(ours),
            a / 2,
            {label: lambda: p * next(theirs)},
        ),
    }
    return Work(*forms[form], {"PyTorch": 0.7 if "new" in form else 1.0}, rtol=0)


def _threading() -> Work:
    """What the worker thread costs: the same calls with the context current on this thread."""
    a, b = sample(64), sample(64, seed=1)
    x, y, out = gb.asarray(a), gb.asarray(b), gb.empty(64)
    driver = driver_of(gb.default_device())

    def calls() -> gb.Tensor:
        for _ in range(1000):
            gb.multiply(x, y, out=out)
        return out

    def calls_on_worker() -> None:
        dispatcher = driver._dispatcher
        with (
            patch.object(driver, "submit", lambda work, buffers, _: dispatcher.run(work, buffers)),
            patch.object(dispatcher, "_is_idle", bool),  # else it would flush after every call
        ):
            calls()

    peers = {f"{OURS}, no hand-over": partial(driver.call, calls_on_worker)}
    return Work(calls, a * b, dict(peers), rtol=0)


def _read_back() -> Work:
    a = sample(1)
    x = gb.asarray(a)
    (peer,) = to_cuda(a) if cuda() else [a]
    label = "PyTorch" if cuda() else "NumPy"
    peers: dict[str, Call] = {label: lambda: (peer * peer).item()}
    return Work(lambda: (x * x).item(), a * a, peers, {"PyTorch": 0.5}, rtol=0)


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
    forms = ("add(out=)", "a * b", "Kernel.run", "a new number each time")
    return {
        **{f"small call, {form}": partial(_small, form) for form in forms},
        "small call and item()": _read_back,
        "threading, 1000 small calls": _threading,
        "upload 256 MB": _upload,
        "download 256 MB": _download,
        "download 256 MB into an array": _download_into,
        "start Python and get a first result": _start,
    }
