#!/usr/bin/env python3
"""Run a seeded random mix of operators, views, threads and failures against NumPy."""

from __future__ import annotations

import argparse
import functools
import math
import pickle
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import gles_backend as gb

Array = NDArray[Any]
DTYPES = ("uint8", "int32", "float16", "float32")
ALLOWED_GROWTH = 0.1  # of the resident memory, over the second half of the run

MULTIPLY = gb.Kernel("pixelwise_mul_float.cs", defines={"SCALE": 0.5})
TYPES = gb.Kernel.from_source("""
    layout(std430) buffer H { uint hashes[]; };
    layout(std430) buffer F { bool flags[]; };
    layout(std430) buffer P { vec3 points[]; };
    layout(std430) writeonly buffer N { int negated[]; };
    void main() {
        uint i = gl_GlobalInvocationID.x;
        hashes[i] *= 5u;
        points[i].z += float(flags[i]);
        flags[i] = !flags[i];
        negated[i] = -int(points[i].x);
    }""")
VOXELS = gb.Kernel.from_source("""
    struct Seen { vec3 unused; float value; };
    layout(std430) buffer S { Seen seen[]; };
    uniform sampler3D volume;
    void main() {
        ivec3 at = ivec3(gl_GlobalInvocationID);
        seen[(at.z * 3 + at.y) * 4 + at.x].value = texelFetch(volume, at, 0).x;
    }""")
handed_on: list[gb.Tensor | None] = [None] * 16  # so that other threads drop them


def _blend(x: Any, y: Any, gain: float) -> Any:
    x += y * gain
    return (x - y).max(-1) + (x[1:] @ y.T).min()


JITTED = gb.jit(_blend)


@functools.cache
def _program() -> gb.Program:
    return gb.record(_blend, gb.zeros((3, 4)), gb.zeros((3, 4)), 1.0)


class Case:
    """One step. Its values are small whole numbers, so most results have to be exact."""

    def __init__(self, seed: tuple[int, int, int]) -> None:
        self.random = np.random.default_rng(seed)
        sides = [1, 2, 3, 4, 7, 16, 33]
        self.shape = tuple(self.pick(sides) for _ in range(self.random.integers(1, 4)))
        self.dtype = self.pick(DTYPES)

    def pick(self, choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def operand(
        self, shape: tuple[int, ...] | None = None
    ) -> tuple[Array, gb.Tensor, Array, gb.Tensor]:
        """The same random view of an array and of a tensor, and the two wholes."""
        shape = shape or self.shape
        order = self.random.permutation(len(shape)) if self.pick([0, 0, 1]) else range(len(shape))
        steps = [self.pick([1, 1, 1, 1, -1, 2]) for _ in shape]
        whole = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
        start = self.pick([0, 0, 1, 16])
        base = self.random.integers(0, 12, start + np.prod(whole)).astype(self.dtype)
        tensor = handed_on[self.random.integers(len(handed_on))] = gb.asarray(base)

        def view(x: Any) -> Any:
            key = tuple(slice(None, None, step) for step in steps)
            return x[start:].reshape(whole)[key].transpose(np.argsort(order))

        return view(base), view(tensor), base, tensor

    def arithmetic(self) -> None:
        name = self.pick(["subtract", "maximum"])
        a, x, base, whole = self.operand()
        b, y, _, _ = self.operand(tuple(self.pick([n, n, 1]) for n in self.shape))
        b, y = (b, y) if self.pick([0, 1, 1]) else (a[::-1], x[::-1])
        getattr(gb, name)(x, y, out=x)
        getattr(np, name)(a, b, out=a)
        _same(whole, base)

    def reduction(self) -> None:
        a, x, _, _ = self.operand()
        name, axis = self.pick(["max", "argmin"]), self.pick([None, *range(a.ndim)])
        _same(getattr(gb, name)(x, axis), getattr(np, name)(a, axis))

    def copies(self) -> None:
        (a, x, _, _), (b, y, _, _) = self.operand(), self.operand()
        _same(gb.concatenate([x, y], -1).T.reshape(-1), np.concatenate([a, b], -1).T.reshape(-1))
        _same(pickle.loads(pickle.dumps(x)), a)

    def normalization(self) -> None:
        self.dtype = "float32"
        a, x, _, _ = self.operand()
        squares = np.pad(np.square(a, dtype=float), [(0, 0)] * (a.ndim - 1) + [(1, 1)])
        expected = a / np.sqrt(1 + squares[..., :-2] + squares[..., 1:-1] + squares[..., 2:])
        np.testing.assert_allclose(
            gb.normalization_layer(x, "in_map_1d", 3, 3).numpy(), expected, 1e-5
        )

    def kernel(self) -> None:
        self.dtype = "float32"
        (a, x, base, whole), (b, _, _, _) = self.operand(), self.operand()
        MULTIPLY.run(src1=x, src2=b, dst=x)
        a *= b / 2
        _same(whole, base)

    def host_arrays(self) -> None:
        """Arrays of NumPy's default dtypes take the type of the buffer, there and back."""
        count = math.prod(self.shape)
        hashes = self.random.integers(0, 2**32, count)
        flags = self.random.random(count) < 0.5
        points = self.random.integers(0, 12, (count, self.pick([3, 4]))).astype(float)
        garbage = self.random.integers(-(2**63), 2**63, count)
        expected = hashes * 5 % 2**32, ~flags, points.copy(), -points[:, 0]
        expected[2][:, 2] += flags
        arrays = {"hashes": hashes, "flags": flags, "points": points, "negated": garbage}
        TYPES.run(arrays, global_size=count)
        for found, right in zip(arrays.values(), expected, strict=True):
            np.testing.assert_array_equal(found, right)

    def array_in_place(self) -> None:
        (a, _, _, _), (b, y, _, _) = self.operand(), self.operand()
        expected, same = a + b, a
        a += y
        np.testing.assert_array_equal(same, expected)

    def moving_views(self) -> None:
        """Views of one storage, apart or overlapping, which share plans across their offsets."""
        a = self.random.integers(0, 12, 400).astype(self.dtype)
        x, starts = gb.asarray(a), self.random.integers(0, 360, 3)
        pairs: list[tuple[Any, Any]] = [(a, np), (x, gb)]
        for whole, module in pairs:
            first, second, out = (whole[start : start + 40] for start in starts)
            module.maximum(first, second, out=out)
        _same(x, a)

    def shared_weight(self) -> None:
        self.dtype, rows = "float32", self.pick([3, 40])
        (a, x, _, _), (b, y, _, _) = self.operand((rows, 1, 7)), self.operand((7, 4))
        _same(x @ gb.broadcast_to(y, (rows, 7, 4)), a @ b)

    def textures(self) -> None:
        """A texture follows its tensor through changes, while other threads reuse the memory."""
        self.dtype = "float32"
        a, x, _, _ = self.operand((2, 3, 4))
        seen = gb.zeros(a.shape, VOXELS.dtype("seen"))
        for _turn in range(3):
            VOXELS.run(volume=gb.Texture(x, filter="nearest"), seen=seen)
            _same(seen["value"], a)
            if self.pick([False, True]):
                x[0] += 1
                a[0] += 1

    def fused(self) -> None:
        """A jitted function and a Program, with new numbers, on any view."""
        self.dtype, gain = "float32", float(self.random.integers(1000))
        (a, x, base, whole), (b, y, _, _) = self.operand((3, 4)), self.operand((3, 4))
        fused = JITTED if self.pick([False, True]) else _program()
        _same(fused(x, y, gain), _blend(a, b, gain))
        _same(whole, base)

    def transfers(self) -> None:
        """Arrays on both sides of what goes through mapped memory, and several in flight."""
        sizes = [self.pick([1, 5, 4000, 262_145, 1_500_001, 4_200_000]) for _ in range(3)]
        arrays = [np.resize(self.random.integers(0, 256, 251, np.uint8), size) for size in sizes]
        for array, tensor in zip(arrays, [*map(gb.asarray, arrays)], strict=True):
            _same(tensor[len(array) // 3 :], array[len(array) // 3 :])

    def indices(self) -> None:
        """Indices that have passed their check are checked again once they are written."""
        a, x, _, _ = self.operand((7, 4))
        places = gb.asarray(given := self.random.integers(0, 7, 5, np.int32))
        for _turn in range(2):
            _same(x[places], a[given])
        places[self.random.integers(5)] = 7
        try:
            x[places]
        except IndexError:
            return
        raise AssertionError("a bad index did not raise")

    def failure(self) -> None:
        _, x, base, whole = self.operand()
        calls: list[Callable[[], object]] = [
            lambda: gb.add(x, np.zeros(99, self.dtype), out=x),
            lambda: gb.elementwise("a +", a=x, out=x),
            lambda: gb.normalization_layer(x, size=4, out=x),
            lambda: gb.empty(2**40),
            lambda: gb.zeros((2, 2), padding=self.pick([1.0, (1.0, 0, 0, 0)])),
            lambda: MULTIPLY.run(src1=x, dst=x),
            lambda: gb.Kernel.from_source("void main() { oops; }").run(global_size=1),
        ]
        try:
            self.pick(calls)()
        except gb.Error:
            return _same(whole, base)
        raise AssertionError("a bad call did not raise")

    def run(self) -> None:
        steps = [self.reduction, self.copies, self.normalization, self.kernel, self.failure]
        steps += [self.array_in_place, self.moving_views, self.shared_weight]
        steps += [self.fused, self.transfers, self.indices]
        self.pick([self.arithmetic, self.arithmetic, self.host_arrays, self.textures, *steps])()


def _same(tensor: gb.Tensor, expected: Array) -> None:
    np.testing.assert_array_equal(tensor.numpy(), expected)


def _resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--threads", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(gb.default_device())
    mismatches, steps, resident = [], [0] * options.threads, []

    def work(thread: int) -> None:
        end = time.monotonic() + options.seconds / 10
        while time.monotonic() < end:
            seed = (options.seed, thread, steps[thread])
            steps[thread] += 1
            try:
                Case(seed).run()
            except Exception as error:
                mismatches.append(seed)
                print(f"Case({seed}) failed: {error!r}")

    with ThreadPoolExecutor(options.threads) as pool:
        for _ in range(10):
            list(pool.map(work, range(options.threads)))
            resident.append(_resident_mib())
            print(
                f"{sum(steps)} steps, {len(mismatches)} mismatches, {resident[-1]:.0f} MiB",
                flush=True,
            )
    is_flat = resident[-1] <= resident[4] * (1 + ALLOWED_GROWTH)
    print(f"memory is {'flat' if is_flat else 'still growing'}")
    return 0 if is_flat and not mismatches else 1


if __name__ == "__main__":
    sys.exit(main())
