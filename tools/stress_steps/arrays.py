"""The steps of the stress run: operators, views, kernels and failures, each against NumPy."""

from __future__ import annotations

import functools
import math
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gles_backend as gb

Array = NDArray[Any]
DTYPES = ("uint8", "int32", "int64", "float16", "float32")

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


class ArrayCase:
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
        same(whole, base)

    def reduction(self) -> None:
        a, x, _, _ = self.operand()
        name, axis = self.pick(["max", "argmin"]), self.pick([None, *range(a.ndim)])
        same(getattr(gb, name)(x, axis), getattr(np, name)(a, axis))

    def copies(self) -> None:
        (a, x, _, _), (b, y, _, _) = self.operand(), self.operand()
        same(gb.concatenate([x, y], -1).T.reshape(-1), np.concatenate([a, b], -1).T.reshape(-1))
        same(pickle.loads(pickle.dumps(x)), a)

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
        same(whole, base)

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
        expected, alias = a + b, a
        a += y
        np.testing.assert_array_equal(alias, expected)

    def moving_views(self) -> None:
        """Views of one storage, apart or overlapping, which share plans across their offsets."""
        a = self.random.integers(0, 12, 400).astype(self.dtype)
        x, starts = gb.asarray(a), self.random.integers(0, 360, 3)
        pairs: list[tuple[Any, Any]] = [(a, np), (x, gb)]
        for whole, module in pairs:
            first, second, out = (whole[start : start + 40] for start in starts)
            module.maximum(first, second, out=out)
        same(x, a)

    def shared_weight(self) -> None:
        self.dtype, rows = "float32", self.pick([3, 40])
        (a, x, _, _), (b, y, _, _) = self.operand((rows, 1, 7)), self.operand((7, 4))
        same(x @ gb.broadcast_to(y, (rows, 7, 4)), a @ b)

    def textures(self) -> None:
        """A texture follows its tensor through changes, while other threads reuse the memory."""
        self.dtype = "float32"
        a, x, _, _ = self.operand((2, 3, 4))
        seen = gb.zeros(a.shape, VOXELS.dtype("seen"))
        for _turn in range(3):
            VOXELS.run(volume=gb.Texture(x, filter="nearest"), seen=seen)
            same(seen["value"], a)
            if self.pick([False, True]):
                x[0] += 1
                a[0] += 1

    def fused(self) -> None:
        """A jitted function and a Program, with new numbers, on any view."""
        self.dtype, gain = "float32", float(self.random.integers(1000))
        (a, x, base, whole), (b, y, _, _) = self.operand((3, 4)), self.operand((3, 4))
        fused = JITTED if self.pick([False, True]) else _program()
        same(fused(x, y, gain), _blend(a, b, gain))
        same(whole, base)

    def transfers(self) -> None:
        """Arrays on both sides of what goes through mapped memory, and several in flight."""
        sizes = [self.pick([1, 5, 4000, 262_145, 1_500_001, 4_200_000]) for _ in range(3)]
        arrays = [np.resize(self.random.integers(0, 256, 251, np.uint8), size) for size in sizes]
        for array, tensor in zip(arrays, [*map(gb.asarray, arrays)], strict=True):
            same(tensor[len(array) // 3 :], array[len(array) // 3 :])

    def indices(self) -> None:
        """Indices that have passed their check are checked again once they are written."""
        a, x, _, _ = self.operand((7, 4))
        places = gb.asarray(given := self.random.integers(0, 7, 5, np.int32))
        for _turn in range(2):
            same(x[places], a[given])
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
            return same(whole, base)
        raise AssertionError("a bad call did not raise")

    def steps(self) -> list[Callable[[], None]]:
        steps = [self.reduction, self.copies, self.normalization, self.kernel, self.failure]
        steps += [self.array_in_place, self.moving_views, self.shared_weight]
        steps += [self.fused, self.transfers, self.indices]
        return [self.arithmetic, self.arithmetic, self.host_arrays, self.textures, *steps]

    def run(self) -> None:
        self.pick(self.steps())()


def same(tensor: gb.Tensor, expected: Array) -> None:
    np.testing.assert_array_equal(tensor.numpy(), expected)
