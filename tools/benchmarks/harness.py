"""Checking and timing one piece of work beside its peers."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb
from gles_backend.gl.device import driver_of

Call = Callable[[], Any]
OURS = "gles-backend"
COPY = "device copy"
CUBLAS = "cuBLAS"
_PROBE_BYTES = 1024  # the library tries a few things out on a new device
_BATCHES = 7
_WAKING_SECONDS = 1.0


@dataclass(frozen=True)
class Work:
    """`ours` has to return what `expected` holds, within `atol` plus `rtol` of it.

    Where a reference for all of it would take too long, `part` says what `expected` covers.
    `targets` gives the least speed-up over each peer; with `either`, one of them is enough.
    `nbytes` is the traffic that the work cannot avoid; on a GPU it adds a device copy of as many
    bytes as a peer. `extra_bytes` is the most device memory that a call may take.
    """

    ours: Call
    expected: NDArray[Any]
    peers: dict[str, Call]
    targets: dict[str, float] = field(default_factory=dict)
    nbytes: int = 0
    rtol: float = 1e-5
    atol: float = 0.0
    extra_bytes: int | None = None
    part: Any = ...
    either: bool = False
    most_seconds: float | None = None
    most_over: tuple[str, float] | None = None  # a peer, and the most seconds more than its time
    is_timed_once: bool = False  # for work of many seconds
    seconds: float | None = None  # for work that timed itself, in a process of its own
    timings: dict[str, Timing] | None = None  # the same, with those of its peers
    batch_seconds: float = 0.02

    @property
    def has_timed_itself(self) -> bool:
        return self.seconds is not None or self.timings is not None


Rows = dict[str, Callable[[], Work]]


@dataclass(frozen=True)
class Timing:
    """Seconds per call: the median batch, and the range of the batches over that."""

    median: float
    spread: float


@functools.cache
def optional(name: str) -> Any:
    """A peer's module, or None if it is not installed."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


@functools.cache
def cuda() -> Any:
    """PyTorch, if both it and our device are on a GPU."""
    torch = None if gb.default_device().is_software else optional("torch")
    if not torch or not torch.cuda.is_available():
        return None
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    return torch


def to_cuda(*arrays: NDArray[Any]) -> list[Any]:
    return [cuda().from_numpy(array).cuda() for array in arrays]


def compiled(function: Callable[..., Any]) -> Any:
    """torch.compile at its best: specialised to the shapes of the first call."""
    limits = cuda()._dynamo.config  # rows share functions, and each is one more compile of them
    limits.recompile_limit = limits.accumulated_recompile_limit = 1000
    return cuda().compile(function, dynamic=False)


def traced(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jit` of a function that reads Python's state, so that its body runs in every call."""
    functions = [function]
    return gb.jit(lambda *arguments: functions[0](*arguments))


def sample(shape: int | tuple[int, ...], dtype: str = "float32", seed: int = 0) -> NDArray[Any]:
    """Floats from -1 to 1, any bytes, or signed integers from -100 to 100."""
    generator = np.random.default_rng(seed)
    if dtype == "uint8":
        return generator.integers(0, 256, shape, np.uint8)
    if dtype.startswith("int"):
        return generator.integers(-100, 100, shape, np.dtype(dtype))
    return (2 * generator.random(shape, np.float32) - 1).astype(dtype)


def scaled(count: int) -> int:
    """A size for a GPU, made smaller for a software renderer."""
    return count // 16 if gb.default_device().is_software else count


@contextlib.contextmanager
def turn(is_timing: bool) -> Iterator[None]:
    """Many processes may prepare work at once, but one that times has the machine to itself."""
    with open(sys.executable, "rb") as shared_by_all:
        fcntl.flock(shared_by_all, fcntl.LOCK_EX if is_timing else fcntl.LOCK_SH)
        yield


def prepare(make: Callable[[], Work]) -> Work:
    """Check the result, and let the peers compile."""
    check(work := make())
    for peer in () if work.is_timed_once or work.has_timed_itself else work.peers.values():
        peer()
    gb.synchronize()
    if cuda():
        cuda().cuda.synchronize()
    return work


def check(work: Work) -> None:
    device = gb.default_device()
    pool = driver_of(device).pool
    before = device.memory_in_use + pool.idle_bytes
    result = work.ours()
    result = np.asarray(result) if np.isscalar(result) else result
    taken = device.memory_in_use + pool.idle_bytes - before
    if work.extra_bytes is not None and taken > work.extra_bytes + _PROBE_BYTES:
        raise AssertionError(f"a call took {taken} bytes, not at most {work.extra_bytes}")
    expected = np.asarray(work.expected)
    # In float32, a large integer sum could be off by thousands and still compare equal.
    is_long = expected.dtype.kind in "iu" and expected.itemsize >= 4
    dtype = "complex64" if expected.dtype.kind == "c" else "float64" if is_long else "float32"
    expected = expected.astype(dtype, copy=False)
    error = np.abs(np.subtract(np.asarray(result[work.part]), expected, dtype=expected.dtype))
    if not (error <= work.atol + work.rtol * np.abs(expected)).all():
        raise AssertionError(f"the result is wrong, by up to {error.max()}")


def measure(work: Work) -> dict[str, Timing]:
    """Wall-clock time in batches that end in a wait. The contenders take turns."""
    if work.timings:
        return work.timings
    if work.seconds is not None:
        return {OURS: Timing(work.seconds, 0.0)}
    calls = {OURS: work.ours, **work.peers}
    if work.nbytes and cuda():
        source = cuda().randint(0, 256, (work.nbytes // 2,), dtype=cuda().uint8, device="cuda")
        calls[COPY] = functools.partial(cuda().empty_like(source).copy_, source)

    def batch(name: str, count: int) -> float:
        call = calls[name]
        start = time.perf_counter()
        for _ in range(count):
            call()
        if name.startswith(OURS):
            gb.synchronize()
        elif cuda():
            cuda().cuda.synchronize()
        return (time.perf_counter() - start) / count

    if work.is_timed_once:
        return {name: Timing(batch(name, 1), 0.0) for name in calls}
    counts = {}
    for name in calls:
        batch(name, 1)
        counts[name] = max(int(work.batch_seconds / batch(name, 1)), 1)
        if counts[name] > 1:
            counts[name] = max(int(work.batch_seconds / batch(name, counts[name])), 1)
    if not (cuda() or gb.default_device().is_software):  # an idle GPU has lowered its clocks
        batch(OURS, int(_WAKING_SECONDS / batch(OURS, counts[OURS])) + 1)
    rounds = [{name: batch(name, counts[name]) for name in calls} for _ in range(_BATCHES)]
    timings = {}
    for name in calls:
        times = [times[name] for times in rounds]
        median = statistics.median(times)
        timings[name] = Timing(median, (max(times) - min(times)) / median)
    return timings
